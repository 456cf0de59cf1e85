/* The inside of shorten.h: a name of which ever more is left out, until it fits. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define GAP ".."
#define GAP_WIDTH (sizeof(GAP) - 1)

/* How much of the method shows. The better come later. */
enum outcome {
	TOO_WIDE,
	METHOD_CUT,
	METHOD_WHOLE,
};

struct draft {
	char *text; /* escaped */
	size_t length, columns;
	char *fates; /* what becomes of each byte */
	char *shown; /* the latest attempt */
	enum outcome outcome;
};

struct draft draft_open(const char *name, size_t columns);
/* Returns what is shown, which the caller frees. */
char *draft_close(struct draft *draft);

/* As shorten_brackets(). Returns whether the name then fits. */
bool draft_empty_brackets(struct draft *draft);
void draft_fit(struct draft *draft);
/* Fits the name anew, with the word that it has at `at`, unless that takes the method's room. */
void draft_show_difference(struct draft *draft, size_t at);
/*
 * The same, if it then no longer stands for `other`. Of a scoped name at `at` it prefers the last
 * word, if `other` lacks that.
 */
void draft_exclude(struct draft *draft, size_t at, const char *other);
