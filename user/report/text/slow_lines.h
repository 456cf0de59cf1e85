/* --slower-than: a line on standard error as each slow call ends, at a bounded rate. */
#pragma once

#include "core/ended_call.h"

/* After the first of these, lines come no faster than this. */
#define SLOW_LINES_BURST 200
#define SLOW_LINES_PER_SECOND 50

/* It starts zeroed. */
struct slow_lines {
	uint64_t paid_until_ns;   /* the lines so far are within their rate from then on */
	uint64_t dropped, untold; /* calls without a line: all, and those since the last line */
	uint64_t told_at_ns;
};

/* Of `profile`, it reads the events. The caller frees the line. */
char *slow_line(const struct profile *profile, const struct ended_call *ended);

void slow_lines_print(struct slow_lines *lines, const struct profile *profile,
		      const struct ended_call *ended, uint64_t now_ns);
void slow_lines_miss(struct slow_lines *lines, uint64_t count);
void slow_lines_warn(const struct slow_lines *lines, struct notes *warnings);
