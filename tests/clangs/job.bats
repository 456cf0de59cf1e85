#!/usr/bin/env bats
# The main job, by the pmbpf that $CLANG built. The verifier sees only the code that the options
# leave live, so each of those that add some has a test.
# shellcheck disable=SC2154 # the helpers set variables

load ../e2e/common
load ../e2e/paths

CHECKOUT=$(realpath "$BATS_TEST_DIRNAME/../..")

COUNTED=(sqlite3_step sqlite3_prepare_v2 sqlite3_finalize)

# SQLite runs statements of its own, as many as its version likes, so gdb's breakpoints count them.
setup_file() {
	local name commands=(-ex 'set breakpoint pending on')
	for name in "${COUNTED[@]}"; do
		commands+=(-ex "break $name" -ex "ignore \$bpnum 1000000")
	done
	gdb -nx -batch -readnever -iex 'set debuginfod enabled off' "${commands[@]}" \
		-ex "run :memory: <'$CHECKOUT/examples/demo.sql' >/dev/null" -ex 'info breakpoints' \
		sqlite3 | awk '/already hit/ { print $4 }' >"$BATS_FILE_TMPDIR/gdb"
}

# demo_is_exact OPTION...: it prints what it does untraced, and has the calls that gdb counted.
demo_is_exact() {
	local name
	needs_root
	attempt make -s --no-print-directory -C "$CHECKOUT" run-demo DEMO_COMMAND="$PMBPF -o $PROFILE $*"
	exits 0
	equal "$output" "$(sqlite3 :memory: <"$CHECKOUT/examples/demo.sql")"
	holds .final 'all(.functions[]; all_returned(.calls))'
	equal "$(for name in "${COUNTED[@]}"; do figure "fn(\"$name\").calls"; done)" \
		"$(<"$BATS_FILE_TMPDIR/gdb")"
}

@test "the command holds the programs that this clang compiled" {
	local object
	for object in "${PMBPF%/*}"/*.debug.o; do
		matches "$(strings "$object")" "clang version $("$CLANG" -dumpversion)"
	done
	python3 -c 'import sys; command, *objects = (open(name, "rb").read() for name in sys.argv[1:])
sys.exit(not all(code in command for code in objects))' "$PMBPF" "${PMBPF%/*}"/*.bpf.o
}

@test "make demo counts the calls that gdb does" {
	demo_is_exact
	tree_adds_up
}

@test "make demo counts the same with --slowest" {
	demo_is_exact --slowest 3
	tree_holds 'fn("sqlite3_step").slowest | length == 3 and all(splits)'
}

@test "make demo counts the same with --sample" {
	demo_is_exact --sample
	holds '.sampling != null'
}

@test "--children follows a static program's family" {
	measure --children --func tick "$TARGETS/family-static"
	holds 'all_calls == 441 and all(.functions[]; all_returned(.calls))'
}

@test "--region nests regions with functions" {
	measure "${NESTING[@]}" "$TARGETS/nesting"
	regions_nest
}
