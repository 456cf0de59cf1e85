#include "core/name_parts.h"

#include <ctype.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/spelling.h"
#include "core/str.h"
#include "core/suffix.h"

static const char opening[] = "<([{", closing[] = ">)]}";

size_t name_unpaired_length(const char *name, const char *at)
{
	static const char *const symbols[] = { "<=>", "<<=", ">>=", "->*", "()", "[]", "->",
					       "<<",  ">>",  "<=",  ">=",  "<",  ">" };
	const size_t length = strlen("operator");

	if (at[0] == '-' && at[1] == '>')
		return 2;
	if (*at != 'o' || !starts_with(at, "operator") || spelling_is_word(at[length]) ||
	    (at > name && spelling_is_word(at[-1])))
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		if (starts_with(at + length, symbols[i]))
			return length + strlen(symbols[i]);
	}
	return length + strspn(at + length, "=+-*/%^&|~!,");
}

const char *name_closing_bracket(const char *name, const char *at)
{
	char open = *at, close = closing[strchr(opening, open) - opening];

	for (size_t depth = 0; *at;) {
		size_t skip = name_unpaired_length(name, at);

		if (!skip && *at == open)
			depth++;
		else if (!skip && *at == close && --depth == 0)
			return at;
		at += skip ? skip : 1;
	}
	return NULL;
}

/* Perf maps give a script's function with its file: `py::f:/a/b.py`, `JS:*f /a/b.js:3:5`. */
static const char *find_script(const char *name)
{
	if (starts_with(name, "py::"))
		return strchr(name + strlen("py::"), ':');

	const char *colon = name + strcspn(name, ": <(");

	return colon[0] == ':' && colon[1] != ':' ? strchr(colon, ' ') : NULL;
}

struct splitter {
	const char *name, *end;
	const char *last_parenthesis, *last_slash; /* or else the name */
	struct stretch *words;                     /* each scope, and then the method */
	size_t count;
};

/* Of what ends a scope, a Go package's folder, or a return type. */
static size_t separator_length(const struct splitter *splitter, const char *at)
{
	if (at == splitter->name || at + 1 == splitter->end)
		return 0;
	/* Rust's `f::<T>` is one word, but `num::<impl Debug for u8>` is two. */
	if (starts_with(at, "::"))
		return at[2] && (at[2] != '<' || starts_with(at, "::<impl ")) ? 2 : 0;
	if (*at == '.')
		return at > splitter->last_slash && at[-1] != '.' && at[1] != '.';
	if (*at == ' ')
		return at < splitter->last_parenthesis && !strchr("(<[", at[1]) &&
		       !starts_with_any(at, STRINGS(" const::", " const "));
	return *at == '/';
}

static void split(struct splitter *splitter)
{
	const char *name = splitter->name;
	struct stretch *word = ARRAY_APPEND(splitter->words, splitter->count);
	bool has_ended = false;

	for (const char *at = name; at < splitter->end;) {
		size_t length = separator_length(splitter, at);

		if (length) {
			splitter->count = *at == ' ' ? 0 : splitter->count;
			at += length;
			word = ARRAY_APPEND(splitter->words, splitter->count);
			word->start = word->end = (size_t)(at - name);
			has_ended = false;
			continue;
		}
		length = name_unpaired_length(name, at);
		if (length && starts_with(at, "operator ")) {
			length = strcspn(at, "<([");
		} else if (!length && strchr(opening, *at)) {
			const char *close = name_closing_bracket(name, at);

			has_ended |= at > name + word->start && at[-1] != ' ';
			length = close ? (size_t)(close + 1 - at) : (size_t)(splitter->end - at);
		}
		has_ended |= starts_with_any(at, STRINGS("::<", " <"));
		at += length ? length : 1;
		word->end = has_ended ? word->end : (size_t)(at - name);
	}
}

/* A lambda or a closure, as GCC, Clang, rustc and Go call them. */
static bool is_closure(const char *word)
{
	return starts_with_any(word, STRINGS("{", "$_", "'lambda")) ||
	       (starts_with(word, "func") && isdigit((unsigned char)word[strlen("func")]));
}

/* Whether a word says less than the one before it, which is then the method. */
static bool is_detail(const struct splitter *splitter, size_t index, const char *suffix)
{
	const char *word = splitter->name + splitter->words[index].start;

	return is_closure(word) || (suffix && word > suffix) ||
	       (starts_with_any(word, STRINGS("operator()", "_FUN(", "__invoke(")) &&
		is_closure(splitter->name + splitter->words[index - 1].start));
}

void name_parts_find(const char *name, struct name_parts *parts)
{
	const char *clone = strstr(name, " [clone ") ?: name + strlen(name);
	const char *script = find_script(name), *end = script ?: clone;
	struct splitter splitter = {
		.name = name,
		.end = end,
		.last_parenthesis = memrchr(name, '(', (size_t)(end - name)) ?: name,
		.last_slash = memrchr(name, '/', (size_t)(end - name)) ?: name,
	};
	const char *suffix = suffix_find(splitter.last_slash);

	split(&splitter);
	*parts = (struct name_parts){ .clone = (size_t)(clone - name) };

	size_t method = splitter.count - 1;

	while (method && is_detail(&splitter, method, suffix))
		parts->detail = splitter.words[method--];
	parts->method = splitter.words[method];
	while (method && parts->scope_count < MOST_SCOPES)
		parts->scopes[parts->scope_count++] = splitter.words[--method].start;
	if (script)
		parts->detail = (struct stretch){ (size_t)(basename(script) - name), strlen(name) };
	free(splitter.words);
}
