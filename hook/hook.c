/*
 * The code that pmbpf maps into a patched process. Two quick handlers serve a plain entry and a
 * plain return, and leave all that is unusual to the one that serves any site.
 */
#include "roles.h"

/* The handlers in ARCH.S call these. The first two return false if they have done nothing. */
bool hook_entry(const struct hook_site *site, __u64 sp, __u64 link);
bool hook_exit(const struct hook_site *site, __u64 sp, __u64 link);
void hook_any(const struct hook_site *site, const struct registers *registers);

/* Marks the thread as busy, unless it returns NULL. */
HOT struct thread *quick_begin(__u64 sp)
{
	struct thread *thread = thread_find(thread_pointer());

	if (unlikely(!thread || thread->busy))
		return NULL;
	thread->busy = sp;
	barrier();
	if (likely(thread->quick_sequence == READ_ONCE(shared.control.sequence) &&
		   READ_ONCE(*thread->tid_address) == thread->tid))
		return thread;
	thread->busy = 0;
	return NULL;
}

HOT bool quick_end(struct thread *thread, bool is_done)
{
	barrier();
	thread->busy = 0;
	return is_done;
}

bool hook_entry(const struct hook_site *site, __u64 sp, __u64 link)
{
	const struct hook_costs *costs = &given.settings.costs;
	struct thread *thread = quick_begin(sp);

	if (unlikely(!thread))
		return false;
	__u32 function = site->site.function;
	struct call *caller = thread->top, *frame = caller->callee;
	struct node *node = node_find(thread, path_key(caller->path, function));

	if (unlikely(sp >= caller->position || !frame || !node ||
		     node->sequence != thread->quick_sequence))
		return quick_end(thread, false);
	frame_fill(frame, caller, node, function, sp, return_address_at(sp, link));
	frame->start_ns = now_ns();
	if (clock_has_moved(thread))
		return quick_end(thread, false);
	frame->overhead_at_start_ns = thread->overhead_ns + costs->outside_ns;
	thread->overhead_ns = frame->overhead_at_start_ns + costs->inside_ns;
	call_count(node);
	thread->top = frame;
	return quick_end(thread, true);
}

bool hook_exit(const struct hook_site *site, __u64 sp, __u64 link)
{
	const struct hook_costs *costs = &given.settings.costs;
	struct thread *thread = quick_begin(sp);

	if (unlikely(!thread))
		return false;
	struct call *top = thread->top;
	__u64 end_ns = now_ns();

	if (unlikely(top->position != sp || top->flags) || clock_has_moved(thread) ||
	    unlikely(site->site.roles & ROLE_SHARED &&
		     top->return_address != return_address_at(sp, link)))
		return quick_end(thread, false);
	const struct node *node = top->node;
	struct totals_record *totals = node->totals;
	__u64 overhead_ns = thread->overhead_ns + costs->inside_ns;
	__u64 own_ns = frame_own_ns(top, end_ns, overhead_ns),
	      wall_ns = own_ns + top->in_callees_ns;
	__u32 bucket = bucket_of_natively(wall_ns);
	const struct node *octave =
		node_find(thread, part_key(totals, RECORD_BUCKETS, HOOK_SLOT_ON_CPU,
					   bucket / BUCKETS_PER_OCTAVE));

	if (unlikely(!octave ||
		     (given.settings.slowest_count && wall_ns >= totals->slow_from_ns))) {
		/* The call has ended, whatever the slower handler takes. */
		thread->ended_ns = end_ns;
		return quick_end(thread, false);
	}
	thread->overhead_ns = overhead_ns + costs->outside_ns;
	frame_pop(thread, top, wall_ns, wall_ns);
	count_on_cpu(top, node, own_ns, end_ns);
	((struct buckets_record *)octave->record)->counts[bucket % BUCKETS_PER_OCTAVE]++;
	__atomic_store_n(&totals->returned, totals->returned + 1, __ATOMIC_RELEASE);
	return quick_end(thread, true);
}

HOT __u64 position_of(struct thread *thread, const struct hook_site *site,
		      const struct registers *registers, __u64 sp)
{
	__u32 roles = site->site.roles;
	__u64 was_at = thread->top->position;

	if (roles & ROLE_GO && roles & ROLES_WITH_POSITION) {
		__u64 position = goroutine_position(thread, site, registers, sp);

		if (position != sp)
			return position;
	}
	if (!is_on_signal_stack(thread, sp)) {
		thread->signal_stack_bytes = 0;
		/* A return site lies above its callees in any case. */
		if (unlikely(sp > was_at + RETURN_ADDRESS_BYTES && thread->top->depth) &&
		    !(roles & ROLE_UNWIND))
			find_signal_stack(thread, sp, was_at);
	}
	return native_position(thread, sp);
}

HOT void take_jump(struct thread *thread, const struct hook_site *site,
		   const struct registers *registers, __u64 position)
{
	__u32 roles = site->site.roles;

	if (roles & ROLE_COMPUTED) {
		thread->jump_target = operand_value(site, registers);
		roles = computed_roles(&site->site, site->address, thread->jump_target);
	} else if (!condition_holds(site, registers)) {
		roles = 0;
	}
	if (roles)
		jump(thread, roles, position);
	if (roles & ROLE_TAIL && site->site.frame_bytes)
		frames_shift(thread, position, position - site->site.frame_bytes);
}

HOT void change_stacks(struct thread *thread, const struct hook_site *site,
		       const struct registers *registers)
{
	__u32 roles = site->site.roles;
	__u64 sp = registers->values[REGISTER_SP];

	if (roles & (ROLE_SWITCH | ROLE_SAVE))
		thread->saved_sp = sp;
	if (roles & (ROLE_SWITCH | ROLE_JUMP))
		stack_switch(thread, sp, operand_value(site, registers));
	else if (roles & (ROLE_GO_PARK | ROLE_GO_RUN))
		goroutine_switch(thread, roles & ROLE_GO_RUN ? operand_value(site, registers) : 0);
}

HOT void play_roles(struct thread *thread, const struct hook_site *hooked,
		    const struct registers *registers)
{
	const struct site *site = &hooked->site;
	__u32 roles = site->roles;
	__u64 sp = registers->values[REGISTER_SP] + site->frame_bytes,
	      link = link_register(registers);
	__u64 position = position_of(thread, hooked, registers, sp);

	if (roles & ROLE_RETURN_SITE) {
		/* In Go, the trampoline has just written over what the call left. */
		__u64 address = hooked->address - site->slid_bytes;
		__u64 left_behind = RETURN_ADDRESS_BYTES && hooked->hook_roles & HOOK_IN_GO
					    ? address
					    : return_address_at(registers->values[REGISTER_SP] -
									RETURN_ADDRESS_BYTES,
								link);

		return_site_reached(thread, address,
				    position - site->frame_bytes - RETURN_ADDRESS_BYTES,
				    left_behind);
	}
	if (roles & ROLE_UNWIND)
		frames_abandon(thread, position - site->pushed_bytes + 1, FATE_UNWOUND_NOW);
	if (roles & ROLE_REGION_BEGIN)
		region_begin(thread, hooked, position,
			     RETURN_ADDRESS_BYTES ? 0 : return_address_at(0, link));
	else if (roles & ROLE_REGION_END)
		region_end(thread, site->function, position);
	if (roles & ROLE_ENTRY) {
		if (thread->jump_target != hooked->address - site->bytes_before)
			thread->jump_target = 0;
		if (enter(thread, site->function, position, return_address_at(sp, link))) {
			counters_add_instructions(thread->top, site->skipped);
			counters_add_instructions(thread->top->caller, -site->skipped);
			if (roles & ROLE_AWAIT)
				jump(thread, ROLE_ESCAPE | (roles & ROLE_POPS), position);
		}
		thread->jump_target = 0;
	}
	/* A call that was left unseen may lie where someone else has now called its tail callee. */
	if (roles & ROLE_SHARED && !site->frame_bytes && frames_unwind(thread, position) &&
	    thread->top->return_address != return_address_at(sp, link))
		frames_abandon(thread, position + 1, FATE_UNWOUND);
	/* A calibrated hit has a jump back, whose place an instruction that leaves takes. */
	if (roles & ROLE_RETURN || (roles & ROLES_JUMP && site->condition.type == CONDITION_ALWAYS))
		counters_add_instructions(thread->top, 1);
	if (roles & ROLE_RETURN && !frames_return(thread, position) && thread->may_stray)
		revive_stray(thread, position, return_address_at(sp, link));
	if (roles & ROLES_JUMP)
		take_jump(thread, hooked, registers, position);
	change_stacks(thread, hooked, registers);
}

/* A child of vfork borrows its parent's thread. Returns whether the hit is to be counted. */
RARE bool follow_vfork(struct thread *thread, const struct hook_site *site,
		       const struct registers *registers)
{
	if (site->hook_roles & HOOK_VFORK) {
		thread->is_lent = !registers->values[REGISTER_RESULT];
		thread->quick_sequence = NO_SEQUENCE;
		if (!thread->is_lent)
			thread_end_nested(thread);
	}
	return !thread->is_lent || given.settings.follows_children;
}

RARE void hold_if_needed(struct thread *thread, const struct hook_site *site,
			 const struct registers *registers)
{
	__u32 roles = site->hook_roles & HOOK_HOLDS;

	if (roles != HOOK_LOADER || !site->site.operand.in_memory ||
	    (__u32)operand_value(site, registers) == RT_CONSISTENT)
		hold(thread, roles, registers->values[REGISTER_FIRST_ARGUMENT]);
}

HOT bool may_be_quick(const struct thread *thread)
{
	return !thread->loop_position && !thread->signal_stack_bytes && thread->shard &&
	       !given.settings.counter_count && (has_clock(thread) || !given.settings.has_clocks);
}

/* It times itself, since its paths differ too much for one calibrated cost. */
void hook_any(const struct hook_site *site, const struct registers *registers)
{
	const struct hook_settings *settings = &given.settings;
	__u64 sequence = __atomic_load_n(&shared.control.sequence, __ATOMIC_ACQUIRE);

	if (!(process.origin.is_prepared || settings->follows_children) ||
	    !READ_ONCE(shared.control.is_on))
		return;
	const struct thread *counted =
		settings->counter_count ? counters_begin(site, registers) : NULL;
	__u64 start_ns = now_ns(), sp = registers->values[REGISTER_SP];
	struct thread *thread =
		thread_of(thread_key(site, registers), sp,
			  site->site.roles & ROLES_WITHOUT_FRAME || site->hook_roles & ~HOOK_IN_GO);

	if (!thread || (unlikely(thread->is_lent || site->hook_roles & HOOK_VFORK) &&
			!follow_vfork(thread, site, registers)))
		return;
	if (unlikely(thread->busy || thread->is_lent) && !(thread = thread_when_busy(thread, sp)))
		return;
	thread->busy = sp;
	barrier();
	thread->now_ns =
		thread->ended_ns && site->site.roles & ROLE_RETURN ? thread->ended_ns : start_ns;
	thread->ended_ns = 0;
	if (clock_has_moved(thread))
		clock_catch_up(thread);
	if (unlikely(sequence != thread->sequence || !shard_is_kept(thread)))
		thread_catch_up(thread, sequence);
	thread->overhead_ns += settings->costs.any_ns;
	if (unlikely(settings->counter_count)) {
		if (!thread->has_asked_for_counters && !thread->is_nested)
			counters_ask(thread);
		counters_credit(thread, site, counted == thread);
	}
	play_roles(thread, site, registers);
	if (unlikely(site->hook_roles & HOOK_HOLDS))
		hold_if_needed(thread, site, registers);
	thread->quick_sequence = may_be_quick(thread) ? sequence : NO_SEQUENCE;
	__u64 spent_ns = not_negative(now_ns() - thread->now_ns);

	if (!settings->is_raw)
		thread->overhead_ns +=
			settings->costs.any_ns + (clock_has_moved(thread) ? 0 : spent_ns);
	if (unlikely(settings->counter_count))
		counters_end(thread);
	barrier();
	thread->busy = 0;
}
