#include "run/outlets.h"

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

int outlets_open(const struct run_options *options, struct outlets *outlets)
{
	*outlets = (struct outlets){ .options = options };

	int error = output_open(&options->output, &outlets->output);
	if (!error && options->live)
		error = screen_open(&options->output, &outlets->screen);
	if (!error && options->listen)
		error = metrics_open(options->listen, &outlets->metrics);
	return error;
}

static void stop_serving(struct outlets *outlets)
{
	screen_close(outlets->screen);
	metrics_close(outlets->metrics);
	outlets->screen = NULL;
	outlets->metrics = NULL;
}

static void fall_back(struct outlets *outlets, int error)
{
	outlets->report_error = error;
	if (outlets->has_result && !output_fall_back(outlets->output, &outlets->result))
		outlets->has_result = false;
}

/* Takes over the profile. */
static void send_result(struct outlets *outlets, struct profile *profile)
{
	const struct notes *warnings = &outlets->result.warnings;
	int error = outlets->report_error;

	outlets->result = *profile;
	outlets->has_result = true;
	*profile = (struct profile){ 0 };
	if (!error)
		error = output_write(outlets->output, &outlets->result);
	if (error)
		fall_back(outlets, error);
	for (size_t i = 0; !output_shows_warnings(outlets->output) && i < warnings->count; i++)
		log_warning("%s", warnings->lines[i]);
}

int outlets_fd(const struct outlets *outlets)
{
	const struct writer *writer = outlets->output ? output_sink(outlets->output)->writer : NULL;

	return writer ? writer_fd(writer) : -1;
}

int outlets_attend(struct outlets *outlets)
{
	struct sink *sink = output_sink(outlets->output);
	int error = sink_check(sink);
	bool is_done = !writer_backlog(sink->writer);

	/* The last write may have failed in between. */
	if (!error && is_done)
		error = sink_check(sink);
	if (error) {
		fall_back(outlets, error);
	} else if (is_done && outlets->has_result) {
		/* A FIFO's reader need not wait for a launched program to end. */
		output_close(outlets->output);
		outlets->output = NULL;
		outlets->has_result = false;
	}
	return error;
}

static void await_result(struct outlets *outlets, bool is_impatient)
{
	int signal_fd = signals_watch_ending();

	while (outlets->has_result) {
		struct sink *sink = output_sink(outlets->output);
		struct pollfd sources[] = { { outlets_fd(outlets), POLLIN, 0 },
					    { signal_fd, POLLIN, 0 } };

		if (!is_impatient && writer_backlog(sink->writer)) {
			poll(sources, ARRAY_SIZE(sources), -1);
			is_impatient = sources[1].revents;
		}
		if (is_impatient &&
		    !writer_wait(sink->writer, sink->file ? FILE_GRACE_NS : STREAM_GRACE_NS))
			fall_back(outlets, sink_give_up(sink));
		else
			outlets_attend(outlets);
	}
	close(signal_fd);
}

int outlets_close(struct outlets *outlets, bool is_impatient)
{
	stop_serving(outlets);
	if (outlets->has_runs)
		send_result(outlets, &outlets->runs);
	await_result(outlets, is_impatient);
	output_close(outlets->output);
	profile_free(&outlets->runs);
	profile_free(&outlets->result);
	return outlets->report_error;
}

uint64_t outlets_interval_ns(const struct outlets *outlets)
{
	uint64_t interval_ns = outlets->options->interval_ns;

	return interval_ns || !outlets->screen ? interval_ns : LIVE_INTERVAL_NS;
}

static int read_profile(const struct outlets *outlets, struct measurement *measurement, bool final,
			struct profile *profile)
{
	size_t skipped = outlets->skipped_dumps;
	int error = measurement_read(measurement, final, profile);

	if (skipped)
		notes_add(
			&profile->warnings,
			"%zu interval dump%s skipped, as the output had not taken the one before; "
			"no calls are missing",
			skipped, skipped == 1 ? " was" : "s were");
	return error;
}

static int show(struct outlets *outlets, struct measurement *measurement, bool in_report)
{
	struct profile profile;
	int error = read_profile(outlets, measurement, false, &profile);

	outlets->cannot_report |= error != 0;
	if (!error && in_report)
		error = outlets->report_error = output_write(outlets->output, &profile);
	if (!error && outlets->screen)
		screen_show(outlets->screen, &profile);
	profile_free(&profile);
	outlets->has_written |= in_report;
	return error;
}

int outlets_tick(struct outlets *outlets, struct measurement *measurement)
{
	const char *path = outlets->options->output.path;
	bool is_beside_screen = path && strcmp(path, "-") != 0 && outlets->options->interval_ns;
	bool in_report = !outlets->screen || is_beside_screen;

	if (in_report && sink_is_behind(output_sink(outlets->output))) {
		outlets->skipped_dumps++;
		return outlets_refresh(outlets, measurement);
	}
	return show(outlets, measurement, in_report);
}

int outlets_refresh(struct outlets *outlets, struct measurement *measurement)
{
	return outlets->screen ? show(outlets, measurement, false) : 0;
}

int outlets_answer_scrape(struct outlets *outlets, struct measurement *measurement)
{
	struct profile profile;
	int error = measurement_read(measurement, false, &profile);

	if (!error)
		metrics_publish(outlets->metrics, &profile);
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

int outlets_finish(struct outlets *outlets, struct measurement *measurement)
{
	const struct output_options *request = &outlets->options->output;
	struct profile profile = { 0 };
	int error =
		outlets->cannot_report ? -EIO : read_profile(outlets, measurement, true, &profile);

	stop_serving(outlets);
	/* What was kept only for the screen would swamp the table. */
	if (!request->path)
		keep_slowest(&profile, request->view.slowest);
	if (!error && request->path && !outlets->has_written && has_failed_to_start(&profile)) {
		log_warning(
			"the program failed to start (status %d), so this run is not written to %s",
			profile.exit_status, request->path);
	} else if (!error && outlets->options->repeat) {
		profile_add_run(&outlets->runs, &profile);
		keep_slowest(&outlets->runs, request->view.slowest);
		outlets->has_runs = true;
	} else if (!error) {
		send_result(outlets, &profile);
	}
	profile_free(&profile);
	return error;
}
