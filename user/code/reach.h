/* Questions about the call graph, across the modules of a program. */
#pragma once

#include "code/flow.h"

#define MAX_CALLEES 24

struct reach {
	const struct program *program;
	unsigned *stamp; /* counts plans and searches, so that each has its own mark for bodies */
	unsigned generation; /* this plan's mark */
};

struct callees {
	struct body *bodies[MAX_CALLEES];
	size_t count;
	bool is_unknown; /* there may be others */
	bool is_allocator;
	bool is_harmless; /* a runtime function that neither unwinds nor looks up the stack */
};

/* Adds the functions whose address it takes. */
void reach_functions_named_by(const struct body *body, struct callees *callees);
/* The functions that an IFUNC's resolver can return. */
void reach_implementations(struct code *code, uint64_t resolver, struct callees *callees);
/* Where a call or a tail jump of `body` may lead. */
void reach_callees(const struct reach *reach, const struct body *body,
		   const struct transfer *transfer, struct callees *callees);

/* Whether all that it can run is known, and can neither unwind nor change stacks. */
bool reach_is_closed(const struct reach *reach, struct body *body);
/* Why it or a tail callee needs its return address as it is; NULL if none does. */
const char *reach_needs_return_address(const struct reach *reach, struct body *body,
				       bool passes_dlopen);
/* Whether it, or a tail callee that the last plan followed, has a lost exit: see body.h. */
bool reach_has_lost_exit(const struct body *body);
/* Why a uretprobe suits it badly, from what lies a few direct calls away; NULL if nothing does. */
const char *reach_nearby_hazard(const struct reach *reach, struct body *body);
