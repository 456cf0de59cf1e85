#include <math.h>

#include "profile/compare_paths.h"
#include "profile/runs.h"
#include "report/diff/diff.h"
#include "trees.h"

#define MS 1000000ULL

/* A stack's samples, or if it ends in a reason in brackets, its milliseconds off the CPU. */
struct load {
	const char *stack;
	double amount;
	int tid;
};

#define LOADS(...) ((const struct load[]){ __VA_ARGS__, { 0 } })
#define ON(name, count)                                                                            \
	{                                                                                          \
		.stack = (name), .amount = (count)                                                 \
	}
#define RUN(...) run_of(1000, LOADS(__VA_ARGS__))

static struct profile old, new;
static struct comparison comparison;

static int forget(void **state)
{
	(void)state;
	comparison_free(&comparison);
	profile_free(&old);
	profile_free(&new);
	return 0;
}

static void add_load(struct tree_builder *builder, uint64_t period_ns, const struct load *load)
{
	uint32_t task = tree_add_task(builder, 10, 10 + load->tid, "prog", "prog");
	uint32_t path = NO_PARENT;
	char *names = alloc_string(load->stack), *rest;
	uint64_t amount = (uint64_t)llround(load->amount);
	bool is_wait = false;

	for (char *name = strtok_r(names, ";", &rest); name; name = strtok_r(NULL, ";", &rest)) {
		const char *module = *name == '=' ? "[jit]" : module_of(name);

		is_wait = *name == '[' && path != NO_PARENT;
		path = tree_add_path(builder, path,
				     tree_add_frame(builder, name + (*name == '='),
						    is_wait ? OFF_CPU_MODULE : module, 0),
				     task);
	}
	tree_add_values(builder, path,
			is_wait ? (uint64_t[]){ 0, 0, amount * MS }
				: (uint64_t[]){ amount, amount * period_ns, 0 });
	free(names);
}

/* A whole run of one second. A name after `=` is of generated code. */
static struct profile run_of(uint64_t frequency_hz, const struct load *loads)
{
	struct profile run = { .final = true, .elapsed_ns = 1000 * MS, .has_exit_status = true };
	struct tree_builder builder;
	bool has_waits = false;

	for (const struct load *load = loads; load->stack; load++)
		has_waits |= strstr(load->stack, ";[") != NULL;
	run.sampling.event = alloc_string("cpu-clock");
	run.sampling.frequency_hz = frequency_hz;
	tree_builder_open(&builder, &run.sampling.tree,
			  (const char *[]){ "samples", "cpu-ns", OFF_CPU_METRIC }, 2 + has_waits);
	for (; loads->stack; loads++)
		add_load(&builder, 1000 * MS / frequency_hz, loads);
	tree_builder_close(&builder);
	return run;
}

static void append(struct profile *whole, struct profile run)
{
	assert_null(profile_append_runs(whole, &run));
	profile_free(&run);
}

static int try_to_compare(const char *event, bool totals)
{
	comparison_free(&comparison);
	return comparison_make(
		&(struct comparison_request){
			{ &old, &new }, { "old", "new" }, event, true, 0.05, totals },
		&comparison);
}

/* Every verdict but `inconclusive`, in the report's order, with a `!` for a failure. */
static const char *verdicts(const char *event, bool totals)
{
	static char text[1024];
	size_t length = 0;

	assert_int_equal(try_to_compare(event, totals), 0);
	*text = '\0';
	for (size_t i = 0; i < comparison.change_count && length < sizeof(text) / 2; i++) {
		const struct change *change = &comparison.changes[i];

		if (change->verdict != VERDICT_INCONCLUSIVE)
			length += (size_t)snprintf(
				text + length, sizeof(text) - length, "%s%s %s%s",
				length ? ", " : "", pair_latest(change->pair)->name,
				verdict_names[change->verdict], change->fails ? "!" : "");
	}
	return text;
}

#define ASSERT_SHARES(expected) assert_string_equal(verdicts(NULL, false), expected)
#define ASSERT_TOTALS(expected) assert_string_equal(verdicts(NULL, true), expected)

static void replace_new(struct profile profile)
{
	profile_free(&new);
	new = profile;
}

static void assert_reported(void (*write)(FILE *, const struct comparison *, size_t),
			    const char *part)
{
	struct text_buffer report;

	write(text_buffer_open(&report), &comparison, USUAL_WIDTH);
	assert_holds(text_buffer_close(&report), part);
	free(report.text);
}

static void assert_not_compared(const char *event, bool totals, const char *part)
{
	struct messages messages;

	messages_start(&messages);

	int error = try_to_compare(event, totals);

	assert_holds(messages_stop(&messages), part);
	assert_true(error < 0);
}

static void one_change_gets_one_verdict_although_it_moves_every_share(void **state)
{
	(void)state;
	old = RUN(ON("main;a", 6000), ON("main;b", 2000), ON("main;c", 2000));
	new = RUN(ON("main;a", 30000), ON("main;b", 2000), ON("main;c", 2000));
	ASSERT_SHARES("a worse!");
	assert_reported(diff_table_write, "60.0% 88.2% self a");
	assert_reported(diff_table_write, "has 3.40 times the cpu-ns per run");
	replace_new(RUN(ON("main;a", 1000), ON("main;b", 2000), ON("main;c", 2000)));
	ASSERT_SHARES("a better");
	assert_int_equal(comparison.gate, GATE_PASSED);
}

static void of_two_functions_the_one_whose_time_changed_gets_the_verdict(void **state)
{
	(void)state;
	old = RUN(ON("main;a", 7000), ON("main;b", 3000));
	new = RUN(ON("main;a", 2000), ON("main;b", 3000));
	ASSERT_SHARES("a better");
	replace_new(RUN(ON("main;a", 7000), ON("main;b", 10500)));
	ASSERT_SHARES("b worse!");
	replace_new(RUN(ON("main;a", 4000), ON("main;b", 6000)));
	ASSERT_SHARES("b worse!");
}

static void a_cause_comes_before_its_callers_and_a_recursion_counts_once(void **state)
{
	(void)state;
	old = RUN(ON("main;walk;walk;leaf", 500), ON("main;walk", 10), ON("main;rest", 4490));
	new = RUN(ON("main;walk;walk;leaf", 1490), ON("main;walk", 10), ON("main;rest", 4500));
	ASSERT_SHARES("leaf worse!, walk worse!");
	assert_reported(diff_markdown_write, "| 10.2% | 25.0% | total |");
	assert_reported(diff_json_write, "\"self\":0.002,\"total\":0.102}");
}

static void another_rate_or_length_changes_no_share_but_the_length_changes_totals(void **state)
{
	(void)state;
	old = RUN(ON("main;a", 700), ON("main;b", 300));
	new = run_of(10000, LOADS(ON("main;a", 7000), ON("main;b", 3000)));
	ASSERT_SHARES("");
	ASSERT_TOTALS("");
	assert_not_compared("samples", true, "different rates");
	replace_new(RUN(ON("main;a", 2800), ON("main;b", 1200)));
	ASSERT_SHARES("");
	ASSERT_TOTALS("[all] worse!, a worse!, b worse!, main worse!");
	new.has_exit_status = false;
	new.elapsed_ns *= 4;
	ASSERT_TOTALS("");
	assert_reported(diff_table_write, "cpu-ns per second");
}

static void clones_hashes_pieces_and_tiers_are_one_function(void **state)
{
	(void)state;
	old = RUN(ON("f.isra.0", 1000), ON("g::h0123456789abcdef", 1000), ON("h;h.part.0", 1000),
		  ON("=JS:~hot /old/app.js:3:13", 900), ON("=JS:*hot /old/app.js:3:13", 100),
		  ON("=void A$$Lambda$1/0x00007f01.run()", 1000), ON("=py::f:/old/a.py", 1000),
		  ON("=void [a] A::B()[QuickJitted]", 1000));
	new = RUN(ON("f", 1000), ON("g::hfedcba9876543210", 1000), ON("h", 1000),
		  ON("=JS:*hot /new/app.js:9:13", 1000),
		  ON("=void A$$Lambda$1/0x00007fee.run()", 1000), ON("=py::f:/new/a.py", 1000),
		  ON("=void [a] A::B()[OptimizedTier1]", 1000));
	ASSERT_SHARES("");
	assert_int_equal(comparison.change_count, 7);
	forget(NULL);
	old = RUN(ON("runtime.main;main.init.0", 1000), ON("runtime.main;main.init.1", 1000));
	new = RUN(ON("runtime.main;main.init.0", 1000), ON("runtime.main;main.init.1", 4000));
	ASSERT_SHARES("main.init.1 worse!");
}

static void new_work_fails_the_gate_but_renaming_and_inlining_do_not(void **state)
{
	(void)state;
	old = RUN(ON("main;a", 100), ON("main;a;helper", 2000), ON("main;b", 3000));
	new = RUN(ON("main;a", 100), ON("main;a;renamed", 2000), ON("main;b", 3000));
	ASSERT_SHARES("renamed added, helper removed");
	replace_new(RUN(ON("main;a", 2100), ON("main;b", 3000)));
	ASSERT_SHARES("helper removed");
	replace_new(RUN(ON("main;a", 100), ON("main;a;helper", 2000), ON("main;b;outlined", 3000)));
	ASSERT_SHARES("outlined added");
	replace_new(RUN(ON("main;a", 100), ON("main;a;helper", 2000), ON("main;b", 3000),
			ON("main;extra", 900), ON("main;rare", 3)));
	ASSERT_SHARES("extra added!");
}

static void an_inlined_callee_is_judged_together_with_its_caller(void **state)
{
	(void)state;
	old = RUN(ON("main", 20), ON("main;small", 180), ON("main;parse", 1700));
	new = RUN(ON("main", 200), ON("main;parse", 1700));
	ASSERT_TOTALS("small removed");
	replace_new(RUN(ON("main", 740), ON("main;parse", 1700)));
	ASSERT_SHARES("main worse!, small removed");
}

static void shares_decide_no_gate_between_programs_with_other_functions(void **state)
{
	(void)state;
	old = RUN(ON("main;parse", 1700), ON("main;small", 200));
	new = RUN(ON("prog+0x10;prog+0x20", 1700), ON("prog+0x10;prog+0x30", 600));
	assert_int_equal(try_to_compare(NULL, false), 0);
	assert_int_equal(comparison.gate, GATE_UNDECIDED);
}

static void lost_samples_and_truncated_stacks_are_not_taken_for_a_change(void **state)
{
	(void)state;
	old = RUN(ON("main;a", 2000), ON("main;b", 8000));
	new = RUN(ON("main;a", 500), ON("main;b", 8000));
	ASSERT_SHARES("a better");
	new.sampling.lost = 1500;
	ASSERT_SHARES("");
	assert_reported(diff_table_write, "new lost 15% of its samples");
	replace_new(RUN(ON("main;a", 2000), ON("main;b", 2000), ON("[cut];b", 6000)));
	new.sampling.truncated = 6000;
	ASSERT_SHARES("");
}

/* As in a virtual machine whose host has yet to supply the memory. */
static void a_burst_of_slow_page_faults_is_a_change_only_if_it_repeats(void **state)
{
	(void)state;
	for (int run = 1; run <= 5; run++) {
		append(&old, RUN(ON("main;a", 900), ON("main;a;k_page_fault;k_clear", 30),
				 ON("main;b", 900)));
		append(&new, RUN(ON("main;a", 900), ON("main;a;k_page_fault;k_clear", 300),
				 ON("main;b", 900)));
		if (run == 1) {
			ASSERT_SHARES("");
			assert_reported(diff_table_write, "page faults and interrupts took 14%");
		}
	}
	ASSERT_SHARES("k_clear worse!, k_page_fault worse!, a worse");
}

static void runs_that_agree_show_a_smaller_change_and_runs_that_disagree_none(void **state)
{
	struct profile wild = { 0 };

	(void)state;
	for (int run = 0; run < 6; run++) {
		struct profile repeated =
			RUN(ON("main;a", run % 2 ? 4500 : 500), ON("main;b", 9000));

		repeated.sampling.tree.tasks->pid += run;
		profile_add_run(&wild, &repeated);
		append(&old, RUN(ON("main;a", 1000), ON("main;b", 9000)));
		append(&new, RUN(ON("main;a", 1250), ON("main;b", 9000)));
		if (!run)
			ASSERT_SHARES("");
	}
	ASSERT_SHARES("a worse!");
	assert_reported(diff_table_write, "old (6 runs, 60000 samples)");
	replace_new(wild);
	ASSERT_SHARES("");
}

static struct profile waiting(double lock_ms, double queue_ms)
{
	struct load loads[205] = { ON("main;work", 100), ON("main;take;[lock]", lock_ms),
				   ON("main;nap;[sleep]", 500),
				   ON("main;work;[run queue]", queue_ms) };

	for (int i = 4; i < 204; i++)
		loads[i] = (struct load){ "idle;[poll]", 1000, i };
	return run_of(1000, loads);
}

static void a_longer_wait_shows_beside_an_idle_pool_and_a_busy_machine_does_not(void **state)
{
	(void)state;
	old = waiting(150, 0);
	new = waiting(400, 0);
	ASSERT_SHARES("[lock] worse!, take worse!");
	assert_string_equal(comparison.basis.event, "wall-ns");
	assert_string_equal(verdicts("off-cpu-ns", true), "[lock] worse!, take worse!");
	assert_string_equal(verdicts("cpu-ns", false), "");
	replace_new(waiting(400, 300));
	ASSERT_SHARES("");
}

static void too_few_samples_decide_no_gate_and_unlike_profiles_are_refused(void **state)
{
	(void)state;
	old = RUN(ON("main;a", 20), ON("main;b", 30));
	new = RUN(ON("main;a", 30), ON("main;b", 20));
	ASSERT_SHARES("");
	assert_int_equal(comparison.gate, GATE_UNDECIDED);
	assert_reported(diff_table_write, "too few samples; sample for");
	assert_not_compared("wall-ns", false, "--off-cpu, or give --event one of: samples, cpu-ns");
	replace_new(run_of(1000, (const struct load[]){ { 0 } }));
	ASSERT_SHARES("");
	assert_reported(diff_json_write,
			"\"low\":null,\"high\":null,\"reason\":\"there are too few");
	replace_new(make_profile(""));
	assert_not_compared(NULL, false, "new holds no samples");
}

static void only_paths_that_changed_beyond_doubt_have_a_verdict(void **state)
{
	static const enum verdict expected[] = { VERDICT_INCONCLUSIVE, VERDICT_INCONCLUSIVE,
						 VERDICT_REMOVED,      VERDICT_INCONCLUSIVE,
						 VERDICT_INCONCLUSIVE, VERDICT_ADDED };
	size_t count;

	(void)state;
	old = RUN(ON("a;b", 5000), ON("a;moved", 1000), ON("a;rare", 2));
	new = RUN(ON("a;b", 5200), ON("a;b;seldom", 3), ON("a;b;moved", 200));
	verdicts(NULL, false);

	struct path_change *paths = compare_paths(&comparison, &count);

	assert_int_equal(count, ARRAY_SIZE(expected));
	for (size_t i = 0; i < count; i++)
		assert_int_equal(paths[i].verdict, expected[i]);
	free(paths);
}

static double normal(unsigned short seed[3])
{
	return sqrt(-2 * log(1 - erand48(seed))) * cos(2 * M_PI * erand48(seed));
}

/* Independent samples of functions whose true costs differ by `drift` from run to run. */
static struct profile simulate(const double *weights, size_t count, int samples, double drift,
			       unsigned short seed[3])
{
	struct load loads[27] = { 0 };
	char names[26][2] = { 0 };
	double ends[26], sum = 0;

	for (size_t i = 0; i < count; i++) {
		names[i][0] = (char)('a' + i);
		loads[i].stack = names[i];
		ends[i] = sum += weights[i] * exp(drift * normal(seed));
	}
	while (samples--) {
		size_t i = 0;

		for (double point = erand48(seed) * sum; i + 1 < count && ends[i] < point;)
			i++;
		loads[i].amount++;
	}
	return run_of(1000, loads);
}

static void equal_runs_get_a_verdict_less_than_once_in_a_hundred(void **state)
{
	static const struct {
		size_t functions;
		int old_samples, new_samples;
	} shapes[] = { { 3, 1000, 1000 }, { 20, 1000, 1000 }, { 26, 200, 3000 } };
	const int trials = 200;
	unsigned short seed[3] = { 1, 2, 3 };
	double weights[26];
	int mistakes = 0;

	for (size_t i = 0; i < ARRAY_SIZE(weights); i++)
		weights[i] = 1.0 / (double)(i + 1);
	for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
		for (int trial = 0; trial < trials; trial++) {
			old = simulate(weights, shapes[i].functions, shapes[i].old_samples, 0.05,
				       seed);
			new = simulate(weights, shapes[i].functions, shapes[i].new_samples, 0.05,
				       seed);
			mistakes += *verdicts(NULL, false) != '\0';
			forget(state);
		}
	}
	assert_in_range(mistakes, 0, 3);
}

static void a_share_that_doubles_from_five_percent_is_found_in_two_seconds(void **state)
{
	unsigned short seed[3] = { 4, 5, 6 };
	int found = 0;

	for (int trial = 0; trial < 100; trial++) {
		old = simulate((double[]){ 5, 30, 65 }, 3, 2000, 0, seed);
		new = simulate((double[]){ 10.56, 30, 65 }, 3, 2000, 0, seed);
		found += strncmp(verdicts(NULL, false), "a worse", strlen("a worse")) == 0;
		assert_int_equal(comparison.verdict_counts[VERDICT_BETTER], 0);
		forget(state);
	}
	assert_in_range(found, 95, 100);
}

#define TEST(name) cmocka_unit_test_teardown(name, forget)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(one_change_gets_one_verdict_although_it_moves_every_share),
		TEST(of_two_functions_the_one_whose_time_changed_gets_the_verdict),
		TEST(a_cause_comes_before_its_callers_and_a_recursion_counts_once),
		TEST(another_rate_or_length_changes_no_share_but_the_length_changes_totals),
		TEST(clones_hashes_pieces_and_tiers_are_one_function),
		TEST(new_work_fails_the_gate_but_renaming_and_inlining_do_not),
		TEST(an_inlined_callee_is_judged_together_with_its_caller),
		TEST(shares_decide_no_gate_between_programs_with_other_functions),
		TEST(lost_samples_and_truncated_stacks_are_not_taken_for_a_change),
		TEST(a_burst_of_slow_page_faults_is_a_change_only_if_it_repeats),
		TEST(runs_that_agree_show_a_smaller_change_and_runs_that_disagree_none),
		TEST(a_longer_wait_shows_beside_an_idle_pool_and_a_busy_machine_does_not),
		TEST(too_few_samples_decide_no_gate_and_unlike_profiles_are_refused),
		TEST(only_paths_that_changed_beyond_doubt_have_a_verdict),
		TEST(equal_runs_get_a_verdict_less_than_once_in_a_hundred),
		TEST(a_share_that_doubles_from_five_percent_is_found_in_two_seconds),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
