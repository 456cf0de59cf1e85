/* Keeps the probes right while the target loads libraries, execs, and loses its first thread. */
#pragma once

#include "collect/collector.h"
#include "run/selection.h"

struct follower {
	struct selection *selection;
	struct collector *collector;
	int pid;
	bool children;
	bool filter_outlives_first_thread; /* for the probes that are already in place */
	bool first_thread_is_gone;
	bool has_no_hooks;
	bool exec_was_announced;
	bool must_filter_again; /* another thread has become the process, by exec */
	int rescan_pid;
	uint64_t rescan_at_ns; /* 0 if no look at the modules is due */
};

/* Sets the first plan's probes, and the hooks that tell of changes. */
int follow_start(struct follower *follower, const struct plan *plan);
/* Acts on the kernel side's notices, and lets the threads that wait for that go on. */
int follow_notices(struct follower *follower);
/* Call it at `rescan_at_ns`: it finds the changes that no hook could tell of. */
int follow_rescan(struct follower *follower);
/* Finds what a running process loaded while the hooks were being set. */
int follow_catch_up(struct follower *follower);
