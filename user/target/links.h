/* Attaching programs to places in a file. Nothing is pinned, so the probes die with pmbpf. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/notes.h"

/* With no pids, it lets every process through. */
struct filter {
	const int *pids;
	size_t count;
};

struct link_request {
	int program_fd;
	int attach_type; /* 0 for one perf event at each place, on kernels without multi links */
	bool at_return;
	struct filter filter; /* those of its processes that have ended are passed over */
	int file_fd;
	const char *file_name;
	struct notes *warnings; /* for instructions that the kernel refuses; may be NULL */
	uint64_t *file_offsets, *cookies;
	uint64_t *semaphore_offsets; /* of the counters that the kernel raises; 0 for none */
	size_t count;
};

struct links {
	int *fds;
	size_t count, place_count;
};

void link_request_add(struct link_request *request, uint64_t file_offset, uint64_t cookie);
/* All links on a place must name the same semaphore. */
void link_request_add_usdt(struct link_request *request, uint64_t file_offset, uint64_t cookie,
			   uint64_t semaphore_offset);
/* Attaches all that the kernel takes, and empties the request's list of places. */
int links_attach(struct links *links, struct link_request *request);
/* Leaves `from` empty. */
void links_move(struct links *to, struct links *from);

/* What the kernel answers to a multi link on a folder: -EBADF if all else about it is right. */
int link_try_multi(int program_fd, int attach_type, int pid);
