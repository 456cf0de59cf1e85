#include "report/text/slowest.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "bucket.h"
#include "core/alloc.h"
#include "core/events.h"
#include "core/shorten.h"
#include "report/text/grid.h"
#include "report/text/slow_call.h"
#include "report/view/caveats.h"

#define THREAD_WIDTH 23
/* The caller's name gets the first before the thread gets any, and the second before counters. */
#define CALLER_LEAST_WIDTH 16
#define CALLER_USUAL_WIDTH 32
#define ON_CPU "on-CPU"
#define OFF_CPU "off-CPU"
/* With all of --why, unless --slowest says how many. */
#define USUAL_IN_FULL 3

struct calls {
	const struct profile *profile;
	const struct profile_call *items;
	size_t count;
};

/* The title has the date and the zone, as far as all the calls share them. */
static void add_starts(struct grid *grid, const struct calls *calls)
{
	struct tm first = local_time(calls->items[0].started_unix_ns);
	bool is_one_day = true, is_one_zone = true;
	char title[64];

	for (size_t i = 1; i < calls->count; i++) {
		struct tm time = local_time(calls->items[i].started_unix_ns);

		is_one_day &= time.tm_year == first.tm_year && time.tm_yday == first.tm_yday;
		is_one_zone &= time.tm_gmtoff == first.tm_gmtoff;
	}
	strftime(title, sizeof(title),
		 !is_one_zone ? "started"
		 : is_one_day ? "%F %Z"
			      : "started, %Z",
		 &first);
	for (size_t i = 0; i < calls->count; i++) {
		uint64_t started_ns = calls->items[i].started_unix_ns;
		struct figure start =
			started_ns ? figure_time_of_day(started_ns, !is_one_day || !is_one_zone)
				   : NO_FIGURE;

		if (started_ns && !is_one_zone)
			start = figure_printf("%s %s", start.text,
					      or_empty(local_time(started_ns).tm_zone));
		grid_add_text(grid, i, title, alloc_string(start.text));
	}
}

static void add_event(struct grid *grid, const struct calls *calls, const char *title, int event)
{
	if (event < 0)
		return;

	const char *name = calls->profile->events[event].name;
	const struct event_kind *kind = event_kind_find(name);
	bool is_counter = !kind || (kind->source != EVENT_TASK && kind->source != EVENT_TIME);

	for (size_t i = 0; i < calls->count; i++) {
		const struct profile_call *call = &calls->items[i];
		struct figure figure =
			call->counters ? figure_of_event(name, (double)call->counters[event])
				       : NO_FIGURE;

		grid_add(grid, i, title,
			 figure_printf("%s%s",
				       is_counter && call->is_incomplete ? MARK_AT_LEAST : "",
				       figure.text));
	}
	if (is_counter || strcmp(name, "cpu-ns") == 0)
		grid_set_group(grid, ON_CPU);
}

static void add_wait(struct grid *grid, const struct calls *calls, bool is_blocked)
{
	for (size_t i = 0; i < calls->count; i++) {
		const struct profile_call *call = &calls->items[i];
		uint64_t ns = is_blocked ? call->blocked_ns : call->run_queue_ns;

		grid_add(grid, i, is_blocked ? "blocked" : "run-queue",
			 call->has_split ? figure_duration((double)ns) : NO_FIGURE);
	}
	grid_set_group(grid, OFF_CPU);
}

static void add_times(struct grid *grid, const struct calls *calls)
{
	const struct profile *profile = calls->profile;
	size_t split = 0;

	for (size_t i = 0; i < calls->count; i++)
		split += calls->items[i].has_split;
	add_event(grid, calls, "wall", profile_find_measured(profile, "wall-ns"));
	add_event(grid, calls, "running", profile_find_measured(profile, "cpu-ns"));
	if (split < calls->count)
		add_event(grid, calls, OFF_CPU, profile_find_measured(profile, "off-cpu-ns"));
	if (split) {
		add_wait(grid, calls, false);
		add_wait(grid, calls, true);
	}
}

/* Those that the kernel keeps for a task, or else those that count while it is on a CPU. */
static void add_counters(struct grid *grid, const struct calls *calls, bool of_task)
{
	for (size_t i = 0; i < calls->profile->event_count; i++) {
		const struct profile_event *event = &calls->profile->events[i];
		const struct event_kind *kind = event_kind_find(event->name);

		if (!event->reason && !event_is_time(event->name) &&
		    of_task == (kind && kind->source == EVENT_TASK))
			add_event(grid, calls,
				  strcmp(event->name, "context-switches") == 0 ? "ctx-sw"
									       : event->name,
				  (int)i);
	}
}

static void add_threads(struct grid *grid, const struct calls *calls)
{
	for (size_t i = 0; i < calls->count; i++) {
		const char *name = calls->items[i].thread_name;
		char *text = alloc_printf("%d%s%s", calls->items[i].tid, name ? " " : "",
					  or_empty(name));

		grid_add_text(grid, i, "thread", shorten_middle(text, THREAD_WIDTH));
		free(text);
	}
}

static void add_callers(struct grid *grid, const struct calls *calls, size_t width)
{
	char **names = alloc_zeroed(calls->count, sizeof(*names));

	for (size_t i = 0; i < calls->count; i++)
		names[i] = alloc_string(calls->items[i].caller ?: NO_FIGURE.text);
	shorten_names(names, calls->count, width);
	for (size_t i = 0; i < calls->count; i++)
		grid_add_text(grid, i, "caller", names[i]);
	free(names);
}

/* What the callers' names take if they get at most `width`. */
static size_t callers_width(const struct calls *calls, size_t width)
{
	struct grid grid = { 0 };

	add_callers(&grid, calls, width);
	width = grid_width(&grid);
	grid_drop_last(&grid);
	free(grid.columns);
	return width;
}

/* Each column from `first` to before `end` gets a place in the table if that leaves `spare`. */
static void admit(struct grid *grid, const struct printer *printer, size_t first, size_t end,
		  size_t spare)
{
	for (size_t i = first; i < end; i++)
		grid->columns[i].is_below =
			grid_room(grid, printer, 0) <
			grid->columns[i].width + (spare ? GAP_WIDTH + spare : 0);
}

static void lay_out(struct grid *grid, const struct printer *printer, const struct calls *calls)
{
	size_t least = callers_width(calls, CALLER_LEAST_WIDTH);

	add_starts(grid, calls);
	add_times(grid, calls);

	size_t counters = grid->count;

	add_counters(grid, calls, true);
	add_counters(grid, calls, false);

	size_t thread = grid->count;

	add_threads(grid, calls);
	for (size_t i = 1; i < grid->count; i++)
		grid->columns[i].is_below = true;
	admit(grid, printer, 1, counters, 0);
	admit(grid, printer, thread, thread + 1, least);
	if (!grid->columns[thread].is_below)
		admit(grid, printer, counters, thread, callers_width(calls, CALLER_USUAL_WIDTH));

	size_t room = grid_room(grid, printer, 0);

	add_callers(grid, calls, room < least ? CALLER_USUAL_WIDTH : room);
	grid->columns[thread + 1].is_below = room < least;
}

static void print_with_insides(struct grid *grid, const struct printer *printer,
			       const struct profile_function *function, size_t count,
			       size_t in_full)
{
	char **below = alloc_zeroed(count, sizeof(*below));

	for (size_t i = 0; i < count; i++) {
		const struct profile_call *call = &function->slowest[i];
		char *lines = slow_call_lines(printer, function, call, i < in_full);

		below[i] = alloc_printf("%s%s", lines,
					call->why.is_known && i < in_full && i + 1 < count ? "\n"
											   : "");
		free(lines);
	}
	grid_print_with(grid, printer, below);
	for (size_t i = 0; i < count; i++)
		free(below[i]);
	free(below);
}

/* Only the buckets that lie wholly above the limit. */
static uint64_t least_slow_calls(const struct profile *profile,
				 const struct profile_function *function)
{
	const struct stats *wall =
		tally_stats(&function->tally, profile_find_measured(profile, "wall-ns"));
	uint64_t calls = 0;

	for (size_t i = 0; wall && profile->slower_than_ns && i < wall->histogram.count; i++) {
		if (bucket_low(wall->histogram.buckets[i].index) >= profile->slower_than_ns)
			calls += wall->histogram.buckets[i].count;
	}
	return calls;
}

static void note_more(const struct printer *printer, const struct profile *profile,
		      const struct profile_function *function, size_t shown)
{
	struct figure limit = figure_duration((double)profile->slower_than_ns);
	uint64_t slow = least_slow_calls(profile, function);
	size_t kept = function->slowest_count;
	const char *how = function->slowest->why.is_known ? " in full" : "";

	if (shown < kept && slow > kept)
		printer_note(printer,
			     "At least %" PRIu64
			     " calls took %s or more, and %zu were kept; --slowest N shows N%s.",
			     slow, limit.text, kept, how);
	else if (shown < kept)
		printer_note(printer, "%zu more call%s took %s or more; --slowest N shows N%s.",
			     kept - shown, plural(kept - shown), limit.text, how);
	else if (*how && kept > USUAL_IN_FULL)
		printer_note(printer, "--slowest N shows N calls in full.");
}

void slowest_write(const struct printer *printer, const struct profile *profile,
		   const struct profile_function *function, size_t most)
{
	struct calls calls = { profile, function->slowest, function->slowest_count };
	struct grid grid = { 0 };

	if (most || profile->slower_than_ns)
		calls.count = MIN(calls.count, most ? most : USUAL_SLOW_CALLS);
	if (!calls.count)
		return;
	lay_out(&grid, printer, &calls);
	print_with_insides(&grid, printer, function, calls.count, most ? most : USUAL_IN_FULL);
	if (!most)
		note_more(printer, profile, function, calls.count);
}
