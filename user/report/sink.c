#include "report/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"

static bool is_open_as(const char *path, int fd)
{
	struct stat named, opened;

	return stat(path, &named) == 0 && fstat(fd, &opened) == 0 &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

/*
 * Opening /dev/stdout anew would start at offset 0 of a redirection, and truncating it would take
 * the target's own output along.
 */
static FILE *standard_stream_at(const char *path)
{
	if (strcmp(path, "-") == 0)
		return stdout;
	if (strcmp(path, "/dev/null") == 0)
		return NULL;
	if (is_open_as(path, STDOUT_FILENO))
		return stdout;
	return is_open_as(path, STDERR_FILENO) ? stderr : NULL;
}

static int refuse(const struct sink *sink, int cause)
{
	return log_error(cause, "cannot write the report to %s: %s; name another place with -o",
			 sink->name, strerror(cause));
}

static int borrow_stream(FILE *stream, struct sink *sink)
{
	sink->stream = stream;
	sink->fd = fileno(stream);
	sink->name = alloc_string(stream == stderr ? "standard error" : "standard output");

	int flags = fcntl(sink->fd, F_GETFL);

	return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? refuse(sink, EBADF) : 0;
}

/* Only for this thread, and only for files. Returns whose rights it had before. */
static struct sink_owner take_rights(struct sink_owner owner)
{
	if (!owner.is_set)
		return owner;

	gid_t group = (gid_t)setfsgid(owner.group);

	return (struct sink_owner){ true, (uid_t)setfsuid(owner.user), group };
}

static int open_as(struct sink_owner owner, struct sink *sink)
{
	const int flags = O_WRONLY | O_CLOEXEC | O_NOCTTY;
	const mode_t mode = 0666;
	struct sink_owner before = take_rights(owner);

	sink->owner = owner;
	sink->fd = open(sink->name, flags | O_CREAT | O_EXCL, mode);
	sink->created = sink->fd >= 0;
	/* O_CREAT again, for a dangling link and for the kernel's checks in sticky folders. */
	if (sink->fd < 0 && errno == EEXIST)
		sink->fd = open(sink->name, flags | O_CREAT, mode);

	int cause = sink->fd < 0 ? errno : 0;

	take_rights(before);
	return cause;
}

static int open_file(const char *path, struct sink_owner owner, struct sink *sink)
{
	struct stat status;

	sink->name = alloc_string(path);

	int cause = open_as(owner, sink);

	if (owner.is_set && (cause == EACCES || cause == EPERM)) {
		cause = open_as((struct sink_owner){ 0 }, sink);
		if (sink->created && fchown(sink->fd, owner.user, owner.group) != 0)
			log_warning("%s stays root's: %s", path, strerror(errno));
	}
	if (cause)
		return refuse(sink, cause);
	sink->is_regular_file = fstat(sink->fd, &status) == 0 && S_ISREG(status.st_mode);
	return 0;
}

int sink_open_as(const char *path, FILE *fallback, struct sink_owner owner, struct sink *sink)
{
	FILE *stream = path ? standard_stream_at(path) : fallback;

	*sink = (struct sink){ .fd = -1 };

	int error = path && !stream ? open_file(path, owner, sink) : borrow_stream(stream, sink);

	if (error)
		sink_close(sink);
	return error;
}

int sink_open(const char *path, FILE *fallback, struct sink *sink)
{
	return sink_open_as(path, fallback, (struct sink_owner){ 0 }, sink);
}

static int write_all(int fd, const char *bytes, size_t length)
{
	while (length) {
		ssize_t written = write(fd, bytes, length);

		if (written >= 0) {
			bytes += written;
			length -= (size_t)written;
		} else if (errno == EAGAIN) {
			/* The target shares our streams, and may have made them non-blocking. */
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		} else if (errno != EINTR) {
			return -errno;
		}
	}
	return 0;
}

/* Blocks the signals rather than ignore them, because a target would inherit the latter. */
static int write_without_signals(int fd, const char *bytes, size_t length)
{
	sigset_t fatal, previous;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &previous);

	int error = write_all(fd, bytes, length);

	if (error)
		sigtimedwait(&fatal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return error;
}

static int empty_file(int fd)
{
	return ftruncate(fd, 0) != 0 || lseek(fd, 0, SEEK_SET) != 0 ? -errno : 0;
}

static int put(struct sink *sink, const char *bytes, size_t length, bool replaces)
{
	int error = 0;

	if (sink->stream)
		fflush(sink->stream);
	else if (replaces && sink->is_regular_file)
		error = empty_file(sink->fd);
	if (!error) {
		sink->written = true;
		error = write_without_signals(sink->fd, bytes, length);
	}
	if (error)
		return log_error(-error, "cannot write the report to %s: %s", sink->name,
				 strerror(-error));
	return 0;
}

int sink_write(struct sink *sink, const char *bytes, size_t length)
{
	return put(sink, bytes, length, !sink->written);
}

int sink_replace(struct sink *sink, const char *bytes, size_t length)
{
	return put(sink, bytes, length, true);
}

void sink_close(struct sink *sink)
{
	if (sink->created && !sink->written) {
		struct sink_owner before = take_rights(sink->owner);

		if (is_open_as(sink->name, sink->fd))
			unlink(sink->name);
		take_rights(before);
	}
	if (!sink->stream && sink->fd >= 0)
		close(sink->fd);
	free(sink->name);
	*sink = (struct sink){ .fd = -1 };
}
