/* The figures of a call tree as CSV: a row for each function, or for each path. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/export/csv.h"

static void write_header(FILE *out, const struct profile_tree *tree, bool has_paths)
{
	fputs("elapsed_ns,final,name,module,address,pid,process,tid,thread", out);
	fputs(has_paths ? ",path,parent" : "", out);
	for (size_t i = 0; i < tree->metric_count; i++) {
		if (tree_counts_calls(tree, i)) {
			fputs(",calls", out);
			continue;
		}
		csv_write_title(out, tree->metrics[i], "self");
		csv_write_title(out, tree->metrics[i], "total");
	}
	fputs("\r\n", out);
}

static void start_row(FILE *out, const struct profile *profile, const struct profile_frame *frame,
		      const struct profile_task *task)
{
	csv_start_row(out, profile);
	csv_write_text(out, frame->name);
	csv_write_text(out, frame->module);
	csv_write_address(out, frame->vaddr);
	csv_write_id(out, task->pid);
	csv_write_text(out, task->process_name);
	csv_write_id(out, task->tid);
	csv_write_text(out, task->thread_name);
}

static void write_values(FILE *out, const struct profile_tree *tree, size_t metric, uint64_t self,
			 uint64_t total)
{
	fprintf(out, ",%" PRIu64, self);
	if (!tree_counts_calls(tree, metric))
		fprintf(out, ",%" PRIu64, total);
}

static void write_paths(FILE *out, const struct profile *profile, const struct profile_tree *tree)
{
	uint64_t **totals = alloc_zeroed(tree->metric_count, sizeof(*totals));

	for (size_t i = 0; i < tree->metric_count; i++)
		totals[i] = tree_path_totals(tree, i);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];

		start_row(out, profile, &tree->frames[path->frame], &tree->tasks[path->task]);
		csv_write_id(out, (int64_t)i + 1);
		csv_write_id(out, path->parent == NO_PARENT ? 0 : (int64_t)path->parent + 1);
		for (size_t j = 0; j < tree->metric_count; j++)
			write_values(out, tree, j, path->values[j], totals[j][i]);
		fputs("\r\n", out);
	}
	for (size_t i = 0; i < tree->metric_count; i++)
		free(totals[i]);
	free(totals);
}

/* The same paths, with a frame for each function of each task: its `vaddr` says which they are. */
static void split_frames(const struct profile_tree *tree, struct profile_tree *split)
{
	struct tree_builder builder;

	tree_builder_open(&builder, split, (const char *const *)tree->metrics, tree->metric_count);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		uint32_t frame = tree_add_frame(&builder, NULL, NULL,
						(uint64_t)path->task << 32 | path->frame);

		tree_add_values(&builder, tree_add_path(&builder, path->parent, frame, 0),
				path->values);
	}
	tree_builder_close(&builder);
}

static void write_functions(FILE *out, const struct profile *profile,
			    const struct profile_tree *tree, size_t sort_metric)
{
	struct flat_row **rows = alloc_zeroed(tree->metric_count, sizeof(struct flat_row *));
	struct profile_tree split;

	split_frames(tree, &split);
	for (size_t i = 0; i < tree->metric_count; i++)
		rows[i] = tree_flatten(&split, i);

	struct flat_row *order = tree_flatten(&split, sort_metric);

	flat_rows_sort(order, split.frame_count);
	for (size_t i = 0; i < split.frame_count; i++) {
		uint32_t frame = order[i].frame;
		uint64_t which = split.frames[frame].vaddr;

		start_row(out, profile, &tree->frames[(uint32_t)which], &tree->tasks[which >> 32]);
		for (size_t j = 0; j < tree->metric_count; j++)
			write_values(out, tree, j, rows[j][frame].self, rows[j][frame].total);
		fputs("\r\n", out);
	}
	for (size_t i = 0; i < tree->metric_count; i++)
		free(rows[i]);
	free(rows);
	free(order);
	profile_tree_free(&split);
}

void csv_write_tree(FILE *out, const struct profile *profile, const struct view_options *options)
{
	const struct profile_tree *tree = view_tree(profile, options);
	struct profile_tree modules = { 0 }, joined;

	if (options->by == BY_MODULE)
		tree_group(tree, BY_MODULE, &modules);
	tree_join_tasks(options->by == BY_MODULE ? &modules : tree, options->by, &joined);
	if (!options->continues)
		write_header(out, tree, options->view == VIEW_TOP_DOWN);
	if (options->view == VIEW_TOP_DOWN)
		write_paths(out, profile, &joined);
	else
		write_functions(out, profile, &joined, view_metric(tree, options));
	profile_tree_free(&joined);
	profile_tree_free(&modules);
}
