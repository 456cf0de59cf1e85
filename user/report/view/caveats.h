/* What a reader must know to trust a report's figures, and the words that all formats share. */
#pragma once

#include "core/profile.h"
#include "report/view/figure.h"

#define MARK_BRIEF "!" /* follows the figure */
#define MARK_BRIEF_MEANING "under 1 µs a call"
#define MARK_NOISE "~" /* comes before it, as the next two do */
#define MARK_NOISE_MEANING "within the noise of the probes' calibration"
#define MARK_ESTIMATE "≈"
#define MARK_AT_LEAST "≥"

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

/* "A and B", escaped and allocated. NULL without --where. */
char *caveat_conditions(const struct profile_function *function);

/* What a note is about, the gravest first. */
enum caveat_kind {
	CAVEAT_NO_CALLS,   /* why no call at all was counted */
	CAVEAT_NO_SAMPLES, /* why there are no samples, or none of the chosen event */
	CAVEAT_WARNING,
	CAVEAT_UNCALLED, /* functions without a row, where others have one */
	CAVEAT_FILTER,   /* what --focus, --hide and --charge did to a tree */
	CAVEAT_IDLE,
	CAVEAT_CALLS,      /* those that the figures miss, or that they are uncertain of */
	CAVEAT_VALUES,     /* --where, --key and --slower-than */
	CAVEAT_SKIPPED,    /* by --hot */
	CAVEAT_PERIOD,     /* the time that the figures cover */
	CAVEAT_SAMPLES,    /* how they were taken, and what they lack */
	CAVEAT_UNMEASURED, /* events */
	CAVEAT_SLOWDOWN,
	CAVEAT_KIND_COUNT,
};

struct caveat {
	enum caveat_kind kind;
	struct figure label; /* a few words that stand for it; empty where another note's do */
	char *text;          /* escaped */
};

/* In the order of their kinds. Zeroed, it is empty. */
struct caveats {
	struct caveat *items;
	size_t count;
	struct notes told; /* how each warning starts that one of them makes needless */
};

void caveats_add(struct caveats *caveats, enum caveat_kind kind, const char *label,
		 const char *format, ...) __attribute__((format(printf, 4, 5)));
void caveats_free(struct caveats *caveats);

#define MOST_LISTED_FUNCTIONS 8

/* The first few of any number of a profile's functions. Zeroed, it is empty. */
struct function_list {
	const struct profile_function *first[MOST_LISTED_FUNCTIONS];
	size_t count; /* of all */
};

void function_list_add(struct function_list *list, const struct profile_function *function);

/*
 * Shortens the names of one note, which it frees and replaces, so that they stay apart. One with a
 * space gets backquotes.
 */
void caveat_fit_names(char **names, size_t count);
/*
 * The same for the list's first functions, each with its module, file or address where another of
 * the profile's has its name too. Returns how many of `labels` it has allocated.
 */
size_t caveat_labels(const struct profile *profile, const struct function_list *list, size_t most,
		     char *labels[MOST_LISTED_FUNCTIONS]);
/* These three allocate. */
char *caveat_name(const char *name);
char *caveat_function(const struct profile *profile, const struct profile_function *function);
/* "a, b and 7 more", with at most `most` names. */
char *caveat_functions(const struct profile *profile, const struct function_list *list,
		       size_t most);
