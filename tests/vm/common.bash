# Runs pmbpf in the guest that ./run has booted, for the assertions of the end-to-end tests.
# shellcheck disable=SC2034 # the assertions use these variables

load ../e2e/assert
load serial

# in_guest SCRIPT: like bats's `run`. Its pmbpf is the one that $WITH_CLANG built, if that is set.
in_guest() {
	local out=$BATS_TEST_TMPDIR/out
	rm -rf "$out"
	guest_shell "$out" "${WITH_CLANG:+PATH=/clangs/$WITH_CLANG:\$PATH; }$1"
	status=$(<"$out/status") output=$(<"$out/stdout") stderr=$(<"$out/stderr")
	PROFILE=$out/profile.json
}

# measure ARGUMENT...: a run that succeeds, and leaves a final profile that adds up.
measure() {
	in_guest "pmbpf -o /out/profile.json ${*@Q}"
	exits 0
	holds '.final and all(.functions[]; adds_up)'
}

# guest_script COMMANDS: saves them as /tmp/script, for an ordinary dynamically linked shell.
guest_script() {
	in_guest "printf '#!/bin/dash\n%s\n' ${1@Q} >/tmp/script && chmod +x /tmp/script"
	exits 0
}

# executes FUNCTION COUNT: each of its 20 calls took exactly that many instructions.
executes() {
	holds "fn(\"$1\") | all_returned(20) and (instructions | exactly($2))"
}
