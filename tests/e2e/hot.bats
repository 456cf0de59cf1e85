#!/usr/bin/env bats
# Finding the hot functions and measuring them, in one run.
# shellcheck disable=SC2034,SC2154 # shared with the helpers

load common
load servers

has_measured() {
	[[ $(figure "[.functions[] | select(.returned >= 100).name] | sort == $1" 2>/dev/null) == true ]]
}

# begin ARGUMENT...: the last is a program that runs until `finish`, and then writes to `calls`.
begin() {
	needs_root
	"$PMBPF" -i 100ms -o "$PROFILE" "$@" stop >calls 2>errors 3>&- &
	pmbpf_pid=$!
	started+=($!)
}

finish() {
	touch stop
	await_pmbpf
	exits 0
}

# until_measured NAMES ARGUMENT...: runs `warm` until just those have 100 calls each.
until_measured() {
	begin "${@:2}" "$TARGETS/warm"
	eventually has_measured "$1"
	finish
}

teardown() {
	touch "$BATS_TEST_TMPDIR/stop"
	end_background
}

@test "--hot measures the hot functions, and the caller of one that is too costly to probe" {
	until_measured '["batch", "heavy"]' --hot=2
	holds '[.functions[].name] | sort == ["batch", "heavy"]' \
		'[.skipped[] | select(.reason | test("too often")).name] == ["tiny"]' \
		'fn("heavy").calls - fn("batch").calls | between(-1; 1)' \
		"fn(\"heavy\").calls < $(cat calls)" '.counted_from_ns | between(1; infinite)'
	says 'trial probes took at least'
	lacks "$(figure '.warnings[]')" 'named function'
	pmbpf report "$PROFILE"
	matches "${output//$'\n  '/ }" '^--hot left out .*tiny.* in warm.*: called too often'
	matches "$output" '% .*heavy'
}

@test "a named function keeps all its calls through the trials, and a chosen one starts later" {
	until_measured '["batch", "heavy"]' --hot=2 --func batch
	holds "fn(\"batch\").calls == $(cat calls)" "fn(\"heavy\").calls < $(cat calls)" \
		'.counted_from_ns == 0 and fn("batch").counted_from_ns == null' \
		'fn("heavy").counted_from_ns > 0' '[.skipped[].name] == ["tiny"]'
	says 'its .excl. leaves'
}

has_dropped_a_trial() {
	[[ $(figure '.warnings[]' 2>/dev/null) == *'trial probes took'* ]]
}

@test "threads that are inside probes while links and sites are replaced neither lose nor gain a call" {
	begin --hot=1 --func idle --func tick "$TARGETS/crowd"
	eventually has_dropped_a_trial
	finish
	holds "fn(\"tick\") | all_returned($(cat calls))" 'fn("idle").calls == 0'
}

# Keeps the target busy for a while.
has_chosen() {
	ask "call 20000000"
	[[ $(figure '.functions | length' 2>/dev/null) == 2 ]]
}

@test "with --listen, a named function's counter keeps rising through the trials" {
	start_target "$TARGETS/obey"
	start_exporter --hot=1 --func nap -i 100ms -o "$PROFILE"
	for _ in 1 2 3; do
		ask "nap 1"
	done
	equal "$(metric pmbpf_calls_total nap)" 3
	eventually has_chosen
	ask "nap 1"
	equal "$(metric pmbpf_calls_total nap)" 4
}

@test "--func with --sample gives exact calls and samples in one profile" {
	until_measured '["heavy"]' --sample --func heavy
	holds "fn(\"heavy\") | all_returned($(cat calls))" \
		'any(.sampling.tree.frames[]; .name == "tiny")'
}

@test "--hot says when the program was too short to choose" {
	measure --hot "$TARGETS/warm"
	says 'before --hot had enough samples'
}

@test "--hot says when a function's time went to a call that had begun before" {
	measure --hot=1 sqlite3 :memory: 'with recursive c(x) as (select 1 union all select x + 1 from c
		where x < 6000000) select count(*) from c; select 1'
	matches "$(figure '.warnings[], (.skipped[] | .name + ": " + .reason)')" \
		'sqlite3VdbeExec.*(began before its probes|already running)'
	holds 'all(.functions[] | select(.name == "sqlite3VdbeExec" and .calls > 0); .missed_long_call)'
}

@test "a value in the wrong place is not taken for the program" {
	pmbpf -p 12 34 --func tick
	says '-p 12,34'
	pmbpf --func tick --histogram page-faults true
	says --histogram=page-faults
	pmbpf --hot 3 "$TARGETS/warm"
	exits 125
	says --hot=3
}

@test "--hot finds liblzma's functions in the stripped xz, whose output is unchanged" {
	needs_root
	seq 900000 >input
	xz -T2 --block-size=1MiB -c input >expected.xz
	timeout 120 "$PMBPF" --hot=3 -o "$PROFILE" xz -T2 --block-size=1MiB -c input >seen.xz 3>&-
	cmp expected.xz seen.xz
	holds '.functions | length <= 3' \
		'any(.functions[]; (.module | test("liblzma")) and .returned > 0 and wall.mean > 0)'
}
