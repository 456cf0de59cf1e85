/* The output formats. */
#pragma once

#include "report/view/view.h"

struct format {
	const char *name;
	const char *extensions[4]; /* ends with NULL */
	void (*write)(FILE *out, const struct profile *profile, const struct view_options *options);
	/* For an export of the call paths: whether these can be written. It words its own error. */
	int (*check_tree)(const struct profile *profile, const struct view_options *options);
	unsigned lacks_views; /* a bit for each enum view_kind */
	bool for_people;      /* shows intervals rather than running totals */
	bool holds_warnings;
	bool holds_single_calls; /* histograms, and the slowest calls */
	bool is_whole_profile;   /* every view can be made of it later */
	bool shows_both_trees;   /* and each function's figures, as far as the profile has them */
	bool is_one_document;    /* a later dump cannot be appended */
	bool has_header;         /* only the first dump has it */
	bool is_binary;
};

/* By name; without one, by the path's extension; else the table. Either may be NULL. */
int format_choose(const char *name, const char *path, const struct format **format);
/* Whether the path's extension promises something other than a table. It may be NULL. */
bool format_is_foreign(const char *path);
/* For such a path, where the command has no such format. `choices` are those beside the table. */
int format_refuse_path(const char *path, const char *choices);
