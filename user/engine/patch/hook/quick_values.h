/* A quick entry for a function whose values are in registers. It too can leave the hit undone. */
#pragma once

#include "quick.h"

HOT __u64 quick_number(const struct value_reader *reader, __u64 sp)
{
	__u64 number = saved_register(sp, reader->path.base_register);

	if (reader->path.bits < 64)
		number = value_extract(&reader->path, number);
	return reader->rounds_down ? value_round_down(number, reader->path.is_signed) : number;
}

HOT void quick_hold(struct held_value *value, enum value_state state, __u64 number)
{
	value->number = number;
	value->state = state;
	value->length = 0;
}

/* Takes the values' cost out of the calls in progress, and returns it. */
HOT __u32 quick_discount(struct thread *thread, __u32 value_count)
{
	const struct hook_settings *settings = &given.settings;
	__u32 spent_ns = settings->key_ns + value_count * settings->value_ns;

	if (likely(!settings->is_raw))
		thread->overhead_ns += spent_ns;
	return spent_ns;
}

HOT bool quick_leave_out(struct thread *thread, __u32 function, __u64 sp, __u32 tested)
{
	const struct node *node = node_find(thread, totals_key(function, 0));

	if (!node || sp >= thread->top->position || is_muted(function))
		return false;
	node->totals->filtered++;
	node->totals->entries++;
	node->totals->extra_ns += quick_discount(thread, tested);
	return quick_pass(thread);
}

HOT bool quick_entry_with_values(struct thread *thread, const struct hook_site *site, __u64 sp,
				 __u64 link, bool has_key_alone)
{
	const struct value_rules *rules = &given.values.rules[site->rules - 1];
	__u64 tag = 0;
	__u32 function = site->site.function;
	__u32 condition_count = has_key_alone ? 0 : rules->condition_count;
	__u32 shown_count = has_key_alone ? 0 : rules->shown_count;
	struct node *keyed = NULL;

	for (__u32 i = 0; i < condition_count; i++) {
		const struct value_condition *condition = &rules->conditions[i];

		if (!value_condition_holds(condition, VALUE_IS_NUMBER,
					   quick_number(&condition->reader, sp), false))
			return quick_leave_out(thread, function, sp, i);
	}
	struct call *frame = thread->top->callee;
	struct held_values *values = frame ? frame->values : NULL;

	if (unlikely(!values))
		return false;
	if (has_key_alone || rules->key.type) {
		__u64 number = has_key_alone ? saved_register(sp, rules->key.path.base_register)
					     : quick_number(&rules->key, sp);

		quick_hold(values->all, VALUE_IS_NUMBER, number);
		tag = key_tag(function, VALUE_IS_NUMBER, number);
		keyed = node_find(thread, key_name(tag, 0));
		/* A key that can have no place is counted with its function's others. */
		if (unlikely(keyed ? keyed->sequence != thread->sequence
				   : key_place(thread, function, tag)))
			return false;
	} else {
		quick_hold(values->all, VALUE_NOT_READ, 0);
	}
	for (__u32 i = 0; i < shown_count; i++) {
		if (rules->shown[i].at_return)
			quick_hold(&values->all[1 + i], VALUE_NOT_READ, 0);
		else
			quick_hold(&values->all[1 + i], VALUE_IS_NUMBER,
				   quick_number(&rules->shown[i], sp));
	}
	values->rules = rules;
	values->load_bias = site->load_bias;
	values->function = function;
	values->key_tag = keyed ? tag : 0;
	__u32 spent_ns =
		quick_discount(thread, has_key_alone ? 0 : 1 + condition_count + shown_count);

	if (!quick_entry(thread, function, sp, link, keyed, FRAME_HAS_VALUES))
		return false;
	struct totals_record *totals = frame->node->totals;

	totals->entries++;
	totals->extra_ns += spent_ns;
	return true;
}
