#!/usr/bin/env bats
# pmbpf sample. The program is tests/targets/sampled.c, built without frame pointers.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # the helpers set and read variables, as does jq

load common
load sample

SAMPLED=$TARGETS/sampled
as_user=()

sample() {
	needs_root
	attempt "${as_user[@]}" "$PMBPF" sample -o "$PROFILE" "$@"
	exits 0
	stacks_hold '.final and .sampling.cut == samples(on("^;\\[cut\\];"))'
}

# attach_sampler ARGUMENT...: as `attach`, with the process or cgroup among the arguments.
attach_sampler() {
	env --default-signal "${as_user[@]}" "$PMBPF" sample -i 200ms -o "$PROFILE" "$@" </dev/null \
		>>errors 2>&1 3>&- &
	pmbpf_pid=$!
	started+=($!)
	eventually has_dumped_or_ended
	[[ -s $PROFILE ]] || fail "pmbpf did not attach" "$(cat errors)"
}

# due MILLISECONDS: the filter for samples, found or lost, that stand for that much CPU time.
due() {
	echo "samples + .sampling.lost | between($1 * 0.75; $1 * 1.5)"
}

# From here on, the helpers above run pmbpf as the user nobody, from a copy in this folder.
drop_rights() {
	needs_root
	(($(</proc/sys/kernel/perf_event_paranoid) <= 2)) ||
		skip "kernel.perf_event_paranoid lets only root sample"
	cp "$PMBPF" "$SAMPLED" .
	chmod a+x "$BATS_RUN_TMPDIR"
	chmod a+rwx .
	PMBPF=$PWD/pmbpf SAMPLED=$PWD/sampled
	as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
}

# descendants_did_their_work COUNT: that many processes have the samples of 150 ms, each once.
descendants_did_their_work() {
	stacks_hold 'reached("descendant"; ";main;breeds;descendant;")' \
		"[stacks[] | select(on(\";descendant;\"))] | group_by(.task.pid) | map(map(.samples) | add)
			| length == $1 and all(between(75; 225))"
}

# launch_listener SIGNAL ARGUMENT...: pmbpf leads a process group, and its program counts the signal.
launch_listener() {
	needs_root
	converse setsid "${as_user[@]}" "$PMBPF" sample -o "$PROFILE" "${@:2}" "$SAMPLED"
	pmbpf_pid=$!
	ask "listens $(kill -l "$1")"
	started+=("$(pgrep -P "$pmbpf_pid" -x sampled)")
}

# has_heard COUNT: that many signals have reached the program, and no more come.
has_heard() {
	ask "heard 200" "$1 ok"
}

group_signal_comes_once_after_the_report() {
	eventually grep -q 'measuring has ended' errors
	# Two signals in quick succession would merge.
	kill -STOP "$pmbpf_pid"
	kill "-$1" -- "-$pmbpf_pid"
	has_heard 1
	kill -CONT "$pmbpf_pid"
	has_heard 1
}

# Ends the input, and so the program.
hang_up() {
	exec {commands}>&-
	unset commands
	await_pmbpf
}

@test "three paths through libc get their 60, 30 and 10 percent, and the stacks reach main" {
	sample "$SAMPLED" split 2000
	finds_split "$output"
	stacks_hold 'share(on("^;_start;.*;main;")) >= 99' "$(due 2000)" \
		'.sampling | .frequency_hz == 997 and .tree.metrics ==
			["samples", if .event == "cycles" then "cycles" else "cpu-ns" end]'
}

@test "Debian's xz is unwound, and --func takes a nameless function by its sampled name" {
	local name
	head -c 600000 "$PMBPF" >input
	sample xz -k -T2 input
	xz -dc input.xz | cmp - input
	stacks_hold 'share(on("^;\\[cut\\]")) <= 3' \
		'share(on(";liblzma\\.so\\.5\\+0x[0-9a-f]+;liblzma")) > 50'
	name=$(sample_figure '[stacks[] | select(on("liblzma[^;]*;$"))] | max_by(.samples).last.name')
	[[ $name == liblzma.so.5+0x* ]] || skip "liblzma's debug file is installed"
	head -c 3000 input >short
	measure --func "$name" xz -k short
	holds "fn(\"$name\").calls > 0"
}

@test "time in system calls and page faults is under the function that caused it" {
	sample "$SAMPLED" reads 200 faults 200
	stacks_hold 'share(on(";main;reads;(__)?read;") and in_kernel) > 35' \
		'share(on(";main;faults;") and in_kernel) > 25' \
		'all(.sampling.tree.frames[] | select(.module == "[kernel]"); .address | IN(null, "0x0"))'
	grep -qm1 '^0*[1-9a-f].* T ' /proc/kallsyms || skip "the kernel hides its symbols"
	stacks_hold 'reached("vfs_read"; ";main;reads;")' \
		'samples(on(";main;faults;.*;handle_mm_fault;")) >= 20'
}

@test "stacks lead through the vDSO, a signal's frame and generated code" {
	sample "$SAMPLED" clocks 150 signals 150 generates 150
	stacks_hold 'samples(.last.module == "[vdso]" or in_kernel) >= 20' \
		'share(.last.module == "[vdso]"; on(";main;.*;clock_gettime;")) >= 97' \
		'reached("on_signal"; ";main;signals;.*;\\[signal\\];on_signal;")' \
		'reached("counts"; ";main;generates;\\[jit\\];counts;")'
}

@test "a deep stack is whole, and one deeper than the copy is counted as cut" {
	sample "$SAMPLED" descend 6
	stacks_hold 'reached("burn"; ";main;(descend;){6}burn;")'
	sample "$SAMPLED" descend 100
	stacks_hold 'reached("burn"; "^;\\[cut\\];(descend;)+burn;")'
	says 'deeper than the [0-9]+ KiB' 'without unwind tables'
}

@test "frame pointers lead on where the copy ends" {
	sample "$SAMPLED-pointers" descend 100
	stacks_hold 'reached("burn"; ";main;(descend;){100}burn;")'
}

@test "threads are told apart and named, and children are left out" {
	sample "$SAMPLED" threads 100 forks 300
	stacks_hold "$(due 300)" 'reached("burn"; "^;[^;[]+;[^;]+;in_thread;burn;")' \
		'.target.pid as $pid | [stacks[] | select(on(";burn;")).task] | unique
			| length == 3 and all(.pid == $pid and .process == "sampled" and .thread == "worker")'
	says 'child processes; --children samples those too'
	sample "$SAMPLED" threads 20
	holds 'all(.warnings[]; contains("--children") | not)'
}

@test "--children follows fork and exec, into programs that are replaced and deleted" {
	cp "$SAMPLED" one
	cp "$SAMPLED-pointers" two
	sample --children sh -c './one forks 150; mv two one; ./one nested 150; rm one'
	stacks_hold 'reached("forks"; ";main;forks;")' 'reached("nested"; ";main;nested;burn;")' \
		'[stacks[] | select(on(";burn;")).task | select(.process == "one").pid] | unique | length == 2'
}

@test "-p --children samples the children and grandchildren that ran already" {
	start_target "$SAMPLED"
	ask "breeds 3"
	attach_sampler -p "$target_pid" --children
	ask "releases 0"
	detach
	descendants_did_their_work 3
}

@test "beside probes too, -p --children samples the descendants that ran already" {
	cp "$SAMPLED" own
	start_target ./own
	ask "breeds 2"
	attach --children --sample --func descendant
	ask "releases 0"
	detach
	holds 'fn("descendant").calls == 2'
	descendants_did_their_work 2
}

@test "without --children, the user is told of the children that ran already" {
	start_target "$SAMPLED"
	ask "breeds 1"
	attach_sampler -p "$target_pid"
	ask "releases 0"
	detach
	stacks_hold 'samples(on(";descendant;")) == 0'
	says 'child processes; --children samples those too'
}

@test "a child that is named too is sampled once, and zombies are passed over" {
	drop_rights
	start_target "${as_user[@]}" "$SAMPLED"
	ask "breeds 2"
	local child
	child=$(pgrep -P "$target_pid")
	ask "zombies 300"
	attach_sampler -p "$target_pid,$child" --children
	kill "$target_pid"
	await_pmbpf
	exits 0
	descendants_did_their_work 2
	holds 'all(.warnings[]; test("descendant|process [0-9]") | not)'
}

@test "a descendant that may not be sampled is a warning, and the others are sampled" {
	local closed
	drop_rights
	start_target sh -c 'sleep 300 & exec "$@"' sh "${as_user[@]}" "$SAMPLED"
	closed=$(pgrep -P "$target_pid")
	started+=("$closed")
	ask "breeds 2"
	attach_sampler -p "$target_pid" --children
	kill "$target_pid"
	await_pmbpf
	exits 0
	descendants_did_their_work 2
	says "process $closed .*left out.*root"
}

@test "--children goes on until a launched program's last descendant ends" {
	sample --children "$SAMPLED" breeds 3
	descendants_did_their_work 3
	says 'the target has ended; measuring its children'
}

@test "--children goes on for a user without rights, and passes the program's status on" {
	drop_rights
	attempt "${as_user[@]}" "$PMBPF" sample --children -o "$PROFILE" sh -c '"$0" breeds 2; exit 3' "$SAMPLED"
	exits 3
	descendants_did_their_work 2
}

@test "--children goes on until the children that an attached process starts later have ended" {
	start_target "$SAMPLED"
	attach_sampler -p "$target_pid" --children
	ask "breeds 2"
	kill "$target_pid"
	await_pmbpf
	exits 0
	descendants_did_their_work 2
}

@test "--children keeps up with hundreds of processes that each start the next and end" {
	needs_root
	unshare -pf --mount-proc true || skip "pid namespaces are not allowed here"
	# As the first process, the shell reaps each orphan at once. With samples to catch up on,
	# pmbpf hears of each child only after its end.
	as_user=(unshare -pf --mount-proc bash -c '"$@"; exit' bash)
	sample --children sh -c 'kill -STOP $PPID; "$0" split 100 relays 900 breeds 1; kill -CONT $PPID' \
		"$SAMPLED"
	descendants_did_their_work 1
}

@test "--children outlasts more children than there are descriptors" {
	local limit=$((100 + 16 * $(nproc --all)))
	as_user=(prlimit "--nofile=$limit")
	sample --children sh -c '"$0" breeds 1; for _ in $(seq "$1"); do sleep 2 & done; wait' \
		"$SAMPLED" $((2 * limit))
	descendants_did_their_work 1
	says 'no room to follow some processes'
}

@test "--duration ends the wait for children" {
	sample --children -d 1 sh -c 'sleep 300 >/dev/null 2>&1 & echo $!'
	started+=("$output")
	holds '.elapsed_ns | between(1e9; 20e9)'
}

@test "a signal to the process group reaches the program once" {
	launch_listener TERM
	kill -TERM -- "-$pmbpf_pid"
	has_heard 1
	hang_up
	exits 0
	holds .final
}

@test "a signal to pmbpf alone reaches the program once, before and after one to the group" {
	drop_rights
	launch_listener INT
	kill -INT "$pmbpf_pid"
	has_heard 1
	kill -INT -- "-$pmbpf_pid"
	has_heard 2
	kill -INT "$pmbpf_pid"
	has_heard 3
}

@test "a signal to the group reaches the program once after the sampling has ended, too" {
	launch_listener HUP -d 100ms
	group_signal_comes_once_after_the_report HUP
}

@test "beside probes too, a signal to the group reaches the program once after the measuring" {
	needs_root
	converse setsid "$PMBPF" --sample --func nested -d 100ms -o "$PROFILE" "$SAMPLED"
	pmbpf_pid=$!
	ask "listens $(kill -l TERM)"
	group_signal_comes_once_after_the_report TERM
}

@test "a signal to the group is passed on to a program once it has left the group" {
	launch_listener TERM
	kill -TERM -- "-$pmbpf_pid"
	has_heard 1
	ask "regroups 0"
	kill -TERM -- "-$pmbpf_pid"
	has_heard 2
}

@test "a library that takes another's addresses has its own names" {
	cp "$SAMPLED-first.so" first.so
	cp "$SAMPLED-second.so" second.so
	sample "$SAMPLED" plugins 150
	stacks_hold 'reached("first"; ";main;plugins;first;")' 'reached("second"; ";main;plugins;second;")'
}

@test "a program in another mount namespace is read through its process" {
	needs_root
	unshare -m true || skip "mount namespaces are not allowed here"
	mkdir inside
	sample unshare -m sh -c 'mount -t tmpfs none inside && cp "$0" inside && exec inside/sampled burn 400' \
		"$SAMPLED"
	stacks_hold 'reached("burn"; ";main;burn;")'
}

@test "Go's stacks are whole, with the callers of functions that have no frame" {
	strip -o stripped "$SAMPLED-go"
	sample ./stripped
	stacks_hold 'reached("main.leaf"; "^;runtime.goexit;runtime.main;main.main;main.middle;main.leaf;")' \
		'share(on("^;\\[cut\\]")) <= 10'
}

@test "attaching takes the threads and the deleted program of now, and the threads to come" {
	cp "$SAMPLED" gone
	start_target ./gone
	rm gone
	ask "idlers 20"
	attach_sampler -p "$target_pid"
	ask "nested 150"
	ask "threads 50"
	detach
	stacks_hold "$(due 300)" 'reached("nested"; ";main;nested;burn;")' \
		'reached("in_thread"; ";in_thread;")'
	ask "burn 1"
}

@test "several processes are sampled only while switched on, and from the last reset" {
	local idle
	sleep 300 3>&- &
	idle=$!
	started+=("$idle")
	start_target "$SAMPLED"
	attach_sampler -p "$idle,$target_pid" --paused
	ask "clocks 50"
	kill -USR1 "$pmbpf_pid"
	eventually stacks_hold '.stopped != true'
	ask "nested 100"
	eventually stacks_hold 'samples(on(";nested;")) > 0'
	stacks_hold 'samples(on(";clocks;")) == 0'
	kill -USR2 "$pmbpf_pid"
	eventually stacks_hold '.resets == 1'
	ask "signals 100"
	detach
	stacks_hold 'samples(on(";nested;")) == 0' 'reached("on_signal"; ";main;")'
}

@test "samples that find no room are counted, and those of a process that has ended are unwound" {
	start_target "$SAMPLED"
	attach_sampler -p "$target_pid"
	kill -STOP "$pmbpf_pid"
	ask "burn 700"
	kill "$target_pid"
	eventually has_ended "$target_pid"
	kill -CONT "$pmbpf_pid"
	await_pmbpf
	stacks_hold '.sampling.lost > 0' "$(due 700)" 'reached("burn"; ";main;burn;")'
	says 'samples were lost'
}

@test "beside uretprobes stacks still reach main, and the probes' time bears their name" {
	measure --sample --exit uretprobe --func nested --func burn --func brief "$SAMPLED" \
		nested 200 often 300
	stacks_hold 'reached("burn"; "^;_start;.*;main;nested;burn;")' \
		'share(on("\\[probes\\];$"); on(";main;often;")) >= 85'
	stacks_hold 'samples(on(";_dl_debug_state;")) == 0'
	grep -qm1 '^0*[1-9a-f].* T ' /proc/kallsyms || skip "the kernel hides its symbols"
	stacks_hold 'share(on(";often;"); on("\\[probes\\];$")) >= 50'
}

@test "the user is told when threads are too brief to be sampled" {
	sample -F 100 "$SAMPLED" churn 200
	[[ $(figure .sampling.event) == cpu-clock ]] || skip "only the clock starts anew in each thread"
	says 'brief.*--frequency'
}

@test "without privileges, sampling says what it leaves out or why it may not" {
	local level
	needs_root
	level=$(</proc/sys/kernel/perf_event_paranoid)
	attempt setpriv --bounding-set=-all --inh-caps=-all "$PMBPF" sample -o "$PROFILE" "$SAMPLED" burn 200
	if ((level > 2 && status != 0)); then
		exits 125
		says 'perf_event_paranoid above 2.*CAP_SYS_ADMIN.*sudo'
		return
	fi
	exits 0
	stacks_hold 'reached("burn"; ";main;burn;")'
	holds 'all(.warnings[]; contains("frame pointers") | not)'
	((level < 2)) || says 'kernel was not sampled.*CAP_PERFMON.*perf_event_paranoid=1'
}

@test "without copies of the stack, frame pointers lead as far as they are kept" {
	PMBPF_WITHOUT=stack-copies sample "$SAMPLED-pointers" descend 20 reads 100
	stacks_hold 'reached("burn"; ";main;(descend;){20}burn;")' 'samples(on(";vfs_read;|\\[kernel")) >= 20'
	says 'stacks follow frame pointers.*for whole stacks.*-fno-omit-frame-pointer'
	lacks "$stderr" 'deeper than|neither unwind tables'
	PMBPF_WITHOUT=stack-copies sample "$SAMPLED-go"
	stacks_hold 'samples(on("^;runtime.goexit;.*;main.allocates;")) > 0' \
		'samples(on(";main.main;main.leaf;")) == 0'
}

@test "without copies of the stack or frame pointers, stacks are truncated, and no caller is made up" {
	PMBPF_WITHOUT=stack-copies sample "$SAMPLED" nested 200
	stacks_hold 'reached("burn"; "^;\\[cut\\];((.*;main;)?nested;)?burn;")' "$(due 200)"
	says 'stacks follow frame pointers'
}

@test "running out of descriptors is explained" {
	start_target "$SAMPLED"
	ask "idlers 200"
	attempt prlimit --nofile=300:300 "$PMBPF" sample -d 1 -p "$target_pid"
	exits 125
	says 'descriptors.*ulimit -n'
}
