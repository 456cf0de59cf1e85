#include "profile/tree_lines.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "profile/tree.h"

/* The new frames that stand for an old one, outermost first. */
struct expansion {
	uint32_t *frames;
	size_t count;
};

static uint32_t add_frame(struct tree_builder *builder, struct profile_frame frame,
			  struct profile_line line, unsigned details)
{
	frame.lines = &line;
	frame.line_count = details & DETAIL_LINES && line.file && line.line > 0;
	if (!(details & DETAIL_INSTRUCTIONS))
		frame.instruction_vaddr = 0;
	return tree_copy_frame(builder, &frame);
}

static void expand(struct tree_builder *builder, const struct profile_frame *holder,
		   unsigned details, struct expansion *expansion)
{
	expansion->count = details & DETAIL_INLINED && holder->line_count ? holder->line_count : 1;
	expansion->frames = alloc_zeroed(expansion->count, sizeof(*expansion->frames));
	for (size_t depth = 0; depth < expansion->count; depth++) {
		struct profile_frame frame = *holder;
		struct profile_line line = { 0 };

		if (holder->line_count)
			line = holder->lines[expansion->count - 1 - depth];
		if (depth) {
			frame.name = line.inlined ? line.inlined : (char *)"[unknown]";
			frame.vaddr = 0;
			frame.is_inlined = true;
		}
		line.inlined = NULL;
		expansion->frames[depth] = add_frame(builder, frame, line, details);
	}
}

void tree_lines(const struct profile_tree *by_address, unsigned details, struct profile_tree *tree)
{
	struct expansion *expansions = alloc_zeroed(by_address->frame_count, sizeof(*expansions));
	uint32_t *tasks = alloc_zeroed(by_address->task_count, sizeof(*tasks));
	uint32_t *paths = alloc_zeroed(by_address->path_count, sizeof(*paths));
	struct tree_builder builder;

	tree_builder_open(&builder, tree, (const char *const *)by_address->metrics,
			  by_address->metric_count);
	for (size_t i = 0; i < by_address->task_count; i++)
		tasks[i] = tree_copy_task(&builder, &by_address->tasks[i]);
	for (size_t i = 0; i < by_address->path_count; i++) {
		const struct profile_path *path = &by_address->paths[i];
		struct expansion *expansion = &expansions[path->frame];

		if (!expansion->count)
			expand(&builder, &by_address->frames[path->frame], details, expansion);
		paths[i] = path->parent == NO_PARENT ? NO_PARENT : paths[path->parent];
		for (size_t j = 0; j < expansion->count; j++)
			paths[i] = tree_add_path(&builder, paths[i], expansion->frames[j],
						 tasks[path->task]);
		tree_add_values(&builder, paths[i], path->values);
	}
	tree_builder_close(&builder);
	for (size_t i = 0; i < by_address->frame_count; i++)
		free(expansions[i].frames);
	free(expansions);
	free(tasks);
	free(paths);
}
