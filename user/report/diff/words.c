#include "report/diff/words.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/text.h"
#include "report/view/caveats.h"
#include "report/view/keys.h"

/* From here on, a factor is easier to read than a percentage. */
#define LEAST_FACTOR 10

const char *diff_heading(const struct comparison *comparison, enum diff_column column)
{
	static const char *const headings[DIFF_COLUMN_COUNT] = { "verdict", "change", "interval",
								 "old",     "new",    "calls" };

	return column == DIFF_DETAIL && comparison->basis.is_sampled ? "part" : headings[column];
}

struct diff_row *diff_rows(const struct comparison *comparison, size_t most, size_t *count)
{
	struct diff_row *rows = NULL;

	*count = 0;
	for (size_t i = 0, unchanged = 0; i < comparison->change_count; i++) {
		const struct change *function = &comparison->changes[i];

		if (comparison->basis.is_sampled && function->verdict == VERDICT_INCONCLUSIVE &&
		    (function->is_minor ? most != SIZE_MAX : unchanged++ >= most))
			continue;
		*ARRAY_APPEND(rows, *count) = (struct diff_row){ function, function };
		for (size_t j = 0; j < function->key_count && (j < most || function->keys[j].fails);
		     j++)
			*ARRAY_APPEND(rows, *count) =
				(struct diff_row){ function, &function->keys[j] };
	}
	return rows;
}

size_t diff_count_all(const struct comparison *comparison)
{
	size_t count = comparison->change_count;

	for (size_t i = 0; i < comparison->change_count; i++)
		count += comparison->changes[i].key_count;
	return count;
}

static struct figure percentage(double share)
{
	double percent = fabs(100 * share);

	if (isnan(share))
		return NO_FIGURE;
	if (isinf(share))
		return (struct figure){ "+∞" };
	if (percent < 1e-9)
		return (struct figure){ "0%" };
	if (share + 1 >= LEAST_FACTOR)
		return figure_printf("×%s", figure_count(fmin(share + 1, 0x1p64)).text);
	if (percent < 0.05)
		return figure_printf("%+.*f%%", percent < 0.005 ? 3 : 2, 100 * share);
	return figure_printf("%+.*f%%", percent < 99.95, 100 * share);
}

static struct figure cost_cell(const struct basis *basis, double value)
{
	if (isnan(value))
		return NO_FIGURE;
	return basis->measure == MEASURE_SHARE ? figure_percent(value)
					       : figure_of_event(basis->event, fmin(value, 0x1p64));
}

static struct figure calls_of(const struct cost *cost)
{
	if (isnan(cost->calls))
		return cost->is_estimate ? (struct figure){ "?" } : NO_FIGURE;
	return figure_printf("%s%s",
			     cost->is_lower_bound ? MARK_AT_LEAST
			     : cost->is_estimate  ? MARK_ESTIMATE
						  : "",
			     figure_count(fmin(cost->calls, 0x1p64)).text);
}

static struct figure calls_cell(const struct change *change)
{
	struct figure old = calls_of(&change->costs[SIDE_OLD]);
	struct figure new = calls_of(&change->costs[SIDE_NEW]);

	return strcmp(old.text, new.text) == 0 ? new : figure_printf("%s → %s", old.text, new.text);
}

struct figure diff_cell(const struct comparison *comparison, const struct change *change,
			enum diff_column column)
{
	switch (column) {
	case DIFF_VERDICT:
		return figure_printf("%s%s", verdict_names[change->verdict],
				     change->fails            ? ": FAIL"
				     : change->has_more_calls ? ": MORE CALLS"
							      : "");
	case DIFF_CHANGE:
		return percentage(change->finding.share);
	case DIFF_INTERVAL:
		if (isnan(change->finding.low))
			return NO_FIGURE;
		return figure_printf("%s to %s", percentage(change->finding.low).text,
				     percentage(change->finding.high).text);
	case DIFF_OLD:
		return cost_cell(&comparison->basis, change->finding.figures[SIDE_OLD]);
	case DIFF_NEW:
		return cost_cell(&comparison->basis, change->finding.figures[SIDE_NEW]);
	default:
		if (comparison->basis.is_sampled)
			return figure_printf("%s", change->is_with_callees ? "total" : "self");
		return calls_cell(change);
	}
}

static void print_verdicts(FILE *out, const char *separator, const size_t counts[VERDICT_COUNT])
{
	for (enum verdict verdict = 0; verdict < VERDICT_COUNT; verdict++) {
		if (!counts[verdict])
			continue;
		fprintf(out, "%s%zu %s", separator, counts[verdict], verdict_names[verdict]);
		separator = ", ";
	}
}

void diff_print_summary(FILE *out, const struct comparison *comparison)
{
	if (comparison->basis.is_sampled && !comparison->change_count) {
		fputs("Nothing was sampled.\n", out);
		return;
	}
	if (comparison->basis.is_sampled &&
	    comparison->verdict_counts[VERDICT_INCONCLUSIVE] == comparison->change_count)
		fputs("No difference shows beyond the noise: ", out);
	print_verdicts(out, "", comparison->verdict_counts);
	print_verdicts(out, ". Of their keys, ", comparison->key_verdict_counts);
	fputs(comparison->change_count ? ".\n" : "No function was called.\n", out);
}

size_t diff_unpaired(const struct comparison *comparison)
{
	if (comparison->basis.is_sampled)
		return 0;
	return comparison->verdict_counts[VERDICT_ADDED] +
	       comparison->verdict_counts[VERDICT_REMOVED];
}

char *diff_outcome(const struct comparison *comparison)
{
	double limit = 100 * comparison->request.fail_above;
	size_t failed = comparison->failed_count, unpaired = diff_unpaired(comparison);
	size_t failed_keys = comparison->failed_key_count;
	struct text_buffer outcome;

	if (comparison->gate == GATE_NONE)
		return NULL;
	if (comparison->gate == GATE_UNDECIDED)
		return alloc_string("The gate could judge nothing.");

	FILE *out = text_buffer_open(&outcome);

	if (comparison->gate == GATE_PASSED)
		fprintf(out, "The gate passed: no function%s",
			diff_count_all(comparison) > comparison->change_count ? " or key" : "");
	else
		fputs("The gate failed: ", out);
	if (failed)
		fprintf(out, "%zu function%s%s", failed, plural(failed),
			failed_keys ? " and " : "");
	if (failed_keys)
		fprintf(out, "%zu key%s", failed_keys, plural(failed_keys));
	fprintf(out, " %s more than %g%% worse, even allowing for noise.",
		failed + failed_keys > 1 ? "are" : "is", limit);
	if (unpaired)
		fprintf(out, " %zu added or removed %s not judged; a renamed function is both.",
			unpaired, unpaired == 1 ? "function was" : "functions were");
	return text_buffer_close(&outcome);
}

void diff_print_subject(FILE *out, const struct comparison *comparison,
			void (*print_name)(FILE *out, const char *name))
{
	const struct basis *basis = &comparison->basis;

	fputs(basis->measure == MEASURE_SHARE ? "share of " : "", out);
	print_name(out, basis->event);
	if (basis->measure != MEASURE_SHARE)
		fprintf(out, " per %s",
			basis->measure == MEASURE_CALL ? "call" : basis_period(basis));
	for (enum side side = 0; side < SIDE_COUNT; side++) {
		uint32_t runs = MAX(comparison->request.profiles[side]->run_count, 1);
		uint64_t samples = comparison->samples.sets[side].samples;

		fputs(side == SIDE_OLD ? ", from " : " to ", out);
		print_name(out, comparison->request.names[side]);
		fprintf(out, " (%u run%s", runs, plural(runs));
		if (basis->is_sampled)
			fprintf(out, ", %" PRIu64 " sample%s", samples, plural(samples));
		fputc(')', out);
	}
}

/* With its folder, since namesakes may be in two files of one name. */
static char *place_of(const struct profile_function *row)
{
	const char *module = row->module ? basename(row->module) : "?";

	if (!row->file)
		return alloc_string(module);

	const char *start = basename(row->file);

	for (start -= start > row->file; start > row->file && start[-1] != '/';)
		start--;
	return alloc_printf("%s %s", module, start);
}

char *diff_key(const struct change *change, size_t columns)
{
	char *label = key_label(pair_latest(change->pair)->name);
	char *text = shorten_middle(label, columns);

	free(label);
	return text;
}

char *diff_name(const struct change *change, size_t columns)
{
	const struct source_function *function = pair_latest(change->pair);

	if (!change->has_namesake)
		return shorten_name(function->name, columns);

	char *name = shorten_name(function->name, columns / 2);
	char *whole_place = place_of(function->rows[0]);
	char *place = shorten_middle(whole_place, columns - text_width(name) - strlen(" []"));
	char *text = alloc_printf("%s [%s]", name, place);

	free(name);
	free(whole_place);
	free(place);
	return text;
}

char **diff_names(const struct diff_row *rows, size_t count, size_t columns)
{
	char **names = alloc_zeroed(count, sizeof(*names));

	for (size_t i = 0; i < count; i++)
		names[i] = rows[i].function->has_namesake
				   ? diff_name(rows[i].function, columns)
				   : alloc_string(pair_latest(rows[i].function->pair)->name);
	shorten_names(names, count, columns);
	return names;
}
