/* Which functions get patches, and which of the others can have uprobes beside them. */
#include "code/claims.h"
#include "code/markers.h"
#include "code/planning.h"

#define CANNOT_JOIN                                                                                \
	", and uprobes cannot join patches in a program that switches stacks, as Go does; "        \
	"measure it with --engine uprobe"

static const char *refuse_entry(const struct planning *planning, const struct body *body)
{
	struct entry entry;
	struct window window;

	if (planning_find_entry(planning, body, (struct entry_rules){ 0 }, &entry))
		return NULL;
	return window_find(body->code, body, body->start, &window)
		       ?: "its entry has no room for a jump";
}

static const char *refuse_body(const struct planning *planning, const struct body *body)
{
	if (body->is_undecodable)
		return "not all of its code can be decoded";
	if (code_ocaml(body->code) == OCAML_ON_FIBERS)
		return "OCaml's stacks have no room for a hook";
	return refuse_entry(planning, body) ?: exits_refusal(planning, body);
}

static const char *refuse_region(const struct planning *planning, struct plan_function *function)
{
	const struct regions *regions = markers_regions(function->code);
	const char *why = NULL;

	for (size_t i = 0; !why && i < function->region->marker_count; i++) {
		const struct marker *marker = &regions->markers[function->region->markers[i]];

		if (planning_patches(planning))
			why = claims_refuse_patch(markers_body(function->code, marker),
						  marker->vaddr, NULL);
		else if (claims_refuse_uprobe(function->code, marker->vaddr))
			why = "it cannot be patched, and a function's patch is in the way";
	}
	return why;
}

static bool admits_patches(const struct planning *planning, struct plan_function *function,
			   const struct callees *bodies)
{
	const char *why = bodies ? NULL : refuse_region(planning, function);

	for (size_t i = 0; bodies && !why && i < bodies->count; i++)
		why = refuse_body(planning, bodies->bodies[i]);
	function->refusal = why;
	for (size_t i = 0; bodies && !why && !function->is_patched && i < bodies->count; i++)
		exits_claim(bodies->bodies[i], true);
	/* Each engine has figures of its own, so a function never changes sides. */
	if (why && !function->is_patched) {
		function->patch_refusal = why;
		for (size_t i = 0; bodies && i < bodies->count; i++) {
			claims_add_uprobe(function->code, bodies->bodies[i]->start);
			exits_claim(bodies->bodies[i], false);
		}
	}
	return !why;
}

static bool admits_uprobes(const struct planning *planning, struct plan_function *function,
			   const struct callees *bodies)
{
	if (planning->has_patches &&
	    (planning->hazards.switches_stacks || function->code->info->is_go))
		function->refusal = function->points ? "a span needs uprobes" CANNOT_JOIN
						     : "it has no room for a patch" CANNOT_JOIN;
	else if (!bodies)
		function->refusal = refuse_region(planning, function);
	for (size_t i = 0; bodies && !function->refusal && i < bodies->count; i++)
		function->refusal = exits_refusal(planning, bodies->bodies[i]);
	return !function->refusal;
}

bool eligibility_check(struct planning *planning, struct plan_function *function,
		       const struct callees *bodies)
{
	if (planning->options->kind == PLAN_UPROBES)
		return true;
	return planning_patches(planning) ? admits_patches(planning, function, bodies)
					  : admits_uprobes(planning, function, bodies);
}
