#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "bucket.h"
#include "core/stats.h"

#define HOUR_NS 3600000000000ULL
#define MOST_VALUES 3000

static int compare_values(const void *left, const void *right)
{
	uint64_t first = *(const uint64_t *)left, second = *(const uint64_t *)right;

	return (first > second) - (first < second);
}

/* From a few nanoseconds to hours, and from a needle to six decades wide. Sorted. */
static size_t draw_values(unsigned short seed, uint64_t *values)
{
	unsigned short state[3] = { seed, 7, seed };
	size_t count = 1 + (size_t)(pow(erand48(state), 3) * (MOST_VALUES - 1));
	double least = pow(10, erand48(state) * 9), decades = pow(erand48(state), 4) * 6;

	for (size_t i = 0; i < count; i++)
		values[i] = (uint64_t)(least * pow(10, erand48(state) * decades)) - 1;
	qsort(values, count, sizeof(*values), compare_values);
	return count;
}

static struct stats stats_of(const uint64_t *values, size_t count)
{
	struct stats stats = { 0 };

	/* From both ends inwards, so that buckets do not arrive in order. */
	for (size_t i = 0; i < count; i++)
		stats_add(&stats, values[i % 2 ? i / 2 : count - 1 - i / 2]);
	return stats;
}

static void assert_near(double actual, double expected, double share)
{
	if (!(fabs(actual - expected) <= expected * share))
		fail_msg("%.17g is not within %g of %.17g", actual, share, expected);
}

static void buckets_cover_every_value_once(void **state)
{
	(void)state;
	assert_int_equal(bucket_low(0), 0);
	assert_int_equal(histogram_bucket_high(BUCKET_COUNT - 1), UINT64_MAX);
	for (uint32_t index = 0; index < BUCKET_COUNT; index++) {
		assert_int_equal(bucket_of(bucket_low(index)), index);
		assert_int_equal(bucket_of(histogram_bucket_high(index)), index);
	}
}

static void a_histogram_stays_sorted_and_sparse(void **state)
{
	static const struct histogram_bucket added[] = {
		{ 9, 1 }, { 2, 5 }, { 400, 0 }, { 5, 1 }, { 9, 2 },
	};
	static const struct histogram_bucket expected[] = { { 2, 5 }, { 5, 1 }, { 9, 3 } };
	struct histogram histogram = { 0 };

	(void)state;
	for (size_t i = 0; i < 5; i++)
		histogram_add(&histogram, added[i].index, added[i].count);
	assert_int_equal(histogram.count, 3);
	for (size_t i = 0; i < 3; i++) {
		assert_int_equal(histogram.buckets[i].index, expected[i].index);
		assert_int_equal(histogram.buckets[i].count, expected[i].count);
	}
	free(histogram.buckets);
}

static void percentiles_are_within_five_percent_and_inside_the_extremes(void **state)
{
	static const size_t ranks[] = { 50, 90, 99 };
	uint64_t values[MOST_VALUES];

	(void)state;
	for (unsigned short seed = 0; seed < 500; seed++) {
		size_t count = draw_values(seed, values);
		struct stats stats = stats_of(values, count);

		for (enum percentile which = 0; which < PERCENTILE_COUNT; which++) {
			uint64_t exact = values[(count * ranks[which] + 99) / 100 - 1];
			uint64_t value;

			assert_true(stats_percentile(&stats, which, &value));
			assert_near((double)value, (double)exact, 0.05);
			assert_in_range(value, values[0], values[count - 1]);
		}
		stats_free(&stats);
	}
}

static void mean_and_deviation_match_a_two_pass_calculation(void **state)
{
	uint64_t values[MOST_VALUES];

	(void)state;
	for (unsigned short seed = 0; seed < 500; seed++) {
		size_t count = draw_values(seed, values);
		struct stats stats = stats_of(values, count);
		long double mean = 0, squares = 0;

		for (size_t i = 0; i < count; i++)
			mean += values[i];
		mean /= count;
		for (size_t i = 0; i < count; i++)
			squares += (values[i] - mean) * (values[i] - mean);
		assert_near(stats_mean(&stats), (double)mean, 1e-12);
		assert_near(stats_stddev(&stats), (double)sqrtl(squares / count), 1e-9);
		stats_free(&stats);
	}
}

static void hour_long_calls_keep_a_spread_of_one_nanosecond(void **state)
{
	struct stats stats = { 0 };

	(void)state;
	for (unsigned i = 0; i < 100000; i++)
		stats_add(&stats, i % 2 ? HOUR_NS + 1 : HOUR_NS - 1);
	assert_near(stats_mean(&stats), HOUR_NS, 1e-15);
	assert_near(stats_stddev(&stats), 1, 1e-12);
	stats_free(&stats);
}

static void a_trillion_calls_overflow_nothing(void **state)
{
	struct stats stats = { 0 };
	uint64_t median;

	(void)state;
	stats_add(&stats, 9999997);
	stats_add(&stats, 10000003);
	while (stats.samples < 1000000000000ULL) {
		struct tally whole = { .counters = &stats }, copy = { 0 };

		tally_merge(&copy, &whole, 1);
		tally_merge(&whole, &copy, 1);
		tally_free(&copy, 1);
	}
	assert_near(stats_mean(&stats), 1e7, 1e-15);
	assert_near(stats_stddev(&stats), 3, 1e-12);
	assert_true(stats_percentile(&stats, PERCENTILE_50, &median));
	assert_in_range(median, 9999997, 10000003);
	stats_free(&stats);
}

static void sums_that_disagree_give_no_spread_rather_than_a_huge_one(void **state)
{
	struct stats torn = { .samples = 2, .sum = 300, .sum_of_squares = 20000 };

	(void)state;
	assert_true(stats_stddev(&torn) == 0);
}

static void without_a_histogram_there_is_no_percentile(void **state)
{
	struct stats stats = { .samples = 2, .sum = 30, .min = 10, .max = 20 };
	uint64_t value;

	(void)state;
	assert_false(stats_percentile(&stats, PERCENTILE_50, &value));
}

static void a_mean_is_in_the_noise_only_if_there_is_noise_as_large(void **state)
{
	(void)state;
	assert_true(stats_in_noise(&(struct stats){ .samples = 2, .sum = 20, .noise = 10 }));
	assert_false(stats_in_noise(&(struct stats){ .samples = 2, .sum = 21, .noise = 10 }));
	assert_false(stats_in_noise(&(struct stats){ .samples = 2 }));
	assert_false(stats_in_noise(&(struct stats){ .noise = 10 }));
}

static void merged_tallies_add_up_and_an_empty_part_changes_no_extreme(void **state)
{
	struct stats first = stats_of((uint64_t[]){ 10, 30, 50 }, 3);
	struct stats second = stats_of((uint64_t[]){ 70 }, 1);
	struct tally whole = { 0 };

	(void)state;
	first.noise = 4;
	second.noise = 8;
	tally_merge(&whole, &(struct tally){ 6, 3, 1, 1, 1, 2, 1, 3, 1, 900, 700, &first }, 1);
	tally_merge(&whole, &(struct tally){ .calls = 1, .open = 1 }, 1);
	tally_merge(&whole, &(struct tally){ .counters = &(struct stats){ 0 } }, 1);
	tally_merge(&whole, &(struct tally){ .calls = 1, .returned = 1, .counters = &second }, 1);
	assert_memory_equal(
		&whole, (&(struct tally){ 8, 4, 1, 2, 1, 2, 1, 3, 1, 900, 700, whole.counters }),
		sizeof(whole));
	assert_int_equal(whole.counters->total, 160);
	assert_int_equal(whole.counters->min, 10);
	assert_int_equal(whole.counters->max, 70);
	assert_int_equal(whole.counters->histogram.count, 4);
	assert_near(stats_stddev(whole.counters), sqrt(500), 1e-12);
	assert_near(whole.counters->noise, 5, 1e-12);
	tally_free(&whole, 1);
	stats_free(&first);
	stats_free(&second);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(buckets_cover_every_value_once),
		cmocka_unit_test(a_histogram_stays_sorted_and_sparse),
		cmocka_unit_test(percentiles_are_within_five_percent_and_inside_the_extremes),
		cmocka_unit_test(mean_and_deviation_match_a_two_pass_calculation),
		cmocka_unit_test(hour_long_calls_keep_a_spread_of_one_nanosecond),
		cmocka_unit_test(a_trillion_calls_overflow_nothing),
		cmocka_unit_test(sums_that_disagree_give_no_spread_rather_than_a_huge_one),
		cmocka_unit_test(without_a_histogram_there_is_no_percentile),
		cmocka_unit_test(a_mean_is_in_the_noise_only_if_there_is_noise_as_large),
		cmocka_unit_test(merged_tallies_add_up_and_an_empty_part_changes_no_extreme),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
