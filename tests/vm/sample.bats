#!/usr/bin/env bats
# Unwinding on this kernel and CPU.

load common
load ../e2e/sample

@test "sampled stacks lead through libc, the vDSO, signals, threads and uretprobes" {
	measure --sample -F 250 --exit uretprobe --func nested --func brief sampled \
		nested 400 split 600 clocks 400 signals 400 threads 130 often 1000
	stacks_hold 'reached("nested"; "^;_start;.*;main;nested;")' \
		'reached("split"; ";main;split;")' 'samples(on(";split;sorts;qsort(_r)?;")) > 0' \
		'share(on(";clocks;"); on(";main;clocks;")) >= 90' \
		'reached("on_signal"; ";main;signals;.*;\\[signal\\];on_signal;")' \
		'reached("in_thread"; "^;[^;[]+;[^;]+;in_thread;")' \
		'samples(on(";main;often;(brief;)?\\[probes\\];$")) >= 10' 'share(on("^;\\[cut\\]")) <= 10'
}
