/* The command line. One table gives both the parser and the help. */
#pragma once

#include "run/run.h"

enum command {
	COMMAND_MEASURE = 1 << 0,
	COMMAND_LIST = 1 << 1,
	COMMAND_REPORT = 1 << 2,
	COMMAND_DOCTOR = 1 << 3,
	COMMAND_SAMPLE = 1 << 4,
	COMMAND_DIFF = 1 << 5,
};

struct options {
	enum command command;
	struct run_options run;
	struct event_list events;
	double fail_above; /* 0.05 for 5% */
	bool has_gate, compares_totals;
	bool keeps_root, wants_all, lists_events, lists_names, is_verbose, wants_help,
		wants_version;
	char **operands; /* ends with NULL */
	int operand_count;
};

/* `argv[0]` is the program's or the command's name. Also settles whose rights paths get. */
int options_parse(enum command command, int argc, char **argv, struct options *options);
void options_free(struct options *options);
/* Prints the options that the command takes. */
void options_print(enum command command);

/* Says what is wrong with the command line, and returns pmbpf's status for its own errors. */
int usage_error(const char *message);
