/* Whether a spec names a function that was inlined, and so may have no symbol. */
#pragma once

#include "symbols/names/inliners.h"
#include "symbols/names/spec.h"

bool inlinee_is_named(const struct spec *spec, const struct inlinee *function);
/* The user has left out the scope, or else the compiler has, as with -g1. */
bool inlinee_is_nearly_named(const struct spec *spec, const struct inlinee *function);
/* Allocated: the qualified name, without arguments, templates or Go's type parameters. */
char *inlinee_bare_name(const char *name, bool is_go);
