#include "report/view/figure.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "core/events.h"

#define MAX_DECIMALS 3
#define ELEVEN_DIGITS 10000000000ULL

static struct figure with_unit(double value, int digits, const char *unit)
{
	struct figure figure;
	int decimals = value == 0 ? 0 : MAX_DECIMALS;

	while (decimals > 0 && round(value * pow(10, decimals)) >= pow(10, digits))
		decimals--;
	snprintf(figure.text, sizeof(figure.text), "%.*f%s", decimals, value, unit);
	return figure;
}

static struct figure whole(double value, const char *unit)
{
	return with_unit(value, 0, unit);
}

static struct figure with_prefix(double value)
{
	char prefix[2] = "";

	for (const char *next = "kMGTPE"; *next && value >= 999.5; next++) {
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
	struct figure figure;

	if (calls >= ELEVEN_DIGITS)
		return with_prefix((double)calls);
	snprintf(figure.text, sizeof(figure.text), "%" PRIu64, calls);
	return figure;
}

struct figure figure_decimal(double value, int digits)
{
	if (value >= (double)ELEVEN_DIGITS - 0.5)
		return with_prefix(value);
	if (value > 0 && value < 0.0005)
		return (struct figure){ "<0.001" };
	return with_unit(value, digits, "");
}

struct figure figure_duration(double duration_ns)
{
	const double hour_ns = 3600e9, year_ns = 365.25 * 24 * hour_ns;

	if (duration_ns == 0)
		return (struct figure){ "0" };
	if (duration_ns < 999.5)
		return whole(duration_ns, "ns");
	if (duration_ns < 999.5e3)
		return with_unit(duration_ns / 1e3, 3, "µs");
	if (duration_ns < 999.5e6)
		return with_unit(duration_ns / 1e6, 3, "ms");
	if (duration_ns < 10 * hour_ns)
		return with_unit(duration_ns / 1e9, 3, "s");
	if (duration_ns < year_ns)
		return with_unit(duration_ns / hour_ns, 3, "h");
	return with_unit(duration_ns / year_ns, 3, "y");
}

bool event_is_time(const char *event)
{
	const struct event_kind *kind = event_kind_find(event);

	return kind && kind->source == EVENT_TIME;
}

struct figure figure_of_event(const char *event, double value)
{
	return event_is_time(event) ? figure_duration(value) : figure_count(value);
}

struct figure figure_percent(double fraction)
{
	struct figure figure;

	if (fraction > 0 && fraction < 0.0005)
		return (struct figure){ "<0.1%" };
	if (fraction == 0 || fraction >= 1)
		return whole(100 * fraction, "%");
	snprintf(figure.text, sizeof(figure.text), "%.1f%%", fmin(100 * fraction, 99.9));
	return figure;
}

struct figure figure_share(uint64_t part, uint64_t whole_value)
{
	return whole_value ? figure_percent((double)part / (double)whole_value)
			   : (struct figure){ "-" };
}
