/* Every option, in the order and the groups of --help, and where its value goes. */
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

#define COMMANDS_THAT_RUN (COMMAND_MEASURE | COMMAND_SAMPLE)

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

struct option_row {
	const char *name; /* NULL for a group's title, which is in `help` */
	char letter;
	const char *argument; /* in brackets if it may be left out */
	unsigned commands;
	/* Either a function takes the argument, or it sets the text or the bool at this offset. */
	int (*take)(struct options *options, const char *argument);
	size_t flag;
	const char *help;
};

extern const struct option_row option_rows[];
extern const size_t option_row_count;
