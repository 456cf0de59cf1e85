/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * --why: the waits and the samples of calls in progress, and the stacks of the slowest. A stack is
 * copied whenever a thread leaves its CPU inside a call, since older kernels have no hook for when
 * it runs again, but is sent only if the wait was long.
 *
 * The programs call all this directly: where frames are closed, BPF's stack is nearly used up.
 */
#pragma once

#include "capturing.h"
#include "why_frames.h"

/* Roughly what a capture costs pmbpf, and the share of one CPU that each kind of them may take. */
#define CAPTURE_NS 2000
#define CAPTURE_BYTES_PER_NS 4
#define CAPTURE_SHARE_INVERTED 20
#define DEBT_PER_NS 100
/* Once a call has waited this many times as long as a long wait, far shorter ones are sent too. */
#define MANY_WAITS 5
#define SHORT_WAIT_INVERTED 20

/* The more time a record stands for, the more debt it accepts: a flood crowds out short waits. */
static __always_inline bool why_can_afford(enum why_record_type type, __u64 ns)
{
	if (READ_ONCE(why_control.paid_until_ns[type]) <= bpf_ktime_get_ns() + DEBT_PER_NS * ns)
		return true;
	if (ns >= long_wait_ns)
		add(&why_control.unaffordable, 1);
	return false;
}

static __always_inline void why_pay(enum why_record_type type, __u64 bytes)
{
	__u64 now_ns = bpf_ktime_get_ns(), *paid_until_ns = &why_control.paid_until_ns[type];

	if (*paid_until_ns < now_ns)
		*paid_until_ns = now_ns;
	add(paid_until_ns, CAPTURE_SHARE_INVERTED * (CAPTURE_NS + bytes / CAPTURE_BYTES_PER_NS));
}

/* Sends the record with the capture in that slot, or alone. Returns the bytes sent, or 0. */
VERIFIED_ONCE __u64 why_send_capture(struct thread *thread, struct why_record *record, __u64 slot)
{
	if (!has_why || !thread || !record)
		return 0;
	struct capture *capture = capture_at(slot);
	struct why_record alone = *record;

	if (!capture) {
		add(&why_control.without_slot, 1);
		return why_send(thread, &alone, sizeof(alone), false) ? sizeof(alone) : 0;
	}
	__u64 bytes = capture->bytes;

	barrier_var(bytes);
	if (bytes > BRIEF_BYTES)
		return 0;
	*(struct why_record *)capture->label = alone;
	return why_send(thread, (void *)capture->label, bytes, alone.type == WHY_CALLERS) ? bytes
											  : 0;
}

/* For a wait or a sample. */
static __always_inline bool why_add_to_history(struct thread *thread, enum why_record_type type,
					       struct why_record *record, __u64 slot)
{
	record->type = type;
	why_history(thread);
	__u64 bytes = why_send_capture(thread, record, slot);

	if (!bytes)
		return false;
	why_pay(type, bytes);
	thread->stack.why.sent_ns = bpf_ktime_get_ns();
	return true;
}

/* Whether a wait that has just ended is to be sent, with its stack. */
static __always_inline bool why_wants_wait(struct thread *thread, __u64 ns)
{
	__u64 least_ns = thread->stack.why.waited_ns < MANY_WAITS * long_wait_ns
				 ? long_wait_ns
				 : long_wait_ns / SHORT_WAIT_INVERTED;

	thread->stack.why.waited_ns += ns;
	return ns >= least_ns && stack_has_frames(&thread->stack) && why_can_afford(WHY_WAIT, ns);
}

/* It releases the slot. */
VERIFIED_ONCE int why_add_wait(struct thread *thread, struct why_record *record, __u64 slot,
			       bool is_wanted)
{
	if (!has_why || !thread || !record)
		return 0;
	if (!is_wanted || !why_add_to_history(thread, WHY_WAIT, record, slot)) {
		why_add_short_wait(thread, record->reason, record->wait.blocked_ns);
		why_add_short_wait(thread, WAIT_RUN_QUEUE, record->wait.run_queue_ns);
		why_add_short_wait(thread, WAIT_CPU_QUOTA, record->wait.quota_ns);
	}
	capture_release(slot);
	return 0;
}

static __always_inline __u64 run_queue_ns_of(const struct thread *thread, struct task_struct *task)
{
	return knows_run_queue_time()
		       ? BPF_CORE_READ(task, sched_info.run_delay) - thread->clock.false_delay_ns
		       : 0;
}

/*
 * Accounts for the thread's latest wait, which ended as its current slice began. `switches` is its
 * number of them in that slice: another than the wait's shows that the hook has missed one.
 */
VERIFIED_ONCE int why_settle(struct thread *thread, __u64 switches)
{
	if (!has_why || !thread)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct why_wait *wait = &thread->why.wait;
	const struct clock *clock = &thread->clock;
	__u64 since_ns = READ_ONCE(wait->since_ns);

	barrier();
	struct why_record record = { .started_ns = since_ns, .reason = wait->reason };
	__u64 until_ns = clock->base_is_for == switches + 1
				 ? clock->base[SLOT_CPU]
				 : bpf_ktime_get_ns() - (BPF_CORE_READ(task, se.sum_exec_runtime) -
							 wait->runtime_ns);
	__u64 ns = wait->switches == switches ? not_negative(until_ns - since_ns) : 0;
	__u64 runnable_ns = ns, slot = wait->slot;

	if (record.reason != WAIT_RUN_QUEUE)
		runnable_ns = at_most(
			not_negative(run_queue_ns_of(thread, task) - wait->run_queue_ns), ns);
	if (wait->cgroup_queue)
		record.wait.quota_ns = at_most(
			not_negative(cgroup_throttled_ns(wait->cgroup_queue) - wait->throttled_ns),
			runnable_ns);
	record.wait.run_queue_ns = runnable_ns - record.wait.quota_ns;
	record.wait.blocked_ns = ns - runnable_ns;
	if (poll_ran_out(wait->limit_ns, ns))
		record.reason = WAIT_SLEEP;
	/* If a probe was preempted meanwhile, the hook has done all this. */
	if (since_ns && __sync_val_compare_and_swap(&wait->since_ns, since_ns, 0) == since_ns)
		why_add_wait(thread, &record, slot, why_wants_wait(thread, ns));
	return 0;
}

static __always_inline void why_note_runnable(struct why_wait *wait, struct task_struct *task)
{
	wait->cgroup_queue = cgroup_queue_of(task);
	wait->throttled_ns = cgroup_throttled_ns(wait->cgroup_queue);
}

static __always_inline void why_wake(struct thread *thread, struct task_struct *task)
{
	if (has_why && thread->why.wait.since_ns && !thread->why.wait.cgroup_queue)
		why_note_runnable(&thread->why.wait, task);
}

/* Only for a thread that is in the kernel. It misses the last moments of a probe. */
VERIFIED_ONCE int is_trapped(void)
{
	if (!has_why)
		return false;
	struct uprobe_task *probes = BPF_CORE_READ(bpf_get_current_task_btf(), utask);
	const registers *saved = saved_registers(CURRENT);
	long number = saved_syscall(saved);
	__u64 ip = 0;

	if (number >= 0)
		return syscall_wait_of(number) == SYSCALL_UPROBE;
	bpf_probe_read_kernel(&ip, sizeof(ip), (const void *)saved + REGISTERS_IP_OFFSET);
	if (is_at_breakpoint(ip) || BPF_CORE_READ(probes, active_uprobe))
		return true;
	struct return_instance *latest = BPF_CORE_READ(probes, return_instances);

	return latest && BPF_CORE_READ(latest, orig_ret_vaddr) == ip;
}

VERIFIED_ONCE __u32 why_reason_of_sleep(__u32 state)
{
	return has_why ? reason_of_sleep(CURRENT, state) : WAIT_OTHER;
}

/* The current thread leaves its CPU. Its clock has been told, so it does not count this. */
VERIFIED_ONCE int why_switch_off(struct thread *thread, bool is_preempted)
{
	if (!has_why || !thread)
		return 0;
	struct task_struct *task = bpf_get_current_task_btf();
	struct why_wait *wait = &thread->why.wait;
	__u32 state = is_preempted ? 0 : task->__state;

	if (wait->since_ns)
		why_settle(thread, switches_of(task) - 1);
	if (!stack_has_frames(&thread->stack))
		return 0;
	wait->since_ns = thread->clock.off_since_ns;
	wait->switches = switches_of(task);
	wait->runtime_ns = thread->clock.runtime_ns;
	wait->run_queue_ns = run_queue_ns_of(thread, task);
	wait->reason = state ? why_reason_of_sleep(state) : WAIT_RUN_QUEUE;
	wait->limit_ns = wait->reason == WAIT_POLL ? poll_limit_ns(CURRENT) : 0;
	wait->cgroup_queue = 0;
	if (!state)
		why_note_runnable(wait, task);
	wait->slot = capture_take(CURRENT, CAPTURE_WAIT, thread->stack.goroutine);

	struct capture *capture = capture_at(wait->slot);
	if (capture)
		capture->is_trapped = is_trapped();
	return 0;
}

VERIFIED_ONCE int why_settle_in_probe(struct thread *thread)
{
	if (!has_why || !thread)
		return 0;
	struct stopwatch watch = stopwatch_start();

	/* That works out when the slice began, if the hook has not seen it. */
	if (thread->clock.base_is_for != watch.switches + 1)
		clock_read(thread);
	why_settle(thread, switches_of(bpf_get_current_task_btf()));
	stopwatch_charge(thread, watch);
	return 0;
}

/* Call it at each hit, while the frames are still those that the thread waited in. */
static __always_inline void why_catch_up(struct thread *thread)
{
	if (has_why && thread->why.wait.since_ns)
		why_settle_in_probe(thread);
}

VERIFIED_ONCE int why_send_callers(struct thread *thread, bool has_returned)
{
	if (!has_why || !thread)
		return 0;
	struct stopwatch watch = stopwatch_start();
	struct why_record record = { .type = WHY_CALLERS,
				     .started_ns = thread->why.ranked_ns,
				     .callers.has_returned = has_returned };
	__u64 slot = capture_take(CURRENT, CAPTURE_WHOLE, thread->stack.goroutine);

	why_send_capture(thread, &record, slot);
	capture_release(slot);
	thread->why.ranked_ns = 0;
	stopwatch_charge(thread, watch);
	return 0;
}

VERIFIED_ONCE int why_forget(struct thread *thread)
{
	struct why_record record = { .type = WHY_FORGET };

	if (!has_why || !thread)
		return 0;
	if (thread->stack.why.sent_ns)
		why_send(thread, &record, sizeof(record), true);
	insides_free(thread);
	thread->stack.why.history = thread->stack.why.sent_ns = 0;
	return 0;
}

/* Call it once calls may have ended. With `has_returned`, the thread is back in their caller. */
static __always_inline void why_follow_up(struct thread *thread, bool has_returned)
{
	if (has_why && thread->why.ranked_ns)
		why_send_callers(thread, has_returned);
	if (!has_why || stack_has_frames(&thread->stack))
		return;
	thread->stack.why.waited_ns = 0;
	if (thread->stack.why.sent_ns)
		why_forget(thread);
}

/* The thread is about to park its stack. A goroutine's can be copied later, if that is needed. */
VERIFIED_ONCE int why_suspend(struct thread *thread)
{
	if (!has_why || !thread || !stack_has_frames(&thread->stack))
		return 0;
	struct stopwatch watch = stopwatch_start();

	thread->stack.why.suspended_ns = watch.start_ns;
	if (thread->stack.goroutine)
		return 0;
	thread->stack.why.slot = capture_take(CURRENT, CAPTURE_COROUTINE, 0);
	stopwatch_charge(thread, watch);
	return 0;
}

/* It may have resumed one. */
VERIFIED_ONCE int why_resume(struct thread *thread)
{
	if (!has_why || !thread || !thread->stack.why.suspended_ns)
		return 0;
	struct why_stack *why = &thread->stack.why;
	struct stopwatch watch = stopwatch_start();
	struct why_record record = { .started_ns = why->suspended_ns,
				     .reason = WAIT_SUSPENDED,
				     .wait.blocked_ns = watch.start_ns - why->suspended_ns };
	bool is_wanted = why_wants_wait(thread, record.wait.blocked_ns);

	if (is_wanted && thread->stack.goroutine && !why->slot)
		why->slot = capture_take(CURRENT, CAPTURE_GOROUTINE, thread->stack.goroutine);
	why_add_wait(thread, &record, why->slot, is_wanted);
	why->suspended_ns = why->slot = 0;
	stopwatch_charge(thread, watch);
	return 0;
}

/* The thread ends, or runs another program, and its frames are gone. */
static __always_inline void why_thread_ends(struct thread *thread)
{
	if (!has_why)
		return;
	if (thread->why.wait.since_ns)
		why_settle(thread, 0);
	why_forget(thread);
}

/* A timer has interrupted the thread. What the probes take is in no call's figures. */
static __always_inline void why_sample(struct thread *thread, bool is_in_kernel)
{
	if (!stack_has_frames(&thread->stack) || (is_in_kernel && is_trapped()) ||
	    !why_can_afford(WHY_SAMPLE, why_control.sample_period_ns))
		return;
	struct stopwatch watch = stopwatch_start();
	struct why_record record = { .started_ns = watch.start_ns, .is_in_kernel = is_in_kernel };
	__u64 slot = capture_take(CURRENT, CAPTURE_SAMPLE, thread->stack.goroutine);

	why_add_to_history(thread, WHY_SAMPLE, &record, slot);
	capture_release(slot);
	stopwatch_charge(thread, watch);
}
