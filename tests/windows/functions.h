/* For the programs of this folder: a file's code, and where its functions start. */
#pragma once

#include <err.h>
#include <fcntl.h>

#include "code/flow.h"
#include "code/table.h"
#include "core/alloc.h"

static inline struct code *open_code(const char *path)
{
	struct image *image;
	char *why;

	if (image_open(open(path, O_RDONLY), path, -1, &image, &why) != 0)
		errx(2, "%s %s", path, why);
	return code_new(image);
}

/* With the nameless ones, and the parts that the compiler moved away. Allocated, and rising. */
static inline uint64_t *function_starts(struct code *code, size_t *count)
{
	size_t symbol_count, fde_count;
	const struct symbol *symbols = image_symbols(code->image, &symbol_count);
	const struct fde *fdes = image_fdes(code->image, &fde_count);
	uint64_t *starts = NULL;

	*count = 0;
	for (size_t i = 0; i < symbol_count; i++)
		*ARRAY_APPEND(starts, *count) = symbols[i].vaddr;
	for (size_t i = 0; i < fde_count; i++) {
		if (!image_is_plt(code->image, fdes[i].start))
			*ARRAY_APPEND(starts, *count) = fdes[i].start;
	}
	*count = ADDRESS_SORT_UNIQUE(starts, *count);
	return starts;
}
