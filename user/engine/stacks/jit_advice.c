#include "engine/stacks/jit_advice.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "engine/stacks/stacks.h"

#define MAX_PROCESSES 4096
#define MAX_LIMIT_WARNINGS 5
#define NOTABLE_SHARE 0.05
#define JVM_FRAME_POINTERS "-XX:+PreserveFramePointer"

static const struct runtime {
	const char *modules[3];
	const char *how_to_get_a_map, *how_to_get_a_fuller_one;
} runtimes[] = {
	[JIT_UNKNOWN] = { { NULL },
			  "if its runtime has a switch for a perf map, turn that on",
			  "see whether its runtime can list all of its code" },
	[JIT_NODE] = { { "node", "nodejs", "libnode.so*" },
		       "run node with --perf-basic-prof --interpreted-frames-native-stack, or put "
		       "those in NODE_OPTIONS",
		       "run node with --perf-basic-prof, which lists all of its code" },
	[JIT_JVM] = { { "libjvm.so" },
		      "run `jcmd PID Compiler.perfmap` before the sampling ends, or start java "
		      "with "
		      "-XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit; both need JDK 17",
		      "the JVM lists only what it has compiled so far, so run "
		      "`jcmd PID Compiler.perfmap` shortly before the sampling ends" },
	[JIT_DOTNET] = { { "libcoreclr.so" },
			 "start it with DOTNET_PerfMapEnabled=3 and DOTNET_ReadyToRun=0 in its "
			 "environment",
			 "start it with DOTNET_PerfMapEnabled=3 in its environment" },
	[JIT_PHP] = { { "php", "php[0-9-]*", "libphp*.so" },
		      "run php with -d opcache.jit_debug=16",
		      "PHP lists neither its regular expressions nor what another worker "
		      "compiled" },
};

struct process {
	struct key key;
	enum jit_runtime runtime;
	enum perf_map_state state;
	int error;
	char name[sizeof(((struct perf_map *)NULL)->name)];
};

enum jit_runtime jit_runtime_of(const char *path)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
		const char *const *modules = runtimes[i].modules;

		for (size_t j = 0; j < ARRAY_SIZE(runtimes[i].modules) && modules[j]; j++) {
			if (fnmatch(modules[j], basename(path), 0) == 0)
				return (enum jit_runtime)i;
		}
	}
	return JIT_UNKNOWN;
}

static void note_limits(struct notes *limits, int pid, const struct perf_map *map)
{
	if (map->symbols.has_cut_name)
		notes_add(limits, "/tmp/%s of process %d has names that were cut to %d bytes",
			  map->name, pid, JIT_MAX_NAME_BYTES);
	if (map->symbols.was_full)
		notes_add(limits,
			  "/tmp/%s of process %d has more names than fit into %zu MiB, or into "
			  "%zu MiB with the other maps: the later ones show as " JIT_MODULE,
			  map->name, pid, JIT_MAX_BYTES >> 20, JIT_MAX_ALL_BYTES >> 20);
	if (map->has_skipped)
		notes_add(limits,
			  "/tmp/%s of process %d is too long, and only its last %d MiB were read: "
			  "older code shows as " JIT_MODULE,
			  map->name, pid, (int)(PERF_MAP_MAX_BYTES >> 20));
	if (map->state == PERF_MAP_GIVEN_UP)
		notes_add(limits,
			  "/tmp/%s of process %d kept changing, and was given up after %d MiB: "
			  "later samples show as " JIT_MODULE,
			  map->name, pid, (int)(PERF_MAP_MAX_READ_BYTES >> 20));
}

void jit_advice_note(struct jit_advice *advice, int pid, enum jit_runtime runtime,
		     const struct perf_map *map)
{
	const struct key key = { (uint64_t)pid, 0 };

	/* Those that still run are noted again before each dump. */
	if (advice->by_pid.count == MAX_PROCESSES && !map_find(&advice->by_pid, key))
		map_remove(&advice->by_pid, advice->by_pid.items[pid % MAX_PROCESSES]);

	struct process *process = map_find_or_add(&advice->by_pid, key, sizeof(*process));

	*process = (struct process){ key, runtime, map->state, map->error, "" };
	if (map->is_guessed && map->state != PERF_MAP_OPEN)
		process->state = PERF_MAP_NO_PROCESS;
	memcpy(process->name, map->name, sizeof(process->name));
	if (advice->limits.count < MAX_LIMIT_WARNINGS)
		note_limits(&advice->limits, pid, map);
}

/* Allocated; NULL if another warning tells. */
static char *explain(const struct process *process)
{
	const struct runtime *runtime = &runtimes[process->runtime];
	const char *name = process->name;

	switch (process->state) {
	case PERF_MAP_NO_PROCESS:
		return alloc_printf("it ended before its /tmp could be opened, or pmbpf may not "
				    "look into it; if it wrote no map, %s",
				    runtime->how_to_get_a_map);
	case PERF_MAP_NO_FOLDER:
		return alloc_printf("its /tmp, where a perf map would be, %s",
				    process->error == ENOTDIR  ? "is a link, which is not followed"
				    : process->error == ENOENT ? "does not exist"
							       : "could not be opened");
	case PERF_MAP_ABSENT:
		return alloc_printf("it has no /tmp/%s; %s", name, runtime->how_to_get_a_map);
	case PERF_MAP_NOT_REGULAR:
		return alloc_printf("its /tmp/%s is a link or no regular file, and was not read; "
				    "remove that, and let the runtime write a new one",
				    name);
	case PERF_MAP_FOREIGN:
		return alloc_printf("its /tmp/%s belongs to neither its user nor root, and was not "
				    "read; chown it if you trust it",
				    name);
	case PERF_MAP_UNREADABLE:
		return alloc_printf("its /tmp/%s could not be opened: %s%s", name,
				    strerror(process->error), rights_advice(process->error));
	case PERF_MAP_STALE:
		return alloc_printf("its /tmp/%s is older than the process, and was not read; %s",
				    name, runtime->how_to_get_a_map);
	case PERF_MAP_OPEN:
		return alloc_printf("its /tmp/%s did not list that code in time; %s", name,
				    runtime->how_to_get_a_fuller_one);
	default:
		return NULL;
	}
}

/* What is known of a path's stack. */
struct stack {
	bool has_only_cut;      /* so far */
	bool is_cut_at_jit;     /* the outermost function that is known was generated */
	bool ends_without_name; /* the innermost generated code has none */
};

struct loss {
	uint64_t nameless, truncated;
};

/* One for each task. The caller frees them. */
static struct loss *losses_of(const struct profile_tree *tree, size_t metric)
{
	struct stack *stacks = alloc_zeroed(tree->path_count, sizeof(*stacks));
	struct loss *losses = alloc_zeroed(tree->task_count, sizeof(*losses));

	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		const struct profile_frame *frame = &tree->frames[path->frame];
		bool is_root = path->parent == NO_PARENT;
		struct stack stack = is_root ? (struct stack){ 0 } : stacks[path->parent];

		if (strcmp(frame->module, JIT_MODULE) == 0) {
			stack.is_cut_at_jit |= stack.has_only_cut;
			stack.ends_without_name = strcmp(frame->name, JIT_MODULE) == 0;
		}
		stack.has_only_cut = is_root && strcmp(frame->module, TRUNCATED_NAME) == 0;
		stacks[i] = stack;
		losses[path->task].nameless += stack.ends_without_name ? path->values[metric] : 0;
		losses[path->task].truncated += stack.is_cut_at_jit ? path->values[metric] : 0;
	}
	free(stacks);
	return losses;
}

/* The processes with one runtime and one trouble. The one with the worst thread stands for all. */
struct group {
	uint64_t nameless, most;
	const struct process *process;
	const char *process_name;
};

static void warn_of_group(const struct group *group, struct notes *warnings)
{
	char *why = explain(group->process);

	if (why)
		notes_add(
			warnings,
			"code that process %d (%s) generated has no names, and shows as " JIT_MODULE
			": %s",
			(int)group->process->key.first, group->process_name, why);
	free(why);
}

static void warn_by_metric(const struct jit_advice *advice, const struct profile_tree *tree,
			   size_t metric, struct notes *warnings)
{
	struct group groups[ARRAY_SIZE(runtimes)][PERF_MAP_OPEN + 1] = { 0 };
	double notable = NOTABLE_SHARE * (double)tree_total(tree, metric);
	struct loss *losses = losses_of(tree, metric);
	uint64_t truncated_in_jvm = 0;

	for (size_t i = 0; i < tree->task_count; i++) {
		const struct profile_task *task = &tree->tasks[i];
		const struct process *process =
			map_find(&advice->by_pid, (struct key){ (uint64_t)task->pid, 0 });

		if (!process)
			continue;
		struct group *group = &groups[process->runtime][process->state];

		group->nameless += losses[i].nameless;
		if (losses[i].nameless > group->most)
			*group = (struct group){ group->nameless, losses[i].nameless, process,
						 task->process_name };
		if (process->runtime == JIT_JVM && !strstr(task->cmdline ?: "", JVM_FRAME_POINTERS))
			truncated_in_jvm += losses[i].truncated;
	}
	for (size_t runtime = 0; runtime < ARRAY_SIZE(groups); runtime++) {
		for (size_t state = 0; state < ARRAY_SIZE(groups[0]); state++) {
			const struct group *group = &groups[runtime][state];

			if (group->process && (double)group->nameless > notable)
				warn_of_group(group, warnings);
		}
	}
	if ((double)truncated_in_jvm > notable)
		notes_add(warnings, "stacks are truncated in Java's compiled code: start java "
				    "with " JVM_FRAME_POINTERS);
	free(losses);
}

void jit_advice_warn(const struct jit_advice *advice, const struct profile_tree *tree,
		     struct notes *warnings)
{
	int waits = tree_find_metric(tree, OFF_CPU_METRIC);

	for (size_t i = 0; i < advice->limits.count; i++)
		notes_add(warnings, "%s", advice->limits.lines[i]);
	if (advice->by_pid.count)
		warn_by_metric(advice, tree, 0, warnings);
	if (advice->by_pid.count && waits >= 0)
		warn_by_metric(advice, tree, (size_t)waits, warnings);
}

void jit_advice_free(struct jit_advice *advice)
{
	map_free(&advice->by_pid);
	notes_free(&advice->limits);
}
