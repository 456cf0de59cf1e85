#include "profile/interval.h"

#include <string.h>
#include <sys/param.h>

#include "bucket.h"
#include "core/alloc.h"
#include "core/stats.h"

/* Dumps are read from live maps, so one field may lag behind what an earlier dump saw. */
static uint64_t growth(uint64_t earlier, uint64_t later)
{
	return later > earlier ? later - earlier : 0;
}

static void *copy_array(const void *items, size_t count, size_t size)
{
	return items ? memcpy(alloc_zeroed(count, size), items, count * size) : NULL;
}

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

static struct tally subtract_tally(const struct tally *earlier, const struct tally *later,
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

/* Starts at `*next`, where the last search ended, because threads mostly keep their order. */
static const struct tally *find_thread(const struct profile_function *function, int tid,
				       size_t *next)
{
	static const struct tally none;

	for (size_t i = 0; i < function->thread_count; i++) {
		size_t index = (*next + i) % function->thread_count;

		if (function->threads[index].tid == tid) {
			*next = index + 1;
			return &function->threads[index].tally;
		}
	}
	return &none;
}

static struct profile_function subtract_function(const struct profile_function *earlier,
						 const struct profile_function *later,
						 size_t event_count)
{
	struct profile_function interval = {
		.name = alloc_string(later->name),
		.symbol = alloc_string(later->symbol),
		.module = alloc_string(later->module),
		.file = alloc_string(later->file),
		.line = later->line,
		.vaddr = later->vaddr,
		.exit = alloc_string(later->exit),
		.tally = subtract_tally(&earlier->tally, &later->tally, event_count),
	};
	size_t next = 0;

	for (size_t i = 0; i < later->thread_count; i++) {
		const struct profile_thread *thread = &later->threads[i];
		const struct tally *before = find_thread(earlier, thread->tid, &next);

		*ARRAY_APPEND(interval.threads, interval.thread_count) = (struct profile_thread){
			.tid = thread->tid,
			.name = alloc_string(thread->name),
			.tally = subtract_tally(before, &thread->tally, event_count),
		};
	}
	return interval;
}

static void copy_setup(const struct profile *from, struct profile *to)
{
	for (size_t i = 0; i < from->command_count; i++)
		*ARRAY_APPEND(to->command, to->command_count) = alloc_string(from->command[i]);
	for (size_t i = 0; i < from->event_count; i++) {
		struct profile_event *event = ARRAY_APPEND(to->events, to->event_count);

		event->name = alloc_string(from->events[i].name);
		event->reason = alloc_string(from->events[i].reason);
	}
	for (size_t i = 0; i < from->probe_cost_count; i++) {
		const struct profile_probe_cost *probe = &from->probe_costs[i];

		*ARRAY_APPEND(to->probe_costs, to->probe_cost_count) = (struct profile_probe_cost){
			.kind = alloc_string(probe->kind),
			.cost = copy_array(probe->cost, from->event_count, sizeof(double)),
			.noise = copy_array(probe->noise, from->event_count, sizeof(double)),
		};
	}
}

static bool holds(const struct notes *notes, const char *line)
{
	for (size_t i = 0; i < notes->count; i++) {
		if (strcmp(notes->lines[i], line) == 0)
			return true;
	}
	return false;
}

void profile_interval(const struct profile *earlier, const struct profile *later,
		      struct profile *interval)
{
	static const struct profile_function none;
	size_t comparable =
		earlier->event_count == later->event_count ? earlier->function_count : 0;

	*interval = (struct profile){
		.final = later->final,
		.interval = true,
		.raw = later->raw,
		.elapsed_ns = later->elapsed_ns,
		.interval_start_ns = earlier->elapsed_ns,
		.pid = later->pid,
		.has_exit_status = later->has_exit_status,
		.exit_status = later->exit_status,
		.functions = alloc_zeroed(later->function_count, sizeof(*later->functions)),
		.function_count = later->function_count,
	};
	copy_setup(later, interval);
	for (size_t i = 0; i < later->function_count; i++)
		interval->functions[i] =
			subtract_function(i < comparable ? &earlier->functions[i] : &none,
					  &later->functions[i], later->event_count);
	for (size_t i = 0; i < later->warnings.count; i++) {
		if (!holds(&earlier->warnings, later->warnings.lines[i]))
			notes_add(&interval->warnings, "%s", later->warnings.lines[i]);
	}
}
