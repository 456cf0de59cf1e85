#!/usr/bin/env bats
# Starting, stopping and resetting while the target runs.
# shellcheck disable=SC2154 # set by the helpers

load common

dumps() {
	[[ $(figure "$1" 2>/dev/null) == true ]]
}

toggle_to() {
	kill -USR1 "$pmbpf_pid"
	eventually dumps ".stopped == $1"
}

code_is() {
	local line
	tell code
	read -r -t 30 -u "$answers" line && [[ $line == "$1" ]]
}

hooks_scheduler() {
	local id
	while read -r id; do
		! bpftool prog show id "$id" | grep -q on_switch || return 0
	done < <(cat "/proc/$pmbpf_pid/fdinfo/"* 2>/dev/null |
		awk '/^link_id/ { link = 1 } /^prog_id/ && link { print $2; link = 0 }')
	return 1
}

@test "--paused counts only between two SIGUSR1, and is out of the target and the scheduler otherwise" {
	start_target "$TARGETS/obey"
	attach --paused --func tick
	ask "call 1"
	ask code intact
	run -1 hooks_scheduler

	toggle_to false
	ask code probed
	hooks_scheduler
	ask "call 20"

	toggle_to true
	eventually code_is intact
	run -1 hooks_scheduler
	ask "call 300"

	toggle_to false
	ask "call 4000"
	detach
	holds 'fn("tick") | all_returned(4020)' '.stopped_ns | between(1; infinite)'
}

@test "SIGUSR2 forgets the calls so far, their extremes too" {
	start_target "$TARGETS/obey"
	attach --func nap --func tick
	ask "call 7"
	ask "nap 0"
	kill -USR2 "$pmbpf_pid"
	eventually dumps '.resets == 1'
	ask "nap 30"
	detach
	holds 'fn("tick").calls == 0' 'fn("nap") | all_returned(1) and wall.min >= 29e6' \
		'.counted_from_ns > 0'
}

@test "a call that spans a stop is lost, and not measured short or long" {
	start_target "$TARGETS/obey"
	attach --func nap
	tell "nap 1500"
	eventually dumps 'fn("nap").calls == 1'
	toggle_to true
	dumps 'fn("nap").returned == 0' || skip "this machine took too long to stop"
	toggle_to false
	answers ok
	ask "nap 1"
	detach
	holds 'fn("nap") | .calls == 2 and .returned == 1 and .lost == 1 and wall.max < 1e9'
}

@test "a library that was loaded while stopped is measured after the start" {
	launch --paused -i 50ms --func stride "$TARGETS/obey"
	ask "load $TARGETS/libstride.so"
	toggle_to false
	ask "load $TARGETS/libstride.so"
	tell "exit 0"
	await_pmbpf
	holds 'fn("stride") | all_returned(100)'
	lacks "$(figure '.warnings[]')" 'first calls'
}

@test "many quick starts and stops count no call twice" {
	start_target "$TARGETS/obey"
	attach --func tick
	for _ in 1 2 3 4 5; do
		toggle_to true
		toggle_to false
		ask "call 100"
	done
	detach
	holds 'fn("tick") | all_returned(500)'
}
