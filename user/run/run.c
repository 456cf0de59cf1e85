/* What lasts from the first run of a program to the last: signals, limits, and the outputs. */
#include "run/run.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/signals.h"
#include "core/system.h"
#include "core/writer.h"
#include "run/loop.h"

#define LAST_MESSAGES_NS NS_PER_SECOND
/* The live screen shows each function's threads and slowest calls without being asked. */
#define LIVE_SLOWEST 10

/* Each CPU's counters, each module, and on older kernels each probe, take a descriptor. */
static void raise_file_limit(struct rlimit limit)
{
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* A standard stream that is closed stays so for the program, but must not become the report. */
static void fill_closed_streams(void)
{
	for (int fd = 0; fd <= STDERR_FILENO && fd >= 0;) {
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
		if (fd > STDERR_FILENO)
			close(fd);
	}
}

/* The engines record what the outputs are going to show. */
static int prepare(struct measurement *measurement, struct outputs *outputs)
{
	const struct run_options *options = measurement->options;
	struct engine_options engine = options->engine;
	const struct output *output = outputs->output;

	engine.threads = options->live || output_needs_threads(output);
	engine.paths = options->live || output_needs_paths(output);
	engine.histograms = options->live || output_needs_histograms(output);
	engine.lines = !options->omits_lines && (options->live || output_needs_lines(output));
	engine.listings = engine.lines && (options->live || output_needs_listings(output));
	engine.saves_listings = output_is_profile(output);
	engine.listener = outputs_listener(outputs);
	if (options->live && !engine.slowest)
		engine.slowest = LIVE_SLOWEST;
	measurement->tracker.cmdlines.are_kept = engine.probe && engine.threads;
	measurement_assess(measurement, engine_table, &engine);
	profile_free(&outputs->preview);
	int error = measurement_load(measurement, &outputs->preview);

	return error ? error : output_check_ahead(output, &outputs->preview);
}

static struct loop_end run_once(const struct run_options *options, struct outputs *outputs,
				int signal_fd)
{
	struct measurement measurement;
	struct loop_end end = { .status = EXIT_PMBPF_ERROR };
	int error = measurement_open(options, &measurement);

	if (!error)
		error = prepare(&measurement, outputs);
	if (!error)
		error = measurement_start(&measurement);
	if (!error)
		end = loop_run(&measurement, outputs, signal_fd);
	else if (measurement.scope.launched)
		end.status = measurement.scope.launched->exit_status;
	measurement_close(&measurement);
	return end;
}

/* Each run gets the same input, where that can be had again. */
static struct loop_end run_repeatedly(const struct run_options *options, struct outputs *outputs,
				      int signal_fd)
{
	off_t input_start = lseek(STDIN_FILENO, 0, SEEK_CUR);
	struct stat input = { 0 };

	fstat(STDIN_FILENO, &input);
	if (S_ISFIFO(input.st_mode) && options->repeat > 1)
		log_note("standard input is a pipe, so what one run reads the next does not; "
			 "redirect it from a file if the program reads it");
	for (size_t done = 1;; done++) {
		struct loop_end end = run_once(options, outputs, signal_fd);

		if (done == options->repeat || !outputs->has_runs)
			return end;
		if (end.status || end.ending_signals) {
			notes_add(&outputs->runs.warnings, "stopped at run %zu of %zu, which %s",
				  done, options->repeat,
				  end.ending_signals ? "was interrupted" : "did not exit with 0");
			return end;
		}
		if (S_ISREG(input.st_mode))
			lseek(STDIN_FILENO, input_start, SEEK_SET);
	}
}

/* Only the reason for a failure is worth waiting for until a signal comes. */
static void await_messages(struct writer *messages, bool is_vital)
{
	struct pollfd sources[] = { { writer_fd(messages), POLLIN, 0 },
				    { signals_watch_ending(), POLLIN, 0 } };

	while (is_vital && !sources[1].revents && !writer_error(messages) &&
	       writer_backlog(messages))
		poll(sources, ARRAY_SIZE(sources), -1);
	close(sources[1].fd);
	if (!writer_wait(messages, LAST_MESSAGES_NS))
		writer_force(messages);
}

int run_measurement(const struct run_options *options)
{
	struct loop_end end = { .status = EXIT_PMBPF_ERROR };
	struct outputs outputs = { 0 };

	fill_closed_streams();
	raise_file_limit(options->environment.files);

	struct writer *messages = log_in_background();
	/* Opening a FIFO can take for ever, so Ctrl-C still ends pmbpf until then. */
	int signal_fd = outputs_open(options, &outputs)
				? -1
				: loop_catch_signals(options->live ||
						     engine_needs_watchdog(&options->engine));

	if (signal_fd >= 0) {
		end = options->repeat ? run_repeatedly(options, &outputs, signal_fd)
				      : run_once(options, &outputs, signal_fd);
		close(signal_fd);
	}
	if (outputs_close(&outputs, end.ending_signals > 1))
		end.status = EXIT_PMBPF_ERROR;
	log_count_dropped();
	await_messages(messages, end.status == EXIT_PMBPF_ERROR && !end.ending_signals);
	return end.status;
}
