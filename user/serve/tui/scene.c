#include "serve/tui/scene.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "profile/interval.h"

void scene_open(const struct output_options *options, struct scene *scene)
{
	*scene = (struct scene){
		.options = options,
		.request = options->view,
		.filter = alloc_string(""),
	};
	/* An opened function always has these. */
	scene->request.histogram = NULL;
	scene->request.slowest = 0;
}

static void forget_view(struct scene *scene)
{
	profile_tree_free(&scene->grouped);
	presentation_close(&scene->shown);
	profile_free(&scene->interval);
}

void scene_close(struct scene *scene)
{
	forget_view(scene);
	listing_free(&scene->listing);
	profile_free(&scene->latest);
	profile_free(&scene->previous);
	free(scene->selected);
	free(scene->filter);
	free(scene->message);
}

static int present(struct scene *scene)
{
	const struct output_options request = { .view = scene->request };
	const struct format *table;
	int error = format_choose("table", NULL, &table);

	presentation_close(&scene->shown);
	return error ? error
		     : presentation_open(&request, table,
					 scene->shows_interval ? &scene->interval : &scene->latest,
					 &scene->shown);
}

static void list(struct scene *scene)
{
	const struct view_options *options = &scene->shown.options;
	const struct profile_tree *tree = view_tree(&scene->shown.profile, options);
	struct listing old = scene->listing;

	scene->listing = (struct listing){ 0 };
	scene->lists_tree =
		options->shows_samples || options->filters || options->by != BY_FUNCTION;
	if (scene->lists_tree && tree->metric_count) {
		tree_group(tree, options->by, &scene->grouped);
		listing_of_tree(&scene->grouped, view_metric(tree, options), &scene->listing);
	} else if (!scene->lists_tree) {
		listing_of_calls(&scene->shown.profile, &scene->listing);
	}
	scene->sort_column = listing_follow_column(&old, scene->sort_column, &scene->listing);
	listing_free(&old);
	listing_filter(&scene->listing, scene->filter);
	listing_sort(&scene->listing, scene->sort_column, scene->is_reversed);
}

void scene_update(struct scene *scene)
{
	forget_view(scene);
	if (scene->shows_interval)
		profile_interval(&scene->previous, &scene->latest, &scene->interval);
	/* It has said why; the plain view is one that every profile has. */
	if (present(scene)) {
		scene->request = (struct view_request){ 0 };
		present(scene);
	}
	list(scene);
}

/* Starts with what the command line asks for. */
static void take_first(struct scene *scene)
{
	const char *histogram = scene->options->view.histogram;

	scene->view = scene->shown.options.view;
	scene->sheet = scene->view == VIEW_FLAT ? SHEET_LIST : SHEET_TREE;
	if (histogram)
		scene->histogram_event =
			(size_t)MAX(profile_find_measured(&scene->latest, histogram), 0);
	scene->has_profile = true;
}

void scene_take(struct scene *scene, struct profile *profile)
{
	profile_free(&scene->previous);
	if (scene->latest.resets == profile->resets)
		scene->previous = scene->latest;
	else
		profile_free(&scene->latest);
	scene->latest = *profile;
	*profile = (struct profile){ 0 };
	scene_update(scene);
	if (!scene->has_profile)
		take_first(scene);
}

size_t scene_cursor(const struct scene *scene)
{
	const struct listing_row *row = listing_find(&scene->listing, scene->selected);

	return row ? (size_t)(row - scene->listing.rows) : 0;
}
