#include "core/stats.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bucket.h"
#include "core/alloc.h"

const char *const percentile_names[PERCENTILE_COUNT] = { "p50", "p90", "p99" };
static const unsigned percentile_ranks[PERCENTILE_COUNT] = { 50, 90, 99 };

uint64_t histogram_bucket_high(uint32_t index)
{
	return index + 1 < BUCKET_COUNT ? bucket_low(index + 1) - 1 : UINT64_MAX;
}

void histogram_add(struct histogram *histogram, uint32_t index, uint64_t count)
{
	size_t place = histogram->count;

	if (!count)
		return;
	while (place > 0 && histogram->buckets[place - 1].index > index)
		place--;
	if (place > 0 && histogram->buckets[place - 1].index == index) {
		histogram->buckets[place - 1].count += count;
		return;
	}

	struct histogram_bucket *last = ARRAY_APPEND(histogram->buckets, histogram->count);
	struct histogram_bucket *bucket = &histogram->buckets[place];

	memmove(bucket + 1, bucket, (size_t)(last - bucket) * sizeof(*bucket));
	*bucket = (struct histogram_bucket){ .index = index, .count = count };
}

void histogram_merge(struct histogram *whole, const struct histogram *part)
{
	for (size_t i = 0; i < part->count; i++)
		histogram_add(whole, part->buckets[i].index, part->buckets[i].count);
}

void stats_add(struct stats *stats, uint64_t value)
{
	stats->min = stats->samples ? MIN(stats->min, value) : value;
	stats->max = MAX(stats->max, value);
	stats->samples++;
	stats->total += value;
	stats->self += value;
	stats->sum += value;
	stats->sum_of_squares += (unsigned __int128)value * value;
	histogram_add(&stats->histogram, bucket_of(value), 1);
}

double stats_mean(const struct stats *stats)
{
	return (double)stats->sum / (double)stats->samples;
}

double stats_stddev(const struct stats *stats)
{
	/* The two large terms cancel, so they are subtracted as integers, before any rounding. */
	unsigned __int128 square = (unsigned __int128)stats->sum * stats->sum;
	unsigned __int128 quotient = square / stats->samples;
	double samples = (double)stats->samples;

	/* Sums that were read while a call ended can disagree. */
	if (stats->sum_of_squares <= quotient)
		return 0;

	double remainder = (double)(square % stats->samples) / samples;

	return sqrt(((double)(stats->sum_of_squares - quotient) - remainder) / samples);
}

/* The middle of the part of the bucket that lies between the least and the greatest sample. */
static uint64_t bucket_middle(const struct stats *stats, uint32_t index)
{
	uint64_t low = MIN(MAX(bucket_low(index), stats->min), stats->max);
	uint64_t high = MIN(MAX(histogram_bucket_high(index), stats->min), stats->max);

	return low + (high - low) / 2;
}

bool stats_percentile(const struct stats *stats, enum percentile which, uint64_t *value)
{
	const struct histogram *histogram = &stats->histogram;
	unsigned __int128 all = 0, seen = 0;

	if (!stats->samples)
		return false;
	if (stats->stated_percentiles) {
		*value = stats->stated_percentiles[which];
		return true;
	}
	for (size_t i = 0; i < histogram->count; i++)
		all += histogram->buckets[i].count;
	for (size_t i = 0; i < histogram->count; i++) {
		seen += histogram->buckets[i].count;
		if (seen * 100 >= all * percentile_ranks[which]) {
			*value = bucket_middle(stats, histogram->buckets[i].index);
			return true;
		}
	}
	return false;
}

bool stats_in_noise(const struct stats *stats)
{
	return stats->samples && stats->noise > 0 && stats_mean(stats) <= stats->noise;
}

struct run_stats run_stats_of(const struct stats *stats)
{
	if (!stats)
		return (struct run_stats){ 0 };
	/* Two builds' probes run about as cold, which matters only if they may be the whole figure.
	 */
	double noise =
		stats_in_noise(stats) ? stats->noise : MAX(stats->noise - stats->cold_noise, 0);

	return (struct run_stats){ stats->samples, stats->sum, stats->subtracted, noise };
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

void sort_doubles(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
}

double median_of(double *values, size_t count)
{
	sort_doubles(values, count);
	return values[count / 2];
}

double quartile_deviation(const double *sorted, size_t count)
{
	return (sorted[count - 1 - count / 4] - sorted[count / 4]) / 2;
}
