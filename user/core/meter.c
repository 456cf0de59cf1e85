#include "core/meter.h"

#include <stdlib.h>

#include "core/alloc.h"

/* The parts' probes take turns, so that an index stays when one part gets more. */
static void add_part(struct meter *whole, const struct meter *part, size_t turn, size_t turns)
{
	for (size_t group = 0; group < METER_GROUPS; group++) {
		whole->group_ns[group] += part->group_ns[group];
		whole->last_tids[group] = whole->last_tids[group] ?: part->last_tids[group];
	}
	whole->ungrouped_ns += part->ungrouped_ns;
	whole->shared_ns += part->shared_ns;
	/* Each part bounds it by the same children's CPU time. */
	if (part->unmetered_ns > whole->unmetered_ns)
		whole->unmetered_ns = part->unmetered_ns;
	if (part->trap_ns > whole->trap_ns)
		whole->trap_ns = part->trap_ns;
	whole->is_settled &= part->is_settled;
	while (whole->probe_count < part->probe_count * turns)
		ARRAY_APPEND(whole->probes, whole->probe_count)->entered = NO_FUNCTION;
	for (size_t i = 0; i < part->probe_count; i++)
		whole->probes[i * turns + turn] = part->probes[i];
	for (size_t id = 0; id < part->function_count; id++) {
		const struct meter_function *from = &part->functions[id];
		struct meter_function *to =
			id < whole->function_count
				? &whole->functions[id]
				: ARRAY_APPEND(whole->functions, whole->function_count);

		for (size_t group = 0; group < METER_GROUPS; group++)
			to->hits[group] += from->hits[group];
		to->counted_hits += from->counted_hits;
		to->is_named = from->is_named;
		to->is_throttled |= from->is_throttled;
		for (size_t i = 0; i < from->probe_count; i++)
			*ARRAY_APPEND(to->probes, to->probe_count) =
				(uint32_t)(from->probes[i] * turns + turn);
	}
}

void meter_join(struct meter *whole, const struct meter *const *parts, size_t count)
{
	for (size_t id = 0; id < whole->function_count; id++)
		whole->functions[id] =
			(struct meter_function){ .probes = whole->functions[id].probes };
	*whole = (struct meter){ .is_settled = true,
				 .probes = whole->probes,
				 .probe_count = whole->probe_count,
				 .functions = whole->functions,
				 .function_count = whole->function_count };
	for (size_t i = 0; i < count; i++)
		add_part(whole, parts[i], i, count);
}

void meter_free(struct meter *meter)
{
	for (size_t id = 0; id < meter->function_count; id++)
		free(meter->functions[id].probes);
	free(meter->functions);
	free(meter->probes);
}
