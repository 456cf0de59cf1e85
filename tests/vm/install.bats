#!/usr/bin/env bats
# What differs between kernels and CPUs in patching a process: see tests/e2e/install.bats.
# shellcheck disable=SC2016 # the guest expands these

load common

# play SCENARIO ROUNDS
play() {
	in_guest "installer $1 $2"
	exits 0
}

@test "interrupted calls go on, and end for a signal as they would have" {
	# Waiting for a spin lock is a switch there, which leaves arm64 unsure of a socket's call.
	in_guest 'grep -q PREEMPT_RT /proc/version || installer waits 1'
	exits 0
	play signal-in-stop 1
}

@test "an injection keeps all registers, also when pmbpf is killed in it" {
	play registers 2
	play kills-in-stub 3
}

@test "handlers return into new trampolines, from a window and from the hook" {
	play frame-in-window 1
	play thread-in-hook 2
}

@test "a seccomp filter punishes neither the injected calls nor the restart of a sleep" {
	play sandboxed 1
}

@test "under Yama, a child is patched without root, and restored by the guardian" {
	in_guest 'chmod 755 /; scope=/proc/sys/kernel/yama/ptrace_scope
		echo 1 >$scope; installer unprivileged 1; status=$?; echo 0 >$scope; exit $status'
	exits 0
}
