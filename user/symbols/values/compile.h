/* From one --key, --where or --show to where its value lies at one place in the code. */
#pragma once

#include "symbols/names/value_option.h"
#include "symbols/values/place.h"

/* The caller frees the two texts. Each is a phrase that calls the function "it". */
struct compiled {
	struct value_condition
		condition; /* without its glob's index; only the reader but for --where */
	char *problem;     /* NULL if it can be read */
	char *caveat;      /* NULL unless the value may not be what was meant */
};

/* Without `suggests`, a problem does not name what there is instead, which takes time. */
void value_compile(const struct value_place *place, const struct value_option *option,
		   bool suggests, struct compiled *compiled);
