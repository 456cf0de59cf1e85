#!/usr/bin/env bats
# Threads that preempt each other inside the probes. RUNS repeats the check.
# shellcheck disable=SC2154 # the helpers set variables

load common

@test "8 threads that preempt each other inside the probes are counted exactly" {
	local run runs=${RUNS:-1} exact=0 shape='100 50'
	# A real-time kernel refills a map's allocator from a thread, which a burst of new threads can
	# outrun. pmbpf then drops their first calls, and warns.
	in_guest 'uname -v'
	[[ $output != *PREEMPT_RT* ]] || shape='1 5000 100'
	for ((run = 0; run < runs; run++)); do
		in_guest "pmbpf -o /out/profile.json --func tick storm $shape"
		if exits 0 && holds '.final and all(.warnings[]; contains("--engine patch"))
			and (fn("tick") | all_returned(40000) and .lost == 0)'; then
			exact=$((exact + 1))
		fi
	done
	((runs == 1)) || echo "# $exact of $runs runs were exact" >&3
	((runs > 0 && exact == runs))
}
