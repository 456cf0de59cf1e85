#!/usr/bin/env bats
# The figures of a function, mostly in page faults, which are exact on any machine.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

@test "total, mean, deviation, extremes and percentiles match a known distribution" {
	# 100 calls, of 10, 20, ... 1,000 faults.
	measure -e page-faults --func leaf "$TARGETS/pages" ramp
	holds 'fn("leaf") | all_returned(100)' 'fn("leaf") | faults
		| (.total | near(50500; 0.1)) and .self == .total and (.mean | near(505; 0.1))
		and (.stddev | near(289; 1)) and (.min | between(10; 13)) and (.max | between(1000; 1002))
		and (.p50 | near(505; 5)) and (.p90 | near(905; 5)) and (.p99 | near(990; 5))'
}

@test "a call of over 2^32 ns does not overflow the deviation" {
	measure --func nap "$TARGETS/obey" <<<$'nap 4400\nnap 0'
	# Two samples deviate by half their distance, or by 0.71 of it with Bessel's correction.
	holds 'fn("nap") | wall | .max >= 4.39e9 and (.stddev / (.max - .min) | between(0.49; 0.72))' \
		'fn("nap") | wall | .max as $max | .p99 | near($max; 5)'
}

@test "the probes' cost is taken out, unless --raw is given" {
	measure --raw --func tick "$TARGETS/obey" <<<"call 5000"
	holds 'fn("tick") | wall.subtracted == 0 and wall.min > 0'
	measure --func tick "$TARGETS/obey" <<<"call 5000"
	holds 'fn("tick") | wall.subtracted > 0 and wall.min >= 0 and wall.max < 6e10'
}

@test "the noise allows for probes that cost twice what calibration found, but a gate's does not" {
	measure --repeat 2 --func nap "$TARGETS/obey" <<<"nap 5"
	holds 'fn("nap") | wall | .noise >= 0.99 * .subtracted / .samples' \
		'fn("nap") | (wall.noise - wall.cold_noise) as $warm
		| .runs[0].counters["wall-ns"].noise | near($warm; 1)'
}

@test "each dump of -i is cumulative, and no call is lost or counted twice between them" {
	measure -i 10ms --func tick --func nap "$TARGETS/obey" < <(yes $'call 20000\nnap 30' | head -n 20)
	holds 'fn("tick") | all_returned(200000)'
	dumps_hold 'map(.final) | .[-1] and (.[:-1] | any | not)'
	dumps_hold 'map(fn("tick").calls) | . == sort and (unique | length > 3)'
	dumps_hold 'map(.elapsed_ns) | . == sort'
	dumps_hold 'all(.[].functions[]; adds_up and (.open | between(0; 200000)) and .lost == 0)'
}

@test "a dump shows a call that is still running as open" {
	start_target "$TARGETS/obey"
	attach --func hang
	ask hang
	tell "nap 500"
	answers ok
	tell "exit 0"
	await_pmbpf
	dumps_hold 'any(fn("hang") | .calls == 1 and .open == 1)'
	holds 'fn("hang") | .calls == 1 and .unwound == 1'
}
