#!/usr/bin/env bats
# Probes that are attached, but are not in the code that runs.
# shellcheck disable=SC2154 # the helpers set variables

load common

needs_memory_at_exit() {
	printf '%s\n' 6.16 "$(uname -r)" | sort -CV ||
		skip "before Linux 6.16 a process has no memory at its exit's tracepoint"
}

is_probed() {
	ask code probed 2>/dev/null
}

@test "discarded probes are put back, and only their function's figures become lower bounds" {
	start_target "$TARGETS/obey"
	attach --func tick --func usleep
	ask "call 10"
	ask "nap 1"
	ask discard
	eventually is_probed
	# The links are replaced before the next dump.
	eventually grep -q missing_probes "$PROFILE"
	ask "call 100"
	detach
	holds 'fn("tick") | all_returned(110) and .missing_probes > 0'
	holds 'fn("usleep") | all_returned(1) and (has("missing_probes") | not)'
	holds 'any(.warnings[]; test("of tick are lower bounds.*discarded"))'
	pmbpf report "$PROFILE"
	matches "$output" '≥110 '
	pmbpf report --format csv "$PROFILE"
	matches "$output" ',missing_probes,'
	pmbpf diff "$PROFILE" "$PROFILE"
	matches "$output" '≥110'
}

@test "probes that are discarded just before the exit are found missing" {
	needs_memory_at_exit
	for program in obey obey-static; do
		measure --func tick "$TARGETS/$program" <<<$'call 10\ndiscard\ncall 5\nexit 0'
		holds 'fn("tick") | .missing_probes > 0'
	done
}

@test "a forked child that discards its probes and exits is found out too" {
	needs_memory_at_exit
	measure --children --func tick "$TARGETS/obey-private" <<<$'delegate\ndiscard\ncall 5\nexit 0'
	holds 'fn("tick") | .missing_probes > 0'
}

@test "a program that overlayfs has copied up is not said to make no calls" {
	needs_root
	mkdir lower upper work merged
	cp "$TARGETS/obey" lower
	local mount="mount -t overlay overlay -o lowerdir=lower,upperdir=upper,workdir=work merged"
	unshare -m sh -c "$mount" || skip "this kernel has no overlayfs"
	start_target unshare -m sh -c "$mount && exec merged/obey"
	touch "/proc/$target_pid/cwd/merged/obey"
	attach --func tick
	ask "call 10"
	detach
	holds 'fn("tick") | .missing_probes > 0'
	holds 'any(.warnings[]; test("overlayfs.*restart"))'
	pmbpf report "$PROFILE"
	matches "$output" '≥0 '
}

@test "a program that is started through its loader is measured, and so is a library on its path" {
	local loader
	loader=$(readelf -p .interp "$TARGETS/obey" | grep -o '/.*')
	measure --func tick "$loader" "$TARGETS/obey" <<<'call 7'
	holds '(fn("tick") | all_returned(7)) and (.modules[0].path | endswith("/obey"))'
	measure --func tick --func stride "$loader" --library-path "$TARGETS" "$TARGETS/obey" \
		<<<$'call 7\nload libstride.so'
	holds '(fn("tick") | all_returned(7)) and (fn("stride") | all_returned(100))'
}
