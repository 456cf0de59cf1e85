#include "run/measurement.h"

#include <stdlib.h>

#include "core/log.h"
#include "core/system.h"

/* The live screen shows each function's threads and slowest calls without being asked. */
#define LIVE_SLOWEST 10

int measurement_open(const struct run_options *options, struct measurement *measurement)
{
	*measurement = (struct measurement){ .options = options, .is_stopped = options->paused };
	return scope_open(&options->scope, &options->environment, &measurement->scope);
}

static int open_probes(struct measurement *measurement, const struct output *output)
{
	const struct run_options *options = measurement->options;
	struct probing_detail detail = {
		.threads = options->live || output_needs_threads(output),
		.paths = options->live || output_needs_paths(output),
		.histograms = options->live || output_needs_histograms(output),
		.slowest = options->output.view.slowest,
	};

	if (options->live && !detail.slowest)
		detail.slowest = LIVE_SLOWEST;
	specs_set_patience(options->specs, PATIENCE_FOR_EVER_NS);
	int error = probing_open(options, detail, &measurement->scope, &measurement->probing);

	if (!error)
		downloads_start(&measurement->downloads, measurement->probing,
				measurement->scope.launched);
	return error;
}

static int open_sampler(struct measurement *measurement)
{
	const struct run_options *options = measurement->options;
	const struct scope *scope = &measurement->scope;
	struct sampler_options sampling = {
		.pids = scope->pids,
		.pid_count = scope->count,
		.cgroup = scope->cgroup.path,
		.from_exec = scope->launched,
		.children = options->children,
		.is_stopped = options->paused,
		.beside_probes = options->probe,
		.frequency_hz = options->frequency_hz,
	};

	return sampler_open(&sampling, &measurement->sampler);
}

static int check_report(const struct measurement *measurement, const struct output *output)
{
	struct profile expected = { 0 };

	if (measurement->probing)
		collector_describe(measurement->probing->collector, &expected);
	if (measurement->sampler)
		sampler_read(measurement->sampler, &expected);
	int error = output_check_ahead(output, &expected);
	profile_free(&expected);
	return error;
}

int measurement_start(struct measurement *measurement, const struct output *output)
{
	const struct run_options *options = measurement->options;
	int error = options->probe ? open_probes(measurement, output) : 0;

	if (!error && options->sample)
		error = open_sampler(measurement);
	if (!error)
		error = check_report(measurement, output);
	if (!error && measurement->probing && !options->paused)
		error = probing_switch(measurement->probing, true);
	if (error)
		return error;
	if (options->hot)
		measurement->hot = hot_open(options, measurement->probing, measurement->sampler);
	measurement->start_ns = monotonic_ns();
	measurement->counted_from_ns = measurement->stopped_at_ns = measurement->start_ns;
	return measurement->scope.launched ? target_start(measurement->scope.launched) : 0;
}

int measurement_switch(struct measurement *measurement)
{
	bool on = measurement->is_stopped;

	if (!on)
		measurement->stopped_at_ns = monotonic_ns();
	int error = measurement->probing ? probing_switch(measurement->probing, on) : 0;
	if (measurement->sampler)
		sampler_switch(measurement->sampler, on);
	if (on)
		measurement->stopped_ns += monotonic_ns() - measurement->stopped_at_ns;
	measurement->is_stopped = !on;
	return error;
}

static void count_from_now(struct measurement *measurement)
{
	measurement->counted_from_ns = measurement->stopped_at_ns = monotonic_ns();
	measurement->stopped_ns = 0;
}

int measurement_reset(struct measurement *measurement)
{
	if (measurement->sampler)
		sampler_reset(measurement->sampler);
	int error = measurement->probing ? probing_reset(measurement->probing) : 0;
	count_from_now(measurement);
	measurement->resets++;
	return error;
}

static uint64_t choice_deadline_ns(const struct measurement *measurement)
{
	return measurement->hot && !measurement->is_stopped ? hot_deadline_ns(measurement->hot) : 0;
}

static uint64_t download_deadline_ns(const struct measurement *measurement)
{
	return measurement->probing && !measurement->is_stopped
		       ? downloads_deadline_ns(&measurement->downloads)
		       : 0;
}

uint64_t measurement_deadline_ns(const struct measurement *measurement)
{
	if (!measurement->probing)
		return 0;
	return earlier_deadline(probing_deadline_ns(measurement->probing),
				earlier_deadline(choice_deadline_ns(measurement),
						 download_deadline_ns(measurement)));
}

int measurement_timer(struct measurement *measurement)
{
	uint64_t choice_at_ns = choice_deadline_ns(measurement);
	uint64_t download_at_ns = download_deadline_ns(measurement);
	int error = measurement->probing ? probing_timer(measurement->probing) : 0;
	bool has_restarted = false;

	if (!error && download_at_ns && monotonic_ns() >= download_at_ns)
		error = downloads_timer(&measurement->downloads);
	if (!error && choice_at_ns && monotonic_ns() >= choice_at_ns)
		error = hot_timer(measurement->hot, &has_restarted);
	if (has_restarted)
		count_from_now(measurement);
	return error;
}

bool measurement_has_children_left(const struct measurement *measurement)
{
	return measurement->options->children && measurement->probing &&
	       collector_processes(measurement->probing->collector);
}

int measurement_read(struct measurement *measurement, bool final, struct profile *profile)
{
	/* The report does not wait for the probes to be gone, nor the target for the report. */
	if (final && measurement->probing)
		probing_detach(measurement->probing);
	if (final && measurement->sampler)
		sampler_switch(measurement->sampler, false);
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
	int error = measurement->probing ? probing_read(measurement->probing, profile) : 0;
	if (measurement->probing && final)
		downloads_describe(&measurement->downloads, profile);
	if (measurement->sampler)
		sampler_read(measurement->sampler, profile);
	if (measurement->hot)
		hot_describe(measurement->hot, profile);
	return error;
}

void measurement_end(struct measurement *measurement)
{
	hot_close(measurement->hot);
	sampler_close(measurement->sampler);
	probing_close(measurement->probing);
	measurement->hot = NULL;
	measurement->sampler = NULL;
	measurement->probing = NULL;
	measurement->has_ended = true;
}

void measurement_close(struct measurement *measurement)
{
	measurement_end(measurement);
	scope_close(&measurement->scope);
}
