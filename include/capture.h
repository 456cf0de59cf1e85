/* A thread's registers and stack, as a BPF program copies them for user space to unwind. */
#pragma once

#include "returns_note.h"

/* Room for the kernel's struct pt_regs, or on arm64 its struct user_pt_regs. */
#define CAPTURE_REGISTERS 34
#define CAPTURE_SEGMENTS 2
#define CAPTURE_LABEL_BYTES 64

struct capture_segment {
	__u64 address, bytes;
};

/* The segments' bytes follow the pending returns that are in use. */
struct capture {
	__u64 label[CAPTURE_LABEL_BYTES / sizeof(__u64)]; /* for whoever sends it */
	__u64 registers[CAPTURE_REGISTERS];
	/* The running stack, and the one that a signal handler or Go's runtime has come from. */
	struct capture_segment segments[CAPTURE_SEGMENTS];
	__u32 bytes;     /* of all this */
	__u8 is_trapped; /* the kernel was handling a uprobe */
	__u8 has_holes;  /* pages that were not in memory read as zero */
	struct returns_note returns;
};

/*
 * Captures lie in a pool that is allocated beforehand, since the scheduler's hooks can get no large
 * block. Each class of slots has its own, so that sleepers cannot take those of brief uses.
 */
#define CAPTURE_KIB 1024ULL
#define SHALLOW_SLOTS 1024
#define SHALLOW_BYTES (8 * CAPTURE_KIB)
#define COROUTINE_SLOTS 256
#define COROUTINE_BYTES (16 * CAPTURE_KIB)
#define DEEP_SLOTS 128
#define DEEP_BYTES (64 * CAPTURE_KIB)
#define BRIEF_SLOTS 16
#define BRIEF_BYTES (256 * CAPTURE_KIB)

/* The pool begins with a word for each SHALLOW_BYTES of it: nonzero where a taken slot starts. */
#define POOL_OWNER_BYTES (32 * CAPTURE_KIB)
#define SHALLOW_START POOL_OWNER_BYTES
#define COROUTINE_START (SHALLOW_START + SHALLOW_SLOTS * SHALLOW_BYTES)
#define DEEP_START (COROUTINE_START + COROUTINE_SLOTS * COROUTINE_BYTES)
#define BRIEF_START (DEEP_START + DEEP_SLOTS * DEEP_BYTES)
#define POOL_BYTES (BRIEF_START + BRIEF_SLOTS * BRIEF_BYTES)
