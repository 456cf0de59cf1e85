#!/usr/bin/env bats
# pmbpf list: what can be probed, and how.
# shellcheck disable=SC2154 # the helpers set variables

load common

@test "list shows each function with its kind of exit and its cost" {
	pmbpf list "$TARGETS/thin"
	exits 0
	matches "$output" '\bleaf\b' '\bcaller\b' '\bmain\b'
	matches "$(grep -w leaf <<<"$output")" '\buretprobe\b' '[0-9] ?(x|ns|µs)'
}

@test "list says why a function cannot have a uretprobe" {
	pmbpf list --func 'geometry::Box::operator[]' "$TARGETS/shapes"
	exits 0
	matches "$(grep operator <<<"$output")" '\bret\b' 'exception|throw|unwind'
	lacks "$output" volume
}

@test "list shows that an entry probe steps past endbr64" {
	[[ $HOSTTYPE == x86_64 ]] || skip "endbr64 is an x86 instruction"
	build_case plain gcc-O0-cf
	pmbpf list --func step plain/prog
	# The function begins "endbr64; push %rbp".
	matches "$(grep -w step <<<"$output")" \
		"\+(0x)?4\b|$(printf %x $(($(address_of plain/prog step) + 4)))"
}

@test "list -p covers the libraries of a running process" {
	start_target "$TARGETS/obey"
	ask "load $TARGETS/libstride.so"
	pmbpf list --func stride --func tick -p "$target_pid"
	exits 0
	matches "$output" '\bstride\b' '\btick\b'
}

@test "list has a row for every function that the C library exports" {
	local libc exported
	libc=$(ldd "$TARGETS/mirror" | grep -o '/[^ ]*/libc\.so[^ ]*')
	exported=$(nm -D "$libc" | awk '$2 ~ /^[TW]$/ && !seen[$1]++' | wc -l)
	pmbpf list "$libc"
	exits 0
	(($(grep -cEw 'uretprobe|ret' <<<"$output") >= exported))
	matches "$output" '\bqsort\b' '\bgetaddrinfo\b'
}

@test "list --events shows what can be measured here" {
	pmbpf list --events
	exits 0
	matches "$output" cycles page-faults context-switches
}

@test "list refuses what is not an ELF file, and does not wait on a pipe" {
	echo text >text
	: >empty
	mkfifo pipe
	mkdir folder
	for file in text empty pipe folder missing; do
		pmbpf list "$file"
		exits 125
		matches "$stderr" "$file"
	done
}

@test "a truncated file gets a clear error, wherever it was cut" {
	local size
	size=$(stat -c %s "$TARGETS/obey")
	for length in 4 20 63 64 500 4096 5000 $((size / 2)) $((size - 1)); do
		head -c "$length" "$TARGETS/obey" >short
		pmbpf list short
		exits 125
		matches "$stderr" 'short.*(truncated|damaged|not an ELF)'
	done
}

@test "a file with damaged headers is listed or refused, and never crashes pmbpf" {
	local size offset
	size=$(stat -c %s "$TARGETS/shapes")
	RANDOM=1
	for _ in {1..40}; do
		cp "$TARGETS/shapes" damaged
		# The program headers are at the start, and the section headers at the end.
		for offset in $((16 + RANDOM % 800)) $((size - 4 - RANDOM % 2400)); do
			printf '\xff\xff\xff\x7f' | dd of=damaged bs=1 seek="$offset" conv=notrunc status=none
		done
		pmbpf list damaged
		if ((status == 0)); then
			matches "$output" '\b(uretprobe|ret)\b'
		else
			exits 125
			matches "$stderr" damaged
		fi
	done
}

@test "the planner copes with a sample of this machine's ELF files" {
	run "$E2E/list-elf" "$PMBPF" 60
	lacks "$output" '^(not ok|#)'
	equal "$(grep -c '^ok' <<<"$output")" 60
}

@test "a Go function's entry slides to the branch of its stack check" {
	pmbpf list --func main.main "$TARGETS/parked-go"
	exits 0
	matches "$output" 'emulated +ret .*main\.main'
}
