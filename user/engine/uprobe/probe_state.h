/* What the collector knows of its probes and their links. It starts zeroed. */
#pragma once

#include "engine/uprobe/links.h"
#include "engine/uprobe/rests.h"

#define NO_FUNCTION UINT32_MAX
#define ROLES_THAT_CALL (ROLE_ENTRY | ROLE_REGION_BEGIN)

/* A link is closed as a whole, so probes that are taken out for a rest have links of their own. */
enum shift {
	FULL_TIME,
	PART_TIME_PACER,
	PART_TIME_OTHERS,
	SHIFTS,
};

struct probe {
	uint64_t file_offset;
	uint32_t index;   /* in the map of sites */
	uint16_t roles;   /* as planned; 0 for an idle probe */
	uint32_t entered; /* the function whose entry it is, or last was; else NO_FUNCTION */
	const struct body *body;
	enum shift shift;
	bool is_attached, has_uretprobe, was_attached;
	bool has_lost_uretprobe; /* since the last attaching */
	bool stays_to_count;     /* its function is hot only by other probes, so it need not rest */
	uint64_t hits[THREAD_GROUPS], counted_hits; /* at the last collector_meter() */
	double heat_ns, recent_hits; /* the latter are counted ones, and fade as the heat does */
};

struct probed_file {
	struct image *image;
	struct probe *probes; /* by rising offset */
	size_t count;
	struct links site_links[SHIFTS], return_links[SHIFTS];
};

struct hook {
	struct image *image; /* NULL once it is over */
	uint64_t file_offset, cookie;
	bool is_for_once; /* it has no filter, and ends when the filter changes */
	struct links links;
};

/* With no pids, it lets every process through. */
struct filter {
	int *pids;
	size_t count;
};

struct probes {
	struct filter filter, hook_filter;
	struct probed_file *files;
	size_t file_count;
	struct hook *hooks;
	size_t hook_count;
	struct notes *warnings;
	bool is_suspended;
	enum duty duty;
	bool *is_hot; /* by function id */
	size_t function_count;
	uint32_t pacer;

	struct links unwanted; /* until collector_settle() */
	bool some_may_harm;    /* of those */
	bool some_would_kill;
	struct closing **closings;
	size_t closing_count;
	struct turnstile turnstile;
	_Atomic bool is_settling;
};

/* Attaches the probes that are wanted now, and are not attached yet. */
int probes_attach(struct collector *collector);
/* Replaces every probe's link with one of a new generation. Idle probes get none. */
int probes_renew(struct collector *collector);
/* Marks the links of a file's shift as unwanted. */
void probes_discard(struct probes *probes, struct probed_file *file, enum shift shift);
void probes_discard_uretprobes(struct probes *probes, struct probed_file *file, enum shift shift);
/* Begins to close the unwanted links, and returns whether all that were ever begun are closed. */
bool probes_close_unwanted(struct collector *collector);

/* For going through all probes: it starts zeroed, and the next after the last is NULL. */
struct probe_cursor {
	size_t file, next;
};
struct probe *probes_next(const struct probes *probes, struct probe_cursor *cursor);

/* The roles that the probe has now: a hot function's entries count only on DUTY_OBSERVE. */
uint16_t probe_live_roles(const struct probes *probes, const struct probe *probe);
/* The CPU time that a hit takes now. */
double probe_price_ns(const struct collector *collector, const struct probe *probe);
uint64_t probe_hits(const struct collector *collector, const struct probe *probe, uint32_t group);
/* Gives each probe its shift, by who needs it. Returns whether one that has had a link changed. */
bool probes_assign_shifts(struct collector *collector);
