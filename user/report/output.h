/* Where a run's or a saved profile's report goes, and in which format. */
#pragma once

#include "core/ended_call.h"
#include "report/request.h"
#include "report/sink.h"

struct output;

/*
 * Checks the format and the view, and that the file can be written, without yet changing what it
 * holds. What the options point to must outlive the output.
 */
int output_open(const struct output_options *options, struct output **output);
/*
 * Checks, before a run, that its profile will have what the report needs. Of `expected`, it reads
 * the events, the sampled event and the sampled tree's metrics.
 */
int output_check_ahead(const struct output *output, const struct profile *expected);
/*
 * Writes one cumulative dump. A format that shows intervals keeps what it needs of
 * the dump before; a final dump always shows the whole run. A format that is one document
 * replaces the dump before in a file, and writes only the final one to a stream.
 */
int output_write(struct output *output, const struct profile *profile);
/*
 * For a timeline, which a run's final dump then completes. Of `profile`, it reads the events. Calls
 * are dropped, and counted, while the destination is far behind.
 */
void output_take_call(struct output *output, const struct profile *profile,
		      const struct ended_call *call);
void output_miss_calls(struct output *output, uint64_t count);
/* Sends the calls that it has taken. */
int output_flush_calls(struct output *output);
/* Adds what the timeline lacks to the final profile's warnings. */
void output_warn(const struct output *output, struct profile *profile);
/* For the only dump that there will be, final or not. */
int output_write_only(struct output *output, const struct profile *profile);
/*
 * For a profile that could not be written as asked: prints its table on a standard stream, which
 * takes the output's place. False if none is left to try.
 */
bool output_fall_back(struct output *output, const struct profile *profile);
/* For following an output in the background. */
struct sink *output_sink(struct output *output);
/* Whether the report needs the call paths, which cost a little to record. */
bool output_needs_paths(const struct output *output);
/* Whether it needs each thread's figures. */
bool output_needs_threads(const struct output *output);
/* Whether it needs the samples by address, with their lines. */
bool output_needs_lines(const struct output *output);
/* Whether it needs the text of the source, or of the instructions. */
bool output_needs_listings(const struct output *output);
/* Whether it may show the distribution of any event but wall time. */
bool output_needs_histograms(const struct output *output);
/* Whether it is a timeline. */
bool output_needs_calls(const struct output *output);
/* Whether a message on standard error would land in a stream that a program is to read. */
bool output_shares_stderr(const struct output *output);
/* Whether it can be read back. */
bool output_is_profile(const struct output *output);
bool output_is_table(const struct output *output);
/* Whether the format has a place for warnings. */
bool output_holds_warnings(const struct output *output);
/* Whether the user sees a profile's warnings in the report itself, on standard error or output. */
bool output_shows_warnings(const struct output *output);
/* A file that was created but never written to is removed. */
void output_close(struct output *output);

/* Chooses the format, and writes a comparison. Warnings that nobody would see there are logged. */
int diff_report(const struct output_options *options, const struct comparison *comparison);
