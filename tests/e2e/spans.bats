#!/usr/bin/env bats
# --span: from one point of a thread to another.
# shellcheck disable=SC2016,SC2034,SC2154 # jq and the helpers have variables too

load common
load keys

@test "spans between USDT probes nest, end at any depth, and have their start's arguments" {
	measure --per-thread --slowest 1 "${ORDERS[@]}" "$TARGETS/spanned" orders
	orders_are_counted
	holds '.functions[0] | (.threads | map(.calls) | sort) == [2, 15, 15, 15, 15]
		and .slowest[0].caller == "finish"'
}

@test "a span goes from an entry or a return to either, also of a function that is measured" {
	measure -e page-faults --func give_back --span borrow,give_back --key arg0 \
		--span borrow%return,give_back%return --where 'retval == 0' --span borrow,borrow \
		--span nest,nest%return --key arg0 "$TARGETS/spanned" loans nest
	holds 'fn("borrow,give_back") | all_returned(6) and faults.min == 101' \
		'fn("borrow%return,give_back%return") | all_returned(2) and .filtered == 4 and faults.min == 110' \
		'fn("borrow,borrow") | .returned == 5 and .unwound == 1 and faults.min == 111
			and .counters["off-cpu-ns"].min > 500000' \
		'fn("give_back") | all_returned(6) and faults.min == 10' \
		'fn("nest,nest%return").keys | map({(.key): .returned}) | add == {"0": 0, "1": 0, "2": 1, "3": 1}'
	has_keys borrow,give_back '{"0": 3, "1": 3}'
}

@test "a span whose end would be a uretprobe too many is lost, and not taken for another" {
	measure --exit uretprobe --span descend,descend%return --key arg0 "$TARGETS/spanned" descend
	holds '.functions[0] | .calls == 100 and .lost == 36 and .unwound == 0
		and ([.keys[] | select(.returned == 1).key | tonumber] | min) == 36'
}

semaphore_is() {
	tell ''
	read -r -t 30 -u "$answers" line && [[ $line == "$1" ]]
}

@test "a semaphore is raised while its probe is measured, and not after pmbpf is killed" {
	needs_root
	converse "$TARGETS/spanned" answer
	target_pid=$!
	semaphore_is 0
	attach --span "$ORDER"
	semaphore_is 1
	kill -KILL "$pmbpf_pid"
	eventually semaphore_is 0
}

@test "a costly span is throttled, and its number is estimated" {
	measure --max-overhead 5% --span order,finish "$TARGETS/spanned" busy 500
	holds ".functions[0] | .returned > 0 and .calls < $output and .observed < 1
		and .unwound == 0 and .estimate.calls_low <= $output"
}

@test "a span follows its goroutine" {
	measure --span main.open,main.shut --key arg0 "$TARGETS/keyed-go"
	has_keys main.open,main.shut '[range(8) | {(tostring): (. + 1)}] | add'
	holds '.functions[0] | all_returned(36)'
}

@test "beside patches a span has uprobes, and says so" {
	measure --engine patch --span "$ORDER" --key 'str(arg0)' --func order --func borrow --func give_back \
		--span borrow,borrow%return "$TARGETS/spanned" orders loans
	has_keys "$ORDER" '{nothing: 1, cake: 1, tea: 40, bundle: 20}'
	holds 'fn("borrow,borrow%return") | all_returned(6) and .engine == "uprobe"' \
		'fn("borrow") | all_returned(6) and .engine == "uprobe"' \
		'fn("give_back") | all_returned(6) and .engine == "patch"' 'fn("order").calls == 62'
	says 'spans are measured with uprobes'
}
