// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* The tracker's programs: they follow processes, and hold a thread while its code changes. */
#include "hold.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* SIGHUP, SIGINT, SIGQUIT and SIGTERM */
#define SIGNALS_THAT_END (1 << 1 | 1 << 2 | 1 << 3 | 1 << 15)

const volatile bool follow_children, tell_of_children;

SEC("uprobe.s")
int on_hook(registers *regs)
{
	refuse_private_stack(regs);
	__u64 cookie = bpf_get_attach_cookie(regs);

	if (tracker.abandoned)
		return 0;
	add(&tracker.hook_hits, 1);
	struct process *process = current_process();
	if ((cookie == NOTICE_MOVE || (process && process->exec_id)) &&
	    hold_is_needed(regs, cookie))
		hold_thread(regs, process, (__u32)cookie);
	return 0;
}

/*
 * A tracepoint's context is its arguments, one word each. For a typed one, libbpf would read all of
 * the kernel's types again.
 */
SEC("raw_tp/sched_process_fork")
int on_fork(__u64 *arguments)
{
	struct task_struct *child = (void *)arguments[1];
	__u32 tgid = BPF_CORE_READ(child, tgid);

	if ((__u32)BPF_CORE_READ(child, pid) != tgid)
		return 0;
	const struct process *parent = current_process();
	bool is_measured = parent && parent->exec_id;

	if (is_measured)
		add(&tracker.children, 1);
	if (!follow_children && (is_measured || is_unmeasured_child(bpf_get_current_task_btf()))) {
		insert(&unmeasured, &tgid, &tgid, BPF_ANY);
		if (!tracker.fork_is_noticed) {
			tracker.fork_is_noticed = true;
			notify(NOTICE_FORK, 0, 0);
		}
	}
	if (!follow_children || !parent || !is_measured)
		return 0;
	__u32 pid = visible_id(child);
	struct process process = { .exec_id = new_id() };
	if (!is_permitted(parent, current_pid()))
		process.code_change = process.exec_id;
	if (insert(&processes, &pid, &process, BPF_ANY))
		add(&tracker.dropped, 1);
	else
		add((__u64 *)&tracker.processes, 1);
	/* The other half of the ring stays free for holds. */
	if (tell_of_children && bpf_ringbuf_query(&notices, BPF_RB_AVAIL_DATA) < NOTICES_BYTES / 2)
		notify(NOTICE_CHILD, 0, pid);
	return 0;
}

SEC("raw_tp/signal_generate")
int on_signal(__u64 *arguments)
{
	__u64 number = (__u32)arguments[0];
	struct task_struct *task = (void *)arguments[2];

	barrier_var(number);
	if (number < WATCHED_SIGNALS && 1 << number & SIGNALS_THAT_END &&
	    visible_id(BPF_CORE_READ(task, group_leader)) == tracker.launched_pid &&
	    current_pid() != tracker.own_pid)
		tracker.signalled_at_ns[number] = bpf_ktime_get_ns();
	return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(__u64 *arguments)
{
	struct process *process = current_process();
	__u32 tgid = bpf_get_current_task_btf()->tgid;

	bpf_map_delete_elem(&unmeasured, &tgid);
	if (!process)
		return 0;
	/* The tracepoint's second argument is the id that the thread had before. */
	if (process->exec_id)
		notify(NOTICE_EXEC, 0, (int)arguments[1] != bpf_get_current_task_btf()->pid);
	/* What it ran before is gone, and the new program's loader has a hook. */
	if (process->code_change == process->exec_id)
		process->code_change = 0;
	process->exec_id = new_id();
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(__u64 *arguments)
{
	struct task_struct *task = bpf_get_current_task_btf();
	int threads_left = BPF_CORE_READ(task, signal, live.counter);
	__u64 key = (__u64)task;

	bpf_map_delete_elem(&held, &key);
	if (task->pid != task->tgid && threads_left)
		return 0;
	__u32 pid = current_pid(), tgid = task->tgid;
	__u64 cpu_ns = BPF_CORE_READ(task, signal, sum_sched_runtime) + task->se.sum_exec_runtime;

	if (!threads_left && !bpf_map_delete_elem(&unmeasured, &tgid)) {
		add(&tracker.ended_cpu_ns, cpu_ns);
		add(&tracker.unmeasured_ends, 1);
		add(&tracker.unmeasured_cpu_ns,
		    cpu_ns < SWEEP_AFTER_FORK_NS ? cpu_ns : SWEEP_AFTER_FORK_NS);
	}
	if (pid == tracker.own_pid)
		tracker.abandoned = true;
	if (!bpf_map_lookup_elem(&processes, &pid))
		return 0;
	if (threads_left) {
		if (!(BPF_CORE_READ(task, signal, flags) & SIGNAL_GROUP_EXIT))
			notify(NOTICE_LEADER_GONE, 0, 0);
		return 0;
	}
	add(&tracker.ended_cpu_ns, cpu_ns);
	if ((BPF_CORE_READ(task, signal, group_exit_code) & EXIT_SIGNAL_MASK) == SIGTRAP)
		tracker.trapped_pid = pid;
	if (!bpf_map_delete_elem(&processes, &pid) &&
	    __sync_fetch_and_add(&tracker.processes, -1) == 1)
		notify(NOTICE_ALL_GONE, 0, 0);
	bpf_map_delete_elem(&checked_changes, &pid);
	return 0;
}
