#include "report/request.h"

#include <errno.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "report/frame_spec.h"

static const char *const kinds_of_data[] = { "exact", "sampled" };

/* 0 for no word, and -1 for an unknown one. */
static int find_word(const char *word, const char *const *words, size_t count)
{
	for (size_t i = 0; word && i < count; i++) {
		if (strcmp(word, words[i]) == 0)
			return (int)i;
	}
	return word ? -1 : 0;
}

bool view_request_filters(const struct view_request *view)
{
	return view->charge.count || view->hide.count || view->focus.count || view->charge_system;
}

static int check_specs(const char *option, const struct notes *specs)
{
	int error = 0;

	for (size_t i = 0; !error && i < specs->count; i++)
		error = frame_spec_check(option, specs->lines[i]);
	return error;
}

static int parse_words(const struct view_request *request, struct view_options *options)
{
	int view = find_word(request->view, view_names, ARRAY_SIZE(view_names));
	int by = find_word(request->by, grouping_names, ARRAY_SIZE(grouping_names));
	int data = find_word(request->data, kinds_of_data, ARRAY_SIZE(kinds_of_data));

	if (view < 0)
		return log_error(EINVAL, "--view takes flat, top-down or bottom-up, not '%s'",
				 request->view);
	if (by < 0)
		return log_error(EINVAL,
				 "--by takes line, thread, process, comm, cmdline or module, "
				 "not '%s'",
				 request->by);
	if (data < 0)
		return log_error(EINVAL, "--data takes exact or sampled, not '%s'", request->data);
	options->view = (enum view_kind)view;
	options->by = (enum grouping)by;
	options->shows_samples = data == 1;
	options->shows_inlined = request->shows_inlined;
	options->annotated = request->annotate;

	int error = request->annotate ? frame_spec_check("--annotate", request->annotate) : 0;

	if (!error)
		error = check_specs("--charge", &request->charge);
	if (!error)
		error = check_specs("--hide", &request->hide);
	return error ? error : check_specs("--focus", &request->focus);
}

static int check_format(const struct view_request *request, const struct format *format,
			const struct view_options *options)
{
	const char *per_call = request->slowest     ? "--slowest"
			       : request->histogram ? "--histogram"
						    : NULL;

	if (format->is_whole_profile && view_request_filters(request))
		return log_error(EINVAL,
				 "%s holds the whole profile, so it takes no --charge, --hide or "
				 "--focus; save it, and give them to `pmbpf report`",
				 format->name);
	if (request->view && format->lacks_views & 1U << options->view)
		return log_error(EINVAL,
				 "%s has no %s view; leave out --view, or use --format table",
				 format->name, request->view);
	if (per_call && !format->holds_single_calls)
		return log_error(EINVAL,
				 "%s has no place for %s; use the table, json or html format",
				 format->name, per_call);
	if (format->is_timeline &&
	    (view_request_filters(request) || request->by || request->histogram))
		return log_error(EINVAL,
				 "a timeline shows each call as it is, so it takes no --by, "
				 "--histogram, --charge, --hide or --focus");
	if (per_call && format->for_people && view_request_filters(request))
		return log_error(EINVAL,
				 "%s covers all of a function's calls, whatever their path, so it "
				 "does not go with --charge, --hide or --focus",
				 per_call);
	return 0;
}

const char *request_lines_option(const struct view_options *options)
{
	return options->annotated       ? "--annotate"
	       : options->by == BY_LINE ? "--by line"
	       : options->shows_inlined ? "--inline"
					: NULL;
}

static int check_lines(const struct output_options *request, const struct format *format,
		       const struct view_options *options)
{
	const char *option = request_lines_option(options);

	if (format->is_timeline)
		return log_error(EINVAL, "a timeline shows calls and no samples, so it takes no %s",
				 option);
	if (request->view.data && !options->shows_samples)
		return log_error(EINVAL,
				 "%s shows samples, and exact calls have no lines; leave out "
				 "--data exact",
				 option);
	if (!options->annotated || format->shows_both_trees)
		return 0;
	if (!format->for_people)
		return log_error(
			EINVAL,
			"%s has no place for --annotate; use the table or the html format, "
			"or --by line for the figures alone",
			format->name);
	if (options->view != VIEW_FLAT || request->per_thread ||
	    (options->by != BY_FUNCTION && options->by != BY_LINE))
		return log_error(EINVAL, "--annotate is a view of its own, so it takes no --view, "
					 "--by or --per-thread");
	return 0;
}

static int check_columns(const struct output_options *request, const struct format *format,
			 const struct view_options *options)
{
	const char *event = request->view.event;

	if (!options->columns || request->is_live)
		return 0;
	if (!format->for_people)
		return log_error(
			EINVAL,
			"%s has no choice of columns; leave out --columns, or use --format table",
			format->name);
	if (options->shows_samples || (event && strcmp(event, "samples") == 0))
		return log_error(EINVAL, NO_COLUMNS_IN_SAMPLES);
	if (request_needs_tree(request, format, options))
		return log_error(EINVAL, "--columns is for the table of functions; --view, --by, "
					 "--charge, --hide and "
					 "--focus show call paths, whose columns are fixed");
	return 0;
}

int request_parse(const struct output_options *request, const struct format *format,
		  struct view_options *options)
{
	*options = (struct view_options){
		.per_thread = request->per_thread,
		.width = USUAL_WIDTH,
		.slowest = request->view.slowest,
		.columns = request->view.columns,
	};

	int error = parse_words(&request->view, options);

	if (error)
		return error;
	if (request->per_thread && options->by != BY_FUNCTION && options->by != BY_THREAD &&
	    !format->is_whole_profile && !format->shows_both_trees)
		return log_error(EINVAL, "--per-thread does not go with --by %s; give one of them",
				 request->view.by);
	error = check_format(&request->view, format, options);
	if (!error && !format->is_whole_profile && request_lines_option(options)) {
		error = check_lines(request, format, options);
		options->shows_samples = true;
	}
	return error ? error : check_columns(request, format, options);
}

bool request_needs_tree(const struct output_options *request, const struct format *format,
			const struct view_options *options)
{
	if (format->is_whole_profile || format->shows_both_trees)
		return false;
	return format->check_tree || options->shows_samples || options->view != VIEW_FLAT ||
	       options->by != BY_FUNCTION || view_request_filters(&request->view);
}
