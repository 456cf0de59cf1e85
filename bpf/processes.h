/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Which threads are measured, and notices about them to the loader. */
#pragma once

#include "service.h"

struct pid_search {
	struct upid *numbers;
	__u32 found;
};

static long match_namespace(__u32 level, struct pid_search *search)
{
	/* Not const: BPF_CORE_READ declares an uninitialised variable of the field's type. */
	struct upid *number =
		(void *)search->numbers + (__u64)level * bpf_core_type_size(struct upid);

	if (BPF_CORE_READ(number, ns, ns.inum) != pid_namespace_inode)
		return 0;
	search->found = BPF_CORE_READ(number, nr);
	return 1;
}

/* The id that pmbpf knows a task by, or 0 if it cannot see the task. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	struct pid_search search = { .numbers = pid->numbers };

	bpf_loop(BPF_CORE_READ(pid, level) + 1, match_namespace, &search, 0);
	return search.found;
}

VERIFIED_ONCE __u32 current_pid(void)
{
	return visible_id(BPF_CORE_READ(bpf_get_current_task_btf(), group_leader));
}

VERIFIED_ONCE __u32 current_tid(void)
{
	return visible_id(bpf_get_current_task_btf());
}

/* A process of the service is measured from when it is first seen. Returns whether it is. */
VERIFIED_ONCE int process_adopt(__u32 pid)
{
	if (!pid || pid == own_pid || !is_in_service())
		return false;
	__u64 image = new_id();
	struct process process = { .image = image, .code_change = image };
	long error = insert(&processes, &pid, &process, BPF_NOEXIST);

	if (!error)
		add((__u64 *)&control.processes, 1);
	else if (error != -EEXIST)
		add(&control.dropped, 1);
	return true;
}

/* NULL if it is not measured. */
static __always_inline struct process *current_process(void)
{
	__u32 pid = current_pid();
	struct process *process = bpf_map_lookup_elem(&processes, &pid);

	return process || !process_adopt(pid) ? process : bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline __u64 current_image(void)
{
	struct process *process = current_process();

	return process ? process->image : 0;
}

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
	__u64 image = current_image(), key = (__u64)task;

	if (!image)
		return NULL;
	bpf_map_delete_elem(&threads, &key);
	struct thread *thread = lookup_or_create(&threads, &key);
	if (!thread) {
		add(&control.dropped, 1);
		return NULL;
	}
	thread->image = image;
	thread->start_time = task->start_time;
	thread->tid = current_tid();
	return thread;
}

VERIFIED_ONCE int notify(__u32 type, __u32 ticket, __u64 value)
{
	struct notice notice = {
		.type = type,
		.pid = current_pid(),
		.tid = current_tid(),
		.ticket = ticket,
		.value = value,
	};

	return (int)bpf_ringbuf_output(&notices, &notice, sizeof(notice), BPF_RB_FORCE_WAKEUP);
}
