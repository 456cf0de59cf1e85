#include "code/reach.h"

#include <stdlib.h>

#include "code/hazards.h"
#include "core/alloc.h"
#include "core/str.h"

#define MAX_TAIL_CALLEES 64
#define MAX_CLOSED_DEPTH 16
/*
 * In a large C program much code lies on some long cycle that never goes deep. So cycles of more
 * than a few calls count only while the code searched is small.
 */
#define SHORT_CYCLE_CALLS 2
#define MAX_CYCLE_CALLS 8
#define SMALL_CODE_TRANSFERS 60

static const char *const allocator_names[] = {
	"malloc",  "calloc", "realloc", "free", "aligned_alloc", "posix_memalign", "_ZdlPv",
	"_ZdlPvm", "_ZdaPv", "_ZdaPvm", NULL,
};

static const char *const harmless_names[] = {
	"abort",          "__assert_fail", "__chk_fail", "__stack_chk_fail", "__errno_location",
	"__tls_get_addr", "clock_gettime", NULL,
};

static void add_callee(struct callees *callees, struct code *code, uint64_t vaddr)
{
	struct body *body = code_body(code, vaddr);

	for (size_t i = 0; i < callees->count; i++) {
		if (callees->bodies[i] == body)
			return;
	}
	if (callees->count == MAX_CALLEES)
		callees->is_unknown = true;
	else
		callees->bodies[callees->count++] = body;
}

void reach_functions_named_by(const struct body *body, struct callees *callees)
{
	struct code *code = body->code;
	struct decoding decoding = { 0 };
	struct insn insn;

	for (uint64_t at = body->start; at < body->end && code_decode(code, &decoding, at, &insn);
	     at += insn.length) {
		const struct slot *slot = image_slot_at(code->image, insn.slot);
		uint64_t address = insn.address;
		struct extent extent;

		if (slot && insn.flow == FLOW_NEXT) {
			const struct symbol *symbol =
				slot->name ? image_find(code->image, slot->name, NULL) : NULL;

			address = symbol ? symbol->vaddr : slot->target_vaddr;
		}
		if (image_is_code(code->image, address) && !image_is_plt(code->image, address) &&
		    image_extent_at(code->image, address, &extent) && extent.start == address)
			add_callee(callees, code, address);
	}
}

void reach_implementations(struct code *code, uint64_t resolver, struct callees *callees)
{
	const struct body *body = code_body(code, resolver);
	size_t before = callees->count;

	reach_functions_named_by(body, callees);
	/* Unoptimised, a resolver leaves the choice to a helper. */
	for (size_t i = 0; callees->count == before && i < body->transfer_count; i++) {
		uint64_t helper = body->transfers[i].target;

		if (helper && !image_is_plt(code->image, helper))
			reach_functions_named_by(code_body(code, helper), callees);
	}
	callees->is_unknown |= callees->count == before;
}

/* Any module that defines the name may be the one that the loader picks. */
static void add_definitions(const struct reach *reach, const char *name, struct callees *callees)
{
	bool all_runtime = true;

	for (size_t i = 0; i < reach->program->count; i++) {
		struct code *code = reach->program->modules[i];
		const struct symbol *symbol = NULL;

		while ((symbol = image_find(code->image, name, symbol))) {
			if (!symbol->is_exported)
				continue;
			all_runtime &= module_hazards_of(code)->is_runtime;
			if (symbol->is_ifunc)
				reach_implementations(code, symbol->vaddr, callees);
			else
				add_callee(callees, code, symbol->vaddr);
		}
	}
	callees->is_unknown |= !callees->count;
	all_runtime &= callees->count != 0;
	callees->is_allocator = all_runtime && is_among(name, allocator_names);
	callees->is_harmless =
		callees->is_allocator || (all_runtime && is_among(name, harmless_names));
}

void reach_callees(const struct reach *reach, const struct body *body,
		   const struct transfer *transfer, struct callees *callees)
{
	struct code *code = body->code;
	uint64_t slot_vaddr = transfer->slot;

	*callees = (struct callees){ 0 };
	if (transfer->target && !image_is_plt(code->image, transfer->target)) {
		add_callee(callees, code, transfer->target);
		return;
	}
	if (transfer->target)
		slot_vaddr = code_slot_of_stub(code, transfer->target);
	const struct slot *slot = image_slot_at(code->image, slot_vaddr);
	if (!slot)
		callees->is_unknown = true;
	else if (slot->name)
		add_definitions(reach, slot->name, callees);
	else if (slot->is_ifunc)
		reach_implementations(code, slot->target_vaddr, callees);
	else
		add_callee(callees, code, slot->target_vaddr);
}

static bool leads_out(const struct transfer *transfer)
{
	return transfer->kind == TRANSFER_CALL || transfer->kind == TRANSFER_TAIL ||
	       transfer->kind == TRANSFER_COMPUTED;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MAX_CLOSED_DEPTH
static bool is_closed(const struct reach *reach, struct body *body, unsigned depth)
{
	if (body->closed_generation == reach->generation)
		return body->is_closed;
	/* A cycle meets this first answer. A system call may be a point of cancellation. */
	body->closed_generation = reach->generation;
	body->is_closed = false;
	if (depth == MAX_CLOSED_DEPTH || body->is_undecodable || body->is_irregular ||
	    body->makes_syscall || body->has_unknown_table || body->reads_caller_frame ||
	    body->sp_use != SP_USE_ORDINARY)
		return false;
	for (size_t i = 0; i < body->transfer_count; i++) {
		struct callees callees;

		if (!leads_out(&body->transfers[i]))
			continue;
		reach_callees(reach, body, &body->transfers[i], &callees);
		if (callees.is_unknown)
			return false;
		for (size_t j = 0; !callees.is_harmless && j < callees.count; j++) {
			if (!is_closed(reach, callees.bodies[j], depth + 1))
				return false;
		}
	}
	body->is_closed = true;
	return true;
}

bool reach_is_closed(const struct reach *reach, struct body *body)
{
	return is_closed(reach, body, 0);
}

/* A breadth-first walk that meets each body once, with the number of calls that led to it. */
struct search {
	const struct reach *reach;
	struct step {
		struct body *body;
		unsigned calls;
	} * steps;
	size_t count, done;
	unsigned mark;
	bool met_start;
};

static struct search search_start(const struct reach *reach, struct body *body)
{
	struct search search = { .reach = reach, .mark = ++*reach->stamp };

	ARRAY_APPEND(search.steps, search.count)->body = body;
	body->visit = search.mark;
	return search;
}

/* Queues the callees of a step. Returns whether one of its tail jumps leads to unknown code. */
static bool search_expand(struct search *search, struct step step, unsigned max_calls,
			  bool skips_runtime)
{
	bool jumps_blindly = false;

	for (size_t i = 0; i < step.body->transfer_count; i++) {
		const struct transfer *transfer = &step.body->transfers[i];
		unsigned calls = step.calls + (transfer->kind == TRANSFER_CALL);
		struct callees callees;

		if (!leads_out(transfer) || calls > max_calls)
			continue;
		reach_callees(search->reach, step.body, transfer, &callees);
		jumps_blindly |= callees.is_unknown && transfer->kind != TRANSFER_CALL;
		for (size_t j = 0; j < callees.count; j++) {
			struct body *callee = callees.bodies[j];

			search->met_start |= callee == search->steps[0].body;
			if (callee->visit == search->mark ||
			    (skips_runtime && callee->code != search->steps[0].body->code &&
			     module_hazards_of(callee->code)->is_runtime))
				continue;
			callee->visit = search->mark;
			*ARRAY_APPEND(search->steps, search->count) =
				(struct step){ callee, calls };
		}
	}
	return jumps_blindly;
}

static const char *own_need(const struct body *body, bool is_tail_callee)
{
	if (body->reads_return_address || body->reads_caller_frame)
		return is_tail_callee ? "its tail callee looks at the caller"
				      : "it looks at its caller";
	if (body->is_undecodable)
		return "not all of its code can be decoded";
	if (body->is_irregular || body->sp_use != SP_USE_ORDINARY)
		return "it handles the stack in an unusual way";
	return NULL;
}

const char *reach_needs_return_address(const struct reach *reach, struct body *body,
				       bool passes_dlopen)
{
	struct search search = search_start(reach, body);
	const char *need = NULL;

	while (!need && search.done < search.count) {
		struct step step = search.steps[search.done++];

		need = own_need(step.body, step.body != body);
		if (!need && search_expand(&search, step, 0, false) &&
		    (passes_dlopen || code_looks_at_callers(step.body->code)))
			need = "a tail callee may look at the caller";
	}
	free(search.steps);
	return need;
}

const char *reach_nearby_hazard(const struct reach *reach, struct body *body)
{
	struct search search = search_start(reach, body);
	const char *hazard = NULL;
	size_t transfers = 0;

	while (!hazard && search.done < search.count) {
		struct step step = search.steps[search.done++];

		transfers += step.body->transfer_count;
		search_expand(&search, step,
			      transfers <= SMALL_CODE_TRANSFERS ? MAX_CYCLE_CALLS
								: SHORT_CYCLE_CALLS,
			      true);
		if (search.met_start)
			hazard = "it is recursive";
		else if (step.body->reads_caller_frame)
			hazard = "a callee follows the frame pointers";
	}
	free(search.steps);
	return hazard;
}

bool reach_has_lost_exit(const struct body *body)
{
	const struct body *met[MAX_TAIL_CALLEES] = { body };
	size_t count = 1;

	for (size_t i = 0; i < count; i++) {
		if (met[i]->has_lost_exit)
			return true;
		for (size_t j = 0; j < met[i]->tail_callee_count && count < ARRAY_SIZE(met); j++) {
			size_t at = 0;

			while (at < count && met[at] != met[i]->tail_callees[j])
				at++;
			if (at == count)
				met[count++] = met[i]->tail_callees[j];
		}
	}
	return false;
}
