#include "core/suggestion.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/phrase.h"
#include "core/shorten.h"

#define MAX_COMPARED_BYTES 256
#define FAR UINT_MAX

/* Lower is nearer. A score is one of these, plus SCORE_EDIT for each slip of the keys. */
enum {
	SCORE_OTHER_ARGUMENTS = 0,
	SCORE_OTHER_CASE = 1,
	SCORE_NO_SCOPE = 2,
	SCORE_EDIT = 4,
	SCORE_WRONG_SCOPE = 10,
	SCORE_INSIDE = 11,
};

static bool same_letter(char a, char b)
{
	return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, changes and swaps, whatever the case. FAR if too many for a slip. */
static unsigned count_edits(const char *typed, const char *name)
{
	size_t height = strlen(typed), width = strlen(name);
	unsigned limit = height < 3 ? 0 : height < 6 ? 1 : height < 12 ? 2 : 3;
	unsigned rows[3][MAX_COMPARED_BYTES + 1];

	if (width > MAX_COMPARED_BYTES || width > height + limit || height > width + limit)
		return FAR;
	for (size_t x = 0; x <= width; x++)
		rows[0][x] = x;
	for (size_t y = 1; y <= height; y++) {
		unsigned *row = rows[y % 3], *above = rows[(y - 1) % 3], best = y;

		row[0] = y;
		for (size_t x = 1; x <= width; x++) {
			unsigned changed = above[x - 1] + !same_letter(typed[y - 1], name[x - 1]);

			row[x] = MIN(MIN(row[x - 1], above[x]) + 1, changed);
			if (x > 1 && y > 1 && same_letter(typed[y - 1], name[x - 2]) &&
			    same_letter(typed[y - 2], name[x - 1]))
				row[x] = MIN(row[x], rows[(y - 2) % 3][x - 2] + 1);
			best = MIN(best, row[x]);
		}
		if (best > limit)
			return FAR;
	}
	return rows[height % 3][width] <= limit ? rows[height % 3][width] : FAR;
}

static const char *unqualified(const char *name)
{
	const char *at = name + strlen(name);

	while (at > name && at[-1] != ':' && at[-1] != '.')
		at--;
	return at;
}

static unsigned score_name(const char *typed, const char *key)
{
	if (strcmp(typed, key) == 0)
		return SCORE_OTHER_ARGUMENTS;

	unsigned edits = count_edits(typed, key);
	if (edits != FAR)
		return SCORE_OTHER_CASE + SCORE_EDIT * edits;
	if (unqualified(typed) != typed || unqualified(key) != key)
		edits = count_edits(unqualified(typed), unqualified(key));
	if (edits != FAR)
		return (unqualified(typed) == typed ? SCORE_NO_SCOPE : SCORE_WRONG_SCOPE) +
		       SCORE_EDIT * edits;
	return strlen(typed) >= 4 && strcasestr(key, typed) ? SCORE_INSIDE : FAR;
}

static unsigned score_glob(const char *glob, const char *needle, const char *key)
{
	char start[MAX_COMPARED_BYTES];

	if (fnmatch(glob, key, FNM_CASEFOLD) == 0)
		return SCORE_OTHER_CASE;
	if (fnmatch(glob, unqualified(key), FNM_CASEFOLD) == 0)
		return SCORE_NO_SCOPE;
	if (!needle || strlen(needle) < 4 || strlen(needle) >= sizeof(start))
		return FAR;
	if (strcasestr(key, needle))
		return SCORE_INSIDE;

	/* A slip in the fixed part, as in `sqlit3_*`. */
	unsigned edits = FAR;
	for (size_t length = strlen(needle) - 1; length <= strlen(needle) + 1; length++) {
		size_t used = strnlen(key, length < sizeof(start) ? length : sizeof(start) - 1);

		memcpy(start, key, used);
		start[used] = '\0';
		unsigned here = count_edits(needle, start);
		edits = MIN(edits, here);
	}
	return edits == FAR ? FAR : SCORE_NO_SCOPE + SCORE_EDIT * edits;
}

struct suggestion suggestion_rate(const struct pattern *pattern, const char *typed, const char *key,
				  size_t file)
{
	return (struct suggestion){
		.score = pattern->glob ? score_glob(pattern->glob, pattern->needle, key)
				       : score_name(typed, key),
		.rank = (uint64_t)file << 32 | strlen(key),
	};
}

static bool is_before(const struct suggestion *a, const struct suggestion *b)
{
	return a->score != b->score ? a->score < b->score : a->rank < b->rank;
}

bool suggestion_has_place(const struct suggestion *best, size_t count,
			  const struct suggestion *suggestion)
{
	return suggestion->score != FAR &&
	       (count < MAX_SUGGESTIONS || is_before(suggestion, &best[count - 1]));
}

void suggestion_offer(struct suggestion *best, size_t *count, struct suggestion suggestion,
		      const char *name)
{
	suggestion.text = alloc_string(name);
	for (size_t i = 0; i < *count; i++) {
		if (strcmp(best[i].text, suggestion.text) == 0) {
			free(suggestion.text);
			return;
		}
	}
	if (*count == MAX_SUGGESTIONS)
		free(best[--*count].text);

	size_t at = (*count)++;
	for (; at > 0 && is_before(&suggestion, &best[at - 1]); at--)
		best[at] = best[at - 1];
	best[at] = suggestion;
}

char *suggestions_phrase(const struct suggestion *best, size_t count, const char *typed)
{
	char *texts[MAX_SUGGESTIONS + 1];
	size_t kept = 0;

	/* Beside a close one, the distant ones are noise. */
	for (size_t i = 0; i < count; i++) {
		if (best[i].score < best[0].score + SCORE_EDIT)
			texts[kept++] = best[i].text;
		else
			free(best[i].text);
	}
	/* So that one which differs from the typed name only inside its brackets shows where. */
	texts[kept] = alloc_string(typed);
	shorten_names(texts, kept + 1, BRIEF_NAME_WIDTH);
	free(texts[kept]);
	for (size_t i = 0; i < kept; i++) {
		char *quoted = alloc_printf("'%s'", texts[i]);

		free(texts[i]);
		texts[i] = quoted;
	}
	return kept ? phrase_list(texts, kept, kept, "or") : NULL;
}

char *near_misses_among(const char *typed, const char *const *names, size_t name_count)
{
	struct suggestion best[MAX_SUGGESTIONS];
	struct pattern pattern;
	size_t count = 0;

	pattern_parse(&pattern, typed);
	for (size_t i = 0; i < name_count; i++) {
		struct suggestion rated = suggestion_rate(&pattern, typed, names[i], 0);

		if (suggestion_has_place(best, count, &rated))
			suggestion_offer(best, &count, rated, names[i]);
	}
	pattern_free(&pattern);
	return suggestions_phrase(best, count, typed);
}
