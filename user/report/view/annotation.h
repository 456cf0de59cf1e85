/* Functions' source, or their instructions, with each line's part of the samples. */
#pragma once

#include "core/profile.h"
#include "profile/tree_lines.h"

/* What the tree must have been made with. */
#define ANNOTATION_DETAILS (DETAIL_INLINED | DETAIL_LINES | DETAIL_INSTRUCTIONS)
/* Samples, the two times, and their sum. */
#define ANNOTATION_METRICS 4

struct annotation_cost {
	uint64_t direct; /* in its own instructions */
	uint64_t self;   /* and in the code that is inlined there */
	uint64_t total;  /* and in callees */
};

struct annotation_row {
	const char *file; /* NULL if unknown */
	int line;         /* 0 if unknown */
	uint64_t vaddr;   /* 0 for a line of source */
	const char *text; /* as it was saved; NULL if it was not */
	bool follows_gap;
	struct annotation_cost costs[ANNOTATION_METRICS];
};

/* A function is a name in a module, with all the places where it is inlined. */
struct annotation {
	const char *name, *module;
	bool is_called, is_inlined, is_named;
	bool has_source, has_instructions;
	struct annotation_cost costs[ANNOTATION_METRICS];
	struct annotation_row *rows; /* by file, the hottest first */
	size_t row_count;
	size_t omitted; /* lines that have samples, but too few for a row */
};

/* They point into the tree and the listings. Zeroed, there are none. */
struct annotations {
	const char *metrics[ANNOTATION_METRICS]; /* the one that is shown comes first */
	size_t metric_count;
	uint64_t wholes[ANNOTATION_METRICS];
	struct annotation *items; /* the named ones first, and then the hottest */
	size_t count;
	size_t omitted; /* functions past the limit */
};

/*
 * Of the functions whose frames are marked in `is_named`, in that metric; with `takes_all`, of the
 * others and in the other metrics too.
 */
void annotations_make(const struct profile_tree *tree, size_t metric,
		      const struct profile_sampling *sampling, const uint8_t *is_named,
		      bool takes_all, struct annotations *annotations);
void annotations_free(struct annotations *annotations);

/* Why it has no source, and what to do; NULL if it has. */
const char *annotation_lack(const struct annotation *annotation);
/* Whether the row holds so much of its function that it should stand out. */
bool annotation_is_hot(const struct annotation *annotation, const struct annotation_row *row);
