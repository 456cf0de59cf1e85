#!/usr/bin/env bats
# libpmbpf with hardware counters. Here an instruction takes one cycle, and spin() two a round.
# shellcheck disable=SC2154 # the helpers set variables

load common

# as_nobody USER_ACCESS COMMAND: runs it without privileges; 1 lets it read counters directly.
as_nobody() {
	in_guest "mkdir -p /etc && echo nobody:x:65534:65534::/:/bin/sh >/etc/passwd && chmod a+rx / &&
		chmod a+w /out && echo 2 >/proc/sys/kernel/perf_event_paranoid &&
		echo $1 >/proc/sys/kernel/perf_user_access && su nobody -c ${2@Q}
		status=\$?; echo 0 >/proc/sys/kernel/perf_user_access; exit \$status"
	exits 0
}

@test "a measurement counts a loop's instructions and cycles, by system call and directly" {
	for access in 0 1; do
		as_nobody "$access" '/targets/stopwatch loop >/out/profile.json'
		holds '.instructions | between(2000000; 2001000)' '.cycles | between(2000000; 2001000)' \
			'.misses == null and .migrations == null and .events % 4 == 3' \
			'.multiplexed == 0 and .coverage == 1'
	done
}

@test "a forked child opens counters of its own" {
	as_nobody 1 '/targets/stopwatch forked >/out/profile.json'
	holds '.instructions | between(2000000; 2050000)'
}

@test "multiplexing is reported, and the count is scaled" {
	for access in 0 1; do
		as_nobody "$access" '/targets/stopwatch crowded 2 >/out/profile.json'
		holds '.multiplexed == 2' '.coverage | between(0.1; 0.9)' '.instructions | near(400000000; 5)'
	done
}

@test "regions count cycles where a program may read them, and else wall-tsc" {
	local run='CYCLE_COUNTERS_=y PMBPF_OUTPUT=/out/profile.json /targets/marked'
	as_nobody 1 "$run growing"
	matches "$stderr" 'cycles +calls +cyc/call'
	holds 'fn(":loop").counters.cycles | (.min | between(2000; 2200)) and (.max | between(2000000; 2000200))'
	as_nobody 1 "$run threads"
	holds 'fn(":step").counters.cycles.samples == 160000'
	as_nobody 1 "$run forked"
	holds 'fn(":step").counters.cycles.samples == 7'
	as_nobody 0 "$run growing"
	lacks "$stderr" cyc
	holds 'unmeasured("cycles")' 'fn(":loop").counters["wall-tsc"].samples == 4'
}

@test "a region's instructions are counted from outside" {
	measure --region loop -e instructions /targets/marked growing
	holds 'fn(":loop") | all_returned(4) and (instructions.min | between(2000; 2005))'
}
