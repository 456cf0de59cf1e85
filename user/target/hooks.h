/* The places where a thread is held, so that the probes suit what it is about to do. */
#pragma once

#include "target/detach.h"
#include "target/modules.h"

struct hook {
	struct code *code;      /* NULL once it is over */
	uint64_t vaddr, cookie; /* see HOLD_DISTANCE_SHIFT */
	struct links links;
};

/* Set the first four fields, and zero the others. They begin switched off. */
struct hooks {
	const struct modules *modules;
	struct detacher *detacher;
	/* They lie in the loader and the C library: without a filter, they trap every process. */
	struct link_request request; /* all but the file and the places */
	bool has_children;           /* that are measured, and so may exec */

	struct hook *items;
	size_t count;
	bool are_on;
	bool are_given_up; /* see hooks_give_up() */
};

/*
 * For the present modules. It takes those out that lie in code which must hold no probe. With
 * `needs_thread_exit`, the probes would vanish with the first thread.
 */
int hooks_set(struct hooks *hooks, bool needs_thread_exit);
/* Does nothing for a file that is no dynamic loader. */
int hooks_set_in_loader(struct hooks *hooks, struct code *code);
/* At the program's entry point, for any process, until hooks_renew(). */
int hooks_set_at_start(struct hooks *hooks, struct code *code);

/* While they are off, the calls above only take note. */
int hooks_switch(struct hooks *hooks, bool on);
/* Attaches them anew, for a process that has another first thread. */
int hooks_renew(struct hooks *hooks);
/* Keeps only those without which probes could kill the target, or never come. */
void hooks_give_up(struct hooks *hooks);
void hooks_forget(struct hooks *hooks, const struct code *code);
/* Switch them off first. */
void hooks_free(struct hooks *hooks);
