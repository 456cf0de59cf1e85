#include "run/region_names.h"

#include <stdlib.h>

#include "code/markers.h"
#include "core/alloc.h"
#include "symbols/names/near_miss.h"

void region_names_match(struct selection *selection, struct module *module)
{
	const struct notes *patterns = selection->regions;

	if (!patterns || !patterns->count)
		return;

	const struct regions *regions = markers_regions(module->code);
	for (size_t i = 0; i < regions->count; i++) {
		const struct region *region = &regions->items[i];
		bool is_named = false;

		for (size_t j = 0; !is_named && j < patterns->count; j++)
			is_named = region_is_named(region, patterns->lines[j]);
		if (!is_named)
			continue;

		size_t id = selection->count;
		selection_add(selection, module,
			      &(struct match){ .vaddr = region->vaddr,
					       .name = alloc_string(region->name) });
		selection->functions[id].region = region;
		selection->selected[id].file = alloc_string(region->file);
		selection->selected[id].line = region->line;
		selection->selected[id].has_looked_up_source = true;
	}
}

static bool has_matched(const struct selection *selection, const char *pattern)
{
	for (size_t id = 0; id < selection->count; id++) {
		const struct region *region = selection->functions[id].region;

		if (region && region_is_named(region, pattern))
			return true;
	}
	return false;
}

/* As users type them, without a colon. The caller frees the array. */
static const char **known_names(const struct modules *modules, size_t *count)
{
	const char **names = NULL;

	*count = 0;
	for (size_t i = 0; i < modules->count; i++) {
		if (!modules->items[i]->is_matched)
			continue;

		const struct regions *regions = markers_regions(modules->items[i]->code);
		for (size_t j = 0; j < regions->count; j++)
			*ARRAY_APPEND(names, *count) =
				regions->items[j].name + (*regions->items[j].name == ':');
	}
	return names;
}

static void explain(const struct selection *selection, const char *pattern, struct notes *messages)
{
	size_t count;
	const char **names = known_names(&selection->modules, &count);
	char *near = near_misses_among(pattern + (*pattern == ':'), names, count);

	if (near)
		notes_add(messages, "no region matches '%s': did you mean %s?", pattern, near);
	else if (count)
		notes_add(messages, "no region matches '%s': `pmbpf list` shows those there are",
			  pattern);
	else
		notes_add(
			messages,
			"no region matches '%s': the code so far marks none; use CYCLE_COUNTER_TIC "
			"and _TOC from <pmbpf/cycle_counter.h>, and leave PMBPF_DISABLE undefined",
			pattern);
	free(near);
	free(names);
}

static bool names_a_region(const struct modules *modules, const char *pattern)
{
	for (size_t i = 0; i < modules->count; i++) {
		const struct regions *regions = modules->items[i]->is_matched
							? markers_regions(modules->items[i]->code)
							: NULL;

		for (size_t j = 0; regions && j < regions->count; j++) {
			if (region_is_named(&regions->items[j], pattern))
				return true;
		}
	}
	return false;
}

void region_names_explain(const struct selection *selection, struct notes *messages)
{
	for (size_t i = 0; i < specs_count(selection->specs); i++) {
		const char *spec = specs_unmatched(selection->specs, i);

		if (spec && names_a_region(&selection->modules, spec))
			notes_add(messages, "'%s' names a region: measure it with --region '%s'",
				  spec, spec);
	}
	for (size_t i = 0; selection->regions && i < selection->regions->count; i++) {
		if (!has_matched(selection, selection->regions->lines[i]))
			explain(selection, selection->regions->lines[i], messages);
	}
}
