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
#define CALLER_LEAST_WIDTH 8
/* With all of --why, unless --slowest says how many. */
#define USUAL_IN_FULL 3

struct calls {
	const struct profile *profile;
	const struct profile_call *items;
	size_t count;
};

/* The title is the date, if all the calls share one. */
static void add_starts(struct grid *grid, const struct calls *calls)
{
	struct tm first = local_time(calls->items[0].started_unix_ns);
	bool is_one_day = true;
	char title[64];

	for (size_t i = 1; i < calls->count; i++) {
		struct tm time = local_time(calls->items[i].started_unix_ns);

		is_one_day &= time.tm_year == first.tm_year && time.tm_yday == first.tm_yday;
	}
	strftime(title, sizeof(title), is_one_day ? "%F %Z" : "started, %Z", &first);
	for (size_t i = 0; i < calls->count; i++) {
		uint64_t started_ns = calls->items[i].started_unix_ns;
		struct figure start =
			started_ns ? figure_time_of_day(started_ns, !is_one_day) : NO_FIGURE;

		grid_add_text(grid, i, title, alloc_string(start.text));
	}
}

static void add_event(struct grid *grid, const struct calls *calls, const char *title, int event,
		      bool can_miss_slices)
{
	for (size_t i = 0; event >= 0 && i < calls->count; i++) {
		const struct profile_call *call = &calls->items[i];
		const char *name = calls->profile->events[event].name;
		struct figure figure =
			call->counters ? figure_of_event(name, (double)call->counters[event])
				       : NO_FIGURE;

		grid_add(grid, i, title,
			 figure_printf("%s%s",
				       can_miss_slices && call->is_incomplete ? MARK_AT_LEAST : "",
				       figure.text));
	}
}

static void add_times(struct grid *grid, const struct calls *calls)
{
	const struct profile *profile = calls->profile;
	size_t split = 0;

	for (size_t i = 0; i < calls->count; i++)
		split += calls->items[i].has_split;
	add_event(grid, calls, "wall", profile_find_measured(profile, "wall-ns"), false);
	add_event(grid, calls, "running", profile_find_measured(profile, "cpu-ns"), false);
	if (split < calls->count)
		add_event(grid, calls, "off-CPU", profile_find_measured(profile, "off-cpu-ns"),
			  false);
	for (size_t i = 0; split && i < calls->count; i++) {
		const struct profile_call *call = &calls->items[i];

		grid_add(grid, i, "run-queue",
			 call->has_split ? figure_duration((double)call->run_queue_ns) : NO_FIGURE);
		grid_add(grid, i, "blocked",
			 call->has_split ? figure_duration((double)call->blocked_ns) : NO_FIGURE);
	}
}

static void add_names(struct grid *grid, const struct printer *printer, const struct calls *calls)
{
	for (size_t i = 0; i < calls->count; i++) {
		const char *name = calls->items[i].thread_name;
		char *text = alloc_printf("%d%s%s", calls->items[i].tid, name ? " " : "",
					  or_empty(name));

		grid_add_text(grid, i, "thread", shorten_name(text, THREAD_WIDTH));
		free(text);
	}

	size_t width = grid_room(grid, printer, CALLER_LEAST_WIDTH);

	for (size_t i = 0; i < calls->count; i++) {
		const char *caller = calls->items[i].caller;

		grid_add_text(grid, i, "caller", shorten_name(caller ? caller : "-", width));
	}
}

/* The first counter from `event` on; the number of events if there is none. */
static size_t next_counter(const struct profile *profile, size_t event)
{
	while (event < profile->event_count &&
	       (profile->events[event].reason || event_is_time(profile->events[event].name)))
		event++;
	return event;
}

static void add_counter(struct grid *grid, const struct calls *calls, size_t event)
{
	const char *name = calls->profile->events[event].name;
	const struct event_kind *kind = event_kind_find(name);

	add_event(grid, calls, strcmp(name, "context-switches") == 0 ? "ctx-sw" : name, (int)event,
		  !kind || kind->source != EVENT_TASK);
}

/* Puts counters at `index` for as long as they fit. Returns the first that did not. */
static size_t fill_with_counters(struct grid *grid, const struct printer *printer,
				 const struct calls *calls, size_t event, size_t index)
{
	for (; event < calls->profile->event_count;
	     event = next_counter(calls->profile, event + 1)) {
		add_counter(grid, calls, event);
		if (grid->count > 2 && grid_width(grid) > printer_width(printer)) {
			grid_drop_last(grid);
			break;
		}
		grid_move_last(grid, index++);
	}
	return event;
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
	add_starts(&grid, &calls);
	add_times(&grid, &calls);

	size_t after_times = grid.count;

	add_names(&grid, printer, &calls);

	size_t event =
		fill_with_counters(&grid, printer, &calls, next_counter(profile, 0), after_times);

	print_with_insides(&grid, printer, function, calls.count, most ? most : USUAL_IN_FULL);
	/* So far below their calls, the counters that did not fit would be of no use. */
	while (event < profile->event_count && !function->slowest->why.is_known) {
		add_starts(&grid, &calls);
		event = fill_with_counters(&grid, printer, &calls, event, 1);
		grid_print(&grid, printer);
	}
	if (!most)
		note_more(printer, profile, function, calls.count);
}
