// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/*
 * The scan for `sample --off-cpu`: it finds the threads to follow, and sends the waits that are in
 * progress, without waking anyone. It writes a byte for each record, so its reader sets the pace.
 */
#define ANY_SUBJECT
#include "waiters.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

struct scan_context {
	struct {
		struct seq_file *output;
	} * meta;
	struct task_struct *task;
};

/* A bit for each pid, with OFF_CPU_PROCESSES. */
__u8 followed[OFF_CPU_PIDS / 8];

static __always_inline bool is_wanted(struct task_struct *task)
{
	if (control.scope != OFF_CPU_PROCESSES)
		return control.scope == OFF_CPU_MACHINE ||
		       is_in_service(&control.scope_of, cgroup_of(task));
	__u64 pid = process_id(task) % OFF_CPU_PIDS;

	return followed[pid / 8] >> pid % 8 & 1;
}

static __always_inline bool is_on_cpu(struct task_struct *task)
{
	struct task_struct___waiters *whole = (void *)task;

	return BPF_CORE_READ_BITFIELD_PROBED(whole, on_cpu);
}

/*
 * A thread with a state may be past the hook already, while it is still on its CPU. If it runs on
 * after all, its wait turns out to have no length.
 */
static __always_inline struct waiter *admit(struct task_struct *task)
{
	struct waiter *waiter = waiter_add(task);
	__u64 now_ns = bpf_ktime_get_ns();
	__u32 state = READ_ONCE(task->__state);

	if (!waiter)
		return NULL;
	if (state & TASK_DEAD) {
		waiter_remove(task, waiter);
		return NULL;
	}
	if ((state || !is_on_cpu(task)) && !READ_ONCE(waiter->since_ns))
		waiter_begin(waiter, task, state, task->se.sum_exec_runtime, now_ns);
	return waiter;
}

/* Returns whether it sent a record. */
static __always_inline bool send_wait(struct waiter *waiter, struct task_struct *task)
{
	struct wait_record record = { .since_ns = READ_ONCE(waiter->since_ns), .is_scanned = true };
	bool is_known = waiter->known_ns == record.since_ns;
	__u64 switches = switches_of(task), slot = 0;

	if (!record.since_ns || (is_known ? !control.scans_known : is_on_cpu(task)))
		return false;
	record.until_ns = bpf_ktime_get_ns();
	if (!is_known) {
		record.reason = waiter_reason(task, waiter->state);
		slot = capture_take(task, CAPTURE_SAMPLE, find_goroutine(task));
	} else if (is_on_cpu(task)) {
		record.until_ns = waiter_missed_end_ns(waiter, task, record.until_ns);
	}
	/* If the thread has run meanwhile, the copy is torn, and the hooks have seen to the wait.
	 */
	bool is_sent = wait_describe(waiter, task, &record) && (is_known || !is_on_cpu(task)) &&
		       switches_of(task) == switches &&
		       READ_ONCE(waiter->since_ns) == record.since_ns && wait_send(&record, slot);

	capture_release(slot);
	if (is_sent && !is_known) {
		waiter->known_ns = record.since_ns;
		if (READ_ONCE(waiter->since_ns) == record.since_ns)
			waiter_release_slot(waiter);
	}
	return is_sent;
}

SEC("iter.s/task")
int on_task(struct scan_context *context)
{
	struct task_struct *task = context->task;

	if (!task || is_kernel_thread(task))
		return 0;
	struct waiter *waiter = waiter_of(task);

	if (!waiter && is_wanted(task))
		waiter = admit(task);
	if (waiter && send_wait(waiter, task))
		bpf_seq_write(context->meta->output, &(char){ 0 }, 1);
	return 0;
}
