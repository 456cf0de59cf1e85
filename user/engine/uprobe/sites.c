/*
 * From a plan to the map of sites. An address is attached once; what a hit there does is in that
 * map, which a later plan rewrites in place. Only a uretprobe may have to be detached to end.
 */
#include "engine/uprobe/state.h"

#include <errno.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"

/* A probe may be reading the site, so what it acts on changes last. */
static void write_site(struct site *live, const struct site *site)
{
	struct site same_roles = *site;

	same_roles.roles = live->roles & site->roles;
	__atomic_store_n(&live->roles, same_roles.roles, __ATOMIC_SEQ_CST);
	*live = same_roles;
	__atomic_store_n(&live->roles, site->roles, __ATOMIC_SEQ_CST);
}

/* Without a planned site, the probe becomes idle. */
static void keep_probe(struct collector *collector, struct probed_file *file, struct probe probe,
		       const struct plan_site *planned)
{
	struct site *live = &collector->sites[probe.index];
	struct site site = planned ? planned->site : (struct site){ .kind = live->kind };

	probe.roles = site.roles;
	probe.body = planned ? planned->body : NULL;
	if (site.roles & ROLES_THAT_CALL)
		probe.entered = site.function;
	site.roles = probe_live_roles(&collector->probes, &probe);
	write_site(live, &site);
	*ARRAY_APPEND(file->probes, file->count) = probe;
}

/* Returns whether there was room for all. */
static bool merge_sites(struct collector *collector, struct probed_file *file,
			const struct plan_site *sites, size_t count)
{
	struct probe *before = file->probes;
	size_t before_count = file->count, old = 0, next = 0;
	bool has_room = true;

	file->probes = NULL;
	file->count = 0;
	while (old < before_count || next < count) {
		if (next == count ||
		    (old < before_count && before[old].file_offset < sites[next].file_offset)) {
			keep_probe(collector, file, before[old++], NULL);
		} else if (old < before_count &&
			   before[old].file_offset == sites[next].file_offset) {
			keep_probe(collector, file, before[old++], &sites[next++]);
		} else if (collector->site_count == collector->site_capacity) {
			has_room = false;
			next++;
		} else {
			struct probe probe = { .file_offset = sites[next].file_offset,
					       .index = (uint32_t)collector->site_count++,
					       .entered = NO_FUNCTION };

			keep_probe(collector, file, probe, &sites[next++]);
		}
	}
	free(before);
	return has_room;
}

/* The uretprobes that shared a link with one that is no longer wanted get attached again. */
static void withdraw_uretprobes(struct probes *probes, struct probed_file *file, enum shift shift)
{
	bool has_unwanted = false;

	for (size_t i = 0; i < file->count; i++) {
		const struct probe *probe = &file->probes[i];

		has_unwanted |= probe->shift == shift && probe->has_uretprobe &&
				!(probe->roles & ROLE_URETPROBE);
	}
	if (!has_unwanted)
		return;
	probes_discard_uretprobes(probes, file, shift);
	probes->some_may_harm = true;
}

/*
 * A session declines what its site no longer asks for, but a filtered one not in a child. Since it
 * also counts the entry, it can come or go only with a new generation.
 */
static bool sessions_are_outdated(struct probes *probes, const struct plan *plan)
{
	struct probe_cursor cursor = { 0 };
	bool must_go = false, must_come = false;

	for (const struct probe *probe; (probe = probes_next(probes, &cursor));) {
		if (probe->roles & ROLE_URETPROBE)
			must_come |= probe->is_attached && !probe->has_uretprobe;
		else
			must_go |= probe->has_uretprobe && probes->filter.count &&
				   plan->endangers_children;
	}
	probes->some_may_harm |= must_go;
	return must_go || must_come;
}

static void add_files(struct probes *probes, const struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		struct image *image = plan->sites[i].code->image;
		size_t at = 0;

		if (i && plan->sites[i].code == plan->sites[i - 1].code)
			continue;
		while (at < probes->file_count && probes->files[at].image != image)
			at++;
		if (at == probes->file_count)
			ARRAY_APPEND(probes->files, probes->file_count)->image = image;
	}
}

int collector_apply(struct collector *collector, const struct plan *plan, struct notes *warnings)
{
	struct probes *probes = &collector->probes;
	bool has_sessions = collector->options.features.uprobe_session;

	probes->warnings = warnings;
	add_files(probes, plan);
	for (size_t i = 0; i < probes->file_count; i++) {
		struct probed_file *file = &probes->files[i];
		size_t first = 0, count = 0;

		while (first < plan->count && plan->sites[first].code->image != file->image)
			first++;
		while (first + count < plan->count &&
		       plan->sites[first + count].code->image == file->image)
			count++;
		if (!merge_sites(collector, file, plan->sites + first, count))
			return log_error(
				E2BIG,
				"code loaded since the start needs more than the %zu probes there "
				"is room for; narrow --func, or attach with -p once it is loaded",
				collector->site_capacity);
		for (enum shift shift = 0; !has_sessions && shift < SHIFTS; shift++)
			withdraw_uretprobes(probes, file, shift);
	}
	bool must_renew = has_sessions && sessions_are_outdated(probes, plan);

	must_renew |= probes_assign_shifts(collector);
	return must_renew ? probes_renew(collector) : probes_attach(collector);
}

struct probe *probes_next(const struct probes *probes, struct probe_cursor *cursor)
{
	for (; cursor->file < probes->file_count; cursor->file++, cursor->next = 0) {
		if (cursor->next < probes->files[cursor->file].count)
			return &probes->files[cursor->file].probes[cursor->next++];
	}
	return NULL;
}
