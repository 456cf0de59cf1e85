/* Attaching programs to places in a file. Nothing is pinned, so the probes die with pmbpf. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct multi_link {
	int program_fd;
	int attach_type; /* 0 for one perf event at each place, on kernels without the link */
	bool at_return;
	const char *path;
	const uint64_t *file_offsets, *cookies;
	size_t count;
	int pid; /* 0 for every process */
};

struct links {
	int *fds;
	size_t count;
};

/* Returns the link's descriptor. */
int link_create_multi(const struct multi_link *link);

/* Attaches all that the kernel takes. Sets `refused[i]` for an instruction that it will not. */
int links_attach(struct links *links, const struct multi_link *link, bool *refused);
/* Leaves `from` empty. */
void links_move(struct links *to, struct links *from);

/* Links that are being closed in the background: each close waits for grace periods. */
struct closing;

/* Makes closes take turns, and keeps each from beginning while `is_shut` says so. */
struct turnstile {
	pthread_mutex_t turn;
	bool (*is_shut)(const void *context);
	const void *context;
	uint64_t patience_ns;     /* after which a close begins anyway */
	bool *_Atomic is_closing; /* unless NULL, it is set during each close */
};

/* Leaves `links` empty. Without a turnstile, the closes run side by side. */
struct closing *links_close(struct links *links, struct turnstile *turnstile);
/* Returns whether they are closed by then. */
bool closing_wait(struct closing *closing, uint64_t timeout_ns);
/* Waits until they are all closed. */
void closing_finish(struct closing *closing);
