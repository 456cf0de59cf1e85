#include "engine/sample/off_cpu.h"

#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/str.h"
#include "engine/sample/user_stack.h"
#include "engine/stacks/reasons.h"

#define JAVA_SLEEP_FRAMES 10

enum stack_state {
	STACK_WHOLE,
	STACK_TRUNCATED,
	STACK_MISSING,
};

struct wait_stack {
	enum wait_reason reason;
	enum stack_state state;
	size_t depth;
	uint32_t *frames; /* the first is left for the reason */
};

/* A thread's latest wait that a scan has met. */
struct scanned_wait {
	struct key key;
	uint64_t since_ns, counted_ns, told_ns;
	struct wait_stack stack; /* without frames once the wait has ended */
};

static uint32_t reason_frame(struct off_cpu *off_cpu, enum wait_reason reason)
{
	for (size_t i = 0; !off_cpu->has_frames && i < WAIT_REASONS; i++) {
		char *name = alloc_printf("[%s]", reason_name(i));

		off_cpu->reason_frames[i] =
			stacks_frame(off_cpu->tasks->binaries.stacks, name, OFF_CPU_MODULE, 0);
		free(name);
	}
	off_cpu->has_frames = true;
	return off_cpu->reason_frames[reason];
}

/* The kernel side knows only the numbers of 64-bit system calls. */
static bool holds_for_32_bits(enum wait_reason reason)
{
	return reason == WAIT_RUN_QUEUE || reason == WAIT_STOPPED || reason == WAIT_PAGE_FAULT;
}

/* Java's Thread.sleep() waits on a futex. */
static bool is_javas_sleep(const struct stacks *stacks, const struct unwound *unwound)
{
	for (size_t i = 0; i < MIN(unwound->depth, JAVA_SLEEP_FRAMES); i++) {
		if (starts_with(stacks->frames.frames[unwound->frames[i]].name, "JVM_Sleep"))
			return true;
	}
	return false;
}

/* `stack->frames` has room for any. */
static void unwind(struct tasks *tasks, const struct wait_record *record, size_t size,
		   struct wait_stack *stack)
{
	struct unwound unwound;
	struct sample sample;

	stack->reason = record->reason < WAIT_REASONS ? record->reason : WAIT_OTHER;
	stack->depth = 1;
	if (record->has_no_stack) {
		stack->state = STACK_WHOLE;
	} else if (record_read_capture((const struct capture *)record, size, &sample)) {
		sample.pid = (int)record->pid;
		sample.is_in_kernel = true;
		sample.user_chain = (struct addresses){ &sample.ip, 1 };
		user_stack_unwind(tasks, &sample, (struct kernel_place){ 0 }, &unwound);
		memcpy(stack->frames + 1, unwound.frames, unwound.depth * sizeof(*stack->frames));
		stack->depth += unwound.depth;
		stack->state = unwound.end == UNWOUND_WHOLE ? STACK_WHOLE : STACK_TRUNCATED;
		if (stack->reason == WAIT_LOCK && is_javas_sleep(tasks->binaries.stacks, &unwound))
			stack->reason = WAIT_SLEEP;
		if (sample.is_32_bit && !holds_for_32_bits(stack->reason))
			stack->reason = WAIT_OTHER;
	} else {
		stack->state = STACK_MISSING;
	}
	if (stack->state != STACK_WHOLE)
		stack->frames[stack->depth++] = stacks_mark(tasks->binaries.stacks, TRUNCATED_NAME);
}

/* Counts the part of the wait that lies between the two times. */
static void count(struct off_cpu *off_cpu, const struct wait_record *record,
		  const struct wait_stack *stack, uint64_t from_ns, uint64_t until_ns)
{
	uint32_t task = tasks_number(off_cpu->tasks, (int)record->pid, (int)record->tid);
	const struct {
		enum wait_reason reason;
		uint64_t end_ns;
	} parts[] = {
		{ stack->reason, record->woken_ns },
		{ WAIT_CPU_QUOTA, record->woken_ns + MIN(record->quota_ns, INT64_MAX) },
		{ WAIT_RUN_QUEUE, until_ns },
	};

	from_ns = MAX(MAX(from_ns, off_cpu->from_ns), record->since_ns);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		uint64_t end_ns = MIN(parts[i].end_ns, until_ns), ns = end_ns - from_ns;

		if (end_ns <= from_ns)
			continue;
		if (record->weight_ns)
			ns = (uint64_t)((double)ns * (double)record->weight_ns /
					(double)(record->until_ns - record->since_ns));
		stack->frames[0] = reason_frame(off_cpu, parts[i].reason);
		stacks_count_wait(off_cpu->tasks->binaries.stacks, task, stack->frames,
				  stack->depth, ns);
		off_cpu->total_ns += ns;
		off_cpu->truncated_ns += stack->state == STACK_TRUNCATED ? ns : 0;
		off_cpu->stackless_ns += stack->state == STACK_MISSING ? ns : 0;
		from_ns = end_ns;
	}
}

static void drop_stack(struct scanned_wait *wait)
{
	free(wait->stack.frames);
	wait->stack.frames = NULL;
}

static void keep_stack(struct scanned_wait *wait, const struct wait_stack *stack)
{
	size_t bytes = stack->depth * sizeof(*stack->frames);

	drop_stack(wait);
	wait->stack = *stack;
	wait->stack.frames = memcpy(alloc_zeroed(1, bytes), stack->frames, bytes);
}

/*
 * A wait can end while a scan is sending it, so the two records come in either order, and both may
 * have its stack. Hence a thread's time is counted up to a mark, which only moves on.
 */
void off_cpu_count(struct off_cpu *off_cpu, const struct wait_record *record, size_t size)
{
	struct key key = { record->tid, 0 };
	struct scanned_wait *wait = map_find(&off_cpu->scanned, key);
	uint32_t frames[UNWOUND_MAX_DEPTH + 2] = { 0 };
	struct wait_stack stack = { .frames = frames };
	uint64_t until_ns =
		MIN(record->until_ns, record->is_scanned ? off_cpu->scanned_ns : UINT64_MAX);

	if (!wait && off_cpu->is_scanning)
		wait = map_add(&off_cpu->scanned, key, sizeof(*wait));
	bool is_known = wait && wait->stack.frames && wait->since_ns == record->since_ns;

	if (!is_known)
		unwind(off_cpu->tasks, record, size, &stack);
	count(off_cpu, record, is_known ? &wait->stack : &stack, wait ? wait->counted_ns : 0,
	      until_ns);
	if (!wait)
		return;
	wait->counted_ns = MAX(wait->counted_ns, until_ns);
	wait->told_ns = record->time_ns;
	if (record->is_scanned && !is_known) {
		wait->since_ns = record->since_ns;
		keep_stack(wait, &stack);
	} else if (!record->is_scanned && record->since_ns >= wait->since_ns) {
		drop_stack(wait);
	}
}

void off_cpu_begin_scan(struct off_cpu *off_cpu, uint64_t now_ns)
{
	off_cpu->scanned_ns = now_ns;
	off_cpu->is_scanning = true;
}

static void forget_waits(struct off_cpu *off_cpu, uint64_t told_before_ns)
{
	for (size_t i = off_cpu->scanned.count; i--;) {
		struct scanned_wait *wait = off_cpu->scanned.items[i];

		if (wait->told_ns < told_before_ns)
			drop_stack(wait);
		if (!wait->stack.frames)
			map_remove(&off_cpu->scanned, wait);
	}
}

void off_cpu_end_scan(struct off_cpu *off_cpu, bool is_whole)
{
	forget_waits(off_cpu, is_whole ? off_cpu->scanned_ns : 0);
	off_cpu->is_scanning = false;
}

void off_cpu_reset(struct off_cpu *off_cpu, uint64_t now_ns)
{
	off_cpu->from_ns = MAX(off_cpu->from_ns, now_ns);
	off_cpu->total_ns = off_cpu->truncated_ns = off_cpu->stackless_ns = 0;
}

void off_cpu_free(struct off_cpu *off_cpu)
{
	forget_waits(off_cpu, UINT64_MAX);
	map_free(&off_cpu->scanned);
}
