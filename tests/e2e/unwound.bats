#!/usr/bin/env bats
# The time of calls that never return is kept apart from the others'.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

# timed CALLS: each used 2 ms, and none has the 10 ms that came after it.
timed() {
	holds "fn(\"work\") | .calls == $1 and .unwound == $1 and .unwound_timed == $1" \
		"fn(\"work\") | (.unwound_cpu_ns / $1 | between(1.7e6; 7e6)) and .unwound_wall_ns >= 1.7e6 * $1" \
		'fn("work") | wall.samples == 0 and wall.total == null'
}

@test "a call that throws has its time up to the handler" {
	measure --func work "$TARGETS/unwinder" throw
	timed 5
	pmbpf report "$PROFILE"
	matches "$output" '5 of work \(after [0-9.]+ms on'
}

@test "so has one that is left by longjmp" {
	measure --func work "$TARGETS/unwinder" longjmp
	timed 5
}

@test "so has one that ends with its thread, or its process" {
	measure --func work "$TARGETS/unwinder" thread
	timed 5
	measure --func work "$TARGETS/unwinder" exit
	timed 1
}

@test "so has one that a Go panic leaves" {
	measure --func main.work "$TARGETS/panics-go"
	holds 'fn("main.work") | .unwound_timed == 3 and (.unwound_wall_ns / 3 | between(2e6; 60e6))'
}

@test "a program that unwinds all the time loses the probes for that" {
	measure --func work "$TARGETS/unwinder" longjmp often
	holds 'fn("work").unwound == 5' \
		'.overhead.probes_ns < 100000 * (.probe_costs[1].counters["cpu-ns"].cost)'
}

@test "where the unwinder may have no probe, the time is unknown, and the report says why" {
	measure --children --func release "$TARGETS/tails-private" unwind
	holds 'fn("release") | .unwound == 5 and .unwound_timed == null and .unwound_wall_ns == null'
	says 'time of unwound calls is not known'
}
