#include "report/view/caveats.h"

#include <inttypes.h>

#include "core/alloc.h"
#include "profile/tree.h"
#include "report/view/figure.h"
#include "report/view/page.h"

static void add_span(const struct profile *profile, struct notes *sentences)
{
	struct figure from = figure_duration((double)profile->counted_from_ns);

	if (profile->run_count > 1)
		notes_add(sentences, "The figures are the sum of %" PRIu32 " runs.",
			  profile->run_count);
	if (profile->resets && !profile->interval)
		notes_add(sentences, "Counted from %s on, after %" PRIu64 " reset%s.", from.text,
			  profile->resets, plural(profile->resets));
	else if (profile->counted_from_ns && !profile->interval)
		notes_add(sentences,
			  "Calls are counted from %s on, when the samples had shown what to probe.",
			  from.text);
	if (profile->stopped_ns)
		notes_add(sentences, "Counting was stopped for %s, and on for %s.",
			  figure_duration((double)profile->stopped_ns).text,
			  figure_duration((double)profile_counted_ns(profile)).text);
	if (profile->is_stopped && !profile->final)
		notes_add(sentences, "Counting is stopped; SIGUSR1 starts it.");
}

static void add_sampling(const struct profile_sampling *sampling, struct notes *sentences)
{
	uint64_t samples = sampling->tree.metric_count ? tree_total(&sampling->tree, 0) : 0;

	notes_add(sentences,
		  "%" PRIu64 " sample%s of %s at %" PRIu64 " Hz: %" PRIu64 " lost, %" PRIu64
		  " with a cut stack.",
		  samples, plural(samples), sampling->event, sampling->frequency_hz, sampling->lost,
		  sampling->cut);
}

void caveats_of_run(const struct profile *profile, struct notes *sentences)
{
	add_span(profile, sentences);
	if (profile->sampling.event)
		add_sampling(&profile->sampling, sentences);
}

void caveats_of_paths(const struct profile *profile, struct notes *sentences)
{
	uint64_t unfinished = 0;
	size_t rested = 0;

	for (size_t i = 0; i < profile->function_count; i++) {
		const struct tally *tally = &profile->functions[i].tally;

		unfinished += tally->unwound + tally->open + tally->lost + tally->left_out;
		rested += profile->functions[i].estimate.unobserved > 0;
	}
	if (unfinished)
		notes_add(sentences,
			  "The counters miss %" PRIu64 " call%s not seen to return normally.",
			  unfinished, plural(unfinished));
	if (rested)
		notes_add(sentences,
			  "%zu function%s had no probes for part of the time; the paths hold only "
			  "what was observed.",
			  rested, plural(rested));
	if (profile->raw)
		notes_add(sentences, "The figures are raw: they include the probes' own cost.");
}

char *caveats_slowdown(const struct profile *profile)
{
	const struct profile_overhead *overhead = &profile->overhead;
	struct figure slowdown = figure_percent(overhead->slowdown);
	struct figure spent = figure_duration((double)overhead->probes_ns);

	if (!overhead->is_known && !overhead->probes_ns)
		return NULL;
	if (!overhead->is_known)
		return alloc_printf("Estimated slowdown: too large to tell (%s in probes)%s.",
				    spent.text,
				    overhead->budget > 0 ? "" : "; --max-overhead bounds it");
	if (overhead->budget > 0)
		return alloc_printf("Estimated slowdown: %s (%s in probes), with a budget of %g%%.",
				    slowdown.text, spent.text, 100 * overhead->budget);
	return alloc_printf("Estimated slowdown: %s (%s in probes).", slowdown.text, spent.text);
}
