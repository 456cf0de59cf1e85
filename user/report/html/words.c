#include "report/html/words.h"

#include <stdlib.h>

#include "core/json.h"
#include "core/shorten.h"
#include "report/view/column_set.h"
#include "report/view/keys.h"
#include "report/view/notes.h"
#include "report/view/why.h"

/* Frees the text, which may be NULL. */
static void write_owned(FILE *out, const char *key, char *text)
{
	json_text_field(out, key, text);
	free(text);
}

static void write_notes(FILE *out, const struct profile *profile,
			const struct view_options *options)
{
	static const char *const kinds[CAVEAT_KIND_COUNT] = {
		[CAVEAT_NO_CALLS] = "no-calls", [CAVEAT_NO_SAMPLES] = "no-samples",
		[CAVEAT_WARNING] = "warning",   [CAVEAT_UNCALLED] = "uncalled",
		[CAVEAT_FILTER] = "filter",     [CAVEAT_IDLE] = "idle",
		[CAVEAT_CALLS] = "calls",       [CAVEAT_VALUES] = "values",
		[CAVEAT_SKIPPED] = "skipped",   [CAVEAT_PERIOD] = "period",
		[CAVEAT_SAMPLES] = "samples",   [CAVEAT_UNMEASURED] = "unmeasured",
		[CAVEAT_SLOWDOWN] = "slowdown",
	};
	struct caveats caveats;

	notes_of_report(profile, options, &caveats);
	/* A terminal has had this from the reader. */
	if (profile->cut_off)
		caveats_add(&caveats, CAVEAT_WARNING, "file cut off", "warning: the saved file %s",
			    profile->cut_off);
	fputc('[', out);
	for (size_t i = 0; i < caveats.count; i++) {
		json_comma(out, i);
		json_open(out, "kind", kinds[caveats.items[i].kind]);
		json_text_field(out, "label", caveats.items[i].label.text);
		json_text_field(out, "text", caveats.items[i].text);
		fputc('}', out);
	}
	fputc(']', out);
	caveats_free(&caveats);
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

	why_describe(call, SIZE_MAX, BRIEF_NAME_WIDTH, &why);
	json_open(out, "causes", why.causes);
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

static void write_ratios(FILE *out, const struct profile *profile)
{
	struct columns columns;

	column_set_default(profile, &columns);
	fputc('[', out);
	for (size_t i = 0, count = 0; i < columns.count; i++) {
		const struct column *column = &columns.items[i];

		if (column->kind != COLUMN_RATIO)
			continue;
		json_comma(out, count++);
		json_open(out, "name", column->name);
		json_text_field(out, "dividend", profile->events[column->event].name);
		json_text_field(out, "divisor", profile->events[column->divisor].name);
		fprintf(out, ",\"isShare\":%s}", json_boolean(column->unit == UNIT_SHARE));
	}
	fputc(']', out);
	columns_free(&columns);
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
	json_text_field(out, "legend", EXCL_LEGEND);
	fputs(",\"notes\":", out);
	write_notes(out, profile, options);
	fputs(",\"estimates\":", out);
	write_estimates(out, profile);
	fputs(",\"insides\":", out);
	write_insides(out, profile);
	fputs(",\"ratios\":", out);
	write_ratios(out, profile);
	fputs(",\"marks\":{", out);
	write_term(out, 0, "noise", MARK_NOISE, MARK_NOISE_MEANING);
	write_term(out, 1, "estimate", MARK_ESTIMATE, "an estimate");
	write_term(out, 2, "atLeast", MARK_AT_LEAST,
		   "a lower bound: some calls were not seen, or have not returned");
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
