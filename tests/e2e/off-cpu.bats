#!/usr/bin/env bats
# pmbpf sample --off-cpu. The program is tests/targets/waiting.c, built without frame pointers.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # the helpers set and read variables, as does jq

load common
load off-cpu

WAITING=$TARGETS/waiting

teardown() {
	end_background
	[[ ! -d ${cgroup-} ]] || eventually rmdir "$cgroup"
}

sample_waits() {
	needs_root
	pmbpf sample --off-cpu --no-lines -o "$PROFILE" "$@"
	exits 0
}

# attach_waits ARGUMENT...: as `attach`, with the process or cgroup among the arguments.
attach_waits() {
	env --default-signal "$PMBPF" sample --off-cpu --no-lines -i 100ms -o "$PROFILE" "$@" \
		</dev/null >>errors 2>&1 3>&- &
	pmbpf_pid=$!
	started+=($!)
	eventually has_dumped_or_ended
	[[ -s $PROFILE ]] || fail "pmbpf did not attach" "$(cat errors)"
}

is_asleep() {
	! grep -h '^State:' "/proc/$target_pid"/task/*/status | grep -qv sleeping
}

# start_stuck COMMAND...: sets $target_pid once it has said "ok", and all its threads are asleep.
start_stuck() {
	needs_root
	converse "$@"
	target_pid=$!
	answers ok
	eventually is_asleep
}

switches() {
	grep -h ctxt_switches "/proc/$target_pid"/task/*/status
}

# dump_has FILTER: for `eventually`, while dumps are being written.
dump_has() {
	[[ $(figure "include \"off-cpu\"; $1" 2>/dev/null) == true ]]
}

@test "threads that wait 50%, 30% and 20% on a lock, a pipe and a sleep have those shares" {
	sample_waits "$WAITING" shares 200
	finds_shares "$output"
	waits_hold "waited(\";on_lock;\") / $output.on_lock | between(0.95; 1.05)" \
		'waited(";on_lock;") >= 0.09e9 and waited(";on_pipe;") >= 0.05e9' \
		'.sampling | .event == "cpu-clock" and .tree.metrics == ["samples", "cpu-ns", "off-cpu-ns"]'
}

@test "vfork() waits for a child, and Java's sleep is no lock" {
	sample_waits "$WAITING" disguised 50
	waits_hold 'blocks_on("in_vfork"; "child")' 'blocks_on("JVM_Sleep"; "sleep")'
}

@test "short waits in a steady rhythm have the shares that the thread's own clocks give" {
	for without in '' sched-exit; do
		PMBPF_WITHOUT=$without sample_waits -F 2000 "$WAITING" turns 400 800
		finds_shares "$output"
	done
}

@test "a rare long wait among a flood of short ones is timed exactly" {
	for without in '' sched-exit; do
		PMBPF_WITHOUT=$without sample_waits "$WAITING" rare 2500
		waits_hold "waited(\";on_pipe;\") / $output.on_pipe | between(0.9; 1.1)"
	done
}

@test "waits that come faster than their stacks can be copied still add up" {
	sample_waits "$WAITING" crowd 100 200
	waits_hold "waited(\";in_crowd;on_sleep;\") / $output.on_sleep | between(0.9; 1.1)"
}

@test "a preempted thread is in the run queue, and its times add up, also if the hook misses switches" {
	for without in '' switch-ins; do
		PMBPF_WITHOUT=$without sample_waits "$WAITING" rivals 100
		waits_hold 'waited(";competes;.*\\[run queue\\];$") >= 0.1e9' \
			'.target.pid as $pid | ([timed_stacks[] | select(.task.tid == $pid) | .cpu_ns + .ns] | add)
				/ counted_ns | between(0.7; 1.1)'
	done
}

@test "time under a cgroup's exhausted quota has that reason, as far as the kernel counts it" {
	make_quota_cgroup
	sample_waits sh -c 'echo $$ >"$0/cgroup.procs" && exec "$1" rivals 15' "$cgroup" "$WAITING"
	waits_hold "waited(\"CPU quota\") | between(0.5 * $(throttled_ns); 2.1 * $(throttled_ns)) and . > 0"
}

@test "a process that never wakes has its stacks in each dump, and is not woken" {
	start_stuck "$WAITING" stuck
	local before
	before=$(switches)
	attach_waits -p "$target_pid"
	eventually dump_has '.elapsed_ns > 0.3e9'
	detach
	finds_the_stuck
	dumps_hold 'map(.elapsed_ns as $ns | [.sampling.tree.paths[][5]] | add / 5 / $ns)
		| length >= 2 and all(between(0.8; 1.2))'
	equal "$(switches)" "$before"
}

@test "a wait counts only while pmbpf does and since a reset, up to the thread's death" {
	start_stuck "$WAITING" stuck
	PMBPF_WITHOUT=sched-exit attach_waits --paused -p "$target_pid"
	waits_hold 'waited("") == 0'
	kill -USR1 "$pmbpf_pid"
	eventually dump_has 'waited("") > 0'
	kill -USR2 "$pmbpf_pid"
	eventually dump_has '.resets == 1'
	kill -USR1 "$pmbpf_pid"
	eventually dump_has .stopped
	kill -USR1 "$pmbpf_pid"
	eventually dump_has '(.stopped | not) and counted_ns > 0.2e9'
	kill -KILL "$target_pid"
	await_pmbpf
	waits_hold '.final and (waited(";polls;") / counted_ns | between(0.7; 1.05))' \
		'waited("^;\\[cut\\];") < 0.05 * waited("")'
}

@test "Go's threads have whole stacks in its runtime, in a system call and in C" {
	start_stuck "$TARGETS/waiting-go"
	sample_waits -p "$target_pid" -d 50ms
	waits_hold 'waited("^;runtime.goexit;.*main.inSyscall;.*\\[pipe\\];$") > 0' \
		'waited("^;runtime.goexit;.*main.inC;.*;pause_in_c[^;]*;pause;\\[signal\\];$") > 0' \
		'waited(";runtime.futexsleep;") > 0' 'waited("^;\\[cut\\];") < 0.01 * waited("")'
}

@test "children's waits are sampled only with --children, also after a second thread's exec" {
	sample_waits sh -c '"$0" shares 100; true' "$WAITING"
	waits_hold 'waited(";\\[child\\];$") > 0.04e9' 'all(timed_stacks[]; .task.process == "sh")'
	says --children
	sample_waits --children sh -c '"$0" execs 150; true' "$WAITING"
	finds_shares "$output"
}

@test "a cgroup's waits are those of sleepers that are moved in and of newcomers, and no others" {
	start_stuck "$WAITING" stuck
	local mount
	mount=$(findmnt -nft cgroup2 -o TARGET) || skip "cgroup2 is not mounted"
	cgroup=$(mktemp -d "$mount/pmbpf-test-XXXXXX") || skip "cannot make a cgroup"
	attach_waits --cgroup "$cgroup"
	waits_hold 'timed_stacks == []'
	echo "$target_pid" >"$cgroup/cgroup.procs"
	sh -c 'echo $$ >"$0/cgroup.procs" && exec "$1" shares 200' "$cgroup" "$WAITING"
	detach
	waits_hold 'waited(";deadlocks;") > 0' 'waited(";on_lock;.*\\[lock\\];$") >= 0.09e9' \
		'[timed_stacks[].task.pid] | unique | length == 2'
}

@test "without the rights for BPF, the program is not started, and the message says what is needed" {
	needs_root
	attempt setpriv --bounding-set=-bpf,-sys_admin "$PMBPF" sample --off-cpu touch started
	exits 125
	matches "$stderr" 'off the CPU.*sudo.*CAP_BPF'
	[[ ! -e started ]]
}
