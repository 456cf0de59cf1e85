/*
 * Which probes a function needs: those of its own body, of every body that it can end in by a tail
 * call, its return sites, and those that serve all functions, such as the probes on stack switches.
 */
#pragma once

#include "core/meter.h"
#include "engine/selection.h"

#define ROLES_THAT_CALL (ROLE_ENTRY | ROLE_REGION_BEGIN)
#define ROLES_THAT_END (ROLE_RETURN | ROLE_RETURN_SITE | ROLE_ESCAPE | ROLE_COMPUTED)

/* What the last plan has made of one of the meter's probes. */
struct probe_use {
	uint32_t roles; /* 0 for an idle probe */
	uint32_t function;
	const struct body *body;
	const struct point *points;
	size_t point_count;
};

static inline enum throttle throttle_of(const struct throttling *throttling, uint32_t function)
{
	return function < throttling->count ? throttling->functions[function] : THROTTLE_NONE;
}

/* Gives the meter that many probes, and the selection's functions. */
void needs_grow(struct meter *meter, size_t probe_count, const struct selection *selection);
/* Lists in the meter which probes each function needs, but for its return sites. */
void needs_find(struct meter *meter, const struct probe_use *uses);
void needs_add(struct meter *meter, uint32_t function, uint32_t probe);
/* Marks the probes that stay in when the throttled functions' go. */
void needs_mark_steady(struct meter *meter, const struct probe_use *uses,
		       const struct throttling *throttling);
/* Whether no function that has probes is left unthrottled. */
bool needs_are_all_throttled(const struct meter *meter, const struct throttling *throttling);
/* `to` may be zeroed. The caller frees its functions. */
void throttling_copy(struct throttling *to, const struct throttling *from);
