/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What --why keeps for each thread and each stack of calls. */
#pragma once

#include "common.h"
#include "why_records.h"

const volatile bool has_why = false;
const volatile __u64 long_wait_ns = 0;

struct why_control why_control;

/* The entries of the outermost calls and the first spans are cleared and used again. */
#define REUSED_CALLS 20
#define REUSED_SPANS 4

enum inside_state {
	INSIDE_ABSENT,
	INSIDE_CLEAR,
	INSIDE_IN_USE,
};

/* It goes with its stack from thread to thread. */
struct why_stack {
	__u64 history;      /* 0 until something has happened inside the outermost call */
	__u64 sent_ns;      /* when its latest wait or sample was sent, or 0 */
	__u64 waited_ns;    /* by the outermost call so far */
	__u64 suspended_ns; /* when its thread left it, until one is back; else 0 */
	__u64 slot;         /* of the capture that was taken then */
	__u8 insides[REUSED_CALLS + REUSED_SPANS]; /* an enum inside_state for each */
};

/* The thread's latest wait. Its length is worked out at the next hit or the next switch. */
struct why_wait {
	__u64 since_ns; /* 0 once that is done */
	__u64 switches, runtime_ns, run_queue_ns;
	__u64 cgroup_queue, throttled_ns; /* when it became runnable */
	__u64 limit_ns;                   /* of a WAIT_POLL, or 0 */
	__u32 slot, reason;
};

struct why_thread {
	struct why_wait wait;
	__u64 ranked_ns; /* when the first call ended that awaits its callers' stack; else 0 */
};
