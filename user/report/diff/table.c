#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/diff/diff.h"
#include "report/diff/words.h"
#include "report/view/page.h"
#include "report/view/view.h"

#define GAP 2
#define LEAST_NAME_WIDTH 24

static void print_cell(FILE *out, const char *text, enum diff_column column, size_t width)
{
	int padding = (int)(width - text_width(text));

	if (column == DIFF_VERDICT)
		fprintf(out, "%s%*s", text, padding + GAP, "");
	else
		fprintf(out, "%*s%s%*s", padding, "", text, GAP, "");
}

static void print_rows(FILE *out, const struct comparison *comparison)
{
	size_t widths[DIFF_COLUMN_COUNT], used = 0;

	for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++) {
		widths[column] = strlen(diff_headings[column]);
		for (size_t i = 0; i < comparison->change_count; i++) {
			char *cell = diff_cell(comparison, &comparison->changes[i], column);

			widths[column] = MAX(widths[column], text_width(cell));
			free(cell);
		}
		used += widths[column] + GAP;
		print_cell(out, diff_headings[column], column, widths[column]);
	}
	fputs("function\n", out);
	for (size_t i = 0; i < comparison->change_count; i++) {
		const struct change *change = &comparison->changes[i];
		char *name =
			diff_name(change, TABLE_WIDTH - MIN(used, TABLE_WIDTH - LEAST_NAME_WIDTH));

		for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++) {
			char *cell = diff_cell(comparison, change, column);

			print_cell(out, cell, column, widths[column]);
			free(cell);
		}
		fprintf(out, "%s\n", name);
		free(name);
	}
	fputc('\n', out);
}

void diff_table_write(FILE *out, const struct comparison *comparison)
{
	const struct comparison_request *request = &comparison->request;
	const struct page page = { .out = out, .width = TABLE_WIDTH };
	char *summary = diff_summary(comparison), *outcome = diff_outcome(comparison);

	text_print(out, comparison->event);
	fputs(" per call", out);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		char *runs = diff_runs(request->profiles[side]);

		fputs(side == SIDE_OLD ? ", from " : " to ", out);
		text_print(out, request->names[side]);
		fprintf(out, " (%s)", runs);
		free(runs);
	}
	fputs("\n\n", out);
	if (comparison->change_count)
		print_rows(out, comparison);
	for (size_t i = 0; i < comparison->warnings.count; i++)
		page_note(&page, "warning: %s", comparison->warnings.lines[i]);
	fprintf(out, "%s\n", summary);
	if (outcome)
		fprintf(out, "%s\n", outcome);
	free(summary);
	free(outcome);
}
