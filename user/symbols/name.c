#include "symbols/name.h"

#include <ctype.h>
#include <inttypes.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>

#undef ARRAY_SIZE /* libiberty has its own */
#include "core/alloc.h"
#include "symbols/image_parts.h"

/* Back-references let a short symbol stand for a name of any length. */
#define MAX_DEMANGLED_BYTES 32768
#define RUST_HASH_DIGITS 16

struct output {
	jmp_buf too_long;
	size_t length;
	char text[MAX_DEMANGLED_BYTES];
};

static void append(const char *text, size_t length, void *opaque)
{
	struct output *output = opaque;

	if (length >= sizeof(output->text) - output->length)
		longjmp(output->too_long, 1);
	memcpy(output->text + output->length, text, length);
	output->length += length;
}

static bool looks_mangled(const char *symbol)
{
	return symbol[0] == '_' &&
	       (symbol[1] == 'Z' || (symbol[1] == 'R' && isupper((unsigned char)symbol[2])));
}

/* Rust's older scheme is C++'s, ending in a hash. Returns what follows that, or NULL. */
static const char *after_rust_hash(const char *symbol)
{
	for (const char *at = symbol; (at = strstr(at, "17h")); at++) {
		if (strspn(at + 3, "0123456789abcdef") == RUST_HASH_DIGITS &&
		    at[3 + RUST_HASH_DIGITS] == 'E')
			return at + 4 + RUST_HASH_DIGITS;
	}
	return NULL;
}

static bool demangle_into(const char *symbol, struct output *output)
{
	if (setjmp(output->too_long))
		return false;
	output->length = 0;
	if ((symbol[1] == 'R' || after_rust_hash(symbol)) &&
	    rust_demangle_callback(symbol, 0, append, output))
		return true;
	output->length = 0;
	return cplus_demangle_v3_callback(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP, append,
					  output);
}

/*
 * In Rust's newer scheme, G and a number declare that many lifetimes, and libiberty counts up to
 * the number even where it prints nothing. The same letters may just be part of a name or a hash.
 * They are if the symbol still parses with a Z, which means nothing, in place of the G.
 */
static bool declares_absurd_lifetimes(const char *symbol, struct output *output)
{
	char *probe = NULL;

	for (const char *at = symbol; symbol[1] == 'R' && (at = strchr(at + 1, 'G'));) {
		if (!strchr("FD", at[-1]) || strcspn(at + 1, "_") < 3)
			continue;
		probe = probe ? probe : alloc_string(symbol);
		probe[at - symbol] = 'Z';
	}

	bool is_absurd = probe && !demangle_into(probe, output);
	free(probe);
	return is_absurd;
}

char *name_demangle(const char *symbol)
{
	struct output output;

	if (!looks_mangled(symbol) || declares_absurd_lifetimes(symbol, &output) ||
	    !demangle_into(symbol, &output) || !output.length)
		return NULL;
	output.text[output.length] = '\0';
	return alloc_string(output.text);
}

static bool starts_with_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	return strncmp(text, word, length) == 0 && (text[length] == '.' || !text[length]);
}

static bool has_word(const char *suffix, const char *word)
{
	for (const char *dot = suffix; (dot = strchr(dot, '.')); dot++) {
		if (starts_with_word(dot + 1, word))
			return true;
	}
	return false;
}

/* Other languages put dots in their names, so in an unmangled one only known words count. */
static bool is_compiler_word(const char *text)
{
	static const char *const words[] = {
		"isra",    "constprop", "part",    "cold",  "clone",   "lto_priv",  "localalias",
		"llvm",    "__uniq",    "__part",  "ifunc", "default", "resolver",  "specialized",
		"argelim", "argprom",   "retelim", "mmx",   "popcnt",  "aes",       "pclmul",
		"xop",     "f16c",      "lzcnt",   "gfni",  "cfi",     "simdclone",
	};
	/* What target_clones names its clones after. */
	static const char *const families[] = { "arch_", "sse", "ssse", "avx", "fma", "bmi", "_M" };

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (starts_with_word(text, words[i]))
			return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		if (strncmp(text, families[i], strlen(families[i])) == 0)
			return true;
	}
	return isdigit((unsigned char)*text);
}

static const char *find_suffix(const struct name *name)
{
	const char *symbol = name->symbol, *dot = strchr(symbol + 1, '.');

	if (name->is_go) {
		dot = strrchr(symbol + 1, '.');
		return dot && strcmp(dot, ".abi0") == 0 ? dot : NULL;
	}
	if (dot && name->is_mangled) {
		const char *end = after_rust_hash(symbol);

		return end ? strchr(end, '.') : dot;
	}
	while (dot && !is_compiler_word(dot + 1))
		dot = strchr(dot + 1, '.');
	return dot;
}

static bool only_renames(const char *suffix)
{
	for (const char *dot = suffix; (dot = strchr(dot, '.')); dot++) {
		const char *word = dot + 1;

		if (!isdigit((unsigned char)*word) && !starts_with_word(word, "llvm") &&
		    !starts_with_word(word, "lto_priv") && !starts_with_word(word, "localalias") &&
		    !starts_with_word(word, "__uniq") && !starts_with_word(word, "ifunc"))
			return false;
	}
	return true;
}

static enum name_kind kind_of_suffix(const char *suffix)
{
	if (only_renames(suffix))
		return NAME_WHOLE;
	/* LLVM's __part is a section of basic blocks, which is entered as a cold piece is. */
	if (has_word(suffix, "cold") || has_word(suffix, "__part"))
		return NAME_COLD;
	if (has_word(suffix, "part"))
		return NAME_PART;
	return has_word(suffix, "resolver") ? NAME_RESOLVER : NAME_CLONE;
}

static bool is_generated(const struct image *image, const struct go_function *function)
{
	const char *file = function ? go_source(image, function, &(int){ 0 }) : NULL;

	return file && strcmp(file, "<autogenerated>") == 0;
}

/* `.abi0` does not tell: for a function in assembly, the wrapper is the one without it. */
static bool is_go_wrapper(struct image *image, const struct go_function *function)
{
	if (!is_generated(image, function))
		return false;
	for (const struct symbol *twin = NULL; (twin = image_find(image, function->name, twin));) {
		if (!is_generated(image, go_function_at(image, twin->vaddr)))
			return true;
	}
	return false;
}

void name_parse(struct name *name, struct image *image, const struct symbol *symbol)
{
	const struct go_function *go = go_function_at(image, symbol->vaddr);

	*name = (struct name){ .symbol = symbol->name,
			       .base = alloc_string(symbol->name),
			       .is_go = go != NULL,
			       .is_mangled = !go && looks_mangled(symbol->name) };

	const char *suffix = find_suffix(name);
	name->suffix = suffix ? suffix : "";
	if (suffix)
		name->base[suffix - symbol->name] = '\0';
	if (go)
		name->kind = is_go_wrapper(image, go) ? NAME_WRAPPER : NAME_WHOLE;
	else
		name->kind = kind_of_suffix(name->suffix);
}

void name_free(struct name *name)
{
	free(name->base);
}

char *name_display(const struct name *name)
{
	char *demangled = name->is_mangled ? name_demangle(name->base) : NULL;

	if (!demangled)
		return alloc_string(name->kind == NAME_WHOLE ? name->base : name->symbol);
	if (name->kind == NAME_WHOLE)
		return demangled;

	char *text = alloc_printf("%s [clone %s]", demangled, name->suffix);
	free(demangled);
	return text;
}

char *name_in_source(const struct name *name)
{
	struct name whole = *name;

	whole.kind = NAME_WHOLE;
	return name_display(&whole);
}

bool name_is_better(const struct symbol *symbol, const struct symbol *other)
{
	bool is_elided = strstr(symbol->name, "[...]"),
	     other_is_elided = strstr(other->name, "[...]");
	size_t underscores = strspn(symbol->name, "_"),
	       other_underscores = strspn(other->name, "_");

	if (symbol->is_exported != other->is_exported)
		return symbol->is_exported;
	if (is_elided != other_is_elided)
		return other_is_elided;
	if (underscores != other_underscores)
		return underscores < other_underscores;
	/* As with `free` and `cfree`, the shorter name tends to be the one in use. */
	if (strlen(symbol->name) != strlen(other->name))
		return strlen(symbol->name) < strlen(other->name);
	return strcmp(symbol->name, other->name) < 0;
}

char *name_of_function(struct image *image, uint64_t vaddr)
{
	size_t count;
	const struct symbol *aliases = image_symbols_at(image, vaddr, &count), *best = aliases;
	struct name name;

	if (!aliases)
		return alloc_printf(
			"%s+0x%" PRIx64,
			image->info.soname ? image->info.soname : image_file_name(image), vaddr);
	for (size_t i = 1; i < count; i++) {
		if (name_is_better(&aliases[i], best))
			best = &aliases[i];
	}
	name_parse(&name, image, best);

	char *text = name_display(&name);
	name_free(&name);
	return text;
}

uint64_t name_owner_of_piece(struct image *image, uint64_t vaddr)
{
	const struct symbol *piece = image_symbols_at(image, vaddr, &(size_t){ 0 });
	const char *cold = piece ? strstr(piece->name, ".cold") : NULL;

	if (!cold || image->info.is_go)
		return vaddr;

	char *name = alloc_printf("%.*s", (int)(cold - piece->name), piece->name);
	const struct symbol *owner = image_find(image, name, NULL);
	bool is_only_one = owner && !image_find(image, name, owner);

	free(name);
	return is_only_one ? owner->vaddr : vaddr;
}
