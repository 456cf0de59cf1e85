/*
 * The code that pmbpf maps into a patched process. Two quick handlers serve a plain entry and a
 * plain return, and leave all that is unusual to the one that serves any site.
 */
#include "quick_values.h"

/* A hit that takes longer has been off its CPU. */
#define MAX_CHARGED_NS 100000

/* The handlers in ARCH.S call these. The first two return false to pass the hit on. */
bool hook_entry(const struct hook_site *site, __u64 sp, __u64 link);
bool hook_exit(const struct hook_site *site, __u64 sp, __u64 link);
void hook_any(const struct hook_site *site, const struct registers *registers);

RARE bool entry_with_key(const struct hook_site *site, __u64 sp, __u64 link)
{
	struct thread *thread = quick_begin(sp);

	return likely(thread) &&
	       quick_end(thread, quick_entry_with_values(thread, site, sp, link, true));
}

RARE bool entry_with_values(const struct hook_site *site, __u64 sp, __u64 link)
{
	struct thread *thread = quick_begin(sp);

	return likely(thread) &&
	       quick_end(thread, quick_entry_with_values(thread, site, sp, link, false));
}

bool hook_entry(const struct hook_site *site, __u64 sp, __u64 link)
{
	if (unlikely(site->rules)) {
		enum rules_kind kind = given.rule_kinds[site->rules - 1];

		if (kind == RULES_WITH_KEY_ALONE)
			return entry_with_key(site, sp, link);
		return kind == RULES_IN_REGISTERS && entry_with_values(site, sp, link);
	}
	struct thread *thread = quick_begin(sp);

	return likely(thread) &&
	       quick_end(thread, quick_entry(thread, site->site.function, sp, link, NULL, 0));
}

bool hook_exit(const struct hook_site *site, __u64 sp, __u64 link)
{
	struct thread *thread = quick_begin(sp);

	return likely(thread) && quick_exit(thread, site, sp, link);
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
		/* A return site lies above its callees in any case, as an end does above its
		 * region. */
		if (unlikely(sp > was_at + RETURN_ADDRESS_BYTES + 1 && thread->top->depth) &&
		    !(roles & ROLE_UNWIND))
			find_signal_stack(thread, sp, was_at);
	}
	return native_position(thread, sp);
}

HOT void take_jump(struct thread *thread, const struct hook_site *site,
		   const struct registers *registers, __u64 position)
{
	__u32 roles = roles_of_jump(thread, site, registers);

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

/* Go's stack pointer may lie on a page's edge after a call, and always has something above it. */
HOT __u64 return_address_of(const struct hook_site *site, __u64 sp, __u64 link)
{
	return RETURN_ADDRESS_BYTES && site->hook_roles & HOOK_IN_GO ? *(const __u64 *)sp
								     : return_address_at(sp, link);
}

HOT void play_roles(struct thread *thread, const struct hook_site *hooked,
		    const struct registers *registers, __u32 roles)
{
	const struct site *site = &hooked->site;

	__u64 sp = registers->values[REGISTER_SP] + site->frame_bytes,
	      link = link_register(registers);
	__u64 position = position_of(thread, hooked, registers, sp);
	struct hit hit = { .registers = registers };

	if (roles & ROLE_RETURN_SITE) {
		/* In Go, the trampoline has just written over what the call left. */
		__u64 address = hooked->address - site->slid_bytes;
		__u64 left_behind = RETURN_ADDRESS_BYTES && hooked->hook_roles & HOOK_IN_GO
					    ? address
					    : return_address_at(registers->values[REGISTER_SP] -
									RETURN_ADDRESS_BYTES,
								link);

		/* So has a hooked call, with its own address. */
		if (left_behind == hooked->address)
			left_behind = address;
		hit.sp = registers->values[REGISTER_SP] - RETURN_ADDRESS_BYTES;
		return_site_reached(thread, &hit, address,
				    position - site->frame_bytes - RETURN_ADDRESS_BYTES,
				    left_behind);
	}
	hit.sp = sp;
	if (roles & ROLE_UNWIND)
		frames_abandon(thread, position - site->pushed_bytes + 1, FATE_UNWOUND_NOW);
	if (roles & ROLE_REGION_BEGIN)
		region_begin(thread, &hit, hooked, position,
			     RETURN_ADDRESS_BYTES ? 0 : return_address_at(0, link));
	else if (roles & ROLE_REGION_END)
		region_end(thread, site->function, position);
	if (roles & ROLE_ENTRY) {
		if (thread->jump_target != hooked->address - site->bytes_before)
			thread->jump_target = 0;
		if (enter(thread, &hit, hooked, position, return_address_of(hooked, sp, link))) {
			counters_add_instructions(thread->top, site->skipped);
			counters_add_instructions(thread->top->caller, -site->skipped);
			if (roles & ROLE_AWAIT)
				jump(thread, ROLE_ESCAPE | (roles & ROLE_POPS), position);
		}
		thread->jump_target = 0;
	}
	/* A call that was left unseen may lie where someone else has now called its tail callee. */
	if (roles & ROLE_SHARED && !site->frame_bytes && frames_unwind(thread, position) &&
	    thread->top->return_address != return_address_of(hooked, sp, link))
		frames_abandon(thread, position + 1, FATE_UNWOUND);
	/* A calibrated hit has a jump back, whose place an instruction that leaves takes. */
	if (roles & ROLE_RETURN || (roles & ROLES_JUMP && site->condition.type == CONDITION_ALWAYS))
		counters_add_instructions(thread->top, 1);
	if (roles & ROLE_RETURN &&
	    !frames_return(thread, roles & ROLE_BEFORE_RESULT ? NULL : &hit, position) &&
	    thread->may_stray)
		revive_stray(thread, position, return_address_of(hooked, sp, link));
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

/* Takes the hit's time out of the calls in progress. */
HOT void discount_hit(struct thread *thread)
{
	struct totals_record *charged = READ_ONCE(thread->charged);
	bool is_raw = given.settings.is_raw;

	/* Values can take longer than their call, which would then get waits that are not its own.
	 */
	if (charged && !is_raw && clock_has_moved(thread) && !READ_ONCE(thread->clock->is_off))
		clock_use(thread, thread->clock);
	__u64 spent_ns = not_negative(now_ns() - thread->now_ns);

	if (charged)
		charged->extra_ns += spent_ns < MAX_CHARGED_NS ? spent_ns : MAX_CHARGED_NS;
	if (!is_raw)
		thread->overhead_ns +=
			given.settings.costs.any_ns + (clock_has_moved(thread) ? 0 : spent_ns);
}

/* It times itself, since its paths differ too much for one calibrated cost. */
RARE void take_hit(const struct hook_site *site, const struct registers *registers, __u32 roles)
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
			  roles & ROLES_WITHOUT_FRAME || site->hook_roles & ~HOOK_IN_GO);

	if (!thread || (unlikely(thread->is_lent || site->hook_roles & HOOK_VFORK) &&
			!follow_vfork(thread, site, registers)))
		return;
	if (unlikely(thread->busy || thread->is_lent) && !(thread = thread_when_busy(thread, sp)))
		return;
	thread->busy = sp;
	barrier();
	thread->now_ns = thread->ended_ns && roles & (ROLE_RETURN | ROLE_RETURN_SITE)
				 ? thread->ended_ns
				 : start_ns;
	thread->ended_ns = 0;
	thread->charged = NULL;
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
	play_roles(thread, site, registers, roles);
	if (unlikely(site->hook_roles & HOOK_HOLDS))
		hold_if_needed(thread, site, registers);
	thread->quick_sequence = may_be_quick(thread) ? sequence : NO_SEQUENCE;
	discount_hit(thread);
	if (unlikely(settings->counter_count))
		counters_end(thread);
	barrier();
	thread->busy = 0;
}

void hook_any(const struct hook_site *site, const struct registers *registers)
{
	__u32 roles =
		given.settings.counter_count ? site->site.roles : quick_jumps(site, registers);

	if (site->hook_roles & (HOOK_PRCTL | HOOK_SYSCALL))
		heed_restrictions(site, registers);
	if (roles || site->hook_roles & ~(HOOK_PRCTL | HOOK_SYSCALL | HOOK_IN_GO))
		take_hit(site, registers, roles);
}
