/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The settings, the maps, and what is kept for each thread. */
#pragma once

#include "maps.h"
#include "processes.h"
#include "why_state.h"

/* Fixed before loading, so that the verifier removes what they switch off. */
const volatile __u32 slot_count = SLOT_FIRST_COUNTER;
const volatile __u32 counter_count = 0;
const volatile __u32 task_count_slots[TASK_COUNTS] = {}; /* 0 where the count is not wanted */
const volatile __u64 page_bytes = 0;
const volatile __u32 sharded_sites = 0;
const volatile __u32 first_declined = 0; /* in `hits` */
const volatile bool can_read_value = false;
const volatile __u32 tsc_slot = 0; /* 0 if it is not measured */
const volatile bool has_sessions = false;
const volatile bool misses_switch_ins = false; /* for tests */
const volatile bool per_thread = false;
const volatile bool has_regions = false;
const volatile bool records_paths = false;
const volatile bool buckets_only_wall = false;
const volatile __u32 slowest_count = 0;
const volatile __u64 slower_than_ns = 0;
const volatile __u64 ring_bytes = 0; /* 0 if nobody listens for calls that end */
const volatile __u32 value_room = 0; /* how many values a frame has; 0 in a run without any */
const volatile bool has_spans = false;

#ifdef PLAIN
#define ring_bytes 0ULL
#define value_room 0
#define has_spans false
#define has_why false
#endif

struct control control;

/* Whether some frames may be those of calls that are not counted. */
static __always_inline bool has_verdicts(void)
{
	return value_room || has_spans;
}

#define for_each_slot(slot) for (__u32 slot = 0; slot < MAX_SLOTS && slot < slot_count; slot++)

#define LATEST_BUCKETS 128
/* The depths from here on are those of spans: see spans.h. */
#define FIRST_SPAN (2 * MAX_DEPTH)

/* The calls in progress on a thread, a goroutine or a coroutine. */
struct stack {
	__u64 id;        /* names its frames in `deep_frames`; 0 until it has some */
	__u64 goroutine; /* the address of Go's g */
	__u32 depth;
	__u32 spilled;      /* the frames below this depth have moved to `deep_frames` */
	__u32 foreign_gaps; /* the thread's gaps that were not this stack's */
	__u32 strays;       /* times that its thread ran other code for an unknown while */
	__u32 was_parked;
	__u16 open_spans, span_places; /* some of the places are vacant */
	__u64 top_position;            /* the top frame's, or 0 */
	__u64 loop_position; /* the next entry there is a loop, in a call that has no frame */
	__u64 loop_sequence;
	__u64 foreign_run_queue_ns;
	struct why_stack why;
	__u64 foreign[MAX_SLOTS];     /* the part of the thread's counts that is not this stack's */
	__s64 overhead[MAX_SLOTS];    /* the probes' cost so far */
	__u16 latest[LATEST_BUCKETS]; /* 1 + the depth of the top frame in each bucket of functions
				       */
};

/* A thread's share of its CPUs' counters. Only the scheduler hook adds to `used`. */
struct clock {
	__u64 base_is_for; /* 1 + the thread's number of switches when `base` was set */
	__u64 used[MAX_SLOTS];
	__u64 base[MAX_SLOTS];
	__u64 off_since_ns, off_since_queue_ns, runtime_ns; /* at the last switch off a CPU */
	__u64 gap_ns; /* CPU time that the perf counters miss, and that no frame has taken over */
	__u32 gaps;
	__u32 is_asleep;
	__u64 run_delay_ns;   /* the task's, when it fell asleep */
	__u64 false_delay_ns; /* see clock_wake() */
};

#define REGISTER_WORDS (sizeof(registers) / sizeof(__u64))

/* The hit in hand, as values and spans need it. */
struct hit {
	__u64 registers[REGISTER_WORDS]; /* only in a run with values */
	__u64 sp;                        /* as it was at the function's entry */
	__u64 load_bias;
	__u64 unreadable_first, unreadable_last; /* of the last read that failed */
	__u32 site;
	__u16 rules, points; /* see struct site_values */
	__u8 kind, is_before_result;
	__u8 loss; /* an enum loss, if a call begins here whose return a span would need */
};

#define RECENT_KEY_BITS 5

/* The ids of some numbers that a thread has used as keys. An id of 0 marks a free place. */
struct recent_keys {
	__u64 epoch;
	struct recent_key {
		__u64 number;
		__u32 function, id;
	} keys[1 << RECENT_KEY_BITS];
};

#define INLINE_FRAME_BYTES (6144 - sizeof(registers))

struct thread {
	__u64 exec_id;      /* see struct process */
	__u64 start_time;   /* the task's */
	__u64 permitted_at; /* `tracker.withdrawals` when its process last had permission */
	__u64 holds_seen;   /* `tracker.holds` when its own were last charged */
	__u32 pid, tid;
	__u32 generation;    /* of the last link that counted a hit */
	__u32 may_stray;     /* it changes stacks in ways that do not tell which frames are dead */
	__u64 saved_sp;      /* see ROLE_SAVE */
	__u64 jump_target;   /* of the last ROLE_COMPUTED, until the next entry */
	__u64 returned_from; /* the position of the last call that returned */
	__u64 unwinds_unseen;
	__u64 spent_ns; /* on a stopwatch, since the last reading of the clock */
	/* Scratch space, for which the 512 bytes of BPF stack are too few. */
	__u64 now[MAX_SLOTS], figures[MAX_SLOTS];
	__u64 run_queue_ns; /* read with `now` */
	__u64 outer;
	__u64 parent_path;
	__u32 called;
	__u8 nesting, path_shard;
	__u8 gets_uretprobe;         /* at this hit */
	__u64 exit_address, exit_sp; /* where this hit returns to, or else where that is kept */
	__u8 verdict;
	__u32 span_at;         /* 1 + the depth of the span's frame that is worked on, or 0 */
	__u64 returned_points; /* the `points` of the frames that this hit has closed */
	struct hit hit;
	union {
		struct slow_call slow_call;
		struct value value;
	};
	struct why_thread why;
	struct clock clock;
	struct stack stack;
	__u64 frames[INLINE_FRAME_BYTES / sizeof(__u64)];
};

#define HASH_ENTRY_HEADER_BYTES 64
_Static_assert(sizeof(struct thread) + HASH_ENTRY_HEADER_BYTES <= 8192, "it would take 16 KiB");

struct pair {
	__u64 owner, place;
};

/* User space sets the sizes that are missing here. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, struct site);
} sites SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, __u64);
	__uint(max_entries, VALID_MARKS);
} valid_marks SEC(".maps");

/* By hits_index(). In a run with values, a second half has those for meter_declined(). */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, __u64);
} hits SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} counters SEC(".maps");

/*
 * By the task's address. Task storage is no quicker, and has a busy flag for each CPU: while one
 * probe is preempted inside it, no new thread there can get its storage, and its calls are missed.
 */
struct {
	GROWING_MAP(__u64);
	__uint(value_size, sizeof(struct thread));
	__uint(max_entries, 1 << 17);
} threads SEC(".maps");

struct {
	GROWING_MAP(struct totals_key);
} totals SEC(".maps");

struct {
	GROWING_MAP(struct chunk_key);
	__uint(value_size, sizeof(struct chunk));
} chunks SEC(".maps");

struct {
	GROWING_MAP(struct path_key);
} paths SEC(".maps");

/* For each function, the ranks of its slowest calls in no order, and 0 for each free place. */
struct {
	GROWING_MAP(struct totals_key);
} rankings SEC(".maps");

struct {
	GROWING_MAP(struct slow_key);
} slow_calls SEC(".maps");

/* By stack id and depth. */
struct {
	GROWING_MAP(struct pair);
	__uint(max_entries, 1 << 17);
} deep_frames SEC(".maps");

/* By the process's exec_id, and the goroutine or the stack pointer that will resume it. */
struct {
	GROWING_MAP(struct pair);
	__uint(value_size, sizeof(struct stack));
	__uint(max_entries, 1 << 17);
} parked SEC(".maps");

/* By the process's exec_id and position: calls taken for unwound that may yet return. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, struct pair);
	__type(value, struct totals_key);
	__uint(max_entries, 1 << 13);
} strays SEC(".maps");

struct {
	GROWING_MAP(struct return_key);
	__uint(value_size, sizeof(__u64));
	__uint(max_entries, 1 << 16);
} return_sites SEC(".maps");

/* By the process's exec_id and address. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__type(key, struct pair);
	__type(value, struct return_key);
	__uint(max_entries, 1 << 10);
} return_places SEC(".maps");

/* REQUEST_PLAN, or the id of a function that got no uretprobe because too many were pending. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, 1 << 16);
} requests SEC(".maps");

/* Large enough to be any map's new value. */
static const struct thread zeroes;

static __always_inline void *lookup_or_create(void *map, const void *key)
{
	void *value = bpf_map_lookup_elem(map, key);

	if (value)
		return value;
	insert(map, key, &zeroes, BPF_NOEXIST);
	return bpf_map_lookup_elem(map, key);
}

/* Linux 6.1 lets no map helper read through an argument of a function that is verified once. */
static __always_inline bool store(void *map, const void *key, const void *value, __u64 size)
{
	/* The size may wait on the stack, where the verifier follows only whole words. */
	barrier_var(size);
	void *stored = lookup_or_create(map, key);

	return stored && !bpf_probe_read_kernel(stored, size, value);
}
