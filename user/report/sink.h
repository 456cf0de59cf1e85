/* The file or stream that a report goes to. It keeps what it held until there is a report. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

struct sink {
	char *name;
	int fd;
	FILE *stream; /* set where the descriptor is someone else's, such as standard output */
	bool created;
	bool written;
};

/* A NULL path means `fallback`, and "-" standard output. */
int sink_open(const char *path, FILE *fallback, struct sink *sink);
/* In one system call if the destination takes it. A closed pipe is an error, not a signal. */
int sink_write(struct sink *sink, const char *bytes, size_t length);
/* Removes a file that sink_open() created, if nothing was written to it. */
void sink_close(struct sink *sink);
