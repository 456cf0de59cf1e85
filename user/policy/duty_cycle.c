#include "policy/duty_cycle.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "policy/speedup.h"

#define NOW (DUTY_OFF + 1)
#define REMEMBERED_WINDOWS 4
#define MOST_UNWATCHED 0.15
/* The kernel brings a running thread's CPU time up to date only at its ticks. */
#define CLOCK_LAG_NS 4e6

static void set_mark(struct duty_cycle *cycle, size_t index, const struct reading *reading)
{
	struct cycle_mark *mark = &cycle->marks[index];

	mark->reading = *reading;
	memcpy(mark->probes_ns, reading->meter->group_ns, sizeof(mark->probes_ns));
	free(mark->functions);
	mark->functions = alloc_zeroed(cycle->count, sizeof(*mark->functions));
	for (size_t id = 0; id < cycle->count; id++)
		mark->functions[id] = reading->meter->functions[id];
}

static struct stretch stretch_of(const struct duty_cycle *cycle, enum duty duty, size_t group)
{
	const struct cycle_mark *from = &cycle->marks[duty], *to = from + 1;
	const struct thread_usage *before = &from->reading.threads[group];
	const struct thread_usage *after = &to->reading.threads[group];

	return (struct stretch){
		.wall_ns = fmax((double)(to->reading.now_ns - from->reading.now_ns), 1),
		.probes_ns = to->probes_ns[group] - from->probes_ns[group],
		.used = { .cpu_ns = after->cpu_ns - before->cpu_ns,
			  .run_queue_ns = fmax(after->run_queue_ns - before->run_queue_ns, 0),
			  .runtime_ns = after->runtime_ns - before->runtime_ns,
			  .instructions = after->instructions - before->instructions,
			  .uncounted_ns = after->uncounted_ns - before->uncounted_ns,
			  .has_ended = after->has_ended },
	};
}

static double hits_in(const struct duty_cycle *cycle, enum duty duty, size_t id, size_t group)
{
	const struct cycle_mark *from = &cycle->marks[duty];

	return (double)(from[1].functions[id].hits[group] - from->functions[id].hits[group]);
}

/* Each watched thread stands for its group. The usage of a new one starts from nothing. */
static void watch(struct duty_cycle *cycle, size_t group, int tid)
{
	if (tid == cycle->watched_tids[group])
		return;
	cycle->watched_tids[group] = tid;
	for (size_t i = 0; i < cycle->mark_count; i++)
		cycle->marks[i].reading.threads[group] = (struct thread_usage){ 0 };
}

static void begin_window(struct duty_cycle *cycle, const struct throttling *throttling,
			 const struct reading *reading)
{
	free(cycle->is_throttled);
	cycle->count = throttling->count;
	cycle->is_throttled = alloc_zeroed(cycle->count, sizeof(bool));
	for (size_t id = 0; id < cycle->count; id++)
		cycle->is_throttled[id] = throttling->functions[id];
	set_mark(cycle, DUTY_OBSERVE, reading);
	for (size_t group = 0; group < METER_GROUPS; group++)
		watch(cycle, group, reading->meter->last_tids[group]);
}

static void end_window(struct duty_cycle *cycle, const int *last_tids)
{
	int callers[METER_GROUPS] = { 0 };

	for (size_t group = 0; group < METER_GROUPS; group++) {
		struct stretch window = stretch_of(cycle, DUTY_OBSERVE, group);

		for (size_t id = 0; !callers[group] && id < cycle->count; id++) {
			if (cycle->is_throttled[id] && hits_in(cycle, DUTY_OBSERVE, id, group))
				callers[group] = last_tids[group];
		}
		/* A thread that came with the window takes the place of one that did nothing. */
		if (window.probes_ns && !window.used.cpu_ns && last_tids[group])
			watch(cycle, group, last_tids[group]);
	}
	if (cycle->windows++ && memcmp(cycle->callers, callers, sizeof(callers)) != 0)
		cycle->changed_in = cycle->windows;
	memcpy(cycle->callers, callers, sizeof(callers));
}

void duty_cycle_mark(struct duty_cycle *cycle, const struct throttling *throttling,
		     const struct reading *reading)
{
	cycle->mark_count = throttling->duty + 1;
	if (throttling->duty == DUTY_OBSERVE)
		begin_window(cycle, throttling, reading);
	else
		set_mark(cycle, throttling->duty, reading);
	if (throttling->duty == DUTY_DRAIN)
		end_window(cycle, reading->meter->last_tids);
}

void duty_cycle_stop(struct duty_cycle *cycle)
{
	cycle->mark_count = 0;
	memset(cycle->watched_tids, 0, sizeof(cycle->watched_tids));
}

/*
 * Whether other threads than the window's called after it, as where threads take turns on the CPUs,
 * share work in a pool, or come and go. While the same ones call in every window, the others are
 * taken to be busy with other things.
 */
static bool find_other_callers(struct duty_cycle *cycle, bool goes_on)
{
	const struct reading *from = &cycle->marks[DUTY_OFF].reading;
	const struct reading *to = &cycle->marks[NOW].reading;
	bool are_steady = cycle->changed_in
				  ? cycle->windows >= cycle->changed_in + REMEMBERED_WINDOWS
				  : cycle->windows > 1;
	bool one_has_left = false;
	double watched_ns = 0;
	size_t count = 0;

	for (size_t group = 0; group < METER_GROUPS; group++) {
		if (!cycle->callers[group])
			continue;
		struct thread_usage used = stretch_of(cycle, DUTY_OFF, group).used;

		count++;
		watched_ns += fmax(used.runtime_ns, used.cpu_ns);
		one_has_left |= goes_on && to->threads[group].has_ended;
	}
	if (to->has_ended)
		return cycle->has_other_callers || (!are_steady && count > 1);
	bool others_ran =
		to->cpu_ns - from->cpu_ns > (1 + MOST_UNWATCHED) * watched_ns + CLOCK_LAG_NS;

	return cycle->has_other_callers = one_has_left || (others_ran && !are_steady);
}

static bool must_estimate(const struct duty_cycle *cycle, size_t id)
{
	return cycle->is_throttled[id] && cycle->marks[DUTY_OFF].functions[id].is_throttled;
}

/* A target is no slower without probes, so the window's own rate is always possible. */
static double add_group(const struct speedup *speedup, double stand_in, double hits,
			struct unobserved *part)
{
	double by_time = hits * speedup->by_time;
	double likely = by_time, low = by_time / LEEWAY;
	double high = by_time ? by_time * speedup->limit : 0;

	if (speedup->is_measured) {
		low = fmin(low, hits * speedup->low);
		high = fmax(by_time, hits * speedup->high);
		if (!speedup->is_absent || by_time > hits * speedup->high ||
		    by_time < hits * speedup->low)
			likely = hits * speedup->likely;
	} else if (by_time && !speedup->is_absent) {
		likely *= fmin(fmax(stand_in, 1), speedup->limit);
		if (speedup->is_unknown || (!stand_in && speedup->limit > MOST_GUESSED_SPEEDUP))
			part->unknown_ns = part->time_ns;
	}
	part->basis += hits;
	part->likely += likely;
	part->low += low;
	part->high += isinf(high) ? 0 : high;
	if (isinf(high))
		part->unbounded_ns = part->time_ns;
	return likely;
}

/* Adds the groups whose speedup was measured, or the others. Returns their speedup, or 0. */
static double add_groups(struct duty_cycle *cycle, bool has_other_callers, bool measured,
			 struct unobserved *parts)
{
	double likely = 0, by_time = 0;

	for (size_t group = 0; group < METER_GROUPS; group++) {
		struct stretch window = stretch_of(cycle, DUTY_OBSERVE, group);
		struct stretch off = stretch_of(cycle, DUTY_OFF, group);
		struct speedup speedup = speedup_of(&window, &off, has_other_callers);

		for (size_t id = 0; speedup.is_measured == measured && id < cycle->count; id++) {
			double hits = hits_in(cycle, DUTY_OBSERVE, id, group);

			if (!must_estimate(cycle, id))
				continue;
			likely += add_group(&speedup, cycle->last_speedup, hits, &parts[id]);
			by_time += hits * speedup.by_time;
		}
	}
	return by_time > 0 ? likely / by_time : 0;
}

struct unobserved *duty_cycle_estimate(struct duty_cycle *cycle, const struct reading *reading,
				       bool goes_on)
{
	struct unobserved *parts = alloc_zeroed(cycle->count, sizeof(*parts));

	if (cycle->mark_count <= DUTY_DRAIN)
		return parts;
	for (size_t index = cycle->mark_count; index <= NOW; index++)
		set_mark(cycle, index, reading);
	for (size_t id = 0; id < cycle->count; id++) {
		if (!cycle->is_throttled[id])
			continue;
		parts[id].time_ns =
			(double)(reading->now_ns - cycle->marks[DUTY_DRAIN].reading.now_ns);
		parts[id].unseen_ns = must_estimate(cycle, id) ? parts[id].time_ns : 0;
		for (size_t group = 0; group < METER_GROUPS; group++) {
			parts[id].seen += hits_in(cycle, DUTY_DRAIN, id, group);
			if (!must_estimate(cycle, id))
				parts[id].seen += hits_in(cycle, DUTY_OFF, id, group);
		}
	}
	if (cycle->mark_count <= DUTY_OFF)
		return parts;

	/* The speedup that was measured stands in for that of threads that were not watched. */
	bool has_other_callers = find_other_callers(cycle, goes_on);
	double measured = add_groups(cycle, has_other_callers, true, parts);

	if (measured && (goes_on || !cycle->last_speedup))
		cycle->last_speedup = measured;
	add_groups(cycle, has_other_callers, false, parts);
	for (size_t id = 0; id < cycle->count; id++)
		parts[id].likely = parts[id].unknown_ns ? 0 : parts[id].likely;
	return parts;
}

void duty_cycle_free(struct duty_cycle *cycle)
{
	for (size_t i = 0; i < ARRAY_SIZE(cycle->marks); i++)
		free(cycle->marks[i].functions);
	free(cycle->is_throttled);
}
