#include "report/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"

/* A pipe is its own buffer. A file has none that would tide it over one slow write. */
#define FILE_BACKLOG_BYTES ((size_t)1 << 20)

static bool is_open_as(const struct stat *status, int fd)
{
	struct stat opened;

	return fstat(fd, &opened) == 0 && status->st_dev == opened.st_dev &&
	       status->st_ino == opened.st_ino;
}

/*
 * Opening /dev/stdout anew would start at offset 0 of a redirection, and truncating it would take
 * the target's own output along.
 */
static FILE *standard_stream_at(const char *path)
{
	struct stat named;

	if (strcmp(path, "-") == 0)
		return stdout;
	if (strcmp(path, "/dev/null") == 0 || rights_stat(path, &named))
		return NULL;
	if (is_open_as(&named, STDOUT_FILENO))
		return stdout;
	return is_open_as(&named, STDERR_FILENO) ? stderr : NULL;
}

static int borrow_stream(FILE *stream, struct sink *sink)
{
	sink->stream = stream;
	sink->fd = fileno(stream);
	sink->name = alloc_string(stream == stderr ? "standard error" : "standard output");
	if (sink->options.in_background)
		sink->writer = writer_open(sink->fd, NULL, NULL);

	int flags = fcntl(sink->fd, F_GETFL);

	return flags < 0 || (flags & O_ACCMODE) == O_RDONLY ? -EBADF : 0;
}

static int put_in_file(void *file, const char *bytes, size_t length, unsigned flags)
{
	return file_put(file, bytes, length, flags);
}

static int open_path(const char *path, struct sink *sink)
{
	int fd = rights_open(path, O_WRONLY | O_CREAT | O_EXCL);
	bool is_new = fd >= 0;
	struct stat status;

	sink->name = alloc_string(path);
	/* O_CREAT again, for a dangling link and for the kernel's checks in sticky folders. */
	if (fd == -EEXIST && !sink->options.must_be_new)
		fd = rights_open(path, O_WRONLY | O_CREAT);
	if (fd < 0)
		return fd;
	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
		sink->file = file_adopt(fd, path, is_new);
	else
		sink->fd = fd;
	if (sink->options.in_background)
		sink->writer = writer_open(fd, sink->file ? put_in_file : NULL, sink->file);
	return 0;
}

int sink_open(const struct sink_options *options, struct sink *sink)
{
	const char *path = options->path;
	FILE *stream = !path ? options->fallback
			     : (options->must_be_new ? NULL : standard_stream_at(path));

	*sink = (struct sink){ .options = *options, .fd = -1 };

	int error = path && !stream ? open_path(path, sink) : borrow_stream(stream, sink);

	if (!error || options->must_be_new)
		return error;
	return log_error(-error, "cannot write the report to %s: %s; name another place with -o%s",
			 sink->name, strerror(-error), rights_advice(-error));
}

static int fail(struct sink *sink, int error, const char *why)
{
	struct stat status;

	if (!sink->has_failed && !sink->options.must_be_new)
		log_error(-error, "cannot write the report to %s: %s", sink->name, why);
	sink->has_failed = true;
	for (int i = 0; i < 2 && fstat(sink->fd, &status) == 0; i++)
		sink->is_spent[i] |= is_open_as(&status, STDOUT_FILENO + i);
	return error;
}

int sink_write(struct sink *sink, char *bytes, size_t length, unsigned flags)
{
	if (sink->writer) {
		writer_send(sink->writer, bytes, length, flags);
		return 0;
	}
	if (sink->stream)
		fflush(sink->stream);

	int error = sink->file ? file_put(sink->file, bytes, length, flags)
			       : write_whole(sink->fd, bytes, length);

	free(bytes);
	return error ? fail(sink, error, strerror(-error)) : 0;
}

bool sink_is_behind(const struct sink *sink)
{
	return sink->writer && writer_backlog(sink->writer) > (sink->file ? FILE_BACKLOG_BYTES : 0);
}

bool sink_shares_stderr(const struct sink *sink)
{
	struct stat status;

	return fstat(sink->fd, &status) == 0 && !S_ISCHR(status.st_mode) &&
	       is_open_as(&status, STDERR_FILENO);
}

int sink_check(struct sink *sink)
{
	int error = sink->writer ? writer_error(sink->writer) : 0;

	return error && !sink->has_failed ? fail(sink, error, strerror(-error)) : 0;
}

int sink_give_up(struct sink *sink)
{
	int error = fail(sink, -EINTR,
			 sink->file ? "its file system does not answer" : "nobody is reading it");

	writer_force(sink->writer);
	return error;
}

void sink_close(struct sink *sink)
{
	/* A thread that is stuck in the file keeps it. */
	if (writer_close(sink->writer))
		file_close(sink->file);
	if (!sink->stream && sink->fd >= 0)
		close(sink->fd);
	free(sink->name);
	*sink = (struct sink){ .options = sink->options,
			       .fd = -1,
			       .is_spent = { sink->is_spent[0], sink->is_spent[1] } };
}

bool sink_fall_back(struct sink *sink)
{
	/* First where the report would have gone without -o. */
	for (int tries = 0, i = sink->options.fallback == stderr; tries < 2; tries++, i = !i) {
		if (sink->is_spent[i])
			continue;
		sink_close(sink);
		sink->is_spent[i] = true;
		if (borrow_stream(i ? stderr : stdout, sink) == 0) {
			log_note("printing the table on %s instead", sink->name);
			return true;
		}
	}
	sink->has_failed = true;
	return false;
}
