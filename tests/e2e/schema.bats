#!/usr/bin/env bats
# Saved profiles of each kind against docs/profile.schema.json, and what they say of their origin.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

FIXTURES=$E2E/../fixtures

# The last dump fits the schema, and reading it back loses nothing.
is_well_saved() {
	"$E2E/check-schema" "$PROFILE"
	pmbpf report -o again.json "$PROFILE"
	exits 0
	equal "$(jq . again.json)" "$(tail -n 1 "$PROFILE" | jq .)"
}

@test "the fixtures fit the schema and open, and a damaged one does not fit" {
	"$E2E/check-schema" "$FIXTURES"/profile-v1*.json "$FIXTURES"/0.1.0/*.json
	local fixture damage
	for fixture in "$FIXTURES"/profile-v1*.json; do
		pmbpf report "$fixture"
		exits 0
	done
	for damage in '.functions[0].calls = "many"' '.functions[0].surprise = 1'; do
		jq -c "$damage" "$FIXTURES/profile-v1.json" >damaged.json
		run -1 "$E2E/check-schema" damaged.json
		matches "$output" 'functions\[0\]'
	done
}

# prints_as_before NAME FILE OPTION...: of the profile NAME, release 0.1.0 printed FILE.
prints_as_before() {
	"$PMBPF" report "${@:3}" "$FIXTURES/0.1.0/$1.json" >printed
	"$E2E/check-printed" "$FIXTURES/0.1.0/printed/$2" <printed
}

@test "the profiles of release 0.1.0 give the JSON and CSV that it printed" {
	local name
	for name in budget hot intervals library regions repeat samples threads; do
		prints_as_before "$name" "$name.json" --format json
		prints_as_before "$name" "$name.csv" --format csv
	done
	prints_as_before threads threads.per-thread.csv --format csv --per-thread
	prints_as_before threads threads.top-down.csv --format csv --view top-down --by thread
	prints_as_before ../profile-v1-hot profile-v1-hot.csv --format csv
	run -1 prints_as_before hot budget.json --format json
	run -1 prints_as_before hot budget.csv --format csv
}

@test "a function has a start of its own only if that is after the profile's" {
	jq -c '.counted_from_ns = 5 | .functions = [.functions[0] + {counted_from_ns: (4, 5, 6)}]' \
		"$FIXTURES/profile-v1.json" >late.json
	"$PMBPF" report --format json late.json >saved.json
	jq -e '[.functions[].counted_from_ns] == [null, null, 6]' saved.json
	"$E2E/check-schema" saved.json
}

@test "a cgroup, resets and stops are read back" {
	jq -c '.target.cgroup = "/a" | .stopped = true | .resets = 2 | .counted_from_ns = 3 |
		.stopped_ns = 4' "$FIXTURES/profile-v1.json" >phases.json
	pmbpf report -o "$PROFILE" phases.json
	holds '[.target.cgroup, .stopped, .resets, .counted_from_ns, .stopped_ns] == ["/a", true, 2, 3, 4]'
	is_well_saved
}

@test "the manual names every field of the schema" {
	local field
	for field in $(jq -r '[.. | .properties? // empty | keys[]] | unique[]' \
		"$E2E/../../docs/profile.schema.json"); do
		grep -Eq "[\`.\"]${field}[][\`.\"]" "$E2E/../../docs/format.md" || fail "$field is missing"
	done
}

@test "a profile of repeated runs fits, and names its kernel, CPU, builds and pmbpf" {
	measure --repeat 2 --per-thread --slowest 2 -e all -f 'fn_*' "$TARGETS/versions"
	is_well_saved
	local build_id
	build_id=$(readelf -n "$TARGETS/versions" | sed -n 's/.*Build ID: //p')
	holds ".machine | .kernel == \"$(uname -r)\" and .architecture == \"$(uname -m)\"" \
		".machine | .cpus == $(getconf _NPROCESSORS_ONLN) and (.cpu | length > 0)" \
		"any(.modules[]; . == {path: \"$TARGETS/versions\", build_id: \"$build_id\"})" \
		"\"pmbpf \" + .pmbpf_version == \"$("$PMBPF" --version)\"" \
		'.runs == 2 and ([.call_tree.paths[][3]] | add) == ([.functions[].calls] | add)' \
		'fn("fn_costlier") | [.runs[].calls] == [5, 5] and ([.runs[] | wall.sum] | add) == wall.sum'
}

@test "dumps with samples and a budget fit" {
	measure -i 20ms --sample --max-overhead 1% -f tick -f nap "$TARGETS/obey" <<<$'nap 50\ncall 100000'
	sed -i '2,${$!d}' "$PROFILE"
	is_well_saved
}

@test "a profile of samples alone fits, and diff compares its shares" {
	needs_root
	pmbpf sample -o "$PROFILE" "$TARGETS/newer/versions-2"
	exits 0
	is_well_saved
	pmbpf diff "$PROFILE" "$PROFILE"
	exits 0
	matches "$output" '^share of ' '^No difference'
}

@test "the library's profile fits, and its runs can be compared" {
	cc -O2 -I"$E2E/../../include" -o regions "$E2E/../../examples/cycle_counter.c" "$BUILD/libpmbpf.a"
	CYCLE_COUNTERS_=y PMBPF_OUTPUT=$PROFILE ./regions >/dev/null 2>&1
	is_well_saved
	cat "$PROFILE" "$PROFILE" >runs.json
	pmbpf diff --fail-above 5% runs.json runs.json
	exits 0
	matches "$output" '^(cycles|wall-tsc) per call' 'gate passed'
}
