/* The process to measure: one that pmbpf starts, or one that is running. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "target/launch_environment.h"

#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

struct target {
	int pid;
	int pidfd; /* readable once the process has ended */
	char **command;
	size_t command_count;
	bool has_ended;
	/* Only for a launched program: */
	char *path;
	int gate_fd;
	int exit_status; /* as a shell gives it; also set where the program cannot be run */
};

/* The file that a shell would run for the name. On failure, `*exit_status` is 126 or 127. */
int target_find_program(const char *name, char **path, int *exit_status);

/* Forks a process that waits for target_start(). */
int target_launch(char *const *argv, const struct launch_environment *environment,
		  struct target *target);
int target_start(struct target *target);
int target_attach(int pid, struct target *target);

bool target_ignores(const struct target *target, int signal_number);

/* Call it once `pidfd` is readable. */
void target_reap(struct target *target);
/* A program that was never started never will be. */
void target_close(struct target *target);
