/*
 * To hide a thread that matters is worse than to show one that does not. So a thread is idle only
 * if it hardly runs, sits in one stack, and either has company there or plainly waits for others.
 */
#include "report/view/idle.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/str.h"
#include "profile/tree.h"
#include "report/view/figure.h"
#include "report/view/frames.h"

#define MOST_CPU_SHARE 0.02
#define LEAST_SHARE_IN_ONE_STACK 0.9
/* Of its process's time, for a thread without company. */
#define LEAST_LIFETIME_SHARE 0.75
/* Where no thread runs, a few that wait alike are more likely the problem than a pool. */
#define LEAST_POOL_BESIDE_WORK 4
#define LEAST_POOL 8
/* How far from a wait a function's name still tells what the wait is for. */
#define TELLING_FRAMES 12
#define NAME_WIDTH 40

enum purpose {
	PURPOSE_OTHER, /* a mutex, a disk, or whatever else holds work up */
	PURPOSE_INPUT, /* new work or an answer, as from a socket, a pipe or a timer */
	PURPOSE_WAKE_UP,
	PURPOSE_JOIN,
};

struct process {
	struct key key;
	uint64_t longest_ns; /* of its threads' wall times */
	bool has_work, has_shown;
};

/* The threads of one process that sit in one stack. */
struct pool {
	struct key key;
	size_t size, shown_size;
};

struct thread {
	struct key key;
	const struct profile_task *task;
	struct process *process;
	uint64_t cpu_ns, off_cpu_ns, blocked_ns;
	uint32_t path; /* of its longest wait */
	uint64_t path_ns;
	enum purpose purpose;
	struct pool *pool; /* NULL if it runs, or moves between stacks */
	bool is_idle;
	uint64_t set_aside_ns; /* of the waits that would be shown */
};

/* Threads that were not told apart have only their name. */
static struct key key_of(const struct profile_task *task)
{
	return (struct key){ (uint64_t)task->pid << 32 | (uint32_t)task->tid,
			     task->tid ? 0 : hash_text(0, task->thread_name) };
}

static void add_times(const struct profile_tree *tree, struct map *threads)
{
	int cpu = tree_find_metric(tree, "cpu-ns"),
	    off_cpu = tree_find_metric(tree, OFF_CPU_METRIC);

	for (uint32_t i = 0; cpu >= 0 && off_cpu >= 0 && i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		const struct profile_task *task = &tree->tasks[path->task];
		struct thread *thread = map_find_or_add(threads, key_of(task), sizeof(*thread));
		uint64_t wait_ns = path->values[off_cpu];

		thread->task = task;
		thread->cpu_ns += path->values[cpu];
		thread->off_cpu_ns += wait_ns;
		/* That time depends on the machine's load, and not on the thread. */
		if (is_among(tree->frames[path->frame].name, STRINGS("[run queue]", "[CPU quota]")))
			continue;
		thread->blocked_ns += wait_ns;
		if (wait_ns > thread->path_ns) {
			thread->path = i;
			thread->path_ns = wait_ns;
		}
	}
}

/* In snake case or camel case. Frees the name. */
static bool has_word(char *name, const char *const *words)
{
	char word[16];
	size_t length = 0;
	bool has = false;

	for (const char *at = name; !has; at++) {
		unsigned char letter = (unsigned char)*at;

		if (!isalpha(letter) ||
		    (isupper(letter) && length && islower((unsigned char)at[-1]))) {
			word[length] = '\0';
			has = is_among(word, words);
			length = 0;
		}
		if (!letter)
			break;
		if (isalpha(letter) && length + 1 < sizeof(word))
			word[length++] = (char)tolower(letter);
	}
	free(name);
	return has;
}

/* The kernel has one futex for a mutex, a condition variable and a thread's end. */
static enum purpose purpose_of_futex(const struct profile_tree *tree, const struct thread *thread)
{
	const char *const *locks =
		STRINGS("lock", "mutex", "rwlock", "rdlock", "wrlock", "timedlock", "clocklock",
			"flock", "lockf", "fcntl", "contended", "monitorenter");
	/* Without the C library's debug file, pthread_join leaves only nameless frames. */
	bool is_nameless = thread->task->tid == thread->task->pid, is_inner = true, joins = false;
	bool has_condition = false, is_programs = false;
	uint32_t at = tree->paths[thread->path].parent;

	for (size_t i = 0; i < TELLING_FRAMES && at != NO_PARENT;
	     i++, at = tree->paths[at].parent) {
		const struct profile_frame *frame = &tree->frames[tree->paths[at].frame];

		/* Python's queues and conditions are made of its lock. */
		if (starts_with(or_empty(frame->name), "PyThread_acquire_lock"))
			return PURPOSE_INPUT;
		if (has_word(frame_bare_name(frame), locks))
			return PURPOSE_OTHER;
		joins |= has_word(frame_bare_name(frame), STRINGS("join", "clockjoin"));
		has_condition |= has_word(frame_qualified_name(frame),
					  STRINGS("cond", "condvar", "condition"));
		is_programs |= frame_origin(frame) == ORIGIN_PROGRAM;
		is_inner &= frame_origin(frame) == ORIGIN_RUNTIME;
		if (is_inner || !i)
			is_nameless &= starts_with(or_empty(frame->name), "libc.so.6+0x");
	}
	if (joins || is_nameless)
		return PURPOSE_JOIN;
	/* A program may have made a lock of a semaphore or a bare futex. */
	return has_condition || !is_programs ? PURPOSE_WAKE_UP : PURPOSE_INPUT;
}

static enum purpose purpose_of(const struct profile_tree *tree, const struct thread *thread)
{
	const struct profile_path *path = &tree->paths[thread->path];
	const char *reason = tree->frames[path->frame].name;

	if (path->parent == NO_PARENT)
		return PURPOSE_OTHER;
	if (is_among(reason, STRINGS("[lock]")))
		return purpose_of_futex(tree, thread);
	if (is_among(reason, STRINGS("[signal]", "[poll]")))
		return PURPOSE_WAKE_UP;
	return is_among(reason, STRINGS("[network]", "[pipe]", "[sleep]")) ? PURPOSE_INPUT
									   : PURPOSE_OTHER;
}

static uint64_t hash_stack(const struct profile_tree *tree, uint32_t path)
{
	uint64_t hash = 0;

	for (; path != NO_PARENT; path = tree->paths[path].parent)
		hash = hash_number(hash, tree->paths[path].frame);
	return hash;
}

static void place_thread(const struct profile_tree *tree, struct thread *thread,
			 struct map *processes, struct map *pools)
{
	uint64_t pid = (uint64_t)thread->task->pid, wall_ns = thread->cpu_ns + thread->off_cpu_ns;
	struct process *process =
		map_find_or_add(processes, (struct key){ pid, 0 }, sizeof(*process));
	bool works = (double)thread->cpu_ns > MOST_CPU_SHARE * (double)wall_ns;

	thread->process = process;
	process->has_work |= works;
	if (thread->task->tid)
		process->longest_ns = MAX(process->longest_ns, wall_ns);
	/* Without a pid, each may be the only thread of its process. */
	if (works || !pid || !thread->path_ns ||
	    (double)thread->path_ns < LEAST_SHARE_IN_ONE_STACK * (double)thread->blocked_ns)
		return;
	thread->purpose = purpose_of(tree, thread);
	thread->pool = map_find_or_add(pools, (struct key){ pid, hash_stack(tree, thread->path) },
				       sizeof(*thread->pool));
	thread->pool->size += thread->task->tid ? 1 : LEAST_POOL;
}

static bool seems_idle(const struct thread *thread)
{
	const struct process *process = thread->process;

	if (thread->purpose == PURPOSE_OTHER)
		return false;
	if (thread->purpose == PURPOSE_JOIN ||
	    thread->pool->size >= (process->has_work ? LEAST_POOL_BESIDE_WORK : LEAST_POOL))
		return true;
	return thread->purpose == PURPOSE_WAKE_UP && process->has_work &&
	       (double)thread->off_cpu_ns >= LEAST_LIFETIME_SHARE * (double)process->longest_ns;
}

static void name_pool(const struct profile_tree *tree, const struct thread *thread,
		      struct idle_threads *idle)
{
	uint32_t *owners = frames_find_owners(tree);

	idle->function = tree->frames[owners[tree->paths[thread->path].parent]].name;
	idle->reason = tree->frames[tree->paths[thread->path].frame].name;
	free(owners);
}

/* Returns whether any other thread is shown. */
static bool count_shown(const struct profile_tree *all, const struct profile_tree *shown,
			struct idle_threads *idle)
{
	int off_cpu = tree_find_metric(shown, OFF_CPU_METRIC);
	const struct thread *largest = NULL;
	bool has_others = false;

	for (size_t i = 0; i < shown->path_count; i++) {
		const struct profile_path *path = &shown->paths[i];
		struct thread *thread = map_find(&idle->threads, key_of(&shown->tasks[path->task]));

		has_others |= (!thread || !thread->is_idle) && tree_path_has_values(shown, i);
		if (!thread || !thread->is_idle || !path->values[off_cpu])
			continue;
		idle->off_cpu_ns += path->values[off_cpu];

		bool is_counted = thread->set_aside_ns;

		thread->set_aside_ns += path->values[off_cpu];
		if (is_counted)
			continue;
		idle->count++;
		idle->may_be_more |= !thread->task->tid;
		if (++thread->pool->shown_size > idle->pool_size) {
			idle->pool_size = thread->pool->shown_size;
			largest = thread;
		}
	}
	idle->whole_ns = tree_total(shown, (size_t)off_cpu) +
			 tree_total(shown, (size_t)tree_find_metric(shown, "cpu-ns"));
	if (largest)
		name_pool(all, largest, idle);
	return has_others;
}

void idle_threads_find(const struct profile_tree *all, const struct profile_tree *shown,
		       struct idle_threads *idle)
{
	struct map processes = { 0 }, pools = { 0 }, *threads = &idle->threads;

	*idle = (struct idle_threads){ 0 };
	add_times(all, threads);
	for (size_t i = 0; i < threads->count; i++)
		place_thread(all, threads->items[i], &processes, &pools);
	for (size_t i = 0; i < threads->count; i++) {
		struct thread *thread = threads->items[i];

		thread->is_idle = seems_idle(thread);
		thread->process->has_shown |= !thread->is_idle;
	}
	for (size_t i = 0; i < threads->count; i++) {
		struct thread *thread = threads->items[i];

		thread->is_idle &= thread->process->has_shown;
	}
	if (!count_shown(all, shown, idle))
		idle_threads_free(idle);
	map_free(&pools);
	map_free(&processes);
}

void idle_threads_free(struct idle_threads *idle)
{
	map_free(&idle->threads);
	*idle = (struct idle_threads){ 0 };
}

bool *idle_threads_mark(const struct idle_threads *idle, const struct profile_tree *tree)
{
	bool *is_idle = alloc_zeroed(tree->task_count, sizeof(*is_idle));

	for (size_t i = 0; i < tree->task_count; i++) {
		const struct thread *thread = map_find(&idle->threads, key_of(&tree->tasks[i]));

		is_idle[i] = thread && thread->is_idle;
	}
	return is_idle;
}

uint64_t idle_threads_set_aside_ns(const struct idle_threads *idle, const struct profile_task *task)
{
	const struct thread *thread = map_find(&idle->threads, key_of(task));

	return thread ? thread->set_aside_ns : 0;
}

void idle_threads_label(const struct idle_threads *idle, struct profile_tree *tree)
{
	for (size_t i = 0; i < tree->task_count; i++) {
		uint64_t ns = idle_threads_set_aside_ns(idle, &tree->tasks[i]);
		char *name = tree->tasks[i].thread_name;

		if (!ns)
			continue;
		tree->tasks[i].thread_name =
			alloc_printf("%s%swithout %s idle", or_empty(name), name ? ", " : "",
				     figure_duration((double)ns).text);
		free(name);
	}
}

char *idle_threads_describe(const struct idle_threads *idle)
{
	if (!idle->count)
		return NULL;

	char *function = shorten_name(or_empty(idle->function), NAME_WIDTH);
	struct figure some = idle->pool_size < idle->count
				     ? figure_printf("%zu of them ", idle->pool_size)
				     : (struct figure){ "" };
	char *sentence = alloc_printf("%zu%s idle thread%s set aside, with %s of waiting (%sin %s "
				      "%s). That is %s of all threads' time; --idle shows %s.",
				      idle->count, idle->may_be_more ? " or more" : "",
				      idle->count == 1 && !idle->may_be_more ? " is" : "s are",
				      figure_duration((double)idle->off_cpu_ns).text, some.text,
				      function, or_empty(idle->reason),
				      figure_share(idle->off_cpu_ns, idle->whole_ns).text,
				      idle->count == 1 ? "it" : "them");

	free(function);
	return sentence;
}
