#!/usr/bin/env bats
# From Linux 6.13, a program with a large frame gets a stack for each CPU, which threads that
# preempt each other would share. The options decide which code is live, and so the frames' sizes.

load common

EVERY_OPTION=(--slowest 3 --children --region listing --per-thread -e all -o /out/profile.json)

# ordinary_stacks OPTION...: the target itself looks at the programs that measure it.
ordinary_stacks() {
	in_guest "PMBPF_WITHOUT=${WITHOUT-} pmbpf --func describe ${*@Q} private-stacks"
	exits 0
	matches "$output" '^on_site ' '^on_(session|return) ' '^on_hook '
	lacks "$output" ' private$'
}

@test "this kernel gives private stacks, and they are seen in a program and in a subprogram" {
	in_guest 'private-stacks controls'
	exits 0
	matches "$output" '^small_frames ordinary$' '^large_main private$' '^large_callee private$'
}

@test "no program on a uprobe has a private stack" {
	ordinary_stacks
}

@test "no program on a uprobe has a private stack, with every option at once" {
	ordinary_stacks "${EVERY_OPTION[@]}"
	matches "$output" '^on_session '
	holds 'fn(":listing") | all_returned(1)'
}

@test "no program on a uprobe has a private stack, with values and spans" {
	ordinary_stacks --show 'str(arg7)' --span describe,describe%return "${EVERY_OPTION[@]}"
	matches "$output" '^on_prefault '
}

@test "no program on a uprobe has a private stack, without session links" {
	WITHOUT=uprobe-session ordinary_stacks "${EVERY_OPTION[@]}"
	matches "$output" '^on_return '
}
