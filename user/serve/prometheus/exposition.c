#include "serve/prometheus/exposition.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/number.h"
#include "core/system.h"

#define DURATION "pmbpf_call_duration_seconds"
#define FILTERED "pmbpf_filtered_calls_total"
#define UNWOUND_TIME "pmbpf_unwound_seconds_total"

/* For printf(), with every digit. */
#define SECONDS "%llu.%09llu"
#define IN_SECONDS(time_ns) (time_ns) / NS_PER_SECOND, (time_ns) % NS_PER_SECOND

static const struct {
	const char *name, *help;
} call_counts[] = {
	[VALUE_CALLS] = { "pmbpf_calls_total", "Entries into the function." },
	[VALUE_RETURNED] = { "pmbpf_returned_calls_total", "Calls that returned." },
	[VALUE_UNWOUND] = { "pmbpf_unwound_calls_total",
			    "Calls left by an exception, a longjmp or the thread's end." },
	[VALUE_LOST] = { "pmbpf_lost_calls_total", "Calls whose end could not be seen." },
	[VALUE_INCOMPLETE] = { "pmbpf_incomplete_calls_total",
			       "Returned calls whose perf counters missed part of the call." },
	[VALUE_LEFT_OUT] = { "pmbpf_left_out_calls_total",
			     "Returned calls that are in no counter." },
	[VALUE_MISSING_PROBES] = { "pmbpf_missing_probes_total",
				   "Times that a probe was found missing, so that calls went "
				   "uncounted." },
	[VALUE_UNWOUND_TIMED] = { "pmbpf_timed_unwound_calls_total",
				  "Unwound calls whose time is known." },
};

static void print_family(FILE *out, const char *name, const char *type, const char *help)
{
	fprintf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void print_single(FILE *out, const char *name, const char *type, const char *help,
			 double value)
{
	print_family(out, name, type, help);
	fprintf(out, "%s ", name);
	number_print_double(out, value);
	fputc('\n', out);
}

static void print_count(FILE *out, const char *name, const struct series *series, uint64_t count)
{
	fprintf(out, "%s{%s} %" PRIu64 "\n", name, series->labels, count);
}

static void write_call_counts(FILE *out, const struct series_set *set)
{
	for (size_t i = 0; i < ARRAY_SIZE(call_counts); i++) {
		print_family(out, call_counts[i].name, "counter", call_counts[i].help);
		for (size_t j = 0; j < set->count; j++)
			print_count(out, call_counts[i].name, &set->items[j],
				    set->items[j].values[i]);
	}
	print_family(out, UNWOUND_TIME, "counter", "Wall time in the timed unwound calls.");
	for (size_t i = 0; i < set->count; i++)
		fprintf(out, UNWOUND_TIME "{%s} " SECONDS "\n", set->items[i].labels,
			IN_SECONDS(set->items[i].values[VALUE_UNWOUND_NS]));
	print_family(out, "pmbpf_open_calls", "gauge", "Calls that are running.");
	for (size_t i = 0; i < set->count; i++)
		print_count(out, "pmbpf_open_calls", &set->items[i], set->items[i].open);
}

static void write_event(FILE *out, const struct profile *profile, const struct series_set *set,
			const char *metric, int event, bool self)
{
	const char *name = profile->events[event].name;
	const struct event_kind *kind = event_kind_find(name);

	for (size_t i = 0; i < set->count; i++) {
		uint64_t value = set->items[i].values[VALUE_FIRST_EVENT + 2 * event + self];

		fprintf(out, "%s{%s", metric, set->items[i].labels);
		if (!kind)
			series_print_label(out, ",event", name);
		fputs("} ", out);
		if (kind && kind->source == EVENT_TIME)
			fprintf(out, SECONDS, IN_SECONDS(value));
		else
			fprintf(out, "%" PRIu64, value);
		fputc('\n', out);
	}
}

/* pmbpf_off_cpu_seconds_total for off-cpu-ns. Without a kind, the metric for all other events. */
static char *start_event_family(FILE *out, const struct event_kind *kind, bool self)
{
	const char *stem = kind ? kind->name : "events", *unit = "";
	size_t length = strlen(stem);

	if (kind && kind->source == EVENT_TIME) {
		length -= strlen("-ns");
		unit = "_seconds";
	} else if (kind && kind->source == EVENT_TSC) {
		unit = "_ticks";
	}

	char *metric =
		alloc_printf("pmbpf_%s%.*s%s_total", self ? "self_" : "", (int)length, stem, unit);
	char *help = alloc_printf("In returned calls, %s: %s.",
				  self ? "without measured callees" : "with their callees",
				  kind ? kind->description : "the event that the label names");

	for (char *dash = metric; (dash = strchr(dash, '-'));)
		*dash = '_';
	print_family(out, metric, "counter", help);
	free(help);
	return metric;
}

/* A name that the user spells, such as cycles:k or r01c2, is safe only in a label. */
static void write_events_of_kind(FILE *out, const struct profile *profile,
				 const struct series_set *set, const struct event_kind *kind,
				 bool self)
{
	char *metric = NULL;

	for (int i = 0; (size_t)i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (event->reason || event_kind_find(event->name) != kind)
			continue;
		if (!metric)
			metric = start_event_family(out, kind, self);
		write_event(out, profile, set, metric, i, self);
	}
	free(metric);
}

static void write_events(FILE *out, const struct profile *profile, const struct series_set *set)
{
	size_t count;
	const struct event_kind *kinds = event_kinds(&count);

	for (size_t i = 0; i <= count; i++) {
		write_events_of_kind(out, profile, set, i < count ? &kinds[i] : NULL, false);
		write_events_of_kind(out, profile, set, i < count ? &kinds[i] : NULL, true);
	}
	print_family(out, "pmbpf_unmeasured_event_info", "gauge",
		     "An event that was asked for and has no metric, and why.");
	for (size_t i = 0; i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (!event->reason)
			continue;
		series_print_label(out, "pmbpf_unmeasured_event_info{event", event->name);
		series_print_label(out, ",reason", event->reason);
		fputs("} 1\n", out);
	}
}

static void write_histogram(FILE *out, char *const *bounds, const struct series *series)
{
	const uint64_t *calls = &series->values[VALUE_FIRST_BOUND];

	/* These lines are most of the response, and printf() would be most of its cost. */
	for (size_t i = 0; i < BOUND_COUNT; i++) {
		fputs_unlocked(DURATION "_bucket{", out);
		fputs_unlocked(series->labels, out);
		fputs_unlocked(bounds[i], out);
		number_print_u128(out, calls[i]);
		fputc_unlocked('\n', out);
	}
	fprintf(out, DURATION "_sum{%s} " SECONDS "\n", series->labels,
		IN_SECONDS(series->values[VALUE_WALL_SUM_NS]));
	print_count(out, DURATION "_count", series, calls[BOUND_COUNT - 1]);
}

static void write_durations(FILE *out, const struct series_set *set)
{
	char *bounds[BOUND_COUNT];

	for (size_t i = 0; i + 1 < BOUND_COUNT; i++)
		bounds[i] = alloc_printf(",le=\"" SECONDS "\"} ", IN_SECONDS(series_bound_ns(i)));
	bounds[BOUND_COUNT - 1] = alloc_string(",le=\"+Inf\"} ");
	print_family(out, DURATION, "histogram", "The wall time of each returned call.");
	for (size_t i = 0; i < set->count; i++)
		write_histogram(out, bounds, &set->items[i]);
	for (size_t i = 0; i < BOUND_COUNT; i++)
		free(bounds[i]);
}

static void print_gauge(FILE *out, const char *name, const struct series *series, double value)
{
	fprintf(out, "%s{%s} ", name, series->labels);
	number_print_double(out, value);
	fputc('\n', out);
}

static void write_estimates(FILE *out, const struct profile *profile, const struct series_set *set)
{
	print_family(out, "pmbpf_observed_ratio", "gauge",
		     "The share of the time for which the function had its probes.");
	for (size_t i = 0; i < set->count; i++) {
		if (!set->items[i].is_key)
			print_gauge(out, "pmbpf_observed_ratio", &set->items[i],
				    1 - set->items[i].unobserved);
	}
	if (profile->overhead.budget == 0)
		return;
	/* No counter: an estimate may fall, which Prometheus would take for a restart. */
	print_family(
		out, "pmbpf_estimated_calls", "gauge",
		"An estimate of all calls, including those made while the probes were throttled.");
	for (size_t i = 0; i < set->count; i++) {
		if (!set->items[i].is_key && !set->items[i].lacks_estimate)
			print_gauge(out, "pmbpf_estimated_calls", &set->items[i],
				    set->items[i].estimated_calls);
	}
}

static void write_filtered(FILE *out, const struct series_set *set)
{
	for (size_t i = 0, count = 0; i < set->count; i++) {
		if (!set->items[i].has_conditions)
			continue;
		if (!count++)
			print_family(out, FILTERED, "counter",
				     "Calls that --where left out of the other metrics.");
		print_count(out, FILTERED, &set->items[i], set->items[i].values[VALUE_FILTERED]);
	}
}

static void write_run(FILE *out, const struct profile *profile, uint64_t probes_ns)
{
	const struct profile_overhead *overhead = &profile->overhead;

	if (overhead->is_known || probes_ns)
		print_single(out, "pmbpf_overhead_seconds_total", "counter",
			     "An estimate of the CPU time that the probes took from the target.",
			     (double)probes_ns / NS_PER_SECOND);
	if (overhead->is_known)
		print_single(out, "pmbpf_slowdown_ratio", "gauge",
			     "An estimate of how much the probes have slowed the target.",
			     overhead->slowdown);
	if (overhead->slowdown_at_least)
		print_single(out, "pmbpf_slowdown_at_least_ratio", "gauge",
			     "A lower bound on the slowdown, while there is no estimate.",
			     overhead->slowdown_at_least);
	if (overhead->budget > 0)
		print_single(out, "pmbpf_slowdown_budget_ratio", "gauge",
			     "The slowdown that --max-overhead allows.", overhead->budget);
	print_single(out, "pmbpf_stopped", "gauge", "1 while counting is switched off.",
		     profile->is_stopped);
	print_single(out, "pmbpf_stopped_seconds_total", "counter",
		     "The time for which counting was switched off.",
		     (double)profile->stopped_ns / NS_PER_SECOND);
	print_single(out, "pmbpf_resets_total", "counter",
		     "How often the other counters were set to zero.", (double)profile->resets);
	print_single(out, "pmbpf_warnings", "gauge", "The warnings that the report holds.",
		     (double)profile->warnings.count);
	print_family(out, "pmbpf_build_info", "gauge", "The version of pmbpf.");
	fputs("pmbpf_build_info{version=\"" PMBPF_VERSION "\"} 1\n", out);
}

void exposition_write(FILE *out, const struct profile *profile, const struct series_set *set)
{
	struct series_set counted = { .items = alloc_zeroed(set->count, sizeof(*set->items)) };

	for (size_t i = 0; i < set->count; i++) {
		if (set->items[i].has_calls)
			counted.items[counted.count++] = set->items[i];
	}
	write_call_counts(out, &counted);
	write_events(out, profile, &counted);
	write_durations(out, &counted);
	free(counted.items);
	write_filtered(out, set);
	write_estimates(out, profile, set);
	write_run(out, profile, set->probes_ns);
}

void exposition_write_process(FILE *out)
{
	long long resident_kib = system_number(system_line("VmRSS:", "/proc/self/status"), 10, -1);
	struct timespec used;

	if (clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used) == 0)
		print_single(out, "process_cpu_seconds_total", "counter",
			     "The CPU time that pmbpf itself has used.",
			     (double)used.tv_sec + (double)used.tv_nsec / NS_PER_SECOND);
	if (resident_kib >= 0)
		print_single(out, "process_resident_memory_bytes", "gauge",
			     "The memory that pmbpf holds, without its maps in the kernel.",
			     (double)resident_kib * 1024);
}
