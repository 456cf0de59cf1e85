#!/usr/bin/env bats
# What measuring costs in all, by the CPU time that tests/targets/burdens.c takes for the same work.
# Unthrottled, each of these takes several times as long, so the bounds leave room for a noisy machine.
# shellcheck disable=SC2154 # the helpers set variables

load common

# untraced ARGUMENT...: sets $plain_us.
untraced() {
	needs_root
	plain_us=$("$TARGETS/burdens" "$@")
}

costs_little() {
	((10 * $1 < 18 * plain_us)) || fail "$1 µs of CPU time, against $plain_us µs untraced"
}

# holds_limit OPTIONS MODE...
holds_limit() {
	untraced "${@:2}"
	# shellcheck disable=SC2086 # they are several words
	measure --max-overhead 2% $1 "$TARGETS/burdens" "${@:2}"
	costs_little "$output"
}

# start_calls OPTION...: in the background. The target's CPU time will be in ./used.
start_calls() {
	"$PMBPF" "$@" -o "$PROFILE" "$TARGETS/burdens" calls >used 2>errors 3>&- &
	pmbpf_pid=$!
	started+=($!)
}

@test "the limit covers the traps of children that are not measured" {
	holds_limit '-f work' forks
	says 'not measured take the probes.* traps'
}

@test "where children's traps cannot be counted, all their CPU time is taken for traps" {
	PMBPF_WITHOUT=trap-notifier holds_limit '-f work' forks
}

@test "the limit covers children that are measured, and short-lived" {
	holds_limit '--children -f work' forks
	holds 'fn("work").observed < 0.5'
}

@test "the limit covers short-lived threads" {
	holds_limit '-f work' threads
	holds_limit '--sample -f work' threads
	says 'samples are missing.*given up'
}

@test "the hooks are given up in a loop of dlopen, and the function stays exact" {
	holds_limit '-f work' loads "$TARGETS/libstride.so"
	holds 'fn("work") | .observed == 1 and all_returned(1)'
	says 'gave that up'
}

@test "a probed library that is loaded again and again loses its probes, and its count is a lower bound" {
	# Under a tighter limit, the first load alone can make a busy machine give up the hooks.
	holds_limit '--max-overhead 20% -f stride' loads "$TARGETS/libstride.so"
	holds 'fn("stride").missing_probes > 0'
	says 'stride stopped being counted.*loaded again and again'
}

@test "the hooks are given up if children that are not measured run into them" {
	holds_limit '-f work' child-loads "$TARGETS/libstride.so"
	says 'gave that up'
}

@test "code that is loaded after the hooks were given up is still found" {
	launch -i 50ms --max-overhead 1% -f tick -f stride "$TARGETS/obey"
	until grep -sq 'gave that up' "$PROFILE"; do
		for _ in {1..50}; do tell "load libm.so.6" && tell unload; done
		for _ in {1..100}; do answers ok; done
	done
	ask "load $TARGETS/libstride.so"
	eventually holds 'any(.functions[]; .name == "stride")' 2>/dev/null
}

@test "the scheduler hook is part of the estimate" {
	measure -f relay taskset -c 0 "$TARGETS/burdens" switches
	# Two calls, and 100,000 switches.
	holds 'fn("relay").calls == 2' '.overhead.probes_ns > 100000 * 40'
}

@test "the samples are part of the estimate" {
	measure --sample -F 5000 -f main "$TARGETS/burdens" calls
	# No CPU takes an interrupt and copies a stack in 200 ns, and 5,000 a second leave it some time.
	holds ".overhead.probes_ns | . > $output / 200 * 200 and . < $output * 1000"
}

@test "the limit lowers the samples' frequency, and says so where one was asked for" {
	measure --max-overhead 0.5% --sample -F 10000 -f main "$TARGETS/burdens" calls
	holds '.sampling.frequency_hz < 5000' 'fn("main").observed == 1'
	says 'frequency was lowered to [0-9]+ Hz'
}

@test "the limit covers what sampling and watching threads add to context switches" {
	taskset -cp 0 $BASHPID
	holds_limit '--sample -f relay' switches
	says 'samples are missing for [0-9]+% of the time.*given up'
}

goes_on() {
	[[ -s used ]] || ! grep -sq '^State:.*stopped' "/proc/$pmbpf_pid/status"
}

@test "the limit holds while pmbpf is told to stop" {
	untraced calls
	start_calls --max-overhead 2% -f work
	# Nobody but pmbpf's own timer continues it.
	until [[ -s used ]]; do
		! pgrep -P "$pmbpf_pid" -x burdens >/dev/null || kill -STOP "$pmbpf_pid"
		sleep 0.01
		eventually goes_on
		sleep 0.01
	done
	kill -CONT "$pmbpf_pid" 2>/dev/null || true
	# Each step of the throttling waits for a stop to end. Unthrottled, it takes over 10 s.
	costs_little $(($(cat used) - 1500000))
}

@test "a signal that is withdrawn before it is read cannot block pmbpf" {
	start_target "$TARGETS/obey"
	attach --max-overhead 50% -f tick
	local info o_nonblock=04000
	# Other descriptors come and go meanwhile.
	info=$(grep -sl '^sigmask:' "/proc/$pmbpf_pid/fdinfo"/* || true)
	[[ -f $info ]]
	(($(awk '/^flags:/ { print $2 }' "$info") & o_nonblock))
	detach
}

@test "Ctrl-Z takes the probes out until pmbpf goes on" {
	start_target "$TARGETS/obey"
	attach --max-overhead 50% -f tick
	ask "call 3"
	kill -TSTP "$pmbpf_pid"
	eventually grep -q '^State:.*stopped' "/proc/$pmbpf_pid/status"
	ask "call 100"
	sleep 0.2
	grep -q '^State:.*stopped' "/proc/$pmbpf_pid/status"
	kill -CONT "$pmbpf_pid"
	eventually holds '.stopped_ns > 2e8 and (.stopped | not)' 2>/dev/null
	ask "call 4"
	detach
	holds 'fn("tick").calls == 7'
}

@test "--hot keeps its limit when the calls become short" {
	untraced phases
	measure --hot=1 "$TARGETS/burdens" phases
	((output < 3 * plain_us)) || fail "$output µs of CPU time, against $plain_us µs untraced"
	holds 'fn("work").observed < 1' '.overhead.budget == 0.2'
}

@test "with no limit, a slow target is warned of while it runs, and the slowdown is a lower bound" {
	needs_root
	start_calls -f work -f main
	eventually grep -q 'slowed by more than half.* the probes on work;.*--max-overhead' errors
	[[ ! -s used ]]
	kill "$pmbpf_pid"
	await_pmbpf
	holds '.overhead | .slowdown == null and .slowdown_at_least > 0.5'
}

@test "with no limit, children's traps that are not counted make the slowdown a lower bound" {
	needs_feature 'uprobe_multi links'
	PMBPF_WITHOUT=trap-notifier measure -f main "$TARGETS/burdens" forks
	holds '.overhead | .slowdown == null and .slowdown_at_least > 0'
}

@test "with no limit, children's traps that slow the target are warned of while it runs" {
	needs_feature 'uprobe_multi links'
	[[ $HOSTTYPE == x86_64 ]] || skip "it is written for x86_64"
	# Traps do not slow by half a target that mostly waits for a CPU.
	renice -n -20 -p "$BASHPID" >/dev/null
	measure -d 1 -f work "$TARGETS/burdens" forks
	matches "$stderr" 'slowed by more than half.*children'
	holds '.overhead.slowdown_at_least > 0.5'
	says 'most of the slowdown is in child processes'
}
