#!/usr/bin/env bats
# Keys and spans, with this machine's registers and this kernel's links.

load common
load ../e2e/keys

@test "each number has its calls" {
	measure "${NUMBERS[@]}" keyed numbers
	numbers_are_counted
}

@test "texts and results are read, also at return sites" {
	measure --exit return-site "${TEXTS[@]}" "${RESULTS[@]}" keyed texts results
	texts_are_counted
	results_are_counted
}

@test "spans between USDT probes are counted" {
	measure "${ORDERS[@]}" spanned orders
	orders_are_counted
}
