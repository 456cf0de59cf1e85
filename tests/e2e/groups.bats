#!/usr/bin/env bats
# Exact calls, added up over the processes of one name or one command line.
# shellcheck disable=SC2154 # the helpers set variables

load common
load patch

# calls_by WHAT: a line for each row of the profile, as PROCESS FUNCTION CALLS.
calls_by() {
	"$PMBPF" report --by "$1" --format csv "$PROFILE" | python3 -c '
import csv, sys
for row in sorted((r["process"], r["name"], r["calls"]) for r in csv.DictReader(sys.stdin)):
    print(*row)'
}

@test "processes of one name, or of one command line, are one row with either engine" {
	for engine in uprobe patch; do
		measure --engine "$engine" --children --by comm --func tick --func stride \
			"$TARGETS/family-private" "$TARGETS/steps-private"
		equal "$(calls_by comm)" $'family-private tick 41\nsteps-private stride 4000'
		equal "$(calls_by cmdline)" \
			"$TARGETS/family-private $TARGETS/steps-private tick 41
$TARGETS/steps-private stride 4000"
	done
}

@test "without root, children that have ended at once still have their name and command line" {
	as_nobody
	attempt "${NOBODY[@]}" ./pmbpf --engine patch --children --by cmdline -o "$PROFILE" \
		--func tick ./family
	exits 0
	equal "$(calls_by comm)" "family tick 441"
	equal "$(calls_by cmdline)" "./family tick 441"
}

@test "an attached process has its own command line" {
	start_target "$TARGETS/obey" with "two words"
	attach --by cmdline --func stride
	ask "load $TARGETS/libstride.so"
	detach
	equal "$(calls_by cmdline)" "$TARGETS/obey with two words stride 100"
}

@test "a worker has the title that it sets soon after its fork" {
	measure --children --by cmdline --func burn "$TARGETS/generator-static" \
		run 0 300 fork run 0 30 title worker run 0 200
	equal "$(calls_by cmdline | grep ^worker)" "worker burn 2"
}
