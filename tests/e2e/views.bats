#!/usr/bin/env bats
# Call trees, their filters and exports, and single calls, from real runs.
# shellcheck disable=SC2016,SC2154 # jq and awk have variables of their own, and the helpers set others

load common

BRANCHES=(--func left --func right --func descend --func leaf -e page-faults "$TARGETS/branches")

report() {
	pmbpf report "$PROFILE" "$@"
	exits 0
}

# A first touch of code or of the stack is a fault too, so each figure is rounded down to fifty.
faults_by_path() {
	report --format folded --event page-faults "$@"
	output=$(awk '$NF >= 50 { $NF -= $NF % 50; print }' <<<"$output" | LC_ALL=C sort)
}

folded_total() {
	report --format folded "$@"
	output=$(awk '{ sum += $NF } END { printf "%.0f", sum }' <<<"$output")
}

pprof() {
	command -v go >/dev/null || skip "Go is not installed"
	HOME=$PWD attempt go tool pprof "$@"
	exits 0
}

@test "each path has its own cost, and charge, hide and focus move or drop it" {
	measure --per-thread "${BRANCHES[@]}"
	faults_by_path
	equal "$output" $'left;leaf 600\nright 50\nright;descend;descend;descend;leaf 100'
	faults_by_path --charge leaf --charge 'desc*'
	equal "$output" $'left 600\nright 150'
	faults_by_path --hide descend
	equal "$output" $'left;leaf 600\nright 50'
	faults_by_path --focus branches:descend --charge descend
	equal "$output" 'right;leaf 100'
	faults_by_path --by thread --focus right --hide leaf
	matches "$output" '^tid [0-9]+ second;right 50$'
	report --hide nothing_like_it
	matches "$stderr" "--hide 'nothing_like_it' matches no function"
}

@test "a run shows its call tree without a saved profile" {
	needs_root
	pmbpf --view bottom-up --event calls "${BRANCHES[@]}"
	exits 0
	matches "$stderr" ' 4  leaf ' ' 3  ├ left ' ' 1  └ descend ' '100% is 9 calls'
}

@test "both exports of exact calls give the table's totals" {
	measure --per-thread "${BRANCHES[@]}"
	local wall name
	wall=$(figure '[.functions[] | wall.self] | add')
	folded_total
	equal "$output" "$wall"
	report -o run.pb.gz
	pprof -top -unit=ns -nodefraction=0 run.pb.gz
	matches "$output" "of ${wall}ns total" '^Type: wall-ns' '^File: branches$'
	for name in left right descend leaf; do
		equal "$(awk -v name=$name '$6 == name { print $1 + 0, $4 + 0 }' CONVFMT=%.0f OFMT=%.0f <<<"$output")" \
			"$(figure "fn(\"$name\") | wall | \"\(.self) \(.total)\"")"
	done
	pprof -top -sample_index=calls -tagfocus=thread=second run.pb.gz
	matches "$output" 'accounting for 5, .* of 9 total' '^ +3 .* descend$'
	pprof -raw run.pb.gz
	matches "$output" '^calls/count wall-ns/nanoseconds.* page-faults/count' 'leaf .*branches.c:[0-9]+'
}

@test "both exports of samples give the table's total, with or without charging" {
	needs_root
	pmbpf sample -o "$PROFILE" "$TARGETS/branches" spin
	exits 0
	report
	local samples
	samples=$(sed -n 's/^\([0-9]*\) samples of .*/\1/p' <<<"$output")
	((samples > 20))
	matches "$output" '^self% +total% +samples +function +module$' ' main +branches$'
	folded_total
	equal "$output" "$samples"
	folded_total --charge-system
	equal "$output" "$samples"
	report --charge-system --focus main --format csv
	matches "$output" ',main,'
	lacks "$output" 'libc\.so|\[(kernel|vdso)\]'
	report -o run.pprof
	pprof -top run.pprof
	matches "$output" "of $samples total" ' main$' '^File: branches$'
}

@test "a sleep heads the slowest calls as blocked, and stands apart in the histogram" {
	needs_root
	TZ=UTC pmbpf --func nap --slowest 1 --histogram "$TARGETS/obey" <<<$'nap 1\nnap 300'
	exits 0
	matches "$stderr" '^slowest calls of nap$' ' UTC +wall +running +run-queue +blocked ' \
		'^[0-9:.]{15} +[0-9.]+m?s +[^ ]+ +[^ ]+ +([0-9]{3}ms|[0-9.]+s) .* obey +serve$' \
		'^wall-ns of one call of nap$'
	equal "$(grep -c ' 1 *50.0% *█' <<<"$stderr")" 2
}

@test "a view that cannot be made is refused before the program starts" {
	needs_root
	local request
	echo kept >out.txt
	for request in '--view up' '--by cpu' '--event page-faults' '--histogram=nope' '--data sampled' \
		'--format json --hide tick' '--format folded --slowest 1'; do
		# shellcheck disable=SC2086 # several words
		pmbpf -o out.txt $request --func tick "$TARGETS/obey" <<<'echo ran'
		exits 125
		equal "$output" ''
		matches "$stderr" "$(grep -oE -- '--[a-z]+' <<<"$request" | tail -n 1)"
		equal "$(cat out.txt)" kept
	done
}

@test "a profile without paths or slowest calls says how to record them" {
	cp "$E2E/../fixtures/profile-v1.json" "$PROFILE"
	pmbpf report --view top-down "$PROFILE"
	exits 125
	matches "$stderr" 'holds no call paths.*record it'
	report --slowest 2
	matches "$stderr" 'record it with --func and --slowest 2'
}

@test "a format without a place for warnings leaves them on standard error" {
	jq -c '.warnings = ["mind this"]' "$E2E/../fixtures/profile-v1.json" >"$PROFILE"
	report --format csv
	matches "$stderr" 'warning: mind this'
	report
	equal "$stderr" ''
}

@test "an extension that promises another format is refused, unless --format is given" {
	local saved=$E2E/../fixtures/profile-v1.json name
	for name in out.svg out.md out.json.gz; do
		pmbpf report -o $name "$saved"
		exits 125
		matches "$stderr" "writes no .${name##*.} files.*html"
		[[ ! -e $name ]]
	done
	for name in out.pprof out.CSV; do
		pmbpf diff -o $name "$saved" "$saved"
		exits 125
		matches "$stderr" 'markdown'
	done
	for name in out out.txt out.log out.out out.1; do
		pmbpf report -o $name "$saved"
		exits 0
	done
	pmbpf report --format table -o out.svg "$saved"
	exits 0
}

@test "a calibration that is unknown stays unknown" {
	jq -c '.probe_costs[0].counters["wall-ns"] = {cost: null, noise: null}' \
		"$E2E/../fixtures/profile-v1-hot.json" >"$PROFILE"
	report --format json
	equal "$(jq -c '.probe_costs[0].counters["wall-ns"]' <<<"$output")" '{"cost":null,"noise":null}'
}
