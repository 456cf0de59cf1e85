/* What uprobes hide of a thread's stack: written into the ring just before its sample. */
#pragma once

#include <linux/types.h>

/* The kernel's limit on nested uretprobes. */
#define MAX_PENDING_RETURNS 64

struct pending_return {
	__u64 entry_sp;
	__u64 address; /* that the trampoline's took the place of */
};

/* Only `count` of `pending` are written, the innermost first. */
struct returns_note {
	__u64 stepped_ip; /* the probed instruction, while a copy of it is stepped; else 0 */
	__u64 count;
	struct pending_return pending[MAX_PENDING_RETURNS];
};
