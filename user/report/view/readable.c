#include "report/view/readable.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/view/figure.h"
#include "report/view/frames.h"

struct file {
	const char *path;
	size_t length;
	uint32_t frame;
};

/* The frames of one line of one module. */
struct namesakes {
	struct key key;
	uint32_t hottest;
	bool has_copies; /* of the hottest, which `count` leaves out */
	size_t count;
};

struct rewriting {
	const struct profile_tree *from;
	struct tree_builder to;
	const char **files; /* for each frame that has one, shortened */
};

static size_t common_end(const struct file *left, const struct file *right)
{
	size_t length = 0;

	while (length < MIN(left->length, right->length) &&
	       left->path[left->length - 1 - length] == right->path[right->length - 1 - length])
		length++;
	return length;
}

static int compare_backwards(const void *left_file, const void *right_file)
{
	const struct file *left = left_file, *right = right_file;
	size_t same = common_end(left, right);

	if (same == left->length || same == right->length)
		return (same < left->length) - (same < right->length);
	return left->path[left->length - 1 - same] - right->path[right->length - 1 - same];
}

/* The shortest end of whole folders that is no such end of a path that shares `same` bytes. */
static const char *distinct_end(const struct file *file, const struct file *other)
{
	size_t same = other ? common_end(file, other) : 0;
	const char *end = file->path + file->length - same;

	/* `a.c` is not the end of `data.c`, but it is all of `a.c`. */
	if (end > file->path && end[-1] == '/' && other && same == other->length)
		end--;
	while (end > file->path && end[-1] != '/')
		end--;
	return end;
}

/* Sorted by their ends, the paths that a path could be taken for are its neighbours. */
static const char **shorten_files(const struct profile_tree *tree)
{
	const char **shortened = alloc_zeroed(tree->frame_count, sizeof(*shortened));
	struct file *files = alloc_zeroed(tree->frame_count, sizeof(*files));
	size_t count = 0;

	for (uint32_t i = 0; i < tree->frame_count; i++) {
		const struct profile_line *line = frame_line(&tree->frames[i]);

		if (line)
			files[count++] = (struct file){ line->file, strlen(line->file), i };
	}
	qsort(files, count, sizeof(*files), compare_backwards);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count && compare_backwards(&files[first], &files[end]) == 0)
			end++;

		const char *before = distinct_end(&files[first], first ? &files[first - 1] : NULL);
		const char *after = distinct_end(&files[first], end < count ? &files[end] : NULL);

		for (size_t i = first; i < end; i++)
			shortened[files[i].frame] = MIN(before, after);
	}
	free(files);
	return shortened;
}

/* A copy of the frame with that index, under another name and module. */
static uint32_t add_frame(struct rewriting *rewriting, uint32_t index, const char *name,
			  const char *module)
{
	struct profile_frame frame = rewriting->from->frames[index];
	struct profile_line line = { .file = (char *)rewriting->files[index] };

	line.line = line.file ? frame.lines[0].line : 0;
	frame.name = (char *)name;
	frame.module = (char *)module;
	frame.lines = &line;
	frame.line_count = line.file != NULL;
	return tree_copy_frame(&rewriting->to, &frame);
}

static struct namesakes *namesakes_of(struct map *lines, const struct profile_frame *frame)
{
	const struct profile_line *line = frame_line(frame);

	if (!line)
		return NULL;

	struct key key = { hash_text(hash_text(0, frame->module), line->file),
			   (uint64_t)line->line };

	return map_find_or_add(lines, key, sizeof(struct namesakes));
}

static void find_namesakes(const struct profile_tree *tree, size_t metric, struct map *lines)
{
	struct flat_row *rows = tree_flatten(tree, metric);

	flat_rows_sort(rows, tree->frame_count);
	for (size_t i = 0; i < tree->frame_count; i++) {
		struct namesakes *namesakes = namesakes_of(lines, &tree->frames[rows[i].frame]);

		/* A function may be both inlined and called. */
		if (namesakes && namesakes->count &&
		    !strcmp(or_empty(tree->frames[namesakes->hottest].name),
			    or_empty(tree->frames[rows[i].frame].name)))
			namesakes->has_copies = true;
		else if (namesakes && (rows[i].total || !namesakes->count) && !namesakes->count++)
			namesakes->hottest = rows[i].frame;
	}
	free(rows);
}

static uint32_t *add_frames(struct rewriting *rewriting, size_t metric, bool joins_lines)
{
	const struct profile_tree *tree = rewriting->from;
	uint32_t *frames = alloc_zeroed(tree->frame_count, sizeof(*frames));
	struct map lines = { 0 };

	if (joins_lines)
		find_namesakes(tree, metric, &lines);
	for (uint32_t i = 0; i < tree->frame_count; i++) {
		const struct namesakes *namesakes = namesakes_of(&lines, &tree->frames[i]);
		bool is_joined = namesakes && namesakes->count > 1;
		uint32_t index =
			is_joined || (namesakes && namesakes->has_copies) ? namesakes->hottest : i;
		const struct profile_frame *frame = &tree->frames[index];
		char *name = is_joined ? alloc_printf("%s and %zu more", or_empty(frame->name),
						      namesakes->count - 1)
				       : alloc_string(frame->name);

		frames[i] = add_frame(rewriting, index, name, frame->module);
		free(name);
	}
	map_free(&lines);
	return frames;
}

static uint32_t add_wait(struct rewriting *rewriting, uint32_t owner, uint32_t reason)
{
	const struct profile_frame *frames = rewriting->from->frames;
	char *name =
		alloc_printf("%s %s", or_empty(frames[owner].name), or_empty(frames[reason].name));
	uint32_t frame = add_frame(rewriting, owner, name, OFF_CPU_MODULE);

	free(name);
	return frame;
}

void tree_make_readable(const struct profile_tree *tree, size_t metric, bool for_list,
			struct profile_tree *readable)
{
	struct rewriting rewriting = { .from = tree, .files = shorten_files(tree) };
	struct tree_builder *builder = &rewriting.to;

	tree_builder_open(builder, readable, (const char *const *)tree->metrics,
			  tree->metric_count);

	uint32_t *frames = add_frames(&rewriting, metric, for_list),
		 *owners = frames_find_owners(tree);
	uint32_t *paths = alloc_zeroed(tree->path_count, sizeof(*paths));
	uint32_t *tasks = alloc_zeroed(tree->task_count, sizeof(*tasks));

	for (size_t i = 0; i < tree->task_count; i++)
		tasks[i] = tree_copy_task(builder, &tree->tasks[i]);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		bool is_root = path->parent == NO_PARENT;
		uint32_t frame = for_list && !is_root && frame_is_wait(&tree->frames[path->frame])
					 ? add_wait(&rewriting, owners[path->parent], path->frame)
					 : frames[path->frame];

		paths[i] = tree_add_path(builder, is_root ? NO_PARENT : paths[path->parent], frame,
					 tasks[path->task]);
		tree_add_values(builder, paths[i], path->values);
	}
	tree_builder_close(builder);
	free(tasks);
	free(paths);
	free(owners);
	free(frames);
	free(rewriting.files);
}

char *readable_function_name(const struct profile_frame *frame)
{
	char *name = alloc_string(or_empty(frame->name));
	char *added = frame_is_wait(frame) ? strrchr(name, '[') : NULL;

	if (added && added > name)
		added[-1] = '\0';
	else if (frame_line(frame) && (added = strstr(name, " and ")))
		*added = '\0';
	return name;
}

bool tree_has_lines_or_waits(const struct profile_tree *tree)
{
	for (size_t i = 0; i < tree->frame_count; i++) {
		if (frame_line(&tree->frames[i]) || frame_is_wait(&tree->frames[i]))
			return true;
	}
	return false;
}
