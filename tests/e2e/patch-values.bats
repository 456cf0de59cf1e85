#!/usr/bin/env bats
# What is particular to values and single calls under --engine patch. values.bats has the rest.
# shellcheck disable=SC2016,SC2034,SC2154 # jq has variables of its own, and the helpers use others

load common
load patch

BY_TEXT=(--engine patch -f greet --key 'str(arg0)')

# counted ENGINE JSON: the calls of each key.
counted() {
	holds ".functions[0] | .engine == \"$1\" and (.keys | map({(.key): .calls}) | add) == $2"
}

# start_sandboxed ARGUMENT...: it runs until its first `wait`.
start_sandboxed() {
	needs_root
	converse "$TARGETS/sandboxed" "$@"
	target_pid=$!
	answers ok
}

@test "without root, strings are read until the program forbids it, and it lives on" {
	as_nobody sandboxed sandboxed-raw
	attempt "${NOBODY[@]}" ./pmbpf -o "$PROFILE" "${BY_TEXT[@]}" ./sandboxed \
		say=a tsync=reboot say=b say=b prctl=readv say=c
	exits 0
	counted patch '{a: 1, b: 2, "[unreadable]": 1}'
	holds 'any(.warnings[]; test("seccomp"))' 'all(.warnings[]; test("cycle counter") | not)'
}

@test "a filter for all threads kills none that is reading a string" {
	measure "${BY_TEXT[@]}" "$TARGETS/sandboxed" threads tsync=readv flood=1000
	holds 'fn("greet").keys | any(.key == "[unreadable]" and .calls >= 1000)'
}

@test "a Go program that sets a filter lives on" {
	measure --engine patch -f main.greet --key 'str(arg0)' "$TARGETS/sandboxed-go"
	counted patch '{before: 1, "[unreadable]": 1}'
}

@test "a program that makes the seccomp call itself gets uprobes, or without root no strings" {
	measure "${BY_TEXT[@]}" "$TARGETS/sandboxed-raw" say=a raw=readv say=b
	counted uprobe '{a: 1, b: 1}'
	as_nobody sandboxed sandboxed-raw
	attempt "${NOBODY[@]}" ./pmbpf -o "$PROFILE" "${BY_TEXT[@]}" ./sandboxed-raw say=a raw=readv say=b
	exits 0
	counted patch '{"[unreadable]": 2}'
}

@test "without root, --why is named as what needs it" {
	as_nobody sandboxed
	attempt "${NOBODY[@]}" ./pmbpf --why "${BY_TEXT[@]}" ./sandboxed say=a
	exits 125
	says 'leave out --why'
}

@test "a filter that pmbpf has too is tried out first" {
	as_nobody sandboxed sandboxed-raw
	attempt "${NOBODY[@]}" ./sandboxed prctl=reboot exec ./pmbpf -o "$PROFILE" "${BY_TEXT[@]}" ./sandboxed say=a
	exits 0
	counted patch '{a: 1}'
	attempt "${NOBODY[@]}" ./sandboxed prctl=readv exec ./pmbpf -o "$PROFILE" "${BY_TEXT[@]}" ./sandboxed say=a
	exits 0
	counted patch '{"[unreadable]": 1}'
}

@test "a running process's filters decide between patches and uprobes" {
	start_sandboxed prctl=reboot wait say=a wait prctl=readv wait say=b wait
	attach "${BY_TEXT[@]}"
	ask ''
	detach
	counted patch '{a: 1}'
	ask ''
	attach "${BY_TEXT[@]}"
	ask ''
	detach
	counted uprobe '{b: 1}'
	holds 'any(.warnings[]; test("got uprobes, since a seccomp filter"))'
}

@test "a filter that comes while counting is stopped is heeded afterwards" {
	start_sandboxed wait say=a wait prctl=readv wait say=b wait
	attach "${BY_TEXT[@]}"
	ask ''
	kill -USR1 "$pmbpf_pid"
	eventually holds '.stopped' 2>/dev/null
	ask ''
	kill -USR1 "$pmbpf_pid"
	eventually holds '.stopped_ns > 0 and (.stopped | not)' 2>/dev/null
	ask ''
	detach
	counted patch '{a: 1, "[unreadable]": 1}'
}

@test "a timeline has each of 100,000 calls that come at once" {
	needs_root
	pmbpf --engine patch -f greet --format trace -o trace.json "$TARGETS/sandboxed" flood=100000
	exits 0
	equal "$(grep -c '"ph":"X"' trace.json)" 100000
}
