#include "report/diff/words.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/view/figure.h"
#include "report/view/shorten.h"

/* From here on, a factor is easier to read than a percentage. */
#define LEAST_FACTOR 10

const char *const diff_headings[DIFF_COLUMN_COUNT] = { "verdict", "change", "interval",
						       "old",     "new",    "calls" };

static struct figure percentage(double share)
{
	struct figure figure = { "-" };
	double percent = fabs(100 * share);

	if (isinf(share))
		return (struct figure){ "+∞" };
	if (percent < 1e-9)
		return (struct figure){ "0%" };
	if (share + 1 >= LEAST_FACTOR)
		snprintf(figure.text, sizeof(figure.text), "×%.20s",
			 figure_count(fmin(share + 1, 0x1p64)).text);
	else if (percent < 0.05)
		snprintf(figure.text, sizeof(figure.text), "%+.*f%%", percent < 0.005 ? 3 : 2,
			 100 * share);
	else if (!isnan(share))
		snprintf(figure.text, sizeof(figure.text), "%+.*f%%", percent < 99.95, 100 * share);
	return figure;
}

static char *per_call(const char *event, double value)
{
	size_t length = strlen(event);
	bool is_time = length > 3 && strcmp(event + length - 3, "-ns") == 0;

	if (isnan(value))
		return alloc_string("-");
	return alloc_string(is_time ? figure_duration(value).text : figure_count(value).text);
}

static char *calls_of(const struct cost *cost)
{
	if (isnan(cost->calls))
		return alloc_string(cost->is_estimate ? "?" : "-");
	return alloc_printf("%s%s", cost->is_estimate ? "≈" : "",
			    figure_count(fmin(cost->calls, 0x1p64)).text);
}

static char *calls_cell(const struct change *change)
{
	char *old = calls_of(&change->costs[SIDE_OLD]), *new = calls_of(&change->costs[SIDE_NEW]);
	char *cell = strcmp(old, new) == 0 ? alloc_string(new) : alloc_printf("%s → %s", old, new);

	free(old);
	free(new);
	return cell;
}

char *diff_cell(const struct comparison *comparison, const struct change *change,
		enum diff_column column)
{
	switch (column) {
	case DIFF_VERDICT:
		return alloc_printf("%s%s", verdict_names[change->verdict],
				    change->fails ? ": FAIL" : "");
	case DIFF_CHANGE:
		return alloc_string(percentage(change->share).text);
	case DIFF_INTERVAL:
		if (isnan(change->low))
			return alloc_string("-");
		return alloc_printf("%s to %s", percentage(change->low).text,
				    percentage(change->high).text);
	case DIFF_OLD:
		return per_call(comparison->event, change->costs[SIDE_OLD].per_call);
	case DIFF_NEW:
		return per_call(comparison->event, change->costs[SIDE_NEW].per_call);
	default:
		return calls_cell(change);
	}
}

char *diff_summary(const struct comparison *comparison)
{
	struct text_buffer summary;
	FILE *out = text_buffer_open(&summary);
	const char *separator = "";

	for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
		if (!comparison->verdict_counts[verdict])
			continue;
		fprintf(out, "%s%zu %s", separator, comparison->verdict_counts[verdict],
			verdict_names[verdict]);
		separator = ", ";
	}
	fputs(comparison->change_count ? "." : "No function was called.", out);
	return text_buffer_close(&summary);
}

size_t diff_unpaired(const struct comparison *comparison)
{
	return comparison->verdict_counts[VERDICT_ADDED] +
	       comparison->verdict_counts[VERDICT_REMOVED];
}

char *diff_outcome(const struct comparison *comparison)
{
	double limit = 100 * comparison->request.fail_above;
	size_t failed = comparison->failed_count, unpaired = diff_unpaired(comparison);
	struct text_buffer outcome;

	if (comparison->gate == GATE_NONE)
		return NULL;
	if (comparison->gate == GATE_UNDECIDED)
		return alloc_string("The gate could judge nothing.");

	FILE *out = text_buffer_open(&outcome);

	if (comparison->gate == GATE_FAILED)
		fprintf(out, "The gate failed: %zu %s more than %g%% dearer beyond doubt.", failed,
			failed == 1 ? "function is" : "functions are", limit);
	else
		fprintf(out, "The gate passed: no function is more than %g%% dearer beyond doubt.",
			limit);
	if (unpaired)
		fprintf(out, " %zu added or removed %s not judged; a renamed function is both.",
			unpaired, unpaired == 1 ? "function was" : "functions were");
	return text_buffer_close(&outcome);
}

char *diff_runs(const struct profile *profile)
{
	return profile->run_count > 1 ? alloc_printf("%u runs", profile->run_count)
				      : alloc_string("1 run");
}

static const char *file_name(const char *path)
{
	const char *slash = path ? strrchr(path, '/') : NULL;

	return slash ? slash + 1 : path;
}

/* With its folder, since namesakes may be in two files of one name. */
static char *place_of(const struct profile_function *row)
{
	const char *module = row->module ? file_name(row->module) : "?";

	if (!row->file)
		return alloc_string(module);

	const char *start = file_name(row->file);

	for (start -= start > row->file; start > row->file && start[-1] != '/';)
		start--;
	return alloc_printf("%s %s", module, start);
}

static char *fitted(const char *text, size_t columns, char *(*shorten)(const char *, size_t))
{
	char *escaped = text_escape(text), *shortened = shorten(escaped, columns);

	free(escaped);
	return shortened;
}

char *diff_name(const struct change *change, size_t columns)
{
	const struct source_function *function = pair_latest(change->pair);

	if (!change->has_namesake)
		return fitted(function->name, columns, shorten_name);

	char *name = fitted(function->name, columns / 2, shorten_name);
	char *whole_place = place_of(function->rows[0]);
	char *place =
		fitted(whole_place, columns - text_width(name) - strlen(" []"), shorten_middle);
	char *text = alloc_printf("%s [%s]", name, place);

	free(name);
	free(whole_place);
	free(place);
	return text;
}
