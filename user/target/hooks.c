#include "target/hooks.h"

#include <link.h>
#include <stdlib.h>

#include "code/entry.h"
#include "code/withheld.h"
#include "core/alloc.h"
#include "tracker_maps.h"

static int attach(struct hooks *hooks, struct hook *hook)
{
	struct link_request request = hooks->request;
	uint64_t file_offset;

	if (!hooks->are_on || request.program_fd < 0 || !hook->code ||
	    !image_file_offset(hook->code->image, hook->vaddr, &file_offset))
		return 0;
	if (hook->cookie == NOTICE_START)
		request.filter.count = 0;
	request.file_fd = image_info(hook->code->image)->fd;
	request.file_name = image_info(hook->code->image)->path;
	link_request_add(&request, file_offset, hook->cookie);
	return links_attach(&hook->links, &request);
}

static void end(struct hooks *hooks, struct hook *hook, enum harm harm)
{
	detacher_add(hooks->detacher, &hook->links, harm);
	hook->code = NULL;
}

static bool is_vital(uint64_t cookie)
{
	return cookie == NOTICE_MOVE || cookie == NOTICE_MAIN;
}

static int add(struct hooks *hooks, struct code *code, uint64_t vaddr, uint64_t cookie)
{
	if (hooks->are_given_up && !is_vital(cookie))
		return 0;
	for (const struct hook *hook = hooks->items; hook < hooks->items + hooks->count; hook++) {
		if (hook->code == code && hook->vaddr == vaddr && hook->cookie == cookie)
			return 0;
	}
	struct hook *added = ARRAY_APPEND(hooks->items, hooks->count);

	*added = (struct hook){ .code = code, .vaddr = vaddr, .cookie = cookie };
	return attach(hooks, added);
}

static int set(struct hooks *hooks, struct code *code, uint64_t vaddr, uint64_t cookie)
{
	if (!modules_withhold(hooks->modules, code, vaddr))
		return add(hooks, code, vaddr, cookie);
	for (struct hook *hook = hooks->items; hook < hooks->items + hooks->count; hook++) {
		if (hook->code == code && hook->vaddr == vaddr)
			end(hooks, hook, HARM_DEADLY);
	}
	return 0;
}

/* At the first instruction that the kernel takes. */
static int set_at_entry(struct hooks *hooks, struct code *code, uint64_t start,
			enum notice_type notice)
{
	struct entry entry;

	if (!start || !entry_find(code_body(code, start), &(struct entry_rules){ 0 }, &entry))
		return 0;
	return set(hooks, code, entry.insn.vaddr, notice);
}

int hooks_set_at_start(struct hooks *hooks, struct code *code)
{
	return add(hooks, code, image_info(code->image)->entry_vaddr, NOTICE_START);
}

int hooks_set_in_loader(struct hooks *hooks, struct code *code)
{
	const struct symbol *symbol = image_find(code->image, "_dl_debug_state", NULL);
	uint64_t cookie = NOTICE_LOADER, vaddr;

	if (!symbol)
		return 0;
	if (image_find_object(code->image, "_r_debug", &vaddr))
		cookie |= (vaddr + offsetof(struct r_debug, r_state) - symbol->vaddr)
			  << HOLD_DISTANCE_SHIFT;
	return set(hooks, code, symbol->vaddr, cookie);
}

static int set_in_module(struct hooks *hooks, struct code *code, bool needs_exec,
			 bool needs_thread_exit)
{
	uint64_t execve_vaddr = needs_exec ? module_hazards_of(code)->execve_vaddr : 0;
	const struct symbol *exit =
		needs_thread_exit ? image_find(code->image, "pthread_exit", NULL) : NULL;
	int error = hooks_set_in_loader(hooks, code);

	if (!error && execve_vaddr)
		error = set(hooks, code, execve_vaddr, NOTICE_BEFORE_EXEC);
	if (!error && exit)
		error = set(hooks, code, exit->vaddr, NOTICE_THREAD_EXIT);
	if (!error && image_info(code->image)->is_program && hooks->modules->is_main_awaited)
		error = set_at_entry(hooks, code, readers_find_main(code), NOTICE_MAIN);
	return error;
}

/* A mover that may never run leaves the probes in until it does. */
static int watch_movers(struct hooks *hooks, struct code *code)
{
	const struct readers *movers = readers_movers(code);
	int error = 0;

	for (size_t i = 0; !error && i < movers->count; i++) {
		if (!movers->items[i].runs_at_start)
			error = set_at_entry(hooks, code, movers->items[i].start, NOTICE_MOVE);
	}
	return error;
}

int hooks_set(struct hooks *hooks, bool needs_thread_exit)
{
	const struct modules *modules = hooks->modules;
	bool needs_exec = hooks->has_children, ends_threads = false, measures_program = false;
	int error = 0;

	for (size_t i = 0; i < modules->count; i++) {
		const struct module *module = modules->items[i];

		if (!module->is_present)
			continue;
		needs_exec |= module_hazards_of(module->code)->execs;
		ends_threads |= module_hazards_of(module->code)->ends_threads;
		measures_program |=
			module->is_measured && image_info(module->code->image)->is_program;
	}
	for (size_t i = 0; !error && i < modules->count; i++) {
		const struct module *module = modules->items[i];

		if (!module->is_present)
			continue;
		error = set_in_module(hooks, module->code, needs_exec,
				      needs_thread_exit && ends_threads);
		if (!error && !modules->facts.is_forced &&
		    (measures_program || module->is_measured))
			error = watch_movers(hooks, module->code);
	}
	return error;
}

int hooks_switch(struct hooks *hooks, bool on)
{
	int error = 0;

	hooks->are_on = on;
	for (size_t i = 0; !error && i < hooks->count; i++) {
		detacher_add(hooks->detacher, &hooks->items[i].links, HARM_NONE);
		error = attach(hooks, &hooks->items[i]);
	}
	return error;
}

int hooks_renew(struct hooks *hooks)
{
	for (size_t i = 0; i < hooks->count; i++) {
		if (hooks->items[i].cookie == NOTICE_START)
			end(hooks, &hooks->items[i], HARM_NONE);
	}
	return hooks_switch(hooks, hooks->are_on);
}

void hooks_give_up(struct hooks *hooks)
{
	hooks->are_given_up = true;
	for (size_t i = 0; i < hooks->count; i++) {
		if (!is_vital(hooks->items[i].cookie))
			end(hooks, &hooks->items[i], HARM_NONE);
	}
}

void hooks_forget(struct hooks *hooks, const struct code *code)
{
	for (size_t i = 0; i < hooks->count; i++) {
		if (hooks->items[i].code == code)
			end(hooks, &hooks->items[i], HARM_POSSIBLE);
	}
}

void hooks_free(struct hooks *hooks)
{
	free(hooks->items);
}
