#include "serve/prometheus/series.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/stats.h"
#include "core/text.h"
#include "report/view/keys.h"

#define FIRST_BOUND_BITS 7

struct gathering {
	const struct profile *profile;
	const struct series_set *before;
	struct series_set set;
	struct name_index known; /* the labels of `set` */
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
	else if (function->is_span)
		fputs(",kind=\"span\"", out);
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

static int compare_labels(const void *left, const void *right)
{
	return strcmp(((const struct series *)left)->labels,
		      ((const struct series *)right)->labels);
}

static const struct series *find_before(const struct gathering *gathering, char *labels)
{
	const struct series_set *before = gathering->before;

	return !before->count ? NULL
			      : bsearch(&(struct series){ .labels = labels }, before->items,
					before->count, sizeof(*before->items), compare_labels);
}

/* Takes over the labels. Returns an index, since the series move as they grow. */
static size_t series_with(struct gathering *gathering, char *labels)
{
	struct series_set *set = &gathering->set;
	size_t index = name_index_find(&gathering->known, labels);

	if (index < set->count) {
		free(labels);
		return index;
	}

	const struct series *before = find_before(gathering, labels);

	name_index_add(&gathering->known, labels);
	*ARRAY_APPEND(set->items, set->count) = (struct series){
		.labels = labels,
		.values = alloc_zeroed(set->value_count, sizeof(uint64_t)),
		.key_count = before ? before->key_count : 0,
	};
	return set->count - 1;
}

static char *labels_of_key(const struct series *function, const char *key)
{
	struct text_buffer labels;

	fputs(function->labels, text_buffer_open(&labels));
	series_print_label(labels.stream, ",key", key_text(key));
	return text_buffer_close(&labels);
}

/* A key that was once refused stays so, as the room never grows: else `[other]` would fall. */
static bool admit(struct gathering *gathering, struct series *function, char *labels)
{
	if (find_before(gathering, labels) ||
	    name_index_find(&gathering->known, labels) != LOOKUP_NONE)
		return true;
	if (function->key_count >= LABELLED_KEYS_PER_FUNCTION ||
	    gathering->set.key_count >= LABELLED_KEYS)
		return false;
	function->key_count++;
	gathering->set.key_count++;
	return true;
}

static void add_calls(struct gathering *gathering, size_t index, bool is_key,
		      const struct tally *tally)
{
	struct series *series = &gathering->set.items[index];

	add_tally(series->values, gathering->profile, tally);
	series->open += tally->open;
	series->has_calls = true;
	series->is_key = is_key;
}

/* `[other]` is there from the start, and has what belongs to no key. */
static void add_keys(struct gathering *gathering, size_t index,
		     const struct profile_function *function)
{
	struct series_set *set = &gathering->set;
	const struct profile_key **keys =
		keys_by_cost(function, profile_find_measured(gathering->profile, "wall-ns"));
	size_t other = series_with(gathering, labels_of_key(&set->items[index], KEY_OTHER));

	add_calls(gathering, other, true,
		  &(struct tally){ .missing_probes = function->tally.missing_probes });
	for (size_t i = 0; i < function->key_count; i++) {
		char *labels = labels_of_key(&set->items[index], keys[i]->key);
		struct tally tally = keys[i]->tally;

		tally.missing_probes = 0;
		if (admit(gathering, &set->items[index], labels)) {
			add_calls(gathering, series_with(gathering, labels), true, &tally);
		} else {
			add_calls(gathering, other, true, &tally);
			free(labels);
		}
	}
	free(keys);
}

static void add_function(struct gathering *gathering, const struct profile_function *function)
{
	const struct profile_estimate *estimate = &function->estimate;
	bool is_exact = estimate->unobserved == 0;
	size_t index = series_with(gathering, labels_of(function));
	struct series *series = &gathering->set.items[index];

	series->unobserved = MAX(series->unobserved, estimate->unobserved);
	series->estimated_calls += is_exact ? (double)function->tally.calls : estimate->calls;
	series->lacks_estimate |= !is_exact && estimate->calls == 0;
	series->has_conditions |= function->conditions.count > 0;
	series->values[VALUE_FILTERED] += function->filtered;
	if (function_is_keyed(function))
		add_keys(gathering, index, function);
	else
		add_calls(gathering, index, false, &function->tally);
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
	struct gathering gathering = { .profile = profile, .before = set };
	struct series_set *next = &gathering.set;

	next->value_count = VALUE_FIRST_EVENT + 2 * profile->event_count;
	next->probes_ns = profile->overhead.probes_ns;
	next->resets = profile->resets;
	if (next->resets != set->resets || next->value_count != set->value_count)
		series_free(set);
	next->key_count = set->key_count;
	for (size_t i = 0; i < profile->function_count; i++)
		add_function(&gathering, &profile->functions[i]);
	name_index_free(&gathering.known);
	if (next->count)
		qsort(next->items, next->count, sizeof(*next->items), compare_labels);
	keep_from_falling(next, set);
	series_free(set);
	*set = *next;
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
