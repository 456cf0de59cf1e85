/* A sampled process's command line. No record holds it, so /proc is asked while there is time. */
#pragma once

#include <stdint.h>

/* Zeroed, it is unknown. */
struct cmdline {
	char *text;       /* NULL if unknown */
	uint32_t version; /* rises when that changes */
	uint64_t young_since_ns, due_ns;
};

/* Each takes the process's name as of the record in hand, to tell its program from a later one. */
void cmdline_discover(struct cmdline *cmdline, int pid, const char *name);
void cmdline_exec(struct cmdline *cmdline, int pid, const char *name);
/* Reads it again if the process is young, and may have set its title by now. Else it is cheap. */
void cmdline_refresh(struct cmdline *cmdline, int pid, const char *name);

void cmdline_inherit(struct cmdline *cmdline, const struct cmdline *parent);
/* For a process that has taken a new name, which often comes with a new title. */
void cmdline_expect_change(struct cmdline *cmdline);
void cmdline_free(struct cmdline *cmdline);
