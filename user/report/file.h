/*
 * A regular file that keeps a report. Whatever fails, it holds whole dumps: the old ones or the
 * new. Everything happens with the invoker's rights. Nothing is logged.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum file_flag {
	FILE_REPLACES = 1 << 0,   /* the dumps before go; the first dump always replaces */
	FILE_IS_LAST = 1 << 1,    /* it is on the disk when the call returns */
	FILE_HAS_HEADER = 1 << 2, /* the first dump's first line is needed to read the later ones */
};

struct file;

/* Takes over `fd`, which is `path` opened for writing. `is_new` if that created it. */
struct file *file_adopt(int fd, const char *path, bool is_new);
/* One dump. A file that has been removed meanwhile is made again. */
int file_put(struct file *file, const char *bytes, size_t length, unsigned flags);
/* Removes a new file that got no dump. */
void file_close(struct file *file);
