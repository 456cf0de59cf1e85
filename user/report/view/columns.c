#include "report/view/columns.h"

#include <math.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/stats.h"
#include "core/text.h"
#include "report/view/caveats.h"

#define TITLE_WIDTH 24
#define HEADING_WIDTH 44
#define BRIEF_NS 1000

const struct column_words column_words[COLUMN_KIND_COUNT] = {
	[COLUMN_TOTAL] = { "total", "total", "with callees; a recursion counts once" },
	[COLUMN_SELF] = { "self", "self", "without the callees that are shown" },
	[COLUMN_MEAN] = { "mean", "per call", "the mean of one returned call" },
	[COLUMN_STDDEV] = { "stddev", "deviation", NULL },
	[COLUMN_MIN] = { "min", "min", NULL },
	[COLUMN_P50] = { "p50", "p50", "half of the calls took at most this" },
	[COLUMN_P90] = { "p90", "p90", NULL },
	[COLUMN_P99] = { "p99", "p99", "99% of the calls took at most this" },
	[COLUMN_MAX] = { "max", "max", "the greatest call" },
	[COLUMN_CALLS] = { "calls", "calls", "entries that were counted" },
	[COLUMN_OBSERVED] = { "observed", "observed",
			      "its probes were in for this share of the time; its "
			      "figures are of that time" },
};

struct column *columns_add(struct columns *columns, const char *heading, const char *title,
			   enum column_unit unit)
{
	struct column *column = ARRAY_APPEND(columns->items, columns->count);

	column->name = text_escape(title);
	column->title = shorten_middle(title, TITLE_WIDTH);
	column->heading = shorten_middle(heading, HEADING_WIDTH);
	column->unit = unit;
	return column;
}

struct column *columns_find(const struct columns *columns, enum column_kind kind, int event)
{
	for (size_t i = 0; i < columns->count; i++) {
		if (columns->items[i].kind == kind && columns->items[i].event == event)
			return &columns->items[i];
	}
	return NULL;
}

void columns_free(struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++) {
		free(columns->items[i].name);
		free(columns->items[i].title);
		free(columns->items[i].heading);
	}
	free(columns->items);
	*columns = (struct columns){ 0 };
}

/* NAN if it is unknown. */
static double statistic(enum column_kind kind, const struct stats *stats)
{
	uint64_t value;

	switch (kind) {
	case COLUMN_TOTAL:
	case COLUMN_SHARE:
		return (double)stats->total;
	case COLUMN_SELF:
		return (double)stats->self;
	case COLUMN_MEAN:
		return stats_mean(stats);
	case COLUMN_STDDEV:
		return stats_stddev(stats);
	case COLUMN_MIN:
		return (double)stats->min;
	case COLUMN_MAX:
		return (double)stats->max;
	default:
		return stats_percentile(stats, kind - COLUMN_P50, &value) ? (double)value : NAN;
	}
}

struct cell column_cell(const struct columns *columns, const struct column *column,
			const struct profile_function *function, const struct tally *tally)
{
	const struct stats *stats = tally_stats(tally, column->event);
	const struct stats *divisor = tally_stats(tally, column->divisor);
	const struct stats *wall = tally_stats(tally, columns->wall_event);
	double observed = 1 - function->estimate.unobserved;
	bool is_partial = tally->missing_probes || observed < 1;
	enum column_kind kind = column->kind;

	if (kind == COLUMN_CALLS)
		return (struct cell){ .value = (double)tally->calls, .is_lower_bound = is_partial };
	if (kind == COLUMN_OBSERVED)
		return (struct cell){ .value = observed };
	if (!stats || (kind == COLUMN_RATIO && !(divisor && divisor->sum)))
		return (struct cell){ .value = NAN };
	if (kind == COLUMN_RATIO)
		return (struct cell){ .value = stats_mean(stats) / stats_mean(divisor),
				      .in_noise =
					      stats_in_noise(stats) || stats_in_noise(divisor) };

	double value = statistic(kind, stats);
	bool adds_calls_up = kind == COLUMN_TOTAL || kind == COLUMN_SELF || kind == COLUMN_SHARE;

	if (kind == COLUMN_SHARE) {
		double measured_ns =
			observed * (double)profile_function_counted_ns(columns->profile, function);

		value = measured_ns >= 1 ? value / measured_ns : NAN;
		is_partial = tally->missing_probes;
	}
	return (struct cell){
		.value = value,
		.brief = column->marks_brief && wall && stats_mean(wall) < BRIEF_NS,
		.in_noise = kind != COLUMN_STDDEV && stats_in_noise(stats) &&
			    (adds_calls_up || value <= stats->noise),
		.is_lower_bound = adds_calls_up && (is_partial || function->missed_long_call),
	};
}

const char *cell_mark(const struct cell *cell)
{
	return cell->in_noise ? MARK_NOISE : cell->is_lower_bound ? MARK_AT_LEAST : "";
}

static struct figure figure_of_value(const struct column *column, double value)
{
	if (isnan(value))
		return NO_FIGURE;
	if (column->kind == COLUMN_CALLS)
		return figure_decimal(value, 0);
	if (column->kind == COLUMN_RATIO && column->unit == UNIT_SHARE)
		return figure_printf("%s%%", figure_decimal(100 * value, 3).text);
	if (column->kind == COLUMN_RATIO)
		return figure_decimal(value, value < 1 ? 2 : 3);

	bool is_deviation = column->kind == COLUMN_STDDEV;
	struct figure figure = column->unit == UNIT_MICROSECONDS
				       ? figure_decimal(value / 1e3, is_deviation ? 2 : 4)
			       : column->unit == UNIT_SHARE    ? figure_percent(value)
			       : column->unit == UNIT_DURATION ? figure_duration(value)
							       : figure_count(value);

	return is_deviation ? figure_printf("(%s)", figure.text) : figure;
}

struct figure column_figure(const struct column *column, const struct cell *cell)
{
	struct figure figure = figure_of_value(column, cell->value);

	/* One sign is enough: ~0%, and not ~<0.1%. */
	return *cell_mark(cell) && *figure.text == '<' ? figure_of_value(column, 0) : figure;
}
