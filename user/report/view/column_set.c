#include "report/view/column_set.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/text.h"
#include "report/view/caveats.h"

#define ALL_CALLS "all calls"
#define OBSERVED_CALLS "calls seen"
#define PER_CALL "per call"
#define ON_CPU "on-CPU"
/* These two stand for the columns' clock_event, and for the heading over one call's count of it. */
#define CLOCK NULL
#define ONE_CALL NULL

enum mode {
	MODE_USER = 1,
	MODE_KERNEL = 2,
	MODE_OTHER = 4,
};

/* In the table's order. It begins with LibCycle's columns, of which one event leads. */
static const struct usual {
	const char *title, *heading;
	enum column_rank rank;
	enum column_kind kind;
	const char *event, *divisor;
	enum column_unit unit; /* UNIT_COUNT becomes UNIT_DURATION for a time */
	const char *name;      /* where the title is hard to type, or needs its heading */
} usual[] = {
	{ "cycles", ON_CPU, RANK_LEAD_TOTAL, COLUMN_TOTAL, .event = "cycles" },
	{ "tsc", ON_CPU, RANK_LEAD_TOTAL, COLUMN_TOTAL, .event = "tsc" },
	{ "wall-tsc", ALL_CALLS, RANK_LEAD_TOTAL, COLUMN_TOTAL, .event = "wall-tsc" },
	{ "calls", "", RANK_FIRST, .kind = COLUMN_CALLS },
	{ "cyc/call", ON_CPU, RANK_LEAD_MEAN, COLUMN_MEAN, .event = "cycles" },
	{ "tsc/call", ON_CPU, RANK_LEAD_MEAN, COLUMN_MEAN, .event = "tsc" },
	{ "wall-tsc/call", ONE_CALL, RANK_LEAD_MEAN, COLUMN_MEAN, .event = "wall-tsc" },
	{ "µs/call", ONE_CALL, RANK_FIRST, COLUMN_MEAN, "wall-ns", .unit = UNIT_MICROSECONDS,
	  .name = "us/call" },
	{ "(sd)", ONE_CALL, RANK_STDDEV, COLUMN_STDDEV, CLOCK, .unit = UNIT_MICROSECONDS,
	  .name = "sd" },
	{ "min", ONE_CALL, RANK_MIN, COLUMN_MIN, .event = CLOCK },
	{ "p50", ONE_CALL, RANK_P50, COLUMN_P50, .event = CLOCK },
	{ "p90", ONE_CALL, RANK_P90, COLUMN_P90, .event = CLOCK },
	{ "p99", ONE_CALL, RANK_FIRST, COLUMN_P99, .event = CLOCK },
	{ "max", ONE_CALL, RANK_FIRST, COLUMN_MAX, .event = CLOCK },
	{ "wall", ALL_CALLS, RANK_FIRST, COLUMN_TOTAL, .event = "wall-ns" },
	{ "%run", ALL_CALLS, RANK_SHARE, COLUMN_SHARE, "wall-ns", .unit = UNIT_SHARE },
	{ EXCL_TITLE, ALL_CALLS, RANK_EXCL, COLUMN_SELF, .event = CLOCK },
	{ "on-CPU", ALL_CALLS, RANK_ON_CPU, COLUMN_TOTAL, .event = "cpu-ns" },
	{ "off-CPU", ALL_CALLS, RANK_OFF_CPU, COLUMN_TOTAL, .event = "off-cpu-ns" },
	{ "ctx-sw", ALL_CALLS, RANK_SWITCHES, COLUMN_TOTAL, .event = "context-switches" },
	{ "instr", PER_CALL, RANK_INSTRUCTIONS, COLUMN_MEAN, "instructions", .name = "instr/call" },
	{ "IPC", PER_CALL, RANK_IPC, COLUMN_RATIO, "instructions", .divisor = "cycles" },
	{ "cache-miss", ON_CPU, RANK_LAST, COLUMN_RATIO, "cache-misses", "cache-references",
	  .unit = UNIT_SHARE },
	{ "branch-miss", ON_CPU, RANK_LAST, COLUMN_RATIO, "branch-misses", "branch-instructions",
	  .unit = UNIT_SHARE },
	{ "GHz", ON_CPU, RANK_LAST, COLUMN_RATIO, "cycles", .divisor = "cpu-ns" },
	{ "observed", "", RANK_OBSERVED, COLUMN_OBSERVED, .unit = UNIT_SHARE },
	{ "self%", "samples", RANK_SAMPLES, COLUMN_OWN_SAMPLES, .unit = UNIT_SHARE,
	  .name = "samples.self" },
	{ "total%", "samples", RANK_SAMPLES, COLUMN_ALL_SAMPLES, .unit = UNIT_SHARE,
	  .name = "samples.total" },
};

#define USUAL_END (usual + ARRAY_SIZE(usual))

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

/* The library has no clock but the one that it counts with. */
static int find_lead(const struct columns *columns)
{
	int cycles = find_event(columns->profile, "cycles", MODE_USER);

	return cycles >= 0 ? cycles
			   : profile_find_measured(columns->profile,
						   columns->wall_event < 0 ? "wall-tsc" : "tsc");
}

static int event_of(const struct columns *columns, const struct usual *row, unsigned modes)
{
	if (row->kind >= COLUMN_CALLS)
		return -1;
	if (row->event == CLOCK)
		return columns->clock_event;

	int event = find_event(columns->profile, row->event, modes);

	return event >= 0 || row->divisor ? event
					  : profile_find_measured(columns->profile, row->event);
}

static struct column *add(struct columns *columns, const char *heading, const char *title,
			  enum column_kind kind, int event)
{
	bool is_time = event >= 0 && event_counts_ns(columns->profile->events[event].name);
	struct column *column =
		columns_add(columns, heading, title, is_time ? UNIT_DURATION : UNIT_COUNT);

	column->kind = kind;
	column->event = event;
	column->divisor = -1;
	column->rank = RANK_UNWANTED;
	return column;
}

/* Takes over the name. */
static void rename_column(struct column *column, char *name)
{
	free(column->name);
	column->name = text_escape(name);
	free(name);
}

/* In one interval a budget may throttle nothing, and in the next it does. */
static bool may_be_throttled(const struct profile *profile)
{
	return caveats_count_throttled(profile) ||
	       (profile->interval && profile->overhead.budget > 0);
}

/* NULL if the profile lacks what it shows. */
static struct column *add_usual(struct columns *columns, const struct usual *row, unsigned modes)
{
	const struct profile *profile = columns->profile;
	int event = event_of(columns, row, modes);
	int divisor = row->divisor ? find_event(profile, row->divisor, modes) : -1;
	bool has_time = columns->wall_event >= 0;
	bool is_mean = row->kind == COLUMN_MEAN;
	const char *heading = modes == MODE_USER     ? row->heading
			      : modes == MODE_KERNEL ? "kernel mode"
						     : "both modes";

	if ((row->kind < COLUMN_CALLS && event < 0) || (row->divisor && divisor < 0) ||
	    (row->kind >= COLUMN_OWN_SAMPLES && !profile->sampling.tree.metric_count))
		return NULL;
	if (!has_time && event == columns->clock_event && !row->divisor)
		heading = is_mean || heading == ONE_CALL ? ONE_CALL : ALL_CALLS;
	if (heading && strcmp(heading, ALL_CALLS) == 0 && may_be_throttled(profile))
		heading = OBSERVED_CALLS;

	struct column *column = add(columns,
				    heading    ? heading
				    : has_time ? "wall/call"
					       : PER_CALL,
				    row->title, row->kind, event);

	if (heading == ONE_CALL)
		column->long_heading = has_time ? "wall time per call"
				       : event == find_event(profile, "cycles", MODE_USER)
					       ? "on-CPU cycles per call"
					       : "wall-tsc ticks per call";
	if (row->divisor || (row->unit != UNIT_COUNT && (has_time || row->unit == UNIT_SHARE)))
		column->unit = row->unit;
	if (row->name)
		rename_column(column, alloc_string(row->name));
	column->divisor = divisor;
	column->marks_brief = is_mean && row->rank <= RANK_LEAD_MEAN;
	return column;
}

static bool belongs_by_default(const struct columns *columns, const struct usual *row)
{
	if (row->rank == RANK_LEAD_TOTAL || row->rank == RANK_LEAD_MEAN)
		return event_of(columns, row, MODE_USER) == find_lead(columns);
	return row->kind != COLUMN_OBSERVED || may_be_throttled(columns->profile);
}

static struct column *find_named(const struct columns *columns, const char *name)
{
	for (size_t i = 0; i < columns->count; i++) {
		if (strcasecmp(columns->items[i].name, name) == 0)
			return &columns->items[i];
	}
	return NULL;
}

static void add_ratios(struct columns *columns, unsigned modes, const char *suffix)
{
	for (const struct usual *row = usual; row < USUAL_END; row++) {
		bool is_taken = find_named(columns, row->title);
		struct column *column = row->divisor ? add_usual(columns, row, modes) : NULL;

		if (column)
			column->rank = RANK_LAST;
		if (column && is_taken)
			rename_column(column, alloc_printf("%s%s", row->title, suffix));
	}
}

struct column *column_set_statistic(struct columns *columns, enum column_kind kind, int event)
{
	static const char *const titles[COLUMN_MAX + 1] = {
		[COLUMN_SELF] = EXCL_TITLE, [COLUMN_MEAN] = "/call", [COLUMN_STDDEV] = "(sd)"
	};
	struct column *column = columns_find(columns, kind, event);
	const char *name = columns->profile->events[event].name;

	if (column)
		return column;
	column = add(columns, name, titles[kind] ? titles[kind] : column_words[kind].title, kind,
		     event);
	rename_column(column,
		      alloc_printf("%s.%s", name,
				   kind == COLUMN_SELF ? EXCL_TITLE : column_words[kind].field));

	const struct column added = *column;

	/* It joins the event's other columns. */
	for (struct column *place = column; place > columns->items; place--) {
		if (place[-1].event != event || strcmp(place[-1].heading, added.heading) != 0)
			continue;
		memmove(place + 1, place, (size_t)(column - place) * sizeof(*place));
		*place = added;
		return place;
	}
	return column;
}

static void add_other_events(struct columns *columns)
{
	const struct profile *profile = columns->profile;
	bool *is_shown = alloc_zeroed(profile->event_count, sizeof(*is_shown));

	for (size_t i = 0; i < columns->count; i++) {
		if (columns->items[i].kind < COLUMN_RATIO)
			is_shown[columns->items[i].event] = true;
	}
	for (int i = 0; (size_t)i < profile->event_count; i++) {
		if (profile->events[i].reason || is_shown[i])
			continue;
		for (enum column_kind kind = COLUMN_TOTAL; kind <= COLUMN_MEAN; kind++)
			column_set_statistic(columns, kind, i)->rank = RANK_LAST;
	}
	free(is_shown);
}

/* A profile does not say whether there was an -e, but it lists the events in the order given. */
static bool has_default_events(const struct profile *profile)
{
	struct text_buffer names;

	text_buffer_open(&names);
	for (size_t i = 0; i < profile->event_count; i++) {
		if (!event_is_time(profile->events[i].name))
			fprintf(names.stream, "%s,", profile->events[i].name);
	}
	text_buffer_close(&names);

	bool are_default = strcmp(names.text, DEFAULT_EVENTS ",") == 0 ||
			   strcmp(names.text, DEFAULT_EVENTS "," FALLBACK_EVENT ",") == 0;

	free(names.text);
	return are_default;
}

static void promote_events(struct columns *columns)
{
	for (size_t i = 0; i < columns->count; i++) {
		struct column *column = &columns->items[i];

		if (column->rank > RANK_EVENTS && column->kind != COLUMN_SELF &&
		    column->event != columns->clock_event &&
		    !event_is_time(columns->profile->events[column->event].name)) {
			column->rank = RANK_EVENTS;
			column->is_asked = true;
		}
	}
}

void column_set_default(const struct profile *profile, struct columns *columns)
{
	*columns = (struct columns){ .profile = profile,
				     .wall_event = profile_find_measured(profile, "wall-ns") };
	columns->clock_event = columns->wall_event >= 0 ? columns->wall_event : find_lead(columns);
	for (const struct usual *row = usual; row < USUAL_END; row++) {
		struct column *column = belongs_by_default(columns, row)
						? add_usual(columns, row, MODE_USER)
						: NULL;

		if (column)
			column->rank = row->rank;
	}
	add_other_events(columns);
	add_ratios(columns, MODE_KERNEL, ":k");
	add_ratios(columns, MODE_USER | MODE_KERNEL, ":uk");
	if (!has_default_events(profile))
		promote_events(columns);
}

static const char *find_lacking(const struct columns *columns, const struct usual *row)
{
	if (row->kind >= COLUMN_OWN_SAMPLES)
		return "samples";
	if (event_of(columns, row, MODE_USER) >= 0 && row->divisor)
		return strcmp(row->divisor, "cpu-ns") == 0 ? "cycles:uk" : row->divisor;
	return row->event == CLOCK ? "wall-ns" : row->event;
}

struct column *column_set_named(struct columns *columns, const char *name, const char **lacking)
{
	struct column *column = find_named(columns, name);

	*lacking = NULL;
	for (const struct usual *row = usual; !column && row < USUAL_END; row++) {
		if (strcasecmp(name, row->title) != 0 && strcasecmp(name, or_empty(row->name)) != 0)
			continue;
		if (!row->divisor)
			column =
				columns_find(columns, row->kind, event_of(columns, row, MODE_USER));
		if (!column)
			column = add_usual(columns, row, MODE_USER);
		if (!column)
			*lacking = find_lacking(columns, row);
	}
	return column;
}
