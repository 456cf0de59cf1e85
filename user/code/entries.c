/* The site at which a function's calls begin. */
#include "code/planning.h"

static struct preserved preserved_at(const struct planning *planning,
				     const struct plan_function *function, const struct body *body)
{
	const struct span_body *noted = planning_span_body(planning, body);
	struct preserved preserved = noted ? noted->preserved : (struct preserved){ 0 };

	if (!function->points) {
		preserved.registers |= function->entry_registers;
		preserved.memory |= function->reads_memory;
	}
	return preserved;
}

static struct entry_rules rules_for(const struct planning *planning, bool for_uretprobe)
{
	return (struct entry_rules){
		.slide = !planning->options->no_slide,
		.keep_return_address = for_uretprobe,
		.keep_loads = planning->options->counts_faults,
		.avoid_calls = planning->options->has_shadow_stack,
	};
}

bool entries_find(const struct planning *planning, const struct plan_function *function,
		  const struct body *body, bool for_uretprobe, struct entry *entry)
{
	struct entry_rules rules = rules_for(planning, for_uretprobe);

	rules.preserved = preserved_at(planning, function, body);
	return planning_find_entry(planning, body, rules, entry);
}

const char *entries_refusal(const struct planning *planning, const struct plan_function *function,
			    const struct body *body)
{
	struct entry entry;

	return planning_find_entry(planning, body,
				   rules_for(planning, function->entry_suits_uretprobe), &entry)
		       ? "its values are overwritten before the first instruction that the kernel "
			 "can probe; measure it without them"
		       : "the kernel can probe none of its first instructions";
}

bool entries_plan(struct planning *planning, struct plan_function *function, struct body *body,
		  enum site_role role)
{
	struct entry entry;

	if (!entries_find(planning, function, body, function->entry_suits_uretprobe, &entry))
		return false;
	struct site *site = planning_add_site(planning, body, &entry.insn);

	site->roles |= role;
	site->bytes_before = (uint32_t)(entry.insn.vaddr - body->start);
	planning->plan->sites[planning->plan->count - 1].body = body;
	site->function = function->id;
	site->skipped = (uint8_t)entry.skipped;
	site->frame_bytes = entry.frame_bytes;
	if (!(role & ROLES_THAT_ENTER))
		return true;
	site->roles |= (function->uses_uretprobe ? ROLE_URETPROBE : 0) |
		       (function->uses_return_sites ? ROLE_AWAIT : 0) |
		       (function->uses_return_sites && planning_may_pop(body) ? ROLE_POPS : 0);
	body->measured_generation = body->code->measured_generation = planning->reach.generation;
	body->uses_uretprobe = function->uses_uretprobe;
	function->entry_offset = site->bytes_before;
	function->entry_kind = site->kind;
	function->exit_kind =
		function->uses_uretprobe ? PROBE_URETPROBE
		: body->code->architecture->emulates_return || function->uses_return_sites
			? PROBE_EMULATED
			: PROBE_STEPPED;
	if (entry.skips_slow_work)
		function->caveat =
			"the kernel cannot probe its first instruction, whose cost is left out";
	return true;
}
