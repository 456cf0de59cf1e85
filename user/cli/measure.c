/* The two commands that watch a target: the main one, and `sample`. */
#include <errno.h>
#include <string.h>

#include "cli/commands.h"
#include "core/events.h"
#include "core/log.h"
#include "maps.h"
#include "target/kernel.h"

#define DEFAULT_SLOWEST 10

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
	if (run->repeat && (run->interval_ns || run->live || run->listen || run->engine.paused))
		return "--repeat gives one report of whole runs, so leave out -i, --live, --listen "
		       "and --paused";
	if (run->repeat && run->engine.hot)
		return "--hot could choose other functions in each run; run it once, then name "
		       "them "
		       "with --func for --repeat";
	return NULL;
}

/* Options end at the first word that is none, so a value in the wrong place looks like a program.
 */
static int check_first_operand(const struct options *options)
{
	const struct run_options *run = &options->run;
	const char *first = options->operand_count ? options->operands[0] : "";
	bool is_number = *first && !first[strspn(first, "0123456789")];

	if (is_number && run->engine.hot)
		return log_error(EINVAL,
				 "write --hot=%s for a number of functions, or ./%s for a program",
				 first, first);
	if (is_number && run->scope.pid_count)
		return log_error(EINVAL, "join the process ids with commas: -p %d,%s",
				 run->scope.pids[0], first);
	if (run->output.view.histogram && !*run->output.view.histogram && event_kind_find(first))
		return log_error(EINVAL,
				 "write --histogram=%s for that event, or ./%s for a program",
				 first, first);
	return 0;
}

static bool asks_for_lines(const struct view_request *view)
{
	return view->shows_inlined || view->annotate || (view->by && strcmp(view->by, "line") == 0);
}

static int start(struct options *options)
{
	struct run_options *run = &options->run;
	const char *problem = problem_with_scope(options);

	if (!problem)
		problem = problem_with_repeat(options);
	if (!problem && run->omits_lines && asks_for_lines(&run->output.view))
		problem = "--by line, --inline and --annotate need lines, so leave out --no-lines";
	if (problem)
		return usage_error(problem);
	run->scope.command = options->operand_count ? options->operands : NULL;
	/* The program would take the screen's keys. */
	run->environment.hides_terminal = run->output.is_live = run->live;
	/* A mistyped name must not wait for ever, but an exporter outlasts its service. */
	run->scope.may_wait = run->listen || run->live || run->interval_ns || run->duration_ns;
	run->output.fallback = run->scope.command ? stderr : stdout;
	run->output.in_background = true;
	return run_measurement(run);
}

/* --show, --why and --slower-than each ask for slow calls. */
static void choose_slow_calls(struct run_options *run)
{
	struct engine_options *engine = &run->engine;

	engine->has_values = specs_have_values(run->specs);
	engine->slowest = run->output.view.slowest;
	if (!engine->slowest && engine->slower_than_ns)
		engine->slowest = MAX_SLOWEST;
	if (!engine->slowest && (engine->why || specs_show_values(run->specs)))
		engine->slowest = DEFAULT_SLOWEST;
	run->gave_up_patches = engine->why && engine->patch;
	engine->patch &= !engine->why;
}

int command_measure(struct options *options)
{
	struct run_options *run = &options->run;

	if (check_first_operand(options))
		return EXIT_PMBPF_ERROR;
	if (!specs_count(run->specs) && !specs_span_count(run->specs) && !run->regions.count &&
	    !run->engine.hot)
		return usage_error(
			"name a function to measure, before the program: pmbpf --func NAME "
			"PROGRAM\n"
			"`pmbpf list PROGRAM` shows its functions, and --hot finds the hot ones;\n"
			"a command, such as sample or report, goes first on the line; see `pmbpf "
			"--help`");
	if (run->engine.patch && run->engine.exit != EXIT_AUTO && run->engine.exit != EXIT_RET)
		return usage_error(
			"--engine patch always sees returns at `ret`, so leave out --exit");
	if (run->engine.why && run->engine.patch && kernel_check_privileges())
		return usage_error(
			"--why needs uprobes, and so root: use sudo, or leave out --why");
	choose_slow_calls(run);
	run->engine.probe = true;
	run->engine.sample |= run->engine.hot > 0;
	if (run->engine.frequency_hz && !run->engine.sample)
		return usage_error("--frequency is that of the samples: add --sample or --hot");
	if (!options->events.count && event_list_add(&options->events, NULL))
		return EXIT_PMBPF_ERROR;
	return start(options);
}

int command_sample(struct options *options)
{
	const char *format = options->run.output.format;

	if (format && strcmp(format, "trace") == 0)
		return usage_error("a timeline shows calls, and not samples: pmbpf --func NAME "
				   "--format trace, or --hot in place of --func");
	options->run.engine.sample = true;
	return check_first_operand(options) ? EXIT_PMBPF_ERROR : start(options);
}
