#include "engine/stacks/heat.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"

struct frame_share {
	double own, total;
	size_t path_count;
};

static void add_shares(const struct profile_tree *tree, int metric, struct frame_share *shares)
{
	double all = metric < 0 ? 0 : (double)tree_total(tree, (size_t)metric);
	struct flat_row *rows = all > 0 ? tree_flatten(tree, (size_t)metric) : NULL;

	for (size_t i = 0; rows && i < tree->frame_count; i++) {
		shares[i].own += (double)rows[i].self / all;
		shares[i].total += (double)rows[i].total / all;
	}
	free(rows);
}

/* Two functions with one hash would only be listed as one. */
static struct heat *add_spot(struct map *heats, struct heat wanted, uint64_t place,
			     const struct frame_share *share)
{
	uint64_t hash = hash_text(hash_text(hash_text(0, wanted.name), wanted.module), wanted.file);

	wanted.key = (struct key){ hash, wanted.vaddr };

	struct heat *heat = map_find(heats, wanted.key);

	if (!heat) {
		heat = map_add(heats, wanted.key, sizeof(*heat));
		*heat = wanted;
	}
	heat->own += share->own;
	heat->total += share->total;
	heat->path_count += share->path_count;
	*ARRAY_APPEND(heat->spots, heat->spot_count) = (struct spot){ place, share->total };
	return heat;
}

static void add_frame(struct map *heats, const struct profile_frame *frame,
		      const struct frame_share *share)
{
	const struct heat *lines = NULL;

	for (size_t i = 0; i < frame->line_count; i++) {
		const struct profile_line *line = &frame->lines[i];
		const struct heat wanted = { .module = frame->module,
					     .name = line->inlined ? line->inlined : frame->name,
					     .file = line->file };

		lines = line->file && line->line > 0
				? add_spot(heats, wanted, (uint64_t)line->line, share)
				: NULL;
	}
	if (!frame->vaddr || !frame->instruction_vaddr)
		return;

	struct heat *heat =
		add_spot(heats, (struct heat){ .module = frame->module, .vaddr = frame->vaddr },
			 frame->instruction_vaddr, share);

	if (lines && (!heat->lines || lines->total > heat->lines->total))
		heat->lines = lines;
}

void heat_measure(const struct profile_tree *by_address, struct map *heats)
{
	struct frame_share *shares = alloc_zeroed(by_address->frame_count, sizeof(*shares));

	*heats = (struct map){ 0 };
	add_shares(by_address, 0, shares);
	add_shares(by_address, tree_find_metric(by_address, OFF_CPU_METRIC), shares);
	for (size_t i = 0; i < by_address->path_count; i++)
		shares[by_address->paths[i].frame].path_count++;
	for (size_t i = 0; i < by_address->frame_count; i++) {
		if (shares[i].total > 0)
			add_frame(heats, &by_address->frames[i], &shares[i]);
	}
	free(shares);
}

void heat_free(struct map *heats)
{
	for (size_t i = 0; i < heats->count; i++)
		free(((struct heat *)heats->items[i])->spots);
	map_free(heats);
}
