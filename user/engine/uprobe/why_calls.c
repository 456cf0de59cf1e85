#include "engine/uprobe/why_calls.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

/* A dump may ask for a call that others have displaced since it read the kernel's table. */
#define SPARE_RANKS 16
#define MAX_AWAITING 1024
/* In happenings; a call by itself counts as some. */
#define MAX_UNTOLD_WEIGHT (1 << 19)
#define CALL_WEIGHT 4

struct ranking {
	struct key key;
	struct explained_call **calls;
	size_t count;
};

static struct key key_of(uint32_t function, uint32_t tid, uint64_t started_ns)
{
	return (struct key){ started_ns, (uint64_t)function << 32 | tid };
}

struct explained_call *explained_find(const struct explained_calls *calls, uint32_t function,
				      uint32_t tid, uint64_t started_ns)
{
	return map_find(&calls->by_start, key_of(function, tid, started_ns));
}

static size_t weight_of(const struct explained_call *call)
{
	return CALL_WEIGHT + call->sums.count + call->waits.count + call->callee_count;
}

static void free_if_unwanted(struct explained_calls *calls, struct explained_call *call)
{
	if (call->is_ranked || call->is_untold)
		return;
	happenings_free(calls->histories->traces, &call->sums);
	traces_release(calls->histories->traces, call->callers);
	free(call->callees);
	map_remove(&calls->by_start, call);
}

void explained_note_told(struct explained_calls *calls, struct explained_call *call)
{
	if (!call->is_untold)
		return;
	calls->untold_weight -= weight_of(call);
	call->is_untold = false;
	happenings_free(calls->histories->traces, &call->waits);
	free_if_unwanted(calls, call);
}

/* Some are never asked for, since their other record was dropped. The older half goes. */
static void give_up_telling(struct explained_calls *calls, uint64_t now_ns)
{
	uint64_t oldest_ns = now_ns;

	for (size_t i = 0; i < calls->by_start.count; i++) {
		const struct explained_call *call = calls->by_start.items[i];

		if (call->is_untold && call->sent_ns < oldest_ns)
			oldest_ns = call->sent_ns;
	}
	for (size_t i = calls->by_start.count; i--;) {
		struct explained_call *call = calls->by_start.items[i];

		if (call->sent_ns <= oldest_ns + (now_ns - oldest_ns) / 2)
			explained_note_told(calls, call);
	}
}

static void unrank(struct explained_calls *calls, struct explained_call *call)
{
	call->is_ranked = false;
	free_if_unwanted(calls, call);
}

static void rank(struct explained_calls *calls, const struct why_record *record,
		 struct explained_call *call)
{
	struct key key = { record->function, record->end.epoch };
	struct ranking *ranking = map_find_or_add(&calls->rankings, key, sizeof(*ranking));
	size_t lowest = 0;

	if (calls->awaiting_count == MAX_AWAITING) {
		calls->awaiting_count /= 2;
		memmove(calls->awaiting, calls->awaiting + calls->awaiting_count,
			calls->awaiting_count * sizeof(*calls->awaiting));
	}
	*ARRAY_APPEND(calls->awaiting, calls->awaiting_count) = call->key;
	*ARRAY_APPEND(ranking->calls, ranking->count) = call;
	if (ranking->count <= calls->slowest + SPARE_RANKS)
		return;
	for (size_t i = 1; i < ranking->count; i++) {
		if (ranking->calls[i]->wall_ns < ranking->calls[lowest]->wall_ns)
			lowest = i;
	}
	unrank(calls, ranking->calls[lowest]);
	ranking->calls[lowest] = ranking->calls[--ranking->count];
}

static void collect(struct explained_calls *calls, const struct why_inside *inside,
		    struct explained_call *call)
{
	const struct why_record *record = &inside->record;
	struct happenings all = { 0 };

	histories_copy(calls->histories, record->history, record->started_ns, record->time_ns,
		       &all);
	for (size_t i = 0; call->is_untold && i < all.count; i++) {
		const struct happening *wait = &all.items[i];

		if (wait->reason == RUNNING || wait->count != 1 || !wait->trace ||
		    wait->ns < calls->long_wait_ns)
			continue;
		*ARRAY_APPEND(call->waits.items, call->waits.count) = *wait;
		traces_use(wait->trace);
	}
	for (uint32_t reason = 0; reason < WAIT_REASONS; reason++) {
		const struct why_sum *sum = &inside->short_waits[reason];

		if (sum->count)
			*ARRAY_APPEND(all.items, all.count) = (struct happening){
				.ns = sum->ns, .count = sum->count, .reason = reason
			};
	}
	happenings_sum(calls->histories->traces, &all);
	/* The sums may be far fewer, and are kept for long. */
	for (size_t i = 0; i < all.count; i++)
		*ARRAY_APPEND(call->sums.items, call->sums.count) = all.items[i];
	free(all.items);
}

void explained_add(struct explained_calls *calls, const struct why_inside *inside, size_t size)
{
	const struct why_record *record = &inside->record;
	struct key key = key_of(record->function, record->tid, record->started_ns);

	if (size < offsetof(struct why_inside, callees) || map_find(&calls->by_start, key) ||
	    (!record->is_ranked && !calls->has_listener))
		return;
	if (calls->untold_weight > MAX_UNTOLD_WEIGHT)
		give_up_telling(calls, record->time_ns);
	struct explained_call *call = map_add(&calls->by_start, key, sizeof(*call));
	size_t callee_count =
		(size - offsetof(struct why_inside, callees)) / sizeof(*call->callees);

	call->wall_ns = record->end.wall_ns;
	call->sent_ns = record->time_ns;
	call->tid = record->tid;
	call->is_ranked = record->is_ranked;
	call->is_untold = calls->has_listener;
	call->other_callees = inside->other_callees;
	for (size_t i = 0; i < callee_count; i++)
		*ARRAY_APPEND(call->callees, call->callee_count) = inside->callees[i];
	collect(calls, inside, call);
	calls->untold_weight += call->is_untold ? weight_of(call) : 0;
	if (call->is_ranked)
		rank(calls, record, call);
}

void explained_set_callers(struct explained_calls *calls, const struct why_record *record,
			   struct stack_trace *callers)
{
	size_t left = 0;

	for (size_t i = 0; i < calls->awaiting_count; i++) {
		struct explained_call *call = map_find(&calls->by_start, calls->awaiting[i]);

		if (call && call->tid != record->tid)
			calls->awaiting[left++] = calls->awaiting[i];
		else if (call && call->sent_ns >= record->started_ns && !call->callers)
			call->callers = traces_use(callers);
	}
	calls->awaiting_count = left;
}

void explained_reset(struct explained_calls *calls)
{
	for (size_t i = 0; i < calls->rankings.count; i++) {
		struct ranking *ranking = calls->rankings.items[i];

		for (size_t at = 0; at < ranking->count; at++)
			unrank(calls, ranking->calls[at]);
		free(ranking->calls);
	}
	map_free(&calls->rankings);
	calls->rankings = (struct map){ 0 };
}

void explained_free(struct explained_calls *calls)
{
	explained_reset(calls);
	while (calls->by_start.count)
		explained_note_told(calls, calls->by_start.items[0]);
	map_free(&calls->by_start);
	free(calls->awaiting);
}
