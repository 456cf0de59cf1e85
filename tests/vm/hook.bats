#!/usr/bin/env bats
# The hook's unit tests, and its seccomp checks, on each architecture and kernel.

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

@test "the hook stops reading strings at a filter, and leaves a raw one's program to uprobes" {
	measure --engine patch -f greet --key 'str(arg0)' /targets/sandboxed say=a tsync=readv say=b
	holds 'fn("greet") | .engine == "patch" and (.keys | map(.key) | sort) == ["[unreadable]", "a"]'
	measure --engine patch -f greet --key 'str(arg0)' /targets/sandboxed-raw raw=readv say=b
	holds 'fn("greet") | .engine == "uprobe" and .keys[0].key == "b"'
}
