#!/usr/bin/env bats
# In a preemptible kernel, a probe's own program can be switched out half way.
# shellcheck disable=SC2016 # jq has variables of its own

load common

@test "the guest's kernel is fully preemptible" {
	in_guest 'dmesg | grep -i preempt'
	# The programs run inside RCU's read lock, which must allow it too.
	matches "$output" 'Dynamic Preempt: full| PREEMPT_RT ' 'Preemptible hierarchical RCU'
}

@test "a thread that preempts the probes spoils no count and no figure" {
	measure --raw -e context-switches --func 'loop_*' exact crowded
	holds 'all(.functions[]; all_returned(20))' \
		'all(.functions[].counters; .["cpu-ns"].max <= .["wall-ns"].max * 1.05 + 100000)' \
		'.elapsed_ns as $elapsed | all(.functions[]; wall.total < $elapsed)'
}
