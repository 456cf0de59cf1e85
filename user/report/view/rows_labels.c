/* The labels of rows: each fits its room, and no two are alike. */
#include "report/view/rows.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"

#define MODULE_WIDTH 14
#define FILE_WIDTH 24
#define PART_INDENT "  "
#define MARK_FOLDED " (folded?)"
/* What a name keeps, if it needs that much, beside what follows it. */
#define NAME_LEAST_WIDTH 10
#define SHORTENED_LEAST_WIDTH 4

/* A function's row, to be sorted by some text of it. */
struct keyed_row {
	char *key;
	struct row *row;
};

static const char *file_name(const char *path)
{
	return path ? basename(path) : "";
}

static char *decorate(const char *before, const char *path, size_t width, const char *after)
{
	char *fitted = shorten_file(file_name(path), width);
	char *text = *fitted ? alloc_printf("%s%s%s", before, fitted, after) : NULL;

	free(fitted);
	return text;
}

static int compare_keys(const void *left, const void *right)
{
	return strcmp(((const struct keyed_row *)left)->key,
		      ((const struct keyed_row *)right)->key);
}

/* Calls `resolve` with each set of two or more rows that have the same key, and frees the keys. */
static void resolve_repeats(struct keyed_row *keyed, size_t count,
			    void (*resolve)(const struct keyed_row *alike, size_t count))
{
	qsort(keyed, count, sizeof(*keyed), compare_keys);
	for (size_t first = 0, end; first < count; first = end) {
		end = first + 1;
		while (end < count && compare_keys(&keyed[first], &keyed[end]) == 0)
			end++;
		if (end - first > 1)
			resolve(keyed + first, end - first);
	}
	for (size_t i = 0; i < count; i++)
		free(keyed[i].key);
	free(keyed);
}

static void qualify(const struct keyed_row *alike, size_t count)
{
	const struct profile_function *first = alike[0].row->function;
	bool modules_differ = false, kinds_differ = false;

	for (size_t i = 1; i < count; i++) {
		const char *module = alike[i].row->function->module;

		modules_differ |= strcmp(file_name(module), file_name(first->module)) != 0;
		kinds_differ |= alike[i].row->function->is_region != first->is_region;
	}
	for (size_t i = 0; i < count; i++) {
		struct row *row = alike[i].row;

		row->qualified_by_file = !modules_differ && !kinds_differ;
		if (kinds_differ && row->function->is_region)
			row->qualifier = alloc_string(" (region)");
		else if (kinds_differ && !modules_differ)
			continue;
		else if (modules_differ)
			row->qualifier = decorate(" in ", row->function->module, MODULE_WIDTH, "");
		else
			row->qualifier = decorate(" [", row->function->file, MODULE_WIDTH, "]");
	}
}

void rows_qualify(struct rows *rows)
{
	struct keyed_row *keyed = alloc_zeroed(rows->count, sizeof(*keyed));

	for (size_t i = 0; i < rows->count; i++)
		keyed[i] = (struct keyed_row){ alloc_string(rows->items[i].name), &rows->items[i] };
	resolve_repeats(keyed, rows->count, qualify);
	for (size_t i = 0; i < rows->count; i++) {
		if (rows->items[i].function->is_span && !rows->items[i].qualifier)
			rows->items[i].qualifier = alloc_string(" (span)");
	}
}

static void ask_for_footnotes(const struct keyed_row *alike, size_t count)
{
	for (size_t i = 0; i < count; i++)
		alike[i].row->footnote = 1;
}

static void mark_relatives(const struct keyed_row *alike, size_t count)
{
	bool names_differ = false;

	for (size_t i = 1; i < count; i++)
		names_differ |= strcmp(alike[i].row->name, alike[0].row->name) != 0;
	for (size_t i = 0; i < count; i++)
		alike[i].row->has_relatives = names_differ;
}

void rows_fit_names(struct rows *rows, size_t width)
{
	struct keyed_row *keyed = alloc_zeroed(rows->count, sizeof(*keyed));
	char **names = alloc_zeroed(rows->count, sizeof(*names));
	size_t count = 0;

	for (struct row *row = rows->items; row < rows->items + rows->count; row++) {
		if (row->is_part)
			continue;
		names[count] = alloc_string(row->name);
		keyed[count++] = (struct keyed_row){ shorten_to_family(row->name), row };
	}
	shorten_names(names, count, width);
	for (size_t i = 0; i < count; i++) {
		free(keyed[i].row->fitted);
		keyed[i].row->fitted = names[i];
	}
	resolve_repeats(keyed, count, mark_relatives);
	free(names);
}

char *row_short_name(const struct row *row, size_t width)
{
	return row->fitted && text_width(row->fitted) <= width ? alloc_string(row->fitted)
							       : shorten_name(row->name, width);
}

void rows_tell_apart(struct rows *rows, size_t width)
{
	struct keyed_row *keyed = alloc_zeroed(rows->count, sizeof(*keyed));
	size_t count = 0, footnotes = 0;

	rows_fit_names(rows, width);
	for (size_t i = 0; i < rows->count; i++) {
		rows->items[i].label_width = width;

		struct row plain = rows->items[i];

		/* A key that is cut is given in full below. */
		if (plain.key && text_width(plain.name) + strlen(PART_INDENT) > width)
			rows->items[i].footnote = 1;
		if (plain.is_part && !plain.key)
			continue;
		plain.footnote = 0;

		struct label label = row_label(&plain, width, false);

		keyed[count++] = (struct keyed_row){
			alloc_printf("%p %s", plain.key ? (const void *)plain.function : NULL,
				     label.name),
			&rows->items[i]
		};
		label_free(&label);
	}
	resolve_repeats(keyed, count, ask_for_footnotes);
	for (size_t i = 0; i < rows->count; i++) {
		if (rows->items[i].footnote)
			rows->items[i].footnote = ++footnotes;
	}
}

static bool fits_without_cuts(const char *name, size_t width)
{
	char *text = shorten_brackets(name, width);
	bool fits = text_width(text) <= width;

	free(text);
	return fits;
}

static char *label_part(const struct row *row, size_t width)
{
	struct figure mark =
		row->footnote ? figure_printf(" #%zu", row->footnote) : (struct figure){ "" };
	size_t room = width - strlen(PART_INDENT) - strlen(mark.text);
	const char *gap = row->key && text_width(row->name) > room ? ".." : "";

	return alloc_printf(PART_INDENT "%.*s%s%s", (int)text_head(row->name, room - strlen(gap)),
			    row->name, gap, mark.text);
}

/* What its keys are takes the place of its file. */
static char *label_origin(const struct row *row)
{
	if (!row->function->keyed_by)
		return row->footnote || !row->qualified_by_file
			       ? decorate(" [", row->function->file, FILE_WIDTH, "]")
			       : NULL;

	char *expression = shorten_middle(row->function->keyed_by, FILE_WIDTH);
	char *text = alloc_printf(" by %s", expression);

	free(expression);
	return text;
}

struct label row_label(const struct row *row, size_t width, bool with_file)
{
	if (row->label_width)
		width = MIN(width, row->label_width);
	if (row->is_part)
		return (struct label){ .name = label_part(row, width) };

	struct label label = { 0 };
	char *suffix = row->footnote ? alloc_printf(" #%zu", row->footnote)
				     : alloc_string(or_empty(row->qualifier));
	size_t kept = MAX(MIN(text_width(row->name), NAME_LEAST_WIDTH), SHORTENED_LEAST_WIDTH);

	/* Rows that are then alike get footnotes. */
	if (!row->footnote && text_width(suffix) + kept > width)
		*suffix = '\0';
	if (row->function && row->function->folded_count &&
	    text_width(suffix) + strlen(MARK_FOLDED) + kept <= width) {
		char *marked = alloc_printf("%s (folded%s)", suffix,
					    row->function->may_be_alias ? "?" : "");

		free(suffix);
		suffix = marked;
	}

	size_t room = width - text_width(suffix);

	char *name = row_short_name(row, room);

	if (row->function && (with_file || row->label_width))
		label.file = label_origin(row);

	size_t beside_file = room - MIN(room, label.file ? text_width(label.file) : room);

	/* What is in its brackets gives way to the file, unless it tells the name from another. */
	if (beside_file && !row->has_relatives && fits_without_cuts(row->name, beside_file)) {
		free(name);
		name = shorten_name(row->name, beside_file);
	}
	if (!with_file || !beside_file || text_width(name) > beside_file) {
		free(label.file);
		label.file = NULL;
	}
	label.name = alloc_printf("%s%s", name, suffix);
	free(name);
	free(suffix);
	return label;
}

void label_free(struct label *label)
{
	free(label->name);
	free(label->file);
}

static void widen(struct label_widths *widths, const struct row *row)
{
	char *origin = row->is_part ? NULL : label_origin(row);
	size_t name = text_width(row->name) + text_width(or_empty(row->qualifier)) +
		      (row->is_part                  ? strlen(PART_INDENT)
		       : row->function->folded_count ? strlen(MARK_FOLDED)
						     : 0);

	widths->name = MAX(widths->name, name);
	widths->whole = MAX(widths->whole, name + text_width(or_empty(origin)));
	free(origin);
}

struct label_widths label_widths_of(const struct rows *rows)
{
	struct label_widths widths = { 0 };

	for (size_t i = 0; i < rows->count; i++)
		widen(&widths, &rows->items[i]);
	return widths;
}

struct label_widths label_widths_ahead(const struct profile *profile, bool per_thread)
{
	struct label_widths widths = { 0 };

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];
		struct row row = { .function = function,
				   .name = text_escape(or_empty(function->name)) };

		widen(&widths, &row);
		free(row.name);
		if (per_thread || function->keyed_by || function->conditions.count ||
		    function->is_span)
			return (struct label_widths){ SIZE_MAX, SIZE_MAX };
	}
	return widths;
}
