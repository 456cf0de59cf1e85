#include "report/diff/idle_waits.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "core/hash.h"
#include "core/shorten.h"
#include "profile/tree.h"
#include "report/view/figure.h"
#include "report/view/frames.h"
#include "report/view/waits.h"

#define NAME_WIDTH 40

struct place {
	struct key key;
	const char *function, *reason;
	uint64_t ns[SIDE_COUNT], idle_ns[SIDE_COUNT];
};

/* Returns each path's place, or NULL where it is no wait. */
static struct place **add_places(const struct profile_tree *tree, enum side side,
				 struct map *places)
{
	struct place **of_path = alloc_zeroed(tree->path_count, sizeof(struct place *));
	int off_cpu = tree_find_metric(tree, OFF_CPU_METRIC);
	uint32_t *owners = frames_find_owners(tree);
	struct idle_threads idle;

	idle_threads_find(tree, tree, &idle);
	bool *is_idle = idle_threads_mark(&idle, tree);

	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];

		if (!path->values[off_cpu] || path->parent == NO_PARENT)
			continue;
		const char *function = tree->frames[owners[path->parent]].name;
		const char *reason = tree->frames[path->frame].name;
		struct key key = { hash_text(0, function), hash_text(0, reason) };
		struct place *place = map_find_or_add(places, key, sizeof(*place));

		place->function = function;
		place->reason = reason;
		place->ns[side] += path->values[off_cpu];
		place->idle_ns[side] += is_idle[path->task] ? path->values[off_cpu] : 0;
		of_path[i] = place;
	}
	idle_threads_free(&idle);
	free(is_idle);
	free(owners);
	return of_path;
}

/* Most of the time there is the idle threads'. */
static bool is_idle(const struct place *place)
{
	return place->idle_ns[SIDE_OLD] >= place->ns[SIDE_OLD] / 2 &&
	       place->idle_ns[SIDE_NEW] >= place->ns[SIDE_NEW] / 2;
}

static char *describe(const struct map *places)
{
	const struct place *longest = NULL;

	for (size_t i = 0; i < places->count; i++) {
		const struct place *place = places->items[i];

		if (is_idle(place) && (!longest || place->ns[SIDE_NEW] > longest->ns[SIDE_NEW]))
			longest = place;
	}
	if (!longest)
		return NULL;

	char *function = shorten_name(or_empty(longest->function), NAME_WIDTH);
	char *sentence = alloc_printf("the waits of idle threads are left out, such as those in %s "
				      "%s; --idle compares them too",
				      function, or_empty(longest->reason));

	free(function);
	return sentence;
}

char *idle_waits_drop(struct profile profiles[SIDE_COUNT])
{
	struct place **of_path[SIDE_COUNT];
	struct map places = { 0 };

	if (!waits_are_in(&profiles[SIDE_OLD].sampling.tree) ||
	    !waits_are_in(&profiles[SIDE_NEW].sampling.tree))
		return NULL;
	for (enum side side = 0; side < SIDE_COUNT; side++)
		of_path[side] = add_places(&profiles[side].sampling.tree, side, &places);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		struct profile_tree *tree = &profiles[side].sampling.tree;
		int off_cpu = tree_find_metric(tree, OFF_CPU_METRIC);

		for (size_t i = 0; i < tree->path_count; i++) {
			if (of_path[side][i] && is_idle(of_path[side][i]))
				tree->paths[i].values[off_cpu] = 0;
		}
		free(of_path[side]);
	}

	char *sentence = describe(&places);

	map_free(&places);
	return sentence;
}
