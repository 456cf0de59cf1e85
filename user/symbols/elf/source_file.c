#include "symbols/elf/source_file.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "core/system.h"
#include "symbols/elf/image_parts.h"

static const char *const extensions[] = {
	"c",   "h",   "cc",    "cpp", "cxx", "c++", "hh",   "hpp", "hxx", "h++", "ipp",
	"tpp", "tcc", "inl",   "inc", "def", "ixx", "cppm", "cu",  "cuh", "m",   "mm",
	"rs",  "go",  "s",     "asm", "f",   "for", "f77",  "f90", "f95", "f03", "f08",
	"y",   "yy",  "l",     "ll",  "rl",  "re",  "ml",   "mll", "mly", "d",   "zig",
	"nim", "hs",  "swift", "pas", "pp",  "adb", "ads",  "pyx", "pxd", "cr",
};

/* Stands for a user who owns nothing. */
static const struct stat stranger = { .st_uid = (uid_t)-1, .st_gid = (gid_t)-1 };

static bool has_source_name(const char *path)
{
	const char *dot = strrchr(basename(path), '.');

	for (size_t i = 0; dot && i < ARRAY_SIZE(extensions); i++) {
		if (strcasecmp(dot + 1, extensions[i]) == 0)
			return true;
	}
	return !dot && strstr(path, "/include/"); /* as C++'s own headers are */
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* `right` is S_IROTH or S_IXOTH. Of the owner's groups, only that of their file is known. */
static bool permits(const struct stat *file, const struct stat *owner, mode_t right)
{
	int shift = file->st_uid == owner->st_uid ? 6 : file->st_gid == owner->st_gid ? 3 : 0;

	return file->st_mode >> shift & right;
}

/* Whether `path`, which is absolute and has no links, leads the owner from `root_fd` to the file.
 */
static bool leads_to(int root_fd, char *path, const struct stat *file, const struct stat *owner)
{
	const char *start = root_fd < 0 ? path : path + 1;
	struct stat step;

	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';

		int error = fstatat(root_fd, start, &step, AT_SYMLINK_NOFOLLOW);

		*slash = '/';
		if (error || !S_ISDIR(step.st_mode) || !permits(&step, owner, S_IXOTH))
			return false;
	}
	return fstatat(root_fd, start, &step, AT_SYMLINK_NOFOLLOW) == 0 &&
	       is_same_file(&step, file) && permits(file, owner, S_IROTH);
}

/* By the path that the kernel gives, since a link with a source file's name can lead anywhere. */
static bool may_be_read(int root_fd, int fd, const struct stat *file, const struct stat *owner)
{
	char *link = descriptor_path(fd), path[PATH_MAX] = "";
	bool is_named = readlink(link, path, sizeof(path) - 1) > 0 && has_source_name(path);

	free(link);
	if (!is_named || owner->st_uid == 0 || owner->st_uid == geteuid())
		return is_named;
	rights_enter();

	/* That path starts at the root of the file's mount namespace, which a chroot's is not. */
	bool is_allowed = leads_to(-1, path, file, owner) ||
			  (root_fd >= 0 && leads_to(root_fd, path, file, owner));

	rights_leave();
	return is_allowed;
}

static bool target_may_read(const struct image *image, int root_fd, const char *path,
			    const struct stat *file)
{
	int fd = open_regular_file_as(image->account, root_fd, path);
	struct stat status;
	bool may = fd >= 0 && fstat(fd, &status) == 0 && is_same_file(&status, file);

	if (fd >= 0)
		close(fd);
	return may;
}

static char *read_text(int fd, off_t size)
{
	if (size <= 0 || size > MAX_SOURCE_FILE_BYTES)
		return NULL;

	char *text = alloc_zeroed((size_t)size + 1, 1);

	if (pread(fd, text, (size_t)size, 0) == size && strlen(text) == (size_t)size)
		return text;
	free(text);
	return NULL;
}

static char *read_under(const struct image *image, int root_fd, const char *path,
			const struct stat *owner, struct stat *file)
{
	int fd = open_regular_file(root_fd, path);

	if (fd < 0)
		return NULL;

	bool is_allowed = fstat(fd, file) == 0 && may_be_read(root_fd, fd, file, owner) &&
			  target_may_read(image, root_fd, path, file);
	char *text = is_allowed ? read_text(fd, file->st_size) : NULL;

	close(fd);
	return text;
}

static bool has_own_root(const struct image *image)
{
	struct stat theirs, ours;

	return image->root_fd >= 0 && (fstat(image->root_fd, &theirs) || stat("/", &ours) ||
				       !is_same_file(&theirs, &ours));
}

char *source_file_read(const struct image *image, const char *path, bool *is_newer_than_image)
{
	const char *image_path = image->info.path;
	struct stat binary, file;

	if (!has_source_name(path) || fstat(image->info.fd, &binary))
		return NULL;

	int folder_length = *path == '/' ? 0 : (int)(basename(image_path) - image_path);
	char *whole = alloc_printf("%.*s%s", folder_length, image_path, path);
	/* A container's root is nobody outside it. */
	const struct stat *owner_here = has_own_root(image) && !binary.st_uid ? &stranger : &binary;
	char *text = image->root_fd < 0 ? NULL
					: read_under(image, image->root_fd, whole, &binary, &file);

	if (!text)
		text = read_under(image, -1, whole, owner_here, &file);
	if (!text && folder_length)
		text = read_under(image, -1, path, owner_here, &file);
	free(whole);
	*is_newer_than_image = text && (file.st_mtim.tv_sec != binary.st_mtim.tv_sec
						? file.st_mtim.tv_sec > binary.st_mtim.tv_sec
						: file.st_mtim.tv_nsec > binary.st_mtim.tv_nsec);
	return text;
}
