/* Makes the plan: takes each function through the planner's parts, in their order. */
#include <stdlib.h>

#include "code/markers.h"
#include "code/planning.h"
#include "code/readers.h"
#include "core/alloc.h"

/* The bodies that a call to the function can enter. Of several names for one, the first has it. */
static void claim_bodies(const struct planning *planning, const struct plan_function *function,
			 struct callees *bodies)
{
	struct callees all = { 0 };

	if (function->is_ifunc && !function->chosen_vaddr)
		reach_implementations(function->code, function->vaddr, &all);
	else
		all.bodies[all.count++] =
			code_body(function->code,
				  function->is_ifunc ? function->chosen_vaddr : function->vaddr);
	*bodies = (struct callees){ .is_unknown = !all.count };
	for (size_t i = 0; i < all.count; i++) {
		if (all.bodies[i]->measured_generation != planning->reach.generation)
			bodies->bodies[bodies->count++] = all.bodies[i];
	}
}

static void plan_function(struct planning *planning, struct plan_function *function)
{
	struct callees bodies;
	size_t entered = 0;

	claim_bodies(planning, function, &bodies);
	function->caveat = function->refusal = NULL;
	if (!bodies.count) {
		function->is_alias = !bodies.is_unknown;
		function->refusal = bodies.is_unknown ? "it is an IFUNC whose implementations "
							"cannot be found; name one of them"
						      : "its code is another measured function's, "
							"whose row has the calls of both";
		return;
	}
	for (size_t i = 0; !function->refusal && i < bodies.count; i++)
		function->refusal = planning_withholds(
			planning, function->code, bodies.bodies[i]->start, bodies.bodies[i]->end);
	function->was_withheld |= function->refusal != NULL;
	if (function->refusal || !eligibility_check(planning, function, &bodies))
		return;
	if (function->was_withheld)
		function->caveat = "the program reads this code as it starts, so it got its probes "
				   "only afterwards, and the calls before that are not counted";
	exit_kind_choose(planning, function, &bodies);
	for (size_t i = 0; i < bodies.count; i++) {
		if (!entries_plan(planning, function, bodies.bodies[i], ROLE_ENTRY))
			continue;
		entered++;
		if (!function->uses_uretprobe)
			*ARRAY_APPEND(planning->exits, planning->exit_count) =
				(struct pending_exit){ function, bodies.bodies[i] };
	}
	if (!entered)
		function->refusal = entries_refusal(planning, function, bodies.bodies[0]);
	else if (entered < bodies.count)
		function->caveat = "the kernel cannot probe one of its implementations";
	function->is_planned |= entered != 0;
	function->is_patched |= entered && planning_patches(planning);
}

static void plan_region(struct planning *planning, struct plan_function *function)
{
	const struct regions *regions = markers_regions(function->code);

	function->refusal = markers_check(function->code, function->region);
	for (size_t i = 0; !function->refusal && i < function->region->marker_count; i++) {
		uint64_t vaddr = regions->markers[function->region->markers[i]].vaddr;

		function->refusal = planning_withholds(planning, function->code, vaddr, vaddr + 1);
	}
	if (function->refusal || !eligibility_check(planning, function, NULL))
		return;
	function->is_patched = planning_patches(planning);
	for (size_t i = 0; i < function->region->marker_count; i++) {
		const struct marker *marker = &regions->markers[function->region->markers[i]];
		struct insn insn;

		code_decode(function->code, NULL, marker->vaddr, &insn);

		struct site *site =
			planning_add_site(planning, markers_body(function->code, marker), &insn);
		site->roles |= marker->is_begin ? ROLE_REGION_BEGIN : ROLE_REGION_END;
		site->function = function->id;
		function->entry_kind = function->exit_kind = site->kind;
		function->is_planned = true;
	}
}

/* Why code could run that no plan has seen, and meet a uretprobe; NULL if none can. */
static const char *hazard_of_unseen_code(const struct hazards *hazards,
					 const struct plan_options *options)
{
	if (options->has_unreadable_code)
		return "some of the program's code cannot be read";
	if (options->cannot_decline_uretprobe && (hazards->loads_code || hazards->execs))
		return HAZARD_LATE_CODE;
	if (hazards->loads_code && !hazards->announces_loads)
		return "its dynamic loader does not tell of new libraries";
	/* A child keeps the probes, but a pid filter keeps pmbpf's programs from running there. */
	return hazards->loads_code && hazards->forks && !options->is_unfiltered ? HAZARD_WORKER
										: NULL;
}

static struct hazards hazards_with(const struct program *program,
				   const struct plan_options *options)
{
	struct hazards hazards = hazards_of(program);
	const char *unseen = hazard_of_unseen_code(&hazards, options);

	for (size_t i = 0; i < program->count; i++)
		hazards.movers += readers_movers(program->modules[i])->count;
	if (!hazards.for_all)
		hazards.for_all = unseen;
	/* From Linux 6.11, x86-64's uretprobe is a system call, made before the exit is seen. */
	if (!hazards.for_all && options->is_traced)
		hazards.for_all = "a tracer such as strace would stop it at each uretprobe";
	if (options->seccomp_kills_uretprobes &&
	    (options->is_under_seccomp || hazards.may_use_seccomp || unseen)) {
		hazards.is_in_kernel = true;
		if (!hazards.is_certain)
			hazards.for_all = "this kernel lets a seccomp filter kill a uretprobe";
	}
	/* A process can turn its shadow stack on at any time, and after the loader's hook does. */
	if (options->shadow_stack_kills_uretprobes) {
		hazards.is_in_kernel = true;
		if (!hazards.is_certain)
			hazards.for_all = "this kernel's uretprobes crash with a shadow stack";
		hazards.is_certain |= options->has_shadow_stack;
	}
	if (options->is_unfiltered && options->cannot_decline_uretprobe) {
		hazards.for_all = "other processes would get the uretprobe too";
		hazards.is_certain = true;
	}
	return hazards;
}

bool plan_is_outdated(const struct program *program, const struct plan_options *options,
		      const struct planner *planner)
{
	struct hazards hazards = hazards_with(program, options);

	return hazards_have_grown(&planner->hazards, &hazards);
}

static void plan_entries(struct planning *planning, struct plan_function *functions, size_t count)
{
	enum plan_kind kind = planning->options->kind;

	for (size_t i = 0; i < count; i++) {
		planning->reads_results |= functions[i].reads_return_value;
		if (!functions[i].points || functions[i].is_gone)
			continue;
		if (planning_patches(planning))
			spans_claim(&functions[i]);
		else
			spans_note_bodies(planning, &functions[i]);
	}
	/* IFUNCs go first: an implementation that is also matched by name is their alias. */
	for (int ifuncs = 1; ifuncs >= 0; ifuncs--) {
		for (size_t i = 0; i < count; i++) {
			if (functions[i].is_ifunc != ifuncs || functions[i].points ||
			    !plan_covers(kind, &functions[i]))
				continue;
			if (functions[i].region)
				plan_region(planning, &functions[i]);
			else
				plan_function(planning, &functions[i]);
		}
	}
	for (size_t i = 0; i < count; i++) {
		if (functions[i].points && plan_covers(kind, &functions[i]))
			spans_plan(planning, &functions[i]);
	}
}

void plan_make(const struct program *program, const struct plan_options *options,
	       struct planner *planner, struct plan_function *functions, size_t function_count,
	       struct plan *plan)
{
	struct planning planning = {
		.options = options,
		.reach = { .program = program,
			   .stamp = &planner->stamp,
			   .generation = ++planner->stamp },
		.plan = plan,
	};

	*plan = (struct plan){ 0 };
	if (!function_count)
		return;
	for (size_t i = 0; i < function_count; i++)
		planning.has_patches |= functions[i].is_patched;
	planning.hazards = hazards_with(program, options);
	planning.has_new_hazards = hazards_have_grown(&planner->hazards, &planning.hazards);
	planner->hazards = planning.hazards;
	plan->endangers_children = planning.has_new_hazards && planning.hazards.forks;
	plan_entries(&planning, functions, function_count);
	for (size_t i = 0; i < planning.exit_count; i++) {
		const char *caveat = exits_plan(&planning, &planning.exits[i]);

		if (caveat)
			planning.exits[i].function->caveat = caveat;
	}
	returns_plan(&planning);
	unwinds_plan(&planning, functions, function_count);
	if (plan->count || options->kind == PLAN_UPROBES)
		switches_plan(&planning);
	merge_plan(&planning);
	map_free(&planning.span_bodies);
	free(planning.exits);
}

void plan_free(struct plan *plan)
{
	free(plan->sites);
	free(plan->returns);
	free(plan->points);
	*plan = (struct plan){ 0 };
}
