/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The threads whose waits are followed, and sending a wait: for the hooks and the scan alike. */
#pragma once

#include "capturing.h"
#include "ids.h"
#include "off_cpu_records.h"
#include "service.h"

#define TASK_DEAD 0x80
#define PF_KTHREAD 0x00200000
/* pmbpf is woken when the ring is this full, and the last such part is for waits without stacks. */
#define RING_PART_BYTES (OFF_CPU_RING_BYTES / 8)
/* Go gives each of its threads a signal stack of this size. */
#define GO_SIGNAL_STACK_BYTES (32 * CAPTURE_KIB)
/* Where Go's m has its `curg`, give or take the changes from release to release. */
#define GO_CURG_OFFSET 176
#define GO_CURG_WORDS 4

struct task_struct___waiters {
	unsigned int flags, on_cpu;
} __attribute__((preserve_access_index));

struct waiter {
	int tgid;
	/* The wait in progress. */
	__u64 since_ns;   /* 0 if there is none */
	__u64 woken_ns;   /* 0 while it is blocked */
	__u64 arrived_ns; /* on a CPU; 0 until then, or if the kernel has not told of that */
	__u64 known_ns;   /* equals `since_ns` once a scan has sent its stack */
	__u64 runtime_ns;
	__u64 cgroup_queue, throttled_ns;
	__u32 state;
	/* What was taken as it began, on a kernel that has no hook for its end. */
	__u32 reason;
	__u64 slot, limit_ns;
	__u64 one_in; /* the inverse of the chance of that; 0 if it was not done */
	bool is_new;  /* the thread has never run */
	/* See weigh(). */
	__u64 window_ns, left_ns, point_ns;
};

struct off_cpu_control control SEC(".data.control");

/* By the task's address. It is allocated beforehand, as the hooks run under the scheduler's locks.
 */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(key_size, sizeof(__u64));
	__uint(value_size, sizeof(struct waiter));
	__uint(max_entries, OFF_CPU_THREADS);
} waiters SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, OFF_CPU_RING_BYTES);
} wait_records SEC(".maps");

static __always_inline struct waiter *waiter_at(struct task_struct *task)
{
	__u64 key = (__u64)task;

	return bpf_map_lookup_elem(&waiters, &key);
}

/* The entry may be that of a thread that ended unseen. An exec can change all other ids. */
static __always_inline struct waiter *waiter_of(struct task_struct *task)
{
	struct waiter *waiter = waiter_at(task);

	return waiter && waiter->tgid == task->tgid ? waiter : NULL;
}

static __always_inline void waiter_release_slot(struct waiter *waiter)
{
	if (READ_ONCE(waiter->slot))
		capture_release(__sync_lock_test_and_set(&waiter->slot, 0));
}

/* A hook and the scan may both be adding it, so an entry is never replaced. */
static __always_inline struct waiter *waiter_add(struct task_struct *task)
{
	static const struct waiter fresh;
	__u64 key = (__u64)task;

	bpf_map_update_elem(&waiters, &key, &fresh, BPF_NOEXIST);
	struct waiter *waiter = waiter_at(task);
	int tgid = BPF_CORE_READ(task, tgid);

	if (!waiter) {
		control.lacks_threads = true;
	} else if (waiter->tgid != tgid) {
		waiter_release_slot(waiter);
		waiter->since_ns = 0;
		waiter->tgid = tgid;
	}
	return waiter;
}

static __always_inline void waiter_remove(struct task_struct *task, struct waiter *waiter)
{
	__u64 key = (__u64)task;

	waiter_release_slot(waiter);
	bpf_map_delete_elem(&waiters, &key);
}

static __always_inline bool is_kernel_thread(struct task_struct *task)
{
	return ((struct task_struct___waiters *)task)->flags & PF_KTHREAD;
}

static __always_inline __u32 process_id(struct task_struct *task)
{
	return id_in_namespace(BPF_CORE_READ(task, group_leader),
			       control.scope_of.pid_namespace_inode);
}

static __always_inline void waiter_wake(struct waiter *waiter, struct task_struct *task,
					__u64 now_ns)
{
	waiter->cgroup_queue = cgroup_queue_of(task);
	waiter->throttled_ns = cgroup_throttled_ns(waiter->cgroup_queue);
	waiter->woken_ns = now_ns;
}

/* `state` is 0 for a thread that could go on running. */
static __always_inline void waiter_begin(struct waiter *waiter, struct task_struct *task,
					 __u32 state, __u64 runtime_ns, __u64 now_ns)
{
	waiter->state = state;
	waiter->runtime_ns = runtime_ns;
	waiter->woken_ns = waiter->arrived_ns = waiter->one_in = 0;
	waiter->is_new = false;
	if (!state)
		waiter_wake(waiter, task, now_ns);
	barrier();
	waiter->since_ns = now_ns;
}

/* For a thread that has come back on a CPU unseen: when it did. */
static __always_inline __u64 waiter_missed_end_ns(const struct waiter *waiter,
						  struct task_struct *task, __u64 now_ns)
{
	return now_ns - (task->se.sum_exec_runtime - waiter->runtime_ns);
}

/* Fills in who has waited, and the times. False if pmbpf cannot see that thread. */
static __always_inline bool wait_describe(const struct waiter *waiter, struct task_struct *task,
					  struct wait_record *record)
{
	__u64 woken_ns = READ_ONCE(waiter->woken_ns);

	record->woken_ns = woken_ns ?: record->until_ns;
	if (woken_ns)
		record->quota_ns = cgroup_throttled_ns(waiter->cgroup_queue) - waiter->throttled_ns;
	record->has_no_stack |= !BPF_CORE_READ(task, mm);
	record->pid = process_id(task);
	record->tid = id_in_namespace(task, control.scope_of.pid_namespace_inode);
	return record->pid && record->tid;
}

/* With the capture in that slot, if it is not 0 and there is room. Returns the bytes sent. */
VERIFIED_ONCE __u64 wait_send(struct wait_record *record, __u64 slot)
{
	struct capture *capture = capture_at(slot);
	__u64 used = bpf_ringbuf_query(&wait_records, BPF_RB_AVAIL_DATA);

	if (!record)
		return 0;
	__u64 flags = used > RING_PART_BYTES || !record->until_ns ? BPF_RB_FORCE_WAKEUP
								  : BPF_RB_NO_WAKEUP;

	record->time_ns = bpf_ktime_get_ns();
	if (capture && used < OFF_CPU_RING_BYTES - RING_PART_BYTES) {
		__u64 bytes = capture->bytes;

		*(struct wait_record *)capture->label = *record;
		barrier_var(bytes);
		if (bytes <= BRIEF_BYTES &&
		    !bpf_ringbuf_output(&wait_records, capture, bytes, flags))
			return bytes;
	}
	if (!bpf_ringbuf_output(&wait_records, record, sizeof(*record), flags))
		return sizeof(*record);
	add(&control.lost, 1);
	return 0;
}

static __always_inline __u64 subject_word(subject who, __u64 address)
{
	__u64 word = 0;

	subject_read(who, &word, sizeof(word), address);
	return word;
}

/* The m of that g, if the thread is on its stack; else 0. */
static __always_inline __u64 go_thread_of(subject who, __u64 address, __u64 sp)
{
	struct go_g g;

	subject_read(who, &g, sizeof(g), address);
	return sp >= g.stack_low && sp < g.stack_high ? g.m : 0;
}

/* The goroutine that the thread is running, or is running C code or the runtime for; else 0. */
SUBJECT_FUNCTION __u64 find_goroutine(subject who)
{
	struct task_struct *task = subject_task(who);
	const registers *saved = saved_registers(who);
	__u64 g = 0, sp = 0;

	if (task->sas_ss_size != GO_SIGNAL_STACK_BYTES)
		return 0;
	bpf_probe_read_kernel(&sp, sizeof(sp), &saved->sp);
	if (GO_HAS_THREAD_POINTER)
		g = subject_word(
			who, BPF_CORE_READ((struct task_struct___captured *)task, THREAD_POINTER) -
				     sizeof(g));
	else
		bpf_probe_read_kernel(&g, sizeof(g),
				      (const void *)saved + REGISTERS_GOROUTINE_OFFSET);
	__u64 m = go_thread_of(who, g, sp);

	if (!m || sp - task->sas_ss_sp < task->sas_ss_size)
		return 0;
	if (subject_word(who, m) != g)
		return g;
	for (__u64 i = 0; i < GO_CURG_WORDS; i++) {
		g = subject_word(who, m + GO_CURG_OFFSET + i * sizeof(g));
		if (g && subject_word(who, g + offsetof(struct go_g, m)) == m)
			return g;
	}
	return 0;
}

SUBJECT_FUNCTION __u32 waiter_reason(subject who, __u32 state)
{
	return state ? reason_of_sleep(who, state) : WAIT_RUN_QUEUE;
}
