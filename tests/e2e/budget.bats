#!/usr/bin/env bats
# --max-overhead and the estimated slowdown. The truth is what tests/targets/paces.c counts itself.
# shellcheck disable=SC2016,SC2154 # jq has variables of its own, and the helpers set others

load common

# launch_paces MODE OPTION...
launch_paces() {
	launch -i 50ms --max-overhead 20% "${@:2}" "$TARGETS/paces" "$1"
}

# some_dump_holds FILTER
some_dump_holds() {
	jq -es -L "$E2E" "include \"profile\"; any(.[]; $1)" "$PROFILE" >/dev/null 2>&1
}

is_throttled() {
	some_dump_holds "fn(\"$1\").observed < 0.5"
}

# Unlike the elapsed time, the probes' time tells how many duty cycles have passed.
has_spent_ms() {
	some_dump_holds ".overhead.probes_ns > $1 * 1e6"
}

# Sets $truth.
end_paces() {
	tell end
	read -r -t 30 -u "$answers" truth
	await_pmbpf
	exits 0
	holds "$truth.wrong == 0" '.final and all(.functions[]; adds_up)'
}

is_exact() {
	holds "fn(\"$1\") | .observed == 1 and .estimate == null and all_returned($truth.$1)"
}

# is_estimated NAME PERCENT
is_estimated() {
	holds "fn(\"$1\") | .observed < 0.7 and .calls < 0.7 * $truth.$1" \
		"fn(\"$1\").estimate.calls | near($truth.$1; $2)" \
		"fn(\"$1\") | .estimate.calls_low > .calls and (.estimate.calls_high | type == \"number\")" \
		"fn(\"$1\").estimate as \$e | $truth.$1 | between(\$e.calls_low; \$e.calls_high)"
}

has_no_estimate() {
	holds "fn(\"$1\") | .observed < 1 and .estimate.calls == null and .estimate.calls_high == null" \
		"fn(\"$1\") | .calls as \$calls | .estimate.calls_low | between(\$calls; $truth.$1)"
}

# Only instructions tell how far a thread gets whose time goes mostly to the probes.
is_estimated_only_with_a_pmu() {
	if has_pmu; then
		is_estimated "$1" 15
	else
		has_no_estimate "$1"
	fi
}

# The first bytes of hot(), as the target has them now.
code_of_hot() {
	local base
	base=$(sed -n '1s/-.*//p' "/proc/$target_pid/maps")
	dd if="/proc/$target_pid/mem" iflag=skip_bytes bs=48 count=1 status=none \
		skip=$((0x$base + $(address_of "$TARGETS/paces" hot))) | od -An -tx1
}

code_is() {
	[[ $(code_of_hot) == "$1" ]]
}

code_is_not() {
	! code_is "$1"
}

@test "a costly function is throttled, while a cold one is counted exactly" {
	launch_paces flat -f hot -f cold
	eventually is_throttled hot
	end_paces
	is_exact cold
	holds "fn(\"hot\").calls < $truth.hot" '.overhead | .budget == 0.2 and .probes_ns > 0'
}

@test "where the probes take a sixth of a window, the calls are estimated within 15%" {
	local steps
	measure -i 50ms -f hot "$TARGETS/paces" flat 1 10000 < <(eventually has_spent_ms 10)
	steps=$(figure '.overhead.probes_ns as $probes | fn("hot")
		| 10000 * 5 * $probes / .counters["cpu-ns"].total | ceil')
	rm "$PROFILE"
	launch -i 100ms --max-overhead 4% -f hot "$TARGETS/paces" flat 1 "$steps"
	eventually has_spent_ms 120
	end_paces
	is_estimated hot 15
}

@test "where the probes swamp a window, there is no estimate without a PMU" {
	launch_paces flat -f hot
	eventually has_spent_ms 250
	end_paces
	is_estimated_only_with_a_pmu hot
}

@test "a thread that sleeps between bursts is not taken for one with a timetable" {
	launch_paces bursts -f hot
	eventually has_spent_ms 250
	end_paces
	is_estimated_only_with_a_pmu hot
}

@test "the calls of a thread with a timetable are estimated within 10%" {
	needs_root
	# A thread that waits for a CPU falls behind its timetable, and then rightly has no estimate.
	renice -n -20 -p "$BASHPID" >/dev/null
	launch_paces paced --max-overhead 1% -f hot
	eventually has_spent_ms 50
	end_paces
	is_estimated hot 10
}

@test "a function that turns costly later is throttled too, and one that has cooled is observed again" {
	launch_paces flat --max-overhead 40% -f hot -f spare
	eventually is_throttled hot
	holds 'fn("spare") | .observed == 1 and .calls == 0'
	ask swap
	eventually some_dump_holds 'fn("spare").observed < 0.5 and fn("hot").observed > 0.5'
	end_paces
}

@test "a function that ends in a tail call to a throttled one has all its calls counted, and none unwound" {
	launch_paces tail --exit ret -f hot -f relay -f cold
	eventually is_throttled hot
	end_paces
	is_exact cold
	holds 'all(.functions[]; .unwound == 0)' "fn(\"relay\") | .calls <= $truth.relay"
	holds "fn(\"relay\") | .observed < 1 and (.estimate | (.calls - $truth.relay | fabs) <= 2
		and .calls_low <= $truth.relay and .calls_high >= $truth.relay)"
}

@test "calls of threads that no window saw are not left out of an estimate" {
	launch_paces churn --max-overhead 10% -f hot
	eventually has_spent_ms 120
	end_paces
	has_no_estimate hot
}

@test "throttled probes are out of the target's code, and come back" {
	local original
	start_target "$TARGETS/paces" flat
	original=$(code_of_hot)
	attach --max-overhead 20% -f hot
	eventually is_throttled hot
	eventually code_is "$original"
	eventually code_is_not "$original"
	detach
	equal "$(code_of_hot)" "$original"
}

@test "probes that are perf events are throttled too" {
	PMBPF_WITHOUT=uprobe-multi launch_paces flat --max-overhead 40% -f hot -f cold
	eventually is_throttled hot
	end_paces
	is_exact cold
	holds "fn(\"hot\").calls < $truth.hot"
}

@test "throttling goes on after a stop, a start and a reset" {
	launch_paces flat -f hot
	eventually is_throttled hot
	kill -USR1 "$pmbpf_pid"
	eventually some_dump_holds '.stopped'
	kill -USR2 "$pmbpf_pid"
	eventually some_dump_holds '.resets == 1 and (fn("hot") | .calls == 0 and .observed == 1)'
	kill -USR1 "$pmbpf_pid"
	eventually some_dump_holds '.resets == 1 and (fn("hot") | .calls > 0 and .observed < 0.5)'
	end_paces
	holds 'fn("hot") | .estimate.calls_low >= .calls'
}

@test "the slowdown is estimated without a budget, from every hit" {
	launch -f tick "$TARGETS/obey"
	ask "call 2000"
	tell "exit 0"
	await_pmbpf
	holds 'fn("tick") | .calls == 2000 and .observed == 1' \
		'.overhead | .budget == null and (.slowdown // .slowdown_at_least) > 0' \
		'[.probe_costs[].counters["cpu-ns"].cost * 2000] as $costs | .overhead.probes_ns
			| between(($costs | min) * 0.99; ($costs | max) * 1.2)'
}

@test "a table's run keeps the histograms that it shows" {
	needs_root
	pmbpf --func tick --columns p50,p90,p99 "$TARGETS/obey" <<<'call 100'
	exits 0
	matches "$stderr" '^ *(~?[0-9][^ ]* +){3}tick '
	[[ $stderr != *histograms* ]]
	pmbpf --func nap --histogram=cpu-ns "$TARGETS/obey" <<<'nap 1'
	matches "$stderr" '^cpu-ns of one call of nap$' ' 1 +100% *█'
}

@test "a library that is loaded while perf events close does not wait for the hold's limit" {
	PMBPF_WITHOUT=uprobe-multi launch --exit ret --max-overhead 5% -f tick -f stride "$TARGETS/obey"
	ask "call 30000"
	local since=$SECONDS
	ask "load $TARGETS/libstride.so"
	((SECONDS - since < 4))
	tell "exit 0"
	await_pmbpf
	exits 0
}
