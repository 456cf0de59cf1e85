/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Which processes are measured, and notices about them to user space. An engine's object uses the
 * tracker's copy of these maps: see members_share().
 */
#pragma once

#include "ids.h"
#include "service.h"
#include "tracker_maps.h"

struct tracker_state tracker SEC(".data.tracker");

struct {
	GROWING_MAP(__u32);
	__uint(value_size, sizeof(struct process));
	__uint(max_entries, 1 << 15);
} processes SEC(".maps");

/* By pid: the `code_change` that user space has looked at. Only user space adds to it. */
struct {
	GROWING_MAP(__u32);
	__uint(value_size, sizeof(__u64));
	__uint(max_entries, 1 << 15);
} checked_changes SEC(".maps");

#define NOTICES_BYTES (1 << 18)

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, NOTICES_BYTES);
} notices SEC(".maps");

/* By the task's address. */
struct {
	GROWING_MAP(__u64);
	__uint(value_size, sizeof(struct held));
	__uint(max_entries, 1 << 12);
} held SEC(".maps");

/* By the kernel's own tgid: those that a measured process has forked, until they exec. */
struct {
	GROWING_MAP(__u32);
	__uint(value_size, sizeof(__u32));
	__uint(max_entries, 1 << 15);
} unmeasured SEC(".maps");

static __always_inline bool is_unmeasured_child(struct task_struct *task)
{
	__u32 tgid = task->tgid;

	return bpf_map_lookup_elem(&unmeasured, &tgid);
}

static __always_inline __u64 new_id(void)
{
	return __sync_fetch_and_add(&tracker.last_id, 1) + 1;
}

/* The id that pmbpf knows a task by, or 0 if it cannot see the task. */
static __always_inline __u32 visible_id(struct task_struct *task)
{
	return id_in_namespace(task, tracker.pid_namespace_inode);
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
	if (!pid || pid == tracker.own_pid ||
	    !is_in_service(&tracker, cgroup_of((struct task_struct *)bpf_get_current_task())))
		return false;
	__u64 exec_id = new_id();
	struct process process = { .exec_id = exec_id, .code_change = exec_id };
	long error = insert(&processes, &pid, &process, BPF_NOEXIST);

	if (!error)
		add((__u64 *)&tracker.processes, 1);
	else if (error != -EEXIST)
		add(&tracker.dropped, 1);
	return true;
}

/* NULL if it is not measured. */
static __always_inline struct process *current_process(void)
{
	__u32 pid = current_pid();
	struct process *process = bpf_map_lookup_elem(&processes, &pid);

	return process || !process_adopt(pid) ? process : bpf_map_lookup_elem(&processes, &pid);
}

static __always_inline __u64 current_exec_id(void)
{
	struct process *process = current_process();

	return process ? process->exec_id : 0;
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
