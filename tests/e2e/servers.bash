# Redis, pmbpf's exporter and Prometheus, each on a free port of loopback.
# shellcheck disable=SC2034,SC2154 # the tests use these variables, and common.bash sets the others

# background LOG COMMAND...: starts it as $!, for the teardown to end.
background() {
	local log=$1
	shift
	env --default-signal "$@" </dev/null >"$log" 2>&1 3>&- &
	started+=($!)
}

# has_said_or_ended LOG REGEX PID
has_said_or_ended() {
	grep -Esq "$2" "$1" || has_ended "$3"
}

redis() {
	timeout 120 redis-cli -h 127.0.0.1 -p "$redis_port" "$@"
}

# start_redis [WRAPPER...]: sets $redis_port and $target_pid. Probes touch only our own copy.
start_redis() {
	needs_root
	[[ -e redis-server ]] || cp "$(command -v redis-server)" .
	# Redis cannot choose a port itself.
	for _ in {1..20}; do
		redis_port=$((20000 + RANDOM % 10000))
		rm -f redis.log
		background redis.log "$@" ./redis-server --bind 127.0.0.1 --port "$redis_port" \
			--save '' --enable-debug-command yes
		target_pid=$!
		eventually has_said_or_ended redis.log 'Ready to accept' "$target_pid"
		has_ended "$target_pid" || return 0
	done
	fail "Redis does not start" "$(cat redis.log)"
}

# The commands before this one, by Redis's own count.
redis_commands() {
	redis info stats | sed -n 's/^total_commands_processed:\([0-9]*\).*/\1/p'
}

# await_url LOG: sets $url once the pmbpf that writes the log is measuring.
await_url() {
	eventually has_said_or_ended "$1" 'serving http' "$pmbpf_pid"
	url=$(grep -o 'http://.*/metrics' "$1") || fail "pmbpf does not listen" "$(cat "$1")" || return
	scrape >/dev/null || fail "pmbpf does not answer" "$(cat "$1")"
}

# start_exporter ARGUMENT...: attaches to $target_pid, and sets $pmbpf_pid and $url.
start_exporter() {
	local log=exporter-${#started[@]}.log
	background "$log" "$PMBPF" --listen :0 -p "$target_pid" "$@"
	pmbpf_pid=$!
	await_url "$log"
}

http() {
	curl --silent --show-error --fail --globoff --noproxy '*' --max-time 60 "$@"
}

scrape() {
	http "$url"
}

# metric NAME FUNCTION: its value in a new scrape.
metric() {
	scrape | sed -n "s/^$1{function=\"$2\",[^ ]*} //p"
}

# start_prometheus URL...: scrapes these exporters, and sets $prometheus.
start_prometheus() {
	jq -n '{global: {scrape_interval: "1s"}, scrape_configs: [{job_name: "pmbpf",
		static_configs: [{targets: $ARGS.positional | map(split("/")[2])}]}]}' \
		--args "$@" >prometheus.yml
	background prometheus.log prometheus --config.file=prometheus.yml --storage.tsdb.path=data \
		--web.listen-address=127.0.0.1:0 --scrape.discovery-reload-interval=100ms
	eventually has_said_or_ended prometheus.log 'ready to receive' $!
	prometheus=$(sed -n 's/.*"Listening on" address=\([0-9.:]*\).*/\1/p' prometheus.log)
	[[ $prometheus ]] || fail "Prometheus does not start" "$(cat prometheus.log)"
}

# query PROMQL FILTER: applies the filter to the list of results.
query() {
	http "http://$prometheus/api/v1/query" --data-urlencode "query=$1" | jq -r ".data.result | $2"
}

# query_gives PROMQL VALUE
query_gives() {
	[[ $(query "$1" '.[].value[1]') == "$2" ]]
}
