/* What a sampled profile knows of each function's cost, and how far that differs between runs. */
#pragma once

#include "core/profile.h"

/* A value of the event, and then those parts of it that equal runs disagree on the most. */
enum portion {
	PORTION_ALL,
	PORTION_KERNEL,
	PORTION_ERRATIC, /* the kernel's work on page faults, free pages, interrupts and switches */
	PORTION_BLOCKED,
	PORTION_COUNT,
};

/* What some stacks add up to. */
struct amount {
	double portions[PORTION_COUNT];
	/* The sums over the runs of each one's value and share, and of their squares. */
	struct moments {
		double sum, squares;
	} values, shares;
};

/* One profile's samples of one event. */
struct sample_set {
	struct amount whole;
	uint64_t samples;  /* of the CPU */
	size_t runs;       /* that can be told apart; at least 1 */
	double quantum;    /* the value that one sample stands for */
	double active;     /* the whole, without most of the waits of threads that never ran */
	double lost;       /* the value that lost samples stood for */
	double truncated;  /* the share of the whole in stacks that lack their outer frames */
	double counted_ns; /* of all runs; at least 1 */
	double queued;     /* the time in which threads waited for a CPU, which no portion holds */
};

static inline double sample_set_whole(const struct sample_set *set)
{
	return set->whole.portions[PORTION_ALL];
}

enum part {
	PART_SELF,
	PART_TOTAL,
	PART_CALLEES,
	PART_COUNT,
};

struct function_amounts {
	struct amount parts[PART_COUNT];
};

/* Whether the tree has the event, which for wall-ns is CPU time and time off the CPU. */
bool samples_have_event(const struct profile_tree *tree, const char *event);

/* For each of the sampled paths, PORTION_COUNT values. The caller frees them. */
uint64_t *samples_portions(const struct profile *profile, const char *event);

/* `function_of` numbers the tree's frames from 0 to `count`. The caller frees the result. */
struct function_amounts *samples_weigh(const struct profile *profile, const char *event,
				       const uint32_t *function_of, size_t count,
				       struct sample_set *set);

/*
 * For each function, what its callees had of their own that `is_gone` marks. The caller frees them.
 */
struct amount *samples_weigh_gone_callees(const struct profile *profile, const char *event,
					  const uint32_t *function_of, size_t count,
					  const bool *is_gone);

/* The sum says nothing of single runs. */
void amount_add(struct amount *sum, const struct amount *amount, double factor);
