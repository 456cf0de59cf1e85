#include "engine/stacks/tasks.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/system.h"
#include "engine/stacks/listings.h"
#include "engine/stacks/threads.h"

#define REFRESH_NS NS_PER_SECOND
/* What the rings of samples are sized for. */
#define RINGS_LAST_NS (NS_PER_SECOND / 8)

struct area {
	uint64_t start, end, file_offset;
	struct binary *binary;
};

struct thread {
	struct key key;
	bool is_gone, has_number;
	uint32_t number, cmdline_version;
	char name[TASK_NAME_BYTES];
	uint64_t *event_ids; /* by CPU */
	size_t event_id_count;
};

static struct key key_of(int id)
{
	return (struct key){ (uint64_t)id, 0 };
}

static void set_name(char name[TASK_NAME_BYTES], const char *text)
{
	char copy[TASK_NAME_BYTES];

	snprintf(copy, sizeof(copy), "%s", text);
	memcpy(name, copy, sizeof(copy));
}

static void read_name(char name[TASK_NAME_BYTES], int id)
{
	char *text = threads_proc_is_ours() ? system_line("", "/proc/%d/comm", id) : NULL;

	set_name(name, text ? text : "[unknown]");
	free(text);
}

static uint64_t record_ns(const struct tasks *tasks)
{
	return tasks->record_ns ?: monotonic_ns();
}

static void forget_program(struct sampled_process *process)
{
	jit_close(process->jit);
	process->jit = NULL;
	for (size_t i = 0; i < process->area_count; i++)
		binary_release(process->areas[i].binary);
	free(process->areas);
	process->areas = NULL;
	process->area_count = 0;
}

/* The index of the first area that ends after the address. */
static size_t first_after(const struct sampled_process *process, uint64_t address)
{
	size_t at = ADDRESS_FLOOR(process->areas, process->area_count, address);

	return at == LOOKUP_NONE ? 0 : at + (process->areas[at].end <= address);
}

static void replace_areas(struct sampled_process *process, size_t from, size_t to,
			  const struct area *pieces, size_t piece_count)
{
	size_t tail = process->area_count - to, count = from + piece_count + tail;

	for (size_t i = 0; i < piece_count; i++)
		binary_use(pieces[i].binary);
	for (size_t i = from; i < to; i++)
		binary_release(process->areas[i].binary);
	while (process->area_count < count)
		*ARRAY_APPEND(process->areas, process->area_count) = (struct area){ 0 };
	memmove(&process->areas[from + piece_count], &process->areas[to], tail * sizeof(*pieces));
	memcpy(&process->areas[from], pieces, piece_count * sizeof(*pieces));
	process->area_count = count;
}

/* Nothing reports an unmapping: an area lasts until another takes its place. */
static void add_area(struct tasks *tasks, struct sampled_process *process,
		     const struct mapping *mapping)
{
	const struct area *areas = process->areas;
	struct binary *binary =
		binaries_get(&tasks->binaries, mapping, process->pid, process->parent_pid);
	size_t from = first_after(process, mapping->start), to = from, count = 0;
	struct area pieces[3];

	while (to < process->area_count && areas[to].start < mapping->end)
		to++;
	if (from < to && areas[from].start < mapping->start) {
		pieces[count] = areas[from];
		pieces[count++].end = mapping->start;
	}
	pieces[count++] =
		(struct area){ mapping->start, mapping->end, mapping->file_offset, binary };
	if (from < to && areas[to - 1].end > mapping->end) {
		pieces[count] = areas[to - 1];
		pieces[count].file_offset += mapping->end - pieces[count].start;
		pieces[count++].start = mapping->end;
	}
	replace_areas(process, from, to, pieces, count);
	/* To read a runtime's symbols takes long enough for a brief process to end. */
	if (!process->jit &&
	    (strcmp(binary_path(binary), JIT_MODULE) == 0 || jit_runtime_of(binary_path(binary)))) {
		process->jit = jit_open(&tasks->jits, tasks->binaries.stacks, process->pid);
		jit_locate(process->jit, process->parent_pid);
	}
}

static void read_areas(struct tasks *tasks, struct sampled_process *process)
{
	struct procfs procfs;
	size_t count;

	process->read_ns = monotonic_ns();
	if (process->pid <= 0 || procfs_open(process->pid, &procfs))
		return;

	struct mapping *mappings = procfs_mappings(&procfs, &count);
	for (size_t i = 0; i < count; i++) {
		if (mappings[i].is_data)
			continue;
		/* What the records have told is truer to the time of the sample. */
		if (!ADDRESS_RANGE(process->areas, process->area_count, mappings[i].start) ||
		    !ADDRESS_RANGE(process->areas, process->area_count, mappings[i].end - 1))
			add_area(tasks, process, &mappings[i]);
	}
	mappings_free(mappings, count);
	procfs_close(&procfs);
}

static struct sampled_process *empty_process(struct tasks *tasks, int pid)
{
	struct sampled_process *process = map_find(&tasks->processes, key_of(pid));

	if (!process)
		process = map_add(&tasks->processes, key_of(pid), sizeof(*process));
	forget_program(process);
	process->pid = pid;
	process->is_gone = false;
	return process;
}

struct sampled_process *tasks_process(struct tasks *tasks, int pid)
{
	struct sampled_process *process = map_find(&tasks->processes, key_of(pid));

	if (!process) {
		process = empty_process(tasks, pid);
		read_name(process->name, pid);
		cmdline_discover(&process->cmdline, pid, process->name);
		read_areas(tasks, process);
	}
	return process;
}

bool tasks_know(const struct tasks *tasks, int pid)
{
	return map_find(&tasks->processes, key_of(pid));
}

const struct place *tasks_place(struct tasks *tasks, struct sampled_process *process,
				uint64_t address)
{
	const struct area *area = ADDRESS_RANGE(process->areas, process->area_count, address);

	if (!area)
		return NULL;
	return binaries_place(&tasks->binaries, area->binary,
			      address - area->start + area->file_offset);
}

void tasks_begin_sample(struct tasks *tasks, struct sampled_process *process)
{
	if (process->jit && jit_is_used(process->jit))
		jit_advance(process->jit, record_ns(tasks));
}

static enum jit_runtime runtime_of(const struct sampled_process *process)
{
	enum jit_runtime runtime = JIT_UNKNOWN;

	for (size_t i = 0; !runtime && i < process->area_count; i++)
		runtime = jit_runtime_of(binary_path(process->areas[i].binary));
	return runtime;
}

/* The process may have changed its user or its root since it first mapped such code. */
static void begin_to_use_jit(struct tasks *tasks, struct sampled_process *process)
{
	int parent_pid = jit_locate(process->jit, process->parent_pid);

	/* No record told of a fork from before the attach. */
	if (parent_pid > 0 && !process->parent_pid) {
		struct jit *parent = tasks_process(tasks, parent_pid)->jit;

		if (parent)
			jit_inherit(process->jit, parent, record_ns(tasks));
	}
	jit_use(process->jit, runtime_of(process));
	tasks_begin_sample(tasks, process);
}

uint32_t tasks_generated_frame(struct tasks *tasks, struct sampled_process *process,
			       uint64_t address)
{
	if (!jit_is_used(process->jit))
		begin_to_use_jit(tasks, process);
	return jit_frame(process->jit, address);
}

bool tasks_refresh(struct tasks *tasks, struct sampled_process *process)
{
	if (process->read_ns && monotonic_ns() - process->read_ns < REFRESH_NS)
		return false;
	read_areas(tasks, process);
	return true;
}

static struct thread *find_thread(struct tasks *tasks, int tid)
{
	struct thread *thread = map_find(&tasks->threads, key_of(tid));

	if (!thread) {
		thread = map_add(&tasks->threads, key_of(tid), sizeof(*thread));
		read_name(thread->name, tid);
	}
	return thread;
}

static void start_thread(struct tasks *tasks, int tid, const char *name)
{
	struct thread *thread = map_find(&tasks->threads, key_of(tid));
	struct thread fresh = { .key = key_of(tid) };

	set_name(fresh.name, name);
	if (!thread)
		thread = map_add(&tasks->threads, fresh.key, sizeof(*thread));
	free(thread->event_ids);
	*thread = fresh;
}

void tasks_fork(struct tasks *tasks, int pid, int tid, int parent_pid, int parent_tid)
{
	const char *name = find_thread(tasks, parent_tid)->name;

	start_thread(tasks, tid, name);
	if (pid == parent_pid)
		return;

	const struct sampled_process *parent = tasks_process(tasks, parent_pid);
	struct sampled_process *child = empty_process(tasks, pid);

	child->parent_pid = parent_pid;
	child->is_in_exec = false;
	set_name(child->name, name);
	cmdline_inherit(&child->cmdline, &parent->cmdline);
	if (parent->area_count)
		replace_areas(child, 0, 0, parent->areas, parent->area_count);
	if (parent->jit) {
		child->jit = jit_open(&tasks->jits, tasks->binaries.stacks, pid);
		jit_inherit(child->jit, parent->jit, record_ns(tasks));
	}
}

void tasks_rename(struct tasks *tasks, int pid, int tid, const char *name, bool is_exec)
{
	struct sampled_process *process =
		is_exec ? empty_process(tasks, pid) : tasks_process(tasks, pid);

	process->is_in_exec |= is_exec;
	if (tid == pid)
		set_name(process->name, name);
	if (is_exec)
		cmdline_exec(&process->cmdline, pid, name);
	else if (tid == pid)
		cmdline_expect_change(&process->cmdline);
	start_thread(tasks, tid, name);
}

void tasks_map(struct tasks *tasks, int pid, const struct mapping *mapping)
{
	struct sampled_process *process = tasks_process(tasks, pid);

	if (!process->cmdline.text)
		cmdline_refresh(&process->cmdline, pid, process->name);
	add_area(tasks, process, mapping);
}

uint32_t tasks_number(struct tasks *tasks, int pid, int tid)
{
	struct thread *thread = find_thread(tasks, tid);
	struct sampled_process *process = tasks_process(tasks, pid);
	struct cmdline *cmdline = &process->cmdline;

	cmdline_refresh(cmdline, pid, process->name);
	if (!thread->has_number || thread->cmdline_version != cmdline->version)
		thread->number = stacks_task(tasks->binaries.stacks,
					     &(struct profile_task){ pid, tid, process->name,
								     thread->name, cmdline->text });
	thread->cmdline_version = cmdline->version;
	/* The kernel gives no id to a thread that is ending, or is outside our namespace. */
	thread->has_number = tid > 0;
	return thread->number;
}

bool tasks_is_second_event(struct tasks *tasks, int tid, size_t cpu, uint64_t event_id)
{
	struct thread *thread = find_thread(tasks, tid);

	while (thread->event_id_count <= cpu)
		*ARRAY_APPEND(thread->event_ids, thread->event_id_count) = 0;
	if (!thread->event_ids[cpu])
		thread->event_ids[cpu] = event_id;
	return tid > 0 && thread->event_ids[cpu] != event_id;
}

static void warn_of_limits(const struct binaries *binaries, struct profile *profile)
{
	const struct stacks *stacks = binaries->stacks;
	struct notes *warnings = &profile->warnings;

	if (profile->sampling.lost && binaries->longest_look_up_ns > RINGS_LAST_NS)
		notes_add(warnings, "reading debug information during the run took so long that "
				    "samples were lost meanwhile: --no-lines leaves it unread");
	if (stacks->keeps_lines && (stacks->coarsened || stacks->lacks_addresses))
		notes_add(warnings,
			  "there are too many distinct addresses to keep: later stacks have their "
			  "functions, but lack some lines and inlined functions; sample for less "
			  "time");
	if (stacks->lacks_cmdlines)
		notes_add(warnings,
			  "after %d distinct command lines, processes are counted by their names",
			  STACKS_MAX_CMDLINES);
}

static void settle_jits(struct tasks *tasks, bool may_take_long)
{
	for (size_t i = 0; i < tasks->processes.count; i++) {
		const struct sampled_process *process = tasks->processes.items[i];

		if (process->jit)
			jit_settle(process->jit, may_take_long);
	}
}

static struct image *find_image(void *binaries, const char *module)
{
	return binaries_image(binaries, module);
}

void tasks_export(struct tasks *tasks, const char *weight_name, struct profile *profile)
{
	struct binaries *binaries = &tasks->binaries;
	struct stacks *stacks = binaries->stacks;
	struct profile_sampling *sampling = &profile->sampling;

	settle_jits(tasks, profile->final);
	stacks_begin_dump(stacks, profile->final);
	stacks_export(stacks, weight_name, &sampling->tree);
	warn_of_limits(binaries, profile);
	jits_warn(&tasks->jits, stacks, &sampling->tree, &profile->warnings);
	if (!stacks->keeps_lines)
		return;
	binaries_look_up_lines(binaries, UINT64_MAX);
	stacks_export_addresses(stacks, weight_name, &sampling->by_address);
	line_problems_warn(&binaries->line_problems, &sampling->tree, &profile->warnings);
	if (stacks->keeps_listings)
		listings_make(sampling, stacks->saves_listings, find_image, binaries,
			      &profile->warnings);
}

void tasks_forget_numbers(struct tasks *tasks)
{
	for (size_t i = 0; i < tasks->threads.count; i++)
		((struct thread *)tasks->threads.items[i])->has_number = false;
}

static bool has_ended(struct key key)
{
	return getpgid((pid_t)key.first) < 0 && errno == ESRCH;
}

static void sweep(struct tasks *tasks, bool drop_all)
{
	for (size_t i = tasks->threads.count; i--;) {
		struct thread *thread = tasks->threads.items[i];

		if (drop_all || thread->is_gone) {
			free(thread->event_ids);
			map_remove(&tasks->threads, thread);
		} else {
			thread->is_gone = has_ended(thread->key);
		}
	}
	for (size_t i = tasks->processes.count; i--;) {
		struct sampled_process *process = tasks->processes.items[i];

		if (drop_all || process->is_gone) {
			forget_program(process);
			cmdline_free(&process->cmdline);
			map_remove(&tasks->processes, process);
		} else {
			process->is_gone = has_ended(process->key);
			if (process->is_gone && process->jit)
				jit_end(process->jit);
		}
	}
}

void tasks_sweep(struct tasks *tasks)
{
	sweep(tasks, false);
	settle_jits(tasks, false);
	binaries_sweep(&tasks->binaries);
}

void tasks_free(struct tasks *tasks)
{
	sweep(tasks, true);
	map_free(&tasks->threads);
	map_free(&tasks->processes);
	binaries_free(&tasks->binaries);
	jits_free(&tasks->jits);
}
