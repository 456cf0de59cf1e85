#include "profile/subtract.h"

#include <stdlib.h>
#include <sys/param.h>

#include "bucket.h"
#include "core/stats.h"
#include "profile/counterpart.h"

static void subtract_histogram(const struct histogram *earlier, const struct histogram *later,
			       struct histogram *interval)
{
	size_t old = 0;

	for (size_t i = 0; i < later->count; i++) {
		const struct histogram_bucket *bucket = &later->buckets[i];
		uint64_t before = 0;

		while (old < earlier->count && earlier->buckets[old].index < bucket->index)
			old++;
		if (old < earlier->count && earlier->buckets[old].index == bucket->index)
			before = earlier->buckets[old].count;
		histogram_add(interval, bucket->index, growth(before, bucket->count));
	}
}

static void narrow_extremes(const struct stats *earlier, struct stats *interval)
{
	const struct histogram *histogram = &interval->histogram;
	uint64_t min = interval->min, max = interval->max;

	if (interval->samples == 1) {
		interval->min = interval->max = MIN(MAX(interval->sum, min), max);
		return;
	}
	if (!histogram->count)
		return;

	uint64_t low = bucket_low(histogram->buckets[0].index);
	uint64_t high = histogram_bucket_high(histogram->buckets[histogram->count - 1].index);

	if (min >= earlier->min)
		interval->min = MIN(MAX(low, min), max);
	if (max <= earlier->max)
		interval->max = MIN(MAX(high, min), max);
}

static void subtract_stats(const struct stats *earlier, const struct stats *later,
			   struct stats *interval)
{
	*interval = (struct stats){
		.samples = growth(earlier->samples, later->samples),
		.total = growth(earlier->total, later->total),
		.self = growth(earlier->self, later->self),
		.sum = growth(earlier->sum, later->sum),
		.min = later->min,
		.max = later->max,
		.subtracted = growth(earlier->subtracted, later->subtracted),
		.noise = later->noise,
	};
	if (later->sum_of_squares > earlier->sum_of_squares)
		interval->sum_of_squares = later->sum_of_squares - earlier->sum_of_squares;
	subtract_histogram(&earlier->histogram, &later->histogram, &interval->histogram);
	if (earlier->samples)
		narrow_extremes(earlier, interval);
	else
		interval->stated_percentiles =
			copy_array(later->stated_percentiles, PERCENTILE_COUNT, sizeof(uint64_t));
}

struct tally subtract_tally(const struct tally *earlier, const struct tally *later,
			    size_t event_count)
{
	static const struct stats none;
	struct tally interval = {
		.calls = growth(earlier->calls, later->calls),
		.returned = growth(earlier->returned, later->returned),
		.unwound = growth(earlier->unwound, later->unwound),
		.open = later->open,
		.lost = growth(earlier->lost, later->lost),
		.incomplete = growth(earlier->incomplete, later->incomplete),
		.left_out = growth(earlier->left_out, later->left_out),
	};

	if (!later->counters)
		return interval;
	interval.counters = alloc_zeroed(event_count, sizeof(*interval.counters));
	for (size_t i = 0; i < event_count; i++)
		subtract_stats(earlier->counters ? &earlier->counters[i] : &none,
			       &later->counters[i], &interval.counters[i]);
	return interval;
}

/* What each path of `later` has gained, metric by metric. */
static uint64_t *path_gains(const struct profile_tree *earlier, const struct profile_tree *later)
{
	size_t width = later->metric_count;
	uint64_t *gains = alloc_zeroed(later->path_count, width * sizeof(*gains));
	struct tree_builder builder;
	struct profile_tree seen;

	tree_builder_open(&builder, &seen, (const char *const *)later->metrics, width);

	/* A thread may have changed its name in between. */
	uint32_t *before = counterpart_paths(earlier, &builder, true);
	uint32_t *after = counterpart_paths(later, &builder, true);

	for (size_t metric = 0; metric < width; metric++) {
		int old = tree_find_metric(earlier, later->metrics[metric]);

		for (size_t i = 0; old >= 0 && i < earlier->path_count; i++)
			seen.paths[before[i]].values[metric] += earlier->paths[i].values[old];
		for (size_t i = 0; i < later->path_count; i++) {
			uint64_t *known = &seen.paths[after[i]].values[metric];
			uint64_t value = later->paths[i].values[metric];

			gains[i * width + metric] = growth(*known, value);
			*known = growth(value, *known);
		}
	}
	free(before);
	free(after);
	tree_builder_close(&builder);
	profile_tree_free(&seen);
	return gains;
}

static bool *paths_with_gains(const struct profile_tree *tree, const uint64_t *gains)
{
	bool *is_kept = alloc_zeroed(tree->path_count, sizeof(*is_kept));

	for (size_t i = tree->path_count; i-- > 0;) {
		for (size_t metric = 0; metric < tree->metric_count; metric++)
			is_kept[i] |= gains[i * tree->metric_count + metric] > 0;
		if (is_kept[i] && tree->paths[i].parent != NO_PARENT)
			is_kept[tree->paths[i].parent] = true;
	}
	return is_kept;
}

void subtract_tree(const struct profile_tree *earlier, const struct profile_tree *later,
		   struct profile_tree *interval)
{
	*interval = (struct profile_tree){ 0 };
	if (!later->metric_count)
		return;

	uint64_t *gains = path_gains(earlier, later);
	bool *is_kept = paths_with_gains(later, gains);
	struct profile_tree kept = *later;
	uint32_t *numbers = alloc_zeroed(later->path_count, sizeof(*numbers));
	struct tree_builder builder;

	kept.paths = alloc_zeroed(later->path_count, sizeof(*kept.paths));
	kept.path_count = 0;
	for (size_t i = 0; i < later->path_count; i++) {
		struct profile_path path = later->paths[i];

		if (!is_kept[i])
			continue;
		if (path.parent != NO_PARENT)
			path.parent = numbers[path.parent];
		path.values = &gains[i * later->metric_count];
		numbers[i] = (uint32_t)kept.path_count;
		kept.paths[kept.path_count++] = path;
	}
	tree_builder_open(&builder, interval, (const char *const *)later->metrics,
			  later->metric_count);

	uint32_t *added = counterpart_paths(&kept, &builder, false);

	for (size_t i = 0; i < kept.path_count; i++)
		tree_add_values(&builder, added[i], kept.paths[i].values);
	tree_builder_close(&builder);
	free(added);
	free(kept.paths);
	free(numbers);
	free(is_kept);
	free(gains);
}
