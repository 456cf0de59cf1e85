#!/usr/bin/env bats
# A real server under load, with its own statistics as the truth.
# shellcheck disable=SC2034,SC2154 # the helpers set and use variables

load common
load servers

# watch_redis ARGUMENT...: `attach`, for a target that takes no commands.
watch_redis() {
	background errors "$PMBPF" -i 100ms -o "$PROFILE" -p "$target_pid" "$@"
	pmbpf_pid=$!
	eventually has_dumped_or_ended
}

@test "under redis-benchmark, with a dump every 100 ms, processCommand's count is Redis's own" {
	start_redis
	local before after
	before=$(redis_commands)
	watch_redis --func processCommand
	attempt redis-benchmark -h 127.0.0.1 -p "$redis_port" -n 100000 -t set -q
	exits 0
	detach
	after=$(redis_commands)
	((after - before > 100000))
	# The first INFO is not in its own figure, and ran before the probes were set.
	holds "fn(\"processCommand\") | all_returned($((after - before - 1)))"
	dumps_hold 'map(.functions[0].calls) | . == sort and any(between(1; 99999))'
}

# slowest_command COMMAND...: runs it among quick ones, and sets $took_ns by Redis's slow log.
slowest_command() {
	redis config set slowlog-log-slower-than 0
	watch_redis --func processCommand --slowest 3
	redis -r 20 ping >/dev/null
	redis "$@" >/dev/null
	took_ns=$(($(redis slowlog get 1 | sed -n 3p) * 1000))
	redis -r 20 ping >/dev/null
	detach
	holds "fn(\"processCommand\").slowest | length == 3 and .[0].tid == $target_pid
		and .[0].\"wall-ns\" >= $took_ns * 0.99"
}

@test "DEBUG SLEEP heads the slowest calls, as blocked" {
	start_redis
	slowest_command debug sleep 0.05
	holds 'fn("processCommand").slowest[0] | ."blocked-ns" >= 45e6 and ."cpu-ns" < ."blocked-ns" / 2'
}

@test "KEYS * on a large set heads the slowest calls, as running" {
	start_redis
	redis debug populate 300000
	slowest_command keys '*'
	# On a busy machine it also waits for a CPU, which is no blocking.
	holds "fn(\"processCommand\").slowest[0] | .\"blocked-ns\" < .\"cpu-ns\" / 2
		and .\"cpu-ns\" + .\"queued-ns\" >= $took_ns * 0.8"
}

# Debian's Redis has no DWARF, so the command's name is argv[0]->ptr by its offsets.
@test "the cost by command has Redis's own counts, and the command that sleeps is the slowest" {
	start_redis
	local span=lookupCommandLogic,processCommand%return counts
	watch_redis --span "$span" --key 'str(arg1[0][1])'
	attempt redis-benchmark -h 127.0.0.1 -p "$redis_port" -n 3000 -t set,incr -q
	redis -r 70 GET key >/dev/null
	redis DEBUG SLEEP 0.3
	detach
	counts=$(redis info commandstats |
		jq -R 'capture("^cmdstat_(?<name>get|set|incr|debug):calls=(?<calls>[0-9]+)")' |
		jq -sc 'map({(.name | ascii_upcase): (.calls | tonumber)}) | add')
	holds "fn(\"$span\").keys | map({(.key): .calls}) | add | {GET, SET, INCR, DEBUG} == $counts" \
		"fn(\"$span\").keys | max_by(wall.p50) | .key == \"DEBUG\" and wall.min >= 0.29e9"
}

# A digest of the code of Redis and its libraries, as it is in memory.
code_digest() {
	local range start
	while read -r range _; do
		start=$((16#${range%-*}))
		dd if="/proc/$target_pid/mem" iflag=skip_bytes,count_bytes bs=1M skip="$start" \
			count=$((16#${range#*-} - start)) status=none
	done < <(grep ' r-xp .* /' "/proc/$target_pid/maps") | sha256sum
}

# rounds COUNT FUNCTION: each stays until it has counted a call, and notes its BPF objects.
rounds() {
	local round pid line dumps
	for ((round = 0; round < $1; round++)); do
		exec {dumps}< <(exec env --default-signal "$PMBPF" --raw -i 10ms -d 60 --format json \
			-p "$target_pid" --func "redis-server:$2" 2>>errors)
		pid=$!
		while read -r line && [[ $line != *'"returned":'[1-9]* ]]; do :; done <&"$dumps"
		grep -hsE '^(map|prog|link)_id:' "/proc/$pid/fdinfo"/* >>objects || true
		kill -INT "$pid"
		tail -n 1 <&"$dumps" >>"$PROFILE.$2"
		exec {dumps}<&-
		wait "$pid"
	done
}

kernel_holds_none() {
	local kind
	for kind in map prog link; do
		bpftool --json "$kind" show | jq -r ".[] | \"${kind}_id:\t\(.id)\"" >>alive || return
	done
	! grep -Fxf alive objects >/dev/null || { rm alive && false; }
}

@test "100 rounds of attach and detach under load leave Redis and the kernel as they were" {
	start_redis
	local original function lane lanes=()
	original=$(code_digest)
	background load.log redis-benchmark -h 127.0.0.1 -p "$redis_port" -t set -c 1 -l -q
	local load_pid=$!
	watch_redis --func processCommand
	[[ $(code_digest) != "$original" ]]
	detach

	# Each lane has its own function, so that every round writes breakpoints and takes them out.
	for function in processCommand setCommand readQueryFromClient lookupKey; do
		rounds 25 "$function" 3>&- &
		lanes+=($!)
		started+=($!)
	done
	for lane in "${lanes[@]}"; do
		wait "$lane" || fail "a round failed" "$(cat errors)"
	done
	cat "$PROFILE".* >"$PROFILE"
	dumps_hold 'length == 100 and all(.final and all_calls > 0 and all(.functions[]; adds_up))'

	run ! has_ended "$load_pid"
	equal "$(redis ping)" PONG
	equal "$(code_digest)" "$original"
	(($(grep -c ^map_id objects) >= 100))
	eventually kernel_holds_none
}
