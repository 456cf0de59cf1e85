/* What the parts of the arena share. The target can write anything to `shared` and `clocks`. */
#pragma once

#include "core/lookup.h"
#include "engine/patch/install.h"
#include "engine/readout.h"
#include "hook_clock.h"

#define READ_ONCE(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

/* The time-stamp counter's ticks are CPU time in other units, so only the readout has a slot. */
#define ARENA_SLOT_TSC HOOK_SLOTS
#define ARENA_SLOTS (ARENA_SLOT_TSC + 1)

/* A thread, in pmbpf's namespace. What is not known is 0 or empty. */
struct identity {
	int pid, tid;
	char name[THREAD_NAME_SIZE], process_name[THREAD_NAME_SIZE];
};

/* A shard that is in use, as pmbpf last saw it. */
struct shard_view {
	uint64_t word;
	uint32_t epoch;
	struct identity identity;
	bool was_sought, has_vanished; /* of a forked process */
	uint64_t hits;                 /* at the last arena_meter() */
	uint64_t named_at_ns;
};

/* The sum of some shards, in the shape of the readout's tables. */
struct figures {
	struct map totals, paths, chunks, slowest, keys;
	bool is_full;
};

/* A process that arena_prepare() has seen. */
struct prepared {
	struct key key;
	uint64_t hook_address;
	bool has_own_ids; /* it is in another pid namespace */
	char name[THREAD_NAME_SIZE];
};

struct hits {
	uint64_t all[METER_GROUPS], counted;
	uint64_t extra_ns[METER_GROUPS];
};

/* From that time on, the monotonic clock is taken to run at that rate to the hook's. */
struct clock_anchor {
	uint64_t hook_ns, monotonic_ns;
	uint64_t least_ns; /* what the anchor before it has led up to */
	double rate;
};

struct arena_counter {
	struct perf_event_attr attribute;
	int own_fd; /* for pmbpf's thread, until it has calibrated */
};

/* A thread that has been given counters. */
struct counted_thread {
	int pid, tid;
	int inherited_fd; /* or -1 */
};

struct arena {
	struct engine_context context;
	struct hook_files files;
	struct hook_shared *shared;
	struct hook_settings settings; /* what is the same for all processes */
	struct map prepared;

	/* The truth about what pmbpf has written to `shared`: */
	uint64_t sequence, valid_from, *valid_marks;
	bool sees_unwinding;

	struct clocks_bpf *bpf;
	struct hook_clocks *clocks;
	struct bpf_link *links[4];
	const char *why_no_clocks;

	struct arena_counter counters[HOOK_COUNTERS];
	int counter_slots[MAX_SLOTS]; /* these two by the event's place in its list */
	char *why_no_counter[MAX_SLOTS];
	char *why_counters_failed;
	struct counted_thread *counted; /* by the place of their pages */
	size_t counted_count;

	struct shard_view *views;
	struct map identities; /* with --per-thread: by a shard's serial */
	struct figures reaped; /* of this epoch */
	struct hits *reaped_hits;
	size_t reaped_hits_count;
	uint64_t metered_extra_ns[METER_GROUPS];
	double *extra_ns; /* for each function, at the last arena_meter() */
	size_t extra_count;

	struct batches *batches; /* NULL without a listener */
	struct clock_anchor *anchors;
	size_t anchor_count;

	struct hook_permit permit; /* for a process whose filters allow it */
	const char *why_no_reads;

	/* By slot: what the hook adds to a call, how that varies, and the part inside the call. */
	double call_cost[ARENA_SLOTS], call_noise[ARENA_SLOTS], inside_cost[ARENA_SLOTS];
	int64_t unix_offset_ns;
};

static inline uint32_t arena_epoch(const struct arena *arena)
{
	return (uint32_t)(arena->sequence >> EPOCH_SHIFT);
}

static inline uint32_t pool_used(const struct hook_pool *pool, uint32_t size)
{
	uint32_t used = READ_ONCE(pool->used);

	return used < size ? used : size;
}

static inline void pool_free(struct hook_pool *pool, __u64 *words, uint32_t index)
{
	__atomic_store_n(&words[index], 0, __ATOMIC_SEQ_CST);
	if (READ_ONCE(pool->first_free) > index)
		__atomic_store_n(&pool->first_free, index, __ATOMIC_SEQ_CST);
}

/* arena_code.c */
void hook_code(struct hook_files *files);
uint32_t hook_handler_offset(enum hook_handler handler);
/* Maps the reservation into pmbpf, with memory of its own for a file that is -1. NULL with errno.
 */
uint8_t *hook_map(const struct hook_files *files, const struct hook_settings *settings);

/* arena_calibrate.c */
int arena_calibrate(struct arena *arena);
/* The monotonic clock is slewed, and the hook's is not. */
void arena_align_clock(struct arena *arena);
/* It keeps the order of any two times, and always gives the same for one that has passed. */
uint64_t arena_monotonic_ns(const struct arena *arena, uint64_t hook_ns);

/* arena_clocks.c: without them, it sets `why_no_clocks`. */
void clocks_open(struct arena *arena);
void clocks_switch(struct arena *arena, bool on);
void clocks_close(struct arena *arena);

/* arena_counters.c */
void counters_choose(struct arena *arena);
int counter_open(const struct perf_event_attr *event, int tid, bool is_inherited);
/* For a hook that hook_map() has mapped. */
int counters_map_own(const struct arena *arena, uint8_t *hook);
void counters_close_own(struct arena *arena);
void counters_free(struct arena *arena);

/* arena_filters.c */
int permit_give(struct arena *arena, struct tracee *tracee, int pid, uint64_t address);

/* arena_pages.c: it stops the process for a moment. */
struct hook_request;
void counters_give(struct arena *arena, uint64_t hook_address, const struct hook_request *request);

/* arena_process.c: notes the process too. */
int arena_settings(struct arena *arena, int pid, uint64_t hook_address,
		   struct hook_settings *settings);

/* arena_threads.c */
/* Brings `views` up to date, and returns how many there are. */
uint32_t views_update(struct arena *arena, bool with_names);
void view_update(struct arena *arena, uint32_t index, bool with_names);
/* The process that has that serial, at or below the prepared one; 0 if none is found. */
int arena_find_fork(const struct arena *arena, const struct prepared *prepared, uint32_t serial);
struct identity arena_identify(const struct arena *arena, const struct hook_shard *thread, int pid);
bool arena_has_serial(const struct prepared *prepared, int pid, uint32_t serial);
/* NULL for a serial that was never seen. */
const struct identity *arena_identity_of(const struct arena *arena, uint32_t serial);

/* arena_records.c */
union any_record {
	struct record_header header;
	struct totals_record totals;
	struct sums_record sums;
	struct buckets_record buckets;
	struct path_record path;
	struct {
		struct slow_record call;
		struct value values[MAX_CALL_VALUES];
	} slow;
	struct key_record key;
};

/* The record is a copy, and its function, key, slot and octave are in range. */
typedef void record_visitor(void *context, uint32_t shard, const union any_record *record);
/* Those of one type, or with RECORD_NONE all, in the shards that are `wanted`; NULL for all. */
void records_visit(const struct hook_shared *shared, size_t function_count, const bool *wanted,
		   enum record_type type, record_visitor *visit, void *context);

/* arena_batches.c: these do nothing without a listener. */
void batches_open(struct arena *arena);
/* Tells of the calls in them until that time, or with 0 of all. Returns whether some are left. */
bool batches_drain(struct arena *arena, uint64_t until_ns);
/* Those shards are about to be freed. */
void batches_adopt(struct arena *arena, const bool *ended);
void batches_close(struct arena *arena);

/* arena_events.c */
/* Returns NULL, or why the hook has no slot for that event. */
const char *arena_find_slot(const struct arena *arena, size_t event, int *slot);
/* All that the readout needs for a single call. */
struct readout_source arena_source(struct arena *arena);

/* arena_reap.c */
/* Takes over the figures of the shards of that process, which has a new program. */
void arena_reap_process(struct arena *arena, int pid);

/* arena_figures.c */
/* Adds the shards' figures. With `have_ended`, their open calls are taken for unwound. */
void figures_add(struct figures *figures, const struct arena *arena, const bool *wanted,
		 bool have_ended);
/* Sets a call's figures from the hook's HOOK_SLOTS, and names its thread. */
void figures_describe_call(const struct arena *arena, const __u64 *figures,
			   const struct identity *identity, struct slow_call *call);
void figures_copy(struct figures *copy, const struct figures *figures);
int figures_for_each(const struct figures *figures, enum readout_table table, entry_visitor *visit,
		     void *context);
void figures_free(struct figures *figures);
