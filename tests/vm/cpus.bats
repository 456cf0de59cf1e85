#!/usr/bin/env bats
# Two CPUs with a PMU each. QEMU leaks one's instructions into the other's, so medians decide.

load common

SECOND_CPU=/sys/devices/system/cpu/cpu1/online

teardown() {
	in_guest "echo 1 >$SECOND_CPU"
}

median_is() {
	echo "(fn(\"$1\") | instructions | .min == $2 and .p50 == $2)"
}

@test "a migration inside the call leaves the median exact" {
	measure -e instructions,cpu-migrations --func migrating exact migrating
	holds 'fn("migrating").counters["cpu-migrations"].total == 20' "$(median_is migrating 4005)"
}

@test "with a CPU offline, figures are right or have a reason" {
	in_guest "echo 0 >$SECOND_CPU"
	exits 0
	measure -e instructions --func loop_2002 exact alone
	holds "unmeasured(\"instructions\") or $(median_is loop_2002 2002)"
}

@test "on a CPU that comes online during the run, figures are right or have a reason" {
	in_guest "echo 0 >$SECOND_CPU"
	exits 0
	guest_script "echo 1 >$SECOND_CPU && exec taskset 2 /targets/exact alone"
	measure -e instructions --func loop_2002 /tmp/script
	holds 'fn("loop_2002") | all_returned(20)' "unmeasured(\"instructions\")
		or $(median_is loop_2002 2002)
		or (fn(\"loop_2002\") | instructions.p50 == null) and (.warnings | any(test(\"CPU\")))"
}
