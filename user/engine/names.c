#include "engine/names.h"

#include <errno.h>
#include <stdlib.h>

#include "code/markers.h"
#include "core/alloc.h"
#include "core/log.h"
#include "core/meter.h"
#include "core/str.h"
#include "engine/spans.h"
#include "symbols/names/near_miss.h"
#include "symbols/names/span.h"

static void match_regions(struct selection *selection, struct module *module)
{
	const struct notes *patterns = selection->regions;

	if (!patterns->count)
		return;

	const struct regions *regions = markers_regions(module->code);
	for (size_t i = 0; i < regions->count; i++) {
		const struct region *region = &regions->items[i];
		bool is_named = false;

		for (size_t j = 0; !is_named && j < patterns->count; j++)
			is_named = region_is_named(region, patterns->lines[j]);
		if (is_named)
			selection_add_region(selection, module, region);
	}
}

int names_match_functions(struct selection *selection, struct module *module)
{
	bool is_new = !module->is_measured;
	struct matches matches = { 0 };
	int error =
		specs_match(selection->specs, module->code->image, &matches, selection->warnings);

	for (size_t i = 0; !error && i < matches.count; i++) {
		if (is_new ||
		    selection_find(selection, module, matches.items[i].vaddr) == NO_FUNCTION)
			selection_add(selection, module, &matches.items[i]);
	}
	matches_free(&matches);
	return error;
}

int names_match(struct selection *selection)
{
	const struct modules *modules = selection->modules;
	int error = 0;

	for (size_t i = 0; !error && i < modules->count && !(i && selection->skips_libraries);
	     i++) {
		struct module *module = modules->items[i];

		if (!module->is_present || module->is_matched)
			continue;
		module->is_matched = true;
		error = names_match_functions(selection, module);
		match_regions(selection, module);
		if (!error)
			error = spans_match(selection, module);
	}
	spans_note_waiting(selection);
	return error;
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
	const char **names = known_names(selection->modules, &count);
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

static void point_to_symbol_files(struct image *const *images, size_t count, struct notes *messages)
{
	for (size_t i = 0; i < count; i++) {
		const struct image_info *info = image_info(images[i]);

		if (image_has_names_from_nm(images[i])) {
			notes_add(
				messages,
				"a name from nm's output is a function's only where the code of %s "
				"shows that one starts; with an ELF file, --symbols needs no such "
				"proof",
				info->file_name);
			return;
		}
		if ((info->is_program || count == 1) && image_is_stripped(images[i])) {
			notes_add(messages,
				  "if the symbols of %s are elsewhere, add --symbols FILE: an "
				  "unstripped copy, a debug file, or nm's output",
				  info->file_name);
			return;
		}
	}
}

void names_explain(const struct selection *selection, bool is_early, struct notes *messages)
{
	struct image **images = NULL;
	size_t count = 0;

	for (size_t i = 0; i < selection->modules->count; i++) {
		if (selection->modules->items[i]->is_matched)
			*ARRAY_APPEND(images, count) = selection->modules->items[i]->code->image;
	}
	if (specs_any_unmatched(selection->specs))
		(is_early ? specs_explain_so_far : specs_explain)(selection->specs, images, count,
								  messages);
	for (size_t i = 0; i < selection->specs->span_count; i++)
		span_explain(&selection->specs->spans[i], images, count, is_early, messages);
	if (!is_early && specs_any_unmatched(selection->specs))
		point_to_symbol_files(images, count, messages);
	free(images);
	for (size_t i = 0; i < specs_count(selection->specs); i++) {
		const char *spec = specs_unmatched(selection->specs, i);

		if (spec && names_a_region(selection->modules, spec))
			notes_add(messages, "'%s' names a region: measure it with --region '%s'",
				  spec, spec);
		if (spec && starts_with(spec, "usdt:"))
			notes_add(messages,
				  "a USDT probe is a point, and has no calls: measure from one to "
				  "another with --span START,END");
	}
	for (size_t i = 0; i < selection->regions->count; i++) {
		if (!has_matched(selection, selection->regions->lines[i]))
			explain(selection, selection->regions->lines[i], messages);
	}
}

int names_check_values(const struct selection *selection, bool is_early)
{
	struct notes errors = { 0 };
	int error = 0;

	if (selection->binder)
		binder_check(selection->binder, is_early, &errors);
	for (size_t i = 0; i < errors.count; i++)
		error = log_error(EINVAL, "%s", errors.lines[i]);
	notes_free(&errors);
	return error;
}
