/* From the threads' batches of calls to the listener, whatever the target has made of them. */
#include "engine/patch/arena_state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/system.h"

#define DRAIN_INTERVAL_NS (10 * NS_PER_MS)
#define NAMING_INTERVAL_NS (100 * NS_PER_MS)

struct batch_view {
	uint32_t read;            /* words */
	bool is_orphan;           /* its shard has been freed */
	struct identity identity; /* of an orphan */
};

struct batches {
	struct batch_view views[HOOK_BATCHES];
	uint64_t drained_at_ns;
	uint64_t second, told; /* how many calls the listener has had in that second */
	uint64_t missed;
};

struct pending {
	uint64_t ticket;
	uint32_t index;
};

/* The words of a batch that are yet to be read. */
struct cursor {
	const __u64 *at, *end;
};

void batches_open(struct arena *arena)
{
	if (arena->settings.tells_calls)
		arena->batches = alloc_zeroed(1, sizeof(*arena->batches));
}

/* A shard can pass to another thread of its process, and the batch then knows the former best. */
static struct identity identify(struct arena *arena, uint32_t index, uint32_t shard)
{
	const struct call_batch *batch = &arena->shared->batches[index];
	struct shard_view *view = &arena->views[shard];
	uint64_t word = READ_ONCE(batch->shard_word), now_ns = monotonic_ns();
	struct hook_shard thread;

	if (view->word != READ_ONCE(arena->shared->shard_words[shard]) || !view->identity.tid ||
	    now_ns > view->named_at_ns + NAMING_INTERVAL_NS) {
		view_update(arena, shard, true);
		view->named_at_ns = now_ns;
	}
	if (view->word == word && !READ_ONCE(batch->is_closed))
		return view->identity;
	memcpy(&thread, &batch->thread, sizeof(thread));
	if (thread.own_tid && thread.own_tid == (uint32_t)view->word && view->identity.tid)
		return view->identity;
	struct identity identity = arena_identify(arena, &thread, view->identity.pid);

	if (identity.tid == view->identity.tid || (!identity.tid && view->word == word))
		return view->identity;
	memcpy(identity.name, thread.name, sizeof(identity.name) - 1);
	return identity;
}

static bool take(struct cursor *cursor, void *to, size_t words)
{
	if (words > (size_t)(cursor->end - cursor->at))
		return false;
	memcpy(to, cursor->at, words * sizeof(*cursor->at));
	cursor->at += words;
	return true;
}

static bool take_value(struct cursor *cursor, struct value *value)
{
	return take(cursor, value, value_words(0)) && value->length < VALUE_TEXT_BYTES &&
	       take(cursor, value->text, value_words(value->length) - value_words(0));
}

/* Sets all of `kept` but for its figures, its times and its thread. False if it is malformed. */
static bool take_call(struct cursor *cursor, struct told_call *told, __u64 figures[HOOK_SLOTS],
		      struct kept_call *kept)
{
	if (!take(cursor, told, sizeof(*told) / sizeof(__u64)) ||
	    told->value_count > MAX_CALL_VALUES)
		return false;
	kept->call.stack = 0;
	kept->call.is_unwound = !!(told->flags & TOLD_UNWOUND);
	kept->call.is_incomplete = !!(told->flags & TOLD_INCOMPLETE);
	memset(figures, 0, HOOK_SLOTS * sizeof(*figures));
	figures[SLOT_WALL] = figures[SLOT_CPU] = told->wall_ns;
	if ((told->flags & TOLD_WITH_STACK && !take(cursor, &kept->call.stack, 1)) ||
	    (told->flags & TOLD_WITH_FIGURES && !take(cursor, figures, HOOK_SLOTS)))
		return false;
	for (size_t i = 0; i < told->value_count; i++) {
		if (!take_value(cursor, i ? &kept->values.shown[i - 1] : &kept->values.key))
			return false;
	}
	return true;
}

static void tell_all(struct arena *arena, const struct readout_source *source, struct cursor cursor,
		     const struct identity *identity)
{
	struct batches *batches = arena->batches;
	uint64_t most = source->options->listener.most_per_second;
	struct kept_call kept = { 0 };
	struct told_call told;
	__u64 figures[HOOK_SLOTS];

	while (take_call(&cursor, &told, figures, &kept)) {
		if (most && batches->told >= most) {
			batches->missed++;
			continue;
		}
		batches->told++;
		figures_describe_call(arena, figures, identity, &kept.call);
		kept.call.has_split &= !kept.call.is_unwound;
		kept.call.started_ns = arena_monotonic_ns(arena, told.start_ns);
		kept.call.ended_ns = arena_monotonic_ns(arena, told.end_ns);
		if (told.function < source->selection->count &&
		    source->selection->functions[told.function].is_patched)
			readout_tell_call(source, told.function, &kept);
	}
}

static void drain_one(struct arena *arena, const struct readout_source *source, uint32_t index)
{
	struct hook_shared *shared = arena->shared;
	struct call_batch *batch = &shared->batches[index];
	struct batch_view *view = &arena->batches->views[index];
	uint64_t shard = READ_ONCE(shared->batch_words[index]) - 1;
	bool is_done = view->is_orphan || shard >= HOOK_SHARDS || READ_ONCE(batch->is_closed);
	uint32_t used = READ_ONCE(batch->used);

	if (used > view->read && used <= BATCH_WORDS) {
		if (!view->is_orphan && shard < HOOK_SHARDS)
			view->identity = identify(arena, index, (uint32_t)shard);
		tell_all(arena, source,
			 (struct cursor){ batch->words + view->read, batch->words + used },
			 &view->identity);
		view->read = used;
	}
	if (!is_done)
		return;
	*view = (struct batch_view){ 0 };
	memset(batch, 0, offsetof(struct call_batch, words));
	pool_free(&shared->control.batches, shared->batch_words, index);
}

/* One that is taken meanwhile waits, as its thread's one before it may have been passed over. */
static struct pending *list_pending(const struct arena *arena, size_t *count)
{
	const struct hook_shared *shared = arena->shared;
	uint64_t last = __atomic_load_n(&shared->control.last_batch, __ATOMIC_SEQ_CST);
	uint32_t used = pool_used(&shared->control.batches, HOOK_BATCHES);
	struct pending *pending = NULL;

	for (uint32_t i = 0; i < used; i++) {
		if (!READ_ONCE(shared->batch_words[i]))
			continue;
		uint64_t ticket = READ_ONCE(shared->batches[i].ticket);

		if ((ticket && ticket <= last) || arena->batches->views[i].is_orphan)
			*ARRAY_APPEND(pending, *count) = (struct pending){ ticket, i };
	}
	ADDRESS_SORT(pending, *count);
	return pending;
}

bool batches_drain(struct arena *arena, uint64_t until_ns)
{
	const struct call_listener *listener = &arena->context.options.listener;
	struct batches *batches = arena->batches;
	uint64_t now_ns = batches ? monotonic_ns() : 0;

	if (!batches || (until_ns && now_ns < batches->drained_at_ns + DRAIN_INTERVAL_NS &&
			 READ_ONCE(arena->shared->control.is_on)))
		return false;
	struct readout_source source = arena_source(arena);
	size_t count = 0, done = 0;
	struct pending *pending = list_pending(arena, &count);

	if (now_ns / NS_PER_SECOND != batches->second)
		batches->told = 0;
	batches->second = now_ns / NS_PER_SECOND;
	/* Those with nothing new come first again and again, and must not use up the time. */
	for (bool has_time = true; has_time && done < count; done++) {
		uint64_t seen = batches->told + batches->missed;

		drain_one(arena, &source, pending[done].index);
		has_time = !until_ns || seen == batches->told + batches->missed ||
			   monotonic_ns() < until_ns;
	}
	free(pending);
	batches->missed += __atomic_exchange_n(&arena->shared->control.untold, 0, __ATOMIC_RELAXED);
	if (batches->missed)
		listener->miss(listener->context, batches->missed);
	batches->missed = 0;
	batches->drained_at_ns = done < count ? 0 : now_ns;
	return done < count;
}

void batches_adopt(struct arena *arena, const bool *ended)
{
	const struct hook_shared *shared = arena->shared;
	uint32_t used = arena->batches ? pool_used(&shared->control.batches, HOOK_BATCHES) : 0;

	for (uint32_t i = 0; i < used; i++) {
		struct batch_view *view = &arena->batches->views[i];
		uint64_t shard = READ_ONCE(shared->batch_words[i]) - 1;

		if (view->is_orphan || shard >= HOOK_SHARDS || !ended[shard])
			continue;
		view->identity = identify(arena, i, (uint32_t)shard);
		view->is_orphan = true;
	}
}

void batches_close(struct arena *arena)
{
	free(arena->batches);
}
