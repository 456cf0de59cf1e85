/* The texts of a profile's listings, by their file and line or by their module and address. */
#pragma once

#include "core/lookup.h"
#include "core/profile.h"

struct text_entry {
	uint64_t place;
	const char *text;
	bool follows_gap;
};

/* All that is known of one file or module, rising. */
struct text_run {
	struct key key;
	struct text_entry *entries;
	size_t count;
};

struct texts {
	struct map runs;
};

/* They point into the listings. */
void texts_open(struct texts *texts, const struct profile_sampling *sampling);
void texts_close(struct texts *texts);

/* Each sets the run that holds the entry, or returns NULL. An address may be any of its bytes. */
const struct text_entry *texts_of_line(const struct texts *texts, const struct profile_line *line,
				       const struct text_run **run);
const struct text_entry *texts_of_instruction(const struct texts *texts, const char *module,
					      uint64_t vaddr, const struct text_run **run);
