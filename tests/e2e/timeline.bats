#!/usr/bin/env bats
# Calls one by one: --format trace, and the lines of --slower-than.
# shellcheck disable=SC2016,SC2154 # jq's variables; the helpers set the shell's

load common

ENGINES=(uprobe patch)

# timeline FILE ARGUMENT...
timeline() {
	needs_root
	pmbpf --format trace -o "$@"
	exits 0
}

# is_true FILE FILTER...
is_true() {
	local filter
	for filter in "${@:2}"; do
		[[ $(jq "$filter" "$1") == true ]] || fail "not true of $1: $filter" "$(head -c 2000 "$1")" || return
	done
}

@test "Chromium's trace engine finds each call on its thread, nested, with its values and waits" {
	command -v chromedriver >/dev/null || skip "chromium and chromedriver are not both on PATH"
	local engine run=(-f serve --show arg0 -f parse "$TARGETS/requests" 300 3)
	for engine in "${ENGINES[@]}"; do
		timeline "$engine.json" --engine "$engine" "${run[@]}"
	done
	timeline why.json --why -f serve -f stall "$TARGETS/requests" 2 1 2
	measure "${run[@]}"
	python3 -B "$E2E/../page/read_trace.py" uprobe.json patch.json why.json | split -dl 1 - read
	for engine in 00 01; do
		is_true "read$engine" "length == $(figure all_calls) and length == 2700" \
			'map([.name, .parent]) | unique == [["parse", "serve"], ["serve", null]]' \
			'group_by(.tid) | map([length, .[0].thread]) == [range(3) | [900, "worker \"1\""]]' \
			'map(.args.arg0 // empty) | unique == [range(1; 301)]'
	done
	is_true read02 'map(select(.name == "sleep") | [.parent, .us > 290000]) == [["stall", true]]'
}

@test "the timeline obeys --slower-than, and keeps the target's text as text" {
	local engine
	for engine in "${ENGINES[@]}"; do
		timeline slow.json --engine "$engine" --slower-than 250ms -f serve --show 'str(arg1)' \
			"$TARGETS/requests" 100 2 100
		is_true slow.json '.otherData | .calls == 200 and .drawn == 2 and .dropped == 0' \
			'[.traceEvents[] | select(.ph == "X") | [.args["str(arg1)"], .args["blocked-ns"] > 250e6]]
				== [range(2) | ["slow\n\u001b[31m\"\\xff", true]]'
	done
}

@test "behind a reader that stalls, the timeline takes bounded memory, and counts what it drops" {
	needs_root
	mkfifo pipe
	exec {pipe}<>pipe
	PROFILE=pipe launch --engine patch --format trace -f tick "$TARGETS/obey"
	for _ in {1..20}; do
		ask "call 100000"
	done
	(($(awk '/^VmHWM/ { print $2 }' "/proc/$pmbpf_pid/status") < 200000))
	tell "exit 0"
	sed '/otherData/q' <&"$pipe" >late.json
	await_pmbpf
	exits 0
	matches "$stderr" 'timeline lacks [0-9]+ calls that came faster'
	tail -n 1 late.json | sed 's/^],/{/' >end.json
	is_true end.json '.otherData | .calls == 2e6 and .dropped > 0 and .drawn + .dropped == .calls' \
		".otherData.drawn == $(grep -c '"ph":"X"' late.json)"
}

@test "the timeline of a throttled function says that it has gaps" {
	timeline gaps.json --max-overhead 1% -d 1 -f work "$TARGETS/burdens" calls
	is_true gaps.json 'any(.otherData.warnings[]; test("has gaps.*throttled"))'
}

@test "a saved profile's timeline has its slowest calls" {
	measure --slowest 4 -f serve --show arg0 "$TARGETS/requests" 50 1
	pmbpf report --format trace -o saved.json "$PROFILE"
	exits 0
	equal "$(jq -c '[.traceEvents[] | select(.ph == "X") | .args.arg0]' saved.json)" \
		"$(figure 'fn("serve").slowest | map(.values.arg0)')"
	is_true saved.json '.otherData | .calls == 50 and .drawn == 4'
}

@test "a slow call gets a line while the program runs, with its time, thread, split and values" {
	local engine
	for engine in "${ENGINES[@]}"; do
		rm -f commands answers errors
		launch --engine "$engine" --slower-than 250ms -f nap --show arg0 "$TARGETS/obey"
		ask "nap 1"
		ask "nap 300"
		eventually grep -q nap errors
		matches "$(<errors)" "^pmbpf: [0-9:]{8}\.[0-9]{6} $(date +%Z)  $target_pid obey  nap took [0-9.]+m?s: \
running .*, run-queue .*, blocked [0-9.]+m?s  arg0=300\$"
		tell "exit 0"
		await_pmbpf
		equal "$(grep -c took errors)" 1
		holds '.slower_than_ns == 250e6' 'fn("nap") | .calls == 2 and (.slowest | length) == 1'
	done
}

@test "a line shows the target's text as text, and never lands in a stream of JSON" {
	local run=(--slower-than 250ms -f serve --show 'str(arg1)' "$TARGETS/requests" 2 1 2)
	measure "${run[@]}"
	matches "$stderr" 'str\(arg1\)=slow\\n\\x1b\[31m"\\xff$'
	pmbpf --format json "${run[@]}"
	echo "$stderr" >"$PROFILE"
	dumps_hold 'length == 1 and any(.[0].warnings[]; test("no lines"))'
}

@test "in a flood, each slow call has a line or is counted" {
	local engine lines dropped
	for engine in "${ENGINES[@]}"; do
		measure --engine "$engine" --raw --slower-than 1ns -f serve "$TARGETS/requests" 20000 2
		lines=$(grep -c 'serve took' <<<"$stderr")
		dropped=$(figure '.warnings[] | capture("^(?<n>[0-9]+) slow calls got no line").n')
		equal "$((lines + dropped))" 40000
		((lines >= 200 && lines < 10000))
	done
}

@test "a threshold without a unit, and a timeline of samples, are refused" {
	pmbpf --slower-than 50 -f serve "$TARGETS/requests" 1 1
	exits 125
	says 'with its unit'
	pmbpf sample --format trace "$TARGETS/requests" 1 1
	exits 125
	says 'timeline shows calls'
}
