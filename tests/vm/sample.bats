#!/usr/bin/env bats
# Sampling on each kernel and CPU, and of every process, which only a guest can afford.
# shellcheck disable=SC2016,SC2154 # the guest expands these, and the helpers set variables

load common
load ../e2e/sample

@test "sampled stacks lead through libc, threads, a signal's frame and generated code" {
	in_guest 'pmbpf sample -F 500 -o /out/profile.json sampled split 1000 threads 60 signals 150 generates 150'
	exits 0
	finds_split "$output"
	stacks_hold 'reached("in_thread"; "^;[^;[]+;[^;]+;in_thread;")' \
		'reached("on_signal"; ";main;signals;.*;\\[signal\\];on_signal;")' \
		'reached("counts"; ";main;generates;\\[jit\\];counts;")'
}

@test "sampled stacks reach main beside uretprobes" {
	measure --sample -F 500 --exit uretprobe --func nested --func burn --func brief sampled \
		nested 150 often 300
	stacks_hold 'reached("burn"; "^;_start;.*;main;nested;burn;")' \
		'share(on("\\[probes\\];$"); on(";main;often;")) >= 80'
}

@test "sample --all takes processes that were running, and those that come and go" {
	in_guest 'sampled burn 100000 & old=$!
		pmbpf sample --all -F 500 -i 500ms -o /tmp/all.json & sampler=$!
		until [ -s /tmp/all.json ]; do usleep 100000; done
		sampled reads 200
		kill -TERM $sampler; wait $sampler; kill $old
		tail -n 1 /tmp/all.json >/out/profile.json; echo $old'
	stacks_hold .final 'reached("burn"; ";main;burn;")' 'reached("reads"; ";main;reads;")' \
		"all(stacks[] | select(on(\";burn;\")); .task | .pid == $output and .process == \"sampled\")" \
		'share(on(";reads;"); in_kernel) > 80'
}

@test "sample --cgroup takes its processes alone, also after it is made anew" {
	in_guest 'root=/sys/fs/cgroup; grep -q cgroup2 /proc/mounts || mount -t cgroup2 none $root
		serve() { sh -c "echo \$\$ >$root/sampled/cgroup.procs; exec sampled $*"; }
		mkdir $root/sampled
		pmbpf sample --cgroup $root/sampled -F 500 -i 500ms -o /tmp/group.json & sampler=$!
		until [ -s /tmp/group.json ]; do usleep 100000; done
		serve nested 200; sampled clocks 100
		rmdir $root/sampled; mkdir $root/sampled; serve signals 600
		kill -TERM $sampler; wait $sampler; rmdir $root/sampled
		tail -n 1 /tmp/group.json >/out/profile.json'
	stacks_hold .final 'reached("nested"; ";main;nested;")' 'reached("on_signal"; ";main;")' \
		'samples(on(";clocks;")) == 0'
}
