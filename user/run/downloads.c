#include "run/downloads.h"

#include "core/system.h"

/* Enough for a file in the cache, and less than the time for which a loading thread is held. */
#define ATTACHED_PATIENCE_NS (100 * NS_PER_MS)
#define LAUNCHED_PATIENCE_NS NS_PER_SECOND
#define LOOK_INTERVAL_NS (50 * NS_PER_MS)

void downloads_start(struct downloads *downloads, struct probing *probing, bool is_launched)
{
	*downloads = (struct downloads){
		.probing = probing,
		.patience_ns = is_launched ? LAUNCHED_PATIENCE_NS : ATTACHED_PATIENCE_NS,
	};
	specs_set_patience(probing->selection.specs, downloads->patience_ns);
}

static bool is_waiting(const struct module *module)
{
	return module->code && image_awaits_download(module->code->image);
}

static struct module *first_waiting(const struct downloads *downloads)
{
	const struct modules *modules = &downloads->probing->selection.modules;

	for (size_t i = 0; i < modules->count; i++) {
		if (is_waiting(modules->items[i]))
			return modules->items[i];
	}
	return NULL;
}

uint64_t downloads_deadline_ns(const struct downloads *downloads)
{
	return first_waiting(downloads) ? downloads->looked_at_ns + LOOK_INTERVAL_NS : 0;
}

static bool is_selected(const struct selection *selection, size_t count,
			const struct module *module, uint64_t vaddr)
{
	for (size_t id = 0; id < count; id++) {
		if (selection->selected[id].module == module &&
		    selection->selected[id].match.vaddr == vaddr)
			return true;
	}
	return false;
}

static int match_again(struct probing *probing, struct module *module)
{
	struct selection *selection = &probing->selection;
	size_t before = selection->count;
	struct matches matches;
	int error =
		specs_match(selection->specs, module->code->image, &matches, &selection->warnings);

	for (size_t i = 0; !error && i < matches.count; i++) {
		if (!is_selected(selection, before, module, matches.items[i].vaddr))
			selection_add(selection, module, &matches.items[i]);
	}
	matches_free(&matches);
	if (error || selection->count == before)
		return error;
	notes_add(&selection->warnings,
		  "the debug file of %s came only once its code was running, so the first calls "
		  "may be missing",
		  image_info(module->code->image)->path);
	return follow_selection(&probing->follower);
}

/* One at a time, since each is a process. */
int downloads_timer(struct downloads *downloads)
{
	struct module *module = first_waiting(downloads);
	int error = 0;

	downloads->looked_at_ns = monotonic_ns();
	if (module && image_continue_download(module->code->image) && !module->is_stale)
		error = match_again(downloads->probing, module);
	if (!first_waiting(downloads))
		specs_set_patience(downloads->probing->selection.specs, downloads->patience_ns);
	return error;
}

void downloads_describe(const struct downloads *downloads, struct profile *profile)
{
	const struct modules *modules = &downloads->probing->selection.modules;

	for (size_t i = 0; i < modules->count; i++) {
		if (is_waiting(modules->items[i]))
			notes_add(&profile->warnings,
				  "DEBUGINFOD_URLS has yet to give the debug file of %s",
				  image_info(modules->items[i]->code->image)->path);
	}
}
