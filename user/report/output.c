#include "report/output.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/text.h"
#include "profile/interval.h"
#include "report/diff/words.h"
#include "report/export/trace.h"
#include "report/presentation.h"

#define TIMELINE_CHUNK_BYTES (256L << 10)
#define TIMELINE_BACKLOG_BYTES ((size_t)32 << 20)

struct output {
	const struct format *format;
	struct sink sink;
	struct output_options request;
	struct view_options parsed; /* as far as they can be known without a profile */
	bool colour, continues;
	struct profile previous; /* the dump before, for a format that shows intervals */
	struct trace trace;
	struct text_buffer
		calls; /* of the timeline, until they are sent; without a stream if none */
};

static bool wants_colour(int fd)
{
	const char *no_colour = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	if ((no_colour && *no_colour) || (terminal && strcmp(terminal, "dumb") == 0))
		return false;
	return isatty(fd);
}

static int check_sink(const struct output *output)
{
	const struct format *format = output->format;

	if (format->is_binary && isatty(output->sink.fd))
		return log_error(EINVAL,
				 "%s is binary, and no use on a terminal; write it with -o run%s",
				 format->name, format->extensions[0]);
	if (output->request.keeps_latest && !output->sink.file)
		return log_error(EINVAL,
				 "--latest replaces a file, which %s is not; name one with -o",
				 output->sink.name);
	return 0;
}

int output_open(const struct output_options *options, struct output **output)
{
	const struct sink_options place = { options->path, options->fallback,
					    options->in_background, options->must_be_new };
	struct output opened = { .request = *options };
	int error = format_choose(options->format, options->path, &opened.format);

	*output = NULL;
	if (!error)
		error = request_parse(options, opened.format, &opened.parsed);
	if (error)
		return error;
	error = sink_open(&place, &opened.sink);
	if (!error)
		error = check_sink(&opened);
	if (error) {
		sink_close(&opened.sink);
		return error;
	}
	opened.colour = wants_colour(opened.sink.fd);
	*output = alloc_zeroed(1, sizeof(**output));
	**output = opened;
	return 0;
}

/* Tries the view on a profile that has all the run's columns, and no figures. */
int output_check_ahead(const struct output *output, const struct profile *expected)
{
	struct profile_function function = { 0 };
	struct profile empty = {
		.events = expected->events,
		.event_count = expected->event_count,
		.functions = &function,
		.function_count = expected->event_count > 0,
		.sampling.event = expected->sampling.event,
		.sampling.tree.metrics = expected->sampling.tree.metrics,
		.sampling.tree.metric_count = expected->sampling.tree.metric_count,
		.sampling.by_address.metrics = expected->sampling.by_address.metrics,
		.sampling.by_address.metric_count = expected->sampling.by_address.metric_count,
	};
	struct profile_tree *calls = &empty.calls;
	struct presentation presentation;

	if (empty.event_count)
		*ARRAY_APPEND(calls->metrics, calls->metric_count) = alloc_string("calls");
	for (size_t i = 0; i < empty.event_count; i++) {
		if (!empty.events[i].reason)
			*ARRAY_APPEND(calls->metrics, calls->metric_count) =
				alloc_string(empty.events[i].name);
	}

	int error = presentation_open(&output->request, output->format, &empty, &presentation);

	presentation_close(&presentation);
	profile_tree_free(calls);
	return error;
}

static int write_dump(struct output *output, const struct profile *profile, bool is_last)
{
	const struct format *format = output->format;
	bool replaces = format->is_one_document || output->request.keeps_latest;
	unsigned flags = (replaces ? FILE_REPLACES : 0) | (is_last ? FILE_IS_LAST : 0) |
			 (format->has_header ? FILE_HAS_HEADER : 0);
	struct presentation shown;
	struct text_buffer report;
	int error = presentation_open(&output->request, format, profile, &shown);

	if (!error) {
		shown.options.colour = output->colour;
		shown.options.width = width_of_output(output->sink.fd);
		shown.options.continues = output->continues && !replaces;
		output->continues = true;
		format->write(text_buffer_open(&report), &shown.profile, &shown.options);
		text_buffer_close(&report);
		error = sink_write(&output->sink, report.text, report.length, flags);
	}

	/* A table has them among its notes, but may go where nobody looks now. */
	bool are_seen = format->for_people &&
			(isatty(output->sink.fd) || sink_shares_stderr(&output->sink));

	for (size_t i = 0; !error && is_last && !are_seen && i < shown.remarks.count; i++)
		log_warning("%s", shown.remarks.lines[i]);
	presentation_close(&shown);
	return error;
}

static int write_interval(struct output *output, const struct profile *profile, bool is_last)
{
	static const struct profile nothing;
	struct profile interval;

	profile_interval(&output->previous, profile, &interval);

	int error = write_dump(output, &interval, is_last);

	profile_free(&interval);
	profile_free(&output->previous);
	profile_interval(&nothing, profile, &output->previous);
	return error;
}

static FILE *timeline_stream(struct output *output)
{
	return output->calls.stream ? output->calls.stream : text_buffer_open(&output->calls);
}

static int send_timeline(struct output *output, unsigned flags)
{
	char *text = text_buffer_close(&output->calls);
	size_t length = output->calls.length;

	output->calls = (struct text_buffer){ 0 };
	return sink_write(&output->sink, text, length, flags);
}

int output_flush_calls(struct output *output)
{
	return output->calls.stream ? send_timeline(output, 0) : 0;
}

void output_take_call(struct output *output, const struct profile *profile,
		      const struct ended_call *call)
{
	if (!output->format->is_timeline)
		return;
	if (!output->calls.stream && writer_backlog(output->sink.writer) > TIMELINE_BACKLOG_BYTES) {
		output->trace.dropped++;
		return;
	}
	trace_add_call(&output->trace, timeline_stream(output), profile, call);
	if (ftell(output->calls.stream) > TIMELINE_CHUNK_BYTES)
		output_flush_calls(output);
}

void output_miss_calls(struct output *output, uint64_t count)
{
	output->trace.dropped += count;
}

void output_warn(const struct output *output, struct profile *profile)
{
	if (output->format->is_timeline)
		trace_warn(&output->trace, profile, &profile->warnings);
}

int output_write(struct output *output, const struct profile *profile)
{
	if (output->format->is_timeline) {
		if (!profile->final)
			return 0;
		trace_end(&output->trace, timeline_stream(output), profile);
		return send_timeline(output, FILE_IS_LAST);
	}
	if (profile->final)
		return write_dump(output, profile, true);
	if (output->format->for_people)
		return write_interval(output, profile, false);
	if (output->format->is_one_document && !output->sink.file)
		return 0;
	return write_dump(output, profile, false);
}

int output_write_only(struct output *output, const struct profile *profile)
{
	if (output->format->for_people && !profile->final)
		return write_interval(output, profile, true);
	return write_dump(output, profile, true);
}

/* The view stays only if it was a table's already, and was not what failed. */
bool output_fall_back(struct output *output, const struct profile *profile)
{
	if (!output->format->for_people || !output->sink.has_failed)
		output->request.view =
			(struct view_request){ .slowest = output->request.view.slowest };
	output->request.keeps_latest = false;
	output->format = format_table();
	while (sink_fall_back(&output->sink)) {
		output->colour = wants_colour(output->sink.fd);
		output->continues = false;
		profile_free(&output->previous);
		output->previous = (struct profile){ 0 };
		if (output_write_only(output, profile) == 0)
			return true;
	}
	return false;
}

struct sink *output_sink(struct output *output)
{
	return &output->sink;
}

bool output_needs_paths(const struct output *output)
{
	const struct format *format = output->format;
	const char *event = output->request.view.event;

	if (format->is_whole_profile || format->shows_both_trees)
		return true;
	if (output->parsed.shows_samples || (event && strcmp(event, "samples") == 0))
		return false;
	return request_needs_tree(&output->request, format, &output->parsed);
}

bool output_needs_threads(const struct output *output)
{
	const struct view_options *parsed = &output->parsed;

	return parsed->per_thread || grouping_is_by_task(parsed->by);
}

bool output_needs_lines(const struct output *output)
{
	return output->format->holds_lines || request_lines_option(&output->parsed);
}

bool output_needs_listings(const struct output *output)
{
	return output->format->is_whole_profile || output->format->shows_both_trees ||
	       output->request.view.annotate;
}

bool output_needs_histograms(const struct output *output)
{
	return (!output->format->for_people && !output->format->is_timeline) ||
	       output->request.view.histogram;
}

bool output_needs_calls(const struct output *output)
{
	return output->format->is_timeline;
}

bool output_shares_stderr(const struct output *output)
{
	return !output->format->for_people && sink_shares_stderr(&output->sink);
}

bool output_is_profile(const struct output *output)
{
	return output->format->is_whole_profile;
}

bool output_is_table(const struct output *output)
{
	return output->format->for_people;
}

bool output_holds_warnings(const struct output *output)
{
	return output->format->holds_warnings;
}

bool output_shows_warnings(const struct output *output)
{
	FILE *stream = output->sink.stream;

	/* JSON on standard output goes to a program, and nobody would read its warnings. */
	return output->format->holds_warnings && !output->format->is_one_document &&
	       (stream == stderr || (stream == stdout && output->format->for_people));
}

void output_close(struct output *output)
{
	if (!output)
		return;
	sink_close(&output->sink);
	profile_free(&output->previous);
	if (output->calls.stream)
		free(text_buffer_close(&output->calls));
	trace_free(&output->trace);
	free(output);
}

static void log_outcome(const struct comparison *comparison)
{
	char *outcome = diff_outcome(comparison);

	for (size_t i = 0; i < comparison->warnings.count; i++)
		log_warning("%s", comparison->warnings.lines[i]);
	if (comparison->gate == GATE_FAILED ||
	    (comparison->gate == GATE_PASSED && diff_unpaired(comparison)))
		log_note("%s", outcome);
	free(outcome);
}

static int write_diff(const struct format *format, const struct comparison *comparison,
		      struct sink *sink)
{
	struct text_buffer report;

	format->write_diff(text_buffer_open(&report), comparison, width_of_output(sink->fd));
	text_buffer_close(&report);
	return sink_write(sink, report.text, report.length, FILE_IS_LAST);
}

int diff_report(const struct output_options *options, const struct comparison *comparison)
{
	const struct sink_options place = { .path = options->path, .fallback = options->fallback };
	const struct format *format;
	struct sink sink;
	int error = format_choose_for_diff(options->format, options->path, &format);

	if (error)
		return error;
	error = sink_open(&place, &sink);
	if (!error)
		error = write_diff(format, comparison, &sink);
	if (!error && !(sink.stream && format->for_people))
		log_outcome(comparison);
	/* `| head` has had all of a table that it wants. */
	bool is_unwanted = error == -EPIPE && format->for_people;

	while (!is_unwanted && sink.has_failed && sink_fall_back(&sink))
		write_diff(format_table(), comparison, &sink);
	sink_close(&sink);
	return error;
}
