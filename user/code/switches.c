/* Probes on changes of stack, so that a parked call is not charged with its thread's other work. */
#include "code/planning.h"
#include "core/alloc.h"

/* A goroutine must be parked before its thread lets any other thread take it. */
static const struct {
	const char *function;
	enum site_role role;
} go_switches[] = {
	{ "runtime.mcall", ROLE_GO_PARK },
	/* Preemption at a function's stack check does not go through mcall. */
	{ "runtime.goschedImpl", ROLE_GO_PARK },
	{ "runtime.preemptPark", ROLE_GO_PARK },
	{ "runtime.execute", ROLE_GO_RUN },
	{ "runtime.recovery", ROLE_GO_RUN },
};

static void add_go_site(struct planning *planning, const struct body *body, const struct insn *insn,
			enum site_role role, uint8_t goroutine_register)
{
	struct site *site = planning_add_site(planning, body, insn);

	site->roles |= role;
	site->operand = (struct operand){ .base = goroutine_register, .index = REGISTER_NONE };
}

static void probe_go_function(struct planning *planning, struct code *code, const char *name,
			      enum site_role role)
{
	const struct symbol *symbol = image_find(code->image, name, NULL);
	const struct body *body = symbol ? code_body(code, symbol->vaddr) : NULL;
	/* Where the argument matters, sliding stops at the stack check, which leaves it alone. */
	struct entry_rules rules = {
		.slide = true,
		.keep_return_address = role == ROLE_GO_RUN,
		.measures_nothing = role == ROLE_GO_PARK,
	};
	struct entry entry;

	if (body && planning_find_entry(planning, body, rules, &entry))
		add_go_site(planning, body, &entry.insn, role,
			    role == ROLE_GO_RUN ? code->architecture->go_first_argument
						: REGISTER_NONE);
	else if (body)
		planning->plan->misses_switches = true;
}

/*
 * iter.Pull passes a thread from one goroutine to another without the scheduler. One that was
 * parked in that way goes on in coroswitch, where its call of mcall returns.
 */
static void probe_go_coroutines(struct planning *planning, struct code *code)
{
	const struct symbol *symbol = image_find(code->image, "runtime.coroswitch", NULL);
	const struct symbol *mcall = image_find(code->image, "runtime.mcall", NULL);
	const struct body *body = symbol && mcall ? code_body(code, symbol->vaddr) : NULL;

	for (size_t i = 0; body && i < body->transfer_count; i++) {
		const struct transfer *call = &body->transfers[i];
		struct insn insn;

		if (call->kind != TRANSFER_CALL || call->target != mcall->vaddr ||
		    !code_decode(code, NULL, call->from, &insn))
			continue;
		bool is_decoded;
		do
			is_decoded = code_decode(code, NULL, insn.vaddr + insn.length, &insn);
		while (is_decoded && !planning_can_probe(planning, body, &insn) &&
		       insn.flow == FLOW_NEXT);
		if (is_decoded && planning_can_probe(planning, body, &insn))
			add_go_site(planning, body, &insn, ROLE_GO_RUN,
				    code->architecture->go_goroutine);
		else
			planning->plan->misses_switches = true;
	}
}

static void probe_sp_loads(struct planning *planning, const struct body *body)
{
	for (size_t i = 0; i < body->transfer_count; i++) {
		struct insn insn;

		if (body->transfers[i].kind != TRANSFER_SP_LOAD ||
		    !code_decode(body->code, NULL, body->transfers[i].from, &insn))
			continue;
		if (planning_can_probe(planning, body, &insn))
			planning_add_site(planning, body, &insn)->roles |=
				body->sp_use == SP_USE_SWITCHES ? ROLE_SWITCH : ROLE_JUMP;
		else
			planning->plan->misses_switches |= body->sp_use == SP_USE_SWITCHES;
	}
}

/* On arm64, swapcontext only saves the stack pointer, and leaves the rest to setcontext. */
static void probe_save(struct planning *planning, struct code *code)
{
	const struct symbol *symbol = image_find(code->image, "swapcontext", NULL);
	const struct body *body = symbol ? code_body(code, symbol->vaddr) : NULL;
	struct entry_rules rules = { .keep_return_address = true };
	struct entry entry;

	if (body && !body_has(body, TRANSFER_SP_LOAD) &&
	    planning_find_entry(planning, body, rules, &entry))
		planning_add_site(planning, body, &entry.insn)->roles |= ROLE_SAVE;
}

static void probe_coroutines(struct planning *planning, struct code *code)
{
	size_t count;
	struct body *const *changers = code_sp_changers(code, &count);

	if (planning->hazards.switches_stacks)
		probe_save(planning, code);
	for (size_t i = 0; i < count; i++) {
		if (planning->hazards.switches_stacks || changers[i]->sp_use != SP_USE_SWITCHES)
			probe_sp_loads(planning, changers[i]);
	}
}

void switches_plan(struct planning *planning)
{
	const struct program *program = planning->reach.program;
	/* Every shell calls longjmp, so a mere signal stack is not worth an unfiltered probe. */
	bool has_coroutines = planning->options->is_unfiltered && !planning_patches(planning)
				      ? planning->hazards.switches_stacks
				      : planning->hazards.changes_stacks;

	for (size_t i = 0; i < program->count; i++) {
		struct code *code = program->modules[i];
		bool measures_go = code->info->is_go &&
				   code->measured_generation == planning->reach.generation;

		for (size_t j = 0; measures_go && j < ARRAY_SIZE(go_switches); j++)
			probe_go_function(planning, code, go_switches[j].function,
					  go_switches[j].role);
		if (measures_go)
			probe_go_coroutines(planning, code);
		if (has_coroutines)
			probe_coroutines(planning, code);
	}
}
