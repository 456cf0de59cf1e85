/* What the kernel side sends for --why, in one ring. */
#pragma once

#include "capture.h"
#include "waits.h"

#define WHY_RING_BYTES (16U << 20)
#define MAX_CALLEES 64

enum why_record_type {
	WHY_WAIT,   /* a long one has ended. It is a capture's label, if there was a slot */
	WHY_SAMPLE, /* a capture's label */
	WHY_END,    /* of a call that is kept. It begins a struct why_inside */
	/* A capture's label: the stack of the thread's ranked calls that ended from `started_ns`
	 * on. */
	WHY_CALLERS,
	WHY_FORGET, /* no call of that history is open any more */
};

struct why_record {
	__u64 time_ns;
	__u64 history; /* names the waits and samples of an outermost call and of those within it */
	__u64 started_ns;
	__u32 pid, tid;
	__u32 function;
	__u8 type;
	__u8 reason;
	__u8 is_ranked;    /* the call is among the slowest so far */
	__u8 is_in_kernel; /* for a sample */
	union {
		struct {
			__u64 blocked_ns, run_queue_ns, quota_ns;
		} wait;
		struct {
			__u64 wall_ns, epoch;
		} end;
		struct {
			__u64 has_returned; /* else the capture's first frame is the call's own */
		} callers;
	};
};

_Static_assert(sizeof(struct why_record) == CAPTURE_LABEL_BYTES, "it is a capture's label");

struct why_sum {
	__u64 count, ns;
};

struct why_callee {
	__u64 function;
	struct why_sum sum;
};

/* What is added up for a call in progress. Only the callees in use are sent. */
struct why_inside {
	struct why_record record;
	struct why_sum short_waits[WAIT_REASONS]; /* those that were not sent one by one */
	struct why_sum other_callees;
	__u64 has_waits, callee_count;
	struct why_callee callees[MAX_CALLEES];
};

struct why_control {
	__u64 sample_cost_ns, sample_period_ns;
	__u64 paid_until_ns[WHY_SAMPLE + 1]; /* see why_can_afford() */
	__u64 lost;                          /* records that the ring had no room for */
	__u64 unaffordable;                  /* long waits and samples that came too fast */
	__u64 without_slot;                  /* long waits and samples without their stack */
};
