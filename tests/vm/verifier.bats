#!/usr/bin/env bats
# Each clang makes other code, and each kernel's verifier follows other patterns. It sees only the
# code that the options leave live.
# shellcheck disable=SC2154 # the helpers set variables

load common
load ../e2e/keys

@test "the programs load and count with no option" {
	in_guest 'pmbpf --format csv --func tick storm 1 10'
	exits 0
	matches "$stderr" ',tick,.*,80,80,0,0,0,'
}

@test "the programs load and count with every option at once" {
	measure --slowest 3 --children --region outer --per-thread -e all --sample --func leaf \
		marked nested
	holds 'fn("leaf") | all_returned(300)' 'fn(":outer") | all_returned(100)' \
		'.sampling != null'
}

@test "the programs load with --why beside spans, keys and regions" {
	measure --why --slower-than 1ns --slowest 3 --region outer --per-thread -e all --func leaf \
		--key arg0 --span 'leaf,leaf%return' marked nested
	holds 'fn("leaf").slowest[0].stack[-1] == "_start"'
}

@test "the programs load and count with values and spans too" {
	measure --slower-than 1ns --children --per-thread "${TEXTS[@]}" "${RESULTS[@]}" \
		--show arg0 --show retval --span sign,sign%return keyed texts results
	texts_are_counted
	results_are_counted
	holds 'fn("sign,sign%return") | all_returned(12)'
}

@test "the programs of --off-cpu load and time a wait" {
	in_guest 'pmbpf sample --off-cpu -F 100 --format folded --event off-cpu-ns waiting shares 300'
	exits 0
	matches "$stderr" ';on_pipe;.*\[pipe\] [0-9]{8,}$'
}
