#include "cli/quantities.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"

#define MAX_TIME_NS 1e18

int parse_time(const char *option, const char *text, double least_ns, uint64_t *time_ns)
{
	static const struct {
		const char *suffix;
		double ns;
	} units[] = {
		{ "", 1e9 },   { "s", 1e9 }, { "ms", 1e6 }, { "us", 1e3 },   { "µs", 1e3 },
		{ "μs", 1e3 }, { "ns", 1 },  { "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 }
	};
	char *end;
	double number = strtod(text, &end);

	for (size_t i = 0; end != text && i < ARRAY_SIZE(units); i++) {
		if (strcmp(end + strspn(end, " "), units[i].suffix) != 0)
			continue;
		number *= units[i].ns;
		if (!(number >= least_ns && number <= MAX_TIME_NS))
			return log_error(ERANGE, "%s takes a time from %s to 30 years, not '%s'",
					 option, least_ns < NS_PER_MS ? "1ns" : "1ms", text);
		*time_ns = (uint64_t)number;
		return 0;
	}
	return log_error(EINVAL, "%s takes a time such as 2, 0.5, 200ms or 1m, not '%s'", option,
			 text);
}

int parse_count(const char *option, const char *text, size_t limit, size_t *count)
{
	char *end;
	long long number = strtoll(text, &end, 10);

	if (end == text || *end || number < 1 || (unsigned long long)number > limit)
		return log_error(EINVAL, "%s takes a number from 1 to %zu, not '%s'", option, limit,
				 text);
	*count = (size_t)number;
	return 0;
}

/* The sign is required: 0.5 could mean a half, or half a percent. */
int parse_percentage(const char *option, const char *text, double least, double most, double *share)
{
	char *end;
	double number = strtod(text, &end);

	if (end == text || strcmp(end + strspn(end, " "), "%") != 0)
		return log_error(EINVAL, "%s takes a percentage such as 5%%, not '%s'", option,
				 text);
	if (!(number >= least && number <= most))
		return log_error(ERANGE, "%s takes from %g%% to %.0f%%, not '%s'", option, least,
				 most, text);
	*share = number / 100;
	return 0;
}
