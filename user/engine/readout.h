/*
 * From the tables of maps.h to a profile, for each engine that counts calls. Several can add to one
 * profile: each fills its own functions, and the first says which events are measured.
 */
#pragma once

#include "engine/readout_source.h"

/* Takes over `reasons`, which has one for each event that is not measured, and else NULL. */
void readout_describe_events(const struct engine_options *options, char **reasons,
			     struct profile *profile);
/* Adds what one kind of probe costs, by slot. It takes over `kind`. */
void readout_describe_cost(const struct readout_source *source, char *kind, const double *cost,
			   const double *noise, struct profile *profile);
/* Tells the options' listener of a call that has ended. Of the source, it uses no table. */
void readout_tell_call(const struct readout_source *source, uint32_t function,
		       const struct kept_call *kept);
/* While calls are counted, paths and histograms may hold more of them than the totals. */
int readout_read(const struct readout_source *source, const size_t *rows, struct profile *profile);
