#include "report/columns.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/shorten.h"

#define BRIEF_NS 1000
#define GROUP_TITLE_WIDTH 60

enum mode {
	MODE_USER = 1,
	MODE_KERNEL = 2,
	MODE_OTHER = 4,
};

struct chooser {
	const struct profile *profile;
	struct columns *columns;
	bool *shown; /* for each event */
};

struct ratio {
	const char *title, *dividend, *divisor;
	enum column_unit unit;
};

static const struct ratio ratios[] = {
	{ "IPC", "instructions", "cycles", UNIT_COUNT },
	{ "cache miss", "cache-misses", "cache-references", UNIT_PERCENT },
	{ "branch miss", "branch-misses", "branch-instructions", UNIT_PERCENT },
	{ "GHz", "cycles", "cpu-ns", UNIT_COUNT },
};

/* The modes in which the event counts, if it is `base` with or without a suffix; else 0. */
static unsigned modes_of(const char *event, const char *base)
{
	size_t length = strlen(base);
	unsigned modes = 0;

	if (strncmp(event, base, length) != 0)
		return 0;
	/* CPU time holds the kernel's share, so user-mode cycles over it would be no frequency. */
	if (!event[length])
		return strcmp(base, "cpu-ns") == 0 ? MODE_USER | MODE_KERNEL : MODE_USER;
	if (event[length] != ':')
		return 0;
	for (const char *letter = event + length + 1; *letter; letter++) {
		if (*letter == 'u' || *letter == 'k')
			modes |= *letter == 'u' ? MODE_USER : MODE_KERNEL;
		else
			modes |= MODE_OTHER;
	}
	return modes;
}

static int find_event(const struct profile *profile, const char *base, unsigned modes)
{
	for (size_t i = 0; i < profile->event_count; i++) {
		if (!profile->events[i].reason && modes_of(profile->events[i].name, base) == modes)
			return (int)i;
	}
	return -1;
}

static void start_group(struct chooser *chooser, const char *title, bool starts_block)
{
	struct column_group *group =
		ARRAY_APPEND(chooser->columns->groups, chooser->columns->count);

	group->starts_block = starts_block;
	if (title) {
		char *escaped = text_escape(title);

		group->title = shorten_middle(escaped, GROUP_TITLE_WIDTH);
		free(escaped);
	}
}

/* Into the latest group; not at all if its events were not measured. */
static void add(struct chooser *chooser, struct column column)
{
	struct column_group *group = &chooser->columns->groups[chooser->columns->count - 1];

	if (column.kind != COLUMN_CALLS) {
		if (column.event < 0 || column.divisor < 0)
			return;
		chooser->shown[column.event] = true;
	}
	*ARRAY_APPEND(group->columns, group->count) = column;
}

static struct column column_of(const char *title, enum column_kind kind, enum column_unit unit,
			       int event)
{
	return (struct column){ .title = title, .kind = kind, .unit = unit, .event = event };
}

static struct column ratio_column(const struct profile *profile, const struct ratio *ratio,
				  unsigned modes)
{
	struct column column = column_of(ratio->title, COLUMN_RATIO, ratio->unit,
					 find_event(profile, ratio->dividend, modes));

	column.divisor = find_event(profile, ratio->divisor, modes);
	return column;
}

static void choose_libcycle(struct chooser *chooser)
{
	struct columns *columns = chooser->columns;
	int cycles = find_event(chooser->profile, "cycles", MODE_USER);
	int ticks = cycles >= 0 ? cycles : profile_find_measured(chooser->profile, "tsc");
	int wall = columns->wall_event;
	struct column per_call =
		column_of(cycles >= 0 ? "cyc/call" : "tsc/call", COLUMN_MEAN, UNIT_COUNT, ticks);
	struct column time = column_of("µs/call", COLUMN_MEAN, UNIT_MICROSECONDS, wall);

	columns->lead_event = ticks >= 0 ? ticks : wall;
	per_call.flags_brief = true;
	time.flags_brief = ticks < 0;
	start_group(chooser, NULL, true);
	if (ticks >= 0)
		add(chooser,
		    column_of(cycles >= 0 ? "cycles" : "tsc", COLUMN_TOTAL, UNIT_COUNT, ticks));
	else
		add(chooser, column_of("time", COLUMN_TOTAL, UNIT_DURATION, wall));
	add(chooser, column_of("calls", COLUMN_CALLS, UNIT_COUNT, -1));
	add(chooser, per_call);
	add(chooser, time);
	add(chooser, column_of("(sd)", COLUMN_STDDEV, UNIT_MICROSECONDS, wall));
}

static void choose_beside_libcycle(struct chooser *chooser)
{
	const struct profile *profile = chooser->profile;

	start_group(chooser, NULL, false);
	add(chooser, column_of("instr/call", COLUMN_MEAN, UNIT_COUNT,
			       find_event(profile, "instructions", MODE_USER)));
	add(chooser, ratio_column(profile, &ratios[0], MODE_USER));
	start_group(chooser, NULL, false);
	add(chooser, column_of("ctx-sw", COLUMN_TOTAL, UNIT_COUNT,
			       profile_find_measured(profile, "context-switches")));
}

static void choose_time(struct chooser *chooser)
{
	const struct profile *profile = chooser->profile;
	int wall = chooser->columns->wall_event;

	start_group(chooser, "time in all calls", true);
	add(chooser, column_of("wall", COLUMN_TOTAL, UNIT_DURATION, wall));
	add(chooser, column_of("self", COLUMN_SELF, UNIT_DURATION, wall));
	add(chooser, column_of("on-CPU", COLUMN_TOTAL, UNIT_DURATION,
			       profile_find_measured(profile, "cpu-ns")));
	add(chooser, column_of("off-CPU", COLUMN_TOTAL, UNIT_DURATION,
			       profile_find_measured(profile, "off-cpu-ns")));
	start_group(chooser, "wall time of one call", false);
	add(chooser, column_of("min", COLUMN_MIN, UNIT_DURATION, wall));
	for (enum percentile which = 0; which < PERCENTILE_COUNT; which++) {
		struct column column =
			column_of(percentile_names[which], COLUMN_PERCENTILE, UNIT_DURATION, wall);

		column.percentile = which;
		add(chooser, column);
	}
	add(chooser, column_of("max", COLUMN_MAX, UNIT_DURATION, wall));
}

static void choose_other_events(struct chooser *chooser)
{
	for (int i = 0; (size_t)i < chooser->profile->event_count; i++) {
		const struct profile_event *event = &chooser->profile->events[i];

		if (event->reason || chooser->shown[i])
			continue;
		start_group(chooser, event->name, false);
		add(chooser, column_of("total", COLUMN_TOTAL, UNIT_COUNT, i));
		add(chooser, column_of("self", COLUMN_SELF, UNIT_COUNT, i));
		add(chooser, column_of("/call", COLUMN_MEAN, UNIT_COUNT, i));
	}
}

static void choose_other_ratios(struct chooser *chooser)
{
	static const char *const titles[] = {
		[MODE_USER] = "user mode",
		[MODE_KERNEL] = "kernel mode",
		[MODE_USER | MODE_KERNEL] = "both modes",
	};

	for (unsigned modes = MODE_USER; modes < ARRAY_SIZE(titles); modes++) {
		start_group(chooser, titles[modes], false);
		/* The user-mode IPC is in the first block. */
		for (size_t i = modes == MODE_USER ? 1 : 0; i < ARRAY_SIZE(ratios); i++)
			add(chooser, ratio_column(chooser->profile, &ratios[i], modes));
	}
}

void columns_choose(const struct profile *profile, struct columns *columns)
{
	struct chooser chooser = {
		.profile = profile,
		.columns = columns,
		.shown = alloc_zeroed(profile->event_count, sizeof(bool)),
	};

	*columns = (struct columns){ .wall_event = profile_find_measured(profile, "wall-ns") };
	choose_libcycle(&chooser);
	choose_beside_libcycle(&chooser);
	choose_time(&chooser);
	start_group(&chooser, NULL, true);
	choose_other_events(&chooser);
	choose_other_ratios(&chooser);
	free(chooser.shown);
}

void columns_free(struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++) {
		free(columns->groups[i].title);
		free(columns->groups[i].columns);
	}
	free(columns->groups);
	*columns = (struct columns){ 0 };
}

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
	} else if (column->kind == COLUMN_RATIO) {
		fill_ratio(column, tally, &cell);
	} else if (stats && find_value(column, stats, &value)) {
		cell.figure = value_figure(column, value);
		cell.in_noise = is_in_noise(column, stats, value);
		cell.brief = column->flags_brief && wall && stats_mean(wall) < BRIEF_NS;
	}
	return cell;
}
