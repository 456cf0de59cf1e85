#include "core/spelling.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

#define SPACES " \t"
/* The most that canonical spelling lengthens a text: "string" becomes "basic_string<char>". */
#define GROWTH 3

static const char syntax[] = "<>()[]*";

struct text {
	char *start, *end;
};

bool spelling_is_word(char c)
{
	return isalnum((unsigned char)c) || c == '_' || c == '$' || (c & 0x80);
}

static size_t prefix_length(const char *text, const char *prefix)
{
	size_t length = strlen(prefix);

	return text[0] == prefix[0] && strncmp(text, prefix, length) == 0 ? length : 0;
}

/* The same, with any white space before each character. */
static size_t loose_prefix_length(const char *text, const char *prefix)
{
	const char *at = text;

	for (; *prefix; prefix++, at++) {
		while (*at == ' ' || *at == '\t')
			at++;
		if (*at != *prefix)
			return 0;
	}
	return at - text;
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (spelling_is_word(text[length]))
		length++;
	return length;
}

static bool is_word(const char *text, const char *word)
{
	return prefix_length(text, word) && !spelling_is_word(text[strlen(word)]);
}

const char *spelling_skip_group(const char *text)
{
	const char *pair = *text == '<' ? "<>" : *text == '(' ? "()" : *text == '[' ? "[]" : "{}";
	size_t depth = 0, parentheses = 0;

	for (; *text; text++) {
		/* In parentheses, < and > may be comparisons. */
		if (*pair == '<' && *text == '(')
			parentheses++;
		else if (parentheses)
			parentheses -= *text == ')';
		else if (*text == pair[0])
			depth++;
		else if (*text == pair[1] && --depth == 0)
			return text + 1;
	}
	return text;
}

static void put(struct text *out, const char *text, size_t length)
{
	out->end = mempcpy(out->end, text, length);
}

static void put_encoded(struct text *out, const char *text)
{
	for (; *text; text++) {
		const char *special = strchr(syntax, *text);

		*out->end++ = (char)(special ? 1 + (special - syntax) : *text);
	}
}

static bool ends_with(const struct text *out, const char *suffix)
{
	size_t length = strlen(suffix);

	return (size_t)(out->end - out->start) >= length &&
	       memcmp(out->end - length, suffix, length) == 0;
}

static const char *put_operator(struct text *out, const char *text)
{
	static const char *const operators[] = { "->*", "<=>", "<<=", ">>=", "()", "[]", "->", "<<",
						 ">>",  "<=",  ">=",  "*=",  "<",  ">",  "*" };

	text += strspn(text, SPACES);
	for (size_t i = 0; i < ARRAY_SIZE(operators); i++) {
		const char *symbol = operators[i];
		/* A space is all that tells `operator< <T>` from `operator<<`. */
		size_t length = *symbol == '(' || *symbol == '[' ? loose_prefix_length(text, symbol)
								 : prefix_length(text, symbol);

		if (length) {
			put_encoded(out, symbol);
			return text + length;
		}
	}
	return text;
}

static const char *put_word(struct text *out, const char *text)
{
	size_t length = word_length(text);

	if (out->end > out->start && spelling_is_word(out->end[-1]))
		put(out, " ", 1);
	if (is_word(text, "string") && ends_with(out, "std::"))
		put(out, "basic_string<char>", strlen("basic_string<char>"));
	else
		put(out, text, length);
	return is_word(text, "operator") ? put_operator(out, text + length) : text + length;
}

/* Rust's newer scheme may show a crate as `core[5e3f1d0c9a7b2468]`. */
static size_t crate_hash_length(const char *text)
{
	size_t digits = text[0] == '[' ? strspn(text + 1, "0123456789abcdef") : 0;

	return digits >= 8 && text[1 + digits] == ']' ? digits + 2 : 0;
}

static const char *put_punctuation(struct text *out, const char *text)
{
	size_t length;

	if ((length = loose_prefix_length(text, "(anonymousnamespace)::")) ||
	    (length = loose_prefix_length(text, "{anonymous}::"))) {
		*out->end++ = SPELLING_ANONYMOUS;
	} else if ((length = loose_prefix_length(text, "(void)"))) {
		put(out, "()", 2);
	} else if ((length = loose_prefix_length(text, "::<"))) {
		put(out, "<", 1);
	} else if ((length = prefix_length(text, "->"))) {
		put_encoded(out, "->");
	} else if (!(length = crate_hash_length(text))) {
		length = 1;
		put(out, text, 1);
	}
	return text + length;
}

static size_t default_argument_length(const char *text)
{
	static const char *const defaults[] = { "allocator<", "char_traits<",    "less<",
						"hash<",      "default_delete<", "equal_to<" };
	const char *name = text + prefix_length(text, ",std::");

	if (name == text)
		return 0;
	name += prefix_length(name, "__1::");
	for (size_t i = 0; i < ARRAY_SIZE(defaults); i++) {
		if (!prefix_length(name, defaults[i]))
			continue;

		const char *end = spelling_skip_group(strchr(name, '<'));
		return *end == '>' || *end == ',' ? (size_t)(end - text) : 0;
	}
	return 0;
}

static void drop_default_arguments(char *text)
{
	unsigned long in_template = 0; /* a stack of bits, one for each open bracket */
	char *out = text;

	while (*text) {
		size_t length = in_template & 1 ? default_argument_length(text) : 0;

		if (*text == '<' || *text == '(')
			in_template = in_template << 1 | (*text == '<');
		else if (*text == '>' || *text == ')')
			in_template >>= 1;
		if (length)
			text += length;
		else
			*out++ = *text++;
	}
	*out = '\0';
}

/* People write `const char *`; the demangler writes `char const*`. The text has room to grow. */
static void move_const_after_type(char *text)
{
	const size_t length = strlen("const");

	for (char *at = text; (at = strstr(at, "const")); at++) {
		if (at == text || !strchr("(<,", at[-1]) ||
		    (at[length] != ' ' && at[length] != SPELLING_ANONYMOUS))
			continue;

		const char *type = at + length + (at[length] == ' '), *end = type;
		while (*end && !strchr("*&,)>([", *end))
			end = *end == '<' ? spelling_skip_group(end) : end + 1;

		char *moved = alloc_printf("%.*s%sconst%s", (int)(end - type), type,
					   spelling_is_word(end[-1]) ? " " : "", end);
		memcpy(at, moved, strlen(moved) + 1);
		free(moved);
	}
}

char *spelling_canonical(const char *text)
{
	char *result = alloc_zeroed(strlen(text) + 1, GROWTH);
	struct text out = { result, result };

	while (*text) {
		if (*text == ' ' || *text == '\t')
			text++;
		else if (spelling_is_word(*text))
			text = put_word(&out, text);
		else
			text = put_punctuation(&out, text);
	}
	drop_default_arguments(result);
	move_const_after_type(result);
	return result;
}

/* Rust's `<Type as Trait>::method` and `<Type>::method` as `Type::method`. */
static char *without_trait(const char *text)
{
	const char *rest = *text == '<' ? spelling_skip_group(text) : text, *end = text + 1;

	if (rest == text || *rest != ':')
		return alloc_string(text);
	while (end < rest - 1 && !(is_word(end, "as") && strchr(" >)]", end[-1])))
		end = strchr("<([", *end) ? spelling_skip_group(end) : end + 1;
	if (end >= rest)
		end = rest - 1;
	end -= end[-1] == ' ';
	return alloc_printf("%.*s%s", (int)(end - text - 1), text + 1, rest);
}

/* The length of a part that only the compiler cares about, or 0. */
static size_t decoration_length(const char *text, const char *start)
{
	if (*text == SPELLING_ANONYMOUS)
		return 1;
	if (prefix_length(text, "[abi:"))
		return spelling_skip_group(text) - text;
	if (*text != '_' || text == start || text[-1] != ':')
		return 0;
	return prefix_length(text, "__cxx11::") + prefix_length(text, "__1::");
}

static const char *skip_qualifiers(const char *text)
{
	for (;;) {
		if (*text == '&' || *text == ' ')
			text++;
		else if (is_word(text, "const") || is_word(text, "volatile"))
			text += word_length(text);
		else
			return text;
	}
}

char *spelling_reduce(const char *canonical, unsigned keep)
{
	char *source = keep ? alloc_string(canonical) : without_trait(canonical);
	char *result = alloc_string(source), *out = result;
	int depth = 0;

	for (const char *text = source; *text;) {
		size_t length = decoration_length(text, source);

		if (length) {
			text += length;
		} else if (*text == '<' && !(keep & KEEP_TEMPLATES)) {
			text = spelling_skip_group(text);
		} else if (*text == '(' && depth == 0 && !(keep & KEEP_ARGUMENTS)) {
			text = skip_qualifiers(spelling_skip_group(text));
		} else {
			depth += (*text == '<') - (*text == '>');
			*out++ = *text++;
		}
	}
	*out = '\0';
	free(source);
	return result;
}

static enum fit walk_together(const char *typed, const char *name)
{
	const char *start = name;
	int depth = 0;

	while (*name) {
		size_t length = decoration_length(name, start);

		if (length && strncmp(typed, name, length) != 0) {
			name += length;
		} else if (*typed == *name) {
			depth += (*name == '<' || *name == '(') - (*name == '>' || *name == ')');
			typed++;
			name++;
		} else if (*name == '<') {
			name = spelling_skip_group(name);
		} else if (*name == '(' && depth == 0) {
			name = skip_qualifiers(spelling_skip_group(name));
		} else {
			bool after_arguments = name > start && name[-1] == ')';

			return !*typed && after_arguments && !*skip_qualifiers(name)
				       ? FIT_WITHOUT_QUALIFIERS
				       : FIT_NONE;
		}
	}
	return *typed ? FIT_NONE : FIT_FULL;
}

enum fit spelling_fit(const char *typed_canonical, const char *canonical)
{
	if (*canonical != '<' || *typed_canonical == '<')
		return walk_together(typed_canonical, canonical);

	char *method = without_trait(canonical);
	enum fit fit = walk_together(typed_canonical, method);

	free(method);
	return fit;
}
