#include "engine/uprobe/why_parts.h"

#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "engine/stacks/reasons.h"

/* Of the waits, and of the running. The shorter ones lose their stacks. */
#define MAX_STACKS 100
/* The clocks differ by less than this part of the time, and the probes' cost is taken out of one.
 */
#define DRIFT_INVERTED 100

void parts_append_stack(struct profile_stack *stack, const struct stack_trace *trace)
{
	for (size_t i = 0; trace && i < trace->depth; i++)
		*ARRAY_APPEND(stack->names, stack->depth) = alloc_string(trace->names[i]);
}

static int compare_longest_first(const void *left, const void *right)
{
	const struct happening *a = left, *b = right;

	return (a->ns < b->ns) - (a->ns > b->ns);
}

static void add_without_stack(struct happenings *parts, uint32_t reason, uint64_t ns,
			      uint64_t count)
{
	size_t at = 0;

	while (at < parts->count && (parts->items[at].trace || parts->items[at].reason != reason))
		at++;
	if (at == parts->count)
		*ARRAY_APPEND(parts->items, parts->count) = (struct happening){ .reason = reason };
	parts->items[at].ns += ns;
	parts->items[at].count += count;
}

/* The parts only borrow their traces. Returns their time. */
static uint64_t choose(const struct happenings *sums, bool is_running, struct happenings *parts)
{
	uint64_t ns = 0;

	for (size_t i = 0; i < sums->count; i++) {
		const struct happening *sum = &sums->items[i];

		if ((sum->reason == RUNNING) != is_running)
			continue;
		if (sum->trace && parts->count < MAX_STACKS)
			*ARRAY_APPEND(parts->items, parts->count) = *sum;
		else
			add_without_stack(parts, sum->reason, sum->ns, sum->count);
		ns += sum->ns;
	}
	return ns;
}

/* Scales the parts so that they add up to exactly `wanted_ns`, and orders them. */
static void fit(struct happenings *parts, uint64_t wanted_ns)
{
	uint64_t all_ns = 0, before_ns = 0, given_ns = 0;

	for (size_t i = 0; i < parts->count; i++)
		all_ns += parts->items[i].ns;
	if (!all_ns)
		return;
	for (size_t i = 0; i < parts->count; i++) {
		before_ns += parts->items[i].ns;
		parts->items[i].ns =
			(uint64_t)((unsigned __int128)before_ns * wanted_ns / all_ns) - given_ns;
		given_ns += parts->items[i].ns;
	}
	qsort(parts->items, parts->count, sizeof(*parts->items), compare_longest_first);
}

static void describe_waits(const struct happenings *sums, struct call_split split,
			   struct profile_why *why)
{
	struct happenings parts = { 0 };
	uint64_t seen_ns = choose(sums, false, &parts), runnable_ns = 0;

	for (size_t i = 0; i < parts.count; i++) {
		if (parts.items[i].reason == WAIT_RUN_QUEUE ||
		    parts.items[i].reason == WAIT_CPU_QUOTA)
			runnable_ns += parts.items[i].ns;
	}
	if (seen_ns + split.off_cpu_ns / DRIFT_INVERTED < split.off_cpu_ns) {
		uint64_t rest_ns = split.off_cpu_ns - seen_ns;
		uint64_t queued_ns =
			MIN(split.run_queue_ns - MIN(runnable_ns, split.run_queue_ns), rest_ns);

		if (queued_ns + split.off_cpu_ns / DRIFT_INVERTED < rest_ns)
			add_without_stack(&parts, WAIT_OTHER, rest_ns - queued_ns, 0);
		add_without_stack(&parts, WAIT_RUN_QUEUE, queued_ns, 0);
	}
	fit(&parts, split.off_cpu_ns);
	for (size_t i = 0; i < parts.count && parts.items[i].ns; i++) {
		const struct happening *part = &parts.items[i];
		struct profile_wait *wait = ARRAY_APPEND(why->waits, why->wait_count);

		wait->ns = part->ns;
		wait->count = part->count;
		wait->reason = alloc_string(reason_name(part->reason));
		parts_append_stack(&wait->stack, part->trace);
	}
	free(parts.items);
}

static void describe_running(const struct happenings *sums, uint64_t cpu_ns,
			     struct profile_why *why)
{
	struct happenings parts = { 0 };
	uint64_t sampled_ns = choose(sums, true, &parts);

	/* Chance does not leave so few samples, and they may not speak for the missing ones. */
	if (2 * sampled_ns < cpu_ns)
		add_without_stack(&parts, RUNNING, cpu_ns - sampled_ns, 0);
	fit(&parts, cpu_ns);
	for (size_t i = 0; i < parts.count && parts.items[i].ns; i++) {
		struct profile_running *running = ARRAY_APPEND(why->running, why->running_count);

		running->ns = parts.items[i].ns;
		running->samples = parts.items[i].count;
		parts_append_stack(&running->stack, parts.items[i].trace);
	}
	free(parts.items);
}

void parts_describe(const struct happenings *sums, struct call_split split, struct profile_why *why)
{
	describe_waits(sums, split, why);
	describe_running(sums, split.cpu_ns, why);
}
