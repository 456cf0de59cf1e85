#include "engine/sample/intake.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/system.h"
#include "engine/sample/user_stack.h"

#define MAX_KERNEL_DEPTH 128

/* Returns how many, the running function first. */
static size_t kernel_frames(struct sampler *sampler, const struct sample *sample, uint32_t *frames,
			    struct kernel_place *any)
{
	const struct addresses *chain = &sample->kernel_chain;
	size_t depth = 0;

	for (size_t i = 0; i < chain->count && i < MAX_KERNEL_DEPTH; i++) {
		struct kernel_place place = kernel_names_find(
			&sampler->kernel_names, &sampler->stacks, chain->items[i] - (i > 0));
		uint32_t frame = place.is_known ? place.frame : sampler->kernel_frame;

		any->is_probes |= place.is_probes && sampler->options.probe;
		any->is_exec |= place.is_exec;
		if (place.is_known || !depth || frames[depth - 1] != frame)
			frames[depth++] = frame;
	}
	if (!depth && sample->is_in_kernel)
		frames[depth++] = sampler->kernel_frame;
	return depth;
}

static void count_sample(struct sampler *sampler, const struct sample *sample)
{
	uint32_t frames[MAX_KERNEL_DEPTH + UNWOUND_MAX_DEPTH + 1];
	struct unwound unwound;
	struct kernel_place kernel = { 0 };
	size_t depth = kernel_frames(sampler, sample, frames, &kernel);

	user_stack_unwind(&sampler->tasks, sample, kernel, &unwound);
	if (sampler->options.probe && unwound_is_held(&sampler->stacks, &unwound))
		return;
	if (kernel.is_probes || unwound.is_in_probes) {
		frames[0] = sampler->probes_frame;
		depth = 1;
		unwound.end = unwound.end == UNWOUND_WHOLE ? UNWOUND_WHOLE : UNWOUND_IN_PROBES;
	}
	memcpy(frames + depth, unwound.frames, unwound.depth * sizeof(*frames));
	depth += unwound.depth;
	if (unwound.end != UNWOUND_WHOLE)
		frames[depth++] = sampler->truncated_frame;
	sampler->ends[unwound.end]++;

	uint32_t task = tasks_number(&sampler->tasks, sample->pid > 0 ? sample->pid : 0,
				     sample->tid > 0 ? sample->tid : 0);
	stacks_count(&sampler->stacks, task, frames, depth, sample->weight);
}

/* With --off-cpu the events are the whole machine's, and so are the records of processes. */
static bool is_wanted(struct sampler *sampler, const struct perf_event_header *record)
{
	const struct record_fork *fork = (const void *)record;
	const struct tracker *tracker = sampler->tracker;
	struct scheduler *scheduler = sampler->scheduler;

	if (!scheduler || (!tracker->scope->count && !tracker->scope->cgroup.path) ||
	    record->type == PERF_RECORD_THROTTLE)
		return true;
	if (record->type == PERF_RECORD_SAMPLE) {
		int pid = record_sample_pid(record);

		scheduler_follow(scheduler, pid, true);
		/* A thread has no id in the last moments of its exit. */
		return pid > 0 && !sampler->awaits_exec;
	}
	/* Each of the others that are of use begins with a pid. */
	if (sampler->awaits_exec) {
		if (record->type != PERF_RECORD_COMM ||
		    !(record->misc & PERF_RECORD_MISC_COMM_EXEC) ||
		    fork->pid != tracker->scope->launched->pid)
			return false;
		sampler->awaits_exec = false;
		sampler->off_cpu.from_ns = MAX(sampler->off_cpu.from_ns, record_time_ns(record));
	}
	if (record->type != PERF_RECORD_FORK || fork->pid == fork->parent_pid)
		return scheduler_follows(scheduler, fork->pid);
	bool is_child = scheduler_follows(scheduler, fork->parent_pid);

	scheduler_follow(scheduler, fork->pid, is_child && tracker->options.children);
	return is_child;
}

static void take_record(void *context, size_t cpu, const struct perf_event_header *record,
			const struct perf_event_header *note)
{
	struct sampler *sampler = context;
	struct tasks *tasks = &sampler->tasks;
	uint64_t time_ns = record_time_ns(record);

	if (sampler->scheduler)
		scheduler_drain(sampler->scheduler, time_ns);
	tasks->record_ns = time_ns;
	if (!is_wanted(sampler, record))
		return;
	if (record->type == PERF_RECORD_SAMPLE &&
	    record->size == sizeof(*record) + RECORD_ID_BYTES) {
		sampler->switches += SWITCHES_PER_RECORD;
		sampler->sampled_switches += sampler->events.is_enabled ? SWITCHES_PER_RECORD : 0;
	} else if (record->type == PERF_RECORD_SAMPLE) {
		struct sample sample;

		sampler->taken++;
		if (sampler->is_on && record_read_sample(record, note, &sample) &&
		    !(sampler->has_rival_events &&
		      tasks_is_second_event(tasks, sample.tid, cpu, sample.event_id)))
			count_sample(sampler, &sample);
	} else if (record->type == PERF_RECORD_MMAP2) {
		struct mapping mapping;
		int pid = record_read_mapping(record, &mapping);

		tasks_map(tasks, pid, &mapping);
		free(mapping.path);
	} else if (record->type == PERF_RECORD_FORK) {
		const struct record_fork *fork = (const void *)record;
		bool is_sampled =
			fork->pid == fork->parent_pid || !sampler->events.sampling.inherit_thread;

		sampler->starts += sampler->is_on && is_sampled;
		sampler->heirs += sampler->events.sampling.inherit && is_sampled;
		sampler->has_new_child |= fork->pid != fork->parent_pid;
		if (fork->pid != fork->parent_pid && !sampler->error)
			sampler->error = tracker_note_child(sampler->tracker, fork->pid);
		tasks_fork(tasks, fork->pid, fork->tid, fork->parent_pid, fork->parent_tid);
	} else if (record->type == PERF_RECORD_COMM) {
		const struct record_name *name = (const void *)record;

		tasks_rename(tasks, name->pid, name->tid, name->name,
			     record->misc & PERF_RECORD_MISC_COMM_EXEC);
	} else if (record->type == PERF_RECORD_THROTTLE) {
		sampler->was_throttled = true;
	}
}

void sampler_take_records(void *context)
{
	struct sampler *sampler = context;
	uint64_t now_ns = sampler->scheduler ? monotonic_ns() : 0;

	rings_drain(&sampler->events.rings, take_record, sampler);
	if (sampler->scheduler)
		scheduler_drain(sampler->scheduler, now_ns);
	sampler->tasks.record_ns = 0;
}

void sampler_take_wait(void *context, const struct wait_record *record, size_t size)
{
	struct sampler *sampler = context;

	if (sampler->awaits_exec)
		return;
	sampler->tasks.record_ns = record->time_ns;
	scheduler_follow(sampler->scheduler, (int)record->pid, true);
	if (record->until_ns)
		off_cpu_count(&sampler->off_cpu, record, size);
	else
		tasks_process(&sampler->tasks, (int)record->pid);
}
