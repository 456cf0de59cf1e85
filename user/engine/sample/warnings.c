#include "engine/sample/warnings.h"

#include <inttypes.h>
#include <string.h>

#define MANY_STARTS 50
/* Below this share of the samples, truncated stacks are counted but not warned of. */
#define NOTABLE_SHARE 0.01

static void warn_of_truncation(const struct sampler *sampler, struct notes *warnings)
{
	double notable = NOTABLE_SHARE * (double)sampler->stacks.samples;
	uint64_t astray = sampler->ends[UNWOUND_NO_CODE] + sampler->ends[UNWOUND_ASTRAY];

	if (sampler->events.copies_error)
		notes_add(warnings,
			  "the kernel refused copies of stack and registers (%s), so stacks follow "
			  "frame pointers, and are under [cut] where a function keeps none: for "
			  "whole stacks, run pmbpf with sudo, or build the program and its "
			  "libraries with -fno-omit-frame-pointer",
			  strerror(-sampler->events.copies_error));
	if ((double)sampler->ends[UNWOUND_TOO_DEEP] > notable)
		notes_add(warnings,
			  "some stacks are deeper than the %u KiB that a sample copies, hold a "
			  "large array that was never written, or pass through code without unwind "
			  "tables, such as assembly: their inner functions are under [cut], and "
			  "their outer ones lack those samples",
			  sampler->events.sampling.sample_stack_user / 1024);
	if ((double)astray > notable && sampler->options.probe && !sampler->events.returns)
		notes_add(warnings, "this kernel does not tell which return addresses uretprobes "
				    "replaced, so stacks are truncated there: use --exit ret");
	else if ((double)astray > notable)
		notes_add(warnings,
			  "some stacks pass through code with neither unwind tables nor frame "
			  "pointers, and are under [cut]; if it is compiled ahead of time, build "
			  "it with either");
	if (sampler->stacks.shortened)
		notes_add(warnings,
			  "there are too many distinct stacks for %d paths: later ones keep only "
			  "their "
			  "last function, under [no room]; sample for less time",
			  STACKS_MAX_PATHS);
}

/* A thread's own clock starts with a whole period, and what is left at its end is not sampled. */
static bool misses_brief_threads(const struct sampler *sampler)
{
	const struct perf_event_attr *event = &sampler->events.sampling;

	return event->inherit && event->type == PERF_TYPE_SOFTWARE &&
	       sampler->starts >= MANY_STARTS && sampler->starts > sampler->stacks.samples / 10;
}

static bool has_go(const struct profile_tree *tree)
{
	for (size_t i = 0; i < tree->frame_count; i++) {
		if (strcmp(tree->frames[i].name, "runtime.sysmon") == 0)
			return true;
	}
	return false;
}

static void warn_of_waits(const struct sampler *sampler, struct notes *warnings)
{
	struct scheduler_losses losses = scheduler_losses(sampler->scheduler);
	const struct off_cpu *off_cpu = &sampler->off_cpu;
	double notable_ns = NOTABLE_SHARE * (double)off_cpu->total_ns;

	if (losses.lacks_threads)
		notes_add(warnings,
			  "--off-cpu follows %d threads at a time, and left out the others: sample "
			  "fewer processes",
			  OFF_CPU_THREADS);
	if (losses.waits)
		notes_add(warnings,
			  "%" PRIu64 " waits were lost, because pmbpf did not get to read them in "
			  "time, so the time off the CPU is too low: leave it a CPU",
			  losses.waits);
	if ((double)off_cpu->stackless_ns > notable_ns)
		notes_add(warnings, "some waits have no stack, and are under [cut]: there was no "
				    "room for their "
				    "copies; sample fewer processes, or leave pmbpf a CPU");
	if ((double)off_cpu->truncated_ns > notable_ns)
		notes_add(warnings,
			  "some waits are under [cut]: their stacks are deeper than the %llu KiB "
			  "that "
			  "are copied, or pass through code with neither unwind tables nor frame "
			  "pointers",
			  DEEP_BYTES / CAPTURE_KIB);
}

void sampler_warn(const struct sampler *sampler, struct profile *profile)
{
	const struct notes *files = &sampler->tasks.binaries.warnings;
	struct notes *warnings = &profile->warnings;

	if (sampler->kernel_refusal)
		notes_add(warnings, "time in the kernel was not sampled: %s",
			  sampler->kernel_refusal);
	if ((double)profile->sampling.lost > NOTABLE_SHARE * (double)sampler->stacks.samples)
		notes_add(warnings, "samples were lost, because pmbpf did not get to read them in "
				    "time: lower --frequency, or leave it a CPU");
	if (sampler->lost_others)
		notes_add(warnings,
			  "processes started or mapped code faster than pmbpf could follow: "
			  "some stacks may be truncated or misnamed");
	if (sampler->events.is_slowed)
		notes_add(warnings,
			  "--frequency was lowered to %llu Hz, to stay within the limit; "
			  "--max-overhead sets another",
			  sampler->events.sampling.sample_freq);
	if (sampler->paused_ticks)
		notes_add(warnings,
			  "samples are missing for %.0f%% of the time: sampling adds to each "
			  "context switch "
			  "and new thread, and was %s to stay within the limit; --max-overhead "
			  "sets another",
			  100 * (double)sampler->paused_ticks / (double)sampler->counted_ticks,
			  sampler->limited == SAMPLING_GIVEN_UP ? "given up" : "paused");
	if (sampler->was_throttled)
		notes_add(warnings,
			  "the kernel held back samples, because they came too fast: lower "
			  "--frequency");
	if (sampler->stacks.has_pooled_tasks)
		notes_add(warnings,
			  "after the first %d threads, those of one name are counted as one",
			  STACKS_MAX_TASKS);
	if (misses_brief_threads(sampler))
		notes_add(warnings,
			  "many threads or processes were brief, and those that end before their "
			  "first sample is due go unseen: raise --frequency, or use --cgroup");
	warn_of_truncation(sampler, warnings);
	if (sampler->scheduler && has_go(&profile->sampling.tree))
		notes_add(warnings,
			  "a parked goroutine holds no thread, so its waits show only as those of "
			  "Go's scheduler; `pmbpf --func NAME --why` follows goroutines");
	if (sampler->scheduler)
		warn_of_waits(sampler, warnings);
	for (size_t i = 0; i < files->count; i++)
		notes_add(warnings, "%s", files->lines[i]);
}
