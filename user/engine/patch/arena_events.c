/* Which of the events that were asked for the hook measures, and in which slots. */
#include "engine/patch/arena_state.h"

const char *arena_find_slot(const struct arena *arena, size_t event, int *slot)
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

struct readout_source arena_source(struct arena *arena)
{
	struct readout_source source = { .options = &arena->context.options,
					 .tracker = arena->context.tracker,
					 .selection = arena->context.selection,
					 .is_patched = true,
					 .slot_count = ARENA_SLOTS,
					 .unix_offset_ns = &arena->unix_offset_ns };

	for (size_t i = 0; i < source.options->events->count; i++) {
		if (arena_find_slot(arena, i, &source.slots[i]))
			source.slots[i] = NO_SLOT;
	}
	return source;
}
