#!/usr/bin/env bats
# --children probes the system's libraries for all processes, which only a guest can afford.
# shellcheck disable=SC2016 # the guest expands these

load common

@test "--children follows a shell's pipelines, subshells and background jobs" {
	guest_script 'echo call 1000 | obey; (family; true); echo call 9 | obey & wait'
	measure --children --func tick /tmp/script
	equal "$output" $'ok\nok'
	holds 'all_calls == 1450 and all(.functions[]; .returned == .calls)'
}

@test "--children measures a function of the C library in the children alone" {
	guest_script 'for i in 1 2 3; do echo nap 200 | obey; done'
	in_guest 'while usleep 200000; do echo nap 1 | obey >/dev/null; done & stranger=$!
		pmbpf --children --func libc:usleep -o /out/profile.json /tmp/script
		status=$?
		kill $stranger && exit $status'
	exits 0
	holds 'all_calls == 3'
}
