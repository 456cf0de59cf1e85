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

/* The remainder of the limit is for what no hit shows, such as attaching. */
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

struct account {
	struct estimate estimate;
	unsigned cheap_cycles;
};

struct budget {
	double limit;
	bool is_on, must_observe;
	uint64_t began_ns, read_ns, due_ns;
	double counted_ns, probes_ns, delay_ns; /* in this epoch */
	double credit_ns, wanted_credit_ns;     /* the latter for the next window */
	double steady_delay_ns;                 /* of late, by the probes that stay in */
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
	return budget;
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
	return (struct wishes){ budget->throttling, budget->slowdown.busiest_tid,
				budget->cycle.watched_tids };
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

	budget->steady_delay_ns =
		costs_read(&budget->costs, reading->meter, exp(-(double)span_ns / MEMORY_NS)) *
		slowdown_scale(&budget->slowdown);
	budget->read_ns = reading->now_ns;
	budget->counted_ns += (double)span_ns;
	budget->probes_ns += delay.cost_ns;
	budget->delay_ns += delay.delay_ns;
	budget->duty_delay_ns += delay.delay_ns;
	budget->credit_ns += earning(budget) * ((double)span_ns - delay.delay_ns) - delay.delay_ns;
	/* A quiet hour does not pay for a slow minute. */
	budget->credit_ns =
		fmin(budget->credit_ns, fmax(budget->limit * MEMORY_NS, budget->wanted_credit_ns));
}

static double allowance_ns(const struct budget *budget, double share)
{
	double remembered_ns = MEMORY_NS * -expm1(-age_ns(budget) / MEMORY_NS);

	return share * budget->limit * fmax(remembered_ns, GRACE_NS);
}

/* Each throttled function is taken to have had its share of the window's slowdown. */
static void count_cheap_cycles(struct budget *budget, const struct meter *meter, double delayed)
{
	const struct throttling *throttling = &budget->throttling;
	double slowdown = delayed < MOST_KNOWN_DELAY ? delayed / (1 - delayed) : 100, all_ns = 0;
	double allowed = CHEAP * budget->limit / (double)budget->throttled_count;

	for (size_t id = 0; id < throttling->count; id++)
		all_ns += throttling->functions[id] ? costs_of(&budget->costs, meter, id) : 0;
	for (size_t id = 0; id < throttling->count; id++) {
		bool is_cheap = throttling->functions[id] &&
				costs_of(&budget->costs, meter, id) * slowdown < allowed * all_ns;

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
	bool has_changed = budget->limit && advance(budget, reading->meter);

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
	budget->read_ns = reading->now_ns;
	budget->began_ns = budget->began_ns ? budget->began_ns : reading->now_ns;
	budget->must_observe = budget->throttled_count;
}

void budget_reset(struct budget *budget, const struct reading *reading)
{
	take_reading(budget, reading);
	struct unobserved *parts = duty_cycle_estimate(&budget->cycle, reading, false);

	budget->counted_ns = budget->probes_ns = budget->delay_ns = 0;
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
						      "counts in its caller's `self`");
	}
	free(parts);
}

void budget_describe(struct budget *budget, const struct reading *reading, const size_t *rows,
		     struct profile *profile)
{
	take_reading(budget, reading);
	bool is_known =
		budget->counted_ns > 0 && budget->delay_ns < MOST_KNOWN_DELAY * budget->counted_ns;

	profile->overhead = (struct profile_overhead){
		.is_known = is_known,
		.probes_ns = (uint64_t)budget->probes_ns,
		.slowdown =
			is_known ? budget->delay_ns / (budget->counted_ns - budget->delay_ns) : 0,
		.budget = budget->limit,
	};
	describe_estimates(budget, reading, rows, profile);
}
