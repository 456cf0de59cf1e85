/* What a reader must know about a run to trust its figures, worded once for every format. */
#pragma once

#include "core/profile.h"
#include "report/view/figure.h"

#define MARK_BRIEF "!" /* follows the figure */
#define MARK_BRIEF_MEANING "under 1 µs a call"
#define MARK_NOISE "~" /* comes before it, as the next two do */
#define MARK_NOISE_MEANING "within the noise of the probes' calibration"
#define MARK_ESTIMATE "≈"
#define MARK_AT_LEAST "≥"

#define CAVEAT_RAW "The figures are raw: they include the probes' own cost."
/* With the events, the reason, and any advice. */
#define CAVEAT_UNMEASURED "No %s: %s%s."

/* A kind of call that the figures miss, wholly or in part. */
struct outcome {
	const char *field; /* in a saved profile */
	const char *name, *meaning;
	size_t offset; /* of its count in struct tally */
};

#define OUTCOME_COUNT 5
extern const struct outcome outcomes[OUTCOME_COUNT];

uint64_t outcome_calls(const struct outcome *outcome, const struct tally *tally);
/* The functions that had no probes for part of the time. */
size_t caveats_count_throttled(const struct profile *profile);

/* What a throttled function's calls come to in the whole time. Neither shows 0 for unknown. */
struct figure estimate_calls_figure(const struct profile_estimate *estimate);
struct figure estimate_range_figure(const struct profile_estimate *estimate);

/* Each of these is allocated, or NULL if there is nothing to say. */
char *caveat_throttled(const struct profile *profile);
char *caveat_counted_from(const struct profile *profile);
char *caveat_added_later(const struct profile *profile);
char *caveat_stopped(const struct profile *profile);
char *caveat_sampling(const struct profile *profile);
char *caveat_slowdown(const struct profile *profile);
/* The names of the events that are unmeasured for this one's reason, if it is the first of them. */
char *caveat_unmeasured_events(const struct profile *profile, size_t event);

/* "A and B", escaped. NULL without --where. */
char *caveat_conditions(const struct profile_function *function);
/* The calls that --where left out, those that found no key, and if none was --slower-than. */
void caveats_of_values(const struct profile *profile, struct notes *sentences);
/* Which part of which runs the figures cover, and what the samples miss. */
void caveats_of_run(const struct profile *profile, struct notes *sentences);
/* For figures from the exact call paths: the calls that those miss. */
void caveats_of_paths(const struct profile *profile, struct notes *sentences);
