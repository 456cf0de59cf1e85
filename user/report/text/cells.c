/* What a column shows of a row. */
#include <stdio.h>

#include "report/text/columns.h"

#define BRIEF_NS 1000

static bool find_value(const struct column *column, const struct stats *stats, double *value)
{
	uint64_t percentile;

	switch (column->kind) {
	case COLUMN_TOTAL:
		*value = (double)stats->total;
		return true;
	case COLUMN_SELF:
		*value = (double)stats->self;
		return true;
	case COLUMN_MEAN:
		*value = stats_mean(stats);
		return true;
	case COLUMN_STDDEV:
		*value = stats_stddev(stats);
		return true;
	case COLUMN_MIN:
		*value = (double)stats->min;
		return true;
	case COLUMN_MAX:
		*value = (double)stats->max;
		return true;
	case COLUMN_PERCENTILE:
		if (!stats_percentile(stats, column->percentile, &percentile))
			return false;
		*value = (double)percentile;
		return true;
	default:
		return false;
	}
}

static struct figure enclose(const char *before, struct figure inner, const char *after)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%s%.24s%s", before, inner.text, after);
	return figure;
}

static struct figure value_figure(const struct column *column, double value)
{
	if (column->kind == COLUMN_STDDEV && column->unit == UNIT_COUNT)
		return enclose("(", figure_count(value), ")");
	if (column->kind == COLUMN_STDDEV)
		return enclose("(", figure_decimal(value / 1e3, 2), ")");
	if (column->unit == UNIT_MICROSECONDS)
		return figure_decimal(value / 1e3, 4);
	return column->unit == UNIT_DURATION ? figure_duration(value) : figure_count(value);
}

static void fill_ratio(const struct column *column, const struct tally *tally, struct cell *cell)
{
	const struct stats *dividend = tally_stats(tally, column->event);
	const struct stats *divisor = tally_stats(tally, column->divisor);

	if (!dividend || !divisor || !divisor->sum)
		return;

	double ratio = stats_mean(dividend) / stats_mean(divisor);

	if (column->unit == UNIT_PERCENT)
		cell->figure = enclose("", figure_decimal(100 * ratio, 3), "%");
	else
		cell->figure = figure_decimal(ratio, ratio < 1 ? 2 : 3);
	cell->value = ratio;
	cell->has_value = true;
	cell->in_noise = stats_in_noise(dividend) || stats_in_noise(divisor);
}

static bool is_in_noise(const struct column *column, const struct stats *stats, double value)
{
	bool adds_calls_up = column->kind == COLUMN_TOTAL || column->kind == COLUMN_SELF;

	return column->kind != COLUMN_STDDEV && stats_in_noise(stats) &&
	       (adds_calls_up || value <= stats->noise);
}

struct cell column_cell(const struct columns *columns, const struct column *column,
			const struct tally *tally)
{
	const struct stats *stats = tally_stats(tally, column->event);
	const struct stats *wall = tally_stats(tally, columns->wall_event);
	struct cell cell = { .figure = { "-" } };
	double value;

	if (column->kind == COLUMN_CALLS) {
		cell.figure = figure_calls(tally->calls);
		cell.value = (double)tally->calls;
		cell.has_value = true;
	} else if (column->kind == COLUMN_RATIO) {
		fill_ratio(column, tally, &cell);
	} else if (stats && find_value(column, stats, &value)) {
		cell.figure = value_figure(column, value);
		cell.value = value;
		cell.has_value = true;
		cell.in_noise = is_in_noise(column, stats, value);
		cell.brief = column->flags_brief && wall && stats_mean(wall) < BRIEF_NS;
	}
	return cell;
}

static struct cell share_cell(double share)
{
	return (struct cell){ .figure = figure_percent(share), .value = share, .has_value = true };
}

struct cell column_row_cell(const struct columns *columns, const struct column *column,
			    const struct rows *rows, const struct row *row)
{
	bool has_samples = row->samples && rows->sample_count;

	if (column->kind == COLUMN_OBSERVED)
		return share_cell(1 - row->function->estimate.unobserved);
	if (column->kind == COLUMN_OWN_SAMPLES && has_samples)
		return share_cell((double)row->samples->self / (double)rows->sample_count);
	if (column->kind == COLUMN_ALL_SAMPLES && has_samples)
		return share_cell((double)row->samples->total / (double)rows->sample_count);
	return column_cell(columns, column, row->tally);
}
