/* From a sample's registers and copied stack to the functions that were being called. */
#pragma once

#include "engine/stacks/records.h"
#include "engine/stacks/tasks.h"

#define UNWOUND_MAX_DEPTH 1000

enum unwound_end {
	UNWOUND_WHOLE,
	UNWOUND_TOO_DEEP,  /* for the copy, or for `frames` */
	UNWOUND_NO_CODE,   /* at an address where nothing is known to be mapped */
	UNWOUND_ASTRAY,    /* no table or frame pointer led further */
	UNWOUND_NO_COPY,   /* the sample has only frame pointers, which led no further */
	UNWOUND_IN_PROBES, /* the kernel was halfway through changing the stack */
	UNWOUND_END_COUNT,
};

struct unwound {
	enum unwound_end end;
	bool is_in_probes; /* the thread was in the kernel's page for uprobes, or in the hook */
	size_t depth;
	uint32_t frames[UNWOUND_MAX_DEPTH]; /* the running function first */
};

/* `is_trapped`: the kernel was handling a uprobe, and may have been changing the registers. */
void unwinder_run(struct tasks *tasks, struct sampled_process *process, const struct sample *sample,
		  bool is_trapped, struct unwound *unwound);
/* The loader's hook is an empty function, in which a thread waits for pmbpf to set its probes. */
bool unwound_is_held(const struct stacks *stacks, const struct unwound *unwound);
