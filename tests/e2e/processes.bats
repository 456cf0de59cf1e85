#!/usr/bin/env bats
# Code that arrives later, and child processes.
# shellcheck disable=SC2154 # the helpers set variables

load common

# --children sets probes that every process on the machine would trap on. So these programs are
# static or have a C library of their own, and none is a shell.

@test "a Python extension module is counted from its first call" {
	measure --func PyInit__sqlite3 --func libsqlite3:sqlite3_open_v2 /usr/bin/python3 -I -c \
		'import sqlite3; print(len([sqlite3.connect(":memory:") for _ in range(25)]))'
	equal "$output" 25
	holds 'fn("PyInit__sqlite3") | all_returned(1)' 'fn("sqlite3_open_v2") | all_returned(25)'
}

@test "a library that an attached process loads is counted from its first call" {
	start_target "$TARGETS/obey"
	attach --func stride
	ask "load $TARGETS/libstride.so"
	detach
	holds 'fn("stride") | all_returned(100)'
}

@test "a name that never turns up is a warning, with near misses from the late library" {
	measure --func strode "$TARGETS/obey" <<<"load $TARGETS/libstride.so"
	equal "$output" ok
	holds '.warnings | any(test("strode") and test("stride"))'
}

@test "under a script, a name that never turns up is a warning, and the status is the script's" {
	needs_root
	printf '#!/bin/sh\nexit 3\n' >script
	chmod +x script
	pmbpf --func nothing_like_it -o "$PROFILE" ./script
	exits 3
	holds '.warnings | any(test("nothing_like_it"))'
}

@test "without --children, only the target is counted, and one line says that it had children" {
	measure --func tick "$TARGETS/family"
	holds 'fn("tick") | all_returned(1)' '.warnings | map(select(test("--children"))) | length == 1'
}

@test "threads are not mistaken for children" {
	measure --func work "$TARGETS/workers" 2 1
	holds 'fn("work") | all_returned(2)' '.warnings | any(test("--children")) | not'
}

@test "--children follows children and grandchildren exactly" {
	for program in family-static family-private; do
		measure --children --func tick "$TARGETS/$program"
		holds 'fn("tick") | all_returned(441)'
	done
}

@test "--children follows them with perf-event probes too" {
	PMBPF_WITHOUT=uprobe-multi,uprobe-session measure --children --func tick "$TARGETS/family-static"
	holds 'fn("tick") | all_returned(441)'
}

@test "--children follows children into a dynamic program that they execute" {
	measure --children --func tick --func stride "$TARGETS/family-private" "$TARGETS/steps-private"
	holds 'fn("tick") | all_returned(41)' 'fn("stride") | all_returned(4000)'
}

@test "--children follows children into a static program that they execute" {
	measure --children --func tick --func stride "$TARGETS/family-static" "$TARGETS/steps-static"
	holds 'fn("tick") | all_returned(41)' 'fn("stride") | all_returned(4000)'
}

@test "-p says that a process already has children, and --children measures them" {
	start_target "$TARGETS/obey-static"
	ask delegate
	attach --func tick
	ask "call 10"
	detach
	holds 'fn("tick").calls == 0' '.warnings | any(test("--children"))'
	attach --children --func tick
	ask "call 10"
	detach
	holds 'fn("tick") | all_returned(10)'
}

@test "the wait for a library's probes adds no context switches to the call that loads it" {
	measure --func dlopen --func 'libsqlite3:*' taskset -c 0 "$TARGETS/obey" <<<"load libsqlite3.so.0"
	holds 'fn("dlopen") | all_returned(1) and .counters["context-switches"].total < 30'
}

@test "loading a library again needs no new plan" {
	measure -v --func stride "$TARGETS/obey" \
		<<<"$(printf 'load %s\nunload\n' "$TARGETS"/libstride.so{,,})"
	holds 'fn("stride") | all_returned(300)'
	equal "$(grep -c 'planned .* probes' <<<"$stderr")" 2
}
