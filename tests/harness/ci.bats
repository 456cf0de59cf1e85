#!/usr/bin/env bats
# That .ci/run runs each check once, and fails if one does.
# shellcheck disable=SC2154 # bats sets variables

load ../e2e/assert

# A tree with the real script, and a make that only notes its target and its folder, as does the runner
# of suites. The target named $LATE waits until the packages' tests have begun, and $BROKEN fails.
setup() {
	cd "$BATS_TEST_TMPDIR" || return
	mkdir -p .ci scripts bin tests build/{user,library,clangs}
	touch build/{clang.version,a.o,a.h}
	cp "$BATS_TEST_DIRNAME/../../.ci/run" .ci
	ln -s /bin/true scripts/install-packages
	ln -s /bin/false bin/micromamba
	cat >bin/make <<-'END'
		#!/bin/sh
		[ "$1" != -s ] || { [ "$BROKEN" != all ]; exit; }
		[ "$1" != "$LATE" ] || timeout 20 sh -c 'until grep -qs test-package made; do sleep 0.1; done'
		[ "$1" != test ] || (cd "$TAKEN" && mkdir $SUITES_FIRST)
		[ "$1" != test-vm ] || timeout 20 sh -c 'until grep -qs "^test " made; do sleep 0.1; done'
		echo "$1 ${BUILD:-build}" >>made
		[ "$1" != "$BROKEN" ] && echo '1 passed, 0 failed'
	END
	chmod +x bin/make
	ln -s ../bin/make tests/run
	export SUITES_FIRST='e2e cases manual chromium firefox unit harness'
}

runs() {
	rm -f made
	PATH=$PWD/bin:$PATH run env -u BUILD "$@" .ci/run
}

@test "each check runs once and in its own folder, whichever side is free first" {
	local late
	for late in test-clangs test-vm; do
		runs LATE=$late
		equal "$status: ${lines[-1]}" '0: 6 passed, 0 failed'
		equal "$(sort made)" "$(printf '%s\n' {lint,fuzz}' build/idle' 'test-vm build/aside' \
			test{,-clangs,-package}' build' | sort)"
		equal "$(grep -oE "^(test-package|$late) " made | xargs)" "test-package $late"
	done
}

@test "suites that make test has not come to are run by the other side" {
	runs SUITES_FIRST='e2e cases manual chromium firefox' BROKEN=unit
	equal "$status: ${lines[-1]}" '1: 7 passed, 1 failed'
	equal "$(grep -vE '^(test|lint|fuzz)' made | xargs)" 'harness build unit build'
}

@test "a check that fails on either side fails the run" {
	local late
	for late in test-clangs test-vm; do
		runs LATE=$late BROKEN=test-package
		equal "$status: ${lines[-1]}" '1: 5 passed, 1 failed'
	done
	runs BROKEN=lint
	equal "$status: ${lines[-1]}" '1: 5 passed, 1 failed'
}

@test "the checks start from one build, and still run if it fails" {
	runs BROKEN=all
	equal "${lines[-1]}" '6 passed, 0 failed'
	[[ ! -e build/aside/a.o ]]
	runs
	[[ -e build/aside/a.o ]]
}
