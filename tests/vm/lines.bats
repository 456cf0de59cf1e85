#!/usr/bin/env bats
# Lines, instructions and generated code on this CPU.

load common
load ../e2e/sample

@test "generated code has its name, and its callee has lines and instructions" {
	in_guest 'pmbpf sample -F 250 -o /out/profile.json generator name 0 jitted run 0 600 &&
		pmbpf report --annotate burn /out/profile.json'
	exits 0
	stacks_hold 'reached("burn"; ";main;run;jitted;burn;")'
	stderr=$output says 'instruction' ' (bl|call) .*generator\.c:[0-9]+'
}
