#include "core/shorten.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/name_draft.h"
#include "core/shortened.h"
#include "core/text.h"

#define PROBE_MARK "usdt:"
/* Each difference that is shown splits a set of names that read alike. */
#define MOST_DIFFERENCES 4
/* How many of its family a name is held against, on each side of it. */
#define MOST_NEIGHBOURS 3

/* Takes over escaped text. */
static char *cut_middle(char *text, size_t columns)
{
	if (text_width(text) <= columns)
		return text;

	size_t room = columns - GAP_WIDTH;
	char *fitted = alloc_printf("%.*s" GAP "%s", (int)text_head(text, room / 2), text,
				    text_tail(text, room - room / 2));

	free(text);
	return fitted;
}

char *shorten_middle(const char *text, size_t columns)
{
	return cut_middle(text_escape(text), columns);
}

char *shorten_file(const char *name, size_t columns)
{
	char *text = text_escape(name);
	const char *suffix = strstr(text, ".so");
	size_t fitting = text_head(text, columns);

	if (suffix && text[fitting]) {
		const char *dot = memrchr(text, '.', fitting + 1);

		text[(dot && dot > suffix ? dot : suffix) - text] = '\0';
	}
	return cut_middle(text, columns);
}

/* Where the `+0x4c40` of a function without a name starts, or NULL. */
static const char *find_address(const char *name)
{
	const char *plus = strrchr(name, '+');

	return plus && strncmp(plus, "+0x", 3) == 0 &&
			       !plus[3 + strspn(plus + 3, "0123456789abcdef")]
		       ? plus
		       : NULL;
}

/* Takes over the name. A file's name that is cut at a dot still names the file. */
static char *shorten_nameless(char *name, const char *address, size_t room)
{
	const char *dot = memrchr(name + 1, '.', text_head(name, room));
	char *file =
		cut_middle(alloc_printf("%.*s", (int)((dot ? dot : address) - name), name), room);
	char *result = alloc_printf("%s%s", file, address);

	free(file);
	free(name);
	return result;
}

/* In a span's name, each `usdt:PROVIDER:`. */
static void drop_providers(char *name)
{
	size_t count = 0;

	for (char *probe = name, *colon; count++ < 2 && (probe = strstr(probe, PROBE_MARK)) &&
					 (colon = strchr(probe + strlen(PROBE_MARK), ':'));) {
		if (colon == probe + strlen(PROBE_MARK) || (probe > name && probe[-1] != ','))
			return;
		memmove(probe, colon + 1, strlen(colon + 1) + 1);
	}
}

char *shorten_brackets(const char *name, size_t columns)
{
	struct draft draft = draft_open(name, columns);

	draft_empty_brackets(&draft);
	return draft_close(&draft);
}

char *shorten_to_family(const char *name)
{
	char *family = shorten_brackets(name, 0), *end = family;

	for (const char *at = family; *at;) {
		if (strncmp(at, GAP, GAP_WIDTH) == 0)
			at += GAP_WIDTH;
		else
			*end++ = *at++;
	}
	*end = '\0';
	return family;
}

/* What does not depend on the other names of a list. */
static struct draft draft_of_name(const char *name, size_t columns)
{
	char *text = text_escape(name);
	const char *address = find_address(text);

	if (text_width(text) > columns) {
		if (address && columns >= strlen(address) + 2 * GAP_WIDTH)
			text = shorten_nameless(text, address, columns - strlen(address));
		else
			drop_providers(text);
	}

	struct draft draft = draft_open(text, columns);

	free(text);
	draft_fit(&draft);
	return draft;
}

char *shorten_name(const char *name, size_t columns)
{
	struct draft draft = draft_of_name(name, columns);

	return draft_close(&draft);
}

static int compare_drafts(const void *left_draft, const void *right_draft)
{
	const struct draft *left = *(struct draft *const *)left_draft;
	const struct draft *right = *(struct draft *const *)right_draft;

	return strcmp(left->shown, right->shown) ?: strcmp(left->text, right->text);
}

/* Where the first character that differs starts. */
static size_t first_difference(const char *left, const char *right)
{
	size_t at = 0;

	while (left[at] && left[at] == right[at])
		at++;
	while (at && (right[at] & 0xc0) == 0x80)
		at--;
	return at;
}

/* That, of two names that read alike; else -1. */
static ptrdiff_t find_difference(const struct draft *left, const struct draft *right)
{
	return strcmp(left->shown, right->shown) == 0
		       ? (ptrdiff_t)first_difference(left->text, right->text)
		       : -1;
}

/* Takes distinct names. Returns whether any read alike. */
static bool tell_apart(struct draft **drafts, size_t count)
{
	ptrdiff_t before = -1;
	bool found = false;

	qsort(drafts, count, sizeof(struct draft *), compare_drafts);
	/* Of sorted names, a neighbour shares the longest start with each. */
	for (size_t i = 0; i < count; i++) {
		ptrdiff_t after = i + 1 < count ? find_difference(drafts[i], drafts[i + 1]) : -1;

		if (MAX(before, after) >= 0)
			draft_show_difference(drafts[i], (size_t)MAX(before, after));
		found |= after >= 0;
		before = after;
	}
	return found;
}

struct member {
	char *family;
	struct draft *draft;
};

static int compare_members(const void *left_member, const void *right_member)
{
	const struct member *left = left_member, *right = right_member;

	return strcmp(left->family, right->family) ?: strcmp(left->draft->text, right->draft->text);
}

/* Takes distinct names, and keeps each from standing for others of its family too. */
static void exclude_relatives(struct draft *drafts, size_t count)
{
	struct member *members = alloc_zeroed(count, sizeof(*members));

	for (size_t i = 0; i < count; i++)
		members[i] = (struct member){ shorten_to_family(drafts[i].text), &drafts[i] };
	qsort(members, count, sizeof(*members), compare_members);
	for (size_t i = 0; i < count; i++) {
		struct draft *draft = members[i].draft;

		for (size_t j = i - MIN(i, MOST_NEIGHBOURS); j < count && j <= i + MOST_NEIGHBOURS;
		     j++) {
			const char *other = members[j].draft->text;

			if (j != i && strcmp(members[i].family, members[j].family) == 0 &&
			    shortened_covers(draft->shown, other))
				draft_exclude(draft, first_difference(draft->text, other), other);
		}
	}
	for (size_t i = 0; i < count; i++)
		free(members[i].family);
	free(members);
}

void shorten_names(char **names, size_t count, size_t columns)
{
	struct draft *drafts = alloc_zeroed(count, sizeof(*drafts));
	struct draft **order = alloc_zeroed(count, sizeof(struct draft *));
	size_t *places = alloc_zeroed(count, sizeof(*places));
	struct name_index distinct = { 0 };
	bool is_any_cut = false;

	for (size_t i = 0; i < count; i++) {
		places[i] = name_index_find(&distinct, names[i]);
		if (places[i] != LOOKUP_NONE)
			continue;
		places[i] = distinct.count;
		drafts[places[i]] = draft_of_name(names[i], columns);
		order[places[i]] = &drafts[places[i]];
		is_any_cut |= strcmp(drafts[places[i]].shown, drafts[places[i]].text) != 0;
		name_index_add(&distinct, names[i]);
	}
	for (size_t i = 0; i < MOST_DIFFERENCES && tell_apart(order, distinct.count);)
		i++;
	if (is_any_cut)
		exclude_relatives(drafts, distinct.count);
	for (size_t i = 0; i < count; i++) {
		free(names[i]);
		names[i] = alloc_string(drafts[places[i]].shown);
	}
	for (size_t i = 0; i < distinct.count; i++)
		free(draft_close(&drafts[i]));
	name_index_free(&distinct);
	free(places);
	free(order);
	free(drafts);
}

struct brief_name brief_name(const char *name)
{
	char *text = shorten_name(name, BRIEF_NAME_WIDTH);
	struct brief_name brief;

	snprintf(brief.text, sizeof(brief.text), "%s", text);
	free(text);
	return brief;
}
