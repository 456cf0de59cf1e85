/* Entries stop counting before any probe goes, and count again only once all are back. */
#include "engine/uprobe/probes.h"

/*
 * When nobody needs the probes on stack switches, all that they have told becomes untrue.
 * Returns whether all functions are throttled.
 */
static bool outdate_throttled(struct uprobes *uprobes)
{
	const struct meter *meter = &uprobes->meter;
	bool are_all_throttled = needs_are_all_throttled(meter, &uprobes->throttling);

	if (are_all_throttled)
		calls_outdate(uprobes, NO_FUNCTION);
	for (uint32_t id = 0; !are_all_throttled && id < meter->function_count; id++) {
		if (throttle_of(&uprobes->throttling, id))
			calls_outdate(uprobes, id);
	}
	return are_all_throttled;
}

bool throttle_mark(struct uprobes *uprobes)
{
	bool has_changed = false;

	needs_mark_steady(&uprobes->meter, uprobes->uses, &uprobes->throttling);
	for (size_t i = 0; i < uprobes->meter.probe_count; i++) {
		struct probe *probe = probe_at(uprobes, i);
		bool is_steady = uprobes->meter.probes[i].is_steady;

		if (!probe->roles)
			continue;
		has_changed |= probe->was_attached && probe->is_throttled == is_steady;
		probe->is_throttled = !is_steady;
	}
	return has_changed;
}

static int observe(struct uprobes *uprobes, const struct throttling *wanted)
{
	struct throttling *throttling = &uprobes->throttling;
	bool has_old_links =
		throttling->duty == DUTY_OFF && !detacher_settle(uprobes->tracker->detacher);

	throttling_copy(throttling, wanted);
	int error = programs_hook_scheduler(uprobes, true);

	if (error)
		return error;
	return throttle_mark(uprobes) || has_old_links ? probes_renew(uprobes, HARM_NONE)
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
