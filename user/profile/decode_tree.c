#include <string.h>

#include "profile/fields.h"

/* A path's parent, frame and task come before its values. */
#define PATH_LINKS 3
/* pprof's values are signed. */
#define MAX_TOTAL ((uint64_t)INT64_MAX)

static uint64_t item_of(struct decoder *decoder, json_object *array, size_t index)
{
	json_object *item = json_object_array_get_idx(array, index);

	if (!item)
		reject(decoder, "paths");
	return to_count(decoder, item, "paths");
}

const char *decode_path(struct decoder *decoder, json_object *array, struct profile_tree *tree)
{
	if (length_of(array) < PATH_LINKS + tree->metric_count)
		return "lacks a value for each metric";

	bool has_parent = json_object_array_get_idx(array, 0) != NULL;
	uint64_t parent = has_parent ? item_of(decoder, array, 0) : NO_PARENT;
	uint64_t frame = item_of(decoder, array, 1), task = item_of(decoder, array, 2);

	for (size_t i = 0; i < tree->metric_count; i++) {
		uint64_t value = item_of(decoder, array, PATH_LINKS + i);

		if (!decoder->bad_field && value > MAX_TOTAL - decoder->totals[i])
			return "takes a metric's total past 2^63";
		decoder->totals[i] += value;
	}
	if (decoder->bad_field)
		return "holds something other than counts";
	if (has_parent && parent >= tree->path_count)
		return "has a parent that does not come before it";
	if (frame >= tree->frame_count)
		return "names a frame that is not there";
	if (task >= tree->task_count)
		return "names a task that is not there";
	if (has_parent && tree->paths[parent].task != task)
		return "is in another task than its parent";

	uint64_t *values = alloc_zeroed(tree->metric_count, sizeof(*values));

	for (size_t i = 0; i < tree->metric_count; i++)
		values[i] = item_of(decoder, array, PATH_LINKS + i);
	*ARRAY_APPEND(tree->paths, tree->path_count) =
		(struct profile_path){ (uint32_t)parent, (uint32_t)frame, (uint32_t)task, values };
	return NULL;
}

void decode_tree(struct decoder *decoder, json_object *object, const char *key, const char *counted,
		 struct profile_tree *tree)
{
	json_object *root = typed_field(decoder, object, key, json_type_object);
	json_object *frames = typed_field(decoder, root, "frames", json_type_array);
	json_object *tasks = typed_field(decoder, root, "tasks", json_type_array);

	if (!root)
		return;
	if (!typed_field(decoder, root, "paths", json_type_array))
		reject(decoder, "paths");
	get_strings(decoder, root, "metrics", &tree->metrics, &tree->metric_count);
	if (!tree->metric_count || tree->metric_count > ARRAY_SIZE(decoder->totals) ||
	    strcmp(tree->metrics[0], counted) != 0)
		reject(decoder, "metrics");
	for (size_t i = 0; i < length_of(frames); i++) {
		json_object *frame = json_object_array_get_idx(frames, i);

		require(decoder, frame, "name");
		require(decoder, frame, "module");
		*ARRAY_APPEND(tree->frames, tree->frame_count) = (struct profile_frame){
			.name = alloc_string(get_text(decoder, frame, "name")),
			.module = alloc_string(get_text(decoder, frame, "module")),
			.vaddr = get_address(decoder, frame),
		};
	}
	for (size_t i = 0; i < length_of(tasks); i++) {
		json_object *task = json_object_array_get_idx(tasks, i);

		*ARRAY_APPEND(tree->tasks, tree->task_count) = (struct profile_task){
			.pid = get_int(decoder, task, "pid"),
			.tid = get_int(decoder, task, "tid"),
			.process_name = alloc_string(get_text(decoder, task, "process")),
			.thread_name = alloc_string(get_text(decoder, task, "thread")),
		};
	}
}
