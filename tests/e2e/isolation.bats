#!/usr/bin/env bats
# Other processes are left alone, and nothing outlives pmbpf.
# shellcheck disable=SC2154 # the helpers set variables

load common

# Prints the BPF objects that pmbpf holds, as "map 12".
bpf_objects() {
	cat "/proc/$pmbpf_pid/fdinfo"/* 2>/dev/null | sed -En 's/^(map|prog|link)_id:\s*/\1 /p' | sort -u
}

none_exists() {
	local kind id
	while read -r kind id; do
		if bpftool "$kind" show id "$id" &>/dev/null; then
			return 1
		fi
	done <<<"$1"
}

# A process with no breakpoint in its memory takes no trap, and so is not slowed.
leaves_a_twin_alone() {
	launch --func tick "$TARGETS/obey"
	ask code probed
	equal "$("$TARGETS/obey" <<<$'call 1000\ncode')" $'ok\nintact'
	ask "call 10"
	tell "exit 0"
	await_pmbpf
	holds 'fn("tick") | all_returned(10)'
}

@test "a second process that runs the same binary is neither counted nor probed" {
	leaves_a_twin_alone
}

@test "with perf-event probes too, a second process is neither counted nor probed" {
	PMBPF_WITHOUT=uprobe-multi leaves_a_twin_alone
}

@test "with --children, an unrelated process that runs the same binary is not counted" {
	launch --children --func tick "$TARGETS/obey-static"
	equal "$("$TARGETS/obey-static" <<<"call 1000")" ok
	ask "call 10"
	tell "exit 0"
	await_pmbpf
	holds 'fn("tick") | all_returned(10)'
}

survives_kill() {
	local objects
	objects=$(bpf_objects)
	matches "$objects" '^map ' '^prog '
	run ! none_exists "$objects"
	ask code probed
	tell "nap 300"
	kill -KILL "$pmbpf_pid"
	answers ok
	eventually none_exists "$objects"
	ask code intact
}

@test "after kill -9 of pmbpf, a launched target runs on and no probe or map is left" {
	launch --func tick --func nap "$TARGETS/obey"
	survives_kill
}

@test "after kill -9 of pmbpf, an attached target runs on and no probe or map is left" {
	start_target "$TARGETS/obey"
	attach --func tick --func nap
	survives_kill
}

@test "kill -9 of pmbpf in the middle of a dlopen leaves the target running" {
	launch --func stride "$TARGETS/obey"
	# A stopped pmbpf cannot release the target from the dynamic loader.
	kill -STOP "$pmbpf_pid"
	tell "load $TARGETS/libstride.so"
	sleep 0.05
	kill -KILL "$pmbpf_pid"
	answers ok
	ask "call 1"
}

@test "a pmbpf that does not answer delays a dlopen only briefly, and warns afterwards" {
	launch --func stride "$TARGETS/obey"
	kill -STOP "$pmbpf_pid"
	ask "load $TARGETS/libstride.so"
	kill -CONT "$pmbpf_pid"
	tell "exit 0"
	await_pmbpf
	exits 0
	says 'miss|too late|in time|timed out|timeout'
}

@test "a forked child that is not measured loses the probes that it inherited" {
	launch --func tick "$TARGETS/obey"
	ask "call 10"
	ask fork intact
	ask code probed
	ask "call 10"
	tell "exit 0"
	await_pmbpf
	holds 'fn("tick") | all_returned(20)'
}

@test "a library that is overwritten in place and loaded again gets probes that fit it" {
	cp "$TARGETS/libstride.so" plugin.so
	gcc -O0 -shared -fPIC -Dstep=stride -I"$E2E/../cases/common" -falign-functions=1 \
		-fpatchable-function-entry=3,3 -o other.so "$E2E/../cases/common/step.c"
	launch --func stride --exit ret "$TARGETS/obey"
	ask "load ./plugin.so"
	ask unload
	cat other.so >plugin.so
	sleep 0.5
	ask "load ./plugin.so"
	tell "exit 0"
	await_pmbpf
	exits 0
	holds '[.functions[] | all_returned(100)] == [true, true]'
	says overwritten
}
