/* A line for each function of each dump; or of a call tree, for each function or each path. */
#include <inttypes.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/export/csv_columns.h"
#include "report/view/keys.h"
#include "report/view/view.h"

#define FIRST_RARE_COLUMN 25

static const struct field sample_fields[] = {
	{ NULL, MEMBER(flat_row, self), .column = 23, .title = "samples.self" },
	{ NULL, MEMBER(flat_row, total), .column = 24, .title = "samples.total" },
	{ 0 },
};

/* A thread's or a key's line is its function's, with its own tally and without what has no parts.
 */
static void write_function(const struct csv *csv, struct profile_function function,
			   const struct profile_thread *thread, const struct profile_key *key,
			   const struct flat_row *samples)
{
	if (thread || key) {
		function.tally = thread ? thread->tally : key->tally;
		function.conditions.count = 0;
	}
	if (thread || key || function.estimate.unobserved <= 0)
		function.estimate =
			(struct profile_estimate){ .unobserved = function.estimate.unobserved };
	csv_write_fields(csv, (const void *[]){ csv->profile, &function, thread, key, samples });
	fputs("\r\n", csv->out);
}

static void write_keys(const struct csv *csv, const struct profile_function *function)
{
	const struct profile_key **keys =
		keys_by_cost(function, profile_find_measured(csv->profile, "wall-ns"));

	for (size_t i = 0; i < function->key_count; i++) {
		struct profile_key key = *keys[i];

		key.key = (char *)key_text(key.key);
		write_function(csv, *function, NULL, &key, NULL);
	}
	free(keys);
}

/* A header that comes before the last dump must allow for all that may happen. */
static bool needs_rare_columns(const struct profile *profile, const struct view_options *options)
{
	bool is_needed = options->continues || !profile->final;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		is_needed |= function->folded_count || function->tally.missing_probes ||
			     function->tally.unwound_timed || function_is_keyed(function) ||
			     function->conditions.count || function->is_span;
	}
	return is_needed;
}

static void write_functions(FILE *out, const struct profile *profile,
			    const struct view_options *options)
{
	static const struct field *const tables[] = { profile_fields, function_fields,
						      thread_fields,  key_fields,
						      sample_fields,  NULL };
	struct csv csv = csv_open(out, profile, tables);
	struct flat_row *samples = tree_samples_of_functions(profile);

	if (!needs_rare_columns(profile, options))
		csv_drop_columns(&csv, FIRST_RARE_COLUMN);
	if (!options->continues) {
		csv_write_titles(&csv);
		fputs("\r\n", out);
	}
	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		write_function(&csv, *function, NULL, NULL,
			       samples && !function->is_region && !function->is_span ? &samples[i]
										     : NULL);
		write_keys(&csv, function);
		for (size_t j = 0; options->per_thread && j < function->thread_count; j++)
			write_function(&csv, *function, &function->threads[j], NULL, NULL);
	}
	free(samples);
	free(csv.columns);
}

static void write_tree_titles(const struct csv *csv, const struct profile_tree *tree,
			      const struct view_options *options)
{
	FILE *out = csv->out;

	csv_write_titles(csv);
	fputs(options->view == VIEW_TOP_DOWN ? ",path,parent" : "", out);
	for (size_t i = 0; i < tree->metric_count; i++) {
		if (tree_counts_calls(tree, i)) {
			fputs(",calls", out);
			continue;
		}
		csv_write_title(out, tree->metrics[i], "self");
		csv_write_title(out, tree->metrics[i], "total");
	}
	fputs(options->by == BY_LINE ? ",file,line" : "", out);
	fputs(options->shows_inlined ? ",inlined" : "", out);
	fputs("\r\n", out);
}

static void start_line(const struct csv *csv, const struct profile_tree *tree, uint32_t frame,
		       uint32_t task)
{
	csv_write_fields(
		csv, (const void *[]){ csv->profile, &tree->frames[frame], &tree->tasks[task] });
}

/* These come last, so that no other column moves. */
static void end_line(FILE *out, const struct profile_frame *frame,
		     const struct view_options *options)
{
	if (options->by == BY_LINE && frame->line_count) {
		fputc(',', out);
		csv_write_text(out, frame->lines[0].file);
		fprintf(out, ",%d", frame->lines[0].line);
	} else if (options->by == BY_LINE) {
		fputs(",,", out);
	}
	if (options->shows_inlined)
		fputs(frame->is_inlined ? ",true" : ",false", out);
	fputs("\r\n", out);
}

static void write_values(FILE *out, const struct profile_tree *tree, size_t metric, uint64_t self,
			 uint64_t total)
{
	fprintf(out, ",%" PRIu64, self);
	if (!tree_counts_calls(tree, metric))
		fprintf(out, ",%" PRIu64, total);
}

static void write_paths(const struct csv *csv, const struct profile_tree *tree,
			const struct view_options *options)
{
	uint64_t **totals = alloc_zeroed(tree->metric_count, sizeof(*totals));

	for (size_t i = 0; i < tree->metric_count; i++)
		totals[i] = tree_path_totals(tree, i);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];

		start_line(csv, tree, path->frame, path->task);
		fprintf(csv->out, ",%zu,", i + 1);
		if (path->parent != NO_PARENT)
			fprintf(csv->out, "%" PRIu32, path->parent + 1);
		for (size_t j = 0; j < tree->metric_count; j++)
			write_values(csv->out, tree, j, path->values[j], totals[j][i]);
		end_line(csv->out, &tree->frames[path->frame], options);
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

static void write_frames(const struct csv *csv, const struct profile_tree *tree,
			 const struct view_options *options)
{
	struct flat_row **rows = alloc_zeroed(tree->metric_count, sizeof(struct flat_row *));
	struct profile_tree split;

	split_frames(tree, &split);
	for (size_t i = 0; i < tree->metric_count; i++)
		rows[i] = tree_flatten(&split, i);

	struct flat_row *order = tree_flatten(&split, view_metric(tree, options));

	flat_rows_sort(order, split.frame_count);
	for (size_t i = 0; i < split.frame_count; i++) {
		uint32_t frame = order[i].frame;
		uint64_t which = split.frames[frame].vaddr;

		start_line(csv, tree, (uint32_t)which, (uint32_t)(which >> 32));
		for (size_t j = 0; j < tree->metric_count; j++)
			write_values(csv->out, tree, j, rows[j][frame].self, rows[j][frame].total);
		end_line(csv->out, &tree->frames[(uint32_t)which], options);
	}
	for (size_t i = 0; i < tree->metric_count; i++)
		free(rows[i]);
	free(rows);
	free(order);
	profile_tree_free(&split);
}

static void write_tree(FILE *out, const struct profile *profile, const struct view_options *options)
{
	static const struct field *const tables[] = { profile_fields, frame_fields, task_fields,
						      NULL };
	struct csv csv = csv_open(out, profile, tables);
	const struct profile_tree *tree = view_tree(profile, options);
	struct profile_tree modules = { 0 }, joined;

	if (options->by == BY_MODULE)
		tree_group(tree, BY_MODULE, &modules);
	tree_join_tasks(options->by == BY_MODULE ? &modules : tree, options->by, &joined);
	if (!options->continues)
		write_tree_titles(&csv, tree, options);
	if (options->view == VIEW_TOP_DOWN)
		write_paths(&csv, &joined, options);
	else
		write_frames(&csv, &joined, options);
	profile_tree_free(&joined);
	profile_tree_free(&modules);
	free(csv.columns);
}

void csv_write(FILE *out, const struct profile *profile, const struct view_options *options)
{
	if (options->uses_tree)
		write_tree(out, profile, options);
	else
		write_functions(out, profile, options);
}
