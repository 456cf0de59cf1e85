#include "symbols/names/folding.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "symbols/elf/debug_info.h"
#include "symbols/names/fortran.h"
#include "symbols/names/spec.h"

#define MAX_LISTED 3
/* Thousands of a large C++ program's functions can share one `ret`. */
#define MAX_NAMES 32
#define ADVICE                                                                                     \
	"link with --icf=none, and compile with -fno-ipa-icf (GCC) or without merge-functions "    \
	"(LLVM)"

static bool is_from_gold(const struct image *image)
{
	return image_sections_hold(image, ".note.gnu.gold-version", "gold");
}

/* GNU ld cannot fold. */
static bool is_from_folding_linker(const struct image *image)
{
	return is_from_gold(image) || image_sections_hold(image, ".comment", "LLD") ||
	       image_sections_hold(image, ".comment", "mold");
}

/* Only GNU ld spells a version out in .symtab, but only versions let a name be exported twice. */
static bool has_other_version(struct image *image, const struct symbol *symbol)
{
	const struct symbol *other = NULL;

	while (symbol->is_exported && (other = image_find(image, symbol->name, other))) {
		if (other != symbol && other->is_exported)
			return true;
	}
	return false;
}

/* C libraries give a function several names: weak, versioned, or with underscores in front. */
static bool looks_like_alias(struct image *image, const struct symbol *symbol,
			     const struct name *name)
{
	char *procedure = fortran_demangle(name->base);
	bool is_plain = !name->is_mangled && !procedure;

	free(procedure);
	return is_plain && (symbol->is_weak_or_versioned || symbol->name[0] == '_' ||
			    has_other_version(image, symbol));
}

/* GCC records no symbol for a local C++ function, and LLVM nothing of one that it has merged. */
static bool is_defined(struct image *image, const struct symbol *symbol, const struct name *name)
{
	return (name->is_mangled && (symbol->is_local || image_info(image)->is_rust)) ||
	       debug_info_defines(image, name->base, symbol->vaddr);
}

/* A constructor's variants, and a function's clones, have one name in the source. */
static void add_name(struct notes *names, struct image *image, const struct symbol *symbol)
{
	char *text = name_of_symbol(image, symbol, true);

	notes_add(names, "%s", text);
	free(text);
}

/* Returns whether a compiler may have folded them: one is local, and none looks like an alias. */
static bool add_symbols(struct image *image, uint64_t vaddr, bool has_dwarf, struct notes *names)
{
	size_t count;
	const struct symbol *symbols = image_symbols_at(image, vaddr, &count);
	bool has_local = false, has_alias = false;

	for (size_t i = 0; i < count && names->count <= MAX_NAMES; i++) {
		struct name name;

		name_parse(&name, image, &symbols[i]);
		if (has_dwarf ? is_defined(image, &symbols[i], &name)
			      : !looks_like_alias(image, &symbols[i], &name)) {
			add_name(names, image, &symbols[i]);
			has_local |= symbols[i].is_local;
		} else {
			has_alias = true;
		}
		name_free(&name);
	}
	return has_local && !has_alias;
}

/* Whether a name is `word`, or has it just before its arguments. */
static bool is_listed(const struct notes *names, const char *word)
{
	for (size_t i = 0; i < names->count; i++) {
		const char *line = names->lines[i];

		for (const char *at = line; *word && (at = strstr(at, word)); at++) {
			if ((at == line || at[-1] == ':') && strchr("(<[", at[strlen(word)]))
				return true;
		}
	}
	return false;
}

/* Gold drops the symbol of a local function that it folds, but points its DWARF at the copy. */
static void add_nameless(struct image *image, uint64_t vaddr, struct notes *names)
{
	size_t count;
	const struct definition *definitions = debug_info_definitions_at(image, vaddr, &count);

	for (size_t i = 0; count > 1 && i < count && names->count <= MAX_NAMES; i++) {
		const struct definition *definition = &definitions[i];

		if (strcmp(definition->symbol, definition->name) != 0 ||
		    !is_listed(names, definition->name))
			add_name(names, image,
				 &(struct symbol){ .vaddr = vaddr, .name = definition->symbol });
	}
}

/* A function that the source makes a mere call of another has DWARF for its jump. */
static bool was_left_as_jump(struct image *image, const struct symbol *symbol, uint64_t target)
{
	struct name name;

	if (!symbol || !target || debug_info_name(image, symbol->vaddr) ||
	    !debug_info_name(image, target))
		return false;
	name_parse(&name, image, symbol);

	bool was_left =
		is_defined(image, symbol, &name) || image_sections_hold(image, ".comment", "clang");

	name_free(&name);
	return was_left;
}

/* Where functions must keep distinct addresses, a compiler leaves a jump in place of one. */
static void find_jumps(struct image *image, uint64_t vaddr, struct folding *folding)
{
	size_t count;
	const struct jump *jumps = image_jumps_to(image, vaddr, &count);
	const struct symbol *own = image_symbols_at(image, vaddr, NULL);
	uint64_t target = own ? image_jump_target(image, own) : 0;
	const struct symbol *kept = target ? image_symbols_at(image, target, NULL) : NULL;

	if (kept && was_left_as_jump(image, own, target)) {
		add_name(&folding->others, image, kept);
		folding->is_jump = folding->is_certain = true;
	}
	for (size_t i = 0; i < count && folding->others.count < MAX_NAMES; i++) {
		const struct symbol *symbol = image_symbols_at(image, jumps[i].vaddr, NULL);

		if (was_left_as_jump(image, symbol, vaddr)) {
			add_name(&folding->others, image, symbol);
			folding->is_certain = true;
		}
	}
}

static void find_at_same_address(struct image *image, uint64_t vaddr, struct folding *folding)
{
	struct notes names = { 0 };
	bool has_dwarf = debug_info_is_small(image) && debug_info_name(image, vaddr);
	bool suits_compiler = add_symbols(image, vaddr, has_dwarf, &names);

	if (has_dwarf)
		add_nameless(image, vaddr, &names);
	if (names.count > 1 && (has_dwarf || suits_compiler || image_info(image)->is_rust ||
				is_from_folding_linker(image))) {
		folding->others = names;
		folding->is_certain = has_dwarf;
	} else {
		notes_free(&names);
	}
}

void folding_find(struct image *image, const struct match *match, struct folding *folding)
{
	const struct symbol own = { .vaddr = match->vaddr,
				    .name = match->symbol ? match->symbol : match->name };
	size_t count;

	*folding = (struct folding){ 0 };
	if (match->is_ifunc || image_info(image)->is_go ||
	    !image_symbols_at(image, match->vaddr, &count))
		return;
	if (count > 1 || is_from_gold(image))
		find_at_same_address(image, match->vaddr, folding);
	/* Rust's compiler folds by aliases, and its allocator's shims are jumps without DWARF. */
	if (!image_info(image)->is_rust && debug_info_is_small(image))
		find_jumps(image, match->vaddr, folding);
	if (!folding->others.count)
		return;

	struct notes all = folding->others;
	char *own_name = name_of_symbol(image, &own, true);

	folding->others = (struct notes){ 0 };
	for (size_t i = 0; i < all.count && folding->others.count < MAX_NAMES; i++) {
		if (strcmp(all.lines[i], own_name) != 0)
			notes_add(&folding->others, "%s", all.lines[i]);
	}
	if (!image_is_intact(image))
		notes_free(&folding->others);
	notes_free(&all);
	free(own_name);
}

void folding_explain(const struct folding *folding, const char *function, struct notes *warnings)
{
	char *items[MAX_LISTED + 1];
	size_t count = 0, total = folding->others.count;

	for (; count < MAX_LISTED && count < total; count++)
		items[count] = alloc_string(folding->others.lines[count]);
	items[count] = alloc_string(function);
	shorten_names(items, count + 1, BRIEF_NAME_WIDTH);

	char *name = items[count], *list = phrase_list(items, count, total, "and");
	const char *at_least = total == MAX_NAMES ? " at least" : "";

	if (folding->is_jump)
		notes_add(warnings,
			  "%s was folded into %s, which its callers may call instead: those calls "
			  "are "
			  "not counted; " ADVICE,
			  name, list);
	else if (folding->is_certain)
		notes_add(warnings, "%s was folded with %s%s, whose calls it counts too; " ADVICE,
			  name, list, at_least);
	else
		notes_add(warnings,
			  "%s shares its address with %s%s, whose calls it counts too; unless they "
			  "are "
			  "aliases, they were folded: " ADVICE,
			  name, list, at_least);
	free(list);
	free(name);
}
