#include "report/view/view.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/text.h"
#include "profile/tree.h"

#define MOST_SPELLED_BYTES (1ULL << 30)
#define NUMBER_BYTES 3

const char *const view_names[] = {
	[VIEW_FLAT] = "flat",
	[VIEW_TOP_DOWN] = "top-down",
	[VIEW_BOTTOM_UP] = "bottom-up",
};

const char *const grouping_names[] = {
	[BY_FUNCTION] = "function", [BY_THREAD] = "thread", [BY_PROCESS] = "process",
	[BY_MODULE] = "module",     [BY_COMM] = "comm",     [BY_CMDLINE] = "cmdline",
	[BY_LINE] = "line",
};

const struct profile_tree *view_tree(const struct profile *profile,
				     const struct view_options *options)
{
	return options->shows_samples ? &profile->sampling.tree : &profile->calls;
}

size_t view_metric(const struct profile_tree *tree, const struct view_options *options)
{
	int metric = options->event ? tree_find_metric(tree, options->event) : -1;

	if (metric < 0 && tree->metric_count && tree_counts_calls(tree, 0))
		metric = tree_find_metric(tree, "wall-ns");
	return metric < 0 ? 0 : (size_t)metric;
}

char *view_target(const struct profile *profile, const char *fallback)
{
	struct text_buffer target;

	if (profile->cgroup || !profile->command_count)
		return text_escape(profile->cgroup ? profile->cgroup : fallback);
	text_buffer_open(&target);
	for (size_t i = 0; i < profile->command_count; i++) {
		fputs(i ? " " : "", target.stream);
		text_print(target.stream, profile->command[i]);
	}
	return text_buffer_close(&target);
}

int view_check_spelled_size(const struct profile_tree *tree, bool by_names)
{
	uint64_t *frames = alloc_zeroed(tree->frame_count, sizeof(*frames));
	uint64_t *paths = alloc_zeroed(tree->path_count, sizeof(*paths));
	uint64_t bytes = 0;

	for (size_t i = 0; i < tree->frame_count; i++)
		frames[i] = by_names && tree->frames[i].name ? strlen(tree->frames[i].name) + 1
							     : NUMBER_BYTES;
	for (size_t i = 0; i < tree->path_count && bytes <= MOST_SPELLED_BYTES; i++) {
		const struct profile_path *path = &tree->paths[i];

		paths[i] =
			frames[path->frame] + (path->parent == NO_PARENT ? 0 : paths[path->parent]);
		bytes += tree_path_has_values(tree, i) ? paths[i] : 0;
	}
	free(paths);
	free(frames);
	if (bytes <= MOST_SPELLED_BYTES)
		return 0;
	return log_error(EFBIG, "the export would take over 1 GiB, since it spells out each path; "
				"make it smaller with --focus, --hide or --charge");
}
