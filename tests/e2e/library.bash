# Programs that use libpmbpf.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and the helpers set others

load common

ROOT=$(realpath "$E2E/../..")

# as_nobody PROGRAM ARGUMENT...: runs a copy, which any user can reach, without privileges.
as_nobody() {
	local drop=()
	((EUID != 0)) || drop=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	cp "$1" program
	chmod a+rx . program
	attempt "${drop[@]}" ./program "${@:2}"
	exits 0
}

# counting PROGRAM ARGUMENT...: a run with the counters on, which leaves a profile that adds up.
counting() {
	CYCLE_COUNTERS_=${level:-y} PMBPF_OUTPUT=profile.json attempt "$@"
	exits 0
	holds '.final and all(.functions[]; adds_up)'
}

# row_of NAME: its line in the last table that was displayed.
row_of() {
	grep -F -- "  $1 [" <<<"$stderr" | tail -n 1
}

calls_of() {
	row_of "$1" | awk '{ print $2 }'
}

# The start of a filter, which defines `ticks` as the one counter of a row.
TICKS='def ticks: .counters | .cycles // .["wall-tsc"];'

# build_inlines COMPILER FLAG...: builds tests/library/inlines.cpp as ./inlines.
build_inlines() {
	"$@" -I"$ROOT/include" -DOTHER -c -o other.o "$ROOT/tests/library/inlines.cpp"
	"$@" -I"$ROOT/include" -o inlines "$ROOT/tests/library/inlines.cpp" other.o "$BUILD/libpmbpf.a"
}

# The rows that a run of ./inlines must have, from inside or from outside.
has_rows_of_inlines() {
	holds '.functions | length == 5' 'fn("Cat::speak()") | all_returned(2)' \
		'fn("Dog::speak()") | all_returned(4)' 'fn(":bark") | all_returned(4)' \
		'[.functions[] | select(.name | startswith("twice(T)")).calls] == [2, 2]'
}
