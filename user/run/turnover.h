/*
 * Whether the threads that called in a window are those that call in the rest. They are not if
 * threads take turns on the CPUs, share work in a pool, or come and go.
 */
#pragma once

#include "engine/uprobe/members.h"

/* It starts zeroed. */
struct turnover {
	int callers[THREAD_GROUPS]; /* in the last window; 0 for a group that made no call */
	size_t windows, changed_in; /* the latter is the last window whose callers were others */
	struct member_clocks clocks;
	double rest_cpu_ns; /* of the whole target */
	bool has_other_callers;
};

/* What one of the last window's callers has done in the rest. */
struct watched {
	double cpu_ns;
	bool has_left; /* it ended before the target */
};

void turnover_end_window(struct turnover *turnover, const int callers[THREAD_GROUPS]);
void turnover_begin_rest(struct turnover *turnover, const struct collector *collector);
bool turnover_has_other_callers(struct turnover *turnover, const struct collector *collector,
				const struct watched watched[THREAD_GROUPS]);
void turnover_free(struct turnover *turnover);
