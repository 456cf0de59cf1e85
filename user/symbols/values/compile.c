#include "symbols/values/compile.h"

#include <string.h>

#include "core/alloc.h"
#include "symbols/elf/go_table.h"
#include "symbols/values/path.h"
#include "symbols/values/usdt_argument.h"
#include "value_logic.h"

static const char *read_root(const struct value_place *place, const struct expression *expression,
			     struct value_reader *reader)
{
	static const uint8_t c[] = { 7, 6, 2, 1, 8, 9 }, go[] = { 0, 3, 1, 7, 6, 8, 9, 10 };
	unsigned number = expression->argument;
	const char *arguments = place->usdt_arguments;
	struct usdt_argument argument;

	if (expression->root == ROOT_NAME || place->kind == PLACE_REGION)
		return "there is no such value";
	reader->at_return = expression->root == ROOT_RETURN_VALUE;
	if (reader->at_return ? place->kind == PLACE_USDT || place->kind == PLACE_ENTRY
			      : place->kind == PLACE_RETURN)
		return "there is no such value at that point";
	if (arguments) {
		for (unsigned i = 0; i <= number; i++) {
			if (!usdt_next_argument(&arguments, &argument))
				return "the probe has no such argument";
		}
		return usdt_argument_path(place->image, &argument, &reader->path)
			       ? NULL
			       : "the argument cannot be read";
	}
	if (reader->at_return || image_info(place->image)->machine != EM_X86_64) {
		reader->path = path_register(number);
	} else if (go_function_at(place->image, place->vaddr)) {
		reader->path = path_register(go[number]);
	} else if (number < ARRAY_SIZE(c)) {
		reader->path = path_register(c[number]);
	} else {
		reader->path = path_register(stack_register(EM_X86_64));
		path_load(&reader->path, WORD_BYTES * (number - 5L), WORD_BYTES);
	}
	return NULL;
}

void value_compile(const struct value_place *place, const struct value_option *option,
		   bool suggests, struct compiled *compiled)
{
	const struct predicate *predicate = &option->predicate;
	const struct expression *expression = &option->expression;
	struct value_condition *condition = &compiled->condition;
	struct value_reader *reader = &condition->reader;

	(void)suggests;
	memset(compiled, 0, sizeof(*compiled));
	compiled->problem = alloc_string(read_root(place, expression, reader));
	reader->type = VALUE_NUMBER;
	for (size_t i = 0; !compiled->problem && i < expression->step_count; i++) {
		const struct step *step = &expression->steps[i];

		reader->rounds_down = step->kind == STEP_LOG2;
		if (step->kind == STEP_MEMBER)
			compiled->problem = alloc_string("its type is not known");
		else if (step->kind == STEP_INDEX)
			path_load(&reader->path, step->number * WORD_BYTES, WORD_BYTES);
		else if (step->kind == STEP_STR)
			reader->type = VALUE_C_STRING, reader->most_bytes = step->number;
		else if (step->kind != STEP_LOG2)
			path_narrow(&reader->path, step->kind == STEP_LONG ? 64 : 32,
				    step->kind != STEP_UINT);
	}
	if (expression->length) {
		struct value_reader length = { 0 };

		read_root(place, expression->length, &length);
		reader->length = length.path;
		reader->type = VALUE_COUNTED;
	}
	condition->outcomes = predicate->outcomes;
	condition->literal = reader->type == VALUE_NUMBER ? predicate->number : predicate->length;
	for (size_t at = 0; reader->type != VALUE_NUMBER && at < predicate->length; at += 8) {
		uint64_t word = 0;
		size_t left = predicate->length - at;

		memcpy(&word, predicate->text + at, left < 8 ? left : 8);
		condition->literal = value_hash_word(condition->literal, word, left);
	}
}
