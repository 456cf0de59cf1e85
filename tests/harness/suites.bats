#!/usr/bin/env bats
# That no suite, and no file of tests, can be left out without a failure.
# shellcheck disable=SC2154 # bats sets variables

load ../e2e/assert

TESTS=$(realpath "$BATS_TEST_DIRNAME/..")

# A tree with the real runner, and stand-ins for what it runs.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir -p tests/{unit,page,cases/{common,one,two}} build/unit bin
	cp "$TESTS"/{run,suite.bash,tally,expected-skips} tests
	touch tests/unit/core_a.c
	stand_in tests/cases/run 'echo ok one; echo ok two'
	local program
	for program in build/unit/core_a bin/bats bin/python3; do
		stand_in "$program" 'echo 1..1; echo ok 1 a'
	done
}

# stand_in FILE SCRIPT
stand_in() {
	printf '#!/bin/sh\n%s\n' "$2" >"$1"
	chmod +x "$1"
}

runs() {
	PATH=$PWD/bin:$PATH BUILD=build CLANGS=clang-1 run tests/run "$@"
}

# fails_with REGEX SUITE...: it is the one failure.
fails_with() {
	runs "${@:2}"
	exits 1
	matches "${lines[-1]}" ' 1 failed$'
	matches "${lines[-2]}" "$1"
}

@test "suites that keep to their plans pass" {
	runs unit e2e cases page harness package clangs
	exits 0
	equal "${lines[-1]}" '10 passed, 0 failed'
}

@test "runs that share their suites leave out those that are taken" {
	mkdir -p taken/cases
	TAKEN=taken runs
	equal "$status: ${lines[-1]}" '0: 6 passed, 0 failed'
	equal "$(cd taken && echo *)" 'cases chromium e2e firefox harness manual unit'
}

@test "a skip fails in every suite" {
	local program
	for program in build/unit/core_a bin/bats bin/python3; do
		stand_in "$program" 'echo 1..1; echo "ok 1 a # skip no tool"'
	done
	stand_in tests/cases/run 'echo "ok one # skip no tool"; echo "ok two # skip no tool"'
	runs unit e2e cases page harness package clangs
	exits 1
	equal "${lines[-1]}" '0 passed, 10 failed'
}

@test "a suite that runs no test fails, though the others pass" {
	stand_in bin/bats 'echo 1..0'
	fails_with 'tests/e2e ran no test' unit e2e cases
	stand_in build/unit/core_a true
	fails_with 'core_a ran no test' unit cases
}

@test "a suite that stops short of its plan fails, whatever follows it" {
	stand_in bin/bats 'echo 1..2; echo ok 1 a'
	fails_with '1 planned tests did not run in .*tests/e2e' e2e cases
	stand_in tests/cases/run 'echo ok one'
	fails_with '1 planned tests did not run in cases' cases page
}

@test "a suite without a plan fails" {
	stand_in bin/python3 'echo ok a'
	fails_with 'did not say how many tests' unit firefox
}

@test "a suite that is missing, or ends badly after its last test, fails" {
	stand_in build/unit/core_a 'echo 1..1; echo ok 1 a; printf "a leak"; exit 23'
	fails_with 'core_a ended with status 23' unit page
	matches "$output" '^a leak$'
	rm build/unit/core_a
	fails_with 'core_a ended with status 127' unit page
}

@test "a suite whose end is never seen fails" {
	run tests/tally <<<$'# suite begins: a guest\n1..1\nok 1 a'
	exits 1
	equal "${lines[-2]}" 'not ok a guest ended with status unknown'
}

# Two guests, whose emulator and console are stand-ins too.
runs_guests() {
	mkdir -p tests/vm
	cp "$TESTS/vm/run" tests/vm
	printf '%s | amd64 | 6.1 | gcc-O2 | %s | | |\n' first threads second "$1" >tests/vm/guests
	touch tests/vm/cases tests/cases/case.bash
	echo 'await_line() { true; }' >tests/vm/serial.bash
	stand_in tests/vm/initramfs true
	stand_in bin/qemu-system-x86_64 true
	PATH=$PWD/bin:$PATH BUILD=build run bash -c 'tests/vm/run | tests/tally'
}

@test "a guest fails if one of its checks runs no test, or if its run is cut short" {
	runs_guests paths
	equal "$status: ${lines[-1]}" '0: 2 passed, 0 failed'
	runs_guests 'cases paths'
	equal "$status: ${lines[-2]}" '1: not ok second: run_cases uprobe ran no test'
	stand_in bin/bats 'case $* in *paths*) exit 1 ;; esac; echo 1..1; echo ok 1 a'
	runs_guests paths
	exits 1
	matches "${lines[-2]}" 'second: .*paths.bats ended with status 1'
	# shellcheck disable=SC2016 # for the stand-in
	stand_in bin/mkfifo 'case $1 in *second*) kill -KILL $PPID ;; esac'
	runs_guests threads
	equal "$status: ${lines[-2]}" '1: not ok second: ended with status 137'
}

# crashes_once BYTE: the second guest's first run dies of a breakpoint, with that byte in its place.
crashes_once() {
	stand_in bin/bats "echo 1..1; echo ok 1 a; case \$* in *paths*) mkdir crashed 2>/dev/null &&
		printf 'Oops: int3: 0000 [#1]\nCode: 00 $1 <1f> 44\n' >>\$GUEST/serial.out ;; esac; true"
	runs_guests paths
	rmdir crashed
}

@test "a guest runs again only if it died of a breakpoint that is not in its memory" {
	crashes_once 0f
	equal "$status: ${lines[-1]}" '0: 2 passed, 0 failed'
	matches "$output" 'second runs again'
	crashes_once cc
	equal "$status: ${lines[-2]}" '1: not ok second: the kernel survives'
}

@test "every bats file is in a suite, and the guests name only checks and cases that exist" {
	local name
	cd "$TESTS"
	equal "$(find . -name '*.bats' | grep -vE '^\./(e2e|harness|package|vm)/[^/]*$' | sort)" \
		"$(grep -o '/clangs/[a-z-]*\.bats' run | sed 's/^/./' | sort)"
	equal "$(awk -F '|' '/^[a-z]/ { print $5, $6 }' vm/guests | xargs -n 1 | grep -v 'cases$' | sort -u)" \
		"$(basename -s .bats vm/*.bats | sort)"
	while read -r name; do
		[[ -e cases/$name/case.json ]] || fail "there is no case named $name"
	done <vm/cases
}

@test "at most one case in ten has a function that the patch engine leaves to uprobes" {
	jq -es '10 * (map(select(.keeps_uprobes)) | length) <= length' "$TESTS"/cases/*/case.json
}

@test "no test of the page hides another of its name" {
	cd "$TESTS/page"
	equal "$(grep -ho '^def test_\w*' test_*.py | sort | uniq -d)" ''
}
