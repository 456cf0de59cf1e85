#!/usr/bin/env bats
# Under sudo, which says who ran it in the environment.
# shellcheck disable=SC2154 # set by bats

load common

# The folders that bats makes are closed to other users.
setup() {
	needs_root
	unset DEBUGINFOD_URLS NO_COLOR SUDO_UID
	FOLDER=$(mktemp -d /tmp/pmbpf-test-XXXXXX)
	cd "$FOLDER" || return
	chown nobody .
	chmod 755 .
	mkdir -m 700 closed
	cp "$TARGETS/obey" .
	PROFILE=$PWD/profile.json
	BY_NOBODY=(env SUDO_UID="$(id -u nobody)" SUDO_GID="$(id -g nobody)" HOME=/root)
	AS_NOBODY=(setpriv --reuid "$(id -u nobody)" --regid "$(id -g nobody)" --clear-groups)
}

teardown() {
	BATS_TEST_TMPDIR=${FOLDER-} end_background
	rm -rf "${FOLDER-}"
}

as_if_by_nobody() {
	attempt "${BY_NOBODY[@]}" "$PMBPF" "$@"
}

is_refused() {
	exits 125
	matches "$stderr" --keep-root
}

# Makes `bare`, whose names are in a file that only root may read.
hide_names() {
	objcopy --only-keep-debug obey bare.debug
	objcopy --strip-all --add-gnu-debuglink=bare.debug obey bare
	chmod 600 bare.debug
}

@test "the program runs as the user who ran sudo, and the report is theirs" {
	as_if_by_nobody -o "$PROFILE" --func libc:getuid id
	exits 0
	equal "$output" "$(id nobody)"
	equal "$(stat -c %u:%g "$PROFILE")" "$(id -u nobody):$(id -g nobody)"
	holds 'all_calls > 0'
	as_if_by_nobody report -o report.html "$PROFILE"
	as_if_by_nobody diff -o diff.md "$PROFILE" "$PROFILE"
	equal "$(stat -c %U report.html diff.md)" $'nobody\nnobody'
}

@test "the program has that user's home, and none of root's capabilities" {
	as_if_by_nobody --func libc:read grep -hazoP '^HOME=.*|CapPrm:\t0+\n' /proc/self/{environ,status}
	matches "$output" "HOME=$(getent passwd nobody | cut -d: -f6)" CapPrm
}

@test "--keep-root keeps the program and the report root's" {
	as_if_by_nobody --keep-root -o "$PROFILE" --func libc:getuid id -u
	equal "$output" 0
	equal "$(stat -c %u "$PROFILE")" 0
}

@test "a program that only root may run points to --keep-root" {
	install -m 700 "$TARGETS/obey" obey
	as_if_by_nobody --func tick ./obey
	exits 126
	says --keep-root
}

@test "-o writes nowhere that the user could not, also not through a link or by root's group" {
	mkdir -m 775 shared
	echo precious | tee closed/file >for-group
	chmod 660 for-group
	ln -s closed/file to-file.json
	ln -s shared to-folder
	ln -s shared/dangling dangling.json
	local path
	for path in to-file.json to-folder/new.json dangling.json for-group; do
		attempt setpriv --groups 0 "${BY_NOBODY[@]}" "$PMBPF" -o "$path" --func tick ./obey </dev/null
		is_refused
	done
	equal "$(cat closed/file for-group && ls -A shared)" $'precious\nprecious'
}

@test "a file that only root may read is refused, and so is a look at whether it exists" {
	measure --func tick ./obey </dev/null
	mv "$PROFILE" closed/there
	local command there
	for command in report list 'list ./obey --func-file' '--func tick -d 1ms --cgroup'; do
		# shellcheck disable=SC2086 # several words
		as_if_by_nobody $command "$PWD/closed/there"
		is_refused
		there=$stderr
		# shellcheck disable=SC2086
		as_if_by_nobody $command "$PWD/closed/not-there"
		equal "${stderr//not-there/there}" "$there"
	done
	as_if_by_nobody report closed/there --keep-root
	exits 0
}

@test "--keep-root counts for a list of functions before it, and an inherited pipe needs none" {
	echo tick >closed/list
	as_if_by_nobody list --names --func-file closed/list --keep-root ./obey
	equal "$output" tick
	as_if_by_nobody list --names --func-file <(echo nap) ./obey
	equal "$output" nap
}

@test "programs, interpreters, libraries and debug files are searched for as the user" {
	cp obey closed/hidden
	cp "$TARGETS/libstride.so" closed
	echo "#!$PWD/closed/hidden" >script
	chmod +x script
	as_if_by_nobody --func tick ./script
	is_refused
	run -127 "${BY_NOBODY[@]}" PATH="$PWD/closed" "$PMBPF" --func tick hidden
	matches "$output" 'not found.*--keep-root'
	gcc -o needs -x c - -Lclosed -Wl,--no-as-needed,-rpath,"$PWD/closed" -lstride <<<'int main() {}'
	as_if_by_nobody list --func stride ./needs
	is_refused
	hide_names
	as_if_by_nobody list --func tick ./bare
	is_refused
	as_if_by_nobody list --keep-root --func tick ./bare
	exits 0
}

@test "a process of root's is measured through its own files, however closed they are" {
	hide_names
	mv bare bare.debug closed
	start_target closed/bare
	as_if_by_nobody -p "$target_pid" --func tick -d 1ms -o "$PROFILE"
	exits 0
	holds 'fn("tick").calls == 0'
}

@test "a process of another user's gives no way into root's debug files" {
	hide_names
	start_target "${AS_NOBODY[@]}" ./bare
	as_if_by_nobody list --func tick -p "$target_pid"
	is_refused
}

@test "the system's debug folder is read even where only root may" {
	local id
	id=$(readelf -n obey | sed -n 's/.*Build ID: //p')
	install -d -m 700 lib/debug
	mkdir -p "lib/debug/.build-id/${id:0:2}"
	objcopy --only-keep-debug obey "lib/debug/.build-id/${id:0:2}/${id:2}.debug"
	strip -o bare obey
	# shellcheck disable=SC2016 # for the other shell
	attempt unshare --mount sh -c 'mount -t overlay -o "lowerdir=$PWD/lib:/usr/lib" none /usr/lib || exit 77
		exec "$@"' - "${BY_NOBODY[@]}" "$PMBPF" list --names --func tick ./bare
	((status != 77)) || skip "this kernel cannot overlay /usr/lib"
	equal "$output" tick
}

@test "debuginfod's cache is the user's" {
	local id
	id=$(readelf -n obey | sed -n 's/.*Build ID: //p')
	mkdir -p "server/buildid/$id"
	objcopy --only-keep-debug obey "server/buildid/$id/debuginfo"
	strip -o bare obey
	export DEBUGINFOD_URLS=file://$PWD/server
	DEBUGINFOD_CACHE_PATH=$PWD/closed/cache as_if_by_nobody list --func tick ./bare
	is_refused
	equal "$(ls -A closed)" ""
	DEBUGINFOD_CACHE_PATH=$PWD/cache as_if_by_nobody list --names --func tick ./bare
	equal "$output" tick
	equal "$(find cache ! -user nobody)" ""
}

@test "the terminal's description is read as the user" {
	printf 'private|private,\n\tuse=xterm,\n' | tic -o closed -
	run script -qec "$(printf '%q ' "${BY_NOBODY[@]}" TERM=private TERMINFO="$PWD/closed" \
		"$PMBPF" --live --func tick -d 1ms ./obey-missing)" /dev/null </dev/null
	matches "$output" 'does not know the terminal'
}

@test "a symbol file is read with that user's rights" {
	hide_names
	as_if_by_nobody list --symbols bare.debug bare
	is_refused
}
