#!/usr/bin/env bats
# The exact call tree, of functions and regions.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common
load paths

DIAMOND=(-e page-faults --func top --func left --func right --func leaf)

dumps() {
	[[ $(figure "$1" 2>/dev/null) == true ]]
}

@test "each path has its own calls and counters, with either kind of exit" {
	for exit in uretprobe ret; do
		measure --exit "$exit" "${DIAMOND[@]}" "$TARGETS/tree" diamond 4
		tree_adds_up
		calls_are 'top 4' 'top>left 8' 'top>left>leaf 8' 'top>right 4' 'top>right>leaf 4' 'leaf 4'
		tree_holds '[on("top>left>leaf", "top>right", "top>right>leaf", "leaf")["page-faults"]]
			| [., [800, 200, 1200, 2800]] | transpose | all(.[0] - .[1] | between(0; 16))'
	done
	holds ".modules[0] == {path: \"$TARGETS/tree\",
		build_id: \"$(readelf -n "$TARGETS/tree" | sed -n 's/.*Build ID: //p')\"}"
}

@test "with --per-thread, each thread has a tree of its own" {
	measure --per-thread "${DIAMOND[@]}" "$TARGETS/tree" diamond 3
	tree_adds_up
	tree_holds '[on("top>left>leaf") | select(.calls == 2).task.tid] | unique | length == 3' \
		'.target.pid as $pid | all(fn("leaf").threads[]; .pid == $pid)
		and all(.call_tree.tasks[]; .pid == $pid and .process == "tree" and .thread == "climber")'
}

@test "a call that was left by longjmp is not the caller of later ones" {
	measure "${DIAMOND[@]}" "$TARGETS/tree" escape
	tree_adds_up
	calls_are 'top 1' 'top>left 1' 'top>left>leaf 1' 'top>leaf 1'
}

@test "a deep recursion is cut short, with its totals kept" {
	measure -e page-faults --func dive --func leaf "$TARGETS/tree" deep 1000
	tree_adds_up
	holds 'fn("dive") | all_returned(1000)' '.call_tree.paths | length == 129'
	says 'paths are cut at 128'
}

@test "more paths than there is room for lose their callers, with their totals kept" {
	(($(getconf _NPROCESSORS_CONF) <= 4)) || skip "with this many CPUs, filling the room takes too long"
	local depth=$(($(getconf _NPROCESSORS_CONF) > 2 ? 18 : 17))
	measure --exit uretprobe -e page-faults --func zero --func one "$TARGETS/tree" wide "$depth"
	holds "all_calls == $(((1 << depth) - 1)) and ([.call_tree.paths[][3]] | add) == all_calls" \
		'([.call_tree.paths[][4]] | add) == ([.functions[] | wall.self] | add)'
	says 'too many call paths'
}

@test "a call that is open at a reset is on neither side, and starts no path" {
	launch -i 50ms --slowest 5 "${DIAMOND[@]}" "$TARGETS/tree" hold
	ask again
	kill -USR2 "$pmbpf_pid"
	eventually dumps '.resets == 1'
	ask again
	exec {commands}>&-
	await_pmbpf
	calls_are 'leaf 1'
	holds 'fn("top").calls == 0' 'fn("leaf") | all_returned(1) and (.slowest | length == 1)'
}

@test "a call that is open at a stop is lost at once, and starts no path" {
	launch -i 50ms "${DIAMOND[@]}" "$TARGETS/tree" hold
	kill -USR1 "$pmbpf_pid"
	eventually dumps '.stopped'
	holds 'fn("top") | .lost == 1 and .open == 0'
	kill -USR1 "$pmbpf_pid"
	eventually dumps '.stopped | not'
	ask again
	exec {commands}>&-
	await_pmbpf
	calls_are 'top 1' 'top>leaf 1' 'leaf 1'
	holds 'fn("top") | .calls == 1 and .lost == 1 and adds_up'
	says 'counting was stopped'
}

@test "resets under load leave figures that add up" {
	launch -i 20ms --slowest 3 "${DIAMOND[@]}" "$TARGETS/tree" churn
	for resets in 1 2 3 4 5; do
		kill -USR2 "$pmbpf_pid"
		eventually dumps ".resets == $resets and fn(\"top\").returned > 0"
	done
	exec {commands}>&-
	await_pmbpf
	tree_adds_up
	holds 'all(.functions[]; .calls == .returned and (wall.histogram | map(.[2]) | add) == .calls
		and .slowest[0]["wall-ns"] == wall.max)'
}

@test "regions nest with each other and with functions, however they are left" {
	for exit in auto ret; do
		measure --exit "$exit" "${NESTING[@]}" "$TARGETS/nesting"
		regions_nest
		holds 'fn(":empty") | wall.subtracted > 0'
	done
}

@test "a caller's total is its self and its callees', even where calibration takes too much" {
	measure --func caller --func leaf "$TARGETS/thin"
	holds '(fn("caller") | wall | .total - .self) == (fn("leaf") | wall.total)'
}
