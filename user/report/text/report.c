#include "report/text/report.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/text/annotation.h"
#include "report/text/footnotes.h"
#include "report/text/outline.h"
#include "report/text/sections.h"
#include "report/text/table.h"
#include "report/view/key_rows.h"

#define MOST_PIDS 4
#define TARGET_LEAST_WIDTH 8

static void describe_pids(FILE *out, const struct profile *profile, size_t width)
{
	if (profile->pid_count < 2) {
		if (profile->pid > 0)
			fprintf(out, " (pid %d)", profile->pid);
		return;
	}
	if (width < USUAL_WIDTH) {
		fprintf(out, " (%zu processes)", profile->pid_count);
		return;
	}
	for (size_t i = 0; i < MIN(profile->pid_count, MOST_PIDS); i++)
		fprintf(out, "%s%d", i ? ", " : " (pids ", profile->pids[i]);
	if (profile->pid_count > MOST_PIDS)
		fprintf(out, " and %zu more", profile->pid_count - MOST_PIDS);
	fputc(')', out);
}

static char *describe_span(const struct profile *profile, bool continues, size_t width)
{
	struct text_buffer span;
	FILE *out = text_buffer_open(&span);

	if (!profile->cgroup)
		describe_pids(out, profile, width);
	if (profile->interval)
		fprintf(out, ": interval from %.3fs to %.3fs",
			(double)profile->interval_start_ns / 1e9,
			(double)profile->elapsed_ns / 1e9);
	else
		fprintf(out, ": %s%s", continues ? "whole run, " : "",
			figure_duration((double)profile->elapsed_ns).text);
	if (profile->has_exit_status)
		fprintf(out, ", exit status %d", profile->exit_status);
	return text_buffer_close(&span);
}

static void print_heading(const struct printer *printer, const struct profile *profile,
			  bool continues)
{
	bool is_machine = profile->sampling.event && profile->pid <= 0;
	char *span = describe_span(profile, continues, printer->width);
	char *name = view_target(profile, is_machine ? "all processes" : "profile");
	char *target = alloc_printf("%s%s", profile->cgroup ? "cgroup " : "", name);
	size_t span_width = MIN(strlen(span), printer->width - TARGET_LEAST_WIDTH);
	char *fitted = shorten_middle(target, printer->width - span_width);

	fputs(continues ? "\n" : "", printer->out);
	printer_styled(printer, STYLE_BOLD, fitted);
	fprintf(printer->out, "%.*s\n", (int)text_head(span, span_width), span);
	free(fitted);
	free(target);
	free(name);
	free(span);
}

static void print_footnotes(FILE *out, const struct profile *profile, const struct rows *rows,
			    const struct view_options *options, bool needs_gap)
{
	struct text_buffer notes;
	const struct printer printer = { text_buffer_open(&notes), options->width, false };
	bool repeats = profile->interval && options->continues;

	if (!options->uses_tree && rows->count && !repeats)
		table_explain(&printer, rows, false);
	if (!options->uses_tree)
		footnotes_of_rows(&printer, rows, false, repeats);
	footnotes_of_run(&printer, profile, options);
	if (*text_buffer_close(&notes))
		fprintf(out, "%s%s", needs_gap ? "\n" : "", notes.text);
	free(notes.text);
}

void table_write(FILE *out, const struct profile *profile, const struct view_options *options)
{
	const struct printer printer = { out, options->width, options->colour };
	struct outline outline = { 0 };
	struct rows rows;

	rows_build(profile, options, &rows);
	if (!options->uses_tree)
		key_rows_add(profile, options->event, KEYS_IN_A_TABLE, &rows);
	else if (!options->annotations)
		outline_build(profile, options, &outline);

	bool needs_gap = !options->uses_tree && rows.count;

	print_heading(&printer, profile, options->continues);
	if (options->uses_tree) {
		fputc('\n', out);
		if (options->annotations)
			annotations_print(&printer, options);
		else
			outline_print(&printer, &outline);
	} else if (rows.count) {
		table_print(&printer, &rows, options->per_thread);
		sections_estimates(&printer, &rows);
	}
	if (!options->filters)
		needs_gap |= sections_single_calls(&printer, profile, &rows, options);
	print_footnotes(out, profile, &rows, options, needs_gap);
	outline_free(&outline);
	rows_free(&rows);
}
