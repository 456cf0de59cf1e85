/* Code that must hold no probe, because the program may read it or move it: see readers.h. */
#pragma once

#include "code/plan.h"
#include "code/readers.h"

/* The reason that ends once the program's main() runs. */
extern const char withheld_until_main[];
/* The one reason for which a probe that stayed would do no damage. */
extern const char withheld_for_cost[];

/* Why no probe may lie from `start` to before `end`; NULL if one may. */
const char *withheld_why(const struct program *program, const struct plan_options *options,
			 struct code *code, uint64_t start, uint64_t end);
/* Whether the module checks some of its code as the program starts. */
bool withheld_at_start(struct code *code);
