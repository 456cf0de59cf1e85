/*
 * A result as plain data: what an engine fills in, the reports show, and a saved file holds. Each
 * member that is saved, or that points to memory, has a row in profile_fields.c.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/notes.h"

#define PMBPF_VERSION "0.1.0"
#define PROFILE_VERSION 1

struct histogram_bucket {
	uint32_t index; /* see bucket.h */
	uint64_t count;
};

/* Only the buckets in use, in rising order. */
struct histogram {
	struct histogram_bucket *buckets;
	size_t count;
};

enum percentile {
	PERCENTILE_50,
	PERCENTILE_90,
	PERCENTILE_99,
	PERCENTILE_COUNT,
};

/* One event over the returned calls of one function. */
struct stats {
	uint64_t samples; /* calls that the figures rest on; with none, they are null */
	uint64_t total;   /* a recursion counts once */
	uint64_t self;    /* without measured callees */
	uint64_t sum;     /* of every sample: the mean is sum / samples */
	unsigned __int128 sum_of_squares;
	uint64_t min, max;
	struct histogram histogram;
	uint64_t subtracted; /* the probes' cost that was taken out of `sum` */
	double noise;        /* how far off that may leave one call's figure */
	double cold_noise;   /* the part of that which allows for cold caches */
	/* From a saved profile that states its percentiles but holds no histogram; else NULL. */
	uint64_t *stated_percentiles;
};

/* What became of a function's calls: calls = returned + unwound + open + lost. */
struct tally {
	uint64_t calls, returned, unwound, open, lost;
	uint64_t incomplete; /* returned, but the counters miss a slice */
	uint64_t left_out; /* returned, but in no counter: their end or a stack switch was unseen */
	uint64_t missing_probes; /* how often one was found missing; then these are lower bounds */
	uint64_t unwound_timed;  /* the unwound calls that the next two are the sums of */
	uint64_t unwound_wall_ns, unwound_cpu_ns;
	struct stats *counters; /* one for each of the profile's events */
};

struct profile_thread {
	int tid;
	char *name;
	struct tally tally;
	int pid; /* 0 if unknown */
};

/* The calls with one value of --key. */
struct profile_key {
	char *key; /* a number in decimal, the target's text, or one of those below */
	struct tally tally;
	struct profile_run *runs; /* with --repeat: those in which it had a row, in order */
	size_t run_count;
};

/* A text of the target's that would read as one of these gets a backslash before it. */
#define KEY_OTHER "[other]"
#define KEY_UNREADABLE "[unreadable]"
#define KEY_NULL "[null]"
#define KEY_NO_RETURN "[no return]"

struct profile_value {
	char *expression; /* as typed */
	char *text;       /* like a key */
	bool is_number;
};

struct profile_stack {
	char **names; /* innermost first */
	size_t depth;
};

/* A call's time off the CPU, in one place and for one reason. */
struct profile_wait {
	uint64_t ns;
	char *reason;
	struct profile_stack stack;
	uint64_t count; /* how many waits that is */
};

/* Where a call ran. */
struct profile_running {
	uint64_t samples;
	uint64_t ns; /* their share of the call's CPU time */
	struct profile_stack stack;
};

/* A measured function, as one call called it. */
struct profile_callee {
	char *name;
	uint64_t calls, wall_ns;
};

/* What --why keeps of a call. The waits and the running add up to its wall time. */
struct profile_why {
	bool is_known;
	struct profile_stack stack; /* the function itself, then its callers */
	struct profile_wait *waits; /* longest first, as are the next two */
	size_t wait_count;
	struct profile_running *running;
	size_t running_count;
	struct profile_callee *callees;
	size_t callee_count;
};

/* One of a function's slowest calls. Its wall time is its CPU, run-queue and blocked time. */
struct profile_call {
	int tid;
	char *thread_name;
	char *caller;             /* NULL if unknown */
	uint64_t started_unix_ns; /* the time of day */
	uint64_t *counters;       /* one for each of the profile's events */
	bool is_incomplete;       /* its perf counters miss a slice */
	bool has_split;           /* false where the kernel keeps no account of waiting for a CPU */
	uint64_t run_queue_ns, blocked_ns;
	char *key; /* NULL without --key */
	struct profile_value *values;
	size_t value_count;
	struct profile_why why;
};

/* The calls of the whole run, for a function whose probes were out for part of it. */
struct profile_estimate {
	double unobserved; /* the share of the time without probes; with 0, there is no estimate */
	double calls;      /* 0 if unknown */
	double calls_low, calls_high; /* calls_high is 0 if there is no upper bound */
};

/* One event over the returned calls of one function in one run. The fields are those of `stats`. */
struct run_stats {
	uint64_t samples, sum, subtracted;
	double noise;
};

/* A function's or a key's part in one of the runs of --repeat. */
struct profile_run {
	uint32_t index; /* of the run, from 0 */
	uint64_t calls;
	double unobserved;          /* as in its estimate */
	struct run_stats *counters; /* one for each of the profile's events */
};

struct profile_function {
	char *name;   /* demangled */
	char *symbol; /* as in the symbol table; NULL where that is the name */
	char *module;
	char *file; /* NULL if unknown */
	int line;
	uint64_t vaddr;
	char *exit; /* "uretprobe", "ret" or "return-site"; NULL if unknown */
	struct tally tally;
	struct profile_thread *threads; /* with --per-thread */
	size_t thread_count;
	bool is_region; /* marked in the source; its name is `:label`, or its function's */
	struct profile_call *slowest; /* longest first */
	size_t slowest_count;
	struct profile_estimate estimate;
	struct profile_run *runs; /* with --repeat: those in which it was probed, in order */
	size_t run_count;
	/* The elapsed_ns at which it was added. It counts from this or the profile's, the later. */
	uint64_t counted_from_ns;
	char **folded_with; /* other functions that have its code, and whose calls it counts too */
	size_t folded_count;
	bool may_be_alias;        /* of those, for all that the file tells */
	char *engine;             /* "uprobe" or "patch"; NULL if unknown */
	bool is_span;             /* its name is START,END as typed */
	char *keyed_by;           /* the expression of --key, or NULL */
	struct profile_key *keys; /* in no order. They add up to `tally` */
	size_t key_count;
	struct notes conditions; /* of --where */
	uint64_t filtered;       /* the calls that those left out, which are not in `tally` */
	char *named_as;          /* the spec that named it exactly, as typed; NULL if none did */
	struct notes globs;      /* those that matched it, as typed */
	/* What may explain why a named function had no calls. The others have none of it. */
	struct notes inlined_into; /* a few of the functions that hold a copy */
	char *part;                /* the symbol of a piece that the compiler split off */
	char *also_in;             /* a module that exports its name too, and is not measured */
	/* Most of its time went to a call that began before its probes: totals are lower bounds. */
	bool missed_long_call;
};

/* The line of one function that an instruction belongs to. */
struct profile_line {
	char *inlined; /* that function's name; NULL if it is the frame's own */
	char *file;    /* NULL if unknown */
	int line;      /* 0 if unknown */
};

/* A wait's path ends in a frame of this module, whose name is the reason in brackets: `[lock]`. */
#define OFF_CPU_MODULE "[off-cpu]"
#define KERNEL_MODULE "[kernel]"
/* Also the name of a stretch of its frames that have no names. */
#define JIT_MODULE "[jit]"
#define TRUNCATED_NAME "[cut]"
#define OFF_CPU_METRIC "off-cpu-ns"

struct profile_frame {
	char *name;     /* for a function without one, `liblzma.so.5+0x15b10` */
	char *module;   /* a path, or a name in brackets such as `[kernel]` */
	uint64_t vaddr; /* of the function's start; 0 if unknown */
	/* The rest is only in the sampled tree by address, and in trees that are made from it. */
	uint64_t instruction_vaddr; /* that ran, or in a caller, a byte of the call; 0 if unknown */
	struct profile_line *lines; /* innermost first, and so the frame's own last; or none */
	size_t line_count;
	bool is_inlined; /* only in a tree from profile/tree_lines.h */
};

struct profile_task {
	int pid, tid; /* 0 where they were not told apart */
	char *process_name, *thread_name;
	char *cmdline; /* the arguments, with spaces between; NULL if unknown */
};

#define NO_PARENT UINT32_MAX

/* A chain of calls in one task. It comes after its parent. */
struct profile_path {
	uint32_t parent, frame, task;
	uint64_t *values; /* one for each metric: what was spent here, and not on a longer path */
};

/* Who called whom. The first metric is `calls` in an exact tree, and `samples` in a sampled one. */
struct profile_tree {
	char **metrics; /* after the first, the names of measured events */
	size_t metric_count;
	struct profile_frame *frames;
	size_t frame_count;
	struct profile_task *tasks;
	size_t task_count;
	struct profile_path *paths;
	size_t path_count;
};

/* A line of source by its number, or an instruction by its address. */
struct profile_text {
	uint64_t place;
	char *text;
};

/* What --annotate needs of a source file, or of a function that has no source. */
struct profile_listing {
	char *file;   /* NULL for instructions */
	char *module; /* with `vaddr`, the function of the instructions; else NULL */
	uint64_t vaddr;
	struct profile_text *texts; /* rising, with gaps */
	size_t text_count;
};

struct profile_sampling {
	char *event; /* NULL if nothing was sampled */
	uint64_t frequency_hz;
	uint64_t lost;      /* samples that there was no room for */
	uint64_t truncated; /* samples whose stack lacks its outer frames */
	struct profile_tree tree;
	/* The same samples, with a frame for each address. Without metrics if they were not kept.
	 */
	struct profile_tree by_address;
	struct profile_listing *listings;
	size_t listing_count;
};

/* A function that --hot would have measured. */
struct profile_skipped {
	char *name, *module, *reason;
};

struct profile_module {
	char *path;
	char *build_id; /* in hexadecimal; NULL if it has none */
};

/* What the probes cost the target. */
struct profile_overhead {
	bool is_known;
	uint64_t probes_ns;       /* the CPU time that they took */
	double slowdown;          /* 0.05 for 5% */
	double slowdown_at_least; /* where it is not known; 0 if not even that is */
	double budget;            /* likewise; 0 for none */
};

/* Where the profile was made. What is unknown is NULL or 0. */
struct profile_machine {
	char *kernel, *architecture, *cpu;
	int cpu_count;
};

struct profile_event {
	char *name;
	char *reason; /* why it was not measured; NULL if it was */
};

/* What one kind of probe adds to each event, as calibrated. */
struct profile_probe_cost {
	char *kind;
	double *cost;  /* one for each of the profile's events */
	double *noise; /* likewise */
};

struct profile {
	bool final;
	bool interval; /* the difference of two dumps */
	bool raw;      /* the probes' cost was left in */
	uint64_t elapsed_ns;
	uint64_t interval_start_ns; /* an interval runs from here to elapsed_ns */
	char **command;
	size_t command_count;
	int pid;
	bool has_exit_status; /* false while the target runs, and when it is not our child */
	int exit_status;
	struct profile_event *events; /* wall-ns, cpu-ns and off-cpu-ns come first */
	size_t event_count;
	struct profile_probe_cost *probe_costs;
	size_t probe_cost_count;
	struct profile_function *functions;
	size_t function_count;
	struct profile_tree calls; /* without metrics if call paths were not recorded */
	struct profile_sampling sampling;
	struct profile_skipped *skipped;
	size_t skipped_count;
	struct profile_module *modules;
	size_t module_count;
	struct profile_overhead overhead;
	int *pids; /* all that -p named, if it named several */
	size_t pid_count;
	char *cgroup;             /* NULL if none was followed */
	bool is_stopped;          /* counting is switched off at this dump */
	uint64_t resets;          /* the figures count from the last one */
	uint64_t counted_from_ns; /* the elapsed_ns at the last reset */
	uint64_t stopped_ns;      /* the time since then for which counting was switched off */
	uint32_t run_count;       /* with --repeat; else 0 */
	uint64_t slower_than_ns;  /* no shorter call is among the slowest */
	struct profile_machine machine;
	char *pmbpf_version; /* NULL if unknown */
	struct notes warnings;
	bool is_launched;             /* false also where the profile does not say */
	uint64_t unmeasured_children; /* processes, for lack of --children */
	bool has_cpu_ns;              /* only for processes that were attached to, and live */
	uint64_t cpu_ns;              /* what they have used since the attach */
	/* What to say after the name of a file that was read only in part; or NULL. Never saved. */
	const char *cut_off;
};

/* Adds to a bucket, in any order. */
void histogram_add(struct histogram *histogram, uint32_t index, uint64_t count);
void histogram_merge(struct histogram *whole, const struct histogram *part);

/* Adds `part` into `whole`. Either may be zeroed, without counters. */
void tally_merge(struct tally *whole, const struct tally *part, size_t event_count);
/* The figures for the event with that index; NULL if it has no samples, or the index is -1. */
const struct stats *tally_stats(const struct tally *tally, int event);

/* The event's index, or -1 if it was not asked for or not measured. */
int profile_find_measured(const struct profile *profile, const char *event_name);

/* The time that the figures cover: since the interval's start or the last reset, while counting. */
uint64_t profile_counted_ns(const struct profile *profile);
/* The same, but no more than the time since the function was added. */
uint64_t profile_function_counted_ns(const struct profile *profile,
				     const struct profile_function *function);

/* The share of the counted time by which the probes delayed the target, from 0 to 1. */
double profile_delay_share(const struct profile *profile);
/* Sets the slowdown from that share, or unless `is_known`, its lower bound. */
void profile_set_delay_share(struct profile_overhead *overhead, double share, bool is_known);

/* Sets `machine` and `pmbpf_version` to this machine's and this release's. */
void profile_describe_machine(struct profile *profile);

/* Each frees all that its argument points to, and zeroes it. */
void stats_free(struct stats *stats);
void tally_free(struct tally *tally, size_t event_count);
void profile_call_free(struct profile_call *call);
void profile_tree_free(struct profile_tree *tree);
void profile_free(struct profile *profile);
