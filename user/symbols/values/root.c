#include "symbols/values/root.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "core/str.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/debug_names.h"
#include "symbols/names/near_miss.h"
#include "symbols/values/signature.h"
#include "symbols/values/usdt_argument.h"
#include "symbols/values/variable.h"

struct search {
	struct compiler *compiler;
	const struct value_place *place;
	const struct expression *expression;
	struct signature signature;
	struct object *object;
};

static bool is_at_entry(const struct value_place *place)
{
	return place->kind == PLACE_FUNCTION || place->kind == PLACE_ENTRY;
}

static bool is_at_return(const struct value_place *place)
{
	return place->kind == PLACE_FUNCTION || place->kind == PLACE_RETURN;
}

static void warn(struct search *search, const char *caveat)
{
	if (!search->compiler->caveat)
		search->compiler->caveat = alloc_string(caveat);
}

static bool find_usdt_argument(struct search *search)
{
	const char *arguments = search->place->usdt_arguments;
	struct usdt_argument argument;
	struct value_path path;
	unsigned count = 0;

	while (count <= search->expression->argument && usdt_next_argument(&arguments, &argument))
		count++;
	if (count <= search->expression->argument)
		return count ? compiler_fail(search->compiler,
					     "the last argument of its first probe is arg%u",
					     count - 1)
			     : compiler_fail(search->compiler, "its first probe has no arguments");
	if (!usdt_argument_path(search->place->image, &argument, &path))
		return compiler_fail(
			search->compiler, "its first probe has that argument as %.*s, which %s",
			argument.length, argument.text,
			argument.is_float ? "is a floating-point value" : "pmbpf cannot find");
	search->object->location = location_of_word(path);
	return true;
}

static bool take(struct search *search, const struct passed *item)
{
	struct object *object = search->object;

	object->type = item->type;
	object->location = item->location;
	object->at_return = item->is_result;
	if ((item->location.kind && item->type.kind) || item->type.kind == TYPE_FLOAT)
		return true;
	if (item->is_result)
		return compiler_fail(search->compiler, "where it leaves its result is not known; "
						       "long(retval) reads the first register");
	return compiler_fail(
		search->compiler,
		"%s is optimised out, or DWARF does not say where it is at the entry%s",
		item->name ? item->name : object->name,
		search->signature.is_altered
			? "; with __attribute__((noipa)) or ((used)) the compiler keeps it"
			: "; arg0 to arg7 read the registers as they are");
}

static bool is_scalar_at(const struct passed *item, const struct location *location,
			 const struct value_path *word)
{
	struct value_path path;

	return !item->is_result && item->type.kind >= TYPE_INTEGER &&
	       item->type.kind <= TYPE_REFERENCE && item->type.size <= WORD_BYTES &&
	       location_read(location, 0, 1, &path) && path.base == BASE_REGISTER &&
	       path.base_register == word->base_register && path.load_count == word->load_count &&
	       path.offsets[0] == word->offsets[0];
}

/* Whether the convention puts any part of a parameter there, or may. */
static bool may_be_passed(const struct signature *signature, const struct value_path *word)
{
	for (size_t i = 0; i < signature->count; i++) {
		const struct location *assigned = &signature->items[i].assigned;

		if (assigned->kind != LOCATION_PIECES)
			return true;
		for (size_t k = 0; !signature->items[i].is_result && k < assigned->piece_count;
		     k++) {
			if (assigned->pieces[k].path.base_register == word->base_register)
				return true;
		}
	}
	return !signature->is_whole || signature->is_variadic;
}

/* In a clone, it is what the function in the source would have had there. */
static bool find_argument(struct search *search)
{
	const struct signature *signature = &search->signature;
	struct value_path word =
		convention_argument(image_info(search->place->image)->machine,
				    signature->convention, search->expression->argument);

	search->object->is_plain = true;
	for (size_t i = 0; i < signature->count; i++) {
		const struct passed *item = &signature->items[i];

		if (is_scalar_at(item, signature->is_altered ? &item->assigned : &item->location,
				 &word))
			return take(search, item);
		if (signature->is_whole && !item->location.kind &&
		    is_scalar_at(item, &item->assigned, &word))
			warn(search,
			     "it does not use that argument, so its callers may not pass it");
	}
	if (signature->is_altered)
		warn(search,
		     "the compiler has made this copy for some callers, and may have dropped or "
		     "moved its arguments; with DWARF, a parameter's name is safe");
	else if (!may_be_passed(signature, &word))
		warn(search, "it has fewer integer arguments, which are counted from arg0");
	search->object->location = location_of_word(word);
	return true;
}

static const struct passed *first_result(const struct signature *signature)
{
	for (size_t i = 0; i < signature->count; i++) {
		if (signature->items[i].is_result)
			return &signature->items[i];
	}
	return NULL;
}

static bool find_return_value(struct search *search)
{
	const struct signature *signature = &search->signature;
	const struct expression *expression = search->expression;
	const struct passed *result = first_result(signature);
	bool wants_word = expression->step_count && expression->steps[0].kind >= STEP_INT &&
			  expression->steps[0].kind <= STEP_LONG;

	if (signature->is_altered)
		warn(search,
		     "the compiler has made this copy for some callers, and if none of them "
		     "uses its result, it has none");
	if (result) {
		if (result->type.kind && !(wants_word && result->type.kind == TYPE_STRUCT))
			return take(search, result);
	} else if (signature->is_whole) {
		return compiler_fail(search->compiler, "it returns nothing");
	}
	if (signature->convention == CONVENTION_GO_STACK)
		return compiler_fail(search->compiler,
				     "it returns its results on the stack (Go's ABI0), "
				     "and without their types their place is not known");
	search->object->location = location_of_word(path_register(0));
	search->object->at_return = true;
	return true;
}

static const struct passed *parameter_named(const struct signature *signature, const char *name)
{
	for (size_t i = 0; i < signature->count; i++) {
		if (signature->items[i].name && strcmp(signature->items[i].name, name) == 0)
			return &signature->items[i];
	}
	return NULL;
}

static void suggest_variable(struct compiler *compiler, const char *typed)
{
	size_t count;
	const char **names = debug_names_of_variables(compiler->image, &count);
	char *near = near_misses_among(typed, names, count);

	if (near)
		compiler_fail(compiler, "%s (did you mean the global %s?)", compiler->problem,
			      near);
	free(near);
	free(names);
}

static bool fail_to_find(struct search *search)
{
	const struct signature *signature = &search->signature;
	const char *name = search->expression->name;
	struct compiler *compiler = search->compiler;
	struct notes offered = { 0 };

	if (!is_at_entry(search->place))
		compiler_fail(compiler,
			      "there is no global named %s, and only a function's entry has "
			      "parameters",
			      name);
	else if (search->place->is_ifunc)
		compiler_fail(compiler,
			      "it is an IFUNC, whose code is chosen as the program loads, so its "
			      "parameters have no names; use arg0 to arg7 and retval");
	else if (signature->is_described)
		compiler_fail(compiler, "there is no parameter or global named %s", name);
	else
		compiler_fail(
			compiler,
			"a name such as %s needs DWARF, and %s has none for it; use arg0 to arg7 "
			"and retval, or build with -g, or install the debug package",
			name, image_info(compiler->image)->file_name);
	if (!compiler->suggests)
		return false;
	for (size_t i = 0; is_at_entry(search->place) && i < signature->count; i++) {
		if (signature->items[i].name && *signature->items[i].name != '~')
			notes_add(&offered, "%s", signature->items[i].name);
	}
	if (is_at_entry(search->place) && signature->is_described) {
		notes_add(&offered, "arg0 to arg7");
		if (is_at_return(search->place))
			notes_add(&offered, "retval");
	}

	char *near = near_misses_among(name, (const char *const *)offered.lines, offered.count);

	if (!near)
		suggest_variable(compiler, name);
	compiler_suggest(compiler, name, "it offers", &offered);
	notes_free(&offered);
	free(near);
	return false;
}

/* As `package.name`, or as just `name` in the function's own package. */
static enum variable_outcome find_go_variable(struct search *search, Dwarf_Die *unit,
					      struct variable *variable, size_t *steps_taken)
{
	const struct expression *expression = search->expression;
	const char *package = unit ? dwarf_diename(unit) : NULL;
	char *name = alloc_printf("%s.%s", package ? package : "main", expression->name);
	enum variable_outcome outcome = variable_find(search->place->image, NULL, name, variable);

	free(name);
	if (outcome || !expression->step_count || expression->steps[0].kind != STEP_MEMBER)
		return outcome;
	name = alloc_printf("%s.%s", expression->name, expression->steps[0].member);
	outcome = variable_find(search->place->image, NULL, name, variable);
	free(name);
	*steps_taken = outcome != VARIABLE_NONE;
	return outcome;
}

/* A method may leave out `this->`. */
static bool is_own_member(struct search *search, const struct passed *this)
{
	struct type class = type_target(&this->type);
	struct member member;

	return type_find_member(search->place->image, &class, search->expression->name, &member);
}

static bool find_name(struct search *search, size_t *steps_taken)
{
	struct signature *signature = &search->signature;
	struct compiler *compiler = search->compiler;
	const char *name = search->expression->name;
	const struct passed *item = parameter_named(signature, name);
	const struct passed *this = parameter_named(signature, "this");
	enum variable_outcome outcome = VARIABLE_NONE;
	struct variable variable;
	Dwarf_Die found, *unit = debug_info_unit(compiler->image, search->place->vaddr, &found)
					 ? &found
					 : NULL;

	if (item && item->is_result && search->place->kind != PLACE_FUNCTION)
		return compiler_fail(compiler, "%s is a result; a span has the first as retval",
				     name);
	if (item && !is_at_entry(search->place))
		return compiler_fail(compiler,
				     "it starts at a return, where the parameters are gone");
	if (item)
		return take(search, item);
	if (signature->is_described)
		outcome = variable_find_in(&signature->die, name, &variable);
	if (!outcome && this && this->type.kind == TYPE_POINTER && is_at_entry(search->place) &&
	    is_own_member(search, this))
		return take(search, this) && object_select_member(compiler, search->object, name);
	if (!outcome && image_info(compiler->image)->is_go)
		outcome = find_go_variable(search, unit, &variable, steps_taken);
	if (!outcome)
		outcome = variable_find(compiler->image, unit, name, &variable);
	switch (outcome) {
	case VARIABLE_FOUND:
		search->object->type = variable.type;
		search->object->location = variable.location;
		return variable.type.kind ||
		       compiler_fail(compiler, "the type of %s is not known", name);
	case VARIABLE_LOCAL:
		return compiler_fail(compiler,
				     "%s is a local variable, which has no value yet at the "
				     "entry; name a parameter or a global",
				     name);
	case VARIABLE_AMBIGUOUS:
		return compiler_fail(compiler,
				     "several variables are named %s; add its scope, or "
				     "measure a function of its file",
				     name);
	case VARIABLE_NO_ADDRESS:
		return compiler_fail(compiler,
				     "%s has no one address that this file knows: it is "
				     "thread-local, optimised out, or unused here",
				     name);
	default:
		return fail_to_find(search);
	}
}

static bool find(struct search *search, size_t *steps_taken)
{
	const struct value_place *place = search->place;
	struct compiler *compiler = search->compiler;

	if (search->expression->root == ROOT_NAME)
		return find_name(search, steps_taken);
	if (place->kind == PLACE_REGION)
		return compiler_fail(compiler,
				     "a region has no arguments and no result; name a global");
	if (search->signature.convention == CONVENTION_GO_EITHER)
		return compiler_fail(compiler,
				     "it is assembly of Go's runtime, whose convention only "
				     "the symbol table tells; use a build that is not stripped");
	if (search->expression->root == ROOT_RETURN_VALUE)
		return is_at_return(place)
			       ? find_return_value(search)
			       : compiler_fail(
					 compiler,
					 "only a span that ends at FUNC%%return has a retval");
	if (place->kind == PLACE_USDT)
		return find_usdt_argument(search);
	return is_at_entry(place)
		       ? find_argument(search)
		       : compiler_fail(compiler,
				       "it starts at a return, where the arguments are gone");
}

bool root_find(struct compiler *compiler, const struct value_place *place,
	       const struct expression *expression, struct object *object, size_t *steps_taken)
{
	struct search search = { compiler, place, expression, .object = object };

	*object = (struct object){ .name = expression->name, .type.name = "" };
	*steps_taken = 0;
	/* The DWARF at an IFUNC's address is that of its resolver. */
	if ((is_at_entry(place) || is_at_return(place)) && !place->is_ifunc)
		signature_read(place->image, place->vaddr, &search.signature);

	bool is_found = find(&search, steps_taken);

	signature_free(&search.signature);
	return is_found;
}
