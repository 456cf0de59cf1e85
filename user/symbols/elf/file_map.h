/*
 * A file in memory that others may truncate or rewrite at any time. Reading it never faults: what
 * has been cut off reads as zeroes. So believe what was read only if it is intact afterwards.
 * For one thread only.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct file_map;

/* The descriptor stays the caller's, and must outlive the map. NULL if it cannot be mapped. */
struct file_map *file_map_open(int fd, void **memory, size_t *size);
/* Whether the file is as it was when it was mapped. Once false, it stays so. */
bool file_map_is_intact(struct file_map *map);
void file_map_close(struct file_map *map);
