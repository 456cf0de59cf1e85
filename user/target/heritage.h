/* What a launched program inherits: pmbpf's state as it was at the start, and its user. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

struct heritage {
	sigset_t blocked;
	struct sigaction on_pipe, on_child;
	struct rlimit files;
	bool hides_terminal; /* as standard input, /dev/null takes its place */
	/* Whoever ran pmbpf through sudo: */
	bool has_user;
	uid_t user;
	gid_t group, *groups;
	int group_count;
	char *name, *home; /* NULL for an id without an account */
};

/* Call it before anything changes pmbpf's signals or limits. */
int heritage_save(bool keep_root, struct heritage *heritage);
/* In the child. Returns an errno. */
int heritage_restore(const struct heritage *heritage);
void heritage_free(struct heritage *heritage);
