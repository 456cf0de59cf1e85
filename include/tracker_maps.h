/* The tracker's maps, as its BPF programs, the engines' and user space share them. */
#pragma once

#include <linux/types.h>

/* Processes go by their id in pmbpf's pid namespace. */
struct process {
	__u64 exec_id; /* changes with each exec; 0 for a launched program until its first */
	/*
	 * Names the latest time that it got code which user space had not seen, or is 0. Until that
	 * name is among the checked changes, it gets no uretprobe. For a process that was running
	 * when it was first seen, the name is its exec_id.
	 */
	__u64 code_change;
	__u32 awaits_check; /* user space has been told */
};

enum notice_type {
	NOTICE_LOADER,      /* held: the dynamic loader has changed the list of modules */
	NOTICE_BEFORE_EXEC, /* held: `value` is the address of the path */
	NOTICE_START,       /* held: at a program's entry point */
	NOTICE_THREAD_EXIT, /* held: the first thread is about to exit */
	NOTICE_MAIN,        /* held: the constructors have run */
	NOTICE_MOVE,        /* held, measured or not: code is about to be copied */
	NOTICE_EXEC,        /* `value` is 1 if another thread than the first did it */
	NOTICE_FORK,        /* of a child that is not measured; once until the next sweep */
	NOTICE_LEADER_GONE,
	NOTICE_ALL_GONE,
	NOTICE_UNCHECKED, /* see struct process */
	NOTICE_CHILD,     /* `value` is a new child that is measured; only if that was asked for */
};

/* A hold's cookie is its notice, and for NOTICE_LOADER, above it, the distance to r_state. */
#define HOLD_DISTANCE_SHIFT 32
#define HOLD_PLACES 256

struct notice {
	__u32 type;
	__u32 pid, tid;
	__u32 ticket; /* of a held thread; else 0 */
	__u64 value;
};

/* Most children exec within this time, which takes their probes away. Else a sweep does. */
#define SWEEP_AFTER_FORK_NS 100000000ULL

#define WATCHED_SIGNALS 16

#define CGROUP_NAME_SIZE 256

/* What a thread has spent in holds, until an engine takes it out of the figures. */
struct held {
	__u64 wall_ns, off_cpu_ns;
	__u64 switches, migrations;
};

struct tracker_state {
	__u32 pid_namespace_inode, own_pid, launched_pid;
	__u32 abandoned;   /* nobody will answer a hold */
	__u64 withdrawals; /* from 1; rises whenever a process loses its uretprobes */
	__u64 holds;       /* that have ended */
	__u64 service_parent_id;
	char service_name[CGROUP_NAME_SIZE];
	__u32 last_ticket;
	__u32 released[HOLD_PLACES]; /* each holds a ticket, at its remainder */
	__u32 late_ticket;           /* the last whose hold ran out */
	/*
	 * Set while user space closes a perf event to throttle it. A close that began just before a
	 * hold waits for the hold, and the attach that would end the hold waits for the close.
	 */
	__u32 close_is_under_way;
	__u32 fork_is_noticed;
	__u32 trapped_pid; /* the last measured process that died of SIGTRAP */
	__u64 last_id;
	__s64 processes; /* measured, and alive */
	__u64 children;
	__u64 signalled_at_ns[WATCHED_SIGNALS]; /* when anyone but pmbpf last signalled the launched
						   one */
	__u64 hold_timeouts;
	__u64 hook_hits, held_ns; /* in any process; the latter leaves the run's first hold out */
	__u64 ended_cpu_ns;       /* of the measured processes and their children that have ended */
	/* Children that are not measured, and have ended with the probes in their memory: */
	__u64 unmeasured_ends, unmeasured_cpu_ns; /* the latter until a sweep would have come */
	__u64 dropped;                            /* processes that the map had no room for */
};
