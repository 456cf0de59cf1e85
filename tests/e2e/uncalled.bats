#!/usr/bin/env bats
# A function that had no calls is named in the report of the saved profile, with its likely cause.
# shellcheck disable=SC2154 # the helpers set variables

load common

# Sets $notes to the report, with each of its notes on one line.
read_notes() {
	pmbpf report "$PROFILE"
	exits 0
	notes=${output//$'\n  '/ }
}

@test "inlining, a clone, a split-off piece, a namesake and a glob are each told apart" {
	measure -f work -f everywhere_inlined -f cloned -f split -f libc:l64a -f in_child \
		-f 'spare_*' "$TARGETS/unreached"
	read_notes
	matches "$notes" '^everywhere_inlined was not called.* inlined it into work;' \
		'^cloned was not called, but .*cloned\.constprop\.0' \
		'^split was not called.* split\.part\.0' \
		'^l64a was not called.* that name in unreached;' \
		"^in_child was not called\. Nothing that matches 'spare_\*' \(2 functions\).* did not reach"
	lacks "$notes" 'spare_one|children|attach|exit status 0,|warning: everywhere_inlined'
	"$E2E/check-schema" "$PROFILE"
}

@test "a child process is blamed only if there was one" {
	measure -f work -f in_child "$TARGETS/unreached" fork
	read_notes
	matches "$notes" '^in_child was not called.* did not reach.* child process; --children'
	lacks "$notes" 'warning: the target had'
	holds '.warnings | any(test("child process"))'
}

@test "a program that fails before any call has its exit status blamed" {
	needs_root
	pmbpf -o "$PROFILE" -f work "$TARGETS/unreached" fail
	exits 3
	read_notes
	matches "$notes" '^work was not called.* exit status 3'
}

@test "after an attach, main was entered before it, and a sleeping process was idle" {
	start_target "$TARGETS/obey"
	measure -f main -f tick -p "$target_pid" -d 300ms
	read_notes
	matches "$notes" '^main was not called.* entered before' '^tick was not called.* was idle'
}
