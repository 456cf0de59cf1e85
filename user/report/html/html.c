#include "report/html/html.h"

#include <stdlib.h>

#include "core/json.h"
#include "core/profile_json.h"
#include "core/text.h"
#include "report/html/embed.h"
#include "report/html/samples.h"
#include "report/html/words.h"
#include "report/view/groups.h"
#include "report/view/readable.h"

#define GROUP_WIDTH 80

#define SCRIPTS                                                                                    \
	ASSET("columns.js")                                                                        \
	ASSET("outline.js")                                                                        \
	ASSET("histogram.js")                                                                      \
	ASSET("lists.js")                                                                          \
	ASSET("calls.js")                                                                          \
	ASSET("source.js")                                                                         \
	ASSET("states.js")                                                                         \
	ASSET("details.js")                                                                        \
	ASSET("summary.js")                                                                        \
	ASSET("filters.js")                                                                        \
	ASSET("shown.js")                                                                          \
	ASSET("state.js")                                                                          \
	ASSET("main.js")

EMBED(html_body, ASSET("page.html"));
EMBED(html_script, SCRIPTS);

static void write_settings(FILE *out, const struct view_options *options)
{
	json_open(out, "view", view_names[options->view]);
	json_text_field(out, "data", options->shows_samples ? "sampled" : "exact");
	json_text_field(out, "by", options->by == BY_FUNCTION ? NULL : grouping_names[options->by]);
	json_text_field(out, "event", options->event);
	json_text_field(out, "histogram", options->histogram);
	json_count_field(out, "slowest", options->slowest);
	json_text_field(out, "filters", options->filters);
	fprintf(out, ",\"inlined\":%s", json_boolean(options->shows_inlined));
	fputc('}', out);
}

/* The page has the lines from the annotations, and no use for the saved ones. */
static void write_profile(FILE *out, const struct profile *profile,
			  const struct view_options *options)
{
	const struct profile_tree *samples = &profile->sampling.tree;
	struct profile shown = *profile;
	bool is_grouped = options->by != BY_FUNCTION && options->by != BY_LINE;

	shown.sampling.by_address = (struct profile_tree){ 0 };
	shown.sampling.listings = NULL;
	shown.sampling.listing_count = 0;
	if (is_grouped) {
		groups_make(&profile->calls, options->by, GROUP_WIDTH, &shown.calls);
		groups_make(samples, options->by, GROUP_WIDTH, &shown.sampling.tree);
	} else if (options->by == BY_LINE) {
		tree_make_readable(samples, 0, false, &shown.sampling.tree);
	}
	fputs(",\"samples\":", out);
	html_write_samples(out, &shown.sampling.tree, options);
	fputs(",\"profile\":", out);
	profile_write_json(out, &shown);
	if (is_grouped)
		profile_tree_free(&shown.calls);
	if (options->by != BY_FUNCTION)
		profile_tree_free(&shown.sampling.tree);
}

void html_write(FILE *out, const struct profile *profile, const struct view_options *options)
{
	const struct html_page page = { html_body, "", html_script };
	struct text_buffer data;

	fputs("{\"settings\":", text_buffer_open(&data));
	write_settings(data.stream, options);
	fputs(",\"words\":", data.stream);
	html_write_words(data.stream, profile, options);
	write_profile(data.stream, profile, options);
	fputc('}', data.stream);
	html_write_page(out, &page, text_buffer_close(&data));
	free(data.text);
}
