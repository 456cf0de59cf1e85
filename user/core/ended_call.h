/* Calls one by one, soon after they end: for the lines of --slower-than, and for the timeline. */
#pragma once

#include "core/profile.h"

/* Of an unwound call, only the first events are known: its wall and its CPU time. */
#define UNWOUND_EVENTS 2

/* One wait, at its time. */
struct timed_wait {
	uint64_t started_ns, ns;
	const char *reason;
	struct profile_stack stack;
};

/* Its pointers last only while the listener runs. Each thread's calls come in the order of ending.
 */
struct ended_call {
	const char *name, *module; /* of its function */
	const char *keyed_by;      /* or NULL */
	int pid;
	uint64_t stack; /* tells a thread's coroutines apart; 0 for its own stack */
	/* On the monotonic clock, and with the probes' cost left in, so that calls nest. */
	uint64_t started_ns, ended_ns;
	bool is_span, is_unwound;
	struct profile_call call;       /* without a caller */
	const struct timed_wait *waits; /* the long ones, with --why */
	size_t wait_count;
};

struct call_listener {
	void (*take)(void *context, const struct ended_call *call);
	/* Of calls for whose records an engine had no room. */
	void (*miss)(void *context, uint64_t count);
	void *context;
	/* It can use no more calls than these in a second, so an engine may miss others; 0 for all.
	 */
	uint64_t most_per_second;
};
