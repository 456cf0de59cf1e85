#!/usr/bin/env bats
# Displaced instructions against the originals, on random registers.

load common

@test "each kind of displaced instruction does what it did, and its hook sees what it would" {
	in_guest '/targets/windows-displace /targets/windows-shapes 1 1000 6 >/out/profile.json'
	exits 0
	holds '.windows > 50 and .hits > 300'
}

@test "so do the instructions of the C library" {
	in_guest '/targets/windows-displace /lib/libc.so.6 1 20 2 >/out/profile.json'
	exits 0
	holds '.windows > 200 and .hits >= .windows'
}
