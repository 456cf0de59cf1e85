/* The files that hold parts of an image's DWARF: what dwz has moved out, and split DWARF. */
#pragma once

#include "symbols/elf/elf_file.h"
#include "symbols/elf/image.h"

/* Whether an open file is the one that is looked for. It may take the file, and leave zeroes. */
typedef bool part_test(void *context, struct elf_file *file);

/*
 * Opens the file that DWARF calls `name`, relative to `folder` (or NULL), or one of that name
 * beside the image or its debug file. The roots and the rights are those of debug files.
 */
bool debug_parts_open(struct image *image, const char *folder, const char *name, part_test *test,
		      void *context, struct elf_file *file);
/* The same for the package (.dwp) that is called after the image, or after its debug file. */
bool debug_parts_open_package(struct image *image, struct elf_file *file);
/*
 * The supplementary file of `file`, which the image keeps open. NULL if there is none; `*path` is
 * then its name if there should be one, and else NULL.
 */
const struct elf_file *debug_parts_shared(struct image *image, const struct elf_file *file,
					  const char **path);
