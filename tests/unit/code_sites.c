/* Where the planner puts probes, on hand-written functions for both machines. */
#include "code/plan.h"
#include "symbols.h"

struct planned {
	struct image *image;
	struct code *code;
	struct plan_function function;
	struct plan plan;
};

static void build(const char *machine, const char *flags)
{
	need("clang");
	need("ld.lld");
	sh("clang --target=%s-linux-gnu %s -c -o shapes.o $FIXTURES/shapes_%s.S && "
	   "ld.lld -shared -Bsymbolic --eh-frame-hdr -o shapes shapes.o",
	   machine, flags, machine);
}

static struct planned plan_with(const char *name, struct plan_options options)
{
	struct planned planned = { .image = open_image("shapes") };
	struct planner planner = { 0 };

	planned.code = code_new(planned.image);
	planned.function =
		(struct plan_function){ .code = planned.code, .vaddr = address_of("shapes", name) };
	plan_make(&(struct program){ &planned.code, 1 }, &options, &planner, &planned.function, 1,
		  &planned.plan);
	return planned;
}

static void release(struct planned *planned)
{
	plan_free(&planned->plan);
	free(planned->function.returns);
	code_free(planned->code);
	image_close(planned->image);
}

static struct plan_function function_with(const char *name, struct plan_options options)
{
	struct planned planned = plan_with(name, options);

	release(&planned);
	return planned.function;
}

static struct plan_function function_of(const char *name)
{
	return function_with(name, (struct plan_options){ 0 });
}

static size_t count_sites(const char *name, enum exit_mode exit, enum site_role role)
{
	struct planned planned = plan_with(name, (struct plan_options){ .exit = exit });
	size_t count = 0;

	for (size_t i = 0; i < planned.plan.count; i++)
		count += (planned.plan.sites[i].site.roles & role) != 0;
	release(&planned);
	return count;
}

static void assert_entry(const char *name, enum probe_kind kind)
{
	const char *label = sh("nm shapes.o | awk '$3 == \"%s_site\" { print $1 }'", name);

	assert_string_not_equal(label, "");
	uint64_t offset = strtoull(label, NULL, 16);
	struct plan_function function = function_of(name);
	if (function.entry_offset != offset || function.entry_kind != kind)
		fail_msg("%s is probed at +%u, kind %d", name, function.entry_offset,
			 function.entry_kind);
}

static void assert_ret(const char *name, const char *reason)
{
	struct plan_function function = function_of(name);

	assert_false(function.uses_uretprobe);
	assert_contains(function.reason, reason);
}

static void an_entry_slides_to_the_first_emulated_instruction(void **state)
{
	build("x86_64", "");
	assert_entry("pushes", PROBE_EMULATED);
	assert_entry("marked", PROBE_EMULATED);
	assert_entry("tests", PROBE_EMULATED);
	assert_true(function_of("tests").uses_uretprobe);
}

static void an_entry_stays_where_sliding_would_miscount_or_corrupt(void **state)
{
	build("x86_64", "");
	assert_entry("reserves", PROBE_STEPPED);
	assert_entry("stores", PROBE_STEPPED);
	assert_entry("loops_inside", PROBE_STEPPED);
	assert_entry("shared", PROBE_STEPPED);
}

static void a_load_stays_inside_the_call_when_faults_are_counted(void **state)
{
	build("x86_64", "");
	assert_int_equal(
		function_with("tests", (struct plan_options){ .counts_faults = true }).entry_offset,
		0);
}

static void without_a_uretprobe_an_entry_slides_past_the_frame_setup(void **state)
{
	build("x86_64", "");
	struct planned planned = plan_with("reserves", (struct plan_options){ .exit = EXIT_RET });

	assert_int_equal(planned.plan.count, 2);
	assert_int_equal(planned.plan.sites[0].site.kind, PROBE_EMULATED);
	assert_int_equal(planned.plan.sites[0].site.frame_bytes, 8);
	assert_int_equal(planned.plan.sites[0].site.skipped, 1);
	release(&planned);
}

static void a_call_is_no_site_under_a_shadow_stack(void **state)
{
	build("x86_64", "");
	struct plan_options options = { .exit = EXIT_RET, .has_shadow_stack = true };

	assert_int_equal(function_with("reserves", options).entry_offset, 0);
}

static void instructions_that_the_kernel_refuses_or_misreads_get_no_probe(void **state)
{
	build("x86_64", "");
	assert_entry("long_nop", PROBE_STEPPED);
	assert_entry("vector", PROBE_STEPPED);
	assert_entry("locks", PROBE_STEPPED);
	assert_non_null(function_of("locks").caveat);
	assert_non_null(function_of("unprobeable").refusal);
}

static void code_that_a_uretprobe_would_harm_gets_probes_on_its_returns(void **state)
{
	build("x86_64", "");
	assert_ret("loops_to_start", "loops");
	assert_ret("looks_at_caller", "caller");
	assert_ret("jumps_to_looker", "tail callee");
	assert_ret("recurses", "recursive");
	assert_int_equal(count_sites("loops_to_start", EXIT_AUTO, ROLE_LOOP), 1);
	assert_int_equal(count_sites("loops_to_start", EXIT_URETPROBE, ROLE_URETPROBE), 0);
	assert_int_equal(count_sites("jumps_to_looker", EXIT_AUTO, ROLE_RETURN), 1);
}

static void data_inside_a_function_gets_no_probe(void **state)
{
	build("x86_64", "");
	assert_int_equal(count_sites("holds_data", EXIT_RET, ROLE_RETURN), 1);
}

static void reloading_a_kept_copy_of_the_stack_pointer_is_no_switch(void **state)
{
	build("x86_64", "");
	assert_true(function_of("pops_arguments").uses_uretprobe);
	assert_int_equal(count_sites("pops_arguments", EXIT_AUTO, ROLE_SWITCH), 0);
}

static void a_stack_switch_anywhere_rules_out_every_uretprobe(void **state)
{
	build("x86_64", "-DSWITCHES");
	assert_ret("pushes", "switches stacks");
	assert_int_equal(count_sites("pushes", EXIT_AUTO, ROLE_SWITCH), 1);
}

static void a_seccomp_filter_matters_only_where_the_kernel_lets_it_see_uretprobes(void **state)
{
	struct plan_options options = { .is_under_seccomp = true };

	build("x86_64", "");
	assert_true(function_with("pushes", options).uses_uretprobe);
	options.seccomp_kills_uretprobes = true;
	assert_false(function_with("pushes", options).uses_uretprobe);
}

static void other_processes_get_no_uretprobe(void **state)
{
	struct plan_options options = { .is_unfiltered = true,
					.cannot_decline_uretprobe = true,
					.exit = EXIT_URETPROBE };

	build("x86_64", "");
	assert_false(function_with("pushes", options).uses_uretprobe);
	options.cannot_decline_uretprobe = false;
	assert_true(function_with("pushes", options).uses_uretprobe);
}

static void on_arm64_entries_slide_and_returns_are_the_cheap_exit(void **state)
{
	build("aarch64", "");
	assert_entry("tests", PROBE_EMULATED);
	assert_entry("signs", PROBE_EMULATED);
	assert_entry("exclusive", PROBE_EMULATED);
	assert_ret("signs", "emulates");
	assert_ret("looks_at_caller", "caller");
}

static void on_arm64_a_uretprobe_comes_before_the_return_address_is_signed(void **state)
{
	build("aarch64", "");
	assert_entry("authenticates", PROBE_STEPPED);
	assert_true(function_of("authenticates").uses_uretprobe);
	assert_int_equal(count_sites("authenticates", EXIT_RET, ROLE_RETURN), 1);
	assert_int_equal(count_sites("jumps_blindly", EXIT_RET, ROLE_COMPUTED), 1);
}

static void on_arm64_masking_the_stack_pointer_is_no_switch(void **state)
{
	build("aarch64", "");
	assert_ret("tracks_speculation", "emulates");
	assert_int_equal(count_sites("tracks_speculation", EXIT_RET, ROLE_SWITCH), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_entry_slides_to_the_first_emulated_instruction),
		cmocka_unit_test(an_entry_stays_where_sliding_would_miscount_or_corrupt),
		cmocka_unit_test(a_load_stays_inside_the_call_when_faults_are_counted),
		cmocka_unit_test(without_a_uretprobe_an_entry_slides_past_the_frame_setup),
		cmocka_unit_test(a_call_is_no_site_under_a_shadow_stack),
		cmocka_unit_test(instructions_that_the_kernel_refuses_or_misreads_get_no_probe),
		cmocka_unit_test(code_that_a_uretprobe_would_harm_gets_probes_on_its_returns),
		cmocka_unit_test(data_inside_a_function_gets_no_probe),
		cmocka_unit_test(reloading_a_kept_copy_of_the_stack_pointer_is_no_switch),
		cmocka_unit_test(a_stack_switch_anywhere_rules_out_every_uretprobe),
		cmocka_unit_test(
			a_seccomp_filter_matters_only_where_the_kernel_lets_it_see_uretprobes),
		cmocka_unit_test(other_processes_get_no_uretprobe),
		cmocka_unit_test(on_arm64_entries_slide_and_returns_are_the_cheap_exit),
		cmocka_unit_test(on_arm64_a_uretprobe_comes_before_the_return_address_is_signed),
		cmocka_unit_test(on_arm64_masking_the_stack_pointer_is_no_switch),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
