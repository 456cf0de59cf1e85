/* The maps, as the readout's tables. They stay live, and only a reset clears them. */
#include "engine/uprobe/state.h"

#include "core/alloc.h"
#include "engine/uprobe/why.h"

struct visiting {
	entry_visitor *visit;
	void *context;
};

/* See slowest_store(). */
static void visit_if_whole(void *context, const void *key, const void *value)
{
	const struct visiting *visiting = context;

	if (((const struct slow_call *)value)->started_ns)
		visiting->visit(visiting->context, key, value);
}

static int for_each_of(void *engine, enum readout_table table, entry_visitor *visit, void *context)
{
	const struct uprobe_bpf *bpf = ((struct uprobes *)engine)->bpf;
	const struct bpf_map *maps[] = { [TABLE_TOTALS] = bpf->maps.totals,
					 [TABLE_PATHS] = bpf->maps.paths,
					 [TABLE_CHUNKS] = bpf->maps.chunks,
					 [TABLE_SLOW_CALLS] = bpf->maps.slow_calls,
					 [TABLE_KEYS] = bpf->maps.keys };

	if (table == TABLE_SLOW_CALLS)
		return for_each_entry(maps[table], visit_if_whole,
				      &(struct visiting){ visit, context });
	return for_each_entry(maps[table], visit, context);
}

static uint64_t valid_from(const void *engine, uint32_t function)
{
	const struct uprobes *uprobes = engine;
	uint64_t own = uprobes->valid_marks[function % VALID_MARKS];

	return own > uprobes->control->valid_from ? own : uprobes->control->valid_from;
}

static const char *why_unwinding_is_unseen(const struct uprobes *uprobes)
{
	if (uprobes->control->sees_unwinding)
		return NULL;
	return uprobes->tracker->modules.facts.is_unfiltered
		       ? "the probes for that would be in a library that the whole "
			 "machine uses; measure one process"
		       : "the program unwinds too often for a probe on that, or in a "
			 "way that takes none";
}

/* 1 + a CPU on which the event's counter could not be read, or 0. */
static uint32_t failing_cpu(const struct uprobes *uprobes, const struct event *event)
{
	return event->reason ? 0 : uprobes->control->counter_failed_on[event->slot];
}

static void describe_events(const struct uprobes *uprobes, struct profile *profile)
{
	const struct event_list *list = uprobes->options.events;
	char *reasons[MAX_SLOTS];

	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->events[i];
		uint32_t failed_on = failing_cpu(uprobes, event);

		reasons[i] =
			failed_on
				? alloc_printf("CPU %u had no counter for it: the CPU came online "
					       "during the run, or the counter was taken away",
					       failed_on - 1)
				: alloc_string(event->reason);
	}
	readout_describe_events(&uprobes->options, reasons, profile);
}

static void describe_call(const struct uprobes *uprobes, const struct readout_source *source,
			  enum probe_kind entry, enum probe_kind exit, struct profile *profile)
{
	static const char *const names[] = { "emulated", "stepped", "uretprobe" };

	readout_describe_cost(source, alloc_printf("%s+%s", names[entry], names[exit]),
			      uprobes->calibration.call[entry][exit],
			      uprobes->calibration.noise[entry][exit], profile);
}

struct readout_source maps_source(struct uprobes *uprobes)
{
	const struct event_list *list = uprobes->options.events;
	const struct control *control = uprobes->control;
	const struct calibration *calibration = &uprobes->calibration;
	struct readout_source source = {
		.options = &uprobes->options,
		.tracker = uprobes->tracker,
		.selection = uprobes->selection,
		.engine = uprobes,
		.for_each = for_each_of,
		.valid_from = valid_from,
		.explain = why_explain,
		.slot_count = uprobes->counters.slot_count,
		.noise = &calibration->subtraction,
		.unix_offset_ns = &uprobes->unix_offset_ns,
		.keeper = "the kernel",
		.why_unwinding_is_unseen = why_unwinding_is_unseen(uprobes),
		.gap_ns = uprobes->counters.count ? control->gap_ns : 0,
		.has_dropped = control->dropped,
		.path_was_too_long = control->path_was_too_long,
		.paths_were_full = control->paths_were_full,
		.slow_call_was_missed = control->slow_call_was_missed,
	};

	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->events[i];

		source.slots[i] =
			event->reason || failing_cpu(uprobes, event) ? NO_SLOT : event->slot;
	}
	return source;
}

int maps_read(struct uprobes *uprobes, const size_t *rows, struct profile *profile)
{
	const struct calibration *calibration = &uprobes->calibration;
	struct readout_source source = maps_source(uprobes);

	describe_events(uprobes, profile);
	for (int entry = 0; !profile->raw && entry < ENTRY_KINDS; entry++) {
		describe_call(uprobes, &source, entry, PROBE_URETPROBE, profile);
		describe_call(uprobes, &source, entry, RETURN_KIND, profile);
	}
	if (!profile->raw && uprobes->has_regions)
		readout_describe_cost(&source, alloc_string("region"), calibration->region,
				      calibration->region_noise, profile);
	if (!profile->raw && uprobes->has_spans)
		readout_describe_cost(&source, alloc_string("span"), calibration->span,
				      calibration->span_noise, profile);
	return rows ? readout_read(&source, rows, profile) : 0;
}
