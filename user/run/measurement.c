#include "run/measurement.h"

#include <stdlib.h>

#include "core/log.h"
#include "core/system.h"
#include "engine/names.h"
#include "engine/uncalled.h"
#include "run/checks.h"
#include "run/trials.h"
#include "symbols/elf/symbol_files.h"

/* Calls an operation of each engine that has it, until one fails. */
#define TELL_ENGINES(measurement, error, operation, ...)                                           \
	for (const struct engine *each = (measurement)->engines;                                   \
	     !(error) && each < (measurement)->engines + (measurement)->engine_count; each++)      \
	(error) = each->type->operation ? each->type->operation(each->state, ##__VA_ARGS__) : 0

static void assess(struct measurement *measurement)
{
	for (size_t i = 0; i < measurement->engine_count; i++) {
		if (measurement->engines[i].type->assess)
			measurement->engines[i].type->assess(measurement->engines[i].state);
	}
	selection_note_assessment(&measurement->selection);
}

static int on_code(struct measurement *measurement, const struct process_event *event)
{
	struct selection *selection = &measurement->selection;
	size_t rows_before = selection->row_count;
	int error = names_match(selection);

	if (error)
		return error;
	if (event->procfs)
		selection_resolve_ifuncs(selection, event->procfs);
	assess(measurement);
	if (event->is_late && selection->row_count > rows_before)
		notes_add(selection->warnings,
			  "some code was found only once it was running, so its "
			  "first calls may be missing");
	measurement->applied_changes = selection->modules->changes;
	TELL_ENGINES(measurement, error, apply);
	return error;
}

static int on_process_event(void *context, const struct process_event *event)
{
	struct measurement *measurement = context;
	int error = event->type == PROCESS_CODE ? on_code(measurement, event) : 0;

	if (event->type == PROCESS_OVERWRITTEN)
		selection_forget(&measurement->selection, event->module);
	TELL_ENGINES(measurement, error, process_event, event);
	return error;
}

int measurement_open(const struct run_options *options, struct measurement *measurement)
{
	struct tracker_options tracking = {
		.children = options->children,
		.reads_code = options->engine.probe,
		.holds_threads = options->engine.probe && !options->is_dry_run,
		.patches = options->engine.patch,
		.throttles = engine_throttles(&options->engine),
		.is_forced = options->force,
		.symbol_files = options->symbols,
		.listener = on_process_event,
		.context = measurement,
	};

	*measurement = (struct measurement){
		.options = options,
		.tracker.modules.watch_fd = -1,
		.selection = { .specs = options->specs,
			       .regions = &options->regions,
			       .skips_libraries = options->skips_libraries,
			       .modules = &measurement->tracker.modules,
			       .warnings = &measurement->tracker.warnings },
		.is_stopped = true,
	};
	if (tracking.holds_threads)
		specs_set_patience(options->specs, PATIENCE_FOR_EVER_NS);
	int error = scope_open(&options->scope, &options->environment, &measurement->scope);

	if (!error)
		error = check_unpatched(&measurement->scope, options);
	if (!error)
		error = tracker_open(&tracking, &measurement->scope, &measurement->tracker);
	if (!error)
		error = check_symbol_files(&measurement->tracker, options);
	log_debug("matched %zu functions", measurement->selection.count);
	return error ? error : check_modules(&measurement->tracker.modules, options);
}

void measurement_assess(struct measurement *measurement, const struct engine_type *const *types,
			const struct engine_options *options)
{
	struct engine_context context = { *options, &measurement->tracker,
					  &measurement->selection };

	for (; *types; types++) {
		struct engine engine = { *types, (*types)->open(&context) };

		if (engine.state)
			measurement->engines[measurement->engine_count++] = engine;
	}
	throttler_open(&measurement->throttler, measurement->engines, measurement->engine_count,
		       &context);
	assess(measurement);
}

int measurement_load(struct measurement *measurement, struct profile *preview)
{
	int error = check_names(&measurement->selection, &measurement->options->scope);

	if (!error)
		error = tracker_load(&measurement->tracker);
	TELL_ENGINES(measurement, error, load);
	TELL_ENGINES(measurement, error, read, NULL, preview);
	return error;
}

static int set_state(struct measurement *measurement, enum engine_state state)
{
	struct throttler *throttler = &measurement->throttler;
	int error = 0;

	if (engine_needs_watchdog(&measurement->options->engine) && state == ENGINE_COUNTING)
		watchdog_switch(&throttler->watchdog, true);
	if (throttler->budget && state != ENGINE_COUNTING && !measurement->is_stopped)
		throttler_switch(throttler, false);
	TELL_ENGINES(measurement, error, set_state, state);
	if (!error && throttler->budget && state == ENGINE_COUNTING)
		error = throttler_switch(throttler, true);
	if (state != ENGINE_COUNTING)
		watchdog_switch(&throttler->watchdog, false);
	return error;
}

static void count_from_now(struct measurement *measurement)
{
	measurement->counted_from_ns = measurement->stopped_at_ns = monotonic_ns();
	measurement->stopped_ns = 0;
}

int measurement_start(struct measurement *measurement)
{
	const struct engine_options *options = &measurement->options->engine;
	struct target *launched = measurement->scope.launched;
	int error = tracker_start(&measurement->tracker, options->paused);

	if (!error)
		error = set_state(measurement, options->paused ? ENGINE_STOPPED : ENGINE_COUNTING);
	if (error)
		return error;
	downloads_start(&measurement->downloads, &measurement->selection, launched);
	count_from_now(measurement);
	measurement->start_ns = measurement->counted_from_ns;
	measurement->is_stopped = options->paused;
	if (!measurement->options->children)
		scope_start_cpu_time(&measurement->scope);
	if (options->hot)
		measurement->hot = hot_open(
			options->hot, options->max_overhead ? 0 : measurement->throttler.limit,
			measurement->start_ns);
	measurement->throttler.is_choosing = options->hot;
	return launched ? target_start(launched) : 0;
}

int measurement_switch(struct measurement *measurement)
{
	bool on = measurement->is_stopped;
	int error = on ? tracker_switch(&measurement->tracker, true) : 0;

	if (!on)
		measurement->stopped_at_ns = monotonic_ns();
	if (!error)
		error = set_state(measurement, on ? ENGINE_COUNTING : ENGINE_STOPPED);
	if (!error && !on)
		error = tracker_switch(&measurement->tracker, false);
	if (on)
		measurement->stopped_ns += monotonic_ns() - measurement->stopped_at_ns;
	measurement->is_stopped = !on;
	return error;
}

int measurement_reset(struct measurement *measurement)
{
	int error = 0;

	tracker_reset(&measurement->tracker);
	TELL_ENGINES(measurement, error, reset);
	if (measurement->throttler.budget)
		throttler_reset(&measurement->throttler);
	count_from_now(measurement);
	measurement->resets++;
	return error;
}

void measurement_fds(const struct measurement *measurement, int fds[MEASUREMENT_FDS])
{
	const struct tracker *tracker = &measurement->tracker;

	for (size_t i = 0; i < MAX_ENGINES; i++) {
		const struct engine *engine = &measurement->engines[i];

		*fds++ = i < measurement->engine_count && engine->type->fd
				 ? engine->type->fd(engine->state)
				 : -1;
	}
	*fds++ = tracker->members ? tracker->members->fd : -1;
	*fds = tracker->modules.watch_fd;
}

/* An engine or a download may have learned something that calls for a new plan. */
static int refresh(struct measurement *measurement)
{
	struct tracker *tracker = &measurement->tracker;

	return tracker->options.reads_code &&
			       tracker->modules.changes != measurement->applied_changes
		       ? tracker_refresh(tracker)
		       : 0;
}

/* The engines come last: one may know of a child of a process whose end the tracker has just seen.
 */
int measurement_drain(struct measurement *measurement)
{
	int error = tracker_drain(&measurement->tracker, monotonic_ns());

	TELL_ENGINES(measurement, error, drain);
	return error ? error : refresh(measurement);
}

static uint64_t budget_due_ns(const struct measurement *measurement)
{
	return measurement->throttler.budget ? budget_deadline_ns(measurement->throttler.budget)
					     : 0;
}

static uint64_t choice_due_ns(const struct measurement *measurement)
{
	return measurement->hot ? hot_deadline_ns(measurement->hot) : 0;
}

uint64_t measurement_deadline_ns(const struct measurement *measurement)
{
	if (measurement->is_stopped)
		return 0;
	return earlier_deadline(earlier_deadline(tracker_deadline_ns(&measurement->tracker),
						 budget_due_ns(measurement)),
				earlier_deadline(choice_due_ns(measurement),
						 downloads_deadline_ns(&measurement->downloads)));
}

static int choose(struct measurement *measurement)
{
	const struct run_options *options = measurement->options;
	struct profile sampled = { 0 };
	int error = 0;

	TELL_ENGINES(measurement, error, read, NULL, &sampled);
	if (!error && hot_judge(measurement->hot, monotonic_ns(), &sampled.sampling,
				throttler_meter(&measurement->throttler))) {
		error = trial_begin(measurement->hot, &measurement->selection,
				    &measurement->tracker);
		hot_begin_trial(measurement->hot, monotonic_ns(),
				throttler_meter(&measurement->throttler));
		/* No function has been counted for longer. */
		if (!specs_count(options->specs) && !options->regions.count)
			count_from_now(measurement);
	}
	measurement->throttler.is_choosing = choice_due_ns(measurement);
	measurement->throttler.is_on_trial =
		!options->engine.max_overhead && choice_due_ns(measurement);
	profile_free(&sampled);
	return error;
}

static bool is_due(uint64_t deadline_ns)
{
	return deadline_ns && monotonic_ns() >= deadline_ns;
}

int measurement_timer(struct measurement *measurement)
{
	if (measurement->is_stopped)
		return 0;
	int error = tracker_timer(&measurement->tracker, monotonic_ns());

	if (!error && is_due(budget_due_ns(measurement)))
		error = throttler_timer(&measurement->throttler);
	if (!error && is_due(downloads_deadline_ns(&measurement->downloads)))
		error = downloads_timer(&measurement->downloads);
	if (!error && is_due(choice_due_ns(measurement)))
		error = choose(measurement);
	return error ? error : refresh(measurement);
}

/* Returns each id's row. A function on trial has none yet, as its figures may be thrown away. */
static size_t *describe_functions(struct measurement *measurement, struct profile *profile)
{
	struct selection *selection = &measurement->selection;
	size_t *rows = selection_describe(selection, !profile->final && choice_due_ns(measurement),
					  profile);

	for (size_t id = 0; id < selection->count; id++) {
		if (rows[id] != NO_ROW && selection->selected[id].chosen_at_ns)
			profile->functions[rows[id]].counted_from_ns =
				selection->selected[id].chosen_at_ns - measurement->start_ns;
	}
	selection_explain(selection, &profile->warnings);
	if (profile->final) {
		names_explain(selection, false, &profile->warnings);
		downloads_describe(&measurement->downloads, profile);
	}
	return rows;
}

int measurement_read(struct measurement *measurement, bool final, struct profile *profile)
{
	/* The report does not wait for the probes to be gone, nor the target for the report. */
	int error = final ? set_state(measurement, ENGINE_ENDED) : 0;

	if (final)
		tracker_end(&measurement->tracker);
	uint64_t now_ns = monotonic_ns();

	*profile = (struct profile){
		.final = final,
		.elapsed_ns = now_ns - measurement->start_ns,
		.is_stopped = measurement->is_stopped,
		.resets = measurement->resets,
		.counted_from_ns = measurement->counted_from_ns - measurement->start_ns,
		.stopped_ns = measurement->stopped_ns +
			      (measurement->is_stopped ? now_ns - measurement->stopped_at_ns : 0),
	};
	profile_describe_machine(profile);
	scope_describe(&measurement->scope, profile);
	tracker_describe(&measurement->tracker, profile);
	if (measurement->options->gave_up_patches)
		notes_add(&profile->warnings,
			  "--why needs uprobes, so the functions got those in place of patches");
	size_t *rows = describe_functions(measurement, profile);

	TELL_ENGINES(measurement, error, read, rows, profile);
	if (!error && measurement->throttler.budget)
		throttler_describe(&measurement->throttler, rows, profile);
	if (!error && measurement->hot)
		hot_describe(measurement->hot, rows, profile);
	if (!error)
		uncalled_describe(&measurement->selection, rows, profile);
	if (final)
		symbol_files_explain(measurement->options->symbols, &profile->warnings,
				     &profile->warnings);
	free(rows);
	return error;
}

void measurement_end(struct measurement *measurement)
{
	hot_close(measurement->hot);
	measurement->hot = NULL;
	throttler_close(&measurement->throttler);
	if (measurement->tracker.members)
		set_state(measurement, ENGINE_ENDED);
	/* Unloading a program begins grace periods, behind which the probes' would have to wait. */
	tracker_finish(&measurement->tracker);
	while (measurement->engine_count) {
		const struct engine *engine = &measurement->engines[--measurement->engine_count];

		engine->type->close(engine->state);
	}
	selection_free(&measurement->selection);
	tracker_close(&measurement->tracker);
	measurement->has_ended = true;
}

void measurement_close(struct measurement *measurement)
{
	if (!measurement->has_ended)
		measurement_end(measurement);
	scope_close(&measurement->scope);
}
