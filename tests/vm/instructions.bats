#!/usr/bin/env bats
# With -icount, QEMU's arm64 PMU counts instructions exactly. See tests/targets/loops.S.

load common

loops_are_exact() {
	executes loop_1 1
	executes loop_2002 2002
	executes loop_200002 200002
}

alone() {
	measure --exit "$1" -e instructions --func 'loop_*' exact alone
	loops_are_exact
}

nested() {
	measure --exit "$1" -e instructions --func 'loop_*' --func nested exact nested
	loops_are_exact
	executes nested 202011
	holds 'fn("nested") | instructions.self == 20 * 6'
}

recursive() {
	measure --exit "$1" -e instructions --func recursive exact recursive
	holds 'fn("recursive") | all_returned(100)' 'fn("recursive") | instructions
		| .min == 2006 and .max == 4 * 2007 + 2006 and .total == 20 * .max and .self == .total'
}

crowded() {
	measure --exit "$1" -e instructions,context-switches --func 'loop_*' exact crowded
	holds 'fn("loop_200002").counters["context-switches"].total >= 20'
	loops_are_exact
}

@test "loops measure their exact length, with uretprobes" {
	alone uretprobe
}

@test "loops measure their exact length, with probes on ret" {
	alone ret
}

@test "nested loops measure their exact length, with uretprobes" {
	nested uretprobe
}

@test "nested loops measure their exact length, with probes on ret" {
	nested ret
}

@test "a recursion measures its exact length, with uretprobes" {
	recursive uretprobe
}

@test "a recursion measures its exact length, with probes on ret" {
	recursive ret
}

@test "a busy thread on the same CPU adds no instruction, with uretprobes" {
	crowded uretprobe
}

@test "a busy thread on the same CPU adds no instruction, with probes on ret" {
	crowded ret
}

@test "loops measure their exact length where bpf_perf_event_read_value is rejected" {
	in_guest "PMBPF_WITHOUT=read-value pmbpf -o /out/profile.json --func 'loop_*' exact alone"
	exits 0
	loops_are_exact
}

@test "a throttled function's calls are estimated from its thread's instructions" {
	in_guest '{ echo go; until grep -qs "estimate.:{[^}]*calls.:[0-9]" /out/profile.json
		do sleep 0.1; done; echo end; } |
		pmbpf -i 100ms -o /out/profile.json --max-overhead 20% -f hot paces flat >/tmp/said &&
		tail -n 1 /tmp/said'
	exits 0
	holds "fn(\"hot\") | .calls < $output.hot / 2 and (.estimate.calls | near($output.hot; 5))"
}
