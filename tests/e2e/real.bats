#!/usr/bin/env bats
# Debian's own programs, with every function of their main module measured.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

QUERIES=$E2E/../targets/queries.sql

# unharmed OPTION COMMAND...: it prints and exits as it does untraced, given the file ./input.
unharmed() {
	needs_root
	local option=$1 expected=0
	shift
	touch input
	"$@" <input >expected 2>/dev/null || expected=$?
	[[ -s expected ]]
	attempt sh -c 'exec "$@" <input >seen' - "$PMBPF" "$option" -o "$PROFILE" "$@"
	exits "$expected"
	cmp seen expected
	holds '.final and all(.functions[]; adds_up and .open == 0)' 'called | length > 10'
}

@test "sqlite3 is unharmed, and stays on uretprobes" {
	cp "$QUERIES" input
	unharmed '--func=sqlite3:*' /usr/bin/sqlite3 -init /dev/null :memory:
	holds 'fn("sqlite3_step") | .calls > 0 and .returned == .calls' \
		'called | (map(select(.exit == "uretprobe")) | length) > 0.5 * length'
}

@test "a bare glob finds functions in the libraries that a program loads" {
	measure --func 'sqlite3_*' /usr/bin/sqlite3 -init /dev/null :memory: <<<"SELECT 6 * 7;"
	equal "$output" 42
	holds '.functions | length > 250' 'fn("sqlite3_open_v2").calls == 1'
}

@test "the counts for sqlite3 equal gdb's, for every exported function" {
	needs_root
	local library command=(/usr/bin/sqlite3 -init /dev/null :memory:)
	library=$(ldd "${command[0]}" | grep -o '/[^ ]*libsqlite3[^ ]*')
	echo "SELECT upper(column1), count(*) FROM (VALUES (1), (2), (2)) GROUP BY 1;" >input
	"$E2E/gdb-counts" "$library" input "${command[@]}" >expected
	(($(wc -l <expected) > 30))
	measure --func 'libsqlite3:*' "${command[@]}" <input
	equal "$(figure 'called[] | "\(.address) \(.calls)"' | sort)" "$(cat expected)"
}

@test "xz with threads is unharmed" {
	seq 100000 >input
	unharmed '--func=liblzma:*' /usr/bin/xz -1 -T4 --block-size=100000 -c
	holds 'fn("lzma_block_header_encode").calls == 6'
}

@test "python3 is unharmed" {
	unharmed "--func=$(realpath /usr/bin/python3):*" /usr/bin/python3 -I -S -c '
def squares(n):
    yield from (i * i for i in range(n))
try:
    print(sum(squares(1000)), {}["missing"])
except KeyError as error:
    print(repr(error))
raise SystemExit(3)'
	holds 'fn("Py_RunMain").calls == 1'
}

@test "apt-config, in C++, is unharmed" {
	unharmed '--func=libapt-pkg:*' /usr/bin/apt-config dump
}

@test "gdb, which throws for every error, is unharmed with all of libstdc++ measured" {
	unharmed '--func=libstdc++:*' /usr/bin/gdb -nx -batch -ex 'print missing' -ex 'print 6 * 7'
	holds 'fn("__cxa_throw") | .calls > 0 and .unwound == .calls'
}

@test "gofmt is unharmed" {
	cp "$E2E/../targets/parked-go.go" input
	unharmed '--func=gofmt:*' gofmt
	holds 'fn("main.main").calls == 1'
}

@test "ripgrep, in Rust, is unharmed" {
	unwind_table_functions /usr/bin/rg >functions
	seq 1000 >input
	unharmed --func-file=functions /usr/bin/rg --no-config -n '^9+$'
}
