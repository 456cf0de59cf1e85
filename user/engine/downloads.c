#include "engine/downloads.h"

#include "core/system.h"
#include "engine/names.h"

/* Enough for a file in the cache, and less than the time for which a loading thread is held. */
#define ATTACHED_PATIENCE_NS (100 * NS_PER_MS)
#define LAUNCHED_PATIENCE_NS NS_PER_SECOND
#define LOOK_INTERVAL_NS (50 * NS_PER_MS)

void downloads_start(struct downloads *downloads, struct selection *selection, bool is_launched)
{
	*downloads = (struct downloads){
		.selection = selection,
		.patience_ns = is_launched ? LAUNCHED_PATIENCE_NS : ATTACHED_PATIENCE_NS,
	};
	specs_set_patience(selection->specs, downloads->patience_ns);
}

static bool is_waiting(const struct module *module)
{
	return module->code && image_awaits_download(module->code->image);
}

static struct module *first_waiting(const struct downloads *downloads)
{
	const struct modules *modules = downloads->selection->modules;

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

/* One at a time, since each is a process. */
int downloads_timer(struct downloads *downloads)
{
	struct selection *selection = downloads->selection;
	struct module *module = first_waiting(downloads);
	size_t before = selection->count;
	int error = 0;

	downloads->looked_at_ns = monotonic_ns();
	if (module && image_continue_download(module->code->image) && !module->is_stale)
		error = names_match_functions(selection, module);
	if (selection->count > before)
		notes_add(selection->warnings,
			  "the debug file of %s came only once its code was running, so the first "
			  "calls may be missing",
			  image_info(module->code->image)->path);
	if (!first_waiting(downloads))
		specs_set_patience(selection->specs, downloads->patience_ns);
	return error;
}

void downloads_describe(const struct downloads *downloads, struct profile *profile)
{
	const struct modules *modules = downloads->selection->modules;

	for (size_t i = 0; i < modules->count; i++) {
		if (is_waiting(modules->items[i]))
			notes_add(&profile->warnings,
				  "DEBUGINFOD_URLS has yet to give the debug file of %s",
				  image_info(modules->items[i]->code->image)->path);
	}
}
