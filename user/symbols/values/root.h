/* What an expression begins with: an argument, the return value, a parameter or a variable. */
#pragma once

#include "symbols/names/expression.h"
#include "symbols/values/object.h"
#include "symbols/values/place.h"

/* `steps_taken` is 1 where the first member is part of the name, as in Go's `main.total`. */
bool root_find(struct compiler *compiler, const struct value_place *place,
	       const struct expression *expression, struct object *object, size_t *steps_taken);
