#!/usr/bin/env bats
# Slowest calls, call paths and regions, on each kernel.

load common
load ../e2e/paths

@test "slow calls have their callers, and are split into running and blocked" {
	measure --slowest 10 --func request slow kinds
	sleep_is_blocked_and_spin_is_running
}

@test "regions nest with each other and with functions" {
	measure "${NESTING[@]}" nesting
	regions_nest
}
