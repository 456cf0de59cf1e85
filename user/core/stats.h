/* The figures that follow from one event's sums and histogram, or from a list of values. */
#pragma once

#include "core/profile.h"

/* "p50", "p90", "p99". */
extern const char *const percentile_names[PERCENTILE_COUNT];

/* The greatest value that falls into the bucket. */
uint64_t histogram_bucket_high(uint32_t index);

/* Records one call that is not nested in another. */
void stats_add(struct stats *stats, uint64_t value);

/* These two need at least one sample. The deviation is the population's: every call is counted. */
double stats_mean(const struct stats *stats);
double stats_stddev(const struct stats *stats);
/* By nearest rank, within 1.6%, and never outside min and max. Returns false if it is unknown. */
bool stats_percentile(const struct stats *stats, enum percentile which, uint64_t *value);
/* Whether the mean is too small to tell from the error in the probes' calibration. */
bool stats_in_noise(const struct stats *stats);
/* Zeroes for NULL. */
struct run_stats run_stats_of(const struct stats *stats);

void sort_doubles(double *values, size_t count);
/* Leaves the values sorted. Of an even count, it is the higher of the middle two. */
double median_of(double *values, size_t count);
/* Half the distance between the quartiles. */
double quartile_deviation(const double *sorted, size_t count);
