#!/usr/bin/env bats
# Patches read the PMU from user mode. With -icount it is exact: see tests/targets/loops.S.

load common

# with_access 0|1 ARGUMENT...: measures with that kernel.perf_user_access.
with_access() {
	local arguments=("${@:2}")
	in_guest "echo $1 >/proc/sys/kernel/perf_user_access
		pmbpf --engine patch -o /out/profile.json ${arguments[*]@Q}
		status=\$?; echo 0 >/proc/sys/kernel/perf_user_access; exit \$status"
	exits 0
}

# runs FUNCTION COUNT: its 20 calls each took that many instructions. Now and then pmbpf's own poll
# preempts a reading, which adds some 30 to that one call.
runs() {
	holds "fn(\"$1\") | all_returned(20) and (instructions | .min == $2 and .total < 20 * $2 + 100)"
}

loops_are_exact() {
	runs loop_1 1
	runs loop_2002 2002
	runs loop_200002 200002
}

@test "patched loops measure their exact length, also nested" {
	with_access 1 -e instructions,cycles --func 'loop_*' --func nested exact nested
	loops_are_exact
	runs nested 202011
	holds 'fn("nested").counters.instructions.self | between(20 * 6; 20 * 6 + 100)' \
		'fn("loop_200002").counters.cycles.max | near(400004; 0.01)'
}

@test "a patched recursion measures its exact length" {
	with_access 1 -e instructions --func recursive exact recursive
	holds 'fn("recursive") | instructions
		| .min == 2006 and .max == 4 * 2007 + 2006 and .total == 20 * .max and .self == .total'
}

# A reading that is preempted is made again, and that much of the hook is counted.
@test "a busy thread on the same CPU adds none of its instructions to a patched loop" {
	with_access 1 -e instructions,context-switches --func 'loop_*' exact crowded
	holds 'fn("loop_200002").counters["context-switches"].total >= 20' \
		'fn("loop_200002") | instructions | .min == 200002 and .max < 200002 + 100'
}

@test "where user mode may not read a counter, patches say what to set" {
	with_access 0 -e instructions --func loop_1 exact alone
	holds 'fn("loop_1").calls == 20' 'any(.. | strings; contains("kernel.perf_user_access"))'
}
