#!/usr/bin/env bats
# The systemd unit's command, with the unit's capabilities and no others.
# shellcheck disable=SC2034,SC2154 # the helpers set and use variables

load common
load servers

PACKAGING=$E2E/../../packaging

teardown() {
	end_background
	[[ -z ${public-} ]] || rm -r "$public"
	[[ ! -d ${cgroup-} ]] || eventually rmdir "$cgroup"
}

setting() {
	sed -n "s/^$1=//p" "$PACKAGING/pmbpf@.service"
}

# Other users can reach neither the test's folder nor, perhaps, the build.
prepare() {
	needs_root
	local mount
	mount=$(findmnt -nft cgroup2 -o TARGET) || skip "cgroup2 is not mounted"
	cgroup=$(mktemp -d "$mount/pmbpf-test-XXXXXX") || skip "cannot make a cgroup"
	chmod 755 "$cgroup"
	public=$(mktemp -d /tmp/pmbpf-test-XXXXXX)
	chmod 755 "$public"
	install -m 755 "$PMBPF" "$public/pmbpf"
	install -m 755 "$TARGETS/obey-static" "$public/server"
}

start_server() {
	rm -f commands answers
	# shellcheck disable=SC2016 # for the other shell
	start_target sh -c 'echo $$ >"$0/cgroup.procs" && exec "$@"' "$cgroup" \
		setpriv --reuid 64001 --regid 64001 --clear-groups "$public/server"
}

# start_unit CAPABILITY...
start_unit() {
	local capabilities
	capabilities=-all$(printf ',+%s' "${@#CAP_}")
	capabilities=${capabilities,,}
	rm -f unit.log
	background unit.log PATH="$public:$PATH" PMBPF_CGROUP="${cgroup##*/}" PMBPF_LISTEN=:0 \
		PMBPF_OPTIONS='--func tick' setpriv --reuid 64002 --regid 64002 --clear-groups \
		--no-new-privs --bounding-set="$capabilities" --inh-caps="$capabilities" \
		--ambient-caps="$capabilities" sh -c "exec $(setting ExecStart)"
	pmbpf_pid=$!
}

@test "the unit counts another user's service through a restart, which replaces its cgroup" {
	prepare
	start_server
	# shellcheck disable=SC2046 # a word for each
	start_unit $(setting AmbientCapabilities)
	await_url unit.log
	ask "call 10"
	tell "exit 0"
	wait "$target_pid"
	eventually rmdir "$cgroup"
	mkdir -m 755 "$cgroup"
	start_server
	ask "call 100"
	equal "$(metric pmbpf_calls_total tick)" 110
}

# tests/vm/paranoid.bats shows where CAP_SYS_ADMIN is needed.
@test "from Linux 6.10 the unit works without CAP_SYS_ADMIN, and then needs each other capability" {
	printf '6.10\n%s\n' "$(uname -r)" | sort -CV || skip "before Linux 6.10 it needs CAP_SYS_ADMIN"
	prepare
	start_server
	local all dropped
	all=$(setting AmbientCapabilities)
	equal "$(setting CapabilityBoundingSet)" "$all"
	all=${all/CAP_SYS_ADMIN/}
	# shellcheck disable=SC2086 # a word for each
	start_unit $all
	await_url unit.log
	ask "call 10"
	equal "$(metric pmbpf_calls_total tick)" 10
	kill "$pmbpf_pid"
	await_pmbpf
	for dropped in $all; do
		# shellcheck disable=SC2086 # a word for each
		start_unit ${all/$dropped/}
		await_pmbpf
		exits 125
		matches "$(cat unit.log)" 'CAP_|Permission denied'
	done
}

@test "systemd accepts the unit, and pmbpf the example's options" {
	command -v systemd-analyze || skip "systemd-analyze is not installed"
	attempt systemd-analyze verify --man=no "$PACKAGING/pmbpf@.service"
	exits 0
	lacks "$stderr" 'pmbpf@'
	# shellcheck disable=SC2046 # systemd splits it into words too
	pmbpf $(sed -n 's/^PMBPF_OPTIONS=//p' "$PACKAGING/redis-server.env") --help
	exits 0
}
