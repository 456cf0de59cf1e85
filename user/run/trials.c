#include "run/trials.h"

#include <string.h>

#include "core/alloc.h"
#include "core/system.h"

static struct module *module_of(const struct modules *modules, const struct profile_frame *frame)
{
	for (size_t i = 0; i < modules->count; i++) {
		struct module *module = modules->items[i];

		if (module->is_present &&
		    strcmp(image_info(module->code->image)->path, frame->module) == 0)
			return module;
	}
	return NULL;
}

static void answer(struct hot *hot, struct selection *selection, const struct profile_frame *frame)
{
	struct module *module = module_of(selection->modules, frame);

	if (!module || !image_starts_function(module->code->image, frame->vaddr) ||
	    frame->vaddr == image_info(module->code->image)->entry_vaddr) {
		hot_answer(hot, NO_FUNCTION, false);
		return;
	}
	uint32_t id = selection_find(selection, module, frame->vaddr);

	hot_answer(hot, id == NO_FUNCTION ? (uint32_t)selection->count : id, id != NO_FUNCTION);
	if (id != NO_FUNCTION)
		return;
	id = selection_add(
		selection, module,
		&(struct match){ .vaddr = frame->vaddr, .name = alloc_string(frame->name) });
	selection->selected[id].chosen_at_ns = monotonic_ns();
}

static bool is_on_trial(const struct selected *selected)
{
	return selected->chosen_at_ns && !selected->is_dropped;
}

int trial_begin(struct hot *hot, struct selection *selection, struct tracker *tracker)
{
	int error = 0;

	for (uint32_t id = 0; id < selection->count; id++) {
		if (is_on_trial(&selection->selected[id]))
			selection_drop(selection, id);
	}
	for (bool has_vacancies = true; !error && has_vacancies;) {
		for (const struct profile_frame *frame; (frame = hot_next(hot));)
			answer(hot, selection, frame);
		error = tracker_refresh(tracker);
		has_vacancies = false;
		for (uint32_t id = 0; id < selection->count; id++) {
			if (!is_on_trial(&selection->selected[id]) ||
			    !selection->functions[id].refusal)
				continue;
			hot_refuse(hot, id, selection->functions[id].refusal);
			selection_drop(selection, id);
			has_vacancies = true;
		}
	}
	return error;
}
