/* From what is known of a call's inside to parts that add up to its wall time. */
#pragma once

#include "core/profile.h"
#include "engine/uprobe/why_history.h"

/* The call's own figures, which are the truth that its parts are fitted to. */
struct call_split {
	uint64_t cpu_ns, off_cpu_ns;
	uint64_t run_queue_ns; /* a part of the latter */
};

/* Sets the waits and the running. A sample's `ns` is the time between two of them. */
void parts_describe(const struct happenings *sums, struct call_split split,
		    struct profile_why *why);
/* Appends copies of the names of the trace, which may be NULL. */
void parts_append_stack(struct profile_stack *stack, const struct stack_trace *trace);
