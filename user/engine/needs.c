#include "engine/needs.h"

#include <stdlib.h>

#include "code/body.h"
#include "core/alloc.h"

#define ROLES_OF_REGIONS (ROLE_REGION_BEGIN | ROLE_REGION_END | ROLE_SPAN_USDT)

/* The probes of one body, or the no-ops of one region or span. */
struct part {
	struct key key;
	const struct body *body;
	uint32_t *probes;
	size_t count;
	uint32_t listed_for; /* 1 + the function that was last found to need it */
};

static struct part *part_for(struct map *parts, const struct body *body, uint32_t region)
{
	struct key key = { (uintptr_t)body, region };
	struct part *part = map_find_or_add(parts, key, sizeof(*part));

	part->body = body;
	return part;
}

/* NULL for a probe that serves all functions. */
static struct part *part_of(struct map *parts, const struct probe_use *use)
{
	if (use->body)
		return part_for(parts, use->body, NO_FUNCTION);
	return use->roles & ROLES_OF_REGIONS &&
			       !(use->roles & ~(ROLES_OF_REGIONS | ROLE_GO | ROLE_OCAML))
		       ? part_for(parts, NULL, use->function)
		       : NULL;
}

/* The function's list holds its entries so far. An IFUNC has several. */
static void list_needs(struct map *parts, struct meter *meter, const struct probe_use *uses,
		       uint32_t id)
{
	struct meter_function *function = &meter->functions[id];
	struct part **pending = NULL;
	size_t count = 0;

	for (size_t i = 0; i < function->probe_count; i++)
		*ARRAY_APPEND(pending, count) = part_of(parts, &uses[function->probes[i]]);
	function->probe_count = 0;
	for (size_t i = 0; i < count; i++) {
		struct part *part = pending[i];

		if (!part || part->listed_for == id + 1)
			continue;
		part->listed_for = id + 1;
		for (size_t j = 0; j < part->count; j++)
			*ARRAY_APPEND(function->probes, function->probe_count) = part->probes[j];
		for (size_t j = 0; part->body && j < part->body->tail_callee_count; j++)
			*ARRAY_APPEND(pending, count) =
				part_for(parts, part->body->tail_callees[j], NO_FUNCTION);
	}
	free(pending);
}

void needs_grow(struct meter *meter, size_t probe_count, const struct selection *selection)
{
	while (meter->probe_count < probe_count)
		ARRAY_APPEND(meter->probes, meter->probe_count)->entered = NO_FUNCTION;
	for (size_t id = meter->function_count; id < selection->count; id++)
		ARRAY_APPEND(meter->functions, meter->function_count)->is_named =
			!selection->selected[id].chosen_at_ns;
}

void needs_add(struct meter *meter, uint32_t function, uint32_t probe)
{
	struct meter_function *needs = &meter->functions[function];

	for (size_t i = 0; i < needs->probe_count; i++) {
		if (needs->probes[i] == probe)
			return;
	}
	*ARRAY_APPEND(needs->probes, needs->probe_count) = probe;
}

void needs_find(struct meter *meter, const struct probe_use *uses)
{
	struct map parts = { 0 };

	for (size_t id = 0; id < meter->function_count; id++)
		meter->functions[id].probe_count = 0;
	for (uint32_t i = 0; i < meter->probe_count; i++) {
		const struct probe_use *use = &uses[i];
		bool is_listed =
			use->roles && !is_only_return_site(&(struct site){ .roles = use->roles });
		struct part *part = is_listed ? part_of(&parts, use) : NULL;

		meter->probes[i].is_common = is_listed && !part;
		if (part)
			*ARRAY_APPEND(part->probes, part->count) = i;
		for (size_t j = 0; j < use->point_count; j++) {
			if (!use->points[j].is_end)
				meter->probes[i].entered = use->points[j].function;
			needs_add(meter, use->points[j].function, i);
		}
		if (use->roles & ROLES_THAT_CALL) {
			meter->probes[i].entered = use->function;
			needs_add(meter, use->function, i);
		}
	}
	for (uint32_t id = 0; id < meter->function_count; id++)
		list_needs(&parts, meter, uses, id);
	for (size_t i = 0; i < parts.count; i++)
		free(((struct part *)parts.items[i])->probes);
	map_free(&parts);
}

/* Lists the function and the spans that begin at a probe, and returns how many there are. */
static size_t list_begun(const struct probe_use *use, uint32_t *begun)
{
	size_t count = 0;

	if (use->roles & ROLES_THAT_CALL)
		begun[count++] = use->function;
	for (size_t i = 0; i < use->point_count; i++) {
		if (!use->points[i].is_end)
			begun[count++] = use->points[i].function;
	}
	return count;
}

void needs_mark_steady(struct meter *meter, const struct probe_use *uses,
		       const struct throttling *throttling)
{
	bool needs_common = false;

	for (size_t i = 0; i < meter->probe_count; i++)
		meter->probes[i].is_steady = false;
	for (uint32_t id = 0; id < meter->function_count; id++) {
		struct meter_function *function = &meter->functions[id];

		function->is_throttled = false;
		for (size_t i = 0; !throttle_of(throttling, id) && i < function->probe_count; i++)
			needs_common = meter->probes[function->probes[i]].is_steady = true;
	}
	for (size_t i = 0; i < meter->probe_count; i++) {
		struct meter_probe *probe = &meter->probes[i];
		uint32_t begun[MAX_SITE_POINTS + 1];
		size_t count = list_begun(&uses[i], begun);

		probe->is_steady |= probe->is_common && needs_common;
		for (size_t j = 0; j < count; j++)
			probe->is_steady |= throttle_of(throttling, begun[j]) != THROTTLE_ALL;
		for (size_t j = 0; j < count; j++)
			meter->functions[begun[j]].is_throttled |= !probe->is_steady;
	}
}

bool needs_are_all_throttled(const struct meter *meter, const struct throttling *throttling)
{
	for (uint32_t id = 0; id < meter->function_count; id++) {
		if (!throttle_of(throttling, id) && meter->functions[id].probe_count)
			return false;
	}
	return true;
}

void throttling_copy(struct throttling *to, const struct throttling *from)
{
	to->duty = from->duty;
	to->count = 0;
	for (size_t id = 0; id < from->count; id++)
		*ARRAY_APPEND(to->functions, to->count) = from->functions[id];
}
