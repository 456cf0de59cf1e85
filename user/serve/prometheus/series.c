#include "serve/prometheus/series.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/stats.h"
#include "core/text.h"

#define FIRST_BOUND_BITS 7

struct labelled_row {
	char *labels;
	const struct profile_function *function;
};

/*
 * 2^n - 1 ns, from 127 ns to 69 s. The kernel's buckets end there too, so each call is on its true
 * side of every bound, as it would not be with round ones.
 */
uint64_t series_bound_ns(size_t index)
{
	return index + 1 < BOUND_COUNT ? (1ULL << (FIRST_BOUND_BITS + index)) - 1 : UINT64_MAX;
}

/* The format has an escape for a newline, but would pass other control characters as they are. */
void series_print_label(FILE *out, const char *name, const char *value)
{
	struct text_buffer safe;

	text_print_lines(text_buffer_open(&safe), value ? value : "");
	fprintf(out, "%s=\"", name);
	for (const char *next = text_buffer_close(&safe); *next; next++) {
		if (strchr("\\\"\n", *next))
			fputc_unlocked('\\', out);
		fputc_unlocked(*next == '\n' ? 'n' : *next, out);
	}
	fputc('"', out);
	free(safe.text);
}

static char *labels_of(const struct profile_function *function)
{
	struct text_buffer labels;
	FILE *out = text_buffer_open(&labels);

	series_print_label(out, "function", function->name);
	series_print_label(out, ",module", function->module);
	/* A region may bear the name of the function around it, and is no further call of that. */
	if (function->is_region)
		fputs(",kind=\"region\"", out);
	return text_buffer_close(&labels);
}

/* The last bound's count is not `samples`: calls that found no bucket would pass for slow ones. */
static void add_durations(uint64_t *values, const struct stats *wall)
{
	const struct histogram *histogram = &wall->histogram;
	uint64_t calls = 0;

	values[VALUE_WALL_SUM_NS] += wall->sum;
	for (size_t i = 0, next = 0; i < BOUND_COUNT; i++) {
		while (next < histogram->count &&
		       histogram_bucket_high(histogram->buckets[next].index) <= series_bound_ns(i))
			calls += histogram->buckets[next++].count;
		values[VALUE_FIRST_BOUND + i] += calls;
	}
}

static void add_tally(uint64_t *values, const struct profile *profile, const struct tally *tally)
{
	const struct stats *wall = tally_stats(tally, profile_find_measured(profile, "wall-ns"));

	values[VALUE_CALLS] += tally->calls;
	values[VALUE_RETURNED] += tally->returned;
	values[VALUE_UNWOUND] += tally->unwound;
	values[VALUE_LOST] += tally->lost;
	values[VALUE_INCOMPLETE] += tally->incomplete;
	values[VALUE_LEFT_OUT] += tally->left_out;
	values[VALUE_MISSING_PROBES] += tally->missing_probes;
	values[VALUE_UNWOUND_TIMED] += tally->unwound_timed;
	values[VALUE_UNWOUND_NS] += tally->unwound_wall_ns;
	if (wall)
		add_durations(values, wall);
	for (size_t i = 0; tally->counters && i < profile->event_count; i++) {
		values[VALUE_FIRST_EVENT + 2 * i] += tally->counters[i].total;
		values[VALUE_FIRST_EVENT + 2 * i + 1] += tally->counters[i].self;
	}
}

static void add_row(struct series *series, const struct profile *profile,
		    const struct profile_function *function)
{
	const struct profile_estimate *estimate = &function->estimate;
	bool is_exact = estimate->unobserved == 0;

	add_tally(series->values, profile, &function->tally);
	series->open += function->tally.open;
	series->unobserved = MAX(series->unobserved, estimate->unobserved);
	series->estimated_calls += is_exact ? (double)function->tally.calls : estimate->calls;
	series->lacks_estimate |= !is_exact && estimate->calls == 0;
}

static int compare_labels(const void *left, const void *right)
{
	return strcmp(((const struct labelled_row *)left)->labels,
		      ((const struct labelled_row *)right)->labels);
}

static struct series_set gather(const struct profile *profile)
{
	struct labelled_row *rows = alloc_zeroed(profile->function_count, sizeof(*rows));
	struct series_set set = {
		.items = alloc_zeroed(profile->function_count, sizeof(*set.items)),
		.value_count = VALUE_FIRST_EVENT + 2 * profile->event_count,
		.probes_ns = profile->overhead.probes_ns,
		.resets = profile->resets,
	};
	struct series *series = NULL;

	for (size_t i = 0; i < profile->function_count; i++)
		rows[i] = (struct labelled_row){ labels_of(&profile->functions[i]),
						 &profile->functions[i] };
	qsort(rows, profile->function_count, sizeof(*rows), compare_labels);
	for (size_t i = 0; i < profile->function_count; i++) {
		if (series && strcmp(series->labels, rows[i].labels) == 0) {
			free(rows[i].labels);
		} else {
			series = &set.items[set.count++];
			series->labels = rows[i].labels;
			series->values = alloc_zeroed(set.value_count, sizeof(*series->values));
		}
		add_row(series, profile, rows[i].function);
	}
	free(rows);
	return set;
}

static void keep_from_falling(struct series_set *set, const struct series_set *before)
{
	set->probes_ns = MAX(set->probes_ns, before->probes_ns);
	for (size_t i = 0, j = 0; i < set->count && j < before->count;) {
		int order = strcmp(set->items[i].labels, before->items[j].labels);

		for (size_t k = 0; order == 0 && k < set->value_count; k++)
			set->items[i].values[k] =
				MAX(set->items[i].values[k], before->items[j].values[k]);
		i += order <= 0;
		j += order >= 0;
	}
}

void series_update(struct series_set *set, const struct profile *profile)
{
	struct series_set next = gather(profile);

	if (next.resets == set->resets && next.value_count == set->value_count)
		keep_from_falling(&next, set);
	series_free(set);
	*set = next;
}

void series_free(struct series_set *set)
{
	for (size_t i = 0; i < set->count; i++) {
		free(set->items[i].labels);
		free(set->items[i].values);
	}
	free(set->items);
	*set = (struct series_set){ 0 };
}
