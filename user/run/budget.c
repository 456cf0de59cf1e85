/*
 * The target earns credit while it runs, and the probes spend it. When it is gone, the hottest
 * functions rest until there is enough for another window.
 */
#include "run/budget.h"

#include <math.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "run/estimate.h"
#include "run/slowdown.h"

#define MS 1e6
#define SECOND 1e9

/* The rest of the limit is for what no hit shows: attaching, and the samples during a rest. */
#define SPENDABLE 0.85
/* Shares of the limit: functions turn hot above the first, until the others are at the second. */
#define STEADY_MOST 0.6
#define STEADY_ALLOWED 0.4
/* One that needs less than this share, for so many rounds on end, is observed all the time again.
 */
#define COOLED 0.1
#define COOLED_ROUNDS 4

#define HEAT_MEMORY_NS SECOND
/* A run counts as at least this long, so that a burst at its start makes nothing hot. */
#define GRACE_NS (100 * MS)
#define SHORTEST_WINDOW_NS (3 * MS)
#define PACING_COST_NS (20 * MS)
#define LEAST_PACING_COST_NS (6 * MS)
#define STEP_POLL_NS (1 * MS) /* all of a drain, and one spell of pacing */
#define LONGEST_PACING_NS (60 * MS)
#define WINDOW_COST_NS (5 * MS)
#define LONGEST_POLL_NS (25 * MS)
#define UNLIMITED_POLL_NS (250 * MS)
/* Past this share, the target's own time is a small difference of large numbers. */
#define MOST_KNOWN_DELAY 0.75

struct budget {
	struct budget_options options;
	bool is_on;
	int error; /* that budget_switch() could not return */
	uint64_t began_ns, metered_ns, due_ns;
	double counted_ns, probes_ns, delay_ns; /* since the last reset */
	double credit_ns, steady_heat_ns;
	struct slowdown slowdown;

	bool *is_hot;
	unsigned *cool_rounds;
	size_t count, hot_count;
	enum duty duty;
	uint64_t duty_since_ns;
	double duty_delay_ns, duty_cost_ns;
	double sampling_share;
	double wanted_credit_ns; /* for the next window */
	bool needs_pacing, is_thinning, has_only_pacer;
	struct round *round;
	struct estimates estimates;
	unsigned short random[3];
};

struct budget *budget_open(const struct budget_options *options)
{
	struct budget *budget = alloc_zeroed(1, sizeof(*budget));

	budget->options = *options;
	budget->round = round_open(options->collector);
	budget->random[1] = (unsigned short)monotonic_ns();
	budget->credit_ns = options->limit * GRACE_NS;
	return budget;
}

void budget_close(struct budget *budget)
{
	if (!budget)
		return;
	round_close(budget->round);
	estimates_free(&budget->estimates);
	slowdown_free(&budget->slowdown);
	free(budget->is_hot);
	free(budget->cool_rounds);
	free(budget);
}

static double clamp(double value, double least, double most)
{
	return fmin(fmax(value, least), most);
}

static double age_ns(const struct budget *budget)
{
	return (double)(budget->metered_ns - budget->began_ns);
}

static double on_duty_ns(const struct budget *budget)
{
	return (double)(budget->metered_ns - budget->duty_since_ns);
}

static double earning(const struct budget *budget)
{
	return SPENDABLE * budget->options.limit;
}

static void meter(struct budget *budget)
{
	struct collector *collector = budget->options.collector;
	uint64_t now_ns = monotonic_ns(), span_ns = now_ns - budget->metered_ns;
	struct metered metered = collector_meter(collector, exp(-(double)span_ns / HEAT_MEMORY_NS));
	double delay_ns = slowdown_delay_ns(&budget->slowdown, collector, &metered, span_ns);

	delay_ns = fmin(delay_ns + budget->sampling_share * (double)span_ns, (double)span_ns);
	round_meter(budget->round, &metered);
	budget->metered_ns = now_ns;
	budget->counted_ns += (double)span_ns;
	budget->probes_ns += metered.all_ns;
	budget->delay_ns += delay_ns;
	budget->duty_delay_ns += delay_ns;
	budget->has_only_pacer = metered.all_ns > 0 && !metered.has_stragglers;
	budget->duty_cost_ns += metered.all_ns;
	budget->steady_heat_ns = metered.steady_heat_ns * slowdown_scale(&budget->slowdown);
	/* A quiet hour does not pay for a slow minute. */
	budget->credit_ns =
		fmin(budget->credit_ns + earning(budget) * ((double)span_ns - delay_ns) - delay_ns,
		     fmax(budget->options.limit * HEAT_MEMORY_NS, budget->wanted_credit_ns));
}

static void take_up(struct budget *budget, enum duty duty, enum step step)
{
	budget->duty = duty;
	budget->duty_since_ns = budget->metered_ns;
	budget->duty_delay_ns = budget->duty_cost_ns = 0;
	round_step(budget->round, step);
}

static int begin_window(struct budget *budget)
{
	struct collector *collector = budget->options.collector;

	budget->hot_count = 0;
	for (size_t id = 0; id < budget->count; id++)
		budget->hot_count += budget->is_hot[id];
	int error = collector_wake(collector, budget->is_hot, budget->count);
	meter(budget);
	collector_observe(collector);
	estimates_add(&budget->estimates, budget->round, true);
	round_prepare(budget->round, budget->is_hot, budget->count);
	if (!budget->hot_count)
		round_stop(budget->round);
	budget->sampling_share = 0;
	meter(budget);
	take_up(budget, DUTY_OBSERVE, budget->hot_count ? STEP_WINDOW : STEP_NONE);
	return error;
}

static double allowance_ns(const struct budget *budget, double share)
{
	double remembered_ns = HEAT_MEMORY_NS * -expm1(-age_ns(budget) / HEAT_MEMORY_NS);

	return share * budget->options.limit * fmax(remembered_ns, GRACE_NS);
}

static bool has_newly_hot(const struct budget *budget)
{
	return (budget->hot_count || budget->credit_ns < 0) &&
	       budget->steady_heat_ns > allowance_ns(budget, STEADY_MOST);
}

static int add_hot(struct budget *budget)
{
	for (size_t count = budget->count; budget->count < budget->options.selection->count;) {
		*ARRAY_APPEND(budget->is_hot, budget->count) = false;
		*ARRAY_APPEND(budget->cool_rounds, count) = 0;
	}
	collector_find_hot(budget->options.collector,
			   allowance_ns(budget, STEADY_ALLOWED) / slowdown_scale(&budget->slowdown),
			   budget->is_hot, budget->count);
	int error = begin_window(budget);
	log_debug("%zu functions are hot", budget->hot_count);
	return error;
}

/* Each hot function is taken to have had its share of the window's slowdown. */
static void drop_cooled(struct budget *budget, double delayed)
{
	double *heats_ns = alloc_zeroed(budget->count, sizeof(*heats_ns)), all_ns = 0;
	double slowdown = delayed < MOST_KNOWN_DELAY ? delayed / (1 - delayed) : 100;
	double allowed = COOLED * budget->options.limit / (double)budget->hot_count;

	collector_heats(budget->options.collector, heats_ns, budget->count);
	for (size_t id = 0; id < budget->count; id++)
		all_ns += budget->is_hot[id] ? heats_ns[id] : 0;
	for (size_t id = 0; id < budget->count; id++) {
		bool is_cool = budget->is_hot[id] && heats_ns[id] * slowdown < allowed * all_ns;

		budget->cool_rounds[id] = is_cool ? budget->cool_rounds[id] + 1 : 0;
		budget->is_hot[id] &= budget->cool_rounds[id] < COOLED_ROUNDS;
	}
	free(heats_ns);
}

static void end_window(struct budget *budget)
{
	double delayed = budget->duty_delay_ns / on_duty_ns(budget);

	collector_relieve(budget->options.collector, DUTY_DRAIN);
	take_up(budget, DUTY_DRAIN, STEP_DRAIN);
	budget->needs_pacing = round_needs_pacing(budget->round);
	budget->is_thinning = false;
	drop_cooled(budget, delayed);
}

static void begin_pacing(struct budget *budget)
{
	double share = round_sample_probed(budget->round);
	meter(budget);
	budget->sampling_share = share;
	take_up(budget, DUTY_PACE, STEP_PACING);
}

/* It goes by each thread's CPU time, as the samples do. A run that may be short gets less. */
static double pacing_left_ns(const struct budget *budget)
{
	return clamp(budget->options.limit * age_ns(budget), LEAST_PACING_COST_NS, PACING_COST_NS) -
	       budget->duty_cost_ns / fmax(budget->slowdown.cpus / budget->slowdown.available, 1);
}

static double rest_left_ns(const struct budget *budget)
{
	return (budget->wanted_credit_ns - budget->credit_ns) / earning(budget);
}

/* Rests differ in length, so that windows do not keep step with a period of the target's. */
static void begin_rest(struct budget *budget)
{
	budget->wanted_credit_ns = fmax(WINDOW_COST_NS, budget->options.limit * GRACE_NS) * 2 *
				   erand48(budget->random);
	budget->wanted_credit_ns += WINDOW_COST_NS / 2;
	round_sample_free(budget->round, (uint64_t)fmax(rest_left_ns(budget), 0));
	meter(budget);
	budget->sampling_share = 0;
	take_up(budget, DUTY_REST, STEP_REST);
	collector_relieve(budget->options.collector, DUTY_REST);
}

/* Each further probe would add addresses at which samples pile up, so sampling waits for them. */
static void end_drain(struct budget *budget)
{
	if (!budget->needs_pacing ||
	    (budget->is_thinning && on_duty_ns(budget) >= LONGEST_PACING_NS))
		begin_rest(budget);
	else if (!budget->is_thinning)
		collector_relieve(budget->options.collector, DUTY_PACE);
	else if (budget->has_only_pacer)
		begin_pacing(budget);
	budget->is_thinning = true;
}

static int advance(struct budget *budget)
{
	if (has_newly_hot(budget))
		return add_hot(budget);
	switch (budget->duty) {
	case DUTY_OBSERVE:
		if (budget->hot_count && budget->credit_ns < 0 &&
		    on_duty_ns(budget) >= SHORTEST_WINDOW_NS)
			end_window(budget);
		break;
	case DUTY_DRAIN:
		end_drain(budget);
		break;
	case DUTY_PACE:
		if (pacing_left_ns(budget) <= 0 || on_duty_ns(budget) >= LONGEST_PACING_NS)
			begin_rest(budget);
		break;
	case DUTY_REST:
		if (rest_left_ns(budget) <= 0 && collector_is_settled(budget->options.collector))
			return begin_window(budget);
		break;
	}
	return 0;
}

/* Any function may turn hot at any moment, and then spends credit as fast as time passes. */
static double wait_ns(const struct budget *budget)
{
	double shortest_ns = clamp(age_ns(budget) / 4, 1 * MS, SHORTEST_WINDOW_NS);

	if (!budget->options.limit)
		return clamp(age_ns(budget) / 2, 12 * MS, UNLIMITED_POLL_NS);
	switch (budget->duty) {
	case DUTY_OBSERVE:
		return clamp(budget->credit_ns, shortest_ns, LONGEST_POLL_NS);
	case DUTY_DRAIN:
	case DUTY_PACE:
		return STEP_POLL_NS;
	case DUTY_REST:
		break;
	}
	return clamp(rest_left_ns(budget), shortest_ns, LONGEST_POLL_NS);
}

uint64_t budget_deadline_ns(const struct budget *budget)
{
	return budget->is_on ? budget->due_ns : 0;
}

int budget_timer(struct budget *budget)
{
	if (budget->error || !budget->is_on || monotonic_ns() < budget->due_ns)
		return budget->error;
	meter(budget);
	int error = budget->options.limit ? advance(budget) : 0;
	budget->due_ns = budget->metered_ns + (uint64_t)wait_ns(budget);
	return error;
}

void budget_switch(struct budget *budget, bool on)
{
	if (on == budget->is_on)
		return;
	budget->is_on = on;
	if (!on) {
		meter(budget);
		estimates_add(&budget->estimates, budget->round, false);
		round_stop(budget->round);
		budget->sampling_share = 0;
		return;
	}
	slowdown_begin(&budget->slowdown, budget->options.collector);
	budget->metered_ns = monotonic_ns();
	if (!budget->began_ns)
		budget->began_ns = budget->metered_ns;
	if (budget->hot_count)
		budget->error = begin_window(budget);
	budget->due_ns = budget->metered_ns + (uint64_t)wait_ns(budget);
}

void budget_reset(struct budget *budget)
{
	if (budget->is_on)
		meter(budget);
	budget->counted_ns = budget->probes_ns = budget->delay_ns = 0;
	collector_reset_counted(budget->options.collector);
	estimates_reset(&budget->estimates, budget->round);
}

void budget_describe(struct budget *budget, struct profile *profile)
{
	if (budget->is_on)
		meter(budget);
	bool is_known =
		budget->counted_ns > 0 && budget->delay_ns < MOST_KNOWN_DELAY * budget->counted_ns;

	profile->overhead = (struct profile_overhead){
		.is_known = is_known,
		.probes_ns = (uint64_t)budget->probes_ns,
		.slowdown =
			is_known ? budget->delay_ns / (budget->counted_ns - budget->delay_ns) : 0,
		.budget = budget->options.limit,
	};
	estimates_describe(&budget->estimates, budget->round, budget->options.collector,
			   budget->options.selection->rows, budget->counted_ns, profile);
}
