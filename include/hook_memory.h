/*
 * What the hook, its scheduler program and pmbpf share of the reservation in hook.h.
 *
 * Each thread counts in a *shard* of its own, so it needs no atomics. A shard owns blocks of the
 * shared file, and fills them with records. Nothing here is a pointer, and either side checks each
 * index that it reads.
 */
#pragma once

#include "hook.h"
#include "maps.h"

#define FIRST_PID_NAMESPACE_INODE 0xeffffffcU

enum hook_handler {
	HANDLER_ENTRY, /* for an entry alone */
	HANDLER_EXIT,  /* for a return alone, or a return site */
	HANDLER_ANY,
	HANDLER_IN_GO,
	HANDLERS,
};

/* The start of the hook's code. */
struct hook_start {
	struct hook_header header;
	__u32 handlers[HANDLERS]; /* their offsets */
};

#define HOOK_COUNTERS 4
#define HOOK_COUNTED_THREADS 1024

/* The hook's slots. Those between the CPU time and the counters move only when a thread waits. */
enum {
	HOOK_SLOT_SWITCHES = SLOT_OFF_CPU + 1,
	HOOK_SLOT_MIGRATIONS,
	HOOK_SLOT_RUN_QUEUE,
	HOOK_SLOT_COUNTERS,
	HOOK_SLOTS = HOOK_SLOT_COUNTERS + HOOK_COUNTERS,
	/* Wall and CPU time at once, for the calls that never left their CPU. */
	HOOK_SLOT_ON_CPU = HOOK_SLOTS,
};

/* What a handler adds before and after it reads the clock. All zero leaves the figures raw. */
struct hook_costs {
	__u32 inside_ns;  /* half of what the two quick handlers add to their own call */
	__u32 outside_ns; /* half of what they add to its caller, beyond that */
	__u32 any_ns;     /* half of what the others add, beyond what they time themselves */
	__u32 idle_ns;    /* a quick hit that reads no clock */
	__u32 counts[HANDLERS]
		    [HOOK_COUNTERS]; /* from the end of one hit to the start of the next */
};

#define HOOK_NS_SHIFT 32
#define RETURN_SITE_PLACES 16384

struct hook_settings {
	__u64 ns_per_tick; /* times 2^HOOK_NS_SHIFT */
	struct hook_costs costs;
	/* What RULES_WITH_KEY_ALONE add to a quick entry, and each value of other rules on top. */
	__u32 key_ns, value_ns;
	__u64 slower_than_ns;
	__u32 slowest_count;
	__u32 counter_count, page_bytes;
	__u32 counts_instructions; /* a bit for each counter that does */
	__u8 records_paths, per_thread, follows_children, has_clocks, is_raw;
	__u8 tells_calls;      /* there is a listener */
	__u8 has_sve, has_sme; /* arm64 */
	__s32 tid_offset;      /* from the thread pointer; 0 if it is not known */
	__u32 pid;
	__u64 hold_limit_ns;
	__u64 first_stack, first_stack_bytes; /* all of the first thread's, down to its limit */
};

/* A hash table with linear probing. */
struct hook_return_sites {
	__u64 mask; /* the number of places in use, less one */
	__u64 addresses[RETURN_SITE_PLACES];
};

static inline __u32 return_site_place(__u64 address)
{
	return (__u32)(address * 0x9e3779b97f4a7c15 >> 40);
}

/* Whether the process's seccomp filters let the hook follow pointers, when pmbpf last looked. */
struct hook_permit {
	__u32 may_read;
	__u32 serial; /* of that look, for pmbpf */
};

/* A bit for each register that a quick entry can read, by its encoding. */
#ifdef __x86_64__
#define QUICK_REGISTERS 0x0fc7
#else
#define QUICK_REGISTERS 0xffff
#endif

/* What rules read at the entry. The simpler that is, the quicker is the hook. */
enum rules_kind {
	RULES_OF_ANY_KIND,
	RULES_IN_REGISTERS,
	RULES_WITH_KEY_ALONE, /* which is a whole register, as it is */
};

/* The part that only pmbpf writes to. */
struct hook_given {
	struct hook_settings settings;
	struct hook_permit permit;
	struct hook_return_sites return_sites;
	__u64 tokens[HOOK_COUNTED_THREADS]; /* of the thread whose counters' pages are at each place
					     */
	struct value_tables values;
	__u8 rule_kinds[MAX_RULES];
};

/* The start of the wiped part. */
struct hook_origin {
	__u32 is_prepared; /* 0 in a forked child */
	__u32 serial;      /* tells the process from its forks; 0 until its first hit */
};

#define HOOK_BLOCK_BYTES 4096
#define HOOK_BLOCKS 32000
#define HOOK_SHARDS 16384
#define HOOK_REQUESTS 64
#define HOOK_MUTES (1 << 20)

/* Places are taken by changing their word from 0. Only pmbpf frees them. */
struct hook_pool {
	__u32 first_free; /* a hint */
	__u32 used;       /* none from here on has ever been taken */
};

/* A shard's word: a serial number, and below it its thread's id as that thread knows it, or 0. */
#define SHARD_SERIAL_SHIFT 32
#define SHARD_RETIRED 0xffffffffU /* in place of the id: nobody writes to it any more */

struct hook_shard {
	__u32 epoch;
	__u32 pid;      /* of the process that pmbpf prepared */
	__u32 fork;     /* if the thread is in a descendant of that, its serial; else 0 */
	__u32 is_first; /* it runs on the first thread's stack */
	__u32 own_tid;  /* as in its word */
	__u32 tid;      /* in pmbpf's namespace, if the scheduler program has told; else 0 */
	__u32 clock;    /* 1 + the index of its clock, or 0 */
	char name[THREAD_NAME_SIZE];
};

enum record_type {
	RECORD_NONE, /* the rest of the block is empty */
	RECORD_TOTALS,
	RECORD_SUMS,
	RECORD_BUCKETS,
	RECORD_PATH,
	RECORD_SLOW_CALL,
	RECORD_KEY,
	RECORD_TYPES,
};

struct record_header {
	__u32 type; /* written last */
	__u32 function;
	__u32 began_in; /* with --per-thread, the serial of another shard, in which the calls began
			 */
	__u16 key;      /* 1 + its place, if the calls are those of one key */
	__u8 slot, octave; /* of a slow call: how many values follow it, and its index */
};

struct hook_sums {
	__u64 sum, in_callees, in_recursion;
	__s64 subtracted;
	__u64 squares_low, squares_high;
	__u64 min_inverted, max;
};

/* The fields that struct totals has too mean the same. */
struct totals_record {
	struct record_header record;
	__u64 calls, returned;
	__u64 slow_from_ns; /* a shorter call needs no record of its own */
	struct hook_sums on_cpu;
	__u64 unwound, incomplete, left_out, unseen, revived;
	__u64 unwound_timed, unwound_ns[SLOT_CPU + 1];
	__u64 lost_too_deep, lost_no_room, lost_outdated;
	__u64 sequence;
	__s64 outdated;
	__u64 muted, filtered;
	__s64 undecided;
	__u64 slowest_from_ns;
	__u64 entries;  /* of a function with rules, whatever became of them */
	__u64 extra_ns; /* that the hook has spent on values and records */
	__u64 unbucketed[HOOK_SLOTS + 1];
};

static inline __s64 record_unsettled(const struct totals_record *totals)
{
	return (__s64)(totals->calls - totals->returned - totals->unwound - totals->left_out -
		       totals->unseen - totals->lost_too_deep - totals->lost_no_room);
}

struct sums_record {
	struct record_header record;
	struct hook_sums sums;
};

struct buckets_record {
	struct record_header record;
	__u64 counts[BUCKETS_PER_OCTAVE];
};

struct path_record {
	struct record_header record;
	__u64 parent;
	__u64 self[HOOK_SLOTS + 1];
	__u64 calls;
};

/* Its key follows it, and the values that are shown. */
struct slow_record {
	struct record_header record;
	__u64 version; /* odd while it is being written */
	__u64 started_ns, return_address;
	__u32 tail_caller, is_incomplete, tid; /* as in struct slow_call, or 0 if unknown */
	__u64 figures[HOOK_SLOTS];
};

#define MAX_CALL_VALUES (1 + MAX_SHOWN)

struct key_record {
	struct record_header record;
	__u64 version; /* as a slow call's */
	struct value value;
};

static inline __u32 record_bytes(__u32 type, __u32 slot)
{
	return type == RECORD_TOTALS    ? sizeof(struct totals_record)
	       : type == RECORD_SUMS    ? sizeof(struct sums_record)
	       : type == RECORD_BUCKETS ? sizeof(struct buckets_record)
	       : type == RECORD_PATH    ? sizeof(struct path_record)
	       : type == RECORD_KEY     ? sizeof(struct key_record)
					: sizeof(struct slow_record) + slot * sizeof(struct value);
}

#define KEY_PLACES (2 * MAX_KEYS)
#define KEY_COUNTS (1 << 15) /* functions share one if their ids are a multiple of this apart */

/* Which keys have rows: a hash table with linear probing. */
struct hook_keys {
	__u32 count, counts[KEY_COUNTS];
	__u64 tags[KEY_PLACES]; /* hashes of a function and a value */
};

enum told_flag {
	TOLD_UNWOUND = 1 << 0,
	TOLD_INCOMPLETE = 1 << 1,
	TOLD_WITH_STACK = 1 << 2,
	TOLD_WITH_FIGURES = 1 << 3, /* else it never left its CPU */
};

/*
 * A call for the listener. Its stack's name may follow it, and its HOOK_SLOTS figures. Then come
 * its values as a slow_record's do, but each ends with its text.
 */
struct told_call {
	__u32 function;
	__u16 flags, value_count;
	__u64 start_ns, end_ns; /* by the hook's clock */
	__u64 wall_ns;
};

static inline __u32 value_words(__u32 length)
{
	return (__builtin_offsetof(struct value, text) + length + sizeof(__u64) - 1) /
	       sizeof(__u64);
}

#define HOOK_BATCHES 16384
#define BATCH_WORDS 503

/* One thread adds calls to it, while pmbpf reads them. pmbpf frees it once it is closed. */
struct call_batch {
	__u64 ticket; /* gives the order of a thread's batches; 0 until the next two are set */
	__u64 shard_word;
	struct hook_shard thread;
	__u32 used, is_closed;
	__u64 words[BATCH_WORDS];
};

/* A request's word is 0, or its ticket and below that one of these. */
enum request_state {
	REQUEST_BEING_WRITTEN = 1,
	REQUEST_POSTED,
	REQUEST_TAKEN,
};
#define REQUEST_STATE_BITS 2

/* In place of a role. `address` is the thread's token. */
#define HOOK_ASKS_FOR_COUNTERS (1U << 31)

struct posted_request {
	__u32 word;
	__u32 role; /* the enum hook_role at which the thread is held; 0 for a return site */
	__u32 function;
	__u32 process; /* its serial */
	__u32 is_waiting;
	__u64 address;
	struct hook_shard thread;
};

struct hook_control {
	__u64 sequence; /* see EPOCH_SHIFT. It rises with each change to the next three too */
	__u64 valid_from;
	__u32 is_on, sees_unwinding;
	__s64 monotonic_offset_ns;                 /* from the hook's clock */
	__u32 posted __attribute__((aligned(64))); /* there may be requests */
	__u32 is_late;                             /* a hold has run out */
	__u32 last_ticket, last_serial;
	struct hook_pool shards, blocks;
	__u64 dropped, hold_timeouts;
	__u32 path_was_too_long, paths_were_full, slow_call_was_missed;
	__u32 lacked_clock, missed_switch_in, missed_counts, lost_ticks;
	__u32 read_was_refused, keys_were_full, values_were_full;
	struct hook_pool batches __attribute__((aligned(64)));
	__u64 last_batch, untold;
};

struct hook_shared {
	struct hook_control control;
	struct posted_request requests[HOOK_REQUESTS];
	__u64 valid_marks[VALID_MARKS];
	__u8 mutes[HOOK_MUTES / 8];
	__u64 shard_words[HOOK_SHARDS];
	struct hook_shard shards[HOOK_SHARDS];
	__u64 block_words[HOOK_BLOCKS];  /* 1 + the index of its shard */
	__u64 batch_words[HOOK_BATCHES]; /* likewise */
	struct hook_keys keys[2];        /* epochs take turns */
	__u8 blocks[HOOK_BLOCKS][HOOK_BLOCK_BYTES] __attribute__((aligned(HOOK_BLOCK_BYTES)));
	struct call_batch batches[HOOK_BATCHES];
};

/*
 * A thread's time off its CPU. The hook takes a clock by writing its tag, and the scheduler program
 * finds it by that when the thread first leaves a CPU.
 */
struct hook_clock {
	__u32 sequence; /* rises with each change */
	__u32 tid;      /* in pmbpf's namespace; 0 until the scheduler program has found it */
	__u32 is_off, has_ended;
	__u64 counts[HOOK_SLOT_COUNTERS];
	__u64 off_since_ns;
	/* The task's, when it left its CPU: */
	__u64 runtime_ns, migrations, run_delay_ns;
	char name[THREAD_NAME_SIZE];
	__u32 is_asleep;
} __attribute__((aligned(64)));

#define CLOCK_IS_FREE 0xffffffffU /* in place of its `tid`: pmbpf is about to clear its tag */
#define HOOK_CLOCKS 4096
#define CLOCKS_PER_SET 16
/*
 * A tag is made of the process's id and the thread's key: its thread pointer, or Go's m, or this. A
 * forked child does not know the former, and takes the thread's own id.
 */
#define FIRST_THREAD_KEY 1

struct hook_clocks {
	__u64 tags[HOOK_CLOCKS];
	struct hook_clock clocks[HOOK_CLOCKS];
};

static inline __u64 clock_tag(__u32 pid, __u64 key)
{
	return path_extend(key << 16, pid) | 1;
}

static inline __u32 clock_set(__u64 tag)
{
	return (tag >> 32) % (HOOK_CLOCKS / CLOCKS_PER_SET) * CLOCKS_PER_SET;
}

_Static_assert(sizeof(struct hook_given) <= HOOK_SETTINGS_BYTES, "the settings fit");
_Static_assert(sizeof(struct hook_shared) + HOOK_BLOCK_BYTES <= HOOK_SHARED_BYTES, "the file fits");
_Static_assert(sizeof(struct call_batch) == HOOK_BLOCK_BYTES, "a batch fills a page");
_Static_assert(sizeof(struct hook_clocks) <= HOOK_CLOCKS_BYTES, "the clocks fit");
