/*
 * Which probes a function needs: those of its own body, of every body that it can end in by a tail
 * call, and those that serve all functions, such as the probes on stack switches.
 */
#include "engine/uprobe/state.h"

#include <stdlib.h>

#include "code/body.h"
#include "core/alloc.h"

#define ROLES_OF_REGIONS (ROLE_REGION_BEGIN | ROLE_REGION_END)
#define KEPT UINT32_MAX

/* Probes that are needed together. */
struct part {
	const struct body *body; /* NULL for a region's, and for the common part */
	uint32_t region;         /* else NO_FUNCTION */
	uint32_t mark;
	double cost_ns;
};

/* A function's way into a part. An IFUNC has several. */
struct way {
	uint32_t function;
	struct probe *probe;
};

struct needs {
	const struct collector *collector;
	struct part *parts; /* sorted */
	size_t count;
	struct way *ways; /* by function */
	size_t way_count;
	uint32_t last_mark;
};

static struct part key_of(const struct collector *collector, const struct probe *probe)
{
	bool is_region = !probe->body && probe->roles & ROLES_OF_REGIONS &&
			 !(probe->roles & ~(ROLES_OF_REGIONS | ROLE_GO));

	return (struct part){ .body = probe->body,
			      .region = is_region ? collector->sites[probe->index].function
						  : NO_FUNCTION };
}

static int compare_parts(const void *left, const void *right)
{
	const struct part *a = left, *b = right;

	if (a->body != b->body)
		return (uintptr_t)a->body < (uintptr_t)b->body ? -1 : 1;
	return (a->region > b->region) - (a->region < b->region);
}

static int compare_ways(const void *left, const void *right)
{
	const struct way *a = left, *b = right;

	return (a->function > b->function) - (a->function < b->function);
}

static struct part *find_part(const struct needs *needs, struct part key)
{
	return bsearch(&key, needs->parts, needs->count, sizeof(key), compare_parts);
}

static double cost_so_far_ns(const struct collector *collector, const struct probe *probe)
{
	uint64_t hits = 0;

	for (uint32_t group = 0; group < THREAD_GROUPS; group++)
		hits += probe_hits(collector, probe, group);
	return (double)hits * probe_price_ns(collector, probe);
}

/* A body without probes still leads on to its tail callees, so it needs a part to be marked in. */
static void add_callees(struct needs *needs)
{
	for (size_t sorted = 0; sorted < needs->count;) {
		size_t kept = 0;

		qsort(needs->parts, needs->count, sizeof(struct part), compare_parts);
		for (size_t i = 1; i < needs->count; i++) {
			if (compare_parts(&needs->parts[kept], &needs->parts[i]))
				needs->parts[++kept] = needs->parts[i];
			else
				needs->parts[kept].cost_ns += needs->parts[i].cost_ns;
		}
		needs->count = sorted = kept + 1;
		for (size_t i = 0; i < sorted; i++) {
			const struct body *body = needs->parts[i].body;

			for (size_t j = 0; body && j < body->tail_callee_count; j++) {
				struct part key = { body->tail_callees[j], NO_FUNCTION, 0, 0 };

				if (!bsearch(&key, needs->parts, sorted, sizeof(key),
					     compare_parts))
					*ARRAY_APPEND(needs->parts, needs->count) = key;
			}
		}
	}
}

static struct needs needs_make(const struct collector *collector, bool by_heat)
{
	struct needs needs = { .collector = collector };
	struct probe_cursor cursor = { 0 };

	ARRAY_APPEND(needs.parts, needs.count)->region = NO_FUNCTION;
	for (struct probe *probe; (probe = probes_next(&collector->probes, &cursor));) {
		struct part part = key_of(collector, probe);

		if (!probe->roles)
			continue;
		part.cost_ns = by_heat ? probe->heat_ns : cost_so_far_ns(collector, probe);
		*ARRAY_APPEND(needs.parts, needs.count) = part;
		if (probe->roles & ROLES_THAT_CALL)
			*ARRAY_APPEND(needs.ways, needs.way_count) =
				(struct way){ probe->entered, probe };
	}
	add_callees(&needs);
	if (needs.way_count)
		qsort(needs.ways, needs.way_count, sizeof(struct way), compare_ways);
	return needs;
}

static void needs_free(struct needs *needs)
{
	free(needs->parts);
	free(needs->ways);
}

/* Marks what the function needs, and returns the cost of what was not KEPT before. */
static double mark_needs(struct needs *needs, uint32_t function, uint32_t mark)
{
	const struct way *end = needs->ways + needs->way_count, key = { function, NULL };
	const struct way *way = needs->way_count ? bsearch(&key, needs->ways, needs->way_count,
							   sizeof(key), compare_ways)
						 : NULL;
	struct part *pending = NULL;
	size_t count = 0;
	double cost_ns = 0;

	if (!way)
		return 0;
	while (way > needs->ways && way[-1].function == function)
		way--;
	for (; way < end && way->function == function; way++)
		*ARRAY_APPEND(pending, count) = key_of(needs->collector, way->probe);
	ARRAY_APPEND(pending, count)->region = NO_FUNCTION;
	for (size_t i = 0; i < count; i++) {
		struct part *part = find_part(needs, pending[i]);

		if (part->mark == KEPT || part->mark == mark)
			continue;
		part->mark = mark;
		cost_ns += part->cost_ns;
		for (size_t j = 0; part->body && j < part->body->tail_callee_count; j++)
			*ARRAY_APPEND(pending, count) =
				(struct part){ part->body->tail_callees[j], NO_FUNCTION, 0, 0 };
	}
	free(pending);
	return cost_ns;
}

static double added_cost_ns(struct needs *needs, uint32_t function)
{
	return mark_needs(needs, function, ++needs->last_mark);
}

double collector_cost_ns(const struct collector *collector, uint32_t function)
{
	struct needs needs = needs_make(collector, false);
	double cost_ns = added_cost_ns(&needs, function);

	needs_free(&needs);
	return cost_ns;
}

void collector_heats(const struct collector *collector, double *heats_ns, size_t count)
{
	struct needs needs = needs_make(collector, true);

	for (uint32_t id = 0; id < count; id++)
		heats_ns[id] = added_cost_ns(&needs, id);
	needs_free(&needs);
}

static int compare_heats(const void *left, const void *right, void *heats_ns)
{
	double a = ((const double *)heats_ns)[*(const uint32_t *)left];
	double b = ((const double *)heats_ns)[*(const uint32_t *)right];

	return (a > b) - (a < b);
}

static int compare_entry_heats(const void *left, const void *right)
{
	double a = ((const struct way *)left)->probe->heat_ns;
	double b = ((const struct way *)right)->probe->heat_ns;

	return (a > b) - (a < b);
}

/*
 * Rare calls follow the clock as often as the thread's progress, so scaling them is a guess, and
 * counting them is cheap. The heat of a probe that has rested says nothing of what it would cost.
 */
static void keep_cheap_entries(struct needs *needs, double allowance_ns, const bool *is_hot,
			       size_t count)
{
	if (needs->way_count)
		qsort(needs->ways, needs->way_count, sizeof(struct way), compare_entry_heats);
	for (size_t i = 0; i < needs->way_count; i++) {
		struct probe *probe = needs->ways[i].probe;

		probe->stays_to_count = probe->entered < count && is_hot[probe->entered] &&
					probe->shift == FULL_TIME && probe->heat_ns <= allowance_ns;
		allowance_ns -= probe->stays_to_count ? probe->heat_ns : 0;
	}
}

void collector_find_hot(struct collector *collector, double allowance_ns, bool *is_hot,
			size_t count)
{
	struct needs needs = needs_make(collector, true);
	double *heats_ns = alloc_zeroed(count, sizeof(*heats_ns));
	uint32_t *order = alloc_zeroed(count, sizeof(*order));

	for (uint32_t id = 0; id < count; id++) {
		order[id] = id;
		heats_ns[id] = added_cost_ns(&needs, id);
	}
	qsort_r(order, count, sizeof(*order), compare_heats, heats_ns);
	for (size_t i = 0; i < count; i++) {
		if (!is_hot[order[i]] && added_cost_ns(&needs, order[i]) <= allowance_ns)
			allowance_ns -= mark_needs(&needs, order[i], KEPT);
		else
			is_hot[order[i]] = true;
	}
	keep_cheap_entries(&needs, allowance_ns / 2, is_hot, count);
	free(order);
	free(heats_ns);
	needs_free(&needs);
}

bool probes_assign_shifts(struct collector *collector)
{
	const struct probes *probes = &collector->probes;
	struct probe_cursor cursor = { 0 };
	bool has_changed = false;

	if (!probes->function_count)
		return false;
	struct needs needs = needs_make(collector, true);
	for (size_t i = 0; i < needs.way_count; i++) {
		uint32_t function = needs.ways[i].function;

		if (function >= probes->function_count || !probes->is_hot[function])
			mark_needs(&needs, function, KEPT);
	}
	for (struct probe *probe; (probe = probes_next(probes, &cursor));) {
		if (!probe->roles)
			continue;
		enum shift shift = probe->roles & ROLES_THAT_CALL && probe->entered == probes->pacer
					   ? PART_TIME_PACER
					   : PART_TIME_OTHERS;
		bool is_needed = find_part(&needs, key_of(collector, probe))->mark == KEPT;
		probe->stays_to_count &= !is_needed;
		if (is_needed || probe->stays_to_count)
			shift = FULL_TIME;
		bool stays_part_time = shift != FULL_TIME && probe->shift != FULL_TIME;
		has_changed |= shift != probe->shift &&
			       (stays_part_time ? probe->is_attached : probe->was_attached);
		probe->shift = shift;
	}
	needs_free(&needs);
	return has_changed;
}
