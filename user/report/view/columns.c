#include "report/view/columns.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/stats.h"
#include "core/text.h"
#include "report/view/caveats.h"

#define GROUP_TITLE_WIDTH 60
#define BRIEF_NS 1000

enum mode {
	MODE_USER = 1,
	MODE_KERNEL = 2,
	MODE_OTHER = 4,
};

struct chooser {
	const struct profile *profile;
	struct columns *columns;
	/* For the next column. */
	const char *group;
	bool starts_group, starts_block;
};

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

static const struct ratio {
	const char *title, *dividend, *divisor;
	enum column_unit unit;
} ratios[] = {
	{ "IPC", "instructions", "cycles", UNIT_COUNT },
	{ "cache miss", "cache-misses", "cache-references", UNIT_SHARE },
	{ "branch miss", "branch-misses", "branch-instructions", UNIT_SHARE },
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

struct column *columns_add(struct columns *columns, const char *group, const char *title,
			   enum column_unit unit)
{
	struct column *column = ARRAY_APPEND(columns->items, columns->count);

	column->title = text_escape(title);
	column->group = shorten_middle(group, GROUP_TITLE_WIDTH);
	column->unit = unit;
	return column;
}

static void start_group(struct chooser *chooser, const char *title)
{
	chooser->group = title;
	chooser->starts_group = true;
}

/* Into the latest group, and without a title under its kind's. NULL if the event is unmeasured. */
static struct column *add(struct chooser *chooser, const char *title, enum column_kind kind,
			  enum column_unit unit, int event)
{
	if (kind < COLUMN_CALLS && event < 0)
		return NULL;

	struct column *column = columns_add(chooser->columns, chooser->group,
					    title ? title : column_words[kind].title, unit);

	column->starts_group = chooser->starts_group;
	column->starts_block = chooser->starts_block;
	column->kind = kind;
	column->event = event;
	column->divisor = -1;
	chooser->starts_group = chooser->starts_block = false;
	return column;
}

static void add_ratio(struct chooser *chooser, const struct ratio *ratio, unsigned modes)
{
	int dividend = find_event(chooser->profile, ratio->dividend, modes);
	int divisor = find_event(chooser->profile, ratio->divisor, modes);

	if (dividend >= 0 && divisor >= 0)
		add(chooser, ratio->title, COLUMN_RATIO, ratio->unit, dividend)->divisor = divisor;
}

/* The columns of libcycle's table. The library has no clock but the one that it counts with. */
static void choose_first(struct chooser *chooser, bool lacks_time)
{
	struct columns *columns = chooser->columns;
	const char *ticks = lacks_time ? "wall-tsc" : "tsc";
	int cycles = find_event(chooser->profile, "cycles", MODE_USER), wall = columns->wall_event;
	int event = cycles >= 0 ? cycles : profile_find_measured(chooser->profile, ticks);

	columns->lead_event = event >= 0 ? event : wall;
	if (event >= 0)
		add(chooser, cycles >= 0 ? "cycles" : ticks, COLUMN_TOTAL, UNIT_COUNT, event);
	else
		add(chooser, "time", COLUMN_TOTAL, UNIT_DURATION, wall);
	add(chooser, NULL, COLUMN_CALLS, UNIT_COUNT, -1);
	add(chooser, figure_printf("%s/call", cycles >= 0 ? "cyc" : ticks).text, COLUMN_MEAN,
	    UNIT_COUNT, event);
	add(chooser, "µs/call", COLUMN_MEAN, UNIT_MICROSECONDS, wall);
	add(chooser, "(sd)", COLUMN_STDDEV, lacks_time ? UNIT_COUNT : UNIT_MICROSECONDS,
	    lacks_time ? event : wall);
	for (struct column *column = columns->items; column < columns->items + columns->count;
	     column++)
		column->marks_brief =
			column->kind == COLUMN_MEAN && column->event == columns->lead_event;
}

static void choose_beside_first(struct chooser *chooser)
{
	const struct profile *profile = chooser->profile;

	start_group(chooser, "");
	if (caveats_count_throttled(profile))
		add(chooser, NULL, COLUMN_OBSERVED, UNIT_SHARE, -1);
	if (profile->sampling.tree.metric_count) {
		start_group(chooser, "samples");
		add(chooser, "self", COLUMN_OWN_SAMPLES, UNIT_SHARE, -1);
		add(chooser, "total", COLUMN_ALL_SAMPLES, UNIT_SHARE, -1);
	}
	start_group(chooser, "");
	add(chooser, "instr/call", COLUMN_MEAN, UNIT_COUNT,
	    find_event(profile, "instructions", MODE_USER));
	add_ratio(chooser, &ratios[0], MODE_USER);
	start_group(chooser, "");
	add(chooser, "ctx-sw", COLUMN_TOTAL, UNIT_COUNT,
	    profile_find_measured(profile, "context-switches"));
}

static void choose_distribution(struct chooser *chooser, bool lacks_time)
{
	const struct profile *profile = chooser->profile;
	int event = lacks_time ? chooser->columns->lead_event : chooser->columns->wall_event;
	enum column_unit unit = lacks_time ? UNIT_COUNT : UNIT_DURATION;

	start_group(chooser, lacks_time ? "in all calls" : "time in all calls");
	add(chooser, lacks_time ? NULL : "wall", COLUMN_TOTAL, unit, event);
	add(chooser, NULL, COLUMN_SELF, unit, event);
	if (lacks_time) {
		start_group(chooser, event == find_event(profile, "cycles", MODE_USER)
					     ? "cycles of one call"
					     : "wall-tsc of one call");
	} else {
		add(chooser, "on-CPU", COLUMN_TOTAL, unit,
		    profile_find_measured(profile, "cpu-ns"));
		add(chooser, "off-CPU", COLUMN_TOTAL, unit,
		    profile_find_measured(profile, "off-cpu-ns"));
		start_group(chooser, "wall time of one call");
	}
	for (enum column_kind kind = COLUMN_MIN; kind <= COLUMN_MAX; kind++)
		add(chooser, NULL, kind, unit, event);
}

static bool is_shown(const struct columns *columns, int event)
{
	for (size_t i = 0; i < columns->count; i++) {
		if (columns->items[i].event == event)
			return true;
	}
	return false;
}

static void choose_others(struct chooser *chooser)
{
	static const char *const modes[] = {
		[MODE_USER] = "user mode",
		[MODE_KERNEL] = "kernel mode",
		[MODE_USER | MODE_KERNEL] = "both modes",
	};

	for (int i = 0; (size_t)i < chooser->profile->event_count; i++) {
		if (chooser->profile->events[i].reason || is_shown(chooser->columns, i))
			continue;
		start_group(chooser, chooser->profile->events[i].name);
		add(chooser, NULL, COLUMN_TOTAL, UNIT_COUNT, i);
		add(chooser, NULL, COLUMN_SELF, UNIT_COUNT, i);
		add(chooser, "/call", COLUMN_MEAN, UNIT_COUNT, i);
	}
	for (unsigned mode = MODE_USER; mode < ARRAY_SIZE(modes); mode++) {
		start_group(chooser, modes[mode]);
		/* The user-mode IPC is in the first block. */
		for (size_t i = mode == MODE_USER ? 1 : 0; i < ARRAY_SIZE(ratios); i++)
			add_ratio(chooser, &ratios[i], mode);
	}
}

void columns_choose(const struct profile *profile, struct columns *columns)
{
	struct chooser chooser = { profile, columns, "", true, true };

	*columns = (struct columns){ .wall_event = profile_find_measured(profile, "wall-ns") };

	bool lacks_time =
		columns->wall_event < 0 && (find_event(profile, "cycles", MODE_USER) >= 0 ||
					    profile_find_measured(profile, "wall-tsc") >= 0);

	choose_first(&chooser, lacks_time);
	choose_beside_first(&chooser);
	chooser.starts_block = true;
	choose_distribution(&chooser, lacks_time);
	chooser.starts_block = true;
	choose_others(&chooser);
}

void columns_free(struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++) {
		free(columns->items[i].title);
		free(columns->items[i].group);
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
			const struct tally *tally)
{
	const struct stats *stats = tally_stats(tally, column->event);
	const struct stats *divisor = tally_stats(tally, column->divisor);
	const struct stats *wall = tally_stats(tally, columns->wall_event);
	enum column_kind kind = column->kind;

	if (kind == COLUMN_CALLS)
		return (struct cell){ .value = (double)tally->calls,
				      .is_lower_bound = tally->missing_probes };
	if (!stats || (kind == COLUMN_RATIO && !(divisor && divisor->sum)))
		return (struct cell){ .value = NAN };
	if (kind == COLUMN_RATIO)
		return (struct cell){ .value = stats_mean(stats) / stats_mean(divisor),
				      .in_noise =
					      stats_in_noise(stats) || stats_in_noise(divisor) };

	double value = statistic(kind, stats);
	bool adds_calls_up = kind == COLUMN_TOTAL || kind == COLUMN_SELF;

	return (struct cell){
		.value = value,
		.brief = column->marks_brief && wall && stats_mean(wall) < BRIEF_NS,
		.in_noise = kind != COLUMN_STDDEV && stats_in_noise(stats) &&
			    (adds_calls_up || value <= stats->noise),
		.is_lower_bound = adds_calls_up && tally->missing_probes,
	};
}

const char *cell_mark(const struct cell *cell)
{
	return cell->in_noise ? MARK_NOISE : cell->is_lower_bound ? MARK_AT_LEAST : "";
}

struct figure column_figure(const struct column *column, double value)
{
	if (isnan(value))
		return NO_FIGURE;
	if (column->kind == COLUMN_CALLS)
		return figure_decimal(value, 0);
	if (column->kind == COLUMN_RATIO && column->unit == UNIT_SHARE)
		return figure_printf("%s%%", figure_decimal(100 * value, 3).text);
	if (column->kind == COLUMN_RATIO)
		return figure_decimal(value, value < 1 ? 2 : 3);
	if (column->kind == COLUMN_STDDEV)
		return figure_printf("(%s)", column->unit == UNIT_COUNT
						     ? figure_count(value).text
						     : figure_decimal(value / 1e3, 2).text);
	if (column->unit == UNIT_MICROSECONDS)
		return figure_decimal(value / 1e3, 4);
	if (column->unit == UNIT_SHARE)
		return figure_percent(value);
	return column->unit == UNIT_DURATION ? figure_duration(value) : figure_count(value);
}
