#!/usr/bin/env bats
# The lines of a real run: in the saved profile, as docs/format.md tells to read it, and in pprof.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

setup_file() {
	unset DEBUGINFOD_URLS SUDO_UID
	cd "$E2E/../.." || return # where a relative path in the debug information starts
	((EUID != 0)) ||
		"$PMBPF" sample -F 5000 -o "$BATS_FILE_TMPDIR/out.json" "$TARGETS/containers"
}

setup() {
	needs_root
	cd "$BATS_FILE_TMPDIR" || return
	PROFILE=$PWD/out.json
}

# from_manual WORD: runs the manual's command that holds it.
from_manual() {
	bash -c "$(grep "^tail .*$1" "$E2E/../../docs/format.md")"
}

pprof() {
	HOME=$PWD go tool pprof -sample_index=samples -nodefraction=0 -nodecount=9999 "$@"
}

# The functions of pprof's table that have samples of their own, each after their number.
flat_rows() {
	sed -En 's/^ *([1-9][0-9]*) +[0-9.]+% +[0-9.]+% +[0-9]+ +[0-9.]+% +/\1 /p' | sort
}

# pprof tidies paths.
without_folders() {
	sed -E 's| [^ ]*/([^ /]*)$| \1|' | sort
}

# folded_rows OPTION...: the same of pmbpf's folded stacks.
folded_rows() {
	"$PMBPF" report --format folded "$@" "$PROFILE" | jq -rRn '
		reduce (inputs | split(";")[-1] | capture("(?<name>.*) (?<count>[0-9]+)$")) as $row
			({}; .[$row.name] += ($row.count | tonumber))
		| to_entries[] | "\(.value) \(.key)"' | sort
}

@test "a profile with lines fits the schema, and is saved again as it was read" {
	"$E2E/check-schema" "$PROFILE"
	"$PMBPF" report --format json "$PROFILE" | cmp - "$PROFILE"
	equal "$(jq -S . "$PROFILE" | "$PMBPF" report --format json -)" "$(<"$PROFILE")"
}

@test "each listed line is that of its file, and the hottest function is whole" {
	local file
	cd "$E2E/../.."
	for file in $(figure '.sampling.listings[].file // empty'); do
		jq -e --rawfile source "$file" --arg file "$file" '($source | split("\n")) as $lines
			| .sampling.listings[] | select(.file == $file) | .text | to_entries
			| all(.value as $text | $lines[(.key | tonumber) - 1]
				| startswith($text | rtrimstr("…")))' "$PROFILE"
	done
	holds '.sampling.listings[] | select(.file // "" | endswith("/containers.cpp"))
		| [.text[range(8; 14) | tostring]] | all'
}

@test "the manual's commands give the hottest lines, and the inlined functions' names" {
	local hottest
	hottest=$(from_manual group_by)
	matches "${hottest%%$'\n'*}" 'containers\.cpp:1[01]$'
	matches "$(folded_rows --by line)" "^${hottest%% *} main \(.*containers\.cpp:1[01]\)"
	equal "$(comm -13 <(from_manual '\.names\[\]' | sort -u) \
		<(folded_rows --inline | sed -n 's/^[0-9]* \(.*\)_\[i\]$/\1/p' | sort))" ''
}

@test "pprof has the same samples by function, by line, and with inlined frames" {
	"$PMBPF" report -o plain.pprof "$PROFILE"
	"$PMBPF" report --inline -o inlined.pprof "$PROFILE"
	equal "$(pprof -top plain.pprof | flat_rows)" "$(folded_rows)"
	equal "$(pprof -top -noinlines inlined.pprof | flat_rows)" "$(folded_rows)"
	equal "$(pprof -top -lines plain.pprof | flat_rows | without_folders)" \
		"$(folded_rows --by line | sed -E 's/ \(([^()]*:[0-9]+)\)$/ \1/' | without_folders)"
	matches "$(pprof -top inlined.pprof)" 'mix.* \(inline\)$'
	matches "$(pprof -source_path="$E2E/../.." -list '^main$' plain.pprof)" '^ *[0-9]+ +[0-9]+ +11:.*value \* 31'
}
