/* The command line. One table gives both the parser and the help. */
#pragma once

#include "cli/option_table.h"

/* `argv[0]` is the program's or the command's name. Also settles whose rights paths get. */
int options_parse(enum command command, int argc, char **argv, struct options *options);
void options_free(struct options *options);
/* Prints the options that the command takes, group by group. */
void options_print(enum command command);

/* Says what is wrong with the command line, and returns pmbpf's status for its own errors. */
int usage_error(const char *message);
