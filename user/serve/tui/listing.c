#include "serve/tui/listing.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/text.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "profile/tree_transform.h"
#include "report/view/rows.h"

struct order {
	size_t column;
	bool by_name, reversed;
};

struct figure listing_cell_text(const struct cell *cell)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%.*s%.28s%c", (int)cell->in_noise,
		 (char[]){ FLAG_NOISE, '\0' }, cell->figure.text, cell->brief ? FLAG_BRIEF : ' ');
	return figure;
}

static void add_column(struct listing *listing, const char *title, const char *group)
{
	*ARRAY_APPEND(listing->columns, listing->column_count) = (struct listing_column){
		.title = alloc_string(title),
		.group = alloc_string(group),
	};
}

/* No column is narrower than most figures get, so that few move as the figures change. */
static void size_columns(struct listing *listing)
{
	const size_t least_width = 7;

	for (size_t i = 0; i < listing->column_count; i++) {
		struct listing_column *column = &listing->columns[i];

		column->width = MAX(text_width(column->title) + 1, least_width);
		for (size_t j = 0; j < listing->row_count; j++) {
			struct figure figure = listing_cell_text(&listing->rows[j].cells[i]);

			column->width = MAX(column->width, text_width(figure.text));
		}
	}
}

static struct listing_row *add_row(struct listing *listing, size_t index, const char *name,
				   const char *module, uint64_t vaddr)
{
	struct listing_row *row = ARRAY_APPEND(listing->rows, listing->row_count);

	row->name = text_escape(name ? name : "");
	row->key = alloc_printf("%" PRIx64 " %s\n%s", vaddr, row->name, module ? module : "");
	row->index = index;
	row->cells = alloc_zeroed(listing->column_count, sizeof(*row->cells));
	return row;
}

static void fill_cells(const struct columns *columns, const struct rows *rows,
		       const struct row *row, struct cell *cell)
{
	for (size_t i = 0; i < columns->count; i++) {
		for (size_t j = 0; j < columns->groups[i].count; j++)
			*cell++ =
				column_row_cell(columns, &columns->groups[i].columns[j], rows, row);
	}
}

static void start_exact(const struct profile *profile, struct columns *columns,
			struct listing *listing)
{
	*listing = (struct listing){ 0 };
	columns_choose(profile, columns);
	for (size_t i = 0; i < columns->count; i++) {
		const struct column_group *group = &columns->groups[i];

		for (size_t j = 0; j < group->count; j++)
			add_column(listing, group->columns[j].title, group->title);
	}
}

void listing_of_threads(const struct profile *profile, const struct profile_function *function,
			struct listing *listing)
{
	struct columns columns;

	start_exact(profile, &columns, listing);
	for (size_t i = 0; i < function->thread_count; i++) {
		const struct profile_thread *thread = &function->threads[i];

		if (!thread->tally.calls && !thread->tally.returned && !thread->tally.open)
			continue;

		char *name =
			alloc_printf("tid %d %s", thread->tid, thread->name ? thread->name : "");
		const struct row row = { .function = function,
					 .thread = thread,
					 .tally = &thread->tally };

		fill_cells(&columns, &(struct rows){ 0 }, &row,
			   add_row(listing, i, name, NULL, 0)->cells);
		free(name);
	}
	size_columns(listing);
	columns_free(&columns);
}

void listing_of_calls(const struct profile *profile, struct listing *listing)
{
	struct columns columns;
	struct rows rows;

	start_exact(profile, &columns, listing);
	rows_build(profile, columns.lead_event, false, &rows);
	for (const struct row *from = rows.items; from < rows.items + rows.count; from++) {
		const struct profile_function *function = from->function;
		struct listing_row *row =
			add_row(listing, (size_t)(function - profile->functions), function->name,
				function->module, function->vaddr);
		const char *qualifier = from->qualifier ? from->qualifier : "";
		double observed = 1 - function->estimate.unobserved;

		row->place = observed == 1 ? alloc_string(qualifier)
					   : alloc_printf("%s (%s observed)", qualifier,
							  figure_percent(observed).text);
		fill_cells(&columns, &rows, from, row->cells);
	}
	size_columns(listing);
	rows_free(&rows);
	columns_free(&columns);
}

static void fill_share(struct cell cells[2], const char *event, uint64_t part, uint64_t whole)
{
	cells[0] = (struct cell){ .value = (double)part, .has_value = true };
	cells[1] = cells[0];
	cells[0].figure = figure_share(part, whole);
	cells[1].figure = figure_of_event(event, (double)part);
}

void listing_of_tree(const struct profile_tree *tree, size_t metric, struct listing *listing)
{
	*listing = (struct listing){ 0 };

	struct flat_row *flat = tree_flatten(tree, metric);
	uint64_t whole = tree_total(tree, metric);
	char *unit = text_escape(tree->metrics[metric]);

	add_column(listing, "self", "in the function");
	add_column(listing, unit, "in the function");
	add_column(listing, "total", "with callees");
	add_column(listing, unit, "with callees");
	for (size_t i = 0; i < tree->frame_count; i++) {
		const struct profile_frame *frame = &tree->frames[flat[i].frame];

		if (!flat[i].total)
			continue;

		struct listing_row *row =
			add_row(listing, flat[i].frame, frame->name, frame->module, frame->vaddr);
		char *module = text_escape(frame->module ? frame_module_name(frame) : "");

		row->place = *module && strcmp(module, row->name) != 0
				     ? alloc_printf(" in %s", module)
				     : alloc_string("");
		fill_share(&row->cells[0], tree->metrics[metric], flat[i].self, whole);
		fill_share(&row->cells[2], tree->metrics[metric], flat[i].total, whole);
		free(module);
	}
	size_columns(listing);
	free(unit);
	free(flat);
}

static void row_free(struct listing_row *row)
{
	free(row->name);
	free(row->place);
	free(row->key);
	free(row->cells);
}

void listing_free(struct listing *listing)
{
	for (size_t i = 0; i < listing->column_count; i++) {
		free(listing->columns[i].title);
		free(listing->columns[i].group);
	}
	for (size_t i = 0; i < listing->row_count; i++)
		row_free(&listing->rows[i]);
	free(listing->columns);
	free(listing->rows);
	*listing = (struct listing){ 0 };
}

void listing_filter(struct listing *listing, const char *text)
{
	char *glob = alloc_printf("*%s*", text);
	size_t kept = 0;

	for (size_t i = 0; i < listing->row_count; i++) {
		const char *name = listing->rows[i].name;

		/* Brackets and stars may be the name's own. */
		if (strcasestr(name, text) || fnmatch(glob, name, FNM_CASEFOLD) == 0)
			listing->rows[kept++] = listing->rows[i];
		else
			row_free(&listing->rows[i]);
	}
	listing->row_count = kept;
	free(glob);
}

static int compare_rows(const void *left_row, const void *right_row, void *context)
{
	const struct listing_row *left = left_row, *right = right_row;
	const struct order *order = context;
	int result = 0;

	if (!order->by_name) {
		const struct cell *a = &left->cells[order->column],
				  *b = &right->cells[order->column];

		if (a->has_value != b->has_value)
			return a->has_value ? -1 : 1;
		result = (a->value < b->value) - (a->value > b->value);
	}
	if (!result)
		result = strcmp(left->name, right->name);
	if (!result)
		result = strcmp(left->key, right->key);
	return order->reversed ? -result : result;
}

void listing_sort(struct listing *listing, size_t column, bool reversed)
{
	struct order order = { column, column >= listing->column_count, reversed };

	if (listing->row_count)
		qsort_r(listing->rows, listing->row_count, sizeof(*listing->rows), compare_rows,
			&order);
}

const struct listing_row *listing_find(const struct listing *listing, const char *key)
{
	for (size_t i = 0; key && i < listing->row_count; i++) {
		if (strcmp(listing->rows[i].key, key) == 0)
			return &listing->rows[i];
	}
	return NULL;
}

size_t listing_columns_end(const struct listing *listing, size_t first, size_t room)
{
	size_t end = first;

	for (size_t used = 0; end < listing->column_count; end++) {
		used += listing->columns[end].width + 1;
		if (used > room && end > first)
			break;
	}
	return end;
}

static bool share_group(const struct listing_column *left, const struct listing_column *right)
{
	return left->group && right->group ? strcmp(left->group, right->group) == 0
					   : left->group == right->group;
}

bool listing_same_group(const struct listing *listing, size_t left, size_t right)
{
	return share_group(&listing->columns[left], &listing->columns[right]);
}

size_t listing_follow_column(const struct listing *from, size_t column, const struct listing *to)
{
	if (column >= from->column_count)
		return from->column_count ? to->column_count : 0;
	for (size_t i = 0; i < to->column_count; i++) {
		if (share_group(&from->columns[column], &to->columns[i]) &&
		    strcmp(from->columns[column].title, to->columns[i].title) == 0)
			return i;
	}
	return 0;
}
