#include "report/presentation.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/log.h"
#include "core/lookup.h"
#include "core/text.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/frame_spec.h"
#include "report/view/rows.h"

/* As the profile spells it, if `typed` is another name of perf's for the event. */
static const char *event_name(const char *typed)
{
	const struct event_kind *kind = event_kind_find(typed);

	return kind ? kind->name : typed;
}

static bool has_only_samples_to_show(const struct profile *profile)
{
	for (size_t i = 0; i < profile->function_count; i++) {
		if (rows_show(&profile->functions[i]))
			return false;
	}
	return profile->sampling.tree.path_count;
}

static int choose_data(const struct output_options *request, const struct format *format,
		       const struct profile *profile, struct view_options *options)
{
	const char *event = request->view.event;
	bool has_samples = profile->sampling.event, has_exact = profile->event_count;

	if (options->shows_samples && !has_samples)
		return log_error(ENODATA,
				 "there are no samples for --data sampled; record them with "
				 "--sample, --hot or `pmbpf sample`");
	if (request->view.data && !options->shows_samples && !has_exact)
		return log_error(ENODATA, "there are only samples, and no calls for --data exact; "
					  "record those with --func or --hot");
	if (request->view.data || !has_samples)
		return 0;
	/* The rows of a CSV file must stay of one kind when --hot finds its functions. */
	bool may_change = format->for_people || format->is_one_document;

	options->shows_samples =
		!has_exact || (event && strcmp(event, "samples") == 0) ||
		(!event && may_change && !profile->function_count) ||
		(!event && format->for_people && has_only_samples_to_show(profile)) ||
		(request_needs_tree(request, format, options) && !profile->calls.metric_count);
	return 0;
}

static int refuse_event(const char *option, const char *event, const struct profile *profile,
			const struct profile_tree *tree)
{
	struct text_buffer list;

	for (size_t i = 0; !tree && i < profile->event_count; i++) {
		if (strcmp(profile->events[i].name, event) == 0)
			return log_error(ENODATA, "there is no %s for %s: %s", event, option,
					 profile->events[i].reason);
	}
	text_buffer_open(&list);
	for (size_t i = 0; tree && i < tree->metric_count; i++)
		fprintf(list.stream, ", %s", tree->metrics[i]);
	for (size_t i = 0; !tree && i < profile->event_count; i++) {
		if (!profile->events[i].reason)
			fprintf(list.stream, ", %s", profile->events[i].name);
	}
	text_buffer_close(&list);

	int error =
		log_error(ENODATA, "%s names '%s', which is not among what %s: %s%s", option, event,
			  tree ? "the paths hold" : "is measured",
			  list.length ? list.text + 2 : "nothing", tree ? "" : "; -e adds events");

	free(list.text);
	return error;
}

/* That is wall-ns, but in a profile of the library's. */
static const char *first_measured(const struct profile *profile)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		if (!profile->events[i].reason)
			return profile->events[i].name;
	}
	return profile->events[0].name;
}

static int choose_events(const struct view_request *request, const struct profile *profile,
			 bool needs_tree, struct view_options *options)
{
	const struct profile_tree *tree = view_tree(profile, options);
	const char *event = request->event ? event_name(request->event) : NULL;

	if (event && !options->shows_samples && strcmp(event, "calls") != 0 &&
	    profile_find_measured(profile, event) < 0)
		return refuse_event("--event", event, profile, NULL);
	if (event && needs_tree && tree_find_metric(tree, event) < 0)
		return refuse_event("--event", event, profile, tree);
	options->event = event;
	if (!request->histogram)
		return 0;
	if (!profile->event_count)
		return log_error(ENODATA, "samples have no --histogram; record single calls with "
					  "--func or --hot");
	options->histogram =
		*request->histogram ? event_name(request->histogram) : first_measured(profile);
	if (profile_find_measured(profile, options->histogram) < 0)
		return refuse_event("--histogram", options->histogram, profile, NULL);
	return 0;
}

/* The command always measures the wall time. */
static bool is_librarys(const struct profile *profile)
{
	return profile->event_count && profile_find_measured(profile, "wall-ns") < 0;
}

static int check_paths(const struct profile *profile, const struct profile_tree *tree,
		       enum grouping by)
{
	bool knows_tasks = !tree->path_count || !grouping_is_by_task(by);

	if (!tree->metric_count && is_librarys(profile))
		return log_error(
			ENODATA,
			"the library records no call paths, which this view needs; measure the "
			"regions from outside: `pmbpf --region '*' -o run.json PROGRAM`");
	if (!tree->metric_count)
		return log_error(
			ENODATA,
			"the profile holds no call paths, which this view needs; record it "
			"again with this release: `pmbpf --func ... -o run.json`");
	for (size_t i = 0; i < tree->task_count; i++)
		knows_tasks |= (by == BY_THREAD ? tree->tasks[i].tid : tree->tasks[i].pid) != 0;
	if (!knows_tasks)
		return log_error(ENODATA,
				 "the profile does not tell %s apart; record it with --per-thread",
				 by == BY_THREAD ? "threads" : "processes");
	return 0;
}

static void remark_on_missing(const struct profile *profile, bool needs_tree,
			      struct presentation *presentation)
{
	bool has_returns = false, has_threads = false, has_slowest = false;

	for (size_t i = 0; i < profile->function_count; i++) {
		has_returns |= profile->functions[i].tally.returned > 0;
		has_threads |= profile->functions[i].thread_count > 0;
		has_slowest |= profile->functions[i].slowest_count > 0;
	}
	if (presentation->options.per_thread && !needs_tree && has_returns && !has_threads)
		notes_add(&presentation->remarks,
			  "the profile does not tell threads apart; record it with %s",
			  is_librarys(profile) ? "`pmbpf --region '*' --per-thread`"
					       : "--per-thread");
	if (presentation->options.slowest && !has_slowest && !profile->slower_than_ns &&
	    (has_returns || !profile->event_count))
		notes_add(&presentation->remarks,
			  "the profile holds no slowest calls; record it with %s and --slowest %zu",
			  is_librarys(profile) ? "--region" : "--func",
			  presentation->options.slowest);
}

/* The exact tree, then the sampled one. */
struct filtering {
	const struct profile_tree *trees[2];
	uint8_t *marks[2];
	bool is_shown[2];
	FILE *words;
	struct notes *remarks;
};

static void mark_specs(struct filtering *filtering, const char *option, const struct notes *specs,
		       uint8_t mark)
{
	for (size_t i = 0; i < specs->count; i++) {
		bool found = false;

		for (size_t j = 0; j < ARRAY_SIZE(filtering->trees); j++)
			found |= frame_spec_mark(specs->lines[i], filtering->trees[j], mark,
						 filtering->marks[j]) &&
				 filtering->is_shown[j];
		if (!found)
			notes_add(filtering->remarks,
				  "%s '%s' matches no function or module on the profile's paths",
				  option, specs->lines[i]);
		fprintf(filtering->words, " %s %s", option, specs->lines[i]);
	}
}

static void apply_filters(const struct view_request *request, const struct format *format,
			  const struct profile *profile, struct presentation *presentation)
{
	bool shows_samples = presentation->options.shows_samples;
	struct profile_tree *results[] = { &presentation->profile.calls,
					   &presentation->profile.sampling.tree };
	const struct profile_tree calls = presentation->profile.calls;
	struct text_buffer words;
	struct filtering filtering = {
		.trees = { &calls, &profile->sampling.tree },
		.is_shown = { !shows_samples || format->shows_both_trees,
			      shows_samples || format->shows_both_trees },
		.words = text_buffer_open(&words),
		.remarks = &presentation->remarks,
	};

	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		const struct profile_tree *tree = filtering.trees[i];

		filtering.marks[i] = alloc_zeroed(tree->frame_count, sizeof(uint8_t));
		for (size_t j = 0; request->charge_system && j < tree->frame_count; j++)
			filtering.marks[i][j] = frame_is_system(&tree->frames[j]) ? MARK_CHARGE : 0;
	}
	mark_specs(&filtering, "--hide", &request->hide, MARK_HIDE);
	mark_specs(&filtering, "--focus", &request->focus, MARK_FOCUS);
	mark_specs(&filtering, "--charge", &request->charge, MARK_CHARGE);
	fputs(request->charge_system ? " --charge-system" : "", words.stream);
	for (size_t i = 0; i < ARRAY_SIZE(results); i++) {
		tree_filter(filtering.trees[i], filtering.marks[i], request->focus.count,
			    results[i]);
		free(filtering.marks[i]);
	}
	presentation->filters = text_buffer_close(&words);
	presentation->options.filters = presentation->filters + 1;
	presentation->options.unfiltered = profile;
}

/* A region without a label bears its function's name. Where both are measured, it gets a mark. */
static void mark_regions(const struct profile *profile, struct presentation *presentation)
{
	const struct profile_tree *calls = &profile->calls;
	uint32_t *frames = tree_match_functions(calls, profile);
	struct name_index functions = { 0 };

	presentation->frames = alloc_zeroed(calls->frame_count, sizeof(*calls->frames));
	for (size_t i = 0; i < calls->frame_count; i++)
		presentation->frames[i] = calls->frames[i];
	for (size_t i = 0; i < profile->function_count; i++) {
		if (!profile->functions[i].is_region && profile->functions[i].name)
			name_index_add(&functions, profile->functions[i].name);
	}
	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *region = &profile->functions[i];

		if (!region->is_region || frames[i] == NO_FRAME ||
		    name_index_find(&functions, region->name) == LOOKUP_NONE)
			continue;

		char *name = alloc_printf("%s (region)", region->name);

		*ARRAY_APPEND(presentation->names.lines, presentation->names.count) = name;
		presentation->frames[frames[i]].name = name;
	}
	presentation->profile.calls.frames = presentation->frames;
	name_index_free(&functions);
	free(frames);
}

int presentation_open(const struct output_options *request, const struct format *format,
		      const struct profile *profile, struct presentation *presentation)
{
	struct view_options *options = &presentation->options;

	*presentation = (struct presentation){ .profile = *profile };

	int error = request_parse(request, format, options);

	if (!error)
		error = choose_data(request, format, profile, options);
	if (error)
		return error;
	options->uses_tree = request_needs_tree(request, format, options);
	if (options->uses_tree && options->per_thread)
		options->by = BY_THREAD;
	if (options->uses_tree)
		error = check_paths(profile, view_tree(profile, options), options->by);
	if (!error)
		error = choose_events(&request->view, profile, options->uses_tree, options);
	if (error)
		return error;
	remark_on_missing(profile, options->uses_tree, presentation);
	if (options->uses_tree && !options->shows_samples)
		mark_regions(profile, presentation);
	if (view_request_filters(&request->view))
		apply_filters(&request->view, format, profile, presentation);
	return format->check_tree ? format->check_tree(&presentation->profile, options) : 0;
}

void presentation_close(struct presentation *presentation)
{
	if (presentation->filters) {
		profile_tree_free(&presentation->profile.calls);
		profile_tree_free(&presentation->profile.sampling.tree);
	}
	free(presentation->filters);
	free(presentation->frames);
	notes_free(&presentation->names);
	notes_free(&presentation->remarks);
	*presentation = (struct presentation){ 0 };
}
