#include "code/planning.h"

#include "code/claims.h"
#include "code/withheld.h"
#include "core/alloc.h"

bool planning_can_probe(const struct planning *planning, const struct body *body,
			const struct insn *insn)
{
	return claims_allow(body, insn, planning_patches(planning));
}

bool planning_find_entry(const struct planning *planning, const struct body *body,
			 struct entry_rules rules, struct entry *entry)
{
	rules.patches = planning_patches(planning);
	rules.keep_pointer_loads = module_hazards_of(body->code)->survives_faults;
	return entry_find(body, &rules, entry);
}

struct site *planning_add_site(struct planning *planning, const struct body *body,
			       const struct insn *insn)
{
	struct plan_site *added = ARRAY_APPEND(planning->plan->sites, planning->plan->count);
	struct code *code = body->code;
	bool patches = planning_patches(planning);

	added->code = code;
	added->vaddr = insn->vaddr;
	if (patches)
		claims_refuse_patch(body, insn->vaddr, &added->window);
	image_file_offset(code->image, insn->vaddr, &added->file_offset);
	added->site = (struct site){
		.roles = (code->info->is_go ? ROLE_GO : 0) |
			 (code_ocaml(code) == OCAML_ON_FIBERS ? ROLE_OCAML : 0),
		.kind = patches || insn->flags & INSN_EMULATED ? PROBE_EMULATED : PROBE_STEPPED,
		.condition = insn->condition,
		.operand = insn->operand,
	};
	return &added->site;
}

bool planning_may_probe(const struct planning *planning, const struct code *code)
{
	const struct program *program = planning->reach.program;

	if (code->is_stale || code->measured_generation == planning->reach.generation)
		return !code->is_stale;
	/* Without a filter, uprobes in a system library would trap the whole machine. */
	if (planning->options->is_unfiltered && !planning_patches(planning))
		return false;
	for (size_t i = 0; i < program->count; i++) {
		if (program->modules[i] == code)
			return true;
	}
	return false;
}

const char *planning_withholds(struct planning *planning, struct code *code, uint64_t start,
			       uint64_t end)
{
	const char *why =
		withheld_why(planning->reach.program, planning->options, code, start, end);

	planning->plan->withholds |= why != NULL;
	planning->plan->fears_damage |= why && why != withheld_for_cost;
	return why;
}

const char *planning_hazard(struct planning *planning, struct body *body)
{
	const struct hazards *hazards = &planning->hazards;
	const char *for_callers = hazards->for_callers;

	if (hazards->for_all)
		return hazards->for_all;
	if (module_hazards_of(body->code)->catches)
		for_callers = HAZARD_EXCEPTION;
	if (for_callers && !reach_is_closed(&planning->reach, body))
		return for_callers;
	return reach_needs_return_address(&planning->reach, body, hazards->passes_dlopen);
}
