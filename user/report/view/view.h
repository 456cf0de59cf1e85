/* What any format is asked to show of a profile. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "core/profile.h"
#include "core/width.h"
#include "profile/tree_transform.h"

enum view_kind {
	VIEW_FLAT,
	VIEW_TOP_DOWN,
	VIEW_BOTTOM_UP,
};

/* As --view and --by spell them. */
extern const char *const view_names[VIEW_BOTTOM_UP + 1];
extern const char *const grouping_names[GROUPING_COUNT];

struct annotations;
struct idle_threads;

/*
 * The profile that comes with these has --charge, --hide and --focus applied to both its trees. Its
 * sampled tree has the lines and the inlined frames that the view needs, and with waits, `wall-ns`.
 */
struct view_options {
	bool per_thread;
	bool colour;
	size_t width;   /* no line for people is wider */
	bool continues; /* an earlier dump is already in the same output */
	enum view_kind view;
	enum grouping by;      /* not yet applied: see tree_group() */
	bool uses_tree;        /* the figures come from view_tree(), and not from the functions */
	bool shows_samples;    /* rather than the exact calls */
	bool shows_inlined;    /* as frames of their own */
	const char *annotated; /* the function of --annotate, as typed; or NULL */
	/* Of the functions that it names, first; for the page, of the hottest others too. */
	const struct annotations *annotations;
	const char *idle;      /* a sentence on the idle threads that were set aside; or NULL */
	const char *event;     /* a metric of that tree; NULL for the default */
	const char *columns;   /* the list of --columns, which has been checked; or NULL */
	const char *histogram; /* a measured event; NULL for no histograms */
	size_t slowest;      /* how many calls of each function to show; 0 for all that were kept */
	const char *filters; /* as typed, "--hide foo --charge-system"; NULL if there are none */
	const struct profile *unfiltered;        /* set with `filters` */
	uint64_t charged_ns, charged_samples;    /* what those moved to callers, in each tree */
	const struct idle_threads *idle_threads; /* those that `idle` tells of; or NULL */
	const struct notes *remarks; /* on what was asked for and is not there; or NULL */
};

/* The tree to show. It has no metrics if it was not recorded. */
const struct profile_tree *view_tree(const struct profile *profile,
				     const struct view_options *options);
/* Its metric to show: the one asked for, else wall-ns for exact calls, else the first. */
size_t view_metric(const struct profile_tree *tree, const struct view_options *options);

/* The cgroup or the command line, escaped and allocated; `fallback` if the profile has neither. */
char *view_target(const struct profile *profile, const char *fallback);

/* Refuses a tree whose paths, each spelled out by names or by numbers, would take over 1 GiB. */
int view_check_spelled_size(const struct profile_tree *tree, bool by_names);

void csv_write(FILE *out, const struct profile *profile, const struct view_options *options);
void pprof_write(FILE *out, const struct profile *profile, const struct view_options *options);
int pprof_check(const struct profile *profile, const struct view_options *options);
void folded_write(FILE *out, const struct profile *profile, const struct view_options *options);
int folded_check(const struct profile *profile, const struct view_options *options);
