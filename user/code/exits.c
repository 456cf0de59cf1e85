/*
 * Exits without a uretprobe. A probe on a return ends whichever calls are at its stack address, so
 * a function that ends in a tail call is followed into its callee, and needs no probe of its own.
 * Where the callee is unknown, or its other callers would suffer, the call escapes: see returns.c.
 */
#include <stdlib.h>
#include <sys/param.h>

#include "code/claims.h"
#include "code/planning.h"
#include "core/alloc.h"

#define MAX_INSNS_BEFORE_RETURN 16

struct closure {
	struct planning *planning;
	const struct plan_function *function;
	struct body **bodies;
	size_t count;
	const char *caveat;
	bool is_for_loops; /* of a body that is not measured, but whose entry has a probe */
};

static bool is_measured(const struct planning *planning, const struct body *body)
{
	return body->measured_generation == planning->reach.generation;
}

static bool ends_at_return_site(const struct planning *planning)
{
	return planning->options->exit == EXIT_RETURN_SITE;
}

static void include(struct closure *closure, struct body *body)
{
	if (body->exits_generation == closure->planning->reach.generation)
		return;
	body->exits_generation = closure->planning->reach.generation;
	free((void *)body->tail_callees);
	body->tail_callees = NULL;
	body->tail_callee_count = 0;
	body->escape =
		ends_at_return_site(closure->planning) ? ESCAPE_TO_RETURN_SITE : ESCAPE_NEVER;
	*ARRAY_APPEND(closure->bodies, closure->count) = body;
}

/* A return that the kernel refuses has its probe on an earlier instruction. */
static bool precedes_result(const struct code *code, struct insn insn)
{
	for (int i = 0; i < MAX_INSNS_BEFORE_RETURN && insn.flow == FLOW_NEXT; i++) {
		if (clobbers_any(code, &insn, 0, clobbers_result(code)) ||
		    !code_decode(code, NULL, insn.vaddr + insn.length, &insn))
			return true;
	}
	return insn.flow != FLOW_RETURN && insn.flow != FLOW_JUMP;
}

static struct site *probe(struct closure *closure, struct body *body,
			  const struct transfer *transfer, unsigned roles)
{
	struct insn insn;

	if (!code_decode(body->code, NULL, transfer->from, &insn) ||
	    !planning_can_probe(closure->planning, body, &insn) ||
	    planning_withholds(closure->planning, body->code, insn.vaddr, insn.vaddr + 1)) {
		closure->caveat = roles & ROLE_LOOP
					  ? "the kernel cannot probe a jump that may lead back to "
					    "its start, so a pass of that loop may count as a call"
					  : "the kernel cannot probe one of its exits, so calls "
					    "that leave there count as unwound";
		return NULL;
	}
	struct site *site = planning_add_site(closure->planning, body, &insn);
	closure->planning->plan->sites[closure->planning->plan->count - 1].body = body;
	site->roles |= roles;
	if (!is_measured(closure->planning, body) && !closure->is_for_loops)
		site->roles |= ROLE_SHARED | ROLE_DISPENSABLE;
	if (roles & ROLE_RETURN && precedes_result(body->code, insn))
		site->roles |= ROLE_BEFORE_RESULT;
	if (roles & (ROLE_ESCAPE | ROLE_COMPUTED) && !(roles & ROLE_LOOP))
		body->escape = MAX(body->escape, roles & ROLE_URETPROBE ? ESCAPE_UNDER_URETPROBE
									: ESCAPE_TO_RETURN_SITE);
	site->frame_bytes = transfer->frame_bytes;
	site->condition.negated ^= transfer->falls_through;
	return site;
}

/* At a tail jump the return address is on top of the stack again, and can be replaced there. */
static bool can_take_uretprobe(const struct planning *planning, const struct body *body,
			       const struct transfer *transfer)
{
	struct insn insn;

	return planning->options->exit < EXIT_RET && !planning->hazards.is_certain &&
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

static void plan_computed(struct closure *closure, struct body *body,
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

static bool is_busy(const struct body *body)
{
	for (size_t i = 0; body->code->busy.count && i < body->transfer_count; i++) {
		if (body->transfers[i].kind != TRANSFER_CALL &&
		    code_is_busy(body->code, body->transfers[i].from))
			return true;
	}
	return false;
}

static bool needs_probe(const struct body *body, const struct transfer *transfer)
{
	return transfer->kind != TRANSFER_CALL && transfer->kind != TRANSFER_SP_LOAD &&
	       (transfer->kind != TRANSFER_TABLE || body->table_may_loop);
}

const char *exits_refusal(const struct planning *planning, const struct body *body)
{
	const char *why = NULL;

	for (size_t i = 0; !why && i < body->transfer_count; i++) {
		uint64_t from = body->transfers[i].from;

		if (!needs_probe(body, &body->transfers[i]))
			continue;
		if (planning_patches(planning))
			why = claims_refuse_patch(body, from, NULL);
		else if (claims_refuse_uprobe(body->code, from))
			why = "it cannot be patched, and another function's patch is in the way";
	}
	return why;
}

void exits_claim(const struct body *body, bool patches)
{
	struct window window;

	for (size_t i = 0; i < body->transfer_count; i++) {
		if (!needs_probe(body, &body->transfers[i]))
			continue;
		if (!patches)
			claims_add_uprobe(body->code, body->transfers[i].from);
		else if (!claims_refuse_patch(body, body->transfers[i].from, &window))
			claims_add_patch(body->code, &window);
	}
}

static bool can_follow(struct planning *planning, const struct callees *callees)
{
	for (size_t i = 0; i < callees->count; i++) {
		const struct body *callee = callees->bodies[i];

		if (!planning_may_probe(planning, callee->code) ||
		    (!is_measured(planning, callee) && is_busy(callee)))
			return false;
		if (planning_withholds(planning, callee->code, callee->start, callee->end) ||
		    callee->is_undecodable || exits_refusal(planning, callee) ||
		    (callee->is_irregular && !body_has(callee, TRANSFER_RETURN) &&
		     (callee->has_lost_exit || !body_has(callee, TRANSFER_TAIL))))
			return false;
	}
	return !callees->is_unknown;
}

static bool may_pop_arguments(const struct callees *callees)
{
	for (size_t i = 0; i < callees->count; i++) {
		if (planning_may_pop(callees->bodies[i]))
			return true;
	}
	return false;
}

/*
 * Some callees are likely to prove busy. A function that only pointers lead to tries them anyway,
 * since its return sites would have to be learned.
 */
static bool prefers_return_sites(const struct closure *closure, const struct body *body,
				 const struct callees *callees)
{
	const struct body *first = closure->bodies[0], *callee = callees->bodies[0];
	bool is_library = callee->code != body->code && module_hazards_of(callee->code)->is_runtime;

	return !closure->function->has_busy_return && !may_pop_arguments(callees) &&
	       (is_library || code_is_popular(callee->code, callee->start)) &&
	       code_is_branched_to(first->code, first->start);
}

static void plan_tail(struct closure *closure, struct body *body, const struct transfer *transfer)
{
	struct planning *planning = closure->planning;
	struct callees callees;
	bool reaches_measured = false;

	reach_callees(&planning->reach, body, transfer, &callees);
	for (size_t i = 0; i < callees.count; i++)
		reaches_measured |= is_measured(planning, callees.bodies[i]);
	if (ends_at_return_site(planning)) {
		if (reaches_measured)
			probe(closure, body, transfer, ROLE_TAIL);
		return;
	}
	if (!reaches_measured && can_take_uretprobe(planning, body, transfer) &&
	    prefers_uretprobe(planning, body, &callees)) {
		probe(closure, body, transfer, ROLE_ESCAPE | ROLE_URETPROBE);
		return;
	}
	if (!can_follow(planning, &callees) ||
	    (!reaches_measured && prefers_return_sites(closure, body, &callees))) {
		bool pops = transfer->frame_bytes || may_pop_arguments(&callees);

		if (probe(closure, body, transfer, ROLE_ESCAPE | (pops ? ROLE_POPS : 0)) && pops)
			closure->caveat = "it jumps to code that has no probes and may pop its "
					  "arguments, so a call that throws may count as returned";
		return;
	}
	if (reaches_measured || transfer->frame_bytes)
		probe(closure, body, transfer, ROLE_TAIL);
	for (size_t i = 0; i < callees.count; i++) {
		struct body *callee = callees.bodies[i];

		*ARRAY_APPEND(body->tail_callees, body->tail_callee_count) = callee;
		if (!is_measured(planning, callee) || !callee->uses_uretprobe)
			include(closure, callee);
	}
}

static void plan_transfer(struct closure *closure, struct body *body,
			  const struct transfer *transfer)
{
	bool measured = is_measured(closure->planning, body);
	bool needs_exits = !ends_at_return_site(closure->planning);

	if (transfer->kind == TRANSFER_RETURN && needs_exits)
		probe(closure, body, transfer, ROLE_RETURN);
	else if (transfer->kind == TRANSFER_LOOP && measured)
		probe(closure, body, transfer, ROLE_LOOP);
	else if (transfer->kind == TRANSFER_TABLE && measured && body->table_may_loop)
		plan_computed(closure, body, transfer, ROLE_LOOP);
	else if (transfer->kind == TRANSFER_COMPUTED && needs_exits)
		plan_computed(closure, body, transfer, 0);
	else if (transfer->kind == TRANSFER_TAIL)
		plan_tail(closure, body, transfer);
}

const char *exits_plan(struct planning *planning, const struct pending_exit *exit)
{
	struct closure closure = { .planning = planning, .function = exit->function };
	struct body *body = exit->body;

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

const char *exits_plan_loops(struct planning *planning, struct body *body)
{
	struct closure closure = { .planning = planning, .is_for_loops = true };

	for (size_t i = 0; i < body->transfer_count; i++) {
		if (body->transfers[i].kind == TRANSFER_LOOP)
			probe(&closure, body, &body->transfers[i], ROLE_LOOP);
		else if (body->transfers[i].kind == TRANSFER_TABLE && body->table_may_loop)
			plan_computed(&closure, body, &body->transfers[i], ROLE_LOOP);
	}
	return closure.caveat;
}

enum escape exits_escape(struct planning *planning, struct body *body)
{
	unsigned mark = body->visit = ++*planning->reach.stamp;
	enum escape escape = ESCAPE_NEVER;
	struct body **pending = NULL;
	size_t count = 0;

	*ARRAY_APPEND(pending, count) = body;
	for (size_t i = 0; i < count && escape != ESCAPE_TO_RETURN_SITE; i++) {
		if (pending[i]->exits_generation != planning->reach.generation)
			continue;
		escape = MAX(escape, pending[i]->escape);
		for (size_t j = 0; j < pending[i]->tail_callee_count; j++) {
			struct body *callee = pending[i]->tail_callees[j];

			if (callee->visit != mark)
				*ARRAY_APPEND(pending, count) = callee;
			callee->visit = mark;
		}
	}
	free((void *)pending);
	return escape;
}
