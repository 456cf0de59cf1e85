#!/usr/bin/env bats
# Under sudo, which says who ran it in the environment.
# shellcheck disable=SC2154 # set by bats

load common

as_if_by_nobody() {
	needs_root
	attempt env SUDO_UID="$(id -u nobody)" SUDO_GID="$(id -g nobody)" HOME=/root "$PMBPF" "$@"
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
