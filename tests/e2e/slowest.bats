#!/usr/bin/env bats
# --slowest: which calls are kept, who made them, and where their time went.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common
load paths

@test "a sleep is blocked and a spin is running, also if the scheduler hook misses switches" {
	for without in '' switch-ins; do
		PMBPF_WITHOUT=$without measure --slowest 10 --func request "$TARGETS/slow" kinds
		sleep_is_blocked_and_spin_is_running
		tree_holds "$output as \$clock | .target.pid as \$pid"' | fn("request") | slowest_from("sleeper")
			| .tid == $pid and .thread == "slow" and .started_unix_us + 1000 >= $clock.before_us
			and .started_unix_us + .["wall-ns"] / 1000 <= $clock.after_us + 1000'
	done
}

@test "two threads that spin on one CPU have run-queue time" {
	for without in '' switch-ins; do
		PMBPF_WITHOUT=$without measure --slowest 2 --func rival "$TARGETS/slow" rivals
		rivals_are_queued
	done
}

@test "of many threads' calls exactly the slowest are kept, each with its own figures" {
	measure --slowest 40 -e page-faults --func touch "$TARGETS/slow" crowd 300
	holds 'fn("touch") | all_returned(2400) and (.slowest | length == 40)' \
		'all(fn("touch").slowest[]; .caller == "member")' \
		'fn("touch") | all(.slowest[]; .["page-faults"] - (.thread | tonumber) | between(0; 5))' \
		'fn("touch") | [.slowest[]["wall-ns"]] as $kept | $kept == ($kept | sort | reverse)
		and $kept[0] == wall.max and all(wall.histogram[] | select(.[0] > $kept[-1]);
			. as [$low, $high, $calls] | [$kept[] | select(between($low; $high))] | length == $calls)'
}

@test "with room for all calls, all are kept" {
	measure --slowest 100 --per-thread --func touch "$TARGETS/slow" crowd 12
	holds 'fn("touch") | (.slowest | length == 96) and ([.slowest[]["wall-ns"]] | add) == wall.total'
}

@test "a tail call comes from the measured function that jumped, or else from the one above" {
	for exit in uretprobe ret; do
		measure --exit "$exit" --slowest 2 --func request --func relay "$TARGETS/slow" tails
		holds '[fn("request").slowest[].caller] | sort == ["above_relays", "relay"]' \
			'fn("relay").slowest[0].caller == "above_relays"'
	done
}

@test "a caller without a name is given as --func takes it" {
	strip -K request -o bare "$TARGETS/slow"
	measure --slowest 2 --func request ./bare tails
	holds "fn(\"request\").slowest[0].caller == \"bare+$(address_of "$TARGETS/slow" above_relays)\""
}

@test "callers are named in each of several processes" {
	measure --children --slowest 2 --func request "$TARGETS/slow-static" family
	holds '[fn("request").slowest[].caller] | sort == ["in_child", "quick"]'
}

@test "a region's caller is the function around it" {
	measure --slowest 1 --region inner "$TARGETS/nesting"
	holds 'fn(":inner").slowest[0].caller == "host"'
}
