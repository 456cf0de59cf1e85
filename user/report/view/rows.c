#include "report/view/rows.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/text.h"
#include "profile/tree.h"
#include "report/view/shorten.h"

#define MODULE_WIDTH 14
#define FILE_WIDTH 24

/* A function's row, to be sorted by some text of it. */
struct keyed_row {
	char *key;
	struct row *row;
};

static bool is_active(const struct tally *tally)
{
	return tally->calls || tally->returned || tally->unwound || tally->open || tally->lost;
}

static uint64_t total_of(const struct tally *tally, int event)
{
	const struct stats *stats = tally_stats(tally, event);

	return stats ? stats->total : 0;
}

static int falling(uint64_t left, uint64_t right)
{
	return (left < right) - (left > right);
}

static int compare_rows(const void *left_row, const void *right_row)
{
	const struct row *left = left_row, *right = right_row;
	int order = falling(left->total, right->total);

	if (!order)
		order = falling(left->wall_ns, right->wall_ns);
	if (!order)
		order = falling(left->tally->calls, right->tally->calls);
	if (!order)
		order = strcmp(left->name, right->name);
	return order ? order : falling((uintptr_t)right->tally, (uintptr_t)left->tally);
}

static void sort_from(struct rows *rows, size_t first)
{
	if (rows->count > first)
		qsort(rows->items + first, rows->count - first, sizeof(*rows->items), compare_rows);
}

bool rows_show(const struct profile_function *function)
{
	return is_active(&function->tally) || function->estimate.calls > 0 ||
	       function->estimate.calls_low > 0;
}

static void add_row(struct rows *rows, const struct profile_function *function,
		    const struct profile_thread *thread, int sort_event, int wall_event)
{
	const struct tally *tally = thread ? &thread->tally : &function->tally;
	const char *name = thread ? thread->name : function->name;

	if (thread ? !is_active(tally) : !rows_show(function))
		return;
	*ARRAY_APPEND(rows->items, rows->count) = (struct row){
		.function = function,
		.thread = thread,
		.tally = tally,
		.name = text_escape(name ? name : ""),
		.total = sort_event == SORT_BY_CALLS ? tally->calls : total_of(tally, sort_event),
		.wall_ns = total_of(tally, wall_event),
	};
}

static const char *file_name(const char *path)
{
	return path ? basename(path) : "";
}

static char *decorate(const char *before, const char *path, size_t width, const char *after)
{
	char *escaped = text_escape(file_name(path));
	char *fitted = shorten_file(escaped, width);
	char *text = *fitted ? alloc_printf("%s%s%s", before, fitted, after) : NULL;

	free(escaped);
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

static void qualify_repeated_names(struct rows *rows)
{
	struct keyed_row *keyed = alloc_zeroed(rows->count, sizeof(*keyed));

	for (size_t i = 0; i < rows->count; i++)
		keyed[i] = (struct keyed_row){ alloc_string(rows->items[i].name), &rows->items[i] };
	resolve_repeats(keyed, rows->count, qualify);
}

void rows_build(const struct profile *profile, int sort_event, bool per_thread, struct rows *rows)
{
	int wall_event = profile_find_measured(profile, "wall-ns");
	struct rows functions = { 0 };

	for (size_t i = 0; i < profile->function_count; i++)
		add_row(&functions, &profile->functions[i], NULL, sort_event, wall_event);
	sort_from(&functions, 0);
	qualify_repeated_names(&functions);

	*rows = (struct rows){ .samples = tree_samples_of_functions(profile) };
	rows->sample_count = rows->samples ? tree_total(&profile->sampling.tree, 0) : 0;
	for (size_t i = 0; i < functions.count; i++) {
		const struct profile_function *function = functions.items[i].function;

		if (rows->samples && !function->is_region)
			functions.items[i].samples = &rows->samples[function - profile->functions];
		*ARRAY_APPEND(rows->items, rows->count) = functions.items[i];

		size_t first_thread = rows->count;

		for (size_t j = 0; per_thread && j < function->thread_count; j++)
			add_row(rows, function, &function->threads[j], sort_event, wall_event);
		sort_from(rows, first_thread);
	}
	free(functions.items);
}

void rows_free(struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++) {
		free(rows->items[i].name);
		free(rows->items[i].qualifier);
	}
	free(rows->items);
	free(rows->samples);
	*rows = (struct rows){ 0 };
}

static void ask_for_footnotes(const struct keyed_row *alike, size_t count)
{
	for (size_t i = 0; i < count; i++)
		alike[i].row->footnote = 1;
}

void rows_tell_apart(struct rows *rows, size_t width, bool with_file)
{
	struct keyed_row *keyed = alloc_zeroed(rows->count, sizeof(*keyed));
	size_t count = 0, footnotes = 0;

	for (size_t i = 0; i < rows->count; i++) {
		struct row plain = rows->items[i];

		if (plain.thread)
			continue;
		plain.footnote = 0;

		struct label label = row_label(&plain, width, with_file);

		keyed[count++] = (struct keyed_row){ label.name, &rows->items[i] };
		free(label.file);
	}
	resolve_repeats(keyed, count, ask_for_footnotes);
	for (size_t i = 0; i < rows->count; i++) {
		if (rows->items[i].footnote)
			rows->items[i].footnote = ++footnotes;
	}
}

static struct label thread_label(const struct row *row, size_t width)
{
	char *text =
		alloc_printf("  tid %d%s%s", row->thread->tid, *row->name ? " " : "", row->name);

	text[text_head(text, width)] = '\0';
	return (struct label){ .name = text };
}

static bool fits_without_cuts(const char *name, size_t width)
{
	char *text = shorten_brackets(name, width);
	bool fits = text_width(text) <= width;

	free(text);
	return fits;
}

struct label row_label(const struct row *row, size_t width, bool with_file)
{
	if (row->thread)
		return thread_label(row, width);

	struct label label = { 0 };
	char *suffix = row->footnote ? alloc_printf(" #%zu", row->footnote)
				     : alloc_string(row->qualifier ? row->qualifier : "");
	size_t room = width - text_width(suffix);

	if (with_file && (row->footnote || !row->qualified_by_file))
		label.file = decorate(" [", row->function->file, FILE_WIDTH, "]");

	size_t file_width = label.file ? text_width(label.file) : room;

	if (file_width < room && fits_without_cuts(row->name, room - file_width)) {
		room -= file_width;
	} else {
		free(label.file);
		label.file = NULL;
	}

	char *name = shorten_name(row->name, room);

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
