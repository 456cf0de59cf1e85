#include "core/name_draft.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/name_parts.h"
#include "core/shortened.h"
#include "core/spelling.h"
#include "core/str.h"
#include "core/text.h"

/* Less of a class's name is not worth its room. */
#define LEAST_CLASS_WIDTH 6

enum fate {
	KEPT,
	DROPPED,
	PINNED, /* it tells the name from another, and is never dropped */
};

struct draft draft_open(const char *name, size_t columns)
{
	struct draft draft = { .text = text_escape(name), .columns = columns };

	draft.length = strlen(draft.text);
	draft.fates = alloc_zeroed(draft.length + 1, 1);
	draft.shown = alloc_zeroed(draft.length + 1, 1);
	return draft;
}

char *draft_close(struct draft *draft)
{
	free(draft->text);
	free(draft->fates);
	return draft->shown;
}

static void drop(struct draft *draft, size_t start, size_t end)
{
	for (size_t i = start; i < end; i++)
		draft->fates[i] = draft->fates[i] == PINNED ? PINNED : DROPPED;
}

/* Shows what is left of those two stretches, and says whether that fits. */
static bool try_stretches(struct draft *draft, struct stretch first, struct stretch second)
{
	char *out = draft->shown;

	for (size_t i = 0, skipped = 0; i <= draft->length; i++) {
		bool is_within = (i >= first.start && i < first.end) ||
				 (i >= second.start && i < second.end);

		if (i < draft->length && draft->fates[i] != PINNED &&
		    (draft->fates[i] == DROPPED || !is_within)) {
			skipped++;
			continue;
		}
		out = skipped > GAP_WIDTH ? stpcpy(out, GAP)
					  : mempcpy(out, draft->text + i - skipped, skipped);
		*out++ = draft->text[i];
		skipped = 0;
	}
	return !draft->shown[text_head(draft->shown, draft->columns)];
}

static bool try_from(struct draft *draft, size_t start)
{
	return try_stretches(draft, (struct stretch){ start, draft->length },
			     (struct stretch){ 0 });
}

/* Brackets that follow no name are one: Rust's <T as Trait>::f, Go's main.(*T).f. */
static bool follows_name(const char *text, const char *at)
{
	if (at - text >= 2 && at[-1] == ':')
		return *at == '<' && !starts_with(at, "<impl ");
	/* A space keeps template arguments off an operator: operator<< <char>. */
	if (at - text >= 2 && at[-1] == ' ')
		return *at == '<' && at[-2] == '<';
	return at > text && !strchr(".,(<&*", at[-1]);
}

static void empty_brackets(struct draft *draft, char bracket)
{
	const char *text = draft->text, *operator_end = NULL;

	for (const char *at = text; *at;) {
		size_t length = name_unpaired_length(text, at);

		if (length) {
			operator_end = at += length;
		} else if (*at == bracket && (at == operator_end || follows_name(text, at))) {
			const char *close = name_closing_bracket(text, at);

			if (!close)
				return;
			drop(draft, (size_t)(at + 1 - text), (size_t)(close - text));
			at = close;
		} else {
			at++;
		}
	}
}

bool draft_empty_brackets(struct draft *draft)
{
	for (const char *bracket = "<[("; !try_from(draft, 0); bracket++) {
		if (!*bracket)
			return false;
		empty_brackets(draft, *bracket);
	}
	return true;
}

/* Rust's `<a::Type as b::Trait>` becomes `<..Type as ..Trait>`. */
static void drop_paths(struct draft *draft, struct stretch impl)
{
	for (size_t i = impl.start, word = i; i < impl.end; i++) {
		if (starts_with(draft->text + i, "::") && word < i)
			drop(draft, word, i + strlen("::"));
		if (!spelling_is_word(draft->text[i]))
			word = i + 1;
	}
}

/* And then `<..Type..>`. */
static void drop_trait(struct draft *draft, struct stretch impl)
{
	size_t i = impl.start + 1;

	while (i < impl.end && !starts_with(draft->text + i, " as ") &&
	       !(draft->text[i] == '<' && spelling_is_word(draft->text[i - 1])))
		i++;
	drop(draft, i, impl.end);
}

/* From `start` on: with all that follows the method, or else with only the telling part. */
static bool try_endings(struct draft *draft, const struct name_parts *parts, size_t start)
{
	return try_from(draft, start) ||
	       try_stretches(draft, (struct stretch){ start, parts->method.end }, parts->detail);
}

static bool try_with_start_of_class(struct draft *draft, const struct name_parts *parts)
{
	size_t start = parts->scopes[0];
	size_t rest = parts->method.start - MIN(parts->method.start, strlen("::"));

	while (start < rest && (draft->text[start] == '<' || draft->fates[start] == DROPPED))
		start++;
	if (!isascii(draft->text[rest]) || !try_from(draft, rest))
		return false;

	size_t spare = draft->columns - text_width(draft->shown);

	if (spare < LEAST_CLASS_WIDTH + GAP_WIDTH)
		return false;

	size_t end = start + text_head(draft->text + start, spare - GAP_WIDTH);

	return try_stretches(draft, (struct stretch){ start, end },
			     (struct stretch){ rest, draft->length });
}

static bool try_with_class(struct draft *draft, const struct name_parts *parts)
{
	size_t start = parts->scopes[0];
	const char *close = draft->text[start] == '<'
				    ? name_closing_bracket(draft->text, draft->text + start)
				    : NULL;
	struct stretch impl = { start, close ? (size_t)(close - draft->text) : start };

	drop_paths(draft, impl);
	for (size_t i = parts->scope_count; i-- > 0;) {
		if (try_from(draft, parts->scopes[i]))
			return true;
	}
	drop_trait(draft, impl);
	return try_endings(draft, parts, start) || try_with_start_of_class(draft, parts);
}

/* A gap within the method or after it makes one before it needless, unless a word stands there. */
static enum outcome show_method_alone(struct draft *draft, struct stretch method)
{
	char *word =
		alloc_printf("%.*s", (int)(method.end - method.start), draft->text + method.start);
	size_t whole = text_width(word), room = MIN(whole, draft->columns), width;
	bool has_word_before = memchr(draft->fates, PINNED, method.start);

	for (;; room -= MIN(room, width - draft->columns)) {
		size_t head = text_head(word, room / 2);
		size_t tail = strlen(text_tail(word, room - room / 2));

		try_stretches(draft, (struct stretch){ method.start, method.start + head },
			      (struct stretch){ method.end - tail, method.end });
		if (!has_word_before && starts_with(draft->shown, GAP) &&
		    strstr(draft->shown + GAP_WIDTH, GAP))
			memmove(draft->shown, draft->shown + GAP_WIDTH,
				strlen(draft->shown + GAP_WIDTH) + 1);
		width = text_width(draft->shown);
		if (width <= draft->columns || !room)
			break;
	}
	free(word);
	return width > draft->columns ? TOO_WIDE : room < whole ? METHOD_CUT : METHOD_WHOLE;
}

void draft_fit(struct draft *draft)
{
	struct name_parts parts;

	draft->outcome = METHOD_WHOLE;
	if (draft_empty_brackets(draft))
		return;
	name_parts_find(draft->text, &parts);

	struct draft cut = *draft;

	/* --func finds a clone by its function's name, so that needs no gap. */
	cut.length = draft->fates[parts.clone] == PINNED ? draft->length : parts.clone;
	cut.text = alloc_printf("%.*s", (int)cut.length, draft->text);
	if (!try_from(&cut, 0) && !(parts.scope_count && try_with_class(&cut, &parts)) &&
	    !try_endings(&cut, &parts, parts.method.start))
		draft->outcome = show_method_alone(&cut, parts.method);
	free(cut.text);
}

static void pin(struct draft *draft, size_t start, size_t end)
{
	memset(draft->fates + start, PINNED, end - start);
}

static size_t most_pinned(const struct draft *draft)
{
	return MAX(draft->columns / 5, 2);
}

/* The word at `at`, or both words if `at` is between two. Of a long one, also the start. */
static void pin_words(struct draft *draft, size_t at)
{
	const char *text = draft->text, *clone = strstr(text, " [clone ");
	size_t start = at, most = most_pinned(draft);
	size_t end = at + strspn(text + at, " ,*&:");

	if (clone && text + at >= clone) {
		pin(draft, (size_t)(clone - text), draft->length);
		return;
	}
	while (start && spelling_is_word(text[start - 1]))
		start--;
	while (spelling_is_word(text[end]))
		end++;
	pin(draft, start, MIN(at, start + text_head(text + start, most)));
	pin(draft, at, MIN(MAX(end, at + 1), at + text_head(text + at, most)));
}

/* With `other`, only if it then no longer stands for that name. */
static void refit_with_word(struct draft *draft, size_t at, const char *other)
{
	struct draft next = draft_open(draft->text, draft->columns);

	for (size_t i = 0; i < draft->length; i++)
		next.fates[i] = draft->fates[i] == PINNED ? PINNED : KEPT;
	/* What is pinned there did not tell it apart, so what follows must. */
	while (next.fates[at] == PINNED)
		at++;
	pin_words(&next, at);
	draft_fit(&next);
	if (next.outcome >= draft->outcome && !(other && shortened_covers(next.shown, other))) {
		free(draft_close(draft));
		*draft = next;
	} else {
		free(draft_close(&next));
	}
}

void draft_show_difference(struct draft *draft, size_t at)
{
	refit_with_word(draft, at, NULL);
}

void draft_exclude(struct draft *draft, size_t at, const char *other)
{
	size_t start = at, end = at;

	for (;; start = end += strlen("::")) {
		while (spelling_is_word(draft->text[end]))
			end++;
		if (!starts_with(draft->text + end, "::"))
			break;
	}

	bool is_telling = end - start <= most_pinned(draft) &&
			  !memmem(other, strlen(other), draft->text + start, end - start);

	refit_with_word(draft, is_telling ? start : at, other);
}
