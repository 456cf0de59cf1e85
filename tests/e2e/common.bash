# Runs pmbpf and its targets on this machine. Each test starts in an empty folder of its own.
# shellcheck disable=SC2034 # the tests use these variables

load "$(dirname "${BASH_SOURCE[0]}")/assert"
load "$(dirname "${BASH_SOURCE[0]}")/background"

BUILD=$(realpath -m "${BUILD:-build}")
PMBPF=$(realpath -m "${PMBPF:-$BUILD/pmbpf}")
TARGETS=$BUILD/targets
PATH=$PATH:/usr/sbin

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	PROFILE=$PWD/profile.json
	unset COLUMNS DEBUGINFOD_URLS NO_COLOR SUDO_UID
}

teardown() {
	end_background
}

needs_root() {
	((EUID == 0)) || skip "loading BPF programs needs root"
}

# needs_feature NAME: as `pmbpf doctor` calls it.
needs_feature() {
	needs_root
	[[ $("$PMBPF" doctor) == *"ok    $1"* ]] || skip "this kernel has no $1"
}

needs_two_cpus() {
	(($(nproc) > 1)) || skip "this machine has one CPU"
}

# Sets $cgroup to a new one that may use a tenth of a CPU. The caller removes it.
make_quota_cgroup() {
	needs_root
	if [[ -w /sys/fs/cgroup/cpu/cpu.cfs_quota_us ]]; then
		cgroup=$(mktemp -d /sys/fs/cgroup/cpu/pmbpf-XXXXXX)
		echo 10000 >"$cgroup/cpu.cfs_quota_us"
	elif grep -qsw cpu /sys/fs/cgroup/cgroup.subtree_control; then
		cgroup=$(mktemp -d /sys/fs/cgroup/pmbpf-XXXXXX)
		echo 10000 100000 >"$cgroup/cpu.max"
	else
		skip "no cgroup here can have a CPU quota"
	fi
}

# For how long the kernel has held $cgroup to its quota.
throttled_ns() {
	awk '$1 == "throttled_time" { print $2 } $1 == "throttled_usec" { print $2 "000" }' \
		"$cgroup/cpu.stat"
}

has_pmu() {
	perf stat -x, -e instructions:u true 2>&1 | grep -q '^[0-9]'
}

# attempt COMMAND...: bats's `run`, with a time limit and standard error apart.
attempt() {
	run --separate-stderr timeout -k 5 120 "$@" 3>&-
}

pmbpf() {
	attempt "$PMBPF" "$@"
}

# measure ARGUMENT...: a run that succeeds, and leaves a final profile that adds up.
measure() {
	needs_root
	pmbpf -o "$PROFILE" "$@"
	exits 0
	holds '.final and all(.functions[]; adds_up)'
}

# build_case NAME: builds a program of tests/cases as NAME/prog.
build_case() {
	BUILD=$BUILD "$E2E/../cases/build" "$1" "${2:-gcc-O2}" "$1"
}

# address_of FILE SYMBOL: prints 0xADDRESS.
address_of() {
	nm "$1" | sed -n "s/^0*\(.*\) . $2\$/0x\1/p"
}

# Prints MODULE:0xADDRESS for each function that .eh_frame describes in a stripped file's .text,
# but for the entry point and the cold pieces, which are never called.
unwind_table_functions() {
	local size start entry
	entry=$(objdump -f "$1" | sed -n 's/^start address //p')
	read -r size start < <(objdump -h "$1" | awk '$2 == ".text" { print $3, $4 }')
	readelf --debug-dump=frames "$1" |
		sed -n '/ FDE /{N; /def_cfa/!s/.*pc=\([0-9a-f]*\)\..*/\1/p}' |
		awk -v module="$1" -v low="$start" -v high="$(printf %016x $((0x$start + 0x$size)))" \
			'$1 "" >= low "" && $1 "" < high "" { print module ":0x" $1 }' | grep -v "$entry"
}
