#include "serve/tui/state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "profile/interval.h"
#include "report/view/key_rows.h"

void state_open(const struct output_options *options, struct screen *screen)
{
	*screen = (struct screen){
		.options = options,
		.request = options->view,
		.filter = alloc_string(""),
	};
	/* An opened function always has these. */
	screen->request.histogram = NULL;
	screen->request.slowest = 0;
}

static void forget_view(struct screen *screen)
{
	profile_tree_free(&screen->grouped);
	presentation_close(&screen->shown);
	profile_free(&screen->interval);
}

void state_close(struct screen *screen)
{
	forget_view(screen);
	rows_free(&screen->listing);
	profile_free(&screen->latest);
	profile_free(&screen->previous);
	free(screen->selected);
	free(screen->filter);
	free(screen->message);
}

static int present(struct screen *screen)
{
	const struct output_options request = { .view = screen->request };

	presentation_close(&screen->shown);
	return presentation_open(&request, format_table(),
				 screen->shows_interval ? &screen->interval : &screen->latest,
				 &screen->shown);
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
		tree_group(tree, options->by, &screen->grouped);
		rows_of_tree(&screen->grouped, view_metric(tree, options), &screen->listing);
	} else if (!screen->lists_tree) {
		rows_build(&screen->shown.profile, NULL, false, &screen->listing);
		key_rows_add(&screen->shown.profile, NULL,
			     *screen->filter ? SIZE_MAX : KEYS_IN_A_TABLE, &screen->listing);
	}
	screen->sort_column =
		listing_follow_column(&old.columns, screen->sort_column, &screen->listing.columns);
	rows_free(&old);
	listing_lay_out(&screen->listing);
	listing_filter(&screen->listing, screen->filter);
	listing_sort(&screen->listing, screen->sort_column, screen->is_reversed);
}

void state_update(struct screen *screen)
{
	forget_view(screen);
	if (screen->shows_interval)
		profile_interval(&screen->previous, &screen->latest, &screen->interval);
	/* It has said why; the plain view is one that every profile has. */
	if (present(screen)) {
		screen->request = (struct view_request){ 0 };
		present(screen);
	}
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
