#include "profile/interval.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "bucket.h"
#include "core/profile_fields.h"
#include "core/stats.h"
#include "profile/tree_sum.h"

/* A dump's shares and its clock are read moments apart, so a smaller one shows no throttling. */
#define LEAST_UNOBSERVED 0.005

/* Dumps are read from live maps, so one field may lag behind what an earlier dump saw. */
#define GROWTH(earlier, later) ((later)-MIN(earlier, later))

struct dumps {
	const struct profile *earlier, *later;
	size_t event_count;
};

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
		histogram_add(interval, bucket->index, GROWTH(before, bucket->count));
	}
}

static void narrow_extremes(const struct stats *earlier, struct stats *interval)
{
	const struct histogram *histogram = &interval->histogram;
	uint64_t min = interval->min, max = interval->max;

	free(interval->stated_percentiles);
	interval->stated_percentiles = NULL;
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

/* The bounds of two estimates say little about their difference, so only the lower is kept. */
static struct profile_estimate subtract_estimate(const struct dumps *dumps,
						 const struct profile_function *earlier,
						 const struct profile_function *later,
						 uint64_t calls)
{
	double before_ns = (double)profile_function_counted_ns(dumps->earlier, later);
	double after_ns = (double)profile_function_counted_ns(dumps->later, later);

	if (before_ns == 0)
		return later->estimate;
	if (after_ns <= before_ns)
		return (struct profile_estimate){ 0 };

	double unobserved =
		(later->estimate.unobserved * after_ns - earlier->estimate.unobserved * before_ns) /
		(after_ns - before_ns);

	if (unobserved < LEAST_UNOBSERVED)
		return (struct profile_estimate){ 0 };
	if (!calls && unobserved > 1 - LEAST_UNOBSERVED)
		return (struct profile_estimate){ .unobserved = 1 };

	bool was_throttled = earlier->estimate.unobserved > 0;
	double before = was_throttled ? earlier->estimate.calls : (double)earlier->tally.calls;
	double more = later->estimate.calls - before;
	bool is_known = !(was_throttled && before == 0) && more >= (double)calls;

	return (struct profile_estimate){
		.unobserved = MIN(unobserved, 1),
		.calls = is_known ? more : 0,
		.calls_low = (double)calls,
	};
}

static void subtract_slowdown(const struct profile *earlier, const struct profile *later,
			      struct profile_overhead *interval)
{
	double before_ns = (double)profile_counted_ns(earlier);
	double after_ns = (double)profile_counted_ns(later);
	double delay_ns = GROWTH(profile_delay_share(earlier) * before_ns,
				 profile_delay_share(later) * after_ns);
	bool is_known = earlier->overhead.is_known && later->overhead.is_known;
	/* An estimate less a lower bound is no bound. */
	bool has_bound = earlier->overhead.is_known ||
			 (earlier->overhead.slowdown_at_least && !later->overhead.is_known);

	profile_set_delay_share(
		interval, has_bound && after_ns > before_ns ? delay_ns / (after_ns - before_ns) : 1,
		is_known);
}

static void subtract_fields(const struct dumps *dumps, const struct field *fields,
			    const void *earlier, const void *later, void *interval);

/* NOLINTBEGIN(misc-no-recursion): as deep as the tables, which hold no cycle */
static void subtract_item(const struct dumps *dumps, const struct field *field, const void *earlier,
			  const void *later, void *interval)
{
	enum field_type type = field->type;

	/* A function that was taken out and added again has begun anew. */
	if (field->fields == function_fields &&
	    ((const struct profile_function *)later)->counted_from_ns > dumps->earlier->elapsed_ns)
		earlier = field_zeroes;
	if (field->fields)
		subtract_fields(dumps, field->fields, earlier, later, interval);
	else if (type == FIELD_HISTOGRAM)
		subtract_histogram(earlier, later, memset(interval, 0, field->size));
	else if (type == FIELD_DOUBLE)
		*(double *)interval = GROWTH(*(const double *)earlier, *(const double *)later);
	else
		field_store(type, interval,
			    GROWTH(field_load(type, earlier), field_load(type, later)));

	/* What the rows' rules cannot say. */
	if (field->fields == stats_fields && ((const struct stats *)earlier)->samples)
		narrow_extremes(earlier, interval);
	if (field->fields == function_fields) {
		struct profile_function *function = interval;

		function->estimate =
			subtract_estimate(dumps, earlier, later, function->tally.calls);
	}
}

static void subtract_array(const struct dumps *dumps, const struct field *field,
			   const void *earlier, const void *later, void *interval, size_t length)
{
	void **before = field_match(field, later, earlier, dumps->event_count);

	for (size_t i = 0; i < length; i++) {
		if (before[i] && field->interval == KEEP_NEW)
			continue;

		const void *item = field_item(field, later, i);
		void *copy = memcpy(field_append(field, interval), item, field->size);

		if (field->interval == KEEP_NEW)
			field_unshare_item(field, copy, dumps->event_count);
		else
			subtract_item(dumps, field, before[i] ? before[i] : field_zeroes, item,
				      copy);
	}
	free(before);
}

/* `interval` begins as `later` assigned, and ends up sharing nothing with it. */
static void subtract_fields(const struct dumps *dumps, const struct field *fields,
			    const void *earlier, const void *later, void *interval)
{
	for (const struct field *field = fields; field->type; field++) {
		if (field->interval == KEEP_LATER) {
			field_unshare(field, interval, dumps->event_count);
			continue;
		}

		size_t length = field_length(field, later, dumps->event_count);

		if (field->shape != SHAPE_SINGLE || field->interval == DROP)
			field_clear(field, interval);
		if (!length || field->interval == DROP)
			continue;
		if (field->shape == SHAPE_ARRAY) {
			subtract_array(dumps, field, earlier, later, interval, length);
			continue;
		}
		if (field->shape != SHAPE_SINGLE) {
			field_allocate(field, interval, dumps->event_count);
			memcpy(field_item(field, interval, 0), field_item(field, later, 0),
			       length * field->size);
		}
		for (size_t i = 0; i < length; i++)
			subtract_item(dumps, field, field_item(field, earlier, i),
				      field_item(field, later, i), field_item(field, interval, i));
	}
}
/* NOLINTEND(misc-no-recursion) */

void profile_interval(const struct profile *earlier, const struct profile *later,
		      struct profile *interval)
{
	/* A warning is not new again in a new epoch. */
	const struct profile nothing = { .warnings = earlier->warnings };

	if (earlier->event_count != later->event_count || earlier->resets != later->resets ||
	    (earlier->function_count && earlier->counted_from_ns != later->counted_from_ns))
		earlier = &nothing;

	const struct dumps dumps = { earlier, later, later->event_count };

	*interval = *later;
	subtract_fields(&dumps, profile_fields, earlier, later, interval);
	interval->interval = true;
	interval->interval_start_ns = MAX(earlier->elapsed_ns, later->counted_from_ns);
	if (profile_counted_ns(earlier))
		subtract_slowdown(earlier, later, &interval->overhead);
	else
		interval->overhead = later->overhead;
	tree_subtract(&earlier->calls, &later->calls, &interval->calls);
	tree_subtract(&earlier->sampling.tree, &later->sampling.tree, &interval->sampling.tree);
	tree_subtract(&earlier->sampling.by_address, &later->sampling.by_address,
		      &interval->sampling.by_address);
}
