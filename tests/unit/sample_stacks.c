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

#include "core/alloc.h"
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
	const int many = 3 * STACKS_MAX_TASKS, names = STACKS_MAX_CMDLINES + STACKS_MAX_TASKS;
	struct stacks stacks;
	char name[16];

	(void)state;
	stacks_init(&stacks);

	uint32_t frame = stacks_mark(&stacks, "f");
	for (int tid = 1; tid <= many; tid++)
		stacks_count(&stacks, task_of(&stacks, 1, tid, "p", "worker"), &frame, 1, 7);
	assert_int_equal(stacks.tasks.task_count, STACKS_MAX_TASKS + 1);
	assert_int_equal(stacks.tasks.tasks[STACKS_MAX_TASKS].pid, 1);
	for (int pid = 2; pid < 2 + names + 100; pid++) {
		snprintf(name, sizeof(name), "p%d", pid);
		stacks_count(&stacks, task_of(&stacks, pid, pid, name, name), &frame, 1, 7);
	}
	assert_int_equal(task_of(&stacks, 1, 0, "p", "worker"), STACKS_MAX_TASKS);
	assert_samples(&stacks, many + names + 100, STACKS_MAX_TASKS + names + 1);
	stacks_reset(&stacks);
	stacks_count(&stacks, task_of(&stacks, 1, 1, "p", "p"), &frame, 1, 7);
	assert_samples(&stacks, 1, 1);
	stacks_free(&stacks);
}

static void each_process_of_a_large_build_keeps_its_name_and_command_line(void **state)
{
	struct stacks stacks;
	char line[32];

	(void)state;
	stacks_init(&stacks);
	for (int pid = 1; pid <= STACKS_MAX_TASKS + STACKS_MAX_CMDLINES + 10; pid++) {
		snprintf(line, sizeof(line), "cc %d.c", pid);

		uint32_t number =
			stacks_task(&stacks, &(struct profile_task){ pid, pid, (char *)"cc",
								     (char *)"cc", line });
		const struct profile_task *task = &stacks.tasks.tasks[number];

		assert_string_equal(task->process_name, "cc");
		if (pid <= STACKS_MAX_TASKS + STACKS_MAX_CMDLINES)
			assert_string_equal(task->cmdline, line);
		else
			assert_true(!task->cmdline && stacks.lacks_cmdlines);
	}
	stacks_free(&stacks);
}

/* The room is made to look nearly used up, since filling it takes long. */
static void addresses_give_way_to_functions_and_the_two_trees_agree(void **state)
{
	const size_t used[] = { 0, STACKS_MAX_PATHS - 10, STACKS_MAX_PATHS };
	const bool has_callers[] = { true, false, false }, has_innermost[] = { true, true, false };
	struct profile_tree tree;
	struct stacks stacks;

	(void)state;
	for (size_t i = 0; i < ARRAY_SIZE(used); i++) {
		stacks_init(&stacks);

		uint32_t function = stacks_frame(&stacks, "f", "m", 0x10);
		uint32_t frames[] = { stacks_address(&stacks, function, 0x11),
				      stacks_address(&stacks, function, 0x12) };

		stacks.address_path_count = used[i];
		stacks_count(&stacks, task_of(&stacks, 1, 1, "p", "p"), frames, 2, 7);
		assert_int_equal(stacks.coarsened, !has_callers[i]);
		assert_int_equal(stacks.shortened, 0);
		assert_samples(&stacks, 1, 2);
		stacks_export_addresses(&stacks, "cpu-ns", &tree);
		assert_int_equal(tree.paths[1].values[0], 1);
		assert_int_equal(tree.frames[tree.paths[0].frame].instruction_vaddr,
				 has_callers[i] ? 0x12 : 0);
		assert_int_equal(tree.frames[tree.paths[1].frame].instruction_vaddr,
				 has_innermost[i] ? 0x11 : 0);
		profile_tree_free(&tree);
		stacks_free(&stacks);
	}
}

static __attribute__((noinline)) uint64_t byte_of_call(void)
{
	return (uint64_t)__builtin_return_address(0) - 1;
}

/* Each link is another file to the sampler, and the one with the fewest addresses is closed. */
static void lines_outlast_a_file_that_is_deleted_and_swept(void **state)
{
	const uint64_t address = byte_of_call(), line = __LINE__;
	char folder[] = "/tmp/pmbpf-lines-XXXXXX", *program = realpath("/proc/self/exe", NULL);
	struct stacks stacks;
	struct tasks tasks = { .binaries.stacks = &stacks };
	struct profile_tree tree;
	struct procfs procfs;
	size_t count;

	(void)state;
	stacks_init(&stacks);
	stacks.keeps_lines = true;
	assert_int_equal(procfs_open(getpid(), &procfs), 0);
	assert_non_null(mkdtemp(folder));

	struct mapping *mappings = procfs_mappings(&procfs, &count), own = { 0 };

	for (size_t i = 0; i < count; i++)
		own = address - mappings[i].start < mappings[i].end - mappings[i].start
			      ? mappings[i]
			      : own;
	for (int i = 0; i < 65; i++) {
		own.path = alloc_printf("%s/%d", folder, i);
		assert_int_equal(symlink(program, own.path), 0);

		struct binary *binary = binaries_get(&tasks.binaries, &own, 0, 0);

		unlink(own.path);
		free(own.path);
		uint32_t frame = binaries_place(&tasks.binaries, binary,
						address - own.start + own.file_offset)
					 ->frame;

		if (!i)
			stacks_count(&stacks, task_of(&stacks, 1, 1, "p", "p"), &frame, 1, 7);
	}
	rmdir(folder);
	tasks_sweep(&tasks);
	assert_int_equal(tasks.binaries.count, 64);
	stacks_export_addresses(&stacks, "cpu-ns", &tree);
	assert_int_equal(tree.frames[0].line_count, 1);
	assert_int_equal(tree.frames[0].lines[0].line, line);
	profile_tree_free(&tree);
	mappings_free(mappings, count);
	procfs_close(&procfs);
	free(program);
	tasks_free(&tasks);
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
		cmocka_unit_test(each_process_of_a_large_build_keeps_its_name_and_command_line),
		cmocka_unit_test(addresses_give_way_to_functions_and_the_two_trees_agree),
		cmocka_unit_test(lines_outlast_a_file_that_is_deleted_and_swept),
		cmocka_unit_test(stacks_past_the_limit_are_shortened_and_keep_their_samples),
		cmocka_unit_test(a_stub_leads_to_its_caller_before_and_after_its_push),
		cmocka_unit_test(unwinding_a_stack_of_noise_ends),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
