#include "run/round.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/system.h"
#include "run/speedup.h"
#include "run/turnover.h"

#define LEAST_PACER_HITS 4
#define NEGLIGIBLE_SHARE 0.12
#define SAMPLES_IN_A_REST 400
/* It is no divisor of any round period that the target may have. */
#define SHORTEST_REST_PERIOD_NS 1003457

/* How things stood when a step began. */
struct mark {
	uint64_t at_ns;
	double probes_ns[THREAD_GROUPS];
	struct progress_reading readings[THREAD_GROUPS];
	struct entries *entries;
};

struct round {
	struct collector *collector;
	bool *is_hot;
	size_t count, pacer;
	double probes_ns[THREAD_GROUPS];
	struct progress *witnesses[THREAD_GROUPS]; /* each stands for its group */
	struct pace *paces[THREAD_GROUPS];         /* of those that are sampled */
	struct mark marks[STEPS];
	enum step step; /* STEP_NOW between rounds */
	struct pace_rate rate;
	bool has_tried_rate;
	struct turnover turnover;
	double last_speedup; /* 0 until one is measured */
};

struct round *round_open(struct collector *collector)
{
	struct round *round = alloc_zeroed(1, sizeof(*round));

	round->collector = collector;
	return round;
}

static void end_sampling(struct round *round)
{
	round->step = STEP_NONE;
	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		pace_close(round->paces[group]);
		round->paces[group] = NULL;
	}
}

void round_stop(struct round *round)
{
	end_sampling(round);
	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		progress_close(round->witnesses[group]);
		round->witnesses[group] = NULL;
	}
}

void round_close(struct round *round)
{
	round_stop(round);
	for (size_t step = 0; step < STEPS; step++)
		free(round->marks[step].entries);
	turnover_free(&round->turnover);
	free(round->is_hot);
	free(round);
}

void round_meter(struct round *round, const struct metered *metered)
{
	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		round->probes_ns[group] += metered->group_ns[group];
		if (round->paces[group])
			pace_update(round->paces[group], metered->group_ns[group]);
	}
}

static void set_mark(struct round *round, enum step step)
{
	struct mark *mark = &round->marks[step];

	mark->at_ns = monotonic_ns();
	memcpy(mark->probes_ns, round->probes_ns, sizeof(mark->probes_ns));
	free(mark->entries);
	mark->entries = alloc_zeroed(round->count, sizeof(*mark->entries));
	collector_entries(round->collector, mark->entries, round->count);
	for (size_t group = 0; group < THREAD_GROUPS; group++)
		mark->readings[group] = round->witnesses[group]
						? progress_read(round->witnesses[group])
						: (struct progress_reading){ 0 };
}

void round_step(struct round *round, enum step step)
{
	while (round->step < step) {
		set_mark(round, ++round->step);
		if (round->step == STEP_REST)
			turnover_begin_rest(&round->turnover, round->collector);
	}
}

static struct stretch stretch_of(const struct round *round, enum step step, size_t group)
{
	const struct mark *from = &round->marks[step], *to = from + 1;
	const struct progress_reading *before = &from->readings[group];
	const struct progress_reading *after = &to->readings[group];

	return (struct stretch){
		.wall_ns = fmax((double)(to->at_ns - from->at_ns), 1),
		.probes_ns = to->probes_ns[group] - from->probes_ns[group],
		.used = { after->cpu_ns - before->cpu_ns,
			  fmax(after->queued_ns - before->queued_ns, 0),
			  after->instructions - before->instructions,
			  after->uncounted_ns - before->uncounted_ns },
	};
}

static double hits_in(const struct round *round, enum step step, size_t id, size_t group)
{
	const struct mark *from = &round->marks[step];

	/* A file that was overwritten takes its probes' counts with it. */
	return fmax((double)from[1].entries[id].hits[group] - (double)from->entries[id].hits[group],
		    0);
}

static bool must_estimate(const struct round *round, size_t id)
{
	return round->is_hot[id] && round->marks[STEP_REST].entries[id].rests;
}

/* What is known of one group's rest. */
struct verdict {
	struct multiple measured;
	double by_time; /* the multiple of the window's calls, if the thread was no faster */
	double limit;
	bool is_no_faster, is_beyond_guessing;
};

/* How much further the group got while it was sampled than in the window; 0 if that is unknown. */
static double paced_per_window(const struct round *round, size_t group)
{
	double in_window =
		round->pacer < round->count ? hits_in(round, STEP_WINDOW, round->pacer, group) : 0;

	return in_window < LEAST_PACER_HITS
		       ? 0
		       : hits_in(round, STEP_PACING, round->pacer, group) / in_window;
}

static struct verdict judge(struct round *round, size_t group, bool has_other_callers)
{
	struct stretch window = stretch_of(round, STEP_WINDOW, group);
	struct stretch rest = stretch_of(round, STEP_REST, group);
	struct verdict verdict = {
		.measured = speedup_measure(round->paces[group], paced_per_window(round, group),
					    &window, &rest),
		.by_time = rest.wall_ns / window.wall_ns,
		.limit = speedup_limit(&window, &rest),
		.is_no_faster = window.used.cpu_ns && speedup_is_absent(&window, &rest),
	};

	verdict.is_beyond_guessing = verdict.measured.is_hidden;
	/* Nothing tells how far the other callers got, unless the probes hardly slowed anyone. */
	if (has_other_callers) {
		verdict.measured.is_known = false;
		verdict.is_no_faster = window.probes_ns <= NEGLIGIBLE_SHARE * window.used.cpu_ns;
		verdict.is_beyond_guessing = !verdict.is_no_faster;
		verdict.limit = verdict.is_no_faster ? verdict.limit : INFINITY;
	}
	return verdict;
}

/* A target is no slower without probes, so the window's own rate is always possible. */
static double add_group(const struct round *round, const struct verdict *verdict, size_t id,
			size_t group, struct unobserved *rest)
{
	const struct multiple *measured = &verdict->measured;
	double hits = hits_in(round, STEP_WINDOW, id, group), by_time = hits * verdict->by_time;
	double likely = by_time, low = by_time, high = by_time ? by_time * verdict->limit : 0;

	if (measured->is_known) {
		low = fmin(by_time, hits * measured->low);
		if (!isinf(measured->high))
			high = fmax(by_time, hits * measured->high);
		if (!verdict->is_no_faster || by_time > hits * measured->high ||
		    by_time < hits * measured->low)
			likely = hits * measured->likely;
	} else if (by_time && !verdict->is_no_faster) {
		likely *= fmin(fmax(round->last_speedup, 1), verdict->limit);
		if (verdict->is_beyond_guessing || (!round->last_speedup && verdict->limit > 2))
			rest->unknown_ns = rest->time_ns;
	}
	rest->basis += hits;
	rest->likely += likely;
	rest->low += low;
	rest->high += isinf(high) ? 0 : high;
	if (isinf(high))
		rest->unbounded_ns = rest->time_ns;
	return likely;
}

static bool find_other_callers(struct round *round, bool goes_on)
{
	struct watched watched[THREAD_GROUPS] = { 0 };

	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		const struct progress *witness = round->witnesses[group];

		if (round->turnover.callers[group] && witness)
			watched[group] = (struct watched){
				stretch_of(round, STEP_REST, group).used.cpu_ns,
				goes_on && progress_has_ended(witness),
			};
	}
	return turnover_has_other_callers(&round->turnover, round->collector, watched);
}

/* The groups that were measured go first: their speedup stands in for that of the others. */
static void add_rest(struct round *round, bool goes_on, struct unobserved *parts)
{
	struct verdict verdicts[THREAD_GROUPS];
	double likely = 0, by_time = 0;
	bool has_other_callers = find_other_callers(round, goes_on);

	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		verdicts[group] = judge(round, group, has_other_callers);
		for (size_t id = 0; verdicts[group].measured.is_known && id < round->count; id++) {
			if (!must_estimate(round, id))
				continue;
			likely += add_group(round, &verdicts[group], id, group, &parts[id]);
			by_time += hits_in(round, STEP_WINDOW, id, group) * verdicts[group].by_time;
		}
	}
	if (by_time > 0 && (goes_on || !round->last_speedup))
		round->last_speedup = likely / by_time;
	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		for (size_t id = 0; !verdicts[group].measured.is_known && id < round->count; id++) {
			if (must_estimate(round, id))
				add_group(round, &verdicts[group], id, group, &parts[id]);
		}
	}
}

struct unobserved *round_estimate(struct round *round, bool goes_on, size_t *count)
{
	struct unobserved *parts = alloc_zeroed(round->count, sizeof(*parts));
	const struct mark *marks = round->marks;
	enum step step = round->step;

	*count = round->count;
	if (step <= STEP_WINDOW)
		return parts;
	round_step(round, STEP_NOW);
	round->step = step;
	for (size_t id = 0; id < round->count; id++) {
		if (!round->is_hot[id])
			continue;
		parts[id].time_ns = (double)(marks[STEP_NOW].at_ns - marks[STEP_DRAIN].at_ns);
		parts[id].unseen_ns = must_estimate(round, id) ? parts[id].time_ns : 0;
		for (size_t group = 0; group < THREAD_GROUPS; group++) {
			parts[id].seen += hits_in(round, STEP_DRAIN, id, group) +
					  hits_in(round, STEP_PACING, id, group);
			if (!must_estimate(round, id))
				parts[id].seen += hits_in(round, STEP_REST, id, group);
		}
	}
	if (step == STEP_REST)
		add_rest(round, goes_on, parts);
	for (size_t id = 0; id < round->count; id++)
		parts[id].likely = parts[id].unknown_ns ? 0 : parts[id].likely;
	return parts;
}

void round_prepare(struct round *round, const bool *is_hot, size_t count)
{
	free(round->is_hot);
	round->is_hot = alloc_zeroed(count, sizeof(*is_hot));
	round->count = count;
	round->pacer = collector_pacer(round->collector);
	end_sampling(round);
	for (size_t id = 0; id < count; id++)
		round->is_hot[id] = is_hot[id];
	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		struct progress **witness = &round->witnesses[group];
		int tid = collector_last_thread(round->collector, group);

		if (*witness && progress_tid(*witness) == tid && !progress_has_ended(*witness))
			continue;
		progress_close(*witness);
		*witness = tid ? progress_open(tid) : NULL;
	}
}

static bool needs_samples(const struct round *round, size_t group)
{
	struct stretch window = stretch_of(round, STEP_WINDOW, group);

	return round->witnesses[group] && speedup_needs_samples(&window);
}

/* A thread that came with the window takes the place of one that did nothing in it. */
static void replace_idle_witness(struct round *round, size_t group)
{
	struct stretch window = stretch_of(round, STEP_WINDOW, group);
	int tid = collector_last_thread(round->collector, group);

	if (!window.probes_ns || window.used.cpu_ns || !tid)
		return;
	progress_close(round->witnesses[group]);
	round->witnesses[group] = progress_open(tid);
	round->marks[STEP_WINDOW].readings[group] = round->marks[STEP_DRAIN].readings[group] =
		(struct progress_reading){ 0 };
}

static void note_callers(struct round *round)
{
	int callers[THREAD_GROUPS] = { 0 };

	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		for (size_t id = 0; !callers[group] && id < round->count; id++) {
			if (round->is_hot[id] && hits_in(round, STEP_WINDOW, id, group))
				callers[group] = collector_last_thread(round->collector, group);
		}
	}
	turnover_end_window(&round->turnover, callers);
}

bool round_needs_pacing(struct round *round)
{
	bool any = false;

	note_callers(round);
	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		replace_idle_witness(round, group);
		any |= needs_samples(round, group);
	}
	if (any && !round->has_tried_rate) {
		round->rate = pace_fastest_rate();
		round->has_tried_rate = true;
	}
	return any && round->rate.period_ns;
}

double round_sample_probed(struct round *round)
{
	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		if (needs_samples(round, group))
			round->paces[group] =
				pace_open(progress_tid(round->witnesses[group]), round->rate);
	}
	return round->rate.interrupt_ns / (double)round->rate.period_ns;
}

void round_sample_free(struct round *round, uint64_t rest_ns)
{
	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		if (round->paces[group])
			pace_set_free(round->paces[group],
				      MAX(rest_ns / SAMPLES_IN_A_REST, SHORTEST_REST_PERIOD_NS));
	}
}
