#!/usr/bin/env bats
# The table, JSON and CSV, live and from a saved profile.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

# Saves a profile with a short function, a long one, and one that is never called.
save_profile() {
	measure --func tick --func nap --func hang "$TARGETS/obey" <<<$'call 4321\nnap 20\nnap 20'
}

on_a_terminal() {
	attempt script -qec "TERM=xterm $1 '$PMBPF' report '$PROFILE'" /dev/null </dev/null
	exits 0
	matches "$output" tick
}

@test "a JSON profile has the fields of the contract" {
	save_profile
	holds '.format == "pmbpf" and .version == 1 and .elapsed_ns >= 4e7 and (.warnings | type == "array")' \
		".target | .command == [\"$TARGETS/obey\"] and .pid > 0 and .exit_status == 0" \
		'.events | .["wall-ns"].measured and .["cpu-ns"].measured and .["off-cpu-ns"].measured' \
		"fn(\"tick\") | .module == \"$TARGETS/obey\" and (.file | endswith(\"obey.c\"))" \
		'fn("nap") | wall | all(.total, .self, .mean, .min, .max, .p50, .p90, .p99; . >= 1.9e7)'
	local line
	line=$(grep -n '^OPAQUE long tick' "$E2E/../targets/obey.c" | cut -d: -f1)
	holds "fn(\"tick\").line | between($line; $line + 2)"
}

@test "an uncalled function is in the JSON, with null figures" {
	save_profile
	holds 'fn("hang") | .calls == 0 and wall.mean == null and wall.p50 == null'
}

@test "JSON stays valid whatever bytes the command line holds" {
	measure --func tick "$TARGETS/obey" $'quote" back\\ tab\t line\n' $'\xff' </dev/null
	holds '.target.command[1] == "quote\" back\\ tab\t line\n"'
	iconv -f utf-8 -t utf-8 "$PROFILE" >/dev/null
}

@test "the table shows calls, deviation, function and source file, and only names the uncalled" {
	save_profile
	pmbpf report "$PROFILE"
	exits 0
	matches "$output" '4,?321 .*\(.*\).*tick.*\[obey\.c' ' 2 .*nap' 'calls' 'switch|csw|ctx'
	matches "$(grep -w hang <<<"$output")" '^hang was not called'
	equal "$(grep -cw hang <<<"$output")" 1
}

@test "the table fits 100 columns" {
	measure --func 'geometry::*' "$TARGETS/shapes"
	pmbpf report "$PROFILE"
	matches "$output" volume
	(($(LC_ALL=C.UTF-8 wc -L <<<"$output") <= 100))
}

@test "a ! marks a function under 1 µs, and no other" {
	# One preemption lifts the mean over 1 µs, so try until there is none.
	for _ in {1..20}; do
		measure --func tick --func nap "$TARGETS/obey" <<<$'call 200\nnap 1'
		[[ $(figure 'fn("tick") | wall.mean < 1000') == false ]] || break
	done
	holds 'fn("tick") | wall.mean < 1000'
	pmbpf report "$PROFILE"
	matches "$output" '!.*\btick\b'
	lacks "$output" '!.*\bnap\b'
}

@test "without a PMU, the table is headed tsc, and points to pmbpf doctor" {
	if has_pmu || [[ ! -e /sys/bus/event_source/devices/msr/events/tsc ]]; then
		skip "this needs a machine with the msr PMU alone"
	fi
	save_profile
	pmbpf report "$PROFILE"
	matches "$output" 'tsc.*calls' 'pmbpf doctor'
	lacks "$output" 'cycles.*calls'
}

@test "colour is used only on a terminal, and not with NO_COLOR" {
	save_profile
	on_a_terminal ""
	matches "$output" $'\e\\['
	on_a_terminal NO_COLOR=1
	lacks "$output" $'\e'
	pmbpf report "$PROFILE"
	lacks "$output" $'\e'
}

@test "with -i, each table shows its own interval, and the last the whole run" {
	PROFILE=table.txt launch -i 50ms --func tick "$TARGETS/obey"
	ask "call 1"
	eventually grep -q ' tick \[' table.txt
	ask "call 1"
	ask "nap 300"
	tell "exit 0"
	await_pmbpf
	equal "$(awk '/function$/ { column = 0; for (i = 1; i <= NF; i++) if ($i == "calls") column = i }
		column && / tick \[/ { print $column }' table.txt | paste -sd' ')" "1 1 2"
}

@test "CSV has a header and a row for each function, with commas in names quoted" {
	needs_root
	pmbpf --func geometry::area -o rows.csv "$TARGETS/shapes"
	exits 0
	equal "$(sqlite3 :memory: '.import --csv rows.csv rows' \
		'SELECT DISTINCT name, calls FROM rows ORDER BY calls')" \
		$'geometry::area(int)|1\ngeometry::area(int, int)|2'
}

@test "--format overrides the file's extension" {
	needs_root
	pmbpf --func tick --format json -o profile.csv "$TARGETS/obey" <<<"call 3"
	PROFILE=profile.csv holds 'fn("tick").calls == 3'
}

@test "report gives back the figures of a saved profile" {
	save_profile
	pmbpf report --format json "$PROFILE"
	exits 0
	equal "$(jq -S .functions <<<"$output")" "$(jq -S .functions "$PROFILE")"
}

@test "report uses the last whole line of a file that was cut short" {
	save_profile
	{
		cat "$PROFILE"
		head -c 100 "$PROFILE"
	} >cut.json
	pmbpf report cut.json
	exits 0
	matches "$output" '4,?321 .*tick'
}

@test "report needs no privileges" {
	save_profile
	attempt setpriv --bounding-set=-all --inh-caps=-all "$PMBPF" report "$PROFILE"
	exits 0
	matches "$output" '4,?321 .*tick'
}

@test "--per-thread adds each thread to the table" {
	needs_root
	pmbpf --per-thread --func work "$TARGETS/workers" 3 2
	equal "$(grep -Eo '[0-9]+ worker$' <<<"$stderr" | sort -u | wc -l)" 3
}
