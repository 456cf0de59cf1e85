#include "report/text/columns.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/text.h"
#include "report/view/shorten.h"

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

	if (column.kind != COLUMN_CALLS && column.kind < COLUMN_OBSERVED) {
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

/* The library has no clock but the one that it counts with. */
static void choose_without_time(struct chooser *chooser, int event, bool is_cycles)
{
	chooser->columns->lead_event = event;
	start_group(chooser, NULL, true);
	add(chooser, column_of(is_cycles ? "cycles" : "wall-tsc", COLUMN_TOTAL, UNIT_COUNT, event));
	add(chooser, column_of("calls", COLUMN_CALLS, UNIT_COUNT, -1));
	add(chooser,
	    column_of(is_cycles ? "cyc/call" : "wall-tsc/call", COLUMN_MEAN, UNIT_COUNT, event));
	add(chooser, column_of("(sd)", COLUMN_STDDEV, UNIT_COUNT, event));
}

static void choose_shares(struct chooser *chooser)
{
	const struct profile *profile = chooser->profile;
	bool has_rested = false;

	for (size_t i = 0; i < profile->function_count; i++)
		has_rested |= profile->functions[i].estimate.unobserved > 0;
	start_group(chooser, NULL, false);
	if (has_rested)
		add(chooser, column_of("observed", COLUMN_OBSERVED, UNIT_PERCENT, -1));
	if (!profile->sampling.tree.metric_count)
		return;
	start_group(chooser, "samples", false);
	add(chooser, column_of("self", COLUMN_OWN_SAMPLES, UNIT_PERCENT, -1));
	add(chooser, column_of("total", COLUMN_ALL_SAMPLES, UNIT_PERCENT, -1));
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

static void choose_spread(struct chooser *chooser, enum column_unit unit, int event)
{
	add(chooser, column_of("min", COLUMN_MIN, unit, event));
	for (enum percentile which = 0; which < PERCENTILE_COUNT; which++) {
		struct column column =
			column_of(percentile_names[which], COLUMN_PERCENTILE, unit, event);

		column.percentile = which;
		add(chooser, column);
	}
	add(chooser, column_of("max", COLUMN_MAX, unit, event));
}

static void choose_ticks(struct chooser *chooser, bool is_cycles)
{
	int event = chooser->columns->lead_event;

	start_group(chooser, "in all calls", true);
	add(chooser, column_of("total", COLUMN_TOTAL, UNIT_COUNT, event));
	add(chooser, column_of("self", COLUMN_SELF, UNIT_COUNT, event));
	start_group(chooser, is_cycles ? "cycles of one call" : "wall-tsc of one call", false);
	choose_spread(chooser, UNIT_COUNT, event);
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
	choose_spread(chooser, UNIT_DURATION, wall);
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

	int cycles = find_event(profile, "cycles", MODE_USER);
	int ticks = cycles >= 0 ? cycles : profile_find_measured(profile, "wall-tsc");
	bool lacks_time = columns->wall_event < 0 && ticks >= 0;

	if (lacks_time)
		choose_without_time(&chooser, ticks, cycles >= 0);
	else
		choose_libcycle(&chooser);
	choose_shares(&chooser);
	choose_beside_libcycle(&chooser);
	if (lacks_time)
		choose_ticks(&chooser, cycles >= 0);
	else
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
