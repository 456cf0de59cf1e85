/* Setting up the BPF programs and their maps. */
#include "engine/uprobe/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "engine/uprobe/why.h"
#include "target/btf.h"

#include "uprobe_plain.skel.h"

/* Room for what libraries that are loaded later may add. Only the tables' slots cost memory. */
#define SPARE_SITES (1 << 17)
#define SPARE_SHARDED_SITES (1 << 12)
#define SPARE_TOTALS (1 << 15)
#define THREAD_TOTALS (1 << 18)
#define CHUNKS_PER_TOTALS 48
/* Few runs have all the keys that they may, and most of those are rare. */
#define CHUNKS_PER_KEY 8
#define MIN_CHUNKS (1 << 17)
#define MAX_CHUNKS (1 << 21)
#define PATHS_PER_SHARD (1 << 15)
#define MAX_PATHS (1 << 18)
/* For functions of libraries that are loaded later, and for records that are still competing. */
#define SPARE_FUNCTIONS (1 << 12)
#define SPARE_RECORDS (1 << 12)

static void size_paths(struct uprobes *uprobes)
{
	const struct engine_options *options = &uprobes->options;
	uint32_t entries = options->threads ? MAX_PATHS : shard_count(uprobes) * PATHS_PER_SHARD;

	if (entries > MAX_PATHS)
		entries = MAX_PATHS;
	bpf_map__set_max_entries(uprobes->bpf->maps.paths, options->paths ? entries : 1);
	bpf_map__set_value_size(uprobes->bpf->maps.paths,
				(uint32_t)(offsetof(struct path_totals, self) +
					   uprobes->counters.slot_count * sizeof(uint64_t)));
}

static void size_slowest(struct uprobes *uprobes)
{
	const struct uprobe_bpf *bpf = uprobes->bpf;
	uint32_t kept = (uint32_t)uprobes->options.slowest;
	uint32_t functions =
		(uint32_t)(uprobes->selection->count + uprobes->options.hot) + SPARE_FUNCTIONS;

	bpf_map__set_max_entries(bpf->maps.rankings, kept ? functions : 1);
	bpf_map__set_value_size(bpf->maps.rankings, (kept ? kept : 1) * sizeof(uint64_t));
	bpf_map__set_max_entries(bpf->maps.slow_calls, kept ? functions * kept + SPARE_RECORDS : 1);
}

static void size_maps(struct uprobes *uprobes)
{
	const struct counters *counters = &uprobes->counters;
	struct uprobe_bpf *bpf = uprobes->bpf;
	size_t shards = shard_count(uprobes);
	size_t totals = uprobes->options.threads
				? THREAD_TOTALS
				: (uprobes->selection->count + uprobes->options.hot) * shards;
	size_t chunks = MIN_CHUNKS;
	size_t key_totals = uprobes->options.has_values && !uprobes->options.threads ? shards : 0;
	size_t counter_entries = counters->count * counters->cpu_count;

	/* Each dump scans the whole table, whose size is a power of two. */
	while (chunks < MAX_CHUNKS && chunks < MIN_CHUNKS / 2 + totals * CHUNKS_PER_TOTALS +
						       key_totals * MAX_KEYS * CHUNKS_PER_KEY)
		chunks *= 2;
	uprobes->site_capacity = 2 * uprobes->plan.count + SPARE_SITES;
	bpf_map__set_max_entries(bpf->maps.sites, (uint32_t)uprobes->site_capacity);
	bpf->rodata->sharded_sites = (uint32_t)uprobes->plan.count + SPARE_SHARDED_SITES;
	uint32_t hits = hits_index((uint32_t)uprobes->site_capacity, 0, bpf->rodata->sharded_sites);

	bpf->rodata->first_declined = uprobes->options.has_values ? hits : 0;
	bpf_map__set_max_entries(bpf->maps.hits, hits + bpf->rodata->first_declined);
	bpf_map__set_max_entries(bpf->maps.counters,
				 counter_entries ? (uint32_t)counter_entries : 1);
	bpf_map__set_max_entries(bpf->maps.totals,
				 (uint32_t)(totals + key_totals * MAX_KEYS + SPARE_TOTALS));
	bpf_map__set_value_size(bpf->maps.totals,
				(uint32_t)(offsetof(struct totals, events) +
					   counters->slot_count * sizeof(struct event_sums)));
	bpf_map__set_max_entries(bpf->maps.chunks, (uint32_t)chunks);
	values_configure(uprobes);
	bpf_map__set_value_size(
		bpf->maps.deep_frames,
		(uint32_t)frame_size(counters->slot_count, bpf->rodata->value_room));
}

static void configure(struct uprobes *uprobes)
{
	const struct engine_options *options = &uprobes->options;
	struct uprobe_bpf *bpf = uprobes->bpf;

	bpf->rodata->slot_count = (uint32_t)uprobes->counters.slot_count;
	bpf->rodata->counter_count = (uint32_t)uprobes->counters.count;
	bpf->rodata->can_read_value = uprobes->features.read_value;
	bpf->rodata->has_sessions = uprobes->features.uprobe_session;
	bpf->rodata->misses_switch_ins = uprobes->features.misses_switch_ins;
	bpf->rodata->per_thread = options->threads;
	bpf->rodata->has_regions = uprobes->has_regions;
	bpf->rodata->records_paths = options->paths;
	bpf->rodata->buckets_only_wall = !options->histograms;
	bpf->rodata->slowest_count = (uint32_t)options->slowest;
	bpf->rodata->page_bytes = (uint64_t)getpagesize();
	for (size_t i = 0; i < options->events->count; i++) {
		const struct event *event = &options->events->events[i];

		if (event->kind && event->kind->source == EVENT_TASK)
			bpf->rodata->task_count_slots[event->kind->config] = (uint32_t)event->slot;
		if (event->kind && event->kind->source == EVENT_TSC && !event->reason)
			bpf->rodata->tsc_slot = (uint32_t)event->slot;
	}
	if (uprobes->features.uprobe_multi) {
		bpf_program__set_expected_attach_type(bpf->progs.on_site, ATTACH_UPROBE_MULTI);
		bpf_program__set_expected_attach_type(bpf->progs.on_return, ATTACH_UPROBE_MULTI);
	}
	bpf_program__set_expected_attach_type(bpf->progs.on_session, ATTACH_UPROBE_SESSION);
	bpf_program__set_autoload(bpf->progs.on_session, uprobes->features.uprobe_session);
	bpf_program__set_autoload(bpf->progs.on_return, !uprobes->features.uprobe_session);
	bpf_program__set_autoload(bpf->progs.on_wakeup, options->slowest > 0);
	bpf_program__set_autoload(
		bpf->progs.on_notifier,
		uprobes->features.trap_notifier &&
			(engine_throttles(options) || uprobes->planner.hazards.forks) &&
			!uprobes->tracker->options.children);
	size_maps(uprobes);
	size_paths(uprobes);
	size_slowest(uprobes);
	records_configure(uprobes);
	why_configure(uprobes);
}

static size_t array_bytes(const struct bpf_map *map)
{
	return (size_t)bpf_map__max_entries(map) * bpf_map__value_size(map);
}

static void *share_array(const struct bpf_map *map)
{
	void *items = mmap(NULL, array_bytes(map), PROT_READ | PROT_WRITE, MAP_SHARED,
			   bpf_map__fd(map), 0);

	return items == MAP_FAILED ? NULL : items;
}

static void unshare_array(const struct bpf_map *map, void *items)
{
	if (items)
		munmap(items, array_bytes(map));
}

static int connect_maps(struct uprobes *uprobes)
{
	const struct counters *counters = &uprobes->counters;
	struct uprobe_bpf *bpf = uprobes->bpf;

	uprobes->control = &bpf->bss->control;
	for (size_t i = 0; i < counters->count * counters->cpu_count; i++) {
		uint32_t key = (uint32_t)(i % counters->cpu_count * counters->count +
					  i / counters->cpu_count);

		if (counters->fds[i] >= 0 && bpf_map_update_elem(bpf_map__fd(bpf->maps.counters),
								 &key, &counters->fds[i], BPF_ANY))
			return kernel_fail(errno, "hand the counters to the kernel");
	}
	uprobes->sites = share_array(bpf->maps.sites);
	uprobes->valid_marks = share_array(bpf->maps.valid_marks);
	uprobes->hits = share_array(bpf->maps.hits);
	uprobes->site_values = share_array(bpf->maps.site_values);
	uprobes->points = share_array(bpf->maps.points);
	if (!uprobes->sites || !uprobes->valid_marks || !uprobes->hits || !uprobes->site_values ||
	    !uprobes->points)
		return kernel_fail(errno, "map the tables of probes");
	return 0;
}

/* They are the function's own, and no cost of the probes. */
static void count_skipped_instructions(struct uprobes *uprobes)
{
	const struct event_list *list = uprobes->options.events;

	for (size_t i = 0; i < list->count; i++) {
		if (!list->events[i].reason &&
		    event_counts_in_user_mode(&list->events[i], PERF_COUNT_HW_INSTRUCTIONS))
			uprobes->control->costs.instruction[list->events[i].slot] = 1;
	}
}

/* The plain object has the other's maps and variables, so one skeleton serves for both. */
static struct uprobe_bpf *open_programs(const struct uprobes *uprobes,
					const struct btf_subset *types)
{
	const struct engine_options *options = &uprobes->options;
	struct uprobe_bpf *bpf = alloc_zeroed(1, sizeof(*bpf));
	int error = uprobe_bpf__create_skeleton(bpf);

	if (error)
		alloc_fail();
	if (!options->has_values && !uprobes->has_spans && !options->why && !options->listener.take)
		bpf->skeleton->data = (void *)uprobe_plain_bpf__elf_bytes(&bpf->skeleton->data_sz);
	error = bpf_object__open_skeleton(bpf->skeleton, &types->options);
	if (!error)
		return bpf;
	uprobe_bpf__destroy(bpf);
	errno = -error;
	return NULL;
}

static int open_and_load(struct uprobes *uprobes, const struct btf_subset *types)
{
	uprobes->bpf = open_programs(uprobes, types);
	if (!uprobes->bpf)
		return kernel_fail(errno, "open the BPF programs");
	configure(uprobes);
	int error = members_share(uprobes->tracker->members, uprobes->bpf->obj, types);

	return !error && uprobe_bpf__load(uprobes->bpf)
		       ? kernel_fail(errno, "load the BPF programs")
		       : error;
}

int programs_load(struct uprobes *uprobes)
{
	struct btf_subset types;

	counters_open(uprobes->options.events, &uprobes->counters);
	btf_subset_open(&types);
	int error = open_and_load(uprobes, &types);

	btf_subset_close(&types);
	if (!error)
		error = connect_maps(uprobes);
	if (error)
		return error;
	log_debug("loaded the BPF programs");
	if (uprobes->options.raw)
		count_skipped_instructions(uprobes);
	return uprobe_bpf__attach(uprobes->bpf) ? kernel_fail(errno, "hook the scheduler") : 0;
}

static int set_hook(const struct bpf_program *program, struct bpf_link **link, bool on)
{
	if (!on) {
		bpf_link__destroy(*link);
		*link = NULL;
	} else if (!*link) {
		*link = bpf_program__attach(program);
	}
	return on && !*link ? kernel_fail(errno, "hook the scheduler") : 0;
}

int programs_hook_scheduler(struct uprobes *uprobes, bool on)
{
	struct uprobe_bpf *bpf = uprobes->bpf;
	int error = set_hook(bpf->progs.on_switch, &bpf->links.on_switch, on);

	if (error || !uprobes->options.slowest)
		return error;
	why_switch(uprobes, on);
	return set_hook(bpf->progs.on_wakeup, &bpf->links.on_wakeup, on);
}

void programs_free(struct uprobes *uprobes)
{
	if (uprobes->bpf) {
		unshare_array(uprobes->bpf->maps.sites, uprobes->sites);
		unshare_array(uprobes->bpf->maps.valid_marks, uprobes->valid_marks);
		unshare_array(uprobes->bpf->maps.hits, uprobes->hits);
		unshare_array(uprobes->bpf->maps.site_values, uprobes->site_values);
		unshare_array(uprobes->bpf->maps.points, uprobes->points);
	}
	uprobe_bpf__destroy(uprobes->bpf);
	counters_close(&uprobes->counters);
}
