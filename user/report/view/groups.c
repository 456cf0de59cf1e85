#include "report/view/groups.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/shorten.h"
#include "core/text.h"

#define GAP ".."

/* How often a thing was met. A hash stands for a text. */
struct counter {
	struct key key;
	size_t count;
	const char *last_line; /* that a word was met in */
};

struct word {
	char *text; /* escaped */
	size_t index, width;
	size_t lines; /* how many command lines have it */
	bool is_repeat, is_kept;
};

static struct counter *counter_of(struct map *counters, uint64_t first, uint64_t second)
{
	return map_find_or_add(counters, (struct key){ first, second }, sizeof(struct counter));
}

static struct word *split_words(const char *line, size_t *count)
{
	char *copy = alloc_string(line), *rest;
	struct word *words = NULL;

	*count = 0;
	for (char *text = strtok_r(copy, " ", &rest); text; text = strtok_r(NULL, " ", &rest)) {
		struct word word = { .text = text_escape(text), .index = *count };

		*ARRAY_APPEND(words, *count) = word;
	}
	free(copy);
	return words;
}

static void free_words(struct word *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		free(words[i].text);
	free(words);
}

static void count_words(const char *line, struct map *counters)
{
	size_t count;
	struct word *words = split_words(line, &count);

	for (size_t i = 0; i < count; i++) {
		struct counter *counter = counter_of(counters, hash_text(0, words[i].text), 0);

		counter->count += counter->last_line != line;
		counter->last_line = line;
	}
	free_words(words, count);
}

/* Gives up a path's folders from the left, and then the middle. */
static void fit_word(struct word *word, size_t columns)
{
	if (text_width(word->text) > columns) {
		const char *slash = strchr(text_tail(word->text, columns - strlen(GAP)), '/');
		char *fitted =
			slash ? alloc_printf(GAP "%s", slash) : shorten_middle(word->text, columns);

		free(word->text);
		word->text = fitted;
	}
	word->width = text_width(word->text);
}

static int compare_rarity(const void *left_word, const void *right_word)
{
	const struct word *left = left_word, *right = right_word;

	if (left->lines != right->lines)
		return left->lines < right->lines ? -1 : 1;
	return (left->index > right->index) - (left->index < right->index);
}

/* The program, and then the rarest words for as long as they fit. */
static void choose_words(struct word *words, size_t count, size_t columns)
{
	const size_t gap_width = strlen(" " GAP);
	struct word *order =
		memcpy(alloc_zeroed(count, sizeof(*words)), words, count * sizeof(*words));
	size_t used = words[0].width + (count > 1 ? gap_width : 0);

	bool is_full = false;

	words[0].is_kept = true;
	qsort(order + 1, count - 1, sizeof(*order), compare_rarity);
	for (size_t i = 1; i < count; i++) {
		struct word *word = &words[order[i].index];
		/* It takes the place of a gap, and leaves one on each side that still lacks a word.
		 */
		size_t gaps =
			(size_t)!word[-1].is_kept + (word->index + 1 < count && !word[1].is_kept);
		size_t after = used - gap_width + gaps * gap_width + 1 + word->width;

		/* Scraps that happen to fit at the end would only distract. */
		is_full |= after > columns;
		word->is_kept = after <= columns && !word->is_repeat &&
				(!is_full || word[-1].is_kept || word->lines == 1);
		used = word->is_kept ? after : used;
	}
	free(order);
}

static char *shorten_line(const char *line, struct map *counters, size_t columns)
{
	size_t count;
	struct word *words = split_words(line, &count);
	struct text_buffer label;
	struct map seen = { 0 };

	for (size_t i = 0; i < count; i++) {
		uint64_t hash = hash_text(0, words[i].text);

		words[i].lines = counter_of(counters, hash, 0)->count;
		words[i].is_repeat = counter_of(&seen, hash, 0)->count++;
		if (!i && *basename(words[0].text))
			memmove(words[0].text, basename(words[0].text),
				strlen(basename(words[0].text)) + 1);
		fit_word(&words[i], i ? columns / 2 : columns / 3);
	}
	if (count)
		choose_words(words, count, columns);
	text_buffer_open(&label);
	for (size_t i = 0; i < count; i++) {
		if (words[i].is_kept || words[i - 1].is_kept)
			fprintf(label.stream, "%s%s", i ? " " : "",
				words[i].is_kept ? words[i].text : GAP);
	}
	map_free(&seen);
	free_words(words, count);
	return text_buffer_close(&label);
}

static void shorten_lines(struct profile_tree *tree, const size_t *processes, size_t columns)
{
	struct map words = { 0 }, labels = { 0 };

	for (size_t i = 0; i < tree->frame_count; i++) {
		if (processes[i])
			count_words(tree->frames[i].name, &words);
	}
	for (size_t i = 0; i < tree->frame_count; i++) {
		char *name = tree->frames[i].name;

		if (!processes[i])
			continue;

		char *escaped = text_escape(name);
		char *label = text_width(escaped) > columns ? shorten_line(name, &words, columns)
							    : alloc_string(escaped);
		size_t alike = ++counter_of(&labels, hash_text(0, label), 0)->count;

		tree->frames[i].name =
			alike > 1 ? alloc_printf("%s #%zu", label, alike) : alloc_string(label);
		free(label);
		free(escaped);
		free(name);
	}
	map_free(&labels);
	map_free(&words);
}

/*
 * For each frame, how many processes it stands for. Those without a pid count as one. A child bears
 * its parent's name until its exec, so each counts for its last frame, or else for one that has no
 * others.
 */
static size_t *count_processes(struct profile_tree *tree)
{
	size_t *counts = alloc_zeroed(tree->frame_count, sizeof(*counts));
	size_t *passing = alloc_zeroed(tree->frame_count, sizeof(*passing));
	struct map seen = { 0 }, counted = { 0 };

	for (size_t i = tree->path_count; i--;) {
		const struct profile_path *path = &tree->paths[i];
		uint64_t pid = (uint64_t)tree->tasks[path->task].pid;

		if (path->parent == NO_PARENT && !counter_of(&seen, path->frame, pid)->count++)
			(pid && counter_of(&counted, pid, 0)->count++ ? passing
								      : counts)[path->frame]++;
	}
	for (size_t i = 0; i < tree->frame_count; i++) {
		counts[i] = counts[i] ?: passing[i];
		if (counts[i])
			tree->frames[i].module = alloc_printf(
				"%s%zu process%s", map_find(&seen, (struct key){ i, 0 }) ? "≥" : "",
				counts[i], counts[i] == 1 ? "" : "es");
	}
	map_free(&seen);
	map_free(&counted);
	free(passing);
	return counts;
}

void groups_make(const struct profile_tree *tree, enum grouping by, size_t columns,
		 struct profile_tree *grouped)
{
	tree_group(tree, by, grouped);
	if (by != BY_COMM && by != BY_CMDLINE)
		return;

	size_t *processes = count_processes(grouped);

	if (by == BY_CMDLINE)
		shorten_lines(grouped, processes, columns);
	free(processes);
}
