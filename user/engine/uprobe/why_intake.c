#include "engine/uprobe/why_intake.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "engine/stacks/reasons.h"

#define QUEUE_BYTES WHY_RING_BYTES

struct queued_record {
	const struct why_record *record;
	size_t size;
	bool is_needless;
};

/* A history that has ended, and the start of its earliest call that is kept. */
struct ended_history {
	struct key key;
	uint64_t needed_from_ns;
};

void intake_open(struct intake *intake)
{
	*intake = (struct intake){ .follower.tasks = &intake->traces.tasks,
				   .histories.traces = &intake->traces,
				   .calls.histories = &intake->histories,
				   .bytes = alloc_zeroed(QUEUE_BYTES + BRIEF_BYTES, 1) };
	traces_open(&intake->traces);
}

bool intake_add(struct intake *intake, const void *record, size_t size)
{
	if (size >= sizeof(struct why_record) && size <= BRIEF_BYTES) {
		*ARRAY_APPEND(intake->queue, intake->count) = (struct queued_record){
			memcpy(intake->bytes + intake->byte_count, record, size), size, false
		};
		intake->byte_count += roundup(size, sizeof(uint64_t));
	}
	return intake->byte_count < QUEUE_BYTES;
}

/* Most waits and samples are those of calls that have ended by now, and were not slow. */
static void mark_needless(struct intake *intake)
{
	struct map histories = { 0 };

	for (size_t i = intake->count; i--;) {
		const struct why_record *record = intake->queue[i].record;
		struct key key = { record->history, 0 };
		struct ended_history *ended = map_find(&histories, key);

		if (!ended && record->type == WHY_FORGET) {
			ended = map_add(&histories, key, sizeof(*ended));
			ended->needed_from_ns = UINT64_MAX;
		} else if (ended && record->type == WHY_END) {
			ended->needed_from_ns = MIN(ended->needed_from_ns, record->started_ns);
		} else if (ended && (record->type == WHY_WAIT || record->type == WHY_SAMPLE)) {
			intake->queue[i].is_needless = record->started_ns < ended->needed_from_ns;
		}
	}
	map_free(&histories);
}

/* The time until a thread runs again is part of the same record, but is seldom long too. */
static void add_wait(struct intake *intake, const struct why_record *record,
		     struct stack_trace *trace)
{
	struct happening parts[] = {
		{ .ns = record->wait.blocked_ns, .reason = MIN(record->reason, WAIT_REASONS - 1) },
		{ .ns = record->wait.quota_ns, .reason = WAIT_CPU_QUOTA },
		{ .ns = record->wait.run_queue_ns, .reason = WAIT_RUN_QUEUE },
	};
	uint64_t at_ns = record->started_ns, longest_ns = 0;

	if (record->reason == WAIT_SUSPENDED && trace)
		parts[0].reason = reason_of_goroutine(trace->names, trace->depth);
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		longest_ns = MAX(longest_ns, parts[i].ns);
	for (struct happening *part = parts; part < parts + ARRAY_SIZE(parts); part++) {
		if (!part->ns)
			continue;
		part->started_ns = at_ns;
		part->ended_ns = at_ns += part->ns;
		part->arrived_ns = record->time_ns;
		part->count = 1;
		if (part->ns >= MIN(intake->calls.long_wait_ns, longest_ns))
			part->trace = traces_use(trace);
		histories_add(&intake->histories, record->history, *part);
	}
}

static enum trace_start start_of(const struct why_record *record)
{
	if (record->type == WHY_CALLERS && !record->callers.has_returned)
		return TRACE_CALLERS;
	return record->is_in_kernel ? TRACE_IN_KERNEL : TRACE_WHOLE;
}

static void take_capture(struct intake *intake, const struct why_record *record, size_t size)
{
	bool is_own;
	struct stack_trace *trace =
		traces_unwind(&intake->traces, (int)record->pid, (const void *)record, size,
			      start_of(record), &is_own);

	if (record->type == WHY_CALLERS)
		explained_set_callers(&intake->calls, record, trace);
	else if (record->type == WHY_WAIT && !is_own)
		add_wait(intake, record, trace);
	else if (!is_own)
		histories_add(&intake->histories, record->history,
			      (struct happening){ .started_ns = record->started_ns,
						  .ended_ns = record->started_ns,
						  .arrived_ns = record->time_ns,
						  .ns = intake->sample_period_ns,
						  .count = 1,
						  .trace = traces_use(trace),
						  .reason = RUNNING });
	traces_release(&intake->traces, trace);
}

static void catch_up(void *context, uint64_t until_ns)
{
	struct intake *intake = context;

	for (; intake->next < intake->count; intake->next++) {
		const struct queued_record *queued = &intake->queue[intake->next];
		const struct why_record *record = queued->record;

		if (record->time_ns > until_ns)
			break;
		intake->traces.tasks.record_ns = record->time_ns;
		if (record->type == WHY_FORGET)
			histories_forget(&intake->histories, record->history);
		else if (record->type == WHY_END)
			explained_add(&intake->calls, (const void *)record, queued->size);
		else if (!queued->is_needless)
			take_capture(intake, record, queued->size);
	}
}

void intake_work(struct intake *intake)
{
	mark_needless(intake);
	follower_drain(&intake->follower, catch_up, intake);
	intake->count = intake->next = intake->byte_count = 0;
}

void intake_close(struct intake *intake)
{
	explained_free(&intake->calls);
	histories_free(&intake->histories);
	follower_close(&intake->follower);
	traces_close(&intake->traces);
	free(intake->queue);
	free(intake->bytes);
}
