/* From the records of single calls to the profile's slowest, and to the listener. */
#include "engine/readout.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/alloc.h"
#include "core/system.h"
#include "engine/readout_state.h"
#include "symbols/names/name.h"

struct record {
	struct slow_key key;
	struct slow_call call;
	struct call_values *values; /* or NULL */
};

struct records {
	const struct readout *readout;
	struct record *items;
	size_t count;
};

static void visit_record(void *context, const void *key, const void *value)
{
	struct records *records = context;
	const struct kept_call *kept = value;
	struct record *record = ARRAY_APPEND(records->items, records->count);

	record->key = *(const struct slow_key *)key;
	record->call = kept->call;
	if (records->readout->source->options->has_values)
		record->values = memcpy(alloc_zeroed(1, sizeof(kept->values)), &kept->values,
					sizeof(kept->values));
}

static int compare_longest_first(const void *left, const void *right)
{
	const struct record *a = left, *b = right;

	return (a->key.rank < b->key.rank) - (a->key.rank > b->key.rank);
}

static void set_clock(int64_t *unix_offset_ns)
{
	struct timespec now;
	uint64_t before_ns = monotonic_ns();

	clock_gettime(CLOCK_REALTIME, &now);
	uint64_t after_ns = monotonic_ns();
	int64_t offset_ns = now.tv_sec * (int64_t)NS_PER_SECOND + now.tv_nsec - (int64_t)after_ns;

	/* A call keeps its time from dump to dump, unless the clock has been set. */
	if ((uint64_t)llabs(offset_ns - *unix_offset_ns) > NS_PER_MS + 2 * (after_ns - before_ns))
		*unix_offset_ns = offset_ns;
}

/* Without its file, the place is looked for where the last scan found the module. */
static bool module_holds(const struct module *module, const struct file_place *place,
			 uint64_t *vaddr)
{
	if (!module->code || module->is_stale)
		return false;
	if (!place->file_size) {
		*vaddr = place->address - module->load_bias;
		return image_is_code(module->code->image, *vaddr);
	}
	return (uint32_t)module->inode == place->inode_low && module->size == place->file_size &&
	       image_vaddr(module->code->image, place->file_offset, vaddr);
}

static char *function_at(const struct modules *modules, const struct file_place *place)
{
	struct image *image = NULL;
	struct extent extent;
	uint64_t vaddr = 0;

	for (size_t i = 0; i < modules->count; i++) {
		uint64_t found;

		if (!module_holds(modules->items[i], place, &found))
			continue;
		/* No name is better than another program's. */
		if (image)
			return NULL;
		image = modules->items[i]->code->image;
		vaddr = found;
	}
	if (!image || !image_is_intact(image) || !image_extent_at(image, vaddr, &extent))
		return NULL;

	char *name = name_of_function(image, extent.start);

	if (image_is_intact(image))
		return name;
	free(name);
	return NULL;
}

static char *name_caller(const struct readout *readout, const struct slow_call *call)
{
	const struct profile_function *jumper =
		call->tail_caller ? readout_function(readout, call->tail_caller - 1) : NULL;

	if (jumper)
		return alloc_string(jumper->name);
	return function_at(readout->source->selection->modules, &call->caller);
}

/* All but its caller. */
static void describe_call(const struct readout_source *source, uint32_t function,
			  const struct slow_call *call, const struct call_values *values,
			  struct ended_call *ended)
{
	const struct event_list *events = source->options->events;
	struct profile_call described = {
		.tid = (int)call->tid,
		.thread_name = alloc_printf("%.*s", THREAD_NAME_SIZE, call->thread_name),
		.started_unix_ns = call->started_ns + (uint64_t)*source->unix_offset_ns,
		.counters = alloc_zeroed(events->count, sizeof(uint64_t)),
		.is_incomplete = call->is_incomplete,
		.has_split = call->has_split,
	};
	uint64_t figures[MAX_SLOTS];

	memcpy(figures, call->figures, sizeof(figures));
	/* The scheduler has a clock of its own, which may differ from the probes' by a little. */
	if (figures[SLOT_CPU] > figures[SLOT_WALL])
		figures[SLOT_CPU] = figures[SLOT_WALL];
	uint64_t off_ns = figures[SLOT_WALL] - figures[SLOT_CPU];
	if (call->has_split) {
		described.run_queue_ns = call->run_queue_ns < off_ns ? call->run_queue_ns : off_ns;
		described.blocked_ns = off_ns - described.run_queue_ns;
	}
	for (size_t i = 0; i < events->count; i++) {
		if (source->slots[i] != NO_SLOT)
			described.counters[i] = figures[source->slots[i]];
	}
	if (values)
		values_describe(source->selection, function, values, &described);
	ended->call = described;
	if (source->explain)
		source->explain(source->engine, function, call, ended);
}

void readout_tell_call(const struct readout_source *source, uint32_t function,
		       const struct kept_call *kept)
{
	const struct call_listener *listener = &source->options->listener;
	const struct selection *selection = source->selection;
	const struct slow_call *call = &kept->call;

	if (function >= selection->count || selection->selected[function].is_dropped)
		return;

	const struct selected *selected = &selection->selected[function];
	struct ended_call ended = {
		.name = selected->match.name,
		.module = image_info(selected->module->code->image)->path,
		.keyed_by = selected->typed.key,
		.pid = (int)call->pid,
		.stack = call->stack,
		.started_ns = call->started_ns,
		.ended_ns = call->ended_ns > call->started_ns ? call->ended_ns : call->started_ns,
		.is_span = selection->functions[function].points,
		.is_unwound = call->is_unwound,
	};

	if (!*source->unix_offset_ns)
		set_clock(source->unix_offset_ns);
	describe_call(source, function, call, source->options->has_values ? &kept->values : NULL,
		      &ended);
	listener->take(listener->context, &ended);
	profile_call_free(&ended.call);
}

int slowest_read(const struct readout *readout)
{
	const struct readout_source *source = readout->source;
	struct records records = { .readout = readout };
	int error = readout_for_each(readout, TABLE_SLOW_CALLS, visit_record, &records);

	set_clock(source->unix_offset_ns);
	if (records.count)
		qsort(records.items, records.count, sizeof(*records.items), compare_longest_first);
	for (size_t i = 0; i < records.count; i++) {
		const struct record *record = &records.items[i];
		uint32_t id = record->key.totals.function;
		struct profile_function *function = readout_function(readout, id);
		struct ended_call ended = { 0 };

		if (function && function->slowest_count < source->options->slowest) {
			describe_call(source, id, &record->call, record->values, &ended);
			ended.call.caller = name_caller(readout, &record->call);
			*ARRAY_APPEND(function->slowest, function->slowest_count) = ended.call;
		}
		free(record->values);
	}
	if (source->slow_call_was_missed)
		notes_add(&readout->profile->warnings,
			  "%s had no room for some of the slowest calls; lower --slowest, "
			  "or measure fewer functions",
			  source->keeper);
	free(records.items);
	return error;
}
