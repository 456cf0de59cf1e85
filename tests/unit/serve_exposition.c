#include <math.h>

#include "keyed.h"
#include "serve/prometheus/exposition.h"

#define FOO "{function=\"foo\",module=\"/opt/prog\""

/* Frees the profile. */
static char *expose(struct profile *profile)
{
	struct series_set set = { 0 };
	struct text_buffer response;

	series_update(&set, profile);
	exposition_write(text_buffer_open(&response), profile, &set);
	series_free(&set);
	profile_free(profile);
	return text_buffer_close(&response);
}

static void times_are_in_seconds_and_named_events_have_their_own_metric(void **state)
{
	struct profile profile = make_profile("page-faults,tsc");

	(void)state;
	ADD_CALL(&profile, &add_function(&profile, "foo")->tally, 2000000001, 1500, 7, 3, 9);

	char *response = expose(&profile);

	assert_holds(response, "\npmbpf_calls_total" FOO "} 1\n");
	assert_holds(response, "\npmbpf_wall_seconds_total" FOO "} 2.000000001\n");
	assert_holds(response, "\npmbpf_self_cpu_seconds_total" FOO "} 0.000001500\n");
	assert_holds(response, "\npmbpf_off_cpu_seconds_total" FOO "} 0.000000007\n");
	assert_holds(response, "\npmbpf_page_faults_total" FOO "} 3\n");
	assert_holds(response, "\npmbpf_tsc_ticks_total" FOO "} 9\n");
	free(response);
}

static void any_other_event_is_a_label_of_one_metric(void **state)
{
	struct profile profile = make_profile("cycles:k,cycles,r01c2");

	(void)state;
	ADD_CALL(&profile, &add_function(&profile, "foo")->tally, 0, 0, 0, 5, 6, 7);

	char *response = expose(&profile);

	assert_holds(response, "\npmbpf_events_total" FOO ",event=\"cycles:k\"} 5\n"
			       "pmbpf_events_total" FOO ",event=\"r01c2\"} 7\n");
	assert_holds(response, "\npmbpf_cycles_total" FOO "} 6\n");
	assert_int_equal(count_matches(response, "# TYPE pmbpf_events_total "), 1);
	free(response);
}

static void an_unmeasured_event_has_a_reason_and_no_figure(void **state)
{
	struct profile profile = make_profile("-cycles");

	(void)state;
	ADD_CALL(&profile, &add_function(&profile, "foo")->tally, 10);

	char *response = expose(&profile);

	assert_lacks(response, "cycles_total");
	assert_lacks(response, "pmbpf_slowdown");
	assert_holds(response,
		     "pmbpf_unmeasured_event_info{event=\"cycles\",reason=\"" NO_PMU "\"} 1");
	free(response);
}

static void namesakes_add_up_but_a_region_stays_apart(void **state)
{
	static const char *const names[] = { "foo", "a\xff", "foo", "a\\xff", "foo" };
	struct profile profile = make_profile("");

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		ADD_CALL(&profile, &add_function(&profile, names[i])->tally, 100);
	profile.functions[4].is_region = true;

	char *response = expose(&profile);

	assert_int_equal(count_matches(response, "\npmbpf_calls_total{"), 3);
	assert_holds(response, "pmbpf_calls_total" FOO "} 2\n");
	assert_holds(response, "pmbpf_call_duration_seconds_count" FOO "} 2\n");
	assert_holds(response, "pmbpf_calls_total" FOO ",kind=\"region\"} 1\n");
	assert_holds(response, "pmbpf_calls_total{function=\"a\\\\xff\",module=\"/opt/prog\"} 2\n");
	free(response);
}

static void every_call_is_on_its_true_side_of_every_bound(void **state)
{
	struct profile profile = make_profile("");
	struct tally *tally = &add_function(&profile, "foo")->tally;
	uint64_t wall_ns[3 * 40];
	size_t bounds = 0;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(wall_ns); i++) {
		wall_ns[i] = (1ULL << (i / 3)) + i % 3 - 1;
		ADD_CALL(&profile, tally, wall_ns[i]);
	}

	char *response = expose(&profile), *end;

	for (char *at = response; (at = strstr(at, ",le=\"")); at = end, bounds++) {
		double bound_ns = round(strtod(at + strlen(",le=\""), &end) * 1e9);
		size_t within = 0;

		for (size_t i = 0; i < ARRAY_SIZE(wall_ns); i++)
			within += (double)wall_ns[i] <= bound_ns;
		assert_int_equal(strtoul(end + strlen("\"}"), NULL, 10), within);
	}
	assert_int_equal(bounds, 31);
	free(response);
}

static void an_estimate_stays_apart_from_the_exact_count(void **state)
{
	struct profile profile = make_profile("");

	(void)state;
	ADD_CALL(&profile, &add_function(&profile, "foo")->tally, 10);
	profile.functions[0].estimate = (struct profile_estimate){ .unobserved = 0.75, .calls = 4 };
	add_function(&profile, "unknown")->estimate.unobserved = 1;
	profile.overhead = (struct profile_overhead){ true, 1500000000, 0.04, 0, 0.05 };

	char *response = expose(&profile);

	assert_holds(response, "pmbpf_calls_total" FOO "} 1\n");
	assert_holds(response, "pmbpf_observed_ratio" FOO "} 0.25\n");
	assert_holds(response, "pmbpf_estimated_calls" FOO "} 4\n");
	assert_lacks(response, "pmbpf_estimated_calls{function=\"unknown\"");
	assert_holds(response, "\npmbpf_overhead_seconds_total 1.5\n");
	assert_holds(response, "\npmbpf_slowdown_ratio 0.04\n");
	assert_holds(response, "\npmbpf_slowdown_budget_ratio 0.05\n");
	free(response);
}

static void a_counter_falls_only_at_a_reset(void **state)
{
	struct profile profile = make_profile("");
	struct series_set set = { 0 };

	(void)state;
	add_function(&profile, "foo")->tally.unwound = 9;
	series_update(&set, &profile);
	profile.functions[0].tally.unwound = 8;
	add_function(&profile, "bar")->tally.unwound = 1;
	series_update(&set, &profile);
	assert_int_equal(set.items[0].values[VALUE_UNWOUND], 1);
	assert_int_equal(set.items[1].values[VALUE_UNWOUND], 9);
	profile.resets++;
	series_update(&set, &profile);
	assert_int_equal(set.items[1].values[VALUE_UNWOUND], 8);
	series_free(&set);
	profile_free(&profile);
}

static uint64_t sum_of(const char *response, const char *start)
{
	uint64_t sum = 0;

	for (const char *at = response; (at = strstr(at, start)); at++)
		sum += strtoul(strstr(at, "} ") + 1, NULL, 10);
	return sum;
}

static void keys_are_labels_whose_series_add_up_to_the_function(void **state)
{
	struct profile profile = keyed_profile("str(arg0)");

	(void)state;
	add_keyed(&profile, "a\"\n", 3, 10);
	add_keyed(&profile, "", 2, 10);
	notes_add(&profile.functions->conditions, "arg1 > 0");
	profile.functions->filtered = 8;
	add_function(&profile, "a,b")->is_span = true;

	char *response = expose(&profile);

	assert_holds(response, "\npmbpf_calls_total" FOO ",key=\"a\\\"\\n\"} 3\n");
	assert_holds(response, "\npmbpf_calls_total" FOO ",key=\"\\\"\\\"\"} 2\n");
	assert_holds(response, "\npmbpf_calls_total" FOO ",key=\"[other]\"} 0\n");
	assert_int_equal(sum_of(response, "\npmbpf_call_duration_seconds_count" FOO), 5);
	assert_int_equal(count_matches(response, "\npmbpf_observed_ratio" FOO), 1);
	assert_int_equal(count_matches(response, "\npmbpf_filtered_calls_total"), 1);
	assert_holds(response, "\npmbpf_filtered_calls_total" FOO "} 8\n");
	assert_holds(response, ",kind=\"span\"} 0\n");
	free(response);
}

static void past_the_cap_a_key_keeps_its_series_although_costlier_ones_come(void **state)
{
	struct profile profile = keyed_profile("arg0");
	struct series_set set = { 0 };
	struct text_buffer response;

	(void)state;
	for (uint64_t i = 0; i < 130; i++) {
		add_keyed(&profile, figure_printf("%zu", i).text, 2, 10 + i);
		if (i == 9 || i == 119 || i == 129)
			series_update(&set, &profile);
	}
	exposition_write(text_buffer_open(&response), &profile, &set);
	assert_int_equal(count_matches(text_buffer_close(&response), "\npmbpf_calls_total{"), 101);
	assert_int_equal(sum_of(response.text, "\npmbpf_calls_total{"), 260);
	assert_holds(response.text, "key=\"0\"");
	assert_holds(response.text, "key=\"119\"");
	assert_lacks(response.text, "key=\"29\"");
	assert_lacks(response.text, "key=\"129\"");
	free(response.text);
	series_free(&set);
	profile_free(&profile);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(times_are_in_seconds_and_named_events_have_their_own_metric),
		cmocka_unit_test(any_other_event_is_a_label_of_one_metric),
		cmocka_unit_test(an_unmeasured_event_has_a_reason_and_no_figure),
		cmocka_unit_test(namesakes_add_up_but_a_region_stays_apart),
		cmocka_unit_test(every_call_is_on_its_true_side_of_every_bound),
		cmocka_unit_test(an_estimate_stays_apart_from_the_exact_count),
		cmocka_unit_test(a_counter_falls_only_at_a_reset),
		cmocka_unit_test(keys_are_labels_whose_series_add_up_to_the_function),
		cmocka_unit_test(past_the_cap_a_key_keeps_its_series_although_costlier_ones_come),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
