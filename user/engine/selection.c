#include "engine/selection.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "code/hazards.h"
#include "code/withheld.h"
#include "core/alloc.h"
#include "core/meter.h"
#include "core/phrase.h"
#include "symbols/elf/regions.h"
#include "symbols/names/spec.h"

#define NAMES_SHOWN 3

static uint32_t add(struct selection *selection, struct module *module, struct match *match)
{
	uint32_t id = (uint32_t)selection->count;

	selection->functions =
		alloc_one_more(selection->functions, id, sizeof(struct plan_function));
	selection->functions[id] = (struct plan_function){
		.code = module->code,
		.vaddr = match->vaddr,
		.id = id,
		.is_ifunc = match->is_ifunc,
	};
	*ARRAY_APPEND(selection->selected, selection->count) =
		(struct selected){ .match = *match, .module = module };
	*match = (struct match){ 0 };
	module->is_measured = true;
	selection->modules->changes++;
	return id;
}

void selection_note_needs(struct selection *selection, uint32_t id, uint32_t rules)
{
	struct plan_function *function = &selection->functions[id];
	struct value_needs needs = value_rules_need(&selection->values->rules[rules - 1],
						    function->code->info->machine);

	function->entry_registers |= needs.entry_registers;
	function->reads_return_value |= needs.reads_return_value;
	function->reads_memory |= needs.reads_memory[0];
}

static void bind_values(struct selection *selection, uint32_t id, const struct option_set *options,
			const struct value_place *places, size_t place_count)
{
	struct selected *selected = &selection->selected[id];

	if (!specs_have_values(selection->specs))
		return;
	if (!selection->binder)
		selection->binder = binder_new(selection->specs);

	uint32_t rules = binder_bind(selection->binder, selected->match.name, options, places,
				     place_count, &selected->typed);

	if (!rules)
		return;
	selection->values = binder_tables(selection->binder);
	selection->functions[id].rules = rules;
	selection_note_needs(selection, id, rules);
}

uint32_t selection_add(struct selection *selection, struct module *module, struct match *match)
{
	struct image *image = module->code->image;
	struct value_place place = { image, match->vaddr, PLACE_FUNCTION,
				     .is_ifunc = match->is_ifunc };
	uint32_t id = add(selection, module, match);
	struct selected *selected = &selection->selected[id];

	folding_find(image, &selected->match, &selected->folding);
	bind_values(selection, id, &selected->match.options, &place, 1);
	return id;
}

void selection_add_region(struct selection *selection, struct module *module,
			  const struct region *region)
{
	struct value_place place = { module->code->image, region->vaddr, .kind = PLACE_REGION };
	uint32_t id =
		add(selection, module,
		    &(struct match){ .vaddr = region->vaddr, .name = alloc_string(region->name) });
	struct selected *selected = &selection->selected[id];

	selection->functions[id].region = region;
	selected->file = alloc_string(region->file);
	selected->line = region->line;
	selected->has_looked_up_source = true;
	bind_values(selection, id, &selected->match.options, &place, 1);
}

uint32_t selection_add_span(struct selection *selection, struct module *module,
			    const struct span_spec *span, const struct value_place *places,
			    size_t place_count)
{
	uint32_t id =
		add(selection, module,
		    &(struct match){ .vaddr = places->vaddr, .name = alloc_string(span->text) });

	selection->selected[id].span = span;
	bind_values(selection, id, &span->options, places, place_count);
	return id;
}

uint32_t selection_find(const struct selection *selection, const struct module *module,
			uint64_t vaddr)
{
	for (uint32_t id = 0; id < selection->count; id++) {
		const struct selected *selected = &selection->selected[id];

		if (selected->module == module && selected->match.vaddr == vaddr &&
		    !selected->is_dropped && !selected->span)
			return id;
	}
	return NO_FUNCTION;
}

void selection_drop(struct selection *selection, size_t id)
{
	selection->selected[id].is_dropped = selection->functions[id].is_gone = true;
	selection->functions[id].refusal = selection->functions[id].caveat = NULL;
	selection->drops++;
	selection->modules->changes++;
}

void selection_forget(struct selection *selection, const struct module *module)
{
	for (size_t id = 0; id < selection->count; id++) {
		struct plan_function *function = &selection->functions[id];

		function->is_gone |= selection->selected[id].module == module;
		for (size_t i = 0; i < function->point_count; i++)
			function->is_gone |= function->points[i].code == module->code;
	}
}

/* Until the loader has filled a slot, it holds the resolver or a stub, or is not relocated at all.
 */
static uint64_t implementation_in(const struct module *holder, const struct selected *ifunc,
				  const struct procfs *procfs)
{
	const char *name = ifunc->match.symbol ? ifunc->match.symbol : ifunc->match.name;
	struct image *image = ifunc->module->code->image;
	size_t count;
	const struct slot *slots = image_slots(holder->code->image, &count);

	for (size_t i = 0; i < count; i++) {
		uint64_t vaddr;

		if (slots[i].name ? strcmp(slots[i].name, name) != 0
				  : holder != ifunc->module || !slots[i].is_ifunc ||
					    slots[i].target_vaddr != ifunc->match.vaddr)
			continue;
		if (procfs_read(procfs, holder->load_bias + slots[i].vaddr, &vaddr,
				sizeof(vaddr)) != sizeof(vaddr))
			continue;
		vaddr -= ifunc->module->load_bias;
		if (image_is_code(image, vaddr) && !image_is_plt(image, vaddr) &&
		    vaddr != ifunc->match.vaddr)
			return vaddr;
	}
	return 0;
}

void selection_resolve_ifuncs(struct selection *selection, const struct procfs *procfs)
{
	struct modules *modules = selection->modules;

	for (size_t id = 0; id < selection->count; id++) {
		struct plan_function *function = &selection->functions[id];
		const struct selected *selected = &selection->selected[id];

		/* Nothing calls the C library's other implementations, so probes there do no harm.
		 */
		if (!function->is_ifunc || function->chosen_vaddr || selected->is_dropped ||
		    !selected->module->is_present ||
		    (function->is_planned && module_hazards_of(function->code)->is_runtime))
			continue;
		function->chosen_vaddr = implementation_in(selected->module, selected, procfs);
		/* By name, another module may be bound to another version of the function. */
		for (size_t i = 0; !module_hazards_of(function->code)->is_runtime &&
				   !function->chosen_vaddr && i < modules->count;
		     i++) {
			if (modules->items[i]->is_present)
				function->chosen_vaddr =
					implementation_in(modules->items[i], selected, procfs);
		}
		modules->changes += function->chosen_vaddr != 0;
	}
}

static bool can_hook_main(const struct modules *modules)
{
	for (size_t i = 0; !modules->facts.is_unfiltered && i < modules->count; i++) {
		const struct module *module = modules->items[i];
		uint64_t main_vaddr =
			module->is_present && image_info(module->code->image)->is_program
				? readers_find_main(module->code)
				: 0;

		if (main_vaddr && !modules_withhold(modules, module->code, main_vaddr))
			return true;
	}
	return false;
}

void selection_note_assessment(struct selection *selection)
{
	bool awaits_main = false;

	for (size_t id = 0; id < selection->count; id++) {
		awaits_main |= selection->functions[id].refusal == withheld_until_main;
		if (selection->functions[id].is_planned && !selection->selected[id].has_row) {
			selection->selected[id].has_row = true;
			*ARRAY_APPEND(selection->order, selection->row_count) = id;
		}
	}
	selection->modules->is_main_awaited = awaits_main && can_hook_main(selection->modules);
}

static const char *problem_of(const struct plan_function *function)
{
	return function->refusal ? function->refusal : function->caveat;
}

static void explain_problem(const struct selection *selection, size_t first, struct notes *messages)
{
	const struct plan_function *function = &selection->functions[first];
	const char *problem = problem_of(function);
	char *names[NAMES_SHOWN];
	size_t count = 0;

	for (size_t id = first; id < selection->count; id++) {
		if (problem_of(&selection->functions[id]) == problem && count++ < NAMES_SHOWN)
			names[count - 1] = alloc_string(selection->selected[id].match.name);
	}

	char *list = phrase_names(names, MIN(count, NAMES_SHOWN), count, "and");

	notes_add(messages, "%s%s: %s", list,
		  !function->refusal || function->is_alias ? ""
		  : function->is_planned                   ? " stopped being counted"
							   : " cannot be measured",
		  problem);
	free(list);
}

void selection_explain(const struct selection *selection, struct notes *messages)
{
	struct notes explained = { 0 };

	for (size_t id = 0; id < selection->count; id++) {
		const char *problem = problem_of(&selection->functions[id]);

		if (problem && notes_add(&explained, "%s", problem))
			explain_problem(selection, id, messages);
	}
	notes_free(&explained);
}

static void describe_folding(const struct selection *selection, const size_t *rows,
			     struct profile *profile)
{
	size_t count = 0;

	for (size_t id = 0; id < selection->count; id++) {
		const struct selected *selected = &selection->selected[id];
		const struct notes *others = &selected->folding.others;

		if (rows[id] == NO_ROW || !others->count)
			continue;

		struct profile_function *function = &profile->functions[rows[id]];

		for (size_t i = 0; i < others->count; i++)
			*ARRAY_APPEND(function->folded_with, function->folded_count) =
				alloc_string(others->lines[i]);
		function->may_be_alias = !selected->folding.is_certain;
		if (count++ < NAMES_SHOWN)
			folding_explain(&selected->folding, function->name, &profile->warnings);
	}
	if (count > NAMES_SHOWN)
		notes_add(&profile->warnings,
			  "the same goes for %zu more, marked (folded); in JSON, "
			  "folded_with has the names",
			  count - NAMES_SHOWN);
}

static void describe_origin(const struct selection *selection, size_t id,
			    struct profile_function *function)
{
	const struct match *match = &selection->selected[id].match;
	const struct region *region = selection->functions[id].region;

	if (selection->selected[id].span)
		function->named_as = alloc_string(match->name);
	if (match->specs.count && !match->by_glob)
		function->named_as = alloc_string(selection->specs->items[match->spec].text);
	for (size_t i = 0; i < match->specs.count; i++) {
		const struct spec *spec = &selection->specs->items[match->specs.items[i]];

		if (spec->kind == SPEC_GLOB || spec->kind == SPEC_ADDRESS_GLOB)
			notes_add(&function->globs, "%s", spec->text);
	}
	for (size_t i = 0; region && i < selection->regions->count; i++) {
		const char *pattern = selection->regions->lines[i];

		if (!region_is_named(region, pattern))
			continue;
		if (strpbrk(pattern, "*?["))
			notes_add(&function->globs, "%s", pattern);
		else if (!function->named_as)
			function->named_as = alloc_string(pattern);
	}
}

size_t *selection_describe(struct selection *selection, bool only_named, struct profile *profile)
{
	size_t *rows = alloc_zeroed(selection->count, sizeof(*rows));

	for (size_t id = 0; id < selection->count; id++)
		rows[id] = NO_ROW;
	for (size_t i = 0; i < selection->row_count; i++) {
		size_t id = selection->order[i];
		struct selected *selected = &selection->selected[id];
		struct image *image = selected->module->code->image;

		if (selected->is_dropped || (only_named && selected->chosen_at_ns))
			continue;
		if (!selected->has_looked_up_source && !selected->module->is_stale)
			image_source(image, selected->match.vaddr, &selected->file,
				     &selected->line);
		selected->has_looked_up_source = true;
		rows[id] = profile->function_count;
		*ARRAY_APPEND(profile->functions,
			      profile->function_count) = (struct profile_function){
			.name = alloc_string(selected->match.name),
			.symbol = alloc_string(selected->match.symbol),
			.module = alloc_string(image_info(image)->path),
			.file = alloc_string(selected->file),
			.line = selected->line,
			.vaddr = selected->match.vaddr,
			.exit = selection->functions[id].region || selected->span
					? NULL
					: alloc_string(plan_exit_name(&selection->functions[id])),
			.tally.missing_probes = selection->functions[id].refusal &&
						!selection->functions[id].is_alias,
			.engine = alloc_string(selection->functions[id].is_patched ? "patch"
										   : "uprobe"),
			.is_region = selection->functions[id].region != NULL,
			.is_span = selected->span != NULL,
			.keyed_by = alloc_string(selected->typed.key),
		};
		for (size_t k = 0; k < MAX_CONDITIONS && selected->typed.conditions[k]; k++)
			notes_add(&profile->functions[rows[id]].conditions, "%s",
				  selected->typed.conditions[k]);
		describe_origin(selection, id, &profile->functions[rows[id]]);
	}
	describe_folding(selection, rows, profile);
	if (selection->binder)
		binder_explain(selection->binder, &profile->warnings);
	return rows;
}

void selection_free(struct selection *selection)
{
	for (size_t id = 0; id < selection->count; id++) {
		match_free(&selection->selected[id].match);
		free(selection->selected[id].file);
		notes_free(&selection->selected[id].folding.others);
		free(selection->functions[id].returns);
		free(selection->functions[id].points);
	}
	binder_free(selection->binder);
	free(selection->selected);
	free(selection->functions);
	free(selection->order);
}
