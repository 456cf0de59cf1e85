#include "cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"

#define MIN_INTERVAL_NS NS_PER_MS
#define MAX_TIME_NS 1e18
#define FIRST_LONG_KEY 256
#define ANY_COMMAND (~0U)

struct option_row {
	const char *name;
	char letter;
	const char *argument;
	unsigned commands;
	/* Either a function takes the argument, or the option sets the bool at this offset. */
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

static int take_pid(struct options *options, const char *argument)
{
	char *end;
	long pid = strtol(argument, &end, 10);

	if (end == argument || end[strspn(end, " \t\r\n")] || pid <= 0 || pid > INT_MAX)
		return log_error(EINVAL,
				 "-p takes one process id, not '%s'; `pgrep -n NAME` gives one",
				 argument);
	if (options->run.pid)
		return log_error(EINVAL,
				 "-p takes one process; --children adds those that it starts");
	options->run.pid = (int)pid;
	return 0;
}

static int take_events(struct options *options, const char *argument)
{
	return event_list_add(&options->events, argument);
}

static int parse_time(const char *option, const char *text, uint64_t *time_ns)
{
	static const struct {
		const char *suffix;
		double ns;
	} units[] = { { "", 1e9 },   { "s", 1e9 },    { "ms", 1e6 },  { "us", 1e3 },
		      { "m", 60e9 }, { "min", 60e9 }, { "h", 3600e9 } };
	char *end;
	double number = strtod(text, &end);

	for (size_t i = 0; end != text && i < ARRAY_SIZE(units); i++) {
		if (strcmp(end + strspn(end, " "), units[i].suffix) != 0)
			continue;
		number *= units[i].ns;
		if (!(number >= MIN_INTERVAL_NS && number <= MAX_TIME_NS))
			return log_error(ERANGE, "%s takes a time from 1ms to 30 years, not '%s'",
					 option, text);
		*time_ns = (uint64_t)number;
		return 0;
	}
	return log_error(EINVAL, "%s takes a time such as 2, 0.5, 200ms or 1m, not '%s'", option,
			 text);
}

static int take_interval(struct options *options, const char *argument)
{
	return parse_time("--interval", argument, &options->run.interval_ns);
}

static int take_duration(struct options *options, const char *argument)
{
	return parse_time("--duration", argument, &options->run.duration_ns);
}

static int take_output(struct options *options, const char *argument)
{
	options->run.output.path = argument;
	return 0;
}

static int take_format(struct options *options, const char *argument)
{
	options->run.output.format = argument;
	return 0;
}

static int take_exit(struct options *options, const char *argument)
{
	static const char *const names[] = {
		[EXIT_AUTO] = "auto", [EXIT_URETPROBE] = "uretprobe", [EXIT_RET] = "ret"
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (strcmp(argument, names[i]) == 0) {
			options->run.exit = (enum exit_mode)i;
			return 0;
		}
	}
	return log_error(EINVAL, "--exit takes auto, uretprobe or ret, not '%s'", argument);
}

#define FLAG(member) NULL, offsetof(struct options, member)
#define PLANS (COMMAND_MEASURE | COMMAND_LIST)
#define REPORTS (COMMAND_MEASURE | COMMAND_REPORT)

static const struct option_row rows[] = {
	{ "func", 'f', "SPEC", PLANS, take_func, 0,
	  "NAME, a glob, MODULE:NAME or MODULE:0xADDRESS; may be repeated" },
	{ "func-file", 0, "FILE", PLANS, take_func_file, 0, "one SPEC a line, with # comments" },
	{ "pid", 'p', "PID", PLANS, take_pid, 0, "a process that is already running" },
	{ "events", 'e', "LIST", COMMAND_MEASURE, take_events, 0,
	  "perf's names, or all (default: cycles,instructions,context-switches)" },
	{ "events", 0, NULL, COMMAND_LIST, FLAG(lists_events),
	  "list the events, and which work here" },
	{ "interval", 'i', "T", COMMAND_MEASURE, take_interval, 0,
	  "also report every T: 2, 0.5, 200ms, 1m" },
	{ "duration", 'd', "T", COMMAND_MEASURE, take_duration, 0,
	  "stop measuring after T; the target runs on" },
	{ "output", 'o', "FILE", REPORTS, take_output, 0, "write the report there" },
	{ "format", 0, "F", REPORTS, take_format, 0,
	  "table, json or csv (default: by FILE's extension, else table)" },
	{ "per-thread", 0, NULL, REPORTS, FLAG(run.output.per_thread),
	  "break each function down by thread" },
	{ "children", 0, NULL, COMMAND_MEASURE, FLAG(run.children),
	  "also measure the processes that the target starts" },
	{ "raw", 0, NULL, COMMAND_MEASURE, FLAG(run.raw),
	  "leave the probes' own cost in the figures" },
	{ "exit", 0, "HOW", PLANS, take_exit, 0,
	  "how returns are seen: auto (the default, and safe), uretprobe or ret" },
	{ "no-slide", 0, NULL, PLANS, FLAG(run.no_slide),
	  "probe each function's first instruction, even where that is slow" },
	{ "verbose", 'v', NULL, ANY_COMMAND, FLAG(is_verbose),
	  "show each step, and libbpf's messages" },
	{ "version", 'V', NULL, ANY_COMMAND, FLAG(wants_version), "print the version" },
	{ "help", 'h', NULL, ANY_COMMAND, FLAG(wants_help), "print this help" },
};

static int key_of(const struct option_row *row)
{
	return row->letter ? row->letter : FIRST_LONG_KEY + (int)(row - rows);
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
		*(bool *)((char *)options + row->flag) = true;
		return 0;
	}
	return log_error(EINVAL, "unknown option %s; --help lists this command's options", typed);
}

int options_parse(enum command command, int argc, char **argv, struct options *options)
{
	struct option longs[ARRAY_SIZE(rows) + 1] = { 0 }, *next_long = longs;
	char letters[2 * ARRAY_SIZE(rows) + 3] = "";
	/* Options end at the program to launch, but may follow the other commands' files. */
	char *next_letter = stpcpy(letters, command == COMMAND_MEASURE ? "+:" : ":");
	int error = 0;

	*options = (struct options){ .command = command, .run.specs = specs_new() };
	options->run.events = &options->events;
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if (!(row->commands & command))
			continue;
		*next_long++ =
			(struct option){ row->name, row->argument != NULL, NULL, key_of(row) };
		if (row->letter)
			*next_letter++ = row->letter;
		if (row->letter && row->argument)
			*next_letter++ = ':';
	}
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
	event_list_free(&options->events);
}

void options_print(enum command command)
{
	for (const struct option_row *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		if (!(row->commands & command))
			continue;
		char *usage =
			alloc_printf("--%s %s", row->name, row->argument ? row->argument : "");

		if (row->letter)
			printf("  -%c, %-17s %s\n", row->letter, usage, row->help);
		else
			printf("      %-17s %s\n", usage, row->help);
		free(usage);
	}
}
