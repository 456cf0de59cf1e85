#include "report/text/histogram.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "bucket.h"
#include "core/alloc.h"
#include "core/stats.h"
#include "core/text.h"
#include "report/text/grid.h"

#define LEAST_BARS 5
#define MOST_BARS 20

struct bar {
	uint64_t low, high, calls;
};

struct bars {
	struct bar *items;
	size_t count;
};

/* Zero, which is common and means "none at all", keeps a bar of its own. */
static struct bar bar_around(uint32_t index, uint32_t step)
{
	uint32_t first = index / step * step;

	if (!index)
		return (struct bar){ 0 };
	return (struct bar){
		.low = bucket_low(MAX(first, 1)),
		.high = histogram_bucket_high(MIN(first + step, BUCKET_COUNT) - 1),
	};
}

/* Joins `step` buckets into each bar. A run of empty bars becomes one. */
static struct bars join_buckets(const struct histogram *histogram, uint32_t step)
{
	struct bars bars = { 0 };

	for (size_t i = 0; i < histogram->count; i++) {
		struct bar bar = bar_around(histogram->buckets[i].index, step);
		uint64_t reached = bars.count ? bars.items[bars.count - 1].high : 0;

		if (bars.count && bar.low > reached && bar.low - reached > 1)
			*ARRAY_APPEND(bars.items, bars.count) =
				(struct bar){ .low = reached + 1, .high = bar.low - 1 };
		if (!bars.count || bar.low > reached)
			*ARRAY_APPEND(bars.items, bars.count) = bar;
		bars.items[bars.count - 1].calls += histogram->buckets[i].count;
	}
	return bars;
}

static struct bars choose_bars(const struct stats *stats)
{
	/* A few calls spread over many bars would show no shape. */
	size_t most = MIN(LEAST_BARS + (size_t)sqrt((double)stats->samples), MOST_BARS);
	struct bars bars = join_buckets(&stats->histogram, 1);

	for (uint32_t step = 2; bars.count > most; step *= 2) {
		free(bars.items);
		bars = join_buckets(&stats->histogram, step);
	}

	struct bar *first = &bars.items[0], *last = &bars.items[bars.count - 1];

	first->low = MIN(MAX(first->low, stats->min), first->high);
	last->high = MAX(MIN(last->high, stats->max), last->low);
	return bars;
}

/* A single call always leaves a mark: the rare slow one is what the reader looks for. */
static char *draw_bar(uint64_t calls, uint64_t most_calls, size_t width)
{
	static const char *const parts[] = { "", "▏", "▎", "▍", "▌", "▋", "▊", "▉" };
	size_t eighths =
		calls ? MAX((size_t)(8.0 * (double)width * (double)calls / (double)most_calls), 1)
		      : 0;
	struct text_buffer bar;

	text_buffer_open(&bar);
	for (size_t i = 0; i < eighths / 8; i++)
		fputs("█", bar.stream);
	fputs(parts[eighths % 8], bar.stream);
	return text_buffer_close(&bar);
}

void histogram_write(const struct printer *printer, const struct stats *stats, const char *event)
{
	if (!stats || !stats->histogram.count) {
		printer_note(printer,
			     stats ? "The profile holds no histogram of %s; record it again."
				   : "No call has a figure for %s.",
			     event);
		return;
	}

	struct bars bars = choose_bars(stats);
	struct grid grid = { 0 };
	uint64_t calls = 0, most_calls = 0;

	for (size_t i = 0; i < bars.count; i++) {
		calls += bars.items[i].calls;
		most_calls = MAX(most_calls, bars.items[i].calls);
	}
	for (size_t i = 0; i < bars.count; i++) {
		grid_add(&grid, i, "from", figure_of_event(event, (double)bars.items[i].low));
		grid_add(&grid, i, "to", figure_of_event(event, (double)bars.items[i].high));
		grid_add(&grid, i, "calls", figure_calls(bars.items[i].calls));
		grid_add(&grid, i, "share", figure_share(bars.items[i].calls, calls));
	}

	size_t width = grid_room(&grid, printer, 1);

	for (size_t i = 0; i < bars.count; i++)
		grid_add_text(&grid, i, "", draw_bar(bars.items[i].calls, most_calls, width));
	grid_print(&grid, printer);
	free(bars.items);
}
