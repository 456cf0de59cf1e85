#include "core/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/system.h"

#define MOMENT_NS (20 * NS_PER_MS)
#define FORCE_NS (500 * NS_PER_MS)

struct job {
	STAILQ_ENTRY(job) link;
	struct writer *writer;
	char *bytes;
	size_t length;
	unsigned flags;
};

struct destination {
	SLIST_ENTRY(destination) link;
	dev_t device;
	ino_t inode;
	STAILQ_HEAD(, job) jobs; /* the first is being written */
	bool has_thread;
};

struct writer {
	struct destination *destination;
	int fd, event_fd;
	writer_put *put;
	void *context;
	size_t backlog;
	int error;
};

/* They and their threads last as long as the process. The lock is never held across a write. */
static SLIST_HEAD(, destination) destinations;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_changed = PTHREAD_COND_INITIALIZER;

/* Only if nobody else has written after it. */
static void take_back(int fd, size_t length)
{
	off_t end = lseek(fd, 0, SEEK_CUR);
	struct stat status;

	if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_size == end &&
	    ftruncate(fd, end - (off_t)length) == 0)
		lseek(fd, 0, SEEK_END);
}

int write_whole(int fd, const char *bytes, size_t length)
{
	sigset_t fatal, previous;
	size_t done = 0;
	int error = 0;

	sigemptyset(&fatal);
	sigaddset(&fatal, SIGPIPE);
	sigaddset(&fatal, SIGXFSZ);
	pthread_sigmask(SIG_BLOCK, &fatal, &previous);
	while (!error && done < length) {
		ssize_t written = write(fd, bytes + done, length - done);

		if (written >= 0)
			done += (size_t)written;
		else if (errno == EAGAIN)
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno != EINTR)
			error = -errno;
	}
	if (error)
		sigtimedwait(&fatal, NULL, &(struct timespec){ 0 });
	if (error && done)
		take_back(fd, done);
	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	return error;
}

/* With the lock, which it gives up meanwhile. */
static void do_first_job(struct destination *destination)
{
	struct job *job = STAILQ_FIRST(&destination->jobs);
	struct writer *writer = job->writer;
	int error = writer->error;

	pthread_mutex_unlock(&lock);
	if (!writer->put)
		error = write_whole(writer->fd, job->bytes, job->length);
	else if (!error)
		error = writer->put(writer->context, job->bytes, job->length, job->flags);
	free(job->bytes);
	pthread_mutex_lock(&lock);
	STAILQ_REMOVE_HEAD(&destination->jobs, link);
	writer->backlog -= MAX(job->length, 1);
	writer->error = writer->error ? writer->error : error;
	if (error || !writer->backlog)
		eventfd_write(writer->event_fd, 1);
	pthread_cond_broadcast(&has_changed);
	free(job);
}

static void *serve(void *argument)
{
	struct destination *destination = argument;

	pthread_mutex_lock(&lock);
	for (;;) {
		while (STAILQ_EMPTY(&destination->jobs))
			pthread_cond_wait(&has_changed, &lock);
		do_first_job(destination);
	}
	return NULL;
}

static bool start_thread(struct destination *destination)
{
	sigset_t all, previous;
	pthread_t thread;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &previous);
	bool has_started = pthread_create(&thread, NULL, serve, destination) == 0;

	pthread_sigmask(SIG_SETMASK, &previous, NULL);
	if (has_started)
		pthread_detach(thread);
	return has_started;
}

static struct destination *destination_of(int fd)
{
	struct destination *destination;
	struct stat status = { 0 };
	unsigned terminal;

	fstat(fd, &status);
	/* /dev/tty is another inode for the same terminal. */
	if (isatty(fd) && ioctl(fd, TIOCGDEV, &terminal) == 0)
		status = (struct stat){ .st_dev = terminal };
	SLIST_FOREACH(destination, &destinations, link)
	{
		if (destination->device == status.st_dev && destination->inode == status.st_ino)
			return destination;
	}
	destination = alloc_zeroed(1, sizeof(*destination));
	destination->device = status.st_dev;
	destination->inode = status.st_ino;
	STAILQ_INIT(&destination->jobs);
	SLIST_INSERT_HEAD(&destinations, destination, link);
	return destination;
}

struct writer *writer_open(int fd, writer_put *put, void *context)
{
	struct writer *writer = alloc_zeroed(1, sizeof(*writer));

	pthread_mutex_lock(&lock);
	*writer = (struct writer){ .destination = destination_of(fd),
				   .fd = put ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1),
				   .event_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
				   .put = put,
				   .context = context };
	pthread_mutex_unlock(&lock);
	return writer;
}

bool writer_close(struct writer *writer)
{
	if (!writer)
		return true;
	if (writer_backlog(writer))
		return false;
	if (writer->fd >= 0)
		close(writer->fd);
	close(writer->event_fd);
	free(writer);
	return true;
}

void writer_send(struct writer *writer, char *bytes, size_t length, unsigned flags)
{
	struct destination *destination = writer->destination;
	struct job *job = alloc_zeroed(1, sizeof(*job));

	*job = (struct job){ .writer = writer, .bytes = bytes, .length = length, .flags = flags };
	pthread_mutex_lock(&lock);
	STAILQ_INSERT_TAIL(&destination->jobs, job, link);
	/* An empty document, too, has to take the old one's place. */
	writer->backlog += MAX(length, 1);
	if (!destination->has_thread)
		destination->has_thread = start_thread(destination);
	/* At the limit of threads, waiting is better than losing the bytes. */
	if (!destination->has_thread)
		do_first_job(destination);
	pthread_cond_broadcast(&has_changed);
	pthread_mutex_unlock(&lock);
}

void writer_send_now(struct writer *writer, char *bytes, size_t length)
{
	pthread_mutex_lock(&lock);
	bool is_idle = STAILQ_EMPTY(&writer->destination->jobs);

	pthread_mutex_unlock(&lock);
	writer_send(writer, bytes, length, 0);
	if (is_idle)
		writer_wait(writer, MOMENT_NS);
}

size_t writer_backlog(struct writer *writer)
{
	pthread_mutex_lock(&lock);
	size_t backlog = writer->backlog;

	pthread_mutex_unlock(&lock);
	return backlog;
}

bool writer_wait(struct writer *writer, uint64_t timeout_ns)
{
	struct timespec deadline = timespec_from_ns(monotonic_ns() + timeout_ns);

	pthread_mutex_lock(&lock);
	while (writer->backlog &&
	       pthread_cond_clockwait(&has_changed, &lock, CLOCK_MONOTONIC, &deadline) == 0)
		continue;
	bool is_done = !writer->backlog;

	pthread_mutex_unlock(&lock);
	return is_done;
}

int writer_fd(const struct writer *writer)
{
	return writer->event_fd;
}

int writer_error(struct writer *writer)
{
	pthread_mutex_lock(&lock);
	eventfd_read(writer->event_fd, &(eventfd_t){ 0 });
	int error = writer->error;

	pthread_mutex_unlock(&lock);
	return error;
}

bool writer_force(struct writer *writer)
{
	const struct job *job;
	socklen_t length = sizeof(int);
	size_t room = 0;

	/* Generously: a short write takes a memory page of a pipe; a socket counts its overhead. */
	pthread_mutex_lock(&lock);
	STAILQ_FOREACH(job, &writer->destination->jobs, link)
	{
		room += 2 * job->length + PIPE_BUF;
	}
	pthread_mutex_unlock(&lock);

	int size = fcntl(writer->fd, F_GETPIPE_SZ);

	if (room && size > 0) {
		fcntl(writer->fd, F_SETPIPE_SZ, (int)MIN((size_t)size + room, INT_MAX / 2));
	} else if (room && getsockopt(writer->fd, SOL_SOCKET, SO_SNDBUF, &size, &length) == 0) {
		/* A socket wakes its writer only when it is three quarters empty. */
		size = (int)MIN(4 * ((size_t)size + room), INT_MAX / 2);
		if (setsockopt(writer->fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, length))
			setsockopt(writer->fd, SOL_SOCKET, SO_SNDBUF, &size, length);
	}
	return writer_wait(writer, FORCE_NS);
}
