#!/usr/bin/env bats
# Launching a program: what passes through, and how a run ends.
# shellcheck disable=SC2154 # the helpers set variables

load common

# same_as_untraced PREFIX...: `mirror` sees the same world under pmbpf, given this start.
same_as_untraced() {
	needs_root
	local command=("$TARGETS/mirror" "two words" "" --func -o "*")
	attempt "$@" "${command[@]}" <<<"some input"
	local expected=$output
	attempt "$@" "$PMBPF" --func 'show_*' -o "$PROFILE" "${command[@]}" <<<"some input"
	exits 0
	equal "$output" "$expected"
	matches "$stderr" '^some input$'
	holds 'fn("show_strings") | all_returned(2)'
}

@test "arguments, environment, streams and descriptors pass through untouched" {
	same_as_untraced env -i ONE=1 "TWO=two words" 7</dev/null
}

@test "ignored and blocked signals pass through untouched" {
	same_as_untraced env -i --ignore-signal=INT,HUP,PIPE,CHLD --block-signal=TERM,USR1
}

@test "resource limits pass through untouched" {
	same_as_untraced prlimit --nofile=256: --memlock=65536: env -i
}

@test "probes are in place before the program's first instruction" {
	measure --func obey-static:_start --func main "$TARGETS/obey-static" </dev/null
	holds 'fn("_start").calls == 1' 'fn("main").calls == 1'
}

@test "a program is found on PATH, also after --" {
	PATH=$TARGETS:$PATH measure --func tick -- obey <<<"call 3"
	holds 'fn("tick") | all_returned(3)'
}

@test "a command's name counts only as the first argument" {
	cp "$TARGETS/obey" list
	PATH=$PWD:$PATH measure --func tick list <<<"call 3"
	holds 'fn("tick") | all_returned(3)'
}

@test "the program's exit status is pmbpf's, and is in the profile" {
	needs_root
	pmbpf --func tick -o "$PROFILE" "$TARGETS/obey" <<<"exit 42"
	exits 42
	holds '.target.exit_status == 42'
}

@test "a crash gives 128 plus the signal, and the statistics still come out" {
	needs_root
	ulimit -c 0
	pmbpf --func tick -o "$PROFILE" "$TARGETS/obey" <<<$'call 5\nraise 11'
	exits 139
	holds .final 'fn("tick") | all_returned(5)'
}

@test "the statistics come out when the target is killed" {
	launch --func tick "$TARGETS/obey"
	ask "call 5"
	kill -KILL "$target_pid"
	await_pmbpf
	exits 137
	holds .final 'fn("tick") | all_returned(5)'
}

reports_on_signal() {
	launch --func tick "$TARGETS/obey"
	ask "call 5"
	kill "-$1" "$pmbpf_pid"
	await_pmbpf
	holds .final 'fn("tick") | all_returned(5)'
}

@test "the statistics come out on Ctrl-C, which reaches pmbpf and the target together" {
	launch --func tick "$TARGETS/obey"
	ask "call 5"
	kill -INT "$pmbpf_pid" "$target_pid"
	await_pmbpf
	exits 130
	holds .final 'fn("tick") | all_returned(5)'
}

@test "the statistics come out when pmbpf alone gets SIGINT" {
	reports_on_signal INT
}

@test "the statistics come out when pmbpf gets SIGTERM" {
	reports_on_signal TERM
}

@test "the statistics come out when pmbpf gets SIGHUP" {
	reports_on_signal HUP
}

is_final() {
	grep -sq '"final": *true' "$PROFILE"
}

@test "when the duration ends, a launched program runs on without probes" {
	launch -d 1 --func tick "$TARGETS/obey"
	eventually is_final
	holds '.elapsed_ns >= 1e9'
	eventually ask code intact
}

@test "the report goes to standard error, since standard output is the program's" {
	needs_root
	pmbpf --func tick "$TARGETS/obey" <<<"call 1234"
	exits 0
	equal "$output" ok
	matches "$stderr" '1,?234 .*tick'
}

@test "a signal to the whole process group reaches the program once" {
	needs_root
	converse setsid "$PMBPF" -o "$PROFILE" --func tick "$TARGETS/obey"
	ask "catch 15"
	kill -TERM -- "-$!"
	eventually test -s "$PROFILE"
	ask caught 1
	tell "exit 0"
}

@test "a signal to pmbpf alone is passed on to the program" {
	launch --func tick "$TARGETS/obey"
	ask "catch 15"
	kill -TERM "$pmbpf_pid"
	eventually test -s "$PROFILE"
	ask caught 1
	tell "exit 0"
}
