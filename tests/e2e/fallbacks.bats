#!/usr/bin/env bats
# The cases again, with each kernel feature or fast path taken away.

load common

# One at a time: closing a perf-event probe holds a lock that delays every other pmbpf.
cases_pass() {
	needs_root
	JOBS=1 VARIANT=gcc-O2 BUILD=$BUILD PMBPF=$PMBPF "$E2E/../cases/run" plain longjmp \
		loop-at-entry tail-call cxx-exception late-dlopen threads-leader-exit exec-script-static
}

@test "perf-event probes count exactly where there is no uprobe_multi link" {
	PMBPF_WITHOUT=uprobe-multi,uprobe-session cases_pass
}

@test "counts are exact where there are no uprobe sessions" {
	PMBPF_WITHOUT=uprobe-session cases_pass
}

@test "counts are exact with --no-slide" {
	OPTIONS=--no-slide cases_pass
}

@test "counts are exact with --exit ret" {
	OPTIONS="--exit ret" cases_pass
}
