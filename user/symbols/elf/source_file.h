/*
 * The source files that an image's debug information names. It can name any path, and the text goes
 * into a profile that gets passed on, so only what the image's owner could read is read.
 */
#pragma once

#include "symbols/elf/image.h"

#define MAX_SOURCE_FILE_BYTES (16 << 20)

/*
 * The text, allocated, from under the target's root or else ours. NULL unless it is a regular file
 * with a source file's name and no null byte, which the invoker and the target may read too. A
 * relative path starts at the image's folder, or else at the current one.
 */
char *source_file_read(const struct image *image, const char *path, bool *is_newer_than_image);
