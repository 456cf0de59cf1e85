/*
 * Which probes a function needs: those of its own body, of every body that it can end in by a tail
 * call, its return sites, and those that serve all functions, such as the probes on stack switches.
 */
#include "engine/uprobe/probes.h"

#include <stdlib.h>

#include "code/body.h"
#include "core/alloc.h"

#define ROLES_OF_REGIONS (ROLE_REGION_BEGIN | ROLE_REGION_END)

/* The probes of one body, or of one region. */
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
	struct part *part = map_find(parts, key) ?: map_add(parts, key, sizeof(*part));

	part->body = body;
	return part;
}

/* NULL for a probe that serves all functions. */
static struct part *part_of(struct map *parts, const struct uprobes *uprobes,
			    const struct probe *probe)
{
	if (probe->body)
		return part_for(parts, probe->body, NO_FUNCTION);
	return probe->roles & ROLES_OF_REGIONS &&
			       !(probe->roles & ~(ROLES_OF_REGIONS | ROLE_GO | ROLE_OCAML))
		       ? part_for(parts, NULL, uprobes->sites[probe->site].function)
		       : NULL;
}

/* The function's list holds its entries so far. An IFUNC has several. */
static void list_needs(struct map *parts, struct uprobes *uprobes, uint32_t id)
{
	struct meter_function *function = &uprobes->meter.functions[id];
	struct part **pending = NULL;
	size_t count = 0;

	for (size_t i = 0; i < function->probe_count; i++)
		*ARRAY_APPEND(pending, count) =
			part_of(parts, uprobes, probe_at(uprobes, function->probes[i]));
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

static void add_return(struct uprobes *uprobes, const struct plan_return *planned)
{
	struct meter_function *function = &uprobes->meter.functions[planned->function];
	uint32_t index = probe_of_return(uprobes, planned)->site - probe_at(uprobes, 0)->site;

	for (size_t i = 0; i < function->probe_count; i++) {
		if (function->probes[i] == index)
			return;
	}
	*ARRAY_APPEND(function->probes, function->probe_count) = index;
}

void needs_find(struct uprobes *uprobes)
{
	struct meter *meter = &uprobes->meter;
	struct map parts = { 0 };

	for (size_t id = 0; id < meter->function_count; id++)
		meter->functions[id].probe_count = 0;
	for (uint32_t i = 0; i < meter->probe_count; i++) {
		const struct probe *probe = probe_at(uprobes, i);
		bool is_listed = !is_only_return_site(&(struct site){ .roles = probe->roles });
		struct part *part =
			probe->roles && is_listed ? part_of(&parts, uprobes, probe) : NULL;

		meter->probes[i].is_common = probe->roles && is_listed && !part;
		meter->probes[i].entered = probe->entered;
		if (part)
			*ARRAY_APPEND(part->probes, part->count) = i;
		if (probe->roles & ROLES_THAT_CALL) {
			struct meter_function *function = &meter->functions[probe->entered];

			*ARRAY_APPEND(function->probes, function->probe_count) = i;
		}
	}
	for (uint32_t id = 0; id < meter->function_count; id++)
		list_needs(&parts, uprobes, id);
	for (size_t i = 0; i < uprobes->return_count; i++)
		add_return(uprobes, &uprobes->returns[i]);
	for (size_t i = 0; i < parts.count; i++)
		free(((struct part *)parts.items[i])->probes);
	map_free(&parts);
}

bool needs_mark_throttled(struct uprobes *uprobes)
{
	struct meter *meter = &uprobes->meter;
	bool needs_common = false, has_changed = false;

	for (size_t i = 0; i < meter->probe_count; i++)
		meter->probes[i].is_steady = false;
	for (uint32_t id = 0; id < meter->function_count; id++) {
		struct meter_function *function = &meter->functions[id];

		function->is_throttled = false;
		for (size_t i = 0; !throttle_of(uprobes, id) && i < function->probe_count; i++)
			needs_common = meter->probes[function->probes[i]].is_steady = true;
	}
	for (size_t i = 0; i < meter->probe_count; i++) {
		struct meter_probe *metered = &meter->probes[i];
		struct probe *probe = probe_at(uprobes, i);
		bool is_entry = probe->roles & ROLES_THAT_CALL;

		if (!probe->roles)
			continue;
		metered->is_steady |=
			(metered->is_common && needs_common) ||
			(is_entry && throttle_of(uprobes, probe->entered) != THROTTLE_ALL);
		has_changed |= probe->was_attached && probe->is_throttled == metered->is_steady;
		probe->is_throttled = !metered->is_steady;
		if (is_entry)
			meter->functions[probe->entered].is_throttled |= probe->is_throttled;
	}
	return has_changed;
}
