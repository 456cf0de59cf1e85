#!/usr/bin/env bats
# Counters belong to the thread, across preemption, sleep and migration.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

# The thread's CPU clock leaves out the time that a hypervisor took, and pmbpf cannot.
stolen_ns() {
	awk -v hertz="$(getconf CLK_TCK)" '/^cpu / { printf "%.0f", $9 * 1e9 / hertz }' /proc/stat
}

allowed_cpus() {
	local cpu
	for ((cpu = 0; cpu < $(nproc --all); cpu++)); do
		if grep -q "^$cpu\$" <(taskset -c "$cpu" echo "$cpu" 2>/dev/null); then
			echo "$cpu"
		fi
	done
}

# workers_agree CPUS THREADS [hop]
workers_agree() {
	local before
	before=$(stolen_ns)
	measure -e context-switches,page-faults,cpu-migrations --func work \
		taskset -c "$1" "$TARGETS/workers" "$2" 100 "${@:3}"
	holds "fn(\"work\") | all_returned($2 * 100)"
	agrees_with_workers cpu-ns $(($(stolen_ns) - before))
	agrees_with_workers context-switches
	agrees_with_workers page-faults
	agrees_with_workers wall-ns
	holds 'fn("work").counters | .["wall-ns"].total as $wall
		| .["cpu-ns"].total + .["off-cpu-ns"].total | near($wall; 2)'
}

two_cpus() {
	allowed_cpus | head -n 2 | paste -sd,
}

@test "8 threads on 2 CPUs each get their own CPU time, switches and faults" {
	workers_agree "$(two_cpus)" 8
}

@test "one thread gets the right figures on each CPU" {
	for cpu in $(allowed_cpus | head -n 8); do
		workers_agree "$cpu" 1
		holds 'fn("work").counters["cpu-migrations"].total == 0'
	done
}

@test "a thread that changes CPU inside every call gets the right figures" {
	needs_two_cpus
	workers_agree "$(two_cpus)" 1 hop
	holds 'fn("work").counters["cpu-migrations"] | .total | between(98; 100)'
}

@test "time asleep is off the CPU" {
	measure --func nap "$TARGETS/obey" <<<"nap 300"
	holds 'fn("nap").counters | .["off-cpu-ns"].total >= 2.9e8 and .["cpu-ns"].total < 1e8'
}

tsc_follows_cpu_time() {
	[[ -e /sys/bus/event_source/devices/msr/events/tsc ]] || skip "this machine has no msr PMU"
	measure -e tsc --func work "$TARGETS/workers" 1 100
	local rate
	rate=$(figure 'fn("work").counters | .tsc.total / .["cpu-ns"].total')
	holds "$rate | between(0.5; 8)"
	measure -e tsc --func work "$TARGETS/workers" 8 25
	holds "fn(\"work\").counters | .tsc.total / .[\"cpu-ns\"].total | near($rate; 10)"
}

@test "tsc counts only while the thread is on a CPU, however many others run" {
	tsc_follows_cpu_time
}

@test "tsc is still right on a kernel that rejects bpf_perf_event_read_value" {
	PMBPF_WITHOUT=read-value tsc_follows_cpu_time
}

@test "with -e all, each event of the contract is measured, or null with a reason" {
	measure -e all --func tick "$TARGETS/obey" <<<"call 10"
	holds '["wall-ns", "cpu-ns", "off-cpu-ns", "page-faults", "major-faults", "context-switches",
		"cpu-migrations"] - (.events | with_entries(select(.value.measured)) | keys) == []' \
		'["cycles", "instructions", "cache-references", "cache-misses", "branch-instructions",
		"branch-misses", "bus-cycles", "tsc"] - (.events | keys) == []' \
		'all((.events | keys[]) as $event
		| unmeasured($event) or (fn("tick").counters[$event].total >= 0); .)'
}

@test "without a PMU, cycles are null with a reason, and never another figure" {
	if has_pmu; then
		skip "this machine has hardware counters"
	fi
	measure --func tick "$TARGETS/obey" <<<"call 10"
	holds 'unmeasured("cycles")' 'unmeasured("instructions")' \
		'.events | has("tsc") and .["context-switches"].measured'
}

@test "instructions agree with the loops' lengths, and with perf stat" {
	has_pmu || skip "this machine exposes no hardware counters"
	local whole
	whole=$(perf stat -x, -e instructions:u "$TARGETS/exact" nested 2>&1 | cut -d, -f1 | grep -m1 '^[0-9]')
	measure -e instructions --func nested --func 'loop_*' "$TARGETS/exact" nested
	holds 'fn("loop_2002") | instructions.p50 | near(2002; 5)' \
		'fn("loop_200002") | instructions.min | near(200002; 0.1)' \
		"fn(\"nested\") | instructions.total | between($whole * 0.9; $whole)"
}

@test "--per-thread gives each thread its own calls, which add up to the function's" {
	measure --per-thread -e page-faults --func work "$TARGETS/workers" 3 20
	holds 'fn("work").threads | (map(.tid) | unique | length == 3)
		and all(all_returned(20) and .name == "worker" and (faults.total | between(200; 220)))' \
		'fn("work") | faults.total == ([.threads[] | faults.total] | add)'
}

@test "where the kernel reports no wake-up, times are repaired, and the calls are marked" {
	PMBPF_WITHOUT=switch-ins workers_agree "$(two_cpus)" 2
	holds 'fn("work").incomplete == 200' '.warnings == []'
}

@test "where it reports none, a warning says that perf counters are too low" {
	PMBPF_WITHOUT=switch-ins measure -e minor-faults --func work "$TARGETS/workers" 8 20
	says 'wake-ups'
}

@test "an event that only libpfm4 names is counted for the thread" {
	measure -e minor-faults --func work "$TARGETS/workers" 4 20
	holds 'fn("work").counters["minor-faults"].total | near(800; 10)'
}
