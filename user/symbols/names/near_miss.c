#include "symbols/names/near_miss.h"

#include <ctype.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"

#define MAX_SUGGESTIONS 4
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

struct candidate {
	const struct symbol *symbol;
	char *key;
};

struct file_names {
	struct image *image;
	bool is_read;
	struct candidate *candidates;
	size_t count;
};

struct near_misses {
	struct file_names *files;
	size_t count;
};

struct suggestion {
	unsigned score;
	size_t rank; /* among equal scores: by file, then by length */
	char *text;
};

struct near_misses *near_misses_new(struct image *const *images, size_t count)
{
	struct near_misses *misses = alloc_zeroed(1, sizeof(*misses));

	for (size_t i = 0; i < count; i++)
		ARRAY_APPEND(misses->files, misses->count)->image = images[i];
	return misses;
}

void near_misses_free(struct near_misses *misses)
{
	for (size_t i = 0; i < misses->count; i++) {
		for (size_t k = 0; k < misses->files[i].count; k++)
			free(misses->files[i].candidates[k].key);
		free(misses->files[i].candidates);
	}
	free(misses->files);
	free(misses);
}

static char *key_of(const char *base)
{
	char *canonical = name_canonical(base);
	char *key = canonical ? spelling_reduce(canonical, KEEP_NOTHING) : alloc_string(base);

	free(canonical);
	return key;
}

static void read_names(struct file_names *file)
{
	size_t count;
	const struct symbol *symbols = image_symbols(file->image, &count);

	for (size_t i = 0; i < count; i++) {
		struct name name;

		name_parse(&name, file->image, &symbols[i]);
		if (name.kind == NAME_WHOLE || name.kind == NAME_CLONE)
			*ARRAY_APPEND(file->candidates, file->count) =
				(struct candidate){ &symbols[i], key_of(name.base) };
		name_free(&name);
	}
	file->is_read = true;
}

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

static struct suggestion rate(const struct pattern *pattern, const char *typed, const char *key,
			      size_t file)
{
	return (struct suggestion){
		.score = pattern->glob ? score_glob(pattern->glob, pattern->needle, key)
				       : score_name(typed, key),
		.rank = file * SPEC_MAX_BYTES + strlen(key),
	};
}

static bool is_before(const struct suggestion *a, const struct suggestion *b)
{
	return a->score != b->score ? a->score < b->score : a->rank < b->rank;
}

static bool has_place(const struct suggestion *best, size_t count,
		      const struct suggestion *suggestion)
{
	return suggestion->score != FAR &&
	       (count < MAX_SUGGESTIONS || is_before(suggestion, &best[count - 1]));
}

static void offer(struct suggestion *best, size_t *count, struct suggestion suggestion,
		  const char *name)
{
	suggestion.text = alloc_printf("'%s'", name);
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

/* Frees the suggestions' texts. */
static char *phrase_best(const struct suggestion *best, size_t count)
{
	char *texts[MAX_SUGGESTIONS];
	size_t kept = 0;

	/* Beside a close one, the distant ones are noise. */
	for (size_t i = 0; i < count; i++) {
		if (best[i].score < best[0].score + SCORE_EDIT)
			texts[kept++] = best[i].text;
		else
			free(best[i].text);
	}
	return kept ? phrase_list(texts, kept, kept, "or") : NULL;
}

char *near_misses_find(struct near_misses *misses, const struct spec *spec, const bool *wanted)
{
	const struct pattern *pattern = &spec->pattern;
	/* Go's `main.(*T).M` has no argument list to drop; `memcpy@GLIBC_2.14` has a version. */
	char *typed = key_of(strstr(spec->name, ".(") ? spec->name : pattern->key);
	struct suggestion best[MAX_SUGGESTIONS];
	size_t count = 0;

	typed[strcspn(typed, "@")] = '\0';
	for (size_t i = 0; i < misses->count; i++) {
		struct file_names *file = &misses->files[i];

		if (wanted[i] && !file->is_read)
			read_names(file);
		for (size_t k = 0; wanted[i] && k < file->count; k++) {
			struct suggestion rated = rate(pattern, typed, file->candidates[k].key, i);

			if (!has_place(best, count, &rated))
				continue;

			char *name = name_of_symbol(file->image, file->candidates[k].symbol, true);
			offer(best, &count, rated, name);
			free(name);
		}
	}
	free(typed);
	return phrase_best(best, count);
}

char *near_misses_among(const char *typed, const char *const *names, size_t name_count)
{
	struct suggestion best[MAX_SUGGESTIONS];
	struct pattern pattern;
	size_t count = 0;

	pattern_parse(&pattern, typed);
	for (size_t i = 0; i < name_count; i++) {
		struct suggestion rated = rate(&pattern, typed, names[i], 0);

		if (has_place(best, count, &rated))
			offer(best, &count, rated, names[i]);
	}
	pattern_free(&pattern);
	return phrase_best(best, count);
}
