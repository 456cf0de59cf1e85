/* The statistics of a comparison: how sure a few runs make their mean, and a ratio of two. */
#pragma once

#include <stddef.h>

/* The mean of some runs without the highest and the lowest fifth, so that an outlier has no say. */
struct centre {
	double mean;
	double error;   /* its standard error, by Yuen's method; 0 for a single run */
	size_t freedom; /* the degrees of freedom of that */
};

/* Needs at least one value, and sorts them. */
struct centre centre_of(double *values, size_t count);

/* How many standard errors reach far enough, but for `risk`, in a ratio of two centres. */
double centres_reach(const struct centre *a, const struct centre *b, double risk);

/* The least that top / bottom can be, where `top` may be less and `bottom` more by that much. */
double ratio_at_least(double top, double top_less, double bottom, double bottom_more);

/* The t that Student's distribution exceeds, in either direction, with the chance `risk`. */
double student_bound(size_t freedom, double risk);
