/* The table on standard error. It may be asked for in a signal handler, so stdio is out. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/stats.h"
#include "core/system.h"
#include "lib/counting.h"
#include "lib/registers.h"

#define TOTAL_WIDTH 15
#define CALLS_WIDTH 11
#define MEAN_WIDTH 15
#define DEVIATION_WIDTH 12
#define LAST_CALLS_PER_LINE 8

struct line {
	char text[256];
	size_t length;
};

struct digits {
	char text[sizeof("(18446744073709551615)")];
};

struct row {
	const struct region *region;
	struct totals totals;
};

struct rows {
	struct row items[MAX_REGIONS];
	const struct row *sorted[MAX_REGIONS];
	size_t count;
};

static void flush(struct line *line)
{
	for (size_t done = 0; done < line->length;) {
		ssize_t written = write(STDERR_FILENO, line->text + done, line->length - done);

		if (written > 0)
			done += (size_t)written;
		else if (!written || errno != EINTR)
			break;
	}
	line->length = 0;
}

static void put_character(struct line *line, char character)
{
	line->text[line->length++] = character;
	if (character == '\n' || line->length == sizeof(line->text))
		flush(line);
}

static void put(struct line *line, const char *text)
{
	while (*text)
		put_character(line, *text++);
}

static void put_name(struct line *line, const char *text)
{
	for (; *text; text++)
		put_character(line, (char)((unsigned char)*text < ' ' ? '?' : *text));
}

static void put_cell(struct line *line, const char *text, size_t width)
{
	for (size_t used = MIN(strlen(text), width - 1); used < width; used++)
		put_character(line, ' ');
	put(line, text);
}

static struct digits digits_between(const char *before, uint64_t number, const char *after)
{
	struct digits digits = { 0 };
	char *end = stpcpy(digits.text, before) + 1;

	for (uint64_t rest = number; rest >= 10; rest /= 10)
		end++;
	stpcpy(end, after);
	do
		*--end = (char)('0' + number % 10);
	while (number /= 10);
	return digits;
}

static void put_number(struct line *line, uint64_t number, size_t width)
{
	struct digits digits = digits_between("", number, "");

	put_cell(line, digits.text, width);
}

static void put_remark(struct line *line, uint64_t count, const char *what)
{
	struct digits digits = digits_between("(", count, "");

	if (!count)
		return;
	put(line, " ");
	put(line, digits.text);
	put(line, what);
}

static uint64_t rounded(double value)
{
	/* NOLINTNEXTLINE(bugprone-incorrect-roundings): it is not negative */
	return (uint64_t)(value + 0.5);
}

static void put_figures(struct line *line, const struct totals *totals)
{
	struct stats stats = { .samples = totals->samples,
			       .sum = totals->sum,
			       .sum_of_squares = totals->sum_of_squares };

	if (!stats.samples) {
		put_cell(line, "-", TOTAL_WIDTH);
		put_number(line, totals->calls, CALLS_WIDTH);
		put_cell(line, "-", MEAN_WIDTH);
		put_cell(line, "-", DEVIATION_WIDTH);
		return;
	}

	struct digits deviation = digits_between("(", rounded(stats_stddev(&stats)), ")");
	put_number(line, totals->total, TOTAL_WIDTH);
	put_number(line, totals->calls, CALLS_WIDTH);
	put_number(line, rounded(stats_mean(&stats)), MEAN_WIDTH);
	put_cell(line, deviation.text, DEVIATION_WIDTH);
}

static void put_last_calls(struct line *line, const struct region *region)
{
	uint64_t end = region->last_count, count = MIN(end, settings.last_calls);

	for (uint64_t i = 0; i < count; i++) {
		if (i % LAST_CALLS_PER_LINE == 0)
			put_cell(line, i ? "" : "last calls:", TOTAL_WIDTH);
		put_number(line, region->last[(end - count + i) % settings.last_calls], 10);
		if ((i + 1) % LAST_CALLS_PER_LINE == 0 || i + 1 == count)
			put(line, "\n");
	}
}

static void put_row(struct line *line, const struct row *row)
{
	const struct totals *totals = &row->totals;

	put_figures(line, totals);
	put(line, "  ");
	put_name(line, row->region->name);
	put(line, " [");
	put_name(line, row->region->file);
	put(line, "]");
	put_remark(line, totals->open, " open)");
	put_remark(line, totals->unwound, " unwound)");
	put_remark(line, totals->lost, " lost)");
	put_remark(line, totals->returned - totals->samples, " unmeasured)");
	put(line, "\n");
	put_last_calls(line, row->region);
}

static void find_rows(struct rows *rows)
{
	const struct region *region;

	for (unsigned id = 0; (region = regions_at(id)); id++) {
		struct row *row = &rows->items[id];

		*row = (struct row){ region, threads_add_up(region, NULL) };
		if (!row->totals.calls)
			continue;

		size_t at = rows->count++;
		for (; at && rows->sorted[at - 1]->totals.total < row->totals.total; at--)
			rows->sorted[at] = rows->sorted[at - 1];
		rows->sorted[at] = row;
	}
}

static void put_footnotes(struct line *line)
{
	uint64_t elapsed_ns = monotonic_ns() - settings.start_ns;
	uint64_t elapsed_ticks = read_time_stamp() - settings.start_ticks;
	const struct region *region;

	if (!settings.counts_cycles && elapsed_ns) {
		put(line, "wall-tsc is the time-stamp counter, which runs on in sleep, at about");
		put_number(line, rounded((double)elapsed_ticks * 1e3 / (double)elapsed_ns), 1);
		put(line, " ticks per microsecond.\n");
	}
	for (unsigned id = 0; (region = regions_at(id)); id++) {
		if (!region->unmatched)
			continue;
		put(line, "Ignored:");
		put_number(line, region->unmatched, 1);
		put(line, " TOC of ");
		put_name(line, region->name);
		put(line, " with no TIC open.\n");
	}
	if (regions_ran_out())
		put(line, "Some regions were not counted: there was no room for more.\n");
}

void display_cycle_counters(void)
{
	int saved_errno = errno;
	struct line line = { .length = 0 };

	if (!process_counts())
		return;

	struct rows *rows = map_memory(sizeof(*rows));
	if (rows) {
		find_rows(rows);
		put_cell(&line, settings_event_name(), TOTAL_WIDTH);
		put_cell(&line, "calls", CALLS_WIDTH);
		put_cell(&line, settings.counts_cycles ? "cyc/call" : "wall-tsc/call", MEAN_WIDTH);
		put_cell(&line, "(sd)", DEVIATION_WIDTH);
		put(&line, "  function [file]\n");
		for (size_t i = 0; i < rows->count; i++)
			put_row(&line, rows->sorted[i]);
		put_footnotes(&line);
		munmap(rows, sizeof(*rows));
	} else {
		put(&line, "pmbpf: there is no memory for the table of counters\n");
	}
	errno = saved_errno;
}
