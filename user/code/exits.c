/*
 * Exits without a uretprobe. A probe on a return ends whichever calls are at its stack address, so
 * a function that ends in a tail call is followed into its callee, and needs no probe of its own.
 */
#include <stdlib.h>

#include "code/planning.h"
#include "core/alloc.h"

struct closure {
	struct planning *planning;
	struct body **bodies;
	size_t count;
	const char *caveat;
};

static bool is_measured(const struct planning *planning, const struct body *body)
{
	return body->measured_generation == planning->reach.generation;
}

static void include(struct closure *closure, struct body *body)
{
	if (body->exits_generation == closure->planning->reach.generation)
		return;
	body->exits_generation = closure->planning->reach.generation;
	free((void *)body->tail_callees);
	body->tail_callees = NULL;
	body->tail_callee_count = 0;
	*ARRAY_APPEND(closure->bodies, closure->count) = body;
}

static struct site *probe(struct closure *closure, const struct body *body,
			  const struct transfer *transfer, unsigned roles)
{
	struct insn insn;

	if (!code_decode(body->code, NULL, transfer->from, &insn) || insn.flags & INSN_REFUSED ||
	    planning_withholds(closure->planning, body->code, insn.vaddr, insn.vaddr + 1)) {
		closure->caveat = roles & ROLE_LOOP
					  ? "the kernel cannot probe a jump that may lead back to "
					    "its start, so a pass of that loop may count as a call"
					  : "the kernel cannot probe one of its exits, so calls "
					    "that leave there count as unwound";
		return NULL;
	}
	struct site *site = planning_add_site(closure->planning, body->code, &insn);
	closure->planning->plan->sites[closure->planning->plan->count - 1].body = body;
	site->roles |= roles | (is_measured(closure->planning, body) ? 0 : ROLE_SHARED);
	site->frame_bytes = transfer->frame_bytes;
	site->condition.negated ^= transfer->falls_through;
	return site;
}

/* At a tail jump the return address is on top of the stack again, and can be replaced there. */
static bool can_take_uretprobe(const struct planning *planning, const struct body *body,
			       const struct transfer *transfer)
{
	struct insn insn;

	return planning->options->exit != EXIT_RET && !planning->hazards.is_certain &&
	       !planning->hazards.is_in_kernel && transfer->is_balanced && !body->is_irregular &&
	       body->has_unwind_info && code_decode(body->code, NULL, transfer->from, &insn) &&
	       insn.flow == FLOW_JUMP && !image_is_mid_frame(body->code->image, transfer->from);
}

static bool unknown_callee_is_safe(const struct planning *planning, const struct body *body)
{
	return !planning->hazards.for_all && !planning->hazards.for_callers &&
	       !module_hazards_of(body->code)->catches && !planning->hazards.passes_dlopen &&
	       !code_looks_at_callers(body->code);
}

static void plan_computed(struct closure *closure, const struct body *body,
			  const struct transfer *transfer, unsigned roles)
{
	if (!roles && can_take_uretprobe(closure->planning, body, transfer) &&
	    unknown_callee_is_safe(closure->planning, body))
		roles = ROLE_URETPROBE;
	struct site *site = probe(closure, body, transfer, ROLE_COMPUTED | roles);
	if (site && transfer->from >= body->start && transfer->from < body->end) {
		site->bytes_before = (uint32_t)(transfer->from - body->start);
		site->bytes_after = (uint32_t)(body->end - transfer->from);
	}
}

/*
 * Probes on the returns of a function like free() would slow all its other callers too. So a jump
 * to the runtime takes a uretprobe where that is safe. For the allocator it always is: that changes
 * no stack, and may not be called on a signal's.
 */
static bool prefers_uretprobe(struct planning *planning, const struct body *body,
			      const struct callees *callees)
{
	if (callees->is_unknown)
		return unknown_callee_is_safe(planning, body);
	for (size_t i = 0; i < callees->count; i++) {
		struct body *callee = callees->bodies[i];

		if (callee->code == body->code || !module_hazards_of(callee->code)->is_runtime ||
		    (!callees->is_allocator &&
		     (planning->hazards.for_all ||
		      (!callees->is_harmless && planning_hazard(planning, callee)))))
			return false;
	}
	return true;
}

static bool can_follow(struct planning *planning, const struct callees *callees)
{
	for (size_t i = 0; i < callees->count; i++) {
		const struct body *callee = callees->bodies[i];

		/* Without a filter, probes in a system library would trap the whole machine. */
		if (planning->options->is_unfiltered &&
		    callee->code->measured_generation != planning->reach.generation)
			return false;
		if (planning_withholds(planning, callee->code, callee->start, callee->end) ||
		    callee->is_undecodable ||
		    (callee->is_irregular && !body_has(callee, TRANSFER_RETURN)))
			return false;
	}
	return !callees->is_unknown;
}

/*
 * A function with a return of its own may also leave through another, which ends in one that the
 * whole program calls, such as a wrapper of free(). Following it there would slow all those calls.
 */
static bool is_costly_detour(const struct closure *closure, const struct body *body,
			     const struct callees *callees)
{
	const struct planning *planning = closure->planning;
	struct body *callee = callees->count == 1 ? callees->bodies[0] : NULL;

	return planning->options->exit == EXIT_AUTO && callee && !is_measured(planning, body) &&
	       !is_measured(planning, callee) && body_has(closure->bodies[0], TRANSFER_RETURN) &&
	       code_is_popular(callee->code, callee->start);
}

static void plan_tail(struct closure *closure, struct body *body, const struct transfer *transfer)
{
	struct planning *planning = closure->planning;
	struct callees callees;
	bool reaches_measured = false;

	reach_callees(&planning->reach, body, transfer, &callees);
	for (size_t i = 0; i < callees.count; i++)
		reaches_measured |= is_measured(planning, callees.bodies[i]);
	if (!reaches_measured && can_take_uretprobe(planning, body, transfer) &&
	    prefers_uretprobe(planning, body, &callees)) {
		probe(closure, body, transfer, ROLE_ESCAPE | ROLE_URETPROBE);
		return;
	}
	if (!can_follow(planning, &callees) || is_costly_detour(closure, body, &callees)) {
		probe(closure, body, transfer, ROLE_ESCAPE);
		return;
	}
	if (reaches_measured || transfer->frame_bytes)
		probe(closure, body, transfer, ROLE_TAIL);
	for (size_t i = 0; i < callees.count; i++) {
		struct body *callee = callees.bodies[i];

		if (!is_measured(planning, callee) && !module_hazards_of(body->code)->is_runtime &&
		    module_hazards_of(callee->code)->is_runtime)
			closure->caveat =
				"it can end in a tail call to the C or C++ library, whose function "
				"is then probed for all its callers, and slows them";
		*ARRAY_APPEND(body->tail_callees, body->tail_callee_count) = callee;
		if (!is_measured(planning, callee) || !callee->uses_uretprobe)
			include(closure, callee);
	}
}

static void plan_transfer(struct closure *closure, struct body *body,
			  const struct transfer *transfer)
{
	bool measured = is_measured(closure->planning, body);

	if (transfer->kind == TRANSFER_RETURN)
		probe(closure, body, transfer, ROLE_RETURN);
	else if (transfer->kind == TRANSFER_LOOP && measured)
		probe(closure, body, transfer, ROLE_LOOP);
	else if (transfer->kind == TRANSFER_TABLE && measured && body->table_may_loop)
		plan_computed(closure, body, transfer, ROLE_LOOP);
	else if (transfer->kind == TRANSFER_COMPUTED)
		plan_computed(closure, body, transfer, 0);
	else if (transfer->kind == TRANSFER_TAIL)
		plan_tail(closure, body, transfer);
}

const char *exits_plan(struct planning *planning, struct body *body)
{
	struct closure closure = { .planning = planning };

	if (body->is_undecodable)
		closure.caveat = "not all of its code can be decoded, so an exit may be missed";
	include(&closure, body);
	for (size_t i = 0; i < closure.count; i++) {
		for (size_t j = 0; j < closure.bodies[i]->transfer_count; j++)
			plan_transfer(&closure, closure.bodies[i],
				      &closure.bodies[i]->transfers[j]);
	}
	free(closure.bodies);
	if (reach_has_lost_exit(body))
		return "it or a tail callee can move the return address by an amount that is not "
		       "known, and such calls may count as unwound; measure its caller instead";
	return closure.caveat;
}
