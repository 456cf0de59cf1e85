/* Where the planner puts probes that read values, and the points of spans, for both machines. */
#include "code/plan.h"
#include "symbols.h"

#define BIT(register) (1ULL << (register))

struct planned {
	struct image *image;
	struct code *code;
	enum exit_mode exit;
	struct plan plan;
};

/* The function `f` begins with that code, and returns. */
static struct planned assemble(const char *machine, const char *code)
{
	FILE *file = fopen("f.s", "w");

	need("clang");
	need("ld.lld");
	fprintf(file,
		".globl f\n.type f, %%function\nf:\n.cfi_startproc\n%s\nret\n.cfi_endproc\n"
		".size f, .-f\n.data\nglobal: .quad 0\n",
		code);
	fclose(file);
	sh("clang --target=%s-linux-gnu %s -c f.s && ld.lld -shared --eh-frame-hdr -o f f.o",
	   machine, machine[0] == 'a' ? "-march=armv8.3-a" : "");

	struct planned planned = { .image = open_image("f"), .exit = EXIT_RET };

	planned.code = code_new(planned.image);
	return planned;
}

static void plan(struct planned *planned, struct plan_function *functions, size_t count)
{
	plan_free(&planned->plan);
	plan_make(&(struct program){ &planned->code, 1 },
		  &(struct plan_options){ .exit = planned->exit },
		  &(struct planner){ .stamp = planned->code->measured_generation + 100 }, functions,
		  count, &planned->plan);
}

static void release(struct planned *planned)
{
	plan_free(&planned->plan);
	code_free(planned->code);
	image_close(planned->image);
}

static uint32_t all_roles(const struct planned *planned)
{
	uint32_t roles = 0;

	for (size_t i = 0; i < planned->plan.count; i++)
		roles |= planned->plan.sites[i].site.roles;
	return roles;
}

/* An entry would slide to the first instruction that is emulated: a no-op on x86-64, and else the
 * return. */
struct slide {
	const char *code;
	uint64_t changed; /* a register, or 0 for memory */
};

static void assert_slides(const char *machine, const struct slide *slide, uint64_t spared)
{
	struct planned planned = assemble(machine, slide->code);
	const struct plan_function plain = { .code = planned.code, .vaddr = address_of("f", "f") };
	struct plan_function unharmed = plain, harmed = plain;

	unharmed.entry_registers = spared;
	unharmed.reads_memory = slide->changed;
	harmed.entry_registers = slide->changed;
	harmed.reads_memory = !slide->changed;
	plan(&planned, &unharmed, 1);
	plan(&planned, &harmed, 1);
	if (unharmed.entry_kind != PROBE_EMULATED || harmed.entry_kind != PROBE_STEPPED)
		fail_msg("%s is probed at +%u, and at +%u for what it changes", slide->code,
			 unharmed.entry_offset, harmed.entry_offset);
	release(&planned);
}

static void an_entry_slides_only_past_what_leaves_its_values_alone(void **state)
{
	const struct slide x86[] = {
		{ "mov $1, %sil; nop", BIT(6) },
		{ "cqo; nop", BIT(2) },
		{ "incq global(%rip); nop", 0 },
		{ "sub $24, %rsp; mov %rax, 32(%rsp); nop", 0 },
		{ "sub $24, %rsp; mov %rax, 8(%rsp); xor %ecx, %ecx; nop", BIT(1) },
	}, arm[] = {
		{ "movk x1, #7", BIT(1) },
		{ "ldr x9, [x2], #8", BIT(2) },
		{ "ldp x9, x3, [x10]", BIT(3) },
		{ "mrs x4, tpidr_el0", BIT(4) },
		{ "sub sp, sp, #32; stp x9, x10, [sp, #32]", 0 },
		{ "stp x29, x30, [sp, #-32]!; stp x9, x10, [sp, #16]; mov x5, x0", BIT(5) },
	};

	for (size_t i = 0; i < ARRAY_SIZE(x86); i++)
		assert_slides("x86_64", &x86[i], BIT(7));
	for (size_t i = 0; i < ARRAY_SIZE(arm); i++)
		assert_slides("aarch64", &arm[i], BIT(0));
}

static void a_value_that_is_gone_before_the_first_place_for_a_probe_is_refused(void **state)
{
	struct planned planned = assemble("x86_64", "vmovd %xmm0, %edi; nop");
	struct plan_function function = { .code = planned.code,
					  .vaddr = address_of("f", "f"),
					  .entry_registers = BIT(7) };

	plan(&planned, &function, 1);
	assert_contains(function.refusal, "overwritten");
	release(&planned);
}

static bool has_exit_before_result(const char *code)
{
	struct planned planned = assemble("aarch64", code);

	plan(&planned,
	     &(struct plan_function){ .code = planned.code, .vaddr = address_of("f", "f") }, 1);
	uint32_t roles = all_roles(&planned);

	release(&planned);
	return roles & ROLE_BEFORE_RESULT;
}

static void an_exit_before_a_refused_return_knows_whether_the_result_is_there(void **state)
{
	assert_true(has_exit_before_result("paciasp; mov x9, x0; mov w0, #1; retaa"));
	assert_false(has_exit_before_result("paciasp; mov w0, #1; mov x9, x0; retaa"));
}

static void a_point_at_an_entry_needs_only_the_loops_and_one_at_a_return_the_exits(void **state)
{
	struct planned planned = assemble("x86_64", "0: dec %rdi; jnz 0b");
	struct span_point points[] = {
		{ .code = planned.code, .vaddr = address_of("f", "f"), .kind = POINT_ENTRY },
		{ .code = planned.code,
		  .vaddr = address_of("f", "f"),
		  .kind = POINT_ENTRY,
		  .is_end = true },
	};
	struct plan_function span = { .code = planned.code, .points = points, .point_count = 2 };

	plan(&planned, &span, 1);
	assert_int_equal(all_roles(&planned), ROLE_SPAN_ENTRY | ROLE_LOOP);
	assert_true(planned.plan.sites[0].points[0].point.is_end);
	points[1].kind = POINT_RETURN;
	plan(&planned, &span, 1);
	assert_int_equal(all_roles(&planned),
			 ROLE_SPAN_ENTRY | ROLE_SPAN_RETURN | ROLE_LOOP | ROLE_RETURN);
	release(&planned);
}

static void a_span_over_a_harmless_function_takes_one_probe_with_a_uretprobe(void **state)
{
	struct planned planned = assemble("x86_64", "nop");
	uint64_t start = address_of("f", "f");
	struct span_point points[] = {
		{ .code = planned.code, .vaddr = start, .kind = POINT_ENTRY },
		{ .code = planned.code, .vaddr = start, .kind = POINT_RETURN, .is_end = true },
	};

	planned.exit = EXIT_AUTO;
	plan(&planned,
	     &(struct plan_function){ .code = planned.code, .points = points, .point_count = 2 },
	     1);
	assert_int_equal(all_roles(&planned), ROLE_SPAN_ENTRY | ROLE_SPAN_RETURN | ROLE_URETPROBE);
	release(&planned);
}

static void a_usdt_probe_inside_an_instruction_or_with_a_semaphore_in_code_is_refused(void **state)
{
	struct planned planned = assemble("x86_64", "nop; mov $0x90, %al");
	uint64_t start = address_of("f", "f");
	struct span_point points[] = {
		{ .code = planned.code, .vaddr = start },
		{ .code = planned.code, .vaddr = start + 2, .is_end = true },
	};
	struct plan_function span = { .code = planned.code, .points = points, .point_count = 2 };

	plan(&planned, &span, 1);
	assert_contains(span.refusal, "no-op");
	points[1].vaddr = points[1].semaphore_vaddr = start;
	plan(&planned, &span, 1);
	assert_contains(span.refusal, "semaphore");
	assert_int_equal(planned.plan.count, 0);
	points[1].semaphore_vaddr = address_of("f", "global");
	plan(&planned, &span, 1);
	assert_null(span.refusal);
	release(&planned);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_entry_slides_only_past_what_leaves_its_values_alone),
		cmocka_unit_test(
			a_value_that_is_gone_before_the_first_place_for_a_probe_is_refused),
		cmocka_unit_test(an_exit_before_a_refused_return_knows_whether_the_result_is_there),
		cmocka_unit_test(
			a_point_at_an_entry_needs_only_the_loops_and_one_at_a_return_the_exits),
		cmocka_unit_test(
			a_usdt_probe_inside_an_instruction_or_with_a_semaphore_in_code_is_refused),
		cmocka_unit_test(a_span_over_a_harmless_function_takes_one_probe_with_a_uretprobe),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
