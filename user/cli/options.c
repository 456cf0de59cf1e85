#include "cli/options.h"

#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/sudo.h"
#include "core/alloc.h"
#include "core/log.h"
#include "report/text/printer.h"

#define FIRST_LONG_KEY 256
#define HELP_WIDTH 80
#define ROWS_END (option_rows + option_row_count)

static int key_of(const struct option_row *row)
{
	return row->letter ? row->letter : FIRST_LONG_KEY + (int)(row - option_rows);
}

static int argument_need(const struct option_row *row)
{
	if (!row->argument)
		return no_argument;
	return strncmp(row->argument, "[=", 2) == 0 ? optional_argument : required_argument;
}

static int take_option(struct options *options, int key, const char *typed)
{
	for (const struct option_row *row = option_rows; row < ROWS_END; row++) {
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
		for (const struct option_row *row = option_rows; row < ROWS_END; row++) {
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
	struct option *longs = alloc_zeroed(option_row_count + 1, sizeof(*longs)),
		      *next_long = longs;
	char *letters = alloc_zeroed(2 * option_row_count + 3, 1);
	/* Options end at the program to launch, but may follow the other commands' files. */
	char *next_letter = stpcpy(letters, command & COMMANDS_THAT_RUN ? "+:" : ":");

	*options = (struct options){ .command = command, .run.specs = specs_new() };
	options->run.engine.events = &options->events;
	for (const struct option_row *row = option_rows; row < ROWS_END; row++) {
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
	free(letters);
	free(longs);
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

static void print_row(const struct option_row *row)
{
	const struct printer printer = { .out = stdout, .width = HELP_WIDTH };
	const char letter[] = { '-', row->letter, ',', '\0' };
	char *usage = alloc_printf("--%s%s%s", row->name,
				   argument_need(row) == required_argument ? " " : "",
				   row->argument ? row->argument : "");
	char *lead = alloc_printf("  %3s %-20s ", row->letter ? letter : "", usage);

	printer_hanging(&printer, NULL, lead, row->help);
	free(lead);
	free(usage);
}

void options_print(enum command command)
{
	const char *title = NULL;

	for (const struct option_row *row = option_rows; row < ROWS_END; row++) {
		if (!row->name)
			title = row->help;
		if (!(row->commands & command))
			continue;
		if (title)
			printf("\n%s:\n", title);
		title = NULL;
		print_row(row);
	}
}

int usage_error(const char *message)
{
	log_error(EINVAL, "%s", message);
	return EXIT_PMBPF_ERROR;
}
