#!/usr/bin/env bats
# `pmbpf diff` on two real builds. Page faults are exact, so most verdicts here hold on any machine.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

OLD=$BATS_FILE_TMPDIR/old.json
NEW=$BATS_FILE_TMPDIR/new.json
FIXTURE=$E2E/../fixtures/profile-v1.json

setup_file() {
	((EUID == 0)) || return 0
	"$PMBPF" --repeat 5 -f 'fn_*' -e page-faults -o "$OLD" "$TARGETS/versions" 3>&-
	"$PMBPF" --repeat 5 -f 'fn_*' -e page-faults -o "$NEW" "$TARGETS/newer/versions-2" 3>&-
}

# compare STATUS ARGUMENT...: leaves the JSON of a comparison where `holds` looks.
compare() {
	needs_root
	pmbpf diff -o "$PROFILE" "${@:2}"
	exits "$1"
}

@test "diff finds what became costlier, cheaper or more frequent, and what came or went" {
	compare 0 --event faults "$OLD" "$NEW"
	holds '.event == "page-faults" and .gate == null' \
		'fn("fn_costlier") | .verdict == "worse" and (.change | between(0.19; 0.21))' \
		'fn("fn_costlier") | .low <= .change and .change <= .high' \
		'fn("fn_cheaper") | .verdict == "better" and (.change | between(-0.51; -0.49))' \
		'fn("fn_called_more") | .old.calls == 5 and .new.calls == 15 and .calls_change == 2' \
		'fn("fn_added") | .verdict == "added" and .old == null' \
		'fn("fn_removed") | .verdict == "removed" and .new == null'
}

@test "a function is matched with its clone in a renamed program" {
	compare 0 --event page-faults "$OLD" "$NEW"
	matches "$(jq -r '.functions[].name' "$NEW")" '^fn_cloned\.constprop'
	holds 'fn("fn_cloned") | .old.calls == 5 and .new.calls == 5 and (.change | fabs < 0.02)'
}

@test "the gate fails above its limit, and passes below it" {
	compare 1 --event page-faults --fail-above 10% "$OLD" "$NEW"
	says 'gate failed'
	holds '.gate == "failed" and fn("fn_costlier").fails and (fn("fn_cheaper").fails | not)'
	compare 0 --event page-faults --fail-above 25% "$OLD" "$NEW"
	holds '.gate == "passed"'
	says '2 added or removed functions were not judged'
}

@test "--event calls is refused with what diff takes" {
	pmbpf diff --event calls "$FIXTURE" "$FIXTURE"
	exits 125
	matches "$stderr" 'what one call costs.*one of: wall-ns'
}

@test "without instructions the gate goes by CPU time, and a profile passes against itself" {
	compare 0 "$OLD" "$NEW"
	holds '.event == "cpu-ns" and (fn("fn_slower") | .change > 1 and .low != null)'
	compare 0 --fail-above 0% "$NEW" "$NEW"
	holds 'all(.functions[]; .verdict == "inconclusive" and .change == 0)'
}

@test "one run cannot pass a gate on time, but runs appended to a file can be judged" {
	measure -f fn_costlier -e page-faults "$TARGETS/versions"
	mv "$PROFILE" runs.json
	compare 125 --fail-above 5% runs.json "$NEW"
	says '--repeat 5'
	"$PMBPF" -f fn_costlier -e page-faults --format json -o - "$TARGETS/versions" >>runs.json
	compare 0 --event page-faults runs.json "$NEW"
	holds '.old.runs == 2 and (fn("fn_costlier").old | .runs == 2 and .calls == 5)'
	cat "$NEW" >>runs.json
	compare 125 runs.json "$NEW"
	says 'different builds'
}

@test "a gate with no function in common is an error" {
	compare 125 --fail-above 5% "$FIXTURE" "$NEW"
	says 'nothing to compare'
	holds '.gate == "undecided"'
}

@test "diff warns of another machine and other events" {
	needs_root
	jq '.machine.cpu = "Another CPU" | del(.events."page-faults")' "$OLD" >other.json
	pmbpf diff other.json "$NEW"
	exits 0
	matches "$output" 'differ in their CPU: Another CPU' 'events differ' ' to .* fn_slower$'
	(($(LC_ALL=C.UTF-8 wc -L <<<"$output") <= 100 + ${#NEW}))
}

@test "Markdown is a table in which names stay text" {
	jq '.functions[0].name = "a|b`<i>x</i>\\|@y" | .functions[1].name = "*[c](d)*<b>"' \
		"$FIXTURE" >'<s>.json'
	pmbpf diff -o report.md "$FIXTURE" '<s>.json'
	exits 0
	local page
	page=$(cmark-gfm --unsafe -e table -e autolink report.md)
	matches "$page" '<code>a\|b`&lt;i&gt;x&lt;/i&gt;\\\|@y</code></td>' \
		'<code>\*\[c\]\(d\)\*&lt;b&gt;</code></td>'
	lacks "$page" '<(i|b|s|a|em)[ >]'
}

@test "diff refuses what it cannot compare, and leaves the files as they were" {
	cp "$FIXTURE" old.json
	echo kept >report.md
	pmbpf diff -o report.md old.json missing.json
	exits 125
	pmbpf diff -o report.md --event cache-misses old.json old.json
	exits 125
	says "did not measure 'cache-misses'"
	pmbpf diff -o report.md --format csv old.json old.json
	exits 125
	says 'table, markdown, json'
	pmbpf diff -o old.json old.json "$FIXTURE"
	exits 125
	cmp old.json "$FIXTURE"
	equal "$(<report.md)" kept
}
