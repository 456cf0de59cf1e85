#include "engine/stacks/file_lines.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "symbols/source/source.h"

#define BATCH 32
#define MAX_PROBLEMS 1024
#define NOTABLE_SHARE 0.1

struct waiting_address {
	uint64_t vaddr;
	uint32_t frame;
};

struct problem {
	struct key key;
	char text[];
};

uint32_t file_lines_add(struct file_lines *lines, struct stacks *stacks, uint32_t function,
			uint64_t vaddr)
{
	uint32_t frame = stacks_address(stacks, function, vaddr);

	if (frame != function) {
		*ARRAY_APPEND(lines->waiting, lines->waiting_count) =
			(struct waiting_address){ vaddr, frame };
		lines->address_count++;
		lines->is_sorted = false;
	}
	return frame;
}

static struct key key_of(const char *module)
{
	return (struct key){ hash_text(0, module), 0 };
}

static void note_problem(struct line_problems *problems, const char *module, const char *text)
{
	struct problem *problem = map_find(&problems->by_module, key_of(module));
	size_t size = strlen(text) + 1;

	if (problem)
		map_remove(&problems->by_module, problem);
	if (problems->by_module.count == MAX_PROBLEMS)
		return;
	problem = map_add(&problems->by_module, key_of(module), sizeof(*problem) + size);
	memcpy(problem->text, text, size);
}

void file_lines_look_up(struct file_lines *lines, struct stacks *stacks, struct image *image,
			struct line_problems *problems)
{
	const char *module = image_info(image)->path;
	size_t count = MIN(lines->waiting_count, BATCH);

	/* So that the addresses of one unit follow each other. */
	if (!lines->is_sorted)
		ADDRESS_SORT(lines->waiting, lines->waiting_count);
	lines->is_sorted = true;
	lines->waiting_count -= count;
	if (!lines->source)
		lines->source = source_open(image);

	const struct waiting_address *batch = lines->waiting + lines->waiting_count;
	bool is_intact = image_is_intact(image);

	for (size_t i = 0; is_intact && i < count; i++) {
		const struct profile_line *found = NULL;
		size_t depth = source_lines_at(lines->source, batch[i].vaddr, &found);

		stacks_set_lines(stacks, batch[i].frame, found, depth);
	}
	if (is_intact && image_is_intact(image)) {
		if (source_problem(lines->source))
			note_problem(problems, module, source_problem(lines->source));
		return;
	}
	for (size_t i = 0; i < count; i++)
		stacks_set_lines(stacks, batch[i].frame, NULL, 0);
	lines->waiting_count = 0;
	note_problem(problems, module,
		     "was overwritten before its lines were read: remove the old file before a new "
		     "one is copied to its place");
}

void file_lines_free(struct file_lines *lines)
{
	if (lines->source)
		source_close(lines->source);
	free(lines->waiting);
}

struct module_samples {
	struct key key;
	uint64_t samples;
};

void line_problems_warn(const struct line_problems *problems, const struct profile_tree *tree,
			struct notes *warnings)
{
	uint64_t *own = alloc_zeroed(tree->frame_count, sizeof(*own));
	double notable = NOTABLE_SHARE * (double)tree_total(tree, 0);
	struct map modules = { 0 };

	for (size_t i = 0; i < tree->path_count; i++)
		own[tree->paths[i].frame] += tree->paths[i].values[0];
	for (size_t i = 0; i < tree->frame_count; i++) {
		struct key key = key_of(tree->frames[i].module);
		const struct problem *problem = map_find(&problems->by_module, key);

		/* Nobody can build the vDSO again. */
		if (!problem || *tree->frames[i].module == '[')
			continue;
		struct module_samples *module = map_find_or_add(&modules, key, sizeof(*module));

		module->samples += own[i];
		if ((double)module->samples > notable)
			notes_add(warnings, "%s %s", tree->frames[i].module, problem->text);
	}
	map_free(&modules);
	free(own);
}

void line_problems_free(struct line_problems *problems)
{
	map_free(&problems->by_module);
}
