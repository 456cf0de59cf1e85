/* The limits on what sampling keeps, and unwinding where no program can be made to be sampled. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "engine/stacks/step.h"
#include "engine/stacks/unwinder.h"

static void assert_samples(const struct stacks *stacks, uint64_t samples, size_t most_paths)
{
	struct profile_tree tree;

	stacks_export(stacks, "cpu-ns", &tree);
	assert_int_equal(tree_total(&tree, 0), samples);
	assert_int_equal(tree_total(&tree, 1), 7 * samples);
	assert_in_range(tree.path_count, 1, most_paths);
	profile_tree_free(&tree);
}

static uint32_t task_of(struct stacks *stacks, int pid, int tid, const char *process,
			const char *thread)
{
	return stacks_task(
		stacks, &(struct profile_task){ pid, tid, (char *)process, (char *)thread, NULL });
}

static void threads_past_the_limit_are_pooled_and_keep_their_samples(void **state)
{
	const int many = 2 * STACKS_MAX_TASKS + STACKS_MAX_CMDLINES;
	struct stacks stacks;
	char name[16];

	(void)state;
	stacks_init(&stacks);

	uint32_t frame = stacks_mark(&stacks, "f");
	for (int tid = 1; tid <= many; tid++)
		stacks_count(&stacks, task_of(&stacks, 1, tid, "p", "worker"), &frame, 1, 7);
	assert_int_equal(stacks.tasks.task_count, STACKS_MAX_TASKS + 1);
	assert_int_equal(stacks.tasks.tasks[STACKS_MAX_TASKS].pid, 1);
	for (int pid = 2; pid < 2 + many; pid++) {
		snprintf(name, sizeof(name), "p%d", pid);
		stacks_count(&stacks, task_of(&stacks, pid, pid, name, name), &frame, 1, 7);
	}
	assert_int_equal(task_of(&stacks, 1, 0, "p", "worker"), STACKS_MAX_TASKS);
	assert_samples(&stacks, 2L * many, many + 1);
	stacks_reset(&stacks);
	stacks_count(&stacks, task_of(&stacks, 1, 1, "p", "p"), &frame, 1, 7);
	assert_samples(&stacks, 1, 1);
	stacks_free(&stacks);
}

static void stacks_past_the_limit_are_shortened_and_keep_their_samples(void **state)
{
	uint32_t functions[8], frames[100];
	unsigned seed = 1;
	struct stacks stacks;

	(void)state;
	stacks_init(&stacks);
	for (int i = 0; i < 8; i++)
		functions[i] = stacks_frame(&stacks, "f", "m", i);

	uint32_t task = task_of(&stacks, 1, 1, "p", "p");
	for (int sample = 0; sample < 7000; sample++) {
		for (int i = 0; i < 100; i++)
			frames[i] = functions[rand_r(&seed) % 8];
		stacks_count(&stacks, task, frames, 100, 7);
	}
	assert_true(stacks.shortened > 0);
	assert_samples(&stacks, 7000, STACKS_MAX_PATHS);
	stacks_free(&stacks);
}

static struct image *open_libc(void)
{
	struct image *image;
	Dl_info info;
	char *why;

	assert_true(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &info));
	assert_int_equal(image_open(open(info.dli_fname, O_RDONLY), "libc", -1, &image, &why), 0);
	return image;
}

/* A lazy stub of x86-64 is 16 bytes: a jump, a push that ends at byte 11, and another jump. */
static void a_stub_leads_to_its_caller_before_and_after_its_push(void **state)
{
	const uint64_t words[] = { 0x1111, 0x2222 };
	const struct stack_copy stack = { 0x8000, { (const uint8_t *)words, sizeof(words) }, NULL };
	struct rule_registers names = rule_registers(SAMPLED_MACHINE);
	struct image *image = open_libc();
	uint64_t stub = image_info(image)->code[0].start + 32;

	(void)state;
	assert_true(image_is_plt(image, stub));
	for (uint64_t offset = 0; offset < 16; offset++) {
		struct registers callee = { .known = UINT64_MAX }, caller;
		bool is_x86 = SAMPLED_MACHINE == EM_X86_64;
		struct rule rule;

		callee.values[names.stack_pointer] = stack.address;
		callee.values[names.return_address] = is_x86 ? stub + offset : words[0];
		rule_at(image, stub + offset, &rule);
		assert_true(step_out(SAMPLED_MACHINE, &rule.flags, rule.steps, rule.step_count,
				     &stack, &callee, &caller));
		assert_int_equal(caller.values[names.return_address],
				 words[is_x86 && offset >= 11]);
	}
	image_close(image);
}

static void unwinding_a_stack_of_noise_ends(void **state)
{
	static struct sample sample;
	static uint64_t words[512];
	const uint64_t code = (uint64_t)dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), sp = 0x8000;
	struct stacks stacks;
	struct tasks tasks = { .binaries.stacks = &stacks };
	struct unwound unwound;
	size_t deepest = 0;
	unsigned seed = 1;

	(void)state;
	stacks_init(&stacks);
	sample.stack = (struct bytes){ (const uint8_t *)words, sizeof(words) };
	sample.user_chain = (struct addresses){ words, 127 };
	for (int round = 0; round < 2000; round++) {
		for (size_t i = 0; i < 512; i++)
			words[i] = rand_r(&seed) % 4 ? code + rand_r(&seed) % 0x10000
						     : sp + rand_r(&seed) % sizeof(words);
		memcpy(sample.registers, words, sizeof(sample.registers));
		sample.registers[rule_registers(SAMPLED_MACHINE).stack_pointer] = sp;
		sample.ip = words[100];
		unwinder_run(&tasks, tasks_process(&tasks, getpid()), &sample, round % 2, &unwound);
		assert_in_range(unwound.depth, 0, UNWOUND_MAX_DEPTH);
		deepest = unwound.depth > deepest ? unwound.depth : deepest;
	}
	assert_true(deepest > 3);
	tasks_free(&tasks);
	stacks_free(&stacks);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(threads_past_the_limit_are_pooled_and_keep_their_samples),
		cmocka_unit_test(stacks_past_the_limit_are_shortened_and_keep_their_samples),
		cmocka_unit_test(a_stub_leads_to_its_caller_before_and_after_its_push),
		cmocka_unit_test(unwinding_a_stack_of_noise_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
