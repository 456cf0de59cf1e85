#include "report/text/slowest.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/system.h"
#include "core/text.h"
#include "report/text/grid.h"
#include "report/view/figure.h"

#define THREAD_WIDTH 23
#define CALLER_LEAST_WIDTH 8

struct calls {
	const struct profile *profile;
	const struct profile_call *items;
	size_t count;
};

static struct tm local_start(const struct profile_call *call)
{
	time_t seconds = (time_t)(call->started_unix_ns / NS_PER_SECOND);
	struct tm time = { 0 };

	localtime_r(&seconds, &time);
	return time;
}

/* The title is the date, if all the calls share one. */
static void add_starts(struct grid *grid, const struct calls *calls)
{
	struct tm first = local_start(&calls->items[0]);
	bool is_one_day = true;
	char text[64];

	for (size_t i = 1; i < calls->count; i++) {
		struct tm time = local_start(&calls->items[i]);

		is_one_day &= time.tm_year == first.tm_year && time.tm_yday == first.tm_yday;
	}
	strftime(text, sizeof(text), is_one_day ? "%F %Z" : "started, %Z", &first);
	grid_start_text(grid, text);
	for (size_t i = 0; i < calls->count; i++) {
		struct tm time = local_start(&calls->items[i]);
		size_t length = strftime(text, sizeof(text), is_one_day ? "%T" : "%m-%d %T", &time);

		snprintf(text + length, sizeof(text) - length, ".%06u",
			 (unsigned)(calls->items[i].started_unix_ns % NS_PER_SECOND / 1000));
		grid_add(grid, calls->items[i].started_unix_ns ? text : "-");
	}
}

static void add_event(struct grid *grid, const struct calls *calls, const char *title, int event,
		      bool can_miss_slices)
{
	if (event < 0)
		return;
	grid_start_figures(grid, title);
	for (size_t i = 0; i < calls->count; i++) {
		const struct profile_call *call = &calls->items[i];
		const char *name = calls->profile->events[event].name;
		char *text = alloc_printf(
			"%s%s", can_miss_slices && call->is_incomplete ? "≥" : "",
			call->counters ? figure_of_event(name, (double)call->counters[event]).text
				       : "-");

		grid_add(grid, text);
		free(text);
	}
}

static void add_wait(struct grid *grid, const struct profile_call *call, uint64_t wait_ns)
{
	grid_add(grid, call->has_split ? figure_duration((double)wait_ns).text : "-");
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
	if (!split)
		return;
	grid_start_figures(grid, "queued");
	for (size_t i = 0; i < calls->count; i++)
		add_wait(grid, &calls->items[i], calls->items[i].queued_ns);
	grid_start_figures(grid, "blocked");
	for (size_t i = 0; i < calls->count; i++)
		add_wait(grid, &calls->items[i], calls->items[i].blocked_ns);
}

static void add_threads(struct grid *grid, const struct calls *calls)
{
	grid_start_text(grid, "thread");
	for (size_t i = 0; i < calls->count; i++) {
		const char *name = calls->items[i].thread_name;
		char *text = alloc_printf("%d%s%s", calls->items[i].tid, name ? " " : "",
					  name ? name : "");

		grid_add_name(grid, text, THREAD_WIDTH);
		free(text);
	}
}

static void add_callers(struct grid *grid, const struct calls *calls, size_t width)
{
	grid_start_text(grid, "caller");
	for (size_t i = 0; i < calls->count; i++)
		grid_add_name(grid, calls->items[i].caller, width);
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
static size_t fill_with_counters(struct grid *grid, const struct page *page,
				 const struct calls *calls, size_t event, size_t index)
{
	for (; event < calls->profile->event_count;
	     event = next_counter(calls->profile, event + 1)) {
		add_counter(grid, calls, event);
		if (grid->count > 2 && grid_width(grid) > page_width(page)) {
			grid_drop_last(grid);
			break;
		}
		grid_move_last(grid, index++);
	}
	return event;
}

void slowest_write(const struct page *page, const struct profile *profile,
		   const struct profile_function *function, size_t most)
{
	struct calls calls = { profile, function->slowest, function->slowest_count };
	struct grid grid = { 0 };

	if (most && most < calls.count)
		calls.count = most;
	if (!calls.count)
		return;
	add_starts(&grid, &calls);
	add_times(&grid, &calls);

	size_t after_times = grid.count;

	add_threads(&grid, &calls);
	add_callers(&grid, &calls, grid_room(&grid, page, CALLER_LEAST_WIDTH));

	size_t event =
		fill_with_counters(&grid, page, &calls, next_counter(profile, 0), after_times);

	grid_print(&grid, page);
	while (event < profile->event_count) {
		add_starts(&grid, &calls);
		event = fill_with_counters(&grid, page, &calls, event, 1);
		grid_print(&grid, page);
	}
}
