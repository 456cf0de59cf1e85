/* Probes on changes of stack, so that a parked call is not charged with its thread's other work. */
#include "plan/entry.h"
#include "plan/planning.h"

static void probe_go_function(struct planning *planning, struct code *code, const char *name,
			      enum site_role role)
{
	const struct symbol *symbol = image_find(code->image, name, NULL);
	/* Sliding stops at the stack check, which leaves the arguments as they are. */
	struct entry_rules rules = { .slide = true, .keep_return_address = true };
	struct entry entry;

	if (!symbol || !entry_find(code_body(code, symbol->vaddr), &rules, &entry))
		return;
	struct site *site = planning_add_site(planning, code, &entry.insn);
	site->roles |= role;
	site->operand = (struct operand){
		.base = role == ROLE_GO_RUN ? code->architecture->go_first_argument : REGISTER_NONE,
		.index = REGISTER_NONE,
	};
}

static void probe_sp_loads(struct planning *planning, const struct body *body)
{
	for (size_t i = 0; i < body->transfer_count; i++) {
		struct decoding decoding = { 0 };
		struct insn insn;

		if (body->transfers[i].kind != TRANSFER_SP_LOAD ||
		    !code_decode(body->code, &decoding, body->transfers[i].from, &insn) ||
		    insn.flags & INSN_REFUSED)
			continue;
		planning_add_site(planning, body->code, &insn)->roles |=
			body->sp_use == SP_USE_SWITCHES ? ROLE_SWITCH : ROLE_JUMP;
	}
}

void switches_plan(struct planning *planning)
{
	const struct program *program = planning->reach.program;

	for (size_t i = 0; i < program->count; i++) {
		struct code *code = program->modules[i];
		size_t count;

		if (image_info(code->image)->is_go &&
		    code->measured_round == planning->reach.round) {
			probe_go_function(planning, code, "runtime.schedule", ROLE_GO_PARK);
			probe_go_function(planning, code, "runtime.coroswitch_m", ROLE_GO_PARK);
			probe_go_function(planning, code, "runtime.execute", ROLE_GO_RUN);
		}
		if (!planning->hazards.changes_stacks)
			continue;
		struct body *const *loaders = traits_sp_loaders(code, &count);
		for (size_t j = 0; j < count; j++) {
			/* Every shell calls longjmp, and unfiltered, each would take a trap there.
			 */
			if (loaders[j]->sp_use == SP_USE_SWITCHES
				    ? planning->hazards.switches_stacks
				    : !planning->options->is_unfiltered)
				probe_sp_loads(planning, loaders[j]);
		}
	}
}
