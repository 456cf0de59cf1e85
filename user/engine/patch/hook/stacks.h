/*
 * Threads that change stacks, as in bpf/stacks.h. A stack that is left is parked with its frames,
 * and the time until some thread resumes it is a wait.
 */
#pragma once

#include "frames.h"

#define PARKED_PROBES 16
#define MAX_HANDLER_BYTES (32 << 10)
#define MAX_SIGNAL_STACK_BYTES (1ULL << 30)
#define MAX_POOL_ATTEMPTS 64

RARE struct stack *stack_take(struct thread *thread)
{
	struct stack *stack = thread->spare;

	thread->spare = NULL;
	for (int turn = 0; !stack && turn < MAX_POOL_ATTEMPTS; turn++) {
		__u64 head = __atomic_load_n(&process.free_stacks, __ATOMIC_ACQUIRE);
		struct stack *first = (struct stack *)((__u8 *)&heap + (__u32)head);

		if (!(__u32)head)
			break;
		if (SWAP_IF(&process.free_stacks, head,
			    ((head >> 32) + 1) << 32 | first->next_free))
			stack = first;
	}
	if (!stack && (stack = allocate(sizeof(*stack)))) {
		stack->root.position = EVERY_POSITION;
		stack->top = stack->root.caller = &stack->root;
	}
	return stack;
}

RARE void stack_give(struct thread *thread, struct stack *stack)
{
	if (!thread->spare) {
		thread->spare = stack;
		return;
	}
	for (int turn = 0; turn < MAX_POOL_ATTEMPTS; turn++) {
		__u64 head = READ_ONCE(process.free_stacks);

		stack->next_free = (__u32)head;
		if (SWAP_IF(&process.free_stacks, head,
			    ((head >> 32) + 1) << 32 | (__u64)((__u8 *)stack - (__u8 *)&heap)))
			return;
	}
}

HOT struct stack **parked_set(__u64 name)
{
	return &heap.parked[hash_bits(name, PARKED_BITS) & ~(PARKED_PROBES - 1)];
}

RARE struct stack **parked_find(__u64 name)
{
	struct stack **set = parked_set(name);

	for (int i = 0; i < PARKED_PROBES; i++) {
		const struct stack *stack = __atomic_load_n(&set[i], __ATOMIC_ACQUIRE);

		if (stack && stack->name == name && stack->process == process.origin.serial)
			return &set[i];
	}
	return NULL;
}

/* It takes the place of one with its name, which was never resumed. */
HOT bool parked_add(struct thread *thread, struct stack *stack)
{
	struct stack **set = parked_set(stack->name), **same = parked_find(stack->name);
	struct stack *dead = same ? __atomic_exchange_n(same, NULL, __ATOMIC_ACQ_REL) : NULL;

	if (dead)
		stack_give(thread, dead);
	for (int i = 0; i < PARKED_PROBES; i++) {
		struct stack *there = READ_ONCE(set[i]);

		if ((!there || there->process != process.origin.serial) &&
		    SWAP_IF(&set[i], there, stack))
			return true;
	}
	return false;
}

/* Leaves the thread with an empty stack. With `name` 0, the old one can never be resumed. */
RARE void stack_park(struct thread *thread, __u64 name)
{
	struct stack *stack = thread->stack;

	if (name && (thread->top->depth || thread->loop_position)) {
		struct stack *empty = stack_take(thread);

		stack->top = thread->top;
		stack->name = name;
		stack->parked_at_ns = thread->now_ns;
		stack->overhead_ns = thread->overhead_ns;
		stack->loop_position = thread->loop_position;
		stack->sequence = thread->sequence;
		stack->serial = thread->serial;
		stack->process = process.origin.serial;
		if (empty && parked_add(thread, stack)) {
			thread->stack = empty;
			thread->top = &empty->root;
		} else if (empty) {
			stack_give(thread, empty);
		}
	}
	frames_abandon(thread, EVERY_POSITION, name ? FATE_NO_ROOM : FATE_UNWOUND);
	thread->loop_position = 0;
}

/* The thread's stack must be empty. */
RARE void stack_resume(struct thread *thread, __u64 name)
{
	struct stack **place = parked_find(name), *empty = thread->stack;
	struct stack *stack = place ? __atomic_exchange_n(place, NULL, __ATOMIC_ACQ_REL) : NULL;

	if (!stack)
		return;
	thread->stack = stack;
	thread->top = stack->top;
	thread->overhead_ns = stack->overhead_ns;
	thread->loop_position = stack->loop_position;
	stack_give(thread, empty);
	if (stack->sequence != thread->sequence || stack->serial != thread->serial)
		frames_review(thread, stack->sequence, stack->serial);
	struct waits *waits = given.settings.has_clocks ? frame_waits(thread->top) : NULL;

	if (waits)
		waits->own[SLOT_OFF_CPU] += not_negative(thread->now_ns - stack->parked_at_ns);
}

/*
 * Whether `sp`, which lies above where the thread was, is on its signal stack; if so, notes that
 * stack's bounds. Only a system call could ask the kernel, but a signal's frame holds the answer.
 * It is looked for only in memory that is sure to be there.
 */
RARE bool find_signal_stack(struct thread *thread, __u64 sp, __u64 was_at)
{
	__u64 end = (sp + PAGE_BYTES - 1) & ~(PAGE_BYTES - 1ULL), pointer = thread_pointer();

	if (is_on_first_stack(sp)) {
		end = given.settings.first_stack + given.settings.first_stack_bytes;
		if (end - sp > MAX_HANDLER_BYTES)
			end = sp + MAX_HANDLER_BYTES;
	}
	for (const __u64 *word = (const __u64 *)((sp + 7) & ~7ULL);
	     (__u64)(word + STACK_TO_SP_WORDS + 2) <= end; word++) {
		/* uc_link, and then uc_stack. */
		__u64 start = word[1], bytes = word[3], interrupted = word[1 + STACK_TO_SP_WORDS];

		if (word[0] || bytes > MAX_SIGNAL_STACK_BYTES || sp - start >= bytes ||
		    (__u64)word - start >= bytes || interrupted > was_at || was_at >= start ||
		    was_at - interrupted > MAX_SIGNAL_STACK_BYTES)
			continue;
		thread->signal_stack = start;
		thread->signal_stack_bytes = bytes;
		return true;
	}
	/* A C library puts the thread pointer at the top of each stack that it makes. */
	if (was_at > pointer || sp < pointer || is_on_first_stack(sp) || thread->is_first ||
	    thread->may_stray || thread->goroutine)
		return false;
	thread->signal_stack =
		sp - MAX_SIGNAL_STACK_BYTES > pointer ? sp - MAX_SIGNAL_STACK_BYTES : pointer;
	thread->signal_stack_bytes = 2 * MAX_SIGNAL_STACK_BYTES;
	return true;
}

HOT bool is_on_signal_stack(const struct thread *thread, __u64 sp)
{
	return sp - thread->signal_stack - 1 < thread->signal_stack_bytes;
}

/* Positions on a signal stack count as deeper than any other, wherever that stack lies. */
HOT __u64 native_position(const struct thread *thread, __u64 sp)
{
	return is_on_signal_stack(thread, sp) ? sp - thread->signal_stack : sp;
}

RARE void stack_switch(struct thread *thread, __u64 from_sp, __u64 to_sp)
{
	/* Some switches save the stack pointer as their caller will see it. */
	__u64 name = parked_find(to_sp) ? to_sp : to_sp - RETURN_ADDRESS_BYTES;
	__u64 saved_sp = thread->saved_sp;

	thread->saved_sp = 0;
	if (!thread->home_sp)
		thread->home_sp = saved_sp;
	if (to_sp - thread->home_sp <= RETURN_ADDRESS_BYTES)
		thread->home_sp = 0;
	if (saved_sp || parked_find(name)) {
		stack_park(thread, saved_sp);
		stack_resume(thread, name);
		thread->goroutine = 0;
		return;
	}
	/* A round trip between stacks has a jump down, and an unwinding has none. */
	thread->may_stray = true;
	if (native_position(thread, to_sp) < native_position(thread, from_sp))
		thread->top->flags |= FRAME_STRAYED;
}

/* `goroutine` is 0 while the thread runs Go's scheduler. */
HOT void goroutine_switch(struct thread *thread, __u64 goroutine)
{
	stack_park(thread, thread->goroutine);
	if (goroutine)
		stack_resume(thread, goroutine);
	thread->goroutine = goroutine;
}

/*
 * The g in Go's register, or NULL if that may hold something else, as in assembly code or just
 * after a call from C. On x86-64, Go keeps a copy below the thread pointer. On arm64 the register
 * is reserved, and a g lies in Go's heap, as the stacks that Go has made do, and no stack of C's.
 */
RARE const struct go_g *goroutine_in(const struct registers *registers, __u64 address)
{
	const int heap_bits = 36, program_bits = 30, least_address_bits = 16;
	__u64 g = registers->values[REGISTER_GOROUTINE], sp = registers->values[REGISTER_SP];
	__u64 pointer = thread_pointer();

	if (g % sizeof(g) || !(g >> least_address_bits))
		return NULL;
	if (GO_HAS_THREAD_POINTER) {
		for (const __u64 *word = (const __u64 *)(pointer & ~7ULL); word;) {
			if (*--word == g)
				return (const struct go_g *)g;
			if ((__u64)word % PAGE_BYTES == 0)
				break;
		}
		return NULL;
	}
	/* The first thread's system goroutine is in the program's data. */
	if (is_on_first_stack(sp))
		return !pointer && !((g - address) >> program_bits) ? (const struct go_g *)g : NULL;
	return sp >> heap_bits && (sp ^ pointer) >> heap_bits && !((g ^ sp) >> heap_bits)
		       ? (const struct go_g *)g
		       : NULL;
}

HOT bool goroutine_holds(const struct go_g *g, __u64 sp)
{
	return g && sp >= g->stack_low && sp < g->stack_high;
}

/* A goroutine's stack moves, so positions on it are counted from its top. Go never frees a g. */
RARE __u64 goroutine_position(struct thread *thread, const struct hook_site *site,
			      const struct registers *registers, __u64 sp)
{
	const struct go_g *g = (const struct go_g *)thread->goroutine;

	/* The frames on the system stack may be those of C code that is calling back into Go. */
	if ((__s64)thread->top->position > 0)
		thread->may_stray = true;
	if (goroutine_holds(g, sp))
		return sp - g->stack_high;
	g = site->hook_roles & HOOK_IN_GO ? goroutine_in(registers, site->address) : NULL;
	if (!g || !goroutine_holds(g, sp) || !g->m || *(const __u64 *)g->m == (__u64)g)
		return sp;
	/* It came on this thread unseen: before the attach, or not through the scheduler. */
	thread->top->flags |= FRAME_STRAYED;
	goroutine_switch(thread, (__u64)g);
	thread->top->flags |= FRAME_INCOMPLETE;
	return sp - g->stack_high;
}
