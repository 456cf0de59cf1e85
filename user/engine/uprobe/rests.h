/* What the probes cost, and taking those of hot functions out of the target for a while. */
#pragma once

#include "engine/uprobe/probes.h"

/* The CPU time that hits have taken since the last reading, as calibrated. */
struct metered {
	double group_ns[THREAD_GROUPS], all_ns;
	double steady_heat_ns; /* of the probes that never rest */
	bool has_stragglers;   /* probes that are on their way out were hit */
};

/* A probe's heat is what it has cost of late: each reading multiplies it by `fading`, and adds. */
struct metered collector_meter(struct collector *collector, double fading);

/* The hits at a function's entry, up to the last reading. */
struct entries {
	uint64_t hits[THREAD_GROUPS];
	uint64_t counted; /* those that came while it was observed, since the last reset */
	bool rests;       /* else the hits go on being counted, even if the function is hot */
};

void collector_reset_counted(struct collector *collector);

/* Arrays of `count` go by function id. */
void collector_entries(const struct collector *collector, struct entries *entries, size_t count);
/* The heat of all the probes that each function needs. Those that are shared count for each. */
void collector_heats(const struct collector *collector, double *heats_ns, size_t count);
/* Marks the hottest functions as hot, until the heat of the others is within the allowance. */
void collector_find_hot(struct collector *collector, double allowance_ns, bool *is_hot,
			size_t count);

/* The thread of the group that hit a probe last; 0 if none has. */
int collector_last_thread(const struct collector *collector, size_t group);

/* What the probes of the hot functions do, in the order that they go through. */
enum duty {
	DUTY_OBSERVE,
	DUTY_DRAIN, /* no call begins, but those in progress can end */
	DUTY_PACE,  /* only the pacer's entry is left, to count hits; open calls are lost */
	DUTY_REST,  /* all are out, but for those that other functions need */
};

/* Goes on to a later duty than DUTY_OBSERVE. */
void collector_relieve(struct collector *collector, enum duty duty);
/* Whether the probes that were taken out are gone. Before that, waking them costs more. */
bool collector_is_settled(struct collector *collector);
/* Puts all probes back, with these as the hot functions from now on. */
int collector_wake(struct collector *collector, const bool *is_hot, size_t count);
/* The hot function by whose calls the progress of all is measured, until the next waking. */
uint32_t collector_pacer(const struct collector *collector);
/* Call it next: their calls count again, and their heat starts from nothing. */
void collector_observe(struct collector *collector);
