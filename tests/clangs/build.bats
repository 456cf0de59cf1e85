#!/usr/bin/env bats
# What make does when CLANG changes.
# shellcheck disable=SC2154 # the helpers set variables

load ../e2e/common

# compiles_with CLANG: makes the smaller BPF object, with make's commands in $output.
compiles_with() {
	attempt make --no-silent -C "$BATS_TEST_DIRNAME/../.." BUILD="$PWD" CLANG="$1" "$PWD/sample.skel.h"
	exits 0
}

@test "another CLANG compiles the BPF programs again, and the same one does not" {
	local clang
	for clang in clang $CLANGS; do
		compiles_with "$clang"
		matches "$(strings sample.debug.o)" "clang version $("$clang" -dumpversion)"
		[[ sample.debug.o -ot sample.skel.h ]]
	done
	compiles_with "$clang"
	lacks "$output" 'sample\.bpf'
}
