#include "cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "cli/quantities.h"
#include "cli/sudo.h"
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
#define FIRST_LONG_KEY 256
#define ANY_COMMAND (~0U)

struct option_row {
	const char *name;
	char letter;
	const char *argument; /* in brackets if it may be left out */
	unsigned commands;
	/* Either a function takes the argument, or it sets the text or the bool at this offset. */
	int (*take)(struct options *options, const char *argument);
	size_t flag;
	const char *help;
};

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

#define TEXT(member) NULL, offsetof(struct options, member)
#define FLAG(member) NULL, offsetof(struct options, member)
#define PLANS (COMMAND_MEASURE | COMMAND_LIST)
#define RUNS (COMMAND_MEASURE | COMMAND_SAMPLE)
#define TABLES (COMMAND_MEASURE | COMMAND_REPORT)
#define REPORTS (RUNS | COMMAND_REPORT)

static const struct option_row rows[] = {
	{ "func", 'f', "SPEC", PLANS, take_func, 0,
	  "NAME, a glob, MODULE:NAME or MODULE:0xADDRESS; may be repeated" },
	{ "func-file", 0, "FILE", PLANS, take_func_file, 0, "one SPEC a line, with # comments" },
	{ "region", 0, "NAME", PLANS, take_region, 0,
	  "a region that the source marks, or a glob; may be repeated" },
	{ "span", 0, "START,END", PLANS, take_span, 0,
	  "from one point of a thread to another: usdt:PROVIDER:NAME, FUNC or FUNC%return" },
	{ "key", 0, "EXPR", PLANS, take_key, 0,
	  "a row for each value: arg0, retval, a name, str(EXPR), int(EXPR), log2(EXPR)" },
	{ "where", 0, "CONDITION", PLANS, take_where, 0,
	  "count only these calls: 'arg1 > 4096', 'str(arg0) ~ \"SELECT*\"'" },
	{ "show", 0, "EXPR", PLANS, take_show, 0, "keep this value with each slow call" },
	{ "symbols", 0, "FILE", RUNS | COMMAND_LIST, take_symbols, 0,
	  "a stripped file's names, from an ELF file or nm's output; may be repeated" },
	{ "hot", 0, "[=N]", COMMAND_MEASURE, take_hot, 0,
	  "find the N hottest functions by sampling, then measure them (" DEFAULT_HOT ")" },
	{ "pid", 'p', "PID", RUNS | COMMAND_LIST, take_pid, 0,
	  "a running process, or several: 12,34" },
	{ "cgroup", 0, "PATH", RUNS, TEXT(run.scope.cgroup),
	  "every process of a service, through its restarts" },
	{ "all", 0, NULL, COMMAND_SAMPLE, FLAG(wants_all), "every process on the machine" },
	{ "children", 0, NULL, RUNS, FLAG(run.children),
	  "also measure the processes that the target starts" },
	{ "keep-root", 0, NULL, REPORTS | COMMAND_DIFF | COMMAND_LIST, FLAG(keeps_root),
	  "under sudo, run the program and open files as root, and not as you" },
	{ "events", 'e', "LIST", COMMAND_MEASURE, take_events, 0,
	  "perf's names, or all (default: cycles,instructions,context-switches)" },
	{ "events", 0, NULL, COMMAND_LIST, FLAG(lists_events),
	  "list the events, and which work here" },
	{ "names", 0, NULL, COMMAND_LIST, FLAG(lists_names), "print only the names, one a line" },
	{ "sample", 0, NULL, COMMAND_MEASURE, FLAG(run.engine.sample), "also sample whole stacks" },
	{ "off-cpu", 0, NULL, COMMAND_SAMPLE, FLAG(run.engine.off_cpu),
	  "also the stacks in which threads wait, and for what" },
	{ "no-lines", 0, NULL, RUNS, FLAG(run.omits_lines),
	  "save the samples without lines, inlined functions or source" },
	{ "frequency", 'F', "HZ", RUNS, take_frequency, 0,
	  "samples a second (default: about 1000, or 500 with --off-cpu)" },
	{ "interval", 'i', "T", RUNS, take_interval, 0, "also report every T: 2, 0.5, 200ms, 1m" },
	{ "duration", 'd', "T", RUNS, take_duration, 0,
	  "stop measuring after T; the target runs on" },
	{ "repeat", 0, "N", RUNS, take_repeat, 0,
	  "run the program N times into one profile, for `pmbpf diff`" },
	{ "paused", 0, NULL, RUNS, FLAG(run.engine.paused),
	  "begin stopped; SIGUSR1 starts and stops, and SIGUSR2 resets" },
	{ "max-overhead", 0, "P%", COMMAND_MEASURE, take_max_overhead, 0,
	  "slow the target by at most this, by throttling the costliest probes" },
	{ "live", 0, NULL, RUNS, FLAG(run.live), "a full-screen view, like top's" },
	{ "listen", 0, "[HOST]:PORT", COMMAND_MEASURE, TEXT(run.listen),
	  "serve /metrics for Prometheus (default host: loopback)" },
	{ "output", 'o', "FILE", REPORTS | COMMAND_DIFF, TEXT(run.output.path),
	  "write the report there" },
	{ "latest", 0, NULL, RUNS, FLAG(run.output.keeps_latest),
	  "with -i, keep only the latest dump in FILE, replaced atomically" },
	{ "format", 0, "F", REPORTS, TEXT(run.output.format),
	  "table, json, csv, html, pprof, folded or trace (default: by FILE)" },
	{ "format", 0, "F", COMMAND_DIFF, TEXT(run.output.format),
	  "table, markdown, json or html (default: by FILE's extension, else table)" },
	{ "fail-above", 0, "P%", COMMAND_DIFF, take_fail_above, 0,
	  "exit with 1 if a function is worse by more than this, beyond doubt" },
	{ "event", 0, "EVENT", COMMAND_DIFF, TEXT(run.output.view.event),
	  "compare by this (default: instructions if both have them, else cpu-ns)" },
	{ "total", 0, NULL, COMMAND_DIFF, FLAG(compares_totals),
	  "compare each function's total, and not the cost of a call" },
	{ "per-thread", 0, NULL, TABLES, FLAG(run.output.per_thread),
	  "break each function down by thread" },
	{ "slowest", 0, "N", TABLES, take_slowest, 0,
	  "each function's N slowest calls, and where their time went" },
	{ "slower-than", 0, "T", COMMAND_MEASURE, take_slower_than, 0,
	  "keep only calls this long as slow calls, and print a line as each ends" },
	{ "why", 0, NULL, COMMAND_MEASURE, FLAG(run.engine.why),
	  "each slow call's callers, its waits, and where it ran" },
	{ "histogram", 0, "[=EVENT]", TABLES, take_histogram, 0,
	  "each function's distribution (default: wall-ns)" },
	{ "view", 0, "VIEW", REPORTS, TEXT(run.output.view.view), "flat, top-down or bottom-up" },
	{ "by", 0, "WHAT", REPORTS, TEXT(run.output.view.by),
	  "group by line, thread, process, comm, cmdline or module" },
	{ "inline", 0, NULL, REPORTS, FLAG(run.output.view.shows_inlined),
	  "show inlined functions as frames of the samples" },
	{ "annotate", 0, "FUNC", REPORTS, take_annotate, 0,
	  "its source, or its instructions, with each line's share of the samples" },
	{ "idle", 0, NULL, COMMAND_SAMPLE | COMMAND_REPORT | COMMAND_DIFF,
	  FLAG(run.output.view.shows_idle),
	  "keep the waits of idle threads, in samples from --off-cpu" },
	{ "event", 0, "EVENT", REPORTS, TEXT(run.output.view.event),
	  "the counter that a tree, or folded output, shows" },
	{ "data", 0, "WHICH", TABLES, TEXT(run.output.view.data),
	  "exact or sampled, for a profile that has both" },
	{ "charge", 0, "SPEC", REPORTS, take_charge, 0,
	  "fold a function or a library into its callers" },
	{ "charge-system", 0, NULL, REPORTS, FLAG(run.output.view.charge_system),
	  "fold the system's libraries and the kernel into their callers" },
	{ "hide", 0, "SPEC", REPORTS, take_hide, 0, "drop the paths through a function" },
	{ "focus", 0, "SPEC", REPORTS, take_focus, 0, "keep only the paths through a function" },
	{ "raw", 0, NULL, COMMAND_MEASURE, FLAG(run.engine.raw),
	  "leave the probes' own cost in the figures" },
	{ "engine", 0, "NAME", PLANS, take_engine, 0,
	  "uprobe (the default), or patch: far cheaper, but writes to the target" },
	{ "exit", 0, "HOW", PLANS, take_exit, 0,
	  "how returns are seen: auto (the default, and safe), uretprobe, ret or return-site" },
	{ "no-slide", 0, NULL, PLANS, FLAG(run.engine.no_slide),
	  "probe each function's first instruction, even where that is slow" },
	{ "force", 0, NULL, PLANS, FLAG(run.force),
	  "probe even code that the program seems to check or to copy" },
	{ "verbose", 'v', NULL, ANY_COMMAND, FLAG(is_verbose),
	  "show each step, and libbpf's messages" },
	{ "version", 'V', NULL, ANY_COMMAND, FLAG(wants_version), "print the version" },
	{ "help", 'h', NULL, ANY_COMMAND, FLAG(wants_help), "print this help" },
};

static int key_of(const struct option_row *row)
{
	return row->letter ? row->letter : FIRST_LONG_KEY + (int)(row - rows);
}

static int argument_need(const struct option_row *row)
{
	if (!row->argument)
		return no_argument;
	return strncmp(row->argument, "[=", 2) == 0 ? optional_argument : required_argument;
}

static int take_option(struct options *options, int key, const char *typed)
{
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if (key == ':' && key_of(row) == optopt)
			return log_error(EINVAL, "%s needs a value: --%s %s", typed, row->name,
					 row->argument);
		if (key_of(row) != key)
			continue;
		if (row->take)
			return row->take(options, optarg);
		if (row->argument)
			*(const char **)((char *)options + row->flag) = optarg;
		else
			*(bool *)((char *)options + row->flag) = true;
		return 0;
	}
	if (options->command == COMMAND_SAMPLE &&
	    (!strcmp(typed, "-f") || !strcmp(typed, "--func")))
		return log_error(
			EINVAL,
			"sample takes no functions; `pmbpf --sample --func NAME` does both");
	if (options->command == COMMAND_MEASURE && strcmp(typed, "--off-cpu") == 0)
		return log_error(EINVAL,
				 "--off-cpu goes with `pmbpf sample`; for the waits inside a "
				 "function's calls, use --why");
	if (options->command & (COMMAND_REPORT | COMMAND_DIFF) && strcmp(typed, "--symbols") == 0)
		return log_error(EINVAL, "a profile keeps the names that it was saved with; record "
					 "it again with --symbols");
	return log_error(EINVAL, "unknown option %s; --help lists this command's options", typed);
}

/* A value may name a file, so whose rights to use is settled before any is taken. */
static int settle_rights(enum command command, int argc, char **argv, const char *letters,
			 const struct option *longs)
{
	struct options flags = { .command = command };
	char **words = alloc_zeroed((size_t)argc + 1, sizeof(char *));

	/* A copy, since getopt_long() reorders it. */
	memcpy(words, argv, (size_t)argc * sizeof(char *));
	for (int key; (key = getopt_long(argc, words, letters, longs, NULL)) != -1;) {
		for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
			if (key_of(row) == key && !row->argument)
				take_option(&flags, key, "");
		}
	}
	free(words);
	optind = 0;
	return flags.keeps_root || flags.wants_help || flags.wants_version ? 0
									   : sudo_find_invoker();
}

int options_parse(enum command command, int argc, char **argv, struct options *options)
{
	struct option longs[ARRAY_SIZE(rows) + 1] = { 0 }, *next_long = longs;
	char letters[2 * ARRAY_SIZE(rows) + 3] = "";
	/* Options end at the program to launch, but may follow the other commands' files. */
	char *next_letter = stpcpy(letters, command & RUNS ? "+:" : ":");

	*options = (struct options){ .command = command, .run.specs = specs_new() };
	options->run.engine.events = &options->events;
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if (!(row->commands & command))
			continue;
		*next_long++ = (struct option){ row->name, argument_need(row), NULL, key_of(row) };
		if (row->letter)
			*next_letter++ = row->letter;
		if (row->letter && row->argument)
			*next_letter++ = ':';
	}
	int error = settle_rights(command, argc, argv, letters, longs);
	for (int key; !error && (key = getopt_long(argc, argv, letters, longs, NULL)) != -1;) {
		const char letter[] = { '-', (char)optopt, '\0' };
		bool is_letter = key == '?' && optopt > 0 && optopt < FIRST_LONG_KEY &&
				 strncmp(argv[optind - 1], "--", 2) != 0;

		error = take_option(options, key, is_letter ? letter : argv[optind - 1]);
	}
	options->operands = argv + optind;
	options->operand_count = argc - optind;
	return error;
}

void options_free(struct options *options)
{
	specs_free(options->run.specs);
	free(options->run.scope.pids);
	event_list_free(&options->events);
	notes_free(&options->run.regions);
	notes_free(&options->run.symbol_files);
	notes_free(&options->run.output.view.charge);
	notes_free(&options->run.output.view.hide);
	notes_free(&options->run.output.view.focus);
}

void options_print(enum command command)
{
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if (!(row->commands & command))
			continue;
		char *usage = alloc_printf("--%s%s%s", row->name,
					   argument_need(row) == required_argument ? " " : "",
					   row->argument ? row->argument : "");

		if (row->letter)
			printf("  -%c, %-20s %s\n", row->letter, usage, row->help);
		else
			printf("      %-20s %s\n", usage, row->help);
		free(usage);
	}
}

int usage_error(const char *message)
{
	log_error(EINVAL, "%s", message);
	return EXIT_PMBPF_ERROR;
}
