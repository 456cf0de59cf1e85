// SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
/* The uprobe engine's programs: one for each kind of probe, and those that follow threads. */
#include "prefault.h"
#include "presence.h"
#include "regions.h"
#include "why.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/*
 * While links are being replaced, a hit runs the new one and then the old one, as the kernel runs a
 * probe's latest consumer first. The generation can change between the two, so an old link gives
 * way only in a thread where a newer one has counted.
 */
static __always_inline struct site *site_of(__u64 cookie, const struct thread *thread)
{
	__u32 index = (__u32)cookie, generation = cookie >> COOKIE_GENERATION_SHIFT;

	if (generation > control.generation || (thread && generation < thread->generation))
		return NULL;
	return bpf_map_lookup_elem(&sites, &index);
}

static __always_inline __u64 position_of(struct thread *thread, struct task_struct *task,
					 const registers *regs, __u32 roles, __u64 sp)
{
	__u64 position = native_position(task, sp);

	if (position != sp)
		return position;
	if (roles & ROLE_GO && roles & ROLES_WITH_POSITION)
		return goroutine_position(thread, sp, registers_goroutine(regs));
	return roles & ROLE_OCAML ? fiber_position(thread, sp, registers_goroutine(regs)) : sp;
}

/* For the sites that lie in a caller, or that other calls than the measured ones pass. */
static __always_inline void end_callees(const registers *regs, struct thread *thread,
					struct site *site, __u32 roles, __u64 position)
{
	__u64 callees = position - site->frame_bytes - RETURN_ADDRESS_BYTES;

	/* A function with a `ret` of its own passes its return site for nothing, as it must. */
	if (roles & ROLE_DISPENSABLE)
		site_account(site, thread->stack.top_position - 1 < position ||
					   (roles & ROLE_RETURN_SITE &&
					    thread->returned_from == callees));
	if (roles & ROLE_RETURN_SITE) {
		thread->exit_address = registers_ip(regs) - site->slid_bytes;
		if (value_room)
			thread->hit.sp = regs->sp - RETURN_ADDRESS_BYTES;
		return_site_reached(
			thread, site, callees,
			registers_return_address(regs, regs->sp - RETURN_ADDRESS_BYTES));
		spans_after_returns(thread);
		if (value_room)
			thread->hit.sp = regs->sp + site->frame_bytes;
		thread->returned_from = 0;
		why_follow_up(thread, true);
	}
	if (roles & ROLE_UNWIND)
		frames_unwound(thread, position - site->pushed_bytes + 1);
}

static __always_inline void follow_jump(const registers *regs, struct thread *thread,
					const struct site *site, __u32 roles, __u64 operand,
					__u64 position)
{
	if (roles & ROLE_COMPUTED) {
		roles = computed_roles(site, registers_ip(regs), operand);
		thread->jump_target = operand;
	} else if (!condition_holds(regs, &site->condition)) {
		roles = 0;
	}
	if (roles)
		jump(thread, roles, position);
	if (roles & ROLE_TAIL && site->frame_bytes)
		frames_shift(thread, position, position - site->frame_bytes);
}

/* Returns whether it has opened a frame. */
static __always_inline bool begin_call(const registers *regs, struct thread *thread,
				       struct site *site, __u32 roles, __u64 position)
{
	bool at_top = frames_unwind(thread, position);
	bool needs_address = at_top || !(roles & ROLE_URETPROBE);

	/* A hit's cost goes before an entry's reading and after an exit's: outside the call. */
	frames_charge_hit(thread, site->kind);
	if (thread->jump_target != registers_ip(regs) - site->bytes_before)
		thread->jump_target = 0;
	bool has_frame = enter(thread, site, position, at_top,
			       needs_address ? registers_return_address(regs, thread->exit_sp) : 0);

	spans_after_entry(thread, position);
	thread->jump_target = 0;
	if (has_frame && roles & ROLE_AWAIT)
		jump(thread, ROLE_ESCAPE | (roles & ROLE_POPS), position);
	return has_frame;
}

static __always_inline void follow_switch(const registers *regs, struct thread *thread, __u32 roles,
					  __u64 operand)
{
	if (roles & (ROLE_SWITCH | ROLE_SAVE))
		thread->saved_sp = regs->sp;
	if (has_why && (roles & (ROLE_SWITCH | ROLE_JUMP)
				? thread->saved_sp
				: roles & (ROLE_GO_PARK | ROLE_GO_RUN) && thread->stack.goroutine))
		why_suspend(thread);
	if (roles & (ROLE_SWITCH | ROLE_JUMP))
		stack_switch(thread, regs->sp, operand);
	else if (roles & (ROLE_GO_PARK | ROLE_GO_RUN))
		goroutine_switch(thread, operand);
	if (has_why && thread->stack.why.suspended_ns)
		why_resume(thread);
}

/* Returns whether the return address is to be replaced, which only a session is asked. */
static __always_inline bool handle_hit(registers *regs, bool in_session)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 cookie = bpf_get_attach_cookie(regs);
	struct thread *thread = thread_of(task);
	struct site *site = site_of(cookie, thread);

	if (!site)
		return false;
	__u32 roles = site->roles, how = site->kind;
	if (!thread && roles & ROLES_WITHOUT_FRAME)
		thread = thread_create(task);
	if (thread || current_exec_id())
		meter_hit(cookie, task, thread);
	else
		meter_foreign_hit(task, how == PROBE_STEPPED);
	if (!thread) {
		if (roles & ROLE_DISPENSABLE)
			site_account(site, false);
		return false;
	}
	thread->generation = cookie >> COOKIE_GENERATION_SHIFT;
	holds_catch_up(thread);
	why_catch_up(thread);

	thread->gets_uretprobe =
		roles & ROLE_URETPROBE && (in_session ? may_replace_return(thread) : !has_sessions);

	__u64 operand = roles & ROLES_WITH_OPERAND ? operand_value(regs, &site->operand) : 0;
	__u64 sp = regs->sp + site->frame_bytes;
	__u64 position = position_of(thread, task, regs, roles, sp);

	hit_describe(thread, regs, cookie, sp, how);
	if (roles & (ROLE_RETURN_SITE | ROLE_UNWIND | ROLE_DISPENSABLE))
		end_callees(regs, thread, site, roles, position);
	/* A region's caller is the function around it. */
	thread->exit_address =
		roles & ROLE_REGION_END ? registers_ip(regs) + 1 : registers_link(regs);
	thread->exit_sp = sp;
	spans_at_site(thread, site, roles, position, registers_ip(regs));
	if (has_spans)
		why_follow_up(thread, true);
	if (has_regions && roles & ROLE_REGION_BEGIN) {
		frames_charge_hit(thread, site->kind);
		region_begin(thread, site, position, registers_ip(regs), registers_link(regs));
		return false;
	}
	if (has_regions && roles & ROLE_REGION_END) {
		region_end(thread, site, position);
		frames_charge_hit(thread, site->kind);
		why_follow_up(thread, true);
		return false;
	}

	if (roles & ROLES_THAT_ENTER && begin_call(regs, thread, site, roles, position))
		how |= END_AT_ENTRY;
	if (roles & ROLE_SHARED && !site->frame_bytes && thread->stack.top_position - 1 < position)
		drop_other_callers(thread, position, registers_return_address(regs, sp));
	if (roles & ROLE_RETURN) {
		if (value_room)
			thread->hit.is_before_result = (roles & ROLE_BEFORE_RESULT) != 0;
		frames_return(thread, position, how);
		spans_after_returns(thread);
	}
	if (roles & ROLES_JUMP)
		follow_jump(regs, thread, site, roles, operand, position);
	if (!(roles & ROLES_THAT_ENTER))
		frames_charge_hit(thread, site->kind);
	why_follow_up(thread, false);
	follow_switch(regs, thread, roles, operand);
	return thread->gets_uretprobe;
}

SEC("uprobe")
int on_site(registers *regs)
{
	refuse_private_stack(regs);
	handle_hit(regs, false);
	return 0;
}

/* The kernel runs a probe's latest consumer first, so this one is attached last. */
SEC("uprobe.s")
int on_prefault(registers *regs)
{
	refuse_private_stack(regs);
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 cookie = bpf_get_attach_cookie(regs);
	struct thread *thread = thread_of(task);
	const struct site *site = site_of(cookie, thread);

	if (!site)
		return 0;
	thread = thread ?: thread_create(task);
	if (thread) {
		hit_describe(thread, regs, cookie, regs->sp + site->frame_bytes, site->kind);
		site_prefault(thread, site);
	}
	return 0;
}

static __always_inline void handle_return(registers *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = thread_of(task);

	if (!thread)
		return;
	holds_catch_up(thread);
	why_catch_up(thread);
	if (slowest_count)
		thread->exit_address = registers_ip(regs);
	hit_describe(thread, regs, NO_SITE, regs->sp - RETURN_ADDRESS_BYTES, PROBE_URETPROBE);
	/* Any generation will do: a return ends its frames once, however many probes see it. */
	if (control.generation &&
	    frames_return(thread, native_position(task, regs->sp - RETURN_ADDRESS_BYTES),
			  PROBE_URETPROBE)) {
		spans_after_returns(thread);
		frames_charge_hit(thread, PROBE_URETPROBE);
	}
	why_follow_up(thread, true);
}

SEC("uretprobe")
int on_return(registers *regs)
{
	refuse_private_stack(regs);
	handle_return(regs);
	return 0;
}

/*
 * A session link (Linux 6.13) takes the place of both programs above, and at the entry nonzero
 * declines the uretprobe. With a pid filter, it does not ask in a forked child, and replaces the
 * return address there.
 */
SEC("uprobe")
int on_session(registers *regs)
{
	refuse_private_stack(regs);
	if (registers_ip(regs) != bpf_get_func_ip(regs)) {
		handle_return(regs);
		return 0;
	}
	__u32 declines = !handle_hit(regs, true);

	/* The verifier wants 0 or 1, and forgets a value that clang spills to half a stack slot. */
	barrier_var(declines);
	return (int)(declines & 1);
}

/* A tracepoint's context is its arguments, one word each. */
SEC("tp_btf/sched_switch")
int on_switch(__u64 *arguments)
{
	struct task_struct *previous = (void *)arguments[1], *next = (void *)arguments[2];
	/* This runs for every task on the machine, and few have ever hit a uprobe. */
	if (!previous->utask && !next->utask)
		return 0;
	__u64 start_ns = bpf_get_prandom_u32() % SWITCHES_PER_TIMING ? 0 : bpf_ktime_get_ns();
	struct thread *leaving = previous->utask ? thread_of(previous) : NULL;
	struct thread *coming = next->utask ? thread_of(next) : NULL;

	if (leaving && stack_has_frames(&leaving->stack))
		clock_switch_off(&leaving->clock, previous, (bool)(__u8)arguments[0]);
	if (has_why && leaving)
		why_switch_off(leaving, (bool)(__u8)arguments[0]);
	if (coming && stack_has_frames(&coming->stack) && !misses_switch_ins)
		clock_switch_on(&coming->clock, next);
	/* The compiler would test both pointers by one OR, which most verifiers forbid. */
	__u64 is_leaving = leaving != NULL;

	barrier_var(is_leaving);
	if (start_ns && (is_leaving || coming))
		meter_switch(is_leaving ? previous : next, start_ns);
	return 0;
}

SEC("tp_btf/notifier_run")
int on_notifier(__u64 *arguments)
{
	meter_notifier(arguments[0]);
	return 0;
}

SEC("tp_btf/sched_wakeup")
int on_wakeup(__u64 *arguments)
{
	struct task_struct *task = (void *)arguments[0];
	struct thread *thread = task->utask ? thread_of(task) : NULL;

	if (!thread)
		return 0;
	clock_wake(&thread->clock, task);
	why_wake(thread, task);
	return 0;
}

/* Each CPU's timer for --why. The context begins with the registers that it interrupted. */
SEC("perf_event")
int on_tick(registers *regs)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct thread *thread = task->utask ? thread_of(task) : NULL;

	if (!thread)
		return 0;
	add(&group_of(task)->own_ns, why_control.sample_cost_ns);
	why_sample(thread, (__s64)registers_ip(regs) < 0);
	return 0;
}

static __always_inline void forget_thread(void)
{
	__u64 key = bpf_get_current_task();
	struct thread *thread = bpf_map_lookup_elem(&threads, &key);

	if (!thread)
		return;
	if (!tracker.abandoned)
		frames_unwound(thread, EVERY_POSITION);
	if (has_spans && !tracker.abandoned)
		spans_abandon(thread, FATE_UNWOUND);
	why_thread_ends(thread);
	bpf_map_delete_elem(&threads, &key);
}

SEC("tp_btf/sched_process_exec")
int on_thread_exec(__u64 *arguments)
{
	forget_thread();
	return 0;
}

SEC("tp_btf/sched_process_exit")
int on_thread_exit(__u64 *arguments)
{
	presence_check_at_exit();
	forget_thread();
	return 0;
}
