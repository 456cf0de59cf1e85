# What --why must say of the calls of tests/targets/causes.c, here and in the guests.
# shellcheck disable=SC2016 # jq has variables of its own

# Other work on the machine makes any call wait for a CPU, so most shares leave that time out.
# An emulator may take any time over a system call, so blocked_on leaves out the time on a CPU too.
WHY='
def through($name): any(.stack[]; . == $name);
def call_by($name): first(.functions[].slowest[] | select(any(.waits[], .running[]; through($name))));
def total(parts): [parts.ns] | add // 0;
def own_ns: .["wall-ns"] - .["queued-ns"];
def waited($name; $reason): total(.waits[] | select(.reason == $reason and through($name)));
def mostly($name; $reason): call_by($name) | waited($name; $reason) >= 0.8 * own_ns;
def blocked_on($name; $reason): call_by($name)
	| .["blocked-ns"] > 0 and waited($name; $reason) >= 0.8 * .["blocked-ns"];
def from_main: map(select(. == "request" or . == "serve" or . == "main" or . == "_start" or . == "[cut]"))
	== ["request", "serve", "main", "_start"];
def parts_add_up: total(.waits[], .running[]) == .["wall-ns"];
'

why_holds() {
	local filter
	for filter in 'all(.functions[].slowest[]; parts_add_up)' "$@"; do
		[[ $(figure "$WHY $filter") == true ]] ||
			fail "not true: $filter" "$(figure '.functions[].slowest[:8][], .warnings')" || return
	done
}

# For `causes mutex sleep pipe busy crowd`.
five_causes_are_named() {
	why_holds 'mostly("by_mutex"; "lock")' 'mostly("by_sleep"; "sleep")' 'mostly("by_pipe"; "pipe")' \
		'call_by("by_busy") | total(.running[] | select(through("by_busy"))) >= 0.8 * own_ns' \
		'call_by("by_crowd") | waited("by_crowd"; "run queue") >= 0.8 * .["wall-ns"]' \
		'all(fn("request").slowest[]; .stack | .[0] == "request" and from_main)' \
		'all(fn("request").slowest[:5][].waits[0].stack | select(length > 0); from_main)'
}

# For `causes socket poll select epoll latch child`.
files_are_told_apart() {
	why_holds 'blocked_on("by_socket"; "network")' 'blocked_on("by_poll"; "pipe")' \
		'blocked_on("by_select"; "network")' 'blocked_on("by_epoll"; "network")' \
		'blocked_on("by_latch"; "sleep")' 'blocked_on("by_child"; "child")'
}

# For `causes signal array`, with stage() measured too.
odd_stacks_are_whole() {
	why_holds 'fn("stage").slowest[0].stack | .[:3] == ["stage", "handler", "[signal]"] and from_main' \
		'all(call_by("by_signal", "by_array").waits[] | select(.reason == "sleep"); .stack | from_main)' \
		'blocked_on("by_signal"; "sleep")' 'blocked_on("by_array"; "sleep")'
}
