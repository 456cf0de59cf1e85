#include "target/files.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"

/* What the kernel reads of a file to find its format. */
#define SCRIPT_LINE_SIZE 256

char *files_path(int fd)
{
	char *link = descriptor_path(fd), path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));

	free(link);
	return alloc_printf("%.*s", length > 0 ? (int)length : 0, path);
}

char *files_interpreter(int fd)
{
	char line[SCRIPT_LINE_SIZE + 1] = "";

	if (pread(fd, line, SCRIPT_LINE_SIZE, 0) < 2 || strncmp(line, "#!", 2) != 0)
		return NULL;
	const char *name = line + 2 + strspn(line + 2, " \t");
	return alloc_printf("%.*s", (int)strcspn(name, " \t\n"), name);
}
