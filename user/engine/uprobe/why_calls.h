/* What is known of the inside of calls that have ended, until nobody can ask for it any more. */
#pragma once

#include "engine/uprobe/why_history.h"
#include "why_records.h"

struct explained_call {
	struct key key;
	uint64_t wall_ns, sent_ns;
	uint32_t tid;
	bool is_ranked, is_untold;
	struct happenings sums;  /* longest first */
	struct happenings waits; /* the long ones, one by one, until the listener is told */
	struct why_callee *callees;
	size_t callee_count;
	struct why_sum other_callees;
	struct stack_trace *callers; /* NULL if unknown */
};

/* Set the first four, and zero the rest. */
struct explained_calls {
	struct histories *histories;
	size_t slowest; /* how many of each function's calls the kernel ranks */
	uint64_t long_wait_ns;
	bool has_listener;
	struct map by_start;
	struct map rankings;  /* by function and epoch */
	struct key *awaiting; /* the ranked ones that lack their callers */
	size_t awaiting_count;
	size_t untold_weight; /* a measure of the memory that only the listener needs */
};

/* From a WHY_END of `size` bytes, and its call's history so far. */
void explained_add(struct explained_calls *calls, const struct why_inside *inside, size_t size);
/* From a WHY_CALLERS. */
void explained_set_callers(struct explained_calls *calls, const struct why_record *record,
			   struct stack_trace *callers);
/* NULL if nothing was sent about it. */
struct explained_call *explained_find(const struct explained_calls *calls, uint32_t function,
				      uint32_t tid, uint64_t started_ns);
/* The listener has been told of it, so it may be freed. */
void explained_note_told(struct explained_calls *calls, struct explained_call *call);
/* Forgets the ranked ones, of which the kernel has forgotten the figures. */
void explained_reset(struct explained_calls *calls);
void explained_free(struct explained_calls *calls);
