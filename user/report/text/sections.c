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

static void print_title(const struct printer *printer, const char *text)
{
	fputc('\n', printer->out);
	printer_hanging(printer, STYLE_DIM, "", text);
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
		print_title(printer, "estimated calls of throttled functions, in the whole time");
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
