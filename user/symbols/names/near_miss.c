#include "symbols/names/near_miss.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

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

static char *key_of(const struct name *name)
{
	char *canonical = name_canonical_base(name);
	char *key = canonical ? spelling_reduce(canonical, KEEP_NOTHING) : alloc_string(name->base);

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
				(struct candidate){ &symbols[i], key_of(&name) };
		name_free(&name);
	}
	file->is_read = true;
}

char *near_misses_find(struct near_misses *misses, const struct spec *spec, const bool *wanted)
{
	const struct pattern *pattern = &spec->pattern;
	/* Go's `main.(*T).M` has no argument list to drop; `memcpy@GLIBC_2.14` has a version. */
	char *typed = key_of(
		&(struct name){ .base = strstr(spec->name, ".(") ? spec->name : pattern->key });
	struct suggestion best[MAX_SUGGESTIONS];
	size_t count = 0;

	typed[strcspn(typed, "@")] = '\0';
	for (size_t i = 0; i < misses->count; i++) {
		struct file_names *file = &misses->files[i];

		if (wanted[i] && !file->is_read)
			read_names(file);
		for (size_t k = 0; wanted[i] && k < file->count; k++) {
			struct suggestion rated =
				suggestion_rate(pattern, typed, file->candidates[k].key, i);

			if (!suggestion_has_place(best, count, &rated))
				continue;

			char *name = name_of_symbol(file->image, file->candidates[k].symbol, true);
			suggestion_offer(best, &count, rated, name);
			free(name);
		}
	}
	free(typed);
	return suggestions_phrase(best, count, spec->name);
}
