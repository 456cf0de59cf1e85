/* A file of lines that the user names, as editors and shells save it. Nothing here logs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct text_file {
	char *text; /* a zero follows it; the caller frees it, also after a failure */
	size_t size;
};

/* Reads any kind of file to its end, since `<(nm ...)` is a pipe. Past the limit, gives -EFBIG. */
int text_file_read(int fd, size_t max_bytes, struct text_file *file);
/* Brings it to UTF-8, with spaces for the characters that do not show. False if it is no text. */
bool text_file_decode(struct text_file *file);
/* Cuts off the first line, whatever its ending, and returns it. */
char *text_file_next_line(char **rest);
