/* The variables that have one address for the whole run, found by name as a function sees them. */
#pragma once

#include "symbols/values/location.h"
#include "symbols/values/type.h"

enum variable_outcome {
	VARIABLE_NONE,
	VARIABLE_FOUND,
	VARIABLE_LOCAL,
	VARIABLE_AMBIGUOUS,
	VARIABLE_NO_ADDRESS, /* thread-local, or optimised out */
};

struct variable {
	struct type type;
	struct location location;
};

/* Among the function's own variables, of which only the static ones will do. */
enum variable_outcome variable_find_in(Dwarf_Die *function, const char *name,
				       struct variable *variable);
/* In the unit, which may be NULL, and then in the whole file. The name may lack its scope. */
enum variable_outcome variable_find(struct image *image, Dwarf_Die *unit, const char *name,
				    struct variable *variable);
