#!/usr/bin/env bats
# Errors come before the program starts, and say what to do. Help and doctor.
# shellcheck disable=SC2154 # the helpers set variables

load common

# refused REGEX...: pmbpf failed with its own status, and `mirror` never printed.
refused() {
	exits 125
	equal "$output" ""
	matches "$stderr" "$@"
	lacks "$stderr" 'libbpf:|verifier|R[0-9]+=|processed [0-9]+ insns'
}

@test "an unknown function is refused, with near misses" {
	needs_root
	pmbpf --func show_signal "$TARGETS/mirror" </dev/null
	refused 'no function' show_signals
}

@test "one unknown function among good ones is refused too" {
	needs_root
	pmbpf --func show_limits --func nothing_like_it "$TARGETS/mirror" </dev/null
	refused 'no function.*nothing_like_it'
}

@test "an unknown function in a stripped file says that it is stripped" {
	needs_root
	strip -o bare "$TARGETS/mirror"
	pmbpf --func show_limits ./bare </dev/null
	refused stripped
}

@test "an address that is not a function's start is refused" {
	needs_root
	pmbpf --func "$(printf 'mirror:0x%x' $(($(address_of "$TARGETS/mirror" main) + 1)))" \
		"$TARGETS/mirror" </dev/null
	refused 'start'
}

@test "without privileges, the capabilities are named" {
	local drop=()
	((EUID != 0)) || drop=(setpriv --bounding-set=-all --inh-caps=-all)
	attempt "${drop[@]}" "$PMBPF" --func show_limits "$TARGETS/mirror" </dev/null
	refused 'root|sudo' 'CAP_(BPF|SYS_ADMIN)'
}

@test "a program that is neither ELF nor a script is refused" {
	needs_root
	printf 'MZ\0\0 not for this machine' >foreign
	chmod +x foreign
	pmbpf --func main ./foreign
	refused 'not an ELF'
}

@test "a truncated program is refused" {
	needs_root
	head -c 1000 "$TARGETS/mirror" >short
	chmod +x short
	pmbpf --func main ./short
	refused 'truncated|damaged'
}

@test "a kernel without BTF is named as the cause" {
	needs_root
	PMBPF_WITHOUT=btf pmbpf --func show_limits "$TARGETS/mirror" </dev/null
	refused BTF
}

@test "an unknown event is refused" {
	needs_root
	pmbpf -e cycles,bicycles --func show_limits "$TARGETS/mirror" </dev/null
	refused 'event' bicycles
}

@test "an output that cannot be written is refused" {
	needs_root
	pmbpf -o missing/profile.json --func show_limits "$TARGETS/mirror" </dev/null
	refused missing/profile.json
}

@test "a refused run leaves an earlier output file as it was" {
	echo precious >"$PROFILE"
	pmbpf -o "$PROFILE" --func nothing_like_it "$TARGETS/mirror" </dev/null
	exits 125
	equal "$(cat "$PROFILE")" precious
}

@test "a report that cannot be written at the end is an error" {
	needs_root
	pmbpf -o /dev/full --func tick "$TARGETS/obey" <<<"call 1"
	exits 125
	matches "$stderr" 'no space'
}

@test "a bad option value is refused, and quoted back" {
	needs_root
	for option in --interval=soon --duration=-3 --format=yaml --exit=never --nonsense; do
		pmbpf "$option" --func show_limits "$TARGETS/mirror" </dev/null
		refused "${option#*=}"
	done
}

@test "a run without a function, or without a program, is refused" {
	pmbpf "$TARGETS/mirror" </dev/null
	refused '--func'
	pmbpf --func main
	refused 'program'
}

@test "a process that does not exist is refused" {
	needs_root
	local impossible
	impossible=$(cat /proc/sys/kernel/pid_max)
	pmbpf --func main -p "$impossible"
	refused "$impossible"
}

@test "a missing program gives 127, and one that cannot be executed 126" {
	needs_root
	run -127 "$PMBPF" --func main ./missing
	matches "$output" missing
	install -m 644 "$TARGETS/mirror" unmarked
	run -126 "$PMBPF" --func main ./unmarked
	matches "$output" unmarked
}

@test "report refuses a file that is not a profile" {
	echo '{"format": "other"}' >other.json
	pmbpf report other.json
	refused other.json
}

@test "a normal run prints no libbpf or verifier noise, and -v says more" {
	measure --func tick "$TARGETS/obey" <<<"call 1"
	lacks "$stderr" 'libbpf|verifier'
	local quiet=$stderr
	measure -v --func tick "$TARGETS/obey" <<<"call 1"
	((${#stderr} > ${#quiet}))
}

@test "--help leads with examples, and names each option of the contract" {
	pmbpf --help
	exits 0
	matches "$(head -n 12 <<<"$output")" 'sudo pmbpf --func [a-z]+ [.]/'
	matches "$output" --func --func-file --events --interval --duration --output --format \
		--children --per-thread --raw --exit 'pmbpf list' 'pmbpf report' 'pmbpf doctor'
}

@test "each command's --help fits 80 columns, and lists its options in groups of at most a dozen" {
	local command
	for command in '' sample list report diff doctor; do
		pmbpf ${command:+"$command"} --help
		exits 0
		(($(wc -L <<<"$output") <= 80))
		awk '/^[A-Z].*:$/ { titled = 1; count = 0 } /^$/ { titled = 0 }
			/^  (-.,|   ) --/ && (!titled || ++count > 12) { exit 1 }' <<<"$output"
	done
}

@test "doctor covers BTF, privileges, lockdown, perf_event_paranoid, open files and counters" {
	needs_root
	pmbpf doctor
	exits 0
	matches "$output" BTF 'capabilit|root' lockdown perf_event_paranoid 'open files' \
		'PMU|hardware counters'
}

@test "a kernel that is too old is told what it lacks" {
	needs_root
	PMBPF_WITHOUT=sleepable pmbpf --func show_limits "$TARGETS/mirror" </dev/null
	refused 'lacks sleepable' 'Linux 6\.1'
}

@test "a report is never written over the program" {
	cp "$TARGETS/mirror" program
	pmbpf --func show_limits -o program ./program </dev/null
	refused overwrite
	cmp program "$TARGETS/mirror"
}
