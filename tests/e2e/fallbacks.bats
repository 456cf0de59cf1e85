#!/usr/bin/env bats
# The cases again, with each kernel feature or fast path taken away.
# shellcheck disable=SC2154 # the helpers set variables

load common

# One at a time: closing a perf-event probe holds a lock that delays every other pmbpf.
cases_pass() {
	needs_root
	JOBS=1 VARIANT=gcc-O2 BUILD=$BUILD PMBPF=$PMBPF "$E2E/../cases/run" plain longjmp \
		loop-at-entry tail-call cxx-exception late-dlopen threads-leader-exit exec-script-static
}

@test "perf-event probes count exactly where there is no uprobe_multi link" {
	PMBPF_WITHOUT=uprobe-multi,uprobe-session cases_pass
}

@test "counts are exact where there are no uprobe sessions" {
	PMBPF_WITHOUT=uprobe-session cases_pass
}

@test "counts are exact with --no-slide" {
	OPTIONS=--no-slide cases_pass
}

@test "counts are exact with --exit ret" {
	OPTIONS="--exit ret" cases_pass
}

# Prints the helpers with which the loaded programs read counters.
counter_helpers() {
	local id
	sed -n 's/^prog_id:\s*//p' "/proc/$pmbpf_pid/fdinfo"/* | sort -u | while read -r id; do
		bpftool prog dump xlated id "$id"
	done | grep -o 'call bpf_perf_event_read[a-z_]*' | sort -u
}

@test "probes read counters with the helper that doctor names, and with no other" {
	[[ -d /sys/bus/event_source/devices/msr ]] || skip "this machine has no msr PMU"
	local without named
	start_target "$TARGETS/obey"
	for without in '' read-value; do
		# The helper for hardware events comes first, and that for tsc last.
		named=$(PMBPF_WITHOUT=$without "$PMBPF" doctor | grep -o 'bpf_perf_event_read[a-z_]*')
		PMBPF_WITHOUT=$without attach -e tsc --func tick
		equal "$(counter_helpers)" "call $(tail -n 1 <<<"$named")"
		detach
		has_pmu || continue
		PMBPF_WITHOUT=$without attach -e instructions --func tick
		equal "$(counter_helpers)" "call $(head -n 1 <<<"$named")"
		detach
	done
}
