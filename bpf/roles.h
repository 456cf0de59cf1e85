/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What a hit does for each of its site's roles. */
#pragma once

#include "returns.h"

static __always_inline __u64 operand_value(const registers *regs, const struct operand *operand)
{
	__u64 value = register_value(regs, operand->base) +
		      (register_value(regs, operand->index) << (operand->shift & 3)) +
		      operand->displacement;

	if (operand->in_memory)
		bpf_probe_read_user(&value, sizeof(value), (const void *)value);
	return value;
}

static __always_inline bool condition_holds(const registers *regs,
					    const struct condition *condition)
{
	if (condition->type == CONDITION_ALWAYS)
		return true;
	if (condition->type == CONDITION_FLAGS)
		return registers_flags_hold(regs, condition->code) != condition->negated;
	return value_holds(condition, register_value(regs, condition->code));
}

static __always_inline bool uretprobes_are_used_up(void)
{
	return bpf_get_current_task_btf()->utask->depth >= MAX_URETPROBE_DEPTH;
}

enum arrival {
	CALLED,
	JUMPED,
	JUMPED_UNDER_URETPROBE,
	LOOPED,
	CALLED_OR_JUMPED,
};

/*
 * A frame at the position of a new entry has either made a tail call, or was left unseen. A probe
 * on the jump tells the first, as does a return address that the kernel has already replaced. One
 * that awaits its return cannot have been left unseen, unless it was unwound.
 */
static __always_inline enum arrival arrival_at_top(struct thread *thread, __u32 return_address)
{
	struct frame *top = frame_top(thread);

	if (!top || is_outdated(top->function, top->sequence))
		return CALLED;
	if (top->looped) {
		top->looped = false;
		return LOOPED;
	}
	bool jumped = top->tail_called;
	top->tail_called = false;
	if (top->has_uretprobe && return_address == (__u32)trampoline_address())
		return JUMPED_UNDER_URETPROBE;
	if (jumped || !top->awaits_return || top->return_address != return_address)
		return jumped ? JUMPED : CALLED;
	return thread->jump_target || sees_unwinding(thread) ? JUMPED : CALLED_OR_JUMPED;
}

/* Why a call's end will not be seen. */
enum loss {
	LOSS_NONE,
	LOSS_TOO_DEEP,
	LOSS_DECLINED,
	LOSS_URETPROBE,
	LOSS_NO_ROOM,
};

static __always_inline void count_loss(struct totals *sums, enum loss loss, __u32 function)
{
	if (loss == LOSS_TOO_DEEP)
		add(&sums->lost_too_deep, 1);
	else if (loss == LOSS_DECLINED)
		add(&sums->lost_declined, 1);
	else if (loss == LOSS_NO_ROOM)
		add(&sums->lost_no_room, 1);
	else if (!__sync_fetch_and_add(&sums->lost_uretprobe, 1))
		request(function);
}

static __always_inline enum call_verdict verdict_of(const struct thread *thread)
{
	return has_verdicts() ? thread->verdict : CALL_COUNTED;
}

/* Returns the totals in which it has counted the entry, or NULL. */
static __always_inline struct totals *
count_entry(struct thread *thread, const struct beginning *call, __u32 id, __u64 sequence)
{
	struct totals_key key = totals_key_of(id, thread->tid, sequence);
	struct totals *sums = totals_at(&key, call->function);

	if (!sums)
		return NULL;
	if (per_thread)
		name_thread(sums);
	if (verdict_of(thread) == CALL_FILTERED) {
		add(&sums->filtered, 1);
		return sums;
	}
	if (records_paths && thread->stack.depth && !call->is_span)
		path_enter(thread, call->function, sequence);
	if (verdict_of(thread) == CALL_UNDECIDED)
		add((__u64 *)&sums->undecided, 1);
	else
		add(&sums->calls[records_paths ? thread->nesting & NESTED : OUTERMOST], 1);
	return sums;
}

/* Returns whether it opened a frame. */
static __always_inline bool call_begin(struct thread *thread, const struct beginning *call,
				       enum loss loss)
{
	bool is_measured =
		!has_verdicts() || call->is_span || call->roles & (ROLE_ENTRY | ROLE_REGION_BEGIN);
	__u64 sequence = READ_ONCE(control.sequence);

	if (records_paths) {
		thread->nesting = OUTERMOST;
		thread->parent_path = NO_PATH;
	}
	if (has_verdicts())
		thread->verdict = is_measured ? CALL_COUNTED : CALL_FOR_SPAN;
	__u32 id =
		value_room ? values_begin(thread, call->function, sequence, loss) : call->function;
	if (value_room && id == NO_FRAME) {
		id = call->function;
		loss = LOSS_NO_ROOM;
	}
	struct totals *sums = is_measured ? count_entry(thread, call, id, sequence) : NULL;

	if (call->needs_no_frame && verdict_of(thread) == CALL_FILTERED) {
		if (thread->gets_uretprobe)
			meter_declined(thread->hit.site);
		thread->gets_uretprobe = false;
		/* It has done the entry's half of that work. */
		for_each_slot(slot)
			thread->stack.overhead[slot] +=
				control.costs.recording_uncounted[slot] >> 1;
	} else if (!loss && (sums || !is_measured) && !frame_open(thread, call, sequence)) {
		return true;
	} else if (sums && verdict_of(thread) == CALL_COUNTED) {
		count_loss(sums, loss ?: LOSS_NO_ROOM, call->function);
	}
	if (has_spans && call->roles & ROLE_SPAN_RETURN)
		thread->hit.loss = loss ?: LOSS_NO_ROOM;
	if (value_room)
		frame_free(thread, next_depth(thread));
	return false;
}

/* Returns whether it opened a frame. `at_top` says that the top frame is at the same position. */
VERIFIED_ONCE int enter(struct thread *thread, struct site *site, __u64 position, bool at_top,
			__u32 return_address)
{
	if (!thread || !site)
		return 0;
	if (thread->stack.loop_position == position) {
		thread->stack.loop_position = 0;
		if (!is_outdated(site->function, thread->stack.loop_sequence))
			return 0;
	}
	enum arrival arrival = at_top ? arrival_at_top(thread, return_address) : CALLED;
	if (arrival == LOOPED)
		return 0;
	const struct frame *top = at_top ? frame_top(thread) : NULL;
	thread->called = site->function;
	if (top && (arrival == JUMPED || arrival == JUMPED_UNDER_URETPROBE))
		thread->called = top->called;
	else if (top)
		frames_abandon(thread, position + 1,
			       arrival == CALLED ? FATE_UNWOUND : FATE_UNSEEN);
	if (thread->may_stray) {
		struct pair place = { thread->exec_id, position };

		if (bpf_map_lookup_elem(&strays, &place))
			bpf_map_delete_elem(&strays, &place);
	}

	__u32 roles = site->roles;
	bool needs_uretprobe = roles & ROLE_URETPROBE && arrival != JUMPED_UNDER_URETPROBE;
	enum loss loss = LOSS_NONE;

	if (thread->stack.depth >= MAX_DEPTH)
		loss = LOSS_TOO_DEEP;
	else if (needs_uretprobe && !thread->gets_uretprobe)
		loss = LOSS_DECLINED;
	else if (needs_uretprobe && uretprobes_are_used_up())
		loss = LOSS_URETPROBE;
	struct beginning call = {
		.position = position,
		.function = site->function,
		.return_address = return_address,
		.roles = roles,
		.kind = site->kind,
		.skipped = site->skipped,
		.has_uretprobe = roles & ROLE_URETPROBE || arrival == JUMPED_UNDER_URETPROBE,
		/* Its only exit is one that a session can decline, and no other call ends there. */
		.needs_no_frame = value_room && has_sessions && needs_uretprobe && !at_top &&
				  !(roles & (ROLE_SPAN_RETURN | ROLES_JUMP)),
	};
	return call_begin(thread, &call, loss);
}

/* A call that was left unseen may lie where its tail callee has now been called by someone else. */
VERIFIED_ONCE int drop_other_callers(struct thread *thread, __u64 position, __u32 return_address)
{
	struct frame *top = thread && frames_unwind(thread, position) ? frame_top(thread) : NULL;

	if (top && !top->has_uretprobe && top->return_address != return_address)
		frames_abandon(thread, position + 1, FATE_UNWOUND);
	return 0;
}

/* The jump at `site` is taken. `roles` says what it is, once its target is known. */
VERIFIED_ONCE int jump(struct thread *thread, __u32 roles, __u64 position)
{
	if (!thread)
		return 0;
	struct frame *top = frames_unwind(thread, position) ? frame_top(thread) : NULL;

	if (top && is_outdated(top->function, top->sequence)) {
		frames_abandon(thread, position + 1, FATE_UNWOUND);
		top = NULL;
	}
	if (!top && roles & ROLE_LOOP) {
		thread->stack.loop_position = position;
		thread->stack.loop_sequence = control.sequence;
	}
	if (!top)
		return 0;
	if (roles & ROLE_LOOP)
		top->looped = true;
	else if (roles & ROLE_TAIL)
		top->tail_called = true;
	else if (thread->gets_uretprobe && !uretprobes_are_used_up())
		top->has_uretprobe = true;
	else if (top->has_uretprobe)
		top->awaits_return = 0;
	else if (return_site_is_probed(thread))
		top->awaits_return = roles & ROLE_POPS ? AWAITS_HIGHER : AWAITS_LEVEL;
	else
		frames_abandon(thread, position + 1, FATE_UNSEEN);
	return 0;
}
