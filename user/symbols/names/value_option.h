/* One --key, --where or --show, parsed. */
#pragma once

#include "symbols/names/option_set.h"
#include "symbols/names/predicate.h"

struct value_option {
	enum value_use use;
	char *text; /* as typed */
	struct expression expression;
	struct predicate predicate; /* of a --where */
};

/* Fails with a message that names the place. */
int value_option_parse(struct value_option *option, enum value_use use, const char *text);
void value_option_free(struct value_option *option);
/* "--key", "--where" or "--show". */
const char *value_option_name(const struct value_option *option);
/* Whether they differ at most in their spaces. */
bool value_options_are_alike(const struct value_option *a, const struct value_option *b);
