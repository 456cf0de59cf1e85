/*
 * The common cases of the common roles. Each returns false if it leaves the hit to the handler for
 * any site, which can go on from whatever it has done.
 */
#pragma once

#include "roles.h"

/* Marks the thread as busy, unless it returns NULL. */
HOT struct thread *quick_begin(__u64 sp)
{
	struct thread *thread = thread_find(thread_pointer());

	if (unlikely(!thread || thread->busy || heap.lacks_ticks))
		return NULL;
	thread->busy = sp;
	barrier();
	if (likely(thread->quick_sequence == READ_ONCE(shared.control.sequence) &&
		   READ_ONCE(*thread->tid_address) == thread->tid))
		return thread;
	thread->busy = 0;
	return NULL;
}

/* quick_begin() has found that the counter may be read. */
HOT __u64 quick_now_ns(void)
{
	return hook_ns_of(&given.settings, hook_ticks());
}

HOT bool quick_end(struct thread *thread, bool is_done)
{
	barrier();
	thread->busy = 0;
	return is_done;
}

/* `keyed` is NULL, or the node of the call's key. */
HOT bool quick_entry(struct thread *thread, __u32 function, __u64 sp, __u64 link,
		     struct node *keyed, __u32 flags)
{
	const struct hook_costs *costs = &given.settings.costs;
	struct call *caller = thread->top, *frame = caller->callee;
	struct node *node = node_find(thread, path_key(caller->path, function));
	bool has_jumped = sp >= caller->position;

	if (unlikely(!frame || !node || node->sequence != thread->quick_sequence))
		return false;
	if (unlikely(has_jumped) &&
	    (sp != caller->position || (caller->flags & (FRAME_TAIL_CALLED | FRAME_LOOPED |
							 FRAME_OUTDATED)) != FRAME_TAIL_CALLED))
		return false;
	frame_fill(frame, caller, node, function, sp, return_address_at(sp, link));
	if (flags) {
		frame->node = keyed ?: node;
		frame->flags = flags;
	}
	frame->start_ns = quick_now_ns();
	if (clock_has_moved(thread))
		return false;
	if (unlikely(has_jumped))
		frame_note_jump(frame);
	frame->overhead_at_start_ns = thread->overhead_ns + costs->outside_ns;
	thread->overhead_ns = frame->overhead_at_start_ns + costs->inside_ns;
	call_count(keyed ?: node, node->record);
	thread->top = frame;
	return true;
}

/* That of its bucket, which takes longer to work out. */
HOT __u32 octave_of(__u64 value)
{
	return (63 ^ __builtin_clzll(value | BUCKETS_PER_OCTAVE / 2)) - (BUCKET_BITS - 1);
}

HOT struct buckets_record *buckets_find(const struct thread *thread, struct node *node,
					__u32 octave)
{
	__u32 at = octave % CACHED_OCTAVES;

	if (unlikely(!node->buckets[at] || node->octaves[at] != octave)) {
		const struct node *found = node_find(
			thread, part_key(node->totals, RECORD_BUCKETS, HOOK_SLOT_ON_CPU, octave));

		node->buckets[at] = NULL;
		barrier();
		node->octaves[at] = (__u8)octave;
		barrier();
		node->buckets[at] = found ? found->record : NULL;
	}
	return node->buckets[at];
}

HOT bool quick_close(struct thread *thread, struct call *top, __u64 end_ns)
{
	const struct hook_costs *costs = &given.settings.costs;
	struct node *node = top->node;

	if (unlikely(top->flags & ~FRAME_ENDS_QUICKLY))
		return false;
	struct totals_record *totals = node->totals;
	__u64 wall_ns = frame_wall_ns(top, end_ns, thread->overhead_ns + costs->inside_ns);
	__u32 bucket = bucket_of_natively(wall_ns);
	struct buckets_record *buckets = buckets_find(thread, node, octave_of(wall_ns));

	if (unlikely(!buckets || wall_ns >= totals->slow_from_ns))
		return false;
	frame_pop(thread, top, wall_ns, wall_ns);
	count_on_cpu(top, node, wall_ns - top->in_callees_ns, end_ns);
	buckets->counts[bucket % BUCKETS_PER_OCTAVE]++;
	__atomic_store_n(&totals->returned, totals->returned + 1, __ATOMIC_RELEASE);
	return true;
}

/* Ends the calls that have jumped to the one that has just ended. It gave them `awaits`. */
RARE bool quick_close_jumpers(struct thread *thread, __u64 end_ns, __u32 awaits)
{
	__u64 position = thread->top->position;

	for (struct call *top = thread->top; top->position == position && top->depth;
	     top = top->caller) {
		top->flags |= awaits;
		if (!quick_close(thread, top, end_ns)) {
			thread->ended_ns = end_ns;
			return quick_end(thread, false);
		}
	}
	thread->overhead_ns += given.settings.costs.inside_ns + given.settings.costs.outside_ns;
	return quick_end(thread, true);
}

/* Ends the calls at the top frame's position, more than one after a tail call, and the hit. */
HOT bool quick_return(struct thread *thread)
{
	struct call *top = thread->top;
	__u64 end_ns = quick_now_ns();

	if (clock_has_moved(thread))
		return quick_end(thread, false);
	if (unlikely(!quick_close(thread, top, end_ns))) {
		thread->ended_ns = end_ns;
		return quick_end(thread, false);
	}
	if (unlikely(top->caller->position == top->position))
		return quick_close_jumpers(thread, end_ns, top->flags & FRAME_AWAITS);
	thread->overhead_ns += given.settings.costs.inside_ns + given.settings.costs.outside_ns;
	return quick_end(thread, true);
}

/* For a hit that ends no call and begins none. */
HOT bool quick_pass(struct thread *thread)
{
	thread->overhead_ns += given.settings.costs.idle_ns;
	return true;
}

/* It ends the hit too, so that its rare cases need no registers saved. */
HOT bool quick_exit(struct thread *thread, const struct hook_site *site, __u64 sp, __u64 link)
{
	const struct call *top = thread->top;
	__u32 roles = site->site.roles;

	if (roles & ROLE_RETURN_SITE)
		sp -= RETURN_ADDRESS_BYTES;
	if (top->position != sp)
		return quick_end(thread,
				 top->position > sp && !thread->may_stray && quick_pass(thread));
	if (roles & ROLE_RETURN_SITE &&
	    (!(top->flags & FRAME_AWAITS) ||
	     top->return_address != site->address - site->site.slid_bytes))
		return quick_end(thread, false);
	if (roles & (ROLE_RETURN_SITE | ROLE_SHARED) &&
	    top->return_address != return_address_at(sp, link))
		return quick_end(thread, false);
	return likely(top->depth) ? quick_return(thread) : quick_end(thread, false);
}

HOT bool quick_jump(struct thread *thread, const struct hook_site *site,
		    const struct registers *registers)
{
	struct call *top = thread->top;
	__u64 sp = registers->values[REGISTER_SP];
	__u32 roles = roles_of_jump(thread, site, registers);

	if (site->site.roles & ROLE_SHARED && top->position <= sp &&
	    (top->position < sp ||
	     top->return_address != return_address_at(sp, link_register(registers))))
		return false;
	if (!roles || (top->position > sp && !(roles & ROLE_LOOP)))
		return quick_pass(thread);
	return top->position == sp && !(top->flags & FRAME_OUTDATED) &&
	       frame_mark_jump(top, roles) && quick_pass(thread);
}

/* For a jump, also where it is its function's first instruction. Returns the roles that are left.
 */
HOT __u32 quick_jumps(const struct hook_site *site, const struct registers *registers)
{
	const __u32 served = ROLES_JUMP | ROLE_ENTRY | ROLE_SHARED | ROLE_POPS | ROLE_DISPENSABLE;
	__u32 roles = site->site.roles;
	__u64 sp = registers->values[REGISTER_SP];

	if (!(roles & ROLES_JUMP) || roles & ~served || site->hook_roles ||
	    site->site.frame_bytes || site->rules)
		return roles;
	struct thread *thread = quick_begin(sp);

	if (!thread)
		return roles;
	if (roles & ROLE_ENTRY &&
	    quick_entry(thread, site->site.function, sp, link_register(registers), NULL, 0))
		roles &= ~ROLE_ENTRY;
	return quick_end(thread, !(roles & ROLE_ENTRY) && quick_jump(thread, site, registers))
		       ? 0
		       : roles;
}
