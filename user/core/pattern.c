#include "core/pattern.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/shortened.h"
#include "core/str.h"

#define RUST_HASH_LENGTH 17
#define CLONE_MARK " [clone "

/* What the demanglers print for a code, so that it is not in the mangled name. */
static const char generated_words[] =
	"operator new delete co_await std allocator basic_string char_traits basic_istream "
	"basic_ostream basic_iostream anonymous namespace abi unnamed type lambda auto default arg "
	"const volatile restrict noexcept throw decltype nullptr sizeof alignof true false parm "
	"void bool wchar_t char8_t char16_t char32_t unsigned short int long float double half "
	"__int128 __float128 _Float16 _Float32x _Float64x _Float128 bfloat16_t decimal32 decimal64 "
	"decimal128 _Complex _Imaginary __vector static_cast dynamic_cast const_cast "
	"reinterpret_cast non-virtual covariant return thunk to TLS init wrapper function for "
	"transaction clone hidden alias global constructors destructors keyed initializer module "
	"closure shim dyn mut unsafe extern fn as str u8 u16 u32 u64 u128 usize i8 i16 i32 i64 "
	"i128 isize f32 f64";

static bool is_operator_at(const char *text, const char *start)
{
	return starts_with(text, "operator") && !spelling_is_word(text[strlen("operator")]) &&
	       (text == start || !spelling_is_word(text[-1]));
}

static bool is_anonymous_at(const char *text)
{
	return *text == '(' && starts_with(text + 1 + strspn(text + 1, " \t"), "anonymous");
}

/* The return type is all before the last space that is followed by the start of a name. */
const char *pattern_after_return_type(const char *text)
{
	const char *name = text, *at = text;

	/* Without these, two words are more likely two names. The rest are `virtual thunk to f`. */
	if (!strpbrk(text, "(<:"))
		return text;
	while (*at && !is_operator_at(at, text)) {
		if (starts_with(at, " to ") || starts_with(at, " for "))
			return text;
		if (*at == ' ' || *at == '\t') {
			const char *next = at + strspn(at, " \t*&");
			bool starts_name = spelling_is_word(*next) || is_anonymous_at(next);

			if (at > text && at[-1] != ':' && at[-1] != '~' && starts_name)
				name = next;
			at = next;
		} else if (*at == '(' && !is_anonymous_at(at) && !starts_with(name, "decltype")) {
			break;
		} else {
			at = strchr("<([{", *at) ? spelling_skip_group(at) : at + 1;
		}
	}
	return name;
}

static char *cut_clone_suffix(char *canonical)
{
	char *first = strstr(canonical, "[clone."), *suffix = NULL;

	for (const char *at = first; at; at = strstr(at + 1, "[clone.")) {
		const char *word = at + strlen("[clone");
		char *longer =
			alloc_printf("%s%.*s", suffix ? suffix : "", (int)strcspn(word, "]"), word);

		free(suffix);
		suffix = longer;
	}
	if (first)
		*first = '\0';
	return suffix;
}

static char *cut_rust_hash(char *canonical)
{
	size_t length = strlen(canonical);

	if (length <= RUST_HASH_LENGTH + 2)
		return NULL;

	char *hash = canonical + length - RUST_HASH_LENGTH;
	if (!starts_with(hash - 2, "::h") ||
	    strspn(hash + 1, "0123456789abcdef") != RUST_HASH_LENGTH - 1)
		return NULL;
	hash[-2] = '\0';
	return alloc_string(hash);
}

/* Whether the bracket at `at` is part of a name rather than a set of characters. */
static bool is_literal_bracket(const char *at, const char *start, int depth)
{
	size_t length = strcspn(at + 1, "]");

	if (depth > 0 || length == 0 || !at[1 + length] || starts_with(at, "[abi:"))
		return true;
	/* Go's type arguments: `main.Map[...]`, `main.Map[string]`, `main.Map[*]`. */
	return memchr(start, '.', at - start) && !isdigit((unsigned char)at[1]) &&
	       !strchr("!^", at[1]) && (at[1] == '*' || (length >= 3 && at[2] != '-'));
}

/* Whether the star at `at`, inside brackets, makes a pointer of a type. */
static bool is_pointer(const char *at, const char *start)
{
	const char *before = at, *after = at + strspn(at, "*&");

	while (before > start && before[-1] == '*')
		before--;
	if (before == start)
		return false;
	if (spelling_is_word(before[-1]) || strchr(">)]", before[-1]))
		return true;
	/* `void (*)(int)`, Rust's `*const T`, and Go's `(*T).Method`. */
	if (starts_with(after, ")(") || starts_with(after, ")[") || starts_with(after, "const") ||
	    starts_with(after, "mut"))
		return true;
	return spelling_is_word(at[1]) &&
	       (before[-1] == '[' || (before - start >= 2 && starts_with(before - 2, ".(")));
}

/* Escapes what only looks like a wildcard. NULL if no real one is left. */
static char *to_glob(const char *name)
{
	char *glob = alloc_zeroed(strlen(name) + 1, 2), *out = glob;
	bool has_wildcard = false, in_conversion = false;
	int depth = 0;

	for (const char *at = name; *at; at++) {
		if (*at == '[' && !is_literal_bracket(at, name, depth)) {
			size_t length = strcspn(at + 1, "]") + 1;

			out = mempcpy(out, at, length + 1);
			at += length;
			has_wildcard = true;
			continue;
		}
		in_conversion |= is_operator_at(at, name) && at[strlen("operator")] == ' ';
		if (*at == '\\' && at[1])
			*out++ = *at++;
		else if (*at == '[' ||
			 (*at == '*' && (depth > 0 || in_conversion) && is_pointer(at, name)))
			*out++ = '\\';
		else
			has_wildcard |= *at == '*' || *at == '?';
		depth += (strchr("<([", *at) != NULL) - (strchr(">)]", *at) != NULL);
		*out++ = *at;
	}
	if (has_wildcard)
		return glob;
	free(glob);
	return NULL;
}

static void drop_escapes(char *text)
{
	char *out = text;

	for (; *text; text++) {
		text += *text == '\\' && text[1];
		*out++ = *text;
	}
	*out = '\0';
}

/* The longest word outside brackets that a mangled name must spell out. */
static char *find_needle(const char *text)
{
	char *best = NULL;

	while (*text) {
		size_t length = 0;
		bool is_ascii = true;

		for (; spelling_is_word(text[length]); length++)
			is_ascii &= isascii(text[length]) != 0;
		if (!length) {
			text = strchr("<([{", *text) ? spelling_skip_group(text) : text + 1;
			continue;
		}

		char *word = alloc_printf("%.*s", (int)length, text);
		if (is_ascii && !isdigit((unsigned char)*word) && !strstr(generated_words, word) &&
		    (!best || length >= strlen(best))) {
			free(best);
			best = word;
		} else {
			free(word);
		}
		text += length;
	}
	return best;
}

void pattern_parse(struct pattern *pattern, const char *text)
{
	const char *name = pattern_after_return_type(text);
	char *canonical = spelling_canonical(starts_with(name, "::") ? name + 2 : name);

	pattern->canonical = canonical;
	pattern->suffix = cut_clone_suffix(canonical);
	pattern->hash = cut_rust_hash(canonical);
	pattern->glob = to_glob(canonical);
	if (!pattern->glob)
		drop_escapes(canonical);
	pattern->key = spelling_reduce(canonical, KEEP_NOTHING);
	pattern->needle = find_needle(pattern->key);
}

void pattern_free(struct pattern *pattern)
{
	free(pattern->canonical);
	free(pattern->key);
	free(pattern->glob);
	free(pattern->needle);
	free(pattern->hash);
	free(pattern->suffix);
}

static bool covers_reduced(const char *glob, const char *canonical, unsigned keep)
{
	char *reduced = spelling_reduce(canonical, keep);
	bool covers = fnmatch(glob, reduced, 0) == 0;

	free(reduced);
	return covers;
}

bool pattern_covers(const struct pattern *pattern, const char *canonical, const char *key)
{
	const char *glob = pattern->glob;

	if (fnmatch(glob, key, 0) == 0 ||
	    (strchr(canonical, '<') && covers_reduced(glob, canonical, KEEP_TEMPLATES)))
		return true;
	/* Arguments are searched only on request: `*Parser*` is not all that takes a Parser. */
	if (strchr(glob, '(') && (covers_reduced(glob, canonical, KEEP_ARGUMENTS) ||
				  covers_reduced(glob, canonical, KEEP_ARGUMENTS | KEEP_TEMPLATES)))
		return true;

	bool names_decoration = strchr(glob, SPELLING_ANONYMOUS) || strstr(glob, "[abi:") ||
				strstr(glob, "__cxx11") || strstr(glob, "__1::");
	if (!names_decoration)
		return false;

	char *with_arguments = alloc_printf("%s(*", glob);
	bool covers =
		fnmatch(glob, canonical, 0) == 0 || fnmatch(with_arguments, canonical, 0) == 0;

	free(with_arguments);
	return covers;
}

bool pattern_is_address(const char *text)
{
	return text[0] == '0' && (text[1] == 'x' || text[1] == 'X');
}

const char *pattern_find_separator(const char *text)
{
	const char *colon = NULL, *plus = strrchr(text, '+');

	for (const char *at = text; *at;) {
		size_t colons = strspn(at, ":");

		/* Go has `type:.eq.T` and `go:itab`. Three colons are a module's and `::f`'s. */
		bool is_gos =
			at[0] == ':' && (at[1] == '.' || (colon && strncmp(colon, ":go:", 4) == 0));
		bool is_half_cut = at - text >= 2 && starts_with(at - 2, "..");

		if (colons == 3 || (colons == 1 && !is_gos && !is_half_cut))
			colon = at;
		if (colons)
			at += colons;
		else
			at = strchr("<([{", *at) ? spelling_skip_group(at) : at + 1;
	}
	if (!colon && plus && pattern_is_address(plus + 1))
		return plus;
	return colon;
}

bool pattern_names_path(const char *module, const char *name)
{
	return strcmp(module, name) == 0 || fnmatch(module, name, 0) == 0;
}

/* `libc.so.6`, `libc-2.31.so`, `ld-linux-x86-64.so.2`, and the kernel's `a.out (deleted)`. */
static bool short_name_ends_at(const char *name, const char *at)
{
	if (*at == '-')
		return isdigit((unsigned char)at[1]) || strncmp(name, "ld-", 3) == 0;
	return *at == '.' || *at == '\0' || strcmp(at, " (deleted)") == 0;
}

bool pattern_names_file(const char *module, const char *file_name)
{
	char *name = alloc_string(file_name);
	bool found = false;

	for (size_t length = strlen(name); length > 0 && !found; length--) {
		name[length] = '\0';
		found = short_name_ends_at(file_name, file_name + length) &&
			(pattern_names_path(module, name) || shortened_covers(module, name));
	}
	free(name);
	return found;
}

static bool share_key(const char *typed, const char *name)
{
	struct pattern left, right;

	pattern_parse(&left, typed);
	pattern_parse(&right, name);

	bool is_same = strcmp(left.key, right.key) == 0;

	pattern_free(&left);
	pattern_free(&right);
	return is_same;
}

enum fit shortened_fit(const char *typed, const char *name)
{
	char *text = alloc_string(name), *clone = strstr(text, CLONE_MARK);

	if (clone && !strstr(typed, CLONE_MARK))
		*clone = '\0';

	bool covers = shortened_covers(typed, text);

	free(text);
	if (!covers)
		return FIT_NONE;
	return share_key(typed, name) ? FIT_EMPTIED : FIT_CUT;
}
