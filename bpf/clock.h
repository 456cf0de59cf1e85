/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Counts for one thread, from counters that count for a CPU: the scheduler hook adds up the slices
 * that have ended, and a probe adds the current one. The thread's own number of switches tells
 * whether the hook saw that slice begin, and whether a probe was preempted while it read.
 */
#pragma once

#include "state.h"

#define READ_ATTEMPTS 4
#define MAX_ERRNO 4095
#define COUNTER_START_NS 10000000

#define for_each_counter(slot)                                                                     \
	for (__u32 slot = SLOT_FIRST_COUNTER;                                                      \
	     slot < MAX_SLOTS && slot < SLOT_FIRST_COUNTER + counter_count; slot++)

/*
 * The events are pinned, so one that is not counting fails and never gives a small number. The
 * newer helper also tells whether it has ever stopped, which doubles its cost. The time-stamp
 * counter can do without: no other event can take its place.
 */
static __always_inline __u64 counter_read(__u32 slot)
{
	__u32 cpu = bpf_get_smp_processor_id();
	__u32 index = cpu * counter_count + slot - SLOT_FIRST_COUNTER;
	struct bpf_perf_event_value value;

	if (can_read_value && slot != tsc_slot) {
		if (!bpf_perf_event_read_value(&counters, index, &value, sizeof(value)) &&
		    value.enabled - value.running < COUNTER_START_NS)
			return value.counter;
	} else {
		__u64 count = bpf_perf_event_read(&counters, index);

		if (count < (__u64)-MAX_ERRNO)
			return count;
	}
	control.counter_failed_on[slot] = cpu + 1;
	return 0;
}

/* The run queue's clock, which `last_arrival` is read from; 0 if the kernel hides it. */
static __always_inline __u64 queue_clock_ns(struct task_struct *task)
{
	if (!bpf_core_field_exists(task->se.cfs_rq) ||
	    !bpf_core_field_exists(task->sched_info.last_arrival))
		return 0;
	return BPF_CORE_READ(task, se.cfs_rq, rq, clock);
}

static __always_inline bool knows_run_queue_time(void)
{
	return slowest_count &&
	       bpf_core_field_exists(((struct task_struct *)0)->sched_info.run_delay);
}

/*
 * From Linux 6.12, a task that falls asleep may stay on its run queue for a while. If it is moved
 * to another CPU then, the kernel counts the rest of its sleep as waiting for that CPU.
 */
static __always_inline void clock_wake(struct clock *clock, struct task_struct *task)
{
	if (!knows_run_queue_time() || !clock->is_asleep)
		return;
	__u64 now_ns = queue_clock_ns(task), queued_at_ns = task->sched_info.last_queued;

	clock->is_asleep = false;
	clock->false_delay_ns += task->sched_info.run_delay - clock->run_delay_ns;
	if (queued_at_ns && now_ns > queued_at_ns)
		clock->false_delay_ns += now_ns - queued_at_ns;
}

static __always_inline void clock_switch_off(struct clock *clock, struct task_struct *task,
					     bool is_preempted)
{
	__u64 now_ns = bpf_ktime_get_ns();
	__u64 runtime_ns = task->se.sum_exec_runtime;

	/* The scheduler has already counted this switch. */
	if (clock->base_is_for == switches_of(task)) {
		clock->used[SLOT_CPU] += now_ns - clock->base[SLOT_CPU];
		for_each_counter(slot)
			clock->used[slot] += counter_read(slot) - clock->base[slot];
	} else {
		clock->used[SLOT_CPU] += runtime_ns - clock->runtime_ns;
		clock->gap_ns += runtime_ns - clock->runtime_ns;
		clock->gaps++;
	}
	clock->off_since_ns = now_ns;
	clock->off_since_queue_ns = queue_clock_ns(task);
	clock->runtime_ns = runtime_ns;
	if (knows_run_queue_time()) {
		clock->is_asleep = !is_preempted && task->__state;
		clock->run_delay_ns = task->sched_info.run_delay;
	}
}

static __always_inline void clock_switch_on(struct clock *clock, struct task_struct *task)
{
	clock->base[SLOT_CPU] = bpf_ktime_get_ns();
	for_each_counter(slot)
		clock->base[slot] = counter_read(slot);
	clock->base_is_for = switches_of(task) + 1;
	clock->is_asleep = false;
}

/*
 * The hook did not see this slice begin. The task's own fields tell when it did; what the perf
 * counters counted since then is unknown. If this is preempted, `base_is_for` ends up stale, and
 * it runs again.
 */
static __always_inline void clock_repair(struct thread *thread, struct task_struct *task,
					 __u64 switches)
{
	struct clock *clock = &thread->clock;
	__u64 now_ns = thread->now[SLOT_WALL];
	__u64 since_ns = now_ns - (task->se.sum_exec_runtime - clock->runtime_ns);

	if (bpf_core_field_exists(task->sched_info.last_arrival) && clock->off_since_queue_ns)
		since_ns = clock->off_since_ns +
			   (task->sched_info.last_arrival - clock->off_since_queue_ns);
	clock->base[SLOT_CPU] = since_ns < now_ns ? since_ns : now_ns;
	for_each_counter(slot)
		clock->base[slot] = thread->now[slot];
	clock->gap_ns += now_ns - clock->base[SLOT_CPU];
	clock->gaps++;
	clock->is_asleep = false;
	barrier();
	clock->base_is_for = switches + 1;
}

static __always_inline void clock_put(struct thread *thread, enum task_count count, __u64 value)
{
	__u32 slot = task_count_slots[count];

	if (slot && slot < MAX_SLOTS)
		thread->now[slot] = value - thread->stack.foreign[slot];
}

/* Returns nonzero if the thread was preempted meanwhile, which makes the result void. */
VERIFIED_ONCE int clock_try_read(struct thread *thread)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!thread)
		return 0;
	/* No sooner, since several calls may end with one reading. */
	if ((slowest_count || ring_bytes || value_room) && thread->spent_ns) {
		for_each_slot(slot)
			thread->stack.overhead[slot] +=
				control.costs.held_per_1024_ns[slot] * thread->spent_ns / 1024;
		thread->spent_ns = 0;
	}
	const struct clock *clock = &thread->clock;
	const __u64 *foreign = thread->stack.foreign;
	__u64 *now = thread->now;
	__u64 switches = switches_of(task);

	now[SLOT_WALL] = bpf_ktime_get_ns();
	for_each_counter(slot)
		now[slot] = counter_read(slot);
	if (READ_ONCE(clock->base_is_for) != switches + 1) {
		if (switches_of(task) != switches)
			return 1;
		clock_repair(thread, task, switches);
	}
	now[SLOT_CPU] =
		now[SLOT_WALL] + clock->used[SLOT_CPU] - clock->base[SLOT_CPU] - foreign[SLOT_CPU];
	now[SLOT_OFF_CPU] = now[SLOT_WALL] - now[SLOT_CPU];
	for_each_counter(slot)
		now[slot] += clock->used[slot] - clock->base[slot] - foreign[slot];
	clock_put(thread, TASK_FAULTS, task->min_flt + task->maj_flt);
	clock_put(thread, TASK_MAJOR_FAULTS, task->maj_flt);
	clock_put(thread, TASK_SWITCHES, switches);
	clock_put(thread, TASK_MIGRATIONS, task->se.nr_migrations);
	if (knows_run_queue_time())
		thread->run_queue_ns = task->sched_info.run_delay - clock->false_delay_ns -
				       thread->stack.foreign_run_queue_ns;
	barrier();
	return switches_of(task) != switches;
}

/* Sets `thread->now` to the current stack's counts. The hook skips a thread without frames. */
static __always_inline void clock_read(struct thread *thread)
{
#pragma nounroll
	for (int attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
		if (!clock_try_read(thread))
			return;
	}
	thread->stack.strays++;
}
