/* A timeline in the Trace Event format, written while the calls come. */
#pragma once

#include "core/ended_call.h"
#include "core/lookup.h"
#include "report/view/view.h"

/* It starts zeroed. */
struct trace {
	bool has_begun;
	uint64_t drawn, dropped;  /* calls; the owner counts the latter */
	struct map tracks, waits; /* those that were written lately */
};

/* Of `profile`, it reads the events. */
void trace_add_call(struct trace *trace, FILE *out, const struct profile *profile,
		    const struct ended_call *ended);
/* Says which of the final profile's calls the timeline lacks. */
void trace_warn(const struct trace *trace, const struct profile *profile, struct notes *warnings);
void trace_end(struct trace *trace, FILE *out, const struct profile *profile);
void trace_free(struct trace *trace);

/* For a saved profile, which has only the slowest calls. */
void trace_write(FILE *out, const struct profile *profile, const struct view_options *options);
