#!/usr/bin/env bats
# Keys, conditions and slow calls of real runs, in each view. `call N` passes 0 to N - 1 to tick().
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common
load servers

@test "keys, values and causes are saved whole, and the table and CSV show them" {
	measure -f tick --key 'log2(arg0)' --where 'arg0 >= 16' -f nap --show arg0 \
		--slower-than 30ms --why "$TARGETS/obey" <<<$'call 100\nnap 40'
	"$E2E/check-schema" "$PROFILE"
	equal "$("$PMBPF" report --format json "$PROFILE" | jq .)" "$(jq . "$PROFILE")"
	pmbpf report "$PROFILE"
	matches "$output" ' 84 .* tick by log2\(arg0\)$' ' 16 .*    16$' ' 32 .*    32$' ' 36 .*    64$' \
		'where arg0 >= 16: 16 calls were filtered out' '^    arg0 = 40$' \
		'^    why: .*% sleep' '% .* sleep .*nanosleep' '^    stack: nap ← '
	"$PMBPF" report --format csv "$PROFILE" >keys.csv
	equal "$(python3 -c 'import csv, sys
print(*sorted((r["key"], r["calls"], r["filtered"]) for r in csv.DictReader(sys.stdin) if r["name"] == "tick"))' \
		<keys.csv)" "('', '84', '16') ('16', '16', '') ('32', '32', '') ('64', '36', '')"
}

@test "diff pairs the keys of joined runs" {
	local calls
	for calls in 6 12; do
		measure -f tick --key 'log2(arg0)' "$TARGETS/obey" <<<"call $calls"
		cat "$PROFILE" "$PROFILE" >"$calls.json"
	done
	pmbpf diff --format json 6.json 12.json
	exits 0
	equal "$(jq -c '[.functions[0].keys[] | [.key, .old.calls, .new.calls, .new.runs]] | sort' <<<"$output")" \
		'[["0",1,1,2],["1",1,1,2],["2",2,2,2],["4",2,4,2],["8",null,4,2]]'
}

@test "a scrape has a label for at most 100 keys, and they add up to the calls made" {
	start_target "$TARGETS/obey"
	start_exporter --func tick --key arg0 --where 'arg0 != 7'
	ask "call 3"
	equal "$(metric pmbpf_calls_total tick | sort | xargs)" "0 1 1 1"
	ask "call 150"
	scrape >page
	run promtool check metrics <page
	exits 0
	equal "$(sed '/^#/d; s/ [^ ]*$//' page | sort | uniq -d)" ""
	equal "$(awk '/^pmbpf_calls_total/ { series++; calls += $2 } END { print series, calls }' page)" "101 152"
	matches "$(cat page)" '^pmbpf_calls_total\{.*,key="2"\} 2$' '^pmbpf_filtered_calls_total\{.*\} 1$'
}
