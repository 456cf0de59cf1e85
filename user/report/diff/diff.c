#include "report/diff/diff.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/text.h"
#include "report/diff/words.h"
#include "report/format.h"
#include "report/sink.h"

/* The first is the default. */
static const struct diff_format {
	const char *name, *extension;
	void (*write)(FILE *out, const struct comparison *comparison);
} formats[] = {
	{ "table", ".txt", diff_table_write },
	{ "markdown", ".md", diff_markdown_write },
	{ "json", ".json", diff_json_write },
};

static const struct diff_format *choose_format(const struct output_options *options)
{
	const char *extension = options->path ? strrchr(options->path, '.') : NULL;

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		if (options->format ? strcmp(options->format, formats[i].name) == 0
				    : extension && strcasecmp(extension, formats[i].extension) == 0)
			return &formats[i];
	}
	return options->format ? NULL : &formats[0];
}

static void log_outcome(const struct comparison *comparison)
{
	for (size_t i = 0; i < comparison->warnings.count; i++)
		log_warning("%s", comparison->warnings.lines[i]);
	if (comparison->gate == GATE_FAILED ||
	    (comparison->gate == GATE_PASSED && diff_unpaired(comparison))) {
		char *outcome = diff_outcome(comparison);

		log_note("%s", outcome);
		free(outcome);
	}
}

static int write_as(const struct diff_format *format, const struct comparison *comparison,
		    struct sink *sink)
{
	struct text_buffer report;

	format->write(text_buffer_open(&report), comparison);
	text_buffer_close(&report);
	return sink_write(sink, report.text, report.length, FILE_IS_LAST);
}

int diff_report(const struct output_options *options, const struct comparison *comparison)
{
	const struct diff_format *format = choose_format(options);
	const struct sink_options place = { .path = options->path, .fallback = options->fallback };
	struct sink sink;

	if (!format)
		return log_error(EINVAL,
				 "unknown format '%s'; choose one of: table, markdown, json",
				 options->format);
	if (!options->format && format == &formats[0] && format_is_foreign(options->path))
		return format_refuse_path(options->path, "markdown (.md), json (.json)");

	int error = sink_open(&place, &sink);

	if (!error)
		error = write_as(format, comparison, &sink);
	if (!error && (!sink.stream || format->write != diff_table_write))
		log_outcome(comparison);
	/* `| head` has had all of a table that it wants. */
	bool is_unwanted = error == -EPIPE && format == &formats[0];

	while (!is_unwanted && sink.has_failed && sink_fall_back(&sink))
		write_as(&formats[0], comparison, &sink);
	sink_close(&sink);
	return error;
}
