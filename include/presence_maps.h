/* What a process's exit compares its memory with, to find probes that it has lost. */
#pragma once

#include <linux/types.h>

#define MAX_LAYOUTS 64
#define MAX_PROBED_PAGES 256

/*
 * Tells address spaces apart. A forked child has its parent's, so one entry serves them all. Zeroes
 * stand for any that has no entry.
 */
struct layout {
	__u64 end_code, start_stack;
};

struct probed_page {
	__u64 address;     /* of one of its probes */
	__u64 original[2]; /* what the file has there */
	__u32 probe;       /* as user space counts them */
};

struct probed_pages {
	__u32 generation, count;
	struct probed_page items[MAX_PROBED_PAGES];
};
