#include "run/selection.h"

#include <stdlib.h>
#include <string.h>

#include "code/hazards.h"
#include "code/withheld.h"
#include "core/alloc.h"
#include "core/log.h"
#include "core/text.h"
#include "run/region_names.h"

#define NO_ROW SIZE_MAX
#define NAMES_SHOWN 3

void selection_add(struct selection *selection, struct module *module, struct match *match)
{
	size_t id = selection->count;

	selection->functions =
		alloc_one_more(selection->functions, id, sizeof(struct plan_function));
	selection->rows = alloc_one_more(selection->rows, id, sizeof(size_t));
	selection->rows[id] = NO_ROW;
	selection->functions[id] = (struct plan_function){
		.code = module->code,
		.vaddr = match->vaddr,
		.id = (uint32_t)id,
		.is_ifunc = match->is_ifunc,
	};
	*ARRAY_APPEND(selection->selected, selection->count) =
		(struct selected){ .match = *match, .module = module };
	*match = (struct match){ 0 };
	module->is_measured = true;
}

void selection_drop(struct selection *selection, size_t id)
{
	size_t row = selection->rows[id];

	selection->selected[id].is_dropped = selection->has_dropped = true;
	selection->functions[id].refusal = selection->functions[id].caveat = NULL;
	if (row == NO_ROW)
		return;
	selection->rows[id] = NO_ROW;
	selection->row_count--;
	for (size_t other = 0; other < selection->count; other++) {
		if (selection->rows[other] != NO_ROW && selection->rows[other] > row)
			selection->rows[other]--;
	}
}

int selection_match(struct selection *selection, const struct module *only)
{
	for (size_t i = 0; i < selection->modules.count; i++) {
		struct module *module = selection->modules.items[i];
		struct matches matches = { 0 };

		if (!module->is_present || module->is_matched || (only && module != only))
			continue;
		module->is_matched = true;
		int error = specs_match(selection->specs, module->code->image, &matches,
					&selection->warnings);
		for (size_t j = 0; !error && j < matches.count; j++)
			selection_add(selection, module, &matches.items[j]);
		matches_free(&matches);
		if (error)
			return error;
		region_names_match(selection, module);
	}
	return 0;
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

bool selection_resolve_ifuncs(struct selection *selection, const struct procfs *procfs)
{
	const struct modules *modules = &selection->modules;
	bool learned = false;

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
		learned |= function->chosen_vaddr != 0;
	}
	return learned;
}

/* The caller frees the array. */
static struct code **codes_in_use(const struct modules *modules, size_t *count)
{
	struct code **codes = alloc_zeroed(modules->count, sizeof(struct code *));

	*count = 0;
	for (size_t i = 0; i < modules->count; i++) {
		if (modules->items[i]->is_present || modules->items[i]->is_measured)
			codes[(*count)++] = modules->items[i]->code;
	}
	return codes;
}

bool selection_needs_plan(const struct selection *selection)
{
	if (selection->count != selection->planned_count || !selection->count ||
	    selection->has_dropped)
		return selection->count != 0;
	if (selection->modules.has_unreadable != selection->options.has_unreadable_code)
		return true;
	struct program program;
	struct code **codes = codes_in_use(&selection->modules, &program.count);

	program.modules = codes;
	bool is_outdated = plan_is_outdated(&program, &selection->options, &selection->planner);
	free(codes);
	return is_outdated;
}

void selection_plan(struct selection *selection, struct plan *plan)
{
	struct program program;
	struct code **codes = codes_in_use(&selection->modules, &program.count);

	program.modules = codes;
	selection->options.has_unreadable_code = selection->modules.has_unreadable;
	selection->modules.has_moved = false;
	for (size_t id = 0; id < selection->count; id++)
		selection->functions[id].is_gone = selection->selected[id].module->is_stale ||
						   selection->selected[id].is_dropped;
	plan_make(&program, &selection->options, &selection->planner, selection->functions,
		  selection->count, plan);
	for (size_t id = 0; id < selection->count; id++) {
		if (selection->functions[id].is_planned && selection->rows[id] == NO_ROW &&
		    !selection->selected[id].is_dropped)
			selection->rows[id] = selection->row_count++;
	}
	/* Said at once too, while there is still time to stop. */
	if (plan->overridden_hazard &&
	    notes_add(&selection->warnings,
		      "--exit uretprobe can crash this program: %s; --exit auto is safe",
		      plan->overridden_hazard))
		log_warning("%s", selection->warnings.lines[selection->warnings.count - 1]);
	if (plan->disobeyed_for)
		notes_add(&selection->warnings,
			  "some functions have `ret` exits in spite of --exit uretprobe: %s",
			  plan->disobeyed_for);
	selection->planned_count = selection->count;
	selection->has_dropped = false;
	free(codes);
}

bool selection_withholds(const struct selection *selection, struct code *code, uint64_t vaddr)
{
	struct program program;
	struct code **codes = codes_in_use(&selection->modules, &program.count);

	program.modules = codes;
	bool withholds = withheld_why(&program, &selection->options, code, vaddr, vaddr + 1);
	free(codes);
	return withholds;
}

bool selection_awaits_main(const struct selection *selection)
{
	bool is_wanted = false;

	for (size_t id = 0; !selection->options.is_unfiltered && id < selection->count; id++)
		is_wanted |= selection->functions[id].refusal == withheld_until_main;
	for (size_t i = 0; is_wanted && i < selection->modules.count; i++) {
		const struct module *module = selection->modules.items[i];
		uint64_t main_vaddr =
			module->is_present && image_info(module->code->image)->is_program
				? readers_find_main(module->code)
				: 0;

		if (main_vaddr && !selection_withholds(selection, module->code, main_vaddr))
			return true;
	}
	return false;
}

void selection_mark_started(struct selection *selection)
{
	for (size_t i = 0; i < selection->modules.count; i++) {
		if (selection->modules.items[i]->is_present)
			selection->modules.items[i]->code->has_started = true;
	}
}

bool selection_mark_unstarted(struct selection *selection, bool all)
{
	bool matters = false;

	for (size_t i = 0; i < selection->modules.count; i++) {
		struct module *module = selection->modules.items[i];

		if (!module->code || !module->code->has_started || (module->is_present && !all))
			continue;
		module->code->has_started = false;
		matters |= module->is_measured &&
			   (module->code->moved_count || withheld_at_start(module->code));
	}
	return matters;
}

void selection_explain_unmatched(const struct selection *selection, bool is_early,
				 struct notes *messages)
{
	struct image **images = alloc_zeroed(selection->modules.count, sizeof(struct image *));
	size_t count = 0;

	for (size_t i = 0; i < selection->modules.count; i++) {
		if (selection->modules.items[i]->is_matched)
			images[count++] = selection->modules.items[i]->code->image;
	}
	if (specs_any_unmatched(selection->specs))
		(is_early ? specs_explain_so_far : specs_explain)(selection->specs, images, count,
								  messages);
	free(images);
	region_names_explain(selection, messages);
}

static const char *problem_of(const struct plan_function *function)
{
	return function->refusal ? function->refusal : function->caveat;
}

static void explain_problem(const struct selection *selection, size_t first, struct notes *messages)
{
	const struct plan_function *function = &selection->functions[first];
	const char *problem = problem_of(function);
	struct text_buffer names;
	size_t count = 0;

	text_buffer_open(&names);
	for (size_t id = first; id < selection->count; id++) {
		if (problem_of(&selection->functions[id]) == problem && count++ < NAMES_SHOWN)
			fprintf(names.stream, "%s%s", id == first ? "" : ", ",
				selection->selected[id].match.name);
	}
	if (count > NAMES_SHOWN)
		fprintf(names.stream, " and %zu more", count - NAMES_SHOWN);
	notes_add(messages, "%s%s: %s", text_buffer_close(&names),
		  !function->refusal || function->is_alias ? ""
		  : function->is_planned                   ? " stopped being counted"
							   : " cannot be measured",
		  problem);
	free(names.text);
}

void selection_explain_plan(const struct selection *selection, struct notes *messages)
{
	struct notes explained = { 0 };

	for (size_t id = 0; id < selection->count; id++) {
		const char *problem = problem_of(&selection->functions[id]);

		if (problem && notes_add(&explained, "%s", problem))
			explain_problem(selection, id, messages);
	}
	notes_free(&explained);
}

static const char *exit_of(const struct plan_function *function)
{
	if (function->region)
		return NULL;
	return function->uses_uretprobe ? "uretprobe" : "ret";
}

void selection_describe(struct selection *selection, struct profile *profile)
{
	profile->function_count = selection->row_count;
	profile->functions = alloc_zeroed(selection->row_count, sizeof(*profile->functions));
	for (size_t id = 0; id < selection->count; id++) {
		struct selected *selected = &selection->selected[id];
		struct image *image = selected->module->code->image;

		if (selection->rows[id] == NO_ROW)
			continue;
		if (!selected->has_looked_up_source && !selected->module->is_stale)
			image_source(image, selected->match.vaddr, &selected->file,
				     &selected->line);
		selected->has_looked_up_source = true;
		profile->functions[selection->rows[id]] = (struct profile_function){
			.name = alloc_string(selected->match.name),
			.symbol = alloc_string(selected->match.symbol),
			.module = alloc_string(image_info(image)->path),
			.file = alloc_string(selected->file),
			.line = selected->line,
			.vaddr = selected->match.vaddr,
			.exit = alloc_string(exit_of(&selection->functions[id])),
			.is_region = selection->functions[id].region != NULL,
		};
	}
}

void selection_free(struct selection *selection)
{
	for (size_t id = 0; id < selection->count; id++) {
		free(selection->selected[id].match.name);
		free(selection->selected[id].match.symbol);
		free(selection->selected[id].file);
	}
	free(selection->selected);
	free(selection->functions);
	free(selection->rows);
	modules_free(&selection->modules);
	notes_free(&selection->warnings);
}
