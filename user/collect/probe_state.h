/* What the collector knows of its probes and their links. It starts zeroed. */
#pragma once

#include "collect/links.h"
#include "collect/probes.h"

/* A link is closed as a whole, so probes that are taken out for a rest have links of their own. */
enum shift {
	FULL_TIME,
	PART_TIME,
	SHIFTS,
};

struct probe {
	uint64_t file_offset;
	uint32_t index; /* in the map of sites */
	enum shift shift;
	bool is_attached, has_uretprobe;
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
	bool is_suspended, is_resting;

	struct links unwanted; /* until collector_settle() */
	bool some_may_harm;    /* of those */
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
/* Begins to close the unwanted links, and returns whether all that were ever begun are closed. */
bool probes_close_unwanted(struct collector *collector);
