#include "symbols/values/compile.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/debug_names.h"
#include "symbols/values/root.h"
#include "value_logic.h"

#define INT_BITS 32

/* Takes the steps up to the first function. */
static bool find_object(struct compiler *compiler, const struct value_place *place,
			const struct expression *expression, struct object *object)
{
	size_t at;
	bool is_found = root_find(compiler, place, expression, object, &at);

	for (; is_found && at < expression->step_count; at++) {
		const struct step *step = &expression->steps[at];

		if (step->kind == STEP_MEMBER)
			is_found = object_select_member(compiler, object, step->member);
		else if (step->kind == STEP_INDEX)
			is_found = object_select_element(compiler, object, step->number);
	}
	return is_found && object_follow_references(compiler, object);
}

static bool compile_number(struct compiler *compiler, const struct expression *expression,
			   struct object *object, struct value_reader *reader)
{
	if (!object_read_number(compiler, object, reader))
		return false;
	for (size_t i = 0; i < expression->step_count; i++) {
		enum step_kind kind = expression->steps[i].kind;

		if (kind == STEP_LOG2) {
			reader->rounds_down = true;
		} else if (kind >= STEP_INT) {
			path_narrow(&reader->path, kind == STEP_LONG ? WORD_BITS : INT_BITS, true);
			reader->path.is_signed &= kind != STEP_UINT;
			object->is_plain = false;
		}
	}
	reader->path.is_signed &= !object->is_plain;
	return true;
}

static bool compile_length(struct compiler *compiler, const struct value_place *place,
			   const struct expression *expression, struct value_reader *reader)
{
	struct value_reader length = { 0 };
	struct object object;

	if (!find_object(compiler, place, expression, &object) ||
	    !compile_number(compiler, expression, &object, &length))
		return false;
	if (object.at_return != reader->at_return)
		return compiler_fail(compiler,
				     "a string and its length must both be read at the entry, "
				     "or both at the return");
	reader->type = VALUE_COUNTED;
	reader->length = length.path;
	reader->most_bytes = 0;
	return true;
}

static bool compile_string(struct compiler *compiler, const struct value_place *place,
			   const struct expression *expression, const struct step *call,
			   struct object *object, struct value_reader *reader)
{
	if (!object_read_string(compiler, object, reader))
		return false;
	if (reader->type == VALUE_COUNTED && (expression->length || call->number))
		return compiler_fail(compiler,
				     "%s has a length of its own; leave out the second argument",
				     object->name);
	if (call->number && (!reader->most_bytes || call->number < reader->most_bytes))
		reader->most_bytes = call->number;
	return !expression->length || compile_length(compiler, place, expression->length, reader);
}

static bool compare_text(struct compiler *compiler, const struct predicate *predicate,
			 struct value_condition *condition)
{
	const char *problem = predicate_problem_with_text(predicate);

	condition->literal = predicate->length;
	for (size_t at = 0; at < predicate->length; at += WORD_BYTES) {
		size_t left = predicate->length - at;
		uint64_t word = 0;

		memcpy(&word, predicate->text + at, MIN(left, WORD_BYTES));
		condition->literal = value_hash_word(condition->literal, word, left);
	}
	return !problem || compiler_fail(compiler, "%s", problem);
}

static bool compare_enumerator(struct compiler *compiler, const struct object *object,
			       const struct predicate *predicate, struct value_condition *condition)
{
	struct value_path own = condition->reader.path;
	const char *name = debug_names_key(predicate->text);
	struct notes names = { 0 };
	uint64_t number;

	if (!predicate->glob && type_find_enumerator(&object->type, name, &number)) {
		own.first_bit = 0;
		condition->literal = value_extract(&own, number);
		return true;
	}
	if (object->type.kind == TYPE_INTEGER)
		type_list_names(compiler->image, &object->type, &names);

	const char *problem = predicate_problem_with_number(predicate);

	if (names.count && !predicate->glob) {
		compiler_fail(compiler, "%s is not a value of %s", predicate->text, object->name);
		compiler_suggest(compiler, name, "those are", &names);
	} else if (problem) {
		compiler_fail(compiler, "%s", problem);
	} else {
		compiler_fail(compiler,
			      "%s is a number, and %s is none: write a macro's value, or str() "
			      "around a pointer to a string",
			      object->name, predicate->text);
	}
	notes_free(&names);
	return false;
}

/* Whoever asks whether a number is negative takes it to have a sign. */
static bool compare_number(struct compiler *compiler, const struct object *object,
			   const struct predicate *predicate, struct value_condition *condition)
{
	struct value_path *path = &condition->reader.path;
	bool asks_for_sign =
		predicate->is_negative ||
		(!predicate->number && (predicate->outcomes == IS_LESS ||
					predicate->outcomes == (IS_GREATER | IS_EQUAL)));
	struct value_path whole = { .bits = path->bits, .is_signed = true };

	if (!predicate->is_number)
		return compare_enumerator(compiler, object, predicate, condition);
	condition->literal = predicate->number;
	if (asks_for_sign && !path->is_signed) {
		path->is_signed = true;
		if (object->type.kind == TYPE_NONE && path->bits == WORD_BITS && !compiler->caveat)
			compiler->caveat = alloc_printf("the type of %s is not known, so it is "
							"taken as a long; if it is an "
							"int, write int() around it",
							object->name);
	}
	if (!path->is_signed || predicate->is_negative || !(predicate->number >> (path->bits - 1)))
		return true;
	if (predicate->is_bit_pattern && predicate->number >> (path->bits - 1) == 1)
		condition->literal = value_extract(&whole, predicate->number);
	else if (predicate->number > INT64_MAX)
		return compiler_fail(compiler, "%s has a sign, and is never as large as %s",
				     object->name, predicate->text);
	return true;
}

/* `name != NULL` is about the pointer, and not about its text. */
static bool asks_for_null(const struct object *object, const struct value_option *option)
{
	const struct predicate *predicate = &option->predicate;

	return option->use == USE_WHERE && object->type.kind == TYPE_POINTER &&
	       predicate->is_number && !predicate->is_quoted && !predicate->number;
}

/* Zeroed if the expression ends in none. */
static struct step last_call(const struct expression *expression)
{
	const struct step *last = expression_last_step(expression);

	return last && step_is_function(last) ? *last : (struct step){ 0 };
}

static bool compile(struct compiler *compiler, const struct value_place *place,
		    const struct value_option *option, struct value_condition *condition)
{
	const struct expression *expression = &option->expression;
	struct value_reader *reader = &condition->reader;
	struct object object;
	struct step call = last_call(expression);

	if (!find_object(compiler, place, expression, &object))
		return false;

	bool is_string = step_is_function(&call) ? call.kind == STEP_STR
						 : object_is_string(compiler, &object) &&
							   !asks_for_null(&object, option);

	reader->at_return = object.at_return;
	condition->outcomes = option->predicate.outcomes;
	if (is_string)
		return compile_string(compiler, place, expression, &call, &object, reader) &&
		       (option->use != USE_WHERE ||
			compare_text(compiler, &option->predicate, condition));
	return compile_number(compiler, expression, &object, reader) &&
	       (option->use != USE_WHERE ||
		compare_number(compiler, &object, &option->predicate, condition));
}

void value_compile(const struct value_place *place, const struct value_option *option,
		   bool suggests, struct compiled *compiled)
{
	struct compiler compiler = { .image = place->image, .suggests = suggests };

	memset(compiled, 0, sizeof(*compiled));
	if (compile(&compiler, place, option, &compiled->condition) &&
	    !debug_info_is_intact(place->image) && option->expression.root == ROOT_NAME)
		compiler_fail(&compiler, "its debug file was overwritten while it was being read");
	compiled->problem = compiler.problem;
	compiled->caveat = compiler.caveat;
}
