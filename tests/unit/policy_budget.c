/*
 * The budget, driven as a run drives it, on a simulated target with one thread. The simulation
 * knows what the budget can only estimate: every call, and the time that the probes took.
 */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/alloc.h"
#include "policy/budget.h"

#define SECOND 1e9
#define STEP_NS 250000
#define START_NS 7000000000ULL
#define HIT_NS 1000.0 /* as calibrated; a call takes two hits */
#define GROUP 3
#define INSTRUCTIONS_PER_NS 2.5

enum {
	HOT,
	COLD,
	SPARE,
	FUNCTIONS
};

#define ENTRY_OF(id) (2 * (size_t)(id))
#define EXIT_OF(id) (2 * (size_t)(id) + 1)

struct target {
	double limit;
	double rates[FUNCTIONS]; /* calls in a second of the thread's own work */
	double price;            /* of a hit, as a multiple of HIT_NS; 0 means 1 */
	double load;             /* if set, it does that share of a second's work in each second */
	double sleep;            /* if set, it sleeps for that multiple of the time of its work */
	double waking;           /* what the scheduler adds to its CPU time, as a share of time */
	uint64_t thread_life_ns; /* if set, a new thread takes over that often */
	double foreign;          /* while a probe is in, traps take that multiple of the work */
	bool foreign_is_metered;
	bool has_pmu;
	bool cold_ends_in_hot; /* by a tail call, so it needs that one's exit */
};

/* What has happened in this epoch. */
struct truth {
	double calls[FUNCTIONS], counted[FUNCTIONS], observed_ns[FUNCTIONS];
	double counting_ns, work_ns, probes_ns;
	uint64_t from_ns;
};

static struct simulation {
	struct target target;
	struct truth truth;
	struct budget *budget;
	uint64_t now_ns;
	bool is_on;
	double cpu_ns, hooks_ns, hits[FUNCTIONS], counted_hits[FUNCTIONS];
	struct sampling_cost sampling;
	bool is_choosing;
	int tid, watched_tid;
	struct thread_usage usage;
	enum duty duty;
	enum throttle throttles[FUNCTIONS];
	struct meter meter;
	struct meter_probe probes[2 * FUNCTIONS];
	struct meter_function functions[FUNCTIONS];
	uint32_t needs[FUNCTIONS][3];
	/* As last described. */
	struct profile_function rows[FUNCTIONS];
	struct profile_overhead overhead;
	size_t warnings;
} sim;

static void mark_steady_probes(void)
{
	for (size_t id = 0; id < FUNCTIONS; id++) {
		sim.functions[id].is_throttled = sim.throttles[id] == THROTTLE_ALL;
		sim.probes[ENTRY_OF(id)].is_steady = sim.throttles[id] != THROTTLE_ALL;
		sim.probes[EXIT_OF(id)].is_steady = !sim.throttles[id];
	}
	sim.probes[EXIT_OF(HOT)].is_steady |= sim.target.cold_ends_in_hot && !sim.throttles[COLD];
}

static bool is_in(size_t probe)
{
	return sim.is_on && (sim.duty != DUTY_OFF || sim.probes[probe].is_steady);
}

static void hit_probes(size_t id, double calls)
{
	bool is_observed = sim.is_on && (sim.duty == DUTY_OBSERVE || !sim.throttles[id]);

	for (size_t probe = ENTRY_OF(id); probe <= EXIT_OF(id); probe++) {
		sim.probes[probe].cost_ns += is_in(probe) * calls * HIT_NS;
		sim.meter.group_ns[GROUP] += is_in(probe) * calls * HIT_NS;
		if (is_in(probe) && calls)
			sim.meter.last_tids[GROUP] = sim.tid;
	}
	sim.hits[id] += is_in(ENTRY_OF(id)) * calls;
	sim.counted_hits[id] += is_observed * calls;
	sim.functions[id].hits[GROUP] = (uint64_t)sim.hits[id];
	sim.functions[id].counted_hits = (uint64_t)sim.counted_hits[id];
	sim.truth.calls[id] += sim.is_on * calls;
	sim.truth.counted[id] += is_observed * calls;
	sim.truth.observed_ns[id] += is_observed * STEP_NS;
}

static void step(void)
{
	const struct target *target = &sim.target;
	double probing = 0; /* for each nanosecond of work */

	for (size_t probe = 0; probe < ARRAY_SIZE(sim.probes); probe++)
		probing +=
			is_in(probe) * target->rates[probe / 2] / SECOND * HIT_NS * target->price;
	double foreign = is_in(ENTRY_OF(COLD)) * target->foreign;

	probing += foreign;
	double work_ns = STEP_NS * fmin(1 / (1 + probing + target->sleep), target->load ?: 1);
	double cpu_ns = work_ns * (1 + probing);

	for (size_t id = 0; id < FUNCTIONS; id++)
		hit_probes(id, target->rates[id] * work_ns / SECOND);
	sim.meter.ungrouped_ns += target->foreign_is_metered * foreign * work_ns;
	sim.meter.shared_ns += target->foreign_is_metered * foreign * work_ns;
	sim.meter.unmetered_ns += !target->foreign_is_metered * foreign * work_ns;
	sim.now_ns += STEP_NS;
	sim.cpu_ns += cpu_ns + target->waking * STEP_NS;
	sim.truth.counting_ns += sim.is_on * STEP_NS;
	sim.truth.work_ns += sim.is_on * work_ns;
	sim.truth.probes_ns += work_ns * probing;
	if (sim.watched_tid == sim.tid) {
		sim.usage.cpu_ns += cpu_ns;
		sim.usage.runtime_ns += cpu_ns + target->waking * STEP_NS;
		sim.usage.instructions += target->has_pmu * work_ns * INSTRUCTIONS_PER_NS;
		sim.usage.uncounted_ns += !target->has_pmu * cpu_ns;
	}
	sim.tid += target->thread_life_ns && sim.now_ns % target->thread_life_ns == 0;
	sim.usage.has_ended = sim.watched_tid && sim.watched_tid != sim.tid;
}

static const struct reading *take_reading(bool is_whole)
{
	static struct reading reading;

	reading = (struct reading){ .now_ns = sim.now_ns,
				    .meter = &sim.meter,
				    .hooks_ns = sim.hooks_ns,
				    .sampling = sim.sampling,
				    .is_choosing = sim.is_choosing };
	reading.has_clocks = is_whole || budget_wants_clocks(sim.budget, sim.now_ns);
	reading.cpu_ns = reading.has_clocks ? sim.cpu_ns : 0;
	if (is_whole)
		reading.threads[GROUP] = sim.usage;
	return &reading;
}

static void watch_thread(void)
{
	int tid = budget_wishes(sim.budget).watched_tids[GROUP];

	if (tid != sim.watched_tid)
		sim.usage = (struct thread_usage){ 0 };
	sim.watched_tid = tid;
}

static void decide(void)
{
	if (!budget_decide(sim.budget, take_reading(false)))
		return;
	struct throttling wanted = budget_wishes(sim.budget).throttling;

	sim.duty = wanted.duty;
	for (size_t id = 0; id < wanted.count; id++)
		sim.throttles[id] = wanted.functions[id];
	mark_steady_probes();
	budget_confirm(sim.budget, take_reading(true));
	watch_thread();
}

static void switch_counting(bool on)
{
	budget_switch(sim.budget, take_reading(true), on);
	watch_thread();
	sim.is_on = on;
	if (on)
		decide();
}

static void reset(void)
{
	budget_reset(sim.budget, take_reading(true));
	sim.truth = (struct truth){ .from_ns = sim.now_ns - START_NS };
}

static void describe(void)
{
	static const size_t rows[] = { HOT, COLD, SPARE };
	struct profile profile = { .functions = sim.rows,
				   .function_count = FUNCTIONS,
				   .elapsed_ns = sim.now_ns - START_NS,
				   .counted_from_ns = sim.truth.from_ns };

	profile.stopped_ns =
		profile.elapsed_ns - profile.counted_from_ns - (uint64_t)sim.truth.counting_ns;
	for (size_t id = 0; id < FUNCTIONS; id++) {
		sim.rows[id].tally.calls = (uint64_t)sim.truth.counted[id];
		sim.rows[id].estimate = (struct profile_estimate){ 0 };
	}
	budget_describe(sim.budget, take_reading(true), rows, &profile);
	sim.overhead = profile.overhead;
	sim.warnings = profile.warnings.count;
	notes_free(&profile.warnings);
}

static void run_for(double seconds)
{
	for (uint64_t end_ns = sim.now_ns + (uint64_t)(seconds * SECOND); sim.now_ns < end_ns;) {
		step();
		if (budget_deadline_ns(sim.budget) && sim.now_ns >= budget_deadline_ns(sim.budget))
			decide();
	}
	describe();
}

static void start(struct target target)
{
	budget_close(sim.budget);
	sim = (struct simulation){ .target = target, .now_ns = START_NS, .tid = 100 };
	sim.target.price = target.price ?: 1;
	sim.budget = budget_open(target.limit, 1);
	sim.meter = (struct meter){ .is_settled = true,
				    .probes = sim.probes,
				    .probe_count = ARRAY_SIZE(sim.probes),
				    .functions = sim.functions,
				    .function_count = FUNCTIONS };
	for (uint32_t id = 0; id < FUNCTIONS; id++) {
		sim.probes[ENTRY_OF(id)].entered = id;
		sim.probes[EXIT_OF(id)].entered = NO_FUNCTION;
		sim.needs[id][0] = ENTRY_OF(id);
		sim.needs[id][1] = EXIT_OF(id);
		sim.needs[id][2] = EXIT_OF(HOT);
		sim.functions[id].probes = sim.needs[id];
		sim.functions[id].probe_count = id == COLD && target.cold_ends_in_hot ? 3 : 2;
	}
	mark_steady_probes();
	switch_counting(true);
}

static double true_slowdown(void)
{
	return sim.truth.probes_ns / (sim.truth.counting_ns - sim.truth.probes_ns);
}

static void assert_between(double value, double low, double high)
{
	if (!(value >= low && value <= high))
		fail_msg("%.10g is not between %.10g and %.10g", value, low, high);
}

static void assert_near(double value, double expected, double share)
{
	assert_between(value, expected * (1 - share), expected * (1 + share));
}

static void assert_exact(size_t id)
{
	assert_true(sim.truth.counted[id] == sim.truth.calls[id]);
	assert_true(sim.rows[id].estimate.unobserved == 0);
}

static void assert_estimated(size_t id, double tolerance)
{
	const struct profile_estimate *estimate = &sim.rows[id].estimate;

	assert_true(sim.truth.counted[id] < sim.truth.calls[id] / 2);
	assert_near(estimate->calls, sim.truth.calls[id], tolerance);
	assert_between(estimate->calls, estimate->calls_low, estimate->calls_high ?: INFINITY);
	assert_between(sim.truth.calls[id], estimate->calls_low, estimate->calls_high);
	assert_between(estimate->calls_low, 2 * sim.truth.counted[id], INFINITY);
	assert_between(estimate->calls_high, 0, 2 * sim.truth.calls[id]);
}

static void assert_unknown(size_t id)
{
	const struct profile_estimate *estimate = &sim.rows[id].estimate;

	assert_between(estimate->unobserved, 0.5, 1);
	assert_true(estimate->calls == 0 && estimate->calls_high == 0);
	assert_between(estimate->calls_low, floor(sim.truth.counted[id]), sim.truth.calls[id]);
}

static void the_slowdown_stays_within_the_limit_and_uses_most_of_it(void **state)
{
	static const double limits[] = { 0.01, 0.05, 0.2 }, rates[] = { 2e5, 1e7 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(limits) * ARRAY_SIZE(rates); i++) {
		double limit = limits[i / 2];

		start((struct target){ .limit = limit, .rates[HOT] = rates[i % 2] });
		run_for(10);
		assert_between(true_slowdown(), 0.7 * limit, limit);
		assert_true(sim.overhead.is_known && sim.overhead.budget == limit);
		assert_near(sim.overhead.slowdown, true_slowdown(), 0.01);
		assert_near((double)sim.overhead.probes_ns, sim.truth.probes_ns, 0.001);
	}
}

static void a_quiet_minute_does_not_pay_for_slow_seconds(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05 });
	run_for(60);
	reset();
	sim.target.rates[HOT] = 1e7;
	run_for(10);
	assert_between(true_slowdown(), 0.035, 0.05);
}

static void without_a_limit_the_slowdown_is_only_estimated(void **state)
{
	(void)state;
	start((struct target){ .rates[HOT] = 1e5 });
	run_for(2);
	assert_exact(HOT);
	assert_near(sim.overhead.slowdown, 0.2, 0.01);
	assert_false(budget_wishes(sim.budget).raises_alarm);
}

static void the_slowdown_is_within_a_factor_of_two_or_a_lower_bound(void **state)
{
	static const double prices[] = { 0.9, 1, 1.3, 1.65 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(prices); i++) {
		for (int doublings = 0; doublings < 11; doublings++) {
			start((struct target){ .rates[HOT] = 1e4 * (1 << doublings),
					       .price = prices[i] });
			run_for(0.5);
			if (sim.overhead.is_known)
				assert_between(sim.overhead.slowdown / true_slowdown(), 0.5, 2);
			else
				assert_between(sim.overhead.slowdown_at_least, 0.2,
					       true_slowdown());
		}
	}
}

static void the_alarm_names_the_costliest_function_within_a_second(void **state)
{
	(void)state;
	start((struct target){ .rates = { [HOT] = 10, [SPARE] = 1e4 } });
	run_for(30);
	assert_false(budget_wishes(sim.budget).raises_alarm);
	sim.target.rates[HOT] = 2.6e5;
	run_for(1);
	assert_true(budget_wishes(sim.budget).raises_alarm);
	assert_int_equal(budget_wishes(sim.budget).costliest, HOT);
}

static void traps_in_other_processes_throttle_even_a_cold_function(void **state)
{
	(void)state;
	for (int is_metered = 0; is_metered <= 1; is_metered++) {
		start((struct target){ .limit = 0.02,
				       .rates[COLD] = 10,
				       .foreign = 4,
				       .foreign_is_metered = is_metered });
		run_for(20);
		assert_between(true_slowdown(), 0.01, 0.02);
		assert_int_equal(sim.overhead.is_known, is_metered);
		assert_false(budget_wishes(sim.budget).gives_up_hooks);
	}
}

static void hooks_are_given_up_only_if_they_go_on_costing_much(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.02 });
	sim.hooks_ns += 15e6;
	run_for(5);
	assert_false(budget_wishes(sim.budget).gives_up_hooks);
	for (int i = 0; i < 10; i++) {
		sim.hooks_ns += 3e6;
		run_for(0.05);
	}
	assert_true(budget_wishes(sim.budget).gives_up_hooks);
}

/* Returns the share of ten seconds that it cost. The shares are its cost while on, and paused. */
static double sample_at(double on, double paused)
{
	double before_ns = sim.sampling.known_ns;

	for (int i = 0; i < 1000; i++) {
		enum sampling_state sampling = budget_wishes(sim.budget).sampling;

		if (sampling != SAMPLING_GIVEN_UP) {
			sim.sampling.known_ns += 1e7 * (sampling == SAMPLING_ON ? on : paused);
			sim.sampling.fixed_ns += 1e7 * paused;
		}
		run_for(0.01);
	}
	return (sim.sampling.known_ns - before_ns) / 1e10;
}

static void sampling_is_paused_or_given_up_unless_hot_is_choosing(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05 });
	assert_between(sample_at(0.008, 0), 0.0079, 0.0081);
	assert_between(sample_at(0.2, 0), 0.015, 0.02);
	sim.is_choosing = true;
	sample_at(0.2, 0.1);
	assert_int_not_equal(budget_wishes(sim.budget).sampling, SAMPLING_GIVEN_UP);
	sim.is_choosing = false;
	assert_between(sample_at(0.2, 0.1), 0, 0.001);
	assert_int_equal(budget_wishes(sim.budget).sampling, SAMPLING_GIVEN_UP);
}

static void a_named_function_can_be_outside_the_limit(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05,
			       .rates = { [HOT] = 1e6, [COLD] = 1e3, [SPARE] = 1e6 } });
	budget_spare_named(sim.budget);
	sim.functions[HOT].is_named = true;
	run_for(20);
	assert_exact(HOT);
	assert_exact(COLD);
	assert_between(2 * HIT_NS * sim.truth.counted[SPARE] / sim.truth.counting_ns, 0.025, 0.05);
}

static void a_late_decision_is_paid_for_afterwards(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 1e7 });
	for (int i = 0; i < 0.5 * SECOND / STEP_NS; i++)
		step();
	run_for(15);
	assert_between(true_slowdown(), 0.03, 0.05);
}

static void nothing_is_throttled_within_the_limit(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 2e4 });
	run_for(10);
	assert_exact(HOT);
	assert_near(sim.overhead.slowdown, 0.04, 0.01);
	assert_int_equal(sim.warnings, 0);
}

static void a_cold_function_is_never_throttled(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates = { [HOT] = 1e6, [COLD] = 2000 } });
	run_for(10);
	assert_exact(COLD);
	assert_exact(SPARE);
	assert_between(true_slowdown(), 0, 0.05);
	assert_between(sim.rows[HOT].estimate.unobserved, 0.9, 1);
	assert_near(1 - sim.rows[HOT].estimate.unobserved,
		    sim.truth.observed_ns[HOT] / sim.truth.counting_ns, 0.001);
	assert_int_equal(sim.warnings, 1);
}

static void a_function_that_cools_comes_back_while_another_is_throttled(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 1e5 });
	run_for(3);
	assert_int_equal(sim.throttles[HOT], THROTTLE_ALL);
	sim.target.rates[HOT] = 100;
	sim.target.rates[SPARE] = 1e5;
	run_for(3);
	reset();
	run_for(5);
	assert_exact(HOT);
	assert_estimated(SPARE, 0.02);
	assert_between(true_slowdown(), 0, 0.05);
}

static void a_rare_tail_caller_keeps_its_entry_and_its_estimate_is_a_count(void **state)
{
	(void)state;
	start((struct target){
		.limit = 0.05, .rates = { [HOT] = 1e6, [COLD] = 500 }, .cold_ends_in_hot = true });
	run_for(10);
	assert_int_equal(sim.throttles[COLD], THROTTLE_EXITS);
	assert_estimated(COLD, 0.001);
	assert_between(true_slowdown(), 0, 0.05);
}

/* The probes take 95% of a window, and a wrong price changes nothing. */
static void instructions_give_the_calls_within_1_percent(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 1e7, .price = 1.5, .has_pmu = true });
	run_for(10);
	assert_estimated(HOT, 0.01);
}

/* The probes take 29% of a window. */
static void cpu_time_gives_the_calls_within_1_percent(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 2e5 });
	run_for(10);
	assert_estimated(HOT, 0.01);
}

static void a_price_that_is_wrong_by_a_quarter_moves_the_estimate_by_under_10_percent(void **state)
{
	static const double prices[] = { 0.75, 1.25 };

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(prices); i++) {
		start((struct target){ .limit = 0.05, .rates[HOT] = 1.9e5, .price = prices[i] });
		run_for(10);
		assert_estimated(HOT, 0.1);
	}
}

/* The probes take two thirds of its CPU time, but only a fifth of a window. */
static void a_thread_with_a_timetable_is_scaled_by_time(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 1e6, .load = 0.1 });
	run_for(10);
	assert_estimated(HOT, 0.01);
}

/* The first cycle is much of a short run, and no earlier window tells who the callers are. */
static void the_cost_of_waking_up_is_not_taken_for_other_threads(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.01, .rates[HOT] = 5e6, .load = 0.01, .waking = 0.02 });
	run_for(3);
	assert_near(sim.rows[HOT].estimate.calls, sim.truth.calls[HOT], 0.01);
}

/* A window ends when its time is spent, so it may well end with a batch of calls each time. */
static void the_bounds_allow_for_windows_that_are_all_a_little_busier(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 1e6, .load = 0.1 });
	for (int step = 0; step < 10 * SECOND / STEP_NS; step++) {
		sim.target.load = sim.duty == DUTY_OBSERVE ? 0.105 : 0.1;
		run_for(STEP_NS / SECOND);
	}
	assert_estimated(HOT, 0.06);
}

/* The probes take 37% of a window. */
static void without_a_pmu_a_swamped_thread_has_no_estimate(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 3e5 });
	run_for(10);
	assert_unknown(HOT);
}

/* It is five times as fast without probes. */
static void a_swamped_thread_that_sleeps_after_its_work_is_not_scaled_by_time(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 1e7, .sleep = 4 });
	run_for(10);
	assert_unknown(HOT);
}

static void short_lived_threads_have_no_estimate(void **state)
{
	(void)state;
	start((struct target){
		.limit = 0.05, .rates[HOT] = 1e6, .has_pmu = true, .thread_life_ns = 50000000 });
	run_for(10);
	assert_unknown(HOT);
}

static void a_rate_that_swings_between_windows_has_no_estimate(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .has_pmu = true });
	for (int i = 0; i < 3; i++) {
		sim.target.rates[HOT] = i % 2 ? 1e7 : 2e5;
		run_for(0.4);
	}
	assert_true(sim.rows[HOT].estimate.calls == 0);
	assert_between(sim.truth.calls[HOT], sim.rows[HOT].estimate.calls_low,
		       sim.rows[HOT].estimate.calls_high);
}

static void a_reset_within_a_cycle_leaves_nothing_of_the_epoch_before(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 2e5 });
	run_for(5);
	while (sim.duty != DUTY_DRAIN)
		run_for(0.001);
	run_for(0.05);
	assert_int_equal(sim.duty, DUTY_OFF);
	reset();
	describe();
	assert_exact(HOT);
	assert_int_equal(sim.overhead.probes_ns, 0);
	run_for(2);
	assert_estimated(HOT, 0.01);
	assert_near(sim.overhead.slowdown, true_slowdown(), 0.01);
}

static void the_time_while_counting_is_stopped_is_in_no_estimate(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 2e5 });
	run_for(3);
	assert_int_equal(sim.duty, DUTY_OFF);
	switch_counting(false);
	run_for(5);
	switch_counting(true);
	assert_int_equal(sim.duty, DUTY_OBSERVE);
	run_for(3);
	assert_estimated(HOT, 0.01);
	assert_near(sim.overhead.slowdown, true_slowdown(), 0.01);
}

/* As with one that --hot chooses. */
static void a_function_that_starts_later_is_observed_for_a_share_of_its_own_time(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05 });
	run_for(5);
	sim.rows[HOT].counted_from_ns = sim.now_ns - START_NS;
	sim.truth.observed_ns[HOT] = 0;
	sim.target.rates[HOT] = 2e5;
	run_for(5);
	assert_near(1 - sim.rows[HOT].estimate.unobserved,
		    sim.truth.observed_ns[HOT] / (5 * SECOND), 0.001);
}

static void the_first_window_holds_enough_calls_though_the_budget_is_spent(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.01, .rates[HOT] = 2e4 });
	while (!sim.throttles[HOT])
		run_for(0.001);
	double before = sim.truth.counted[HOT];

	while (sim.duty == DUTY_OBSERVE)
		run_for(0.001);
	assert_between(sim.truth.counted[HOT] - before, 1000, 2000);
}

static void no_window_begins_until_the_last_probes_are_gone(void **state)
{
	(void)state;
	start((struct target){ .limit = 0.05, .rates[HOT] = 2e5 });
	sim.meter.is_settled = false;
	run_for(1);
	reset();
	run_for(3);
	assert_true(sim.truth.counted[HOT] == 0);
	sim.meter.is_settled = true;
	run_for(0.03);
	assert_true(sim.truth.counted[HOT] > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_slowdown_stays_within_the_limit_and_uses_most_of_it),
		cmocka_unit_test(a_quiet_minute_does_not_pay_for_slow_seconds),
		cmocka_unit_test(without_a_limit_the_slowdown_is_only_estimated),
		cmocka_unit_test(the_slowdown_is_within_a_factor_of_two_or_a_lower_bound),
		cmocka_unit_test(the_alarm_names_the_costliest_function_within_a_second),
		cmocka_unit_test(traps_in_other_processes_throttle_even_a_cold_function),
		cmocka_unit_test(hooks_are_given_up_only_if_they_go_on_costing_much),
		cmocka_unit_test(sampling_is_paused_or_given_up_unless_hot_is_choosing),
		cmocka_unit_test(a_named_function_can_be_outside_the_limit),
		cmocka_unit_test(a_late_decision_is_paid_for_afterwards),
		cmocka_unit_test(nothing_is_throttled_within_the_limit),
		cmocka_unit_test(a_cold_function_is_never_throttled),
		cmocka_unit_test(a_function_that_cools_comes_back_while_another_is_throttled),
		cmocka_unit_test(a_rare_tail_caller_keeps_its_entry_and_its_estimate_is_a_count),
		cmocka_unit_test(instructions_give_the_calls_within_1_percent),
		cmocka_unit_test(cpu_time_gives_the_calls_within_1_percent),
		cmocka_unit_test(
			a_price_that_is_wrong_by_a_quarter_moves_the_estimate_by_under_10_percent),
		cmocka_unit_test(a_thread_with_a_timetable_is_scaled_by_time),
		cmocka_unit_test(the_cost_of_waking_up_is_not_taken_for_other_threads),
		cmocka_unit_test(the_bounds_allow_for_windows_that_are_all_a_little_busier),
		cmocka_unit_test(without_a_pmu_a_swamped_thread_has_no_estimate),
		cmocka_unit_test(a_swamped_thread_that_sleeps_after_its_work_is_not_scaled_by_time),
		cmocka_unit_test(short_lived_threads_have_no_estimate),
		cmocka_unit_test(a_rate_that_swings_between_windows_has_no_estimate),
		cmocka_unit_test(a_reset_within_a_cycle_leaves_nothing_of_the_epoch_before),
		cmocka_unit_test(the_time_while_counting_is_stopped_is_in_no_estimate),
		cmocka_unit_test(
			a_function_that_starts_later_is_observed_for_a_share_of_its_own_time),
		cmocka_unit_test(the_first_window_holds_enough_calls_though_the_budget_is_spent),
		cmocka_unit_test(no_window_begins_until_the_last_probes_are_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
