#include "report/view/figure.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/events.h"
#include "core/str.h"
#include "core/system.h"

#define MAX_DECIMALS 3
#define ELEVEN_DIGITS 1e10
#define HOUR_NS 3600e9
#define YEAR_NS (365.25 * 24 * HOUR_NS)

const struct duration_unit duration_units[DURATION_UNIT_COUNT] = {
	{ "ns", 1, 999.5, 0 },         { "µs", 1e3, 999.5e3, 3 },    { "ms", 1e6, 999.5e6, 3 },
	{ "s", 1e9, 10 * HOUR_NS, 3 }, { "h", HOUR_NS, YEAR_NS, 3 }, { "y", YEAR_NS, 0, 3 },
};

struct figure figure_printf(const char *format, ...)
{
	struct figure figure;
	va_list args;

	va_start(args, format);
	vsnprintf(figure.text, sizeof(figure.text), format, args);
	va_end(args);
	return figure;
}

static struct figure with_unit(double value, int digits, const char *unit)
{
	int decimals = value == 0 ? 0 : MAX_DECIMALS;

	while (decimals > 0 && round(value * pow(10, decimals)) >= pow(10, digits))
		decimals--;
	return figure_printf("%.*f%s", decimals, value, unit);
}

static struct figure whole(double value, const char *unit)
{
	return with_unit(value, 0, unit);
}

static struct figure with_prefix(double value)
{
	char prefix[2] = "";

	for (const char *next = COUNT_PREFIXES; *next && value >= 999.5; next++) {
		value /= 1000;
		prefix[0] = *next;
	}
	return with_unit(value, 3, prefix);
}

struct figure figure_count(double value)
{
	if (value >= 999999.5)
		return with_prefix(value);
	if (value == floor(value))
		return whole(value, "");
	if (value < 0.0005)
		return (struct figure){ "<0.001" };
	return with_unit(value, 3, "");
}

struct figure figure_rough(double value)
{
	return value >= 999.5 ? with_prefix(value) : whole(value, "");
}

struct figure figure_calls(uint64_t calls)
{
	return figure_decimal((double)calls, 0);
}

struct figure figure_decimal(double value, int digits)
{
	if (value >= ELEVEN_DIGITS - 0.5)
		return with_prefix(value);
	if (value > 0 && value < 0.0005)
		return (struct figure){ "<0.001" };
	return with_unit(value, digits, "");
}

struct figure figure_duration(double duration_ns)
{
	const struct duration_unit *unit = duration_units;

	while (unit + 1 < duration_units + DURATION_UNIT_COUNT && duration_ns >= unit->limit_ns)
		unit++;
	return with_unit(duration_ns / unit->size_ns, unit->digits,
			 duration_ns == 0 ? "" : unit->name);
}

struct tm local_time(uint64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / NS_PER_SECOND);
	struct tm time = { 0 };

	localtime_r(&seconds, &time);
	return time;
}

struct figure figure_time_of_day(uint64_t unix_ns, bool with_date)
{
	struct tm time = local_time(unix_ns);
	struct figure clock;

	strftime(clock.text, sizeof(clock.text), with_date ? "%m-%d %T" : "%T", &time);
	return figure_printf("%s.%06llu", clock.text, unix_ns % NS_PER_SECOND / 1000);
}

bool event_is_time(const char *event)
{
	const struct event_kind *kind = event_kind_find(event);

	return kind && kind->source == EVENT_TIME;
}

bool event_counts_ns(const char *event)
{
	return event_is_time(event) || starts_with(event, "task-clock") ||
	       starts_with(event, "cpu-clock");
}

struct figure figure_of_event(const char *event, double value)
{
	return event_counts_ns(event) ? figure_duration(value) : figure_count(value);
}

bool metric_counts_things(const char *metric)
{
	return strcmp(metric, "samples") == 0 || strcmp(metric, "calls") == 0;
}

struct figure figure_of_metric(const char *metric, uint64_t value)
{
	return metric_counts_things(metric) ? figure_calls(value)
					    : figure_of_event(metric, (double)value);
}

struct figure figure_percent(double fraction)
{
	if (fraction > 0 && fraction < 0.0005)
		return (struct figure){ "<0.1%" };
	if (fraction == 0 || fraction >= 1)
		return whole(100 * fraction, "%");
	return figure_printf("%.1f%%", fmin(100 * fraction, 99.9));
}

struct figure figure_share(uint64_t part, uint64_t whole_value)
{
	return whole_value ? figure_percent((double)part / (double)whole_value) : NO_FIGURE;
}

const char *plural(uint64_t count)
{
	return count == 1 ? "" : "s";
}

const char *or_empty(const char *text)
{
	return text ? text : "";
}
