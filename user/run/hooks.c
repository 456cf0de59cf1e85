#include "run/hooks.h"

#include <link.h>

#include "plan/traits.h"

int hooks_set_in_loader(struct collector *collector, struct image *image)
{
	const struct symbol *symbol = image_find(image, "_dl_debug_state", NULL);
	uint64_t cookie = NOTICE_LOADER, vaddr;

	if (!symbol)
		return 0;
	if (image_find_object(image, "_r_debug", &vaddr))
		cookie |= (vaddr + offsetof(struct r_debug, r_state) - symbol->vaddr)
			  << HOLD_DISTANCE_SHIFT;
	return collector_hook(collector, image, symbol->vaddr, cookie, false);
}

static int set_in_module(struct collector *collector, struct code *code, struct hook_needs needs)
{
	uint64_t execve_vaddr = needs.exec ? traits_of(code)->execve_vaddr : 0;
	const struct symbol *exit =
		needs.thread_exit ? image_find(code->image, "pthread_exit", NULL) : NULL;
	int error = hooks_set_in_loader(collector, code->image);

	if (!error && execve_vaddr)
		error = collector_hook(collector, code->image, execve_vaddr, NOTICE_BEFORE_EXEC,
				       false);
	if (!error && exit)
		error = collector_hook(collector, code->image, exit->vaddr, NOTICE_THREAD_EXIT,
				       false);
	return error;
}

int hooks_set(struct collector *collector, const struct modules *modules, struct hook_needs needs)
{
	bool ends_threads = false;
	int error = 0;

	for (size_t i = 0; i < modules->count; i++) {
		if (!modules->items[i]->is_present)
			continue;
		needs.exec |= traits_of(modules->items[i]->code)->execs;
		ends_threads |= traits_of(modules->items[i]->code)->ends_threads;
	}
	needs.thread_exit &= ends_threads;
	for (size_t i = 0; !error && i < modules->count; i++) {
		if (modules->items[i]->is_present)
			error = set_in_module(collector, modules->items[i]->code, needs);
	}
	return error;
}
