/* Counting waits whose records come in parts, in orders that no program can be made to cause. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <unistd.h>

#include "engine/sample/off_cpu.h"

#define OFF_CPU_COLUMN 2

static struct stacks stacks;
static struct tasks tasks;
static struct off_cpu off_cpu;

static int set_up(void **state)
{
	(void)state;
	stacks_init(&stacks);
	stacks.has_waits = true;
	tasks = (struct tasks){ .binaries.stacks = &stacks };
	off_cpu = (struct off_cpu){ .tasks = &tasks };
	return 0;
}

static int tear_down(void **state)
{
	(void)state;
	off_cpu_free(&off_cpu);
	tasks_free(&tasks);
	stacks_free(&stacks);
	return 0;
}

static void send(struct wait_record record)
{
	record.pid = record.tid = (uint32_t)getpid();
	record.time_ns = record.until_ns;
	record.woken_ns = record.woken_ns ?: record.until_ns;
	off_cpu_count(&off_cpu, &record, sizeof(record));
}

static struct wait_record on_lock(uint64_t since_ns, uint64_t until_ns, bool is_scanned)
{
	return (struct wait_record){ .since_ns = since_ns,
				     .until_ns = until_ns,
				     .reason = WAIT_LOCK,
				     .is_scanned = is_scanned };
}

static void scan(uint64_t since_ns, uint64_t now_ns)
{
	off_cpu_begin_scan(&off_cpu, now_ns);
	send(on_lock(since_ns, now_ns, true));
	off_cpu_end_scan(&off_cpu, true);
}

static uint64_t waited_ns(const char *reason)
{
	struct profile_tree tree;
	uint64_t ns = 0;

	stacks_export(&stacks, "cpu-ns", &tree);
	for (size_t i = 0; i < tree.path_count; i++) {
		if (strcmp(tree.frames[tree.paths[i].frame].name, reason) == 0)
			ns += tree.paths[i].values[OFF_CPU_COLUMN];
	}
	profile_tree_free(&tree);
	return ns;
}

static void a_wait_that_scans_meet_counts_once_and_keeps_its_reason(void **state)
{
	(void)state;
	scan(100, 300);
	scan(100, 500);
	send((struct wait_record){ .since_ns = 100, .woken_ns = 900, .until_ns = 950 });
	assert_int_equal(waited_ns("[lock]"), 800);
	assert_int_equal(waited_ns("[run queue]"), 50);
}

static void a_wait_that_ends_during_a_scan_counts_once_in_either_order(void **state)
{
	(void)state;
	for (uint64_t is_end_first = 0; is_end_first < 2; is_end_first++) {
		uint64_t since_ns = 1000 * (is_end_first + 1);

		off_cpu_begin_scan(&off_cpu, since_ns + 90);
		send(on_lock(since_ns, since_ns + (is_end_first ? 100 : 95), !is_end_first));
		send(on_lock(since_ns, since_ns + (is_end_first ? 95 : 100), is_end_first));
		off_cpu_end_scan(&off_cpu, true);
	}
	assert_int_equal(waited_ns("[lock]"), 200);
}

static void a_weight_is_shared_among_the_parts_after_a_reset(void **state)
{
	struct wait_record record = on_lock(100, 200, false);

	(void)state;
	record.woken_ns = 150;
	record.quota_ns = 30;
	record.weight_ns = 1000;
	off_cpu_reset(&off_cpu, 140);
	send(record);
	assert_int_equal(waited_ns("[lock]"), 100);
	assert_int_equal(waited_ns("[CPU quota]"), 300);
	assert_int_equal(waited_ns("[run queue]"), 200);
}

static void a_wait_whose_end_was_lost_is_forgotten(void **state)
{
	(void)state;
	scan(100, 300);
	off_cpu_begin_scan(&off_cpu, 500);
	off_cpu_end_scan(&off_cpu, true);
	assert_int_equal(off_cpu.scanned.count, 0);
}

#define TEST(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		TEST(a_wait_that_scans_meet_counts_once_and_keeps_its_reason),
		TEST(a_wait_that_ends_during_a_scan_counts_once_in_either_order),
		TEST(a_weight_is_shared_among_the_parts_after_a_reset),
		TEST(a_wait_whose_end_was_lost_is_forgotten),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
