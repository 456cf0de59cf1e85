/*
 * The probes in each file. An address is attached once; what a hit there does is in the map of
 * sites, which a later plan rewrites in place. Only a uretprobe has to be detached to end.
 */
#include "collect/state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"

/* A close first takes its probes out, quickly, and then waits until no thread is held. */
#define WITHDRAW_NS (20 * NS_PER_MS)
#define WITHDRAW_NS_PER_PROBE 100000

#define COOKIE_OF_NO_SITE UINT64_MAX

struct places {
	uint64_t *file_offsets, *cookies;
	size_t count, cookie_count;
};

static void add_place(struct places *places, uint64_t file_offset, uint64_t cookie)
{
	*ARRAY_APPEND(places->file_offsets, places->count) = file_offset;
	*ARRAY_APPEND(places->cookies, places->cookie_count) = cookie;
}

static void add_probe(const struct collector *collector, struct places *places,
		      const struct probe *probe)
{
	add_place(places, probe->file_offset,
		  probe->index | (uint64_t)collector->generation << COOKIE_GENERATION_SHIFT);
}

struct multi_link probes_link(const struct collector *collector, bool at_return, int pid)
{
	const struct kernel_features *features = &collector->options.features;
	const struct pmbpf_bpf *bpf = collector->bpf;

	if (at_return && !pid && features->uprobe_session)
		return (struct multi_link){ .program_fd = bpf_program__fd(bpf->progs.on_session),
					    .attach_type = ATTACH_UPROBE_SESSION };
	return (struct multi_link){
		.program_fd =
			bpf_program__fd(at_return ? bpf->progs.on_return : bpf->progs.on_site),
		.attach_type = features->uprobe_multi ? ATTACH_UPROBE_MULTI : 0,
		.at_return = at_return,
		.pid = pid,
	};
}

/* Consumes `places`. */
static int attach(struct links *links, struct multi_link link, const struct image *image,
		  struct places *places, struct notes *warnings)
{
	const struct image_info *info = image_info(image);
	char *path = descriptor_path(info->fd);
	bool *refused = alloc_zeroed(places->count, sizeof(*refused));

	link.path = path;
	link.file_offsets = places->file_offsets;
	link.cookies = places->cookies;
	link.count = places->count;
	int error = links_attach(links, &link, refused);
	for (size_t i = 0; warnings && i < places->count; i++) {
		if (refused[i])
			notes_add(warnings,
				  "the kernel refused a probe at offset 0x%" PRIx64
				  " of %s, so the "
				  "function there misses calls",
				  places->file_offsets[i], info->path);
	}
	free(refused);
	free(path);
	free(places->file_offsets);
	free(places->cookies);
	/* The process has ended, which the caller is about to learn. */
	if (!error || error == -ESRCH)
		return 0;
	return log_error(-error, "cannot set probes in %s: %s; %s", info->path, strerror(-error),
			 error == -EMFILE ? "raise `ulimit -n`, or measure fewer functions"
					  : "`pmbpf doctor` checks the machine");
}

static struct closing *close_later(struct collector *collector, struct links *links)
{
	size_t kept = 0;

	for (size_t i = 0; i < collector->closing_count; i++) {
		if (closing_wait(collector->closings[i], 0))
			closing_finish(collector->closings[i]);
		else
			collector->closings[kept++] = collector->closings[i];
	}
	collector->closing_count = kept;
	return *ARRAY_APPEND(collector->closings, collector->closing_count) = links_close(links);
}

/* Returns once the probes should be out of the target, which a held thread may be waiting for. */
static void withdraw(struct collector *collector, struct links *links)
{
	uint64_t wait_ns = WITHDRAW_NS + collector->site_count * WITHDRAW_NS_PER_PROBE;
	uint64_t limit_ns = collector->options.hold_limit_ns / 2;

	/* Perf events close one by one, slowly, but no hold keeps them from finishing. */
	if (!collector->options.features.uprobe_multi || wait_ns > limit_ns)
		wait_ns = limit_ns;
	if (links->count)
		closing_wait(close_later(collector, links), wait_ns);
}

static int attach_returns(struct collector *collector, struct probed_file *file)
{
	struct places places = { 0 };

	for (size_t i = 0; i < file->count; i++) {
		if (file->probes[i].has_uretprobe)
			add_probe(collector, &places, &file->probes[i]);
	}
	return attach(&file->return_links, probes_link(collector, true, collector->filter_pid),
		      file->image, &places, NULL);
}

/* A probe may be reading the site, so what it acts on changes last. */
static void write_site(struct site *live, const struct site *site)
{
	struct site same_roles = *site;

	same_roles.roles = live->roles & site->roles;
	__atomic_store_n(&live->roles, same_roles.roles, __ATOMIC_SEQ_CST);
	*live = same_roles;
	__atomic_store_n(&live->roles, site->roles, __ATOMIC_SEQ_CST);
}

struct file_change {
	struct probe *probes;
	size_t count;
	struct places new_sites, new_returns;
	size_t withdrawn;
	bool is_too_large;
};

static void change_probe(struct collector *collector, struct file_change *change,
			 struct probe probe, const struct site *site)
{
	bool wants_uretprobe = site->roles & ROLE_URETPROBE;

	write_site(&collector->sites[probe.index], site);
	if (wants_uretprobe && !probe.has_uretprobe)
		add_probe(collector, &change->new_returns, &probe);
	change->withdrawn += probe.has_uretprobe && !wants_uretprobe;
	probe.has_uretprobe = wants_uretprobe;
	*ARRAY_APPEND(change->probes, change->count) = probe;
}

static int apply_to_file(struct collector *collector, struct probed_file *file,
			 const struct plan_site *sites, size_t count, struct notes *warnings,
			 struct links *withdrawn)
{
	struct file_change change = { 0 };
	size_t old = 0, next = 0;

	while (old < file->count || next < count) {
		if (next == count || (old < file->count &&
				      file->probes[old].file_offset < sites[next].file_offset)) {
			struct site idle = {
				.kind = collector->sites[file->probes[old].index].kind
			};

			change_probe(collector, &change, file->probes[old++], &idle);
		} else if (old < file->count &&
			   file->probes[old].file_offset == sites[next].file_offset) {
			change_probe(collector, &change, file->probes[old++], &sites[next++].site);
		} else if (collector->site_count == collector->site_capacity) {
			change.is_too_large = true;
			next++;
		} else {
			struct probe probe = { sites[next].file_offset,
					       (uint32_t)collector->site_count++, false };

			add_probe(collector, &change.new_sites, &probe);
			change_probe(collector, &change, probe, &sites[next++].site);
		}
	}
	free(file->probes);
	file->probes = change.probes;
	file->count = change.count;

	int pid = collector->filter_pid;
	int error = attach(&file->return_links, probes_link(collector, true, pid), file->image,
			   &change.new_returns, NULL);
	int site_error = attach(&file->site_links, probes_link(collector, false, pid), file->image,
				&change.new_sites, warnings);
	if (change.is_too_large)
		return log_error(
			E2BIG,
			"code loaded since the start needs more than the %zu probes there is "
			"room for; narrow --func, or attach with -p once it is loaded",
			collector->site_capacity);
	if (error || site_error || !change.withdrawn)
		return error ? error : site_error;
	links_move(withdrawn, &file->return_links);
	return attach_returns(collector, file);
}

static void add_files(struct collector *collector, const struct plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		struct image *image = plan->sites[i].code->image;
		size_t at = 0;

		if (i && plan->sites[i].code == plan->sites[i - 1].code)
			continue;
		while (at < collector->file_count && collector->files[at].image != image)
			at++;
		if (at == collector->file_count)
			ARRAY_APPEND(collector->files, collector->file_count)->image = image;
	}
}

int collector_apply(struct collector *collector, const struct plan *plan, struct notes *warnings)
{
	struct links withdrawn = { 0 };
	int error = 0;
	add_files(collector, plan);
	for (size_t i = 0; !error && i < collector->file_count; i++) {
		struct probed_file *file = &collector->files[i];
		size_t first = 0, count = 0;

		while (first < plan->count && plan->sites[first].code->image != file->image)
			first++;
		while (first + count < plan->count &&
		       plan->sites[first + count].code->image == file->image)
			count++;
		error = apply_to_file(collector, file, plan->sites + first, count, warnings,
				      &withdrawn);
	}
	withdraw(collector, &withdrawn);
	return error;
}

void collector_forget(struct collector *collector, const struct image *image)
{
	struct links links = { 0 };

	for (size_t i = 0; i < collector->file_count; i++) {
		struct probed_file *file = &collector->files[i];

		if (file->image != image)
			continue;
		links_move(&links, &file->site_links);
		links_move(&links, &file->return_links);
		file->count = 0;
	}
	for (size_t i = 0; i < collector->hook_count; i++) {
		if (collector->hooks[i].image != image)
			continue;
		links_move(&links, &collector->hooks[i].links);
		collector->hooks[i].is_for_once = true;
	}
	withdraw(collector, &links);
}

static int attach_hook(struct collector *collector, struct hook *hook, int pid)
{
	struct multi_link link = probes_link(collector, false, pid);
	struct places places = { 0 };

	link.program_fd = bpf_program__fd(collector->bpf->progs.on_hook);
	add_place(&places, hook->file_offset, hook->cookie);
	return attach(&hook->links, link, hook->image, &places, NULL);
}

int collector_hook(struct collector *collector, struct image *image, uint64_t vaddr,
		   uint64_t cookie, bool unfiltered)
{
	struct hook hook = { .image = image, .cookie = cookie, .is_for_once = unfiltered };

	if (!image_file_offset(image, vaddr, &hook.file_offset))
		return 0;
	for (size_t i = 0; i < collector->hook_count; i++) {
		const struct hook *other = &collector->hooks[i];

		if (other->image == image && other->file_offset == hook.file_offset &&
		    other->is_for_once == unfiltered && other->links.count)
			return 0;
	}
	struct hook *added = ARRAY_APPEND(collector->hooks, collector->hook_count);
	*added = hook;
	return attach_hook(collector, added, unfiltered ? 0 : collector->filter_pid);
}

static int reattach_file(struct collector *collector, struct probed_file *file, struct links *old)
{
	struct places places = { 0 };
	size_t kept = 0;

	for (size_t i = 0; i < file->count; i++) {
		if (collector->sites[file->probes[i].index].roles)
			file->probes[kept++] = file->probes[i];
	}
	file->count = kept;
	links_move(old, &file->site_links);
	links_move(old, &file->return_links);
	int error = attach_returns(collector, file);
	if (error)
		return error;
	for (size_t i = 0; i < file->count; i++)
		add_probe(collector, &places, &file->probes[i]);
	return attach(&file->site_links, probes_link(collector, false, collector->filter_pid),
		      file->image, &places, NULL);
}

int collector_filter(struct collector *collector, int pid)
{
	struct links old = { 0 };
	int error = 0;

	collector->filter_pid = pid;
	collector->generation++;
	for (size_t i = 0; !error && i < collector->file_count; i++)
		error = reattach_file(collector, &collector->files[i], &old);
	/* Hooks are in the loader and the C library: unfiltered, they would trap every process. */
	for (size_t i = 0; !error && pid && i < collector->hook_count; i++) {
		links_move(&old, &collector->hooks[i].links);
		if (!collector->hooks[i].is_for_once)
			error = attach_hook(collector, &collector->hooks[i], pid);
	}
	if (collector->control->generation)
		collector_start(collector);
	close_later(collector, &old);
	return error;
}

/* Whenever a probe is detached, the kernel takes it out of each process that no filter wants. */
int collector_sweep(struct collector *collector)
{
	struct links passing = { 0 };
	int error = 0;

	collector->control->fork_is_noticed = false;
	for (size_t i = 0; !error && i < collector->file_count; i++) {
		const struct probed_file *file = &collector->files[i];
		struct places places = { 0 };

		for (size_t j = 0; j < file->count; j++)
			add_place(&places, file->probes[j].file_offset, COOKIE_OF_NO_SITE);
		error = attach(&passing, probes_link(collector, false, collector->filter_pid),
			       file->image, &places, NULL);
	}
	close_later(collector, &passing);
	return error;
}

void probes_remove(struct collector *collector)
{
	struct links all = { 0 };

	for (size_t i = 0; i < collector->file_count; i++) {
		links_move(&all, &collector->files[i].site_links);
		links_move(&all, &collector->files[i].return_links);
	}
	for (size_t i = 0; i < collector->hook_count; i++)
		links_move(&all, &collector->hooks[i].links);
	links_move(&all, &collector->own_links);
	close_later(collector, &all);
}

void probes_free(struct collector *collector)
{
	for (size_t i = 0; i < collector->file_count; i++)
		free(collector->files[i].probes);
	for (size_t i = 0; i < collector->closing_count; i++)
		closing_finish(collector->closings[i]);
	free(collector->closings);
	free(collector->files);
	free(collector->hooks);
}
