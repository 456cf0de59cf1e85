/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Counting what the probes cost: their hits, and the work that no hit shows. */
#pragma once

#include "state.h"

/* One switch in so many is timed. The tracepoint's own cost, around the program, is a guess. */
#define SWITCHES_PER_TIMING 16
#define TRACEPOINT_NS 40

static __always_inline struct group_costs *group_of(struct task_struct *task)
{
	return &control.groups[(__u32)task->pid % THREAD_GROUPS];
}

static __always_inline void count_hit(__u32 first, __u32 site, struct task_struct *task)
{
	__u32 index = first + hits_index(site, (__u32)task->pid % THREAD_GROUPS, sharded_sites);
	__u64 *count = bpf_map_lookup_elem(&hits, &index);

	if (count)
		add(count, 1);
}

static __always_inline void meter_hit(__u32 site, struct task_struct *task, struct thread *thread)
{
	count_hit(0, site, task);
	if (thread)
		group_of(task)->last_tid = thread->tid;
}

/* --where has left out the call that begins at this hit, and so spared it its uretprobe. */
static __always_inline void meter_declined(__u32 site)
{
	count_hit(first_declined, site, bpf_get_current_task_btf());
}

static __always_inline void meter_foreign_hit(struct task_struct *task, bool is_stepped)
{
	if (current_pid() != tracker.own_pid)
		add(&group_of(task)->foreign_ns,
		    control.trap_ns + (is_stepped ? control.step_ns : 0));
}

/*
 * The kernel makes and frees state of its own for the thread, and for a process maps a page to step
 * instructions in.
 */
static __always_inline void meter_new_thread(struct task_struct *task, __u64 start_ns)
{
	add(&group_of(task)->own_ns, 3 * (bpf_ktime_get_ns() - start_ns) +
					     (task->pid == task->tgid ? 2 * control.step_ns : 0));
}

static __always_inline void meter_switch(struct task_struct *task, __u64 start_ns)
{
	add(&group_of(task)->own_ns,
	    SWITCHES_PER_TIMING * (bpf_ktime_get_ns() - start_ns + TRACEPOINT_NS));
}

/* Work whose cost varies too much to be calibrated is timed. */
struct stopwatch {
	__u64 start_ns, switches;
};

static __always_inline struct stopwatch stopwatch_start(void)
{
	return (struct stopwatch){ bpf_ktime_get_ns(), switches_of(bpf_get_current_task_btf()) };
}

/* The calls in progress do not pay for the time since the start: see clock_try_read(). */
static __always_inline void stopwatch_charge(struct thread *thread, struct stopwatch watch)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 spent_ns = bpf_ktime_get_ns() - watch.start_ns;

	if (switches_of(task) != watch.switches)
		return;
	add(&group_of(task)->own_ns, spent_ns);
	thread->spent_ns += spent_ns;
}

/*
 * A pid filter keeps the programs from running in a child, but not the traps. On x86-64 each passes
 * a chain of notifiers that ends with the uprobes' own, and a stepped one does so twice.
 */
static __always_inline void meter_notifier(__u64 notifier)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!control.uprobe_notifier && task->utask)
		control.last_notifier = notifier;
	if (notifier == control.uprobe_notifier && is_unmeasured_child(task))
		add(&group_of(task)->foreign_ns,
		    BPF_CORE_READ(task, utask, active_uprobe) ? control.step_ns : control.trap_ns);
}
