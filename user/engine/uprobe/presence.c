#include "engine/uprobe/presence.h"

#include <bpf/bpf.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/phrase.h"
#include "core/system.h"
#include "engine/uprobe/probes.h"
#include "symbols/elf/bytes.h"

/* Reading a process's memory takes the lock on its map, so checks get one part in so many. */
#define TIME_SHARE 200
#define BURST_NS (10 * NS_PER_MS)
#define REPAIR_INTERVAL_NS NS_PER_SECOND
/* Enough to hold a breakpoint on any architecture. */
#define COMPARED_BYTES 4
#define MOST_NAMES 3

/* A probe that should be in every mapping of its file. */
struct expected {
	uint64_t code, file_offset;
	uint32_t probe;
};

struct check {
	struct uprobes *uprobes;
	struct expected *expected; /* by file, and then by offset */
	size_t count;
	uint64_t page_bytes;
	uint8_t *page;
	/* Of the process in hand: */
	struct probed_pages pages;
	uint32_t *missing;
	size_t missing_count;
};

static bool is_expected(const struct probe *probe)
{
	return probe->is_attached && probe->roles;
}

static int compare_expected(const void *left, const void *right)
{
	const struct expected *a = left, *b = right;

	if (a->code != b->code)
		return a->code < b->code ? -1 : 1;
	return (a->file_offset > b->file_offset) - (a->file_offset < b->file_offset);
}

static struct check *check_open(struct uprobes *uprobes)
{
	struct check *check = alloc_zeroed(1, sizeof(*check));

	check->uprobes = uprobes;
	check->page_bytes = (uint64_t)getpagesize();
	check->page = alloc_zeroed(check->page_bytes + COMPARED_BYTES, 1);
	for (uint32_t i = 0; i < uprobes->probes.count; i++) {
		const struct probe *probe = probe_at(uprobes, i);

		if (is_expected(probe))
			*ARRAY_APPEND(check->expected, check->count) =
				(struct expected){ probe->key.first, probe->key.second, i };
	}
	if (check->count)
		qsort(check->expected, check->count, sizeof(struct expected), compare_expected);
	return check;
}

static void check_close(struct check *check)
{
	free(check->expected);
	free(check->page);
	free(check->missing);
	free(check);
}

/* The first one that is not before that place. */
static size_t find_expected(const struct check *check, uint64_t code, uint64_t file_offset)
{
	struct expected place = { code, file_offset, 0 };
	size_t low = 0, high = check->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare_expected(&check->expected[middle], &place) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static struct bytes original_bytes(const struct code *code, uint64_t file_offset)
{
	uint64_t vaddr;

	return image_vaddr(code->image, file_offset, &vaddr) ? image_bytes(code->image, vaddr)
							     : (struct bytes){ 0 };
}

/* Returns whether the exit can check this one. */
static bool list_page(struct check *check, const struct expected *expected, uint64_t address,
		      struct bytes original)
{
	struct probed_page page = { .address = address, .probe = expected->probe };

	if (check->pages.count == MAX_PROBED_PAGES || original.size < sizeof(page.original) ||
	    probe_at(check->uprobes, expected->probe)->is_throttled)
		return false;
	memcpy(page.original, original.data, sizeof(page.original));
	check->pages.items[check->pages.count++] = page;
	return true;
}

/* Checks the probes on the page of the one at `index`, and returns the index after them. */
static size_t check_page(struct check *check, const struct procfs *procfs,
			 const struct mapping *mapping, const struct code *code, size_t index)
{
	uint64_t start = check->expected[index].file_offset & ~(check->page_bytes - 1);
	uint64_t address = mapping->start + (start - mapping->file_offset);
	size_t end = find_expected(check, (uintptr_t)code, start + check->page_bytes);
	size_t size = procfs_read(procfs, address, check->page,
				  check->expected[end - 1].file_offset - start + COMPARED_BYTES);
	bool is_listed = false;

	for (const struct expected *at = &check->expected[index]; at < check->expected + end;
	     at++) {
		struct bytes original = original_bytes(code, at->file_offset);
		uint64_t within = at->file_offset - start;

		if (original.size < COMPARED_BYTES || within + COMPARED_BYTES > size)
			continue;
		if (memcmp(check->page + within, original.data, COMPARED_BYTES) == 0)
			*ARRAY_APPEND(check->missing, check->missing_count) = at->probe;
		else if (!is_listed)
			is_listed = list_page(check, at, address + within, original);
	}
	return end;
}

static void check_mappings(struct check *check, const struct procfs *procfs)
{
	size_t count;
	struct mapping *mappings = procfs_mappings(procfs, &count);

	check->pages.count = 0;
	check->missing_count = 0;
	for (const struct mapping *at = mappings; at < mappings + count; at++) {
		const struct module *module =
			at->is_data ? NULL : modules_find(&check->uprobes->tracker->modules, at);

		if (!module)
			continue;
		uint64_t code = (uintptr_t)module->code;
		size_t end = find_expected(check, code, at->file_offset + (at->end - at->start));

		for (size_t i = find_expected(check, code, at->file_offset); i < end;)
			i = check_page(check, procfs, at, module->code, i);
	}
	mappings_free(mappings, count);
}

/* A perf event's probes leave with the first thread, which may be before the process's exit. */
static void prepare_exit(struct check *check, const struct procfs *procfs)
{
	struct uprobes *uprobes = check->uprobes;
	struct presence *presence = &uprobes->presence;
	int map_fd = bpf_map__fd(uprobes->bpf->maps.probed_pages);
	struct layout layout = { procfs_stat(procfs, STAT_END_CODE),
				 procfs_stat(procfs, STAT_START_STACK) };

	if (!uprobes->features.uprobe_multi || !layout.start_stack)
		return;
	check->pages.generation = uprobes->generation;
	if (!bpf_map_update_elem(map_fd, &layout, &check->pages, BPF_EXIST) || !check->pages.count)
		return;
	struct layout *oldest = &presence->layouts[presence->layout_count++ % MAX_LAYOUTS];

	if (oldest->start_stack)
		bpf_map_delete_elem(map_fd, oldest);
	*oldest = layout;
	bpf_map_update_elem(map_fd, &layout, &check->pages, BPF_ANY);
}

static void note_missing(const struct presence *presence, struct probe *probe)
{
	probe->missed_by = presence->check_count;
	probe->was_lost |= probe->presence >= PRESENCE_RETRIED;
	probe->times_missing++;
	probe->presence = probe->presence >= PRESENCE_RETRIED ? PRESENCE_LOST : PRESENCE_MISSING;
}

static void check_process(struct check *check, const struct procfs *procfs)
{
	if (procfs->first_thread_is_gone && check->uprobes->tracker->filter.count)
		return;
	check_mappings(check, procfs);
	/* Another file may have been mapped there between the reading of the map and the memory. */
	if (check->missing_count)
		check_mappings(check, procfs);
	for (size_t i = 0; i < check->missing_count; i++)
		note_missing(&check->uprobes->presence,
			     probe_at(check->uprobes, check->missing[i]));
	prepare_exit(check, procfs);
}

/* The process that lacked a probe may have ended, as in the restart that the warning asks for. */
static void note_found(const struct check *check)
{
	for (size_t i = 0; i < check->count; i++) {
		struct probe *probe = probe_at(check->uprobes, check->expected[i].probe);

		if (probe->missed_by != check->uprobes->presence.check_count)
			probe->presence = PRESENCE_ASSUMED;
	}
}

/* They take turns, if there is no time for all. */
static void check_members(struct check *check, uint64_t until_ns)
{
	struct presence *presence = &check->uprobes->presence;
	size_t count, done = 0;
	int *pids = members_list(check->uprobes->tracker->members, &count);

	for (; done < count && (!done || monotonic_ns() < until_ns); done++) {
		struct procfs procfs;

		if (!procfs_open(pids[presence->next_process++ % count], &procfs))
			check_process(check, &procfs);
		procfs_close(&procfs);
	}
	if (done == count)
		note_found(check);
	free(pids);
}

static void check_now(struct uprobes *uprobes, const struct procfs *procfs)
{
	struct presence *presence = &uprobes->presence;
	uint64_t start_ns = monotonic_ns(), start_cpu_ns = thread_cpu_ns();
	struct check *check = check_open(uprobes);

	presence->check_count++;
	if (check->count && procfs)
		check_process(check, procfs);
	else if (check->count)
		check_members(check, start_ns + BURST_NS);
	check_close(check);
	presence->paid_until_ns = MAX(presence->paid_until_ns, start_ns) +
				  (thread_cpu_ns() - start_cpu_ns) * TIME_SHARE;
}

/* Takes over what exits have found. The processes are gone, so there is nothing to put back. */
static void collect_exits(struct uprobes *uprobes)
{
	int map_fd = bpf_map__fd(uprobes->bpf->maps.missing_probes);
	uint64_t page_mask = ~((uint64_t)getpagesize() - 1);
	struct map pages = { 0 };

	for (uint32_t index, taken = 0;
	     taken < bpf_map__max_entries(uprobes->bpf->maps.missing_probes) &&
	     !bpf_map_get_next_key(map_fd, NULL, &index) && !bpf_map_delete_elem(map_fd, &index);
	     taken++) {
		struct key key = probe_at(uprobes, index)->key;

		key.second &= page_mask;
		if (!map_find(&pages, key))
			map_add(&pages, key, sizeof(key));
	}
	for (size_t i = 0; pages.count && i < uprobes->probes.count; i++) {
		struct probe *probe = probe_at(uprobes, i);
		struct key key = { probe->key.first, probe->key.second & page_mask };

		probe->times_missing +=
			probe->was_attached && probe->roles && map_find(&pages, key);
	}
	map_free(&pages);
}

/* Returns how many there were. */
static size_t change_presence(struct uprobes *uprobes, enum probe_presence from,
			      enum probe_presence to)
{
	size_t count = 0;

	for (size_t i = 0; i < uprobes->probes.count; i++) {
		struct probe *probe = probe_at(uprobes, i);

		if (probe->presence == from) {
			probe->presence = to;
			count++;
		}
	}
	return count;
}

/* The kernel writes a probe's breakpoint again whenever a link is attached there. */
static int repair(struct uprobes *uprobes, const struct procfs *procfs)
{
	if (monotonic_ns() < uprobes->presence.next_repair_ns ||
	    !change_presence(uprobes, PRESENCE_MISSING, PRESENCE_RETRIED))
		return 0;
	int error = probes_renew(uprobes, HARM_NONE);

	/* Any call in progress may have passed its exit unseen. */
	calls_outdate(uprobes, NO_FUNCTION);
	if (!error)
		check_now(uprobes, procfs);
	change_presence(uprobes, PRESENCE_RETRIED, PRESENCE_ASSUMED);
	uprobes->presence.next_repair_ns = monotonic_ns() + REPAIR_INTERVAL_NS;
	return error;
}

/* A filter dies with the first thread. No link could be replaced then; the tracker mends that. */
static bool can_check(const struct uprobes *uprobes)
{
	const struct tracker *tracker = uprobes->tracker;

	return uprobes->bpf && uprobes->state == ENGINE_COUNTING && !tracker->must_filter_again &&
	       !(tracker->filter.count && tracker->headless.count);
}

int presence_check(struct uprobes *uprobes, const struct procfs *procfs)
{
	/* The timer has more credit, so that a stream of new processes cannot starve the old. */
	uint64_t credit_ns = (procfs ? 1 : 2) * BURST_NS * TIME_SHARE;

	if (!can_check(uprobes) || uprobes->presence.paid_until_ns > monotonic_ns() + credit_ns)
		return 0;
	check_now(uprobes, procfs);
	return repair(uprobes, procfs);
}

void presence_predict(struct uprobes *uprobes)
{
	const struct modules *modules = &uprobes->tracker->modules;
	const struct code *code = modules->count ? modules->items[0]->code : NULL;

	if (!uprobes->tracker->scope->launched || !uprobes->features.uprobe_multi || !code ||
	    !image_info(code->image)->is_fixed || image_info(code->image)->interpreter)
		return;
	struct check *check = check_open(uprobes);
	uint64_t listed_until = 0, vaddr;

	for (size_t i = 0; i < check->count; i++) {
		const struct expected *at = &check->expected[i];

		if (at->code == (uintptr_t)code && at->file_offset >= listed_until &&
		    image_vaddr(code->image, at->file_offset, &vaddr) &&
		    list_page(check, at, vaddr, image_bytes(code->image, vaddr)))
			listed_until = (at->file_offset | (check->page_bytes - 1)) + 1;
	}
	check->pages.generation = uprobes->generation;
	bpf_map_update_elem(bpf_map__fd(uprobes->bpf->maps.probed_pages), &(struct layout){ 0 },
			    &check->pages, BPF_ANY);
	check_close(check);
}

void presence_check_last(struct uprobes *uprobes)
{
	if (can_check(uprobes) && uprobes->tracker->members->state->processes)
		check_now(uprobes, NULL);
}

void presence_reset(struct uprobes *uprobes)
{
	collect_exits(uprobes);
	for (size_t i = 0; i < uprobes->probes.count; i++) {
		probe_at(uprobes, i)->times_missing = 0;
		probe_at(uprobes, i)->was_lost = false;
	}
}

struct affected {
	char *names[MOST_NAMES];
	size_t count;
};

static void add_affected(struct affected *affected, const char *name)
{
	if (affected->count++ < MOST_NAMES)
		affected->names[affected->count - 1] = alloc_string(name);
}

static void warn(struct affected *affected, const char *why, struct notes *warnings)
{
	char *list = phrase_names(affected->names, MIN(affected->count, MOST_NAMES),
				  affected->count, "and");

	if (affected->count)
		notes_add(warnings, "the calls and totals of %s are lower bounds: %s", list, why);
	free(list);
}

void presence_describe(struct uprobes *uprobes, const size_t *rows, struct profile *profile)
{
	struct affected for_a_time = { 0 }, for_good = { 0 };

	collect_exits(uprobes);
	/* It makes each later interval a lower bound too. */
	for (size_t i = 0; uprobes->state == ENGINE_COUNTING && i < uprobes->probes.count; i++)
		probe_at(uprobes, i)->times_missing +=
			probe_at(uprobes, i)->presence != PRESENCE_ASSUMED;
	for (size_t id = 0; id < uprobes->meter.function_count; id++) {
		const struct meter_function *needs = &uprobes->meter.functions[id];
		uint64_t times = 0;
		bool is_lost = false;

		for (size_t i = 0; i < needs->probe_count; i++) {
			times += probe_at(uprobes, needs->probes[i])->times_missing;
			is_lost |= probe_at(uprobes, needs->probes[i])->was_lost;
		}
		if (!times || rows[id] == NO_ROW)
			continue;
		struct profile_function *function = &profile->functions[rows[id]];

		function->tally.missing_probes = times;
		for (size_t i = 0; i < function->thread_count; i++)
			function->threads[i].tally.missing_probes = times;
		add_affected(is_lost ? &for_good : &for_a_time, function->name);
	}
	warn(&for_a_time,
	     "probes were missing from the target's memory for a time, as when it has discarded "
	     "pages of its code (MADV_DONTNEED) or a debugger has restored them; turn that off",
	     &profile->warnings);
	warn(&for_good,
	     "probes were missing from the target's memory, and setting them again did not help; "
	     "if "
	     "its file is on overlayfs and was changed or touched since it started, restart it",
	     &profile->warnings);
}
