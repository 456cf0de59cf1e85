#include "report/view/tree_notes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/phrase.h"
#include "core/shorten.h"
#include "core/system.h"
#include "core/text.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/view/frames.h"
#include "report/view/waits.h"

#define LEAST_SHARE_WITHOUT_LINES 0.01
#define MOST_MODULES 3
#define GET_LINES "build with -g, or install the debug package"
#define FILTERS_WIDTH 160
/* A thread's first sample is due after one period, and a run's start and end take a few more. */
#define PERIODS_OF_A_SHORT_RUN 20

/* "100 samples", or "2.00s of wall-ns". */
static char *describe_amount(const struct profile_tree *tree, size_t metric)
{
	const char *event = tree->metrics[metric];
	bool is_count = metric_counts_things(event);

	return alloc_printf("%s %s%s%s", figure_of_metric(event, tree_total(tree, metric)).text,
			    is_count ? "" : "of ", event,
			    is_count                     ? ""
			    : tree_counts_calls(tree, 0) ? " in the measured calls"
							 : " in the samples");
}

static void note_filters(const struct profile_tree *all, const struct profile_tree *shown,
			 const struct view_options *options, uint64_t charged,
			 struct caveats *caveats)
{
	if (!all->metric_count || !all->path_count)
		return;

	size_t metric = view_metric(shown, options);
	size_t usual = view_metric(all, &(struct view_options){ 0 });
	uint64_t before = tree_total(all, metric), after = tree_total(shown, metric);
	char *filters = shorten_middle(options->filters, FILTERS_WIDTH);
	char *whole = describe_amount(all, metric), *charged_of = describe_amount(all, usual);
	struct figure label =
		figure_printf("filtered: %s of the %s shown", figure_share(after, before).text,
			      tree_counts_calls(all, 0) ? "calls' cost" : "samples");
	struct text_buffer text;
	FILE *out = text_buffer_open(&text);

	if (!shown->path_count)
		fprintf(out, "Nothing is left after %s, of %s.", filters, whole);
	else if (after < before)
		fprintf(out, "After %s, %s of the %s is left out.", filters,
			figure_share(before - after, before).text, whole);
	else
		fprintf(out, "After %s, none of the %s is left out.", filters, whole);
	if (charged)
		fprintf(out, " Charging moved %s of the %s to the callers.",
			figure_share(charged, tree_total(all, usual)).text,
			usual == metric ? "whole" : charged_of);
	caveats_add(caveats, CAVEAT_FILTER, after < before ? label.text : "filtered", "%s",
		    text_buffer_close(&text));
	free(text.text);
	free(charged_of);
	free(whole);
	free(filters);
}

static void note_no_samples(const struct profile *profile, struct caveats *caveats)
{
	const struct profile_sampling *sampling = &profile->sampling;
	uint64_t counted_ns = profile_counted_ns(profile);
	double periods = (double)counted_ns / NS_PER_SECOND * (double)sampling->frequency_hz;
	const char *cause = "samples are taken only while a thread runs on a CPU. "
			    "`pmbpf sample --off-cpu` shows where threads wait";

	if (sampling->lost)
		cause = "all were lost";
	else if (profile->stopped_ns && !counted_ns)
		cause = "counting was switched off; SIGUSR1 switches it on";
	else if (periods < PERIODS_OF_A_SHORT_RUN)
		cause = "the run was too short; sample for longer, or raise --frequency";
	else if (waits_are_in(&sampling->tree))
		cause = "no thread was seen to run or to wait";
	caveats_add(caveats, CAVEAT_NO_SAMPLES, "no samples", "No sample was taken: %s.", cause);
}

static void note_sampling(const struct profile *profile, struct caveats *caveats)
{
	const struct profile_sampling *sampling = &profile->sampling;
	uint64_t samples = sampling->tree.metric_count ? tree_total(&sampling->tree, 0) : 0;
	struct figure label = figure_printf("sampled at %" PRIu64 " Hz", sampling->frequency_hz);

	if (sampling->lost)
		label = figure_printf("%" PRIu64 " lost sample%s", sampling->lost,
				      plural(sampling->lost));
	else if (sampling->truncated)
		label = figure_printf("%" PRIu64 " truncated stack%s", sampling->truncated,
				      plural(sampling->truncated));
	caveats_add(caveats, CAVEAT_SAMPLES, label.text,
		    "%" PRIu64 " sample%s of %s at %" PRIu64 " Hz: %" PRIu64 " lost, %" PRIu64
		    " with a truncated stack.",
		    samples, plural(samples), sampling->event, sampling->frequency_hz,
		    sampling->lost, sampling->truncated);
	if (!sampling->tree.path_count)
		note_no_samples(profile, caveats);
}

static void note_empty_metric(const struct profile_tree *tree, size_t metric,
			      struct caveats *caveats)
{
	const char *event = tree->metrics[metric];

	if (tree_counts_calls(tree, 0))
		caveats_add(caveats, CAVEAT_CALLS, "",
			    "No call that returned has any %s; --event calls shows the calls.",
			    event);
	else if (strcmp(event, OFF_CPU_METRIC) == 0)
		caveats_add(caveats, CAVEAT_NO_SAMPLES, "no waits",
			    "No wait was recorded; --event samples shows the time on the CPU.");
	else
		caveats_add(caveats, CAVEAT_NO_SAMPLES, "no samples",
			    "No sample was taken on a CPU%s.",
			    waits_are_in(tree) ? "; --event wall-ns shows the waits" : "");
}

static struct key key_of(const struct profile_frame *frame)
{
	return (struct key){ hash_text(0, frame->name), hash_text(0, frame->module) };
}

/* Nothing helps for the kernel, or for the few instructions of a function that have no line. */
static void note_missing_lines(const struct profile_tree *tree, size_t metric,
			       struct caveats *caveats)
{
	struct flat_row *rows = tree_flatten(tree, metric);
	struct notes modules = { 0 };
	struct map with_lines = { 0 };
	uint64_t missing = 0, whole = tree_total(tree, metric);

	for (size_t i = 0; i < tree->frame_count; i++) {
		if (frame_line(&tree->frames[i]))
			map_find_or_add(&with_lines, key_of(&tree->frames[i]), sizeof(struct key));
	}
	flat_rows_sort(rows, tree->frame_count);
	for (size_t i = 0; i < tree->frame_count && rows[i].self; i++) {
		const struct profile_frame *frame = &tree->frames[rows[i].frame];

		if (map_find(&with_lines, key_of(frame)) || *frame_module_name(frame) == '[')
			continue;
		missing += rows[i].self;
		if (modules.count < MOST_MODULES)
			notes_add(&modules, "%s", frame_module_name(frame));
	}
	if (missing && (double)missing >= LEAST_SHARE_WITHOUT_LINES * (double)whole) {
		char *names = phrase_list(modules.lines, modules.count, modules.count, "and");

		caveats_add(caveats, CAVEAT_SAMPLES, "code without lines",
			    "%s is in code without lines, %s %s, and is shown by "
			    "function; " GET_LINES ".",
			    figure_share(missing, whole).text,
			    modules.count < MOST_MODULES ? "in" : "as in", names);
		modules.count = 0;
		free(names);
	}
	notes_free(&modules);
	map_free(&with_lines);
	free(rows);
}

static void note_missing_inlined(const struct profile_tree *tree, struct caveats *caveats)
{
	for (size_t i = 0; i < tree->frame_count; i++) {
		if (tree->frames[i].is_inlined)
			return;
	}
	caveats_add(caveats, CAVEAT_SAMPLES, "no inlined functions",
		    "No sample is known to be in an inlined function. That takes debug "
		    "information: " GET_LINES ".");
}

void tree_notes_add(const struct profile *profile, const struct view_options *options,
		    struct caveats *caveats)
{
	const struct profile *whole = options->filters ? options->unfiltered : profile;
	const struct profile_tree *tree = view_tree(profile, options);
	size_t metric = view_metric(tree, options);

	if (options->filters) {
		note_filters(&whole->calls, &profile->calls, options, options->charged_ns, caveats);
		note_filters(&whole->sampling.tree, &profile->sampling.tree, options,
			     options->charged_samples, caveats);
	}
	if (options->idle)
		caveats_add(caveats, CAVEAT_IDLE, "idle threads set aside", "%s", options->idle);
	if (whole->sampling.event)
		note_sampling(whole, caveats);
	if (!options->uses_tree || !tree->path_count || options->annotated)
		return;
	if (!tree_total(view_tree(whole, options), metric))
		note_empty_metric(tree, metric, caveats);
	else if (options->by == BY_LINE)
		note_missing_lines(tree, metric, caveats);
	else if (options->shows_inlined && !options->filters)
		note_missing_inlined(tree, caveats);
}
