#include "report/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "core/system.h"
#include "core/writer.h"

#define ACCESS_LIST "system.posix_acl_access"

struct file {
	int fd;
	/* Held open, so that a link swapped in later leads nowhere else. -1 if it has no name. */
	int folder_fd;
	char *name, *header;
	bool is_new, has_dump;
};

static bool is_at_its_name(const struct file *file)
{
	struct stat named, opened;

	return fstatat(file->folder_fd, file->name, &named, AT_SYMLINK_NOFOLLOW) == 0 &&
	       fstat(file->fd, &opened) == 0 && named.st_dev == opened.st_dev &&
	       named.st_ino == opened.st_ino;
}

static void step_to(struct file *file, const char *path)
{
	const char *name = basename(path);
	char *folder = alloc_printf("%.*s.", (int)(name - path), path);
	int fd = openat(file->folder_fd, folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

	if (file->folder_fd >= 0)
		close(file->folder_fd);
	free(file->name);
	free(folder);
	file->folder_fd = fd;
	file->name = alloc_string(name);
}

/* A link in /proc stands for someone's descriptor, which would not follow a rename. */
static void find_name(struct file *file, const char *path)
{
	char target[PATH_MAX];
	struct statfs system;

	file->folder_fd = AT_FDCWD;
	step_to(file, path);
	for (int links = 0; links < 2 * MAXSYMLINKS; links++) {
		ssize_t length =
			readlinkat(file->folder_fd, file->name, target, sizeof(target) - 1);

		if (length < 0 || fstatfs(file->folder_fd, &system) ||
		    system.f_type == PROC_SUPER_MAGIC)
			break;
		target[length] = '\0';
		step_to(file, target);
	}
	if (file->folder_fd >= 0 && !is_at_its_name(file)) {
		close(file->folder_fd);
		file->folder_fd = -1;
	}
}

struct file *file_adopt(int fd, const char *path, bool is_new)
{
	struct file *file = alloc_zeroed(1, sizeof(*file));

	*file = (struct file){ .fd = fd, .is_new = is_new };
	rights_enter();
	find_name(file, path);
	rights_leave();
	return file;
}

/* A network file system, or a quota, may refuse the bytes only now. */
static int sync_file(int fd)
{
	return fsync(fd) == 0 || errno == EINVAL ? 0 : -errno;
}

static int write_at(int fd, off_t offset, const char *bytes, size_t length)
{
	return lseek(fd, offset, SEEK_SET) < 0 ? -errno : write_whole(fd, bytes, length);
}

static int append(int fd, off_t end, const char *bytes, size_t length, bool syncs)
{
	int error = write_at(fd, end, bytes, length);

	if (!error && syncs)
		error = sync_file(fd);
	return error && ftruncate(fd, end) ? -errno : error;
}

/* Where it cannot be atomic: the old bytes are touched only once there is room for all the new. */
static int overwrite(int fd, off_t old_size, const char *bytes, size_t length)
{
	size_t shared = MIN((size_t)old_size, length);
	struct rlimit limit;

	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur)
		return -EFBIG;
	if (shared && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)shared) &&
	    (errno == ENOSPC || errno == EDQUOT))
		return -errno;
	int error = append(fd, old_size, bytes + shared, length - shared, true);

	if (!error)
		error = write_at(fd, 0, bytes, shared);
	if (!error && ftruncate(fd, (off_t)length))
		error = -errno;
	return error ? error : sync_file(fd);
}

/* The owner, the mode and the access list must be kept; other attributes are where they can be. */
static int copy_attributes(int from, const struct statx *status, int to)
{
	char *names = alloc_zeroed(XATTR_LIST_MAX, 1), *value = alloc_zeroed(XATTR_SIZE_MAX, 1);
	ssize_t names_size = flistxattr(from, names, XATTR_LIST_MAX);
	int error = fchown(to, status->stx_uid, status->stx_gid) ? -errno : 0;

	fremovexattr(to, ACCESS_LIST);
	for (char *name = names; !error && name - names < names_size; name += strlen(name) + 1) {
		ssize_t size = fgetxattr(from, name, value, XATTR_SIZE_MAX);

		if (strcmp(name, "security.capability") != 0 &&
		    (size < 0 || fsetxattr(to, name, value, (size_t)size, 0)) &&
		    strcmp(name, ACCESS_LIST) == 0)
			error = -errno;
	}
	if (!error && fchmod(to, status->stx_mode & ACCESSPERMS))
		error = -errno;
	free(names);
	free(value);
	return error;
}

static bool is_lack_of_room(int error)
{
	return error == -ENOSPC || error == -EDQUOT;
}

/* Sets `*is_refused` if the way was barred, as by a closed folder, and not the bytes unwelcome. */
static int swap_in(struct file *file, const struct statx *status, const char *bytes, size_t length,
		   bool *is_refused)
{
	char *name = alloc_printf(".pmbpf-%d-%llx", getpid(), (unsigned long long)monotonic_ns());
	int fd = openat(file->folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int error = fd < 0 ? -errno : copy_attributes(file->fd, status, fd);

	*is_refused = error && !is_lack_of_room(error);
	if (!error)
		error = append(fd, 0, bytes, length, true);
	if (!error && renameat(file->folder_fd, name, file->folder_fd, file->name)) {
		error = -errno;
		*is_refused = !is_lack_of_room(error);
	}
	if (fd >= 0 && error) {
		unlinkat(file->folder_fd, name, 0);
		close(fd);
	} else if (fd >= 0) {
		close(file->fd);
		file->fd = fd;
	}
	free(name);
	return error;
}

static bool is_removed(const struct file *file, const struct statx *status)
{
	return file->folder_fd >= 0 && !status->stx_nlink;
}

static int replace(struct file *file, const struct statx *status, const char *bytes, size_t length)
{
	/* A rename would leave the file's other names, or a mount of it, with the old report. */
	bool is_refused = file->folder_fd < 0 || status->stx_nlink > 1 ||
			  status->stx_attributes & STATX_ATTR_MOUNT_ROOT;
	int error = is_refused ? 0 : swap_in(file, status, bytes, length, &is_refused);

	if (is_refused && !is_removed(file, status))
		return overwrite(file->fd, (off_t)status->stx_size, bytes, length);
	return error;
}

static int put(struct file *file, const char *bytes, size_t length, unsigned flags)
{
	bool replaces = flags & FILE_REPLACES, is_last = flags & FILE_IS_LAST;
	struct statx status;
	char *headed = NULL;
	int error;

	if (statx(file->fd, "", AT_EMPTY_PATH, STATX_BASIC_STATS, &status))
		return -errno;
	if (file->header && !replaces && (is_removed(file, &status) || !status.stx_size)) {
		bytes = headed = alloc_printf("%s%.*s", file->header, (int)length, bytes);
		length = strlen(headed);
	}
	/* An empty file has nothing to lose, and `tail -f` may have it open already. */
	bool appends = status.stx_size ? file->has_dump && !replaces : is_last || !replaces;

	if (appends && !is_removed(file, &status))
		error = append(file->fd, (off_t)status.stx_size, bytes, length, is_last);
	else
		error = replace(file, &status, bytes, length);
	free(headed);
	return error;
}

int file_put(struct file *file, const char *bytes, size_t length, unsigned flags)
{
	rights_enter();
	int error = put(file, bytes, length, flags);

	rights_leave();
	const char *line_end = memchr(bytes, '\n', length);

	if (!error && !file->has_dump && flags & FILE_HAS_HEADER && line_end)
		file->header = alloc_printf("%.*s", (int)(line_end + 1 - bytes), bytes);
	file->has_dump |= !error;
	return error;
}

void file_close(struct file *file)
{
	if (!file)
		return;
	rights_enter();
	if (file->is_new && !file->has_dump && is_at_its_name(file))
		unlinkat(file->folder_fd, file->name, 0);
	rights_leave();
	if (file->folder_fd >= 0)
		close(file->folder_fd);
	close(file->fd);
	free(file->name);
	free(file->header);
	free(file);
}
