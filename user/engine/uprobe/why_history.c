#include "engine/uprobe/why_history.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"

#define MAX_HAPPENINGS ((size_t)1 << 18)

struct history {
	struct key key;
	struct happenings happenings;
	size_t sum_count; /* the first are sums, in no order; the others are as they arrived */
};

static int compare(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int compare_kinds(const void *left, const void *right)
{
	const struct happening *a = left, *b = right;

	return compare(a->reason, b->reason) ?: compare((uintptr_t)a->trace, (uintptr_t)b->trace);
}

static int compare_longest_first(const void *left, const void *right)
{
	const struct happening *a = left, *b = right;

	return compare(b->ns, a->ns) ?: compare(a->started_ns, b->started_ns);
}

void happenings_sum(struct traces *traces, struct happenings *happenings)
{
	struct happening *items = happenings->items;
	size_t count = 0;

	if (!happenings->count)
		return;
	qsort(items, happenings->count, sizeof(*items), compare_kinds);
	for (size_t i = 0; i < happenings->count; i++) {
		if (!count || compare_kinds(&items[count - 1], &items[i])) {
			items[count++] = items[i];
			continue;
		}
		struct happening *sum = &items[count - 1];

		sum->started_ns = MIN(sum->started_ns, items[i].started_ns);
		sum->ended_ns = MAX(sum->ended_ns, items[i].ended_ns);
		sum->ns += items[i].ns;
		sum->count += items[i].count;
		traces_release(traces, items[i].trace);
	}
	happenings->count = count;
	qsort(items, count, sizeof(*items), compare_longest_first);
}

void happenings_free(struct traces *traces, struct happenings *happenings)
{
	for (size_t i = 0; i < happenings->count; i++)
		traces_release(traces, happenings->items[i].trace);
	free(happenings->items);
	*happenings = (struct happenings){ 0 };
}

static void remove_history(struct histories *histories, struct history *history)
{
	histories->count -= history->happenings.count;
	happenings_free(histories->traces, &history->happenings);
	map_remove(&histories->by_id, history);
}

/* Sums the older half, and with `drops`, keeps only the longer half of those sums. */
static void shorten(struct histories *histories, struct history *history, bool drops)
{
	struct happenings *all = &history->happenings, kept = { 0 };
	size_t half = (all->count + 1) / 2;
	struct happenings older = { all->items, half };

	happenings_sum(histories->traces, &older);
	for (size_t i = 0; i < all->count; i++) {
		if (i >= half || i < (drops ? older.count / 2 : older.count))
			*ARRAY_APPEND(kept.items, kept.count) = all->items[i];
		else if (i < older.count)
			traces_release(histories->traces, all->items[i].trace);
	}
	histories->count -= all->count - kept.count;
	history->sum_count = MAX(history->sum_count, half) - (all->count - kept.count);
	free(all->items);
	*all = kept;
	if (!kept.count)
		remove_history(histories, history);
}

static void make_room(struct histories *histories)
{
	for (bool drops = false; histories->count > MAX_HAPPENINGS / 4 * 3; drops = true) {
		histories->has_forgotten |= drops;
		for (size_t i = histories->by_id.count; i--;)
			shorten(histories, histories->by_id.items[i], drops);
	}
}

void histories_add(struct histories *histories, uint64_t id, struct happening happening)
{
	struct key key = { id, 0 };

	if (histories->count >= MAX_HAPPENINGS)
		make_room(histories);
	struct history *history = map_find_or_add(&histories->by_id, key, sizeof(*history));

	*ARRAY_APPEND(history->happenings.items, history->happenings.count) = happening;
	histories->count++;
}

void histories_copy(const struct histories *histories, uint64_t id, uint64_t from_ns,
		    uint64_t until_ns, struct happenings *copies)
{
	const struct history *history = map_find(&histories->by_id, (struct key){ id, 0 });

	if (!history)
		return;
	const struct happening *items = history->happenings.items;
	size_t count = history->happenings.count, first = count;

	while (first > history->sum_count && items[first - 1].arrived_ns >= from_ns)
		first--;
	for (size_t i = first > history->sum_count ? first : 0; i < count; i++) {
		if (items[i].started_ns < from_ns || items[i].ended_ns > until_ns)
			continue;
		*ARRAY_APPEND(copies->items, copies->count) = items[i];
		traces_use(items[i].trace);
	}
}

void histories_forget(struct histories *histories, uint64_t id)
{
	struct history *history = map_find(&histories->by_id, (struct key){ id, 0 });

	if (history)
		remove_history(histories, history);
}

void histories_free(struct histories *histories)
{
	while (histories->by_id.count)
		remove_history(histories, histories->by_id.items[0]);
	map_free(&histories->by_id);
}
