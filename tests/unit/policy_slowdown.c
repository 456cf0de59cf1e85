/* The time that a target loses to its probes, by how its threads share them and the CPUs. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/system.h"
#include "policy/slowdown.h"

#define SPAN_NS (100 * NS_PER_MS)

/* All are shares of the elapsed time. */
struct load {
	double cpus, run_queue; /* the latter for each thread */
	double probes[METER_GROUPS];
	bool thread_ends; /* in the third span, and so nobody knows its waits */
};

/* Of the fourth span. The first finds the busiest thread, and the second how long it waits. */
static void assert_delayed(struct load load, double expected)
{
	struct meter meter = { 0 };
	struct reading reading = { .now_ns = NS_PER_SECOND, .meter = &meter, .has_clocks = true };
	struct slowdown slowdown = { 0 };
	struct delay delay = { 0 };

	slowdown_begin(&slowdown, &reading);
	for (int span = 0; span < 4; span++) {
		for (int group = 0; group < METER_GROUPS; group++) {
			meter.group_ns[group] += load.probes[group] * SPAN_NS;
			meter.last_tids[group] = load.probes[group] ? 100 + group : 0;
		}
		reading.now_ns += SPAN_NS;
		reading.cpu_ns += load.cpus * SPAN_NS;
		reading.run_queue_ns = !span || (load.thread_ends && span >= 2)
					       ? -1
					       : span * load.run_queue * SPAN_NS;
		delay = slowdown_read(&slowdown, &reading, SPAN_NS);
	}
	if (!(fabs(delay.delay_ns / SPAN_NS - expected) < 1e-6))
		fail_msg("it lost %g of the time, not %g", delay.delay_ns / SPAN_NS, expected);
}

static void threads_side_by_side_share_the_cost(void **state)
{
	(void)state;
	assert_delayed((struct load){ 4, 0, { 0.1, 0.1, 0.1, 0.1 }, false }, 0.1);
}

static void a_thread_that_takes_most_hits_sets_the_delay(void **state)
{
	(void)state;
	assert_delayed((struct load){ 4, 0, { 0.01, 0.3, 0.01, 0.01 }, false }, 0.3);
}

static void a_mostly_idle_target_loses_no_more_than_the_cost(void **state)
{
	(void)state;
	assert_delayed((struct load){ 0.1, 0, { 0.02, 0.03 }, false }, 0.05);
}

static void a_thread_that_has_a_cpu_half_the_time_loses_twice_the_cost(void **state)
{
	(void)state;
	assert_delayed((struct load){ 0.5, 0.5, { 0.1 }, false }, 0.2);
}

static void a_thread_that_has_ended_is_not_taken_to_wait_no_more(void **state)
{
	(void)state;
	assert_delayed((struct load){ 0.5, 0.5, { 0.1 }, true }, 0.2);
}

static void no_target_loses_more_than_all_of_the_time(void **state)
{
	(void)state;
	assert_delayed((struct load){ 1, 0, { 1.5 }, false }, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_side_by_side_share_the_cost),
		cmocka_unit_test(a_thread_that_takes_most_hits_sets_the_delay),
		cmocka_unit_test(a_mostly_idle_target_loses_no_more_than_the_cost),
		cmocka_unit_test(a_thread_that_has_a_cpu_half_the_time_loses_twice_the_cost),
		cmocka_unit_test(a_thread_that_has_ended_is_not_taken_to_wait_no_more),
		cmocka_unit_test(no_target_loses_more_than_all_of_the_time),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
