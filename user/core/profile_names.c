/*
 * LZ77, with matches that start where words do. A slice and all that comes before it in its name is
 * ASCII, so its bounds are the same in bytes and in characters, and after JSON's escapes.
 */
#include "core/profile_names.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/json.h"
#include "core/lookup.h"
#include "core/text.h"

/* A slice takes some 15 bytes to write. */
#define LEAST_SLICE_BYTES 24
#define MAX_CANDIDATES 16

struct slice {
	size_t name, start, length;
};

/* Where a word has occurred, in a chain of those that begin alike. */
struct occurrence {
	uint32_t name, start;
	uint32_t earlier; /* its index plus one, or 0 */
};

struct chain {
	struct key key;
	uint32_t latest; /* likewise */
};

struct dictionary {
	const char *const *names;
	struct map chains;
	struct occurrence *occurrences;
	size_t occurrence_count;
};

static bool is_ascii(char byte)
{
	return (signed char)byte > 0;
}

static bool starts_word(const char *name, size_t at)
{
	return !at || strchr(" ,:<(/.", name[at - 1]);
}

static struct key key_of(const char *text)
{
	uint64_t words[LEAST_SLICE_BYTES / sizeof(uint64_t)];

	memcpy(words, text, sizeof(words));
	return (struct key){ words[0], words[1] * 31 + words[2] };
}

static void remember(struct dictionary *dictionary, size_t index)
{
	const char *name = dictionary->names[index];
	size_t length = 0;

	while (name && is_ascii(name[length]) && length < MAX_SLICED_NAME_BYTES)
		length++;
	for (size_t at = 0; at + LEAST_SLICE_BYTES <= length; at++) {
		if (!starts_word(name, at))
			continue;

		struct chain *chain =
			map_find_or_add(&dictionary->chains, key_of(name + at), sizeof(*chain));

		*ARRAY_APPEND(dictionary->occurrences, dictionary->occurrence_count) =
			(struct occurrence){ (uint32_t)index, (uint32_t)at, chain->latest };
		chain->latest = (uint32_t)dictionary->occurrence_count;
	}
}

static struct slice longest_slice(const struct dictionary *dictionary, const char *text)
{
	const struct chain *chain = map_find(&dictionary->chains, key_of(text));
	uint32_t next = chain && dictionary->occurrences ? chain->latest : 0;
	struct slice best = { 0 };

	for (int tries = 0; next && tries < MAX_CANDIDATES; tries++) {
		const struct occurrence *occurrence = &dictionary->occurrences[next - 1];
		const char *known = dictionary->names[occurrence->name] + occurrence->start;
		size_t length = 0;

		while (is_ascii(text[length]) && text[length] == known[length])
			length++;
		if (length > best.length)
			best = (struct slice){ occurrence->name, occurrence->start, length };
		next = occurrence->earlier;
	}
	return best;
}

static void write_text(FILE *out, const char *name, size_t start, size_t end)
{
	if (start == end)
		return;

	char *text = alloc_printf("%.*s", (int)(end - start), name + start);

	json_comma(out, start);
	text_print_json(out, text);
	free(text);
}

static void write_name(FILE *out, const struct dictionary *dictionary, const char *name)
{
	size_t length = strlen(name), written = 0;
	size_t sliced_length = 4 * length <= MAX_SLICED_NAME_BYTES ? length : 0; /* see `\xNN` */

	json_plain(out, "[");
	for (size_t at = 0; at + LEAST_SLICE_BYTES <= sliced_length;) {
		struct slice slice = starts_word(name, at) ? longest_slice(dictionary, name + at)
							   : (struct slice){ 0 };

		if (slice.length < LEAST_SLICE_BYTES) {
			at++;
			continue;
		}
		write_text(out, name, written, at);
		json_count(out, at ? ",[" : "[", slice.name);
		json_count(out, ",", slice.start);
		json_count(out, ",", slice.start + slice.length);
		json_plain(out, "]");
		written = at += slice.length;
	}
	write_text(out, name, written, length);
	json_plain(out, "]");
}

void profile_write_names(FILE *out, const char *const *names, size_t first, size_t count)
{
	struct dictionary dictionary = { .names = names };

	json_plain(out, "[");
	for (size_t i = 0; first < count && i < count; i++) {
		if (i >= first) {
			json_comma(out, i - first);
			write_name(out, &dictionary, names[i]);
		}
		remember(&dictionary, i);
	}
	json_plain(out, "]");
	map_free(&dictionary.chains);
	free(dictionary.occurrences);
}
