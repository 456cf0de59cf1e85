/* The file or stream that a report goes to. It keeps what it held until there is a report. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "core/writer.h"
#include "report/file.h"

struct sink_options {
	const char *path; /* NULL for `fallback`, "-" for standard output */
	FILE *fallback;
	bool in_background; /* writes return at once, and fail in sink_check() */
	bool must_be_new;   /* else -EEXIST; and the caller words all errors */
};

struct sink {
	struct sink_options options;
	char *name;
	FILE *stream;          /* where it is someone else's, such as standard output */
	struct file *file;     /* where it is a regular file of its own */
	int fd;                /* of any but such a file; else -1 */
	struct writer *writer; /* in the background */
	bool has_failed;       /* the user has been told */
	bool is_spent[2];      /* standard output and error: it is no use falling back on them */
};

/* Call sink_close() in any case. */
int sink_open(const struct sink_options *options, struct sink *sink);
/* Takes over one dump, with the flags of file.h. In one system call if the destination takes it. */
int sink_write(struct sink *sink, char *bytes, size_t length, unsigned flags);
/* Whether a dump that is not needed had better be skipped. */
bool sink_is_behind(const struct sink *sink);
/* Whether it is the same pipe, socket or file as standard error. */
bool sink_shares_stderr(const struct sink *sink);
/* Tells, once, of a write that has failed in the background. */
int sink_check(struct sink *sink);
/* Ends the wait for a destination that takes no more, and says so. */
int sink_give_up(struct sink *sink);
/* After a failure, turns it to a standard stream that has not failed. False if none is left. */
bool sink_fall_back(struct sink *sink);
/* Removes a file that sink_open() created, if nothing was written to it. */
void sink_close(struct sink *sink);
