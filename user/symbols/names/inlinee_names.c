#include "symbols/names/inlinee_names.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shortened.h"

char *inlinee_bare_name(const char *name, bool is_go)
{
	if (!is_go) {
		char *canonical = spelling_canonical(name);
		char *bare = spelling_reduce(canonical, KEEP_NOTHING);

		free(canonical);
		return bare;
	}

	char *bare = alloc_string(name), *out = bare;

	for (const char *at = name; *at;) {
		if (*at == '[')
			at = spelling_skip_group(at);
		else
			*out++ = *at++;
	}
	*out = '\0';
	return bare;
}

static bool fits_demangled(const struct spec *spec, const char *name)
{
	char *canonical = spelling_canonical(name), *key = spelling_reduce(canonical, KEEP_NOTHING);
	bool fits = spec->pattern.glob
			    ? pattern_covers(&spec->pattern, canonical, key)
			    : spelling_fit(spec->pattern.canonical, canonical) != FIT_NONE;

	free(key);
	free(canonical);
	return fits;
}

static bool fits_go_generic(const struct spec *spec, const char *name)
{
	/* Types that were typed must be the function's own, unless its name leaves them out. */
	if (strchr(spec->name, '[') && !strstr(spec->name, "[...]") && !strstr(name, "[...]"))
		return false;

	char *typed = inlinee_bare_name(spec->name, true), *known = inlinee_bare_name(name, true);
	bool fits = strcmp(typed, known) == 0;

	free(typed);
	free(known);
	return fits;
}

bool inlinee_is_named(const struct spec *spec, const struct inlinee *function)
{
	if (scan_names_symbol(spec, function->symbol ? function->symbol : function->name) ||
	    (shortened_has_mark(spec->name) &&
	     shortened_fit(spec->name, function->name) != FIT_NONE))
		return true;
	if (function->is_go)
		return fits_go_generic(spec, function->name);
	return !function->symbol && fits_demangled(spec, function->name);
}

static bool ends_with_part(const char *name, const char *end)
{
	size_t length = strlen(name), end_length = strlen(end);

	return length >= end_length && strcasecmp(name + length - end_length, end) == 0 &&
	       (length == end_length || strchr(":./", name[length - end_length - 1]));
}

bool inlinee_is_nearly_named(const struct spec *spec, const struct inlinee *function)
{
	char *typed = inlinee_bare_name(spec->name, function->is_go);
	char *known = inlinee_bare_name(function->name, function->is_go);
	bool is_near =
		ends_with_part(known, typed) || (!function->symbol && ends_with_part(typed, known));

	free(typed);
	free(known);
	return is_near;
}
