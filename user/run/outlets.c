#include "run/outlets.h"

#include <errno.h>
#include <string.h>

#include "core/log.h"
#include "core/system.h"
#include "profile/runs.h"
#include "profile/tree.h"

#define LIVE_INTERVAL_NS NS_PER_SECOND
#define SAMPLES_OF_A_START 50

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

static int write_final(struct outlets *outlets, const struct profile *profile)
{
	int error = output_write(outlets->output, profile);

	for (size_t i = 0; !output_shows_warnings(outlets->output) && i < profile->warnings.count;
	     i++)
		log_warning("%s", profile->warnings.lines[i]);
	output_close(outlets->output);
	outlets->output = NULL;
	return error;
}

int outlets_close(struct outlets *outlets)
{
	int error = outlets->has_runs ? write_final(outlets, &outlets->runs) : 0;

	stop_serving(outlets);
	output_close(outlets->output);
	profile_free(&outlets->runs);
	return error;
}

uint64_t outlets_interval_ns(const struct outlets *outlets)
{
	uint64_t interval_ns = outlets->options->interval_ns;

	return interval_ns || !outlets->screen ? interval_ns : LIVE_INTERVAL_NS;
}

static int show(struct outlets *outlets, struct measurement *measurement, bool in_report)
{
	struct profile profile;
	int error = measurement_read(measurement, false, &profile);

	if (!error && in_report)
		error = output_write(outlets->output, &profile);
	if (!error && outlets->screen)
		screen_show(outlets->screen, &profile);
	profile_free(&profile);
	outlets->has_written |= in_report;
	outlets->cannot_report |= error != 0;
	return error;
}

int outlets_tick(struct outlets *outlets, struct measurement *measurement)
{
	const char *path = outlets->options->output.path;
	bool is_beside_screen = path && strcmp(path, "-") != 0 && outlets->options->interval_ns;

	return show(outlets, measurement, !outlets->screen || is_beside_screen);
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
	struct profile profile;

	stop_serving(outlets);
	if (outlets->cannot_report)
		return -EIO;
	int error = measurement_read(measurement, true, &profile);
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
		error = write_final(outlets, &profile);
	}
	profile_free(&profile);
	return error;
}
