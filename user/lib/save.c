/* The profile that PMBPF_OUTPUT asks for. */
#include <errno.h>
#include <inttypes.h>
#include <setjmp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/events.h"
#include "core/perf_refusal.h"
#include "core/profile_json.h"
#include "core/system.h"
#include "lib/counting.h"

static jmp_buf out_of_memory;

/* The command exits here. A library only gives up its profile. */
void alloc_fail(void)
{
	longjmp(out_of_memory, 1);
}

static void add_event(struct profile *profile, const char *name, const char *reason)
{
	*ARRAY_APPEND(profile->events, profile->event_count) =
		(struct profile_event){ .name = alloc_string(name),
					.reason = alloc_string(reason) };
}

static const char *why_no_cycles(int error)
{
	const char *refusal = perf_refusal(error, PERF_NEED_SELF);

	if (refusal)
		return refusal;
	if (error == -ENOENT && perf_kind_count() > 1)
		return "this CPU has several kinds of core, and this kernel cannot count a thread "
		       "on all of them; `pmbpf --region` can";
	return "the program could not read a cycle counter";
}

/* The one that is measured comes last. */
static void add_events(struct profile *profile)
{
	size_t count;
	const struct event_kind *kinds = event_kinds(&count);

	for (size_t i = 0; i < count; i++) {
		if (kinds[i].source == EVENT_TIME)
			add_event(profile, kinds[i].name,
				  "the library reads one counter; `pmbpf --region` reads them all");
	}
	if (!settings.counts_cycles)
		add_event(profile, "cycles", why_no_cycles(settings.cycles_error));
	add_event(profile, settings_event_name(), NULL);
}

static void add_command(struct profile *profile)
{
	FILE *file = fopen("/proc/self/cmdline", "re");
	char *argument = NULL;
	size_t capacity = 0;

	while (file && getdelim(&argument, &capacity, '\0', file) > 0)
		*ARRAY_APPEND(profile->command, profile->command_count) = alloc_string(argument);
	free(argument);
	if (file)
		fclose(file);
}

static char *path_of(const char *module)
{
	char *path = realpath(*module ? module : "/proc/self/exe", NULL);

	return path ? path : alloc_string(*module ? module : program_invocation_name);
}

static void fill_stats(struct stats *stats, const struct totals *totals, const uint64_t *histogram)
{
	if (!totals->samples)
		return;
	*stats = (struct stats){
		.samples = totals->samples,
		.total = totals->total,
		.self = totals->self,
		.sum = totals->sum,
		.sum_of_squares = totals->sum_of_squares,
		.min = totals->min,
		.max = totals->max,
	};
	for (uint32_t i = 0; i < BUCKET_COUNT; i++)
		histogram_add(&stats->histogram, i, histogram[i]);
}

static void add_warnings(struct profile *profile, const struct region *region,
			 const struct totals *totals)
{
	if (region->unmatched)
		notes_add(&profile->warnings, "ignored %" PRIu64 " TOC of %s with no TIC open",
			  region->unmatched, region->name);
	if (totals->lost)
		notes_add(&profile->warnings,
			  "calls of %s are lost: they had no TOC or over %d regions inside, or "
			  "began in a signal handler that interrupted a macro",
			  region->name, MAX_DEPTH);
	if (totals->samples != totals->returned)
		notes_add(&profile->warnings,
			  "%" PRIu64 " calls of %s are in no figure: the counter failed in them",
			  totals->returned - totals->samples, region->name);
}

static void add_region(struct profile *profile, const struct region *region)
{
	uint64_t *histogram = alloc_zeroed((size_t)BUCKET_COUNT, sizeof(*histogram));
	struct totals totals = threads_add_up(region, histogram);

	add_warnings(profile, region, &totals);
	if (totals.calls) {
		struct stats *counters = alloc_zeroed(profile->event_count, sizeof(*counters));

		fill_stats(&counters[profile->event_count - 1], &totals, histogram);
		*ARRAY_APPEND(profile->functions, profile->function_count) =
			(struct profile_function){
				.name = alloc_string(region->name),
				.module = path_of(region->module),
				.file = alloc_string(region->file),
				.line = (int)region->line,
				.is_region = true,
				.tally = { .calls = totals.calls,
					   .returned = totals.returned,
					   .unwound = totals.unwound,
					   .open = totals.open,
					   .lost = totals.lost,
					   .counters = counters },
			};
	}
	free(histogram);
}

static void fill_profile(struct profile *profile)
{
	const struct region *region;

	*profile = (struct profile){
		.final = true,
		.raw = true,
		.elapsed_ns = monotonic_ns() - settings.start_ns,
		.pid = getpid(),
	};
	profile_describe_machine(profile);
	add_command(profile);
	add_events(profile);
	for (unsigned id = 0; (region = regions_at(id)); id++)
		add_region(profile, region);
	if (regions_ran_out())
		notes_add(&profile->warnings, "some regions were not counted: there was no room");
}

static int write_profile(const char *path, const struct profile *profile)
{
	FILE *file = fopen(path, "we");

	if (!file)
		return -errno;
	profile_write_json(file, profile);

	int error = fflush(file) || ferror(file) ? -errno : 0;
	return fclose(file) && !error ? -errno : error;
}

static int save(void)
{
	struct profile profile;
	char *path = settings.is_forked ? alloc_printf("%s.%d", settings.output, getpid())
					: alloc_string(settings.output);

	fill_profile(&profile);

	int error =
		settings.is_forked && !profile.function_count ? 0 : write_profile(path, &profile);
	profile_free(&profile);
	free(path);
	return error;
}

static void complain(int error)
{
	dprintf(STDERR_FILENO, "pmbpf: cannot save the profile as %s (PMBPF_OUTPUT): %s\n",
		settings.output, strerror(error));
}

void save_profile(void)
{
	if (setjmp(out_of_memory)) {
		complain(ENOMEM);
		return;
	}

	int error = save();
	if (error)
		complain(-error);
}
