#include "engine/spans.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "core/meter.h"
#include "core/shorten.h"
#include "symbols/names/span.h"

/* Item i of each array is about the same point. */
struct found_points {
	struct span_point *points;
	struct value_place *places;
	struct module **modules;
	size_t count;
};

static int find_points(struct selection *selection, struct span_spec *span, bool is_end,
		       struct module *module, struct found_points *found)
{
	struct span_end *end = &span->ends[is_end];
	struct span_place *places;
	size_t count;
	int error = span_end_match(end, module->code->image, &places, &count, selection->warnings);

	for (size_t i = 0; i < count; i++) {
		size_t place_count = found->count, module_count = found->count;

		*ARRAY_APPEND(found->modules, module_count) = module;
		*ARRAY_APPEND(found->places, place_count) = (struct value_place){
			.image = module->code->image,
			.vaddr = places[i].vaddr,
			.kind = !end->function   ? PLACE_USDT
				: end->is_return ? PLACE_RETURN
						 : PLACE_ENTRY,
			.is_end = is_end,
			.usdt_arguments = places[i].usdt_arguments,
		};
		*ARRAY_APPEND(found->points, found->count) = (struct span_point){
			.code = module->code,
			.vaddr = places[i].vaddr,
			.semaphore_vaddr = places[i].semaphore_vaddr,
			.kind = !end->function   ? POINT_USDT
				: end->is_return ? POINT_RETURN
						 : POINT_ENTRY,
			.is_end = is_end,
		};
	}
	free(places);
	return error;
}

static void add_points(struct selection *selection, uint32_t id, struct found_points *found)
{
	struct plan_function *function = &selection->functions[id];
	const struct selected *selected = &selection->selected[id];

	for (size_t i = 0; i < found->count; i++) {
		struct span_point *point = &found->points[i];

		if (function->rules) {
			point->rules = binder_bind_point(selection->binder, &found->places[i],
							 &selected->typed, function->rules);
			if (!point->rules) {
				notes_add(
					selection->warnings,
					"%s is not measured in %s, where one of its values cannot "
					"be read",
					brief_name(selected->match.name).text,
					point->code->info->path);
				continue;
			}
			selection_note_needs(selection, id, point->rules);
		}
		*ARRAY_APPEND(function->points, function->point_count) = *point;
		found->modules[i]->is_measured = true;
		selection->modules->changes++;
	}
}

static uint32_t find_row(const struct selection *selection, const struct span_spec *span)
{
	for (uint32_t id = 0; id < selection->count; id++) {
		if (selection->selected[id].span == span && !selection->functions[id].is_gone)
			return id;
	}
	return NO_FUNCTION;
}

static int match_span(struct selection *selection, struct span_spec *span, struct module *module)
{
	const struct modules *modules = selection->modules;
	uint32_t id = find_row(selection, span);
	struct found_points found = { 0 };
	int error = find_points(selection, span, false, module, &found);

	if (!error)
		error = find_points(selection, span, true, module, &found);
	if (id == NO_FUNCTION && found.count) {
		found.count = 0;
		for (int is_end = 0; is_end <= 1; is_end++) {
			for (size_t i = 0; !error && i < modules->count; i++) {
				struct module *each = modules->items[i];

				if (each->is_matched && !each->is_stale)
					error = find_points(selection, span, is_end, each, &found);
			}
		}
		if (!error && found.count && !found.points[0].is_end &&
		    found.points[found.count - 1].is_end)
			id = selection_add_span(selection, found.modules[0], span, found.places,
						found.count);
	}
	if (!error && id != NO_FUNCTION)
		add_points(selection, id, &found);
	free(found.points);
	free(found.places);
	free(found.modules);
	return error;
}

int spans_match(struct selection *selection, struct module *module)
{
	int error = 0;

	for (size_t i = 0; !error && i < selection->specs->span_count; i++)
		error = match_span(selection, &selection->specs->spans[i], module);
	return error;
}

void spans_note_waiting(struct selection *selection)
{
	for (size_t i = 0; i < selection->specs->span_count; i++) {
		struct span_spec *span = &selection->specs->spans[i];

		if (span->has_waited && span->ends[1].has_matched)
			notes_add(
				selection->warnings,
				"%s is measured only since the code with its end was loaded, so a "
				"span that began before is not counted",
				brief_name(span->text).text);
		span->has_waited = span->ends[0].has_matched && !span->ends[1].has_matched;
	}
}
