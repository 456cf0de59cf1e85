#!/usr/bin/env bats
# Sampling on every CPU, which only a guest can afford.
# shellcheck disable=SC2016,SC2154 # the guest expands these, and the helpers set variables

load common
load ../e2e/sample

# Runs pmbpf in the background until `finish`.
SAMPLER='begin() {
		rm -f /tmp/dumps; pmbpf sample -F 250 -i 1 --format json -o /tmp/dumps "$@" & sampler=$!
		until [ -s /tmp/dumps ]; do usleep 200000; kill -0 $sampler || exit; done
	}
	finish() { kill -TERM $sampler; wait $sampler; tail -n 1 /tmp/dumps >/out/profile.json; }'

@test "sample --all takes processes that were running, and those that come and go" {
	in_guest "$SAMPLER"'
		mkfifo /tmp/commands /tmp/answers; exec 5<>/tmp/commands 6<>/tmp/answers
		sampled <&5 >&6 & old=$!
		begin --all
		echo burn 300 >&5; read answer <&6; sampled reads 300
		finish; kill $old; echo $old'
	stacks_hold .final 'reached("burn"; ";main;burn;")' 'reached("reads"; ";main;reads;")' \
		"all(stacks[] | select(on(\";burn;\")); .task | .pid == $output and .process == \"sampled\")" \
		'share(on(";reads;"); in_kernel) > 80'
}

@test "sample --cgroup takes its processes alone, also after it is made anew" {
	in_guest "$SAMPLER"'
		grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
		# The kernel hands perf_event down only once some controller has been.
		echo +pids >/sys/fs/cgroup/cgroup.subtree_control
		group=/sys/fs/cgroup/sampled
		serve() {
			mkdir -p $group
			sh -c "echo \$\$ >$group/cgroup.procs; exec sampled $*"
			rmdir $group
		}
		mkdir $group; begin --cgroup $group
		serve nested 300; sampled clocks 100; serve signals 600
		finish'
	stacks_hold .final 'reached("nested"; ";main;nested;")' 'reached("on_signal"; ";main;")' \
		'samples(on(";clocks;")) == 0'
}
