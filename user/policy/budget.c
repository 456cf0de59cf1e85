/*
 * The target earns credit while it runs, and the probes spend it. When it is gone, the costliest
 * functions' probes go out until there is enough for another window.
 */
#include "policy/budget.h"

#include <math.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "policy/costs.h"
#include "policy/estimate.h"
#include "policy/slowdown.h"

#define MS 1e6
#define SECOND 1e9

/* The remainder of the limit is for what no meter shows, such as cold caches. */
#define SPENDABLE 0.85
/* Shares of the limit. Past the first, functions are throttled until the others need the second. */
#define STEADY_MOST 0.6
#define STEADY_ALLOWED 0.4
/* One that needs less than this share, for so many cycles on end, is no longer throttled. */
#define CHEAP 0.1
#define CHEAP_CYCLES 4

#define MEMORY_NS SECOND
/* A run counts as at least this long, so that a burst at its start throttles nothing. */
#define GRACE_NS (100 * MS)
#define SHORTEST_WINDOW_NS (3 * MS)
#define DRAIN_NS (1 * MS)
#define WINDOW_COST_NS (5 * MS)
/* The first window has no credit to spend, and still needs calls enough to scale. */
#define LEAST_WINDOW_COST_NS (WINDOW_COST_NS / 2)
#define LONGEST_POLL_NS (25 * MS)
#define UNLIMITED_POLL_NS (250 * MS)
/* Past this share, the target's own time is a small difference of large numbers. */
#define MOST_KNOWN_DELAY 0.75
/*
 * A hit can cost 1.7 times as much in the target as in calibration. Past this share, that would
 * more than double the slowdown, so only a lower bound is given, for a price a little below.
 */
#define MOST_ESTIMATED_DELAY 0.2
#define LEAST_PRICE 0.85
/* A slowdown by a half is a third of the time, which the meter reads a little lower. */
#define ALARMING_DELAY 0.28
#define ALARM_AFTER_NS (300 * MS)
/* Hooks are given up once they take this share of the limit, but not for a few loads in a row. */
#define HOOKS_MOST 0.5
#define HOOKS_GRACE_NS (20 * MS)
/* Shares of the limit. Past the first, sampling pauses; with the second left over, it is given up.
 */
#define SAMPLES_MOST 0.35
#define SAMPLING_FIXED_MOST 0.4

struct account {
	struct estimate estimate;
	unsigned cheap_cycles;
};

struct budget {
	double limit;
	bool is_on, must_observe;
	uint64_t began_ns, read_ns, due_ns;
	double counted_ns, probes_ns, delay_ns;            /* in this epoch */
	double credit_ns, wanted_credit_ns;                /* the latter for the next window */
	double steady_delay_ns;                            /* of late, by the probes that stay in */
	double samples_credit_ns, sampling_fixed_delay_ns; /* the latter of late */
	struct sampling_cost sampling_cost;                /* at the last reading */
	enum sampling_state sampling;
	double hooks_ns, unmetered_ns; /* at the last reading */
	double unmetered_delay_ns;     /* in this epoch */
	double fixed_delay_ns;         /* of late, by what throttling does not end */
	double alarming_ns;            /* for how long the target has been that slow */
	bool was_all_off, gives_up_hooks;
	uint32_t costliest;
	struct slowdown slowdown;
	struct costs costs;

	struct throttling throttling;
	struct account *accounts; /* one for each of its functions */
	size_t throttled_count;
	uint64_t duty_since_ns;
	double duty_delay_ns;
	struct duty_cycle cycle;
	unsigned short random[3];
};

struct budget *budget_open(double limit, uint64_t seed)
{
	struct budget *budget = alloc_zeroed(1, sizeof(*budget));

	budget->limit = limit;
	budget->random[1] = (unsigned short)seed;
	budget->credit_ns = limit * GRACE_NS;
	budget->samples_credit_ns = SAMPLES_MOST * limit * MEMORY_NS;
	return budget;
}

void budget_spare_named(struct budget *budget)
{
	budget->costs.spares_named = true;
}

void budget_close(struct budget *budget)
{
	if (!budget)
		return;
	duty_cycle_free(&budget->cycle);
	costs_free(&budget->costs);
	free(budget->throttling.functions);
	free(budget->accounts);
	free(budget);
}

struct wishes budget_wishes(const struct budget *budget)
{
	return (struct wishes){ .throttling = budget->throttling,
				.busiest_tid = budget->slowdown.busiest_tid,
				.watched_tids = budget->cycle.watched_tids,
				.sampling = budget->sampling,
				.gives_up_hooks = budget->gives_up_hooks,
				.raises_alarm = budget->alarming_ns >= ALARM_AFTER_NS,
				.costliest = budget->costliest };
}

static double clamp(double value, double least, double most)
{
	return fmin(fmax(value, least), most);
}

static double age_ns(const struct budget *budget)
{
	return (double)(budget->read_ns - budget->began_ns);
}

static double earning(const struct budget *budget)
{
	return SPENDABLE * budget->limit;
}

static double off_left_ns(const struct budget *budget)
{
	return (budget->wanted_credit_ns - budget->credit_ns) / earning(budget);
}

static double unmetered_ns_of(const struct reading *reading)
{
	return reading->meter->unmetered_ns + reading->sampling.unmetered_ns;
}

static void watch_for_alarm(struct budget *budget, const struct meter *meter, double delay_ns,
			    double span_ns)
{
	budget->alarming_ns =
		delay_ns > ALARMING_DELAY * span_ns ? budget->alarming_ns + span_ns : 0;
	if (budget->alarming_ns >= ALARM_AFTER_NS)
		budget->costliest = costs_highest(&budget->costs, meter);
}

/* With every probe out, the traps that go on are those of hooks that children have inherited. */
static void watch_hooks(struct budget *budget, const struct reading *reading, double delay_ns,
			double fading)
{
	bool is_all_off = budget->throttling.duty == DUTY_OFF && !budget->costs.has_steady &&
			  reading->meter->is_settled;

	budget->fixed_delay_ns = budget->fixed_delay_ns * fading +
				 (is_all_off && budget->was_all_off
					  ? delay_ns
					  : slowdown_spread(&budget->slowdown,
							    reading->hooks_ns - budget->hooks_ns));
	budget->was_all_off = is_all_off;
	budget->gives_up_hooks |=
		budget->limit && !budget->costs.shared.is_spared &&
		budget->fixed_delay_ns >
			fmax(HOOKS_MOST * budget->limit * MEMORY_NS, HOOKS_GRACE_NS);
}

/* Returns its delay. --hot cannot choose without samples, so that runs up a debt instead. */
static double watch_sampling(struct budget *budget, const struct reading *reading, double span_ns,
			     double fading)
{
	struct sampling_cost now = reading->sampling, last = budget->sampling_cost;
	double delay_ns =
		slowdown_spread(&budget->slowdown, now.known_ns + now.unmetered_ns - last.known_ns -
							   last.unmetered_ns);
	double fixed_ns = slowdown_spread(&budget->slowdown, now.fixed_ns - last.fixed_ns);
	double share = SAMPLES_MOST * budget->limit;

	budget->sampling_cost = now;
	budget->sampling_fixed_delay_ns = budget->sampling_fixed_delay_ns * fading + fixed_ns;
	budget->samples_credit_ns =
		fmin(budget->samples_credit_ns + share * span_ns - (delay_ns - fixed_ns),
		     share * MEMORY_NS);
	if (!budget->limit || reading->is_choosing || budget->sampling == SAMPLING_GIVEN_UP)
		return delay_ns;
	if (budget->sampling_fixed_delay_ns > SAMPLING_FIXED_MOST * budget->limit * MEMORY_NS)
		budget->sampling = SAMPLING_GIVEN_UP;
	else
		budget->sampling = budget->samples_credit_ns < 0 ? SAMPLING_PAUSED : SAMPLING_ON;
	return delay_ns;
}

static void take_reading(struct budget *budget, const struct reading *reading)
{
	uint64_t span_ns = reading->now_ns - budget->read_ns;
	struct throttling *throttling = &budget->throttling;

	while (throttling->count < reading->meter->function_count) {
		budget->accounts =
			alloc_one_more(budget->accounts, throttling->count, sizeof(struct account));
		*ARRAY_APPEND(throttling->functions, throttling->count) = THROTTLE_NONE;
	}
	if (!budget->is_on)
		return;
	struct delay delay = slowdown_read(&budget->slowdown, reading, span_ns);
	double fading = exp(-(double)span_ns / MEMORY_NS);
	double unmetered_ns = fmin(
		slowdown_spread(&budget->slowdown, unmetered_ns_of(reading) - budget->unmetered_ns),
		(double)span_ns - delay.delay_ns);

	costs_read(&budget->costs, reading->meter, fading);
	double spared_cost_ns =
		budget->costs.spared_ns +
		(budget->costs.shared.is_spared ? reading->hooks_ns - budget->hooks_ns : 0);
	double spared_ns = spared_cost_ns ? delay.delay_ns * spared_cost_ns / delay.cost_ns : 0;
	double spent_ns = delay.delay_ns - spared_ns + unmetered_ns;

	watch_for_alarm(budget, reading->meter, budget->limit ? spared_ns : delay.delay_ns,
			(double)span_ns);
	double sampling_ns = watch_sampling(budget, reading, (double)span_ns, fading);

	watch_hooks(budget, reading, spent_ns - sampling_ns, fading);
	budget->steady_delay_ns = budget->costs.steady_ns * slowdown_scale(&budget->slowdown);
	budget->read_ns = reading->now_ns;
	budget->hooks_ns = reading->hooks_ns;
	budget->unmetered_ns = unmetered_ns_of(reading);
	budget->counted_ns += (double)span_ns;
	budget->probes_ns += delay.cost_ns;
	budget->delay_ns += delay.delay_ns;
	budget->unmetered_delay_ns += unmetered_ns;
	budget->duty_delay_ns += spent_ns;
	budget->credit_ns += earning(budget) * ((double)span_ns - spent_ns) - spent_ns;
	/* A quiet hour does not pay for a slow minute. */
	budget->credit_ns =
		fmin(budget->credit_ns, fmax(budget->limit * MEMORY_NS, budget->wanted_credit_ns));
}

static double allowance_ns(const struct budget *budget, double share)
{
	double remembered_ns = MEMORY_NS * -expm1(-age_ns(budget) / MEMORY_NS);

	return share * budget->limit * fmax(remembered_ns, GRACE_NS);
}

/*
 * Each throttled function is taken to have had its share of the window's slowdown. The shared costs
 * mostly follow the clock, and so would not grow as the target sped up.
 */
static void count_cheap_cycles(struct budget *budget, const struct meter *meter, double delayed)
{
	const struct throttling *throttling = &budget->throttling;
	double slowdown = delayed < MOST_KNOWN_DELAY ? delayed / (1 - delayed) : 100, all_ns = 0;
	double allowed = CHEAP * budget->limit / (double)budget->throttled_count;
	double shared_ns = budget->costs.shared.is_spared ? 0 : budget->costs.shared.recent_ns;

	for (size_t id = 0; id < throttling->count; id++)
		all_ns += throttling->functions[id] ? costs_of(&budget->costs, meter, id) : 0;
	for (size_t id = 0; id < throttling->count; id++) {
		double own_ns = costs_of(&budget->costs, meter, id) - shared_ns;
		bool is_cheap = throttling->functions[id] &&
				own_ns * slowdown + shared_ns * delayed < allowed * all_ns;

		budget->accounts[id].cheap_cycles =
			is_cheap ? budget->accounts[id].cheap_cycles + 1 : 0;
	}
}

static void choose_for_window(struct budget *budget, const struct meter *meter, bool needs_more)
{
	struct throttling *throttling = &budget->throttling;

	for (size_t id = 0; id < throttling->count; id++) {
		if (budget->accounts[id].cheap_cycles >= CHEAP_CYCLES)
			throttling->functions[id] = THROTTLE_NONE;
		if (!throttling->functions[id])
			budget->accounts[id].cheap_cycles = 0;
	}
	if (needs_more)
		costs_throttle(&budget->costs, meter,
			       allowance_ns(budget, STEADY_ALLOWED) /
				       slowdown_scale(&budget->slowdown),
			       throttling->functions);
	budget->throttled_count = 0;
	for (size_t id = 0; id < throttling->count; id++)
		budget->throttled_count += throttling->functions[id] != THROTTLE_NONE;
	if (needs_more)
		log_debug("%zu functions are throttled", budget->throttled_count);
	budget->must_observe = false;
	throttling->duty = DUTY_OBSERVE;
}

static bool advance(struct budget *budget, const struct meter *meter)
{
	enum duty *duty = &budget->throttling.duty;
	double on_duty_ns = (double)(budget->read_ns - budget->duty_since_ns);
	bool needs_more = (budget->throttled_count || budget->credit_ns < 0) &&
			  budget->steady_delay_ns > allowance_ns(budget, STEADY_MOST);

	if (needs_more || budget->must_observe ||
	    (*duty == DUTY_OFF && off_left_ns(budget) <= 0 && meter->is_settled)) {
		choose_for_window(budget, meter, needs_more);
	} else if (*duty == DUTY_OBSERVE && budget->throttled_count && budget->credit_ns < 0 &&
		   on_duty_ns >= SHORTEST_WINDOW_NS &&
		   budget->duty_delay_ns >= LEAST_WINDOW_COST_NS) {
		count_cheap_cycles(budget, meter, budget->duty_delay_ns / on_duty_ns);
		*duty = DUTY_DRAIN;
	} else if (*duty == DUTY_DRAIN) {
		/* Cycles differ in length, so that windows do not keep step with the target. */
		budget->wanted_credit_ns = fmax(WINDOW_COST_NS, budget->limit * GRACE_NS) * 2 *
						   erand48(budget->random) +
					   LEAST_WINDOW_COST_NS;
		*duty = DUTY_OFF;
	} else {
		return false;
	}
	return true;
}

/* Any function may turn costly at any moment, and then spends credit as fast as time passes. */
static double wait_ns(const struct budget *budget)
{
	double shortest_ns = clamp(age_ns(budget) / 4, 1 * MS, SHORTEST_WINDOW_NS);
	enum duty duty = budget->throttling.duty;

	if (!budget->limit)
		return clamp(age_ns(budget) / 2, 12 * MS, UNLIMITED_POLL_NS);
	if (duty == DUTY_DRAIN)
		return DRAIN_NS;
	return clamp(duty == DUTY_OFF ? off_left_ns(budget) : budget->credit_ns, shortest_ns,
		     LONGEST_POLL_NS);
}

uint64_t budget_deadline_ns(const struct budget *budget)
{
	return budget->is_on ? budget->due_ns : 0;
}

bool budget_wants_clocks(const struct budget *budget, uint64_t now_ns)
{
	return slowdown_wants_clocks(&budget->slowdown, now_ns);
}

bool budget_decide(struct budget *budget, const struct reading *reading)
{
	take_reading(budget, reading);
	bool has_changed =
		budget->limit && !reading->is_on_trial && advance(budget, reading->meter);

	budget->due_ns = budget->read_ns + (uint64_t)wait_ns(budget);
	return has_changed;
}

static void end_cycle(struct budget *budget, const struct reading *reading, bool goes_on)
{
	struct unobserved *parts = duty_cycle_estimate(&budget->cycle, reading, goes_on);

	for (size_t id = 0; id < budget->cycle.count; id++)
		estimate_add(&budget->accounts[id].estimate, &parts[id]);
	free(parts);
	if (!goes_on || !budget->throttled_count)
		duty_cycle_stop(&budget->cycle);
}

void budget_confirm(struct budget *budget, const struct reading *reading)
{
	take_reading(budget, reading);
	if (budget->throttling.duty == DUTY_OBSERVE) {
		costs_forget_throttled(&budget->costs, reading->meter);
		end_cycle(budget, reading, true);
	}
	if (budget->throttled_count)
		duty_cycle_mark(&budget->cycle, &budget->throttling, reading);
	budget->duty_since_ns = budget->read_ns;
	budget->duty_delay_ns = 0;
	budget->due_ns = budget->read_ns + (uint64_t)wait_ns(budget);
}

void budget_switch(struct budget *budget, const struct reading *reading, bool on)
{
	if (on == budget->is_on)
		return;
	take_reading(budget, reading);
	budget->is_on = on;
	if (!on) {
		end_cycle(budget, reading, false);
		return;
	}
	slowdown_begin(&budget->slowdown, reading);
	budget->hooks_ns = reading->hooks_ns;
	budget->sampling_cost = reading->sampling;
	budget->unmetered_ns = unmetered_ns_of(reading);
	budget->read_ns = reading->now_ns;
	budget->began_ns = budget->began_ns ? budget->began_ns : reading->now_ns;
	budget->must_observe = budget->throttled_count;
}

void budget_reset(struct budget *budget, const struct reading *reading)
{
	take_reading(budget, reading);
	struct unobserved *parts = duty_cycle_estimate(&budget->cycle, reading, false);

	budget->counted_ns = budget->probes_ns = budget->delay_ns = budget->unmetered_delay_ns = 0;
	for (size_t id = 0; id < budget->throttling.count; id++)
		estimate_reset(&budget->accounts[id].estimate,
			       id < budget->cycle.count ? &parts[id] : &(struct unobserved){ 0 },
			       reading->meter->functions[id].counted_hits);
	free(parts);
}

static void describe_estimates(struct budget *budget, const struct reading *reading,
			       const size_t *rows, struct profile *profile)
{
	struct unobserved *parts = duty_cycle_estimate(&budget->cycle, reading, false);

	for (size_t id = 0; id < budget->cycle.count; id++) {
		struct estimate estimate = budget->accounts[id].estimate;

		estimate_add(&estimate, &parts[id]);
		if (estimate.sum.time_ns <= 0 || rows[id] >= profile->function_count)
			continue;
		struct profile_function *function = &profile->functions[rows[id]];

		function->estimate =
			estimate_describe(&estimate, function->tally.calls,
					  reading->meter->functions[id].counted_hits,
					  (double)profile_function_counted_ns(profile, function));
		if (profile->function_count > 1)
			notes_add(&profile->warnings, "while a function is throttled, its time "
						      "counts in its caller's `excl`");
	}
	free(parts);
}

void budget_describe(struct budget *budget, const struct reading *reading, const size_t *rows,
		     struct profile *profile)
{
	take_reading(budget, reading);
	double share = budget->counted_ns > 0 ? budget->delay_ns / budget->counted_ns : 0;
	/* What is unmetered may not double it, unless both are next to nothing. */
	bool is_known =
		budget->counted_ns > 0 && share <= MOST_ESTIMATED_DELAY &&
		budget->unmetered_delay_ns <= fmax(budget->delay_ns, budget->counted_ns / 1000);

	profile->overhead = (struct profile_overhead){ .probes_ns = (uint64_t)budget->probes_ns,
						       .budget = budget->limit };
	profile_set_delay_share(&profile->overhead,
				is_known ? share : fmin(LEAST_PRICE * share, MOST_KNOWN_DELAY),
				is_known);
	describe_estimates(budget, reading, rows, profile);
}
