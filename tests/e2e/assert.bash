# Assertions on a run of pmbpf: bats's $status, $output and $stderr, and the file $PROFILE.
# shellcheck disable=SC2154 # bats sets the three

bats_require_minimum_version 1.5.0

E2E=$(dirname "$(realpath "${BASH_SOURCE[0]}")")

fail() {
	printf '%s\n' "$@" >&2
	return 1
}

exits() {
	[[ $status == "$1" ]] || fail "the exit status is $status, not $1" "${stderr-}"
}

equal() {
	[[ $1 == "$2" ]] || fail "$(diff --label seen --label expected -u <(echo "$1") <(echo "$2"))"
}

# matches TEXT REGEX...: each of them is found in some line, in either case.
matches() {
	local text=$1 pattern
	shift
	for pattern; do
		grep -Eiq -- "$pattern" <<<"$text" || fail "/$pattern/ is not in:" "$text" || return
	done
}

lacks() {
	! grep -Ei -- "$2" <<<"$1" || fail "/$2/ was not expected"
}

# says REGEX...: the user is told, on standard error or among the profile's warnings.
says() {
	matches "$stderr"$'\n'"$([[ ! -s $PROFILE ]] || figure '.warnings[]')" "$@"
}

# figure FILTER: prints part of the last dump.
figure() {
	tail -n 1 "$PROFILE" | jq -rc -L "$E2E" "include \"profile\"; $1"
}

# holds FILTER...: each is true of the last dump.
holds() {
	local filter
	for filter; do
		[[ $(figure "$filter") == true ]] || fail "not true: $filter" "$(figure brief)" || return
	done
}

# dumps_hold FILTER: it is true of the array of all dumps.
dumps_hold() {
	[[ $(jq -s -L "$E2E" "include \"profile\"; $1" "$PROFILE") == true ]] ||
		fail "not true: $1" "$(jq -c '[.final, .elapsed_ns, .functions[0].calls]' "$PROFILE")"
}

# agrees_with_workers EVENT [SLACK]: work()'s total is within 5% of what `workers` printed.
agrees_with_workers() {
	holds "${output}[\"$1\"] as [\$inside, \$outside] | fn(\"work\").counters[\"$1\"].total
		| between(\$inside * 0.95; \$outside * 1.05 + ${2:-0})"
}
