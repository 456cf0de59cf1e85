#!/usr/bin/env bats
# Debian's kernel.perf_event_paranoid of 3, for the systemd unit and for those with less.
# shellcheck disable=SC2154 # the helpers set variables

load common
load ../e2e/sample

UNIT=$(sed -n 's/^AmbientCapabilities=//p' "$BATS_TEST_DIRNAME/../../packaging/pmbpf@.service")
LESS=${UNIT/CAP_SYS_ADMIN/}

# at_level LEVEL CAPABILITIES COMMAND: runs it as a user with those, and puts the default back.
at_level() {
	in_guest "chmod a+rx / && chmod a+w /out && echo $1 >/proc/sys/kernel/perf_event_paranoid &&
		capable ${2@Q} $3
		status=\$?; echo 3 >/proc/sys/kernel/perf_event_paranoid; exit \$status"
}

# count_ticks LEVEL CAPABILITIES
count_ticks() {
	at_level "$1" "$2" "sh -c 'echo call 20 | pmbpf -e tsc --func tick -o /out/profile.json obey'"
}

has_multi_links() {
	in_guest 'uname -r'
	printf '6.10\n%s\n' "$output" | sort -CV
}

@test "paranoid: the unit's capabilities get probes and counters" {
	count_ticks 3 "$UNIT"
	exits 0
	holds 'fn("tick") | all_returned(20) and .counters.tsc.samples == 20'
}

@test "paranoid: without CAP_SYS_ADMIN the cause is named, and the way out works" {
	at_level 3 "$LESS" 'pmbpf list --events'
	matches "$output" 'tsc +no .*above 2.*CAP_SYS_ADMIN.*perf_event_paranoid=2'
	at_level 2 "$LESS" 'pmbpf list --events'
	matches "$output" 'tsc +yes'
}

@test "paranoid: probes need CAP_SYS_ADMIN only where they are perf events" {
	if has_multi_links; then
		count_ticks 3 "$LESS"
		exits 0
		holds 'unmeasured("tsc")' 'fn("tick") | all_returned(20)'
	else
		count_ticks 2 "$LESS"
		exits 125
		says 'CAP_SYS_ADMIN'
	fi
}

@test "paranoid: a user is told why sampling is refused, and gets whole stacks at level 2" {
	at_level 3 '' 'pmbpf sample sampled burn 10'
	exits 125
	says 'may not sample.*CAP_SYS_ADMIN.*perf_event_paranoid=2'
	at_level 2 '' 'pmbpf sample -F 250 -o /out/profile.json sampled burn 400'
	exits 0
	says 'kernel was not sampled.*CAP_PERFMON.*perf_event_paranoid=1'
	stacks_hold 'reached("burn"; "^;_start;.*;main;burn;")'
}

@test "paranoid: the library's profile says why it has no cycles" {
	at_level 3 CAP_PERFMON 'env CYCLE_COUNTERS_=y PMBPF_OUTPUT=/out/profile.json marked growing'
	exits 0
	holds 'unmeasured("cycles")'
	matches "$(<"$PROFILE")" 'above 2.*CAP_SYS_ADMIN'
}
