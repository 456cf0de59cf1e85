/* The output formats. */
#pragma once

#include "report/view.h"

struct format {
	const char *name;
	const char *extensions[4]; /* ends with NULL */
	/* NULL for a format whose name is reserved, but which cannot be written yet. */
	void (*write)(FILE *out, const struct profile *profile, const struct view_options *options);
	bool for_people; /* shows intervals rather than running totals */
	bool holds_warnings;
};

/* By name; without one, by the path's extension; else the table. Either may be NULL. */
int format_choose(const char *name, const char *path, const struct format **format);
