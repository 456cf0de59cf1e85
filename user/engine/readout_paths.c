/* From the counts on each call path, which goes by a hash, to the profile's tree. */
#include "engine/readout_state.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/lookup.h"

#define UNPLACED (NO_PARENT - 1)

struct path_entry {
	uint64_t path, parent;
	uint32_t function;
	uint32_t tid;  /* 0 without --per-thread */
	uint32_t node; /* among the tree's paths: its own, or if it has no row, its parent's */
	struct path_totals totals;
};

struct builder {
	const struct readout *readout;
	struct profile_tree *tree;
	struct map frames, tasks, nodes; /* of struct numbered */
};

static void add_entry(struct readout *readout, const struct path_key *key, const void *totals)
{
	struct path_entry *entry = ARRAY_APPEND(readout->paths, readout->path_count);

	entry->path = path_extend(key->parent, key->totals.function);
	entry->parent = key->parent;
	entry->function = key->totals.function;
	entry->tid = readout->source->options->threads ? key->totals.shard : 0;
	entry->node = UNPLACED;
	memcpy(&entry->totals, totals,
	       offsetof(struct path_totals, self) + readout->source->slot_count * sizeof(uint64_t));
}

static void visit_path(void *context, const void *key, const void *value)
{
	add_entry(context, key, value);
}

int paths_read(struct readout *readout)
{
	return readout_for_each(readout, TABLE_PATHS, visit_path, readout);
}

static int compare_paths(const void *left, const void *right)
{
	const struct path_entry *a = left, *b = right;

	return (a->path > b->path) - (a->path < b->path);
}

static int compare_entries(const void *left, const void *right)
{
	const struct path_entry *a = left, *b = right;

	return a->path != b->path ? compare_paths(a, b) : (a->tid > b->tid) - (a->tid < b->tid);
}

static uint32_t frame_of(struct builder *builder, uint32_t id)
{
	struct profile_tree *tree = builder->tree;
	const struct profile_function *function = readout_function(builder->readout, id);
	uint32_t place = map_number(&builder->frames, (struct key){ id, 0 }, tree->frame_count);

	if (place == tree->frame_count)
		*ARRAY_APPEND(tree->frames, tree->frame_count) =
			(struct profile_frame){ .name = alloc_string(function->name),
						.module = alloc_string(function->module),
						.vaddr = function->vaddr };
	return place;
}

static uint32_t task_of(struct builder *builder, uint32_t tid)
{
	struct profile_tree *tree = builder->tree;
	uint32_t place = map_number(&builder->tasks, (struct key){ tid, 0 }, tree->task_count);

	if (place == tree->task_count)
		ARRAY_APPEND(tree->tasks, tree->task_count)->tid = (int)tid;
	return place;
}

static void name_task(struct builder *builder, const struct shard *shard)
{
	uint32_t place = task_of(builder, shard->key.shard);
	struct profile_task *task = &builder->tree->tasks[place];

	if (task->thread_name)
		return;
	task->pid = shard->pid;
	task->thread_name = alloc_string(shard->name);
	task->cmdline = alloc_string(
		cmdlines_find(&builder->readout->source->tracker->cmdlines, task->pid));
	task->process_name = alloc_string(
		task->pid == task->tid && *shard->name ? shard->name : shard->process_name);
}

/* A goroutine's callers may have run on other threads only. */
static struct path_entry *find_entry(const struct readout *readout, uint64_t path, uint32_t tid)
{
	struct path_entry wanted = { .path = path, .tid = tid };
	struct path_entry *found = bsearch(&wanted, readout->paths, readout->path_count,
					   sizeof(wanted), compare_entries);

	return found ? found
		     : bsearch(&wanted, readout->paths, readout->path_count, sizeof(wanted),
			       compare_paths);
}

/* UNPLACED if a caller's entry was added to the map after that part of it had been read. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as a path is long
static uint32_t node_of(struct builder *builder, struct path_entry *entry, uint32_t tid, int length)
{
	struct profile_tree *tree = builder->tree;

	if (!entry || length > MAX_PATH_LENGTH)
		return UNPLACED;
	if (entry->tid == tid && entry->node != UNPLACED)
		return entry->node;
	uint32_t node = entry->parent == NO_PATH
				? NO_PARENT
				: node_of(builder, find_entry(builder->readout, entry->parent, tid),
					  tid, length + 1);
	if (node != UNPLACED && readout_function(builder->readout, entry->function)) {
		struct profile_path path = { node, frame_of(builder, entry->function),
					     task_of(builder, tid), NULL };

		node = map_number(
			&builder->nodes,
			(struct key){ (uint64_t)path.parent << 32 | path.frame, path.task },
			tree->path_count);
		if (node == tree->path_count) {
			path.values = alloc_zeroed(tree->metric_count, sizeof(*path.values));
			*ARRAY_APPEND(tree->paths, tree->path_count) = path;
		}
	}
	if (entry->tid == tid)
		entry->node = node;
	return node;
}

static void add_values(struct builder *builder, struct path_entry *entry)
{
	const struct readout *readout = builder->readout;
	uint32_t node = node_of(builder, entry, entry->tid, 1);

	if (node == UNPLACED || !readout_function(readout, entry->function))
		return;
	uint64_t *values = builder->tree->paths[node].values;
	*values++ += entry->totals.calls;
	for (size_t i = 0; i < readout->profile->event_count; i++) {
		int slot = readout->source->slots[i];

		if (!readout->profile->events[i].reason)
			*values++ += slot == NO_SLOT ? 0 : entry->totals.self[slot];
	}
}

static void warn_of_folding(const struct readout_source *source, struct notes *warnings)
{
	if (source->path_was_too_long)
		notes_add(warnings,
			  "call paths are cut at %d calls: the call tree shows deeper calls at "
			  "that depth",
			  MAX_PATH_LENGTH);
	if (source->paths_were_full)
		notes_add(warnings,
			  "there were too many call paths, so the call tree shows some calls "
			  "without their callers; measure fewer functions");
}

static void name_metrics(struct profile *profile)
{
	struct profile_tree *tree = &profile->calls;

	*ARRAY_APPEND(tree->metrics, tree->metric_count) = alloc_string("calls");
	for (size_t i = 0; i < profile->event_count; i++) {
		if (!profile->events[i].reason)
			*ARRAY_APPEND(tree->metrics, tree->metric_count) =
				alloc_string(profile->events[i].name);
	}
}

void paths_describe(struct readout *readout)
{
	static const struct path_totals nothing;
	struct profile *profile = readout->profile;
	struct profile_tree *tree = &profile->calls;
	struct builder builder = { .readout = readout, .tree = tree };

	if (!tree->metric_count)
		name_metrics(profile);
	/* Another engine's functions are other frames, but run in the same tasks. */
	for (size_t i = 0; i < tree->task_count; i++)
		map_number(&builder.tasks, (struct key){ (uint64_t)tree->tasks[i].tid, 0 }, i);
	for (size_t i = 0; i < readout->count; i++) {
		const struct shard *shard = &readout->shards[i];

		if (readout->source->options->threads)
			name_task(&builder, shard);
		if (memcmp(&shard->outermost, &nothing, sizeof(nothing)) != 0)
			add_entry(readout, &(struct path_key){ shard->key, NO_PATH },
				  &shard->outermost);
	}
	if (readout->path_count)
		qsort(readout->paths, readout->path_count, sizeof(*readout->paths),
		      compare_entries);
	for (size_t i = 0; i < readout->path_count; i++)
		add_values(&builder, &readout->paths[i]);
	warn_of_folding(readout->source, &profile->warnings);
	map_free(&builder.frames);
	map_free(&builder.tasks);
	map_free(&builder.nodes);
	free(readout->paths);
}
