#include "serve/tui/state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "profile/interval.h"
#include "report/view/groups.h"
#include "report/view/key_rows.h"
#include "report/view/lines.h"
#include "report/view/readable.h"

void state_open(const struct output_options *options, struct screen *screen)
{
	*screen = (struct screen){
		.options = options,
		.width = USUAL_WIDTH,
		.request = options->view,
		.filter = alloc_string(""),
		.annotated = alloc_string(options->view.annotate),
	};
	/* An opened function always has these. */
	screen->request.histogram = NULL;
	screen->request.slowest = 0;
	screen->request.annotate = NULL;
}

static void forget_view(struct screen *screen)
{
	profile_tree_free(&screen->grouped);
	presentation_close(&screen->shown);
	presentation_close(&screen->source);
	profile_free(&screen->interval);
}

void state_close(struct screen *screen)
{
	forget_view(screen);
	rows_free(&screen->listing);
	profile_free(&screen->latest);
	profile_free(&screen->previous);
	free(screen->selected);
	free(screen->annotated);
	free(screen->filter);
	free(screen->message);
}

static int present(const struct screen *screen, struct view_request view,
		   struct presentation *presentation)
{
	const struct output_options request = { .view = view, .is_live = true };

	presentation_close(presentation);
	return presentation_open(&request, format_table(),
				 screen->shows_interval ? &screen->interval : &screen->latest,
				 presentation);
}

static void present_source(struct screen *screen)
{
	struct view_request view = screen->request;

	view.annotate = screen->annotated;
	view.view = view.by = view.data = NULL;
	if (present(screen, view, &screen->source))
		screen->panel = PANEL_LIST;
}

static void list(struct screen *screen)
{
	const struct view_options *options = &screen->shown.options;
	const struct profile_tree *tree = view_tree(&screen->shown.profile, options);
	struct rows old = screen->listing;

	screen->listing = (struct rows){ 0 };
	screen->lists_tree =
		options->shows_samples || options->filters || options->by != BY_FUNCTION;
	if (screen->lists_tree && tree->metric_count) {
		struct profile_tree readable = { 0 };

		if (tree_has_lines_or_waits(tree))
			tree_make_readable(tree, view_metric(tree, options), true, &readable);
		groups_make(readable.metric_count ? &readable : tree, options->by,
			    lines_group_width(0, screen->width), &screen->grouped);
		profile_tree_free(&readable);
		rows_of_tree(&screen->grouped, view_metric(tree, options), &screen->listing);
	} else if (!screen->lists_tree) {
		rows_build(&screen->shown.profile, options, &screen->listing);
		key_rows_add(&screen->shown.profile, NULL,
			     *screen->filter ? SIZE_MAX : KEYS_IN_A_TABLE, &screen->listing);
		rows_drop_repeats(&screen->listing, true);
	}
	screen->sort_column =
		listing_follow_column(&old.columns, screen->sort_column, &screen->listing.columns);
	rows_free(&old);
	listing_qualify(&screen->listing);
	listing_filter(&screen->listing, screen->filter);
	listing_sort(&screen->listing, screen->sort_column, screen->is_reversed);
}

void state_update(struct screen *screen)
{
	forget_view(screen);
	if (screen->shows_interval)
		profile_interval(&screen->previous, &screen->latest, &screen->interval);
	/* It has said why; the plain view is one that every profile has. */
	if (present(screen, screen->request, &screen->shown)) {
		screen->request = (struct view_request){ 0 };
		present(screen, screen->request, &screen->shown);
	}
	if (screen->panel == PANEL_SOURCE)
		present_source(screen);
	list(screen);
}

/* Starts with what the command line asks for. */
static void take_first(struct screen *screen)
{
	const char *histogram = screen->options->view.histogram;

	screen->view = screen->shown.options.view;
	screen->panel = screen->view == VIEW_FLAT ? PANEL_LIST : PANEL_TREE;
	if (histogram)
		screen->histogram_event =
			(size_t)MAX(profile_find_measured(&screen->latest, histogram), 0);
	screen->has_profile = true;
	if (screen->annotated) {
		screen->panel = PANEL_SOURCE;
		present_source(screen);
	}
}

void state_take(struct screen *screen, struct profile *profile)
{
	profile_free(&screen->previous);
	if (screen->latest.resets == profile->resets)
		screen->previous = screen->latest;
	else
		profile_free(&screen->latest);
	screen->latest = *profile;
	*profile = (struct profile){ 0 };
	state_update(screen);
	if (!screen->has_profile)
		take_first(screen);
}

size_t state_cursor(const struct screen *screen)
{
	const struct row *row = listing_find(&screen->listing, screen->selected);

	return row ? (size_t)(row - screen->listing.items) : 0;
}
