#include "report/text/sections.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/text/grid.h"
#include "report/text/histogram.h"
#include "report/text/slowest.h"
#include "report/view/figure.h"
#include "report/view/shorten.h"

#define NAMES_INDENT "   "

static void print_title(const struct page *page, const char *text)
{
	fputc('\n', page->out);
	page_styled(page, STYLE_DIM, text);
	fputc('\n', page->out);
}

static void print_function_title(const struct page *page, const char *what, const struct row *row)
{
	char *escaped = text_escape(what);
	char *start = shorten_middle(escaped, page_width(page) - LABEL_LEAST_WIDTH - 1);
	struct label label = row_label(row, page_width(page) - text_width(start) - 1, false);
	char *title = alloc_printf("%s %s", start, label.name);

	print_title(page, title);
	free(title);
	label_free(&label);
	free(start);
	free(escaped);
}

static char *describe_observed(const struct profile_function *function)
{
	return alloc_string(figure_percent(1 - function->estimate.unobserved).text);
}

static char *describe_counted(const struct profile_function *function)
{
	return alloc_string(figure_calls(function->tally.calls).text);
}

static char *describe_estimate(const struct profile_function *function)
{
	double calls = function->estimate.calls;

	return calls > 0 ? alloc_printf("≈%s", figure_rough(calls).text) : alloc_string("unknown");
}

static char *describe_range(const struct profile_function *function)
{
	const struct profile_estimate *estimate = &function->estimate;
	struct figure low = figure_rough(estimate->calls_low);

	if (estimate->calls_high > 0)
		return alloc_printf("%s to %s", low.text, figure_rough(estimate->calls_high).text);
	return estimate->calls_low > 0 ? alloc_printf("at least %s", low.text) : alloc_string("-");
}

static bool has_estimate(const struct row *row)
{
	return !row->thread && row->function->estimate.unobserved > 0;
}

void sections_estimates(const struct page *page, const struct rows *rows)
{
	static const struct {
		const char *title;
		char *(*describe)(const struct profile_function *function);
	} columns[] = {
		{ "observed", describe_observed },
		{ "counted", describe_counted },
		{ "estimated calls", describe_estimate },
		{ "range", describe_range },
	};
	struct grid grid = { 0 };
	bool has_any = false;

	for (size_t i = 0; i < rows->count; i++)
		has_any |= has_estimate(&rows->items[i]);
	if (!has_any)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		grid_start_figures(&grid, columns[i].title);
		for (const struct row *row = rows->items; row < rows->items + rows->count; row++) {
			char *text = has_estimate(row) ? columns[i].describe(row->function) : NULL;

			if (text)
				grid_add(&grid, text);
			free(text);
		}
	}

	size_t room = grid_room(&grid, page, LABEL_LEAST_WIDTH);

	grid_start_text(&grid, "function");
	for (size_t i = 0; i < rows->count; i++) {
		struct label label = row_label(&rows->items[i], room, false);

		if (has_estimate(&rows->items[i]))
			grid_add(&grid, label.name);
		label_free(&label);
	}
	print_title(page, "estimates, for probes that rested; above is only what they observed");
	grid_print(&grid, page);
}

bool sections_single_calls(const struct page *page, const struct profile *profile,
			   const struct rows *rows, const struct view_options *options)
{
	int event = options->histogram ? profile_find_measured(profile, options->histogram) : -1;
	char *title = event >= 0 ? alloc_printf("%s of one call of", options->histogram) : NULL;
	bool has_any = false;

	for (size_t i = 0; i < rows->count; i++) {
		const struct row *row = &rows->items[i];

		if (row->thread)
			continue;
		has_any |= title || row->function->slowest_count;
		if (title) {
			print_function_title(page, title, row);
			histogram_write(page, tally_stats(row->tally, event), options->histogram);
		}
		if (row->function->slowest_count) {
			print_function_title(page, "slowest calls of", row);
			slowest_write(page, profile, row->function, options->slowest);
			if (has_estimate(row))
				page_note(page,
					  "Slower calls may be missing: it was observed for %s of "
					  "the time.",
					  figure_percent(1 - row->function->estimate.unobserved)
						  .text);
		}
	}
	free(title);
	return has_any;
}

static const char *or_empty(const char *text)
{
	return text ? text : "";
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
static size_t start_module(const struct page *page, const char *module)
{
	char *escaped = text_escape(module ? basename(module) : "?");
	char *file = shorten_file(escaped, page_width(page) / 3);
	size_t column = strlen("  in :") + text_width(file);

	fprintf(page->out, "  in %s:", file);
	free(file);
	free(escaped);
	return column;
}

/* A name is never split over two lines, so that it can be copied. */
static size_t add_name(const struct page *page, const char *name, size_t column)
{
	char *escaped = text_escape(or_empty(name));
	char *fitted = shorten_name(escaped, page_width(page) / 2);
	size_t width = 1 + text_width(fitted);

	if (column + width + strlen(",") > page_width(page)) {
		fputs("\n" NAMES_INDENT, page->out);
		column = strlen(NAMES_INDENT);
	}
	fprintf(page->out, " %s", fitted);
	free(fitted);
	free(escaped);
	return column + width;
}

bool sections_skipped(const struct page *page, const struct profile *profile)
{
	if (!profile->skipped_count)
		return false;

	size_t *order = alloc_zeroed(profile->skipped_count, sizeof(*order)), column = 0;
	const struct profile_skipped *last = NULL;

	for (size_t i = 0; i < profile->skipped_count; i++)
		order[i] = i;
	qsort_r(order, profile->skipped_count, sizeof(*order), compare_skipped, profile->skipped);
	print_title(page, "hot, but left out");
	for (size_t i = 0; i < profile->skipped_count; i++) {
		const struct profile_skipped *skipped = &profile->skipped[order[i]];
		bool same_reason =
			last && strcmp(or_empty(last->reason), or_empty(skipped->reason)) == 0;
		bool same_line = same_reason &&
				 strcmp(or_empty(last->module), or_empty(skipped->module)) == 0;

		if (last)
			fputc(same_line ? ',' : '\n', page->out);
		if (!same_reason)
			page_note(page, "%s:", or_empty(skipped->reason));
		column = add_name(page, skipped->name,
				  same_line ? column + 1 : start_module(page, skipped->module));
		last = skipped;
	}
	fputc('\n', page->out);
	free(order);
	return true;
}
