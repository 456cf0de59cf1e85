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

static void describe_events(const struct arena *arena, struct profile *profile)
{
	const struct engine_options *options = &arena->context.options;
	char *reasons[MAX_SLOTS];
	int slot;

	for (size_t i = 0; i < options->events->count; i++)
		reasons[i] = alloc_string(arena_find_slot(arena, i, &slot));
	readout_describe_events(options, reasons, profile);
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

static void warn_of_values(const struct arena *arena, struct notes *warnings)
{
	const struct hook_control *control = &arena->shared->control;

	if (READ_ONCE(control->read_was_refused))
		notes_add(warnings,
			  "some values could not be read, so they show as " KEY_UNREADABLE
			  " and fail each --where: %s; --engine uprobe reads them",
			  arena->why_no_reads ?: WHY_READS_ARE_FILTERED);
	if (READ_ONCE(control->values_were_full))
		notes_add(warnings, "some strings show as " KEY_UNREADABLE ": too many calls with "
				    "strings were in progress at once; measure fewer functions");
	if (READ_ONCE(control->keys_were_full))
		notes_add(warnings,
			  "some calls are under " KEY_OTHER " although their key may have a row: "
			  "the patches' memory had no room for so many keys in so many threads; "
			  "use log2() or --where");
}

static void describe_gaps(const struct arena *arena, struct readout_source *source)
{
	const struct hook_control *control = &arena->shared->control;

	source->keeper = "the patches' memory";
	source->why_unwinding_is_unseen =
		arena->sees_unwinding
			? "no patch saw them end, as when their thread does; try --engine uprobe"
			: "the program unwinds in a way that takes no patch";
	if (READ_ONCE(control->lost_ticks))
		source->why_left_out = "their process has given up the cycle counter, as strict "
				       "seccomp does; --engine uprobe can time them";
	source->has_dropped = READ_ONCE(control->dropped);
	source->path_was_too_long = READ_ONCE(control->path_was_too_long);
	source->paths_were_full = READ_ONCE(control->paths_were_full);
	source->slow_call_was_missed = READ_ONCE(control->slow_call_was_missed);
}

int arena_read(struct arena *arena, const size_t *rows, struct profile *profile)
{
	struct noise noise = { 0 };
	struct figures figures;
	struct readout_source source = arena_source(arena);

	source.engine = &figures;
	source.for_each = for_each_of;
	source.valid_from = valid_from;
	source.noise = &noise;
	describe_gaps(arena, &source);
	describe_events(arena, profile);
	describe_costs(arena, &source, &noise, profile);
	if (!rows)
		return 0;
	if (profile->final)
		batches_drain(arena, 0);
	arena_reap(arena);
	views_update(arena, true);
	figures_copy(&figures, &arena->reaped);
	figures_add(&figures, arena, NULL, false);
	source.has_dropped |= figures.is_full;
	int error = readout_read(&source, rows, profile);

	warn(&arena->shared->control, &profile->warnings);
	warn_of_values(arena, &profile->warnings);
	figures_free(&figures);
	return error;
}
