/* Whether two profiles can be compared, by which event, and what the user should know first. */
#pragma once

#include "profile/compare.h"

/* Sets `*event` to a name that both profiles measured, or says why there is none. */
int comparable_event(const struct comparison_request *request, const char **event);
void comparable_warn(const struct comparison_request *request, struct notes *warnings);
