/* One pass over a file's symbols, for all the specs at once. */
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shortened.h"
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

static void prepare(struct scan *scan)
{
	for (size_t i = 0; i < scan->specs->count; i++) {
		const struct spec *spec = &scan->specs->items[i];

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

static void find_demangled(struct scan *scan)
{
	const struct name *name = &scan->name;
	const struct name_index *index = &scan->specs->by_key;
	char *canonical = name_canonical(name->base);

	if (!canonical)
		return;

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
	free(canonical);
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
	if (!name->is_mangled)
		find_with_arguments(scan);
	else if (is_worth_demangling(scan))
		find_demangled(scan);
}

void scan_symbols(const struct specs *specs, const bool *active, struct image *image,
		  struct hits *hits)
{
	struct scan scan = { .specs = specs, .active = active, .hits = hits };
	size_t count;
	const struct symbol *symbols = image_symbols(image, &count);

	prepare(&scan);
	for (size_t i = 0; i < count; i++) {
		scan.symbol = &symbols[i];
		name_parse(&scan.name, image, scan.symbol);
		scan_symbol(&scan);
		name_free(&scan.name);
	}
	free(scan.shortened);
	free(scan.globs);
}

bool scan_names_symbol(const struct spec *spec, const char *symbol)
{
	const struct pattern *pattern = &spec->pattern;

	if (strcmp(spec->name, symbol) == 0)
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
