/* The functions that someone may have meant by a name that matches none. */
#pragma once

#include "core/suggestion.h"
#include "symbols/names/spec.h"

/* The names of some files' functions, demangled once for any number of questions. */
struct near_misses;

struct near_misses *near_misses_new(struct image *const *images, size_t count);
void near_misses_free(struct near_misses *misses);
/* "'a', 'b' or 'c'", allocated, from the images that are `wanted`; NULL if nothing comes near. */
char *near_misses_find(struct near_misses *misses, const struct spec *spec, const bool *wanted);
