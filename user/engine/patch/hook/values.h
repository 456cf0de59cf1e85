/* Reading the values that a function's rules name. */
#pragma once

#include "memory.h"
#include "value_logic.h"

HOT const struct value_rules *rules_of(const struct hook_site *site)
{
	return site->rules ? &given.values.rules[site->rules - 1] : NULL;
}

/* False if there is no room for what the thread needs to read values. */
HOT bool values_prepare(struct thread *thread)
{
	if (given.settings.has_sve && !thread->vectors && !(thread->vectors = allocate(SVE_BYTES)))
		return false;
	return thread->reading || (thread->reading = allocate(sizeof(*thread->reading)));
}

HOT __u64 hit_register(const struct hit *hit, __u32 encoding)
{
	return encoding == REGISTER_SP ? hit->sp : register_at(hit->registers, encoding);
}

/* Returns VALUE_IS_NUMBER, or why there is none. */
RARE enum value_state path_follow(struct hit *hit, const struct value_path *path, __u64 load_bias,
				  __u64 *number)
{
	__u64 word = (path->base == BASE_REGISTER ? hit_register(hit, path->base_register)
		      : path->base == BASE_MODULE ? load_bias
						  : 0) +
		     (hit_register(hit, path->index_register) << path->shift % 64) +
		     (__u64)path->constant;

	for (__u32 i = 0; i < path->load_count && i < MAX_LOADS; i++) {
		__u64 address = word + (__u64)(__s64)path->offsets[i];
		bool is_narrow = i + 1 == path->load_count && path->bytes < sizeof(word);

		if (!word)
			return VALUE_IS_NULL;
		word = 0;
		if (!memory_read(hit, &word, address, is_narrow ? path->bytes : sizeof(word)))
			return VALUE_IS_UNREADABLE;
	}
	*number = value_extract(path, word);
	return VALUE_IS_NUMBER;
}

/* It touches no page beyond the text's end. Returns how many bytes it has, or -1. */
HOT int text_fetch(struct hit *hit, char *text, __u64 address, __u32 most, bool ends_at_zero)
{
	for (__u32 length = 0; length < most;) {
		__u32 end = length + PAGE_BYTES - (address + length) % PAGE_BYTES;

		end = end < most ? end : most;
		if (!memory_read(hit, text + length, address + length, end - length))
			return -1;
		for (; ends_at_zero && length < end; length++) {
			if (!text[length])
				return (int)length;
		}
		length = end;
	}
	return (int)most;
}

HOT enum value_state text_read(struct hit *hit, const struct value_reader *reader, __u64 load_bias,
			       struct held_value *value)
{
	__u64 address = value->number;
	bool is_counted = reader->type == VALUE_COUNTED;
	enum value_state state =
		is_counted ? path_follow(hit, &reader->length, load_bias, &value->number)
			   : VALUE_IS_NUMBER;

	is_counted = is_counted && value_length_counts(value->number);
	__u64 most = is_counted ? value->number : reader->most_bytes ?: VALUE_TEXT_BYTES;

	if (state != VALUE_IS_NUMBER || (!address && most))
		return state == VALUE_IS_NUMBER ? VALUE_IS_NULL : state;
	__u64 *text = value->text ?: allocate(VALUE_TEXT_BYTES);
	int found = text ? text_fetch(hit, (char *)text, address,
				      most < VALUE_TEXT_BYTES ? (__u32)most : VALUE_TEXT_BYTES,
				      !is_counted)
			 : -1;

	if (text)
		value->text = text;
	else
		raise_flag(&shared.control.values_were_full);
	if (found < 0)
		return VALUE_IS_UNREADABLE;
	__u32 length = found < VALUE_TEXT_BYTES ? (__u32)found : VALUE_TEXT_BYTES - 1;

	value->number = (__u64)found;
	for (__u32 at = 0; at < length; at += sizeof(*text))
		value->number = value_hash_word(value->number, *text++, length - at);
	barrier();
	value->length = length;
	return found < VALUE_TEXT_BYTES ? VALUE_IS_TEXT : VALUE_IS_CUT_TEXT;
}

/* Without a hit, it is VALUE_NOT_READ. */
RARE void value_read(struct hit *hit, const struct value_reader *reader, __u64 load_bias,
		     struct held_value *value)
{
	value->length = 0;
	value->state = hit && reader->type
			       ? path_follow(hit, &reader->path, load_bias, &value->number)
			       : VALUE_NOT_READ;
	if (value->state == VALUE_IS_NUMBER && reader->type != VALUE_NUMBER)
		value->state = text_read(hit, reader, load_bias, value);
	else if (reader->rounds_down)
		value->number = value_round_down(value->number, reader->path.is_signed);
	if (value->state < VALUE_IS_NUMBER || value->state > VALUE_IS_CUT_TEXT)
		value->number = 0;
}

HOT bool glob_matches(const struct value_glob *glob, const struct held_value *value)
{
	__u64 state = GLOB_START;

	for (__u32 i = 0; state && i < value->length; i++)
		state = glob_step(glob, state, ((const __u8 *)value->text)[i]);
	return state & glob->accepts;
}

/* Those that are read at the return, or else the others. The thread must be prepared. */
RARE bool conditions_hold(struct thread *thread, struct hit *hit, const struct value_rules *rules,
			  __u64 load_bias, bool at_return)
{
	struct held_value *value = &thread->reading->tested;

	for (const struct value_condition *condition = rules->conditions;
	     condition < rules->conditions + rules->condition_count; condition++) {
		if (!condition->reader.at_return == at_return)
			continue;
		value_read(hit, &condition->reader, load_bias, value);
		if (!value_condition_holds(
			    condition, value->state, value->number,
			    condition->glob &&
				    glob_matches(&given.values.globs[condition->glob - 1], value)))
			return false;
	}
	return true;
}

RARE void values_read_at_entry(struct hit *hit, struct held_values *values)
{
	const struct value_rules *rules = values->rules;

	for (__u32 i = 0; i <= rules->shown_count; i++) {
		const struct value_reader *reader = i ? &rules->shown[i - 1] : &rules->key;

		value_read(reader->at_return ? NULL : hit, reader, values->load_bias,
			   &values->all[i]);
	}
}

/* Those that are only shown can wait until the call has turned out to be slow. */
HOT void values_read_shown_at_return(struct hit *hit, struct held_values *values)
{
	const struct value_rules *rules = values->rules;

	for (__u32 i = 0; i < rules->shown_count; i++) {
		if (rules->shown[i].at_return)
			value_read(hit, &rules->shown[i], values->load_bias, &values->all[1 + i]);
	}
}

/* Writes a struct value as far as its text goes, and returns its end. */
RARE __u64 *value_store(void *place, const struct held_value *value)
{
	struct value *stored = place;
	__u32 length = READ_ONCE(value->length);
	__u64 *word = (__u64 *)stored->text;

	stored->number = value->number;
	stored->state = value->state;
	stored->length = length;
	for (__u32 i = 0; i * sizeof(*word) < length; i++)
		*word++ = READ_ONCE(value->text[i]);
	return word;
}
