#!/usr/bin/env bats
# Attaching to a running process with -p.
# shellcheck disable=SC2154 # the helpers set variables

load common

# The target is counted while pmbpf is attached, and runs on unharmed afterwards.
counts_while_attached() {
	ask "call 7"
	attach --func tick
	ask "call 100"
	detach
	holds 'fn("tick") | all_returned(100)'
	ask code intact
}

@test "only the calls made while attached are counted, and Ctrl-C leaves the target running" {
	start_target "$TARGETS/obey"
	counts_while_attached
	holds ".target.pid == $target_pid"
}

@test "after the duration, the report goes to standard output and the target runs on" {
	start_target "$TARGETS/obey"
	pmbpf --func tick -p "$target_pid" -d 200ms --format json
	exits 0
	echo "$output" >"$PROFILE"
	holds '.final and .elapsed_ns >= 2e8' 'fn("tick").calls == 0'
	ask code intact
}

@test "pmbpf reports and ends when the target ends" {
	start_target "$TARGETS/obey"
	attach --func tick
	ask "call 9"
	tell "exit 0"
	await_pmbpf
	exits 0
	holds .final 'fn("tick") | all_returned(9)'
}

@test "a call that is running when pmbpf detaches is open, and still returns safely" {
	start_target "$TARGETS/obey"
	attach --func nap --func hang
	ask hang
	tell "nap 1000"
	detach
	holds 'fn("hang") | .calls == 1 and .open == 1'
	answers ok
	ask "call 1"
}

is_asleep() {
	grep -q nanosleep "/proc/$target_pid/wchan"
}

@test "the return of a call that began before the attach is not counted" {
	start_target "$TARGETS/obey"
	tell "nap 2000"
	eventually is_asleep
	attach --func nap --exit ret
	answers ok
	ask "nap 1"
	detach
	holds 'fn("nap") | all_returned(1)'
}

@test "a process whose first thread has exited is measured" {
	start_target "$TARGETS/obey-private"
	ask leader-exit
	eventually has_ended "$target_pid"
	counts_while_attached
}

@test "counting goes on when the first thread exits after the attach" {
	start_target "$TARGETS/obey-private"
	attach --func tick
	ask "call 10"
	ask leader-exit
	ask "call 100"
	detach
	holds 'fn("tick") | all_returned(110)'
}

@test "a process whose binary was deleted is measured" {
	cp "$TARGETS/obey" program
	start_target ./program
	rm program
	counts_while_attached
}

@test "a process whose binary was replaced is measured in the file that it runs" {
	cp "$TARGETS/obey" program
	start_target ./program
	rm program
	cp "$TARGETS/family" program
	counts_while_attached
}

@test "a library that was loaded and then deleted is measured" {
	cp "$TARGETS/libstride.so" .
	start_target "$TARGETS/obey"
	ask "load $PWD/libstride.so"
	rm libstride.so
	attach --func stride
	ask "load $PWD/libstride.so"
	detach
	holds 'fn("stride") | all_returned(100)'
}

# Starts box/program in namespaces where box/ is private. Outside, those paths name other files.
start_in_namespaces() {
	mkdir box
	cp "$TARGETS/family" box/program
	cp "$TARGETS/family" box/libstride.so
	start_target unshare --mount --pid --fork --kill-child --mount-proc sh -c \
		"mount -t tmpfs none box && cp '$TARGETS/obey' box/program &&
		cp '$TARGETS/libstride.so' box && exec box/program"
	target_pid=$(pgrep -P "$target_pid")
}

@test "a process in other mount and pid namespaces is measured" {
	start_in_namespaces
	counts_while_attached
}

@test "a library that a process in another mount namespace loads later is measured" {
	start_in_namespaces
	attach --func stride
	ask "load $PWD/box/libstride.so"
	detach
	holds 'fn("stride") | all_returned(100)'
}

@test "pmbpf launches a program from inside a pid namespace" {
	needs_root
	attempt unshare --pid --fork --mount-proc "$PMBPF" --func tick --func stride -o "$PROFILE" \
		"$TARGETS/obey" <<<"call 12"$'\n'"load $TARGETS/libstride.so"
	exits 0
	holds 'fn("tick") | all_returned(12)' 'fn("stride") | all_returned(100)'
}

@test "pmbpf attaches from inside a pid namespace" {
	start_target unshare --pid --fork --kill-child --mount-proc "$TARGETS/obey"
	printf '#!/bin/sh\nexec nsenter -t %s --pid --mount "%s" "$@"\n' \
		"$(pgrep -P "$target_pid")" "$PMBPF" >inside
	chmod +x inside
	PMBPF=./inside target_pid=1 attach --func tick
	ask "call 12"
	kill -INT "$(pgrep -P "$pmbpf_pid")"
	await_pmbpf
	holds .final 'fn("tick") | all_returned(12)'
}
