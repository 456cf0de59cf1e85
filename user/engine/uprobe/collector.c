#include "engine/uprobe/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"

/* Room for what libraries that are loaded later may add. Only the tables' slots cost memory. */
#define SPARE_SITES (1 << 17)
#define SPARE_SHARDED_SITES (1 << 12)
#define SPARE_TOTALS (1 << 15)
#define THREAD_TOTALS (1 << 18)
#define CHUNKS_PER_TOTALS 48
#define MIN_CHUNKS (1 << 17)
#define MAX_CHUNKS (1 << 21)

__attribute__((format(printf, 2, 0))) static int print_libbpf(enum libbpf_print_level level,
							      const char *format, va_list args)
{
	if (level != LIBBPF_DEBUG)
		log_library(format, args);
	return 0;
}

size_t totals_size(const struct collector *collector)
{
	return offsetof(struct totals, events) +
	       collector->counters.slot_count * sizeof(struct event_sums);
}

uint32_t shard_count(const struct collector *collector)
{
	size_t cpus = collector->counters.cpu_count;

	return cpus < MAX_SHARDS ? (uint32_t)cpus : MAX_SHARDS;
}

static void size_maps(struct collector *collector)
{
	const struct counters *counters = &collector->counters;
	struct pmbpf_bpf *bpf = collector->bpf;
	size_t shards = shard_count(collector);
	size_t totals = collector->options.per_thread ? THREAD_TOTALS
						      : collector->options.function_count * shards;
	size_t chunks = MIN_CHUNKS;
	size_t counter_entries = counters->count * counters->cpu_count;

	/* Each dump scans the whole table, whose size is a power of two. */
	while (chunks < MAX_CHUNKS && chunks < MIN_CHUNKS / 2 + totals * CHUNKS_PER_TOTALS)
		chunks *= 2;
	collector->site_capacity = 2 * collector->options.site_count + SPARE_SITES;
	bpf_map__set_max_entries(bpf->maps.sites, (uint32_t)collector->site_capacity);
	bpf->rodata->sharded_sites = (uint32_t)collector->options.site_count + SPARE_SHARDED_SITES;
	bpf_map__set_max_entries(bpf->maps.hits, hits_index((uint32_t)collector->site_capacity, 0,
							    bpf->rodata->sharded_sites));
	bpf_map__set_max_entries(bpf->maps.counters,
				 counter_entries ? (uint32_t)counter_entries : 1);
	bpf_map__set_max_entries(bpf->maps.totals, (uint32_t)(totals + SPARE_TOTALS));
	bpf_map__set_value_size(bpf->maps.totals, (uint32_t)totals_size(collector));
	bpf_map__set_max_entries(bpf->maps.chunks, (uint32_t)chunks);
	bpf_map__set_value_size(bpf->maps.deep_frames,
				(uint32_t)(offsetof(struct frame, events) +
					   counters->slot_count * sizeof(struct frame_event)));
}

static int configure(struct collector *collector)
{
	const struct collector_options *options = &collector->options;
	struct pmbpf_bpf *bpf = collector->bpf;
	struct stat namespace;

	if (stat("/proc/self/ns/pid", &namespace))
		return log_error(errno, "cannot read /proc/self/ns/pid: %s; mount /proc",
				 strerror(errno));
	bpf->rodata->pid_namespace_inode = (uint32_t) namespace.st_ino;
	bpf->rodata->own_pid = (uint32_t)getpid();
	bpf->rodata->slot_count = (uint32_t)collector->counters.slot_count;
	bpf->rodata->counter_count = (uint32_t)collector->counters.count;
	bpf->rodata->hold_limit_ns = options->hold_limit_ns;
	bpf->rodata->can_read_value = options->features.read_value;
	bpf->rodata->has_sessions = options->features.uprobe_session;
	bpf->rodata->misses_switch_ins = options->features.misses_switch_ins;
	bpf->rodata->per_thread = options->per_thread;
	bpf->rodata->has_regions = options->regions;
	bpf->rodata->records_paths = options->paths;
	bpf->rodata->buckets_only_wall = options->only_wall_histogram;
	bpf->rodata->slowest_count = (uint32_t)options->slowest;
	bpf->rodata->page_bytes = (uint64_t)getpagesize();
	bpf->rodata->follow_children = options->children;
	for (size_t i = 0; i < options->events->count; i++) {
		const struct event *event = &options->events->events[i];

		if (event->kind && event->kind->source == EVENT_TASK)
			bpf->rodata->task_count_slots[event->kind->config] = (uint32_t)event->slot;
	}
	if (options->features.uprobe_multi) {
		bpf_program__set_expected_attach_type(bpf->progs.on_site, ATTACH_UPROBE_MULTI);
		bpf_program__set_expected_attach_type(bpf->progs.on_return, ATTACH_UPROBE_MULTI);
		bpf_program__set_expected_attach_type(bpf->progs.on_hook, ATTACH_UPROBE_MULTI);
	}
	bpf_program__set_expected_attach_type(bpf->progs.on_session, ATTACH_UPROBE_SESSION);
	bpf_program__set_autoload(bpf->progs.on_session, options->features.uprobe_session);
	bpf_program__set_autoload(bpf->progs.on_return, !options->features.uprobe_session);
	bpf_program__set_autoload(bpf->progs.on_wakeup, options->slowest > 0);
	size_maps(collector);
	paths_size_map(collector);
	slowest_size_maps(collector);
	return 0;
}

static int fail_to_load(int error, const char *what)
{
	const char *why = kernel_check_lockdown();

	if (why)
		return log_error(error, "%s", why);
	return log_error(error,
			 "cannot %s: %s; -v shows the kernel's reasons, and `pmbpf doctor` checks "
			 "the machine",
			 what, strerror(error));
}

static int keep_notice(void *context, void *data, size_t size)
{
	struct collector *collector = context;

	if (size == sizeof(struct notice))
		memcpy(ARRAY_APPEND(collector->notices, collector->notice_count), data, size);
	return 0;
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

static int connect_maps(struct collector *collector)
{
	const struct counters *counters = &collector->counters;
	struct pmbpf_bpf *bpf = collector->bpf;

	collector->control = &bpf->bss->control;
	collector->control->withdrawals = 1;
	for (size_t i = 0; i < counters->count * counters->cpu_count; i++) {
		uint32_t key = (uint32_t)(i % counters->cpu_count * counters->count +
					  i / counters->cpu_count);

		if (counters->fds[i] >= 0 && bpf_map_update_elem(bpf_map__fd(bpf->maps.counters),
								 &key, &counters->fds[i], BPF_ANY))
			return fail_to_load(errno, "hand the counters to the kernel");
	}
	collector->sites = share_array(bpf->maps.sites);
	collector->trust = share_array(bpf->maps.trust);
	collector->hits = share_array(bpf->maps.hits);
	if (!collector->sites || !collector->trust || !collector->hits)
		return fail_to_load(errno, "map the tables of probes");
	collector->ring =
		ring_buffer__new(bpf_map__fd(bpf->maps.notices), keep_notice, collector, NULL);
	return collector->ring ? 0 : fail_to_load(errno, "map the ring buffer");
}

static int load(struct collector *collector)
{
	libbpf_set_print(print_libbpf);
	collector->bpf = pmbpf_bpf__open();
	if (!collector->bpf)
		return fail_to_load(errno, "open the BPF programs");
	int error = configure(collector);
	if (error)
		return error;
	error = pmbpf_bpf__load(collector->bpf);
	if (error)
		return fail_to_load(-error, "load the BPF programs");
	log_debug("loaded the BPF programs");
	error = connect_maps(collector);
	if (error)
		return error;
	error = pmbpf_bpf__attach(collector->bpf);
	return error ? fail_to_load(-error, "hook the scheduler") : 0;
}

/* They are the function's own, and no cost of the probes. */
static void count_skipped_instructions(struct collector *collector)
{
	const struct event_list *list = collector->options.events;

	for (size_t i = 0; i < list->count; i++) {
		if (!list->events[i].reason &&
		    event_counts_in_user_mode(&list->events[i], PERF_COUNT_HW_INSTRUCTIONS))
			collector->control->costs.instruction[list->events[i].slot] = 1;
	}
}

int collector_open(const struct collector_options *options, struct collector **opened)
{
	struct collector *collector = alloc_zeroed(1, sizeof(*collector));

	collector->options = *options;
	collector->generation = 1;
	counters_open(options->events, &collector->counters);
	int error = load(collector);
	if (!error)
		error = calibrate(collector);
	if (!error && options->raw)
		count_skipped_instructions(collector);
	if (error) {
		collector_close(collector);
		return error;
	}
	*opened = collector;
	return 0;
}

void collector_close(struct collector *collector)
{
	if (!collector)
		return;
	if (collector->control)
		collector_detach(collector);
	probes_free(collector);
	ring_buffer__free(collector->ring);
	if (collector->bpf) {
		unshare_array(collector->bpf->maps.sites, collector->sites);
		unshare_array(collector->bpf->maps.trust, collector->trust);
		unshare_array(collector->bpf->maps.hits, collector->hits);
	}
	pmbpf_bpf__destroy(collector->bpf);
	counters_close(&collector->counters);
	free(collector->notices);
	free(collector);
}

int collector_follow(struct collector *collector, int pid, bool from_exec)
{
	struct control *control = collector->control;
	uint64_t image = from_exec ? 0 : __atomic_add_fetch(&control->last_id, 1, __ATOMIC_RELAXED);
	struct process process = { .image = image, .code_change = image };

	if (from_exec)
		control->launched_pid = (uint32_t)pid;
	__atomic_add_fetch(&control->processes, 1, __ATOMIC_RELAXED);
	if (!bpf_map_update_elem(bpf_map__fd(collector->bpf->maps.processes), &pid, &process,
				 BPF_NOEXIST))
		return 0;
	__atomic_sub_fetch(&control->processes, 1, __ATOMIC_RELAXED);
	return errno == EEXIST ? 0 : fail_to_load(errno, "mark the process");
}

void collector_unfollow(struct collector *collector, int pid)
{
	if (!bpf_map_delete_elem(bpf_map__fd(collector->bpf->maps.processes), &pid))
		__atomic_sub_fetch(&collector->control->processes, 1, __ATOMIC_RELAXED);
}

uint64_t collector_signalled_at_ns(const struct collector *collector, int signal_number)
{
	return collector->control->signalled_at_ns[signal_number % WATCHED_SIGNALS];
}

void collector_start(struct collector *collector)
{
	/* A probe that was under way at the stop may have opened a frame after it. */
	if (!collector->control->generation)
		collector_outdate_all(collector);
	__atomic_store_n(&collector->control->generation, collector->generation, __ATOMIC_SEQ_CST);
}

void collector_stop(struct collector *collector)
{
	__atomic_store_n(&collector->control->generation, 0, __ATOMIC_SEQ_CST);
	collector_outdate_all(collector);
}

static int set_hook(const struct bpf_program *program, struct bpf_link **link, bool on)
{
	if (!on) {
		bpf_link__destroy(*link);
		*link = NULL;
	} else if (!*link) {
		*link = bpf_program__attach(program);
	}
	return on && !*link ? fail_to_load(errno, "hook the scheduler") : 0;
}

int collector_hook_scheduler(struct collector *collector, bool on)
{
	struct pmbpf_bpf *bpf = collector->bpf;
	int error = set_hook(bpf->progs.on_switch, &bpf->links.on_switch, on);

	if (error || !collector->options.slowest)
		return error;
	return set_hook(bpf->progs.on_wakeup, &bpf->links.on_wakeup, on);
}

void collector_detach(struct collector *collector)
{
	__atomic_store_n(&collector->control->generation, 0, __ATOMIC_SEQ_CST);
	__atomic_store_n(&collector->control->abandoned, true, __ATOMIC_SEQ_CST);
	probes_remove(collector);
}

int collector_notice_fd(const struct collector *collector)
{
	return bpf_map__fd(collector->bpf->maps.notices);
}

struct notice *collector_notices(struct collector *collector, size_t *count)
{
	ring_buffer__consume(collector->ring);
	struct notice *notices = collector->notices;
	*count = collector->notice_count;
	collector->notices = NULL;
	collector->notice_count = 0;
	return notices;
}

void collector_release(struct collector *collector, const struct notice *notice)
{
	if (notice->ticket)
		__atomic_store_n(&collector->control->released[notice->ticket % HOLD_PLACES],
				 notice->ticket, __ATOMIC_SEQ_CST);
}

uint64_t collector_processes(const struct collector *collector)
{
	return (uint64_t)__atomic_load_n(&collector->control->processes, __ATOMIC_RELAXED);
}

uint64_t collector_children(const struct collector *collector)
{
	return __atomic_load_n(&collector->control->children, __ATOMIC_RELAXED);
}
