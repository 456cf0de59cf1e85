#!/usr/bin/env bats
# Counters belong to the thread, on each kernel.
# shellcheck disable=SC2016 # the guest expands these

load common

@test "8 threads each get their own CPU time, switches and faults" {
	measure -e context-switches,page-faults --func work workers 8 50
	holds 'fn("work") | all_returned(400)'
	agrees_with_workers cpu-ns
	agrees_with_workers context-switches
	agrees_with_workers page-faults
}

@test "a running process is attached to, and left as it was" {
	in_guest 'mkfifo /tmp/commands
		obey </tmp/commands & target=$!
		exec 3>/tmp/commands
		echo call 7 >&3
		until [ -s /out/stdout ]; do sleep 0.1; done
		pmbpf -i 0.5 --func tick -o /out/profile.json -p $target 3>&- & pmbpf=$!
		until [ -s /out/profile.json ]; do kill -0 $pmbpf || exit; sleep 0.1; done
		echo call 100 >&3
		until [ $(wc -l </out/stdout) = 2 ]; do sleep 0.1; done
		kill $pmbpf
		wait $pmbpf
		echo code >&3
		exec 3>&-
		wait $target'
	exits 0
	holds .final 'fn("tick") | all_returned(100)'
	equal "$output" $'ok\nok\nintact'
}
