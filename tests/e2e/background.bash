# A target that takes commands (tests/targets/obey.c) and a pmbpf, both in the background.
# shellcheck disable=SC2034 # the tests use these variables

started=()

# eventually COMMAND...: waits up to 30 s for it to succeed.
eventually() {
	local deadline=$((SECONDS + 30))
	until "$@"; do
		((SECONDS < deadline)) || fail "still not true after 30 s: $*" || return
		sleep 0.02
	done
}

has_ended() {
	[[ ! -e /proc/$1 ]] || grep -sq '^State:.*zombie' "/proc/$1/status"
}

# converse COMMAND...: starts it with its input and output connected to `ask`, as $!.
converse() {
	mkfifo commands answers
	exec {commands}<>commands {answers}<>answers
	# A background command would ignore SIGINT.
	env --default-signal "$@" <commands >answers 2>>errors 3>&- {commands}>&- {answers}>&- &
	started+=($!)
}

# answers LINE: it is the next that the target prints.
answers() {
	local line
	read -r -t 30 -u "$answers" line || fail "the target does not answer" "$(cat errors)" || return
	equal "$line" "$1"
}

tell() {
	echo "$1" >&"$commands"
}

# ask COMMAND [ANSWER]
ask() {
	tell "$1"
	answers "${2:-ok}"
}

# start_target COMMAND...: sets $target_pid once the target answers.
start_target() {
	needs_root
	converse "$@"
	target_pid=$!
	ask "call 0"
}

# launch ARGUMENT...: has pmbpf launch a target. Sets $pmbpf_pid and $target_pid.
launch() {
	needs_root
	converse "$PMBPF" -o "$PROFILE" "$@"
	pmbpf_pid=$!
	ask "call 0"
	target_pid=$(pgrep -oP "$pmbpf_pid")
	started+=("$target_pid")
}

has_dumped_or_ended() {
	[[ -s $PROFILE ]] || has_ended "$pmbpf_pid"
}

# attach ARGUMENT...: attaches to $target_pid, and sets $pmbpf_pid once the probes are in place.
attach() {
	rm -f "$PROFILE"
	env --default-signal "$PMBPF" -i 100ms -o "$PROFILE" -p "$target_pid" "$@" </dev/null \
		>>errors 2>&1 3>&- {commands}>&- {answers}>&- &
	pmbpf_pid=$!
	started+=($!)
	eventually has_dumped_or_ended
	[[ -s $PROFILE ]] || fail "pmbpf did not attach" "$(cat errors)"
}

# Waits for pmbpf, and sets $status and $stderr.
await_pmbpf() {
	eventually has_ended "$pmbpf_pid" ||
		fail "$(ps -L -o pid,tid,stat,time,wchan:32,comm -p "$pmbpf_pid" --ppid "$pmbpf_pid")" \
			"$(cat /proc/"$pmbpf_pid"/task/*/stack errors)" || return
	status=0
	wait "$pmbpf_pid" || status=$?
	stderr=$(cat errors)
}

# Ctrl-C for an attached pmbpf.
detach() {
	kill -INT "$pmbpf_pid"
	await_pmbpf
	holds '.final and all(.functions[]; adds_up)'
}

# An id may have been reused, so a process is ended only if it runs in this test's folder.
end_background() {
	local pid
	[[ -z ${commands-} ]] || exec {commands}>&-
	for pid in "${started[@]}"; do
		if [[ /proc/$pid/cwd -ef $BATS_TEST_TMPDIR ]]; then
			kill -KILL "$pid" 2>/dev/null || true
			wait "$pid" 2>/dev/null || true
		fi
	done
}
