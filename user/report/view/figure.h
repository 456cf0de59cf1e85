/* Numbers as people read them: short, and never rounded to zero when they are not. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Of large counts, from a thousand on. */
#define COUNT_PREFIXES "kMGTPE"

/* A duration takes the first unit whose limit it is below, or else the last. */
#define DURATION_UNIT_COUNT 6
extern const struct duration_unit {
	const char *name;
	double size_ns, limit_ns;
	int digits;
} duration_units[DURATION_UNIT_COUNT];

struct figure {
	char text[48];
};

#define NO_FIGURE ((struct figure){ "-" })

/* One from others. What does not fit is cut off. */
struct figure figure_printf(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* 0.002, 3.25, 200002, 12.3M: whole up to six digits, and at most seven characters. */
struct figure figure_count(double value);
/* To three digits, for an estimate: 12, 340, 1.23k, 45.6M. */
struct figure figure_rough(double value);
/* Exact up to ten digits. */
struct figure figure_calls(uint64_t calls);
/* With that many significant digits, or up to ten before the point, and at most three after. */
struct figure figure_decimal(double value, int digits);
/* 480ns, 5.13µs, 81.2ms, 3600s, 278h. */
struct figure figure_duration(double duration_ns);
/* A duration for wall-ns, cpu-ns and off-cpu-ns; else a count. */
struct figure figure_of_event(const char *event, double value);
/* The same for a tree's metric, but exact if that counts things: `samples` or `calls`. */
struct figure figure_of_metric(const char *metric, uint64_t value);
bool metric_counts_things(const char *metric);
/* 61.3%, <0.1%, and 100% only for the whole. "-" for a share of nothing. */
struct figure figure_share(uint64_t part, uint64_t whole);
/* The same for a fraction, which may be above 1. */
struct figure figure_percent(double fraction);
/* 22:47:08.182708, or 12-31 22:47:08.182708, by the local clock. */
struct figure figure_time_of_day(uint64_t unix_ns, bool with_date);

struct tm local_time(uint64_t unix_ns);
bool event_is_time(const char *event);
/* Those, and perf's clocks. */
bool event_counts_ns(const char *event);
/* "s", unless the count is 1. */
const char *plural(uint64_t count);
/* "" for NULL. */
const char *or_empty(const char *text);
