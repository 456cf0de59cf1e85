/* Which instructions a patch replaces, on hand-written functions for both machines. */
#include "code/flow.h"
#include "code/trampoline.h"
#include "symbols.h"

#define SHARED "-shared -Bsymbolic"

static struct image *image;
static struct code *code;
static char *labels;

static int release(void **state)
{
	code_free(code);
	image_close(image);
	free(labels);
	code = NULL;
	image = NULL;
	labels = NULL;
	return 0;
}

static void build(const char *machine, const char *flags, const char *link_flags)
{
	need("clang");
	need("ld.lld");
	release(NULL);
	sh("clang --target=%s-linux-gnu %s -c -o windows.o $FIXTURES/windows_%s.S && "
	   "ld.lld %s -o labelled windows.o && ld.lld %s -x -o windows windows.o",
	   machine, flags, machine, link_flags, link_flags);
	labels = alloc_string(sh("nm labelled"));
	image = open_image("windows");
	code = code_new(image);
}

static uint64_t label(const char *function, const char *part)
{
	char line[128];

	snprintf(line, sizeof(line), " %s%s\n", function, part);

	const char *found = strstr(labels, line);

	if (!found)
		fail_msg("there is no label%s", line);
	return found ? strtoull(found - strlen("0123456789abcdef t"), NULL, 16) : 0;
}

static const char *find(const char *function, const char *part, struct window *window)
{
	return window_find(code, code_body(code, label(function, "")), label(function, part),
			   window);
}

static struct window assert_window(const char *function)
{
	struct window window = { 0 };
	const char *why = find(function, ".site", &window);

	if (why)
		fail_msg("%s has no window: %s", function, why);
	if (window.start != label(function, ".from") || window.end != label(function, ".to"))
		fail_msg("%s has the window from +%d to +%d", function,
			 (int)(window.start - label(function, "")),
			 (int)(window.end - label(function, "")));
	return window;
}

static void assert_refused_at(const char *function, const char *part, const char *reason)
{
	const char *why = find(function, part, &(struct window){ 0 });

	if (!why || !strstr(why, reason))
		fail_msg("for %s%s, the answer is: %s", function, part, why ?: "a window");
}

static void assert_refused(const char *function, const char *reason)
{
	assert_refused_at(function, ".site", reason);
}

static void on_both_machines(void (*check)(void), const char *flags)
{
	build("x86_64", flags, SHARED);
	check();
	build("aarch64", flags, SHARED);
	check();
}

static void a_window_grows_forwards_backwards_or_into_padding(void **state)
{
	build("x86_64", "", SHARED);
	assert_int_equal(assert_window("entry").hooks, 1);
	assert_int_equal(assert_window("unhindered").hooks, 1);
	assert_int_equal(assert_window("padded").hooks, 1);
	assert_int_equal(assert_window("unpadded").hooks, 1 << 5);
	assert_refused("cramped", "no room");
}

static void check_marks(void)
{
	assert_int_equal(assert_window("marked").hooks, 1);
	assert_refused("loops_after_mark", "no room");
}

static void a_mark_for_indirect_branches_stays_in_place(void **state)
{
	on_both_machines(check_marks, "");
	assert_window("signs");
}

static void nothing_leads_inside_a_window_however_the_file_is_linked(void **state)
{
	static const char *const links[][2] = { { "", SHARED },
						{ "", SHARED " --pack-dyn-relocs=relr" },
						{ "-DFIXED", "-e entry" } };
	static const char *const functions[] = {
		"by_branch",        "by_neighbour", "by_cold_part", "by_table",
		"by_foreign_table", "by_pointer",   "by_address",   "by_symbol",
		"by_exception",     "by_immediate", "after_data",   "by_wide_table",
	};

	for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
		build("x86_64", links[i][0], links[i][1]);
		for (size_t j = 0; j < ARRAY_SIZE(functions); j++)
			assert_window(functions[j]);
		assert_refused("skips_lock", "only where it is");
	}
}

static void with_unknown_targets_only_the_prologue_and_the_epilogue_are_sure(void **state)
{
	build("x86_64", "", SHARED);
	assert_window("blind");
	assert_null(find("blind", ".exit", &(struct window){ 0 }));
	assert_refused_at("blind", ".inside", "not known");
	assert_refused("computes_target", "not known");
}

static void padding_that_is_run_or_read_is_left_alone(void **state)
{
	build("x86_64", "", SHARED);
	assert_refused("live_padding", "no room");
	assert_refused("signed_padding", "no room");
}

static void check_calls(void)
{
	struct window window = assert_window("at_call");
	struct trampoline trampoline;
	struct insn insn;

	assert_true(trampoline_write(
		&(struct trampoline_request){ code, &window, 0, 0x100000, 0x110000 }, &trampoline));
	assert_true(code->architecture->decode(&(struct decoding){ 0 }, trampoline.patch,
					       trampoline.patch_size, window.start, &insn));
	assert_int_equal(insn.flow, FLOW_CALL);
	assert_int_equal(insn.target, 0x100000);
	assert_int_equal(insn.length, window.end - window.start);
	assert_refused("at_shared_call", "no room");
}

static void a_hooked_call_is_redirected_where_it_is(void **state)
{
	on_both_machines(check_calls, "");
	assert_refused_at("at_call", ".link", "only where it is");
}

static void a_window_stops_short_of_a_call_or_a_system_call(void **state)
{
	build("x86_64", "", SHARED);
	assert_window("before_call");
	assert_window("before_syscall");
	assert_window("retpoline");
}

static void check_pinned(void)
{
	assert_refused("at_syscall", "only where it is");
	assert_refused("sigreturn", "only where it is");
	assert_refused("restartable", "only where it is");
	assert_refused_at("restartable", ".inside", "only where it is");
}

static void what_is_known_by_its_address_or_its_neighbours_does_not_move(void **state)
{
	on_both_machines(check_pinned, "");
	assert_refused("exclusive", "only where it is");
	assert_null(find("exclusive", ".after", &(struct window){ 0 }));
	assert_refused("prefixed", "only where it is");
}

static void check_fatal_faults(void)
{
	assert_window("loads");
	assert_refused("guarded", "fault");
}

static void check_survived_faults(void)
{
	assert_refused("loads", "fault");
	assert_window("loads_safely");
}

static void an_instruction_whose_fault_may_be_handled_does_not_move(void **state)
{
	on_both_machines(check_fatal_faults, "");
	on_both_machines(check_fatal_faults, "-DJUMPS=_setjmp");
	on_both_machines(check_survived_faults, "-DJUMPS=__sigsetjmp");
	on_both_machines(check_survived_faults, "-DNON_CALL");
	build("x86_64", "-DNON_CALL", SHARED);
	assert_refused("divides", "fault");
}

static void each_hop_has_padding_of_its_own_whichever_is_asked_for_first(void **state)
{
	build("x86_64", "", SHARED);

	uint64_t first = assert_window("hops").hop, second = assert_window("hops_too").hop;

	assert_true(first && second >= first + MAX_HOP_BYTES);
	assert_refused("hops_in_vain", "no padding is left");
	build("x86_64", "", SHARED);
	assert_refused("hops_in_vain", "no padding is left");
	assert_int_equal(assert_window("hops_too").hop, second);
}

static void a_long_chain_of_windows_is_cut_into_pieces_that_fit_a_trampoline(void **state)
{
	struct window windows[256];
	struct trampoline trampoline;
	size_t count = 0, hooks = 0;

	build("x86_64", "", SHARED);

	const struct body *body = code_body(code, label("dense", ""));

	for (uint64_t at = body->end; at-- > body->start;)
		count += !window_find(code, body, at, &windows[count]);
	assert_int_equal(count, 80 + 29 + 1);
	count = windows_merge(windows, count);
	for (size_t i = 0; i < count; i++) {
		assert_true(!i || windows[i].start >= windows[i - 1].end);
		assert_true(trampoline_write(
			&(struct trampoline_request){ code, &windows[i], 0, 0x100000, 0x110000 },
			&trampoline));
		hooks += __builtin_popcountll(windows[i].hooks);
	}
	assert_int_equal(hooks, 80 + 29 + 1);
}

static void check_reach(void)
{
	const uint64_t bias = 1ULL << 40, reach = trampoline_reach(code->architecture);
	struct window window = assert_window("entry");
	uint64_t start = (bias + window.start) & ~15ULL;
	uint64_t addresses[] = { start + reach, start - reach, start + 2 * reach,
				 start - 2 * reach };
	struct trampoline trampoline;
	uint8_t jump[MAX_HOP_BYTES];

	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++) {
		struct trampoline_request request = { code, &window, bias, addresses[i],
						      addresses[i] };

		assert_int_equal(trampoline_write(&request, &trampoline), i < 2);
		size_t size =
			trampoline_jump(code->architecture, addresses[i] + trampoline.resume_offset,
					bias + window.end, jump);

		assert_int_equal(size != 0, i < 2);
		assert_memory_equal(jump, trampoline.bytes + trampoline.resume_offset, size);
	}
}

static void a_trampoline_is_written_only_within_reach(void **state)
{
	on_both_machines(check_reach, "");
}

int main(void)
{
#define TEST(name) cmocka_unit_test_teardown(name, release)
	const struct CMUnitTest tests[] = {
		TEST(a_window_grows_forwards_backwards_or_into_padding),
		TEST(a_mark_for_indirect_branches_stays_in_place),
		TEST(nothing_leads_inside_a_window_however_the_file_is_linked),
		TEST(with_unknown_targets_only_the_prologue_and_the_epilogue_are_sure),
		TEST(padding_that_is_run_or_read_is_left_alone),
		TEST(a_hooked_call_is_redirected_where_it_is),
		TEST(a_window_stops_short_of_a_call_or_a_system_call),
		TEST(what_is_known_by_its_address_or_its_neighbours_does_not_move),
		TEST(an_instruction_whose_fault_may_be_handled_does_not_move),
		TEST(each_hop_has_padding_of_its_own_whichever_is_asked_for_first),
		TEST(a_long_chain_of_windows_is_cut_into_pieces_that_fit_a_trampoline),
		TEST(a_trampoline_is_written_only_within_reach),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
