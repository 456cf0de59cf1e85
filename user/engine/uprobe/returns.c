/*
 * What the kernel side learns about exits: return sites that have no probe yet, and probes that are
 * mostly hit for nothing. See bpf/returns.h.
 */
#include "engine/uprobe/probes.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/system.h"

/* Each answer takes a plan and a link, so they come ever more slowly. */
#define FIRST_PAUSE_NS (NS_PER_MS / 4)
#define MAX_PAUSE_NS (4 * NS_PER_SECOND)

static int map_fd(const struct uprobes *uprobes)
{
	return bpf_map__fd(uprobes->bpf->maps.return_sites);
}

static void set_state(const struct uprobes *uprobes, const struct return_key *key, uint64_t value)
{
	bpf_map_update_elem(map_fd(uprobes), key, &value, BPF_ANY);
}

static struct return_key key_of(const struct uprobes *uprobes, const struct plan_return *planned)
{
	const struct modules *modules = uprobes->selection->modules;
	struct return_key key = { planned->return_offset, 0, planned->function };

	for (size_t i = 0; i < modules->count; i++) {
		if (modules->items[i]->code == planned->code)
			key.inode_low = (uint32_t)modules->items[i]->inode;
	}
	return key;
}

static void note_if_asked(void *context, const void *any_key, const void *value)
{
	struct uprobes *uprobes = context;
	struct selection *selection = uprobes->selection;
	struct modules *modules = selection->modules;
	const struct return_key *key = any_key;
	uint64_t vaddr;

	if (!key->inode_low || *(const uint64_t *)value != RETURN_ASKED ||
	    key->function >= selection->count)
		return;
	set_state(uprobes, key, RETURN_NOTED);
	for (size_t i = 0; i < modules->count; i++) {
		const struct module *module = modules->items[i];

		if (module->code && !module->is_stale &&
		    (uint32_t)module->inode == key->inode_low &&
		    image_vaddr(module->code->image, key->file_offset, &vaddr))
			modules->changes += plan_add_return(&selection->functions[key->function],
							    module->code, vaddr);
	}
}

static void note_busy(struct uprobes *uprobes, const struct probe *probe)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the key holds the pointer
	struct code *code = (struct code *)(uintptr_t)probe->key.first;
	uint64_t vaddr;

	if (!image_vaddr(code->image, probe->key.second, &vaddr) || code_is_busy(code, vaddr))
		return;
	code_mark_busy(code, vaddr);
	uprobes->selection->modules->changes++;
	for (size_t i = 0; i < uprobes->return_count; i++) {
		const struct plan_return *planned = &uprobes->returns[i];

		if (planned->code == code && planned->probe_offset == probe->key.second)
			uprobes->selection->functions[planned->function].has_busy_return = true;
	}
}

int returns_learn(struct uprobes *uprobes)
{
	uprobes->return_pause_ns =
		MIN(FIRST_PAUSE_NS + uprobes->return_pause_ns * 5 / 4, MAX_PAUSE_NS);
	uprobes->control->asks_from_ns = monotonic_ns() + uprobes->return_pause_ns;
	for (size_t i = 0; i < uprobes->probes.count; i++) {
		if (uprobes->sites[probe_at(uprobes, i)->site].is_busy)
			note_busy(uprobes, probe_at(uprobes, i));
	}
	return for_each_entry(uprobes->bpf->maps.return_sites, note_if_asked, uprobes);
}

static bool loses_exit(const struct probe *probe)
{
	return probe->roles & ~(probe->planned ? probe->planned->site.roles : 0) & ROLES_THAT_END;
}

static void set_marks(const struct uprobes *uprobes, uint64_t mark)
{
	for (size_t i = 0; i < uprobes->losing_count; i++)
		set_state(uprobes, &(struct return_key){ .function = uprobes->losing_exits[i] },
			  mark);
}

void returns_replace(struct uprobes *uprobes, struct plan *plan)
{
	const struct meter *meter = &uprobes->meter;

	for (uint32_t id = 0; id < meter->function_count; id++) {
		const struct meter_function *function = &meter->functions[id];
		size_t kept = 0;

		while (kept < function->probe_count &&
		       !loses_exit(probe_at(uprobes, function->probes[kept])))
			kept++;
		if (kept < function->probe_count && !uprobes->selection->functions[id].is_gone)
			*ARRAY_APPEND(uprobes->losing_exits, uprobes->losing_count) = id;
	}
	set_marks(uprobes, UINT64_MAX);
	for (size_t i = 0; i < uprobes->return_count; i++) {
		struct return_key key = key_of(uprobes, &uprobes->returns[i]);

		if (loses_exit(probe_of_return(uprobes, &uprobes->returns[i])))
			bpf_map_delete_elem(map_fd(uprobes), &key);
	}
	free(uprobes->returns);
	uprobes->returns = plan->returns;
	uprobes->return_count = plan->return_count;
	plan->returns = NULL;
}

void returns_publish(struct uprobes *uprobes)
{
	for (size_t i = 0; i < uprobes->return_count; i++) {
		struct return_key key = key_of(uprobes, &uprobes->returns[i]);

		set_state(uprobes, &key, RETURN_PROBED);
	}
	if (uprobes->losing_count)
		set_marks(uprobes,
			  __atomic_add_fetch(&uprobes->control->sequence, 1, __ATOMIC_SEQ_CST));
	uprobes->losing_count = 0;
}
