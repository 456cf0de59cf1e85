/* --hot, driven as a run drives it, on a simulated program whose samples and calls are known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "core/alloc.h"
#include "core/system.h"
#include "policy/hot.h"

#define START_NS (7 * NS_PER_SECOND)
#define FREQUENCY_HZ 1000
#define MAX_IDS 64

enum {
	START,
	MAIN,
	HEAVY,
	KERNEL,
	BATCH,
	TINY,
	LIGHT,
	RARE,
	FRAMES
};

/* Each has one caller. Its probes would take `cost` of the time. */
static const struct frame {
	const char *name;
	uint32_t parent;
	double share, cost;
} frames[FRAMES] = {
	[START] = { "_start", NO_PARENT, 0, 0 },  [MAIN] = { "main", START, 0, 0 },
	[HEAVY] = { "heavy", MAIN, 0.05, 0.01 },  [KERNEL] = { "[kernel]", HEAVY, 0.3, 0 },
	[BATCH] = { "batch", MAIN, 0.005, 0.02 }, [TINY] = { "tiny", BATCH, 0.5, 0.9 },
	[LIGHT] = { "light", MAIN, 0.14, 0.1 },   [RARE] = { "rare", MAIN, 0.005, 0 },
};

static struct simulation {
	struct hot *hot;
	uint64_t now_ns, reset_at_ns;
	double load; /* the share of the time in which the program runs */
	size_t refused;
	struct selected {
		size_t frame;
		uint64_t chosen_at_ns; /* since the start; 0 for a named one */
		bool is_dropped;
		uint32_t probe;
	} selected[MAX_IDS];
	struct meter meter;
	struct meter_probe probes[FRAMES];
	struct meter_function functions[MAX_IDS];
	struct profile profile;
} sim;

static void take_samples(struct profile_sampling *sampling)
{
	struct profile_tree *tree = &sampling->tree;
	double samples =
		(double)(sim.now_ns - sim.reset_at_ns) / NS_PER_SECOND * FREQUENCY_HZ * sim.load;

	sampling->frequency_hz = FREQUENCY_HZ;
	for (uint32_t i = 0; i < FRAMES; i++) {
		uint64_t *value = alloc_zeroed(1, sizeof(*value));

		*value = (uint64_t)(samples * frames[i].share + 0.5);
		*ARRAY_APPEND(tree->frames, tree->frame_count) =
			(struct profile_frame){ .name = alloc_string(frames[i].name),
						.module = alloc_string("prog"),
						.vaddr = i };
		*ARRAY_APPEND(tree->paths, tree->path_count) =
			(struct profile_path){ frames[i].parent, i, 0, value };
	}
}

static uint32_t select_frame(size_t frame, uint64_t chosen_at_ns)
{
	uint32_t id = (uint32_t)sim.meter.function_count++;

	assert_in_range(id, 0, MAX_IDS - 1);
	sim.selected[id] = (struct selected){ frame, chosen_at_ns, false, (uint32_t)frame };
	sim.functions[id].probes = &sim.selected[id].probe;
	sim.functions[id].probe_count = 1;
	return id;
}

static void begin_trial(void)
{
	bool has_named = sim.meter.function_count && !sim.selected[0].chosen_at_ns;

	for (size_t id = has_named; id < sim.meter.function_count; id++)
		sim.selected[id].is_dropped = true;
	for (const struct profile_frame *frame; (frame = hot_next(sim.hot));) {
		if (frame->vaddr == START || frame->vaddr == KERNEL) {
			hot_answer(sim.hot, NO_FUNCTION, false);
		} else if (has_named && frame->vaddr == sim.selected[0].frame) {
			hot_answer(sim.hot, 0, true);
		} else {
			uint32_t id = select_frame(frame->vaddr, sim.now_ns - START_NS);

			hot_answer(sim.hot, id, false);
			sim.selected[id].is_dropped = frame->vaddr == sim.refused;
			if (sim.selected[id].is_dropped)
				hot_refuse(sim.hot, id, "it has no exit");
		}
	}
	hot_begin_trial(sim.hot, sim.now_ns, &sim.meter);
}

static void run_for_ms(int milliseconds)
{
	for (int i = 0; i < milliseconds; i++) {
		struct profile sampled = { 0 };

		sim.now_ns += NS_PER_MS;
		for (size_t id = 0; id < sim.meter.function_count; id++) {
			size_t frame = sim.selected[id].frame;

			if (!sim.selected[id].is_dropped)
				sim.probes[frame].cost_ns +=
					frames[frame].cost * sim.load * NS_PER_MS;
		}
		if (!hot_deadline_ns(sim.hot) || sim.now_ns < hot_deadline_ns(sim.hot))
			continue;
		take_samples(&sampled.sampling);
		if (hot_judge(sim.hot, sim.now_ns, &sampled.sampling, &sim.meter))
			begin_trial();
		profile_free(&sampled);
	}
}

static void start(size_t wanted, double limit)
{
	hot_close(sim.hot);
	profile_free(&sim.profile);
	sim = (struct simulation){ .hot = hot_open(wanted, limit, START_NS),
				   .now_ns = START_NS,
				   .reset_at_ns = START_NS,
				   .load = 1,
				   .refused = FRAMES };
	sim.meter = (struct meter){ .probes = sim.probes,
				    .probe_count = FRAMES,
				    .functions = sim.functions };
}

/* Makes the final profile. Each function has a call in progress, or else has had none. */
static void describe(bool were_called)
{
	struct profile *profile = &sim.profile;
	size_t rows[MAX_IDS];

	profile_free(profile);
	*profile = (struct profile){ .final = true, .counted_from_ns = sim.reset_at_ns - START_NS };
	take_samples(&profile->sampling);
	for (size_t id = 0; id < sim.meter.function_count; id++) {
		const struct selected *selected = &sim.selected[id];

		rows[id] = selected->is_dropped ? SIZE_MAX : profile->function_count;
		if (!selected->is_dropped)
			*ARRAY_APPEND(profile->functions, profile->function_count) =
				(struct profile_function){
					.name = alloc_string(frames[selected->frame].name),
					.tally = { .calls = were_called, .open = were_called },
					.counted_from_ns = selected->chosen_at_ns,
				};
	}
	hot_describe(sim.hot, rows, profile);
}

/* `expected` has a bit for each frame. */
static void assert_measured(unsigned expected)
{
	unsigned measured = 0;

	for (size_t id = 0; id < sim.meter.function_count; id++)
		measured |= sim.selected[id].is_dropped ? 0 : 1U << sim.selected[id].frame;
	assert_int_equal(measured, expected);
}

static void assert_skipped(size_t index, size_t frame, const char *reason)
{
	assert_true(index < sim.profile.skipped_count);
	assert_string_equal(sim.profile.skipped[index].name, frames[frame].name);
	assert_non_null(strstr(sim.profile.skipped[index].reason, reason));
}

static bool warns(const char *words)
{
	for (size_t i = 0; i < sim.profile.warnings.count; i++) {
		if (strstr(sim.profile.warnings.lines[i], words))
			return true;
	}
	return false;
}

static void a_costly_function_is_left_out_and_its_caller_is_chosen(void **state)
{
	(void)state;
	start(2, 0.2);
	run_for_ms(400);
	assert_int_equal(hot_deadline_ns(sim.hot), 0);
	assert_measured(1 << BATCH | 1 << HEAVY);
	describe(true);
	assert_int_equal(sim.profile.skipped_count, 1);
	assert_skipped(0, TINY, "too often for a slowdown well under 20%");
	assert_true(warns("trial probes took at least 9 ms"));
}

/* `light` passes the first look, which asks for clear evidence, and fails the whole trial. */
static void the_limit_is_for_all_the_chosen_functions_together(void **state)
{
	(void)state;
	start(3, 0.34);
	run_for_ms(600);
	assert_measured(1 << BATCH | 1 << HEAVY | 1 << LIGHT);

	start(3, 0.26);
	run_for_ms(600);
	assert_measured(1 << BATCH | 1 << HEAVY | 1 << MAIN);
}

static void under_a_budget_none_is_left_out_but_those_with_under_1_percent(void **state)
{
	(void)state;
	start(10, 0);
	run_for_ms(400);
	assert_measured(1 << TINY | 1 << HEAVY | 1 << LIGHT);
	describe(true);
	assert_int_equal(sim.profile.skipped_count, 0);
	assert_int_equal(sim.profile.warnings.count, 0);
}

static void a_named_function_stays_whatever_it_costs_and_takes_a_place(void **state)
{
	(void)state;
	start(2, 0.2);
	select_frame(TINY, 0);
	run_for_ms(400);
	assert_measured(1 << TINY | 1 << HEAVY);
	describe(true);
	assert_int_equal(sim.profile.warnings.count, 0);
}

static void a_refused_function_gives_its_place_to_its_caller(void **state)
{
	(void)state;
	start(1, 0.2);
	sim.refused = TINY;
	run_for_ms(400);
	assert_measured(1 << BATCH);
	describe(true);
	assert_skipped(0, TINY, "it has no exit");
}

static void the_choice_waits_for_200_samples_or_for_20_after_a_second(void **state)
{
	(void)state;
	start(1, 0);
	run_for_ms(190);
	describe(true);
	assert_true(warns("before --hot had enough samples"));
	run_for_ms(60);
	assert_measured(1 << TINY);

	start(1, 0);
	sim.load = 0.05;
	run_for_ms(990);
	assert_measured(0);
	run_for_ms(10);
	assert_measured(1 << TINY);
}

static void a_reset_begins_a_trial_anew_and_uses_none_up(void **state)
{
	(void)state;
	start(2, 0.2);
	while (!sim.meter.function_count)
		run_for_ms(1);
	/* Each look finds fewer samples than the last. */
	for (uint64_t ms = 150; ms > 0; ms -= 10) {
		sim.reset_at_ns = sim.now_ns + 10 * NS_PER_MS - ms * NS_PER_MS;
		run_for_ms(10);
		assert_measured(1 << TINY | 1 << HEAVY);
	}
	run_for_ms(200);
	assert_measured(1 << BATCH | 1 << HEAVY);
}

static void a_failed_trial_casts_doubt_on_a_named_functions_self_until_a_reset(void **state)
{
	(void)state;
	start(2, 0.2);
	run_for_ms(400);
	describe(true);
	assert_false(warns("`excl`"));

	start(2, 0.2);
	select_frame(MAIN, 0);
	run_for_ms(400);
	describe(true);
	assert_true(warns("`excl`"));
	sim.reset_at_ns = sim.now_ns;
	describe(true);
	assert_false(warns("`excl`"));
}

static void a_function_without_calls_was_already_running_if_it_has_later_samples(void **state)
{
	(void)state;
	start(1, 0);
	run_for_ms(250);
	describe(false);
	assert_skipped(0, TINY, "not called again once it was probed");
	run_for_ms(1000);
	describe(false);
	assert_skipped(0, TINY, "already running");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_costly_function_is_left_out_and_its_caller_is_chosen),
		cmocka_unit_test(the_limit_is_for_all_the_chosen_functions_together),
		cmocka_unit_test(under_a_budget_none_is_left_out_but_those_with_under_1_percent),
		cmocka_unit_test(a_named_function_stays_whatever_it_costs_and_takes_a_place),
		cmocka_unit_test(a_refused_function_gives_its_place_to_its_caller),
		cmocka_unit_test(the_choice_waits_for_200_samples_or_for_20_after_a_second),
		cmocka_unit_test(a_reset_begins_a_trial_anew_and_uses_none_up),
		cmocka_unit_test(
			a_failed_trial_casts_doubt_on_a_named_functions_self_until_a_reset),
		cmocka_unit_test(
			a_function_without_calls_was_already_running_if_it_has_later_samples),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
