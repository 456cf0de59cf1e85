/* What the parts of the planner share while they make one plan. */
#pragma once

#include "code/hazards.h"
#include "code/plan.h"
#include "code/reach.h"

struct planning {
	const struct plan_options *options;
	struct reach reach;
	struct hazards hazards;
	bool has_new_hazards;
	struct plan *plan;
};

/* Adds a site for the instruction, with no roles yet. Sites at one address are merged later. */
struct site *planning_add_site(struct planning *planning, struct code *code,
			       const struct insn *insn);

/* Why that code must hold no probe; NULL if it may. */
const char *planning_withholds(struct planning *planning, struct code *code, uint64_t start,
			       uint64_t end);

/* Why a uretprobe could harm the program while `body` runs; NULL if it cannot. */
const char *planning_hazard(struct planning *planning, struct body *body);

/* Probes every way out of a body and of its tail callees. Returns what those probes miss, or NULL.
 */
const char *exits_plan(struct planning *planning, struct body *body);

/* Probes the places where threads go from one goroutine's or coroutine's stack to another's. */
void switches_plan(struct planning *planning);
