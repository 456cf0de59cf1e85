/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Holding a thread while user space sets probes in code that it is about to run. Unlike a stop
 * signal, a hold ends by itself: at its time limit, or when pmbpf dies.
 */
#pragma once

#include "permission.h"

#define MAX_LOOP_TURNS (1 << 23)
#define RT_CONSISTENT 0
#define PATIENCE_WITH_CLOSE_NS 200000000

const volatile __u64 hold_limit_ns;

struct hold {
	__u64 start_ns, now_ns, off_cpu_ns;
	__u64 switches; /* the thread's, just before `now_ns` */
	__u64 stack_address;
	__u32 ticket;
};

static __always_inline bool is_released(__u32 ticket)
{
	return (__s32)(READ_ONCE(tracker.released[ticket % HOLD_PLACES]) - ticket) >= 0;
}

static __always_inline bool hold_is_over(const struct hold *hold)
{
	return is_released(hold->ticket) || READ_ONCE(tracker.abandoned);
}

/* A turn is so short that one with a context switch counts as off the CPU altogether. */
static __always_inline void hold_read_clock(struct hold *hold, struct task_struct *task)
{
	__u64 switches = switches_of(task), now_ns = bpf_ktime_get_ns();

	if (switches_of(task) != hold->switches)
		hold->off_cpu_ns += now_ns - hold->now_ns;
	hold->switches = switches;
	hold->now_ns = now_ns;
}

static long hold_turn(__u32 turn, struct hold *hold)
{
	struct task_struct *task = bpf_get_current_task_btf();
	char byte;

	/* BPF cannot sleep at will, but this helper offers the CPU to others, pmbpf among them. */
	bpf_copy_from_user_task(&byte, sizeof(byte), (const void *)hold->stack_address, task, 0);
	hold_read_clock(hold, task);
	__u64 held_ns = hold->now_ns - hold->start_ns;

	return hold_is_over(hold) || held_ns > hold_limit_ns ||
	       (READ_ONCE(tracker.close_is_under_way) && held_ns > PATIENCE_WITH_CLOSE_NS);
}

static long hold_many_turns(__u32 turn, struct hold *hold)
{
	return bpf_loop(MAX_LOOP_TURNS, hold_turn, hold, 0) != MAX_LOOP_TURNS;
}

static __always_inline bool hold_is_needed(const registers *regs, __u64 cookie)
{
	__s32 distance = (__s32)(cookie >> HOLD_DISTANCE_SHIFT);
	__u64 ids = bpf_get_current_pid_tgid();
	int state = RT_CONSISTENT;

	if ((__u32)cookie == NOTICE_THREAD_EXIT)
		return ids >> 32 == (__u32)ids;
	if (distance)
		bpf_copy_from_user(&state, sizeof(state),
				   (const void *)(registers_ip(regs) + distance));
	return state == RT_CONSISTENT;
}

static __always_inline void hold_record(struct task_struct *task, struct held *spent)
{
	__u64 key = (__u64)task;
	const struct held *before = bpf_map_lookup_elem(&held, &key);

	if (before) {
		spent->wall_ns += before->wall_ns;
		spent->off_cpu_ns += before->off_cpu_ns;
		spent->switches += before->switches;
		spent->migrations += before->migrations;
	}
	insert(&held, &key, spent, BPF_ANY);
	add(&tracker.holds, 1);
}

static __always_inline void hold_thread(const registers *regs, struct process *process, __u32 type)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 switches = switches_of(task), migrations = task->se.nr_migrations;
	__u64 start_ns = bpf_ktime_get_ns();
	struct hold hold = { .start_ns = start_ns,
			     .now_ns = start_ns,
			     .switches = switches,
			     .stack_address = regs->sp };
	bool is_answered = false;

	/* Until pmbpf has answered a hold that ran out, more of them would only slow the target. */
	if (type == NOTICE_MOVE || is_released(READ_ONCE(tracker.late_ticket))) {
		hold.ticket = __sync_fetch_and_add(&tracker.last_ticket, 1) + 1;
		if (!notify(type, hold.ticket, registers_first_argument(regs))) {
			bpf_loop(MAX_LOOP_TURNS, hold_many_turns, &hold, 0);
			is_answered = hold_is_over(&hold);
			if (!is_answered)
				tracker.late_ticket = hold.ticket;
		}
	}
	if (!is_answered) {
		add(&tracker.hold_timeouts, 1);
		if (process)
			permission_withdraw(process);
	}
	hold_read_clock(&hold, task);
	if (tracker.holds)
		add(&tracker.held_ns, hold.now_ns - start_ns);
	hold_record(task, &(struct held){ hold.now_ns - start_ns, hold.off_cpu_ns,
					  switches_of(task) - switches,
					  READ_ONCE(task->se.nr_migrations) - migrations });
}
