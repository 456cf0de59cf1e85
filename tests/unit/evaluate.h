/* Works compiled values out as include/value.h describes them, on any registers and memory. */
#pragma once

#include "symbols.h"
#include "symbols/elf/bytes.h"
#include "symbols/values/compile.h"
#include "value_logic.h"

struct machine {
	uint64_t registers[32]; /* by their encoding */
	uint64_t load_bias;
	bool (*read)(uint64_t address, void *bytes, size_t size);
};

static inline uint32_t follow(const struct machine *machine, const struct value_path *path,
			      __u64 *number)
{
	uint64_t word = path->constant;

	if (path->base)
		word += path->base == BASE_MODULE ? machine->load_bias
						  : machine->registers[path->base_register];
	if (path->index_register != REGISTER_NONE)
		word += machine->registers[path->index_register] << path->shift;
	for (int i = 0; i < path->load_count; i++) {
		uint64_t address = word + path->offsets[i];

		if (!word)
			return VALUE_IS_NULL;
		word = 0;
		if (!machine->read(address, &word, i + 1 == path->load_count ? path->bytes : 8))
			return VALUE_IS_UNREADABLE;
	}
	*number = value_extract(path, word);
	return VALUE_IS_NUMBER;
}

static inline struct value evaluate(const struct machine *machine,
				    const struct value_reader *reader)
{
	struct value value = { 0 };
	__u64 most = reader->most_bytes ? reader->most_bytes : VALUE_TEXT_BYTES - 1;

	value.state = follow(machine, &reader->path, &value.number);
	if (reader->rounds_down)
		value.number = value_round_down(value.number, reader->path.is_signed);
	if (reader->type == VALUE_NUMBER || value.state != VALUE_IS_NUMBER)
		return value;
	if (reader->type == VALUE_COUNTED)
		assert_int_equal(follow(machine, &reader->length, &most), VALUE_IS_NUMBER);
	value.state = value.number ? VALUE_IS_TEXT : VALUE_IS_NULL;
	for (; value.number && value.length < most && value.length < VALUE_TEXT_BYTES - 1;
	     value.length++) {
		if (!machine->read(value.number + value.length, &value.text[value.length], 1))
			return (struct value){ .state = VALUE_IS_UNREADABLE };
		if (reader->type == VALUE_C_STRING && !value.text[value.length])
			break;
	}
	value.number = value.length;
	for (uint32_t at = 0; at < value.length; at += 8)
		value.number = value_hash_word(
			value.number,
			bytes_number((struct bytes){ (uint8_t *)value.text, VALUE_TEXT_BYTES }, at,
				     8),
			value.length - at);
	return value;
}

static inline bool glob_matches(const struct value_glob *glob, const char *text, size_t length)
{
	uint64_t state = GLOB_START;

	for (size_t i = 0; i < length; i++)
		state = glob_step(glob, state, text[i]);
	return state & glob->accepts;
}

/* A value's text, or "yes" or "no" for a condition. Allocated. */
static inline char *spell_outcome(const struct machine *machine, const struct value_option *option,
				  struct value_condition condition)
{
	const struct value_glob *glob = option->predicate.glob;
	struct value value = evaluate(machine, &condition.reader);

	condition.glob = glob != NULL;
	if (option->use == USE_WHERE)
		return alloc_string(
			value_condition_holds(&condition, value.state, value.number,
					      glob && glob_matches(glob, value.text, value.length))
				? "yes"
				: "no");
	if (value.state == VALUE_IS_NUMBER)
		return alloc_printf(condition.reader.path.is_signed ? "%lld" : "%llu",
				    value.number);
	return alloc_string(value.state == VALUE_IS_TEXT   ? value.text
			    : value.state == VALUE_IS_NULL ? "[null]"
							   : "[unreadable]");
}
