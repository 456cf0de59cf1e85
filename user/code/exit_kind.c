/* Which kind of exit a function gets: the cheapest that does no harm. */
#include <string.h>

#include "code/planning.h"

#define NEVER_RETURNS "it never returns"

/* What rules a uretprobe out, even when the user asks for one. */
static const char *rules_out_uretprobe(const struct planning *planning, const struct body *body)
{
	bool returns = body_has(body, TRANSFER_RETURN);

	if (planning->hazards.is_certain)
		return planning->hazards.for_all;
	if (body_has(body, TRANSFER_LOOP) || body->table_may_loop)
		return "it loops back to its start";
	if (!returns && !body_has(body, TRANSFER_TAIL) && !body_has(body, TRANSFER_COMPUTED))
		return NEVER_RETURNS;
	if (body->is_irregular || body->start == body->code->info->entry_vaddr ||
	    (!returns && !body->has_unwind_info && body_has(body, TRANSFER_COMPUTED)) ||
	    image_is_mid_frame(body->code->image, body->start))
		return "it handles the stack in an unusual way";
	return NULL;
}

static bool returns_are_cheap(const struct body *body)
{
	if (!body->code->architecture->emulates_return || body->has_refused_return)
		return false;
	for (size_t i = 0; i < body->transfer_count; i++) {
		const struct transfer *transfer = &body->transfers[i];

		if (transfer->kind == TRANSFER_TAIL || transfer->kind == TRANSFER_COMPUTED)
			return false;
	}
	return true;
}

/* NULL if a uretprobe is the exit to use. */
static const char *reason_for_ret(struct planning *planning, const struct plan_function *function,
				  struct body *body)
{
	if (planning->options->exit >= EXIT_RET)
		return "as asked";
	if (function->is_planned && !function->uses_uretprobe)
		return function->reason;
	if (function->is_planned && !planning->has_new_hazards)
		return function->insists_on_ret;
	const char *reason = rules_out_uretprobe(planning, body);
	if (reason && planning->options->exit == EXIT_URETPROBE &&
	    strcmp(reason, NEVER_RETURNS) != 0)
		planning->plan->disobeyed_for = reason;
	if (reason)
		return reason;
	reason = planning_hazard(planning, body);
	if (planning->options->exit == EXIT_URETPROBE) {
		if (reason)
			planning->plan->overridden_hazard = reason;
		return NULL;
	}
	if (reason || function->insists_on_ret)
		return reason ? reason : function->insists_on_ret;
	if (returns_are_cheap(body))
		return "the kernel emulates its returns";
	return reach_nearby_hazard(&planning->reach, body);
}

static const char *reason_for_uretprobe(const struct planning *planning)
{
	if (planning->options->exit == EXIT_URETPROBE)
		return "as asked";
	return planning->hazards.for_callers ? "all that it can call is known and harmless"
					     : "nothing in the program unwinds or switches stacks";
}

void exit_kind_choose(struct planning *planning, struct plan_function *function,
		      const struct callees *bodies)
{
	const char *reason = NULL;
	struct entry entry;

	for (size_t i = 0; !reason && i < bodies->count; i++) {
		reason = reason_for_ret(planning, function, bodies->bodies[i]);
		if (reason)
			break;
		if (!entries_find(planning, function, bodies->bodies[i], true, &entry))
			reason = "the kernel cannot probe its first instructions";
		else if (entry.insn.flow == FLOW_RETURN && planning->options->exit == EXIT_AUTO)
			reason = "one probe sees both its entry and its return";
	}
	function->uses_uretprobe = !reason;
	function->uses_return_sites = planning->options->exit == EXIT_RETURN_SITE;
	function->reason = reason ? reason : reason_for_uretprobe(planning);
	if (!function->is_planned)
		function->entry_suits_uretprobe = function->uses_uretprobe;
}
