/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Adding to a function's totals. A probe can be preempted, so every change is atomic. */
#pragma once

#include "state.h"

#define RAISE_ATTEMPTS 4

static __always_inline struct totals_key totals_key_of(__u32 function, __u32 tid, __u64 sequence)
{
	return (struct totals_key){
		.function = function,
		.shard = per_thread ? tid : bpf_get_smp_processor_id() % MAX_SHARDS,
		.epoch = sequence >> EPOCH_SHIFT,
	};
}

VERIFIED_ONCE int predates_mark(__u32 function, __u64 sequence)
{
	__u32 index = function % VALID_MARKS;
	const __u64 *mark = bpf_map_lookup_elem(&valid_marks, &index);

	return sequence < control.valid_from || (mark && sequence < *mark);
}

/* Whether the function's probes have been out since that sequence number. */
static __always_inline bool is_outdated(__u32 function, __u64 sequence)
{
	return sequence != control.sequence && predates_mark(function, sequence);
}

static __always_inline bool is_before_reset(__u64 sequence)
{
	return (sequence ^ control.sequence) >> EPOCH_SHIFT;
}

static __always_inline struct totals *totals_at(const struct totals_key *key, __u32 function)
{
	struct totals *found = lookup_or_create(&totals, key);
	__u64 sequence = READ_ONCE(control.sequence);

	if (!found) {
		add(&control.dropped, 1);
	} else if (found->sequence != sequence) {
		/* So user space knows of outdated calls, although their threads may never be back.
		 */
		if (found->sequence && predates_mark(function, found->sequence))
			found->outdated = totals_unsettled(found);
		found->sequence = sequence;
	}
	return found;
}

static __always_inline void name_thread(struct totals *sums)
{
	bpf_get_current_comm(sums->thread_name, sizeof(sums->thread_name));
	if (sums->pid)
		return;
	BPF_CORE_READ_INTO(&sums->process_name, bpf_get_current_task_btf(), group_leader, comm);
	sums->pid = current_pid();
}

static __always_inline void raise_to(__u64 *highest, __u64 value)
{
	__u64 seen = *highest;

#pragma nounroll
	for (int attempt = 0; attempt < RAISE_ATTEMPTS && seen < value; attempt++)
		seen = __sync_val_compare_and_swap(highest, seen, value);
}

static __always_inline void add_square(struct event_sums *sums, __u64 value)
{
	__u64 top = value >> 32, bottom = (__u32)value;
	__u64 cross = top * bottom, low = value * value;
	__u64 high = top * top + (cross >> 31) + (low < bottom * bottom);

	high += __sync_fetch_and_add(&sums->squares_low, low) + low < low;
	if (high)
		add(&sums->squares_high, high);
}

static __always_inline __u64 at_most(__u64 value, __u64 limit)
{
	return value < limit ? value : limit;
}

static __always_inline __u64 not_negative(__s64 value)
{
	__s64 sign = value >> 63;

	barrier_var(sign);
	return value & ~sign;
}

/* `value` is not zero. */
VERIFIED_ONCE int totals_add_sample(struct event_sums *sums, struct frame_event *event,
				    struct chunk_key *key, __u64 value, __u64 nesting)
{
	if (!sums || !event || !key)
		return 0;
	nesting &= NESTED;
	add(&sums->sum[nesting], value);
	if (event->in_callees)
		add(&sums->in_callees[nesting], event->in_callees);
	if (event->in_recursion)
		add(&sums->in_recursion, event->in_recursion);
	add_square(sums, value);
	raise_to(&sums->min_inverted, ~value);
	raise_to(&sums->max, value);

	if (buckets_only_wall && key->slot != SLOT_WALL) {
		add(&sums->unbucketed, 1);
		return 0;
	}
	__u32 bucket = bucket_of(value);
	struct chunk_key on_stack = { key->totals, key->slot, bucket / BUCKETS_PER_CHUNK };
	struct chunk *chunk = lookup_or_create(&chunks, &on_stack);
	if (chunk)
		add(&chunk->counts[bucket % BUCKETS_PER_CHUNK], 1);
	else
		add(&sums->unbucketed, 1);
	return 0;
}
