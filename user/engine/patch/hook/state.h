/*
 * The hook's private memory.
 *
 * A signal handler can leave the hook at any instruction, and threads that a bare clone() made
 * share one state. Neither may make it fault or hang. So memory keeps its type for good, a pointer
 * that is followed without a check never becomes NULL again, and each loop has a bound.
 */
#pragma once

#include "go_stacks.h"
#include "machine.h"

#define HOT static inline __attribute__((always_inline))
#define RARE static __attribute__((noinline))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define READ_ONCE(place) (*(const volatile __typeof__(place) *)&(place))
/* Keeps the order of writes, as a signal handler sees them. */
#define barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)

#define EVERY_POSITION (~0ULL)
#define GOLDEN_RATIO 0x9e3779b97f4a7c15

/* An entry of a thread's hash table, which leads to one of its records. */
#define CACHED_OCTAVES 4

struct node {
	__u64 key;
	struct node *next;
	void *record;
	/* For a path, or a key: */
	struct totals_record *totals;
	__u64 path;
	__u64 sequence; /* in which calls may be counted here without a look at anything else */
	/* Of `totals`, as last used. An octave is here too, so that it is read at the same time. */
	struct buckets_record *buckets[CACHED_OCTAVES];
	__u8 octaves[CACHED_OCTAVES];
	struct node *next_made;
};

enum frame_flag {
	FRAME_TAIL_CALLED = 1 << 0,
	FRAME_LOOPED = 1 << 1,
	FRAME_AWAITS_LEVEL = 1 << 2, /* see enum awaiting */
	FRAME_AWAITS_HIGHER = 1 << 3,
	FRAME_REGION = 1 << 4,    /* then `return_address` is that of the site where it began */
	FRAME_JUMPED_TO = 1 << 5, /* `called` is set */
	FRAME_OUTDATED = 1 << 6,
	FRAME_BEFORE_RESET = 1 << 7,
	FRAME_NEEDS_NODE = 1 << 8,
	FRAME_MOVED = 1 << 9,   /* `began_in` is set */
	FRAME_WAITED = 1 << 10, /* `waits` is set */
	/* These pass to the caller when the frame ends: */
	FRAME_STRAYED = 1 << 11, /* its thread ran other code for an unknown while */
	FRAME_INCOMPLETE = 1 << 12,
	/* And these do not: */
	FRAME_HAS_VALUES = 1 << 13, /* `values` is set */
	FRAME_UNDECIDED = 1 << 14,
	FRAME_FILTERED = 1 << 15,
};
#define FRAME_ENDS_QUICKLY (FRAME_AWAITS | FRAME_JUMPED_TO | FRAME_TAIL_CALLED | FRAME_HAS_VALUES)
#define FRAME_AWAITS (FRAME_AWAITS_LEVEL | FRAME_AWAITS_HIGHER)
#define FRAME_INHERITED (FRAME_STRAYED | FRAME_INCOMPLETE)

/* A frame's figures beyond wall time: its waits, and its counters. */
struct waits {
	__u64 own[HOOK_SLOTS], in_callees[HOOK_SLOTS], in_recursion[HOOK_SLOTS];
	__u64 subtracted[HOOK_COUNTERS];
};

/* A struct value, whose text takes memory only once there has been one. */
struct held_value {
	__u64 number;
	__u32 state, length;
	__u64 *text;
};

struct held_values {
	const struct value_rules *rules;
	__u64 load_bias;
	__u64 key_tag; /* 0 unless the call is counted under its key */
	__u32 function;
	struct held_value all[MAX_CALL_VALUES]; /* the key comes first */
};

struct reading {
	struct held_value tested;
	struct held_values frameless; /* of a call that is too deep for a frame */
};

/* A call in progress. It stays linked when it has ended, for the next call at its depth. */
struct call {
	__u64 position;
	struct call *caller, *callee;
	struct node *node; /* of its path, or of its key */
	struct path_record *on_path;
	__u64 start_ns;
	__u64 overhead_at_start_ns;
	__u64 in_callees_ns, in_recursion_ns;
	__u64 parent_path, path; /* the latter is its callees' parent */
	__u64 functions;         /* function_bit() of itself and of all its callers */
	struct call *outer;      /* the nearest call of the same function, or NULL */
	__u64 return_address;
	__u32 function, flags;
	__u32 depth; /* from 1 */
	__u32 called, began_in;
	struct waits *waits;
	struct held_values *values;
};

/* The calls in progress on a thread, a goroutine or a coroutine. */
struct stack {
	struct call root; /* it lies above all others, and is its own caller */
	/* While it is parked, or free: */
	struct call *top;
	__u64 name, parked_at_ns, overhead_ns, loop_position, sequence;
	__u32 serial, process, next_free;
};

struct thread {
	/* What the quick handlers use: */
	__u64 key;
	__u64 busy;           /* the stack pointer of the hit in hand, or 0 */
	__u64 quick_sequence; /* `sequence`, unless the next hit needs more care */
	struct call *top;
	const __u32 *tid_address;
	struct hook_clock *clock; /* one that stands still, if it has none */
	__u32 tid, clock_sequence;
	__u64 overhead_ns; /* the hook's cost so far, on this stack */
	struct node **table;
	__u32 table_mask;

	__u32 node_count;
	struct node *first_made, *last_used;
	__u64 sequence;
	struct hook_shard *shard; /* NULL if it has none */
	__u64 shard_word;
	__u32 shard_index, serial;
	__u8 *block;
	__u32 block_used, batch_used;
	struct call_batch *batch; /* or NULL */
	struct reading *reading;
	void *vectors;
	struct totals_record *charged; /* with the time of the hit in hand, or NULL */

	struct stack *stack, *spare;
	__u64 now_ns;
	__u64 ended_ns; /* read by the quick handler, for a return that it then left to the other */
	__u64 counts[HOOK_SLOT_COUNTERS]; /* its clock's, as far as frames have been given them */
	__u64 figures[HOOK_SLOTS];
	const __u8 *counter_pages; /* or NULL */
	__u64 counters_before[HOOK_COUNTERS], counters_now[HOOK_COUNTERS];
	bool has_asked_for_counters, has_counts;
	__u64 goroutine;
	__u64 loop_position; /* the next entry there is a loop, in a call that has no frame */
	__u64 saved_sp;      /* see ROLE_SAVE */
	__u64 home_sp;       /* where it left its own stack, while it is on another */
	__u64 jump_target;   /* of the last ROLE_COMPUTED, until the next entry */
	__u64 signal_stack, signal_stack_bytes;
	bool may_stray; /* it changes stacks in ways that do not tell which frames are dead */
	bool unwinds_unseen, is_first, is_nested;
	bool is_lent; /* to a child of vfork */

	struct thread *nested; /* for the hits that interrupt one of its own */
	struct thread **place; /* in the process's table */
	struct thread *next_made;
	__u32 tenancy; /* odd while it passes to another thread */
};

#define THREAD_BITS 14
#define ASKED_PLACES 4096

struct process {
	struct hook_origin origin;

	__u64 free_stacks; /* a count of changes, and below it the first one's offset */
	struct thread *last_made, *next_to_check;
	__u64 asked[ASKED_PLACES];
	struct thread *threads[1 << THREAD_BITS];
	__u32 readers; /* threads that may be about to make a system call */
};

/* A call that was taken for unwound, and may yet return. */
struct stray {
	__u64 position, return_address, key_tag;
	__u32 function, began_in, epoch, process;
};

#define PARKED_BITS 17
#define STRAY_BITS 13

struct heap {
	__u8 go_stacks[GO_STACKS][GO_STACK_BYTES];
	bool lacks_ticks; /* some thread would fault if it read the cycle counter */
	bool is_filtered; /* some thread may be punished for a system call */
	__u8 spacing[62];
	__u64 used, last_token;
	struct hook_clock still_clock;
	struct stray strays[1 << STRAY_BITS];
	struct stack *parked[1 << PARKED_BITS];
	__u8 bytes[] __attribute__((aligned(64)));
};

_Static_assert(sizeof(struct process) <= HOOK_WIPED_BYTES, "the table of threads fits");

/* The linker script puts these where hook.h says. */
#pragma GCC visibility push(hidden)
extern const struct hook_start base;
extern const struct hook_given given;
extern struct process process;
extern struct heap heap;
extern struct hook_shared shared;
extern struct hook_clocks clocks;
extern const __u8 counter_pages[];
#pragma GCC visibility pop

#define SWAP_IF(place, old, new)                                                                   \
	__atomic_compare_exchange_n(place, &(__typeof__(*(place))){ old }, new, false,             \
				    __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)

/* Zeroed memory, or NULL. */
RARE void *allocate(__u64 bytes)
{
	const __u64 room = HOOK_PRIVATE_BYTES - sizeof(heap), rounded = (bytes + 63) & ~63ULL;

	if (READ_ONCE(heap.used) + rounded > room)
		return NULL;
	__u64 at = __atomic_fetch_add(&heap.used, rounded, __ATOMIC_RELAXED);

	return at + rounded <= room ? heap.bytes + at : NULL;
}

HOT __u64 now_ns(void)
{
	return unlikely(heap.lacks_ticks) ? 0 : hook_ns_of(&given.settings, hook_ticks());
}

HOT __u64 not_negative(__u64 difference)
{
	return (__s64)difference > 0 ? difference : 0;
}

HOT __u32 hash_bits(__u64 value, int bits)
{
	return (__u32)(value * GOLDEN_RATIO >> (64 - bits));
}

HOT bool is_on_first_stack(__u64 sp)
{
	return sp - given.settings.first_stack < given.settings.first_stack_bytes;
}

/* Other threads read the line, so it is written only once. */
HOT void raise_flag(__u32 *flag)
{
	if (!READ_ONCE(*flag))
		*flag = true;
}

RARE void count_dropped(void)
{
	__atomic_fetch_add(&shared.control.dropped, 1, __ATOMIC_RELAXED);
}
