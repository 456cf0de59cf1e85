#include "engine/uncalled.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "core/meter.h"
#include "symbols/names/spec.h"

/* More than a report explains, and few enough for each dump of a run with a long list of names. */
#define MOST_DESCRIBED 32

/* The dynamic loader binds a name to the first module that exports it, as with another malloc. */
static const char *find_other_exporter(const struct selection *selection,
				       const struct selected *selected)
{
	const struct match *match = &selected->match;
	const char *name = match->symbol ? match->symbol : match->name;
	const struct symbol *own = image_find(selected->module->code->image, name, NULL);

	for (size_t i = 0; own && own->is_exported && i < selection->modules->count; i++) {
		const struct module *module = selection->modules->items[i];

		if (module == selected->module || !module->is_present)
			continue;

		const struct symbol *other = image_find(module->code->image, name, NULL);

		if (other && other->is_exported &&
		    selection_find(selection, module, other->vaddr) == NO_FUNCTION)
			return image_info(module->code->image)->path;
	}
	return NULL;
}

static void describe(const struct selection *selection, const struct selected *selected, bool final,
		     struct profile_function *function)
{
	const struct match *match = &selected->match;

	for (size_t i = 0; i < match->inliner_count; i++) {
		char *name = name_of_function(selected->module->code->image, match->inliners[i]);

		notes_add(&function->inlined_into, "%s", name);
		free(name);
	}
	function->part = alloc_string(match->part);
	/* This reads the other modules' symbols, for which a held thread must not wait. */
	if (final && selection->specs->items[match->spec].module)
		function->also_in = alloc_string(find_other_exporter(selection, selected));
}

void uncalled_describe(const struct selection *selection, const size_t *rows,
		       struct profile *profile)
{
	size_t count = 0;

	for (size_t id = 0; id < selection->count && count < MOST_DESCRIBED; id++) {
		const struct selected *selected = &selection->selected[id];
		const struct match *match = &selected->match;

		if (rows[id] == NO_ROW || profile->functions[rows[id]].tally.calls ||
		    !match->specs.count || match->by_glob || selected->module->is_stale)
			continue;

		struct profile_function *function = &profile->functions[rows[id]];

		describe(selection, selected, profile->final, function);
		count += match->inliner_count || match->part ||
			 selection->specs->items[match->spec].module;
	}
}
