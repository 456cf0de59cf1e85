/* What the kernel side of `sample --off-cpu` sends, and what user space tells it. */
#pragma once

#include "capture.h"
#include "tracker_maps.h"
#include "waits.h"

#define OFF_CPU_RING_BYTES (16U << 20)
#define OFF_CPU_THREADS 65536
/* The kernel's limit on pids. */
#define OFF_CPU_PIDS (1 << 22)

/*
 * A capture's label. It comes alone if the wait's stack is not needed, or could not be had. One
 * without times tells of a process that has come into the cgroup.
 */
struct wait_record {
	__u64 time_ns;
	/* Blocked until it was woken, then held by a quota, and then waiting for a CPU. */
	__u64 since_ns, woken_ns, quota_ns, until_ns;
	__u64 weight_ns; /* the time that it stands for; 0 if only for itself */
	__u32 pid, tid;
	__u8 reason;
	__u8 is_scanned;   /* a scan has sent it, and more of the same wait may follow */
	__u8 has_no_stack; /* the thread has not yet run its own code, or never will again */
};

_Static_assert(sizeof(struct wait_record) == CAPTURE_LABEL_BYTES, "it is a capture's label");

enum off_cpu_scope {
	OFF_CPU_PROCESSES,
	OFF_CPU_CGROUP,
	OFF_CPU_MACHINE,
};

struct off_cpu_control {
	struct tracker_state scope_of; /* only the pid namespace and the service are set */
	__u32 scope;
	__u32 follows_children;
	__u32 scans_known;   /* the scan is also to send the waits that an earlier one has */
	__u64 least_long_ns; /* see long_wait_ns() */
	__u64 paid_until_ns;
	__u64 lost;          /* records that the ring had no room for */
	__u32 lacks_threads; /* there was no room for one */
};
