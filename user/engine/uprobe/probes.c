/*
 * The links behind the probes and hooks. They close in the background, so a probe that is attached
 * again gets a new generation: only one of its two links then counts a hit.
 */
#include "engine/uprobe/state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/perf_refusal.h"
#include "core/system.h"

#define COOKIE_OF_NO_SITE UINT64_MAX

struct places {
	uint64_t *file_offsets, *cookies;
	size_t count, cookie_count;
};

enum attachment {
	ATTACH_SITES,
	ATTACH_RETURNS,
	ATTACH_HOOKS,
};

static void add_place(struct places *places, uint64_t file_offset, uint64_t cookie)
{
	*ARRAY_APPEND(places->file_offsets, places->count) = file_offset;
	*ARRAY_APPEND(places->cookies, places->cookie_count) = cookie;
}

struct multi_link probes_link(const struct collector *collector, bool at_return, int pid)
{
	const struct kernel_features *features = &collector->options.features;
	const struct pmbpf_bpf *bpf = collector->bpf;

	if (at_return && features->uprobe_session)
		return (struct multi_link){ .program_fd = bpf_program__fd(bpf->progs.on_session),
					    .attach_type = ATTACH_UPROBE_SESSION,
					    .pid = pid };
	return (struct multi_link){
		.program_fd =
			bpf_program__fd(at_return ? bpf->progs.on_return : bpf->progs.on_site),
		.attach_type = features->uprobe_multi ? ATTACH_UPROBE_MULTI : 0,
		.at_return = at_return,
		.pid = pid,
	};
}

/* Makes links for each process of the filter. Consumes `places`. */
static int attach(struct collector *collector, struct links *links, enum attachment what,
		  const struct filter *filter, const struct image *image, struct places *places)
{
	const struct image_info *info = image_info(image);
	char *path = descriptor_path(info->fd);
	bool *refused = alloc_zeroed(places->count, sizeof(*refused));
	int error = 0;

	for (size_t i = 0; !error && (!i || i < filter->count); i++) {
		struct multi_link link = probes_link(collector, what == ATTACH_RETURNS,
						     filter->count ? filter->pids[i] : 0);

		if (what == ATTACH_HOOKS)
			link.program_fd = bpf_program__fd(collector->bpf->progs.on_hook);
		link.path = path;
		link.file_offsets = places->file_offsets;
		link.cookies = places->cookies;
		link.count = places->count;
		error = links_attach(links, &link, refused);
		/* The process has ended, which the caller is about to learn. */
		if (error == -ESRCH)
			error = 0;
	}
	for (size_t i = 0; what == ATTACH_SITES && i < places->count; i++) {
		if (refused[i])
			notes_add(collector->probes.warnings,
				  "the kernel refused a probe at offset 0x%" PRIx64
				  " of %s, so the function there misses calls",
				  places->file_offsets[i], info->path);
	}
	free(refused);
	free(path);
	free(places->file_offsets);
	free(places->cookies);
	if (!error)
		return 0;

	const char *refusal = collector->options.features.uprobe_multi
				      ? NULL
				      : perf_refusal(error, PERF_NEED_UPROBE);
	if (refusal)
		return log_error(-error, "cannot set probes in %s: %s", info->path, refusal);
	return log_error(-error, "cannot set probes in %s: %s; %s", info->path, strerror(-error),
			 error == -EMFILE ? "raise `ulimit -n`, or measure fewer functions"
					  : "`pmbpf doctor` checks the machine");
}

static bool is_on_duty(const struct collector *collector, enum shift shift, bool at_return)
{
	const struct probes *probes = &collector->probes;

	if (probes->is_suspended)
		return false;
	if (shift == FULL_TIME || probes->duty <= DUTY_DRAIN)
		return true;
	return probes->duty == DUTY_PACE && shift == PART_TIME_PACER &&
	       (!at_return || collector->options.features.uprobe_session);
}

static int attach_missing(struct collector *collector, struct probed_file *file, enum shift shift,
			  enum attachment what)
{
	uint64_t generation = (uint64_t)collector->generation << COOKIE_GENERATION_SHIFT;
	bool at_return = what == ATTACH_RETURNS;
	struct places places = { 0 };

	if (!is_on_duty(collector, shift, at_return))
		return 0;
	for (size_t i = 0; i < file->count; i++) {
		struct probe *probe = &file->probes[i];
		bool *is_there = at_return ? &probe->has_uretprobe : &probe->is_attached;

		if (probe->shift != shift || *is_there ||
		    !(at_return ? probe->roles & ROLE_URETPROBE : probe->roles))
			continue;
		add_place(&places, probe->file_offset, probe->index | generation);
		*is_there = probe->was_attached = true;
		/* A session sees the entry too. */
		probe->is_attached |= collector->options.features.uprobe_session;
	}
	if (!places.count)
		return 0;
	return attach(collector, at_return ? &file->return_links[shift] : &file->site_links[shift],
		      what, &collector->probes.filter, file->image, &places);
}

/* A session tells of a return only through the link that saw the entry. */
static void outdate_orphans(struct collector *collector)
{
	struct probe_cursor cursor = { 0 };

	for (struct probe *probe; (probe = probes_next(&collector->probes, &cursor));) {
		if (collector->options.features.uprobe_session && probe->has_lost_uretprobe &&
		    probe->roles & ROLE_URETPROBE && probe->roles & ROLE_ENTRY)
			collector_outdate(collector, probe->entered);
		probe->has_lost_uretprobe = false;
	}
}

int probes_attach(struct collector *collector)
{
	struct probes *probes = &collector->probes;
	int error = 0;

	for (size_t i = 0; i < probes->file_count; i++) {
		for (enum shift shift = 0; shift < SHIFTS; shift++) {
			if (!error)
				error = attach_missing(collector, &probes->files[i], shift,
						       ATTACH_RETURNS);
			if (!error)
				error = attach_missing(collector, &probes->files[i], shift,
						       ATTACH_SITES);
		}
	}
	outdate_orphans(collector);
	return error;
}

void probes_discard_uretprobes(struct probes *probes, struct probed_file *file, enum shift shift)
{
	links_move(&probes->unwanted, &file->return_links[shift]);
	for (size_t i = 0; i < file->count; i++) {
		struct probe *probe = &file->probes[i];

		if (probe->shift != shift)
			continue;
		probe->has_lost_uretprobe |= probe->has_uretprobe;
		probe->has_uretprobe = false;
	}
}

void probes_discard(struct probes *probes, struct probed_file *file, enum shift shift)
{
	links_move(&probes->unwanted, &file->site_links[shift]);
	for (size_t i = 0; i < file->count; i++)
		file->probes[i].is_attached &= file->probes[i].shift != shift;
	probes_discard_uretprobes(probes, file, shift);
}

static void discard_file(struct probes *probes, struct probed_file *file)
{
	for (enum shift shift = 0; shift < SHIFTS; shift++)
		probes_discard(probes, file, shift);
}

static void discard_all(struct probes *probes)
{
	for (size_t i = 0; i < probes->file_count; i++)
		discard_file(probes, &probes->files[i]);
	for (size_t i = 0; i < probes->hook_count; i++)
		links_move(&probes->unwanted, &probes->hooks[i].links);
}

int probes_renew(struct collector *collector)
{
	struct probes *probes = &collector->probes;

	for (size_t i = 0; i < probes->file_count; i++)
		discard_file(probes, &probes->files[i]);
	collector->generation++;
	int error = probes_attach(collector);
	if (collector->control->generation)
		__atomic_store_n(&collector->control->generation, collector->generation,
				 __ATOMIC_SEQ_CST);
	return error;
}

int collector_prune(struct collector *collector)
{
	struct probe_cursor cursor = { 0 };

	for (const struct probe *probe; (probe = probes_next(&collector->probes, &cursor));) {
		if (probe->is_attached && !probe->roles)
			return probes_renew(collector);
	}
	return 0;
}

int collector_withdraw(struct collector *collector)
{
	size_t before = collector->probes.unwanted.count;
	int error = collector_prune(collector);

	collector->probes.some_would_kill |= collector->probes.unwanted.count > before;
	return error;
}

static void end_hook(struct probes *probes, struct hook *hook)
{
	links_move(&probes->unwanted, &hook->links);
	hook->image = NULL;
}

void collector_unhook(struct collector *collector, const struct image *image, uint64_t vaddr)
{
	struct probes *probes = &collector->probes;
	uint64_t file_offset = 0;

	image_file_offset(image, vaddr, &file_offset);
	for (size_t i = 0; i < probes->hook_count; i++) {
		if (probes->hooks[i].image != image || probes->hooks[i].file_offset != file_offset)
			continue;
		end_hook(probes, &probes->hooks[i]);
		probes->some_would_kill = true;
	}
}

void collector_forget(struct collector *collector, const struct image *image)
{
	struct probes *probes = &collector->probes;

	for (size_t i = 0; i < probes->file_count; i++) {
		if (probes->files[i].image != image)
			continue;
		discard_file(probes, &probes->files[i]);
		probes->files[i].count = 0;
	}
	for (size_t i = 0; i < probes->hook_count; i++) {
		if (probes->hooks[i].image == image)
			end_hook(probes, &probes->hooks[i]);
	}
	probes->some_may_harm = true;
}

static int attach_hook(struct collector *collector, struct hook *hook)
{
	struct places places = { 0 };

	if (!hook->image || collector->probes.is_suspended)
		return 0;
	add_place(&places, hook->file_offset, hook->cookie);
	return attach(collector, &hook->links, ATTACH_HOOKS,
		      hook->is_for_once ? &(struct filter){ 0 } : &collector->probes.hook_filter,
		      hook->image, &places);
}

int collector_hook(struct collector *collector, struct image *image, uint64_t vaddr,
		   uint64_t cookie, bool unfiltered)
{
	struct probes *probes = &collector->probes;
	struct hook hook = { .image = image, .cookie = cookie, .is_for_once = unfiltered };

	if (!image_file_offset(image, vaddr, &hook.file_offset))
		return 0;
	for (size_t i = 0; i < probes->hook_count; i++) {
		const struct hook *other = &probes->hooks[i];

		if (other->image == image && other->file_offset == hook.file_offset &&
		    other->is_for_once == unfiltered)
			return 0;
	}
	struct hook *added = ARRAY_APPEND(probes->hooks, probes->hook_count);
	*added = hook;
	return attach_hook(collector, added);
}

/* A pid that is named twice would count each hit twice. */
static void set_filter(struct filter *filter, const int *pids, size_t count)
{
	free(filter->pids);
	*filter = (struct filter){ 0 };
	for (size_t i = 0; i < count; i++) {
		size_t at = 0;

		while (pids[at] != pids[i])
			at++;
		if (at == i)
			*ARRAY_APPEND(filter->pids, filter->count) = pids[i];
	}
}

int collector_filter(struct collector *collector, const int *pids, size_t count)
{
	struct probes *probes = &collector->probes;

	set_filter(&probes->filter, pids, count);
	int error = probes_renew(collector);
	/* Hooks are in the loader and the C library: unfiltered, they would trap every process. */
	if (!count)
		return error;
	set_filter(&probes->hook_filter, pids, count);
	for (size_t i = 0; !error && i < probes->hook_count; i++) {
		links_move(&probes->unwanted, &probes->hooks[i].links);
		if (probes->hooks[i].is_for_once)
			probes->hooks[i].image = NULL;
		error = attach_hook(collector, &probes->hooks[i]);
	}
	return error;
}

int collector_suspend(struct collector *collector)
{
	struct probes *probes = &collector->probes;

	probes->is_suspended = probes->some_may_harm = true;
	discard_all(probes);
	collector_settle(collector);
	return 0;
}

int collector_resume(struct collector *collector)
{
	struct probes *probes = &collector->probes;
	int error = 0;

	if (!probes->is_suspended)
		return 0;
	probes->is_suspended = false;
	for (size_t i = 0; !error && i < probes->hook_count; i++)
		error = attach_hook(collector, &probes->hooks[i]);
	return error ? error : probes_renew(collector);
}

static int sweep_file(struct collector *collector, const struct probed_file *file)
{
	struct probes *probes = &collector->probes;
	size_t before = probes->unwanted.count;
	int error = 0;

	/* One link does it for all processes, but its own must be alive. */
	for (size_t i = 0; !error && i < probes->filter.count && probes->unwanted.count == before;
	     i++) {
		struct places places = { 0 };

		for (size_t j = 0; j < file->count; j++) {
			if (file->probes[j].is_attached)
				add_place(&places, file->probes[j].file_offset, COOKIE_OF_NO_SITE);
		}
		error = attach(collector, &probes->unwanted, ATTACH_SITES,
			       &(struct filter){ &probes->filter.pids[i], 1 }, file->image,
			       &places);
	}
	return error;
}

/* Whenever a probe is detached, the kernel takes it out of each process that no filter wants. */
int collector_sweep(struct collector *collector)
{
	int error = 0;

	collector->control->fork_is_noticed = false;
	for (size_t i = 0; !error && i < collector->probes.file_count; i++)
		error = sweep_file(collector, &collector->probes.files[i]);
	return error;
}

void probes_remove(struct collector *collector)
{
	struct probes *probes = &collector->probes;

	discard_all(probes);
	links_move(&probes->unwanted, &collector->own_links);
	probes_close_unwanted(collector);
}

void probes_free(struct collector *collector)
{
	struct probes *probes = &collector->probes;

	for (size_t i = 0; i < probes->file_count; i++)
		free(probes->files[i].probes);
	for (size_t i = 0; i < probes->closing_count; i++)
		closing_finish(probes->closings[i]);
	free(probes->closings);
	free(probes->files);
	free(probes->hooks);
	free(probes->is_hot);
	free(probes->filter.pids);
	free(probes->hook_filter.pids);
}
