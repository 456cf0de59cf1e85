#!/usr/bin/env bats
# --symbols: a stripped file's names from another file.
# shellcheck disable=SC2154 # the helpers set variables

load common

WHOLE=$TARGETS/relinked
FUNCTIONS=(--func first --func small --func large --func by_pointer)

# Makes `bare`, and nm's `list` of its symbols.
strip_program() {
	strip -o bare "${1:-$WHOLE}"
	nm "${1:-$WHOLE}" >list
}

all_are_counted() {
	equal "$output" "$("$WHOLE")"
	holds 'fn("first") | all_returned(1000)' 'fn("large") | all_returned(1000)' \
		'fn("small") | all_returned(500)' 'fn("by_pointer") | all_returned(250)'
}

@test "nm's output names the functions to measure, under both engines and without unwind tables" {
	strip_program
	measure --symbols list "${FUNCTIONS[@]}" ./bare
	all_are_counted
	strip_program "$WHOLE-no-tables"
	measure --engine patch --symbols list "${FUNCTIONS[@]}" ./bare
	all_are_counted
}

@test "a pipe is read once, and serves every run" {
	strip_program
	measure --repeat 2 --symbols <(nm -S "$WHOLE") --func small ./bare
	holds 'fn("small").calls == 1000'
}

@test "a debug file gives lines and values too" {
	strip_program
	objcopy --only-keep-debug "$WHOLE" debug
	measure --symbols debug --func small --where 'i < 100' ./bare
	holds 'fn("small") | .calls == 50 and (.file | endswith("relinked.c"))'
}

@test "samples get their names, and a list of another build is refused before the launch" {
	strip_program
	pmbpf sample -F 10000 -o "$PROFILE" --symbols list ./bare 10000000
	exits 0
	pmbpf report --format folded "$PROFILE"
	matches "$output" 'main;work;large'
	nm "$WHOLE-swapped" >other
	pmbpf sample --symbols other ./bare
	exits 125
	equal "$output" ""
	matches "$stderr" 'other fits none.* likeliest is .*/bare, but it puts'
}

@test "--force does not get past a list of another build, nor past another build id" {
	strip_program
	nm "$WHOLE-swapped" >other
	pmbpf --force --symbols other "${FUNCTIONS[@]}" ./bare
	exits 125
	equal "$output" ""
	pmbpf --force --symbols "$WHOLE-swapped" "${FUNCTIONS[@]}" ./bare
	exits 125
	matches "$stderr" "$(readelf -n bare | sed -n 's/.*Build ID: //p')" \
		"$(readelf -n "$WHOLE-swapped" | sed -n 's/.*Build ID: //p')"
}

@test "an attached program and a library that it loads later each get their own file's names" {
	strip_program "$TARGETS/obey"
	strip -o libbare.so "$TARGETS/libstride.so"
	nm "$TARGETS/libstride.so" | sed 's/.* T stride$/&\n&_too/' >library
	start_target ./bare
	attach --symbols list --symbols library --func tick --func stride_too
	ask "call 7"
	ask "load $PWD/libbare.so"
	detach
	holds 'fn("tick").calls == 7' 'fn("stride_too").calls == 100' \
		'all(.warnings[]; test("fits none") | not)'
}

@test "a library's list that never fits is a warning where the program can load more" {
	needs_root
	nm "$TARGETS/libstride.so" >library
	attempt "$PMBPF" -o "$PROFILE" --symbols library --func tick "$TARGETS/obey" <<<"exit 0"
	exits 0
	holds 'any(.warnings[]; test("library fits none"))'
}

@test "list takes the option, and a stripped program's messages point to it" {
	strip_program
	pmbpf list --names --symbols <(cat "$WHOLE") bare
	equal "$output" "$("$PMBPF" list --names "$WHOLE")"
	pmbpf list bare
	matches "$output" --symbols
	pmbpf --func small ./bare
	exits 125
	matches "$stderr" --symbols
}

@test "a file that is no list is refused with the place, and a cut one gets a warning" {
	strip_program
	sed '3s/.*/what?/' list >spoilt
	pmbpf list --symbols spoilt bare
	exits 125
	matches "$stderr" "spoilt:3: 'what\?'"
	nm "$WHOLE" "$WHOLE-swapped" >two
	pmbpf list --symbols two bare
	exits 125
	matches "$stderr" 'two:[0-9]+: .*second file'
	pmbpf list --symbols bare bare
	exits 125
	matches "$stderr" 'no symbol table'
	{ cat list && printf 00000000000011; } >short
	pmbpf list --names --func small --symbols short bare
	equal "$output" small
	matches "$stderr" 'cut short'
}
