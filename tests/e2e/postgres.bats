#!/usr/bin/env bats
# Debian's PostgreSQL, which is stripped and has no frame pointers. Probes go into one backend.
# shellcheck disable=SC2034,SC2154 # the helpers set and use variables

load common

QUERY=usdt:postgresql:query__start,usdt:postgresql:query__done

setup_file() {
	((EUID == 0)) || return 0
	local nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups) versions=(/usr/lib/postgresql/*)
	PGHOST=$(mktemp -d /tmp/pmbpf-test-XXXXXX)
	export PGHOST PGUSER=test PGDATABASE=postgres PATH=${versions[-1]}/bin:$PATH
	chown 65534 "$PGHOST"
	cd "$PGHOST" || return
	"${nobody[@]}" initdb --no-sync --locale C -U test data >/dev/null
	"${nobody[@]}" postgres -D data -k "$PGHOST" -h '' -c jit=off >log 2>&1 3>&- &
	echo $! >pid
	eventually pg_isready -q
}

teardown_file() {
	((EUID == 0)) || return 0
	kill -QUIT "$(<"$PGHOST/pid")"
	eventually has_ended "$(<"$PGHOST/pid")"
	rm -rf "$PGHOST"
}

# Opens a session for `ask`, and sets $target_pid to its backend.
connect() {
	needs_root
	converse psql -XqAt
	tell 'select pg_backend_pid();'
	read -r -t 30 -u "$answers" target_pid
}

# quick_queries COUNT
quick_queries() {
	seq "$1" | sed 's/.*/select & \\g \/dev\/null/' >quick.sql
	tell '\i quick.sql'
	ask '\echo ok'
}

@test "a span over PostgreSQL's probes counts every query, and finds the slow one with its text" {
	connect
	attach --span "$QUERY" --show 'str(arg0)' --slower-than 400ms --why
	quick_queries 2000
	ask "select 'needle' from pg_sleep(0.5);" needle
	tell 'select 1 / 0;'
	quick_queries 1000
	detach
	holds "fn(\"$QUERY\") | .span and .calls == 3002 and .unwound == 1 and .returned == 3001"
	holds "fn(\"$QUERY\").slowest | length == 1 and (.[0]
		| .values[\"str(arg0)\"] == \"select 'needle' from pg_sleep(0.5);\"
		and .waits[0].ns > 0.8 * .[\"wall-ns\"]
		and (.waits[0].stack | contains([\"pg_sleep\", \"PortalRun\", \"PostmasterMain\"])))"
	matches "$stderr" "took .*select 'needle'"
}

@test "PostgreSQL's queries are told apart by their text, with either engine" {
	local engine
	connect
	for engine in uprobe patch; do
		attach --engine "$engine" -f pg_parse_query --key 'str(arg0)' --where 'str(arg0) ~ "select 1*"'
		quick_queries 20
		quick_queries 10
		detach
		holds 'fn("pg_parse_query") | .filtered == 17 and .calls == 13
			and (.keys | map({(.key): .calls}) | add
				| length == 11 and .["select 1 "] == 2 and .["select 19 "] == 1)'
	done
}
