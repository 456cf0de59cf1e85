#!/usr/bin/env bats
# CPUs with two kinds of core, and PMUs that must leave out guests, on the mock of tests/mock/pmu.h.
# shellcheck disable=SC2154 # the helpers set variables

load common

# add_pmu NAME TYPE FILE CPUS
add_pmu() {
	mkdir -p "devices/$1"
	echo "$2" >"devices/$1/type"
	echo "$4" >"devices/$1/$3"
}

machine() {
	export MOCK_PMU=$1 MOCK_DEVICES=$PWD/devices
	rm -rf devices
	add_pmu uncore 12 cpumask 0
	if [[ $1 == intel ]]; then
		add_pmu cpu_core 4 cpus 0,2
		add_pmu cpu_atom 10 cpus 1,3
	else
		add_pmu little 8 cpus 0,2
		add_pmu big 9 cpus 1,3
	fi
}

stopwatch() {
	"$TARGETS/roaming" "$@" >"$PROFILE"
}

regions() {
	CYCLE_COUNTERS_=y PMBPF_OUTPUT=$PROFILE "$TARGETS/roaming" "$@" >/dev/null
}

@test "the stopwatch adds up what a thread does on each kind of core" {
	for pmu in arm apple; do
		machine $pmu
		for steps in '0:7 start 0:1100 stop' 'start 1:1100 stop 1:7' '1:7 start 1:100 0:1000 stop' \
			'start 0:100 1:1000 stop' 'start 0:50 1:500 0:50 stop 1:7 start 1:500 stop'; do
			# shellcheck disable=SC2086 # several steps
			stopwatch $steps
			holds '.counts | length == 7 and all(. == 1100)' '.multiplexed == 0 and .coverage == 1'
		done
	done
}

@test "an event that one kind of core lacks is unmeasured" {
	machine intel
	stopwatch start 0:100 1:1000 stop
	holds '.counts == [1100, 1100, 1100, 1100, 1100, 1100, null]'
}

@test "time on a kind of core with no counter free is reported as multiplexed" {
	machine arm
	stopwatch crowd:1 start 0:100 1:100 stop
	holds '.multiplexed == 127' '.coverage | between(0.49; 0.51)' '.counts[0] | near(200; 2)'
}

@test "a kind of core that is all offline is not asked for" {
	machine intel
	add_pmu cpu_atom 10 cpus ''
	stopwatch start 0:100 stop
	holds '.counts | all(. == 100)'
	regions tic 0:100 toc
	holds 'fn(":trip").counters.cycles.total == 100'
}

@test "a region's cycles are those on both kinds of core, wherever the thread begins" {
	for pmu in intel apple; do
		machine $pmu
		regions 1:7 tic 1:1 toc tic 1:10 0:10 toc tic 0:100 1:100 0:100 toc \
			1:7 tic 1:2000 slip:0 toc tic 0:2000 slip:1 toc
		holds 'fn(":trip").counters.cycles | .samples == 5 and .total == 4321 and .min == 1 and .max == 2000'
	done
}

@test "once a kind of core has lost its counter, calls that went there are in no figure" {
	machine intel
	regions tic 0:1 1:10 0:100 toc crowd:1 tic 0:5 1:5 0:5 toc tic 1:5 toc 0:7 tic 0:1000 toc
	holds 'fn(":trip") | .returned == 4 and (.counters.cycles | .samples == 2 and .total == 1111)' \
		'any(.warnings[]; test("2 calls of :trip are in no figure"))'
}

@test "where the kernel can follow a thread on only one kind of core, the library counts on none" {
	machine arm-6.1
	stopwatch start 0:100 1:1000 stop
	holds '.counts | all(. == null)'
	regions tic 0:100 1:1000 toc
	holds 'unmeasured("cycles")' 'fn(":trip").counters["wall-tsc"].samples == 1'
	matches "$(<"$PROFILE")" 'several kinds of core'
}

@test "the command counts and samples cycles on every kind of core, and on Apple's" {
	needs_root
	for pmu in arm-6.1 apple; do
		machine $pmu
		LD_PRELOAD=$TARGETS/libmock-pmu.so measure --sample -e cycles,instructions:uk \
			--func burn "$TARGETS/sampled" burn 20
		holds '.sampling.event == "cycles"' \
			'fn("burn").counters | .cycles.samples == 1 and .["instructions:uk"].samples == 1'
	done
}
