/* The stacks that BPF programs have captured, unwound. Equal ones are kept once, while in use. */
#pragma once

#include "capture.h"
#include "engine/stacks/tasks.h"

struct stack_trace {
	struct key key;
	size_t users, depth;
	/* Innermost first, and then `[cut]` if it is truncated. They last as long as the traces. */
	const char *names[];
};

/* It must not move once it is opened. */
struct traces {
	struct stacks stacks;
	struct tasks tasks;
	struct map by_frames;
	size_t name_count;
};

enum trace_start {
	TRACE_WHOLE,
	TRACE_IN_KERNEL, /* with `[kernel]` before its first function */
	TRACE_CALLERS,   /* without its first function */
};

void traces_open(struct traces *traces);
/*
 * Unwinds a capture of `size` bytes. The caller is the result's user. It is NULL if the capture is
 * incomplete, or the traces in use are too many. `*is_own` says that pmbpf itself took that time.
 */
struct stack_trace *traces_unwind(struct traces *traces, int pid, const struct capture *capture,
				  size_t size, enum trace_start start, bool *is_own);
/* These two accept NULL. */
struct stack_trace *traces_use(struct stack_trace *trace);
void traces_release(struct traces *traces, struct stack_trace *trace);
void traces_close(struct traces *traces);
