#!/usr/bin/env bats
# tests/tally, which decides whether a suite has passed.
# shellcheck disable=SC2154 # bats sets variables

load ../e2e/assert

setup() {
	LIST=$BATS_TEST_TMPDIR/list
	printf '%s\n' '# A comment.' '' 'counts (all) cycles   | there is no PMU' '* | one CPU' >"$LIST"
}

# tallies STATUS TOTALS LINE...: those lines of TAP end so.
tallies() {
	run "$BATS_TEST_DIRNAME/../tally" ${LIST:+"$LIST"} < <(printf '%s\n' "${@:3}")
	equal "$status: ${lines[-1]}" "$1: $2"
}

@test "passes and failures are counted" {
	tallies 0 '2 passed, 0 failed' 1..2 'ok 1 a' 'ok 2 - b'
	tallies 1 '1 passed, 1 failed' 'ok a' 'not ok b'
}

@test "a run fails if it has no test, or fewer than it planned" {
	tallies 1 '0 passed, 1 failed' '# nothing'
	tallies 1 '1 passed, 1 failed' 1..3 'ok 1 a'
}

@test "a skip that is on the list passes" {
	tallies 0 '0 passed, 0 failed, 2 skipped' 'ok 1 counts (all) cycles # skip there is no PMU' \
		'ok migrates # SKIP one CPU'
}

@test "a skip that is not on the list fails, and is named among the failures" {
	tallies 1 '1 passed, 1 failed' 'ok 1 draws # skip no browser' 'ok 2 a'
	equal "${lines[-2]}" 'not ok draws # skip no browser (this skip is not expected)'
}

@test "the list excuses a skip only for that test and that reason" {
	tallies 1 '0 passed, 4 failed' 'ok counts (all) cycles # skip needs root' \
		'ok counts (all) cycles twice # skip there is no PMU' 'ok counts (all) cycles # skip' \
		'ok 4 # SKIP a_unit_test'
}

@test "an entry with a command excuses a skip only while that succeeds" {
	printf '%s\n' '* | an old kernel | echo 5.4 | grep ^5' '* | no PMU | echo 6.1 | grep ^5' >"$LIST"
	tallies 0 '0 passed, 0 failed, 2 skipped' 'ok a # skip an old kernel' 'ok b # skip an old kernel'
	tallies 1 '0 passed, 1 failed' 'ok a # skip no PMU'
}

@test "the list does not excuse a failure" {
	tallies 1 '0 passed, 1 failed' 'not ok counts (all) cycles # skip there is no PMU'
}

@test "without a list, every skip fails" {
	LIST='' tallies 1 '0 passed, 1 failed' 'ok migrates # skip one CPU'
}

@test "a list that is missing, or has an entry without a reason, fails" {
	LIST=$LIST.missing tallies 1 '1 passed, 1 failed' 'ok a'
	printf '%s\n' 'draws' 'draws | ' >"$LIST"
	tallies 1 '1 passed, 2 failed' 'ok a'
}

@test "each expected skip names a test that exists, and a reason that some test gives" {
	local name reason entries=0
	cd "$BATS_TEST_DIRNAME/.."
	while IFS='|' read -r name reason _; do
		entries=$((entries + 1))
		[[ $name == '*' ]] || grep -rqF --include='*.bats' "@test \"$name\"" . ||
			fail "no test is named: $name"
		# Some tests fill in the end of their reason.
		grep -rqF --exclude=expected-skips "$(cut -d ' ' -f 1-4 <<<"$reason")" . ||
			fail "no test says: $reason"
	done < <(sed -E '/^(#|$)/d; s/ +\| +/|/g' expected-skips)
	((entries > 0))
}
