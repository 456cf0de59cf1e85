#include "profile/sample_interval.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"

/* How far one run may be off beyond its counting noise, as a part of a function's value. */
#define SHARE_DRIFT 0.25
#define TIME_DRIFT 0.3
#define KERNEL_DRIFT 0.15 /* on top of those */
/* More runs shrink the drift to no less than this part of it. */
#define LASTING_DRIFT 0.25
/* Every figure may be off by this part of the active whole. */
#define SLACK 0.005
#define LEAST_TELLING_SAMPLES 16
#define FEW_FINDINGS 4
/* With so many degrees of freedom, Student's distribution is the normal one. */
#define NORMAL_FREEDOM 1000
/* The allowance for drift already covers most of the spread that a few runs fail to show. */
#define PRIOR_FREEDOM 10

#define LEAST_VOTER_SAMPLES 20
#define MAX_CANDIDATES 64
/* As logarithms: how far two functions' changes, or two runs' times, differ and still agree. */
#define AGREEMENT 0.15
#define SAME_TIME 0.2
/* How many more times the votes of functions count whose time stayed the same. */
#define TIME_BONUS 1
#define TIME_BONUS_OF_SAME_WORK 5

/* The square root of a count has the same noise whatever the count is, so margins apply to roots.
 */
struct root {
	double value, less, more;
};

static double unit_of(const struct sample_judge *judge, enum side side)
{
	return judge->compares_shares ? 1 / sample_set_whole(&judge->sets[side])
				      : judge->scales[side];
}

/* The part that may be due to the machine's state alone. */
static double doubtful_part(const struct sample_judge *judge, enum side side,
			    const struct amount *amount)
{
	const struct sample_set *set = &judge->sets[side];
	double blocked = amount->portions[PORTION_BLOCKED];
	double queued_there =
		judge->sets[!side].queued * unit_of(judge, !side) / unit_of(judge, side);
	/* A thread that waits for a CPU delays every thread that waits for it. */
	double delay = (set->queued * (1 + SHARE_DRIFT) - fmin(queued_there, set->queued)) *
		       fmax(blocked / set->counted_ns, 1);

	return amount->portions[PORTION_ERRATIC] / (double)set->runs + fmin(blocked, delay);
}

/* The least and the most that the figure might have been in another run. */
static void find_range(const struct sample_judge *judge, enum side side,
		       const struct amount *amount, enum part part, double range[2])
{
	const struct sample_set *set = &judge->sets[side], *other = &judge->sets[!side];
	double value = amount->portions[PORTION_ALL], whole = sample_set_whole(set);
	double drift = ((judge->compares_shares ? SHARE_DRIFT : TIME_DRIFT) * value +
			KERNEL_DRIFT * amount->portions[PORTION_KERNEL]) *
		       fmax(1 / sqrt((double)set->runs), LASTING_DRIFT);

	drift = fmax(drift, SLACK * set->active);

	double doubtful = doubtful_part(judge, side, amount);
	double least = fmax(value - drift - doubtful, 0);
	double cut_off = part == PART_SELF ? 0 : fmax(set->truncated - other->truncated, 0) * whole;
	/* Samples are lost in bursts, so that all of them may have been one function's. */
	double most = value + drift + set->lost + cut_off;

	if (!judge->compares_shares) {
		range[0] = least * judge->scales[side];
		range[1] = most * judge->scales[side];
		return;
	}

	double doubtful_rest = doubtful_part(judge, side, &set->whole) - doubtful;
	double least_rest = fmax(whole - value - cut_off - doubtful_rest, 0);

	/* The rest has slack too, or a share near the whole would have none. */
	range[0] =
		least > 0 ? least / (least + whole - value + set->lost + SLACK * set->active) : 0;
	range[1] = most > 0 ? most / (most + least_rest) : 0;
}

/* The standard error of the runs' mean, in the figure's unit. */
static double error_of_runs(const struct sample_judge *judge, enum side side,
			    const struct amount *amount)
{
	const struct moments *moments = judge->compares_shares ? &amount->shares : &amount->values;
	double runs = (double)judge->sets[side].runs;
	double squares = fmax(moments->squares - moments->sum * moments->sum / runs, 0);

	if (runs < 2)
		return 0;
	return sqrt(squares / (runs - 1) / runs) *
	       (judge->compares_shares ? 1 : runs * judge->scales[side]);
}

/*
 * Each of the two is several times the usual error, so for shares little more than the larger is
 * needed. A machine's speed, which totals go by, does stray that far.
 */
static double join_margins(const struct sample_judge *judge, double counting, double drift)
{
	if (!judge->compares_shares)
		return hypot(counting, drift);
	return sqrt(hypot(counting * counting, drift * drift));
}

static struct root root_of(const struct sample_judge *judge, enum side side,
			   const struct amount *amount, enum part part)
{
	double figure = amount->portions[PORTION_ALL] * unit_of(judge, side), root = sqrt(figure);
	double one = judge->sets[side].quantum * unit_of(judge, side), range[2];
	/* A share near the whole is as sure as the small rest is. */
	double rest = judge->compares_shares ? fmin(fmax(1 - figure, 0) + 3 * one, 1) : 1;
	double counting = judge->reach * sqrt(one * rest) / 2;
	double spread = judge->reach_of_runs * error_of_runs(judge, side, amount);

	find_range(judge, side, amount, part, range);
	return (struct root){
		.value = root,
		.less = fmax(join_margins(judge, counting, root - sqrt(range[0])),
			     root - sqrt(fmax(figure - spread, 0))),
		.more = fmax(join_margins(judge, counting, sqrt(range[1]) - root),
			     sqrt(figure + spread) - root),
	};
}

/* The bottom is taken to have just missed one more sample, as in the exact bounds of a count. */
static double least_ratio(struct root top, struct root bottom, double one_of_bottom)
{
	return pow(ratio_at_least(top.value, top.less, sqrt(pow(bottom.value, 2) + one_of_bottom),
				  bottom.more),
		   2);
}

/* Widens the finding's interval to hold that of new / (old * factor). */
static void include_ratio(const struct sample_judge *judge, struct root old, struct root new,
			  double factor, double error, struct finding *finding)
{
	double scale = sqrt(factor), doubt = judge->reach * error * old.value / 2;
	double one_old = judge->sets[SIDE_OLD].quantum * unit_of(judge, SIDE_OLD) * factor;
	double one_new = judge->sets[SIDE_NEW].quantum * unit_of(judge, SIDE_NEW);

	old = (struct root){ scale * old.value, scale * hypot(old.less, doubt),
			     scale * hypot(old.more, doubt) };
	finding->low = fmin(finding->low, least_ratio(new, old, one_old) - 1);
	finding->high = fmax(finding->high, 1 / least_ratio(old, new, one_new) - 1);
}

struct finding sample_judge_compare(const struct sample_judge *judge, const struct amount *old,
				    const struct amount *new, enum part part)
{
	struct finding finding = {
		.figures = { old->portions[PORTION_ALL] * unit_of(judge, SIDE_OLD),
			     new->portions[PORTION_ALL] * unit_of(judge, SIDE_NEW) },
		.low = NAN,
		.high = NAN,
		.verdict = VERDICT_INCONCLUSIVE,
	};

	finding.share = share_between(finding.figures[SIDE_OLD], finding.figures[SIDE_NEW]);
	if (isnan(finding.share))
		return finding;

	struct root before = root_of(judge, SIDE_OLD, old, part);
	struct root after = root_of(judge, SIDE_NEW, new, part);

	include_ratio(judge, before, after, 1, 0, &finding);
	if (judge->compares_shares)
		include_ratio(judge, before, after, judge->baseline, judge->baseline_error,
			      &finding);
	finding.verdict = verdict_of(finding.low, finding.high);
	return finding;
}

double sample_judge_resolution(const struct sample_judge *judge, double share)
{
	const struct amount old = { .portions = { share *
						  sample_set_whole(&judge->sets[SIDE_OLD]) } };
	struct sample_judge plain = *judge;

	plain.baseline = 1;
	plain.baseline_error = 0;
	for (int percent = 1; share * (100 + percent) <= 100; percent++) {
		double value = share * (100 + percent) / 100;
		struct amount new = { .portions = { value *
						    sample_set_whole(&judge->sets[SIDE_NEW]) } };

		if (!judge->compares_shares)
			new.portions[PORTION_ALL] =
				value *sample_set_whole(&judge->sets[SIDE_OLD]) *
				judge->scales[SIDE_OLD] / judge->scales[SIDE_NEW];
		if (sample_judge_compare(&plain, &old, &new, PART_SELF).verdict == VERDICT_WORSE)
			return percent / 100.0;
	}
	return INFINITY;
}

static double count_of(const struct sample_judge *judge, enum side side, double value)
{
	return value / judge->sets[side].quantum;
}

bool sample_judge_could_tell(const struct sample_judge *judge, const struct amount *old,
			     const struct amount *new)
{
	const struct amount *both[] = { old, new };
	double count = 0, share = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		const double *portions = both[side]->portions;
		double sure = portions[PORTION_ALL] -
			      portions[PORTION_ERRATIC] / (double)judge->sets[side].runs;
		double whole = sample_set_whole(&judge->sets[side]);

		count += count_of(judge, side,
				  judge->compares_shares ? fmin(sure, whole - portions[PORTION_ALL])
							 : sure);
		share += sure / fmax(judge->sets[side].active, 1);
	}
	return count >= LEAST_TELLING_SAMPLES && share > SLACK;
}

void sample_judge_share_risk(struct sample_judge *judge, size_t count)
{
	/* Stricter than Bonferroni's rule for many: a large program has some that come in bursts.
	 */
	double risk = (1 - SAMPLE_CONFIDENCE) / (double)MAX(count, 1) /
		      fmax((double)count / FEW_FINDINGS, 1);
	size_t freedom = judge->sets[SIDE_OLD].runs + judge->sets[SIDE_NEW].runs - SIDE_COUNT;

	judge->reach = student_bound(NORMAL_FREEDOM, risk);
	judge->reach_of_runs = student_bound(MIN(freedom + PRIOR_FREEDOM, NORMAL_FREEDOM), risk);
}

/* A function's own samples, or those of several together. */
struct voter {
	double counts[SIDE_COUNT];
};

static double log_ratio(const struct voter *voter)
{
	return log(voter->counts[SIDE_NEW] / voter->counts[SIDE_OLD]);
}

static int compare_voters(const void *left, const void *right)
{
	const struct voter *a = left, *b = right;

	return (a->counts[SIDE_OLD] < b->counts[SIDE_OLD]) -
	       (a->counts[SIDE_OLD] > b->counts[SIDE_OLD]);
}

static void voter_add(struct voter *sum, const struct voter *voter)
{
	for (enum side side = 0; side < SIDE_COUNT; side++)
		sum->counts[side] += voter->counts[side];
}

/* The largest first. Functions with few samples have one vote together. */
static size_t list_voters(const struct sample_judge *judge,
			  struct function_amounts *const amounts[SIDE_COUNT], size_t count,
			  struct voter *voters)
{
	struct voter small = { 0 };
	size_t listed = 0;

	for (size_t i = 0; i <= count; i++) {
		struct voter voter = small;

		for (enum side side = 0; i < count && side < SIDE_COUNT; side++) {
			const double *portions = amounts[side][i].parts[PART_SELF].portions;

			voter.counts[side] = count_of(
				judge, side, portions[PORTION_ALL] - portions[PORTION_ERRATIC]);
		}
		if (voter.counts[SIDE_OLD] + voter.counts[SIDE_NEW] < LEAST_VOTER_SAMPLES)
			voter_add(&small, &voter);
		else if (voter.counts[SIDE_OLD] >= 1 && voter.counts[SIDE_NEW] >= 1)
			voters[listed++] = voter;
	}
	qsort(voters, listed, sizeof(*voters), compare_voters);
	return listed;
}

/* Many functions outvote one, however hot: the likeliest cause is the one with the fewest changes.
 */
static double count_votes(const struct voter *voters, size_t count, const struct voter *candidate,
			  struct voter *agreeing)
{
	double votes = 0;

	for (const struct voter *voter = voters; voter < voters + count; voter++) {
		double error = sqrt(1 / voter->counts[SIDE_OLD] + 1 / voter->counts[SIDE_NEW]);

		if (fabs(log_ratio(voter) - log_ratio(candidate)) <= hypot(2 * error, AGREEMENT)) {
			votes += log1p(voter->counts[SIDE_OLD]);
			voter_add(agreeing, voter);
		}
	}
	return votes;
}

void sample_judge_find_baseline(struct sample_judge *judge,
				struct function_amounts *const amounts[SIDE_COUNT], size_t count,
				bool does_same_work)
{
	const struct sample_set *old = &judge->sets[SIDE_OLD], *new = &judge->sets[SIDE_NEW];
	const struct voter all = { { count_of(judge, SIDE_OLD, sample_set_whole(old)),
				     count_of(judge, SIDE_NEW, sample_set_whole(new)) } };
	double log_times = log(new->quantum * judge->scales[SIDE_NEW] /
			       (old->quantum * judge->scales[SIDE_OLD]));
	struct voter *voters = alloc_zeroed(count + 1, sizeof(*voters)), unchanged = all;
	size_t voter_count = list_voters(judge, amounts, count, voters);
	double most_votes = 0, variance = 0;

	for (size_t i = 0; i < MIN(voter_count, MAX_CANDIDATES); i++) {
		struct voter agreeing = { 0 };
		double votes = count_votes(voters, voter_count, &voters[i], &agreeing);

		votes *= 1 + (does_same_work ? TIME_BONUS_OF_SAME_WORK : TIME_BONUS) *
				     exp(-pow((log_ratio(&agreeing) + log_times) / SAME_TIME, 2));
		if (votes > most_votes) {
			most_votes = votes;
			unchanged = agreeing;
		}
	}
	for (enum side side = 0; side < SIDE_COUNT; side++)
		variance += fmax(1 / unchanged.counts[side] - 1 / all.counts[side], 0);
	judge->baseline = exp(log_ratio(&unchanged) - log_ratio(&all));
	judge->baseline_error = sqrt(variance);
	free(voters);
}
