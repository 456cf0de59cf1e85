/* Which functions are taken to read or move their own code, as clang builds them for both machines.
 */
#include "code/readers.h"
#include "symbols.h"

#define PAGE 4096

struct found {
	size_t movers, checkers;
	struct code_reader first; /* its range from the start of guarded() */
};

static struct found find_in(const char *machine, const char *level, const char *variant)
{
	need("clang");
	need("ld.lld");
	sh("clang --target=%s-linux-gnu %s -fPIC -fno-builtin -D%s -c -o readers.o "
	   "$FIXTURES/readers.c && "
	   "ld.lld -shared -Bsymbolic --eh-frame-hdr -o readers readers.o",
	   machine, level, variant);
	struct image *image = open_image("readers");
	struct code *code = code_new(image);
	const struct readers *movers = readers_movers(code), *checkers = readers_checkers(code);
	struct found found = { .movers = movers->count, .checkers = checkers->count };
	uint64_t base = address_of("readers", "guarded");

	if (found.movers || found.checkers)
		found.first = (found.movers ? movers : checkers)->items[0];
	if (found.first.range.end)
		found.first.range = (struct image_range){ found.first.range.start - base,
							  found.first.range.end - base };
	code_free(code);
	image_close(image);
	return found;
}

static void expect(const char *variant, bool moves, bool checks, uint64_t bytes, bool at_start)
{
	static const char *const machines[] = { "x86_64", "aarch64" }, *const levels[] = { "-O0",
											   "-O2" };

	for (size_t i = 0; i < 4; i++) {
		struct found found = find_in(machines[i / 2], levels[i % 2], variant);

		assert_int_equal(found.movers > 0, moves);
		assert_int_equal(found.checkers > 0, checks);
		assert_int_equal(found.first.range.start, 0);
		assert_int_equal(found.first.range.end, bytes);
		assert_int_equal(found.first.runs_at_start, at_start);
	}
}

static void a_loop_over_a_section_is_a_check(void **state)
{
	(void)state;
	expect("LOOP", false, true, PAGE, false);
}

static void a_constructor_that_hands_a_section_to_a_hash_checks_at_the_start(void **state)
{
	(void)state;
	expect("HASH", false, true, PAGE, true);
}

static void a_remap_over_a_section_moves_just_that(void **state)
{
	(void)state;
	expect("REMAP", true, false, PAGE, false);
}

static void a_copy_to_a_computed_place_may_move_anything(void **state)
{
	(void)state;
	expect("MAP_OVER", true, false, 0, false);
	expect("HELPERS", true, false, 0, false);
}

static void bounds_are_followed_through_variables(void **state)
{
	(void)state;
	expect("VARIABLES", false, true, PAGE, false);
}

static void callbacks_locked_pages_and_a_compiler_at_run_time_are_neither(void **state)
{
	(void)state;
	expect("HARMLESS", false, false, 0, false);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_loop_over_a_section_is_a_check),
		cmocka_unit_test(a_constructor_that_hands_a_section_to_a_hash_checks_at_the_start),
		cmocka_unit_test(a_remap_over_a_section_moves_just_that),
		cmocka_unit_test(a_copy_to_a_computed_place_may_move_anything),
		cmocka_unit_test(bounds_are_followed_through_variables),
		cmocka_unit_test(callbacks_locked_pages_and_a_compiler_at_run_time_are_neither),
	};

	return cmocka_run_group_tests(tests, enter_scratch_folder, remove_scratch_folder);
}
