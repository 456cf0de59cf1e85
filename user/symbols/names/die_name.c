#include "symbols/names/die_name.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/spelling.h"
#include "core/str.h"
#include "symbols/dwarf/functions.h"
#include "symbols/dwarf/units.h"
#include "symbols/names/name.h"

#define MAX_NAME_BYTES 16384
#define MAX_DEPTH 48
#define MAX_PARTS 4096
/* Older headers lack the names. */
#define LANG_CPP_17 0x2a
#define LANG_CPP_20 0x2b
#define LANG_CPP_23 0x3a

struct printer {
	char text[MAX_NAME_BYTES];
	size_t length;
	bool is_cpp, omits_parameters, has_failed;
	int depth, parts;
};

/* A type, less the typedefs and the qualifiers around it. */
struct type {
	struct die die; /* its tag is 0 for void */
	bool is_const, is_volatile;
};

static void print(struct printer *printer, const char *text)
{
	size_t length = text ? strlen(text) : 0;

	if (!text || length >= sizeof(printer->text) - printer->length) {
		printer->has_failed = true;
		return;
	}
	memcpy(printer->text + printer->length, text, length + 1);
	printer->length += length;
}

/* Names in DWARF hold their templates' arguments as GCC spells them, and not as demanglers do. */
static void print_respelled(struct printer *printer, const char *name)
{
	static const char *const spellings[][2] = {
		{ "long long unsigned int", "unsigned long long" },
		{ "long long int", "long long" },
		{ "long unsigned int", "unsigned long" },
		{ "long int", "long" },
		{ "short unsigned int", "unsigned short" },
		{ "short int", "short" },
		{ "__int128 unsigned", "unsigned __int128" },
	};

	printer->has_failed |= !name;
	for (const char *at = name; !printer->has_failed && *at;) {
		bool is_in_word = at > name && spelling_is_word(at[-1]);
		size_t i = is_in_word || !spelling_is_word(*at) ? ARRAY_SIZE(spellings) : 0;

		while (i < ARRAY_SIZE(spellings) && !starts_with(at, spellings[i][0]))
			i++;
		print(printer, i < ARRAY_SIZE(spellings) ? spellings[i][1] : (char[]){ *at, '\0' });
		at += i < ARRAY_SIZE(spellings) ? strlen(spellings[i][0]) : 1;
	}
}

/* Mangling has short forms of these. */
static void shorten_stream(struct printer *printer, size_t start)
{
	static const char *const streams[] = { "istream", "ostream", "iostream" };
	char whole[64];

	for (size_t i = 0;
	     starts_with(printer->text + start, "std::basic_") && i < ARRAY_SIZE(streams); i++) {
		snprintf(whole, sizeof(whole), "std::basic_%s<char, std::char_traits<char> >",
			 streams[i]);
		if (strcmp(printer->text + start, whole) != 0)
			continue;
		printer->length = start;
		print(printer, "std::");
		print(printer, streams[i]);
	}
}

/* Types may refer to each other in a circle, or in a way that doubles the work at each step. */
static bool enter(struct printer *printer)
{
	printer->has_failed |= printer->depth >= MAX_DEPTH || ++printer->parts > MAX_PARTS;
	printer->depth += !printer->has_failed;
	return !printer->has_failed;
}

static bool is_class(unsigned tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
	       tag == DW_TAG_union_type || tag == DW_TAG_enumeration_type;
}

static struct type type_of(struct printer *printer, const struct die *owner)
{
	struct type type = { .die = *owner };

	for (int i = 0; i < MAX_DEPTH; i++) {
		struct attribute reference = die_inherited(&type.die, DW_AT_type);
		struct die outer = type.die;

		if (!die_referred_to(reference, &type.die)) {
			printer->has_failed |= reference.form != 0;
			type.die = (struct die){ 0 };
			return type;
		}
		/* `typedef struct { ... } name` gives the struct its name. */
		if (outer.tag == DW_TAG_typedef && is_class(type.die.tag) && !die_name(&type.die)) {
			type.die = outer;
			return type;
		}
		if (type.die.tag == DW_TAG_const_type)
			type.is_const = true;
		else if (type.die.tag == DW_TAG_volatile_type)
			type.is_volatile = true;
		else if (type.die.tag != DW_TAG_typedef && type.die.tag != DW_TAG_restrict_type)
			return type;
	}
	printer->has_failed = true;
	return type;
}

static const char *pointer_sign(unsigned tag)
{
	if (tag == DW_TAG_pointer_type || tag == DW_TAG_ptr_to_member_type)
		return "*";
	if (tag == DW_TAG_reference_type)
		return "&";
	return tag == DW_TAG_rvalue_reference_type ? "&&" : NULL;
}

static bool needs_parentheses(const struct type *pointee)
{
	return pointee->die.tag == DW_TAG_array_type || pointee->die.tag == DW_TAG_subroutine_type;
}

static void print_qualifiers(struct printer *printer, const struct type *type)
{
	print(printer, type->is_const ? " const" : "");
	print(printer, type->is_volatile ? " volatile" : "");
}

/* NOLINTBEGIN(misc-no-recursion): bounded by enter() */
static void print_qualified(struct printer *printer, const struct die *die);
static void print_parameters(struct printer *printer, const struct die *function, bool qualifies);

/* A declarator's place is inside its type: `void (*` comes before it, and `)(int)` after. */
static void print_type_start(struct printer *printer, struct type type)
{
	unsigned tag = type.die.tag;
	struct die class;

	if (!enter(printer))
		return;
	if (pointer_sign(tag)) {
		struct type pointee = type_of(printer, &type.die);

		print_type_start(printer, pointee);
		print(printer, needs_parentheses(&pointee) ? " (" : "");
		if (die_referred_to(die_attribute(&type.die, DW_AT_containing_type), &class)) {
			print(printer, needs_parentheses(&pointee) ? "" : " ");
			print_qualified(printer, &class);
			print(printer, "::");
		}
		print(printer, pointer_sign(tag));
	} else if (needs_parentheses(&type)) {
		struct type inner = type_of(printer, &type.die);

		inner.is_const |= type.is_const;
		type.is_const = false;
		print_type_start(printer, inner);
	} else if (is_class(tag) || tag == DW_TAG_typedef) {
		print_qualified(printer, &type.die);
	} else {
		print_respelled(printer, tag ? die_name(&type.die) : "void");
	}
	print_qualifiers(printer, &type);
	printer->depth--;
}

static void print_bounds(struct printer *printer, const struct die *array)
{
	print(printer, " ");
	for (struct die die = *array; !printer->has_failed && die_next(&die);) {
		struct attribute upper = die_attribute(&die, DW_AT_upper_bound);
		uint64_t count =
			upper.form ? upper.value + 1 : die_attribute(&die, DW_AT_count).value;
		char bound[32];

		snprintf(bound, sizeof(bound), "[%.0llu]", (unsigned long long)count);
		print(printer, bound);
	}
}

static void print_type_end(struct printer *printer, struct type type)
{
	unsigned tag = type.die.tag;

	if ((!pointer_sign(tag) && !needs_parentheses(&type)) || !enter(printer))
		return;

	struct type inner = type_of(printer, &type.die);

	if (tag == DW_TAG_array_type)
		print_bounds(printer, &type.die);
	else if (tag == DW_TAG_subroutine_type)
		print_parameters(printer, &type.die, true);
	else if (needs_parentheses(&inner))
		print(printer, ")");
	print_type_end(printer, inner);
	printer->depth--;
}

static bool starts_body(unsigned tag)
{
	return tag == DW_TAG_variable || tag == DW_TAG_lexical_block ||
	       tag == DW_TAG_inlined_subroutine;
}

/* With `qualifies`, also what follows a method's list. */
static void print_parameters(struct printer *printer, const struct die *function, bool qualifies)
{
	struct type object = { 0 };
	const char *separator = "";
	bool is_in_pack = false;

	print(printer, "(");
	for (struct die die = *function; !printer->has_failed && die_next(&die);) {
		if (die.depth == 1 && starts_body(die.tag))
			break;
		if (die.depth == 1)
			is_in_pack = die.tag == DW_TAG_GNU_formal_parameter_pack;
		if (die.depth > 1U + is_in_pack || (die.tag != DW_TAG_formal_parameter &&
						    die.tag != DW_TAG_unspecified_parameters))
			continue;

		struct type type = type_of(printer, &die);

		if (die_inherited(&die, DW_AT_artificial).value) {
			if (type.die.tag == DW_TAG_pointer_type && !object.die.tag)
				object = type_of(printer, &type.die);
			continue;
		}
		print(printer, separator);
		separator = ", ";
		type.is_const = type.is_volatile = false;
		if (die.tag == DW_TAG_unspecified_parameters) {
			print(printer, "...");
		} else {
			print_type_start(printer, type);
			print_type_end(printer, type);
		}
	}
	print(printer, ")");
	if (!qualifies)
		return;
	print_qualifiers(printer, &object);
	print(printer, die_attribute(function, DW_AT_reference).value ? " &" : "");
	print(printer, die_attribute(function, DW_AT_rvalue_reference).value ? " &&" : "");
}

/* False unless the type is a lambda's. */
static bool find_call_operator(const struct die *class, struct die *call)
{
	if (!is_class(class->tag) || die_name(class))
		return false;
	for (struct die die = *class; die_next(&die);) {
		const char *name =
			die.depth == 1 && die.tag == DW_TAG_subprogram ? die_name(&die) : NULL;

		if (name && starts_with(name, "operator()"))
			return die_at(die.unit, die.offset, call);
	}
	return false;
}

static uint64_t place_in_source(const struct die *die)
{
	return die_attribute(die, DW_AT_decl_line).value << 32 |
	       (uint32_t)die_attribute(die, DW_AT_decl_column).value;
}

/* A function's lambdas count from 1, in the order of the source. */
static size_t number_of_lambda(const struct die *class)
{
	size_t count, number = 1;
	uint64_t *siblings = scope_siblings(class, &count), place = place_in_source(class);
	struct die other;

	for (size_t i = 0; i < count && die_at(class->unit, siblings[i], &other); i++) {
		if (!is_class(other.tag) || die_attribute(&other, DW_AT_name).form)
			continue;

		uint64_t other_place = place_in_source(&other);

		number += (other_place < place ||
			   (other_place == place && other.offset < class->offset)) &&
			  find_call_operator(&other, &(struct die){ 0 });
	}
	free(siblings);
	return number;
}

static void print_unnamed(struct printer *printer, const struct die *die)
{
	struct die call;
	char number[32];

	if (die->tag == DW_TAG_namespace) {
		print(printer, "(anonymous namespace)");
	} else if (find_call_operator(die, &call)) {
		snprintf(number, sizeof(number), "#%zu}", number_of_lambda(die));
		print(printer, "{lambda");
		print_parameters(printer, &call, false);
		print(printer, number);
	} else {
		print(printer, is_class(die->tag) ? "{unnamed type}" : NULL);
	}
}

static char *demangled_name(const struct die *function)
{
	struct symbol symbol = { .name = die_linkage_name(function) };

	return symbol.name ? name_of_symbol(function->unit->file->dwarf->image, &symbol, true)
			   : NULL;
}

static void print_declared(struct printer *printer, const struct die *die)
{
	struct die declaration = die_declaration(die), scope = { 0 };
	bool has_scope = die_scope(&declaration, &scope),
	     is_function = die->tag == DW_TAG_subprogram;
	const char *name = die_name(die);
	size_t start = printer->length;

	/* Others see it, and yet its symbol is not mangled: `extern "C"`, or `main`. */
	if (is_function && !is_class(scope.tag) && die_inherited(die, DW_AT_external).value &&
	    printer->is_cpp) {
		print(printer, name);
		return;
	}
	/* Only in C++ does a symbol tell which function it is nested in. */
	if (has_scope && (printer->is_cpp || scope.tag != DW_TAG_subprogram)) {
		print_qualified(printer, &scope);
		print(printer, "::");
	}
	if (name)
		print_respelled(printer, name);
	else
		print_unnamed(printer, &declaration);
	shorten_stream(printer, start);
	if (is_function && printer->is_cpp && !printer->omits_parameters &&
	    unit_has_types(declaration.unit))
		print_parameters(printer, &declaration, true);
}

static void print_qualified(struct printer *printer, const struct die *die)
{
	if (!enter(printer))
		return;

	char *demangled = die->tag == DW_TAG_subprogram ? demangled_name(die) : NULL;

	if (demangled)
		print(printer, demangled);
	else
		print_declared(printer, die);
	free(demangled);
	printer->depth--;
}
/* NOLINTEND(misc-no-recursion) */

unsigned language_of_die(const struct die *die)
{
	unsigned declared = die_declaration(die).unit->language;

	/* The units that dwz makes have none. */
	return declared ? declared : die->unit->language;
}

static bool is_cpp(unsigned language)
{
	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_03 ||
	       language == DW_LANG_C_plus_plus_11 || language == DW_LANG_C_plus_plus_14 ||
	       language == LANG_CPP_17 || language == LANG_CPP_20 || language == LANG_CPP_23;
}

char *name_of_die(const struct die *die)
{
	char *demangled = demangled_name(die);

	if (demangled || !die_name(die))
		return demangled;

	struct printer printer = { .is_cpp = is_cpp(language_of_die(die)) };
	struct die function = *die;

	function.tag = DW_TAG_subprogram;
	print_declared(&printer, &function);
	/* A parameter's type may be in a type unit, and those are not read. */
	if (printer.has_failed) {
		printer = (struct printer){ .is_cpp = printer.is_cpp, .omits_parameters = true };
		print_declared(&printer, &function);
	}
	return alloc_string(printer.has_failed ? die_name(die) : printer.text);
}
