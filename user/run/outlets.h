/*
 * Where profiles go: the report, the live screen, and /metrics. They outlast repeated runs.
 * None makes the loop wait.
 */
#pragma once

#include "run/measurement.h"
#include "serve/metrics.h"
#include "serve/screen.h"

struct outlets {
	const struct run_options *options;
	struct output *output;
	struct screen *screen;   /* or NULL */
	struct metrics *metrics; /* or NULL */
	struct profile runs;     /* with --repeat, those so far */
	struct profile result;   /* from when it is sent until it is known to be kept */
	size_t skipped_dumps;
	bool has_runs, has_result, has_written;
	int report_error;   /* once the report has failed to go where it was asked for */
	bool cannot_report; /* the user has been told why */
};

/* Call outlets_close() in any case. */
int outlets_open(const struct run_options *options, struct outlets *outlets);
/*
 * Writes the report of repeated runs, if there were any, and waits until the report is out: the
 * probes should be gone by now. A signal cuts the wait short, and so does `is_impatient`.
 */
int outlets_close(struct outlets *outlets, bool is_impatient);

/* Readable when outlets_attend() has something to do; -1 for never. */
int outlets_fd(const struct outlets *outlets);
/* Sees to the end of a write. Fails if that did. */
int outlets_attend(struct outlets *outlets);

/* How often outlets_tick() is due; 0 for never. */
uint64_t outlets_interval_ns(const struct outlets *outlets);
int outlets_tick(struct outlets *outlets, struct measurement *measurement);
/* Updates the screen out of turn. */
int outlets_refresh(struct outlets *outlets, struct measurement *measurement);
int outlets_answer_scrape(struct outlets *outlets, struct measurement *measurement);
/* Ends the counting, and sends the final report or keeps it as one of the repeated runs. */
int outlets_finish(struct outlets *outlets, struct measurement *measurement);
