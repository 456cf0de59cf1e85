/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Holding a thread while the loader sets probes in code that it is about to run. Unlike a stop
 * signal, a hold ends by itself: at its time limit, or when pmbpf dies.
 */
#pragma once

#include "clock.h"
#include "permission.h"

#define MAX_LOOP_TURNS (1 << 23)
#define RT_CONSISTENT 0
#define PATIENCE_WITH_CLOSE_NS 200000000

/*
 * Set while the loader closes a perf event for a rest. A close that began just before a hold waits
 * for the hold, and the attach that would end the hold waits for the close.
 */
bool close_is_under_way;

struct hold {
	__u64 start_ns;
	__u64 stack_address;
	__u32 ticket;
};

static __always_inline bool is_released(__u32 ticket)
{
	return (__s32)(READ_ONCE(control.released[ticket % HOLD_PLACES]) - ticket) >= 0;
}

static __always_inline bool hold_is_over(const struct hold *hold)
{
	return is_released(hold->ticket) || READ_ONCE(control.abandoned);
}

static long hold_turn(__u32 turn, struct hold *hold)
{
	char byte;

	/* BPF cannot sleep at will, but this helper offers the CPU to others, pmbpf among them. */
	bpf_copy_from_user_task(&byte, sizeof(byte), (const void *)hold->stack_address,
				bpf_get_current_task_btf(), 0);
	__u64 held_ns = bpf_ktime_get_ns() - hold->start_ns;

	return hold_is_over(hold) || held_ns > hold_limit_ns ||
	       (READ_ONCE(close_is_under_way) && held_ns > PATIENCE_WITH_CLOSE_NS);
}

static long hold_round(__u32 round, struct hold *hold)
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

static __always_inline __u64 cpu_time_ns(const struct clock *clock, __u64 now_ns)
{
	return clock->used[SLOT_CPU] + now_ns - clock->base[SLOT_CPU];
}

/* The wait is the probes' cost. Perf counters cannot be read here, so theirs is calibrated. */
static __always_inline void hold_charge(struct thread *thread, __u64 wall_ns, __u64 cpu_ns)
{
	__s64 *overhead = thread->stack.overhead;

	if (!control.costs.held_per_1024_ns[SLOT_CPU] || cpu_ns > wall_ns)
		return;
	for_each_slot(slot)
		overhead[slot] += control.costs.held_per_1024_ns[slot] * cpu_ns / 1024;
	overhead[SLOT_WALL] += wall_ns - cpu_ns;
	overhead[SLOT_OFF_CPU] += wall_ns - cpu_ns;
}

static __always_inline void hold_charge_count(struct thread *thread, enum task_count count,
					      __s64 amount)
{
	__u32 slot = task_count_slots[count];

	if (slot && slot < MAX_SLOTS && control.costs.held_per_1024_ns[SLOT_CPU])
		thread->stack.overhead[slot] += amount;
}

static __always_inline void hold_thread(const registers *regs, struct process *process, __u32 type)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);
	__u64 switches = switches_of(task), migrations = task->se.nr_migrations;
	__u64 start_ns = bpf_ktime_get_ns();
	__u64 start_cpu_ns = thread ? cpu_time_ns(&thread->clock, start_ns) : 0;
	struct hold hold = { .start_ns = start_ns, .stack_address = regs->sp };
	bool is_answered = false;

	/* Until pmbpf has answered a hold that ran out, more of them would only slow the target. */
	if (type == NOTICE_MOVE || is_released(READ_ONCE(control.late_ticket))) {
		hold.ticket = __sync_fetch_and_add(&control.last_ticket, 1) + 1;
		if (!notify(type, hold.ticket, registers_first_argument(regs))) {
			bpf_loop(MAX_LOOP_TURNS, hold_round, &hold, 0);
			is_answered = hold_is_over(&hold);
			if (!is_answered)
				control.late_ticket = hold.ticket;
		}
	}
	if (!is_answered) {
		add(&control.hold_timeouts, 1);
		if (process)
			permission_withdraw(process);
	}
	if (thread) {
		__u64 end_ns = bpf_ktime_get_ns();

		hold_charge(thread, end_ns - start_ns,
			    cpu_time_ns(&thread->clock, end_ns) - start_cpu_ns);
		hold_charge_count(thread, TASK_SWITCHES, switches_of(task) - switches);
		hold_charge_count(thread, TASK_MIGRATIONS,
				  READ_ONCE(task->se.nr_migrations) - migrations);
	}
}
