#!/usr/bin/env bats
# --listen, judged by Prometheus and its promtool.
# shellcheck disable=SC2154 # the helpers set variables

load common
load servers

HOSTILE=$'tick"a\\b\n} 7\e[31m\xff'

is_clean() {
	scrape >page
	run promtool check metrics <page
	exits 0
	equal "$output" ""
	# promtool lets a repeated series pass.
	equal "$(sed '/^#/d; s/ [^ ]*$//' page | sort | uniq -d)" ""
}

@test "a scrape holds the calls made just before it, and promtool finds nothing to say" {
	start_target "$TARGETS/obey"
	start_exporter --func tick --func nap -e all,cycles:k,r01c2
	equal "$(metric pmbpf_calls_total tick)" 0
	ask "call 100"
	equal "$(metric pmbpf_calls_total tick)" 100
	ask "nap 20"
	is_clean
	matches "$(cat page)" \
		'^pmbpf_call_duration_seconds_bucket\{function="nap",.*le="0.016777215"\} 0$' \
		'^pmbpf_call_duration_seconds_bucket\{function="nap",.*le="68.719476735"\} 1$' \
		'^pmbpf_context_switches_total\{function="nap",.*\} [1-9]' \
		'^pmbpf_lost_calls_total\{function="tick",.*\} 0$' '^pmbpf_overhead_seconds_total ' \
		'^pmbpf_(events_total|unmeasured_event_info)\{.*event="r01c2"'
	if ! has_pmu; then
		matches "$(cat page)" '^pmbpf_unmeasured_event_info\{event="cycles",reason=".+"\} 1$'
		lacks "$(cat page)" '^pmbpf_cycles'
	fi
}

@test "same-named functions of one module are one series" {
	needs_root
	echo 'static __attribute__((noipa)) void tick(void) {} void (*other)(void) = tick;' >other.c
	gcc -O2 -D_GNU_SOURCE -pthread -I"$E2E/../cases/common" -o twins "$E2E/../targets/obey.c" other.c
	start_target ./twins
	start_exporter --func tick -o "$PROFILE"
	ask "call 5"
	is_clean
	equal "$(metric pmbpf_calls_total tick)" 5
	kill -INT "$pmbpf_pid"
	wait "$pmbpf_pid"
	holds '[.functions[].name] == ["tick", "tick"]'
}

stopped_is() {
	scrape | grep -x "pmbpf_stopped $1" >/dev/null
}

has_been_reset() {
	scrape | grep -x "pmbpf_resets_total 1" >/dev/null
}

@test "the metrics follow start, stop and reset" {
	start_target "$TARGETS/obey"
	start_exporter --func tick --paused
	stopped_is 1
	ask "call 3"
	kill -USR1 "$pmbpf_pid"
	eventually stopped_is 0
	ask "call 10"
	equal "$(metric pmbpf_calls_total tick)" 10
	kill -USR2 "$pmbpf_pid"
	eventually has_been_reset
	equal "$(metric pmbpf_calls_total tick)" 0
}

@test "one query sums two exporters, hostile names stay text, and the manual's queries work" {
	local urls=() count promql
	for count in 300 45; do
		start_redis
		start_exporter --func setCommand
		urls+=("$url")
		redis -r "$count" set key value >/dev/null
	done
	objcopy --redefine-sym "tick=$HOSTILE" "$TARGETS/obey" 'pro"gram'
	start_target './pro"gram'
	start_exporter --func 'tick*' --max-overhead 1000%
	ask "call 2"
	is_clean
	lacks "$(cat page)" $'\e'

	start_prometheus "${urls[@]}" "$url"
	eventually query_gives 'sum(pmbpf_calls_total{function="setCommand"})' 345
	query_gives 'sum(pmbpf_call_duration_seconds_bucket{function="setCommand",le="68.719476735"})' 345
	eventually query_gives 'pmbpf_calls_total{function=~"(?s)tick.*"}' 2
	equal "$(query 'pmbpf_calls_total{function=~"(?s)tick.*"}' '.[].metric | .function, .module')" \
		$'tick"a\\b\n} 7\\x1b[31m\\xff\n'"$(pwd -P)"'/pro"gram'

	eventually query_gives 'count(rate(pmbpf_calls_total[5m]))' 3
	# shellcheck disable=SC2016 # Markdown's backquotes
	sed -n '/^```promql/,/^```$/{/^[^#`]/p}' "$E2E/../../docs/servers.md" >queries
	[[ -s queries ]]
	while read -r promql; do
		(($(query "$promql" length) > 0)) || fail "no result: $promql"
	done <queries
}

has_more_dumps_than() {
	(($(wc -l <"$PROFILE") > $1))
}

@test "silent clients hold up neither the dumps, nor a scrape, nor pmbpf's end" {
	start_target "$TARGETS/obey"
	start_exporter --func tick -i 20ms -o "$PROFILE"
	local port=${url##*:} silent halting deaf
	exec {silent}<>"/dev/tcp/127.0.0.1/${port%/*}" {halting}<>"/dev/tcp/127.0.0.1/${port%/*}" \
		{deaf}<>"/dev/tcp/127.0.0.1/${port%/*}"
	printf 'GET /metrics HTTP/1.1\r\nHo' >&"$halting"
	printf 'GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n%.0s' {1..50} >&"$deaf"
	ask "call 7"
	eventually has_more_dumps_than $(($(wc -l <"$PROFILE") + 3))
	equal "$(metric pmbpf_calls_total tick)" 7
	# Nothing to read means that the server has not yet given up on it.
	run ! read -r -t 0 -u "$silent"
	kill -INT "$pmbpf_pid"
	wait "$pmbpf_pid"
	holds .final 'fn("tick") | all_returned(7)'
}

@test "the server is on loopback unless a host is given, and a taken port is an error" {
	start_target "$TARGETS/obey"
	start_exporter --func tick
	local port=${url##*:}
	port=${port%/*}
	matches "$(cat /proc/net/tcp)" " 0100007F:$(printf %04X "$port") 00000000:0000 0A "
	pmbpf --func main --listen ":$port" touch ran
	exits 125
	says "cannot listen on :$port: Address already in use"
	[[ ! -e ran ]]
}

@test "an IPv6 address goes in brackets" {
	grep -sq '^0\{31\}1 ' /proc/net/if_inet6 || skip "this machine has no IPv6 loopback"
	start_target "$TARGETS/obey"
	start_exporter --func tick --listen '[::1]:0'
	matches "$url" '^http://\[::1\]:[1-9]'
	equal "$(metric pmbpf_calls_total tick)" 0
}
