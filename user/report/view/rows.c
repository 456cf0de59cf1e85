#include "report/view/rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "profile/tree_transform.h"
#include "report/view/frames.h"
#include "report/view/keys.h"

#define MODULE_WIDTH 14
#define FILE_WIDTH 24
#define PART_INDENT "  "

/* A function's row, to be sorted by some text of it. */
struct keyed_row {
	char *key;
	struct row *row;
};

bool rows_show_tally(const struct tally *tally)
{
	return tally->calls || tally->returned || tally->unwound || tally->open || tally->lost;
}

static int falling(uint64_t left, uint64_t right)
{
	return (left < right) - (left > right);
}

static const char *own_name(const struct row *row)
{
	return !row->thread ? row->name : or_empty(row->thread->name);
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
		order = strcmp(own_name(left), own_name(right));
	return order ? order : falling((uintptr_t)right->tally, (uintptr_t)left->tally);
}

static void sort_from(struct rows *rows, size_t first)
{
	if (rows->count > first)
		qsort(rows->items + first, rows->count - first, sizeof(*rows->items), compare_rows);
}

bool rows_show(const struct profile_function *function)
{
	return rows_show_tally(&function->tally) || function->tally.missing_probes ||
	       function->filtered || function->estimate.calls > 0 ||
	       function->estimate.calls_low > 0;
}

static struct row *add_row(struct rows *rows, size_t index, const struct profile_frame *frame)
{
	struct row *row = ARRAY_APPEND(rows->items, rows->count);

	row->index = index;
	row->name = text_escape(or_empty(frame->name));
	row->id = alloc_printf("%" PRIx64 " %s\n%s", frame->vaddr, row->name,
			       or_empty(frame->module));
	row->cells = alloc_zeroed(rows->columns.count, sizeof(*row->cells));
	return row;
}

static void fill_row(const struct columns *columns, const struct profile_function *function,
		     const struct tally *tally, int sort_event, struct row *row)
{
	row->function = function;
	row->tally = tally;
	row->total = tally_cost(row->tally, sort_event);
	row->wall_ns = tally_cost(row->tally, columns->wall_event);
	for (size_t i = 0; i < columns->count; i++) {
		row->cells[i] = column_cell(columns, &columns->items[i], row->tally);
		if (columns->items[i].kind == COLUMN_OBSERVED)
			row->cells[i].value = 1 - function->estimate.unobserved;
	}
}

struct row *rows_add_part(struct rows *rows, const struct profile_function *function,
			  const struct tally *tally, const char *name)
{
	char *owner = alloc_printf("%s\n%s", or_empty(function->name), or_empty(function->module));
	struct row *row =
		add_row(rows, 0,
			&(struct profile_frame){
				.name = (char *)name, .module = owner, .vaddr = function->vaddr });

	fill_row(&rows->columns, function, tally, rows->columns.lead_event, row);
	row->is_part = true;
	free(owner);
	return row;
}

static void add_threads(struct rows *rows, const struct profile_function *function, int sort_event)
{
	size_t first = rows->count;

	for (size_t i = 0; i < function->thread_count; i++) {
		const struct profile_thread *thread = &function->threads[i];

		if (!rows_show_tally(&thread->tally))
			continue;

		const char *own = or_empty(thread->name);
		char *name = alloc_printf("tid %d%s%s", thread->tid, *own ? " " : "", own);
		struct row *row = rows_add_part(rows, function, &thread->tally, name);

		row->thread = thread;
		row->total = tally_cost(row->tally, sort_event);
		free(name);
	}
	sort_from(rows, first);
}

static void fill_samples(struct rows *rows, const struct profile *profile)
{
	struct flat_row *samples = tree_samples_of_functions(profile);
	double whole = samples ? (double)tree_total(&profile->sampling.tree, 0) : 0;

	for (size_t i = 0; samples && whole > 0 && i < rows->columns.count; i++) {
		enum column_kind kind = rows->columns.items[i].kind;

		for (size_t j = 0; kind >= COLUMN_OWN_SAMPLES && j < rows->count; j++) {
			const struct flat_row *own = &samples[rows->items[j].index];

			if (!rows->items[j].function->is_region &&
			    !rows->items[j].function->is_span)
				rows->items[j].cells[i].value =
					(double)(kind == COLUMN_OWN_SAMPLES ? own->self
									    : own->total) /
					whole;
		}
	}
	free(samples);
}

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

static void qualify_repeated_names(struct rows *rows)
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

int rows_sort_event(const struct profile *profile, const struct columns *columns, const char *event)
{
	if (!event)
		return columns->lead_event;
	return strcmp(event, "calls") == 0 ? SORT_BY_CALLS : profile_find_measured(profile, event);
}

void rows_build(const struct profile *profile, const char *event, bool per_thread,
		struct rows *rows)
{
	struct rows functions = { 0 };

	columns_choose(profile, &functions.columns);

	int sort_event = rows_sort_event(profile, &functions.columns, event);

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];
		const struct profile_frame frame = { .name = function->name,
						     .module = function->module,
						     .vaddr = function->vaddr };

		if (rows_show(function))
			fill_row(&functions.columns, function, &function->tally, sort_event,
				 add_row(&functions, i, &frame));
	}
	fill_samples(&functions, profile);
	sort_from(&functions, 0);
	qualify_repeated_names(&functions);
	*rows = (struct rows){ .columns = functions.columns };
	for (size_t i = 0; i < functions.count; i++) {
		*ARRAY_APPEND(rows->items, rows->count) = functions.items[i];
		if (per_thread)
			add_threads(rows, functions.items[i].function, sort_event);
	}
	free(functions.items);
}

void rows_of_threads(const struct profile *profile, const struct profile_function *function,
		     struct rows *rows)
{
	*rows = (struct rows){ 0 };
	columns_choose(profile, &rows->columns);
	add_threads(rows, function, rows->columns.lead_event);
}

static void qualify_frame(const struct profile_frame *frame, struct row *row)
{
	bool has_module = frame->module && strcmp(frame_module_name(frame), row->name) != 0;
	char *place = frame_place(frame), *id = row->id;
	char *text = alloc_printf("%s%s%s%s%s", frame->is_inlined ? MARK_INLINED : "",
				  place ? " at " : "", or_empty(place), has_module ? " in " : "",
				  has_module ? frame_module_name(frame) : "");

	row->qualifier = text_escape(text);
	row->id = alloc_printf("%s\n%s", id, text);
	free(id);
	free(text);
	free(place);
}

void rows_of_tree(const struct profile_tree *tree, size_t metric, struct rows *rows)
{
	const char *event = tree->metrics[metric];
	enum column_unit unit = event_is_time(event) ? UNIT_DURATION : UNIT_COUNT;
	struct flat_row *flat = tree_flatten(tree, metric);
	double whole = (double)tree_total(tree, metric);

	*rows = (struct rows){ 0 };
	columns_add(&rows->columns, "in the function", "self", UNIT_SHARE)->starts_group = true;
	columns_add(&rows->columns, "in the function", event, unit);
	columns_add(&rows->columns, "with callees", "total", UNIT_SHARE)->starts_group = true;
	columns_add(&rows->columns, "with callees", event, unit);
	for (size_t i = 0; i < tree->frame_count; i++) {
		if (!flat[i].total)
			continue;

		const struct profile_frame *frame = &tree->frames[i];
		struct row *row = add_row(rows, i, frame);

		qualify_frame(frame, row);
		row->cells[0].value = (double)flat[i].self / whole;
		row->cells[1].value = (double)flat[i].self;
		row->cells[2].value = (double)flat[i].total / whole;
		row->cells[3].value = (double)flat[i].total;
	}
	free(flat);
}

void row_free(struct row *row)
{
	free(row->name);
	free(row->qualifier);
	free(row->id);
	free(row->cells);
}

void rows_free(struct rows *rows)
{
	for (size_t i = 0; i < rows->count; i++)
		row_free(&rows->items[i]);
	free(rows->items);
	columns_free(&rows->columns);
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

		/* A key that the widest labels cut is given in full below. */
		if (plain.key && with_file && text_width(plain.name) + strlen(PART_INDENT) > width)
			rows->items[i].footnote = 1;
		if (plain.is_part && !plain.key)
			continue;
		plain.footnote = 0;

		struct label label = row_label(&plain, width, with_file);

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
	if (row->is_part)
		return (struct label){ .name = label_part(row, width) };

	struct label label = { 0 };
	char *suffix = row->footnote ? alloc_printf(" #%zu", row->footnote)
				     : alloc_string(or_empty(row->qualifier));

	if (row->function && row->function->folded_count &&
	    text_width(suffix) + strlen(" (folded?)") + LABEL_LEAST_WIDTH / 2 <= width) {
		char *marked = alloc_printf("%s (folded%s)", suffix,
					    row->function->may_be_alias ? "?" : "");

		free(suffix);
		suffix = marked;
	}

	size_t room = width - text_width(suffix);

	if (with_file && row->function)
		label.file = label_origin(row);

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
