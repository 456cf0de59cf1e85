/* Keeps the probes right while the target loads libraries, execs, and loses its first thread. */
#pragma once

#include "collect/probes.h"
#include "run/selection.h"

struct follower {
	struct selection *selection;
	struct collector *collector;
	int pid;
	bool children;
	size_t earlier_children; /* that an attached process had already */
	bool uses_multi_links;
	bool first_thread_is_gone;
	bool has_no_hooks;
	bool exec_was_announced;
	bool exec_is_unseen;    /* nothing has looked at the program that it started */
	bool must_filter_again; /* another thread has become the process, by exec */
	int rescan_pid;
	uint64_t rescan_at_ns, sweep_at_ns; /* 0 if none is due */
	uint64_t swept_at_ns;
};

/* Sets the first plan's probes, and the hooks that tell of changes. */
int follow_start(struct follower *follower, const struct plan *plan);
/* Acts on the kernel side's notices, and lets the threads that wait for that go on. */
int follow_notices(struct follower *follower);
/* Call it before anything else reads a module: it drops those whose file was overwritten. */
void follow_files(struct follower *follower);
/* When follow_timer() has something to do; 0 for never. */
uint64_t follow_deadline_ns(const struct follower *follower);
int follow_timer(struct follower *follower);
/* For a running process: finds its children, and what it loaded while the hooks were being set. */
int follow_catch_up(struct follower *follower);
