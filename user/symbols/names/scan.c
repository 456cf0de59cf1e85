/* One pass over a file's symbols, for all the specs at once. */
#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shortened.h"
#include "core/str.h"
#include "symbols/elf/debug_info.h"
#include "symbols/names/fortran.h"
#include "symbols/names/spec.h"

/* Past this many words to look for, demangling every symbol is the faster way. */
#define MAX_NEEDLES 32

struct scan {
	const struct specs *specs;
	const bool *active;
	size_t *globs;
	size_t glob_count;
	size_t *shortened;
	size_t shortened_count;
	const char *needles[MAX_NEEDLES];
	size_t needle_count;
	bool demangles_all;
	struct image *image;
	bool has_looked_for_fortran, has_fortran;
	struct name_index procedures; /* item i is the last part of spec i's name, in lower case */
	struct hits *hits;
	const struct symbol *symbol;
	struct name name;
};

static bool has_mangled_prefix(const char *name)
{
	return name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

static bool covers_everything(const struct spec *spec)
{
	return strcmp(spec->name, "*") == 0;
}

static const char *last_part(const char *name)
{
	const char *colon = strrchr(name, ':');

	return colon ? colon + 1 : name;
}

static char *lower_case(const char *text)
{
	char *lower = alloc_string(text);

	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return lower;
}

static void prepare(struct scan *scan)
{
	for (size_t i = 0; i < scan->specs->count; i++) {
		const struct spec *spec = &scan->specs->items[i];

		name_index_add(&scan->procedures, lower_case(last_part(spec->name)));
		if (!scan->active[i] || (spec->kind != SPEC_NAME && spec->kind != SPEC_GLOB))
			continue;
		if (spec->kind == SPEC_GLOB)
			*ARRAY_APPEND(scan->globs, scan->glob_count) = i;
		if (has_mangled_prefix(spec->name) || covers_everything(spec))
			continue;
		if (shortened_has_mark(spec->name))
			*ARRAY_APPEND(scan->shortened, scan->shortened_count) = i;
		if (spec->pattern.needle && scan->needle_count < MAX_NEEDLES)
			scan->needles[scan->needle_count++] = spec->pattern.needle;
		else
			scan->demangles_all = true;
	}
}

static void add_hit(struct scan *scan, size_t spec, enum fit fit, bool is_exact, bool has_suffix)
{
	if (scan->active[spec] && fit != FIT_NONE)
		*ARRAY_APPEND(scan->hits->items, scan->hits->count) = (struct hit){
			scan->symbol, spec, fit, scan->name.kind, is_exact, has_suffix
		};
}

static void find_literal(struct scan *scan, const char *text, bool has_suffix)
{
	const struct name_index *index = &scan->specs->by_name;

	for (size_t i = name_index_find(index, text); i != LOOKUP_NONE; i = index->next[i])
		add_hit(scan, i, FIT_FULL, true, has_suffix);
}

/* `main()` or `int main(int, char **)`, for a symbol that says only `main`. */
static void find_with_arguments(struct scan *scan)
{
	const struct name_index *index = &scan->specs->by_key;
	const char *base = scan->name.base;

	for (size_t i = name_index_find(index, base); i != LOOKUP_NONE; i = index->next[i]) {
		const struct spec *spec = &scan->specs->items[i];
		const char *typed = spec->pattern.canonical;
		size_t length = strlen(base);

		if (strncmp(typed, base, length) != 0 || strcmp(spec->name, base) == 0)
			continue;
		if (typed[length] == '(' || !typed[length])
			add_hit(scan, i, typed[length] ? FIT_WITHOUT_TYPES : FIT_FULL, true, false);
	}
}

/* `main.Map[go.shape.int]` also answers to `main.Map[...]` and `main.Map`. */
static void find_go_generic(struct scan *scan, const char *in_place_of_types)
{
	const char *at = scan->name.base;
	char *text = alloc_zeroed(strlen(at) + 1, strlen("[...]")), *out = text;

	while (*at) {
		if (*at == '[' && at > scan->name.base && spelling_is_word(at[-1])) {
			out = stpcpy(out, in_place_of_types);
			at = spelling_skip_group(at);
		} else {
			*out++ = *at++;
		}
	}
	find_literal(scan, text, false);
	free(text);
}

static void find_go(struct scan *scan)
{
	const char *base = scan->name.base;

	if (strchr(base, '[')) {
		find_go_generic(scan, "[...]");
		find_go_generic(scan, "");
	}

	/* What looked like a module may be the start of a name, as in `go:(*struct { T }).M`. */
	size_t whole =
		strchr(base, ':') ? name_index_find(&scan->specs->by_text, base) : LOOKUP_NONE;
	if (whole != LOOKUP_NONE)
		*ARRAY_APPEND(scan->hits->items, scan->hits->count) =
			(struct hit){ scan->symbol, whole, FIT_FULL, scan->name.kind, true, false };
}

static bool glob_covers_symbol(const struct spec *spec, const struct name *name)
{
	if (covers_everything(spec))
		return true;
	if (name->is_mangled && !has_mangled_prefix(spec->name))
		return false;
	return fnmatch(spec->pattern.glob, name->base, 0) == 0 ||
	       (*name->suffix && fnmatch(spec->pattern.glob, name->symbol, 0) == 0);
}

static bool has_needle(const struct pattern *pattern, const char *symbol)
{
	return !pattern->needle || strstr(symbol, pattern->needle);
}

static bool is_worth_demangling(const struct scan *scan)
{
	for (size_t i = 0; !scan->demangles_all && i < scan->needle_count; i++) {
		if (strstr(scan->name.base, scan->needles[i]))
			return true;
	}
	return scan->demangles_all;
}

static bool has_typed_extras(const struct pattern *pattern, const struct name *name)
{
	return (!pattern->hash || strstr(name->base, pattern->hash)) &&
	       (!pattern->suffix || strcmp(pattern->suffix, name->suffix) == 0);
}

static void find_canonical(struct scan *scan, const char *canonical)
{
	const struct name *name = &scan->name;
	const struct name_index *index = &scan->specs->by_key;
	char *key = spelling_reduce(canonical, KEEP_NOTHING);

	for (size_t i = name_index_find(index, key); i != LOOKUP_NONE; i = index->next[i]) {
		const struct pattern *pattern = &scan->specs->items[i].pattern;

		if (scan->specs->items[i].kind == SPEC_NAME && has_typed_extras(pattern, name))
			add_hit(scan, i, spelling_fit(pattern->canonical, canonical), true,
				pattern->suffix != NULL);
	}
	for (size_t i = 0; i < scan->glob_count; i++) {
		const struct pattern *pattern = &scan->specs->items[scan->globs[i]].pattern;

		if (has_needle(pattern, name->base) && has_typed_extras(pattern, name) &&
		    pattern_covers(pattern, canonical, key))
			add_hit(scan, scan->globs[i], FIT_FULL, false, false);
	}
	free(key);
}

static void find_demangled(struct scan *scan)
{
	char *canonical = name_canonical_base(&scan->name);

	if (!canonical)
		return;
	find_canonical(scan, canonical);

	char *last = strrchr(canonical, ':');

	if (last && last > canonical && scan->name.kind == NAME_WHOLE &&
	    starts_with_any(last + 1, STRINGS("{{closure}}", "{closure#"))) {
		last[-1] = '\0';
		scan->name.kind = NAME_CLOSURE;
		find_canonical(scan, canonical);
	}
	free(canonical);
}

static bool is_fortran(struct scan *scan)
{
	bool is_fortran;

	if (debug_info_tells_language(scan->image, scan->symbol->vaddr, &is_fortran) && is_fortran)
		return true;
	if (!scan->has_looked_for_fortran)
		scan->has_fortran = fortran_is_in(scan->image);
	scan->has_looked_for_fortran = true;
	return scan->has_fortran;
}

/* Unless `is_sure`, the symbol may as well be C's. */
static void try_procedure(struct scan *scan, size_t index, const char *name, bool is_sure)
{
	const struct spec *spec = &scan->specs->items[index];
	const char *procedure = last_part(spec->name);
	char *qualified = NULL;

	if (!scan->active[index] || covers_everything(spec) ||
	    fnmatch(procedure, last_part(name), FNM_CASEFOLD) != 0 ||
	    (!is_sure && !is_fortran(scan)))
		return;
	/* The symbol of an internal procedure does not tell its host. */
	if (!is_sure && procedure != spec->name)
		qualified = debug_info_qualified_name(scan->image, scan->symbol->vaddr);
	if (fortran_is_named(spec->name, qualified ? qualified : name))
		add_hit(scan, index, FIT_FULL, spec->kind == SPEC_NAME, false);
	free(qualified);
}

/* An external procedure is `name_`, and an internal one `name.1`. */
static void find_fortran(struct scan *scan)
{
	const char *base = scan->name.base;
	const struct name_index *index = &scan->procedures;
	size_t length = strlen(base);
	char *name = fortran_demangle(base);
	bool is_sure = name != NULL;

	if (!name && islower((unsigned char)*base)) {
		if (*scan->name.suffix && isdigit((unsigned char)scan->name.suffix[1]))
			name = alloc_string(base);
		else if (base[length - 1] == '_')
			name = alloc_printf("%.*s", (int)length - 1, base);
	}
	if (!name)
		return;
	for (size_t i = name_index_find(index, last_part(name)); i != LOOKUP_NONE;
	     i = index->next[i])
		try_procedure(scan, i, name, is_sure);
	for (size_t i = 0; i < scan->glob_count; i++)
		try_procedure(scan, scan->globs[i], name, is_sure);
	free(name);
}

static void find_shortened(struct scan *scan)
{
	char *shown = name_display(&scan->name);

	for (size_t i = 0; i < scan->shortened_count; i++) {
		const struct spec *spec = &scan->specs->items[scan->shortened[i]];

		add_hit(scan, scan->shortened[i], shortened_fit(spec->name, shown), true,
			*scan->name.suffix && strstr(spec->name, scan->name.suffix));
	}
	free(shown);
}

static void scan_symbol(struct scan *scan)
{
	const struct name *name = &scan->name;

	find_literal(scan, name->base, false);
	if (*name->suffix)
		find_literal(scan, name->symbol, true);
	for (size_t i = 0; i < scan->glob_count; i++) {
		if (glob_covers_symbol(&scan->specs->items[scan->globs[i]], name))
			add_hit(scan, scan->globs[i], FIT_FULL, false, false);
	}
	if (scan->shortened_count)
		find_shortened(scan);
	if (name->is_go)
		find_go(scan);
	else if (!name->is_mangled)
		find_fortran(scan);
	if (!name->is_mangled)
		find_with_arguments(scan);
	else if (is_worth_demangling(scan))
		find_demangled(scan);
}

void scan_symbols(const struct specs *specs, const bool *active, struct image *image,
		  struct hits *hits)
{
	struct scan scan = { .specs = specs, .active = active, .image = image, .hits = hits };
	size_t count;
	const struct symbol *symbols = image_symbols(image, &count);

	prepare(&scan);
	for (size_t i = 0; i < count; i++) {
		scan.symbol = &symbols[i];
		name_parse(&scan.name, image, scan.symbol);
		scan_symbol(&scan);
		name_free(&scan.name);
	}
	for (size_t i = 0; i < scan.procedures.count; i++)
		free((char *)scan.procedures.names[i]);
	name_index_free(&scan.procedures);
	free(scan.shortened);
	free(scan.globs);
}

bool scan_names_symbol(const struct spec *spec, const char *symbol)
{
	const struct pattern *pattern = &spec->pattern;

	if (strcmp(spec->name, symbol) == 0)
		return true;

	char *procedure = fortran_demangle(symbol);
	bool is_procedure = procedure && fortran_is_named(spec->name, procedure);

	free(procedure);
	if (is_procedure)
		return true;
	if (!has_mangled_prefix(symbol) || has_mangled_prefix(spec->name))
		return pattern->glob ? fnmatch(pattern->glob, symbol, 0) == 0
				     : strcmp(pattern->key, symbol) == 0;

	char *canonical = has_needle(pattern, symbol) ? name_canonical(symbol) : NULL;
	if (!canonical)
		return false;

	char *key = spelling_reduce(canonical, KEEP_NOTHING);
	bool is_named = pattern->glob ? pattern_covers(pattern, canonical, key)
				      : spelling_fit(pattern->canonical, canonical) != FIT_NONE;

	free(key);
	free(canonical);
	return is_named;
}
