#!/usr/bin/env bats
# --engine patch. tests/cases runs under it too, and patch-real.bats has Debian's programs.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common
load patch

PATCH=(--engine patch)

# patched ARGUMENT...: as `measure`, where every function must get a patch.
patched() {
	measure "${PATCH[@]}" "$@"
	holds 'all(.functions[]; .engine == "patch")'
}

code_is() {
	tell code
	read -r -t 30 -u "$answers" line && [[ $line == "$1" ]]
}

@test "a launched program is counted exactly, with a library that it loads twice" {
	patched -f tick -f stride "$TARGETS/obey" <<-END
		call 1000
		load $TARGETS/libstride.so
		unload
		load $TARGETS/libstride.so
		code
	END
	equal "$output" $'ok\nok\nok\nok\nprobed'
	holds 'fn("tick") | all_returned(1000)' 'fn("stride") | all_returned(200)'
}

@test "the default engine is uprobe" {
	measure -f tick "$TARGETS/obey" <<<'call 3'
	holds 'fn("tick").engine == "uprobe"'
}

@test "a running process is counted while attached, and its code is then the file's" {
	start_target "$TARGETS/obey"
	ask "call 5"
	attach "${PATCH[@]}" -f tick -f stride
	ask "call 70"
	ask "load $TARGETS/libstride.so"
	ask code probed
	detach
	ask code intact
	ask "call 5"
	holds 'fn("tick") | all_returned(70)' 'fn("stride") | all_returned(100)'
}

@test "after kill -9 of pmbpf the code is the file's, and a library loads at once" {
	start_target "$TARGETS/obey"
	attach "${PATCH[@]}" -f tick
	ask code probed
	kill -KILL "$pmbpf_pid"
	eventually code_is intact
	ask "load $TARGETS/libstride.so"
}

@test "a stop takes the patches out, a start puts them back, and a reset begins anew" {
	start_target "$TARGETS/obey"
	attach "${PATCH[@]}" -f tick
	ask "call 1"
	kill -USR1 "$pmbpf_pid"
	eventually code_is intact
	ask "call 10"
	kill -USR1 "$pmbpf_pid"
	eventually holds '.stopped_ns > 0 and (.stopped | not)' 2>/dev/null
	ask "call 100"
	eventually holds 'fn("tick").calls == 101' 2>/dev/null
	kill -USR2 "$pmbpf_pid"
	eventually holds '.resets == 1' 2>/dev/null
	ask "call 7"
	detach
	holds 'fn("tick") | all_returned(7)'
}

@test "threads get their own CPU time and switches" {
	patched -e context-switches -f work "$TARGETS/workers" 4 50
	agrees_with_workers cpu-ns
	agrees_with_workers context-switches 8
}

@test "time asleep is off the CPU, and is among the slowest calls" {
	patched --slowest 2 --per-thread -f nap "$TARGETS/obey" <<<$'nap 1\nnap 200\nnap 2'
	holds 'fn("nap").counters | .["off-cpu-ns"].total >= 2e8 and .["cpu-ns"].total < 5e7' \
		'fn("nap").slowest | length == 2 and .[0]["wall-ns"] >= 2e8' \
		'.target.pid as $pid | fn("nap").threads | length == 1 and .[0].tid == $pid'
}

@test "threads that share a CPU have run-queue time" {
	patched --slowest 2 -f rival "$TARGETS/slow" rivals
	holds 'fn("rival").slowest | length == 2 and (map(.["queued-ns"]) | max > 30e6)'
}

@test "page faults are unmeasured, with a reason" {
	patched -e page-faults -f tick "$TARGETS/obey" <<<'call 3'
	holds 'unmeasured("page-faults")'
}

@test "without --children a forked child is not counted, and loses its patches" {
	patched -f tick "$TARGETS/family"
	holds 'fn("tick") | all_returned(1)'
	patched -f tick "$TARGETS/obey" <<<fork
	equal "$output" intact
}

@test "--children follows forks, and traps no other process" {
	patched --children -f tick "$TARGETS/family"
	holds 'fn("tick") | all_returned(441)'
	lacks "$stderr" 'no pid filter'
}

# follows_execs COMMAND...: with a pmbpf and the programs in the current folder.
follows_execs() {
	local way
	for way in fork vfork spawn; do
		attempt "$@" "${PATCH[@]}" -o "$PROFILE" --children -f tick -f stride ./family ./steps-static $way
		exits 0
		holds 'fn("tick") | all_returned(41)' 'fn("stride") | all_returned(4000)'
	done
}

@test "--children follows an exec after fork, vfork and posix_spawn, also without root" {
	as_nobody
	cp "$TARGETS/steps-static" .
	follows_execs "${NOBODY[@]}" ./pmbpf
	rm "$PROFILE"
	follows_execs ./pmbpf
}

@test "uprobes are refused on a process that has patches, and not once those are gone" {
	start_target "$TARGETS/obey"
	attach "${PATCH[@]}" -f tick
	pmbpf -d 0.1 -f tick -p "$target_pid"
	exits 125
	matches "$stderr" 'is patched by another pmbpf'
	detach
	pmbpf -d 0.1 -f tick -p "$target_pid"
	exits 0
}

@test "samples in the hook are the probes', and not generated code" {
	patched --sample -f work "$TARGETS/burdens" calls
	holds '[.sampling.tree.frames[].name] | index("[probes]") and (index("[jit]") | not)'
}

@test "--repeat adds up its runs" {
	echo 'call 5' >input
	patched --repeat 3 -f tick "$TARGETS/obey" <input
	holds 'fn("tick") | all_returned(15) and (.runs | length == 3)'
}

@test "--hot patches what it finds" {
	patched --hot=1 "$TARGETS/burdens" phases
	holds 'fn("work").calls > 0'
}

@test "--max-overhead takes a costly function's patches out" {
	needs_root
	plain_us=$("$TARGETS/burdens" calls)
	patched --max-overhead 1% -f work "$TARGETS/burdens" calls
	holds 'fn("work").observed < 0.5'
	((10 * output < 18 * plain_us))
}

@test "discarded patches come back, and the counts are marked as lower bounds" {
	start_target "$TARGETS/obey"
	attach "${PATCH[@]}" -f tick
	ask discard
	eventually code_is probed
	detach
	holds 'fn("tick").missing_probes > 0'
}

@test "so they are if the program ends at once" {
	patched -f tick "$TARGETS/obey" <<<$'call 1\ndiscard\ncall 1'
	holds 'fn("tick") | .calls == 2 or .missing_probes > 0'
}

@test "a function with no room for a patch gets uprobes, as list has said" {
	needs_root
	[[ $HOSTTYPE == x86_64 ]] || skip "it is written for x86_64"
	pmbpf list "${PATCH[@]}" -f cramped -f roomy "$TARGETS/cramped"
	matches "$output" 'uprobe +cramped +\(.+\)' 'patch +roomy' '1 of 2 can be patched'
	measure "${PATCH[@]}" -f cramped -f roomy "$TARGETS/cramped"
	holds 'fn("cramped") | .engine == "uprobe" and all_returned(10)' \
		'fn("roomy") | .engine == "patch" and all_returned(10)'
	says 'between patched and probed functions are missing from the call paths'
}

@test "without root, a launched program has its calls and wall time, and the rest says why not" {
	as_nobody
	attempt "${NOBODY[@]}" ./pmbpf "${PATCH[@]}" -o "$PROFILE" -f tick -f nap -f stride ./obey \
		<<<$'call 1000\nnap 50\nload ./libstride.so'
	exits 0
	holds 'fn("tick") | all_returned(1000)' 'fn("stride") | all_returned(100)' \
		'fn("nap") | wall.total | between(5e7; 5e9)' 'unmeasured("cpu-ns")' \
		'unmeasured("context-switches")'
	attempt "${NOBODY[@]}" ./pmbpf "${PATCH[@]}" -o "$PROFILE" --children -f tick ./family
	exits 0
	holds 'fn("tick") | all_returned(441)'
}

@test "without root, the gate compares wall time" {
	as_nobody
	for ms in 5 50; do
		echo "nap $ms" >input
		"${NOBODY[@]}" ./pmbpf "${PATCH[@]}" --repeat 5 -o "$ms.json" -f nap ./obey <input >/dev/null
	done
	pmbpf diff --fail-above 50% 5.json 50.json
	exits 1
}

@test "without root, a function with no room for a patch is not measured, and says why" {
	[[ $HOSTTYPE == x86_64 ]] || skip "it is written for x86_64"
	as_nobody
	cp "$TARGETS/cramped" .
	attempt "${NOBODY[@]}" ./pmbpf "${PATCH[@]}" -o "$PROFILE" -f cramped -f roomy ./cramped
	exits 0
	holds '[.functions[].name] == ["roomy"]'
	says 'cramped cannot be measured'
}

@test "the end of another process's uprobes leaves the patches on the same instructions whole" {
	[[ $HOSTTYPE == x86_64 ]] || skip "it is written for x86_64"
	needs_root
	cp "$TARGETS/pushes" .
	# The kernel looks only at a process that has had a uprobe, as cramped() gives this one.
	converse "$PMBPF" "${PATCH[@]}" -o patched.json -f 'pushes_*' -f cramped ./pushes
	pmbpf_pid=$!
	ask "" "."
	# An entry's uprobe slides past the first instruction, to a byte of the jump's distance.
	measure -f 'pushes_*' ./pushes <<<""
	ask "" "."
	tell q
	await_pmbpf
	exits 0
	PROFILE=patched.json holds 'called | length == 1025 and all(all_returned(2))' \
		'fn("cramped").engine == "uprobe"' '[.functions[] | select(.engine == "patch")] | length > 1000'
}

@test "a process that a debugger has is refused, and is left as it was" {
	start_target "$TARGETS/obey"
	strace -o /dev/null -p "$target_pid" 3>&- 2>/dev/null &
	started+=($!)
	eventually grep -q '^TracerPid:.[1-9]' "/proc/$target_pid/status"
	pmbpf "${PATCH[@]}" -d 1 -f tick -p "$target_pid"
	exits 125
	matches "$stderr" 'traced'
	ask code intact
}

@test "another user's process is refused without root" {
	as_nobody
	start_target ./obey
	attempt "${NOBODY[@]}" ./pmbpf "${PATCH[@]}" -d 1 -f tick -p "$target_pid"
	exits 125
	matches "$stderr" 'as root'
	ask code intact
}

@test "a function that has another tool's uprobe is left alone, and the report says so" {
	start_target "$TARGETS/obey"
	attach --no-slide --exit ret -f tick
	pmbpf "${PATCH[@]}" -d 0.2 -o second.json -f tick -f nap -p "$target_pid"
	ask "call 9"
	detach
	holds 'fn("tick") | all_returned(9)'
	PROFILE=second.json holds 'fn("tick").missing_probes > 0' 'any(.warnings[]; test("tick"))'
}

@test "a report suggests the engine where uprobes slow the target much" {
	measure -d 0.5 -f work "$TARGETS/burdens" calls
	holds 'any(.warnings[]; test("--engine patch"))'
}

@test "doctor says that the engine works, and what a call costs" {
	needs_root
	pmbpf doctor
	matches "$output" '^ok +patch engine .* [0-9]+ ns'
}

# PATCH_ROUNDS=1000 gives a longer run.
@test "a busy program that checks itself outlives attaches, detaches, and kills at random moments" {
	local round size
	start_target "$TARGETS/busy"
	RANDOM=1
	for ((round = 1; round <= ${PATCH_ROUNDS:-10}; round++)); do
		patched -d 10ms -f 'mix_*' -p "$target_pid"
		holds 'all_calls > 0 and all(.functions[]; .unwound == 0)'
		ask code intact
		((round > 1)) || size=$(grep VmSize "/proc/$target_pid/status")
		((round % 10 == 0)) || continue
		timeout -s KILL "0.$((RANDOM % 200 + 100))" "$PMBPF" "${PATCH[@]}" --max-overhead 50% \
			-f 'mix_*' -p "$target_pid" 3>&- || true
		eventually code_is intact
		ask check
	done
	equal "$(grep VmSize "/proc/$target_pid/status")" "$size"
}
