#!/usr/bin/env bats
# --region: the regions that a program's source marks, measured from outside.
# shellcheck disable=SC2154 # the helpers set variables

load library

needs_x86() {
	[[ $HOSTTYPE == x86_64 ]] || skip "this reads x86 code"
}

@test "each macro leaves a USDT marker, on a one-byte no-op" {
	local notes address
	notes=$(readelf -n "$TARGETS/marked")
	matches "$notes" 'Provider: pmbpf' 'Name: tic_outer' 'Name: toc_outer' 'Name: down_step' \
		'Name: up_step'
	needs_x86
	objdump -d "$TARGETS/marked" >code
	while read -r address; do
		grep -Eq "^ *$address:\s+90\s+nop" code || fail "no nop at $address"
	done < <(sed -n 's/.*Location: 0x0*\([0-9a-f]*\),.*/\1/p' <<<"$notes")
}

@test "regions and functions nest in one table, with the counters off" {
	measure --raw --region outer --region :inner --region 'inl*' -f parent -f leaf \
		"$TARGETS/marked" nested
	lacks "$stderr" 'function \[file\]'
	holds '.functions | length == 5' 'fn("leaf") | all_returned(300)' \
		'fn("inlined") | all_returned(200)' \
		'all(fn("parent"), fn(":outer"), fn(":inner"); all_returned(100))' \
		'def inside: wall | .total - .self;
		(fn("parent") | inside) == (fn(":outer") | wall.total)
		and (fn(":outer") | inside) == ([fn("inlined"), fn(":inner") | wall.total] | add)'
}

@test "a region is measured with any event" {
	measure --region touch -e page-faults "$TARGETS/marked" pages
	holds 'fn(":touch") | (faults.total | near(1000; 1)) and (.file | endswith("marked.c"))'
}

@test "regions are measured in a running process" {
	start_target "$TARGETS/marked" serve
	ask "call 5"
	attach --region outer
	ask "call 40"
	detach
	holds 'fn(":outer") | all_returned(40)'
	ask "call 1"
}

@test "a label in two files has two rows, from outside too" {
	measure --region step "$TARGETS/marked" twins
	holds '[.functions[] | [(.file | sub(".*/"; "")), .returned]] == [["marked.c", 3], ["twin.c", 7]]'
}

@test "a TOC may be in another function, and the first thing there" {
	measure --region split "$TARGETS/marked" split
	holds 'fn(":split") | all_returned(10)'
	measure --region split -f closer "$TARGETS/marked" split
	holds 'fn(":split").calls == 10' 'fn("closer") | all_returned(10)'
}

@test "a region in a stripped library that is loaded late is measured" {
	strip -o libtwin.so "$TARGETS/libtwin.so"
	cc -xc -o host - <<-'EOF'
		#include <dlfcn.h>
		int main(void) { ((void (*)(void))dlsym(dlopen("./libtwin.so", RTLD_NOW), "plugged"))(); }
	EOF
	measure --region plugged ./host
	holds 'fn("plugged") | all_returned(1)'
}

@test "C++ inline functions and templates have a row each, from outside too" {
	build_inlines clang++ -O2 -ffunction-sections -Wl,--gc-sections -Qunused-arguments
	measure --region speak --region twice --region bark ./inlines
	has_rows_of_inlines
}

@test "list shows regions, in rows that fit 100 columns" {
	pmbpf list "$TARGETS/marked"
	exits 0
	matches "$output" 'region .*:outer +\[marked\.c:[0-9]+\]' 'region .* inlined ' 'ret .* leaf' \
		':forever +\(there is no CYCLE_COUNTER_TOC'
	equal "$(awk '!/^\// && length > 100' <<<"$output")" ''
	pmbpf list --region outer "$TARGETS/marked"
	exits 0
	lacks "$output" 'leaf|inner'
	pmbpf list --names --func 'lea?' --region 'out*' "$TARGETS/marked"
	equal "$output" $'leaf\n:outer'
}

@test "a name that matches no region is an error, with the near misses" {
	cc -O2 -I"$ROOT/include" "$ROOT/examples/cycle_counter.c" "$BUILD/libpmbpf.a" -o example
	pmbpf --region srot ./example
	exits 125
	matches "$stderr" "no region matches 'srot'.*did you mean 'sort'"
	pmbpf list --func outer "$TARGETS/marked"
	matches "$stderr" "measure it with --region 'outer'"
	pmbpf list --region '*' "$TARGETS/mirror"
	exits 125
	matches "$stderr" 'marks none'
}

@test "markers are found in a file whose addresses have moved since it was linked" {
	local before
	needs_x86
	pmbpf list --region '*' "$TARGETS/libtwin.so"
	before=$(awk '/ region / { print $1 }' <<<"$output")
	objcopy --change-addresses 0x100000 "$TARGETS/libtwin.so" moved.so 2>/dev/null
	pmbpf list --region '*' ./moved.so
	matches "$output" :step plugged
	equal "$(awk '/^0x/ { print $1 }' <<<"$output")" \
		"$(for address in $before; do printf '%#x\n' $((address + 0x100000)); done)"
}

@test "a marker that is not on a no-op of its own gets no probe, and no entry slides onto one" {
	needs_x86
	cc -o forged "$ROOT/tests/library/forged.S"
	measure --region '*' -f main ./forged
	holds '[.functions[].name] == ["main", ":sound"]' 'all(.functions[]; all_returned(1))'
	says 'and 2 more cannot be measured: a marker is not on a no-op' ':endless cannot be measured'
}
