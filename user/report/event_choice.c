#include "report/event_choice.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/events.h"
#include "core/log.h"
#include "core/text.h"
#include "profile/tree.h"
#include "report/view/waits.h"

const char *event_choice_name(const char *typed)
{
	const struct event_kind *kind = event_kind_find(typed);

	return kind ? kind->name : typed;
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

	const char *advice = !tree                   ? "; -e adds events"
			     : waits_count_in(event) ? "; " RECORD_WAITS
						     : "";
	int error = log_error(ENODATA, "%s names '%s', which is not among what %s: %s%s", option,
			      event, tree ? "the paths hold" : "is measured",
			      list.length ? list.text + 2 : "nothing", advice);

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

int event_choice_make(const struct view_request *request, const struct profile *profile,
		      bool needs_tree, struct view_options *options)
{
	const struct profile_tree *tree = view_tree(profile, options);
	const char *event = request->event ? event_choice_name(request->event) : NULL;

	if (event && !options->shows_samples && strcmp(event, "calls") != 0 &&
	    profile_find_measured(profile, event) < 0)
		return refuse_event("--event", event, profile, NULL);
	if (event && needs_tree && tree_find_metric(tree, event) < 0)
		return refuse_event("--event", event, profile, tree);
	options->event =
		event || !options->shows_samples || !waits_are_in(tree) ? event : WALL_METRIC;
	if (!request->histogram)
		return 0;
	if (!profile->event_count)
		return log_error(ENODATA, "samples have no --histogram; record single calls with "
					  "--func or --hot");
	options->histogram = *request->histogram ? event_choice_name(request->histogram)
						 : first_measured(profile);
	if (profile_find_measured(profile, options->histogram) < 0)
		return refuse_event("--histogram", options->histogram, profile, NULL);
	return 0;
}
