/* Opening files that others name. Nothing here logs. */
#pragma once

#include <stdbool.h>

/*
 * Opens a regular file for reading, and never a device or a FIFO. With a `root_fd` other than -1,
 * the path and its links stay inside that folder. Returns the descriptor.
 */
int files_open(int root_fd, const char *path);

/* The path of an open file, without links. Allocated. */
char *files_path(int fd);

/* The interpreter that a script's first line names, allocated; NULL for any other file. */
char *files_interpreter(int fd);
