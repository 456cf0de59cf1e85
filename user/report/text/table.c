/* Lays the columns out in blocks of TABLE_WIDTH, each with every row's label at its right. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/text/columns.h"
#include "report/text/footnotes.h"
#include "report/text/heading.h"
#include "report/text/outline.h"
#include "report/text/sections.h"
#include "report/view/rows.h"
#include "report/view/view.h"

/* After each column. Its first half is where FLAG_BRIEF goes. */
#define GAP_WIDTH 2

/* Consecutive groups of columns that are printed side by side. */
struct block {
	const struct column_group *groups;
	size_t count;
	size_t label_width;
	bool with_file;
};

struct table {
	struct page page;
	struct columns columns;
	struct rows rows;
	struct block *blocks;
	size_t block_count;
	struct flags_used flags;
};

static void repeat(FILE *out, char character, size_t count)
{
	while (count--)
		fputc(character, out);
}

static size_t cell_width(const struct cell *cell)
{
	return text_width(cell->figure.text) + cell->in_noise;
}

static size_t group_width(const struct column_group *group)
{
	size_t width = 0;

	for (size_t i = 0; i < group->count; i++)
		width += group->columns[i].width + GAP_WIDTH;
	return width;
}

static void size_group(struct table *table, struct column_group *group)
{
	for (size_t i = 0; i < group->count; i++) {
		struct column *column = &group->columns[i];
		/* The block of times has no room for flags but in the gap before a column. */
		bool flag_hangs = i > 0 && column->unit == UNIT_DURATION;

		column->width = text_width(column->title);
		for (size_t row = 0; row < table->rows.count; row++) {
			struct cell cell = column_row_cell(&table->columns, column, &table->rows,
							   &table->rows.items[row]);

			column->width = MAX(column->width,
					    cell_width(&cell) - (flag_hangs && cell.in_noise));
			table->flags.brief |= cell.brief;
			table->flags.in_noise |= cell.in_noise;
		}
	}

	size_t title_width = group->title ? text_width(group->title) + GAP_WIDTH : 0;

	if (group->count && title_width > group_width(group))
		group->columns[0].width += title_width - group_width(group);
}

static void lay_out(struct table *table)
{
	struct block *block = NULL;

	for (size_t i = 0; i < table->columns.count; i++) {
		struct column_group *group = &table->columns.groups[i];

		size_group(table, group);

		size_t width = group_width(group);

		if (group->starts_block ||
		    (block && block->label_width < width + LABEL_LEAST_WIDTH))
			block = NULL;
		if (!group->count)
			continue;
		if (!block) {
			block = ARRAY_APPEND(table->blocks, table->block_count);
			block->groups = group;
			block->label_width = TABLE_WIDTH;
			block->with_file = table->block_count == 1;
		}
		block->count = (size_t)(group - block->groups) + 1;
		block->label_width -= width;
	}
	for (size_t i = 0; i < table->block_count; i++)
		rows_tell_apart(&table->rows, table->blocks[i].label_width,
				table->blocks[i].with_file);
}

static void print_group_titles(const struct table *table, const struct block *block)
{
	struct text_buffer line;
	FILE *out = text_buffer_open(&line);
	size_t pending = 0;

	for (size_t i = 0; i < block->count; i++) {
		const struct column_group *group = &block->groups[i];

		if (!group->title || !group->count) {
			pending += group_width(group);
			continue;
		}

		size_t spare = group_width(group) - GAP_WIDTH - text_width(group->title);

		repeat(out, ' ', pending);
		fputs(group->title, out);
		if (spare) {
			fputc(' ', out);
			repeat(out, '-', spare - 1);
		}
		pending = GAP_WIDTH;
	}
	if (*text_buffer_close(&line)) {
		page_styled(&table->page, STYLE_DIM, line.text);
		fputc('\n', table->page.out);
	}
	free(line.text);
}

static void print_column_titles(const struct table *table, const struct block *block)
{
	struct text_buffer line;
	FILE *out = text_buffer_open(&line);

	for (size_t i = 0; i < block->count; i++) {
		for (size_t j = 0; j < block->groups[i].count; j++) {
			const struct column *column = &block->groups[i].columns[j];

			repeat(out, ' ', column->width - text_width(column->title));
			fputs(column->title, out);
			repeat(out, ' ', GAP_WIDTH);
		}
	}
	fputs("function", out);
	page_styled(&table->page, STYLE_BOLD, text_buffer_close(&line));
	fputc('\n', table->page.out);
	free(line.text);
}

/* `gap` is the spaces still due after the cell before. Returns those due after this one. */
static size_t print_cell(const struct table *table, const struct column *column,
			 const struct row *row, size_t gap)
{
	struct cell cell = column_row_cell(&table->columns, column, &table->rows, row);

	repeat(table->page.out, ' ', gap + column->width - cell_width(&cell));
	if (cell.in_noise)
		page_styled(&table->page, STYLE_FLAG, (char[]){ FLAG_NOISE, '\0' });
	fputs(cell.figure.text, table->page.out);
	if (cell.brief)
		page_styled(&table->page, STYLE_FLAG, (char[]){ FLAG_BRIEF, '\0' });
	return GAP_WIDTH - (size_t)cell.brief;
}

static void print_row(const struct table *table, const struct block *block, const struct row *row)
{
	struct label label = row_label(row, block->label_width, block->with_file);
	size_t gap = 0;

	for (size_t i = 0; i < block->count; i++) {
		for (size_t j = 0; j < block->groups[i].count; j++)
			gap = print_cell(table, &block->groups[i].columns[j], row, gap);
	}
	repeat(table->page.out, ' ', gap);
	if (row->thread)
		page_styled(&table->page, STYLE_DIM, label.name);
	else
		fputs(label.name, table->page.out);
	if (label.file)
		page_styled(&table->page, STYLE_DIM, label.file);
	fputc('\n', table->page.out);
	label_free(&label);
}

static void print_blocks(const struct table *table)
{
	for (size_t i = 0; i < table->block_count; i++) {
		fputc('\n', table->page.out);
		print_group_titles(table, &table->blocks[i]);
		print_column_titles(table, &table->blocks[i]);
		for (size_t row = 0; row < table->rows.count; row++)
			print_row(table, &table->blocks[i], &table->rows.items[row]);
	}
}

static void print_footnotes(const struct table *table, const struct profile *profile,
			    const struct view_options *options, bool needs_gap)
{
	struct text_buffer notes;
	struct page page = { text_buffer_open(&notes), TABLE_WIDTH, false };

	if (!options->uses_tree)
		footnotes_of_rows(&page, profile, &table->rows, table->flags,
				  profile->interval && options->continues);
	else if (options->shows_samples && profile->function_count && !table->rows.count)
		footnotes_of_uncalled(&page, profile);
	footnotes_of_run(&page, profile, options);
	if (*text_buffer_close(&notes))
		fprintf(table->page.out, "%s%s", needs_gap ? "\n" : "", notes.text);
	free(notes.text);
}

static int sort_event(const struct profile *profile, const struct columns *columns,
		      const char *event)
{
	if (!event)
		return columns->lead_event;
	return strcmp(event, "calls") == 0 ? SORT_BY_CALLS : profile_find_measured(profile, event);
}

void table_write(FILE *out, const struct profile *profile, const struct view_options *options)
{
	struct table table = { .page = { out, TABLE_WIDTH, options->colour } };

	columns_choose(profile, &table.columns);
	rows_build(profile, sort_event(profile, &table.columns, options->event),
		   options->per_thread, &table.rows);
	if (options->continues)
		fputc('\n', out);
	heading_write(&table.page, profile, options->continues);
	if (options->uses_tree) {
		fputc('\n', out);
		outline_write(&table.page, profile, options);
	} else if (table.rows.count) {
		lay_out(&table);
		print_blocks(&table);
		sections_estimates(&table.page, &table.rows);
	}

	bool has_section = !options->filters &&
			   sections_single_calls(&table.page, profile, &table.rows, options);

	if ((!options->uses_tree || !table.rows.count) &&
	    !(profile->interval && options->continues))
		has_section |= sections_skipped(&table.page, profile);
	print_footnotes(&table, profile, options, has_section || table.block_count);
	free(table.blocks);
	rows_free(&table.rows);
	columns_free(&table.columns);
}
