/* The arena as a source for the readout. */
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <math.h>

#include "core/alloc.h"

/* A few rounds in a row vary less than the machine's speed does during a run. */
#define MIN_RELATIVE_NOISE 0.1

static int for_each_of(void *figures, enum readout_table table, entry_visitor *visit, void *context)
{
	return figures_for_each(figures, table, visit, context);
}

/* The figures have been held against the marks already. */
static uint64_t valid_from(const void *figures, uint32_t function)
{
	(void)figures;
	(void)function;
	return 0;
}

/* Returns NULL, or why the hook has none. */
static const char *find_slot(const struct arena *arena, size_t event, int *slot)
{
	const struct event_kind *kind = arena->context.options.events->events[event].kind;

	if (!kind || kind->source == EVENT_HARDWARE) {
		*slot = arena->counter_slots[event];
		return arena->why_no_counter[event] ? arena->why_no_counter[event]
						    : arena->why_counters_failed;
	}
	if (kind->source == EVENT_TASK && kind->config != TASK_SWITCHES &&
	    kind->config != TASK_MIGRATIONS)
		return "only the kernel knows a thread's page faults; --engine uprobe counts them";
	if (kind->source == EVENT_TSC && NATIVE_MACHINE != EM_X86_64)
		return "this machine has no time-stamp counter";
	if (kind->source == EVENT_TASK)
		*slot = kind->config == TASK_SWITCHES ? HOOK_SLOT_SWITCHES : HOOK_SLOT_MIGRATIONS;
	else
		*slot = kind->source == EVENT_TSC ? ARENA_SLOT_TSC : (int)kind->config;
	return *slot == SLOT_WALL ? NULL : arena->why_no_clocks;
}

static void describe_events(const struct arena *arena, struct readout_source *source,
			    struct profile *profile)
{
	const struct event_list *list = source->options->events;
	char *reasons[MAX_SLOTS];

	for (size_t i = 0; i < list->count; i++) {
		reasons[i] = alloc_string(find_slot(arena, i, &source->slots[i]));
		if (reasons[i])
			source->slots[i] = NO_SLOT;
	}
	readout_describe_events(source->options, reasons, profile);
}

static void describe_costs(const struct arena *arena, const struct readout_source *source,
			   struct noise *noise, struct profile *profile)
{
	for (size_t slot = 0; slot < ARENA_SLOTS; slot++) {
		bool is_instructions =
			slot - HOOK_SLOT_COUNTERS < HOOK_COUNTERS &&
			arena->settings.counts_instructions >> (slot - HOOK_SLOT_COUNTERS) & 1;

		/* Cold code takes longer and misses more, but executes the same instructions. */
		noise->most_inside[slot] = is_instructions ? 0 : arena->inside_cost[slot];
		if (arena->call_cost[slot] > 0 &&
		    (slot < SLOT_OFF_CPU || arena->call_noise[slot] > 0))
			noise->relative[slot] =
				fmax(MIN_RELATIVE_NOISE,
				     arena->call_noise[slot] / arena->call_cost[slot]);
	}
	if (!profile->raw)
		readout_describe_cost(source, alloc_string("patch"), arena->call_cost,
				      arena->call_noise, profile);
}

static void warn(const struct hook_control *control, struct notes *warnings)
{
	if (READ_ONCE(control->lacked_clock))
		notes_add(warnings,
			  "incomplete calls' waits count as CPU time: the scheduler hook had "
			  "no room for their thread, or could not tell which it was");
	if (READ_ONCE(control->missed_switch_in))
		notes_add(warnings,
			  "the kernel reported too few wake-ups, so some of incomplete "
			  "calls' CPU time counts as off the CPU; their wall time is right");
	if (READ_ONCE(control->missed_counts))
		notes_add(warnings,
			  "incomplete calls' perf counters are too low: they could not be read for "
			  "a while, as in a signal handler or a child of vfork");
	if (READ_ONCE(control->hold_timeouts))
		notes_add(warnings,
			  "pmbpf was too late to patch some new code before it ran, so its "
			  "first calls may be missing");
}

int arena_read(struct arena *arena, const size_t *rows, struct profile *profile)
{
	const struct hook_control *control = &arena->shared->control;
	struct noise noise = { 0 };
	struct figures figures;
	struct readout_source source = {
		.options = &arena->context.options,
		.tracker = arena->context.tracker,
		.selection = arena->context.selection,
		.is_patched = true,
		.engine = &figures,
		.for_each = for_each_of,
		.valid_from = valid_from,
		.slot_count = ARENA_SLOTS,
		.noise = &noise,
		.unix_offset_ns = &arena->unix_offset_ns,
		.keeper = "the patches' memory",
		.why_unwinding_is_unseen =
			arena->sees_unwinding ? "no patch saw them end, as when their thread does; "
						"try --engine uprobe"
					      : "the program unwinds in a way that takes no patch",
		.why_left_out = READ_ONCE(control->lost_ticks)
					? "their process has given up the cycle counter, as strict "
					  "seccomp does; --engine uprobe can time them"
					: NULL,
		.has_dropped = READ_ONCE(control->dropped),
		.path_was_too_long = READ_ONCE(control->path_was_too_long),
		.paths_were_full = READ_ONCE(control->paths_were_full),
		.slow_call_was_missed = READ_ONCE(control->slow_call_was_missed),
	};

	describe_events(arena, &source, profile);
	describe_costs(arena, &source, &noise, profile);
	if (!rows)
		return 0;
	arena_reap(arena);
	views_update(arena, true);
	figures_copy(&figures, &arena->reaped);
	figures_add(&figures, arena, NULL, false);
	source.has_dropped |= figures.is_full;
	int error = readout_read(&source, rows, profile);

	warn(control, &profile->warnings);
	figures_free(&figures);
	return error;
}
