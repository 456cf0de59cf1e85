/* What measuring costs the target, and how it is to be throttled: between engines and policies. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Costs are kept apart for groups of threads, so that most programs have one thread in each. */
#define METER_GROUPS 16
#define NO_FUNCTION UINT32_MAX

struct meter_probe {
	double cost_ns;
	uint32_t entered; /* the function whose entry it is; else NO_FUNCTION */
	bool is_common;   /* every function needs it, as one on a stack switch */
	bool is_steady;   /* it is in use, and stays in when the others are throttled */
};

struct meter_function {
	uint64_t hits[METER_GROUPS]; /* at its entry */
	uint64_t counted_hits;       /* those that came while it was observed */
	bool is_named;               /* by the user */
	bool is_throttled;           /* else the hits go on, whatever becomes of its exits */
	/* The probes that it needs, but for the common ones. Functions can share some, as with a
	 * tail callee's. */
	uint32_t *probes;
	size_t probe_count;
};

/* Every figure only rises, from the start of the run. Costs are CPU time, as calibrated. */
struct meter {
	double group_ns[METER_GROUPS];
	double ungrouped_ns; /* setting and removing probes, and traps in other processes */
	/* Of all that, what is no one probe's, and ends only with the last of them. */
	double shared_ns;
	double unmetered_ns;         /* the most that traps which cannot be counted may have cost */
	double trap_ns;              /* the most that one trap costs */
	int last_tids[METER_GROUPS]; /* the thread that hit a probe last, or 0 */
	bool is_settled;             /* the probes that were taken out are gone */
	/* An index lasts for the run. */
	struct meter_probe *probes;
	size_t probe_count;
	struct meter_function *functions; /* by id */
	size_t function_count;
};

/* Since the start of the run. */
struct sampling_cost {
	double known_ns;
	double unmetered_ns; /* the most that it may have cost besides */
	double fixed_ns;     /* of those two, what a pause does not end */
};

enum sampling_state {
	SAMPLING_ON,
	SAMPLING_PAUSED,
	SAMPLING_GIVEN_UP,
};

/* Sets `whole`, which may be zeroed, to the costs of several engines. No two share a function. */
void meter_join(struct meter *whole, const struct meter *const *parts, size_t count);
void meter_free(struct meter *meter);

enum throttle {
	THROTTLE_NONE,
	THROTTLE_EXITS, /* its entry stays probed, to count the calls */
	THROTTLE_ALL,
};

/* The phases of the duty cycle of the throttled functions, in their order. */
enum duty {
	DUTY_OBSERVE,
	DUTY_DRAIN, /* no call begins, but those in progress can end */
	DUTY_OFF,   /* their probes are out, but for those that other functions need */
};

struct throttling {
	enum duty duty;
	enum throttle *functions; /* by id; they change only with DUTY_OBSERVE */
	size_t count;
};

/* What one thread has used since it was first watched; all 0 if it cannot be. */
struct thread_usage {
	double cpu_ns, run_queue_ns;
	/* By the clock of a process's CPU time, which also counts the cost of waking up. Once the
	 * thread has ended, it is less than `cpu_ns`. */
	double runtime_ns;
	double instructions;
	double uncounted_ns; /* CPU time that `instructions` misses: all of it without a PMU */
	bool has_ended;
};
