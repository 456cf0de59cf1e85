/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Threads that change stacks: goroutines, coroutines and signal handlers. A stack that is left is
 * parked with its frames, and its counts stand still until some thread resumes it.
 */
#pragma once

#include "exits.h"

#define EVERY_POSITION (~0ULL)

/* The start of OCaml 5's caml_domain_state and stack_info, which compiled code depends on. */
struct ocaml_domain {
	__u64 young_limit, young_ptr, young_start, young_end, young_trigger;
	__u64 current_stack;
};

struct ocaml_stack {
	__u64 sp, exception_ptr;
	__u64 handler; /* lies at the stack's top, as this lies at its bottom */
};

#define OCAML_HEAP_ALIGNMENT 4096

struct frame_shift {
	struct thread *thread;
	__u64 from, to;
};

static long shift_one(__u32 turn, struct frame_shift *shift)
{
	struct frame *frame = frame_at(shift->thread, shift->thread->stack.depth - 1 - turn);

	if (!frame)
		return 1;
	frame->position = shift->to;
	if (frame->caller_position != shift->from)
		return 1;
	frame->caller_position = shift->to;
	return 0;
}

/* A tail call with more or fewer arguments on the stack has moved the return address. */
VERIFIED_ONCE int frames_shift(struct thread *thread, __u64 from, __u64 to)
{
	struct frame_shift shift = { thread, from, to };

	if (!thread || thread->stack.top_position != from)
		return 0;
	thread->stack.top_position = to;
	bpf_loop(thread->stack.depth, shift_one, &shift, 0);
	return 0;
}

static long spill_one(__u32 turn, struct frame_walk *walk)
{
	struct thread *thread = walk->thread;
	struct pair key = { thread->stack.id, thread->stack.spilled };
	struct frame *frame = frame_inline(thread, key.place);

	if (!frame || key.place >= thread->stack.depth)
		return 1;
	if (!store(&deep_frames, &key, frame, frame_bytes())) {
		walk->how = true;
		return 1;
	}
	thread->stack.spilled++;
	return 0;
}

/*
 * A stack's count is its thread's less `foreign`. Storing that difference in `foreign` saves the
 * count when parking; doing so again when resuming yields the new foreign part.
 */
static __always_inline void stack_turn_clock(struct thread *thread)
{
	struct stack *stack = &thread->stack;

	clock_read(thread);
	for_each_slot(slot)
		stack->foreign[slot] = thread->now[slot];
	stack->foreign_gaps = stack_gaps(thread);
	stack->foreign_run_queue_ns = thread->run_queue_ns;
}

static long abandon_span(__u32 turn, struct frame_walk *walk)
{
	walk->thread->span_at = walk->position - turn;
	frame_abandon(walk->thread, walk->how);
	return 0;
}

VERIFIED_ONCE int spans_abandon(struct thread *thread, __u32 fate)
{
	if (!has_spans || !thread)
		return 0;
	struct frame_walk walk = { thread, FIRST_SPAN + thread->stack.span_places, fate };

	bpf_loop(thread->stack.span_places, abandon_span, &walk, 0);
	thread->span_at = 0;
	return 0;
}

static __always_inline void stack_abandon(struct thread *thread, enum fate fate)
{
	frames_abandon(thread, EVERY_POSITION, fate);
	if (has_spans)
		spans_abandon(thread, fate);
}

/* Leaves the thread with an empty stack. With `name` 0, the old one can never be resumed. */
VERIFIED_ONCE int stack_park(struct thread *thread, __u64 name)
{
	if (!thread)
		return 0;
	struct stack *stack = &thread->stack;
	struct pair key = { thread->exec_id, name };
	struct frame_walk walk = { .thread = thread };

	if (!name) {
		stack_abandon(thread, FATE_UNWOUND);
	} else if (stack_has_frames(stack) || stack->loop_position) {
		stack_turn_clock(thread);
		frame_take_gap(thread, stack->depth - 1);
		if (!stack->id)
			stack->id = new_id();
		stack->was_parked = true;
		bpf_loop(MAX_DEPTH, spill_one, &walk, 0);
		if (walk.how || !store(&parked, &key, stack, sizeof(*stack)))
			stack_abandon(thread, FATE_NO_ROOM);
	}
	if (has_why && stack->why.history && !stack_has_frames(stack))
		insides_free(thread);
	__builtin_memset(stack, 0, sizeof(*stack));
	thread->spent_ns = 0;
	return 0;
}

static __always_inline struct stack *stack_find(struct thread *thread, __u64 name)
{
	struct pair key = { thread->exec_id, name };

	return bpf_map_lookup_elem(&parked, &key);
}

/* The thread's stack must be empty. Returns whether a stack was parked under that name. */
VERIFIED_ONCE int stack_resume(struct thread *thread, __u64 name)
{
	struct stack *saved = thread ? stack_find(thread, name) : NULL;

	if (!saved)
		return 0;
	struct pair key = { thread->exec_id, name };
	__builtin_memcpy(&thread->stack, saved, sizeof(*saved));
	bpf_map_delete_elem(&parked, &key);
	stack_turn_clock(thread);
	thread->clock.gap_ns = 0;
	return 1;
}

/* Some switches save the stack pointer as their caller will see it. */
static __always_inline __u64 stack_name_for(struct thread *thread, __u64 sp)
{
	return stack_find(thread, sp) ? sp : sp - RETURN_ADDRESS_BYTES;
}

/* Positions on a signal stack count as deeper than any other, wherever that stack lies. */
static __always_inline __u64 native_position(struct task_struct *task, __u64 sp)
{
	__u64 offset = sp - task->sas_ss_sp;

	return offset - 1 < task->sas_ss_size ? offset : sp;
}

VERIFIED_ONCE int stack_switch(struct thread *thread, __u64 from_sp, __u64 to_sp)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!thread)
		return 0;
	__u64 name = stack_name_for(thread, to_sp), saved_sp = thread->saved_sp;
	thread->saved_sp = 0;
	if (saved_sp || stack_find(thread, name)) {
		stack_park(thread, saved_sp);
		return stack_resume(thread, name);
	}
	/*
	 * A jump up looks the same whether it unwinds this stack or changes to another. But a
	 * round trip has a jump down too, and only a change of stacks does that.
	 */
	thread->may_stray = true;
	if (native_position(task, to_sp) < native_position(task, from_sp))
		thread->stack.strays++;
	return 0;
}

/* `goroutine` is 0 while the thread runs Go's scheduler. */
static __always_inline int goroutine_switch(struct thread *thread, __u64 goroutine)
{
	if (!thread)
		return 0;
	stack_park(thread, thread->stack.goroutine);
	if (goroutine)
		stack_resume(thread, goroutine);
	thread->stack.goroutine = goroutine;
	return 0;
}

static __always_inline bool goroutine_holds(struct go_g *g, __u64 address, __u64 sp)
{
	return address && !bpf_probe_read_user(g, sizeof(*g), (const void *)address) &&
	       sp >= g->stack_low && sp < g->stack_high;
}

/*
 * A goroutine's stack moves, so positions on it are counted from its top. That makes them negative,
 * and so, unsigned, less deep than those on the system stack that the runtime borrows meanwhile.
 */
VERIFIED_ONCE __u64 goroutine_position(struct thread *thread, __u64 sp, __u64 in_register)
{
	struct go_g g;
	__u64 system_goroutine;

	if (!thread)
		return sp;
	/* The frames on the system stack may be those of C code that is calling back into Go. */
	if ((__s64)thread->stack.top_position > 0)
		thread->may_stray = true;
	if (goroutine_holds(&g, thread->stack.goroutine, sp))
		return sp - g.stack_high;
	if (!goroutine_holds(&g, in_register, sp) ||
	    bpf_probe_read_user(&system_goroutine, sizeof(system_goroutine), (const void *)g.m) ||
	    system_goroutine == in_register)
		return sp;
	/* It came on this thread unseen: before the attach, or not through the scheduler. */
	thread->stack.strays++;
	goroutine_switch(thread, in_register);
	thread->stack.foreign_gaps--;
	return sp - g.stack_high;
}

/*
 * OCaml 5's stacks move too, and it keeps its domain's state in the register that Go uses. In C
 * code that register holds anything, so the state must first look like one.
 */
VERIFIED_ONCE __u64 fiber_position(struct thread *thread, __u64 sp, __u64 in_register)
{
	struct ocaml_domain domain;
	struct ocaml_stack stack;

	if (!thread || bpf_probe_read_user(&domain, sizeof(domain), (const void *)in_register))
		return sp;
	if (!domain.young_start || domain.young_start >= domain.young_end ||
	    (domain.young_end - domain.young_start) % OCAML_HEAP_ALIGNMENT ||
	    domain.young_trigger < domain.young_start || domain.young_trigger > domain.young_end ||
	    bpf_probe_read_user(&stack, sizeof(stack), (const void *)domain.current_stack) ||
	    sp <= domain.current_stack || sp >= stack.handler)
		return sp;
	/* The frames on the system stack may be those of C code that is calling back. */
	if ((__s64)thread->stack.top_position > 0)
		thread->may_stray = true;
	return sp - stack.handler;
}
