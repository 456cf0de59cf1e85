/* What the parts of the planner share while they make one plan. */
#pragma once

#include "code/plan.h"
#include "code/reach.h"

struct planning {
	const struct plan_options *options;
	struct reach reach;
	struct hazards hazards;
	bool has_new_hazards;
	struct plan *plan;
	/* Exits come after all entries, since they depend on which callees are measured. */
	struct pending_exit {
		struct plan_function *function;
		struct body *body;
	} * exits;
	size_t exit_count;
};

/* Adds a site for the instruction, with no roles yet. Sites at one address are merged later. */
struct site *planning_add_site(struct planning *planning, struct code *code,
			       const struct insn *insn);

/* Whether a module may get probes although none of its functions is measured. */
bool planning_may_probe(const struct planning *planning, const struct code *code);
/* Why that code must hold no probe; NULL if it may. */
const char *planning_withholds(struct planning *planning, struct code *code, uint64_t start,
			       uint64_t end);

/* Whether the stack pointer may be higher after its return than before its call, as in V8. */
static inline bool planning_may_pop(const struct body *body)
{
	return !body->code->info->is_go && !body->has_unwind_info;
}

/* Why a uretprobe could harm the program while `body` runs; NULL if it cannot. */
const char *planning_hazard(struct planning *planning, struct body *body);

/* exits.c. Probes all ways out of a body and its tail callees. Returns what they miss, or NULL. */
const char *exits_plan(struct planning *planning, const struct pending_exit *exit);
/* The furthest that its calls can escape, once all exits are planned. */
enum escape exits_escape(struct planning *planning, struct body *body);

/* returns.c. Probes the return sites of the functions that can escape. */
void returns_plan(struct planning *planning);

/* unwinds.c. Probes the places where threads go on after they have unwound calls. */
void unwinds_plan(struct planning *planning, const struct plan_function *functions, size_t count);

/* switches.c. Probes the places where threads change from one coroutine's stack to another's. */
void switches_plan(struct planning *planning);
