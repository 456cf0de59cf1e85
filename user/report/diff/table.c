#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/diff/diff.h"
#include "report/diff/words.h"
#include "report/text/grid.h"
#include "report/view/key_rows.h"
#include "report/view/view.h"

#define LEAST_NAME_WIDTH 16

/* Returns the width that they take. */
static size_t add_labels(struct grid *grid, const struct diff_row *rows, size_t count, size_t room)
{
	char **names = diff_names(rows, count, room);

	for (size_t i = 0; i < count; i++) {
		if (rows[i].change != rows[i].function) {
			char *key = diff_key(rows[i].change, room - GAP_WIDTH);

			free(names[i]);
			names[i] = alloc_printf("%*s%s", GAP_WIDTH, "", key);
			free(key);
		}
		grid_add_text(grid, i, "function", names[i]);
	}
	free(names);
	return grid->columns[grid->count - 1].width;
}

static void make_room_for_labels(struct grid *grid, const struct printer *printer,
				 const struct diff_row *rows, size_t count)
{
	static const enum diff_column yielding[] = { DIFF_DETAIL, DIFF_INTERVAL, DIFF_OLD,
						     DIFF_NEW };
	size_t least = add_labels(grid, rows, count, LEAST_NAME_WIDTH);

	grid_drop_last(grid);
	for (size_t i = 0; i < ARRAY_SIZE(yielding) && grid_room(grid, printer, 0) < least; i++)
		grid->columns[yielding[i]].is_below = true;
}

static void print_rows(const struct printer *printer, const struct comparison *comparison)
{
	size_t count, all = diff_count_all(comparison);
	struct diff_row *rows = diff_rows(comparison, KEYS_IN_A_TABLE, &count);
	struct grid grid = { 0 };

	for (size_t i = 0; i < count; i++) {
		for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++)
			grid_add(&grid, i, diff_heading(comparison, column),
				 diff_cell(comparison, rows[i].change, column));
	}
	if (count) {
		grid.columns[DIFF_VERDICT].is_text = true;
		make_room_for_labels(&grid, printer, rows, count);
		add_labels(&grid, rows, count, grid_room(&grid, printer, LEAST_NAME_WIDTH));
	}
	grid_print(&grid, printer);
	fputc('\n', printer->out);
	if (diff_unpaired(comparison))
		printer_note(printer, "added, removed: only one profile has it; the other may not "
				      "have measured it.");
	if (count < all)
		printer_note(printer, "--format json also lists %zu more %s%s.", all - count,
			     comparison->basis.is_sampled ? "function" : "key",
			     plural(all - count));
	free(rows);
}

void diff_table_write(FILE *out, const struct comparison *comparison, size_t width)
{
	const struct printer printer = { .out = out, .width = width };
	char *outcome = diff_outcome(comparison);
	struct text_buffer subject, summary;

	diff_print_subject(text_buffer_open(&subject), comparison, text_print);
	printer_note(&printer, "%s", text_buffer_close(&subject));
	fputc('\n', out);
	if (comparison->change_count)
		print_rows(&printer, comparison);
	for (size_t i = 0; i < comparison->warnings.count; i++)
		printer_note(&printer, "warning: %s", comparison->warnings.lines[i]);
	diff_print_summary(text_buffer_open(&summary), comparison);
	text_buffer_close(&summary);
	printer_note(&printer, "%.*s", (int)strcspn(summary.text, "\n"), summary.text);
	if (outcome)
		printer_note(&printer, "%s", outcome);
	free(subject.text);
	free(summary.text);
	free(outcome);
}
