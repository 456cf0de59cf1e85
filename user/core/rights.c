#include "core/rights.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"

#define NEW_FILE_MODE 0666

/* Like the credentials that they stand for, these belong to the process. */
static struct account *invoker, *own;
static _Thread_local unsigned depth;

struct account *account_copy(const struct account *account)
{
	if (!account)
		return NULL;
	struct account *copy = alloc_zeroed(1, sizeof(*copy));

	*copy = *account;
	copy->name = alloc_string(account->name);
	copy->home = alloc_string(account->home);
	copy->groups = alloc_zeroed(account->group_count, sizeof(gid_t));
	for (size_t i = 0; i < account->group_count; i++)
		copy->groups[i] = account->groups[i];
	return copy;
}

void account_free(struct account *account)
{
	if (!account)
		return;
	free(account->groups);
	free(account->name);
	free(account->home);
	free(account);
}

/*
 * Raw system calls, since the C library's change every thread. Leaving user 0 takes the effective
 * capabilities along, which setfsuid() would not. Libraries trust the real ids, so those change
 * too; but not to a target's, who could then send pmbpf signals.
 */
static int act_as(const struct account *account)
{
	bool is_whole = account == invoker;

	if (syscall(SYS_setgroups, account->group_count, account->groups) ||
	    syscall(SYS_setresgid, is_whole ? account->group : own->group, account->group, -1) ||
	    syscall(SYS_setresuid, is_whole ? account->user : own->user, account->user, -1))
		return -errno;
	return 0;
}

static int act_as_pmbpf(void)
{
	return syscall(SYS_setresuid, own->user, own->user, -1) ? -errno : act_as(own);
}

static struct account *own_account(void)
{
	struct account *account = alloc_zeroed(1, sizeof(*account));
	int count = getgroups(0, NULL);

	account->user = getuid();
	account->group = getgid();
	account->groups = alloc_zeroed(count > 0 ? (size_t)count : 0, sizeof(gid_t));
	count = getgroups(count, account->groups);
	account->group_count = count > 0 ? (size_t)count : 0;
	return account;
}

int rights_set_invoker(const struct account *account)
{
	account_free(invoker);
	account_free(own);
	invoker = account_copy(account);
	own = account ? own_account() : NULL;
	if (!account)
		return 0;

	int error = act_as(invoker), error_back = act_as_pmbpf();

	return error ? error : error_back;
}

bool rights_have_invoker(void)
{
	return invoker != NULL;
}

const char *rights_advice(int cause)
{
	return invoker && (cause == EACCES || cause == EPERM)
		       ? "; under sudo, paths get the rights of the user who ran it, and "
			 "--keep-root uses root's"
		       : "";
}

/* Both changes have worked once, so only a kernel without memory refuses them now. */
void rights_enter(void)
{
	if (invoker && !depth++ && act_as(invoker))
		alloc_fail();
}

void rights_leave(void)
{
	if (invoker && !--depth && act_as_pmbpf())
		alloc_fail();
}

int rights_become_invoker(void)
{
	if (!invoker)
		return 0;
	if (syscall(SYS_setgroups, invoker->group_count, invoker->groups) ||
	    setresgid(invoker->group, invoker->group, invoker->group) ||
	    setresuid(invoker->user, invoker->user, invoker->user))
		return -errno;
	depth++;
	/* sudo has set these for root. */
	if (invoker->name &&
	    (setenv("HOME", invoker->home, true) || setenv("USER", invoker->name, true) ||
	     setenv("LOGNAME", invoker->name, true)))
		return -errno;
	return 0;
}

static int leave_with(int result)
{
	result = result < 0 ? -errno : result;
	rights_leave();
	return result;
}

/* -1 unless the path is a usual name of a descriptor. */
static int named_descriptor(const char *path)
{
	static const char *const folders[] = { "/dev/fd/", "/proc/self/fd/" };

	for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
		if (strncmp(path, folders[i], strlen(folders[i])) == 0)
			return (int)system_number(alloc_string(path + strlen(folders[i])), 10, -1);
	}
	return strcmp(path, "/dev/stdin") == 0 ? STDIN_FILENO : -1;
}

/* A pipe that sudo made is root's. All descriptors that pmbpf makes itself close on exec. */
static int copy_inherited(const char *path, int flags)
{
	int fd = named_descriptor(path), mode = fcntl(fd, F_GETFL) & O_ACCMODE;

	if (fcntl(fd, F_GETFD) != 0 || (mode != O_RDWR && mode != (flags & O_ACCMODE)))
		return -EACCES;
	fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

int rights_open(const char *path, int flags)
{
	rights_enter();
	int fd = leave_with(open(path, flags | O_CLOEXEC | O_NOCTTY, NEW_FILE_MODE));

	return fd == -EACCES && invoker ? copy_inherited(path, flags) : fd;
}

FILE *rights_open_stream(const char *path)
{
	int fd = rights_open(path, O_RDONLY);
	FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

	if (fd < 0)
		errno = -fd;
	else if (!stream)
		alloc_fail();
	return stream;
}

int rights_stat(const char *path, struct stat *status)
{
	rights_enter();
	return leave_with(stat(path, status));
}

int rights_access(const char *path, int mode)
{
	rights_enter();
	return leave_with(faccessat(AT_FDCWD, path, mode, AT_EACCESS));
}

char *rights_real_path(const char *path)
{
	rights_enter();
	char *real = realpath(path, NULL);

	rights_leave();
	return real;
}

static int open_handle(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC,
				.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS };
	int handle = root_fd < 0 ? open(path, O_PATH | O_CLOEXEC)
				 : (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));

	return handle < 0 ? -errno : handle;
}

/* Takes over the handle, and goes through it, so that the file opened is the file checked. */
static int open_if_regular(int handle)
{
	struct stat status;
	int fd = -EINVAL;

	if (handle < 0)
		return handle;
	if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode)) {
		char *link = descriptor_path(handle);

		fd = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
		if (fd < 0)
			fd = -errno;
		free(link);
	}
	close(handle);
	return fd;
}

int open_regular_file(int root_fd, const char *path)
{
	rights_enter();
	int fd = open_if_regular(open_handle(root_fd, path));

	rights_leave();
	return fd;
}

int open_regular_file_as(const struct account *target, int root_fd, const char *path)
{
	if (!target || !invoker || depth)
		return open_regular_file(root_fd, path);
	int fd = act_as(target) ? -EPERM : open_if_regular(open_handle(root_fd, path));

	if (act_as_pmbpf())
		alloc_fail();
	return fd;
}

int open_kernel_link(const char *path)
{
	return open_if_regular(open_handle(-1, path));
}

int open_known_file(const char *path, dev_t device, ino_t inode)
{
	int handle = open_handle(-1, path);
	struct stat status;

	if (handle < 0)
		return -ENOENT;
	if (fstat(handle, &status) == 0 && status.st_dev == device && status.st_ino == inode)
		return open_if_regular(handle);
	close(handle);
	return -ENOENT;
}

int open_system_file(const char *folder, const char *path)
{
	int handle = open_handle(-1, path);

	if (handle < 0)
		return -ENOENT;
	char *link = descriptor_path(handle), *real = realpath(link, NULL);
	char *top = realpath(folder, NULL);
	bool is_below =
		real && top && strncmp(real, top, strlen(top)) == 0 && real[strlen(top)] == '/';

	free(top);
	free(real);
	free(link);
	if (is_below)
		return open_if_regular(handle);
	close(handle);
	return -ENOENT;
}
