#include "engine/stacks/traces.h"

#include <string.h>

#include "engine/stacks/unwinder.h"

/* 32 MiB of them. */
#define MAX_NAMES (1 << 22)

void traces_open(struct traces *traces)
{
	*traces = (struct traces){ .tasks.binaries.stacks = &traces->stacks };
	stacks_init(&traces->stacks);
	traces->stacks.names_at_once = true;
}

static struct stack_trace *intern(struct traces *traces, const char *const *names, size_t depth)
{
	struct key key = { 0, depth };

	for (size_t i = 0; i < depth; i++)
		key.first = hash_number(key.first, (uintptr_t)names[i]);
	struct stack_trace *trace = map_find(&traces->by_frames, key);

	if (!trace && traces->name_count + depth <= MAX_NAMES) {
		trace = map_add(&traces->by_frames, key, sizeof(*trace) + depth * sizeof(*names));
		trace->depth = depth;
		memcpy(trace->names, names, depth * sizeof(*names));
		traces->name_count += depth;
	}
	return traces_use(trace);
}

struct stack_trace *traces_unwind(struct traces *traces, int pid, const struct capture *capture,
				  size_t size, enum trace_start start, bool *is_own)
{
	const char *names[UNWOUND_MAX_DEPTH + 2];
	struct tasks *tasks = &traces->tasks;
	struct unwound unwound;
	struct sample sample;
	size_t depth = 0;

	*is_own = false;
	if (!record_read_capture(capture, size, &sample))
		return NULL;
	struct sampled_process *process = tasks_process(tasks, pid);

	unwinder_run(tasks, process, &sample, capture->is_trapped, &unwound);
	if (unwound.end == UNWOUND_NO_CODE && tasks_refresh(tasks, process))
		unwinder_run(tasks, process, &sample, capture->is_trapped, &unwound);
	*is_own = unwound_is_held(&traces->stacks, &unwound);
	if (start == TRACE_IN_KERNEL)
		names[depth++] = KERNEL_MODULE;
	for (size_t i = start == TRACE_CALLERS; i < unwound.depth; i++)
		names[depth++] = traces->stacks.frames.frames[unwound.frames[i]].name;
	if (unwound.end != UNWOUND_WHOLE)
		names[depth++] = TRUNCATED_NAME;
	return intern(traces, names, depth);
}

struct stack_trace *traces_use(struct stack_trace *trace)
{
	if (trace)
		trace->users++;
	return trace;
}

void traces_release(struct traces *traces, struct stack_trace *trace)
{
	if (!trace || --trace->users)
		return;
	traces->name_count -= trace->depth;
	map_remove(&traces->by_frames, trace);
}

void traces_close(struct traces *traces)
{
	map_free(&traces->by_frames);
	tasks_free(&traces->tasks);
	stacks_free(&traces->stacks);
}
