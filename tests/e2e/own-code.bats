#!/usr/bin/env bats
# Programs that read or move their own code, and debuggers that write to it.
# shellcheck disable=SC2154 # the helpers set variables

load common

BOTH=(--func inside --func outside)
BUILDS=("gcc -O2" "gcc -O0 -no-pie -fno-pie" "clang -O2 -fno-plt")

# build HOW [COMPILER...]: makes ./prog, and sets $untraced to what it prints.
build() {
	# shellcheck disable=SC2086 # several words
	${2:-gcc -O2} -D_GNU_SOURCE "-D$1" -I"$E2E/../cases/common" -o prog "$E2E/../targets/self-reader.c"
	untraced=$(./prog)
}

# in_each_build HOW FILTER REGEX: it behaves as untraced, and the user is told.
in_each_build() {
	local compiler
	for compiler in "${BUILDS[@]}"; do
		build "$1" "$compiler"
		measure "${BOTH[@]}" ./prog
		equal "$output" "$untraced"
		holds "$2"
		says "$3"
	done
}

ONLY_OUTSIDE='(.functions | map(.name) == ["outside"]) and (fn("outside") | all_returned(100))'

@test "code that a constructor checks is counted from main() on" {
	in_each_build CHECK_AT_START '[.functions[] | all_returned(100)] == [true, true]' \
		'inside: .*calls before that'
}

@test "code that is checked at any other time gets no probe, and the rest is counted" {
	in_each_build CHECK_IN_MAIN "$ONLY_OUTSIDE" 'inside cannot be measured: .*checksum'
}

@test "--force probes it anyway, and the checksum shows that" {
	build CHECK_IN_MAIN
	measure --force "${BOTH[@]}" ./prog
	holds 'fn("inside") | all_returned(100)'
	[[ $output != "$untraced" ]]
}

@test "code that is moved to a known place gets no probe, and the rest is counted" {
	in_each_build REMAP "$ONLY_OUTSIDE" 'inside cannot be measured: .*anonymous memory'
}

@test "a program that may move any of its code is refused before it starts" {
	needs_root
	local compiler
	for compiler in "${BUILDS[@]}" "gcc -O2 -static"; do
		build MAP_OVER "$compiler"
		pmbpf --func inside ./prog
		exits 125
		equal "$output" ""
		says 'anonymous memory'
	done
}

@test "a mover that does not run costs no call, and one that does takes the probes out first" {
	needs_feature 'uprobe_multi links'
	build MOVE_IF_ASKED
	measure "${BOTH[@]}" ./prog
	holds '[.functions[] | all_returned(100)] == [true, true]' '.warnings == []'
	MOVE=1 measure "${BOTH[@]}" ./prog
	equal "$output" "$untraced"
	says 'inside.* stopped being counted: .*anonymous memory'
}

@test "attached to after the move, it says what is not counted, and counts the rest" {
	local how
	for how in MAP_OVER MOVE_IF_ASKED; do
		build $how
		rm -f commands answers
		MOVE=1 start_target ./prog wait
		attach "${BOTH[@]}"
		ask go "$untraced"
		await_pmbpf
		holds "$ONLY_OUTSIDE"
		says 'inside cannot be measured: .*has been moved to anonymous memory'
	done
}

@test "a program that dies of a copied probe is told why" {
	needs_root
	build REMAP
	pmbpf --force --func inside ./prog
	exits 133
	says 'SIGTRAP.*copied'
}

@test "so is one that pmbpf had attached to" {
	start_target "$TARGETS/obey"
	attach --func tick
	tell "raise 5"
	await_pmbpf
	says "process $target_pid died of SIGTRAP"
}

@test "a FIPS build passes its self-test, and all its hashing is counted" {
	untraced=$("$TARGETS/fips")
	measure --func _goboringcrypto_SHA256_Update "$TARGETS/fips"
	equal "$output" "$untraced"
	holds 'fn("_goboringcrypto_SHA256_Update") | all_returned(1000)'
}

start_strace() {
	strace -p "$target_pid" -o /dev/null "$@" 2>/dev/null 3>&- {commands}>&- {answers}>&- &
	started+=($!)
	eventually grep -q '^TracerPid:.[1-9]' "/proc/$target_pid/status"
}

@test "a debugger on the target gets a warning, whether it came before or after" {
	start_target "$TARGETS/obey"
	attach --func tick
	holds '.warnings == []'
	start_strace -e trace=none
	eventually grep -q 'is being traced' errors
	detach
	says 'is being traced.*catch load'
	: >errors
	attach --func tick
	grep -q 'is being traced' errors
}

@test "a stop for strace at a uretprobe's system call is not charged to the function" {
	start_target "$TARGETS/obey-static"
	start_strace
	attach --func tick
	ask "call 100"
	detach
	holds 'fn("tick") | all_returned(100)' 'fn("tick").counters["context-switches"].total | between(0; 49)'
}

@test "PHP runs unharmed with its code in huge pages, and is counted without them" {
	needs_feature 'uprobe_multi links'
	measure --func zend_execute php -d opcache.enable_cli=1 -r 'echo 6 * 7;'
	holds 'fn("zend_execute") | all_returned(1)'
	measure --func zend_execute php -d opcache.enable_cli=1 -d opcache.huge_code_pages=1 -r 'echo 6 * 7;'
	equal "$output" 42
	says 'zend_execute stopped being counted'
}

@test "the hot code of a program that BOLT has made to move it is refused" {
	needs_root
	gcc -O2 -Wl,--emit-relocs -I"$E2E/../cases/common" -o plain "$E2E/../targets/thin.c"
	/usr/lib/llvm-19/bin/llvm-bolt plain -o huge -hugify >/dev/null
	pmbpf --func leaf ./huge
	exits 125
	says 'anonymous memory'
}
