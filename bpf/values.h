/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Reading a call's values into its frame, and testing them. See value.h. */
#pragma once

#include "frames.h"
#include "value_logic.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct probe_rules));
} value_rules SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct value_glob));
} value_globs SEC(".maps");

/* By the site's index. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(struct site_values));
} site_values SEC(".maps");

#define NO_SITE 0xffffffffU

static __always_inline __u64 register_offset(__u32 encoding)
{
	return encoding == REGISTER_IP ? REGISTERS_IP_OFFSET : registers_offset(encoding);
}

static __always_inline __u64 register_value(const registers *regs, __u32 encoding)
{
	__u64 value = 0, offset = register_offset(encoding);

	/* The verifier allows direct reads of a program's context only at constant offsets. */
	if (encoding != REGISTER_NONE)
		bpf_probe_read_kernel(&value, sizeof(value), (const char *)regs + offset);
	return value;
}

/* Sets `thread->hit`. */
static __always_inline void hit_describe(struct thread *thread, const registers *regs, __u32 site,
					 __u64 entry_sp, enum probe_kind kind)
{
	if (!has_verdicts())
		return;
	const struct site_values *known = bpf_map_lookup_elem(&site_values, &site);
	struct hit *hit = &thread->hit;

	/* Unlike the context, a copy can be indexed without a helper. */
	if (value_room) {
#pragma unroll
		for (__u32 i = 0; i < REGISTER_WORDS; i++)
			hit->registers[i] = ((const volatile __u64 *)regs)[i];
	}
	hit->sp = entry_sp;
	hit->site = site;
	hit->load_bias = known ? registers_ip(regs) - known->vaddr : 0;
	hit->rules = known ? known->rules : 0;
	hit->points = known ? known->points : 0;
	hit->kind = kind;
	hit->is_before_result = hit->loss = 0;
}

/* `rules` is 1 + their index; with 0 there are none. */
static __always_inline const struct probe_rules *rules_at(__u32 rules)
{
	rules--;
	return bpf_map_lookup_elem(&value_rules, &rules);
}

static __always_inline __u64 hit_register(const struct hit *hit, __u32 encoding)
{
	__u64 index = register_offset(encoding) / sizeof(__u64);

	barrier_var(index);
	if (encoding == REGISTER_NONE || index >= REGISTER_WORDS)
		return 0;
	return encoding == STACK_POINTER ? hit->sp : hit->registers[index];
}

static __always_inline enum value_state note_unreadable(struct hit *hit, __u64 address, __u64 size)
{
	hit->unreadable_first = address;
	hit->unreadable_last = address + size - 1;
	return VALUE_IS_UNREADABLE;
}

/* The sum with which a path begins. */
static __always_inline __u64 path_start(const struct hit *hit, const struct value_path *path)
{
	__u64 word = path->constant;

	if (path->base == BASE_REGISTER)
		word += hit_register(hit, path->base_register);
	else if (path->base == BASE_MODULE)
		word += hit->load_bias;
	if (path->index_register != REGISTER_NONE)
		word += hit_register(hit, path->index_register) << (path->shift & 63);
	return word;
}

/* Sets the value to the number at the path's end, or else says why there is none. */
static __always_inline bool path_follow(struct hit *hit, const struct value_path *path,
					struct value *value)
{
	__u64 word = path_start(hit, path);

	for (__u32 load = 0; load < MAX_LOADS && load < path->load_count; load++) {
		__u64 address = word + path->offsets[load];
		__u64 size = load + 1 < path->load_count ? sizeof(word) : path->bytes;

		if (!word) {
			value->state = VALUE_IS_NULL;
			return false;
		}
		value->number = 0;
		barrier_var(size);
		if (size > sizeof(word) ||
		    bpf_probe_read_user(&value->number, size, (const void *)address)) {
			value->state = note_unreadable(hit, address, size);
			return false;
		}
		word = value->number;
	}
	value->number = value_extract(path, word);
	value->state = VALUE_IS_NUMBER;
	return true;
}

static __always_inline enum value_state text_copy_counted(struct hit *hit, __u64 address,
							  __u64 length, struct value *value)
{
	__u64 size = at_most(length, VALUE_TEXT_BYTES - 1);

	barrier_var(size);
	size &= VALUE_TEXT_BYTES - 1;
	value->length = size;
	if (size && !address)
		return VALUE_IS_NULL;
	if (size && bpf_probe_read_user(value->text, size, (const void *)address))
		return note_unreadable(hit, address, size);
	return length > size ? VALUE_IS_CUT_TEXT : VALUE_IS_TEXT;
}

static __always_inline enum value_state text_copy_to_zero(struct hit *hit, __u64 address,
							  __u8 most_bytes, struct value *value)
{
	__u64 room = most_bytes ?: VALUE_TEXT_BYTES - 1;
	char next = 0;

	if (!address)
		return VALUE_IS_NULL;
	barrier_var(room);
	room &= VALUE_TEXT_BYTES - 1;
	long size = bpf_probe_read_user_str(value->text, room + 1, (const void *)address);

	if (size < 0)
		return note_unreadable(hit, address, room + 1);
	/* Linux 6.1 does not count the zero of an empty string. */
	value->length = size ? size - 1 : 0;
	if (size == VALUE_TEXT_BYTES && !most_bytes)
		bpf_probe_read_user(&next, sizeof(next), (const void *)address + room);
	return next ? VALUE_IS_CUT_TEXT : VALUE_IS_TEXT;
}

VERIFIED_ONCE int text_read(struct hit *hit, const struct value_reader *reader, struct value *value)
{
	if (!value_room || !hit || !reader || !value)
		return 0;
	__u64 address = value->number;

	if (reader->type != VALUE_C_STRING && !path_follow(hit, &reader->length, value))
		return 0;
	if (reader->type != VALUE_C_STRING && value_length_counts(value->number))
		value->state = text_copy_counted(hit, address, value->number, value);
	else
		value->state = text_copy_to_zero(hit, address, reader->most_bytes, value);
	return 0;
}

VERIFIED_ONCE __u64 text_hash(const struct value *value)
{
	if (!value_room || !value)
		return 0;
	__u64 hash = value->state == VALUE_IS_CUT_TEXT ? VALUE_TEXT_BYTES : value->length;

	for (__u64 at = 0; at < VALUE_TEXT_BYTES && at < READ_ONCE(value->length); at += 8)
		hash = value_hash_word(hash, *(const __u64 *)&value->text[at],
				       READ_ONCE(value->length) - at);
	return hash;
}

static __always_inline bool is_text(const struct value *value)
{
	return value->state == VALUE_IS_TEXT || value->state == VALUE_IS_CUT_TEXT;
}

VERIFIED_ONCE int value_read(struct hit *hit, const struct value_reader *reader,
			     struct value *value)
{
	if (!value_room || !hit || !reader || !value)
		return 0;
	if (path_follow(hit, &reader->path, value) && reader->type != VALUE_NUMBER)
		text_read(hit, reader, value);
	if (is_text(value))
		value->number = text_hash(value);
	else if (value->state != VALUE_IS_NUMBER)
		value->number = 0;
	else if (reader->rounds_down)
		value->number = value_round_down(value->number, reader->path.is_signed);
	return 0;
}

/* What value_read() does for a number that takes no load. */
static __always_inline void number_read(const struct hit *hit, const struct value_reader *reader,
					struct value *value)
{
	__u64 number = value_extract(&reader->path, path_start(hit, &reader->path));

	value->number =
		reader->rounds_down ? value_round_down(number, reader->path.is_signed) : number;
	value->state = VALUE_IS_NUMBER;
}

VERIFIED_ONCE int value_meets(const struct value_condition *condition, const struct value *value)
{
	if (!value_room || !condition || !value)
		return false;
	__u32 index = condition->glob - 1;
	const struct value_glob *glob =
		is_text(value) ? bpf_map_lookup_elem(&value_globs, &index) : NULL;
	__u64 state = GLOB_START;

	if (!glob)
		return value_condition_holds(condition, value->state, value->number, false);
	for (__u64 at = 0; at < VALUE_TEXT_BYTES && at < READ_ONCE(value->length); at++)
		state = glob_step(glob, state, value->text[at]);
	return value_condition_holds(condition, value->state, value->number,
				     (state & glob->accepts) != 0);
}

static __always_inline bool is_read_now(const struct value_reader *reader, __u8 at_return)
{
	return reader->type != VALUE_NONE && reader->at_return == at_return;
}

/*
 * Reads what the rules read at an entry, or else at a return, for the frame that is about to open
 * or to close. Returns false as soon as a condition fails.
 */
VERIFIED_ONCE int values_read(struct thread *thread, const struct probe_rules *known,
			      __u32 at_return)
{
	if (!value_room || !thread || !known)
		return false;
	struct frame *frame = at_return ? frame_top(thread) : frame_at(thread, next_depth(thread));

	if (!frame)
		return false;
	const struct value_rules *rules = &known->rules;
	struct frame_values *values = frame_values_of(frame);

	for (__u32 i = 0; i < MAX_CONDITIONS && i < rules->condition_count; i++) {
		if (!is_read_now(&rules->conditions[i].reader, at_return))
			continue;
		value_read(&thread->hit, &rules->conditions[i].reader, &thread->value);
		if (!value_meets(&rules->conditions[i], &thread->value))
			return false;
		values->unmet--;
	}
	if (is_read_now(&rules->key, at_return))
		value_read(&thread->hit, &rules->key, &values->key.value);
	for (__u32 i = 0; i < MAX_SHOWN && i + 1 < value_room && i < rules->shown_count; i++) {
		if (is_read_now(&rules->shown[i], at_return))
			value_read(&thread->hit, &rules->shown[i], &values->shown[i]);
	}
	return true;
}

/* Registers take a few nanoseconds, which the noise of the calibration covers. */
static __always_inline bool values_read_timed(struct thread *thread,
					      const struct probe_rules *known, bool at_return)
{
	if (!known->reads_memory[at_return])
		return values_read(thread, known, at_return);
	struct stopwatch watch = stopwatch_start();
	bool holds = values_read(thread, known, at_return);

	stopwatch_charge(thread, watch);
	return holds;
}

/* The top frame returns at this hit. Of a span, the rules are those of the point where it ends. */
static __always_inline void values_return(struct thread *thread, __u32 rules)
{
	const struct probe_rules *known = value_room ? rules_at(rules) : NULL;

	if (known && known->reads_at_return && !thread->hit.is_before_result)
		values_read_timed(thread, known, true);
}
