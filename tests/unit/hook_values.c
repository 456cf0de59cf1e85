/* Keys, conditions and shown values in the hook. A stub's `argument` is its third. */
#include "hook_machine.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define THREADS 8

static const struct value_condition is_one = { .literal = 1, .outcomes = IS_EQUAL };

static void descend(void *depth)
{
	if (depth)
		call(0, descend, (char *)depth - 1);
}

static void *descend_often(void *unused)
{
	for (int i = 0; i < 500; i++)
		call(1, descend, (void *)(uintptr_t)(1 + i % 5));
	return NULL;
}

static void keys_count_the_calls_of_all_threads_and_depths(void **state)
{
	pthread_t threads[THREADS];
	uint64_t total_ns = 0;

	open_with((struct rig_options){ .engine.slowest = 3 },
		  (struct value_rules){ .key = number_in(THIRD_ARGUMENT) });
	for (size_t i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, descend_often, NULL);
	for (size_t i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	rig_read();
	assert_int_equal(rig.profile.functions[0].key_count, 5);
	for (char key[] = "0"; key[0] < '5'; key[0]++) {
		assert_int_equal(key_tally(key)->returned, THREADS * 100 * ('5' - key[0]));
		total_ns += key_tally(key)->counters[0].total;
	}
	assert_int_equal(total_ns, stats_of(1, "wall-ns")->total - stats_of(1, "wall-ns")->self);
	assert_int_equal(calls_on("100"), THREADS * 400);
	assert_int_equal(rig.profile.functions[0].slowest_count, 3);
	assert_int_equal(rig.profile.functions[0].slowest->counters[0],
			 stats_of(0, "wall-ns")->max);
	assert_int_equal(key_tally(rig.profile.functions[0].slowest->key)->counters[0].max,
			 stats_of(0, "wall-ns")->max);
}

static void further_keys_share_a_row_until_a_reset(void **state)
{
	open_with((struct rig_options){ 0 },
		  (struct value_rules){ .key = number_in(THIRD_ARGUMENT) });
	for (uintptr_t first = 0; first < 30000; first += 10000) {
		arena_reset(rig.arena);
		for (uintptr_t i = 0; i < 20000; i++)
			call(0, NULL, (void *)(first + i % 10000));
		rig_read();
		assert_fates(0, 20000, 20000, 0, 0);
		assert_int_equal(rig.profile.functions[0].key_count, MAX_KEYS_PER_FUNCTION + 1);
		assert_int_equal(key_tally(KEY_OTHER)->calls, 20000 - 2 * MAX_KEYS_PER_FUNCTION);
	}
	assert_int_equal(key_tally("20999")->calls, 2);
}

/* A cost that the handler for any site is never charged with, so it tells which one has run. */
static void set_key_ns(uint32_t key_ns)
{
	struct hook_given *given = (struct hook_given *)(rig.hook + HOOK_SETTINGS_OFFSET);

	given->settings.key_ns = key_ns;
}

static uint64_t quick_entries(void)
{
	struct meter_function functions[FUNCTIONS] = { 0 };
	struct meter meter = { .functions = functions, .function_count = FUNCTIONS };

	arena_meter(rig.arena, &meter);
	return (uint64_t)arena_cost_ns(rig.arena, &meter, 0) / NS_PER_SECOND;
}

static int low_byte(uint64_t word)
{
	return (int)(word & 127) - (int)(word & 128);
}

/* Calls pass if the argument's low byte is above -100, and have its log2() as their key. */
static void registers_give_the_same_counts_through_mutes_and_resets(void **state)
{
	struct value_reader byte = number_in(THIRD_ARGUMENT);
	uint64_t seed = 1, wanted[256] = { 0 }, filtered = 0, passed = 0;

	byte.path.bits = 8;
	byte.path.is_signed = true;
	struct value_rules rules = only_if(
		(struct value_condition){ .literal = (uint64_t)-100, .outcomes = IS_GREATER },
		byte);

	rules.key = byte;
	rules.key.rounds_down = true;
	rules.shown[rules.shown_count++] = number_in(THIRD_ARGUMENT);
	open_with((struct rig_options){ .engine.slowest = 50 }, rules);
	set_key_ns(NS_PER_SECOND);
	for (int turn = 0; turn < 8000; turn++) {
		uint64_t argument = next_random(&seed) >> 1;
		int value = low_byte(argument), key = value < 0 ? -1 : value > 0;
		bool is_muted = turn / 500 % 3 == 2;

		if (turn == 3210) {
			arena_reset(rig.arena);
			memset(wanted, 0, sizeof(wanted));
			filtered = 0;
		}
		if (turn % 700 == 0)
			arena_outdate(rig.arena, 0);
		arena_mute(rig.arena, 0, is_muted);
		call(0, NULL, (void *)argument);
		while (key && abs(2 * key) <= abs(value))
			key *= 2;
		filtered += !is_muted && value <= -100;
		wanted[128 + key] += !is_muted && value > -100;
	}
	rig_read();
	const struct profile_function *function = rig.profile.functions;

	for (int key = -128; key < 128; key++) {
		char name[8];

		snprintf(name, sizeof(name), "%d", key);
		assert_int_equal(key_tally(name)->returned, wanted[128 + key]);
		passed += wanted[128 + key];
	}
	assert_fates(0, passed, passed, 0, 0);
	assert_int_equal(calls_on("0"), passed);
	assert_int_equal(function->filtered, filtered);
	assert_int_equal(function->slowest_count, 50);
	for (size_t i = 0; i < function->slowest_count; i++) {
		int value = low_byte(strtoull(function->slowest[i].values[0].text, NULL, 10));
		long key = strtol(function->slowest[i].key, NULL, 10);

		assert_true(key ? value / key == 1 : !value);
	}
	assert_true(quick_entries() > passed);
}

static void each_register_can_be_the_key(void **state)
{
	rig_open((struct rig_options){ .engine.has_values = true });
	for (int encoding = 0; encoding < (PUSHED ? 16 : 28); encoding++) {
		if (encoding == SP)
			continue;
		arena_reset(rig.arena);
		rig_give_rules(0, (struct value_rules){ .key = number_in(encoding) });
		for (int turn = 0; turn < 8; turn++) {
			hit_holding(ROLE_ENTRY, 0, 0, encoding, turn % 4 ? 77 : 0);
			hit(ROLE_RETURN, 0, sp_at(0, 0));
		}
		rig_read();
		assert_int_equal(key_tally("77")->returned, 6);
	}
}

static void sleep_if_asked(void *argument)
{
	if (argument)
		usleep(2000);
}

static void call_with_each_key(void *unused)
{
	for (int i = 0; i < 20; i++)
		call(0, sleep_if_asked, (void *)(uintptr_t)(i % 2));
}

static void the_cost_of_a_key_is_taken_out_of_the_caller_alone(void **state)
{
	open_with((struct rig_options){ 0 },
		  (struct value_rules){ .key = number_in(THIRD_ARGUMENT) });
	set_key_ns(NS_PER_SECOND);
	call(1, call_with_each_key, NULL);
	rig_read();
	assert_true(key_tally("1")->counters[0].min >= NS_PER_MS);
	assert_int_equal(stats_of(1, "wall-ns")->self, 0);
	assert_in_range(quick_entries(), 1, 18);
}

static void a_call_that_is_left_out_is_part_of_its_caller(void **state)
{
	struct meter_function functions[FUNCTIONS] = { 0 };

	open_with((struct rig_options){ 0 }, only_if(is_one, number_in(FIRST_ARGUMENT)));
	hit(ROLE_ENTRY, 1, sp_at(0, 0));
	for (uint64_t value = 1; value <= 3; value++) {
		hit_holding(ROLE_ENTRY, 0, 1, FIRST_ARGUMENT, value);
		usleep(value == 2 ? 20000 : 0);
		hit(ROLE_LOOP, 0, sp_at(0, 1));
		hit_holding(ROLE_ENTRY, 0, 1, FIRST_ARGUMENT, 1);
		hit(ROLE_TAIL, 0, sp_at(0, 1));
		hit(ROLE_ENTRY, 2, sp_at(0, 1));
		hit(ROLE_RETURN, 0, sp_at(0, 1));
	}
	hit(ROLE_RETURN, 0, sp_at(0, 0));
	rig_read();
	assert_fates(0, 1, 1, 0, 0);
	assert_fates(2, 3, 3, 0, 0);
	assert_int_equal(rig.profile.functions[0].filtered, 2);
	assert_int_equal(calls_on("12"), 2);
	assert_true(stats_of(1, "wall-ns")->self >= 19 * NS_PER_MS);
	arena_meter(rig.arena,
		    &(struct meter){ .functions = functions, .function_count = FUNCTIONS });
	assert_int_equal(functions[0].counted_hits, 3);
}

/* Two return 1 and one 2, one is unwound, one outdated, and the last stays open. */
static void end_in_each_way(void)
{
	for (uint64_t turn = 0; turn < 3; turn++) {
		hit(ROLE_ENTRY, 0, sp_at(0, 1));
		hit_holding(ROLE_RETURN, 0, 1, RESULT, 1 + turn / 2);
	}
	hit(ROLE_ENTRY, 0, sp_at(0, 1));
	hit_holding(ROLE_RETURN, 0, 0, RESULT, 1);
	hit(ROLE_ENTRY, 0, sp_at(0, 1));
	arena_outdate(rig.arena, 0);
	hit_holding(ROLE_RETURN, 0, 1, RESULT, 1);
	hit(ROLE_ENTRY, 0, sp_at(0, 1));
	rig_read();
}

static void a_key_can_be_what_the_call_returns(void **state)
{
	open_with((struct rig_options){ 0 },
		  (struct value_rules){ .key = returned_number(), .decides_at_return = true });
	end_in_each_way();
	assert_fates(0, 5, 3, 1, 1);
	assert_int_equal(key_tally("1")->returned, 2);
	assert_int_equal(key_tally(KEY_NO_RETURN)->calls, 2);
	assert_int_equal(calls_on("0"), 5);
	rig.is_final = true;
	rig_read();
	assert_int_equal(key_tally(KEY_NO_RETURN)->open, 1);
}

static void a_condition_on_the_result_fails_without_a_return(void **state)
{
	open_with((struct rig_options){ .engine.slowest = 9 }, only_if(is_one, returned_number()));
	end_in_each_way();
	assert_fates(0, 2, 2, 0, 0);
	assert_int_equal(rig.profile.functions[0].filtered, 3);
	assert_int_equal(rig.profile.functions[0].slowest_count, 2);
	assert_int_equal(calls_on("0"), 2);
}

static void *resume_and_return(void *unused)
{
	switch_stacks(sp_at(2, 0), sp_at(0, 2));
	hit_holding(ROLE_RETURN, 0, 0, RESULT, 5);
	return NULL;
}

static void a_coroutine_carries_its_values_to_another_thread(void **state)
{
	pthread_t thread;

	open_with((struct rig_options){ .engine = { .threads = true, .slowest = 1 } },
		  (struct value_rules){ .key = text_in(FIRST_ARGUMENT),
					.shown = { number_in(SP), returned_number() },
					.shown_count = 2 });
	hit_holding(ROLE_ENTRY, 0, 0, FIRST_ARGUMENT, (uintptr_t) "parked");
	switch_stacks(sp_at(0, 2), sp_at(1, 0));
	pthread_create(&thread, NULL, resume_and_return, NULL);
	pthread_join(thread, NULL);
	rig_read();
	const struct profile_call *slowest = rig.profile.functions[0].slowest;

	assert_int_equal(rig.profile.functions[0].key_count, 1);
	assert_int_equal(key_tally("parked")->returned, 1);
	assert_string_equal(slowest->key, "parked");
	assert_int_equal(strtoull(slowest->values[0].text, NULL, 10), sp_at(0, 0));
	assert_string_equal(slowest->values[1].text, "5");
}

static const char *key_for(struct value_reader reader, const void *first, uint64_t second)
{
	arena_reset(rig.arena);
	rig_give_rules(0, (struct value_rules){ .key = reader });
	hit_with((struct site){ .roles = ROLE_ENTRY | ROLE_RETURN }, 0,
		 (struct machine){ .values = { [SP] = sp_at(0, 0),
					       [FIRST_ARGUMENT] = (uintptr_t)first,
					       [SECOND_ARGUMENT] = second } });
	rig_read();
	assert_int_equal(rig.profile.functions[0].key_count, 1);
	return rig.profile.functions[0].keys->key;
}

static void any_pointer_gives_a_value_or_says_why_not(void **state)
{
	const size_t page = (size_t)getpagesize();
	char *pages =
		mmap(NULL, 3 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *end = pages + 2 * page, *on_stack = (char *)sp_at(0, 0) + 8;
	struct value_reader text = text_in(FIRST_ARGUMENT), counted = text, array = text;
	struct value_reader member = number_in(FIRST_ARGUMENT);
	struct {
		int16_t before, wanted;
	} inner = { 1, -77 };
	const void *outer[] = { NULL, &inner };

	rig_open((struct rig_options){ .engine.has_values = true });
	counted.type = VALUE_COUNTED;
	counted.length = number_in(SECOND_ARGUMENT).path;
	array.most_bytes = 3;
	member.path.load_count = member.path.bytes = 2;
	member.path.offsets[0] = sizeof(void *);
	member.path.offsets[1] = 2;
	member.path.bits = 16;
	member.path.is_signed = true;
	memset(pages, 'x', 2 * page);
	mprotect(end, page, PROT_NONE);
	assert_string_equal(key_for(text, NULL, 0), KEY_NULL);
	assert_string_equal(key_for(text, (void *)-8L, 0), KEY_UNREADABLE);
	assert_string_equal(key_for(text, end - 3, 0), KEY_UNREADABLE);
	assert_string_equal(key_for(array, end - 3, 0), "xxx");
	assert_string_equal(key_for(counted, end - 2, 2), "xx");
	assert_string_equal(key_for(counted, NULL, 0), "");
	assert_string_equal(key_for(counted, pages, -1ULL) + VALUE_TEXT_BYTES - 2, "x…");
	assert_string_equal(key_for(text, pages + page - 9, 0) + VALUE_TEXT_BYTES - 2, "x…");
	end[-1] = 0;
	assert_string_equal(key_for(text, end - 3, 0), "xx");
	assert_string_equal(key_for(text, end - VALUE_TEXT_BYTES, 0) + VALUE_TEXT_BYTES - 2, "x");
	assert_string_equal(key_for(text, memcpy(on_stack, "near", 5), 0), "near");
	assert_string_equal(key_for(member, outer, 0), "-77");
	assert_string_equal(key_for(member, end - 4, 0), KEY_UNREADABLE);
	outer[1] = NULL;
	assert_string_equal(key_for(member, outer, 0), KEY_NULL);
	assert_int_equal(rig.profile.warnings.count, 0);
	munmap(pages, 3 * page);
}

static bool flickers;

static void *flicker(void *page)
{
	while (__atomic_load_n(&flickers, __ATOMIC_RELAXED)) {
		mprotect(page, 1, PROT_NONE);
		mprotect(page, 1, PROT_READ);
	}
	return NULL;
}

static void a_string_may_vanish_while_it_is_read(void **state)
{
	char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	pthread_t thread;

	open_with((struct rig_options){ 0 },
		  (struct value_rules){ .key = text_in(THIRD_ARGUMENT) });
	memcpy(page, "here", 5);
	flickers = true;
	pthread_create(&thread, NULL, flicker, page);
	for (int i = 0; i < 5000; i++)
		call(0, NULL, page);
	__atomic_store_n(&flickers, false, __ATOMIC_RELAXED);
	pthread_join(thread, NULL);
	rig_read();
	assert_int_equal(key_tally("here")->calls + key_tally(KEY_UNREADABLE)->calls, 5000);
	munmap(page, 1);
}

static void ignore_call(void *context, const struct ended_call *ended)
{
}

static void reading_keeps_the_registers_and_takes_little_stack(void **state)
{
	uint64_t seed = 1, *sp = (uint64_t *)sp_at(0, 0);
	struct value_rules rules = only_if(
		(struct value_condition){ .outcomes = IS_LESS | IS_GREATER }, text_in(RESULT));

	rules.key = rules.shown[rules.shown_count++] = text_in(RESULT);
	rules.key.at_return = rules.shown->at_return = rules.decides_at_return = true;
	open_with((struct rig_options){ .engine = { .slowest = 2, .listener.take = ignore_call } },
		  rules);
	for (int turn = 0; turn < 40; turn++) {
		bool is_in_go = turn / 20;
		struct hook_site site = rig.sites[0][turn % 2];
		struct machine before, after;

		site.hook_roles = is_in_go ? HOOK_IN_GO : 0;
		site.handler = (uintptr_t)rig.hook + arena_handler(&site);
		for (size_t i = 0; i < ARRAY_SIZE(before.values); i++)
			before.values[i] = next_random(&seed);
		before.flags = next_random(&seed) & FLAGS;
		before.values[SP] = (uint64_t)sp;
		before.values[RESULT] = (uintptr_t) "text";
		for (uint64_t *word = sp - STACK_WORDS / 2; word < sp; word++)
			*word = UNTOUCHED;
		after = before;
		hit_site(&site, &after);
		after.flags &= FLAGS;
		assert_true(memcmp(&before, &after, sizeof(before)) == 0);
		assert_in_range(bytes_used_below(sp), 16,
				is_in_go ? MOST_GO_STACK_BYTES : MOST_STACK_BYTES_WITH_VALUES);
	}
	rig_read();
	assert_int_equal(key_tally("text")->returned, 20);
#ifdef __aarch64__
	uint8_t vector[256] = { 0 };
	uint64_t bytes;

	if (!(getauxval(AT_HWCAP) & HWCAP_SVE))
		return;
	__asm__ volatile(".arch_extension sve; ptrue p9.b; dup z21.b, 7");
	call(0, NULL, NULL);
	__asm__ volatile("mov p1.b, p9.b; st1b z21.b, p1, [%1]; rdvl %0, 1"
			 : "=r"(bytes)
			 : "r"(vector)
			 : "memory");
	assert_int_equal(vector[bytes - 1], 7);
#endif
}

/* In a child, it reads a string before and after a filter that kills for that call. */
static void read_around_filter(uint32_t forbidden)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, forbidden, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { ARRAY_SIZE(filter), filter };
	int status, child = fork();

	if (!child) {
		call(0, NULL, (void *)"before");
		hit_with((struct site){ 0 }, HOOK_PRCTL,
			 (struct machine){ .values = { [SP] = sp_at(0, 0),
						       [FIRST_ARGUMENT] = PR_SET_SECCOMP,
						       [SECOND_ARGUMENT] = SECCOMP_MODE_FILTER,
						       [THIRD_ARGUMENT] = (uintptr_t)&program } });
		status = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
			 prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
		call(0, NULL, (void *)"after");
		syscall(SYS_exit_group, status);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_int_equal(status, 0);
	rig_read();
}

static void reading_ends_before_a_filter_that_forbids_it(void **state)
{
	open_with((struct rig_options){ .children = true },
		  (struct value_rules){ .key = text_in(THIRD_ARGUMENT) });
	read_around_filter(SYS_reboot);
	assert_true(!has_warning("seccomp"));
	read_around_filter(SYS_process_vm_readv);
	read_around_filter(SYS_gettid);
	assert_int_equal(key_tally("before")->calls, 3);
	assert_int_equal(key_tally("after")->calls, 1);
	assert_int_equal(key_tally(KEY_UNREADABLE)->calls, 2);
	assert_true(has_warning("seccomp"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(keys_count_the_calls_of_all_threads_and_depths),
		RIG_TEST(further_keys_share_a_row_until_a_reset),
		RIG_TEST(registers_give_the_same_counts_through_mutes_and_resets),
		RIG_TEST(each_register_can_be_the_key),
		RIG_TEST(the_cost_of_a_key_is_taken_out_of_the_caller_alone),
		RIG_TEST(a_call_that_is_left_out_is_part_of_its_caller),
		RIG_TEST(a_key_can_be_what_the_call_returns),
		RIG_TEST(a_condition_on_the_result_fails_without_a_return),
		RIG_TEST(a_coroutine_carries_its_values_to_another_thread),
		RIG_TEST(any_pointer_gives_a_value_or_says_why_not),
		RIG_TEST(a_string_may_vanish_while_it_is_read),
		RIG_TEST(reading_keeps_the_registers_and_takes_little_stack),
		RIG_TEST(reading_ends_before_a_filter_that_forbids_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
