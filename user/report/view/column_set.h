/* Which columns a profile's events allow, in which order, and which of them matter most. */
#pragma once

#include "report/view/columns.h"

/* The profile must outlive the columns. */
void column_set_default(const struct profile *profile, struct columns *columns);

/* The column for a statistic of a measured event. It is added, unwanted, if there is none. */
struct column *column_set_statistic(struct columns *columns, enum column_kind kind, int event);
/*
 * The column that has this name or title, in any case, whatever the events are. Else NULL, with
 * `lacking` set to the event that it would need, to "samples", or to NULL if the name is unknown.
 */
struct column *column_set_named(struct columns *columns, const char *name, const char **lacking);
