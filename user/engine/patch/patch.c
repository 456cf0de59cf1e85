#include "engine/patch/patch.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "engine/patch/state.h"
#include "target/rescan.h"

static void *patcher_open(const struct engine_context *context)
{
	if (!context->options.probe || !context->options.patch)
		return NULL;
	struct patcher *patcher = alloc_zeroed(1, sizeof(*patcher));

	*patcher = (struct patcher){ .context = *context,
				     .tracker = context->tracker,
				     .selection = context->selection,
				     .planner.stamp = SECOND_PLANNER_STAMP,
				     .meter.is_settled = true,
				     .timer_fd = -1 };
	return patcher;
}

static void patcher_assess(void *engine)
{
	struct patcher *patcher = engine;
	struct selection *selection = patcher->selection;
	const struct modules *modules = selection->modules;
	struct program program = modules_in_use(modules);
	struct plan_options options = modules->facts;

	if (modules->changes == patcher->planned_changes &&
	    modules->arrivals == patcher->planned_arrivals)
		return;
	patcher->planned_changes = modules->changes;
	patcher->planned_arrivals = modules->arrivals;
	options.kind = PLAN_PATCHES;
	options.exit = EXIT_RET;
	options.no_slide = true;
	pointers_assess(patcher);
	plan_free(&patcher->plan);
	plan_make(&program, &options, &patcher->planner, selection->functions, selection->count,
		  &patcher->plan);
	log_debug("planned %zu patches", patcher->plan.count);
	if (patcher->plan.misses_switches)
		notes_add(
			selection->warnings,
			"a place where the program switches stacks cannot be patched, so a parked "
			"call may be charged with its thread's other work; --engine uprobe sees "
			"it");
}

static int patcher_load(void *engine)
{
	struct patcher *patcher = engine;
	const char *lack = arena_check();

	if (lack)
		return log_error(EOPNOTSUPP, "%s", lack);
	patcher->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
	if (patcher->timer_fd < 0)
		return log_error(errno, "cannot make a timer: %s", strerror(errno));
	return arena_open(&patcher->context, &patcher->arena)
		       ?: guardian_open(arena_files(patcher->arena)->shared_fd, &patcher->guardian);
}

static void mute_throttled(const struct patcher *patcher)
{
	const struct throttling *throttling = &patcher->throttling;

	for (uint32_t id = 0; id < throttling->count && id < patcher->refusal_count; id++)
		arena_mute(patcher->arena, id,
			   patcher->refusals[id] ||
				   (throttling->functions[id] && throttling->duty != DUTY_OBSERVE));
}

/* Entries stop counting before any patch goes, and count again only once all are back. */
static int patcher_throttle(void *engine, const struct throttling *wanted)
{
	struct patcher *patcher = engine;
	struct throttling *throttling = &patcher->throttling;

	throttling_copy(throttling, wanted);
	if (throttling->duty != DUTY_OBSERVE)
		mute_throttled(patcher);
	if (throttling->duty == DUTY_OFF && needs_are_all_throttled(&patcher->meter, throttling))
		arena_outdate(patcher->arena, NO_FUNCTION);
	for (uint32_t id = 0; throttling->duty == DUTY_OFF && id < throttling->count; id++) {
		if (throttling->functions[id])
			arena_outdate(patcher->arena, id);
	}
	sites_select(patcher);
	int error = processes_patch(patcher, 0);

	mute_throttled(patcher);
	return error;
}

static int patcher_process_event(void *engine, const struct process_event *event)
{
	struct patcher *patcher = engine;

	if (!patcher->arena || patcher->state == ENGINE_ENDED)
		return 0;
	if (event->type == PROCESS_OVERWRITTEN)
		event->module->code->is_stale = true;
	if (event->type == PROCESS_FORKED)
		processes_sweep(patcher);
	if (event->type == PROCESS_INSPECT)
		return processes_inspect(patcher);
	if (event->type != PROCESS_HOOKS)
		return 0;
	sites_update(patcher);
	arena_set_sees_unwinding(patcher->arena, !patcher->plan.misses_unwinding);
	return processes_patch(patcher, event->pid);
}

static int start(struct patcher *patcher)
{
	const struct target *launched = patcher->tracker->scope->launched;
	bool is_launch = launched && launched->gate_fd >= 0;
	int error = is_launch ? requests_expect_launch(patcher) : processes_patch(patcher, 0);

	if (error)
		return error;
	arena_outdate(patcher->arena, NO_FUNCTION);
	arena_switch(patcher->arena, true);
	patcher->polled_at_ns = patcher->requested_at_ns = monotonic_ns();
	timerfd_settime(patcher->timer_fd, 0, &(struct itimerspec){ .it_value.tv_nsec = 1 }, NULL);
	/* A library may have come just before the loader's hook. */
	return is_launch ? 0 : rescan_members(patcher->tracker, false);
}

static int patcher_set_state(void *engine, enum engine_state state)
{
	struct patcher *patcher = engine;

	if (!patcher->arena || patcher->state == ENGINE_ENDED)
		return 0;
	patcher->state = state;
	sites_select(patcher);
	if (state == ENGINE_COUNTING)
		return start(patcher);
	arena_switch(patcher->arena, false);
	if (state == ENGINE_STOPPED) {
		arena_outdate(patcher->arena, NO_FUNCTION);
		processes_sweep(patcher);
		return processes_patch(patcher, 0);
	}
	tracee_close(patcher->tracee);
	guardian_close(patcher->guardian);
	patcher->tracee = NULL;
	patcher->guardian = NULL;
	patcher->awaits_launch = false;
	return 0;
}

static int patcher_reset(void *engine)
{
	struct patcher *patcher = engine;

	patcher->lost_patches = patcher->failures = 0;
	return arena_reset(patcher->arena);
}

/* A call's cost is put down to its entry. A child that is not measured may have had any. */
static const struct meter *patcher_meter(void *engine)
{
	struct patcher *patcher = engine;
	struct meter *meter = &patcher->meter;
	uint64_t unmeasured_cpu_ns = patcher->tracker->members->state->unmeasured_cpu_ns;

	needs_grow(meter, 0, patcher->selection);
	arena_meter(patcher->arena, meter);
	for (size_t id = 0; id < meter->function_count; id++) {
		const struct meter_function *function = &meter->functions[id];

		for (size_t i = 0; i < function->probe_count; i++) {
			struct meter_probe *probe = &meter->probes[function->probes[i]];

			if (probe->entered != id)
				continue;
			probe->cost_ns = arena_cost_ns(patcher->arena, meter, (uint32_t)id);
			break;
		}
	}
	if (patcher->throttling.duty != DUTY_OFF ||
	    !needs_are_all_throttled(meter, &patcher->throttling))
		meter->unmetered_ns += (double)(unmeasured_cpu_ns - patcher->unmeasured_cpu_ns);
	patcher->unmeasured_cpu_ns = unmeasured_cpu_ns;
	return meter;
}

static void describe_gaps(const struct patcher *patcher, const size_t *rows,
			  struct profile *profile)
{
	const struct selection *selection = patcher->selection;
	size_t patched = 0, probed = 0, filtered = 0;

	for (size_t id = 0; id < selection->count; id++) {
		bool is_patched = selection->functions[id].is_patched;

		if (rows[id] == NO_ROW)
			continue;
		patched += is_patched;
		if (selection->functions[id].patch_refusal == pointers_refusal)
			filtered++;
		else
			probed += !is_patched && !selection->functions[id].points;
		if (is_patched)
			profile->functions[rows[id]].tally.missing_probes =
				patcher->lost_patches + patcher->failures +
				(id < patcher->refusal_count && patcher->refusals[id]);
	}
	if (patcher->lost_patches)
		notes_add(
			&profile->warnings,
			"the calls and totals of patched functions are lower bounds: patches were "
			"missing from the target's memory for a time, as when it has discarded "
			"pages of its code (MADV_DONTNEED); turn that off");
	if (patcher->tracker->scope->cgroup.path)
		notes_add(
			&profile->warnings,
			"a process that enters the cgroup is patched within a quarter of a second, "
			"and its calls until then are missing; --engine uprobe sees them all");
	if (filtered)
		notes_add(&profile->warnings,
			  "%zu function%s got uprobes, since a seccomp filter could punish a patch "
			  "for following pointers (with process_vm_readv)",
			  filtered, filtered == 1 ? "" : "s");
	if (probed)
		notes_add(&profile->warnings,
			  "%zu function%s no room for a patch, and got uprobes; "
			  "`pmbpf list --engine patch` says which%s",
			  probed, probed == 1 ? " has" : "s have",
			  patched ? ". Calls between patched and probed functions are missing from "
				    "the call paths, and count in the caller's `excl`, with the "
				    "probes' cost"
				  : "");
}

static int patcher_read(void *engine, const size_t *rows, struct profile *profile)
{
	struct patcher *patcher = engine;
	int error = arena_read(patcher->arena, rows, profile);

	if (rows)
		describe_gaps(patcher, rows, profile);
	return error;
}

static int patcher_fd(void *engine)
{
	return ((struct patcher *)engine)->timer_fd;
}

static int patcher_drain(void *engine)
{
	return requests_drain(engine);
}

static void patcher_close(void *engine)
{
	struct patcher *patcher = engine;

	patcher_set_state(patcher, ENGINE_ENDED);
	arena_close(patcher->arena);
	if (patcher->timer_fd >= 0)
		close(patcher->timer_fd);
	sites_free(patcher);
	map_free(&patcher->processes);
	map_free(&patcher->pointers.scanned);
	plan_free(&patcher->plan);
	meter_free(&patcher->meter);
	free(patcher->throttling.functions);
	free(patcher);
}

const struct engine_type patch_engine = {
	.open = patcher_open,
	.assess = patcher_assess,
	.load = patcher_load,
	.throttle = patcher_throttle,
	.process_event = patcher_process_event,
	.set_state = patcher_set_state,
	.reset = patcher_reset,
	.meter = patcher_meter,
	.read = patcher_read,
	.fd = patcher_fd,
	.drain = patcher_drain,
	.close = patcher_close,
};
