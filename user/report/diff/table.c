#include <stdlib.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/diff/diff.h"
#include "report/diff/words.h"
#include "report/text/grid.h"
#include "report/view/key_rows.h"
#include "report/view/view.h"

#define LEAST_NAME_WIDTH 24

static char *label_of(const struct diff_row *row, size_t room)
{
	if (row->change == row->function)
		return diff_name(row->function, room);

	char *key = diff_key(row->change, room - GAP_WIDTH);
	char *label = alloc_printf("%*s%s", GAP_WIDTH, "", key);

	free(key);
	return label;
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
	if (grid.count)
		grid.columns[DIFF_VERDICT].is_text = true;

	size_t room = grid_room(&grid, printer, LEAST_NAME_WIDTH);

	for (size_t i = 0; i < count; i++)
		grid_add_text(&grid, i, "function", label_of(&rows[i], room));
	/* Better a long line than one without its name. */
	grid_print(&grid, &(struct printer){ printer->out, grid_width(&grid), false });
	fputc('\n', printer->out);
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

	diff_print_subject(out, comparison, text_print);
	fputs("\n\n", out);
	if (comparison->change_count)
		print_rows(&printer, comparison);
	for (size_t i = 0; i < comparison->warnings.count; i++)
		printer_note(&printer, "warning: %s", comparison->warnings.lines[i]);
	diff_print_summary(out, comparison);
	if (outcome)
		fprintf(out, "%s\n", outcome);
	free(outcome);
}
