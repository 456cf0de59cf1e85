#include "profile/fields.h"

#define PATH_LINKS 3

static void decode_path(struct decoder *decoder, json_object *array, struct profile_tree *tree)
{
	static const char key[] = "paths";

	if (!json_object_is_type(array, json_type_array) ||
	    length_of(array) < PATH_LINKS + tree->metric_count) {
		reject(decoder, key);
		return;
	}

	json_object *link = json_object_array_get_idx(array, 0);
	uint64_t parent = to_count(decoder, link, key);
	uint64_t frame = to_count(decoder, json_object_array_get_idx(array, 1), key);
	uint64_t task = to_count(decoder, json_object_array_get_idx(array, 2), key);

	if ((link && parent >= tree->path_count) || frame >= tree->frame_count ||
	    task >= tree->task_count)
		reject(decoder, key);

	struct profile_path *path = ARRAY_APPEND(tree->paths, tree->path_count);

	*path = (struct profile_path){
		.parent = link ? (uint32_t)parent : NO_PARENT,
		.frame = (uint32_t)frame,
		.task = (uint32_t)task,
		.values = alloc_zeroed(tree->metric_count, sizeof(*path->values)),
	};
	for (size_t i = 0; i < tree->metric_count; i++)
		path->values[i] =
			to_count(decoder, json_object_array_get_idx(array, PATH_LINKS + i), key);
}

void decode_tree(struct decoder *decoder, json_object *object, const char *key,
		 struct profile_tree *tree)
{
	json_object *root = typed_field(decoder, object, key, json_type_object);
	json_object *frames = typed_field(decoder, root, "frames", json_type_array);
	json_object *tasks = typed_field(decoder, root, "tasks", json_type_array);
	json_object *paths = typed_field(decoder, root, "paths", json_type_array);

	get_strings(decoder, root, "metrics", &tree->metrics, &tree->metric_count);
	if (root && !tree->metric_count)
		reject(decoder, "metrics");
	for (size_t i = 0; i < length_of(frames); i++) {
		json_object *frame = json_object_array_get_idx(frames, i);

		require(decoder, frame, "name");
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
	for (size_t i = 0; i < length_of(paths) && !decoder->bad_field; i++)
		decode_path(decoder, json_object_array_get_idx(paths, i), tree);
}
