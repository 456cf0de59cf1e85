# For the patch engine's tests without root.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and common.bash sets the others

# as_nobody [TARGET...]: goes to a folder that the user nobody can use, with these programs too.
as_nobody() {
	needs_root
	FOLDER=$(mktemp -d /tmp/pmbpf-test-XXXXXX)
	cp "$PMBPF" "$TARGETS"/{obey,family,libstride.so} "${@/#/$TARGETS/}" "$FOLDER"
	chown nobody "$FOLDER"
	cd "$FOLDER" || return
	PROFILE=$FOLDER/profile.json
	NOBODY=(setpriv --reuid "$(id -u nobody)" --regid "$(id -g nobody)" --clear-groups)
}

teardown() {
	BATS_TEST_TMPDIR=${FOLDER:-$BATS_TEST_TMPDIR} end_background
	rm -rf "${FOLDER-}"
}
