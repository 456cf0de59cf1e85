#!/usr/bin/env bats
# The table's width, and --columns.
# shellcheck disable=SC2154 # the helpers set variables

load common

COUNTERS=$BATS_TEST_DIRNAME/../fixtures/profile-v1-counters.json
NO_COUNTERS=$BATS_TEST_DIRNAME/../fixtures/profile-v1.json

# on_terminal WIDTH COMMAND...: with both streams on a new pseudo-terminal.
on_terminal() {
	NO_COLOR=1 SHELL=$BASH script -qec "stty cols $1 -onlcr; $(printf '%q ' "${@:2}")" /dev/null </dev/null
}

widest_line() {
	LC_ALL=C.UTF-8 wc -L <<<"$1"
}

@test "at 80, 120 and 200 columns there is one table, the same on a terminal as by COLUMNS" {
	local profile width table count last
	for profile in "$COUNTERS" "$NO_COUNTERS"; do
		last=0
		for width in 80 120 200; do
			table=$(COLUMNS=$width "$PMBPF" report "$profile")
			equal "$(on_terminal $width "$PMBPF" report "$profile")" "$table"
			(($(widest_line "$table") <= width))
			matches "$table" '^on-CPU.* wall time per call .* all calls' \
				'^ *(cycles|tsc) +calls +(cyc|tsc)/call +µs/call +\(sd\) .*p99 +max +wall↓ .* function$'
			equal "$(grep -c '  function$' <<<"$table")" 1
			count=$(grep '  function$' <<<"$table" | wc -w)
			((count > last))
			last=$count
		done
		lacks "$table" 'No room'
	done
}

@test "COLUMNS outranks the terminal, unless it is no sane number" {
	local value usual
	usual=$("$PMBPF" report "$NO_COUNTERS")
	equal "$(on_terminal 200 env COLUMNS=100 "$PMBPF" report "$NO_COUNTERS")" "$usual"
	for value in '' 0 -80 80x 99999999999999999999; do
		equal "$(env COLUMNS="$value" "$PMBPF" report "$NO_COUNTERS")" "$usual"
	done
	equal "$(COLUMNS=5 "$PMBPF" report "$NO_COUNTERS")" "$(COLUMNS=60 "$PMBPF" report "$NO_COUNTERS")"
}

@test "a run's table is as wide as the terminal of standard error, with the chosen columns" {
	needs_root
	# shellcheck disable=SC2016 # for the inner shell
	output=$(on_terminal 200 sh -c 'printf "call 12\nexit 0\n" | "$@" >/dev/null' - \
		"$PMBPF" --func tick --columns -sd,+cpu-ns.p99 "$TARGETS/obey")
	matches "$output" 'µs/call +min +p50 .* p99  function$' ' 12 .* tick \[obey\.c\]$'
}

@test "a wrong column is refused before the program starts, with the names that there are" {
	needs_root
	attempt "$PMBPF" --func tick --columns calls,p95 "$TARGETS/obey" <<<'call 1'
	exits 125
	says "no column 'p95'" 'p50 p90 p99'
	equal "$output" ''
}
