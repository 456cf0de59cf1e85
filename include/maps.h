/* The uprobe engine's maps, as its BPF programs and user space share them. */
#pragma once

#include <linux/types.h>

#include "bucket.h"
#include "site.h"
#include "value.h"

/* Events have slots: the three times, then perf counters, then what the task itself counts. */
enum {
	SLOT_WALL,
	SLOT_CPU,
	SLOT_OFF_CPU,
	SLOT_FIRST_COUNTER,
};
#define MAX_SLOTS 20

enum task_count {
	TASK_FAULTS,
	TASK_MAJOR_FAULTS,
	TASK_SWITCHES,
	TASK_MIGRATIONS,
	TASK_COUNTS,
};

#define MAX_DEPTH 4096
#define MAX_SHARDS 16
#define THREAD_NAME_SIZE 16

/* A probe's cookie is the index of its site, and above it the generation of its link. */
#define COOKIE_GENERATION_SHIFT 32

/* Hits are counted apart for groups of threads, so that most programs have one thread in each. */
#define THREAD_GROUPS 16

/* The first sites have a count for each group. Those of code that came later have only the last. */
static inline __u32 hits_index(__u32 site, __u32 group, __u32 sharded_sites)
{
	return site + (site < sharded_sites ? group : THREAD_GROUPS - 1) * sharded_sites;
}

/*
 * The sequence number rises whenever user space outdates some calls in progress. Its top bits are
 * the epoch, which a reset advances.
 */
#define EPOCH_SHIFT 44
#define THREAD_ID_BITS 22

/*
 * The calls with one value of --key are counted under an id of their own, in place of their
 * function's. Its own then has those for whose values there was no room.
 */
#define FIRST_KEY_ID 0x40000000U

struct key_entry {
	__u32 id, function;
	struct value value;
};

struct totals_key {
	__u32 function;               /* or a key's id; but never in a path_key or a slow_key */
	__u32 shard : THREAD_ID_BITS; /* the thread's id with --per-thread, else from the CPU */
	/* Only the low bits: a reset deletes all older entries. */
	__u32 epoch : 32 - THREAD_ID_BITS;
};

/* `totals.shard` is the value's state. Texts with one hash are taken to be the same. */
struct value_key {
	struct totals_key totals;
	__u64 number;
};

/* A function's rules, with what follows from them. */
struct probe_rules {
	struct value_rules rules;
	__u8 reads_memory[2]; /* at the entry, and at the return */
	__u8 reads_at_return;
	__u8 is_register_key; /* all that they read is a key that is in registers at the entry */
};

/* What only a run with values or spans needs to know of a site. */
struct site_values {
	__u64 vaddr;
	__u16 rules;  /* of the function that is called there: 1 + their index, or 0 */
	__u16 points; /* likewise, for the first of them */
};

#define MAX_POINTS (1 << 14)

/*
 * A mark is a sequence number: calls that began earlier are outdated. Functions share one if their
 * ids are a multiple of this apart.
 */
#define VALID_MARKS (1 << 15)

/*
 * Whether a call is counted on a path. The others are kept apart, so that they need no entry among
 * the paths.
 */
enum nesting {
	OUTERMOST,
	NESTED,
	NESTINGS,
};

/* Samples of zero add nothing anywhere: user space finds their number from the histogram's. */
struct event_sums {
	__u64 sum[NESTINGS];
	__u64 in_callees[NESTINGS]; /* sum - self */
	__u64 in_recursion;         /* sum - total */
	__s64 subtracted;
	__u64 squares_low, squares_high;
	__u64 min_inverted, max;
	__u64 unbucketed; /* no histogram, or no room in it */
};

/* Only the slots in use exist in the map. */
struct totals {
	__u64 calls[NESTINGS], returned, unwound, incomplete;
	__u64 left_out, unseen;
	__u64 unwound_timed, unwound_ns[SLOT_CPU + 1];
	__u64 revived; /* counted as unwound, but returned after all */
	__u64 lost_too_deep, lost_uretprobe, lost_declined, lost_no_room, lost_outdated;
	__u64 filtered; /* calls that --where left out. They are in no other field */
	/* A call whose row depends on its return is counted only at its end. These have yet to be.
	 */
	__s64 undecided;
	__u64 sequence;     /* in which this last changed; 0 while it is new */
	__s64 outdated;     /* totals_unsettled() when the function's calls were last outdated */
	__u64 slow_from_ns; /* a shorter call is not among the slowest */
	__u64 pid;          /* with --per-thread, as are the names */
	char thread_name[THREAD_NAME_SIZE], process_name[THREAD_NAME_SIZE];
	struct event_sums events[MAX_SLOTS];
};

/* Calls that are open or outdated. One that changes CPUs can make a shard's number negative. */
static inline __s64 totals_unsettled(const struct totals *totals)
{
	return (__s64)(totals->calls[OUTERMOST] + totals->calls[NESTED] - totals->returned -
		       totals->unwound - totals->left_out - totals->unseen - totals->lost_too_deep -
		       totals->lost_uretprobe - totals->lost_declined - totals->lost_no_room);
}

/* A histogram is allocated a few buckets at a time, when a value first falls there. */
#define BUCKETS_PER_CHUNK 16

struct chunk_key {
	struct totals_key totals;
	__u16 slot;
	__u16 chunk;
};

struct chunk {
	__u64 counts[BUCKETS_PER_CHUNK];
};

/* A path goes by a hash of its functions, which a probe computes without a look-up. */
#define NO_PATH 0
#define MAX_PATH_LENGTH 128

static inline __u64 path_extend(__u64 path, __u32 function)
{
	__u64 hash = (path ^ (function + 1ULL)) * 0x9e3779b97f4a7c15;

	hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93;
	return hash ^ hash >> 32;
}

struct path_key {
	struct totals_key totals;
	__u64 parent;
};

/* Only the slots in use exist in the map. */
struct path_totals {
	__u64 calls;
	__u64 self[MAX_SLOTS];
};

#define MAX_SLOWEST 100

/* A rank is 1 + a call's wall time, and below that some bits that tell equal ones apart. */
#define RANK_SHIFT 14

/* `totals.shard` is 0. */
struct slow_key {
	struct totals_key totals;
	__u64 rank;
};

/* A place in a mapped file. The inode's other bits and the device differ under overlayfs. */
struct file_place {
	__u64 address;
	__u64 file_offset;
	__u64 file_size; /* 0 if only the address is known */
	__u32 inode_low;
};

struct slow_call {
	__u64 started_ns, ended_ns; /* by the monotonic clock, with the probes' cost left in */
	__u64 stack;                /* tells a thread's coroutines apart; 0 for its own stack */
	__u64 run_queue_ns;
	struct file_place caller; /* inside the call instruction */
	__u32 tail_caller;        /* 1 + the measured function that jumped to this one, or 0 */
	__u32 pid, tid;
	__u8 is_incomplete, has_split;
	__u8 is_unwound; /* never among the slowest. Only its wall and CPU time are known */
	char thread_name[THREAD_NAME_SIZE];
	__u64 figures[MAX_SLOTS];
};

/* Where no function has values, only the first member exists. */
struct kept_call {
	struct slow_call call;
	struct call_values values;
};

/* In the ring of ended calls. Only the slots in use exist, and the values in use follow them. */
struct sent_call {
	__u64 function;
	struct slow_call call;
};

static inline __u64 sent_call_bytes(__u64 slot_count)
{
	return __builtin_offsetof(struct sent_call, call.figures) + slot_count * sizeof(__u64);
}

/* For the calls that have been admitted to that ring, but are not in it yet. */
#define RING_SLACK_BYTES (1 << 16)

struct frame_event {
	__u64 start;
	__s64 overhead_at_start;
	__u64 in_callees;
	__u64 in_recursion;
};

/* Where the stack pointer will be after a call, compared with before it. */
enum awaiting {
	AWAITS_LEVEL = 1,
	AWAITS_HIGHER,
};

enum call_verdict {
	CALL_COUNTED,
	CALL_UNDECIDED,
	/* These two have a frame only so that their exits and jumps are known to be theirs. */
	CALL_FILTERED,
	CALL_FOR_SPAN, /* its function is not measured, but its return is a point */
};

/* A call in progress. Only the slots in use exist. */
struct frame {
	__u64 position;        /* the stack pointer at the entry; lower is deeper */
	__u64 caller_position; /* the next frame's, or 0 */
	__u64 sequence;        /* at the entry */
	__u64 gap_ns;          /* of its own CPU time, before its latest callee */
	__u64 run_queue_ns;    /* the stack's at the entry */
	__u64 parent_path;
	__u32 function;
	__u32 called; /* the function that its caller called: another if that one jumped here */
	__u32 tid;
	__u32 return_address; /* its low half, which no signature changes; 0 with a uretprobe */
	__u32 gaps, strays;   /* the stack's counts at the entry */
	__u16 outer;          /* 1 + the depth of the nearest call of the same function, or 0 */
	__u16 displaced;      /* what this frame replaced in the stack's `latest` */
	__u8 entry_kind;
	__u8 has_uretprobe;
	__u8 tail_called, looped;
	__u8 awaits_return; /* at its return site: 0, or an enum awaiting */
	__u8 is_region;     /* then `return_address` is that of the site where it began */
	__u8 nesting, path_shard;
	__u8 verdict, is_span;
	__u16 points; /* as in its entry's site_values, if some await its return */
	struct frame_event events[MAX_SLOTS];
};

/* In a run with values, this follows each frame. Only the shown values that may be used exist. */
struct frame_values {
	__u16 rules;
	__u8 unmet; /* conditions that have yet to hold */
	__u8 has_key, reads_at_return;
	struct key_entry key; /* its id is the one that the call is counted under */
	struct value shown[MAX_SHOWN];
};

/* `value_room` counts the key, and is 0 in a run without values. */
static inline __u64 frame_size(__u64 slot_count, __u64 value_room)
{
	return __builtin_offsetof(struct frame, events) + slot_count * sizeof(struct frame_event) +
	       (value_room ? __builtin_offsetof(struct frame_values, key.value) : 0) +
	       value_room * sizeof(struct value);
}

/* A place to which a function returns. With only `function`, the value is a mark: see
 * has_lost_exit(). */
struct return_key {
	__u64 file_offset;
	__u32 inode_low;
	__u32 function;
};

enum return_state {
	RETURN_ASKED,
	RETURN_NOTED,
	RETURN_PROBED,
};

/* In place of a function's id: see `requests`. */
#define REQUEST_PLAN 0xffffffffU

/* What the probes add to each slot. All zero leaves the figures raw. */
struct probe_costs {
	__s64 hit[PROBE_KINDS][MAX_SLOTS];                 /* a hit that opens and closes nothing */
	__s64 inside[ENTRY_KINDS][PROBE_KINDS][MAX_SLOTS]; /* to a call's own figure */
	__s64 recording[ENTRY_KINDS][PROBE_KINDS][MAX_SLOTS]; /* to its caller's, beyond two hits */
	__s64 inside_one_hit[MAX_SLOTS]; /* where one site is both entry and exit */
	__s64 inside_region[MAX_SLOTS], recording_region[MAX_SLOTS];
	__s64 inside_span[MAX_SLOTS], recording_span[MAX_SLOTS]; /* beyond a call's */
	__s64 recording_uncounted[MAX_SLOTS];                    /* in place of `recording` */
	__s64 instruction[MAX_SLOTS];                            /* one that an entry site skips */
	__s64 held_per_1024_ns[MAX_SLOTS];
};

/* What no hit shows, for a group of threads. */
struct group_costs {
	__u64 own_ns;      /* in measured threads: the scheduler hook, and making their state */
	__u64 foreign_ns;  /* traps in processes that are not measured */
	__u32 last_tid;    /* that hit a probe */
	__u32 spacing[11]; /* a cache line for each */
};

/* Shared memory between the two sides. */
struct control {
	__u32 generation; /* links of a later one do nothing yet; 0 stops them all */
	__u64 sequence;
	__u64 valid_from;   /* the mark for all functions */
	__u64 gap_ns;       /* CPU time within calls that the perf counters miss */
	__u64 asks_from_ns; /* user space is not asked for return sites before */
	__u32 asks_for_returns;
	__u32 sees_unwinding; /* each way that is known has a probe */
	__u64 dropped;        /* calls that no map had room for */
	__u32 path_was_too_long, paths_were_full, slow_call_was_missed;
	__u32 counter_failed_on[MAX_SLOTS]; /* 1 + a CPU on which the counter could not be read */
	struct probe_costs costs;
	__u64 trap_ns, step_ns; /* what a hit costs, and how much more if it is stepped */
	__u64 uprobe_notifier, last_notifier; /* see meter_notifier() */
	struct group_costs groups[THREAD_GROUPS] __attribute__((aligned(64)));
	__s64 record_allowance; /* how many more calls may be sent; user space renews it */
	__u64 records_missed;
};
