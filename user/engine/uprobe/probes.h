/* The probes in the target's files. An address has one, for the whole run, attached or not. */
#pragma once

#include "engine/needs.h"
#include "engine/uprobe/state.h"

enum probe_presence {
	PRESENCE_ASSUMED,
	PRESENCE_MISSING, /* from some process's memory */
	PRESENCE_RETRIED,
	PRESENCE_LOST, /* it was still missing after that */
};

struct probe {
	struct key key;   /* its file's code, and its offset there */
	uint32_t site;    /* its index in the map of sites */
	uint32_t roles;   /* as planned; 0 for an idle probe */
	uint32_t entered; /* the function whose entry it is, or last was; else NO_FUNCTION */
	const struct body *body;
	struct plan_site *planned; /* while a plan is applied */
	struct point *points;      /* in the kernel's map */
	size_t point_count;
	uint64_t semaphore_offset;
	bool wants_prefault, has_prefault;
	bool is_throttled; /* only throttled functions need it */
	bool is_attached, has_uretprobe, was_attached;
	bool has_lost_uretprobe;      /* since the last attaching */
	uint64_t hits[THREAD_GROUPS]; /* at the last meter_read() */
	enum probe_presence presence;
	uint64_t missed_by;     /* the last check that found it missing */
	bool was_lost;          /* in this epoch */
	uint64_t times_missing; /* in this epoch */
};

/* A link is closed as a whole, so the throttled probes have links of their own. */
struct probed_file {
	struct key key; /* its code */
	const struct image *image;
	struct probe **probes;
	size_t count;
	struct links site_links[2], return_links[2]; /* by `is_throttled` */
};

static inline struct probe *probe_at(const struct uprobes *uprobes, size_t index)
{
	return uprobes->probes.items[index];
}

static inline struct probe *probe_of_return(const struct uprobes *uprobes,
					    const struct plan_return *planned)
{
	return map_find(&uprobes->probes,
			(struct key){ (uintptr_t)planned->code, planned->probe_offset });
}

/* probes.c */
/* For `on_site`, or with `at_return` for the uretprobes. It has no filter, file or places yet. */
struct link_request probes_request(const struct uprobes *uprobes, bool at_return);
/* Attaches the probes that are wanted now and are missing, and then lets their entries count. */
int probes_attach(struct uprobes *uprobes);
/* Replaces every link with one of a new generation. Idle probes get none. */
int probes_renew(struct uprobes *uprobes, enum harm harm);
/* A throttled function's entries count only on DUTY_OBSERVE. */
void probes_update_roles(struct uprobes *uprobes);
void probes_discard_uretprobes(struct uprobes *uprobes, struct probed_file *file, bool throttled,
			       enum harm harm);
/* Those of one file, or for NULL of all. */
void probes_discard(struct uprobes *uprobes, const struct code *code, bool only_throttled,
		    enum harm harm);
/* Takes the probes out of children, which inherit them with the target's memory. */
int probes_sweep(struct uprobes *uprobes);
void probes_free(struct uprobes *uprobes);

/* sites.c: makes the probes those of the plan. */
int sites_apply(struct uprobes *uprobes, struct plan *plan);

/* returns.c */
/* Takes note of what the kernel side has learned, for the next plan. */
int returns_learn(struct uprobes *uprobes);
/* Takes over the plan's return sites. Call it while the probes have both their roles and their
 * plan. */
void returns_replace(struct uprobes *uprobes, struct plan *plan);
/* Lets calls rely on them, once the probes are attached. */
void returns_publish(struct uprobes *uprobes);

/* meter.c */
/* Call it before the probes' roles change, too. */
void meter_read(struct uprobes *uprobes);
/* Attaches, and meters what that and the removal will cost. */
int meter_attach(struct uprobes *uprobes, struct links *links, struct link_request *request);
void meter_warn(const struct uprobes *uprobes, struct notes *warnings);

/* throttle.c */
/* Marks the probes that no unthrottled function needs. Returns whether one with a link changed. */
bool throttle_mark(struct uprobes *uprobes);
int throttle_apply(struct uprobes *uprobes, const struct throttling *throttling);
