/* What the user asks of a report, and the way from those words to a view's options. */
#pragma once

#include "report/format.h"

#define NO_COLUMNS_IN_SAMPLES                                                                      \
	"--columns is for the table of exact calls, and samples have fixed columns"

/* How a profile is to be shown, in the user's words. NULL stands for the default. */
struct view_request {
	const char *view, *by, *event, *data;
	const char *columns;
	const char *histogram; /* an event; "" for the default one */
	struct notes charge, hide, focus;
	const char *annotate;
	bool charge_system, shows_inlined, shows_idle;
	size_t slowest; /* how many calls of each function to show; 0 for all that were kept */
};

struct output_options {
	const char *path;   /* NULL for `fallback`, "-" for standard output */
	const char *format; /* NULL: by the path's extension, else a table */
	FILE *fallback;
	bool per_thread;
	bool is_live; /* the live screen takes the view too */
	struct view_request view;
	bool keeps_latest;               /* each dump takes the place of the one before */
	bool in_background, must_be_new; /* see sink.h */
};

/* Checks the words, and that the format can do what they ask. Sets what needs no profile. */
int request_parse(const struct output_options *request, const struct format *format,
		  struct view_options *options);
/* The option that needs the samples' lines, as it is typed; or NULL. */
const char *request_lines_option(const struct view_options *options);
/* Whether there is a --charge, a --hide or a --focus. */
bool view_request_filters(const struct view_request *view);
/* Whether the view is drawn from a call tree, rather than from each function's figures. */
bool request_needs_tree(const struct output_options *request, const struct format *format,
			const struct view_options *options);
