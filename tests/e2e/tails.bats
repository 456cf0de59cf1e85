#!/usr/bin/env bats
# Calls that end outside their own code, where no uretprobe is safe.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

# tails FUNCTION SHAPE [OPTION...]
tails() {
	measure -e page-faults "${@:3}" --func "$1" "$TARGETS/tails" "$2"
}

# Each timed call holds its callee's 100 faults, and nothing else.
WHOLE='(faults | .min >= 100 and .max <= 103) and faults.samples + (.left_out // 0) == .returned'

# Probes that all 2,000,000 other calls met would cost several times this.
is_cheap() {
	holds '.overhead.probes_ns < 200000 * (.probe_costs[0].counters["cpu-ns"].cost)'
}

@test "a jump through a pointer is part of the call, from the first direct call on" {
	tails update direct
	holds "fn(\"update\") | all_returned(10) and faults.samples == 10 and $WHOLE" '.warnings == []'
}

@test "the return site of a call through a pointer is learned, and earlier calls are left out" {
	tails update pointer
	holds "fn(\"update\") | all_returned(200) and .left_out >= 1 and faults.samples >= 50 and $WHOLE"
}

@test "a measured function that is reached through the pointer ends with its caller" {
	measure -e page-faults --func update --func release "$TARGETS/tails" direct by-relay
	holds "all(.functions[]; all_returned(10) and $WHOLE)" 'fn("update") | faults.self < 10'
}

@test "a tail callee that others call all the time loses its probes, and the calls stay whole" {
	tails commit shared
	holds "fn(\"commit\") | all_returned(10) and faults.samples >= 5 and $WHOLE"
	is_cheap
}

@test "a tail callee that the whole program calls never gets a probe" {
	local is_free='.overhead.probes_ns < 100 * (.probe_costs[0].counters["cpu-ns"].cost)'
	# A preemption inside a hook adds as much to one run, but a probe would to all.
	for _ in 1 2 3; do
		tails serve popular
		holds 'fn("serve") | all_returned(2) and faults.samples == 2 and faults.max >= 100'
		! jq -e "$is_free" "$PROFILE" >/dev/null || break
	done
	holds "$is_free"
}

@test "a return site that others pass all the time loses its probe, and the report says so" {
	tails update shared-site
	holds 'fn("update") | all_returned(20) and .left_out >= 10 and (faults.min // 100) >= 100'
	is_cheap
	says 'end in code without probes'
}

@test "a jump to the C library is part of the call" {
	tails clear library
	holds "fn(\"clear\") | all_returned(10) and faults.samples == 10 and $WHOLE" '.warnings == []'
}

@test "a call whose tail callee leaves by longjmp is unwound, although its return site is reached" {
	tails update unwind
	holds "fn(\"update\") | .calls == 10 and .returned == 5 and .unwound == 5 and $WHOLE"
}

@test "--exit return-site needs no probe on any ret" {
	tails commit shared --exit return-site
	holds "fn(\"commit\") | .exit == \"return-site\" and all_returned(10) and faults.samples == 10 and $WHOLE"
	tails update unwind --exit return-site
	holds "fn(\"update\") | .returned == 5 and .unwound == 5 and $WHOLE"
}
