/* What Fortran's compilers make of a procedure's name. */
#pragma once

#include "symbols/elf/image.h"

/* Allocated: `module::name` for the symbol of a module procedure, less any suffix; else NULL. */
char *fortran_demangle(const char *symbol);
/* Whether some of the file seems to be Fortran. This searches its tables of names. */
bool fortran_is_in(const struct image *image);
/* Whether a name or a glob, in any case, is `a::b::name` with some of the scopes, in order. */
bool fortran_is_named(const char *typed, const char *qualified);
