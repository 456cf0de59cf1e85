/* What a hit does for each of its site's roles, as in bpf/roles.h, returns.h and regions.h. */
#pragma once

#include "counters.h"

HOT __u64 register_value(const struct hook_site *site, const struct registers *registers,
			 __u32 encoding)
{
	return encoding == REGISTER_IP ? site->address : register_at(registers, encoding);
}

/* It reads only what the hooked instruction is about to. */
HOT __u64 operand_value(const struct hook_site *site, const struct registers *registers)
{
	const struct operand *operand = &site->site.operand;
	__u64 value = register_value(site, registers, operand->base) +
		      (register_value(site, registers, operand->index) << (operand->shift & 3)) +
		      operand->displacement;

	return operand->in_memory ? *(const __u64 *)value : value;
}

HOT bool condition_holds(const struct hook_site *site, const struct registers *registers)
{
	const struct condition *condition = &site->site.condition;

	if (condition->type == CONDITION_ALWAYS)
		return true;
	if (condition->type == CONDITION_FLAGS)
		return flags_hold(registers, condition->code) != condition->negated;
	return value_holds(condition, register_value(site, registers, condition->code));
}

/* What the jump at the site is, if it is taken. */
HOT __u32 roles_of_jump(struct thread *thread, const struct hook_site *site,
			const struct registers *registers)
{
	if (!(site->site.roles & ROLE_COMPUTED))
		return condition_holds(site, registers) ? site->site.roles : 0;
	thread->jump_target = operand_value(site, registers);
	return computed_roles(&site->site, site->address, thread->jump_target);
}

HOT bool is_muted(__u32 function)
{
	return function < HOOK_MUTES && shared.mutes[function / 8] >> function % 8 & 1;
}

/* The frame for the next call, with room for values if it has rules. NULL if there is none. */
HOT struct call *frame_next(struct call *caller, struct node *node, const struct value_rules *rules)
{
	struct call *frame = caller->callee;

	if (caller->depth >= MAX_DEPTH)
		return NULL;
	if (!frame) {
		if (!(frame = allocate(sizeof(*frame))))
			return NULL;
		frame->caller = caller;
		frame->depth = caller->depth + 1;
		frame->node = node;
		frame->on_path = node->record;
		__atomic_store_n(&caller->callee, frame, __ATOMIC_RELEASE);
	}
	if (rules && !frame->values) {
		struct held_values *values = allocate(sizeof(*values));

		if (!values)
			return NULL;
		values->rules = rules;
		__atomic_store_n(&frame->values, values, __ATOMIC_RELEASE);
	}
	return frame;
}

/* False if a condition leaves the call out. It then needs no frame, as a muted one needs none. */
RARE bool call_passes_entry(struct thread *thread, struct hit *hit, const struct hook_site *site)
{
	struct totals_record *totals = thread->charged = totals_of(thread, site->site.function, 0);

	if (!totals || !values_prepare(thread)) {
		count_dropped();
		return false;
	}
	hit->vectors = thread->vectors;
	totals->entries++;
	if (conditions_hold(thread, hit, rules_of(site), site->load_bias, false))
		return true;
	totals->filtered++;
	return false;
}

/* Reads a call's values. Returns where it is counted now; NULL if that is later, or never. */
HOT struct node *call_sort(struct thread *thread, struct hit *hit, const struct hook_site *site,
			   struct call *frame, struct node *node)
{
	struct held_values *values = frame ? frame->values : &thread->reading->frameless;

	values->rules = &given.values.rules[site->rules - 1];
	values->load_bias = site->load_bias;
	values->function = site->site.function;
	values->key_tag = 0;
	values_read_at_entry(hit, values);
	if (!frame || !values->rules->decides_at_return)
		return values_decide(thread, NULL, values, node, 0);
	node->totals->undecided++;
	return NULL;
}

/* Counts a call, and opens its frame unless it returns NULL. */
RARE struct call *call_begin(struct thread *thread, struct hit *hit, const struct hook_site *site,
			     __u64 position, __u64 return_address)
{
	const struct value_rules *rules = rules_of(site);
	__u32 function = site->site.function;
	bool is_heard = !is_muted(function);

	if (rules && is_heard && !call_passes_entry(thread, hit, site))
		return NULL;
	struct call *caller = thread->top;
	struct node *node = node_of(thread, caller->path, function, 0);

	if (!node) {
		count_dropped();
		return NULL;
	}
	if (!is_heard) {
		node->totals->muted++;
		return NULL;
	}
	node->sequence = thread->sequence;
	struct call *frame = frame_next(caller, node, rules);
	struct node *counted = rules ? call_sort(thread, hit, site, frame, node) : node;

	if (counted)
		call_count(counted, node->record);
	if (!frame) {
		if (counted)
			++*(caller->depth >= MAX_DEPTH ? &counted->totals->lost_too_deep
						       : &counted->totals->lost_no_room);
		return NULL;
	}
	frame_fill(frame, caller, node, function, position, return_address);
	frame->node = counted ?: node;
	frame->flags = (rules ? FRAME_HAS_VALUES : 0) | (counted ? 0 : FRAME_UNDECIDED);
	frame->start_ns = thread->now_ns;
	frame->overhead_at_start_ns = thread->overhead_ns;
	barrier();
	thread->top = frame;
	return frame;
}

HOT __u32 frame_called(const struct call *frame)
{
	return frame->flags & FRAME_JUMPED_TO ? frame->called : frame->function;
}

/* Its caller has jumped to it. */
HOT void frame_note_jump(struct call *frame)
{
	frame->caller->flags &= ~FRAME_TAIL_CALLED;
	frame->called = frame_called(frame->caller);
	frame->flags |= FRAME_JUMPED_TO;
}

/* False for an escape whose return site has no patch. */
HOT bool frame_mark_jump(struct call *top, __u32 roles)
{
	if (roles & (ROLE_LOOP | ROLE_TAIL))
		top->flags |= roles & ROLE_LOOP ? FRAME_LOOPED : FRAME_TAIL_CALLED;
	else if (return_site_is_patched(top->return_address))
		top->flags = (top->flags & ~FRAME_AWAITS) |
			     (roles & ROLE_POPS ? FRAME_AWAITS_HIGHER : FRAME_AWAITS_LEVEL);
	else
		return false;
	return true;
}

/*
 * A frame at the position of a new entry has either made a tail call, or was left unseen. One that
 * awaits its return cannot have been left unseen, unless it was unwound. Returns whether a frame
 * was opened.
 */
HOT bool enter(struct thread *thread, struct hit *hit, const struct hook_site *site, __u64 position,
	       __u64 return_address)
{
	struct call *top = frames_unwind(thread, position);
	__u32 flags = top && !(top->flags & FRAME_OUTDATED) ? top->flags : 0;

	if (thread->loop_position == position) {
		thread->loop_position = 0;
		return false;
	}
	if (flags & FRAME_LOOPED) {
		top->flags &= ~FRAME_LOOPED;
		return false;
	}
	bool may_have_jumped = flags & FRAME_AWAITS && top->return_address == return_address;
	bool has_jumped = flags & FRAME_TAIL_CALLED ||
			  (may_have_jumped && (thread->jump_target || sees_unwinding(thread)));

	if (has_jumped)
		top->flags &= ~FRAME_TAIL_CALLED;
	else if (top)
		frames_abandon(thread, position + 1, may_have_jumped ? FATE_UNSEEN : FATE_UNWOUND);
	struct call *frame = call_begin(thread, hit, site, position, return_address);

	if (frame && has_jumped)
		frame_note_jump(frame);
	return frame;
}

/* A jump is taken. `roles` says what it is. */
RARE void jump(struct thread *thread, __u32 roles, __u64 position)
{
	struct call *top = frames_unwind(thread, position);

	if (top && top->flags & FRAME_OUTDATED) {
		frames_abandon(thread, position + 1, FATE_UNWOUND);
		top = NULL;
	}
	if (!top && roles & ROLE_LOOP)
		thread->loop_position = position;
	if (!top || frame_mark_jump(top, roles))
		return;
	return_site_ask(thread, frame_called(top), top->return_address);
	frames_abandon(thread, position + 1, FATE_UNSEEN);
}

/* A tail call with more or fewer arguments on the stack has moved the return address. */
HOT void frames_shift(struct thread *thread, __u64 from, __u64 to)
{
	for (struct call *frame = thread->top; frame->depth && frame->position == from;
	     frame = frame->caller)
		frame->position = to;
}

/*
 * Branches lead to a return site too, as from an exception's handler. Only after a return is its
 * address still where the call has put it, which is `left_behind`.
 */
RARE void return_site_reached(struct thread *thread, struct hit *hit, __u64 address, __u64 position,
			      __u64 left_behind)
{
	struct call *top = thread->top;

	if (top->position > position)
		return;
	/* A callee that pops its arguments leaves the stack pointer higher. */
	if (top->position < position && top->flags & FRAME_AWAITS &&
	    top->return_address == address &&
	    (top->flags & FRAME_AWAITS_HIGHER || sees_unwinding(thread))) {
		position = top->position;
		left_behind = address;
	}
	top = frames_unwind(thread, position);
	if (top && top->flags & FRAME_AWAITS && top->return_address == address &&
	    left_behind == address)
		frames_return(thread, hit, position);
	else
		frames_abandon(thread, position + 1, FATE_UNWOUND);
}

/* A region's frame lies one byte off the stack pointer. */
HOT bool region_began_at(const struct call *frame, __u64 sp)
{
	return frame->flags & FRAME_REGION && frame->position + 1 - sp <= 2;
}

HOT void frames_cut(struct thread *thread, __u32 depth)
{
	for (int turn = 0; thread->top->depth > depth && turn < MAX_DEPTH; turn++)
		frame_abandon(thread, FATE_UNWOUND);
}

RARE void region_begin(struct thread *thread, struct hit *hit, const struct hook_site *site,
		       __u64 sp, __u64 link)
{
	__u64 position = sp - 1;

	/* Where a call pushes nothing, the function at the stack pointer may be the one around it.
	 */
	if (!RETURN_ADDRESS_BYTES && !frames_unwind(thread, position) &&
	    (thread->top->position != sp || thread->top->return_address != link))
		position = sp + 1;
	/* A recursion is deeper, so the same marker at the same depth shows that an end was missed.
	 */
	for (struct call *frame = frames_unwind(thread, position);
	     frame && frame->depth && region_began_at(frame, sp); frame = frame->caller) {
		if (frame->function == site->site.function &&
		    frame->return_address == site->address) {
			frames_cut(thread, frame->depth - 1);
			break;
		}
	}
	struct call *frame = call_begin(thread, hit, site, position, site->address);

	if (frame)
		frame->flags |= FRAME_REGION;
}

/*
 * An end belongs to the beginning at the same stack pointer, or if alloca or a push has moved that,
 * to the latest. It cannot end a region from outside a measured call that is still running.
 */
RARE void region_end(struct thread *thread, __u32 region, __u64 sp)
{
	__u32 depth = 0;

	for (const struct call *frame = thread->top; frame->depth; frame = frame->caller) {
		if (!(frame->flags & FRAME_REGION)) {
			if (frame->position >= sp + !RETURN_ADDRESS_BYTES &&
			    !(frame->flags & FRAME_OUTDATED))
				break;
		} else if (frame->function == region) {
			if (!depth || region_began_at(frame, sp))
				depth = frame->depth;
			if (frame->position + 1 >= sp)
				break;
		}
	}
	if (!depth)
		return;
	frames_cut(thread, depth);
	frame_close(thread, NULL);
}
