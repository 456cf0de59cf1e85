#!/usr/bin/env bats
# Functions that return in some other way than by a plain `ret`, or on a stack that has moved.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

SOURCES=$E2E/../targets

needs_x86() {
	[[ $HOSTTYPE == x86_64 ]] || skip "it is written for x86_64"
}

# build SOURCE COMPILER FLAG...: makes ./prog.
build() {
	needs_x86
	"${@:2}" -O2 -D_GNU_SOURCE -I"$E2E/../cases/common" -o prog "$SOURCES/$1"
}

# survives_hardening COMPILER FLAG...: with both kinds of exit, the program's own counts are met.
survives_hardening() {
	local exit
	build hardened.c "$@"
	for exit in auto ret; do
		measure --exit "$exit" -e page-faults -f leaf -f choose -f forward -f descend ./prog
		equal "$output" "$(./prog)"
		holds "$output as \$ran | all(.functions[]; all_returned(\$ran[.name]))" \
			'fn("choose") | faults.min == 10' 'fn("descend") | faults.max >= 200'
		[[ $(figure 'any(.functions[]; .exit != "ret")') == true ]] || break
	done
}

@test "calls return through gcc's thunks" {
	survives_hardening gcc -fcf-protection=none -mfunction-return=thunk -mindirect-branch=thunk
}

@test "calls return through inline thunks, among traps and cleared registers" {
	survives_hardening gcc -fcf-protection=none -mfunction-return=thunk-inline \
		-mindirect-branch=thunk-inline -mharden-sls=all -fzero-call-used-regs=all
}

@test "calls return in code that is hardened against load value injection" {
	survives_hardening clang -mlvi-hardening
}

@test "speculative load hardening, which checks return addresses, gets no uretprobe" {
	survives_hardening clang -mretpoline -mspeculative-load-hardening
}

@test "calls return on split stacks" {
	survives_hardening gcc -fsplit-stack
}

@test "a function that pops its arguments returns, as does one that adds some for its tail callee" {
	build odd-returns.S gcc
	for exit in auto return-site; do
		measure --exit "$exit" -f pops_counted -f jumps_back -f adds_argument -f dispatches \
			-f goes_through_adaptor ./prog
		holds '.functions | length == 5 and all(.[]; all_returned(1) and (.left_out // 0) == 0)'
		lacks "$stderr" 'may count as'
	done
}

@test "the user is told of a return that cannot be matched with its call" {
	build odd-returns.S gcc
	measure -f drops_counted -f pads_arguments -f relays ./prog
	says {drops_counted,pads_arguments,relays}'.*may count as unwound'
}

@test "in OCaml 5, a call returns after its stack has moved, from a handler, and after another fiber" {
	build fibers.S gcc
	measure -f camlGrow -f camlHandle -f camlCatch -f camlRaise ./prog
	holds 'fn("camlGrow") | all_returned(10)' 'fn("camlCatch") | all_returned(10)' \
		'fn("camlHandle") | all_returned(10)' 'fn("camlRaise") | .calls == 10 and .returned == 0'
}

@test "each side of Go's iter.Pull is charged with its own work" {
	go list iter &>/dev/null || skip "this Go has no iter.Pull"
	GOCACHE=$BUILD/go-cache go build -buildvcs=false -o prog "$SOURCES/pull-go.go"
	measure -e page-faults -f main.pull -f main.produce ./prog
	holds 'all(.functions[]; all_returned(10) and (.left_out // 0) == 0)' \
		'fn("main.pull") | faults | .min >= 100 and .max < 150' \
		'fn("main.produce") | faults | .min >= 2000 and .max < 2050'
}
