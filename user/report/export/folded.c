/* One line for each path, as flame graph tools read it: `main;parse;read 42`. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/text.h"
#include "profile/tree.h"
#include "report/view/view.h"

static uint32_t add_bare_frame(struct tree_builder *builder, const struct profile_frame *frame)
{
	struct text_buffer text;

	text_print(text_buffer_open(&text),
		   frame->name && *frame->name ? frame->name : "[unknown]");
	if (frame->line_count) {
		fputs(" (", text.stream);
		text_print(text.stream, frame->lines[0].file);
		fprintf(text.stream, ":%d)", frame->lines[0].line);
	}
	fputs(frame->is_inlined ? "_[i]" : "", text.stream);

	char *name = text_buffer_close(&text);

	for (char *at = name; (at = strchr(at, ';'));)
		*at = ':';

	uint32_t index = tree_add_frame(builder, name, NULL, 0);

	free(name);
	return index;
}

/* Paths that read the same become one, with the one metric. */
static void reduce(const struct profile_tree *tree, size_t metric, struct profile_tree *bare)
{
	uint32_t *frames = alloc_zeroed(tree->frame_count, sizeof(*frames));
	uint32_t *paths = alloc_zeroed(tree->path_count, sizeof(*paths));
	struct tree_builder builder;

	tree_builder_open(&builder, bare, (const char *const *)&tree->metrics[metric], 1);
	for (size_t i = 0; i < tree->frame_count; i++)
		frames[i] = add_bare_frame(&builder, &tree->frames[i]);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];

		paths[i] = tree_add_path(
			&builder, path->parent == NO_PARENT ? NO_PARENT : paths[path->parent],
			frames[path->frame], 0);
		tree_add_values(&builder, paths[i], &path->values[metric]);
	}
	tree_builder_close(&builder);
	free(paths);
	free(frames);
}

/* `stack` has room for the longest path. */
static void write_line(FILE *out, const struct profile_tree *tree, uint32_t path, uint32_t *stack,
		       const struct view_options *options)
{
	size_t depth = 0;

	for (uint32_t at = path; at != NO_PARENT; at = tree->paths[at].parent)
		stack[depth++] = tree->paths[at].frame;

	/* The thread or the process stays in front of a reversed path. */
	size_t fixed = grouping_is_by_task(options->by);

	for (size_t i = 0; i < depth; i++) {
		bool is_reversed = options->view == VIEW_BOTTOM_UP && i >= fixed;

		fputs(i ? ";" : "", out);
		fputs(tree->frames[stack[is_reversed ? i - fixed : depth - 1 - i]].name, out);
	}
	fprintf(out, " %" PRIu64 "\n", tree->paths[path].values[0]);
}

static void spell(const struct profile *profile, const struct view_options *options,
		  struct profile_tree *bare)
{
	const struct profile_tree *tree = view_tree(profile, options);
	struct profile_tree grouped;

	*bare = (struct profile_tree){ 0 };
	if (!tree->metric_count)
		return;
	tree_group(tree, options->by, &grouped);
	reduce(&grouped, view_metric(tree, options), bare);
	profile_tree_free(&grouped);
}

int folded_check(const struct profile *profile, const struct view_options *options)
{
	struct profile_tree bare;

	spell(profile, options, &bare);

	int error = view_check_spelled_size(&bare, true);

	profile_tree_free(&bare);
	return error;
}

void folded_write(FILE *out, const struct profile *profile, const struct view_options *options)
{
	struct profile_tree bare;

	spell(profile, options, &bare);

	uint32_t *stack = alloc_zeroed(bare.path_count, sizeof(*stack));

	for (uint32_t i = 0; i < bare.path_count; i++) {
		if (bare.paths[i].values[0])
			write_line(out, &bare, i, stack, options);
	}
	free(stack);
	profile_tree_free(&bare);
}
