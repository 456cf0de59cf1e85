#!/usr/bin/env bats
# --key, --where and --show, with each engine. ENGINES names fewer.
# shellcheck disable=SC2016,SC2034,SC2154 # jq and the helpers have variables too

load common
load keys
load paths

read -ra engines <<<"${ENGINES:-uprobe patch}"

@test "each number and text has its calls, as it was at the entry, in 8 threads and in recursion" {
	for engine in "${engines[@]}"; do
		measure --engine "$engine" --per-thread "${NUMBERS[@]}" "${TEXTS[@]}" \
			"$TARGETS/keyed" numbers texts
		numbers_are_counted
		texts_are_counted
		holds 'fn("plain").threads | map(.calls) == [range(8) | 100]'
	done
}

@test "results are right with each kind of exit and after tail calls, and an unwound call has none" {
	for way in --exit={uretprobe,ret,return-site} --engine=patch; do
		[[ $way != *patch || ${engines[*]} == *patch* ]] || continue
		measure "$way" "${RESULTS[@]}" "$TARGETS/keyed" results
		results_are_counted
		[[ $way == *patch ]] || equal "--exit=$(figure 'fn("sign").exit')" "$way"
	done
}

@test "a call that is left out is its caller's own time, and its callees are that caller's" {
	for engine in "${engines[@]}"; do
		# Without tsc, which the patch engine rounds for each path.
		measure --engine "$engine" -e context-switches --func top --func leaf \
			--func middle --where 'arg0 == 10' --func jumps --where 'arg0 == 20' \
			"$TARGETS/keyed" tree
		holds 'fn("middle") | all_returned(2) and .filtered == 2' \
			'fn("jumps") | all_returned(1) and .filtered == 1 and wall.self > 19e6' \
			'fn("top") | wall.self > 19e6' '(fn("top") | wall.total) == ([.functions[] | wall.self] | add)'
		calls_are 'top 1' 'top>middle 2' 'top>middle>leaf 2' 'top>leaf 1' 'top>jumps 1' 'top>jumps>leaf 1'
		tree_adds_up
	done
}

@test "a condition on the result leaves out calls that have had callees" {
	for engine in "${engines[@]}"; do
		measure --engine "$engine" --func top --where 'retval == 1' \
			--func middle --where 'retval == 20' --func leaf "$TARGETS/keyed" tree
		holds 'fn("top") | .calls == 0 and .filtered == 1' \
			'fn("middle") | all_returned(2) and .filtered == 2 and wall.min > 19e6'
		calls_are 'top 0' 'top>middle 2' 'top>middle>leaf 4'
	done
}

@test "a slow call has its values, in its line and among the slowest, unless it is left out" {
	for engine in "${engines[@]}"; do
		measure --engine "$engine" --slower-than 50ms --func plain --func naps --key arg0 \
			--show 'str(arg1)' --show retval --where 'retval < 70' "$TARGETS/keyed" naps
		holds 'fn("naps").slowest | map([.key, .values]) == [["60", {"str(arg1)": "long", retval: 60}]]' \
			'fn("plain") | .calls == 1 and (.slowest | length) == 0'
		equal "$(grep -c 'naps.* took .*long' <<<"$stderr")" 1
		lacks "$stderr" 'took.*left out'
	done
}

@test "coroutines carry their values along" {
	for engine in "${engines[@]}"; do
		measure --engine "$engine" --func yields --key arg0 --show arg0 --show retval \
			"$TARGETS/keyed-switches"
		has_keys yields '{"0": 1, "1": 2}'
		holds 'fn("yields").slowest | map([.values[]]) | sort == [[0, 10], [1, 11], [1, 11]]'
	done
}

@test "a C++ method is keyed by a member of a reference, also when it throws" {
	for engine in "${engines[@]}"; do
		measure --engine "$engine" --func Server::serve --key request.path \
			--where 'this->port == 80' "$TARGETS/keyed-cxx"
		has_keys "$(figure '.functions[0].name')" '{"/": 4, "/index": 3, "/missing": 3}'
		holds '.functions[0].keys[] | select(.key == "/missing") | .unwound == 3'
	done
}

@test "goroutines carry their values along, and a prologue that runs twice counts once" {
	for engine in "${engines[@]}"; do
		measure --engine "$engine" --func main.grow --key arg0 \
			--func main.handle --key arg0 --where 'retval == 3' --show name "$TARGETS/keyed-go"
		has_keys main.grow '[range(10) | {(tostring): 36}] | add'
		has_keys main.handle '{"1": 2, "3": 4, "5": 6, "7": 8}'
		holds 'fn("main.handle") | .filtered == 16 and all(.slowest[]; .values.name == "odd")'
	done
}

@test "a Go function in assembly has its arguments on the stack" {
	printf '%s\n' 'module stacked' >go.mod
	printf '%s\n' 'TEXT ·take(SB),$0-16' RET >take.s
	printf '%s\n' 'package main' 'func take(kind, size int)' \
		'func main() { for i := 0; i < 30; i++ { take(i%3, 100) } }' >main.go
	GOCACHE=$BUILD/go-cache go build -buildvcs=false
	for engine in "${engines[@]}"; do
		measure --engine "$engine" --func main.take --key arg0 --where 'arg1 == 100' ./stacked
		has_keys main.take '{"0": 10, "1": 10, "2": 10}'
	done
	pmbpf --func main.take --key retval ./stacked
	exits 125
	matches "$stderr" 'results on the stack'
}

@test "a million distinct keys get 1,000 rows and one for the rest, in a few megabytes" {
	for engine in "${engines[@]}"; do
		measure --engine "$engine" -e wall-ns --func spares --key arg0 \
			"$TARGETS/keyed" distinct 1000000
		has_keys spares '[range(1000) | {(tostring): 1}] | add + {"[other]": 999000}'
		((output < 8 << 20))
	done
}

@test "a reset frees the keys" {
	needs_root
	converse "$TARGETS/keyed" obey
	target_pid=$!
	ask '0 0'
	for engine in "${engines[@]}"; do
		attach --engine "$engine" -e wall-ns --func spares --key arg0
		ask '0 1001'
		kill -USR2 "$pmbpf_pid"
		eventually grep -q '"resets": *1' "$PROFILE"
		ask '999 1001'
		detach
		has_keys spares '{"999": 1, "1000": 1}'
	done
}
