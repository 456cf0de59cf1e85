/* Entries stop counting before any probe goes, and count again only once all are back. */
#include "engine/uprobe/probes.h"

#include <stdlib.h>

#include "core/alloc.h"

/*
 * When nobody needs the probes on stack switches, all that they have told becomes untrue.
 * Returns whether all functions are throttled.
 */
static bool outdate_throttled(struct uprobes *uprobes)
{
	const struct meter *meter = &uprobes->meter;
	bool are_all_throttled = true;

	for (uint32_t id = 0; id < meter->function_count; id++)
		are_all_throttled &= throttle_of(uprobes, id) || !meter->functions[id].probe_count;
	if (are_all_throttled)
		calls_outdate(uprobes, NO_FUNCTION);
	for (uint32_t id = 0; !are_all_throttled && id < meter->function_count; id++) {
		if (throttle_of(uprobes, id))
			calls_outdate(uprobes, id);
	}
	return are_all_throttled;
}

static int observe(struct uprobes *uprobes, const struct throttling *wanted)
{
	struct throttling *throttling = &uprobes->throttling;
	bool has_old_links =
		throttling->duty == DUTY_OFF && !detacher_settle(uprobes->tracker->detacher);

	throttling->duty = DUTY_OBSERVE;
	throttling->count = 0;
	for (size_t id = 0; id < wanted->count; id++)
		*ARRAY_APPEND(throttling->functions, throttling->count) = wanted->functions[id];
	int error = programs_hook_scheduler(uprobes, true);

	if (error)
		return error;
	return needs_mark_throttled(uprobes) || has_old_links ? probes_renew(uprobes, HARM_NONE)
							      : probes_attach(uprobes);
}

int throttle_apply(struct uprobes *uprobes, const struct throttling *throttling)
{
	int error = 0;

	if (throttling->duty == DUTY_OBSERVE) {
		error = observe(uprobes, throttling);
	} else {
		uprobes->throttling.duty = throttling->duty;
		probes_update_roles(uprobes);
	}
	if (throttling->duty == DUTY_OFF) {
		/* No call is timed now, and a thread that switches often would pay for the hook. */
		if (outdate_throttled(uprobes))
			error = programs_hook_scheduler(uprobes, false);
		probes_discard(uprobes, NULL, true, HARM_NONE);
	}
	detacher_settle(uprobes->tracker->detacher);
	return error;
}
