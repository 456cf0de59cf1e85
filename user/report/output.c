#include "report/output.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/text.h"
#include "profile/interval.h"
#include "report/format.h"
#include "report/sink.h"

struct output {
	const struct format *format;
	struct sink sink;
	struct view_options view;
	struct profile previous; /* the dump before, for a format that shows intervals */
};

static bool wants_colour(int fd)
{
	const char *no_colour = getenv("NO_COLOR");
	const char *terminal = getenv("TERM");

	if ((no_colour && *no_colour) || (terminal && strcmp(terminal, "dumb") == 0))
		return false;
	return isatty(fd);
}

int output_open(const struct output_options *options, struct output **output)
{
	struct output opened = { .view.per_thread = options->per_thread };
	int error = format_choose(options->format, options->path, &opened.format);

	*output = NULL;
	if (!error)
		error = sink_open(options->path, options->fallback, &opened.sink);
	if (error)
		return error;
	opened.view.colour = wants_colour(opened.sink.fd);
	*output = alloc_zeroed(1, sizeof(**output));
	**output = opened;
	return 0;
}

static void render_interval(FILE *out, struct output *output, const struct profile *profile)
{
	static const struct profile nothing;
	struct profile interval;

	profile_interval(&output->previous, profile, &interval);
	output->format->write(out, &interval, &output->view);
	profile_free(&interval);
	profile_free(&output->previous);
	profile_interval(&nothing, profile, &output->previous);
}

int output_write(struct output *output, const struct profile *profile)
{
	struct text_buffer report;
	FILE *out = text_buffer_open(&report);

	if (output->format->for_people && !profile->final)
		render_interval(out, output, profile);
	else
		output->format->write(out, profile, &output->view);
	output->view.continues = true;
	text_buffer_close(&report);

	int error = sink_write(&output->sink, report.text, report.length);

	free(report.text);
	return error;
}

bool output_needs_paths(const struct output *output)
{
	return !output->format->for_people;
}

bool output_needs_threads(const struct output *output)
{
	return output->view.per_thread;
}

bool output_shows_warnings(const struct output *output)
{
	FILE *stream = output->sink.stream;

	/* JSON on standard output goes to a program, and nobody would read its warnings. */
	return output->format->holds_warnings &&
	       (stream == stderr || (stream == stdout && output->format->for_people));
}

void output_close(struct output *output)
{
	if (!output)
		return;
	sink_close(&output->sink);
	profile_free(&output->previous);
	free(output);
}
