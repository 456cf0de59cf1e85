/* The long waits and the samples of the calls in progress, until their outermost call has ended. */
#pragma once

#include "engine/stacks/traces.h"
#include "waits.h"

/* In place of a wait's reason. */
#define RUNNING WAIT_REASONS

/* One wait or sample, or the sum of several with the same stack and reason. */
struct happening {
	uint64_t started_ns, ended_ns;
	uint64_t arrived_ns; /* a wait is told of only at the next hit or switch */
	uint64_t ns, count;
	struct stack_trace *trace; /* it is one of its users; NULL for none */
	uint32_t reason;
};

struct happenings {
	struct happening *items;
	size_t count;
};

/* Set `traces`, and zero the rest. */
struct histories {
	struct traces *traces;
	struct map by_id;
	size_t count; /* of their happenings */
	bool has_forgotten;
};

/* Takes over the happening's use of its trace. Memory is bounded: old ones are summed, or go. */
void histories_add(struct histories *histories, uint64_t id, struct happening happening);
/* Appends copies of those that lie within that time, oldest first. */
void histories_copy(const struct histories *histories, uint64_t id, uint64_t from_ns,
		    uint64_t until_ns, struct happenings *copies);
void histories_forget(struct histories *histories, uint64_t id);
void histories_free(struct histories *histories);

/* Sums those with the same stack and reason, and orders the sums longest first. */
void happenings_sum(struct traces *traces, struct happenings *happenings);
void happenings_free(struct traces *traces, struct happenings *happenings);
