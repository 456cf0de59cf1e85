#include "engine/uprobe/uprobes.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "engine/uprobe/presence.h"
#include "engine/uprobe/probes.h"
#include "engine/uprobe/why.h"
#include "target/rescan.h"

#define NOTABLE_SHARE 0.05
#define PATCHING_SHARE 0.2
#define PATCHING_LEAST_NS 1e8

static void *uprobes_open(const struct engine_context *context)
{
	const struct engine_options *options = &context->options;
	const struct modules *modules = &context->tracker->modules;

	if (!options->probe || (options->patch && context->tracker->options.holds_threads &&
				!context->tracker->uses_bpf))
		return NULL;
	struct uprobes *uprobes = alloc_zeroed(1, sizeof(*uprobes));

	*uprobes = (struct uprobes){
		.options = *options,
		.tracker = context->tracker,
		.selection = context->selection,
		.features = context->tracker->features,
		.has_regions = context->selection->regions->count,
		.has_spans = specs_span_count(context->selection->specs),
		.generation = 1,
		.plan_options = { .shadow_stack_kills_uretprobes =
					  kernel_shadow_stack_kills_uretprobes(),
				  .seccomp_kills_uretprobes = kernel_seccomp_kills_uretprobes() },
	};
	/* Without the rights to ask, functions are assessed as for a new kernel. */
	uprobes->features.uprobe_session |= kernel_check_privileges() != NULL;
	/* These replace links, which costs a session the calls in progress. */
	if (engine_throttles(options) && !modules->facts.is_unfiltered &&
	    !modules_can_grow(modules))
		uprobes->features.uprobe_session = false;
	return uprobes;
}

static struct plan_options plan_options_now(const struct uprobes *uprobes)
{
	struct plan_options options = uprobes->tracker->modules.facts;

	options.exit = uprobes->options.exit;
	/* Only the tracker's own hooks can withdraw uretprobes in time. */
	if (uprobes->options.patch) {
		options.kind = PLAN_UNPATCHED;
		options.exit = EXIT_RET;
	}
	options.no_slide = uprobes->options.no_slide;
	options.counts_faults = event_list_counts_faults(uprobes->options.events);
	options.cannot_decline_uretprobe =
		!uprobes->tracker->has_hooks || !uprobes->features.uprobe_session;
	options.shadow_stack_kills_uretprobes = uprobes->plan_options.shadow_stack_kills_uretprobes;
	options.seccomp_kills_uretprobes = uprobes->plan_options.seccomp_kills_uretprobes;
	return options;
}

static void uprobes_assess(void *engine)
{
	struct uprobes *uprobes = engine;
	struct selection *selection = uprobes->selection;
	const struct modules *modules = selection->modules;
	struct program program = modules_in_use(modules);
	struct plan *plan = &uprobes->plan;

	uprobes->plan_options = plan_options_now(uprobes);
	bool is_outdated = modules->changes != uprobes->planned_changes ||
			   (modules->arrivals != uprobes->planned_arrivals && selection->count &&
			    plan_is_outdated(&program, &uprobes->plan_options, &uprobes->planner));

	uprobes->planned_changes = modules->changes;
	uprobes->planned_arrivals = modules->arrivals;
	if (!is_outdated)
		return;
	plan_free(plan);
	values_assess(selection);
	plan_make(&program, &uprobes->plan_options, &uprobes->planner, selection->functions,
		  selection->count, plan);
	uprobes->has_plan = true;
	log_debug("planned %zu probes", plan->count);
	/* Said at once too, while there is still time to stop. */
	if (plan->overridden_hazard &&
	    notes_add(selection->warnings,
		      "--exit uretprobe can crash this program: %s; --exit auto is safe",
		      plan->overridden_hazard))
		log_warning("%s", selection->warnings->lines[selection->warnings->count - 1]);
	if (uprobes->options.patch && plan->point_count)
		notes_add(selection->warnings,
			  "spans are measured with uprobes in spite of --engine patch, and so are "
			  "the functions that hold their points");
	if (plan->disobeyed_for)
		notes_add(selection->warnings,
			  "some functions have `ret` exits in spite of --exit uretprobe: %s",
			  plan->disobeyed_for);
}

static int on_request(void *engine, void *id, size_t size)
{
	struct uprobes *uprobes = engine;
	struct selection *selection = uprobes->selection;
	uint32_t index = size == sizeof(index) ? *(const uint32_t *)id : NO_FUNCTION;

	uprobes->is_asked_for_plan |= index == REQUEST_PLAN;
	if (index < selection->count && uprobes->options.exit == EXIT_AUTO &&
	    selection->functions[index].uses_uretprobe) {
		selection->functions[index].insists_on_ret = "it was nested past 64 uretprobes";
		selection->modules->changes++;
	}
	return 0;
}

static int uprobes_load(void *engine)
{
	struct uprobes *uprobes = engine;

	/* Beside patches, it waits until some function needs it. */
	if (uprobes->options.patch && !uprobes->plan.count)
		return 0;
	if (uprobes->options.patch)
		rescan_warn_of_filter(uprobes->tracker);
	int error = programs_load(uprobes);

	if (error)
		return error;
	uprobes->requests = ring_buffer__new(bpf_map__fd(uprobes->bpf->maps.requests), on_request,
					     uprobes, NULL);
	error = uprobes->requests ? calibrate(uprobes) : kernel_fail(errno, "map the ring buffer");
	if (!error)
		error = records_open(uprobes);
	return error ? error : why_load(uprobes);
}

static int uprobes_throttle(void *engine, const struct throttling *throttling)
{
	return ((struct uprobes *)engine)->bpf ? throttle_apply(engine, throttling) : 0;
}

static int uprobes_process_event(void *engine, const struct process_event *event)
{
	if (!((struct uprobes *)engine)->bpf)
		return 0;
	why_process_event(engine, event);
	if (event->type == PROCESS_OVERWRITTEN) {
		event->module->code->is_stale = true;
		probes_discard(engine, event->module->code, false, HARM_POSSIBLE);
	}
	if (event->type == PROCESS_INSPECT || (event->type == PROCESS_CODE && event->procfs))
		return presence_check(engine, event->procfs);
	if (event->type == PROCESS_FORKED)
		return probes_sweep(engine);
	return event->type == PROCESS_FILTER ? probes_renew(engine, HARM_NONE) : 0;
}

static int start(struct uprobes *uprobes)
{
	int error = programs_hook_scheduler(uprobes, true);

	if (!error)
		error = probes_renew(uprobes, HARM_NONE);
	if (error)
		return error;
	log_debug("attached the probes");
	presence_predict(uprobes);
	records_drain(uprobes, false);
	/* A probe that was under way at the stop may have opened a frame after it. */
	calls_outdate(uprobes, NO_FUNCTION);
	__atomic_store_n(&uprobes->control->generation, uprobes->generation, __ATOMIC_SEQ_CST);
	return 0;
}

static int uprobes_apply(void *engine)
{
	struct uprobes *uprobes = engine;
	enum engine_state state = uprobes->state;
	bool is_late = !uprobes->bpf && uprobes->tracker->members;
	int error = is_late ? uprobes_load(uprobes) : 0;

	if (is_late)
		uprobes->state = ENGINE_STOPPED;
	if (!error && uprobes->bpf && uprobes->has_plan)
		error = sites_apply(uprobes, &uprobes->plan);
	uprobes->state = state;
	if (!error && is_late && uprobes->bpf && state == ENGINE_COUNTING)
		error = start(uprobes);
	plan_free(&uprobes->plan);
	uprobes->has_plan = false;
	return error;
}

static int uprobes_set_state(void *engine, enum engine_state state)
{
	struct uprobes *uprobes = engine;

	presence_check_last(uprobes);
	uprobes->state = state;
	if (!uprobes->bpf)
		return 0;
	if (state == ENGINE_COUNTING)
		return start(uprobes);
	if (uprobes->control)
		__atomic_store_n(&uprobes->control->generation, 0, __ATOMIC_SEQ_CST);
	probes_discard(uprobes, NULL, false, state == ENGINE_STOPPED ? HARM_POSSIBLE : HARM_NONE);
	if (state == ENGINE_STOPPED) {
		calls_outdate(uprobes, NO_FUNCTION);
		return programs_hook_scheduler(uprobes, false);
	}
	if (uprobes->own_links.count)
		detacher_add(uprobes->tracker->detacher, &uprobes->own_links, HARM_NONE);
	return 0;
}

static int uprobes_reset(void *engine)
{
	struct uprobes *uprobes = engine;

	if (!uprobes->bpf)
		return 0;
	meter_read(uprobes);
	uprobes->cost_ns = 0;
	presence_reset(uprobes);
	why_reset(uprobes);
	return epoch_begin(uprobes);
}

static const struct meter *uprobes_meter(void *engine)
{
	struct uprobes *uprobes = engine;

	if (uprobes->bpf)
		meter_read(uprobes);
	uprobes->meter.is_settled = detacher_settle(uprobes->tracker->detacher);
	return &uprobes->meter;
}

/* Only the user can tell whether these dangers are worth the slower exits. */
static void offer_cheaper_exits(struct uprobes *uprobes, struct profile *profile)
{
	static const struct {
		const char *hazard, *risk;
	} offers[] = {
		{ HAZARD_CRASH_REPORT, "would cut such a backtrace, as in a crash report, short" },
		{ HAZARD_LATE_CODE, "could crash it if that code throws or switches stacks" },
		{ HAZARD_WORKER, "would crash the child if that code throws or switches stacks" },
	};
	const char *hazard = uprobes->planner.hazards.for_all;
	enum probe_kind return_kind = RETURN_KIND;

	if (!hazard || uprobes->plan_options.exit != EXIT_AUTO || return_kind != PROBE_STEPPED)
		return;
	meter_read(uprobes);
	for (size_t i = 0; i < ARRAY_SIZE(offers); i++) {
		if (strcmp(hazard, offers[i].hazard) == 0 &&
		    uprobes->cost_ns > NOTABLE_SHARE * (double)profile->elapsed_ns)
			notes_add(&profile->warnings,
				  "%s, so the exits are the slower kind; --exit return-site costs "
				  "less, "
				  "but leaves a few calls untimed, and --exit uretprobe least, but "
				  "%s",
				  hazard, offers[i].risk);
	}
}

static void offer_patches(const struct uprobes *uprobes, struct profile *profile)
{
	if (!uprobes->options.patch &&
	    uprobes->cost_ns > PATCHING_SHARE * (double)profile->elapsed_ns &&
	    uprobes->cost_ns > PATCHING_LEAST_NS)
		notes_add(&profile->warnings,
			  "the probes slow the target down a lot; --engine patch costs far less, "
			  "but writes to the target's code");
}

static int uprobes_read(void *engine, const size_t *rows, struct profile *profile)
{
	if (!((struct uprobes *)engine)->bpf)
		return 0;
	if (rows && profile->final)
		records_drain(engine, true);
	int error = maps_read(engine, rows, profile);

	if (!rows)
		return error;
	presence_describe(engine, rows, profile);
	offer_cheaper_exits(engine, profile);
	offer_patches(engine, profile);
	meter_warn(engine, &profile->warnings);
	why_warn(engine, &profile->warnings);
	return error;
}

static int uprobes_fd(void *engine)
{
	const struct uprobes *uprobes = engine;

	return uprobes->requests ? ring_buffer__epoll_fd(uprobes->requests) : -1;
}

static int uprobes_drain(void *engine)
{
	struct uprobes *uprobes = engine;

	if (uprobes->requests)
		ring_buffer__consume(uprobes->requests);
	why_drain(uprobes);
	records_drain(uprobes, false);
	if (!uprobes->is_asked_for_plan)
		return 0;
	uprobes->is_asked_for_plan = false;
	return returns_learn(uprobes);
}

static void uprobes_close(void *engine)
{
	struct uprobes *uprobes = engine;

	records_close(&uprobes->records);
	ring_buffer__free(uprobes->requests);
	why_free(uprobes);
	programs_free(uprobes);
	probes_free(uprobes);
	meter_free(&uprobes->meter);
	free(uprobes->uses);
	free(uprobes->throttling.functions);
	free(uprobes->returns);
	free(uprobes->losing_exits);
	plan_free(&uprobes->plan);
	free(uprobes);
}

const struct engine_type uprobe_engine = {
	.open = uprobes_open,
	.assess = uprobes_assess,
	.load = uprobes_load,
	.apply = uprobes_apply,
	.throttle = uprobes_throttle,
	.process_event = uprobes_process_event,
	.set_state = uprobes_set_state,
	.reset = uprobes_reset,
	.meter = uprobes_meter,
	.read = uprobes_read,
	.fd = uprobes_fd,
	.drain = uprobes_drain,
	.close = uprobes_close,
};
