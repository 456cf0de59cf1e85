/* Decides which of the symbols that the specs name are functions to measure, one an address. */
#include "symbols/names/match.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/str.h"
#include "core/suffix.h"
#include "symbols/elf/debug_info.h"
#include "symbols/names/inlining.h"
#include "symbols/names/spec.h"

/* Past this many, warnings about single functions give way to one line. */
#define MAX_WARNINGS 20
/* An async function's own code only stores its arguments. */
#define MAX_ASYNC_FUNCTION_BYTES 128

struct choice {
	uint64_t vaddr;
	const struct symbol *symbol; /* NULL if it has none */
	bool is_exact;
	bool is_lone_part;
	size_t spec;
	struct option_set options, specs;
};

struct matcher {
	struct specs *specs;
	struct image *image;
	bool *active; /* for each spec: whether it may mean this image */
	bool *found;  /* and whether it has matched in it */
	struct choice *choices;
	size_t choice_count;
	struct symbol *parts; /* split off functions that were named exactly */
	size_t part_count;
	uint64_t *bodies, *likely_bodies; /* of coroutines and async functions */
	size_t body_count, likely_body_count;
	bool has_looked_for_async, has_async;
	bool *names_large_function; /* for each spec */
	bool has_bases;
	struct name_index bases; /* owns the names of renamed and cloned functions, less suffixes */
};

static bool is_active(const struct spec *spec, enum module_fit fit)
{
	/* An address is good for one file, so `sqlite3:0x1000` is not also in libsqlite3. */
	if (fit == MODULE_WITH_LIB && spec->kind == SPEC_ADDRESS)
		return spec->best_fit == FIT_NONE;
	return fit != MODULE_OTHER;
}

static bool select_specs(struct matcher *matcher)
{
	const char *last_module = NULL;
	enum module_fit fit = MODULE_OTHER;
	bool any = false;

	for (size_t i = 0; i < matcher->specs->count; i++) {
		const struct spec *spec = &matcher->specs->items[i];

		if (spec->module && (!last_module || strcmp(spec->module, last_module) != 0)) {
			last_module = spec->module;
			fit = module_fit(spec->module, image_info(matcher->image));
		}
		matcher->active[i] = !spec->module || is_active(spec, fit);
		any |= matcher->active[i];
	}
	return any;
}

static void choose(struct matcher *matcher, size_t spec, enum fit fit, struct choice choice)
{
	choice.spec = spec;
	*ARRAY_APPEND(matcher->choices, matcher->choice_count) = choice;
	matcher->found[spec] = true;
	if (fit > matcher->specs->items[spec].best_fit)
		matcher->specs->items[spec].best_fit = fit;
}

static void index_bases(struct matcher *matcher)
{
	size_t count;
	const struct symbol *symbols = image_symbols(matcher->image, &count);

	for (size_t i = 0; i < count; i++) {
		struct name name;

		if (!strchr(symbols[i].name, '.'))
			continue;
		name_parse(&name, matcher->image, &symbols[i]);
		if (name.kind == NAME_WHOLE || name.kind == NAME_CLONE)
			name_index_add(&matcher->bases, name.base);
		else
			name_free(&name);
	}
	matcher->has_bases = true;
}

static bool is_lone_part(struct matcher *matcher, const struct symbol *part)
{
	struct name name;

	if (!matcher->has_bases)
		index_bases(matcher);
	name_parse(&name, matcher->image, part);

	bool has_whole = image_find(matcher->image, name.base, NULL) ||
			 name_index_find(&matcher->bases, name.base) != LOOKUP_NONE;
	name_free(&name);
	return !has_whole;
}

/* Rust names the body of an async function as it does a closure, and only DWARF tells them apart.
 */
static bool is_async_body(struct matcher *matcher, const struct hit *hit)
{
	uint64_t vaddr = hit->symbol->vaddr;
	const char *name = debug_info_name(matcher->image, vaddr);

	if (name) {
		if (!starts_with_any(name, STRINGS("{async_fn", "{async_block")))
			return false;
		*ARRAY_APPEND(matcher->bodies, matcher->body_count) = vaddr;
		return true;
	}
	if (!hit->is_exact || matcher->names_large_function[hit->spec])
		return false;
	if (!matcher->has_looked_for_async)
		matcher->has_async =
			image_sections_hold(matcher->image, ".rodata", "`async fn` resumed");
	matcher->has_looked_for_async = true;
	if (matcher->has_async)
		*ARRAY_APPEND(matcher->likely_bodies, matcher->likely_body_count) = vaddr;
	return matcher->has_async;
}

static bool is_call(struct matcher *matcher, const struct hit *hit)
{
	switch (hit->kind) {
	case NAME_COLD:
		return false;
	case NAME_PART:
		if (hit->has_suffix || is_lone_part(matcher, hit->symbol))
			return true;
		if (hit->is_exact)
			*ARRAY_APPEND(matcher->parts, matcher->part_count) = *hit->symbol;
		return false;
	case NAME_BODY:
		*ARRAY_APPEND(matcher->bodies, matcher->body_count) = hit->symbol->vaddr;
		return true;
	case NAME_CLOSURE:
		return is_async_body(matcher, hit);
	case NAME_RESOLVER:
		return hit->has_suffix || !hit->is_exact;
	case NAME_WRAPPER:
		return hit->has_suffix;
	default:
		return true;
	}
}

static void match_names(struct matcher *matcher)
{
	struct hits hits = { 0 };

	scan_symbols(matcher->specs, matcher->active, matcher->image, &hits);
	for (size_t i = 0; i < hits.count; i++)
		matcher->names_large_function[hits.items[i].spec] |=
			hits.items[i].kind == NAME_WHOLE &&
			hits.items[i].symbol->size > MAX_ASYNC_FUNCTION_BYTES;
	for (enum fit fit = FIT_FULL; fit > FIT_NONE; fit--) {
		for (size_t i = 0; i < hits.count; i++) {
			const struct hit *hit = &hits.items[i];

			if (hit->fit == fit && fit >= matcher->specs->items[hit->spec].best_fit &&
			    is_call(matcher, hit))
				choose(matcher, hit->spec, fit,
				       (struct choice){ hit->symbol->vaddr, hit->symbol,
							hit->is_exact,
							.is_lone_part = hit->kind == NAME_PART &&
									!hit->has_suffix });
		}
	}
	free(hits.items);
}

/* A download is worth it only for a name that has turned up nowhere, and could be in this file. */
static void match_names_after_fetching(struct matcher *matcher)
{
	bool any = false;

	for (size_t i = 0; i < matcher->specs->count; i++) {
		const struct spec *spec = &matcher->specs->items[i];

		any |= matcher->active[i] && spec->best_fit == FIT_NONE &&
		       (spec->kind == SPEC_NAME || spec->kind == SPEC_GLOB) &&
		       !image_imports(matcher->image, spec->name);
	}
	if (!any || !image_is_stripped(matcher->image))
		return;
	if (image_download(matcher->image, matcher->specs->download_timeout_ns)) {
		matcher->has_bases = false;
		match_names(matcher);
	} else if (image_awaits_download(matcher->image)) {
		matcher->specs->download_timeout_ns = 0;
	}
}

static void match_nameless(struct matcher *matcher, size_t spec, const char *glob)
{
	size_t count;
	uint64_t *starts = address_find_nameless(matcher->image, glob, &count);

	for (size_t i = 0; i < count; i++)
		choose(matcher, spec, FIT_FULL, (struct choice){ .vaddr = starts[i] });
	free(starts);
}

static int match_address(struct matcher *matcher, size_t index)
{
	const struct spec *spec = &matcher->specs->items[index];
	size_t count;
	const struct symbol *aliases = image_symbols_at(matcher->image, spec->vaddr, &count);
	int error = address_check(spec, matcher->image);

	for (size_t i = 0; !error && i < (count ? count : 1); i++)
		choose(matcher, index, FIT_FULL,
		       (struct choice){ spec->vaddr, count ? &aliases[i] : NULL,
					.is_exact = true });
	return error;
}

static int match_addresses(struct matcher *matcher)
{
	int error = 0;

	for (size_t i = 0; !error && i < matcher->specs->count; i++) {
		const struct spec *spec = &matcher->specs->items[i];

		if (!matcher->active[i])
			continue;
		if (spec->kind == SPEC_ADDRESS)
			error = match_address(matcher, i);
		else if (spec->kind == SPEC_ADDRESS_GLOB)
			match_nameless(matcher, i, spec->name);
		else if (!matcher->found[i] && strcmp(spec->name, "*") == 0)
			match_nameless(matcher, i, "*");
	}
	return error;
}

static bool is_better(const struct choice *choice, const struct choice *other)
{
	if (choice->is_exact != other->is_exact)
		return choice->is_exact;
	if (!choice->symbol || !other->symbol)
		return choice->symbol != NULL;
	if (choice->symbol->is_ifunc != other->symbol->is_ifunc)
		return choice->symbol->is_ifunc;
	return name_is_better(choice->symbol, other->symbol);
}

static void keep_best_aliases(struct matcher *matcher)
{
	struct choice *choices = matcher->choices;
	size_t kept = 0;

	ADDRESS_SORT(choices, matcher->choice_count);
	for (size_t i = 0; i < matcher->choice_count; i++) {
		struct choice choice = choices[i];

		if (!kept || choice.vaddr != choices[kept - 1].vaddr) {
			choices[kept++] = choice;
		} else if (is_better(&choice, &choices[kept - 1])) {
			choice.options = choices[kept - 1].options;
			choice.specs = choices[kept - 1].specs;
			choices[kept - 1] = choice;
		}
		option_set_add(&choices[kept - 1].specs, choice.spec);
		option_set_merge(&choices[kept - 1].options,
				 &matcher->specs->items[choice.spec].options);
	}
	matcher->choice_count = kept;
}

static const char *find_part(const struct matcher *matcher, const struct symbol *whole)
{
	for (size_t i = 0; i < matcher->part_count; i++) {
		if (suffix_starts_with(matcher->parts[i].name, whole->name))
			return matcher->parts[i].name;
	}
	return NULL;
}

static struct match describe(const struct matcher *matcher, const struct choice *choice)
{
	struct image *image = matcher->image;
	const struct symbol *symbol = choice->symbol;
	char *name = symbol ? name_of_symbol(image, symbol, false)
			    : name_of_function(image, choice->vaddr);

	return (struct match){
		.vaddr = choice->vaddr,
		.name = name,
		.symbol = symbol && strcmp(name, symbol->name) != 0 ? alloc_string(symbol->name)
								    : NULL,
		.is_ifunc = symbol && symbol->is_ifunc,
		.is_lone_part = choice->is_lone_part,
		.by_glob = !choice->is_exact,
		.options = choice->options,
		.specs = choice->specs,
		.spec = choice->spec,
		.part = symbol && choice->is_exact ? alloc_string(find_part(matcher, symbol))
						   : NULL,
	};
}

/* Without DWARF, a .part piece is the only sign: GCC keeps one when several callers share it. */
static void warn_of_splitting(const struct matcher *matcher, struct notes *warnings)
{
	if (!matcher->part_count || debug_info_exists(matcher->image))
		return;
	for (size_t i = 0; i < matcher->part_count && i < MAX_WARNINGS; i++) {
		char *whole = name_of_symbol(matcher->image, &matcher->parts[i], true);

		notes_add(warnings,
			  "the beginning of %s was also inlined into some callers: those calls are "
			  "not counted; mark it noinline to count them all",
			  brief_name(whole).text);
		free(whole);
	}
}

static void warn_of_bodies(struct matcher *matcher, struct notes *warnings)
{
	size_t count = ADDRESS_SORT_UNIQUE(matcher->bodies, matcher->body_count);
	size_t likely = ADDRESS_SORT_UNIQUE(matcher->likely_bodies, matcher->likely_body_count);

	if (count) {
		char *list = phrase_functions(matcher->image, matcher->bodies, count);

		notes_add(warnings,
			  "the work of a coroutine or an async function is in its body, which has "
			  "a row "
			  "of its own, with a call each time it is resumed or polled: %s",
			  list);
		free(list);
	}
	if (likely) {
		char *list = phrase_functions(matcher->image, matcher->likely_bodies, likely);

		notes_add(warnings,
			  "%s may be the body of an async function, with a call for each poll, or "
			  "just "
			  "a closure, and has a row of its own; build with -g to tell them apart",
			  list);
		free(list);
	}
}

int specs_match(struct specs *specs, struct image *image, struct matches *matches,
		struct notes *warnings)
{
	struct matcher matcher = { .specs = specs,
				   .image = image,
				   .active = alloc_zeroed(specs->count, sizeof(bool)),
				   .names_large_function = alloc_zeroed(specs->count, sizeof(bool)),
				   .found = alloc_zeroed(specs->count, sizeof(bool)) };
	int error = 0;

	*matches = (struct matches){ 0 };
	if (select_specs(&matcher) || image_info(image)->is_go) {
		match_names(&matcher);
		match_names_after_fetching(&matcher);
		error = match_addresses(&matcher);
	}
	if (!error) {
		keep_best_aliases(&matcher);
		for (size_t i = 0; i < matcher.choice_count; i++)
			*ARRAY_APPEND(matches->items, matches->count) =
				describe(&matcher, &matcher.choices[i]);
		inlining_warn(specs, matcher.found, image, matches, warnings);
		inlining_warn_across_modules(specs, matcher.found, image, warnings);
		warn_of_splitting(&matcher, warnings);
		warn_of_bodies(&matcher, warnings);
	}
	if (matches->count && !image_is_intact(image)) {
		matches_free(matches);
		notes_add(warnings,
			  "%s was overwritten while it was being read, and is not measured",
			  image_info(image)->path);
	}
	for (size_t i = 0; i < matcher.bases.count; i++)
		free((char *)matcher.bases.names[i]);
	name_index_free(&matcher.bases);
	free(matcher.parts);
	free(matcher.bodies);
	free(matcher.likely_bodies);
	free(matcher.names_large_function);
	free(matcher.choices);
	free(matcher.found);
	free(matcher.active);
	return error;
}

void match_free(struct match *match)
{
	free(match->name);
	free(match->symbol);
	free(match->options.items);
	free(match->specs.items);
	free(match->part);
}

void matches_free(struct matches *matches)
{
	for (size_t i = 0; i < matches->count; i++)
		match_free(&matches->items[i]);
	free(matches->items);
	*matches = (struct matches){ 0 };
}
