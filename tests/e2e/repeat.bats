#!/usr/bin/env bats
# Running a program several times into one profile.
# shellcheck disable=SC2154 # set by bats

load common

@test "--repeat gives each run the same input, and adds up their calls" {
	echo "call 7" >input
	measure --repeat 3 --slowest 2 --func tick "$TARGETS/obey" <input
	equal "$output" $'ok\nok\nok'
	holds '.runs == 3' 'fn("tick") | all_returned(21) and [.runs[].calls] == [7, 7, 7]' \
		'fn("tick") | (.slowest | length) == 2 and .slowest[0]["wall-ns"] == wall.max'
}

@test "each run inherits the signals and limits that pmbpf began with" {
	needs_root
	# Only the first 28 signals: the C library takes 32 and 33 for itself.
	state=(grep -hoP '^Sig(Blk|Ign):\t.{9}\K.*|^Max open files.*' /proc/self/status /proc/self/limits)
	ulimit -Sn 256
	attempt env --ignore-signal=CHLD "${state[@]}"
	expected=$output
	attempt env --ignore-signal=CHLD "$PMBPF" --repeat 2 -o "$PROFILE" --func libc:read "${state[@]}"
	exits 0
	equal "$output" "$expected"$'\n'"$expected"
}

@test "a run that fails ends the series, with its status" {
	needs_root
	printf 'call 7\nexit 3\n' >input
	pmbpf --repeat 3 -o "$PROFILE" --func tick "$TARGETS/obey" <input
	exits 3
	holds '.runs == 1'
	says 'stopped at run 1 of 3'
}

@test "--repeat is refused where there are no whole runs" {
	for other in "-p $$" "-i 1 true" "--paused true" "--hot true"; do
		# shellcheck disable=SC2086 # several arguments
		pmbpf --repeat 2 --func tick $other
		exits 125
		says --repeat
	done
}

@test "a program that its loader cannot start leaves the output file as it was" {
	needs_root
	cp "$TARGETS/libstride.so" .
	echo 'long stride(long); int main(void) { return stride(0); }' | cc -xc -o prog - -L. -lstride
	echo baseline >kept.json
	for mode in '--func main' '--repeat 2 --func main' sample; do
		# shellcheck disable=SC2086 # several arguments
		run -127 "$PMBPF" $mode -o kept.json ./prog
		equal "$(cat kept.json)" baseline
	done
}
