/* What the parts of the patch engine share. */
#pragma once

#include "engine/needs.h"
#include "engine/patch/arena.h"
#include "engine/patch/guardian.h"

/* An address has one for the whole run, and its index is that of its probe in the meter. */
struct patch_site {
	struct key key; /* its module's code, and its address in the file */
	uint32_t index;
	struct code *code;
	struct window window;
	struct hook_site hook; /* with no roles if it is idle */
	const struct body *body;
	const char *refusal; /* by some process; it stays out of all from then on */
};

struct pointers {
	bool are_followed; /* by some function's rules */
	bool may_use_uprobes;
	bool is_filtered;   /* some process forbade it, when the first such function came */
	bool is_unguarded;  /* a filter can come where no patch sees it */
	struct map scanned; /* the modules' code */
};

struct patcher {
	struct engine_context context;
	struct tracker *tracker;
	struct selection *selection;
	enum engine_state state;

	struct planner planner;
	struct plan plan;
	uint64_t planned_changes, planned_arrivals;

	struct arena *arena; /* NULL until it is loaded */
	struct guardian *guardian;
	struct map sites;
	struct probe_use *uses; /* for each site */
	const char **refusals;  /* for each function: that of a site which it needs */
	size_t refusal_count;
	uint32_t
		*losing_exits; /* the functions that do, until the processes have the new patches */
	size_t losing_count;
	struct patches patches;    /* those that the processes are to have now */
	uint64_t generation;       /* rises when they change */
	uint64_t given_generation; /* the last that all processes have got */
	struct map processes;      /* what each had after its last visit, by pid */
	size_t next_inspected;
	bool has_new_refusal;
	bool has_counted; /* so that there are figures to keep */

	struct pointers pointers;

	struct throttling throttling;
	struct meter meter;
	uint64_t unmeasured_cpu_ns; /* the tracker's count, as the meter has seen it */
	uint64_t failures;          /* to patch a process, in this epoch */
	uint64_t lost_patches;      /* how often in this epoch a process was found to lack some */

	struct tracee *tracee; /* in an exec, or stopped just after it; else NULL */
	int traced_pid;
	bool awaits_launch; /* that exec is the launch */
	int timer_fd;
	uint64_t requested_at_ns, polled_at_ns, reaped_at_ns;
	uint64_t learn_at_ns, learn_pause_ns; /* see learn_returns() */
	bool has_learned, has_held, is_holding;
};

static inline struct patch_site *site_at(const struct patcher *patcher, size_t index)
{
	return patcher->sites.items[index];
}

static inline struct patch_site *site_find(const struct patcher *patcher, const struct code *code,
					   uint64_t vaddr)
{
	return map_find(&patcher->sites, (struct key){ (uintptr_t)code, vaddr });
}

/* sites.c */
/* Gives the sites their roles, from the plan and the tracker's hooks, and then selects. */
void sites_update(struct patcher *patcher);
/* Sets `patches`, for the engine's state and its throttling. */
void sites_select(struct patcher *patcher);
/* Gives up the sites in a window, and the functions that need them. */
void sites_refuse(struct patcher *patcher, const struct code *code, const struct window *window,
		  const char *why);
/* The site of a planned return, if the processes are to have its patch now; else NULL. */
const struct patch_site *sites_of_return(const struct patcher *patcher,
					 const struct plan_return *planned);
void sites_free(struct patcher *patcher);

/* pointers.c */
extern const char pointers_refusal[];
/* Before a plan: leaves to uprobes the new functions whose pointers the hook could not follow. */
void pointers_assess(struct patcher *patcher);
/* Returns whether the processes must be told of a change. */
bool pointers_permit(struct patcher *patcher);

/* processes.c */
/* Gives the patches to all processes if they are new, and else to that one, unless it is 0. */
int processes_patch(struct patcher *patcher, int pid);
/* Puts back the patches that have vanished from some process. */
int processes_inspect(struct patcher *patcher);
/* It has ended, or runs another program. */
void processes_forget(struct patcher *patcher, int pid);
/* Takes the patches out of children, which inherit them with the target's memory. */
void processes_sweep(struct patcher *patcher);

/* requests.c */
/* Has a program that is about to be launched stop at its first instruction. */
int requests_expect_launch(struct patcher *patcher);
/* Answers the hook, and sets the timer for the next time. */
int requests_drain(struct patcher *patcher);
