#include "report/export/csv_columns.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/number.h"
#include "core/text.h"

struct csv_column {
	const struct field *field;
	size_t table, offset; /* which of a line's structs holds the field's owner, and where */
	/* For a field that is BY_EVENT: the event, and the row of its struct. */
	size_t event;
	const struct field *figure;
};

static void add_column(struct csv *csv, struct csv_column column)
{
	/* Where two tables share a third, its columns come from the first one's struct. */
	for (size_t i = 0; i < csv->column_count; i++) {
		if (csv->columns[i].field == column.field)
			return;
	}
	if (!column.field->fields)
		*ARRAY_APPEND(csv->columns, csv->column_count) = column;
	for (; column.field->fields && column.event < csv->profile->event_count; column.event++) {
		for (column.figure = column.field->fields; column.figure->type; column.figure++) {
			if (column.figure->column)
				*ARRAY_APPEND(csv->columns, csv->column_count) = column;
		}
	}
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the tables, which hold no cycle */
static void add_columns(struct csv *csv, const struct field *fields, size_t table, size_t offset)
{
	for (const struct field *field = fields; field->type; field++) {
		if (field->column)
			add_column(csv, (struct csv_column){ field, table, .offset = offset });
		else if (field->fields && field->shape == SHAPE_SINGLE)
			add_columns(csv, field->fields, table, offset + field->offset);
	}
}

static int compare_columns(const void *left, const void *right)
{
	const struct csv_column *a = left, *b = right;

	if (a->field != b->field)
		return a->field->column - b->field->column;
	return a->event != b->event ? (int)a->event - (int)b->event
				    : a->figure->column - b->figure->column;
}

struct csv csv_open(FILE *out, const struct profile *profile, const struct field *const *tables)
{
	struct csv csv = { .out = out, .profile = profile };

	for (size_t i = 0; tables[i]; i++)
		add_columns(&csv, tables[i], i, 0);
	if (csv.columns)
		qsort(csv.columns, csv.column_count, sizeof(*csv.columns), compare_columns);
	return csv;
}

void csv_drop_columns(struct csv *csv, int first)
{
	while (csv->column_count && csv->columns[csv->column_count - 1].field->column >= first)
		csv->column_count--;
}

void csv_write_text(FILE *out, const char *raw)
{
	char *text = text_escape(raw ? raw : "");
	char first = text[strspn(text, " ")];
	/* Spreadsheets in some locales split at semicolons. */
	const char *quote = strpbrk(text, "\",;") ? "\"" : "";

	fputs(quote, out);
	/* A spreadsheet would run such a field as a formula, quoted or not. */
	if (first && strchr("=+-@", first) && !number_is_integer(text))
		fputc('\'', out);
	for (const char *at = text; *at; at++) {
		if (*at == '"')
			fputc('"', out);
		fputc(*at, out);
	}
	fputs(quote, out);
	free(text);
}

void csv_write_title(FILE *out, const char *event, const char *figure)
{
	char *title = alloc_printf("%s.%s", event, figure);

	fputc(',', out);
	csv_write_text(out, title);
	free(title);
}

void csv_write_titles(const struct csv *csv)
{
	for (size_t i = 0; i < csv->column_count; i++) {
		const struct csv_column *column = &csv->columns[i];
		const struct field *field = column->figure ? column->figure : column->field;
		const char *title = field->title ? field->title : field->name;

		if (column->figure)
			csv_write_title(csv->out, csv->profile->events[column->event].name, title);
		else
			fprintf(csv->out, "%s%s", i ? "," : "", title);
	}
}

static void write_field(FILE *out, const struct field *field, const void *owner)
{
	union field_value computed;
	const void *item = field_item(field, owner, 0);
	const void *value = field_value(field, owner, item, &computed);

	/* JSON leaves such a zero out only to be short. */
	if (field->flags & OPTIONAL && !field->set_type && !field->compute)
		value = item;
	if (!value)
		return;
	if (field->type == FIELD_TEXT) {
		csv_write_text(out, *(char *const *)value);
	} else if (field->type == FIELD_DOUBLE) {
		double amount = *(const double *)value;

		number_print_double(out,
				    field->flags & COMPLEMENT ? 1 - amount : number_round(amount));
	} else if (field->type == FIELD_BOOL) {
		fputs(*(const bool *)value ? "true" : "false", out);
	} else if (field->flags & HEXADECIMAL) {
		fprintf(out, "0x%" PRIx64, *(const uint64_t *)value);
	} else if (field->type != FIELD_INT || *(const int *)value > 0) {
		number_print_u128(out, field_load(field->type, value));
	}
}

void csv_write_fields(const struct csv *csv, const void *const *structs)
{
	for (size_t i = 0; i < csv->column_count; i++) {
		const struct csv_column *column = &csv->columns[i];

		if (i)
			fputc(',', csv->out);
		if (!structs[column->table])
			continue;

		const void *owner = (const char *)structs[column->table] + column->offset;

		if (!column->figure)
			write_field(csv->out, column->field, owner);
		else if (field_has_event(column->field, &csv->profile->events[column->event]))
			write_field(csv->out, column->figure,
				    field_item(column->field, owner, column->event));
	}
}
