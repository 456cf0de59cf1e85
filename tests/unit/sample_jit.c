/* Perf maps, in the one file that this process may call its own. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"
#include "engine/stacks/jit.h"

#define NOBODY 65534

static struct rig {
	struct stacks stacks;
	struct jits jits;
	struct jit *jit;
	char path[32], other_path[40];
} rig;

static int set_up(void **state)
{
	(void)state;
	rig = (struct rig){ 0 };
	snprintf(rig.path, sizeof(rig.path), "/tmp/perf-%d.map", getpid());
	snprintf(rig.other_path, sizeof(rig.other_path), "%s.other", rig.path);
	unlink(rig.path);
	stacks_init(&rig.stacks);
	rig.jit = jit_open(&rig.jits, &rig.stacks, getpid());
	jit_locate(rig.jit, 0);
	jit_use(rig.jit, JIT_UNKNOWN);
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	jit_close(rig.jit);
	jits_free(&rig.jits);
	stacks_free(&rig.stacks);
	unlink(rig.path);
	unlink(rig.other_path);
	return rig.jits.symbol_bytes != 0;
}

/* It sets the file's time, which the kernel may keep in ticks. */
static void put(const char *path, int flags, const char *text)
{
	int fd = open(path, O_WRONLY | O_CREAT | flags, 0644);
	struct timespec times[2] = { { .tv_nsec = UTIME_OMIT } };

	assert_int_equal(write(fd, text, strlen(text)), strlen(text));
	clock_gettime(CLOCK_REALTIME, &times[1]);
	assert_int_equal(futimens(fd, times), 0);
	close(fd);
	usleep(2000);
}

static void append(const char *text)
{
	put(rig.path, O_APPEND, text);
}

static const char *name_of(uint32_t frame)
{
	return rig.stacks.frames.frames[frame].name;
}

static uint32_t frame_at(uint64_t address, uint64_t time_ns)
{
	jit_advance(rig.jit, time_ns);
	return jit_frame(rig.jit, address);
}

static const char *name_now(uint64_t address)
{
	return name_of(frame_at(address, monotonic_ns()));
}

static void count(const uint32_t *frames, size_t depth)
{
	struct profile_task task = { .pid = getpid(), .process_name = (char *)"p" };

	stacks_count(&rig.stacks, stacks_task(&rig.stacks, &task), frames, depth, 1);
}

/* Samples the address, and looks for the words among the warnings. */
static bool warns(uint64_t address, const char *words)
{
	uint32_t frame = frame_at(address, monotonic_ns());
	struct notes warnings = { 0 };
	struct profile_tree tree;
	bool is_found = false;

	count(&frame, 1);
	jit_settle(rig.jit, true);
	stacks_export(&rig.stacks, "cpu-ns", &tree);
	jits_warn(&rig.jits, &rig.stacks, &tree, &warnings);
	for (size_t i = 0; i < warnings.count; i++)
		is_found |= strstr(warnings.lines[i], words) != NULL;
	notes_free(&warnings);
	profile_tree_free(&tree);
	return is_found;
}

static void each_address_has_the_last_line_that_covers_it(void **state)
{
	size_t all_bytes = 0;
	struct jit_symbols symbols = { .all_bytes = &all_bytes };
	int owners[300] = { 0 };
	unsigned seed = 1;

	(void)state;
	for (int number = 1; number <= 300; number++) {
		int first = rand_r(&seed) % 240, size = rand_r(&seed) % (number % 4 ? 8 : 60);
		char line[32];
		int length = snprintf(line, sizeof(line), "%x %x %d", first, size, number);

		assert_int_equal(jit_symbols_add(&symbols, line, length, 0), size > 0);
		for (int i = 0; i < size; i++)
			owners[first + i] = number;
		for (size_t at = 0; at < ARRAY_SIZE(owners); at++) {
			const struct jit_symbol *symbol = jit_symbols_find(&symbols, at);

			assert_int_equal(symbol ? strtol(symbol->name, NULL, 10) : 0, owners[at]);
		}
	}
	jit_symbols_clear(&symbols);
	assert_int_equal(all_bytes, 0);
}

static void lines_of_each_runtime_are_read_and_others_passed_over(void **state)
{
	(void)state;
	append("0x0000000000001000 0x0000000000000010 long Hot.f(long, int)\n"
	       "20A0\t10\twith tabs \r\n"
	       "\n3000 10\n3000 10 \n3000 -10 negative\n3000 10x junk\nffffffffffffffff 3010 "
	       "wraps\n"
	       "10000000000003000 10 too many digits\n"
	       "4000 10 \033[2J\377\n");
	assert_string_equal(name_now(0x100f), "long Hot.f(long, int)");
	assert_string_equal(name_now(0x1010), JIT_MODULE);
	assert_string_equal(name_now(0x20a0), "with tabs");
	assert_string_equal(name_now(0x3000), JIT_MODULE);
	assert_string_equal(name_now(0x4000), "\033[2J\377");
}

static void a_half_written_line_names_its_samples_once_it_is_whole(void **state)
{
	(void)state;
	append("1000 10 hal");

	uint32_t frame = frame_at(0x1000, monotonic_ns());

	assert_string_equal(name_of(frame), JIT_MODULE);
	append("f and half\n");
	jit_settle(rig.jit, false);
	assert_string_equal(name_of(frame), "half and half");
}

static void a_sample_that_is_read_late_has_the_name_of_its_time(void **state)
{
	(void)state;
	append("1000 10 first\n");
	uint64_t before_ns = monotonic_ns();

	usleep(2000);
	append("1000 10 second\n");
	assert_string_equal(name_of(frame_at(0x1000, before_ns)), "first");
	assert_string_equal(name_now(0x1000), "second");

	before_ns = monotonic_ns();
	usleep(2000);
	put(rig.path, O_TRUNC, "1000 10 third\n");
	assert_string_equal(name_of(frame_at(0x1000, before_ns)), "second");
	assert_string_equal(name_now(0x1000), "third");
}

static void a_map_that_is_rewritten_or_replaced_loses_its_old_names(void **state)
{
	(void)state;
	append("1000 10 old\n");
	assert_string_equal(name_now(0x1000), "old");
	put(rig.path, O_TRUNC, "1000 10 new\n");
	assert_string_equal(name_now(0x1000), "new");
	put(rig.path, O_TRUNC, "2000 10 longer than before\n");
	assert_string_equal(name_now(0x1000), JIT_MODULE);
	put(rig.other_path, 0, "2000 10 replaced\n");
	assert_int_equal(rename(rig.other_path, rig.path), 0);
	assert_string_equal(name_now(0x2000), "replaced");
	unlink(rig.path);
	assert_string_equal(name_now(0x2000), "replaced");
}

static void a_jvms_sample_takes_its_name_from_the_nearer_of_two_maps(void **state)
{
	(void)state;
	jit_use(rig.jit, JIT_JVM);
	uint64_t before_first_ns = monotonic_ns();

	append("1000 20 old\n");
	uint32_t early = frame_at(0x1000, before_first_ns);

	/* Nearer to the second map, however slowly this test runs. */
	uint32_t late = frame_at(0x1010, monotonic_ns() + 60 * NS_PER_SECOND);

	assert_string_equal(name_of(late), "old");
	put(rig.path, O_TRUNC, "1000 20 new\n");
	jit_settle(rig.jit, true);
	assert_string_equal(name_of(early), "old");
	assert_string_equal(name_of(late), "new");
}

static void a_dump_keeps_its_nameless_samples_until_the_last(void **state)
{
	uint32_t frames[] = { frame_at(0x1000, monotonic_ns()), jit_frame(rig.jit, 0x2000) };
	struct profile_tree tree;

	(void)state;
	count(frames, 2);
	stacks_begin_dump(&rig.stacks, false);
	append("1000 10 inner\n2000 10 outer\n");
	jit_settle(rig.jit, false);
	stacks_begin_dump(&rig.stacks, false);
	stacks_export(&rig.stacks, "cpu-ns", &tree);
	assert_int_equal(tree.path_count, 1);
	assert_string_equal(tree.frames[0].name, JIT_MODULE);
	profile_tree_free(&tree);
	assert_string_equal(name_now(0x1000), "inner");

	stacks_begin_dump(&rig.stacks, true);
	assert_string_equal(name_of(frames[0]), "inner");
	assert_string_equal(name_of(frames[1]), "outer");
}

static void a_child_has_only_the_names_from_before_its_fork(void **state)
{
	struct jit *child = jit_open(&rig.jits, &rig.stacks, 0);

	(void)state;
	append("1000 10 kept\n2000 10 replaced\n");
	jit_inherit(child, rig.jit, monotonic_ns());
	jit_use(child, JIT_UNKNOWN);
	append("2000 10 the parent's\n3000 10 the parent's\n");
	assert_string_equal(name_now(0x2000), "the parent's");
	jit_close(rig.jit);
	rig.jit = child;
	assert_string_equal(name_now(0x1000), "kept");
	assert_string_not_equal(name_now(0x2000), "the parent's");
	assert_string_equal(name_now(0x3000), JIT_MODULE);
}

static void links_are_not_followed(void **state)
{
	(void)state;
	put(rig.other_path, 0, "1000 10 secret\n");
	assert_int_equal(symlink(basename(rig.other_path), rig.path), 0);
	assert_true(warns(0x1000, "is a link"));
	unlink(rig.path);
	assert_int_equal(link(rig.other_path, rig.path), 0);
	assert_string_equal(name_now(0x1000), JIT_MODULE);
	unlink(rig.other_path);
	assert_string_equal(name_now(0x1000), "secret");
}

static void another_users_map_is_not_believed(void **state)
{
	(void)state;
	append("1000 10 forged\n");
	if (chown(rig.path, NOBODY - 1, NOBODY))
		skip();
	assert_true(warns(0x1000, "neither its user nor root"));
}

static void of_a_map_older_than_the_process_only_later_lines_count(void **state)
{
	const struct timespec yesterday = { time(NULL) - 86400, 1 };

	(void)state;
	append("1000 10 stale\n");
	utimensat(AT_FDCWD, rig.path, (struct timespec[]){ yesterday, yesterday }, 0);
	assert_true(warns(0x1000, "older than the process"));
	append("2000 10 fresh\n");
	assert_string_equal(name_now(0x2000), "fresh");
	assert_string_equal(name_now(0x1000), JIT_MODULE);
}

static void a_long_name_is_cut_and_the_rest_of_its_line_is_no_line(void **state)
{
	char *line = alloc_printf("%-16384s2000 10 smuggled\n3000 10 next\n", "1000 10");

	(void)state;
	memset(line + 8, 'x', 16384 - 8);
	append(line);
	free(line);
	assert_int_equal(strlen(name_now(0x1000)), JIT_MAX_NAME_BYTES);
	assert_string_equal(name_now(0x2000), JIT_MODULE);
	assert_string_equal(name_now(0x3000), "next");
	assert_true(warns(0x1000, "names that were cut"));
}

static void a_huge_map_is_read_from_near_its_end_and_a_little_at_a_time(void **state)
{
	(void)state;
	append("1000 10 first\n");
	assert_int_equal(truncate(rig.path, 1L << 40), 0);
	append("\n2000 10 last\n");

	uint32_t frame = frame_at(0x2000, monotonic_ns());

	assert_string_equal(name_of(frame), JIT_MODULE);
	assert_true(warns(0x1000, "is too long"));
	assert_string_equal(name_of(frame), "last");
}

static void names_without_room_leave_no_older_name_behind(void **state)
{
	(void)state;
	append("1000 10 old\n");
	assert_string_equal(name_now(0x1000), "old");
	rig.jits.symbol_bytes += JIT_MAX_ALL_BYTES;
	append("1000 10 new\n");
	assert_true(warns(0x1000, "more names than fit"));
	assert_string_equal(name_now(0x1000), JIT_MODULE);
	rig.jits.symbol_bytes -= JIT_MAX_ALL_BYTES;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_address_has_the_last_line_that_covers_it),
		TEST(lines_of_each_runtime_are_read_and_others_passed_over),
		TEST(a_half_written_line_names_its_samples_once_it_is_whole),
		TEST(a_sample_that_is_read_late_has_the_name_of_its_time),
		TEST(a_map_that_is_rewritten_or_replaced_loses_its_old_names),
		TEST(a_jvms_sample_takes_its_name_from_the_nearer_of_two_maps),
		TEST(a_dump_keeps_its_nameless_samples_until_the_last),
		TEST(a_child_has_only_the_names_from_before_its_fork),
		TEST(links_are_not_followed),
		TEST(another_users_map_is_not_believed),
		TEST(of_a_map_older_than_the_process_only_later_lines_count),
		TEST(a_long_name_is_cut_and_the_rest_of_its_line_is_no_line),
		TEST(a_huge_map_is_read_from_near_its_end_and_a_little_at_a_time),
		TEST(names_without_room_leave_no_older_name_behind),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
