#!/usr/bin/env bats
# A uretprobe never meets code that it would break, however late pmbpf is.
# shellcheck disable=SC2154 # the helpers set variables

load common

is_stopped() {
	grep -q '^State:.*stopped' "/proc/$1/status"
}

# attach_and_stop_at FUNCTION: runs pmbpf under gdb, and sends it SIGSTOP when it next gets there.
attach_and_stop_at() {
	attach --func dispatch
	gdb -nx -batch -p "$pmbpf_pid" -ex "break $1" -ex 'shell touch armed' -ex continue \
		-ex "shell kill -STOP $pmbpf_pid" -ex detach &>gdb.log 3>&- {commands}>&- {answers}>&- &
	started+=($!)
	eventually test -e armed
}

survives_a_stop_at() {
	needs_feature 'uprobe sessions'
	start_target "$TARGETS/host"
	attach_and_stop_at "$1"
	ask "call 10"
	ask "load $TARGETS/thrower.so"
	ask "throw 10"
	eventually is_stopped "$pmbpf_pid"
	ask "throw 10"
	kill -CONT "$pmbpf_pid"
	eventually holds 'fn("dispatch").exit == "ret"' 2>/dev/null
	ask "throw 10"
	ask "call 10"
	detach
	holds 'fn("dispatch") | .calls == 51 and .returned >= 10'
}

@test "a plugin throws through a probed function while pmbpf is stopped before the load" {
	needs_feature 'uprobe sessions'
	start_target "$TARGETS/host"
	attach --func dispatch
	ask "call 10"
	holds 'fn("dispatch").exit == "uretprobe"'
	kill -STOP "$pmbpf_pid"
	ask "load $TARGETS/thrower.so"
	ask "throw 10"
	ask "call 5"
	kill -CONT "$pmbpf_pid"
	detach
	holds 'fn("dispatch") | .calls == 26 and .returned == 10 and .lost == 16'
	says 'had not checked'
}

@test "the same with pmbpf stopped as it hears of the load" {
	survives_a_stop_at notices_handle
}

@test "the same with pmbpf stopped as it reads the plugin" {
	survives_a_stop_at image_open
}

@test "the same with pmbpf stopped as it plans" {
	survives_a_stop_at plan_make
}

@test "the same with pmbpf stopped as it sets the new probes" {
	survives_a_stop_at links_attach
}

@test "the same with pmbpf stopped as it lets the thread go" {
	survives_a_stop_at members_release
}

@test "the same with pmbpf killed during the load" {
	start_target "$TARGETS/host"
	attach --func dispatch
	kill -STOP "$pmbpf_pid"
	tell "load $TARGETS/thrower.so"
	sleep 0.05
	kill -KILL "$pmbpf_pid"
	answers ok
	ask "throw 10"
}

# The target's own clock tells: a hold spins.
cpu_ticks() {
	awk '{ print $14 + $15 }' "/proc/$target_pid/stat"
}

@test "a stopped pmbpf holds the target once, and not at every load" {
	start_target "$TARGETS/obey"
	attach --func tick
	kill -STOP "$pmbpf_pid"
	local round before
	before=$(cpu_ticks)
	for ((round = 0; round < 20; round++)); do
		ask "load $TARGETS/libstride.so"
		ask unload
	done
	(($(cpu_ticks) - before < $(getconf CLK_TCK)))
}

has_dumped_since() {
	(($(wc -l <"$PROFILE") > $1 + 1))
}

@test "after a harmless library that came while pmbpf was stopped, uretprobes come back" {
	needs_feature 'uprobe sessions'
	start_target "$TARGETS/host"
	attach --func dispatch
	kill -STOP "$pmbpf_pid"
	ask "load $TARGETS/libstride.so" failed
	ask "call 5"
	local dumps
	dumps=$(wc -l <"$PROFILE")
	kill -CONT "$pmbpf_pid"
	eventually has_dumped_since "$dumps"
	ask "call 10"
	detach
	holds 'fn("dispatch") | .exit == "uretprobe" and .lost == 5 and .returned == 10'
}

@test "a plugin that comes between the plan and the attaching meets no uretprobe" {
	start_target "$TARGETS/host"
	gdb -nx -batch -ex 'break tracker_load' -ex run \
		-ex 'shell touch planned; until [ -e loaded ]; do sleep 0.02; done' \
		-ex 'break loop_run' -ex continue \
		-ex 'shell touch attached; until [ -e thrown ]; do sleep 0.02; done' -ex continue \
		--args "$PMBPF" -p "$target_pid" --func dispatch -d 0.2 -o "$PROFILE" \
		&>gdb.log </dev/null 3>&- {commands}>&- {answers}>&- &
	started+=($!)
	eventually test -e planned
	ask "load $TARGETS/thrower.so"
	touch loaded
	eventually test -e attached
	ask "throw 10"
	touch thrown
	eventually test -s "$PROFILE"
	holds 'fn("dispatch").exit == "ret"'
}

@test "without sessions, a program that can load code gets no uretprobe" {
	start_target "$TARGETS/host"
	PMBPF_WITHOUT=uprobe-session attach --func dispatch
	kill -STOP "$pmbpf_pid"
	ask "load $TARGETS/thrower.so"
	ask "throw 10"
	ask "call 5"
	kill -CONT "$pmbpf_pid"
	detach
	holds 'fn("dispatch") | .exit == "ret" and .calls == 16 and .returned == 5 and .lost == 0'
}

@test "forked workers that are not measured load a plugin, throw, and live" {
	measure --func dispatch "$TARGETS/host-forks" <<<"call 10 work $TARGETS/thrower.so"
	equal "$output" $'ok\nok'
	holds 'fn("dispatch") | all_returned(10)'
}

@test "a plugin that forks throws in its children, which live" {
	measure --func dispatch "$TARGETS/host" <<<"call 10 load $TARGETS/thrower-forks.so throw 5"
	equal "$output" $'ok\nok\nok'
	holds 'fn("dispatch") | all_returned(10)'
}

@test "where a uretprobe would break a shadow stack, there is none" {
	PMBPF_WITHOUT=shadow-stack-fix measure --func leaf "$TARGETS/thin"
	holds 'fn("leaf") | .exit == "ret" and all_returned(20000)'
	GLIBC_TUNABLES=glibc.cpu.hwcaps=SHSTK PMBPF_WITHOUT=shadow-stack-fix \
		measure --exit uretprobe --func leaf "$TARGETS/thin"
	holds 'fn("leaf").exit == "ret"'
	says 'shadow stack'
}
