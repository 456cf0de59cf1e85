#!/usr/bin/env bats
# Waits on this kernel and CPU: older kernels copy a stack as its wait begins.
# shellcheck disable=SC2016,SC2154 # the guest expands these, and the helpers set variables

load common
load ../e2e/off-cpu

@test "--off-cpu finds the shares of a lock, a pipe and a sleep" {
	in_guest "pmbpf sample --off-cpu --no-lines -F 100 -o /out/profile.json waiting turns 20000 30"
	exits 0
	finds_shares "$output"
}

@test "--off-cpu --all finds the stacks of threads that never wake" {
	in_guest 'mkfifo /tmp/stuck; waiting stuck >/tmp/stuck & stuck=$!
		read answer </tmp/stuck; usleep 300000
		pmbpf sample --off-cpu --no-lines -F 100 --all -d 2 -o /out/profile.json
		status=$?; kill $stuck; rm /tmp/stuck; exit $status'
	exits 0
	finds_the_stuck
}
