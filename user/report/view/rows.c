#include "report/view/rows.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/text.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "profile/tree_transform.h"
#include "report/view/column_choice.h"
#include "report/view/frames.h"
#include "report/view/keys.h"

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
		     const struct tally *tally, struct row *row)
{
	row->function = function;
	row->tally = tally;
	row->total = tally_cost(row->tally, rows_sort_event(columns));
	row->wall_ns = tally_cost(row->tally, columns->wall_event);
	for (size_t i = 0; i < columns->count; i++)
		row->cells[i] = column_cell(columns, &columns->items[i], function, tally);
}

struct row *rows_add_part(struct rows *rows, const struct profile_function *function,
			  const struct tally *tally, const char *name)
{
	char *owner = alloc_printf("%s\n%s", or_empty(function->name), or_empty(function->module));
	struct row *row =
		add_row(rows, 0,
			&(struct profile_frame){
				.name = (char *)name, .module = owner, .vaddr = function->vaddr });

	fill_row(&rows->columns, function, tally, row);
	row->is_part = true;
	free(owner);
	return row;
}

void rows_add_threads(struct rows *rows, const struct profile_function *function)
{
	size_t first = rows->count;

	for (size_t i = 0; i < function->thread_count; i++) {
		const struct profile_thread *thread = &function->threads[i];

		if (!rows_show_tally(&thread->tally))
			continue;

		const char *own = or_empty(thread->name);
		char *name = alloc_printf("tid %d%s%s", thread->tid, *own ? " " : "", own);

		rows_add_part(rows, function, &thread->tally, name)->thread = thread;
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

int rows_sort_event(const struct columns *columns)
{
	const struct column *sorted = &columns->items[columns->sorted];

	return sorted->kind == COLUMN_CALLS ? SORT_BY_CALLS : sorted->event;
}

void rows_start(const struct profile *profile, const struct view_options *options,
		struct rows *rows)
{
	*rows = (struct rows){ 0 };
	columns_choose(profile, options->columns, options->event, &rows->columns);
}

void rows_build(const struct profile *profile, const struct view_options *options,
		struct rows *rows)
{
	struct rows functions;

	rows_start(profile, options, &functions);
	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];
		const struct profile_frame frame = { .name = function->name,
						     .module = function->module,
						     .vaddr = function->vaddr };

		if (rows_show(function))
			fill_row(&functions.columns, function, &function->tally,
				 add_row(&functions, i, &frame));
	}
	fill_samples(&functions, profile);
	sort_from(&functions, 0);
	rows_qualify(&functions);
	*rows = (struct rows){ .columns = functions.columns };
	for (size_t i = 0; i < functions.count; i++) {
		*ARRAY_APPEND(rows->items, rows->count) = functions.items[i];
		if (options->per_thread)
			rows_add_threads(rows, functions.items[i].function);
	}
	free(functions.items);
}

static bool excl_differs(const struct rows *rows, int event)
{
	for (size_t i = 0; i < rows->count; i++) {
		const struct stats *stats =
			rows->items[i].tally ? tally_stats(rows->items[i].tally, event) : NULL;

		if (stats && stats->self != stats->total)
			return true;
	}
	return false;
}

void rows_drop_repeats(struct rows *rows, bool looks_ahead)
{
	for (size_t i = 0; i < rows->columns.count; i++) {
		struct column *column = &rows->columns.items[i];

		if (column->kind == COLUMN_SELF && !column->is_asked &&
		    !(looks_ahead && rows->columns.profile->function_count > 1) &&
		    !excl_differs(rows, column->event))
			column->rank = RANK_UNWANTED;
	}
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
	enum column_unit unit = event_counts_ns(event) ? UNIT_DURATION : UNIT_COUNT;
	struct flat_row *flat = tree_flatten(tree, metric);
	double whole = (double)tree_total(tree, metric);
	bool is_exact = tree_counts_calls(tree, 0);
	const char *own = is_exact ? "exclusive" : "in the function";

	*rows = (struct rows){ 0 };
	columns_add(&rows->columns, own, is_exact ? EXCL_TITLE : "self", UNIT_SHARE);
	columns_add(&rows->columns, own, event, unit);
	columns_add(&rows->columns, "with callees", "total", UNIT_SHARE);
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
	free(row->fitted);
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
