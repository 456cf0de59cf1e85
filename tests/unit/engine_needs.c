/* Which probes stay in for the functions that are not throttled, and the costs of two engines. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "code/body.h"
#include "engine/needs.h"

enum {
	JUMPER,
	CALLEE,
	LONER,
	FUNCTIONS
};

static struct body callee, loner, *callees[] = { &callee };
static struct body jumper = { .tail_callees = callees, .tail_callee_count = 1 };

static const struct probe_use uses[] = {
	{ ROLE_ENTRY, JUMPER, &jumper, NULL, 0 },  { ROLE_ENTRY, CALLEE, &callee, NULL, 0 },
	{ ROLE_RETURN, CALLEE, &callee, NULL, 0 }, { ROLE_ENTRY, LONER, &loner, NULL, 0 },
	{ ROLE_RETURN, LONER, &loner, NULL, 0 },   { ROLE_SWITCH, NO_FUNCTION, NULL, NULL, 0 },
};

#define PROBES (sizeof(uses) / sizeof(*uses))

static struct meter planned(void)
{
	struct selected selected[FUNCTIONS] = { 0 };
	struct meter meter = { 0 };

	needs_grow(&meter, PROBES, &(struct selection){ .selected = selected, .count = FUNCTIONS });
	needs_find(&meter, uses);
	return meter;
}

/* `expected` has a digit for each probe. */
static void assert_steady(enum throttle *functions, const char *expected)
{
	struct meter meter = planned();
	char steady[PROBES + 1] = "";

	needs_mark_steady(&meter, uses, &(struct throttling){ DUTY_OFF, functions, FUNCTIONS });
	for (size_t i = 0; i < PROBES; i++)
		steady[i] = meter.probes[i].is_steady ? '1' : '0';
	assert_string_equal(steady, expected);
	meter_free(&meter);
}

static void a_function_keeps_its_tail_callees_probes_and_the_common_ones(void **state)
{
	(void)state;
	assert_steady((enum throttle[]){ THROTTLE_NONE, THROTTLE_ALL, THROTTLE_ALL }, "111001");
	assert_steady((enum throttle[]){ THROTTLE_ALL, THROTTLE_NONE, THROTTLE_ALL }, "011001");
}

static void an_entry_that_only_counts_keeps_no_other_probe(void **state)
{
	(void)state;
	assert_steady((enum throttle[]){ THROTTLE_ALL, THROTTLE_ALL, THROTTLE_EXITS }, "000100");
}

static void two_meters_add_up_and_keep_their_probes_indexes_as_they_grow(void **state)
{
	struct meter_probe first_probes[] = { { .cost_ns = 1 }, { .cost_ns = 2 } };
	struct meter_probe second_probe = { .cost_ns = 30, .entered = 1 };
	struct meter_function first_function = { .hits = { 5 },
						 .probes = (uint32_t[]){ 0, 1 },
						 .probe_count = 1 };
	struct meter_function second_functions[] = {
		{ .probe_count = 0 },
		{ .hits = { 7 }, .probes = (uint32_t[]){ 0 }, .probe_count = 1 }
	};
	struct meter first = { .group_ns = { 3 },
			       .unmetered_ns = 8,
			       .is_settled = true,
			       .probes = first_probes,
			       .probe_count = 1,
			       .functions = &first_function,
			       .function_count = 1 };
	struct meter second = { .group_ns = { 30 },
				.unmetered_ns = 9,
				.probes = &second_probe,
				.probe_count = 1,
				.functions = second_functions,
				.function_count = 2 };
	const struct meter *parts[] = { &first, &second };
	struct meter whole = { 0 };

	(void)state;
	meter_join(&whole, parts, 2);
	uint32_t index = whole.functions[1].probes[0];

	first.probe_count = first_function.probe_count = 2;
	meter_join(&whole, parts, 2);
	assert_int_equal(whole.functions[1].probes[0], index);
	assert_int_equal(whole.probes[index].cost_ns, 30);
	assert_int_equal(whole.probes[whole.functions[0].probes[1]].cost_ns, 2);
	assert_int_equal(whole.functions[0].hits[0], 5);
	assert_int_equal(whole.functions[1].hits[0], 7);
	assert_int_equal(whole.group_ns[0], 33);
	assert_int_equal(whole.unmetered_ns, 9);
	assert_false(whole.is_settled);
	meter_free(&whole);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_function_keeps_its_tail_callees_probes_and_the_common_ones),
		cmocka_unit_test(an_entry_that_only_counts_keeps_no_other_probe),
		cmocka_unit_test(two_meters_add_up_and_keep_their_probes_indexes_as_they_grow),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
