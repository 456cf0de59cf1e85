/*
 * Tells a signal to pmbpf's process group from one to pmbpf alone, without rights. The kernel gives
 * both the same siginfo, so an idle process in the group, with its signals blocked, collects them.
 */
#pragma once

#include <stdbool.h>

struct witness;

struct witness *witness_open(void);
void witness_close(struct witness *witness);

/* Whether the signal has gone to the process's group since this was last asked about it. */
bool witness_saw(struct witness *witness, int pid, int number);
