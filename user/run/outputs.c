#include "run/outputs.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/signals.h"
#include "core/system.h"
#include "profile/runs.h"
#include "profile/tree.h"

#define LIVE_INTERVAL_NS NS_PER_SECOND
#define SAMPLES_OF_A_START 50
/* How long a report that is on its way still gets after a signal: two often come together. */
#define STREAM_GRACE_NS NS_PER_SECOND
#define FILE_GRACE_NS (5 * NS_PER_SECOND)

int outputs_open(const struct run_options *options, struct outputs *outputs)
{
	*outputs = (struct outputs){ .options = options };

	int error = output_open(&options->output, &outputs->output);
	if (!error && options->live)
		error = screen_open(&options->output, &outputs->screen);
	if (!error && options->listen)
		error = metrics_open(options->listen, &outputs->metrics);
	outputs->prints_slow_calls =
		!error && options->engine.slower_than_ns && !output_shares_stderr(outputs->output);
	return error;
}

static void take_call(void *context, const struct ended_call *call)
{
	struct outputs *outputs = context;

	if (outputs->prints_slow_calls)
		slow_lines_print(&outputs->slow_lines, &outputs->preview, call, monotonic_ns());
	output_take_call(outputs->output, &outputs->preview, call);
}

static void miss_calls(void *context, uint64_t count)
{
	struct outputs *outputs = context;

	if (outputs->prints_slow_calls)
		slow_lines_miss(&outputs->slow_lines, count);
	output_miss_calls(outputs->output, count);
}

struct call_listener outputs_listener(struct outputs *outputs)
{
	struct call_listener listener = { take_call, miss_calls, outputs, 0 };

	if (output_needs_calls(outputs->output))
		return listener;
	listener.most_per_second = SLOW_LINES_BURST + SLOW_LINES_PER_SECOND;
	return outputs->prints_slow_calls ? listener : (struct call_listener){ 0 };
}

int outputs_flush(struct outputs *outputs)
{
	return outputs->output ? output_flush_calls(outputs->output) : 0;
}

static void stop_serving(struct outputs *outputs)
{
	screen_close(outputs->screen);
	metrics_close(outputs->metrics);
	outputs->screen = NULL;
	outputs->metrics = NULL;
}

static void fall_back(struct outputs *outputs, int error)
{
	outputs->report_error = error;
	if (outputs->has_result && !output_fall_back(outputs->output, &outputs->result))
		outputs->has_result = false;
}

/* Takes over the profile. */
static void send_result(struct outputs *outputs, struct profile *profile)
{
	const struct notes *warnings = &outputs->result.warnings;
	int error = outputs->report_error;

	outputs->result = *profile;
	outputs->has_result = true;
	*profile = (struct profile){ 0 };
	slow_lines_warn(&outputs->slow_lines, &outputs->result.warnings);
	output_warn(outputs->output, &outputs->result);
	if (outputs->options->engine.slower_than_ns && !outputs->prints_slow_calls)
		notes_add(&outputs->result.warnings,
			  "slow calls got no lines, since the report goes to standard error too; "
			  "write it elsewhere with -o");
	if (!error)
		error = output_write(outputs->output, &outputs->result);
	if (error)
		fall_back(outputs, error);
	for (size_t i = 0; !output_shows_warnings(outputs->output) && i < warnings->count; i++)
		log_warning("%s", warnings->lines[i]);
}

int outputs_fd(const struct outputs *outputs)
{
	const struct writer *writer = outputs->output ? output_sink(outputs->output)->writer : NULL;

	return writer ? writer_fd(writer) : -1;
}

int outputs_attend(struct outputs *outputs)
{
	struct sink *sink = output_sink(outputs->output);
	int error = sink_check(sink);
	bool is_done = !writer_backlog(sink->writer);

	/* The last write may have failed in between. */
	if (!error && is_done)
		error = sink_check(sink);
	if (error) {
		fall_back(outputs, error);
	} else if (is_done && outputs->has_result) {
		/* A FIFO's reader need not wait for a launched program to end. */
		output_close(outputs->output);
		outputs->output = NULL;
		outputs->has_result = false;
	}
	return error;
}

static void await_result(struct outputs *outputs, bool is_impatient)
{
	int signal_fd = signals_watch_ending();

	while (outputs->has_result) {
		struct sink *sink = output_sink(outputs->output);
		struct pollfd sources[] = { { outputs_fd(outputs), POLLIN, 0 },
					    { signal_fd, POLLIN, 0 } };

		if (!is_impatient && writer_backlog(sink->writer)) {
			poll(sources, ARRAY_SIZE(sources), -1);
			is_impatient = sources[1].revents;
		}
		if (is_impatient &&
		    !writer_wait(sink->writer, sink->file ? FILE_GRACE_NS : STREAM_GRACE_NS))
			fall_back(outputs, sink_give_up(sink));
		else
			outputs_attend(outputs);
	}
	close(signal_fd);
}

int outputs_close(struct outputs *outputs, bool is_impatient)
{
	stop_serving(outputs);
	if (outputs->has_runs)
		send_result(outputs, &outputs->runs);
	await_result(outputs, is_impatient);
	output_close(outputs->output);
	profile_free(&outputs->preview);
	profile_free(&outputs->runs);
	profile_free(&outputs->result);
	return outputs->report_error;
}

uint64_t outputs_interval_ns(const struct outputs *outputs)
{
	uint64_t interval_ns = outputs->options->interval_ns;

	return interval_ns || !outputs->screen ? interval_ns : LIVE_INTERVAL_NS;
}

static int read_profile(const struct outputs *outputs, struct measurement *measurement, bool final,
			struct profile *profile)
{
	size_t skipped = outputs->skipped_dumps;
	int error = measurement_read(measurement, final, profile);

	if (skipped)
		notes_add(
			&profile->warnings,
			"%zu interval dump%s skipped, as the output had not taken the one before; "
			"no calls are missing",
			skipped, skipped == 1 ? " was" : "s were");
	return error;
}

static int show(struct outputs *outputs, struct measurement *measurement, bool in_report)
{
	struct profile profile;
	int error = read_profile(outputs, measurement, false, &profile);

	outputs->cannot_report |= error != 0;
	if (!error && in_report)
		error = outputs->report_error = output_write(outputs->output, &profile);
	if (!error && outputs->screen)
		screen_show(outputs->screen, &profile);
	profile_free(&profile);
	outputs->has_written |= in_report;
	return error;
}

int outputs_tick(struct outputs *outputs, struct measurement *measurement)
{
	const char *path = outputs->options->output.path;
	bool is_beside_screen = path && strcmp(path, "-") != 0 && outputs->options->interval_ns;
	bool in_report = !outputs->screen || is_beside_screen;

	if (in_report && sink_is_behind(output_sink(outputs->output))) {
		outputs->skipped_dumps++;
		return outputs_refresh(outputs, measurement);
	}
	return show(outputs, measurement, in_report);
}

int outputs_refresh(struct outputs *outputs, struct measurement *measurement)
{
	return outputs->screen ? show(outputs, measurement, false) : 0;
}

int outputs_answer_scrape(struct outputs *outputs, struct measurement *measurement)
{
	struct profile profile;
	int error = measurement_read(measurement, false, &profile);

	if (!error)
		metrics_publish(outputs->metrics, &profile);
	profile_free(&profile);
	return error;
}

static void keep_slowest(struct profile *profile, size_t most)
{
	for (size_t i = 0; i < profile->function_count; i++) {
		struct profile_function *function = &profile->functions[i];

		while (function->slowest_count > most)
			profile_call_free(&function->slowest[--function->slowest_count]);
	}
}

/* The dynamic loader exits so if a library is missing, and a script if a command is. */
static bool has_failed_to_start(const struct profile *profile)
{
	for (size_t i = 0; i < profile->function_count; i++) {
		if (profile->functions[i].tally.calls)
			return false;
	}
	return profile->has_exit_status &&
	       (profile->exit_status == EXIT_NOT_FOUND ||
		profile->exit_status == EXIT_CANNOT_RUN) &&
	       tree_total(&profile->sampling.tree, 0) < SAMPLES_OF_A_START;
}

int outputs_finish(struct outputs *outputs, struct measurement *measurement)
{
	const struct output_options *request = &outputs->options->output;
	struct profile profile = { 0 };
	int error =
		outputs->cannot_report ? -EIO : read_profile(outputs, measurement, true, &profile);

	stop_serving(outputs);
	/* What was kept only for the screen would swamp the table. */
	if (!request->path)
		keep_slowest(&profile, outputs->options->engine.slowest);
	if (!error && request->path && !outputs->has_written && has_failed_to_start(&profile)) {
		log_warning(
			"the program failed to start (status %d), so this run is not written to %s",
			profile.exit_status, request->path);
	} else if (!error && outputs->options->repeat) {
		profile_add_run(&outputs->runs, &profile);
		keep_slowest(&outputs->runs, outputs->options->engine.slowest);
		outputs->has_runs = true;
	} else if (!error) {
		send_result(outputs, &profile);
	}
	profile_free(&profile);
	return error;
}
