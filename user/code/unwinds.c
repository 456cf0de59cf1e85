/*
 * Probes where a thread goes on after an exception, a longjmp or a panic. The calls that it has
 * left would otherwise be noticed only at some later probe, and their time would be unknown.
 */
#include "code/planning.h"
#include "core/str.h"

#define MAX_INSNS_BEFORE_LEAVING 8

static const char *const unwinder_names[] = { "_Unwind_RaiseException", "_Unwind_Resume",
					      "_Unwind_ForcedUnwind", "_Unwind_Resume_or_Rethrow",
					      NULL };

static struct site *probe(struct planning *planning, const struct body *body,
			  const struct insn *insn)
{
	struct code *code = body->code;

	if (!planning_can_probe(planning, body, insn) || code_is_busy(code, insn->vaddr) ||
	    !planning_may_probe(planning, code) ||
	    planning_withholds(planning, code, insn->vaddr, insn->vaddr + 1)) {
		planning->plan->misses_unwinding = true;
		return NULL;
	}
	struct site *site = planning_add_site(planning, body, insn);

	site->roles |= ROLE_UNWIND | ROLE_DISPENSABLE;
	return site;
}

/* On arm64, gcc's unwinder adds to the stack pointer, where others load it. */
static void probe_departures(struct planning *planning, const struct body *body, bool is_unwinder)
{
	unsigned left = 0;
	struct insn insn;

	for (uint64_t at = body->start; at < body->end && code_decode(body->code, NULL, at, &insn);
	     at += insn.length) {
		if (insn.sp_effect == SP_LOADED || (is_unwinder && insn.sp_effect == SP_ADJUSTED))
			left = MAX_INSNS_BEFORE_LEAVING;
		else if (left && !insn.target &&
			 (insn.flow == FLOW_JUMP || insn.flow == FLOW_RETURN)) {
			struct site *site = probe(planning, body, &insn);

			if (site && insn.flow == FLOW_JUMP)
				site->pushed_bytes = body->code->architecture->has_link_register
							     ? 0
							     : sizeof(uint64_t);
			left = 0;
		} else if (left) {
			left--;
		}
	}
}

/* A function that has recovered from a panic goes on with this call. */
static void probe_go(struct planning *planning, struct code *code)
{
	const struct symbol *symbol = image_find(code->image, "runtime.deferreturn", NULL);
	const struct body *body = symbol ? code_body(code, symbol->vaddr) : NULL;
	struct entry_rules rules = { .slide = true, .keep_return_address = true };
	struct entry entry;

	if (!body || body->measured_generation == planning->reach.generation ||
	    !planning_find_entry(planning, body, rules, &entry))
		planning->plan->misses_unwinding = true;
	else
		probe(planning, body, &entry.insn);
}

static void probe_module(struct planning *planning, struct code *code)
{
	const struct module_hazards *module = module_hazards_of(code);
	bool has_unwinder = false;
	size_t count = 0;

	for (const char *const *name = unwinder_names; planning->hazards.catches && *name; name++) {
		const struct symbol *symbol = image_find(code->image, *name, NULL);

		has_unwinder |= symbol != NULL;
		if (symbol)
			probe_departures(planning, code_body(code, symbol->vaddr), true);
	}
	if (module->is_runtime && !has_unwinder &&
	    !(planning->hazards.jumps_long && image_find(code->image, "longjmp", NULL)))
		return;
	struct body *const *changers = code_sp_changers(code, &count);

	for (size_t i = 0; i < count; i++) {
		/* Among coroutines, such a jump may as well lead to another stack. */
		if (changers[i]->sp_use == SP_USE_JUMPS && !planning->hazards.switches_stacks)
			probe_departures(planning, changers[i], false);
	}
}

static bool can_be_unwound(struct planning *planning, const struct plan_function *function)
{
	/* A span is not on the stack, but a call whose return is one of its points is. */
	if (function->points && !function->awaited_count)
		return false;
	return function->is_planned && plan_covers(planning->options->kind, function) &&
	       !function->refusal &&
	       (function->region || function->points || function->is_ifunc ||
		!reach_is_closed(&planning->reach, code_body(function->code, function->vaddr)));
}

void unwinds_plan(struct planning *planning, const struct plan_function *functions, size_t count)
{
	const struct program *program = planning->reach.program;
	struct plan *plan = planning->plan;
	size_t sites_before = plan->count, first = 0;

	while (first < count && !can_be_unwound(planning, &functions[first]))
		first++;
	for (size_t i = 0; first < count && i < program->count; i++) {
		struct code *code = program->modules[i];

		if (code->is_stale)
			continue;
		/* OCaml raises an exception wherever it likes. */
		plan->misses_unwinding |= code_is_ocaml(code);
		if (!code->info->is_go)
			probe_module(planning, code);
		else if (code->measured_generation == planning->reach.generation)
			probe_go(planning, code);
	}
	plan->misses_unwinding |=
		first < count && planning->hazards.switches_stacks && planning->hazards.jumps_long;
	/* A call that one way has left unseen would get the time of the next one that is seen. */
	if (plan->misses_unwinding)
		plan->count = sites_before;
}
