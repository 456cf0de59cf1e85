#include "report/view/causes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/phrase.h"
#include "core/shorten.h"
#include "core/str.h"
#include "core/system.h"
#include "core/text.h"
#include "report/view/caveats.h"

#define MOST_CALLERS 3
/* A server without work still runs its timers. */
#define IDLE_SHARE 0.01
#define SHORT_RUN_NS NS_PER_SECOND

/* A profile without `launched` still has an exit status only for a launched program. */
static bool was_launched(const struct profile *profile)
{
	return profile->is_launched || profile->has_exit_status;
}

static bool missed_the_start(const struct profile *profile)
{
	return !was_launched(profile) || profile->resets || profile->stopped_ns;
}

static bool was_idle(const struct profile *profile)
{
	return profile->has_cpu_ns &&
	       (double)profile->cpu_ns < IDLE_SHARE * (double)profile->elapsed_ns;
}

static bool failed_early(const struct profile *profile)
{
	for (size_t i = 0; i < profile->function_count; i++) {
		if (profile->functions[i].tally.calls)
			return false;
	}
	return profile->has_exit_status && profile->exit_status;
}

static char *blame_inlining(const struct notes *callers)
{
	char *names[MOST_CALLERS];
	size_t count = MIN(callers->count, ARRAY_SIZE(names));

	for (size_t i = 0; i < count; i++)
		names[i] = alloc_string(or_empty(callers->lines[i]));
	caveat_fit_names(names, count);

	char *list = phrase_list(names, count, count, "and");
	char *text = alloc_printf(
		" The compiler inlined it into %s%s; measure %s, or mark it noinline.", list,
		callers->count > count ? ", among others" : "", count == 1 ? "that" : "those");

	free(list);
	return text;
}

char *cause_of_function(const struct profile *profile, const struct profile_function *function,
			bool is_sampled, struct notes *told)
{
	bool is_main = is_among(function->name, STRINGS("main", "main.main", "_start"));
	char *name = NULL, *text = NULL;

	if ((is_main || is_sampled) && missed_the_start(profile) && !function->is_region &&
	    !function->is_span)
		return alloc_string(
			" It was entered before counting began; measure a function that "
			"it calls.");
	if (was_idle(profile) || failed_early(profile))
		return NULL;
	if (function->inlined_into.count) {
		notes_add(told, "%s was also inlined into ",
			  brief_name(or_empty(function->name)).text);
		return blame_inlining(&function->inlined_into);
	}
	if (function->part) {
		notes_add(told, "the beginning of %s was also inlined ",
			  brief_name(or_empty(function->name)).text);
		name = caveat_name(function->part);
		text = alloc_printf(" The compiler split it, and may have inlined its beginning; "
				    "measure the rest, %s.",
				    name);
	} else if (function->also_in) {
		name = caveat_name(basename(function->also_in));
		text = alloc_printf(" The calls may go to the function of that name in %s; name it "
				    "without a module to measure both.",
				    name);
	}
	free(name);
	return text;
}

/* These may have nothing to do with it, so they only stand beside another cause. */
static void print_circumstances(FILE *out, const struct profile *profile, struct notes *told)
{
	uint64_t children = profile->unmeasured_children;

	if (failed_early(profile))
		fprintf(out,
			" The program ended with exit status %d, perhaps before it got that far.",
			profile->exit_status);
	if (children) {
		fputs(" The calls may also be in a child process; --children measures those.", out);
		notes_add(told, "the target had %" PRIu64 " child process", children);
	}
	if (profile->resets || profile->stopped_ns)
		fprintf(out, " Calls %s are not counted.",
			profile->resets ? "before the reset" : "while counting was stopped");
}

static void print_usual_causes(FILE *out, const struct profile *profile, bool may_be_inlined)
{
	uint64_t counted_ns = profile_counted_ns(profile);

	if (!may_be_inlined)
		fputs(" The run did not reach that code", out);
	else if (was_launched(profile))
		fputs(" Either the run did not reach that code, or the compiler inlined or removed "
		      "the calls",
		      out);
	else
		fputs(" Either the workload did not reach that code, or it runs only at start-up, "
		      "was entered before the attach, or is inlined",
		      out);
	if (profile->final && !profile->has_exit_status && counted_ns < SHORT_RUN_NS)
		fprintf(out, "; measure for longer than %s.",
			figure_duration((double)counted_ns).text);
	else
		fputs(may_be_inlined ? "; `pmbpf sample --inline` shows what runs." : ".", out);
}

char *causes_of_run(const struct profile *profile, bool may_be_inlined, struct notes *told)
{
	struct text_buffer text;
	FILE *out = text_buffer_open(&text);

	if (was_idle(profile))
		fprintf(out, " The target was idle (%s of CPU time in %s); measure it under load.",
			figure_duration((double)profile->cpu_ns).text,
			figure_duration((double)profile->elapsed_ns).text);
	else
		print_usual_causes(out, profile, may_be_inlined);
	print_circumstances(out, profile, told);
	return text_buffer_close(&text);
}
