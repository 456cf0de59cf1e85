/* Lays the columns out in blocks of TABLE_WIDTH, each with every row's label at its right. */
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/columns.h"
#include "report/footnotes.h"
#include "report/rows.h"
#include "report/shorten.h"
#include "report/view.h"

/* After each column. Its first half is where FLAG_BRIEF goes. */
#define GAP_WIDTH 2

#define STYLE_BOLD "1"
#define STYLE_DIM "2"
#define STYLE_FLAG "33"

/* Consecutive groups of columns that are printed side by side. */
struct block {
	const struct column_group *groups;
	size_t count;
	size_t label_width;
	bool with_file;
};

struct table {
	FILE *out;
	bool colour;
	struct columns columns;
	struct rows rows;
	struct block *blocks;
	size_t block_count;
	struct flags_used flags;
};

static void print_styled(const struct table *table, const char *style, const char *text)
{
	if (table->colour)
		fprintf(table->out, "\033[%sm%s\033[0m", style, text);
	else
		fputs(text, table->out);
}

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
			struct cell cell =
				column_cell(&table->columns, column, table->rows.items[row].tally);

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
		print_styled(table, STYLE_DIM, line.text);
		fputc('\n', table->out);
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
	print_styled(table, STYLE_BOLD, text_buffer_close(&line));
	fputc('\n', table->out);
	free(line.text);
}

/* `gap` is the spaces still due after the cell before. Returns those due after this one. */
static size_t print_cell(const struct table *table, const struct column *column,
			 const struct row *row, size_t gap)
{
	struct cell cell = column_cell(&table->columns, column, row->tally);

	repeat(table->out, ' ', gap + column->width - cell_width(&cell));
	if (cell.in_noise)
		print_styled(table, STYLE_FLAG, (char[]){ FLAG_NOISE, '\0' });
	fputs(cell.figure.text, table->out);
	if (cell.brief)
		print_styled(table, STYLE_FLAG, (char[]){ FLAG_BRIEF, '\0' });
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
	repeat(table->out, ' ', gap);
	if (row->thread)
		print_styled(table, STYLE_DIM, label.name);
	else
		fputs(label.name, table->out);
	if (label.file)
		print_styled(table, STYLE_DIM, label.file);
	fputc('\n', table->out);
	label_free(&label);
}

static char *describe_span(const struct profile *profile, const struct view_options *options)
{
	struct text_buffer span;
	FILE *out = text_buffer_open(&span);

	if (profile->pid > 0)
		fprintf(out, " (pid %d)", profile->pid);
	if (profile->interval)
		fprintf(out, ": interval from %.3fs to %.3fs",
			(double)profile->interval_start_ns / 1e9,
			(double)profile->elapsed_ns / 1e9);
	else
		fprintf(out, ": %s%s", options->continues ? "whole run, " : "",
			figure_duration((double)profile->elapsed_ns).text);
	if (profile->has_exit_status)
		fprintf(out, ", exit status %d", profile->exit_status);
	return text_buffer_close(&span);
}

static void print_heading(const struct table *table, const struct profile *profile,
			  const struct view_options *options)
{
	const size_t least_room = 8;
	char *span = describe_span(profile, options);
	size_t room = TABLE_WIDTH - MIN(strlen(span), TABLE_WIDTH - least_room);
	struct text_buffer command;

	fputs(profile->command_count ? "" : "profile", text_buffer_open(&command));
	for (size_t i = 0; i < profile->command_count; i++) {
		fputs(i ? " " : "", command.stream);
		text_print(command.stream, profile->command[i]);
	}

	char *fitted = shorten_middle(text_buffer_close(&command), room);

	span[text_head(span, TABLE_WIDTH - room)] = '\0';
	print_styled(table, STYLE_BOLD, fitted);
	fprintf(table->out, "%s\n", span);
	free(fitted);
	free(command.text);
	free(span);
}

static void print_footnotes(const struct table *table, const struct profile *profile,
			    const struct view_options *options)
{
	struct text_buffer notes;

	footnotes_write(text_buffer_open(&notes), profile, &table->rows, table->flags, options);
	if (*text_buffer_close(&notes))
		fprintf(table->out, "%s%s", table->rows.count ? "\n" : "", notes.text);
	free(notes.text);
}

void table_write(FILE *out, const struct profile *profile, const struct view_options *options)
{
	struct table table = { .out = out, .colour = options->colour };

	columns_choose(profile, &table.columns);
	rows_build(profile, table.columns.lead_event, options->per_thread, &table.rows);
	if (table.rows.count)
		lay_out(&table);
	if (options->continues)
		fputc('\n', out);
	print_heading(&table, profile, options);
	for (size_t i = 0; i < table.block_count; i++) {
		fputc('\n', out);
		print_group_titles(&table, &table.blocks[i]);
		print_column_titles(&table, &table.blocks[i]);
		for (size_t row = 0; row < table.rows.count; row++)
			print_row(&table, &table.blocks[i], &table.rows.items[row]);
	}
	print_footnotes(&table, profile, options);
	free(table.blocks);
	rows_free(&table.rows);
	columns_free(&table.columns);
}
