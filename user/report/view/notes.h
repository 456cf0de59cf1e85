/*
 * All the notes and warnings of a report. The terminal, the live screen, the page and pprof's
 * comments print this one list, and add only the legends of their own marks and columns.
 */
#pragma once

#include "report/view/caveats.h"
#include "report/view/view.h"

/*
 * An interval that follows another in the same output leaves out what holds for the whole run.
 * Free the list with caveats_free().
 */
void notes_of_report(const struct profile *profile, const struct view_options *options,
		     struct caveats *caveats);
