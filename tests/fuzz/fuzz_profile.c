/*
 * libFuzzer's entry to the profile reader, every view, and comparisons. Seed it with
 * tests/fixtures/, and pass -close_fd_mask=2 to silence the refusals.
 */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "core/profile_json.h"
#include "core/text.h"
#include "profile/interval.h"
#include "profile/read.h"
#include "profile/tree.h"
#include "report/diff/diff.h"
#include "views.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef int reader(FILE *in, const char *name, struct profile *profile);

static const struct output_options table = { .per_thread = true };

static int read_bytes(reader *read, const void *bytes, size_t size, struct profile *profile)
{
	FILE *in = fmemopen((void *)bytes, size, "r");

	if (!in)
		return -1;

	int error = read(in, "input", profile);

	fclose(in);
	return error;
}

static void check_saved_form_opens(const struct profile *profile)
{
	struct text_buffer json;
	struct profile reread;

	profile_write_json(text_buffer_open(&json), profile);
	text_buffer_close(&json);
	if (read_bytes(profile_read_stream, json.text, json.length, &reread) != 0 ||
	    reread.function_count != profile->function_count ||
	    reread.calls.path_count != profile->calls.path_count)
		abort();
	profile_free(&reread);
	free(json.text);
}

static void check_lines_of(const struct profile *profile)
{
	const struct profile_sampling *sampling = &profile->sampling;
	const struct output_options requests[] = {
		{ .view = { .by = "line", .view = "top-down" } },
		{ .view = { .annotate = "*" } },
		{ .format = "csv", .view = { .by = "line", .shows_inlined = true } },
		{ .format = "folded", .view = { .by = "line", .shows_inlined = true } },
		{ .format = "pprof", .view = { .shows_inlined = true, .charge_system = true } },
	};

	for (size_t i = 0; i < sampling->by_address.metric_count; i++) {
		if (tree_total(&sampling->by_address, i) != tree_total(&sampling->tree, i))
			abort();
	}
	for (size_t i = 0; sampling->by_address.metric_count && i < ARRAY_SIZE(requests); i++)
		check_view(profile, &requests[i]);
}

static void check_interval(const struct profile *earlier, const struct profile *later)
{
	struct profile interval;

	profile_interval(earlier, later, &interval);
	check_view(&interval, &table);
	profile_free(&interval);
}

static void check_comparison(const struct profile *old, const struct profile *new,
			     const char *event, bool compares_totals)
{
	const struct comparison_request request = { { old, new },
						    { "a", "b" },
						    event,
						    .has_gate = true,
						    .compares_totals = compares_totals };
	struct comparison comparison;
	struct text_buffer all;

	if (comparison_make(&request, &comparison) != 0)
		return;
	if (old == new &&comparison.gate == GATE_FAILED)
		abort();
	for (size_t i = 0; i < comparison.change_count; i++) {
		const struct change *change = &comparison.changes[i];

		if (isnan(change->finding.low) != isnan(change->finding.high) ||
		    change->finding.low < -1)
			abort();
	}
	diff_table_write(text_buffer_open(&all), &comparison, USUAL_WIDTH);
	diff_markdown_write(all.stream, &comparison, USUAL_WIDTH);
	diff_json_write(all.stream, &comparison, USUAL_WIDTH);
	diff_html_write(all.stream, &comparison, USUAL_WIDTH);
	if (strchr(text_buffer_close(&all), '\033'))
		abort();
	free(all.text);
	comparison_free(&comparison);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *first_line_end = size ? memchr(data, '\n', size) : NULL;
	struct profile profile, first = { 0 }, runs = { 0 };

	if (read_bytes(profile_read_stream, data, size, &profile) != 0)
		return 0;
	check_view(&profile, &table);
	check_view(&profile, &(struct output_options){ .format = "csv", .per_thread = true });
	check_view(&profile, &(struct output_options){ .format = "html" });
	check_views(&profile);
	check_lines_of(&profile);
	check_saved_form_opens(&profile);
	/* If the first line is no profile, `first` stays zeroed, as before a run's first dump. */
	if (first_line_end)
		read_bytes(profile_read_stream, data, (size_t)(first_line_end - data), &first);
	check_interval(&first, &profile);
	read_bytes(profile_read_runs_stream, data, size, &runs);
	check_comparison(&runs, &runs, NULL, size % 2);
	check_comparison(&first, &runs, NULL, size % 2);
	check_comparison(&first, &runs, "samples", size % 2);
	profile_free(&runs);
	profile_free(&first);
	profile_free(&profile);
	return 0;
}
