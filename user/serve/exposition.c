#include "serve/exposition.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/number.h"
#include "core/stats.h"
#include "core/system.h"
#include "core/text.h"

/*
 * The bounds are 2^n - 1 ns, from 127 ns to 69 s. The kernel's buckets end there too, so each call
 * is on its true side of every bound, as it would not be with round ones.
 */
#define FIRST_BOUND_BITS 7
#define BOUND_COUNT 30

#define DURATION "pmbpf_call_duration_seconds"

/* For printf(), with every digit. */
#define SECONDS "%llu.%09llu"
#define IN_SECONDS(time_ns) (time_ns) / NS_PER_SECOND, (time_ns) % NS_PER_SECOND

struct series {
	char *labels;
	const struct tally *tally; /* its only row's, or else `sum` */
	struct tally sum;
	double unobserved; /* the most of any of its rows */
	double estimated_calls;
	bool lacks_estimate;
};

struct page {
	FILE *out;
	const struct profile *profile;
	struct series *series;
	size_t count;
};

static const struct {
	const char *name, *type, *help;
	size_t offset;
} call_counts[] = {
	{ "pmbpf_calls_total", "counter", "Entries into the function.",
	  offsetof(struct tally, calls) },
	{ "pmbpf_returned_calls_total", "counter", "Calls that returned.",
	  offsetof(struct tally, returned) },
	{ "pmbpf_unwound_calls_total", "counter",
	  "Calls left by an exception, a longjmp or the thread's end.",
	  offsetof(struct tally, unwound) },
	{ "pmbpf_open_calls", "gauge", "Calls that are running.", offsetof(struct tally, open) },
	{ "pmbpf_lost_calls_total", "counter", "Calls whose end could not be seen.",
	  offsetof(struct tally, lost) },
	{ "pmbpf_incomplete_calls_total", "counter", "Returned calls whose counters miss a slice.",
	  offsetof(struct tally, incomplete) },
	{ "pmbpf_left_out_calls_total", "counter", "Returned calls that are in no counter.",
	  offsetof(struct tally, left_out) },
};

/* The format has an escape for a newline, but would pass other control characters as they are. */
static void print_label(FILE *out, const char *name, const char *value)
{
	struct text_buffer safe;

	text_print_lines(text_buffer_open(&safe), value ? value : "");
	fprintf(out, "%s=\"", name);
	for (const char *next = text_buffer_close(&safe); *next; next++) {
		if (strchr("\\\"\n", *next))
			fputc('\\', out);
		fputc(*next == '\n' ? 'n' : *next, out);
	}
	fputc('"', out);
	free(safe.text);
}

static char *labels_of(const struct profile_function *function)
{
	struct text_buffer labels;
	FILE *out = text_buffer_open(&labels);

	print_label(out, "function", function->name);
	print_label(out, ",module", function->module);
	/* A region may bear the name of the function around it, and is no further call of that. */
	if (function->is_region)
		fputs(",kind=\"region\"", out);
	return text_buffer_close(&labels);
}

struct labelled_row {
	char *labels;
	const struct profile_function *function;
};

static int compare_labels(const void *left, const void *right)
{
	return strcmp(((const struct labelled_row *)left)->labels,
		      ((const struct labelled_row *)right)->labels);
}

static void add_row(struct series *series, const struct profile_function *function,
		    size_t event_count)
{
	const struct profile_estimate *estimate = &function->estimate;
	bool is_exact = estimate->unobserved == 0;

	if (series->tally && series->tally != &series->sum)
		tally_merge(&series->sum, series->tally, event_count);
	if (series->tally)
		tally_merge(&series->sum, &function->tally, event_count);
	series->tally = series->tally ? &series->sum : &function->tally;
	series->unobserved = MAX(series->unobserved, estimate->unobserved);
	series->estimated_calls += is_exact ? (double)function->tally.calls : estimate->calls;
	series->lacks_estimate |= !is_exact && estimate->calls == 0;
}

static void gather_series(struct page *page)
{
	const struct profile *profile = page->profile;
	struct labelled_row *rows = alloc_zeroed(profile->function_count, sizeof(*rows));

	for (size_t i = 0; i < profile->function_count; i++)
		rows[i] = (struct labelled_row){ labels_of(&profile->functions[i]),
						 &profile->functions[i] };
	qsort(rows, profile->function_count, sizeof(*rows), compare_labels);
	page->series = alloc_zeroed(profile->function_count, sizeof(*page->series));
	for (size_t i = 0; i < profile->function_count; i++) {
		if (i && strcmp(page->series[page->count - 1].labels, rows[i].labels) == 0)
			free(rows[i].labels);
		else
			page->series[page->count++].labels = rows[i].labels;
		add_row(&page->series[page->count - 1], rows[i].function, profile->event_count);
	}
	free(rows);
}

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

static void write_call_counts(const struct page *page)
{
	for (size_t i = 0; i < ARRAY_SIZE(call_counts); i++) {
		print_family(page->out, call_counts[i].name, call_counts[i].type,
			     call_counts[i].help);
		for (size_t j = 0; j < page->count; j++) {
			const char *tally = (const char *)page->series[j].tally;

			fprintf(page->out, "%s{%s} %" PRIu64 "\n", call_counts[i].name,
				page->series[j].labels,
				*(const uint64_t *)(tally + call_counts[i].offset));
		}
	}
}

static const struct stats *stats_or_none(const struct series *series, int event)
{
	static const struct stats none;
	const struct stats *stats = tally_stats(series->tally, event);

	return stats ? stats : &none;
}

static void write_event(const struct page *page, const char *metric, int event, bool self)
{
	const char *name = page->profile->events[event].name;
	const struct event_kind *kind = event_kind_find(name);

	for (size_t i = 0; i < page->count; i++) {
		const struct stats *stats = stats_or_none(&page->series[i], event);
		uint64_t value = self ? stats->self : stats->total;

		fprintf(page->out, "%s{%s", metric, page->series[i].labels);
		if (!kind)
			print_label(page->out, ",event", name);
		fputs("} ", page->out);
		if (kind && kind->source == EVENT_TIME)
			fprintf(page->out, SECONDS, IN_SECONDS(value));
		else
			fprintf(page->out, "%" PRIu64, value);
		fputc('\n', page->out);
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
static void write_events_of_kind(const struct page *page, const struct event_kind *kind, bool self)
{
	char *metric = NULL;

	for (int i = 0; (size_t)i < page->profile->event_count; i++) {
		const struct profile_event *event = &page->profile->events[i];

		if (event->reason || event_kind_find(event->name) != kind)
			continue;
		if (!metric)
			metric = start_event_family(page->out, kind, self);
		write_event(page, metric, i, self);
	}
	free(metric);
}

static void write_events(const struct page *page)
{
	size_t count;
	const struct event_kind *kinds = event_kinds(&count);

	for (size_t i = 0; i <= count; i++) {
		write_events_of_kind(page, i < count ? &kinds[i] : NULL, false);
		write_events_of_kind(page, i < count ? &kinds[i] : NULL, true);
	}
	print_family(page->out, "pmbpf_unmeasured_event_info", "gauge",
		     "An event that was asked for and has no metric, and why.");
	for (size_t i = 0; i < page->profile->event_count; i++) {
		const struct profile_event *event = &page->profile->events[i];

		if (!event->reason)
			continue;
		print_label(page->out, "pmbpf_unmeasured_event_info{event", event->name);
		print_label(page->out, ",reason", event->reason);
		fputs("} 1\n", page->out);
	}
}

/* The buckets are most of the page, so what they share is formatted once. */
struct bound {
	uint64_t most_ns;
	char *label;
};

static void write_histogram(FILE *out, const struct bound *bounds, const char *labels,
			    const struct stats *stats)
{
	const struct histogram *histogram = &stats->histogram;
	/* Not `samples`, which is read a moment apart: the difference would pass for slow calls. */
	uint64_t calls = 0;
	size_t next = 0;

	for (const struct bound *bound = bounds; bound <= bounds + BOUND_COUNT; bound++) {
		while (next < histogram->count &&
		       histogram_bucket_high(histogram->buckets[next].index) <= bound->most_ns)
			calls += histogram->buckets[next++].count;
		fputs_unlocked(DURATION "_bucket{", out);
		fputs_unlocked(labels, out);
		fputs_unlocked(bound->label, out);
		number_print_u128(out, calls);
		fputc_unlocked('\n', out);
	}
	fprintf(out, DURATION "_sum{%s} " SECONDS "\n", labels, IN_SECONDS(stats->sum));
	fprintf(out, DURATION "_count{%s} %" PRIu64 "\n", labels, calls);
}

static void write_durations(const struct page *page)
{
	int wall = profile_find_measured(page->profile, "wall-ns");
	struct bound bounds[BOUND_COUNT + 1];

	for (int i = 0; i < BOUND_COUNT; i++) {
		uint64_t most_ns = (1ULL << (FIRST_BOUND_BITS + i)) - 1;

		bounds[i] = (struct bound){ most_ns, alloc_printf(",le=\"" SECONDS "\"} ",
								  IN_SECONDS(most_ns)) };
	}
	bounds[BOUND_COUNT] = (struct bound){ UINT64_MAX, alloc_string(",le=\"+Inf\"} ") };
	print_family(page->out, DURATION, "histogram", "The wall time of each returned call.");
	for (size_t i = 0; wall >= 0 && i < page->count; i++)
		write_histogram(page->out, bounds, page->series[i].labels,
				stats_or_none(&page->series[i], wall));
	for (size_t i = 0; i < ARRAY_SIZE(bounds); i++)
		free(bounds[i].label);
}

static void print_gauge(FILE *out, const char *name, const struct series *series, double value)
{
	fprintf(out, "%s{%s} ", name, series->labels);
	number_print_double(out, value);
	fputc('\n', out);
}

static void write_estimates(const struct page *page)
{
	print_family(page->out, "pmbpf_observed_ratio", "gauge",
		     "The share of the time for which the function had its probes.");
	for (size_t i = 0; i < page->count; i++)
		print_gauge(page->out, "pmbpf_observed_ratio", &page->series[i],
			    1 - page->series[i].unobserved);
	if (page->profile->overhead.budget == 0)
		return;
	/* No counter: an estimate may fall, which Prometheus would take for a restart. */
	print_family(page->out, "pmbpf_estimated_calls", "gauge",
		     "An estimate of all calls, those made while the probes were out included.");
	for (size_t i = 0; i < page->count; i++) {
		if (!page->series[i].lacks_estimate)
			print_gauge(page->out, "pmbpf_estimated_calls", &page->series[i],
				    page->series[i].estimated_calls);
	}
}

static void write_run(FILE *out, const struct profile *profile)
{
	const struct profile_overhead *overhead = &profile->overhead;

	if (overhead->is_known) {
		print_single(out, "pmbpf_overhead_seconds_total", "counter",
			     "An estimate of the CPU time that the probes took from the target.",
			     (double)overhead->probes_ns / NS_PER_SECOND);
		print_single(out, "pmbpf_slowdown_ratio", "gauge",
			     "An estimate of how much the probes have slowed the target.",
			     overhead->slowdown);
	}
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

void exposition_write(FILE *out, const struct profile *profile)
{
	struct page page = { .out = out, .profile = profile };

	gather_series(&page);
	write_call_counts(&page);
	write_events(&page);
	write_durations(&page);
	write_estimates(&page);
	write_run(out, profile);
	for (size_t i = 0; i < page.count; i++) {
		free(page.series[i].labels);
		tally_free(&page.series[i].sum, profile->event_count);
	}
	free(page.series);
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
