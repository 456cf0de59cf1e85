#include "cli/option_table.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/quantities.h"
#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "maps.h"

#define MIN_INTERVAL_NS NS_PER_MS
#define DEFAULT_HOT "10"
#define MAX_PIDS 256
#define MAX_HOT 100
#define MAX_FREQUENCY_HZ 10000
#define MAX_REPEAT 1000
#define ANY_COMMAND (~0U)

static int take_func(struct options *options, const char *argument)
{
	return specs_add(options->run.specs, argument);
}

static int take_func_file(struct options *options, const char *argument)
{
	return specs_add_file(options->run.specs, argument);
}

static int take_span(struct options *options, const char *argument)
{
	return specs_add_span(options->run.specs, argument);
}

static int take_key(struct options *options, const char *argument)
{
	return specs_add_value(options->run.specs, USE_KEY, argument);
}

static int take_where(struct options *options, const char *argument)
{
	return specs_add_value(options->run.specs, USE_WHERE, argument);
}

static int take_show(struct options *options, const char *argument)
{
	return specs_add_value(options->run.specs, USE_SHOW, argument);
}

static int add_pid(struct options *options, int pid)
{
	struct scope_options *scope = &options->run.scope;

	for (size_t i = 0; i < scope->pid_count; i++) {
		if (scope->pids[i] == pid)
			return 0;
	}
	if (options->command == COMMAND_LIST && scope->pid_count)
		return log_error(EINVAL, "list takes one process");
	if (scope->pid_count == MAX_PIDS)
		return log_error(E2BIG, "-p takes up to %d processes; --cgroup follows any number",
				 MAX_PIDS);
	*ARRAY_APPEND(scope->pids, scope->pid_count) = pid;
	return 0;
}

/* As pidof and pgrep print them, too. */
static int take_pid(struct options *options, const char *argument)
{
	const char *next = argument;
	int error;

	do {
		char *end;
		long pid = strtol(next, &end, 10);

		next = end + strspn(end, ", \t\r\n");
		if (pid <= 0 || pid > INT_MAX || (*end && next == end))
			return log_error(EINVAL,
					 "-p takes process ids, such as 12 or 12,34, not '%s'; "
					 "`pgrep -d, NAME` gives them",
					 argument);
		error = add_pid(options, (int)pid);
	} while (!error && *next);
	return error;
}

static int take_events(struct options *options, const char *argument)
{
	return event_list_add(&options->events, argument);
}

static int take_interval(struct options *options, const char *argument)
{
	return parse_time("--interval", argument, MIN_INTERVAL_NS, &options->run.interval_ns);
}

static int take_duration(struct options *options, const char *argument)
{
	return parse_time("--duration", argument, MIN_INTERVAL_NS, &options->run.duration_ns);
}

/* The unit is required: 50 would as likely mean milliseconds. */
static int take_slower_than(struct options *options, const char *argument)
{
	if (!argument[strspn(argument, "0123456789. ")])
		return log_error(EINVAL,
				 "--slower-than takes a time with its unit, such as 200us, 50ms or "
				 "1s, not '%s'",
				 argument);
	return parse_time("--slower-than", argument, 1, &options->run.engine.slower_than_ns);
}

static int take_exit(struct options *options, const char *argument)
{
	static const char *const names[] = { [EXIT_AUTO] = "auto",
					     [EXIT_URETPROBE] = "uretprobe",
					     [EXIT_RET] = "ret",
					     [EXIT_RETURN_SITE] = "return-site" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcmp(argument, names[i]) == 0) {
			options->run.engine.exit = (enum exit_mode)i;
			return 0;
		}
	}
	return log_error(EINVAL, "--exit takes auto, uretprobe, ret or return-site, not '%s'",
			 argument);
}

static int take_engine(struct options *options, const char *argument)
{
	options->run.engine.patch = strcmp(argument, "patch") == 0;
	if (!options->run.engine.patch && strcmp(argument, "uprobe") != 0)
		return log_error(EINVAL, "--engine takes uprobe or patch, not '%s'", argument);
	return 0;
}

static int take_region(struct options *options, const char *argument)
{
	notes_add(&options->run.regions, "%s", argument);
	return 0;
}

static int take_symbols(struct options *options, const char *argument)
{
	notes_add(&options->run.symbol_files, "%s", argument);
	return 0;
}

static int take_hot(struct options *options, const char *argument)
{
	return parse_count("--hot", argument ? argument : DEFAULT_HOT, MAX_HOT,
			   &options->run.engine.hot);
}

static int take_frequency(struct options *options, const char *argument)
{
	return parse_count("--frequency", argument, MAX_FREQUENCY_HZ,
			   &options->run.engine.frequency_hz);
}

static int take_repeat(struct options *options, const char *argument)
{
	return parse_count("--repeat", argument, MAX_REPEAT, &options->run.repeat);
}

static int take_slowest(struct options *options, const char *argument)
{
	return parse_count("--slowest", argument, MAX_SLOWEST, &options->run.output.view.slowest);
}

static int take_max_overhead(struct options *options, const char *argument)
{
	return parse_percentage("--max-overhead", argument, 0.01, 1000,
				&options->run.engine.max_overhead);
}

static int take_fail_above(struct options *options, const char *argument)
{
	options->has_gate = true;
	return parse_percentage("--fail-above", argument, 0, 10000, &options->fail_above);
}

static int take_histogram(struct options *options, const char *argument)
{
	options->run.output.view.histogram = argument ? argument : "";
	return 0;
}

static int take_annotate(struct options *options, const char *argument)
{
	if (options->run.output.view.annotate)
		return log_error(EINVAL, "give --annotate once; a glob can name several functions");
	options->run.output.view.annotate = argument;
	return 0;
}

static int take_charge(struct options *options, const char *argument)
{
	notes_add(&options->run.output.view.charge, "%s", argument);
	return 0;
}

static int take_hide(struct options *options, const char *argument)
{
	notes_add(&options->run.output.view.hide, "%s", argument);
	return 0;
}

static int take_focus(struct options *options, const char *argument)
{
	notes_add(&options->run.output.view.focus, "%s", argument);
	return 0;
}

#define GROUP(title)                                                                               \
	{                                                                                          \
		NULL, 0, NULL, 0, NULL, 0, title                                                   \
	}
#define TEXT(member) NULL, offsetof(struct options, member)
#define FLAG(member) NULL, offsetof(struct options, member)
#define PLANS (COMMAND_MEASURE | COMMAND_LIST)
#define RUNS COMMANDS_THAT_RUN
#define TABLES (COMMAND_MEASURE | COMMAND_REPORT)
#define REPORTS (RUNS | COMMAND_REPORT)

const struct option_row option_rows[] = {
	GROUP("What to measure"),
	{ "func", 'f', "SPEC", PLANS, take_func, 0,
	  "a function: NAME, a glob, MODULE:NAME or MODULE:0xADDRESS; may be repeated" },
	{ "func-file", 0, "FILE", PLANS, take_func_file, 0, "one SPEC a line, with # comments" },
	{ "hot", 0, "[=N]", COMMAND_MEASURE, take_hot, 0,
	  "find the N hottest functions by sampling, then measure them (default: " DEFAULT_HOT
	  ")" },
	{ "span", 0, "START,END", PLANS, take_span, 0,
	  "from one point in a thread to another; a point is FUNC, FUNC%return or "
	  "usdt:PROVIDER:NAME" },
	{ "region", 0, "NAME", PLANS, take_region, 0,
	  "a region that the source marks with libpmbpf, or a glob; may be repeated" },
	{ "events", 'e', "LIST", COMMAND_MEASURE, take_events, 0,
	  "counters by perf's names, or all (default: cycles,instructions,context-switches); time "
	  "is always measured" },
	{ "symbols", 0, "FILE", RUNS | COMMAND_LIST, take_symbols, 0,
	  "names for a stripped file, from an ELF file or nm's output; may be repeated" },

	GROUP("Arguments and return values, for the --func before them"),
	{ "key", 0, "EXPR", PLANS, take_key, 0,
	  "a row for each value of arg0..arg7, retval, a parameter such as req->size, or str(), "
	  "int() or log2() of one" },
	{ "where", 0, "CONDITION", PLANS, take_where, 0,
	  "count only such calls: `arg1 > 4096` or `str(arg0) ~ \"SELECT*\"`" },
	{ "show", 0, "EXPR", PLANS, take_show, 0, "show this value with each slow call" },

	GROUP("Which processes"),
	{ "pid", 'p', "PID", RUNS | COMMAND_LIST, take_pid, 0,
	  "attach to a running process, or several: 12,34" },
	{ "cgroup", 0, "PATH", RUNS, TEXT(run.scope.cgroup),
	  "every process of a service, through its restarts" },
	{ "all", 0, NULL, COMMAND_SAMPLE, FLAG(wants_all), "every process on the machine" },
	{ "children", 0, NULL, RUNS, FLAG(run.children),
	  "also the processes that the target starts" },

	GROUP("For how long"),
	{ "duration", 'd', "T", RUNS, take_duration, 0,
	  "stop after T: 2, 0.5, 200ms, 1m (default: at Ctrl-C or the target's end); the target "
	  "runs on" },
	{ "repeat", 0, "N", RUNS, take_repeat, 0,
	  "run the program N times into one profile, for `pmbpf diff`" },
	{ "paused", 0, NULL, RUNS, FLAG(run.engine.paused),
	  "wait for SIGUSR1, which starts and stops counting; SIGUSR2 resets" },

	GROUP("Slow calls"),
	{ "slowest", 0, "N", TABLES, take_slowest, 0,
	  "each function's N slowest calls: when, in which thread, and how long on and off the "
	  "CPU" },
	{ "slower-than", 0, "T", COMMAND_MEASURE, take_slower_than, 0,
	  "print a line as each call this long ends: 50ms" },
	{ "why", 0, NULL, COMMAND_MEASURE, FLAG(run.engine.why),
	  "what each slow call waited for and where it ran, with stacks" },
	{ "histogram", 0, "[=EVENT]", TABLES, take_histogram, 0,
	  "a histogram of each function's calls (default: wall-ns)" },

	GROUP("Watching a service"),
	{ "live", 0, NULL, RUNS, FLAG(run.live), "a full-screen view, like top's" },
	{ "interval", 'i', "T", RUNS, take_interval, 0, "also report every T" },
	{ "latest", 0, NULL, RUNS, FLAG(run.output.keeps_latest),
	  "with -i and -o, keep only the latest report in FILE" },
	{ "listen", 0, "[HOST]:PORT", COMMAND_MEASURE, TEXT(run.listen),
	  "serve /metrics for Prometheus (default: loopback)" },
	{ "max-overhead", 0, "P%", COMMAND_MEASURE, take_max_overhead, 0,
	  "slow the target by at most this, by removing the costliest probes for part of the "
	  "time" },

	GROUP("Sampling"),
	{ "sample", 0, NULL, COMMAND_MEASURE, FLAG(run.engine.sample),
	  "also sample stacks, as `pmbpf sample` does" },
	{ "off-cpu", 0, NULL, COMMAND_SAMPLE, FLAG(run.engine.off_cpu),
	  "also the stacks in which threads wait, and for what" },
	{ "frequency", 'F', "HZ", RUNS, take_frequency, 0,
	  "samples a second (default: about 1000, or 500 for samples of waits)" },
	{ "no-lines", 0, NULL, RUNS, FLAG(run.omits_lines),
	  "save the samples without source lines, source text or inlined functions" },

	GROUP("Comparing"),
	{ "fail-above", 0, "P%", COMMAND_DIFF, take_fail_above, 0,
	  "exit with 1 if a function is worse by more than this, even allowing for noise" },
	{ "event", 0, "EVENT", COMMAND_DIFF, TEXT(run.output.view.event),
	  "compare by this counter (default: instructions if both have them, else cpu-ns, else "
	  "wall-ns)" },
	{ "total", 0, NULL, COMMAND_DIFF, FLAG(compares_totals),
	  "compare each function's total, not its cost per call" },

	GROUP("Output"),
	{ "output", 'o', "FILE", REPORTS | COMMAND_DIFF, TEXT(run.output.path),
	  "write the report there; its extension, such as .json or .html, chooses the format" },
	{ "format", 0, "F", REPORTS, TEXT(run.output.format),
	  "table, json, csv, html, pprof, folded or trace" },
	{ "format", 0, "F", COMMAND_DIFF, TEXT(run.output.format),
	  "table, markdown, json or html" },
	{ "columns", 0, "LIST", TABLES, TEXT(run.output.view.columns),
	  "the table's columns, by their titles: calls,p50,p99 for just those, +p90 or -sd to "
	  "change the default, all, or an event's, such as page-faults.p99" },
	{ "per-thread", 0, NULL, TABLES, FLAG(run.output.per_thread),
	  "break each function down by thread" },
	{ "events", 0, NULL, COMMAND_LIST, FLAG(lists_events),
	  "list the counters, and which work here" },
	{ "names", 0, NULL, COMMAND_LIST, FLAG(lists_names), "print only the names, one a line" },

	GROUP("Call trees and samples"),
	{ "view", 0, "VIEW", REPORTS, TEXT(run.output.view.view),
	  "flat (the default), top-down or bottom-up" },
	{ "by", 0, "WHAT", REPORTS, TEXT(run.output.view.by),
	  "group by line, thread, process, comm, cmdline or module" },
	{ "inline", 0, NULL, REPORTS, FLAG(run.output.view.shows_inlined),
	  "show inlined functions in the sampled stacks" },
	{ "annotate", 0, "FUNC", REPORTS, take_annotate, 0,
	  "its source or instructions, with each line's share of the samples" },
	{ "focus", 0, "SPEC", REPORTS, take_focus, 0, "keep only the stacks with this function" },
	{ "hide", 0, "SPEC", REPORTS, take_hide, 0, "drop the stacks with this function" },
	{ "charge", 0, "SPEC", REPORTS, take_charge, 0,
	  "count a function's or a library's cost for its callers" },
	{ "charge-system", 0, NULL, REPORTS, FLAG(run.output.view.charge_system),
	  "count the system's libraries and the kernel for their callers" },
	{ "idle", 0, NULL, COMMAND_SAMPLE | COMMAND_REPORT | COMMAND_DIFF,
	  FLAG(run.output.view.shows_idle),
	  "keep the waits of idle threads, in samples from --off-cpu" },
	{ "event", 0, "EVENT", REPORTS, TEXT(run.output.view.event),
	  "the one counter to show in a tree, or to sort by" },
	{ "data", 0, "WHICH", TABLES, TEXT(run.output.view.data),
	  "exact or sampled, for a profile that has both" },

	GROUP("Probes"),
	{ "engine", 0, "NAME", PLANS, take_engine, 0,
	  "uprobe (the default; microseconds a call) or patch (tens of ns, but writes to the "
	  "target's code)" },
	{ "exit", 0, "HOW", PLANS, take_exit, 0,
	  "how returns are probed: auto (the default, and safe), uretprobe, ret or return-site" },
	{ "raw", 0, NULL, COMMAND_MEASURE, FLAG(run.engine.raw),
	  "do not subtract the probes' own cost" },
	{ "no-slide", 0, NULL, PLANS, FLAG(run.engine.no_slide),
	  "probe each function's first instruction, even where a later one is cheaper" },
	{ "force", 0, NULL, PLANS, FLAG(run.force),
	  "probe even code that the program seems to checksum or to copy" },

	GROUP("General"),
	{ "keep-root", 0, NULL, REPORTS | COMMAND_DIFF | COMMAND_LIST, FLAG(keeps_root),
	  "under sudo, run the program and open files as root, not as you" },
	{ "verbose", 'v', NULL, ANY_COMMAND, FLAG(is_verbose),
	  "show each step, and libbpf's messages" },
	{ "version", 'V', NULL, ANY_COMMAND, FLAG(wants_version), "print the version" },
	{ "help", 'h', NULL, ANY_COMMAND, FLAG(wants_help), "print this help" },
};

const size_t option_row_count = ARRAY_SIZE(option_rows);
