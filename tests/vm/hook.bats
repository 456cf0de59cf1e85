#!/usr/bin/env bats
# The hook's unit tests, on each architecture and kernel.

load common

@test "the hook counts calls, threads, signals and waits" {
	in_guest /targets/hook_calls
	exits 0
}

@test "the hook plays each role, and keeps the registers" {
	in_guest /targets/hook_roles
	exits 0
}

@test "the hook reads values, and survives bad pointers and seccomp filters" {
	in_guest /targets/hook_values
	exits 0
}

@test "the hook tells of each call" {
	in_guest /targets/hook_listener
	exits 0
}
