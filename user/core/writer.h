/*
 * Writing that never makes its caller wait: a thread does the waiting. O_NONBLOCK is no substitute,
 * as the target shares pmbpf's streams, and a file on a dead server ignores it.
 *
 * Writers with one destination share a thread, so what they send arrives whole and in order.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct writer;

/* Runs in the thread. Returns 0, or a negative errno, after which it is called no more. */
typedef int writer_put(void *context, const char *bytes, size_t length, unsigned flags);

/* The descriptor stays the caller's. Without `put`, bytes go to it by write_whole(). */
struct writer *writer_open(int fd, writer_put *put, void *context);
/* False if it has a backlog: it then goes on with that, and the context must stay. */
bool writer_close(struct writer *writer);

/* Takes over the bytes. The caller bounds the backlog. `flags` are for `put`. */
void writer_send(struct writer *writer, char *bytes, size_t length, unsigned flags);
/* The same, but gives an idle destination a moment, so that the bytes are mostly out on return. */
void writer_send_now(struct writer *writer, char *bytes, size_t length);
/* The bytes that were sent and are not yet written. */
size_t writer_backlog(struct writer *writer);
/* Whether the backlog was gone within the time. */
bool writer_wait(struct writer *writer, uint64_t timeout_ns);

/* Readable once a write has failed or the backlog has gone, until writer_error() is called. */
int writer_fd(const struct writer *writer);
/* That of the first write that failed, or 0. */
int writer_error(struct writer *writer);
/*
 * For when the wait must end: enlarges a pipe or a socket to take all that is left, so that its
 * reader finds no half line. Returns whether the backlog is gone.
 */
bool writer_force(struct writer *writer);

/*
 * Writes all the bytes, however long that takes. A closed pipe is an error, not a signal. If the
 * end of a regular file has no room for all, it keeps none.
 */
int write_whole(int fd, const char *bytes, size_t length);
