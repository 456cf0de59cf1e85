# Assertions on the exact call tree and the slowest calls, for this machine and for the guests.
# shellcheck disable=SC2016,SC2034,SC2154 # jq, the helpers and the tests have variables too

PATHS='def paths_by_name:
	.call_tree as $tree
	| def name: $tree.paths[.] | (if .[0] then (.[0] | name) + ">" else "" end) + $tree.frames[.[1]].name;
	[$tree.paths | keys[] as $at | .[$at]
		| {path: ($at | name), task: $tree.tasks[.[2]]}
			+ ([$tree.metrics, .[3:]] | transpose | map({(.[0]): .[1]}) | add)];
def on($path): paths_by_name[] | select(.path == $path);
def slowest_from($caller): [.slowest[] | select(.caller == $caller)] | if length == 1 then .[0] else error end;
def splits: .["wall-ns"] == .["cpu-ns"] + .["queued-ns"] + .["blocked-ns"];'

# tree_holds FILTER...: like `holds`, with the vocabulary above.
tree_holds() {
	local filter
	for filter; do
		[[ $(figure "$PATHS $filter") == true ]] || fail "not true: $filter" \
			"$(figure "$PATHS paths_by_name[:30][], (.functions[].slowest // [])[:5][], .warnings")" ||
			return
	done
}

# calls_are 'PATH CALLS'...: those are all the paths.
calls_are() {
	equal "$(figure "$PATHS paths_by_name[] | \"\(.path) \(.calls)\"" | sort)" "$(printf '%s\n' "$@" | sort)"
}

# Each function's calls, and its self of each event, are the sums over its paths.
tree_adds_up() {
	holds '.call_tree as $tree | called | length > 0 and all(.[]; . as $function
		| ($tree.frames | map(.name) | index($function.name)) as $frame
		| ([$tree.paths[] | select(.[1] == $frame) | .[3:]] | transpose | map(add))
			== [.calls, (.counters[$tree.metrics[1:][]] | .self // 0)])'
}

sleep_is_blocked_and_spin_is_running() {
	tree_holds 'fn("request").slowest | length == 8 and all(splits)' \
		'fn("request") | slowest_from("sleeper") | .["blocked-ns"] > 45e6 and .["cpu-ns"] < 30e6' \
		'fn("request") | slowest_from("spinner") | .["cpu-ns"] > 27e6 and .["blocked-ns"] < .["wall-ns"] / 10'
}

rivals_are_queued() {
	tree_holds 'fn("rival").slowest | length == 2 and (map(.["queued-ns"]) | max > 30e6)
		and all(splits and .["cpu-ns"] > 36e6 and .["blocked-ns"] < .["wall-ns"] / 10)'
}

NESTING=(-e page-faults --region '*' --func host --func leaf --func frameless --func jump_out)

regions_nest() {
	tree_adds_up
	calls_are 'host 10' 'host>:outer 10' 'host>:outer>:inner 10' 'host>:outer>:inner>leaf 10' \
		'frameless 10' 'frameless>:empty 10' \
		':level 10' ':level>:level 10' ':level>:level>:level 10' \
		':leaky_level 10' ':leaky_level>:leaky_level 10' ':leaky_level>:leaky_level>:leaky_level 10' \
		':grown 10' ':grown>leaf 10' ':shrunk 10' ':forked 10' ':again 5000' ':again>:again_inside 5000' \
		'jump_out 10' 'jump_out>:escaped 10' ':landed 10' ':landed>leaf 10'
	holds 'all(fn("host", "frameless", ":outer", ":inner", ":empty", ":grown", ":shrunk", ":forked", ":landed"); all_returned(10))' \
		'all(fn(":again", ":again_inside", ":escaped"); .unwound == .calls)' \
		'fn(":level") | all_returned(30) and (faults.total | between(300; 305))' \
		'fn(":leaky_level") | .returned == 20 and .unwound == 10 and (faults.total | between(200; 205))' \
		'fn("host") | faults | (.self | between(100; 105)) and (.total | between(1500; 1510))' \
		'fn(":outer") | faults | (.self | between(200; 205)) and (.total | between(1400; 1410))' \
		'fn(":inner") | faults | (.self | between(400; 405)) and (.total | between(1200; 1210))'
}
