# Assertions on sampled waits, here and in guests. off-cpu.jq has their vocabulary.
# shellcheck disable=SC2016 # for jq

# waits_hold FILTER...: each is true of the last dump.
waits_hold() {
	local results filters=("$@") i
	mapfile -t results < <(figure "include \"off-cpu\"; $(printf '([%s] == [true]), ' "$@") empty")
	for i in "${!filters[@]}"; do
		[[ ${results[i]-} == true ]] ||
			fail "not true: ${filters[i]}" "$(figure 'include "off-cpu"; waits_in_brief')" || return
	done
}

# finds_shares TIMES: the waits of `waiting` agree with the times that it printed, and have their
# reasons and whole stacks.
finds_shares() {
	waits_hold "shares_agree($1)" 'blocks_on("on_lock"; "lock")' 'blocks_on("on_pipe"; "pipe")' \
		'blocks_on("on_sleep"; "sleep")' 'waited("^;\\[cut\\];") <= 0.05 * waited("")' \
		'all(waits; .last.module == "[off-cpu]" and .samples == 0)'
}

# Each thread of `waiting stuck` has waited in its one place all the time.
finds_the_stuck() {
	waits_hold 'counted_ns as $ns | [waits | select(.task.process == "waiting") | .ns / $ns] | length == 5 and all(between(0.8; 1.05))' \
		'waited("^;_start;.*;main;stuck;on_pipe;.*\\[pipe\\];$") > 0' \
		'[waits | select(.text | test("^;[^;[]+;[^;]+;deadlocks;.*\\[lock\\];$"))] | length == 2' \
		'waited(";polls;.*\\[network\\];$") > 0' \
		'waited("^;[^;[]+;[^;]+;raises;.*;\\[signal\\];on_signal;pause;\\[signal\\];$") > 0'
}
