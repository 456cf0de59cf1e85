#!/usr/bin/env bats
# From a name as typed to the functions that are measured.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

# selects SPEC CALLS: the rows of `shapes` that it selects, known by their numbers of calls.
selects() {
	measure --func "$1" "$TARGETS/shapes"
	holds "called | map(.calls) | sort == $2"
}

@test "--func repeats, and takes globs" {
	measure --func 'show_s*' --func 'show_l?mits' "$TARGETS/mirror" </dev/null
	holds '[.functions[].name] | sort == ["show_limits", "show_signals", "show_strings"]'
}

@test "a function that two patterns match is one row, counted once" {
	measure --func tick --func 'obey:tic*' "$TARGETS/obey" <<<"call 10"
	holds 'fn("tick") | all_returned(10)'
}

@test "a module is a path, a file name or a short name" {
	cp "$TARGETS/libstride.so" libstride.so.1
	for module in "$PWD/libstride.so.1" libstride.so.1 libstride stride; do
		measure --func "$module:stride" "$TARGETS/obey" <<<"load $PWD/libstride.so.1"
		holds 'fn("stride") | all_returned(100)'
	done
}

@test "a module keeps functions of the same name elsewhere out" {
	build_case same-name-two-modules
	measure --func libright:helper same-name-two-modules/prog
	holds 'fn("helper") | all_returned(500)'
}

@test "C++ overloads are separate rows, under demangled names" {
	selects geometry::area '[1, 2]'
	holds 'fn("geometry::area(int, int)").calls == 2'
}

@test "an argument list, or a mangled name, selects one overload" {
	selects 'geometry::area(int)' '[1]'
	selects 'geometry::area(int, int)' '[2]'
	selects _ZN8geometry4areaEii '[2]'
}

@test "a template is selected with or without its arguments" {
	selects geometry::twice '[4, 8]'
	selects 'geometry::twice<double>' '[8]'
}

@test "const methods and operators are selected by name" {
	selects geometry::Box::volume '[16]'
	selects 'geometry::Box::operator[]' '[32]'
}

@test ":: never separates a module, and a module may come before it" {
	selects 'shapes:geometry::*' '[1, 2, 4, 8, 16, 32]'
}

@test "a Rust function is selected with its hash, or by its mangled name" {
	needs_root
	build_case rust-panic rustc-O2
	local symbol
	symbol=$(nm rust-panic/prog | grep -o '_[ZR][^ ]*4main5check[^ ]*$' | head -n 1)
	for name in "$symbol" "$(c++filt "$symbol")"; do
		measure --func "$name" rust-panic/prog
		holds 'fn("main::check").calls == 100'
	done
}

@test "an inlined function is explained, with the callers to measure instead" {
	needs_root
	pmbpf --func folded "$TARGETS/inlined"
	exits 125
	matches "$stderr" 'inlined (in|ev)' first_host second_host
}

@test "a partly inlined function is measured, with a warning" {
	measure --func halfway "$TARGETS/inlined"
	holds 'fn("halfway") | all_returned(10)'
	says 'halfway.*inlined' first_host
}

# Leaves the stripped ./bare, and its debug file at the path that the format makes of its build id.
split_by_build_id() {
	local id path
	id=$(readelf -n "$TARGETS/obey" | sed -n 's/.*Build ID: //p')
	# shellcheck disable=SC2059
	printf -v path "$1" "${id:0:2}" "${id:2}"
	mkdir -p "${path%/*}"
	objcopy --only-keep-debug "$TARGETS/obey" "$path"
	strip -o bare "$TARGETS/obey"
}

@test "a debug file is found by build id" {
	needs_root
	split_by_build_id 'lib/debug/.build-id/%s/%s.debug'
	attempt unshare --mount sh -c 'mount -t overlay -o "lowerdir=$PWD/lib:/usr/lib" none /usr/lib || exit 77
		exec "$@"' - "$PMBPF" --func tick -o "$PROFILE" ./bare <<<"call 10"
	((status != 77)) || skip "this kernel cannot overlay /usr/lib"
	holds 'fn("tick") | all_returned(10)'
}

@test "a debug file is fetched from where DEBUGINFOD_URLS points" {
	split_by_build_id 'server/buildid/%s%s/debuginfo'
	DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/cache \
		measure --func tick ./bare <<<"call 10"
	holds 'fn("tick") | all_returned(10)'
}

@test "a debug file of another build is not believed" {
	needs_root
	objcopy --only-keep-debug "$TARGETS/mirror" bare.debug
	objcopy --strip-all --add-gnu-debuglink=bare.debug "$TARGETS/mirror" bare
	objcopy --only-keep-debug "$TARGETS/workers" bare.debug
	pmbpf --func work ./bare </dev/null
	exits 125
	matches "$stderr" 'no function|stripped'
}

@test "--func-file takes comments, blank lines, spaces, CRLF, a BOM and no final newline" {
	printf '\xef\xbb\xbfgeometry::twice\r\n# shapes\r\n\r\n  geometry::area(int, int)  # two\r\n\t%s' \
		geometry::Box::volume >names
	measure --func-file names "$TARGETS/shapes"
	holds 'called | map(.calls) | sort == [2, 4, 8, 16]'
}

@test "a --func-file that cannot be read is an error" {
	pmbpf --func-file missing.txt "$TARGETS/shapes"
	exits 125
	matches "$stderr" missing.txt
}

SOURCES=$E2E/../fixtures/names

@test "functions that a linker folded name each other, and aliases do not" {
	for linker in gold lld; do
		gcc -O1 -g -ffunction-sections -fuse-ld=$linker -Wl,--icf=all -o prog "$SOURCES/folded.c"
		measure -f apples -f left -f strong ./prog
		holds 'fn("apples") | .calls == 2 and .folded_with == ["pears"] and (.may_be_alias | not)' \
			'fn("left").folded_with == ["right"] and fn("strong").folded_with == null'
		says 'apples was folded with pears'
	done
	pmbpf report "$PROFILE"
	matches "$output" 'apples \(folded\)'
}

@test "without debug information, names at one address are said to be doubtful" {
	gcc -O1 -ffunction-sections -fuse-ld=lld -Wl,--icf=all -o prog "$SOURCES/folded.c"
	measure -f apples -f real ./prog
	holds 'fn("apples") | .folded_with == ["pears"] and .may_be_alias' \
		'fn("real").folded_with == ["strong"]'
}

@test "functions that the compiler folded name each other, and a wrapper is not among them" {
	gcc -O2 -g -o prog "$SOURCES/folded.c"
	measure -f left -f first -f second -f real -f wrapper ./prog
	holds '[.functions[] | select(.folded_with) | [.name, .folded_with[]]] | sort ==
		[["first", "second"], ["left", "right"], ["second", "first"]]'
	says 'second was folded into first'
}

@test "a coroutine's body is a row of its own, also in diff, and a constructor is not folded" {
	g++ -std=c++20 -g -o gcc "$SOURCES/coroutine.cc"
	measure -f 'Box::crunch(int)' -f Box::Box ./gcc
	holds 'fn("Box::crunch(int)").calls == 1 and fn("Box::crunch(int) [clone .actor]").calls == 5' \
		'fn("Box::Box()").folded_with == null'
	says 'coroutine.*own.*actor'
	clang++ -std=c++20 -g -o clang "$SOURCES/coroutine.cc"
	measure -f Box::crunch ./clang
	holds 'fn("Box::crunch(int) [clone .resume]").calls == 4'
	says 'coroutine.*own.*resume'
	pmbpf diff --format json "$PROFILE" "$PROFILE"
	equal "$(jq -c '[.functions[].new.calls] | sort' <<<"$output")" '[1,4]'
}

@test "an async function's body is a row of its own, and a closure is not" {
	rustc --edition 2021 -g "$SOURCES/polled.rs"
	measure -f polled::crunch -f polled::plain ./polled
	holds '[.functions[].calls] | sort == [1, 1, 5]'
	says 'async function is in its body'
	strip --strip-debug polled
	measure -f polled::crunch ./polled
	holds '[.functions[].calls] | sort == [1, 5]'
	says 'may be the body'
}

@test "Fortran's procedures are selected by their source names, in any case" {
	gfortran -g -o prog "$SOURCES/procedures.f90"
	measure -f Physics::EVOLVE -f evolve::Inner -f RELAX ./prog
	holds '[.functions[] | [.calls, .name]] | sort == [[1, "physics::evolve"], [2, "inner"], [3, "relax_"]]'
	pmbpf -f other::evolve ./prog
	exits 125
	strip --strip-debug prog
	measure -f 'evol*' -f INNER -f relax ./prog
	holds '[.functions[].calls] | sort == [1, 2, 3]'
}

@test "long names are suggested and listed in a line, read differently, and can be pasted" {
	local name shown=()
	g++ -DPAD="Pad$(printf %0900d 0)" -shared -fPIC -nostdlib -o long -xc++ - <<-'EOF'
		struct PAD; struct Apple; struct Orange;
		namespace store { template <class, class> struct Log { void flush(PAD *) {} }; }
		template struct store::Log<PAD, Apple>;
		template struct store::Log<PAD, Orange>;
	EOF
	pmbpf list --func flsuh long
	exits 125
	((${#stderr} < 200))
	mapfile -t shown < <(grep -o "'store[^']*'" <<<"$stderr" | tr -d "'")
	attempt script -qec "unset COLUMNS; stty cols 80; '$PMBPF' list --func '*flush' long" /dev/null </dev/null
	lacks "$(tr -d '\r' <<<"$output" | grep -v ^/)" '.{81}'
	mapfile -t -O 2 shown < <(grep -o '[^ ]*flush(..)' <<<"$output")
	equal "${#shown[@]}" 4
	for name in "${shown[@]}"; do
		pmbpf list --names --func "$name" long
		equal "$output" "$(nm -C long | grep "$(grep -Eo 'Apple|Orange' <<<"$name")" | cut -c20-)"
	done
}
