#!/usr/bin/env bats
# Nothing outside stalls the loop or costs a profile: readers, disks, and files that change.
# shellcheck disable=SC2154 # the helpers set variables

load common

# Makes `pipe`, which is full, and which nobody reads before `drain`.
stall() {
	mkfifo pipe
	exec {pipe}<>pipe
	yes '' | dd of=pipe oflag=nonblock bs=4096 iflag=fullblock 2>/dev/null || true
}

# Reads `pipe` to its end, into $PROFILE.
drain() {
	local reader
	exec {reader}<pipe {pipe}>&-
	timeout 30 grep . <&"$reader" >"$PROFILE"
}

# watch ARGUMENT...: attaches in the background, with the caller's redirections.
watch() {
	env --default-signal "$PMBPF" -p "$target_pid" --func tick "$@" </dev/null 3>&- \
		{commands}>&- {answers}>&- &
	pmbpf_pid=$!
	started+=($!)
}

code_is() {
	local line
	tell code
	read -r -t 30 -u "$answers" line && [[ $line == "$1" ]]
}

has_no_links() {
	! grep -sq '^link_type' "/proc/$pmbpf_pid/fdinfo"/*
}

is_counting() {
	eventually code_is probed
	# The probes are set a moment before they count.
	kill -USR2 "$pmbpf_pid"
	eventually grep -q 'reset the figures' errors
}

@test "with a stalled reader, a signal still detaches, and the report waits with the count of skipped dumps" {
	start_target "$TARGETS/obey"
	stall
	watch -i 10ms --format json >pipe 2>>errors
	is_counting
	ask "call 100"
	ask "nap 200"
	kill -TERM "$pmbpf_pid"
	eventually has_no_links
	ask code intact
	run ! has_ended "$pmbpf_pid"
	drain
	await_pmbpf
	exits 0
	dumps_hold 'length == 2'
	holds .final 'fn("tick") | all_returned(100)'
	says '[0-9]+ interval dumps were skipped'
}

@test "tables after a stall cover the time and the calls of the skipped ones" {
	start_target "$TARGETS/obey"
	stall
	watch -i 50ms -e page-faults -o pipe 2>>errors
	is_counting
	ask "nap 200"
	ask "call 123"
	ask "nap 200"
	grep --line-buffered . pipe >tables 3>&- {commands}>&- {pipe}>&- &
	started+=($!)
	eventually grep -q ' 123 .* tick' tables
	eventually grep -q 'dumps were skipped' tables
	lacks "$(cat tables)" 'whole run'
}

@test "-d ends the probes behind a stalled reader, and a signal the wait, with a table and whole lines" {
	start_target "$TARGETS/obey"
	mkfifo pipe
	exec {pipe}<>pipe
	# Dumps of several pages each, so that the pipe fills inside one.
	watch --func 'obey:*' -i 2ms -d 1 --format json >pipe 2>>errors
	eventually code_is probed
	eventually has_no_links
	ask code intact
	kill -INT "$pmbpf_pid"
	await_pmbpf
	exits 125
	matches "$stderr" 'nobody is reading' 'obey \(pid'
	drain
	dumps_hold 'last.final'
}

@test "stalled messages hold up nothing" {
	start_target "$TARGETS/obey"
	stall
	watch -v -d 100ms -o "$PROFILE" 2>pipe
	await_pmbpf
	exits 0
	holds .final
}

@test "a launched program's streams stay blocking" {
	needs_root
	run "$PMBPF" -i 1ms --func libc:read sh -c 'sleep 0.05; grep -h flags /proc/self/fdinfo/[12]'
	equal "$(grep ^flags <<<"$output")" $'flags:\t01\nflags:\t01'
}

# on_small_disk SCRIPT: runs it with 64 KiB in `disk`, pmbpf as $0, and obey as $1.
on_small_disk() {
	needs_root
	mkdir disk
	attempt unshare --mount sh -c "mount -t tmpfs -o size=64k none disk || exit; $1" "$PMBPF" "$TARGETS/obey"
}

# shellcheck disable=SC2016 # for the other shell
@test "on a full disk the old report stays, and the new one is printed" {
	on_small_disk 'echo old >disk/run.json && ! cat /dev/zero >disk/rest 2>/dev/null &&
		echo call 77 | "$0" --repeat 1 --func tick -o disk/run.json "$1"
		echo "status $?" && cat disk/run.json && ls -A disk'
	equal "$output" $'ok\nstatus 125\nold\nrest\nrun.json'
	matches "$stderr" 'no space' ' 77 .* tick'
}

# shellcheck disable=SC2016
@test "a stream of dumps that fills the disk ends in a whole line, and the table is printed" {
	on_small_disk 'sleep 60 & "$0" sample -i 2ms -p $! -o disk/run.json
		echo "status $?" && kill $! && cp disk/run.json profile.json'
	matches "$stderr" 'no space'
	matches "$output" '\(pid ' 'status 125'
	dumps_hold 'length > 1'
}

# shellcheck disable=SC2016
@test "a file that is mounted by itself takes the report" {
	echo old | tee "$PROFILE" >mounted.json
	on_small_disk 'mount --bind profile.json mounted.json && "$0" --func tick -o mounted.json "$1" </dev/null'
	exits 0
	holds .final
}

@test "a folder that is removed in mid-run, or a closed pipe, costs only the file" {
	mkdir gone
	PROFILE=gone/run.json launch --func tick "$TARGETS/obey"
	rm -r gone
	ask "call 77"
	tell "exit 0"
	await_pmbpf
	exits 125
	matches "$stderr" 'cannot write.*gone/run.json' ' 77 .* tick'
	# shellcheck disable=SC2016
	attempt sh -c '"$0" sample -p $$ -i 10ms --format json | true' "$PMBPF"
	matches "$stderr" 'broken pipe' 'printing the table'
}

@test "report and diff keep the old file, and print the table, when the new one is too large" {
	measure --func tick "$TARGETS/obey" <<<"call 77"
	local command
	for command in report "diff $PROFILE"; do
		echo old >out.json
		# shellcheck disable=SC2086 # several words
		run prlimit --fsize=50 "$PMBPF" $command "$PROFILE" -o out.json
		exits 125
		matches "$output" 'too large' 'tick'
		equal "$(cat out.json)" old
	done
}

@test "--latest keeps one whole dump in the file at all times" {
	start_target "$TARGETS/obey"
	attach --func tick --latest -i 5ms
	local i
	for i in {1..20}; do
		ask "call $i"
		dumps_hold 'length == 1'
	done
	detach
	dumps_hold 'length == 1'
	holds 'fn("tick") | all_returned(210)'
	pmbpf --latest -i 1 --func tick -p "$target_pid"
	exits 125
	matches "$stderr" 'name one with -o'
}

@test "a debug file that is rewritten in mid-run costs no name, of a caller or a sample" {
	objcopy --only-keep-debug "$TARGETS/obey" bare.debug
	objcopy --strip-all --add-gnu-debuglink=bare.debug "$TARGETS/obey" bare
	start_target ./bare
	attach --func nap --slowest 1 --sample
	ask "call 100000000"
	eventually holds '.sampling.tree | tostring | test("serve")' 2>/dev/null
	echo junk >bare.debug
	ask "nap 1"
	detach
	exits 0
	holds 'fn("nap").slowest[0].caller | test("^(obey|serve)")'
}

@test "a slow debuginfod server delays neither a dlopen nor the names that it brings" {
	local id
	id=$(readelf -n "$TARGETS/libstride.so" | sed -n 's/.*Build ID: //p')
	mkdir -p "server/buildid/$id"
	mkfifo "server/buildid/$id/debuginfo"
	objcopy --only-keep-debug --redefine-sym stride=secret "$TARGETS/libstride.so" plugin.debug
	strip -o plugin.so "$TARGETS/libstride.so"
	start_target "$TARGETS/obey"
	DEBUGINFOD_URLS=file://$PWD/server DEBUGINFOD_CACHE_PATH=$PWD/cache \
		attach --func tick --func plugin.so:secret
	ask "load ./plugin.so"
	ask "call 5"
	eventually holds 'fn("tick").calls == 5' 2>/dev/null
	timeout 30 cp plugin.debug "server/buildid/$id/debuginfo"
	eventually holds 'fn("secret").calls == 0' 2>/dev/null
	ask "load ./plugin.so"
	detach
	holds 'fn("secret") | all_returned(100)'
	says 'first calls may be missing'
}

@test "SIGUSR1 and SIGUSR2 before the probes are set wait for them" {
	start_target "$TARGETS/obey"
	mkfifo names
	watch --func-file names --paused -o "$PROFILE" 2>>errors
	# Opening it returns once pmbpf is reading its options.
	{
		kill -USR1 "$pmbpf_pid"
		kill -USR2 "$pmbpf_pid"
		echo nap
	} >names
	eventually grep -q 'reset the figures' errors
	ask "call 3"
	detach
	holds 'fn("tick") | all_returned(3)'
}

@test "a report does not take the place of the profile that it is made from" {
	cp "$E2E/../fixtures/profile-v1.json" run.json
	pmbpf report --format csv -o run.json run.json
	exits 125
	cmp run.json "$E2E/../fixtures/profile-v1.json"
}
