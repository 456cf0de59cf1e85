#include "report/view/hidden.h"

#include "core/alloc.h"
#include "core/lookup.h"
#include "report/view/rows.h"

size_t hidden_count(const struct profile *profile, bool throttled)
{
	struct name_index skipped = { 0 };
	size_t count = 0;

	for (size_t i = 0; i < profile->skipped_count; i++)
		name_index_add(&skipped, or_empty(profile->skipped[i].name));
	for (size_t i = 0; i < profile->function_count; i++) {
		const struct profile_function *function = &profile->functions[i];

		count += !rows_show(function) && (function->estimate.unobserved > 0) == throttled &&
			 name_index_find(&skipped, function->name) == LOOKUP_NONE;
	}
	name_index_free(&skipped);
	return count;
}

static const char *span_of(const struct profile *profile)
{
	return profile->interval && profile->interval_start_ns ? " in this interval" : "";
}

char *hidden_explain_uncalled(const struct profile *profile)
{
	const char *when = span_of(profile);
	size_t count = hidden_count(profile, false);

	if (!profile->function_count)
		return alloc_string("No function was probed.");
	if (!count)
		return NULL;
	if (profile->stopped_ns && !profile_counted_ns(profile))
		return alloc_printf(
			"No call was counted, because counting was never switched on%s; "
			"SIGUSR1 does that.",
			*when || !profile->resets ? when : " after the reset");
	if (profile->function_count == 1)
		return alloc_printf("1 function was probed, but %s was not called%s.",
				    profile->functions[0].name, when);
	if (count == profile->function_count)
		return alloc_printf("%zu functions were probed, but none was called%s.", count,
				    when);
	return alloc_printf("%zu function%s not called%s, and hidden.", count,
			    count == 1 ? " was" : "s were", when);
}

char *hidden_explain_unseen(const struct profile *profile)
{
	size_t count = hidden_count(profile, true);

	if (!count)
		return NULL;
	return alloc_printf(
		"%zu function%s hidden: no call was seen%s, but the probes were throttled.", count,
		count == 1 ? " is" : "s are", span_of(profile));
}
