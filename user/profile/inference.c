#include "profile/inference.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/stats.h"

#define TRIMMED_ONE_IN 5
/* More would narrow an interval by little, and take longer. */
#define MAX_FREEDOM 60
#define BISECTIONS 48

struct centre centre_of(double *values, size_t count)
{
	size_t trimmed = count / TRIMMED_ONE_IN, kept = count - 2 * trimmed;

	sort_doubles(values, count);

	/* All is measured from the lowest, so that equal runs give their very value and no error.
	 */
	double low = values[trimmed], width = values[count - 1 - trimmed] - low;
	double sum = 0, squares = 0;

	for (size_t i = trimmed; i < count - trimmed; i++)
		sum += values[i] - low;

	double clamped_mean = (sum + (double)trimmed * width) / (double)count;

	for (size_t i = 0; i < count; i++)
		squares += pow(fmin(fmax(values[i] - low, 0), width) - clamped_mean, 2);
	return (struct centre){
		.mean = low + sum / (double)kept,
		.error = kept > 1 ? sqrt(squares / (double)(kept * (kept - 1))) : 0,
		.freedom = kept - 1,
	};
}

/* The chance that |t| is below sqrt(freedom) * tan(angle): Abramowitz and Stegun, 26.7.3 and 4. */
static double student_within(size_t freedom, double angle)
{
	size_t is_odd = freedom % 2;
	double cosine = cos(angle), term = is_odd ? cosine : 1, sum = 0;

	for (size_t power = is_odd; power + 2 <= freedom; power += 2) {
		sum += term;
		term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
	}
	return is_odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

double student_bound(size_t freedom, double risk)
{
	double low = 0, high = M_PI_2;

	for (int i = 0; i < BISECTIONS; i++) {
		double middle = (low + high) / 2;

		*(student_within(freedom, middle) < 1 - risk ? &low : &high) = middle;
	}
	return sqrt((double)freedom) * tan(high);
}

static double relative_variance(const struct centre *centre)
{
	return centre->mean > 0 ? pow(centre->error / centre->mean, 2) : 0;
}

double centres_reach(const struct centre *a, const struct centre *b, double risk)
{
	double of_a = relative_variance(a), of_b = relative_variance(b);

	if (of_a + of_b == 0)
		return 0;

	/* With as many runs on each side, pooling holds up well even if their spreads differ. */
	if (a->freedom == b->freedom)
		return student_bound(MIN(2 * a->freedom, MAX_FREEDOM), risk);

	/* Welch's degrees of freedom, rounded down. */
	double share = of_a / (of_a + of_b);
	double freedom = 1 / (pow(share, 2) / (double)MAX(a->freedom, 1) +
			      pow(1 - share, 2) / (double)MAX(b->freedom, 1));

	return student_bound((size_t)fmin(fmax(freedom + 1e-9, 1), MAX_FREEDOM), risk);
}

/* Fieller's bound: the ratio at which top - ratio * bottom is as large as its own uncertainty. */
double ratio_at_least(double top, double top_less, double bottom, double bottom_more)
{
	if (top <= top_less || isinf(bottom_more))
		return 0;

	double room = (top - top_less) * (top + top_less);
	double divisor =
		top * bottom + sqrt(room * pow(bottom_more, 2) + pow(bottom * top_less, 2));

	return divisor > 0 ? room / divisor : INFINITY;
}
