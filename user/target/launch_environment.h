/* What a launched program inherits: pmbpf's state as it was at the start. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>

#define CHANGED_SIGNAL_COUNT 6

struct launch_environment {
	sigset_t blocked;
	struct sigaction actions[CHANGED_SIGNAL_COUNT]; /* of those that pmbpf handles or holds */
	struct rlimit files;
	bool hides_terminal; /* as standard input, /dev/null takes its place */
};

/* Call it before anything changes pmbpf's signals or limits. */
void launch_environment_save(struct launch_environment *environment);
/* In the child, which also becomes the user who ran sudo. Returns an errno. */
int launch_environment_restore(const struct launch_environment *environment);
