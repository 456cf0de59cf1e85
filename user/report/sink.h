/* The file or stream that a report goes to. It keeps what it held until there is a report. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/types.h>

/* A user other than the one that pmbpf runs as. */
struct sink_owner {
	bool is_set;
	uid_t user;
	gid_t group;
};

struct sink {
	char *name;
	int fd;
	FILE *stream; /* set where the descriptor is someone else's, such as standard output */
	struct sink_owner owner; /* with whose rights the file was opened */
	bool is_regular_file;
	bool created;
	bool written;
};

/* A NULL path means `fallback`, and "-" standard output. */
int sink_open(const char *path, FILE *fallback, struct sink *sink);
/* The same with the owner's rights, where those suffice. A new file is theirs either way. */
int sink_open_as(const char *path, FILE *fallback, struct sink_owner owner, struct sink *sink);
/* In one system call if the destination takes it. A closed pipe is an error, not a signal. */
int sink_write(struct sink *sink, const char *bytes, size_t length);
/* The same, but a regular file first loses what was written to it before. */
int sink_replace(struct sink *sink, const char *bytes, size_t length);
/* Removes a file that sink_open() created, if nothing was written to it. */
void sink_close(struct sink *sink);
