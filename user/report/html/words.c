#include "report/html/words.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "core/json.h"
#include "report/view/caveats.h"
#include "report/view/columns.h"
#include "report/view/hidden.h"
#include "report/view/keys.h"
#include "report/view/why.h"

#define MOST_PARTS 16

/* Frees the text, which may be NULL. */
static void write_owned(FILE *out, const char *key, char *text)
{
	json_text_field(out, key, text);
	free(text);
}

static void write_caveats(FILE *out, const struct profile *profile)
{
	struct notes of_values = { 0 };

	json_open(out, "raw", profile->raw ? CAVEAT_RAW : NULL);
	write_owned(out, "countedFrom", caveat_counted_from(profile));
	write_owned(out, "addedLater", caveat_added_later(profile));
	write_owned(out, "throttled", caveat_throttled(profile));
	write_owned(out, "uncalled", hidden_explain_uncalled(profile));
	write_owned(out, "stopped", caveat_stopped(profile));
	write_owned(out, "sampling", caveat_sampling(profile));
	caveats_of_values(profile, &of_values);
	fputs(",\"values\":", out);
	json_texts(out, of_values.lines, of_values.count);
	notes_free(&of_values);
	json_count_field(out, "uncalledCount", hidden_count(profile, false));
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

static void write_why(FILE *out, const struct profile_call *call)
{
	struct why_text why;

	why_describe(call, MOST_PARTS, &why);
	json_open(out, "causes", why.causes);
	json_text_field(out, "callees", why.callees);
	json_text_field(out, "stack", why.stack);
	fputs(",\"parts\":[", out);
	for (size_t i = 0; i < why.part_count; i++) {
		json_comma(out, i);
		json_open(out, "what", why.parts[i].what);
		json_text_field(out, "where", why.parts[i].where);
		json_text_field(out, "share", why.parts[i].share.text);
		json_count_field(out, "ns", why.parts[i].ns);
		fputc('}', out);
	}
	fputs("]}", out);
	why_text_free(&why);
}

/* The page would round an integer above 2^53, such as a hash, so values come as text. */
static void write_inside(FILE *out, const struct profile_function *function,
			 const struct profile_call *call)
{
	size_t count;
	struct named_value *values = values_of_call(function->keyed_by, call, &count);

	fputs("{\"values\":[", out);
	for (size_t i = 0; i < count; i++) {
		json_comma(out, i);
		json_open(out, "name", values[i].name);
		write_owned(out, "text", key_label(values[i].text));
		fputc('}', out);
	}
	fputc(']', out);
	if (call->why.is_known) {
		fputs(",\"why\":", out);
		write_why(out, call);
	}
	fputc('}', out);
	free(values);
}

static void write_insides(FILE *out, const struct profile *profile)
{
	fputc('[', out);
	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		fputs(i ? ",[" : "[", out);
		for (size_t j = 0; j < function->slowest_count; j++) {
			json_comma(out, j);
			write_inside(out, function, &function->slowest[j]);
		}
		fputc(']', out);
	}
	fputc(']', out);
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
	fputs(",\"insides\":", out);
	write_insides(out, profile);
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
