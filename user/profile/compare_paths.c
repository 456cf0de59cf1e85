#include "profile/compare_paths.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"

/* The joined tree has these metrics for each side: the portions, and then the exact calls. */
#define CALLS PORTION_COUNT
#define WIDTH (PORTION_COUNT + 1)

struct joined {
	const struct comparison *comparison;
	struct profile_tree tree; /* has paths alone, whose frames are changes */
	uint64_t *totals[SIDE_COUNT][PORTION_COUNT];
};

static const struct profile_tree *tree_of(const struct comparison *comparison, enum side side)
{
	const struct profile *profile = comparison->request.profiles[side];

	return comparison->basis.is_sampled ? &profile->sampling.tree : &profile->calls;
}

/* For each frame, one more than its change's index; 0 if it has none. */
static uint32_t *changes_of_samples(const struct comparison *comparison, enum side side)
{
	size_t frame_count = tree_of(comparison, side)->frame_count;
	uint32_t *of_pair = alloc_zeroed(comparison->pair_count, sizeof(*of_pair));
	uint32_t *of_frame = alloc_zeroed(frame_count, sizeof(*of_frame));

	for (uint32_t i = 0; i < comparison->change_count; i++)
		of_pair[comparison->changes[i].pair - comparison->pairs] = i + 1;
	for (size_t i = 0; i < frame_count; i++)
		of_frame[i] = of_pair[comparison->frames.pair_of[side][i]];
	free(of_pair);
	return of_frame;
}

static uint32_t *changes_of_calls(const struct comparison *comparison, enum side side)
{
	const struct profile_tree *tree = tree_of(comparison, side);
	uint32_t *of_frame = alloc_zeroed(tree->frame_count, sizeof(*of_frame));
	uint32_t *of_place =
		alloc_zeroed(comparison->request.profiles[side]->function_count + tree->frame_count,
			     sizeof(*of_place));
	struct tree_builder builder;
	struct profile_tree places;

	tree_builder_open(&builder, &places, NULL, 0);
	for (uint32_t i = 0; i < comparison->change_count; i++) {
		const struct source_function *function = &comparison->changes[i].pair->sides[side];

		for (size_t j = 0; j < function->row_count; j++) {
			const struct profile_function *row = function->rows[j];

			of_place[tree_add_frame(&builder, row->name, row->module, row->vaddr)] =
				i + 1;
		}
	}
	for (size_t i = 0; i < tree->frame_count; i++) {
		const struct profile_frame *frame = &tree->frames[i];

		of_frame[i] = of_place[tree_add_frame(&builder, frame->name, frame->module,
						      frame->vaddr)];
	}
	tree_builder_close(&builder);
	profile_tree_free(&places);
	free(of_place);
	return of_frame;
}

static void add_side(const struct comparison *comparison, enum side side,
		     struct tree_builder *builder)
{
	const struct basis *basis = &comparison->basis;
	const struct profile_tree *tree = tree_of(comparison, side);
	uint32_t *changes =
		(basis->is_sampled ? changes_of_samples : changes_of_calls)(comparison, side);
	uint64_t *portions =
		basis->is_sampled
			? samples_portions(comparison->request.profiles[side], basis->event)
			: NULL;
	uint32_t *joined = alloc_zeroed(tree->path_count, sizeof(*joined));
	int metric = tree_find_metric(tree, basis->event);

	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		uint64_t values[SIDE_COUNT][WIDTH] = { 0 };

		joined[i] = path->parent == NO_PARENT ? NO_PARENT : joined[path->parent];
		if (!changes[path->frame])
			continue;
		if (portions) {
			memcpy(values[side], &portions[i * PORTION_COUNT],
			       PORTION_COUNT * sizeof(*portions));
		} else {
			values[side][PORTION_ALL] = path->values[metric];
			values[side][CALLS] = path->values[0];
		}
		joined[i] = tree_add_path(builder, joined[i], changes[path->frame] - 1, 0);
		tree_add_values(builder, joined[i], (const uint64_t *)values);
	}
	free(joined);
	free(portions);
	free(changes);
}

static double own_value(const struct joined *joined, size_t path, enum side side, size_t metric)
{
	return (double)joined->tree.paths[path].values[(size_t)side * WIDTH + metric];
}

static struct amount total_of(const struct joined *joined, size_t path, enum side side)
{
	struct amount amount = { 0 };

	for (enum portion portion = 0; portion < PORTION_COUNT; portion++)
		amount.portions[portion] = (double)joined->totals[side][portion][path];
	return amount;
}

/* A path shares its function's verdict if it went the same way, by at least what is sure of that.
 */
static enum verdict follow_function(const struct change *function, double old, double new)
{
	double share = share_between(old, new);

	if (function->verdict == VERDICT_WORSE && share >= function->finding.low)
		return VERDICT_WORSE;
	if (function->verdict == VERDICT_BETTER && share <= function->finding.high)
		return VERDICT_BETTER;
	return function->verdict >= VERDICT_ADDED ? function->verdict : VERDICT_INCONCLUSIVE;
}

static enum verdict judge_calls(const struct joined *joined, size_t path)
{
	const struct comparison *comparison = joined->comparison;
	double figures[SIDE_COUNT];

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		double calls = own_value(joined, path, side, CALLS);
		double total = (double)joined->totals[side][PORTION_ALL][path];

		if (calls == 0 && total == 0)
			return side == SIDE_OLD ? VERDICT_ADDED : VERDICT_REMOVED;
		figures[side] = comparison->basis.measure == MEASURE_CALL
					? total / calls
					: total * comparison->basis.scales[side];
	}
	return follow_function(&comparison->changes[joined->tree.paths[path].frame],
			       figures[SIDE_OLD], figures[SIDE_NEW]);
}

static enum verdict judge_samples(const struct joined *joined, const struct sample_judge *judge,
				  size_t path, const double *own)
{
	const struct change *function =
		&joined->comparison->changes[joined->tree.paths[path].frame];
	struct amount old = total_of(joined, path, SIDE_OLD),
		      new = total_of(joined, path, SIDE_NEW);
	struct finding finding = sample_judge_compare(judge, &old, &new, PART_TOTAL);
	const double *figures = function->is_with_callees ? finding.figures : own;

	/* Equal runs reach a function by different paths, as through the tiers of a JIT. */
	if (joined->comparison->verdict_counts[VERDICT_INCONCLUSIVE] ==
	    joined->comparison->change_count)
		return VERDICT_INCONCLUSIVE;
	if (finding.verdict == VERDICT_INCONCLUSIVE &&
	    (function->verdict >= VERDICT_ADDED || sample_judge_could_tell(judge, &old, &new)))
		finding.verdict = follow_function(function, figures[SIDE_OLD], figures[SIDE_NEW]);
	if (finding.verdict == VERDICT_WORSE && finding.figures[SIDE_OLD] == 0)
		return VERDICT_ADDED;
	if (finding.verdict == VERDICT_BETTER && finding.figures[SIDE_NEW] == 0)
		return VERDICT_REMOVED;
	return finding.verdict;
}

/* Paths have a risk of their own to share, and no spread of runs to go by. */
static struct sample_judge judge_of_paths(const struct joined *joined)
{
	struct sample_judge judge = joined->comparison->samples;
	size_t count = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++)
		judge.sets[side].runs = 1;
	for (size_t i = 0; i < joined->tree.path_count; i++) {
		struct amount old = total_of(joined, i, SIDE_OLD),
			      new = total_of(joined, i, SIDE_NEW);

		count += sample_judge_could_tell(&judge, &old, &new);
	}
	sample_judge_share_risk(&judge, count);
	judge.reach = fmax(judge.reach, joined->comparison->samples.reach);
	return judge;
}

static struct path_change *judge_paths(const struct joined *joined)
{
	const struct comparison *comparison = joined->comparison;
	const struct basis *basis = &comparison->basis;
	struct path_change *paths = alloc_zeroed(joined->tree.path_count, sizeof(*paths));
	const struct sample_judge judge =
		basis->is_sampled ? judge_of_paths(joined) : comparison->samples;

	for (size_t i = 0; i < joined->tree.path_count; i++) {
		paths[i].parent = joined->tree.paths[i].parent;
		paths[i].change = joined->tree.paths[i].frame;
		for (enum side side = 0; side < SIDE_COUNT; side++)
			paths[i].figures[side] =
				own_value(joined, i, side, PORTION_ALL) *
				(judge.compares_shares
					 ? 1 / fmax(judge.sets[side].whole.portions[PORTION_ALL], 1)
					 : basis->scales[side]);
		paths[i].verdict = basis->is_sampled
					   ? judge_samples(joined, &judge, i, paths[i].figures)
					   : judge_calls(joined, i);
	}
	return paths;
}

struct path_change *compare_paths(const struct comparison *comparison, size_t *count)
{
	struct joined joined = { .comparison = comparison };
	const char *metrics[SIDE_COUNT * WIDTH];
	struct tree_builder builder;

	*count = 0;
	for (enum side side = 0; side < SIDE_COUNT && !comparison->basis.is_sampled; side++) {
		if (tree_find_metric(tree_of(comparison, side), comparison->basis.event) < 0)
			return NULL;
	}
	for (size_t i = 0; i < ARRAY_SIZE(metrics); i++)
		metrics[i] = comparison->basis.event;
	tree_builder_open(&builder, &joined.tree, metrics, ARRAY_SIZE(metrics));
	for (enum side side = 0; side < SIDE_COUNT; side++)
		add_side(comparison, side, &builder);
	tree_builder_close(&builder);
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (enum portion portion = 0; portion < PORTION_COUNT; portion++)
			joined.totals[side][portion] =
				tree_path_totals(&joined.tree, (size_t)side * WIDTH + portion);
	}

	struct path_change *paths = judge_paths(&joined);

	*count = joined.tree.path_count;
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (enum portion portion = 0; portion < PORTION_COUNT; portion++)
			free(joined.totals[side][portion]);
	}
	profile_tree_free(&joined.tree);
	return paths;
}
