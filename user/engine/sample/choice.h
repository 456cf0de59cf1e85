/* The state of the perf events, and choosing the one that samples by what the kernel allows. */
#pragma once

#include "core/perf_refusal.h"
#include "engine/engine.h"
#include "engine/stacks/cost.h"
#include "engine/stacks/rings.h"

struct sample_events {
	const char *name, *weight_name;
	struct perf_event_attr sampling, tracking;
	int kernel_error;        /* why `sampling` leaves out kernel mode; else 0 */
	int copies_error;        /* why it copies neither stack nor registers; else 0 */
	struct sample_cost cost; /* only beside probes */
	bool is_slowed;          /* the limit allows less than the frequency that was asked for */
	size_t *cpus;
	size_t cpu_count;
	struct rings rings; /* for each CPU, the samples' and then the other */
	int *fds;           /* likewise in pairs */
	size_t fd_count;
	uint32_t tracking_wakeup_bytes;
	bool is_enabled; /* or will be, by the exec that a launched program waits for */
	bool are_given_up;
	char *cgroup;
	uint64_t cgroup_inode;
	uint64_t earlier_lost[2]; /* by the events of the former cgroups of that name */
	struct returns *returns;  /* NULL unless beside probes */
	int program_fd;           /* runs before each sample, and may drop it; or -1 */
};

/* A software event of user mode, whose records bear the ids and the time that pmbpf reads. */
struct perf_event_attr software_event(uint64_t config);
/* Sets the CPUs, `sampling`, its names, and why it lacks what it does. */
int sample_events_choose(struct sample_events *events, const struct engine_options *options);
/* Says why `what` cannot be sampled. Takes a negative errno, and returns it. */
int sample_events_explain(const struct sample_events *events, int error, const char *what,
			  enum perf_need need);
