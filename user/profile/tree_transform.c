#include "profile/tree_transform.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "profile/tree.h"

#define NOT_YET UINT32_MAX

struct copy {
	const struct profile_tree *from;
	struct tree_builder to;
	uint32_t *frames, *tasks; /* the new index of each, once it is needed */
	uint32_t *paths;          /* the new path under which each old one's callees go */
};

static uint32_t *new_map(size_t count)
{
	return memset(alloc_zeroed(count, sizeof(uint32_t)), 0xff, count * sizeof(uint32_t));
}

static void copy_open(struct copy *copy, const struct profile_tree *from, struct profile_tree *to)
{
	*copy = (struct copy){
		.from = from,
		.frames = new_map(from->frame_count),
		.tasks = new_map(from->task_count),
		.paths = new_map(from->path_count),
	};
	tree_builder_open(&copy->to, to, (const char *const *)from->metrics, from->metric_count);
}

static void copy_close(struct copy *copy)
{
	tree_builder_close(&copy->to);
	free(copy->frames);
	free(copy->tasks);
	free(copy->paths);
}

static uint32_t copy_frame(struct copy *copy, uint32_t index)
{
	if (copy->frames[index] == NOT_YET)
		copy->frames[index] = tree_copy_frame(&copy->to, &copy->from->frames[index]);
	return copy->frames[index];
}

static uint32_t copy_task(struct copy *copy, uint32_t index)
{
	if (copy->tasks[index] == NOT_YET)
		copy->tasks[index] = tree_copy_task(&copy->to, &copy->from->tasks[index]);
	return copy->tasks[index];
}

static uint32_t new_parent(const struct copy *copy, const struct profile_path *path)
{
	return path->parent == NO_PARENT ? NO_PARENT : copy->paths[path->parent];
}

static void add_costs(struct copy *copy, uint32_t path, const uint64_t *values)
{
	tree_add_values(&copy->to, path, values);
	if (tree_counts_calls(copy->from, 0))
		copy->to.tree->paths[path].values[0] -= values[0];
}

struct fate {
	uint32_t root;  /* the path's outermost part */
	uint8_t marks;  /* of all its frames */
	bool is_kept;   /* its own values stay */
	bool is_needed; /* those, or a longer path's */
};

bool tree_filter_keeps(uint8_t marks, bool focuses)
{
	return !(marks & MARK_HIDE) && (!focuses || marks & MARK_FOCUS);
}

static struct fate *decide(const struct profile_tree *tree, const uint8_t *marks, bool focuses)
{
	struct fate *fates = alloc_zeroed(tree->path_count, sizeof(*fates));

	for (uint32_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		struct fate *fate = &fates[i];

		*fate = path->parent == NO_PARENT ? (struct fate){ .root = i }
						  : fates[path->parent];
		fate->marks |= marks[path->frame];
		fate->is_kept = tree_filter_keeps(fate->marks, focuses);
		fate->is_needed = fate->is_kept;
	}
	for (size_t i = tree->path_count; i--;) {
		if (tree->paths[i].parent != NO_PARENT)
			fates[tree->paths[i].parent].is_needed |= fates[i].is_needed;
	}
	return fates;
}

void tree_filter(const struct profile_tree *tree, const uint8_t *marks, bool focuses,
		 struct profile_tree *filtered)
{
	struct fate *fates = decide(tree, marks, focuses);
	struct copy copy;

	copy_open(&copy, tree, filtered);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		bool is_charged = marks[path->frame] & MARK_CHARGE;
		uint32_t owner = new_parent(&copy, path);

		if (!fates[i].is_needed)
			continue;
		if (!is_charged)
			owner = tree_add_path(&copy.to, owner, copy_frame(&copy, path->frame),
					      copy_task(&copy, path->task));
		copy.paths[i] = owner;
		if (!fates[i].is_kept || !tree_path_has_values(tree, i))
			continue;
		if (owner == NO_PARENT)
			owner = tree_add_path(&copy.to, NO_PARENT,
					      copy_frame(&copy, tree->paths[fates[i].root].frame),
					      copy_task(&copy, path->task));
		if (is_charged && path->parent != NO_PARENT)
			add_costs(&copy, owner, path->values);
		else
			tree_add_values(&copy.to, owner, path->values);
	}
	copy_close(&copy);
	free(fates);
}

const char *frame_module_name(const struct profile_frame *frame)
{
	return frame->module && *basename(frame->module) ? basename(frame->module) : "[unknown]";
}

/* Allocated. As in ps, a name in brackets stands in for a command line that is not known. */
static char *task_label(const struct profile_task *task, enum grouping by)
{
	const char *name = by == BY_THREAD ? task->thread_name : task->process_name;
	int id = by == BY_THREAD ? task->tid : task->pid;
	bool is_named = name && *name;

	if (by == BY_CMDLINE && task->cmdline)
		return alloc_string(task->cmdline);
	if (by == BY_CMDLINE && is_named)
		return alloc_printf(*name == '[' ? "%s" : "[%s]", name);
	if (by == BY_COMM && is_named)
		return alloc_string(name);
	if (id && (by == BY_THREAD || by == BY_PROCESS))
		return alloc_printf("%s %d%s%s", by == BY_THREAD ? "tid" : "pid", id,
				    is_named ? " " : "", is_named ? name : "");
	return alloc_string(by == BY_THREAD ? "other threads" : "other processes");
}

static uint32_t add_task_frame(struct copy *copy, const struct profile_task *task, enum grouping by)
{
	char *label = task_label(task, by);
	uint32_t frame = tree_add_frame(&copy->to, label, NULL, 0);

	free(label);
	return frame;
}

static void group_by_module(struct copy *copy)
{
	const struct profile_tree *tree = copy->from;

	for (size_t i = 0; i < tree->frame_count; i++)
		copy->frames[i] = tree_add_frame(&copy->to, frame_module_name(&tree->frames[i]),
						 tree->frames[i].module, 0);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		uint32_t parent = new_parent(copy, path), frame = copy->frames[path->frame];

		if (parent != NO_PARENT && copy->to.tree->paths[parent].frame == frame) {
			copy->paths[i] = parent;
			add_costs(copy, parent, path->values);
		} else {
			copy->paths[i] = tree_add_path(&copy->to, parent, frame,
						       copy_task(copy, path->task));
			tree_add_values(&copy->to, copy->paths[i], path->values);
		}
	}
}

static void group_by_task(struct copy *copy, enum grouping by)
{
	const struct profile_tree *tree = copy->from;

	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		uint32_t parent = new_parent(copy, path), task = copy_task(copy, path->task);

		if (parent == NO_PARENT && grouping_is_by_task(by))
			parent = tree_add_path(&copy->to, NO_PARENT,
					       add_task_frame(copy, &tree->tasks[path->task], by),
					       task);
		copy->paths[i] =
			tree_add_path(&copy->to, parent, copy_frame(copy, path->frame), task);
		tree_add_values(&copy->to, copy->paths[i], path->values);
	}
}

void tree_group(const struct profile_tree *tree, enum grouping by, struct profile_tree *grouped)
{
	struct copy copy;

	copy_open(&copy, tree, grouped);
	if (by == BY_MODULE)
		group_by_module(&copy);
	else
		group_by_task(&copy, by);
	copy_close(&copy);
}

void tree_join_tasks(const struct profile_tree *tree, enum grouping apart,
		     struct profile_tree *joined)
{
	struct copy copy;

	copy_open(&copy, tree, joined);
	for (size_t i = 0; apart != BY_THREAD && i < tree->task_count; i++) {
		const struct profile_task *task = &tree->tasks[i];
		char *label =
			apart == BY_COMM || apart == BY_CMDLINE ? task_label(task, apart) : NULL;

		copy.tasks[i] = apart == BY_PROCESS ? tree_add_task(&copy.to, task->pid, 0,
								    task->process_name, NULL)
						    : tree_add_task(&copy.to, 0, 0, label, NULL);
		free(label);
	}
	group_by_task(&copy, BY_FUNCTION);
	copy_close(&copy);
}
