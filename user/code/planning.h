/* What the parts of the planner share while they make one plan. */
#pragma once

#include "code/entry.h"
#include "code/plan.h"
#include "code/reach.h"

/* A function in which some span has a point. */
struct span_body {
	struct key key; /* its body */
	struct preserved preserved;
	bool has_return_point;
};

struct planning {
	const struct plan_options *options;
	struct reach reach;
	struct hazards hazards;
	bool has_new_hazards;
	bool has_patches;   /* some function has, by this plan's start */
	bool reads_results; /* likewise */
	struct map span_bodies;
	struct plan *plan;
	/* Exits come after all entries, since they depend on which callees are measured. */
	struct pending_exit {
		struct plan_function *function;
		struct body *body;
	} * exits;
	size_t exit_count;
};

static inline bool planning_patches(const struct planning *planning)
{
	return planning->options->kind == PLAN_PATCHES;
}

/* NULL if it has no point. */
static inline const struct span_body *planning_span_body(const struct planning *planning,
							 const struct body *body)
{
	return map_find(&planning->span_bodies, (struct key){ (uintptr_t)body, 0 });
}

bool planning_can_probe(const struct planning *planning, const struct body *body,
			const struct insn *insn);
/* As entry_find(), for this plan's kind of probe. */
bool planning_find_entry(const struct planning *planning, const struct body *body,
			 struct entry_rules rules, struct entry *entry);
/*
 * Adds a site for an instruction that can be probed, with no roles yet. Sites at one address are
 * merged later.
 */
struct site *planning_add_site(struct planning *planning, const struct body *body,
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

/*
 * eligibility.c. Whether the function can have this plan's kind of probe, in a run with patches. If
 * not, it gets its refusal. `bodies` is NULL for a region.
 */
bool eligibility_check(struct planning *planning, struct plan_function *function,
		       const struct callees *bodies);

/* exit_kind.c. Sets the kind of exit for the calls that enter those bodies, and the reason. */
void exit_kind_choose(struct planning *planning, struct plan_function *function,
		      const struct callees *bodies);

/* entries.c. As entry_find(), with what the function's values and the spans there need. */
bool entries_find(const struct planning *planning, const struct plan_function *function,
		  const struct body *body, bool for_uretprobe, struct entry *entry);
/* Adds that site. Only with one of ROLES_THAT_ENTER does the body count as measured. */
bool entries_plan(struct planning *planning, struct plan_function *function, struct body *body,
		  enum site_role role);
/* Why that has failed. */
const char *entries_refusal(const struct planning *planning, const struct plan_function *function,
			    const struct body *body);

/* spans.c. Before any function is planned: */
void spans_note_bodies(struct planning *planning, const struct plan_function *span);
/* In a plan of patches, this leaves the span to uprobes, and keeps patches off its points. */
void spans_claim(struct plan_function *span);
/* After the functions' entries, whose sites it shares. */
void spans_plan(struct planning *planning, struct plan_function *span);

/* exits.c. Probes all ways out of a body and its tail callees. Returns what they miss, or NULL. */
const char *exits_plan(struct planning *planning, const struct pending_exit *exit);
/* Likewise, for only its jumps back to its start. */
const char *exits_plan_loops(struct planning *planning, struct body *body);
/* Why one of its own ways out can have no probe because of patches; NULL if each can. */
const char *exits_refusal(const struct planning *planning, const struct body *body);
/* Keeps the other engine away from them, also from those that only a later plan will need. */
void exits_claim(const struct body *body, bool patches);
/* The furthest that its calls can escape, once all exits are planned. */
enum escape exits_escape(struct planning *planning, struct body *body);

/* returns.c. Probes the return sites of the functions that can escape. */
void returns_plan(struct planning *planning);

/* unwinds.c. Probes the places where threads go on after they have unwound calls. */
void unwinds_plan(struct planning *planning, const struct plan_function *functions, size_t count);

/* switches.c. Probes the places where threads change from one coroutine's stack to another's. */
void switches_plan(struct planning *planning);

/* merge.c. The last step. */
void merge_plan(struct planning *planning);
