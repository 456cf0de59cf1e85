#include "report/text/sections.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/text/grid.h"
#include "report/text/histogram.h"
#include "report/text/slowest.h"
#include "report/view/caveats.h"

#define NAMES_INDENT "   "

static void print_title(const struct printer *printer, const char *text)
{
	fputc('\n', printer->out);
	printer_line(printer, STYLE_DIM, text);
}

static void print_function_title(const struct printer *printer, const char *what,
				 const struct row *row)
{
	char *start = shorten_middle(what, printer_width(printer) - LABEL_LEAST_WIDTH - 1);
	struct label label = row_label(row, printer_width(printer) - text_width(start) - 1, false);
	char *title = alloc_printf("%s %s", start, label.name);

	print_title(printer, title);
	free(title);
	label_free(&label);
	free(start);
}

static bool has_estimate(const struct row *row)
{
	return !row->is_part && row->function->estimate.unobserved > 0;
}

void sections_estimates(const struct printer *printer, const struct rows *rows)
{
	struct grid grid = { 0 };

	for (size_t i = 0, line = 0; i < rows->count; i++) {
		const struct profile_estimate *estimate = &rows->items[i].function->estimate;

		if (!has_estimate(&rows->items[i]))
			continue;
		grid_add(&grid, line, "observed", figure_percent(1 - estimate->unobserved));
		grid_add(&grid, line, "counted", figure_calls(rows->items[i].tally->calls));
		grid_add(&grid, line, "estimated calls", estimate_calls_figure(estimate));
		grid_add(&grid, line++, "range", estimate_range_figure(estimate));
	}

	size_t room = grid_room(&grid, printer, LABEL_LEAST_WIDTH);

	for (size_t i = 0, line = 0; i < rows->count; i++) {
		if (has_estimate(&rows->items[i]))
			grid_add_text(&grid, line++, "function",
				      row_label(&rows->items[i], room, false).name);
	}
	if (grid.count)
		print_title(printer,
			    "estimates, for throttled probes; above is only what they observed");
	grid_print(&grid, printer);
}

/* Of the keys that have a row under the function at `index`. */
static void print_key_histograms(const struct printer *printer, const struct rows *rows,
				 size_t index, int event, const char *event_name)
{
	for (const struct row *row = &rows->items[index + 1];
	     row < rows->items + rows->count && row->is_part; row++) {
		if (!row->key)
			continue;

		struct label label =
			row_label(row, printer_width(printer) - LABEL_LEAST_WIDTH, false);
		char *title = alloc_printf("with the key %s", label.name + strspn(label.name, " "));

		print_title(printer, title);
		histogram_write(printer, tally_stats(row->tally, event), event_name);
		free(title);
		label_free(&label);
	}
}

bool sections_single_calls(const struct printer *printer, const struct profile *profile,
			   const struct rows *rows, const struct view_options *options)
{
	int event = options->histogram ? profile_find_measured(profile, options->histogram) : -1;
	char *title = event >= 0 ? alloc_printf("%s of one call of", options->histogram) : NULL;
	bool has_any = false;

	for (size_t i = 0; i < rows->count; i++) {
		const struct row *row = &rows->items[i];

		if (row->is_part)
			continue;
		has_any |= title || row->function->slowest_count;
		if (title) {
			print_function_title(printer, title, row);
			histogram_write(printer, tally_stats(row->tally, event),
					options->histogram);
			print_key_histograms(printer, rows, i, event, options->histogram);
		}
		if (row->function->slowest_count) {
			print_function_title(printer, "slowest calls of", row);
			slowest_write(printer, profile, row->function, options->slowest);
			if (has_estimate(row))
				printer_note(
					printer,
					"Slower calls may be missing: it was observed for %s of "
					"the time.",
					figure_percent(1 - row->function->estimate.unobserved)
						.text);
		}
	}
	free(title);
	return has_any;
}

static int compare_skipped(const void *left_item, const void *right_item, void *list)
{
	size_t a = *(const size_t *)left_item, b = *(const size_t *)right_item;
	const struct profile_skipped *skipped = list;
	int order = strcmp(or_empty(skipped[a].reason), or_empty(skipped[b].reason));

	if (!order)
		order = strcmp(or_empty(skipped[a].module), or_empty(skipped[b].module));
	return order ? order : (a > b) - (a < b);
}

/* Each of these two returns the column at which it leaves the line. */
static size_t start_module(const struct printer *printer, const char *module)
{
	char *file = shorten_file(module ? basename(module) : "?", printer_width(printer) / 3);
	size_t column = strlen("  in :") + text_width(file);

	fprintf(printer->out, "  in %s:", file);
	free(file);
	return column;
}

/* A name is never split over two lines, so that it can be copied. */
static size_t add_name(const struct printer *printer, const char *name, size_t column)
{
	char *fitted = shorten_name(or_empty(name), printer_width(printer) / 2);
	size_t width = 1 + text_width(fitted);

	if (column + width + strlen(",") > printer_width(printer)) {
		fputs("\n" NAMES_INDENT, printer->out);
		column = strlen(NAMES_INDENT);
	}
	fprintf(printer->out, " %s", fitted);
	free(fitted);
	return column + width;
}

bool sections_skipped(const struct printer *printer, const struct profile *profile)
{
	if (!profile->skipped_count)
		return false;

	size_t *order = alloc_zeroed(profile->skipped_count, sizeof(*order)), column = 0;
	const struct profile_skipped *last = NULL;

	for (size_t i = 0; i < profile->skipped_count; i++)
		order[i] = i;
	qsort_r(order, profile->skipped_count, sizeof(*order), compare_skipped, profile->skipped);
	print_title(printer, "hot, but left out");
	for (size_t i = 0; i < profile->skipped_count; i++) {
		const struct profile_skipped *skipped = &profile->skipped[order[i]];
		bool same_reason =
			last && strcmp(or_empty(last->reason), or_empty(skipped->reason)) == 0;
		bool same_line = same_reason &&
				 strcmp(or_empty(last->module), or_empty(skipped->module)) == 0;

		if (last)
			fputc(same_line ? ',' : '\n', printer->out);
		if (!same_reason)
			printer_note(printer, "%s:", or_empty(skipped->reason));
		column = add_name(printer, skipped->name,
				  same_line ? column + 1 : start_module(printer, skipped->module));
		last = skipped;
	}
	fputc('\n', printer->out);
	free(order);
	return true;
}
