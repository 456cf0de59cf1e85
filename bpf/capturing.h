/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Copying a thread's user stack into a slot of the pool. A slot goes by its offset there,
 * which is never 0.
 */
#pragma once

#include "capture.h"
#include "jumps.h"
#include "pending_returns.h"
#include "wait_reason.h"

#define COPY_STEP_BYTES 4096ULL
#define SLOT_ATTEMPTS 32
/* What lies further above the stack pointer is not taken for its stack's top. */
#define MAX_STACK_BYTES (16ULL << 20)
/* A signal's frame lies at the top of its stack, below the vector registers. */
#define MAX_SIGNAL_FRAME_BYTES (16 * CAPTURE_KIB)
#define SIGNAL_FRAME_ALIGNMENT 16
#define GO_RED_ZONE_BYTES 16

const volatile bool captures_stacks = false; /* without it, all this is dead code */

enum capture_use {
	CAPTURE_WAIT,      /* kept while the thread waits */
	CAPTURE_COROUTINE, /* kept while that is suspended, which may be for ever */
	CAPTURE_SAMPLE,
	CAPTURE_WHOLE,
	CAPTURE_GOROUTINE, /* one that is about to run, and not the thread's own stack */
};

/* User space gives it POOL_BYTES. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u64));
} capture_pool SEC(".maps");

struct task_struct___captured {
	struct thread_struct thread;
} __attribute__((preserve_access_index));

/* The `sched` that follows a struct go_g. Go 1.25 has dropped the word before the link register. */
struct go_saved {
	__u64 sp, pc, unused[2], links[2];
};

struct go_stack {
	__u64 low, high, saved_sp;
};

static __always_inline void *pool_at(__u64 offset, __u64 bytes)
{
	void *pool = bpf_map_lookup_elem(&capture_pool, &(__u32){ 0 });

	barrier_var(offset);
	if (!pool || offset > POOL_BYTES - bytes)
		return NULL;
	/* Else the compiler may add before it tests. */
	barrier_var(pool);
	return pool + offset;
}

/* To the verifier, each slot is as large as the largest. */
static __always_inline struct capture *capture_at(__u64 slot)
{
	return slot ? pool_at(slot, BRIEF_BYTES) : NULL;
}

static __always_inline __u64 *slot_owner(__u64 slot)
{
	__u64 index = slot / SHALLOW_BYTES;
	__u64 *owners = pool_at(0, POOL_OWNER_BYTES);

	barrier_var(index);
	return owners && index < POOL_OWNER_BYTES / sizeof(*owners) ? &owners[index] : NULL;
}

static __always_inline __u64 slot_bytes(__u64 slot)
{
	return slot >= BRIEF_START       ? BRIEF_BYTES
	       : slot >= DEEP_START      ? DEEP_BYTES
	       : slot >= COROUTINE_START ? COROUTINE_BYTES
					 : SHALLOW_BYTES;
}

struct slot_search {
	__u64 start, count, first, found;
};

static long try_slot(__u32 turn, struct slot_search *search)
{
	__u64 slot =
		search->start + (search->first + turn) % search->count * slot_bytes(search->start);
	__u64 *owner = slot_owner(slot);

	if (!owner || READ_ONCE(*owner) || __sync_val_compare_and_swap(owner, 0, 1))
		return 0;
	search->found = slot;
	return 1;
}

/* A thread tends to get the same one again, which is still in the cache. */
VERIFIED_ONCE __u64 slot_take(__u64 start, __u64 count)
{
	struct slot_search search = { start, count, (__u32)bpf_get_current_pid_tgid() * 37ULL, 0 };

	if (captures_stacks)
		bpf_loop(SLOT_ATTEMPTS, try_slot, &search, 0);
	return search.found;
}

static __always_inline void capture_release(__u64 slot)
{
	__u64 *owner = slot ? slot_owner(slot) : NULL;

	if (owner)
		__sync_lock_test_and_set(owner, 0);
}

static __always_inline __u64 slot_for(__u32 use, __u64 wanted_bytes)
{
	if (use == CAPTURE_COROUTINE)
		return slot_take(COROUTINE_START, COROUTINE_SLOTS);
	if (use != CAPTURE_WAIT)
		return slot_take(BRIEF_START, BRIEF_SLOTS);
	bool is_deep = wanted_bytes > SHALLOW_BYTES;
	__u64 slot = is_deep ? slot_take(DEEP_START, DEEP_SLOTS) : 0;

	if (!slot)
		slot = slot_take(SHALLOW_START, SHALLOW_SLOTS);
	return slot || is_deep ? slot : slot_take(DEEP_START, DEEP_SLOTS);
}

struct stack_copying {
	__u64 address, end, offset;
	__u64 copied_end, hole_bytes;
	subject who;
};

/* A page that cannot be read may be the untouched part of an array, so the copy goes on. */
static long copy_step(__u32 turn, struct stack_copying *copying)
{
	__u64 address = copying->address, bytes = COPY_STEP_BYTES - address % COPY_STEP_BYTES;
	void *to = pool_at(copying->offset, COPY_STEP_BYTES);

	if (!to || address >= copying->end)
		return 1;
	if (bytes > copying->end - address)
		bytes = copying->end - address;
	barrier_var(bytes);
	if (bytes > COPY_STEP_BYTES)
		return 1;
	if (!subject_read(copying->who, to, bytes, address)) {
		copying->hole_bytes += address - copying->copied_end;
		copying->copied_end = address + bytes;
	}
	copying->address += bytes;
	copying->offset += bytes;
	return 0;
}

/* Appends as much of the segment as the capture's `room` holds, and shortens it to that. */
SUBJECT_FUNCTION int capture_copy(subject who, __u64 slot, __u64 index, __u64 room)
{
	struct capture *capture = captures_stacks ? capture_at(slot) : NULL;

	if (!capture)
		return 0;
	struct capture_segment *segment = &capture->segments[index % CAPTURE_SEGMENTS];
	__u64 left = room > capture->bytes ? room - capture->bytes : 0;
	struct stack_copying copying = {
		.address = segment->address,
		.end = segment->address + (segment->bytes < left ? segment->bytes : left),
		.offset = slot + capture->bytes,
		.copied_end = segment->address,
		.who = who,
	};

	bpf_loop(BRIEF_BYTES / COPY_STEP_BYTES + 1, copy_step, &copying, 0);
	segment->bytes = copying.copied_end - segment->address;
	capture->bytes += segment->bytes;
	capture->has_holes |= copying.hole_bytes != 0;
	return 0;
}

/* The first thread's stack ends at its arguments, and any other's at its thread-local storage. */
static __always_inline __u64 bytes_above(struct task_struct *task, __u64 sp)
{
	__u64 in_signal_stack = sp - task->sas_ss_sp;

	if (in_signal_stack < task->sas_ss_size)
		return task->sas_ss_size - in_signal_stack;
	__u64 bytes = BPF_CORE_READ(task, mm, start_stack) - sp;

	if (bytes > MAX_STACK_BYTES)
		bytes = BPF_CORE_READ((struct task_struct___captured *)task, THREAD_POINTER) - sp;
	return bytes > MAX_STACK_BYTES ? DEEP_BYTES : bytes;
}

struct signal_search {
	__u64 stack, bytes, interrupted_sp;
	subject who;
};

/* The kernel describes the signal stack in each frame that it builds there. */
static long find_signal_frame(__u32 turn, struct signal_search *search)
{
	__u64 address = ((search->stack + search->bytes) & -SIGNAL_FRAME_ALIGNMENT) -
			(turn + 2ULL) * SIGNAL_FRAME_ALIGNMENT;
	struct {
		__u64 stack, flags, bytes;
	} described;

	if (subject_read(search->who, &described, sizeof(described), address) ||
	    described.stack != search->stack || described.bytes != search->bytes)
		return address <= search->stack;
	subject_read(search->who, &described.stack, sizeof(described.stack),
		     address + SIGNAL_SP_OFFSET);
	search->interrupted_sp = described.stack;
	return 1;
}

/* The stack pointer that a handler on the signal stack has interrupted; else 0. */
SUBJECT_FUNCTION __u64 interrupted_sp(subject who, __u64 sp)
{
	if (!captures_stacks)
		return 0;
	struct task_struct *task = subject_task(who);
	struct signal_search search = { task->sas_ss_sp, task->sas_ss_size, 0, who };

	if (sp - search.stack < search.bytes)
		bpf_loop(MAX_SIGNAL_FRAME_BYTES / SIGNAL_FRAME_ALIGNMENT, find_signal_frame,
			 &search, 0);
	return search.interrupted_sp;
}

/* With a `goroutine`, the registers are those that it will run with. */
SUBJECT_FUNCTION int capture_begin(subject who, __u64 slot, __u64 goroutine)
{
	struct capture *capture = captures_stacks ? capture_at(slot) : NULL;

	if (!capture)
		return 0;
	bpf_probe_read_kernel(capture->registers, sizeof(registers), saved_registers(who));
	if (goroutine) {
		struct go_saved go;

		subject_read(who, &go, sizeof(go), goroutine + sizeof(struct go_g));
		registers_place((registers *)capture->registers, go.pc, go.sp,
				go.links[0] ?: go.links[1]);
	}
	capture->is_trapped = capture->has_holes = false;
	capture->bytes = offsetof(struct capture, returns) +
			 returns_note_fill(subject_task(who), &capture->returns);
	return 0;
}

/*
 * While Go's runtime or C code runs on the thread's own stack, the goroutine's is needed too. Its
 * saved stack pointer is out of date during a call of the vDSO, so a small one is taken whole.
 */
static __always_inline struct capture_segment goroutine_segment(const struct go_stack *go)
{
	__u64 from = go->low;

	if (go->high - from > DEEP_BYTES / 2)
		from = go->saved_sp > from && go->saved_sp < go->high
			       ? go->saved_sp - GO_RED_ZONE_BYTES
			       : go->high - DEEP_BYTES / 2;
	return (struct capture_segment){ from, go->high - from };
}

/* Returns its slot, or 0 if none is free. `goroutine` is the address of Go's g, or 0. */
SUBJECT_FUNCTION __u64 capture_take(subject who, __u32 use, __u64 goroutine)
{
	if (!captures_stacks)
		return 0;
	struct task_struct *task = subject_task(who);
	struct capture_segment first = { 0 }, second = { 0 };
	struct go_stack go = { 0 };

	if (goroutine) {
		subject_read(who, &go, offsetof(struct go_stack, saved_sp), goroutine);
		subject_read(who, &go.saved_sp, sizeof(go.saved_sp),
			     goroutine + sizeof(struct go_g));
	}
	if (use == CAPTURE_GOROUTINE)
		first.address = go.saved_sp;
	else
		bpf_probe_read_kernel(&first.address, sizeof(first.address),
				      &saved_registers(who)->sp);
	if (first.address >= go.low && first.address < go.high) {
		first.bytes = go.high - first.address;
	} else if (go.high) {
		first.bytes = bytes_above(task, first.address);
		second = goroutine_segment(&go);
	} else {
		first.bytes = bytes_above(task, first.address);
		second.address = interrupted_sp(who, first.address);
		second.bytes = second.address ? bytes_above(task, second.address) : 0;
	}

	__u64 slot = slot_for(use, sizeof(struct capture) + first.bytes + second.bytes);
	struct capture *capture = capture_at(slot);
	if (!capture)
		return 0;
	__u64 room = use == CAPTURE_SAMPLE ? DEEP_BYTES : slot_bytes(slot);

	capture_begin(who, slot, use == CAPTURE_GOROUTINE ? goroutine : 0);
	capture->segments[0] = first;
	capture->segments[1] = second;
	capture_copy(who, slot, 0, second.bytes ? room / 2 : room);
	capture_copy(who, slot, 1, room);
	return slot;
}
