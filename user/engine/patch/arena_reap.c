/* Metering the shards, and freeing those of threads that have ended. */
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"

struct metering {
	const struct selection *selection;
	struct hits *functions;
	uint64_t *by_shard; /* or NULL */
};

static void add_hits(void *context, uint32_t shard, const union any_record *record)
{
	const struct metering *metering = context;
	struct hits *hits = &metering->functions[record->header.function];
	uint64_t counted = selection_rules(metering->selection, record->header.function)
				   ? record->totals.entries
				   : record->totals.calls;
	uint64_t all = counted + record->totals.muted;

	hits->extra_ns[shard % METER_GROUPS] += record->totals.extra_ns;
	hits->all[shard % METER_GROUPS] += all;
	hits->counted += counted;
	if (metering->by_shard)
		metering->by_shard[shard] += all;
}

static void meter_extras(struct arena *arena, const struct hits *functions, struct meter *meter)
{
	while (arena->extra_count < meter->function_count)
		(void)ARRAY_APPEND(arena->extra_ns, arena->extra_count);
	uint64_t by_group[METER_GROUPS] = { 0 };

	for (size_t id = 0; id < meter->function_count; id++) {
		uint64_t sum_ns = 0;

		for (size_t group = 0; group < METER_GROUPS; group++) {
			sum_ns += functions[id].extra_ns[group];
			by_group[group] += functions[id].extra_ns[group];
		}
		arena->extra_ns[id] = MAX(arena->extra_ns[id], (double)sum_ns);
	}
	for (size_t group = 0; group < METER_GROUPS; group++) {
		uint64_t now_ns = MAX(by_group[group], arena->metered_extra_ns[group]);

		meter->group_ns[group] += (double)(now_ns - arena->metered_extra_ns[group]);
		arena->metered_extra_ns[group] = now_ns;
	}
}

double arena_cost_ns(const struct arena *arena, const struct meter *meter, uint32_t function)
{
	uint64_t hits = 0;

	for (size_t group = 0; group < METER_GROUPS; group++)
		hits += meter->functions[function].hits[group];
	return (double)hits * arena->call_cost[SLOT_CPU] + arena->extra_ns[function];
}

void arena_meter(struct arena *arena, struct meter *meter)
{
	uint32_t view_count = views_update(arena, false);
	size_t count = meter->function_count;
	struct metering metering = { arena->context.selection,
				     alloc_zeroed(count + 1, sizeof(struct hits)),
				     alloc_zeroed(HOOK_SHARDS, sizeof(uint64_t)) };
	uint64_t most[METER_GROUPS] = { 0 };

	for (size_t id = 0; id < MIN(count, arena->reaped_hits_count); id++)
		metering.functions[id] = arena->reaped_hits[id];
	records_visit(arena->shared, count, NULL, RECORD_TOTALS, add_hits, &metering);
	for (size_t id = 0; id < count; id++) {
		struct meter_function *function = &meter->functions[id];
		const struct hits *hits = &metering.functions[id];

		function->counted_hits = MAX(function->counted_hits, hits->counted);
		for (size_t group = 0; group < METER_GROUPS; group++) {
			uint64_t all = MAX(function->hits[group], hits->all[group]);

			meter->group_ns[group] +=
				(double)(all - function->hits[group]) * arena->call_cost[SLOT_CPU];
			function->hits[group] = all;
		}
	}
	for (uint32_t i = 0; i < view_count; i++) {
		struct shard_view *view = &arena->views[i];
		uint64_t rise = metering.by_shard[i] - view->hits;

		view->hits += rise;
		if (rise > most[i % METER_GROUPS]) {
			most[i % METER_GROUPS] = rise;
			meter->last_tids[i % METER_GROUPS] = view->identity.tid;
		}
	}
	meter_extras(arena, metering.functions, meter);
	free(metering.functions);
	free(metering.by_shard);
}

static void take_over(struct arena *arena, const bool *ended, uint32_t count)
{
	struct hook_shared *shared = arena->shared;
	size_t function_count = arena->context.selection->count;
	uint32_t block_count = pool_used(&shared->control.blocks, HOOK_BLOCKS);

	while (arena->reaped_hits_count < function_count)
		(void)ARRAY_APPEND(arena->reaped_hits, arena->reaped_hits_count);
	records_visit(shared, function_count, ended, RECORD_TOTALS, add_hits,
		      &(struct metering){ arena->context.selection, arena->reaped_hits, NULL });
	figures_add(&arena->reaped, arena, ended, true);
	batches_adopt(arena, ended);
	for (uint32_t block = 0; block < block_count; block++) {
		uint64_t shard = READ_ONCE(shared->block_words[block]) - 1;

		if (shard < HOOK_SHARDS && ended[shard]) {
			memset(shared->blocks[block], 0, HOOK_BLOCK_BYTES);
			pool_free(&shared->control.blocks, shared->block_words, block);
		}
	}
	for (uint32_t i = 0; i < count; i++) {
		if (ended[i]) {
			memset(&shared->shards[i], 0, sizeof(shared->shards[i]));
			pool_free(&shared->control.shards, shared->shard_words, i);
			arena->views[i] = (struct shard_view){ 0 };
		}
	}
}

static bool is_gone(int id)
{
	return id > 0 && kill(id, 0) && errno == ESRCH;
}

/* The hook may just be giving the shard to a thread that has the old one's thread pointer. */
static bool retire(struct arena *arena, uint32_t index)
{
	__u64 word = arena->views[index].word;
	uint32_t clock = READ_ONCE(arena->shared->shards[index].clock) - 1;

	if (!__atomic_compare_exchange_n(&arena->shared->shard_words[index], &word,
					 word | SHARD_RETIRED, false, __ATOMIC_SEQ_CST,
					 __ATOMIC_SEQ_CST))
		return false;
	if (arena->clocks && clock < HOOK_CLOCKS) {
		struct hook_clock *its = &arena->clocks->clocks[clock];
		uint32_t tid = (uint32_t)arena->views[index].identity.tid;

		if (tid && __atomic_compare_exchange_n(&its->tid, &tid, CLOCK_IS_FREE, false,
						       __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST))
			__atomic_store_n(&arena->clocks->tags[clock], 0, __ATOMIC_SEQ_CST);
	}
	return true;
}

/* Signal 0 is sent to nobody, so an id that the target has made up does no harm. */
static void reap(struct arena *arena, int renewed_pid)
{
	uint32_t count = views_update(arena, false);
	bool *ended = alloc_zeroed(HOOK_SHARDS, sizeof(*ended)), has_any = false;

	for (uint32_t i = 0; i < count; i++) {
		const struct shard_view *view = &arena->views[i];
		const struct identity *identity = &view->identity;

		if (!view->word)
			continue;
		ended[i] = (uint32_t)view->word == SHARD_RETIRED ||
			   ((view->has_vanished || (renewed_pid && identity->pid == renewed_pid) ||
			     is_gone(identity->tid ? identity->tid : identity->pid)) &&
			    retire(arena, i));
		has_any |= ended[i];
	}
	if (has_any)
		take_over(arena, ended, count);
	free(ended);
}

void arena_reap(struct arena *arena)
{
	struct hook_control *control = &arena->shared->control;

	reap(arena, 0);
	arena_align_clock(arena);
	/* A hook may have passed over a place just before it was freed. */
	control->shards.first_free = control->blocks.first_free = control->batches.first_free = 0;
}

void arena_reap_process(struct arena *arena, int pid)
{
	reap(arena, pid);
}
