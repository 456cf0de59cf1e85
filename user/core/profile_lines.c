#include "core/profile_lines.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/json.h"
#include "core/lookup.h"
#include "core/profile.h"
#include "core/profile_names.h"
#include "core/text.h"

#define NONE UINT32_MAX

/* An item of `places`. */
struct line_row {
	struct numbered numbered;
	uint32_t file, line, name, outer;
	uint64_t vaddr;
};

/* Where a frame by address is in its function. */
struct position {
	bool is_known;
	uint32_t place;
	uint64_t vaddr; /* without a place */
};

/* The samples of a path of the tree that have the same place in each of its frames. */
struct part {
	struct key key;
	struct position position;
	uint32_t index, caller; /* among the parts of its path, and of that one's parent */
	struct part *next;
	uint64_t values[];
};

struct path_parts {
	struct part *first, *last;
};

struct packer {
	const struct profile_tree *tree, *by_address;
	struct name_index texts, files, names;
	struct map frames, tasks, paths; /* of the tree, by what they hold */
	struct map listed;               /* the functions whose instructions are */
	struct map pairs, places, parts;
	struct path_parts *parts_of_paths;
};

static uint32_t number_text(struct name_index *index, const char *text)
{
	if (!text)
		return NONE;

	size_t number = name_index_find(index, text);

	if (number != LOOKUP_NONE)
		return (uint32_t)number;
	name_index_add(index, text);
	return (uint32_t)index->count - 1;
}

static uint32_t find_number(const struct map *map, struct key key)
{
	const struct numbered *item = map_find(map, key);

	return item ? item->number : NONE;
}

static uint64_t join(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

/* Makes room in a key: one number for two. */
static uint32_t number_pair(struct packer *packer, uint64_t first, uint64_t second)
{
	return map_number(&packer->pairs, (struct key){ first, second }, packer->pairs.count);
}

static struct key function_key(struct packer *packer, const char *name, const char *module,
			       uint64_t vaddr)
{
	uint32_t name_number = number_text(&packer->texts, name);

	return (struct key){ join(name_number, number_text(&packer->texts, module)), vaddr };
}

static struct key task_key(struct packer *packer, const struct profile_task *task)
{
	struct key key = function_key(packer, task->process_name, task->thread_name,
				      join((uint32_t)task->pid, (uint32_t)task->tid));

	return (struct key){ number_pair(packer, key.first, key.second),
			     number_text(&packer->texts, task->cmdline) };
}

static void index_tree(struct packer *packer, const struct profile_sampling *sampling)
{
	const struct profile_tree *tree = packer->tree;

	for (size_t i = 0; i < tree->frame_count; i++) {
		const struct profile_frame *frame = &tree->frames[i];

		map_number(&packer->frames,
			   function_key(packer, frame->name, frame->module, frame->vaddr), i);
		name_index_add(&packer->names, frame->name ? frame->name : "");
	}
	for (size_t i = 0; i < tree->task_count; i++)
		map_number(&packer->tasks, task_key(packer, &tree->tasks[i]), i);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];

		map_number(&packer->paths,
			   (struct key){ join(path->parent, path->frame), path->task }, i);
	}
	for (size_t i = 0; i < sampling->listing_count; i++) {
		const struct profile_listing *listing = &sampling->listings[i];

		if (!listing->file)
			map_number(&packer->listed,
				   function_key(packer, NULL, listing->module, listing->vaddr), i);
	}
}

static uint32_t number_place(struct packer *packer, const struct profile_line *line, uint32_t outer,
			     uint64_t vaddr)
{
	uint32_t file = number_text(&packer->files, line->file);
	uint32_t name = outer == NONE ? NONE : number_text(&packer->names, line->inlined);
	uint32_t number = line->line > 0 ? (uint32_t)line->line : 0;
	struct key key = { number_pair(packer, join(file, number), join(name, outer)), vaddr };
	struct line_row *row = map_find(&packer->places, key);

	if (!row) {
		row = map_add(&packer->places, key, sizeof(*row));
		*row = (struct line_row){ { key, (uint32_t)packer->places.count - 1 },
					  file,
					  number,
					  name,
					  outer,
					  vaddr };
	}
	return row->numbered.number;
}

static struct position position_of(struct packer *packer, const struct profile_frame *frame)
{
	bool is_listed =
		map_find(&packer->listed, function_key(packer, NULL, frame->module, frame->vaddr));
	uint64_t vaddr = is_listed ? frame->instruction_vaddr : 0;
	uint32_t place = NONE;

	for (size_t i = frame->line_count; i--;)
		place = number_place(packer, &frame->lines[i], place, i ? 0 : vaddr);
	return (struct position){ true, place, place == NONE ? vaddr : 0 };
}

static struct part *part_at(struct packer *packer, uint32_t path, uint32_t caller,
			    const struct position *position)
{
	struct key key = { join(path, caller),
			   number_pair(packer, position->place, position->vaddr) };
	struct part *part = map_find(&packer->parts, key);
	struct path_parts *all = &packer->parts_of_paths[path];

	if (part)
		return part;
	part = map_add(&packer->parts, key,
		       sizeof(*part) + packer->tree->metric_count * sizeof(*part->values));
	part->position = *position;
	part->caller = caller;
	part->index = all->last ? all->last->index + 1 : 0;
	*(all->last ? &all->last->next : &all->first) = part;
	all->last = part;
	return part;
}

/* For each path by address, the tree's. False if that lacks one. */
static bool match_paths(struct packer *packer, uint32_t *wholes)
{
	const struct profile_tree *by_address = packer->by_address;
	uint32_t *frames = alloc_zeroed(by_address->frame_count, sizeof(*frames));
	uint32_t *tasks = alloc_zeroed(by_address->task_count, sizeof(*tasks));
	bool is_matched = true;

	for (size_t i = 0; i < by_address->frame_count; i++) {
		const struct profile_frame *frame = &by_address->frames[i];

		frames[i] = find_number(&packer->frames, function_key(packer, frame->name,
								      frame->module, frame->vaddr));
	}
	for (size_t i = 0; i < by_address->task_count; i++)
		tasks[i] = find_number(&packer->tasks, task_key(packer, &by_address->tasks[i]));
	for (size_t i = 0; is_matched && i < by_address->path_count; i++) {
		const struct profile_path *path = &by_address->paths[i];
		uint32_t parent = path->parent == NO_PARENT ? NO_PARENT : wholes[path->parent];

		wholes[i] =
			find_number(&packer->paths, (struct key){ join(parent, frames[path->frame]),
								  tasks[path->task] });
		is_matched = wholes[i] != NONE;
	}
	free(frames);
	free(tasks);
	return is_matched;
}

/* In the order in which they are written, so that a profile that was read is saved as it was. */
static void split_paths(struct packer *packer, const uint32_t *wholes)
{
	const struct profile_tree *by_address = packer->by_address;
	struct position *positions = alloc_zeroed(by_address->frame_count, sizeof(*positions));
	struct part **parts = alloc_zeroed(by_address->path_count, sizeof(struct part *));
	uint64_t *order = alloc_zeroed(by_address->path_count, sizeof(*order));

	for (uint32_t i = 0; i < by_address->path_count; i++)
		order[i] = join(wholes[i], i);
	ADDRESS_SORT(order, by_address->path_count);
	for (size_t next = 0; next < by_address->path_count; next++) {
		uint32_t i = (uint32_t)order[next];
		const struct profile_path *path = &by_address->paths[i];
		struct position *position = &positions[path->frame];

		if (!position->is_known)
			*position = position_of(packer, &by_address->frames[path->frame]);
		parts[i] = part_at(packer, wholes[i],
				   path->parent == NO_PARENT ? 0 : parts[path->parent]->index,
				   position);
		for (size_t metric = 0; metric < by_address->metric_count; metric++)
			parts[i]->values[metric] += path->values[metric];
	}
	free(order);
	free(parts);
	free(positions);
}

static bool parts_add_up(const struct packer *packer)
{
	const struct profile_tree *tree = packer->tree;

	for (size_t i = 0; i < tree->path_count; i++) {
		for (size_t metric = 0; metric < tree->metric_count; metric++) {
			uint64_t left = tree->paths[i].values[metric];

			for (struct part *at = packer->parts_of_paths[i].first; at; at = at->next)
				left -= at->values[metric];
			if (left)
				return false;
		}
	}
	return true;
}

static int compare_names(const void *left, const void *right, void *names)
{
	const char *const *texts = names;

	return strcmp(texts[*(const uint32_t *)left], texts[*(const uint32_t *)right]);
}

/* Sorted, since neighbours then have most in common. Returns each name's number in the file. */
static uint32_t *write_names(FILE *out, const struct name_index *names, size_t frame_count)
{
	uint32_t *order = alloc_zeroed(names->count, sizeof(*order));
	uint32_t *numbers = alloc_zeroed(names->count, sizeof(*numbers));
	const char **sorted = alloc_zeroed(names->count, sizeof(*sorted));

	for (uint32_t i = 0; i < names->count; i++)
		order[i] = i;
	qsort_r(order + frame_count, names->count - frame_count, sizeof(*order), compare_names,
		names->names);
	for (uint32_t i = 0; i < names->count; i++) {
		numbers[order[i]] = i;
		sorted[i] = names->names[order[i]];
	}
	profile_write_names(out, sorted, frame_count, names->count);
	free(sorted);
	free(order);
	return numbers;
}

static void write_index(FILE *out, const char *before, uint32_t index)
{
	json_plain(out, before);
	if (index == NONE)
		json_plain(out, "null");
	else
		json_count(out, "", index);
}

static void write_address(FILE *out, const char *before, uint64_t vaddr)
{
	fprintf(out, "%s\"0x%" PRIx64 "\"", before, vaddr);
}

static void write_place(FILE *out, const struct line_row *row, const uint32_t *name_numbers)
{
	write_index(out, row->numbered.number ? ",[" : "[", row->file);
	json_count(out, ",", row->line);
	if (row->outer != NONE || row->vaddr) {
		write_index(out, ",", row->name == NONE ? NONE : name_numbers[row->name]);
		write_index(out, ",", row->outer);
	}
	if (row->vaddr)
		write_address(out, ",", row->vaddr);
	json_plain(out, "]");
}

static void write_part(FILE *out, const struct part *part, const uint64_t *path_values,
		       size_t metric_count)
{
	size_t stated = metric_count;

	while (stated > 1 && part->values[stated - 1] ==
				     part_default_value(path_values, stated - 1, part->values[0]))
		stated--;
	if (stated == 1 && !part->values[0])
		stated = 0;
	json_count(out, part->index ? ",[" : "[", part->caller);
	if (part->position.vaddr)
		write_address(out, ",", part->position.vaddr);
	else
		write_index(out, ",", part->position.place);
	for (size_t i = 0; i < stated; i++)
		json_count(out, ",", part->values[i]);
	json_plain(out, "]");
}

static void write_packed(FILE *out, const struct packer *packer)
{
	const struct profile_tree *tree = packer->tree;

	json_plain(out, ",\"lines\":{\"files\":");
	json_texts(out, (char *const *)packer->files.names, packer->files.count);
	json_plain(out, ",\"names\":");

	uint32_t *name_numbers = write_names(out, &packer->names, tree->frame_count);

	json_plain(out, ",\"places\":[");
	for (size_t i = 0; i < packer->places.count; i++)
		write_place(out, packer->places.items[i], name_numbers);
	json_plain(out, "],\"paths\":[");
	for (size_t i = 0; i < tree->path_count; i++) {
		json_plain(out, i ? ",[" : "[");
		for (const struct part *at = packer->parts_of_paths[i].first; at; at = at->next)
			write_part(out, at, tree->paths[i].values, tree->metric_count);
		json_plain(out, "]");
	}
	json_plain(out, "]}");
	free(name_numbers);
}

void profile_write_lines(FILE *out, const void *owner)
{
	const struct profile_sampling *sampling = owner;
	struct packer packer = { .tree = &sampling->tree, .by_address = &sampling->by_address };

	if (!packer.tree->metric_count ||
	    packer.by_address->metric_count != packer.tree->metric_count)
		return;

	uint32_t *wholes = alloc_zeroed(packer.by_address->path_count, sizeof(*wholes));
	struct map *maps[] = { &packer.frames, &packer.tasks,  &packer.paths, &packer.listed,
			       &packer.pairs,  &packer.places, &packer.parts };

	packer.parts_of_paths = alloc_zeroed(packer.tree->path_count, sizeof(struct path_parts));
	index_tree(&packer, sampling);
	if (match_paths(&packer, wholes)) {
		split_paths(&packer, wholes);
		if (parts_add_up(&packer))
			write_packed(out, &packer);
	}
	for (size_t i = 0; i < ARRAY_SIZE(maps); i++)
		map_free(maps[i]);
	name_index_free(&packer.texts);
	name_index_free(&packer.files);
	name_index_free(&packer.names);
	free(packer.parts_of_paths);
	free(wholes);
}

static void write_listing(FILE *out, const struct profile_listing *listing)
{
	if (listing->file) {
		json_open(out, "file", listing->file);
	} else {
		json_open(out, "module", listing->module);
		write_address(out, ",\"address\":", listing->vaddr);
	}
	json_plain(out, ",\"text\":{");
	for (size_t i = 0; i < listing->text_count; i++) {
		json_comma(out, i);
		fprintf(out, listing->file ? "\"%" PRIu64 "\":" : "\"0x%" PRIx64 "\":",
			listing->texts[i].place);
		text_print_json(out, listing->texts[i].text);
	}
	json_plain(out, "}}");
}

void profile_write_listings(FILE *out, const void *owner)
{
	const struct profile_sampling *sampling = owner;

	for (size_t i = 0; i < sampling->listing_count; i++) {
		json_plain(out, i ? "," : ",\"listings\":[");
		write_listing(out, &sampling->listings[i]);
	}
	json_plain(out, sampling->listing_count ? "]" : "");
}
