/* The kernel's functions, from /proc/kallsyms. */
#pragma once

#include "engine/stacks/stacks.h"

/* Zeroed, it knows none. */
struct kernel_names {
	struct kernel_symbol *symbols;
	size_t count;
	char *text;
};

struct kernel_place {
	bool is_known;
	bool is_probes; /* it runs because of a uprobe */
	bool is_exec;   /* it replaces the program, and the stack with it */
	uint32_t frame;
};

/* Takes as long as a ring lasts, so call it before sampling starts. */
void kernel_names_read(struct kernel_names *names);
struct kernel_place kernel_names_find(struct kernel_names *names, struct stacks *stacks,
				      uint64_t address);
void kernel_names_free(struct kernel_names *names);
