/* The START,END of a --span: the places that each means in a file, and why one means none. */
#pragma once

#include "core/notes.h"
#include "symbols/names/spec.h"

struct span_place {
	uint64_t vaddr;
	uint64_t semaphore_vaddr;
	const char *usdt_arguments; /* NULL for a function */
};

/* The caller frees the places. Fails as specs_match() does. */
int span_end_match(struct span_end *end, struct image *image, struct span_place **places,
		   size_t *count, struct notes *warnings);
/* Adds a message for each end that has matched nothing; `is_early` if more code may come. */
void span_explain(const struct span_spec *span, struct image *const *images, size_t image_count,
		  bool is_early, struct notes *messages);
