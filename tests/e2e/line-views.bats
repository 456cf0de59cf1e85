#!/usr/bin/env bats
# Lines, inlined functions and source, against the CPU times that the programs print.
# shellcheck disable=SC2016,SC2154 # awk has variables of its own, and the helpers set others

load common

# sample SOURCE PROGRAM...: sets `first`, the percentage that the program gives its first part.
sample() {
	source=$E2E/../targets/$1
	shift
	needs_root
	pmbpf sample -F 5000 -o "$PROFILE" "$@"
	exits 0
	first=$output
}

# On a loaded machine, a tenth of the samples can be in interrupts.
report() {
	pmbpf report "$PROFILE" --charge-system "$@"
	exits 0
}

line_of() {
	grep -n -- "// $1\$" "$source" | cut -d: -f1
}

# splits COLUMN FIRST SECOND: the percentages in the rows that match are within 5 of the program's.
splits() {
	awk -v column="$1" -v one="$2" -v other="$3" -v first="$first" '
		function near(a, b) { return a - b <= 5 && b - a <= 5 }
		$0 ~ one { a += $column }
		$0 ~ other { b += $column }
		END { exit !(near(a, first) && near(b, 100 - first)) }' <<<"$output" ||
		fail "/$2/ and /$3/ do not have $first% and the rest:" "$output"
}

@test "two loops of one function get their shares by line, in the source, and in pprof" {
	sample shares.cpp "$TARGETS/shares" loops
	local places=("shares.cpp:$(line_of 'first loop')( |\$)" "shares.cpp:$(line_of 'second loop')( |\$)")
	report --by line
	splits 1 "${places[@]}"
	report --annotate work::loops
	splits 1 "> +$(line_of 'first loop') .*first loop" "> +$(line_of 'second loop') .*second loop"

	command -v go >/dev/null || skip "Go is not installed"
	report -o run.pprof
	HOME=$PWD attempt go tool pprof -lines -top run.pprof
	splits 2 "${places[@]}"
}

@test "two inlined callees get their shares in C++, and count for the lines that call them" {
	sample shares.cpp "$TARGETS/shares" callees
	report --inline
	splits 1 'work::first.* [(]inlined[)]' 'work::second.* [(]inlined[)]'
	report --by line
	splits 1 "shares.cpp:$(line_of 'first callee') " "shares.cpp:$(line_of 'second callee') "
	report --annotate work::callees
	splits 1 'first call$' 'second call$'
	report --annotate work::first
	matches "$output" '> +[0-9]+ +CHURN\(count\); // first callee'
}

@test "two inlined callees get their shares in Rust" {
	sample shares.rs "$TARGETS/shares-rust"
	report --inline
	splits 2 'shares::first [(]inlined[)]' 'shares::second [(]inlined[)]'
	report --annotate shares::callees
	splits 2 'first call$' 'second call$'
}

@test "a run shows a function's instructions where the program has no lines" {
	needs_root
	objcopy --strip-debug "$TARGETS/shares" shares
	pmbpf sample -F 5000 --annotate work::loops ./shares loops
	exits 0
	matches "$stderr" 'address +instruction' '% +[0-9]+ > +[0-9a-f]+ +[a-z0-9]' 'build it with -g'
}
