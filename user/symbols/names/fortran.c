#include "symbols/names/fortran.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/str.h"

/* Compilers put names in lower case, which leaves the capitals to separate them. */
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_$"

/* `__module_MOD_name`, or `__module.submodule_MOD_name`. */
static char *demangle_gfortran(const char *module)
{
	const char *mark = islower((unsigned char)*module) ? strstr(module, "_MOD_") : NULL;

	if (!mark || module + strspn(module, NAME_CHARACTERS ".") != mark + 1)
		return NULL;

	const char *dot = memchr(module, '.', mark - module);

	return alloc_printf("%.*s::%s", (int)((dot ? dot : mark) - module), module,
			    mark + strlen("_MOD_"));
}

/* After `_Q` come M and a module, S and a submodule, F and a host, and P and the procedure. */
static char *demangle_flang(const char *at)
{
	char *text = alloc_zeroed(strlen(at) + 1, strlen("::")), *out = text;

	while (*at && strchr("MSFP", *at)) {
		char tag = *at++;
		size_t length = strspn(at, NAME_CHARACTERS);

		if (tag != 'S' && length)
			out = mempcpy(out > text ? stpcpy(out, "::") : out, at, length);
		at += length;
		if (tag == 'P' && length && !*at)
			return text;
	}
	free(text);
	return NULL;
}

char *fortran_demangle(const char *symbol)
{
	if (starts_with(symbol, "__"))
		return demangle_gfortran(symbol + 2);
	return starts_with(symbol, "_Q") ? demangle_flang(symbol + 2) : NULL;
}

bool fortran_is_in(const struct image *image)
{
	static const char *const signs[] = { "gfortran", "_Fortran", "MAIN__", ".f90", ".F90" };

	for (size_t i = 0; i < ARRAY_SIZE(signs); i++) {
		if (image_sections_hold(image, ".dynstr", signs[i]) ||
		    image_sections_hold(image, ".strtab", signs[i]))
			return true;
	}
	return false;
}

bool fortran_is_named(const char *typed, const char *qualified)
{
	char *wanted = alloc_string(typed), *known = alloc_string(qualified);
	char *wanted_rest, *known_rest;
	const char *want = strtok_r(wanted, ":", &wanted_rest);
	bool is_named = false;

	for (const char *part = strtok_r(known, ":", &known_rest); want && part;) {
		const char *next = strtok_r(NULL, ":", &known_rest);
		bool is_last_wanted = !*wanted_rest;

		if (is_last_wanted == !next && fnmatch(want, part, FNM_CASEFOLD) == 0) {
			is_named = is_last_wanted;
			want = strtok_r(NULL, ":", &wanted_rest);
		}
		part = next;
	}
	free(wanted);
	free(known);
	return is_named;
}
