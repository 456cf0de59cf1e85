#!/usr/bin/env bats
# What sampling learns late: JIT names, lines and command lines. tests/unit/sample_jit.c has the hostile maps.
# shellcheck disable=SC2154,SC2016,SC2030,SC2031 # the helpers set and read variables, as does jq

load common
load sample

GENERATOR=$TARGETS/generator
HOT_JS=$E2E/../targets/hot.js
as_user=()

teardown() {
	local pid
	end_background
	[[ -s $PROFILE ]] || return 0
	for pid in $(figure '[.sampling.tree.tasks[].pid] | unique[]'); do
		rm -f "/tmp/perf-$pid.map"
	done
}

sample() {
	needs_root
	attempt "${as_user[@]}" "$PMBPF" sample -F "${HZ:-2000}" --no-lines -o "$PROFILE" "$@"
	exits 0
}

# sample_contained FILE COMMAND...: it is pid 1 of a namespace, in a /tmp of its own with the file.
sample_contained() {
	needs_root
	unshare -pfm true || skip "mount namespaces are not allowed here"
	cp "$1" .
	HZ=500 sample --children unshare -pfm --mount-proc sh -c \
		'mount -t tmpfs none /tmp && cp "./$0" /tmp && cd /tmp && exec "$@"' "${1##*/}" "${@:2}"
}

# attach_sampler PID
attach_sampler() {
	env --default-signal "$PMBPF" sample --no-lines -i 100ms -o "$PROFILE" -p "$1" </dev/null \
		>>errors 2>&1 3>&- &
	pmbpf_pid=$!
	started+=($!)
	eventually has_dumped_or_ended
}

has_sampled() {
	[[ $(sample_figure "samples(on(\"$1\")) >= 20" 2>/dev/null) == true ]]
}

@test "Node's hot function has its name and its callers, with the switches that a warning names" {
	local switches
	HZ=500 sample node "$HOT_JS" 100
	says 'process [0-9]+ \(node\) generated has no names'
	switches=$(grep -o -- '--perf-basic-prof[^,]*' <<<"$stderr")
	NODE_OPTIONS=$switches HZ=500 sample node "$HOT_JS" 100
	stacks_hold 'reached("[^;]*hotFunction[^;]*"; "^;_start;.*;[^;]*main [^;]*hot.js")'
	lacks "$stderr" 'no names'
}

@test "Node has its names in a pid namespace with a /tmp of its own" {
	sample_contained "$HOT_JS" node --perf-basic-prof hot.js 100
	stacks_hold 'reached("[^;]*hotFunction[^;]*"; "^;_start;")'
}

@test "a JVM's map from its exit names the samples, though its namespace and its /tmp are gone" {
	sample_contained "$TARGETS/Hot.class" java -XX:+PreserveFramePointer \
		-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit Hot 600
	stacks_hold 'reached("[^;]*Hot\\.hotMethod[^;]*"; "^;(?!\\[cut).*;JavaCalls::call_helper.*;Interpreter;")'
	lacks "$stderr" 'no names|truncated in Java'
}

@test "an attached JVM is told of jcmd and of frame pointers, and jcmd names the earlier samples too" {
	needs_root
	converse java -cp "$TARGETS" Hot 200 endless
	target_pid=$!
	answers warm
	attach_sampler "$target_pid"
	eventually has_sampled ';\\[jit\\];'
	stderr='' says 'jcmd PID Compiler.perfmap' 'PreserveFramePointer'
	kill -STOP "$pmbpf_pid"
	jcmd "$target_pid" Compiler.perfmap
	kill -CONT "$pmbpf_pid"
	detach
	stacks_hold 'samples(on("Hot\\.hotMethod")) >= 20' 'share(on(";\\[jit\\];")) < 2'
}

@test "a map is followed as it grows, reuses an address and is rewritten" {
	sample "$GENERATOR" name 0 first run 0 40 name 1 second run 1 40 run 2 40 name 2 late \
		sh 'sleep 0.1' name 0 reused run 0 40 sh 'sleep 0.1; : >$MAP' name 1 rewritten run 1 40
	stacks_hold '. as $profile | all("first", "second", "late", "reused", "rewritten"; . as $name
		| $profile | share(on(";burn;"); on(";main;run;\($name);burn;")) | between(8; 32))' \
		'all(.sampling.tree.frames[] | select(.name == "first"); .module == "[jit]")'
}

@test "code in shared memory and stubs like Python's have names and whole stacks" {
	SHARED=1 sample "$GENERATOR" name 0 shared run 0 30 name 3 py::f run 3 30
	stacks_hold 'reached("shared"; ";main;run;shared;")' 'reached("py::f"; ";main;run;py::f;")'
}

@test "a forked child has the names of its parent's code and of its own, without root too" {
	needs_root
	(($(</proc/sys/kernel/perf_event_paranoid) <= 2)) ||
		skip "kernel.perf_event_paranoid lets only root sample"
	cp "$PMBPF" "$GENERATOR" .
	chmod a+x "$BATS_RUN_TMPDIR"
	chmod a+rwx .
	as_user=(setpriv --reuid=65534 --regid=65534 --clear-groups)
	PMBPF=./pmbpf sample --children ./generator name 0 inherited run 0 5 fork name 1 own \
		run 0 30 run 1 30 sh 'sleep 0.1'
	stacks_hold 'reached("inherited"; ";run;inherited;")' 'reached("own"; ";run;own;")'
}

@test "a child that was forked before the attach has its parent's names" {
	needs_root
	converse "$GENERATOR" name 0 inherited fork sh 'echo $PPID' run 0 30000
	local parent=$!
	read -r -t 30 -u "$answers" target_pid
	started+=("$target_pid")
	attach_sampler "$target_pid"
	eventually has_sampled ';run;inherited;burn;'
	rm "/tmp/perf-$parent.map"
}

@test "a process that has ended before pmbpf gets to it still has its names" {
	sample --children sh -c 'kill -STOP $PPID; "$0" name 0 brief run 0 30; kill -CONT $PPID; sleep 0.1' \
		"$GENERATOR"
	stacks_hold 'reached("brief"; ";main;run;brief;")'
}

@test "a FIFO in the map's place holds nothing up, and is named" {
	sample "$GENERATOR" sh 'mkfifo $MAP' run 0 30 sh 'sleep 0.1'
	stacks_hold 'reached("burn"; ";main;run;\\[jit\\];burn;")'
	says 'perf-[0-9]+\.map is a link or no regular file'
}

@test "--why's stacks have the map's names" {
	measure --why --func burn "$GENERATOR" name 0 compiled run 0 20 sh 'sleep 0.1; echo $MAP'
	rm "$output"
	holds 'fn("burn").slowest[0].stack | index(["compiled", "run", "main"]) != null'
	rm "$PROFILE"
}

@test "a program's lines outlast its deletion, and one that is overwritten has none" {
	needs_root
	cp "$GENERATOR" deleted
	cp "$GENERATOR" overwritten
	pmbpf sample -F 2000 --children -o "$PROFILE" sh -c './deleted run 0 30 sh "sleep 0.1" &
		./overwritten run 0 30 sh "sleep 0.1"; wait; rm deleted; cp /bin/sh overwritten'
	says 'overwritten was overwritten'
	pmbpf report --by line --format csv "$PROFILE"
	matches "$(grep /deleted <<<"$output")" 'work\.h'
	lacks "$(grep /overwritten <<<"$output")" '\.[ch]\b'
}

@test "processes are added up by name and by command line, with a title that a child sets" {
	sample --children sh -c 'for ms in 30 30 40; do "$0" run 0 $ms sh "sleep 0.2" & done
		"$0" fork title "server: worker" sh "sleep 0.1" run 0 30 sh "sleep 0.1"; wait' "$GENERATOR"
	stacks_hold "[stacks[] | select(on(\";burn;\")).task] | unique_by(.pid) | map(.cmdline) | sort
		== [(30, 30, 40 | \"$GENERATOR run 0 \(.) sh sleep 0.2\"), \"server: worker\"]"
	pmbpf report --by cmdline --focus burn --format folded "$PROFILE"
	equal "$(cut -d';' -f1 <<<"$output" | sort -u | sed 's,.*/,,')" \
		$'generator run 0 30 sh sleep 0.2\ngenerator run 0 40 sh sleep 0.2\nserver: worker'
	pmbpf report --by comm --focus burn --format folded "$PROFILE"
	equal "$(cut -d';' -f1 <<<"$output" | sort -u)" generator
}
