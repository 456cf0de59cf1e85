#!/usr/bin/env bats
# A function's figures mean the same whichever way its exit is seen.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

# either_exit "FUNCTION..." SHAPE FILTER...: the filters hold of `pages SHAPE` with both exits.
either_exit() {
	local exit name specs=()
	for name in $1; do
		specs+=(--func "$name")
	done
	for exit in uretprobe ret; do
		measure --exit "$exit" -e page-faults "${specs[@]}" "$TARGETS/pages" "$2"
		holds "all(.functions[]; .exit == \"$exit\")" "${@:3}"
	done
}

# costs NAME TOTAL SELF: prints a filter.
costs() {
	echo "fn(\"$1\") | faults | (.total | near($2; 1)) and (.self | near($3; 1))"
}

@test "total includes measured callees, and self leaves them out" {
	either_exit "nest leaf" nest "$(costs nest 5000 1000)" "$(costs leaf 4000 4000)"
}

@test "self includes callees that are not measured" {
	either_exit nest nest "$(costs nest 5000 5000)"
}

@test "total counts a recursion once, and the other figures are per call" {
	either_exit recurse recurse "$(costs recurse 5000 5000)" 'fn("recurse") | all_returned(50)' \
		'fn("recurse") | faults | (.mean | near(300; 1)) and .min == 100 and (.max | near(500; 1))'
}

@test "a function that ends in a tail call returns when its measured callee does" {
	either_exit "tail leaf" tail "$(costs tail 3000 1000)" "$(costs leaf 2000 2000)"
}

@test "a function that ends in a tail call includes a callee that is not measured" {
	either_exit tail tail "$(costs tail 3000 3000)" 'fn("tail") | all_returned(10)'
}

@test "an indirect tail call is included" {
	either_exit tail_by_pointer tail-by-pointer 'fn("tail_by_pointer") | all_returned(10)' \
		"$(costs tail_by_pointer 3000 3000)"
}

@test "a call that is left by longjmp is unwound, and in no per-call figure" {
	either_exit escape escape 'fn("escape") | .calls == 10 and .returned == 5 and .unwound == 5' \
		'fn("escape") | faults.max | between(100; 103)'
}

# 10 calls of 100 faults each, while the thread takes thousands.
parked_is_not_charged() {
	holds "fn(\"$1\") | all_returned(10)" \
		"fn(\"$1\") | .left_out == 10 and faults.max == null or (faults.max | between(100; 150))"
	if [[ $(figure "fn(\"$1\").left_out // 0") != 0 ]]; then
		says 'left out'
	fi
}

@test "a parked coroutine is not charged with what its thread does meanwhile" {
	measure -e page-faults --func park "$TARGETS/parked"
	parked_is_not_charged park
}

@test "a parked goroutine is not charged with what its thread does meanwhile" {
	measure -e page-faults --func main.park "$TARGETS/parked-go"
	parked_is_not_charged main.park
}

@test "a recursion as deep as the limit of 4,096 is measured in full" {
	measure --func direct "$TARGETS/deep" direct 4096
	holds 'fn("direct") | all_returned(4096)'
}

@test "past the depth limit, calls are still counted, and reported as lost" {
	measure --func direct "$TARGETS/deep" direct 5000
	equal "$output" 5000
	holds 'fn("direct") | .calls == 5000 and .returned == 4096 and .lost == 904'
	says 'deep|depth'
}

@test "nesting past the kernel's 64 uretprobes is lost, with a hint" {
	measure --exit uretprobe --func by_pointer "$TARGETS/deep" pointer 1000
	equal "$output" 1000
	holds 'fn("by_pointer") | .calls == 1000 and .returned == 64 and .lost == 936'
	says '--exit ret'
}

@test "--exit ret measures a deep recursion through a pointer in full" {
	measure --exit ret --func by_pointer "$TARGETS/deep" pointer 1000
	holds 'fn("by_pointer") | all_returned(1000)'
}

@test "a plain C program stays on uretprobes, although it imports dlopen" {
	needs_feature 'uprobe sessions'
	measure --func dispatch "$TARGETS/host" <<<"call 1"
	holds 'fn("dispatch").exit == "uretprobe"'
}

@test "in C++, a function that calls nothing keeps its uretprobe, and one that throws does not" {
	measure --func 'geometry::Box::*' "$TARGETS/shapes"
	holds 'called | sort_by(.calls) | map([.calls, .exit]) == [[16, "uretprobe"], [32, "ret"]]'
}
