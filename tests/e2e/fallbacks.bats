#!/usr/bin/env bats
# The cases again, with each kernel feature or fast path taken away.

load common

cases_pass() {
	needs_root
	VARIANT=gcc-O2 BUILD=$BUILD PMBPF=$PMBPF "$E2E/../cases/run" plain recursion longjmp \
		loop-at-entry lock-prefix tail-call cxx-exception swapcontext late-dlopen fork-return \
		threads-leader-exit exec-script-static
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
