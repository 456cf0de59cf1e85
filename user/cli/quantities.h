/* Times, counts and percentages as options take them. Each words its own error, naming `option`. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* `least_ns` is 1 ns or 1 ms. */
int parse_time(const char *option, const char *text, double least_ns, uint64_t *time_ns);
int parse_count(const char *option, const char *text, size_t limit, size_t *count);
/* The bounds are in percent, and `*share` is 0.05 for 5%. */
int parse_percentage(const char *option, const char *text, double least, double most,
		     double *share);
