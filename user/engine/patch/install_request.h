/* What install.h is asked for, and what it answers. */
#pragma once

#include "code/window.h"
#include "hook.h"
#include "target/modules.h"
#include "target/tracee.h"

/* The windows of one module, by rising address, and a site for each of their hooks, in order. A
 * site counts as changed if its padding does, so zero that. */
struct module_patches {
	struct code *code;
	struct window *windows;
	size_t window_count;
	struct hook_site
		*sites; /* with `handler` from the hook's start, and `address` as in the file */
	size_t site_count;
};

struct patches {
	struct module_patches *modules;
	size_t count;
};

/* What goes into the reservation of hook.h. */
struct hook_files {
	const uint8_t *code;
	size_t code_size;
	int shared_fd;
	int clocks_fd; /* or -1 */
};

struct install_request {
	const struct modules *modules;
	const struct patches *patches;
	const struct hook_files *files;
	void *context;
	/*
	 * The process has the hook at that address, and no new patch yet. With `is_fresh`, the
	 * hook's private memory is all zero, and no thread is in it. While the process is stopped,
	 * this is called on another thread.
	 */
	int (*prepare)(void *context, struct tracee *tracee, uint64_t hook_address, bool is_fresh);
	/* A window that is left out, as when its bytes are not the file's. `why` is a constant. */
	void (*refuse)(void *context, const struct code *code, const struct window *window,
		       const char *why);
	int guardian_pid; /* see guardian_needs_leave() */
	/* Where a mapping with code of pmbpf's starts. It may be NULL. */
	void (*note_code)(void *context, uint64_t address);
};

struct install_result {
	uint64_t hook_address; /* 0 if it has none, and needs none */
	size_t kept, written, restored;
	uint64_t paused_ns; /* 0 if it did not have to be stopped */
};
