/* The output formats. A new one has a file of its own, and a row in format.c. */
#pragma once

#include "profile/compare.h"
#include "report/view/view.h"

struct format {
	const char *name;
	const char *extensions[4]; /* ends with NULL */
	void (*write)(FILE *out, const struct profile *profile, const struct view_options *options);
	/* Either may be NULL. */
	void (*write_diff)(FILE *out, const struct comparison *comparison, size_t width);
	/* For an export of the call paths: whether these can be written. It words its own error. */
	int (*check_tree)(const struct profile *profile, const struct view_options *options);
	unsigned lacks_views; /* a bit for each enum view_kind */
	bool for_people;      /* shows intervals rather than running totals */
	bool holds_warnings;
	bool holds_single_calls; /* histograms, and the slowest calls */
	bool holds_lines;        /* without being asked */
	bool is_whole_profile;   /* every view can be made of it later */
	bool shows_both_trees;   /* and each function's figures, as far as the profile has them */
	bool is_one_document;    /* a later dump cannot be appended */
	bool has_header;         /* only the first dump has it */
	bool is_binary;
	bool is_timeline; /* of a run, it takes each call as that ends */
};

/* By name; without one, by the path's extension; else the table. Either may be NULL. */
int format_choose(const char *name, const char *path, const struct format **format);
/* The same among those that can show a comparison. */
int format_choose_for_diff(const char *name, const char *path, const struct format **format);
/* The default of both. */
const struct format *format_table(void);
