/* The kernel side, seen from the loader: load it, tell it what to probe, and read its totals. */
#pragma once

#include "code/plan.h"
#include "core/profile.h"
#include "engine/uprobe/event_list.h"
#include "engine/uprobe/kernel.h"
#include "maps.h"

struct collector_options {
	struct event_list *events; /* gets its slots and reasons, and must outlive the collector */
	struct kernel_features features;
	bool per_thread, children, raw;
	bool paths;               /* records who called whom */
	bool only_wall_histogram; /* the other events get none, and so no percentiles */
	bool regions;             /* sites may have region roles */
	size_t slowest;           /* how many of each function's slowest calls are kept */
	uint64_t hold_limit_ns;
	size_t function_count, site_count; /* so far; there is room for more */
};

struct collector;

/* Loads the programs and calibrates the probes. */
int collector_open(const struct collector_options *options, struct collector **collector);
/* Removes every probe, and waits until the kernel has. */
void collector_close(struct collector *collector);

/* Measures a process: from its next exec, or from now, and then see collector_permit(). */
int collector_follow(struct collector *collector, int pid, bool from_exec);
/* For a process that had ended before it was followed. */
void collector_unfollow(struct collector *collector, int pid);

/* Probes count from here on. */
void collector_start(struct collector *collector);
/* They count no more, and the calls in progress are outdated. Holds go on. */
void collector_stop(struct collector *collector);
/* The hook is on from the start. It must be on whenever probes count. */
int collector_hook_scheduler(struct collector *collector, bool on);
/* Stops counting, ends all holds, and begins to remove the probes. The totals can still be read. */
void collector_detach(struct collector *collector);

/*
 * The function's calls in progress become lost, since their ends may go unseen. Call it once its
 * entries have stopped counting, and before its exits do. It makes no system call.
 */
void collector_outdate(struct collector *collector, uint32_t function);
void collector_outdate_all(struct collector *collector);
/*
 * All figures start from nothing, and the calls in progress are in none. It waits some tens of
 * milliseconds for the kernel, but the target does not.
 */
int collector_reset(struct collector *collector);

/* Readable when there are notices. */
int collector_notice_fd(const struct collector *collector);
/* The caller frees the array, and releases each notice once it has acted on it. */
struct notice *collector_notices(struct collector *collector, size_t *count);
void collector_release(struct collector *collector, const struct notice *notice);

/* How many measured processes are alive, and how many children they have had. */
uint64_t collector_processes(const struct collector *collector);
uint64_t collector_children(const struct collector *collector);

/* When anyone but pmbpf last sent the launched program a signal that asks it to end; or 0. */
uint64_t collector_signalled_at_ns(const struct collector *collector, int signal_number);

/* Sets the profile's events, and what calibration found. */
void collector_describe(const struct collector *collector, struct profile *profile);

struct collector_names {
	const size_t *rows; /* for each id, its index among the profile's functions, or SIZE_MAX */
	size_t id_count;
	/* Allocated; NULL if it is unknown. */
	char *(*function_at)(void *context, const struct file_place *place);
	void *context;
};

/*
 * Adds the totals, slowest calls and call paths so far to a described profile, with warnings about
 * losses. While the probes count, paths and histograms may hold a few more calls than the totals.
 */
int collector_read(struct collector *collector, const struct collector_names *names,
		   struct profile *profile);
