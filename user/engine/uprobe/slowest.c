/* From the records of each function's slowest calls to the profile. */
#include "engine/uprobe/readout.h"

#include <stdlib.h>
#include <time.h>

#include "core/alloc.h"
#include "core/system.h"

/* For functions of libraries that are loaded later, and for records that are still competing. */
#define SPARE_FUNCTIONS (1 << 12)
#define SPARE_RECORDS (1 << 12)

struct record {
	struct slow_key key;
	struct slow_call call;
};

struct records {
	struct record *items;
	size_t count;
};

void slowest_size_maps(struct collector *collector)
{
	const struct pmbpf_bpf *bpf = collector->bpf;
	uint32_t kept = (uint32_t)collector->options.slowest;
	uint32_t functions = (uint32_t)collector->options.function_count + SPARE_FUNCTIONS;

	bpf_map__set_max_entries(bpf->maps.rankings, kept ? functions : 1);
	bpf_map__set_value_size(bpf->maps.rankings, (kept ? kept : 1) * sizeof(uint64_t));
	bpf_map__set_max_entries(bpf->maps.slow_calls, kept ? functions * kept + SPARE_RECORDS : 1);
}

static void visit_record(void *context, const void *key, const void *value)
{
	struct records *records = context;

	*ARRAY_APPEND(records->items, records->count) =
		(struct record){ *(const struct slow_key *)key, *(const struct slow_call *)value };
}

static int compare_longest_first(const void *left, const void *right)
{
	const struct record *a = left, *b = right;

	return (a->key.rank < b->key.rank) - (a->key.rank > b->key.rank);
}

void slowest_set_clock(struct collector *collector)
{
	struct timespec now;
	uint64_t before_ns = monotonic_ns();

	clock_gettime(CLOCK_REALTIME, &now);
	uint64_t after_ns = monotonic_ns();
	int64_t offset_ns = now.tv_sec * (int64_t)NS_PER_SECOND + now.tv_nsec - (int64_t)after_ns;

	/* A call keeps its time from dump to dump, unless the clock has been set. */
	if ((uint64_t)llabs(offset_ns - collector->unix_offset_ns) >
	    NS_PER_MS + 2 * (after_ns - before_ns))
		collector->unix_offset_ns = offset_ns;
}

static char *name_caller(const struct readout *readout, const struct slow_call *call)
{
	const struct collector_names *names = readout->names;
	const struct profile_function *jumper =
		call->tail_caller ? readout_function(readout, call->tail_caller - 1) : NULL;

	if (jumper)
		return alloc_string(jumper->name);
	return names->function_at(names->context, &call->caller);
}

static struct profile_call describe_call(const struct readout *readout, struct slow_call *call)
{
	struct profile_call described = {
		.tid = (int)call->tid,
		.thread_name = alloc_printf("%.*s", THREAD_NAME_SIZE, call->thread_name),
		.caller = name_caller(readout, call),
		.started_unix_ns = call->started_ns + (uint64_t)readout->collector->unix_offset_ns,
		.counters = alloc_zeroed(readout->profile->event_count, sizeof(uint64_t)),
		.is_incomplete = call->is_incomplete,
		.has_split = call->has_split,
	};
	__u64 *figures = call->figures;

	/* The scheduler has a clock of its own, which may differ from the probes' by a little. */
	if (figures[SLOT_CPU] > figures[SLOT_WALL])
		figures[SLOT_CPU] = figures[SLOT_WALL];
	uint64_t off_ns = figures[SLOT_WALL] - figures[SLOT_CPU];
	if (call->has_split) {
		described.run_queue_ns = call->queued_ns < off_ns ? call->queued_ns : off_ns;
		described.blocked_ns = off_ns - described.run_queue_ns;
	}
	for (size_t slot = 0; slot < MAX_SLOTS; slot++) {
		if (readout->event_of_slot[slot] >= 0)
			described.counters[readout->event_of_slot[slot]] = figures[slot];
	}
	return described;
}

int slowest_read(const struct readout *readout)
{
	const struct collector *collector = readout->collector;
	struct records records = { 0 };
	int error = for_each_entry(collector->bpf->maps.slow_calls, visit_record, &records);

	if (records.count)
		qsort(records.items, records.count, sizeof(*records.items), compare_longest_first);
	for (size_t i = 0; i < records.count; i++) {
		struct profile_function *function =
			readout_function(readout, records.items[i].key.totals.function);

		if (function && function->slowest_count < collector->options.slowest)
			*ARRAY_APPEND(function->slowest, function->slowest_count) =
				describe_call(readout, &records.items[i].call);
	}
	if (collector->control->slow_call_was_missed)
		notes_add(&readout->profile->warnings,
			  "the kernel had no room for some of the slowest calls; lower --slowest, "
			  "or measure fewer functions");
	free(records.items);
	return error;
}
