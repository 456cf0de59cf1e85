/* The inside of a slow call, as --why kept it, in the words of every view. All text is escaped. */
#pragma once

#include "core/profile.h"
#include "report/view/figure.h"

/* Between two frames of a stack. */
#define CALLED_BY " ← "

/* Time that was spent for one reason in one place, or all that is too little to list. */
struct why_part {
	uint64_t ns;
	struct figure share;
	char *what;  /* "lock ×3", "running" */
	char *where; /* from the innermost frame to the measured function */
};

struct why_text {
	/* The main reasons with their shares: "98.2% lock". The second is for use without parts. */
	char *causes, *causes_alone;
	struct why_part *parts; /* longest first */
	size_t part_count;
	char *callees, *stack; /* NULL if there are none */
};

/* With at most `most_parts` parts, which add up to the call. */
void why_describe(const struct profile_call *call, size_t most_parts, size_t name_width,
		  struct why_text *text);
void why_text_free(struct why_text *text);
/* Only the main reasons and their shares. The caller frees them. */
char *why_reasons(const struct profile_call *call);
