/*
 * Where profiles go: the report, the live screen, and /metrics. They outlast repeated runs.
 * None makes the loop wait.
 */
#pragma once

#include "report/text/slow_lines.h"
#include "run/measurement.h"
#include "serve/prometheus/metrics.h"
#include "serve/tui/screen.h"

struct outputs {
	const struct run_options *options;
	struct output *output;
	struct screen *screen;   /* or NULL */
	struct metrics *metrics; /* or NULL */
	struct profile runs;     /* with --repeat, those so far */
	struct profile result;   /* from when it is sent until it is known to be kept */
	struct profile preview;  /* of the current run, for its events */
	struct slow_lines slow_lines;
	size_t skipped_dumps;
	bool prints_slow_calls;
	bool has_runs, has_result, has_written;
	int report_error;   /* once the report has failed to go where it was asked for */
	bool cannot_report; /* the user has been told why */
};

/* Call outputs_close() in any case. */
int outputs_open(const struct run_options *options, struct outputs *outputs);
/*
 * Writes the report of repeated runs, if there were any, and waits until the report is out: the
 * probes should be gone by now. A signal cuts the wait short, and so does `is_impatient`.
 */
int outputs_close(struct outputs *outputs, bool is_impatient);

/* For the engines. It has no functions if no output takes single calls. */
struct call_listener outputs_listener(struct outputs *outputs);
/* Sends on the calls that the listener has been told of. */
int outputs_flush(struct outputs *outputs);

/* Readable when outputs_attend() has something to do; -1 for never. */
int outputs_fd(const struct outputs *outputs);
/* Sees to the end of a write. Fails if that did. */
int outputs_attend(struct outputs *outputs);

/* How often outputs_tick() is due; 0 for never. */
uint64_t outputs_interval_ns(const struct outputs *outputs);
int outputs_tick(struct outputs *outputs, struct measurement *measurement);
/* Updates the screen out of turn. */
int outputs_refresh(struct outputs *outputs, struct measurement *measurement);
int outputs_answer_scrape(struct outputs *outputs, struct measurement *measurement);
/* Ends the counting, and sends the final report or keeps it as one of the repeated runs. */
int outputs_finish(struct outputs *outputs, struct measurement *measurement);
