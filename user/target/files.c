#include "target/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/alloc.h"

/* What the kernel reads of a file to find its format. */
#define SCRIPT_LINE_SIZE 256

int files_open(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = root_fd < 0 ? 0 : RESOLVE_IN_ROOT };
	int path_fd = (int)syscall(SYS_openat2, root_fd < 0 ? AT_FDCWD : root_fd, path, &how,
				   sizeof(how));
	struct stat status;

	if (path_fd < 0)
		return -errno;
	int fd = fstat(path_fd, &status) ? -errno : S_ISDIR(status.st_mode) ? -EISDIR : -ENODEV;
	if (fd == -ENODEV && S_ISREG(status.st_mode)) {
		char *again = alloc_printf("/proc/self/fd/%d", path_fd);

		fd = open(again, O_RDONLY | O_CLOEXEC);
		fd = fd < 0 ? -errno : fd;
		free(again);
	}
	close(path_fd);
	return fd;
}

char *files_path(int fd)
{
	char *link = alloc_printf("/proc/self/fd/%d", fd), path[PATH_MAX];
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
