#include "core/suffix.h"

#include <ctype.h>

#include "core/alloc.h"
#include "core/str.h"

bool suffix_starts_with(const char *text, const char *word)
{
	size_t length = strlen(word);

	return strncmp(text, word, length) == 0 && (text[length] == '.' || !text[length]);
}

bool suffix_has(const char *suffix, const char *word)
{
	for (const char *dot = suffix; (dot = strchr(dot, '.')); dot++) {
		if (suffix_starts_with(dot + 1, word))
			return true;
	}
	return false;
}

bool suffix_is_of_coroutine(const char *suffix)
{
	return suffix_has(suffix, "actor") || suffix_has(suffix, "resume") ||
	       suffix_has(suffix, "destroy") || suffix_has(suffix, "cleanup");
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

	for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
		if (suffix_starts_with(text, words[i]))
			return true;
	}
	/* target_clones names its clones after these. */
	return starts_with_any(text, STRINGS("arch_", "sse", "ssse", "avx", "fma", "bmi", "_M")) ||
	       isdigit((unsigned char)*text);
}

const char *suffix_find(const char *symbol)
{
	const char *dot = *symbol ? strchr(symbol + 1, '.') : NULL;

	while (dot && !is_compiler_word(dot + 1))
		dot = strchr(dot + 1, '.');
	return dot;
}
