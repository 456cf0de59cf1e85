#include "engine/stacks/follower.h"

#include <errno.h>
#include <stdlib.h>
#include <time.h>

#include "core/perf.h"
#include "engine/stacks/records.h"

#define RING_BYTES ((size_t)256 * 1024)

struct draining {
	struct follower *follower;
	void (*catch_up)(void *context, uint64_t until_ns);
	void *context;
};

int follower_open(struct follower *follower, size_t cpu_count)
{
	const struct perf_event_attr event = { .type = PERF_TYPE_SOFTWARE,
					       .config = PERF_COUNT_SW_DUMMY,
					       .sample_type = RECORD_ID_FIELDS,
					       .sample_id_all = 1,
					       .use_clockid = 1,
					       .clockid = CLOCK_MONOTONIC,
					       .mmap = 1,
					       .mmap2 = 1,
					       .comm = 1,
					       .comm_exec = 1,
					       .task = 1 };

	for (size_t cpu = 0; cpu < cpu_count; cpu++) {
		int fd = perf_open(&event, -1, (int)cpu, -1, 0);
		int error = fd < 0 ? fd : rings_add(&follower->rings, fd, cpu, RING_BYTES);

		/* That CPU is offline. */
		if (error && error != -ENODEV)
			return error;
	}
	return 0;
}

static void apply(void *context, size_t cpu, const struct perf_event_header *record,
		  const struct perf_event_header *note)
{
	const struct draining *draining = context;
	struct tasks *tasks = draining->follower->tasks;
	const struct record_fork *fork = (const void *)record;
	const struct record_name *name = (const void *)record;

	(void)cpu;
	(void)note;
	draining->catch_up(draining->context, record_time_ns(record));
	tasks->record_ns = record_time_ns(record);
	if (record->type == PERF_RECORD_FORK) {
		if (fork->pid != fork->parent_pid &&
		    (tasks_know(tasks, fork->pid) ||
		     (draining->follower->follows_children && tasks_know(tasks, fork->parent_pid))))
			tasks_fork(tasks, fork->pid, fork->tid, fork->parent_pid, fork->parent_tid);
	} else if (record->type == PERF_RECORD_COMM) {
		if (record->misc & PERF_RECORD_MISC_COMM_EXEC && tasks_know(tasks, name->pid))
			tasks_rename(tasks, name->pid, name->tid, name->name, true);
	} else if (record->type == PERF_RECORD_MMAP2) {
		struct mapping mapping;
		int pid = record_read_mapping(record, &mapping);

		if (tasks_know(tasks, pid))
			tasks_map(tasks, pid, &mapping);
		free(mapping.path);
	}
}

void follower_drain(struct follower *follower, void (*catch_up)(void *context, uint64_t until_ns),
		    void *context)
{
	rings_drain(&follower->rings, apply, &(struct draining){ follower, catch_up, context });
	catch_up(context, UINT64_MAX);
	follower->tasks->record_ns = 0;
}

void follower_close(struct follower *follower)
{
	rings_close(&follower->rings);
}
