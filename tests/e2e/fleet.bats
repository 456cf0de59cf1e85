#!/usr/bin/env bats
# Several processes, and a service's cgroup. Probes for a cgroup have no pid filter, so its programs
# are static.
# shellcheck disable=SC2034,SC2154 # shared with the helpers

load common

teardown() {
	end_background
	[[ -z ${slice-} ]] || eventually remove_slice
}

remove_slice() {
	find "$slice" -depth -type d -exec rmdir {} + 2>/dev/null
}

make_slice() {
	needs_root
	cgroups=$(findmnt -n -t cgroup2 -o TARGET | head -n 1)
	[[ $cgroups && -w $cgroups ]] || skip "there is no cgroup2 file system to write to"
	slice=$(mktemp -d "$cgroups/pmbpf-test.XXXXXX")
	service=$slice/web.service
}

# start_as NAME COMMAND...: a target that `turn_to NAME` comes back to.
declare -gA talks
start_as() {
	start_target "${@:2}"
	rm commands answers
	talks[$1]="$commands $answers $target_pid"
}

turn_to() {
	read -r commands answers target_pid <<<"${talks[$1]}"
}

# start_in CGROUP PROGRAM: as a service manager does, it joins the cgroup and then runs the program.
start_in() {
	mkdir -p "$1"
	# shellcheck disable=SC2016 # for the inner shell
	start_as last sh -c 'echo $$ >"$0/cgroup.procs" && exec "$1"' "$@"
}

stop_target() {
	tell "exit 0"
	wait "$target_pid"
}

follow() {
	env --default-signal "$PMBPF" -i 50ms -o "$PROFILE" "$@" </dev/null >>errors 2>&1 3>&- &
	pmbpf_pid=$!
	started+=($!)
	eventually has_dumped_or_ended
}

has_rows() {
	[[ $(figure '.functions | length' 2>/dev/null) == "$1" ]]
}

@test "-p takes several processes, leaves others alone, and ends with the last" {
	start_as first "$TARGETS/obey"
	first=$target_pid
	start_as other "$TARGETS/obey"
	start_as second "$TARGETS/obey"
	attach -p "$first, $target_pid" --func tick
	ask "call 20"
	stop_target
	turn_to other
	ask "call 300"
	ask code intact
	turn_to first
	ask "call 1"
	stop_target
	await_pmbpf
	exits 0
	holds .final 'fn("tick") | all_returned(21)' '.target.pids | length == 2'
}

@test "one of several processes may lose its first thread" {
	start_as first "$TARGETS/obey-static"
	first=$target_pid
	start_as second "$TARGETS/obey-static"
	attach -p "$first" --func tick
	ask leader-exit
	ask "call 20"
	turn_to first
	ask "call 1"
	detach
	holds 'fn("tick") | all_returned(21)'
}

@test "-p names the process that is missing, or the text that is no id" {
	needs_root
	pmbpf --func tick -p "$$,2147483646"
	exits 125
	says 'no process has the id 2147483646'
	for text in '' ',' '1,,x' '1;2' '12ab' '-3'; do
		pmbpf --func tick -p "$text"
		exits 125
		says 'takes process ids'
	done
}

@test "--cgroup follows a service through new workers and restarts, and counts nobody else" {
	make_slice
	start_in "$service" "$TARGETS/obey-static"
	follow --cgroup "${service#"$cgroups"}" --func tick
	ask "call 1"
	ask delegate
	ask "call 20"
	stop_target

	rmdir "$service"
	start_in "$service" "$TARGETS/obey-static"
	ask "call 300"
	start_in "$service/worker" "$TARGETS/obey-static"
	ask "call 4000"
	for neighbour in web.service2 web.servic other/web.service; do
		start_in "$slice/$neighbour" "$TARGETS/obey-static"
		ask "call 50000"
	done
	detach
	exits 0
	holds 'fn("tick") | all_returned(4321)' ".target.cgroup == \"$service\""
}

@test "--cgroup waits for a service that is down, and finds its upgraded program" {
	make_slice
	follow --cgroup "$service/" --func tick
	matches "$(cat errors)" 'does not exist'
	start_in "$service" "$TARGETS/obey-static"
	eventually has_rows 1
	ask "call 1"
	stop_target

	cp "$TARGETS/obey-static" upgraded
	start_in "$service" ./upgraded
	eventually has_rows 2
	ask "call 20"
	detach
	holds '[.functions[].calls] == [1, 20]'
}

@test "a path that is no cgroup is refused, and so is the whole machine" {
	make_slice
	for path in no/such/service /etc/passwd / "$cgroups" "$slice/cgroup.procs"; do
		pmbpf --cgroup "$path" --func tick -d 1
		exits 125
		says 'is no cgroup below'
	done
	pmbpf --cgroup "$service" --func tick
	exits 125
	says 'does not exist'
}
