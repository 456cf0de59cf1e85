#include "policy/costs.h"

#include <stdlib.h>

#include "core/alloc.h"

struct ranked {
	double cost_ns;
	size_t id;
};

static void mark_spared(struct costs *costs, const struct meter *meter)
{
	for (size_t id = 0; costs->spares_named && id < meter->function_count; id++) {
		const struct meter_function *function = &meter->functions[id];

		for (size_t i = 0; function->is_named && i < function->probe_count; i++)
			costs->shared.is_spared = costs->probes[function->probes[i]].is_spared =
				true;
	}
}

static void take(struct costs *costs, struct probe_cost *cost, const struct meter_probe *probe,
		 double fading)
{
	double new_ns = probe->cost_ns - cost->total_ns;

	cost->is_spared |= probe->is_common && costs->shared.is_spared;
	cost->recent_ns = cost->recent_ns * fading + new_ns;
	cost->total_ns = probe->cost_ns;
	costs->has_steady |= probe->is_steady;
	if (cost->is_spared) {
		costs->spared_ns += new_ns;
		return;
	}
	costs->steady_ns += probe->is_steady ? cost->recent_ns : 0;
	costs->common_ns += probe->is_common ? cost->recent_ns : 0;
}

void costs_read(struct costs *costs, const struct meter *meter, double fading)
{
	while (costs->count < meter->probe_count)
		*ARRAY_APPEND(costs->probes, costs->count) = (struct probe_cost){ 0 };
	mark_spared(costs, meter);
	costs->common_ns = costs->steady_ns = costs->spared_ns = 0;
	costs->has_steady = false;
	for (size_t i = 0; i < costs->count; i++)
		take(costs, &costs->probes[i], &meter->probes[i], fading);
	take(costs, &costs->shared,
	     &(struct meter_probe){ meter->shared_ns + meter->unmetered_ns, NO_FUNCTION, true,
				    costs->has_steady },
	     fading);
}

void costs_forget_throttled(struct costs *costs, const struct meter *meter)
{
	for (size_t i = 0; i < costs->count; i++) {
		if (!meter->probes[i].is_steady)
			costs->probes[i].recent_ns = 0;
	}
	if (!costs->has_steady)
		costs->shared.recent_ns = 0;
}

static double unpaid_ns(const struct costs *costs, const struct meter_function *function,
			double common_ns)
{
	double cost_ns = function->probe_count ? common_ns : 0;

	for (size_t i = 0; i < function->probe_count; i++) {
		const struct probe_cost *cost = &costs->probes[function->probes[i]];

		cost_ns += cost->is_paid || cost->is_spared ? 0 : cost->recent_ns;
	}
	return cost_ns;
}

double costs_of(const struct costs *costs, const struct meter *meter, size_t id)
{
	return unpaid_ns(costs, &meter->functions[id], costs->common_ns);
}

uint32_t costs_highest(const struct costs *costs, const struct meter *meter)
{
	uint32_t highest = NO_FUNCTION;
	double most_ns = costs->shared.recent_ns;

	for (uint32_t id = 0; id < meter->function_count; id++) {
		double cost_ns = 0;

		/* Tail callers need its probes too, so its own entry counts twice. */
		for (size_t i = 0; i < meter->functions[id].probe_count; i++) {
			uint32_t probe = meter->functions[id].probes[i];

			cost_ns += costs->probes[probe].recent_ns *
				   (meter->probes[probe].entered == id ? 2 : 1);
		}
		if (cost_ns > most_ns) {
			most_ns = cost_ns;
			highest = id;
		}
	}
	return highest;
}

static int compare_ranked(const void *left, const void *right)
{
	const struct ranked *a = left, *b = right;

	return (a->cost_ns > b->cost_ns) - (a->cost_ns < b->cost_ns);
}

/* Returns what is left of the allowance. */
static double keep_cheap_functions(struct costs *costs, const struct meter *meter,
				   double allowance_ns, enum throttle *functions)
{
	struct ranked *order = alloc_zeroed(meter->function_count, sizeof(*order));
	double common_ns = costs->common_ns;

	for (size_t id = 0; id < meter->function_count; id++)
		order[id] = (struct ranked){ costs_of(costs, meter, id), id };
	qsort(order, meter->function_count, sizeof(*order), compare_ranked);
	for (const struct ranked *at = order; at < order + meter->function_count; at++) {
		const struct meter_function *function = &meter->functions[at->id];
		double cost_ns = unpaid_ns(costs, function, common_ns);

		if (functions[at->id] || cost_ns > allowance_ns) {
			functions[at->id] = THROTTLE_ALL;
			continue;
		}
		allowance_ns -= cost_ns;
		for (size_t i = 0; i < function->probe_count; i++) {
			costs->probes[function->probes[i]].is_paid = true;
			common_ns = 0;
		}
	}
	for (size_t i = 0; i < costs->count; i++)
		costs->probes[i].is_paid = false;
	free(order);
	/* An entry that stays in keeps the shared costs going. */
	return allowance_ns - (common_ns ? costs->shared.recent_ns : 0);
}

/*
 * Rare calls follow the clock as often as the thread's progress, so scaling them is a guess, and
 * counting them is cheap. What an entry costs that has been out is not known.
 */
static void keep_cheap_entries(const struct costs *costs, const struct meter *meter,
			       double allowance_ns, enum throttle *functions)
{
	struct ranked *order = alloc_zeroed(meter->function_count, sizeof(*order));

	for (size_t id = 0; id < meter->function_count; id++)
		order[id].id = id;
	for (size_t i = 0; i < costs->count; i++) {
		if (meter->probes[i].entered != NO_FUNCTION)
			order[meter->probes[i].entered].cost_ns += costs->probes[i].recent_ns;
	}
	qsort(order, meter->function_count, sizeof(*order), compare_ranked);
	for (const struct ranked *at = order; at < order + meter->function_count; at++) {
		if (functions[at->id] && !meter->functions[at->id].is_throttled &&
		    at->cost_ns <= allowance_ns) {
			functions[at->id] = THROTTLE_EXITS;
			allowance_ns -= at->cost_ns;
		}
	}
	free(order);
}

void costs_throttle(struct costs *costs, const struct meter *meter, double allowance_ns,
		    enum throttle *functions)
{
	allowance_ns = keep_cheap_functions(costs, meter, allowance_ns, functions);
	keep_cheap_entries(costs, meter, allowance_ns / 2, functions);
}

void costs_free(struct costs *costs)
{
	free(costs->probes);
}
