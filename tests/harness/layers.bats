#!/usr/bin/env bats
# scripts/check-layers, on small trees.
# shellcheck disable=SC2154 # bats sets variables

load ../e2e/assert

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	write core/log.h 'void say(void);'
	write core/log.c '#include "core/log.h"' 'void say(void) {}'
}

# write FILE LINE...
write() {
	mkdir -p "user/${1%/*}"
	printf '%s\n' "${@:2}" >"user/$1"
}

# finds LINE...: on the tree as built, the check prints just these, and fails if there are any.
finds() {
	local source object
	while read -r source; do
		object=build/${source%.c}.o
		[[ $source != user/lib/* ]] || object=build/library/${source%.c}.o
		mkdir -p "${object%/*}"
		cc -Iuser -c -o "$object" "$source"
	done < <(find user -name '*.c')
	run "$BATS_TEST_DIRNAME/../../scripts/check-layers" build
	equal "$output" "$(printf '%s\n' "$@")"
	exits $(($# > 0))
}

@test "a tree whose includes and calls all point down passes" {
	write symbols/elf/file.h '#include <gelf.h>' '#include "core/log.h"'
	write code/decode.h '#include <elf.h>' '#include "symbols/elf/file.h"'
	write engine/new/maps.h '#include <bpf/bpf.h>' '#include "code/decode.h"'
	write run/loop.c '#include "core/log.h"' 'void loop(void) { say(); }'
	write cli/main.c 'void loop(void);' 'int main(void) { loop(); }'
	finds
}

@test "an include that points the wrong way fails, however it is spelled" {
	write symbols/elf/file.h
	write report/a.h '#include "symbols/elf/file.h"'
	write report/b.h '# include "../symbols/elf/file.h"'
	write report/c.h '#include <symbols/elf/file.h>'
	finds "user/report/"{a,b,c}".h includes user/symbols/elf/file.h, but report may not use symbols/elf"
}

@test "a call that points the wrong way fails, though no header declares it" {
	write run/loop.c 'void loop(void) {}'
	write policy/budget.c 'void loop(void);' 'void decide(void) { loop(); }'
	finds 'user/policy/budget.c calls user/run/loop.c (loop), but policy may not use run'
}

@test "only the table of engines may name an engine" {
	write engine/engine.h
	write engine/one/one.h '#include "engine/engine.h"' 'extern int one;'
	write engine/one/one.c '#include "engine/one/one.h"' 'int one;'
	write engine/engines.c '#include "engine/one/one.h"' 'int *engines[] = {&one};'
	finds
	write engine/two/two.h '#include "engine/one/one.h"'
	write run/loop.h '#include "engine/one/one.h"'
	write engine/shared.c 'extern int one;' 'int *first = &one;'
	finds 'user/engine/two/two.h includes user/engine/one/one.h, but engine/two may not use engine/one' \
		'user/run/loop.h includes user/engine/one/one.h, but run may not use engine/one' \
		'user/engine/shared.c calls user/engine/one/one.c (one), but engine may not use engine/one'
}

@test "a cycle of includes fails, with a source and its header as one module" {
	write code/a.h '#include "core/log.h"'
	write code/a.c '#include "code/a.h"' '#include "code/b.h"' 'int a;'
	write code/b.h '#include "code/a.h"'
	write code/outside.h '#include "code/a.h"'
	finds 'a cycle of includes:' '    user/code/a.c -> user/code/b: b.h' \
		'    user/code/b.h -> user/code/a: a.h'
}

@test "a cycle of folders fails, though no module is in one" {
	write profile/low.h
	write profile/high.h '#include "report/format.h"'
	write report/format.h '#include "profile/low.h"'
	finds 'user/profile/high.h includes user/report/format.h, but profile may not use report' \
		'a cycle of folders:' '    user/profile/high.h -> user/report: format.h' \
		'    user/report/format.h -> user/profile: low.h'
}

@test "a cycle of calls and references to data fails, and its symbols are named" {
	write code/a.c 'void b(void), say(void);' 'int count;' 'void a(void) { b(); say(); }'
	write code/b.c 'void c(void);' 'void b(void) { c(); }'
	write code/c.c 'extern int count;' 'void c(void) { count++; }'
	finds 'a cycle of calls:' '    user/code/a.c -> user/code/b.c: b' \
		'    user/code/b.c -> user/code/c.c: c' '    user/code/c.c -> user/code/a.c: count'
}

@test "the library may define for itself a name that the command has too" {
	write core/array.c 'void say(void);' 'void grow(void) { say(); }'
	write lib/quiet.c 'void grow(void);' 'void say(void) {}' 'void begin(void) { grow(); }'
	finds
}

@test "the headers of libbpf, libelf and libdw fail outside their folders" {
	write code/a.h '#include <elfutils/libdw.h>'
	write engine/b.h '#include <gelf.h>'
	write run/c.h '#include <bpf/libbpf.h>' '#include "uprobe.skel.h"'
	finds 'user/code/a.h includes elfutils/libdw.h, which is only for: symbols/*' \
		'user/engine/b.h includes gelf.h, which is only for: symbols/*' \
		'user/run/c.h includes '{bpf/libbpf.h,uprobe.skel.h}', which is only for: target engine engine/*'
}

@test "a folder that the table lacks fails" {
	write report/pdf/pdf.h
	finds 'user/report/pdf is not in the table of folders in scripts/check-layers'
}

@test "a source that was not built, or a tree without sources, fails" {
	run "$BATS_TEST_DIRNAME/../../scripts/check-layers" build
	exits 1
	matches "$output" 'user/core/log.o' 'make all'
	rm -r user
	run "$BATS_TEST_DIRNAME/../../scripts/check-layers" build
	exits 1
	matches "$output" 'no sources'
}
