#!/usr/bin/env bats
# Hardware events give right figures or a stated reason, never a small number.
# shellcheck disable=SC2016 # jq has variables of its own

load common

@test ":u counts the loop, :k next to nothing of it, and :uk both" {
	measure -e instructions:u,instructions:k,instructions:uk --func loop_200002 exact alone
	holds 'fn("loop_200002").counters["instructions:u"] | exactly(200002)' \
		'fn("loop_200002").counters["instructions:k"].p50 | between(0; 10000)' \
		'fn("loop_200002").counters["instructions:uk"].p50 | near(200002; 5)'
}

@test ":k counts the kernel's work on page faults, and :uk is the sum of both modes" {
	measure -e instructions:u,instructions:k,instructions:uk --func leaf pages nest
	# 4,000 faults, each far more than 100 instructions.
	holds '(fn("leaf").counters | map_values(.total)
		| .["instructions:k"] > 400000 and .["instructions:u"] < 400000
		and (.["instructions:uk"] as $both | .["instructions:u"] + .["instructions:k"] | near($both; 2)))'
}

@test "with more events than counters, each is right or has a reason" {
	# This CPU has six counters and one for cycles. r8 is instructions, r11 is cycles.
	local event events=(instructions cycles r8 r11 instructions:uk cycles:uk r8:uk r11:uk)
	measure -e "$(IFS=, && echo "${events[*]}")" --func loop_200002 exact alone
	for event in "${events[@]}"; do
		holds "unmeasured(\"$event\")
			or (fn(\"loop_200002\").counters[\"$event\"].p50 | near(200002; 5))"
	done
	holds 'any(.events[]; .measured | not)'
}

@test "an event that this CPU lacks has a reason, and does not spoil the others" {
	measure -e cache-misses,instructions,branch-misses --func loop_2002 exact alone
	holds 'unmeasured("cache-misses")' 'unmeasured("branch-misses")'
	executes loop_2002 2002
}

@test "with a PMU, the table shows cycles, instructions and IPC" {
	in_guest "pmbpf -o - --func loop_2002 exact alone"
	exits 0
	matches "$output" 'cycles.*calls' IPC '40,?040 .* 20 .*2,?002.* 1\.0.*loop_2002'
}

@test "counters that someone else holds give a reason, and the rest is measured" {
	in_guest "hog pmbpf -o /out/profile.json --func loop_2002 exact alone"
	exits 0
	holds 'unmeasured("instructions")' '.events.instructions.reason | test("no counter is free")' \
		'fn("loop_2002").counters.cycles | exactly(2002)'
}

@test "--raw leaves the probes' instructions in, and still counts those before a slid probe" {
	measure --raw --exit ret -e instructions --func loop_2002 --func nested exact nested
	holds 'fn("loop_2002") | instructions.p50 | between(2001; 2004)' \
		'fn("nested") | instructions.p50 | between(202011; 202016)'
}

@test "list --events says which hardware events work" {
	in_guest "pmbpf list --events"
	exits 0
	matches "$output" '^cycles +yes' '^instructions +yes' '^cache-misses +no '
}
