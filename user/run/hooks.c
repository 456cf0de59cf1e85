#include "run/hooks.h"

#include <link.h>

#include "code/entry.h"
#include "code/hazards.h"
#include "code/withheld.h"

static int set(struct collector *collector, const struct selection *selection, struct code *code,
	       uint64_t vaddr, uint64_t cookie)
{
	if (!selection_withholds(selection, code, vaddr))
		return collector_hook(collector, code->image, vaddr, cookie, false);
	collector_unhook(collector, code->image, vaddr);
	return 0;
}

/* At the first instruction that the kernel takes. */
static int set_at_entry(struct collector *collector, const struct selection *selection,
			struct code *code, uint64_t start, enum notice_type notice)
{
	struct entry entry;

	if (!start || !entry_find(code_body(code, start), &(struct entry_rules){ 0 }, &entry))
		return 0;
	return set(collector, selection, code, entry.insn.vaddr, notice);
}

int hooks_set_in_loader(struct collector *collector, const struct selection *selection,
			struct code *code)
{
	const struct symbol *symbol = image_find(code->image, "_dl_debug_state", NULL);
	uint64_t cookie = NOTICE_LOADER, vaddr;

	if (!symbol)
		return 0;
	if (image_find_object(code->image, "_r_debug", &vaddr))
		cookie |= (vaddr + offsetof(struct r_debug, r_state) - symbol->vaddr)
			  << HOLD_DISTANCE_SHIFT;
	return set(collector, selection, code, symbol->vaddr, cookie);
}

static int set_in_module(struct collector *collector, const struct selection *selection,
			 struct code *code, struct hook_needs needs)
{
	uint64_t execve_vaddr = needs.exec ? module_hazards_of(code)->execve_vaddr : 0;
	const struct symbol *exit =
		needs.thread_exit ? image_find(code->image, "pthread_exit", NULL) : NULL;
	int error = hooks_set_in_loader(collector, selection, code);

	if (!error && execve_vaddr)
		error = set(collector, selection, code, execve_vaddr, NOTICE_BEFORE_EXEC);
	if (!error && exit)
		error = set(collector, selection, code, exit->vaddr, NOTICE_THREAD_EXIT);
	if (!error && image_info(code->image)->is_program && selection_awaits_main(selection))
		error = set_at_entry(collector, selection, code, readers_find_main(code),
				     NOTICE_MAIN);
	return error;
}

/* A mover that may never run leaves the probes in until it does. */
static int watch_movers(struct collector *collector, const struct selection *selection,
			struct code *code)
{
	const struct readers *movers = readers_movers(code);
	int error = 0;

	for (size_t i = 0; !error && i < movers->count; i++) {
		if (!movers->items[i].runs_at_start)
			error = set_at_entry(collector, selection, code, movers->items[i].start,
					     NOTICE_MOVE);
	}
	return error;
}

int hooks_set(struct collector *collector, const struct selection *selection,
	      struct hook_needs needs)
{
	const struct modules *modules = &selection->modules;
	bool ends_threads = false, measures_program = false;
	int error = 0;

	for (size_t i = 0; i < modules->count; i++) {
		const struct module *module = modules->items[i];

		if (!module->is_present)
			continue;
		needs.exec |= module_hazards_of(module->code)->execs;
		ends_threads |= module_hazards_of(module->code)->ends_threads;
		measures_program |=
			module->is_measured && image_info(module->code->image)->is_program;
	}
	needs.thread_exit &= ends_threads;
	for (size_t i = 0; !error && i < modules->count; i++) {
		const struct module *module = modules->items[i];

		if (!module->is_present)
			continue;
		error = set_in_module(collector, selection, module->code, needs);
		if (!error && !selection->options.is_forced &&
		    (measures_program || module->is_measured))
			error = watch_movers(collector, selection, module->code);
	}
	return error;
}
