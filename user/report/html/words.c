#include "report/html/words.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "core/json.h"
#include "report/view/caveats.h"
#include "report/view/rows.h"

/* Frees the text, which may be NULL. */
static void write_owned(FILE *out, const char *key, char *text)
{
	json_text_field(out, key, text);
	free(text);
}

static void write_caveats(FILE *out, const struct profile *profile)
{
	json_open(out, "raw", profile->raw ? CAVEAT_RAW : NULL);
	write_owned(out, "countedFrom", caveat_counted_from(profile));
	write_owned(out, "addedLater", caveat_added_later(profile));
	write_owned(out, "throttled", caveat_throttled(profile));
	write_owned(out, "uncalled", rows_explain_uncalled(profile));
	write_owned(out, "stopped", caveat_stopped(profile));
	write_owned(out, "sampling", caveat_sampling(profile));
	json_count_field(out, "uncalledCount", rows_count_hidden(profile, false));
	fputs(",\"unmeasured\":[", out);
	for (size_t i = 0, count = 0; i < profile->event_count; i++) {
		char *names = caveat_unmeasured_events(profile, i);

		if (!names)
			continue;
		json_comma(out, count++);
		json_open(out, "names", names);
		write_owned(out, "sentence",
			    alloc_printf(CAVEAT_UNMEASURED, names, profile->events[i].reason, ""));
		fputc('}', out);
		free(names);
	}
	fputs("]}", out);
}

static void write_estimates(FILE *out, const struct profile *profile)
{
	fputc('{', out);
	for (size_t i = 0, count = 0; i < profile->function_count; i++) {
		const struct profile_estimate *estimate = &profile->functions[i].estimate;

		if (estimate->unobserved <= 0)
			continue;
		json_comma(out, count++);
		fprintf(out, "\"%zu\":", i);
		json_open(out, "calls", estimate_calls_figure(estimate).text);
		if (estimate->calls_low > 0 || estimate->calls_high > 0)
			json_text_field(out, "range", estimate_range_figure(estimate).text);
		fputc('}', out);
	}
	fputc('}', out);
}

/* One member of an object, whose value is a `Term`. */
static void write_term(FILE *out, size_t index, const char *key, const char *name,
		       const char *meaning)
{
	fprintf(out, "%s\"%s\":", index ? "," : "", key);
	json_open(out, "name", name);
	json_text_field(out, "meaning", meaning);
	fputc('}', out);
}

void html_write_words(FILE *out, const struct profile *profile, const struct view_options *options)
{
	char *target = view_target(profile, "");

	json_open(out, "target", target);
	fputs(",\"caveats\":", out);
	write_caveats(out, options->filters ? options->unfiltered : profile);
	fputs(",\"estimates\":", out);
	write_estimates(out, profile);
	fputs(",\"marks\":{", out);
	write_term(out, 0, "noise", MARK_NOISE, MARK_NOISE_MEANING);
	write_term(out, 1, "estimate", MARK_ESTIMATE, "an estimate");
	write_term(out, 2, "atLeast", MARK_AT_LEAST, "no call returned, so only the callees count");
	fputs("},\"outcomes\":{", out);
	for (size_t i = 0; i < OUTCOME_COUNT; i++)
		write_term(out, i, outcomes[i].field, outcomes[i].name, outcomes[i].meaning);
	fputs("},\"columns\":{", out);
	for (size_t i = 0; i < COLUMN_KIND_COUNT; i++) {
		if (column_words[i].field)
			write_term(out, i, column_words[i].field, column_words[i].title,
				   column_words[i].meaning);
	}
	fputs("},\"durations\":[", out);
	for (size_t i = 0; i < DURATION_UNIT_COUNT; i++) {
		json_comma(out, i);
		json_open(out, "name", duration_units[i].name);
		json_double_field(out, "size_ns", duration_units[i].size_ns);
		json_double_field(out, "limit_ns", duration_units[i].limit_ns);
		fputc('}', out);
	}
	fputs("],\"prefixes\":\"" COUNT_PREFIXES "\"}", out);
	free(target);
}
