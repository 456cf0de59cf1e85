/* The kernel's functions, from /proc/kallsyms, which is read when the first is asked for. */
#pragma once

#include "sample/stacks.h"

/* Zeroed, it is unread. */
struct kernel_names {
	bool is_read;
	struct kernel_symbol *symbols;
	size_t count;
	char *text;
};

struct kernel_place {
	bool is_known;
	bool is_probes; /* it runs because of a uprobe */
	uint32_t frame;
};

struct kernel_place kernel_names_find(struct kernel_names *names, struct stacks *stacks,
				      uint64_t address);
void kernel_names_free(struct kernel_names *names);
