#!/usr/bin/env bats
# `pmbpf diff` on real samples, and with --total. The program's shares are known by construction.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

SAVED=$BATS_FILE_TMPDIR

# sample_shares FILE ROUNDS SMALL [OPTION...]: with a SMALL of 10, fn_small has a tenth of the work.
sample_shares() {
	"$PMBPF" sample --no-lines -F 10000 "${@:4}" -o "$1" "$TARGETS/weights" "$2" "$3" 30 60 3>&-
}

setup_file() {
	((EUID == 0)) || return 0
	for run in {0..4}; do
		sample_shares "$SAVED/same-$run.json" 1800 10
		((run > 1)) || sample_shares "$SAVED/doubled-$run.json" 1800 23
	done
}

compare() {
	needs_root
	pmbpf diff -o "$PROFILE" "${@:2}"
	exits "$1"
}

@test "ten pairs of equal sampled runs give no difference" {
	for pair in 01 02 03 04 12 13 14 23 24 34; do
		compare 0 --fail-above 0% "$SAVED/same-${pair:0:1}.json" "$SAVED/same-${pair:1}.json"
		holds '.gate == "passed" and all(.functions[]; .verdict == "inconclusive")'
	done
}

@test "a function that doubles its share is found in ten pairs of ten, and the others are not better" {
	for pair in {0..4}{0,1}; do
		compare 1 --fail-above 5% "$SAVED/same-${pair:0:1}.json" "$SAVED/doubled-${pair:1}.json"
		holds '[.functions[] | select(.verdict != "inconclusive").name] == ["fn_small"]
			and (fn("fn_small") | .verdict == "worse" and .low < 1.04 and .high > 1.04)'
	done
}

@test "sampled runs that took turns are added up, and the reverse change passes the gate" {
	needs_root
	cat "$SAVED"/same-?.json >old.json
	cat "$SAVED"/doubled-?.json >new.json
	compare 1 --fail-above 20% old.json new.json
	holds '.data == "sampled" and .measure == "share" and .old.runs == 5' \
		".new.samples == $(jq -s '[.[].sampling.tree.paths[][3]] | add' new.json)" \
		'fn("fn_small") | (.old.self | near(0.1; 20)) and (.new.self | near(0.204; 20))'
	compare 0 --fail-above 5% new.json old.json
	holds 'fn("fn_small").verdict == "better"'
}

@test "a longer run at another rate has the same shares, and fails by its total" {
	needs_root
	sample_shares long.json 7200 10 -F 2000
	compare 0 --fail-above 5% "$SAVED/same-0.json" long.json
	holds 'all(.functions[]; .verdict == "inconclusive")'
	says '--total compares'
	compare 1 --total --fail-above 20% "$SAVED/same-0.json" long.json
	holds '.measure == "total" and .per == "run" and fn("[all]").fails and fn("fn_large").fails'
}

@test "--total gates the calls of a function together, where each costs what it did" {
	needs_root
	"$PMBPF" --repeat 2 -f 'fn_called_more' -e page-faults -o old.json "$TARGETS/versions" 3>&-
	"$PMBPF" --repeat 2 -f 'fn_called_more' -e page-faults -o new.json \
		"$TARGETS/newer/versions-2" 3>&-
	compare 0 --event page-faults --fail-above 50% old.json new.json
	says '--total judges all'
	compare 1 --event page-faults --fail-above 50% --total old.json new.json
	holds 'fn("fn_called_more") | .fails and (.change | near(2; 3))' \
		"fn(\"fn_called_more\").old.total * 2 == $(jq '.functions[0].counters."page-faults".total' old.json)"
	compare 125 "$SAVED/same-0.json" old.json
	says 'old.json holds no samples'
}
