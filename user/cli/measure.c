/* The two commands that watch a target: the main one, and `sample`. */
#include <errno.h>
#include <string.h>

#include "cli/commands.h"
#include "core/log.h"

static const char *problem_with_scope(const struct options *options)
{
	const struct scope_options *scope = &options->run.scope;
	int given = (options->operand_count > 0) + (scope->pid_count > 0) +
		    (scope->cgroup != NULL) + options->wants_all;

	if (!given)
		return "give a program to launch, or -p PID for one that is running";
	if (given > 1 && (scope->cgroup || options->wants_all))
		return "give only one of: a program to launch, -p PID, --cgroup PATH, sample's "
		       "--all";
	return given > 1 ? "give a program to launch or -p PID, not both" : NULL;
}

static const char *problem_with_repeat(const struct options *options)
{
	const struct run_options *run = &options->run;

	if (run->repeat && !options->operand_count)
		return "--repeat needs a program to launch";
	if (run->repeat && (run->interval_ns || run->live || run->listen || run->paused))
		return "--repeat gives one report of whole runs, so leave out -i, --live, --listen "
		       "and --paused";
	if (run->repeat && run->hot)
		return "--hot could choose other functions in each run; run it once, then name "
		       "them "
		       "with --func for --repeat";
	return NULL;
}

static int start(struct options *options)
{
	struct run_options *run = &options->run;
	const char *problem = problem_with_scope(options);

	if (!problem)
		problem = problem_with_repeat(options);
	if (problem)
		return usage_error(problem);
	run->scope.command = options->operand_count ? options->operands : NULL;
	/* The program would take the screen's keys. */
	run->heritage.hides_terminal = run->live;
	run->output.fallback = run->scope.command ? stderr : stdout;
	return run_measurement(run);
}

int command_measure(struct options *options)
{
	struct run_options *run = &options->run;

	if (!specs_count(run->specs) && !run->regions.count && !run->hot)
		return usage_error(
			"name a function to measure, before the program: pmbpf --func NAME "
			"PROGRAM\n"
			"`pmbpf list PROGRAM` shows its functions, and --hot finds the hot ones;\n"
			"a command, such as sample or report, goes first on the line; see `pmbpf "
			"--help`");
	const char *first = options->operands[0];
	if (run->hot && first && *first && !first[strspn(first, "0123456789")]) {
		log_error(EINVAL, "write --hot=%s for a number of functions, or ./%s for a program",
			  first, first);
		return EXIT_PMBPF_ERROR;
	}
	run->probe = true;
	run->sample |= run->hot > 0;
	if (run->frequency_hz && !run->sample)
		return usage_error("--frequency is that of the samples: add --sample or --hot");
	if (!options->events.count && event_list_add(&options->events, NULL))
		return EXIT_PMBPF_ERROR;
	return start(options);
}

int command_sample(struct options *options)
{
	options->run.sample = true;
	return start(options);
}
