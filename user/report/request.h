/* From the user's words to a view's options. */
#pragma once

#include "report/format.h"
#include "report/output.h"

/* Checks the words, and that the format can do what they ask. Sets what needs no profile. */
int request_parse(const struct output_options *request, const struct format *format,
		  struct view_options *options);
/* Whether there is a --charge, a --hide or a --focus. */
bool view_request_filters(const struct view_request *view);
/* Whether the view is drawn from a call tree, rather than from each function's figures. */
bool request_needs_tree(const struct output_options *request, const struct format *format,
			const struct view_options *options);
