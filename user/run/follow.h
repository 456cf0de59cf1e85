/* Keeps the probes right while the targets load libraries, exec, and lose their first thread. */
#pragma once

#include "engine/uprobe/probes.h"
#include "run/marks.h"
#include "run/selection.h"
#include "target/scope.h"

struct follower {
	struct selection *selection;
	struct collector *collector;
	const struct scope *scope;
	bool children;           /* as with a cgroup, too */
	size_t earlier_children; /* that attached processes had already */
	bool uses_multi_links, has_sessions;
	bool filter_may_linger; /* probes stay in place after the first thread, if left alone */
	bool is_suspended;
	bool has_no_hooks;
	bool has_lost_file;
	bool exec_is_unseen;    /* nothing has looked at the program that it started */
	bool must_filter_again; /* another thread has become the process, by exec */
	struct marks headless;  /* the processes whose first thread has exited */
	struct marks announced; /* those that are in an exec, and until when that is believed */
	struct marks rescans;
	uint64_t poll_at_ns, sweep_at_ns; /* 0 if none is due */
	uint64_t swept_at_ns, inspect_at_ns;
	uint64_t skipped_exits;
	bool has_seen_tracer;
};

/* Says whether hooks can hold the targets, which those without a first thread escape. */
void follow_set_hooked(struct follower *follower, bool is_hooked);
/* Sets the first plan's probes and the hooks that tell of changes, and marks the processes. */
int follow_start(struct follower *follower, const struct plan *plan);
void follow_free(struct follower *follower);

/* Acts on the kernel side's notices, and lets the threads that wait for that go on. */
int follow_notices(struct follower *follower);
/* Call it before anything else reads a module: it drops those whose file was overwritten. */
void follow_files(struct follower *follower);
/* When follow_timer() has something to do; 0 for never. */
uint64_t follow_deadline_ns(const struct follower *follower);
int follow_timer(struct follower *follower);

/* Makes the probes those of the selection, after functions were added to it or dropped. */
int follow_selection(struct follower *follower);
/* Takes every probe and hook out. */
int follow_suspend(struct follower *follower);
/* Puts them back, with those for the code that has come meanwhile. */
int follow_resume(struct follower *follower);
