/* The command lines of the measured processes, kept for when they have ended. */
#pragma once

#include "core/lookup.h"
#include "target/marks.h"

/* Zeroed, it keeps none, and does nothing. */
struct cmdlines {
	bool are_kept;
	struct map by_pid;
	size_t bytes;
	struct marks forked;   /* the new children, and until when their lines may change */
	uint64_t settle_at_ns; /* when cmdlines_settle() is due; 0 for never */
};

/* For a process that was found, or has a new program. It has no line if that cannot be read. */
void cmdlines_read(struct cmdlines *cmdlines, int pid);
/* For one that is yet to run this command. */
void cmdlines_expect(struct cmdlines *cmdlines, int pid, char *const *command, size_t count);
/* A line that the child has already stays: its exec may have been heard of first. */
void cmdlines_inherit(struct cmdlines *cmdlines, int pid, int parent_pid);
/* Reads the lines of new children, since a server's worker sets its title as it starts. */
void cmdlines_settle(struct cmdlines *cmdlines);
/* NULL if it is unknown. */
const char *cmdlines_find(const struct cmdlines *cmdlines, int pid);
void cmdlines_free(struct cmdlines *cmdlines);
