#!/usr/bin/env bats
# --why: the stacks, waits, samples and callees of slow calls.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common
load why

teardown() {
	end_background
	[[ ! ${cgroup-} ]] || eventually rmdir "$cgroup"
}

@test "a mutex, a sleep, a pipe, a busy callee and a crowded CPU are each named, with their function" {
	measure --why --slower-than 30ms --func request "$TARGETS/causes" mutex sleep pipe busy crowd
	five_causes_are_named
}

@test "sockets, sets of files, children and page faults are told apart, also if the hook misses switches" {
	PMBPF_WITHOUT=switch-ins measure --why --func request \
		"$TARGETS/causes" socket poll select epoll latch child fault
	files_are_told_apart
	why_holds 'mostly("by_fault"; "page fault")'
}

@test "many short waits keep their reason, and those for a disk their function" {
	[[ $(stat -fc %T .) != tmpfs ]] || skip "the tests' folder is in memory"
	measure --why --slowest 2 -e context-switches --func request "$TARGETS/causes" disk echo
	why_holds 'call_by("by_disk") | waited("by_disk"; "disk") >= 0.5 * .["blocked-ns"]' \
		'call_by("by_echo") | ([.waits[].count] | add) >= .["context-switches"] - 5
		and total(.waits[] | select(.reason == "pipe")) >= 0.8 * .["blocked-ns"]'
}

@test "time under a cgroup's exhausted quota is not taken for a crowded CPU" {
	make_quota_cgroup
	QUOTA_PROCS=$cgroup/cgroup.procs measure --why --slowest 1 --func request "$TARGETS/causes" quota
	why_holds "call_by(\"by_quota\") | waited(\"by_quota\"; \"CPU quota\") | between(5e7; $(throttled_ns) * 1.05)"
}

@test "stacks are whole through signal stacks, untouched arrays and each kind of exit" {
	for exit in uretprobe return-site; do
		measure --why --exit "$exit" --slowest 3 --func request --func stage \
			"$TARGETS/causes" signal array stages
		odd_stacks_are_whole
		why_holds 'first(fn("request").slowest[] | select(.callees[0].calls == 50))
			| (.callees | length == 1 and .[0].name == "stage" and .[0]["wall-ns"] >= 6e7)
			and ([.waits[] | select(.reason == "sleep") | .count] == [5])'
	done
}

@test "a stack that is too deep says so, and a suspended coroutine and an unloaded library keep theirs" {
	LIBRARY=$TARGETS/causes-library.so measure --why --slowest 3 --func request \
		"$TARGETS/causes" depth coroutine library
	why_holds 'call_by("descend").waits[] | select(.reason == "sleep") | .stack[-2:] == ["descend", "[cut]"]' \
		'mostly("by_yield"; "suspended")' 'call_by("by_yield").stack[:2] == ["request", "coroutine"]' \
		'call_by("call_back").waits[] | select(.reason == "sleep") | .stack | from_main'
}

@test "a span has the waits and the direct callees between its points, as do the calls around it" {
	measure --why --slowest 2 --span 'by_stages,by_stages%return' --func request --func stage \
		"$TARGETS/causes" stages
	why_holds 'all(fn("request", "by_stages,by_stages%return").slowest[0];
		[.callees[] | .name, .calls] == ["stage", 50] and waited("stage"; "sleep") >= 0.8 * own_ns
		and (.stack | from_main))'
}

@test "a program that starts in the measured cgroup has its waits explained" {
	needs_root
	cgroup=$(mktemp -d "$(findmnt -nft cgroup2 -o TARGET)/pmbpf-test-XXXXXX")
	converse sh -c 'echo $$ >"$0/cgroup.procs" && echo joined && read -r _ && exec "$@"' \
		"$cgroup" "$TARGETS/causes" mutex pipe
	target_pid=$!
	answers joined
	"$PMBPF" --cgroup "$cgroup" -i 100ms -o "$PROFILE" --why --slower-than 30ms --func request \
		</dev/null >errors 2>&1 3>&- &
	pmbpf_pid=$!
	started+=($!)
	eventually has_dumped_or_ended
	tell go
	wait "$target_pid"
	kill -TERM "$pmbpf_pid"
	await_pmbpf
	why_holds 'mostly("by_mutex"; "lock")' 'mostly("by_pipe"; "pipe")' \
		'all(fn("request").slowest[]; .stack | from_main)'
}

@test "a child that has ended keeps its stacks, and a flood of kept calls leaves the slowest theirs" {
	measure --why --children --slower-than 1ns --slowest 20 --func request \
		"$TARGETS/causes-static" fork flood sleep
	why_holds 'mostly("by_sleep"; "sleep")' 'all(fn("request").slowest[]; .stack[-1] == "_start")'
}

@test "a goroutine's waits are named by what it was parked for" {
	measure --why --func main.request "$TARGETS/causes-go"
	why_holds 'mostly("main.bySleep"; "sleep")' 'mostly("main.byMutex"; "lock")' \
		'mostly("main.byChannel"; "channel")' 'mostly("main.byPipe"; "pipe")' \
		'mostly("main.bySocket"; "network")' 'mostly("main.bySyscall"; "sleep")' \
		'call_by("main.byClock") | total(.running[] | select(through("main.main"))) >= 0.8 * .["cpu-ns"]' \
		'all(.functions[0].slowest[]; .stack[:2] == ["main.request", "main.main"] and .stack[-1] != "[cut]")'
}
