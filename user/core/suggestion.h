/* The names that someone may have meant by one that matches nothing. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/pattern.h"

#define MAX_SUGGESTIONS 4

struct suggestion {
	unsigned score;
	uint64_t rank; /* among equal scores: by file, then by length */
	char *text;
};

/* "'a', 'b' or 'c'", allocated; NULL if nothing comes near. */
char *near_misses_among(const char *typed, const char *const *names, size_t name_count);

/* Its steps, for names that are costly to spell out. `best` has room for MAX_SUGGESTIONS. */
struct suggestion suggestion_rate(const struct pattern *pattern, const char *typed, const char *key,
				  size_t file);
bool suggestion_has_place(const struct suggestion *best, size_t count,
			  const struct suggestion *suggestion);
void suggestion_offer(struct suggestion *best, size_t *count, struct suggestion suggestion,
		      const char *name);
/* Shortens long names, and frees the suggestions' texts. */
char *suggestions_phrase(const struct suggestion *best, size_t count, const char *typed);
