/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each thread's state, and what the tracker has to tell about the thread. */
#pragma once

#include "meter.h"
#include "permission.h"

/*
 * From Linux 7.0, a tracepoint's program can be preempted, and the kernel then skips it for others
 * on that CPU. So the state may be that of a thread that ended unseen, at the same address.
 */
static __always_inline struct thread *thread_of(struct task_struct *task)
{
	__u64 key = (__u64)task;
	struct thread *thread = bpf_map_lookup_elem(&threads, &key);

	return thread && thread->start_time == task->start_time ? thread : NULL;
}

/* Starts to keep state for the current thread, if its process is measured. */
static __always_inline struct thread *thread_create(struct task_struct *task)
{
	__u64 exec_id = current_exec_id(), key = (__u64)task;

	if (!exec_id)
		return NULL;
	__u64 start_ns = bpf_ktime_get_ns();

	bpf_map_delete_elem(&threads, &key);
	struct thread *thread = lookup_or_create(&threads, &key);
	if (!thread) {
		add(&control.dropped, 1);
		return NULL;
	}
	thread->exec_id = exec_id;
	thread->start_time = task->start_time;
	thread->pid = current_pid();
	thread->tid = current_tid();
	meter_new_thread(task, start_ns);
	return thread;
}

VERIFIED_ONCE int permission_look_up(struct thread *thread)
{
	__u64 withdrawals = __sync_val_compare_and_swap(&tracker.withdrawals, 0, 0);
	struct process *process = current_process();

	if (!process || !process->exec_id)
		return false;
	if (!is_permitted(process, current_pid())) {
		if (!process->awaits_check)
			permission_request(process);
		return false;
	}
	if (thread)
		thread->permitted_at = withdrawals;
	return true;
}

static __always_inline bool may_replace_return(struct thread *thread)
{
	if (READ_ONCE(tracker.abandoned))
		return false;
	return thread->permitted_at == READ_ONCE(tracker.withdrawals) || permission_look_up(thread);
}

/* The wait in a hold is the probes' cost. For perf counters, that is calibrated. */
VERIFIED_ONCE int holds_charge(struct thread *thread)
{
	__u64 key = bpf_get_current_task();
	const struct held *spent = bpf_map_lookup_elem(&held, &key);

	if (!thread)
		return 0;
	thread->holds_seen = READ_ONCE(tracker.holds);
	if (!spent)
		return 0;
	if (control.costs.held_per_1024_ns[SLOT_CPU]) {
		__s64 *overhead = thread->stack.overhead;
		__u64 cpu_ns = spent->wall_ns - spent->off_cpu_ns;
		__u32 switches = task_count_slots[TASK_SWITCHES];
		__u32 migrations = task_count_slots[TASK_MIGRATIONS];

		for_each_slot(slot)
			overhead[slot] += control.costs.held_per_1024_ns[slot] * cpu_ns / 1024;
		overhead[SLOT_WALL] += spent->off_cpu_ns;
		overhead[SLOT_OFF_CPU] += spent->off_cpu_ns;
		if (switches && switches < MAX_SLOTS)
			overhead[switches] += spent->switches;
		if (migrations && migrations < MAX_SLOTS)
			overhead[migrations] += spent->migrations;
	}
	bpf_map_delete_elem(&held, &key);
	return 0;
}

/* Call it at each hit, before anything reads the thread's counts. */
static __always_inline void holds_catch_up(struct thread *thread)
{
	if (thread->holds_seen != READ_ONCE(tracker.holds))
		holds_charge(thread);
}
