#include "report/view/texts.h"

#include <stdlib.h>

#include "core/alloc.h"

#define LONGEST_INSTRUCTION 15

static struct key key_of(const char *name, bool is_source)
{
	return (struct key){ hash_text(0, name), is_source };
}

void texts_open(struct texts *texts, const struct profile_sampling *sampling)
{
	*texts = (struct texts){ 0 };
	for (size_t i = 0; i < sampling->listing_count; i++) {
		const struct profile_listing *listing = &sampling->listings[i];
		struct key key =
			key_of(listing->file ? listing->file : listing->module, listing->file);
		struct text_run *run = map_find_or_add(&texts->runs, key, sizeof(*run));
		uint64_t step = listing->file ? 1 : LONGEST_INSTRUCTION;

		for (size_t j = 0; j < listing->text_count; j++) {
			const struct profile_text *text = &listing->texts[j];

			*ARRAY_APPEND(run->entries, run->count) =
				(struct text_entry){ text->place, text->text ? text->text : "",
						     !j || text->place - text[-1].place > step };
		}
	}
	for (size_t i = 0; i < texts->runs.count; i++) {
		struct text_run *run = texts->runs.items[i];

		if (run->count)
			run->count = ADDRESS_SORT_UNIQUE(run->entries, run->count);
	}
}

void texts_close(struct texts *texts)
{
	for (size_t i = 0; i < texts->runs.count; i++)
		free(((struct text_run *)texts->runs.items[i])->entries);
	map_free(&texts->runs);
}

const struct text_entry *texts_of_line(const struct texts *texts, const struct profile_line *line,
				       const struct text_run **run)
{
	*run = line ? map_find(&texts->runs, key_of(line->file, true)) : NULL;
	return *run ? ADDRESS_FIND((*run)->entries, (*run)->count, (uint64_t)line->line) : NULL;
}

const struct text_entry *texts_of_instruction(const struct texts *texts, const char *module,
					      uint64_t vaddr, const struct text_run **run)
{
	*run = vaddr ? map_find(&texts->runs, key_of(module, false)) : NULL;

	size_t at = *run ? ADDRESS_FLOOR((*run)->entries, (*run)->count, vaddr) : LOOKUP_NONE;

	if (at == LOOKUP_NONE || vaddr - (*run)->entries[at].place >= LONGEST_INSTRUCTION)
		return NULL;
	return &(*run)->entries[at];
}
