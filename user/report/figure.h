/* Numbers as people read them: short, and never rounded to zero when they are not. */
#pragma once

#include <stdint.h>

struct figure {
	char text[32];
};

/* 0.002, 3.25, 200002, 12.3M: whole up to six digits, and at most seven characters. */
struct figure figure_count(double value);
/* Exact up to ten digits. */
struct figure figure_calls(uint64_t calls);
/* With that many significant digits, or up to ten before the point, and at most three after. */
struct figure figure_decimal(double value, int digits);
/* 480ns, 5.13µs, 81.2ms, 3600s, 278h. */
struct figure figure_duration(double duration_ns);
