#!/usr/bin/env bats
# Which functions get a --key, --where or --show, what is refused, and USDT probes in `pmbpf list`.
# shellcheck disable=SC2154 # the helpers set variables

load common

setup_file() {
	local fixtures=$BATS_TEST_DIRNAME/../unit/fixtures
	export NAMED=$BATS_FILE_TMPDIR/named PROBES=$BATS_FILE_TMPDIR/probes
	gcc -w -g -O1 -o "$NAMED" "$fixtures/values.c" "$fixtures/values_other.c"
	gcc -w -g -O1 -o "$PROBES" "$fixtures/probes.c"
}

@test "a mistyped name is refused before the launch, with what the function offers" {
	pmbpf -f narrow --key colr "$NAMED"
	exits 125
	matches "$stderr" "'colr' cannot be read in narrow" "did you mean 'color'" 'i, u, s, b, color'
	# A shell can run more code, which excuses a function that is not found, but not this.
	pmbpf -f libc:getpid --key no_such_name sh -c 'touch launched'
	exits 125
	[[ ! -e launched ]]
}

@test "values belong to the --func before them, and before any to all" {
	local engine
	for engine in uprobe patch; do
		measure --engine "$engine" --where 'counter == 7' -f call --key 'c->cmd->tag' \
			--show 'c->hidden->secret' -f narrow --key retval -f eight --where 'g > 0' \
			-f 'ca[l]l' --show label "$NAMED"
		holds '[.functions[] | {(.name): [.calls, .filtered, [.keys[]?.key]]}] | add ==
			{call: [1, 0, ["FULL"]], narrow: [1, 0, ["-5"]], eight: [0, 1, []]}'
		holds '.functions[] | select(.name == "call") | .slowest[0].values ==
			{"c->hidden->secret": 77, label: "mine"}'
	done
}

@test "under a glob, functions that lack a name are measured without it, with one warning" {
	measure -f 'returns_*' --where 'n == 61' "$NAMED"
	holds '[.functions[] | {(.name): .calls}] | add ==
		{returns_large: 1, returns_two: 0, returns_text: 1}'
	holds '[.warnings[] | select(test("n == 61.*returns_text.*leaves no call out"))] | length == 1'
	pmbpf -f 'returns_*' --key absent "$NAMED"
	exits 125
}

@test "two keys for one function are refused, and so is a fifth value" {
	pmbpf list -f narrow --key i --key u "$NAMED"
	exits 125
	matches "$stderr" 'one key'
	pmbpf list -f narrow --key i -f 'narr*' --key u "$NAMED"
	exits 125
	matches "$stderr" "narrow: it has --key 'i' already"
	pmbpf list --show i --show u -f narrow --show s --show b --show color "$NAMED"
	exits 125
	matches "$stderr" 'at most 4'
	pmbpf list -f narrow --key 'int(i)' -f 'narr*' --key 'int( i )' "$NAMED"
	exits 0
}

@test "list shows every site of a USDT probe that readelf does, with its arguments" {
	local engine
	for engine in uprobe patch; do
		pmbpf list --engine "$engine" "$PROBES"
		exits 0
		equal "$(awk '$2 ~ /^usdt:/ { print $1 }' <<<"$output" | sort)" \
			"$(readelf -n "$PROBES" | sed -n 's/.*Location: 0x0*\([0-9a-f]*\),.*/0x\1/p' | sort)"
		matches "$output" 'usdt:shop:order__start  arg0=-4@' 'arg0=8f@%xmm0 \(unreadable\)'
	done
	pmbpf list --names "$PROBES"
	equal "$(grep usdt: <<<"$output" | xargs)" 'usdt:shop:order__done usdt:shop:order__start'
}

@test "a span with an unknown point or value is refused, with a near miss" {
	pmbpf --span usdt:shop:order-strt,ordr%return "$PROBES"
	exits 125
	matches "$stderr" "did you mean 'shop:order__start'" "did you mean 'order'"
	pmbpf --span usdt:shop:order-done,order%return --key arg0 "$PROBES"
	exits 125
	matches "$stderr" 'no arguments'
	pmbpf --span order "$PROBES"
	exits 125
	matches "$stderr" 'START,END'
}

@test "a library that comes later and lacks a name gets a warning, and the run goes on" {
	gcc -g -O1 -shared -fPIC -o liblate.so "$BATS_TEST_DIRNAME/../unit/fixtures/values_library.c"
	gcc -x c -o late - <<-'END'
		#include <dlfcn.h>
		int main(void) { ((void (*)(void))dlsym(dlopen("./liblate.so", RTLD_NOW), "in_library"))(); }
	END
	measure -f in_library --key shared --show absent --span main,in_library%return ./late
	holds '.functions[] | select(.name == "in_library") | [.keys[] | [.key, .calls]] == [["1", 1]]'
	holds 'any(.warnings[]; test("absent.*without it")) and any(.warnings[]; test("began before"))'
}
