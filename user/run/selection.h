/* The functions and regions that the user's names have matched so far, and the plan for them. */
#pragma once

#include "code/plan.h"
#include "core/profile.h"
#include "run/modules.h"
#include "symbols/names/match.h"

struct selected {
	struct match match;
	struct module *module;
	char *file; /* looked up when a report first needs it */
	int line;
	bool has_looked_up_source;
	bool is_dropped;
};

/* A function's id is its index in the three arrays. */
struct selection {
	struct specs *specs;
	const struct notes *regions; /* the names and globs of --region */
	struct plan_options options;
	struct modules modules;
	struct selected *selected;
	struct plan_function *functions;
	size_t *rows; /* in a profile, where functions stand in the order they were first probed */
	size_t count, planned_count, row_count;
	bool has_dropped; /* since the last plan */
	struct planner planner;
	struct notes warnings;
};

/* Matches the names against the present modules that are new: with `only`, against that one. */
int selection_match(struct selection *selection, const struct module *only);
/* Adds one function of a present module, and takes over the match. Its id is `count` before. */
void selection_add(struct selection *selection, struct module *module, struct match *match);
/*
 * Takes a function out of all later plans and profiles. The other rows close up; its id stays
 * taken, with a row of SIZE_MAX.
 */
void selection_drop(struct selection *selection, size_t id);
/* Reads which implementation each IFUNC has got. Returns whether it learned any. */
bool selection_resolve_ifuncs(struct selection *selection, const struct procfs *procfs);
/* Whether the functions have changed since the last plan, or there are new dangers to it. */
bool selection_needs_plan(const struct selection *selection);
/* The caller frees plan->sites. */
void selection_plan(struct selection *selection, struct plan *plan);

/* Whether that place must hold no probe, and so no hook. */
bool selection_withholds(const struct selection *selection, struct code *code, uint64_t vaddr);
/* Whether some function will get its probes once main() runs. */
bool selection_awaits_main(const struct selection *selection);
/* Takes note that the present modules' constructors have run. */
void selection_mark_started(struct selection *selection);
/* They will run again: those of all modules, or of the absent ones. Returns whether that matters.
 */
bool selection_mark_unstarted(struct selection *selection, bool all);

/* Adds a message for each name that has matched nothing; `is_early` if more code may come. */
void selection_explain_unmatched(const struct selection *selection, bool is_early,
				 struct notes *messages);
/* Adds a message for each reason that some function is not measured, or not in full. */
void selection_explain_plan(const struct selection *selection, struct notes *messages);
/* Sets the profile's functions, with no figures yet. */
void selection_describe(struct selection *selection, struct profile *profile);

/* The specs stay the caller's. */
void selection_free(struct selection *selection);
