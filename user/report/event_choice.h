/* Which of a profile's events a view shows. */
#pragma once

#include "report/request.h"

#define RECORD_WAITS "record waits with `pmbpf sample --off-cpu`"

/* As a profile spells it, if `typed` is another name of perf's for the event. */
const char *event_choice_name(const char *typed);
/* Sets the options' event and histogram. Fails, with a message, if the profile lacks either. */
int event_choice_make(const struct view_request *request, const struct profile *profile,
		      bool needs_tree, struct view_options *options);
