#include "report/presentation.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/lookup.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"
#include "report/event_choice.h"
#include "report/filters.h"
#include "report/frame_spec.h"
#include "report/view/column_choice.h"
#include "report/view/rows.h"
#include "report/view/waits.h"

/* A page has the calls one click away, so it need not open on those that miss most of the time. */
static bool has_only_samples_to_show(const struct profile *profile, bool is_page)
{
	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		if (rows_show(function) && !(is_page && function->missed_long_call))
			return false;
	}
	return profile->sampling.tree.path_count;
}

static bool has_lines(const struct profile *profile)
{
	return profile->sampling.by_address.metric_count;
}

static int check_lines(const char *option, const struct profile *profile)
{
	if (!profile->sampling.event)
		return log_error(ENODATA,
				 "%s shows samples, and exact calls have no lines or inlined "
				 "functions; record samples with `pmbpf sample`, --sample or --hot",
				 option);
	if (!has_lines(profile))
		return log_error(ENODATA,
				 "the samples hold no lines, which %s needs; record them with this "
				 "release, and without --no-lines",
				 option);
	return 0;
}

static int choose_data(const struct output_options *request, const struct format *format,
		       const struct profile *profile, struct view_options *options)
{
	const char *event = request->view.event;
	bool has_samples = profile->sampling.event, has_exact = profile->event_count;

	if (format->is_timeline && has_samples && !has_exact)
		return log_error(ENODATA, "a timeline shows calls, and the profile has only "
					  "samples; record calls with --func or --hot");
	if (request_lines_option(options) && !format->is_whole_profile)
		return check_lines(request_lines_option(options), profile);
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
		(!event && (format->for_people || format->shows_both_trees) &&
		 has_only_samples_to_show(profile, format->shows_both_trees)) ||
		(request_needs_tree(request, format, options) && !profile->calls.metric_count);
	return 0;
}

static int check_columns(const struct profile *profile, const char *list)
{
	struct columns columns;

	if (!profile->event_count)
		return log_error(EINVAL, NO_COLUMNS_IN_SAMPLES);

	int error = columns_choose(profile, list, NULL, &columns);

	columns_free(&columns);
	return error;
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

static void remark_on_cmdlines(const struct profile_tree *tree, struct notes *remarks)
{
	size_t known = 0, unknown = 0;

	for (size_t i = 0; i < tree->path_count; i++)
		++*(tree->tasks[tree->paths[i].task].cmdline ? &known : &unknown);
	if (unknown && !known)
		notes_add(remarks, "the profile holds no command lines, so names stand in for "
				   "them; record it again");
	else if (unknown)
		notes_add(remarks, "a name in brackets stands for processes that had no command "
				   "line, or ended before it could be read");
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
	if (presentation->options.by == BY_CMDLINE && needs_tree)
		remark_on_cmdlines(view_tree(profile, &presentation->options),
				   &presentation->remarks);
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

static struct profile_tree keep(struct presentation *presentation, struct profile_tree tree)
{
	*ARRAY_APPEND(presentation->trees, presentation->tree_count) = tree;
	return tree;
}

static struct profile_tree samples_in_detail(struct presentation *presentation,
					     const struct profile *profile, unsigned details)
{
	struct profile_tree tree;

	if (!details || !has_lines(profile))
		return profile->sampling.tree;
	tree_lines(&profile->sampling.by_address, details, &tree);
	return keep(presentation, tree);
}

static unsigned choose_details(const struct format *format, const struct view_options *options)
{
	bool is_page = format->shows_both_trees;
	/* The page has a switch for them. */
	bool has_inlined = options->shows_inlined || (is_page && options->by != BY_LINE);

	if (!options->shows_samples && !is_page)
		return 0;
	if (options->annotated && !is_page)
		return ANNOTATION_DETAILS;
	return (has_inlined ? DETAIL_INLINED : 0) |
	       (options->by == BY_LINE || (format->holds_lines && !is_page) ? DETAIL_LINES : 0);
}

/* A filter that names nothing but inlined functions could do nothing without their frames. */
static bool filters_need_inlined(const struct view_request *request, const struct profile *profile)
{
	size_t missed = filters_count_missed(request, &profile->sampling.tree);
	struct profile_tree inlined;

	if (!missed || !has_lines(profile))
		return false;
	tree_lines(&profile->sampling.by_address, DETAIL_INLINED, &inlined);

	bool is_needed = filters_count_missed(request, &inlined) < missed;

	profile_tree_free(&inlined);
	return is_needed;
}

static bool asks_for_waits(const struct view_request *request)
{
	return !request->event || waits_count_in(event_choice_name(request->event));
}

/* What all of a view's trees go through. */
struct shaping {
	struct presentation *presentation;
	struct filters filters;
	bool spares_inlined;
};

static struct profile_tree filter(struct shaping *shaping, struct profile_tree tree, bool is_shown)
{
	struct view_options *options = &shaping->presentation->options;
	struct profile_tree filtered;

	if (!view_request_filters(shaping->filters.request))
		return tree;

	uint64_t charged = filters_apply(&shaping->filters, &tree, is_shown,
					 shaping->spares_inlined, &filtered);

	if (tree.metric_count)
		*(tree_counts_calls(&tree, 0) ? &options->charged_ns : &options->charged_samples) =
			charged;
	return keep(shaping->presentation, filtered);
}

static struct profile_tree add_wall_time(struct shaping *shaping, struct profile_tree tree)
{
	struct profile_tree timed;

	if (!waits_are_in(&tree))
		return tree;
	waits_add_wall_time(&tree, &shaping->presentation->idle_threads, &timed);
	return keep(shaping->presentation, timed);
}

static void shape_trees(struct shaping *shaping, const struct format *format,
			const struct profile *profile)
{
	const struct view_request *request = shaping->filters.request;
	struct presentation *presentation = shaping->presentation;
	struct view_options *options = &presentation->options;
	struct profile *shown = &presentation->profile;
	struct idle_threads *idle = &presentation->idle_threads;
	bool is_page = format->shows_both_trees;
	/* Only these two show one metric alone. */
	bool shows_waits = !(format->for_people || (format->check_tree && !format->holds_lines)) ||
			   asks_for_waits(request);
	struct profile_tree samples = filter(
		shaping, samples_in_detail(presentation, profile, choose_details(format, options)),
		options->shows_samples || is_page);

	shown->calls = filter(shaping, shown->calls, !options->shows_samples || is_page);
	if (waits_are_in(&samples) && shows_waits && !request->shows_idle)
		idle_threads_find(&profile->sampling.tree, &samples, idle);
	options->idle = presentation->idle = idle_threads_describe(idle);
	options->idle_threads = idle;
	shown->sampling.tree = add_wall_time(shaping, samples);
	if (options->idle && options->by == BY_THREAD && format->for_people)
		idle_threads_label(idle, &shown->sampling.tree);
	if (!view_request_filters(request))
		return;
	presentation->unfiltered = *profile;
	presentation->unfiltered.sampling.tree = add_wall_time(shaping, profile->sampling.tree);
	options->unfiltered = &presentation->unfiltered;
	options->filters = presentation->filters = filters_describe(request);
}

static bool has_inlined(const struct profile_tree *tree)
{
	for (size_t i = 0; i < tree->frame_count; i++) {
		if (tree->frames[i].is_inlined)
			return true;
	}
	return false;
}

/* While a run goes on, the function may yet get samples. */
static int miss_annotated(struct presentation *presentation, const struct profile_tree *tree)
{
	const struct view_options *options = &presentation->options;
	char *near = frame_spec_near_misses(options->annotated, tree);
	char *text = alloc_printf(
		"--annotate '%s' matches no function that has samples%s%s; %s%s%s",
		options->annotated, options->filters ? " after " : "", or_empty(options->filters),
		near                ? "did you mean "
		: has_inlined(tree) ? "--inline lists those that have"
				    : "an inlined one is known only from debug information (-g)",
		or_empty(near), near ? "?" : "");
	int error = presentation->profile.final ? log_error(ENODATA, "%s", text) : 0;

	notes_add(&presentation->remarks, "%s", text);
	free(text);
	free(near);
	return error;
}

static int annotate(struct shaping *shaping, const struct profile *profile, bool is_page)
{
	struct presentation *presentation = shaping->presentation;
	struct view_options *options = &presentation->options;
	struct profile_tree tree = presentation->profile.sampling.tree;

	if (is_page)
		tree = add_wall_time(shaping, filter(shaping,
						     samples_in_detail(presentation, profile,
								       ANNOTATION_DETAILS),
						     false));

	uint8_t *is_named = alloc_zeroed(tree.frame_count, sizeof(*is_named));
	bool is_missed =
		options->annotated && !frame_spec_mark(options->annotated, &tree, true, is_named);

	annotations_make(&tree, view_metric(&tree, options), &profile->sampling, is_named, is_page,
			 &presentation->annotations);
	options->annotations = &presentation->annotations;
	free(is_named);
	return is_missed ? miss_annotated(presentation, &tree) : 0;
}

static int shape(const struct view_request *request, const struct format *format,
		 const struct profile *profile, struct presentation *presentation)
{
	struct view_options *options = &presentation->options;
	struct shaping shaping = { .presentation = presentation };
	bool is_page = format->shows_both_trees;

	/* The columns of a CSV file must stay the same from dump to dump. */
	if (options->shows_samples && !options->shows_inlined && !options->annotated &&
	    !format->has_header)
		options->shows_inlined = filters_need_inlined(request, profile);
	/* A wait's innermost line is mostly in a library's header, and not the program's. */
	if (options->by == BY_LINE && format->for_people && !options->annotated)
		options->shows_inlined |=
			waits_are_in(&profile->sampling.tree) && asks_for_waits(request);
	shaping.spares_inlined = is_page && !options->shows_inlined;
	filters_open(&shaping.filters, request);
	shape_trees(&shaping, format, profile);

	int error = event_choice_make(request, &presentation->profile, options->uses_tree, options);

	if (!error && has_lines(profile) && (is_page || options->annotated))
		error = annotate(&shaping, profile, is_page);
	filters_close(&shaping.filters,
		      options->shows_samples && !options->shows_inlined &&
			      (!has_lines(profile) || format->has_header),
		      &presentation->remarks);
	if (options->idle && !format->holds_warnings)
		notes_add(&presentation->remarks, "%s", options->idle);
	if (request->shows_idle && !waits_are_in(&profile->sampling.tree))
		notes_add(&presentation->remarks, "there are no waits for --idle; " RECORD_WAITS);
	return error;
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

	options->remarks = &presentation->remarks;
	if (!error)
		error = choose_data(request, format, profile, options);
	if (!error && options->columns)
		error = check_columns(profile, options->columns);
	if (error)
		return error;
	options->uses_tree = request_needs_tree(request, format, options);
	if (options->uses_tree && options->per_thread)
		options->by = BY_THREAD;
	if (options->uses_tree)
		error = check_paths(profile, view_tree(profile, options), options->by);
	if (error)
		return error;
	remark_on_missing(profile, options->uses_tree, presentation);
	if (format->is_whole_profile)
		return event_choice_make(&request->view, profile, false, options);
	if (options->uses_tree && !options->shows_samples)
		mark_regions(profile, presentation);
	error = shape(&request->view, format, profile, presentation);
	if (!error && format->check_tree)
		error = format->check_tree(&presentation->profile, options);
	return error;
}

void presentation_close(struct presentation *presentation)
{
	for (size_t i = 0; i < presentation->tree_count; i++)
		profile_tree_free(&presentation->trees[i]);
	free(presentation->trees);
	annotations_free(&presentation->annotations);
	idle_threads_free(&presentation->idle_threads);
	free(presentation->idle);
	free(presentation->filters);
	free(presentation->frames);
	notes_free(&presentation->names);
	notes_free(&presentation->remarks);
	*presentation = (struct presentation){ 0 };
}
