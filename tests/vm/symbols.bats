#!/usr/bin/env bats
# --symbols with this machine's instructions, where no unwind table tells of the functions.

load common

@test "nm's output names a stripped program's functions, and another build's is refused" {
	measure --symbols /targets/relinked-no-tables.nm --func small --func by_pointer relinked-bare
	holds 'fn("small") | all_returned(500)' 'fn("by_pointer") | all_returned(250)'
	in_guest 'pmbpf --symbols /targets/relinked-swapped.nm --func small relinked-bare'
	exits 125
}
