/* What the tracker knows. Engines read it, and use its members and its detacher. */
#pragma once

#include "target/cmdlines.h"
#include "target/hooks.h"
#include "target/kernel.h"
#include "target/marks.h"
#include "target/members.h"
#include "target/scope.h"

enum process_event_type {
	PROCESS_FOUND, /* it is measured from now on, though no measured process started it */
	PROCESS_CODE,  /* the modules, or the facts about them, may have changed */
	PROCESS_HOOKS, /* and the hooks now suit them; only with `patches` */
	PROCESS_FILTER,
	PROCESS_FORKED,      /* children that are not measured have inherited the probes */
	PROCESS_OVERWRITTEN, /* a module's file has new contents */
	PROCESS_INSPECT,     /* it is time to look for what no notice tells of */
};

struct process_event {
	enum process_event_type type;
	int pid;                     /* that was found, or whose code was looked at */
	const struct procfs *procfs; /* of the process whose code was looked at, if there is one */
	bool is_late;                /* that code is running already */
	const struct module *module; /* that was overwritten */
};

struct tracker_options {
	bool children;
	bool reads_code;    /* else there are no modules */
	bool holds_threads; /* which takes BPF, unless: */
	bool patches;       /* an engine sets the hooks, and tells of the threads that they hold */
	bool throttles;     /* probes are attached again and again */
	bool is_forced;     /* see struct plan_options */
	struct symbol_files *symbol_files; /* may be NULL */
	/* A thread that is held goes on when this has returned. */
	int (*listener)(void *context, const struct process_event *event);
	void *context;
};

struct tracker {
	struct tracker_options options;
	struct scope *scope;
	struct modules modules;
	struct notes warnings;
	struct cmdlines cmdlines;        /* `are_kept` may be set until tracker_load() */
	struct kernel_features features; /* with `reads_code` */
	struct filter filter;            /* for the probes */
	bool uses_bpf;
	bool has_hooks; /* a process without its first thread escapes them */
	/* From tracker_load() on: */
	struct members *members;
	struct detacher *detacher;
	struct hooks hooks;
	struct map probe_code; /* where the mappings start that hold pmbpf's code in a process */

	uint64_t now_ns; /* of the notice or timer in hand */
	uint64_t hooked_changes, hooked_arrivals;
	bool is_on;
	bool has_lost_file, has_seen_tracer, has_left_out;
	bool exec_is_unseen;    /* nothing has looked at the program that it started */
	bool must_filter_again; /* another thread has become the process, by exec */
	struct marks headless;  /* the processes whose first thread has exited */
	struct marks announced; /* those that are in an exec, and until when that is believed */
	struct marks rescans;
	uint64_t poll_at_ns, sweep_at_ns; /* 0 if none is due */
	uint64_t swept_at_ns, inspect_at_ns, inspect_interval_ns;
	uint64_t skipped_exits;
	size_t earlier_children; /* that attached processes had already */
};

static inline int tracker_tell(struct tracker *tracker, struct process_event event)
{
	return tracker->options.listener(tracker->options.context, &event);
}

/* Whether the probes stay in place after the first thread, if they are left alone. */
static inline bool tracker_filter_lingers(const struct tracker *tracker)
{
	return tracker->features.uprobe_multi && !tracker->options.throttles;
}
