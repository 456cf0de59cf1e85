#!/usr/bin/env bats
# --why reads each architecture's saved registers and signal frames, and each kernel's structs.

load common
load ../e2e/why

@test "--why names what slow calls waited for, with whole stacks" {
	measure --why --slowest 12 --func request --func stage \
		causes mutex sleep pipe socket poll select epoll latch child signal array
	why_holds 'blocked_on("by_mutex"; "lock")' 'blocked_on("by_sleep"; "sleep")' \
		'blocked_on("by_pipe"; "pipe")'
	files_are_told_apart
	odd_stacks_are_whole
}
