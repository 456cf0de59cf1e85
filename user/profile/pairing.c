#include "profile/pairing.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "core/str.h"
#include "core/suffix.h"

#define CLONE_MARK " [clone "
#define RUST_HASH_MARK "::h"
#define RUST_HASH_DIGITS 16
#define WHOLE_PATH SIZE_MAX

/* What two namesakes must share to be paired. */
struct likeness {
	size_t file_parts; /* counted from the end of the path */
	bool module, kind;
};

/* Each is tried on what the ones before have left. A renamed program needs those without module. */
static const struct likeness likenesses[] = {
	{ WHOLE_PATH, true, true }, { 4, true, true },  { 3, true, true },  { 2, true, true },
	{ 1, true, true },          { 4, false, true }, { 3, false, true }, { 2, false, true },
	{ 1, false, true },         { 0, true, true },  { 0, false, true }, { 0, false, false },
};

struct candidate {
	struct source_function function;
	enum side side;
	char *module_stem;
};

static const char *or_empty(const char *text)
{
	return text ? text : "";
}

/* Go's names have dots and numbers of their own, as in `main.init.0` and `main.clone`. */
static bool is_go(const struct profile_function *row)
{
	const char *extension = strrchr(or_empty(row->file), '.');

	return extension && (strcmp(extension, ".go") == 0 || strcmp(extension, ".s") == 0);
}

static const char *find_suffix(const struct profile_function *row)
{
	const char *mark = strstr(row->name, CLONE_MARK);

	if (mark || is_go(row) || row->name[0] == ':' || strpbrk(row->name, "(<+"))
		return mark;
	return suffix_find(row->name);
}

static void drop_rust_hash(char *name)
{
	const size_t mark_length = strlen(RUST_HASH_MARK), length = strlen(name);

	if (length <= mark_length + RUST_HASH_DIGITS)
		return;

	char *hash = name + length - RUST_HASH_DIGITS - mark_length;

	if (strncmp(hash, RUST_HASH_MARK, mark_length) == 0 &&
	    strspn(hash + mark_length, "0123456789abcdef") == RUST_HASH_DIGITS)
		*hash = '\0';
}

static const char *path_end(const char *path, size_t parts)
{
	const char *at = path + strlen(path);

	while (at > path && (at[-1] != '/' || --parts > 0))
		at--;
	return at;
}

/* `/lib/libfoo-1.2.so.3` gives `libfoo`. */
static char *stem_of(const char *module)
{
	char *stem = alloc_string(path_end(or_empty(module), 1));

	for (char *at = stem; *at; at++) {
		if ((at[0] == '.' && suffix_starts_with(at + 1, "so")) ||
		    (strchr("-.", at[0]) && isdigit((unsigned char)at[1]))) {
			*at = '\0';
			break;
		}
	}
	return stem;
}

static char *source_name(const struct profile_function *row, bool *is_piece)
{
	const char *suffix = find_suffix(row);
	char *name = alloc_string(row->name);

	if (suffix && starts_with(suffix, CLONE_MARK)) {
		const char *word = suffix + strlen(CLONE_MARK);
		char *first =
			alloc_printf("%.*s", *word ? (int)strcspn(word + 1, ".]") + 1 : 0, word);

		/* Resuming a coroutine is no call of it. */
		if (suffix_is_of_coroutine(first)) {
			free(name);
			name = alloc_printf("%.*s%s]", (int)(word - row->name), row->name, first);
			suffix = NULL;
		}
		free(first);
	}
	if (suffix)
		name[suffix - row->name] = '\0';
	*is_piece = suffix && (strstr(suffix, ".part") || strstr(suffix, ".cold"));
	drop_rust_hash(name);
	return name;
}

char *pairing_source_name(const struct profile_function *row)
{
	bool is_piece;

	return source_name(row, &is_piece);
}

static struct candidate candidate_of(const struct profile_function *row, enum side side,
				     bool has_source_name)
{
	struct candidate candidate = { .side = side, .module_stem = stem_of(row->module) };
	struct source_function *function = &candidate.function;

	function->name =
		has_source_name ? alloc_string(row->name) : source_name(row, &function->is_piece);
	*ARRAY_APPEND(function->rows, function->row_count) = row;
	return candidate;
}

static int compare_names(const struct source_function *a, const struct source_function *b)
{
	int order = strcmp(a->name, b->name);

	return order ? order : a->rows[0]->is_region - b->rows[0]->is_region;
}

static int compare_places(const struct source_function *a, const struct source_function *b)
{
	int order = compare_names(a, b);

	if (!order)
		order = strcmp(or_empty(a->rows[0]->module), or_empty(b->rows[0]->module));
	if (!order)
		order = strcmp(or_empty(a->rows[0]->file), or_empty(b->rows[0]->file));
	return order ? order : a->is_piece - b->is_piece;
}

static int compare_sources(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return a->side != b->side ? (int)a->side - (int)b->side
				  : compare_places(&a->function, &b->function);
}

static int compare_likeness(const void *left, const void *right, void *context)
{
	const struct candidate *a = left, *b = right;
	const struct likeness *likeness = context;
	int order = compare_names(&a->function, &b->function);

	if (!order && likeness->kind)
		order = a->function.is_piece - b->function.is_piece;
	if (!order && likeness->module)
		order = strcmp(a->module_stem, b->module_stem);
	if (!order && likeness->file_parts == WHOLE_PATH)
		return compare_places(&a->function, &b->function);
	if (!order && likeness->file_parts)
		order = strcmp(path_end(or_empty(a->function.rows[0]->file), likeness->file_parts),
			       path_end(or_empty(b->function.rows[0]->file), likeness->file_parts));
	return order;
}

static void source_free(struct source_function *function)
{
	free(function->name);
	free(function->rows);
	free(function->keys);
}

static size_t join_clones(struct candidate *candidates, size_t count)
{
	size_t kept = 0;

	qsort(candidates, count, sizeof(*candidates), compare_sources);
	for (size_t i = 0; i < count; i++) {
		if (!kept || compare_sources(&candidates[kept - 1], &candidates[i]) != 0) {
			candidates[kept++] = candidates[i];
			continue;
		}

		struct source_function *first = &candidates[kept - 1].function;

		*ARRAY_APPEND(first->rows, first->row_count) = candidates[i].function.rows[0];
		source_free(&candidates[i].function);
		free(candidates[i].module_stem);
	}
	return kept;
}

struct pairs {
	struct pair *items;
	size_t count;
};

static void add_pair(struct pairs *pairs, struct candidate *members, size_t count)
{
	struct pair *pair = ARRAY_APPEND(pairs->items, pairs->count);

	for (size_t i = 0; i < count; i++) {
		pair->sides[members[i].side] = members[i].function;
		free(members[i].module_stem);
	}
}

/* Pairs those that are alike with exactly one other, of the other build. Returns how many are left.
 */
static size_t pair_alike(struct candidate *candidates, size_t count, struct likeness likeness,
			 struct pairs *pairs)
{
	size_t left = 0;

	qsort_r(candidates, count, sizeof(*candidates), compare_likeness, &likeness);
	for (size_t first = 0, end = 0; first < count; first = end) {
		while (end < count &&
		       compare_likeness(&candidates[first], &candidates[end], &likeness) == 0)
			end++;
		if (end - first == SIDE_COUNT &&
		    candidates[first].side != candidates[first + 1].side)
			add_pair(pairs, &candidates[first], SIDE_COUNT);
		else
			while (first < end)
				candidates[left++] = candidates[first++];
	}
	return left;
}

const struct source_function *pair_latest(const struct pair *pair)
{
	return &pair->sides[pair->sides[SIDE_NEW].row_count ? SIDE_NEW : SIDE_OLD];
}

static bool share_a_name(const struct pair *a, const struct pair *b)
{
	return strcmp(pair_latest(a)->name, pair_latest(b)->name) == 0;
}

bool pair_has_namesake(const struct pair *pairs, size_t count, const struct pair *pair)
{
	return (pair > pairs && share_a_name(pair, pair - 1)) ||
	       (pair + 1 < pairs + count && share_a_name(pair, pair + 1));
}

static int compare_pairs(const void *left, const void *right)
{
	return compare_places(pair_latest(left), pair_latest(right));
}

static struct pair *pair_rows(const struct profile *const profiles[SIDE_COUNT],
			      bool have_source_names, size_t *count)
{
	struct candidate *candidates = alloc_zeroed(profiles[SIDE_OLD]->function_count +
							    profiles[SIDE_NEW]->function_count,
						    sizeof(*candidates));
	struct pairs pairs = { 0 };
	size_t left = 0;

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t i = 0; i < profiles[side]->function_count; i++)
			candidates[left++] = candidate_of(&profiles[side]->functions[i], side,
							  have_source_names);
	}
	left = join_clones(candidates, left);
	for (size_t i = 0; i < ARRAY_SIZE(likenesses); i++)
		left = pair_alike(candidates, left, likenesses[i], &pairs);
	for (size_t i = 0; i < left; i++)
		add_pair(&pairs, &candidates[i], 1);
	free(candidates);
	if (pairs.count)
		qsort(pairs.items, pairs.count, sizeof(*pairs.items), compare_pairs);
	*count = pairs.count;
	return pairs.items;
}

struct pair *pairs_find(const struct profile *const profiles[SIDE_COUNT], size_t *count)
{
	return pair_rows(profiles, false, count);
}

struct pair *pairs_of_source_names(const struct profile *const profiles[SIDE_COUNT], size_t *count)
{
	return pair_rows(profiles, true, count);
}

static void add_key(struct pairs *pairs, struct name_index *known, enum side side,
		    const struct profile_function *row, const struct profile_key *key)
{
	size_t index = name_index_find(known, key->key);

	if (index >= pairs->count) {
		index = pairs->count;
		name_index_add(known, key->key);
		*ARRAY_APPEND(pairs->items, pairs->count) = (struct pair){ 0 };
	}

	struct source_function *source = &pairs->items[index].sides[side];
	size_t count = source->row_count;

	if (!count)
		source->name = alloc_string(key->key);
	*ARRAY_APPEND(source->keys, count) = key;
	*ARRAY_APPEND(source->rows, source->row_count) = row;
}

struct pair *pairs_of_keys(const struct pair *pair, size_t *count)
{
	struct name_index known = { 0 };
	struct pairs pairs = { 0 };

	for (enum side side = 0; side < SIDE_COUNT; side++) {
		for (size_t i = 0; i < pair->sides[side].row_count; i++) {
			const struct profile_function *row = pair->sides[side].rows[i];

			for (size_t j = 0; j < row->key_count; j++)
				add_key(&pairs, &known, side, row, &row->keys[j]);
		}
	}
	name_index_free(&known);
	*count = pairs.count;
	return pairs.items;
}

void pairs_free(struct pair *pairs, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		for (enum side side = 0; side < SIDE_COUNT; side++)
			source_free(&pairs[i].sides[side]);
	}
	free(pairs);
}
