#include "symbols/values/variable.h"

#include <dwarf.h>
#include <stdlib.h>

#include "core/str.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/debug_names.h"
#include "symbols/values/signature.h"

enum variable_outcome variable_find_in(Dwarf_Die *function, const char *name,
				       struct variable *variable)
{
	Dwarf_Die holders[] = { *function, signature_origin(function) }, child;
	enum variable_outcome outcome = VARIABLE_NONE;

	for (size_t i = 0; i < 2; i++) {
		FOR_EACH_CHILD(&child, &holders[i]) {
			if (dwarf_tag(&child) != DW_TAG_variable || !entry_is_named(&child, name) ||
			    entry_flag(&child, DW_AT_declaration))
				continue;
			variable->type = type_of(&child);
			location_of_variable(&child, &variable->location);
			if (variable->location.kind == LOCATION_MEMORY)
				return VARIABLE_FOUND;
			outcome = VARIABLE_LOCAL;
		}
	}
	return outcome;
}

/* Higher is better, and 0 is no fit: the whole name comes first, then an external variable. */
static int rank(Dwarf_Die *candidate, const char *typed)
{
	char *name = dwarf_tag(candidate) == DW_TAG_variable ? debug_entry_qualified_name(candidate)
							     : NULL;
	bool is_absolute = starts_with(typed, "::");
	const char *wanted = typed + (is_absolute ? 2 : 0);
	size_t length = strlen(wanted), whole = name ? strlen(name) : 0;
	int score = 0;

	if (name && whole >= length && strcmp(name + whole - length, wanted) == 0) {
		if (whole == length)
			score = 3;
		else if (!is_absolute && strchr(":/", name[whole - length - 1]))
			score = 1;
	}
	free(name);
	return score ? score + entry_flag(candidate, DW_AT_external) : 0;
}

struct choice {
	Dwarf_Die die;
	struct location location;
	int rank;
	bool is_ambiguous;
};

static int64_t number_in(const struct location *location)
{
	return location->kind == LOCATION_MEMORY ? location->address.constant
						 : location->pieces[0].path.constant;
}

/* Of equal rank, one that has a location is better than a declaration. */
static struct choice choose(struct image *image, Dwarf_Die *unit, const char *name, int least_rank)
{
	size_t count;
	Dwarf_Die *candidates = debug_names_find(image, unit, debug_names_key(name), &count);
	struct choice best = { 0 };

	for (size_t i = 0; i < count; i++) {
		struct choice choice = { .die = candidates[i] };

		/* Each unit that includes a header declares its variables again. */
		if (best.rank && !unit && dwarf_hasattr(&choice.die, DW_AT_declaration))
			continue;
		choice.rank = rank(&choice.die, name);
		if (choice.rank < least_rank || choice.rank < best.rank)
			continue;
		location_of_variable(&choice.die, &choice.location);
		if (choice.rank > best.rank || !best.location.kind)
			best = choice;
		else if (choice.location.kind)
			best.is_ambiguous |=
				number_in(&choice.location) != number_in(&best.location);
	}
	free(candidates);
	return best;
}

/*
 * The loader may bind an external variable to another module's, such as the program's copy of it.
 * The module's own code then reaches it through the global offset table.
 */
static void follow_binding(struct image *image, Dwarf_Die *die, struct location *location)
{
	Dwarf_Attribute attribute;
	const char *symbol =
		dwarf_formstring(dwarf_attr_integrate(die, DW_AT_linkage_name, &attribute));
	size_t count;
	const struct slot *slots = image_slots(image, &count);
	uint64_t vaddr;

	symbol = symbol ? symbol : dwarf_diename(die);
	for (size_t i = 0; symbol && i < count; i++) {
		if (slots[i].name && strcmp(slots[i].name, symbol) == 0) {
			*location = location_in_memory(path_in_module(slots[i].vaddr), 0);
			path_load(&location->address, 0, WORD_BYTES);
			return;
		}
	}
	if (symbol && !location->kind && image_find_sole_object(image, symbol, &vaddr))
		*location = location_in_memory(path_in_module(vaddr), 0);
}

enum variable_outcome variable_find(struct image *image, Dwarf_Die *unit, const char *name,
				    struct variable *variable)
{
	struct choice choice = unit ? choose(image, unit, name, 1) : (struct choice){ 0 };

	if (!choice.rank || (!choice.location.kind && entry_flag(&choice.die, DW_AT_external))) {
		struct choice elsewhere = choose(image, NULL, name, choice.rank ? choice.rank : 1);

		if (!choice.rank || elsewhere.location.kind)
			choice = elsewhere;
	}
	if (!choice.rank || choice.is_ambiguous)
		return choice.rank ? VARIABLE_AMBIGUOUS : VARIABLE_NONE;
	if (entry_flag(&choice.die, DW_AT_external) && choice.location.kind != LOCATION_PIECES)
		follow_binding(image, &choice.die, &choice.location);
	*variable = (struct variable){ type_of(&choice.die), choice.location };
	return choice.location.kind ? VARIABLE_FOUND : VARIABLE_NO_ADDRESS;
}
