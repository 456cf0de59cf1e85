/*
 * Samples tell where the time goes, but not how often a function is called. So the hottest are
 * probed on trial. One whose probes cost too much is dropped, and its samples go to its callers.
 */
#include "policy/hot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/shorten.h"
#include "core/system.h"

#define POLL_NS (10 * NS_PER_MS)
#define SAMPLING_POLL_NS (50 * NS_PER_MS)
/* The choice takes this many samples; in a target that is mostly idle, fewer. */
#define ENOUGH_SAMPLES 200
#define FEW_SAMPLES 20
#define PATIENCE_NS NS_PER_SECOND
#define TRIAL_SAMPLES 50
#define MAX_TRIALS 12
/* Of the limit. The budget throttles functions that take more than 0.6 of it. */
#define TRIAL_SHARE 0.5
#define LEAST_SHARE 0.01
#define CPU_EVENT "cpu-ns"

enum standing {
	UNTRIED,
	WANTED, /* it has passed one trial, and is to be in the next */
	ON_TRIAL,
	NAMED,
	LEFT_OUT,
	NO_CODE,
};

struct candidate {
	enum standing standing;
	uint32_t id;
	char *reason; /* for LEFT_OUT */
	uint64_t samples;
	double start_ns, trial_ns; /* what its probes had cost when this trial began, and since */
};

struct hot {
	size_t wanted, failed_trials;
	double limit, failed_cost_ns;
	uint64_t start_ns, failed_at_ns; /* the latter for the last such trial, since the start */
	uint64_t poll_at_ns, phase_start_ns, samples, samples_at_phase_start;
	struct profile_tree tree;     /* as sampled before there were probes */
	struct candidate *candidates; /* one for each of its frames; NULL until then */
	struct candidate *offered;
};

#define FOR_EACH_CANDIDATE(each, hot)                                                              \
	for (struct candidate * (each) = (hot)->candidates;                                        \
	     (each) && (each) < (hot)->candidates + (hot)->tree.frame_count; (each)++)

struct hot *hot_open(size_t wanted, double limit, uint64_t now_ns)
{
	struct hot *hot = alloc_zeroed(1, sizeof(*hot));

	*hot = (struct hot){ .wanted = wanted,
			     .limit = limit,
			     .start_ns = now_ns,
			     .phase_start_ns = now_ns,
			     .poll_at_ns = now_ns + SAMPLING_POLL_NS };
	return hot;
}

void hot_close(struct hot *hot)
{
	if (!hot)
		return;
	FOR_EACH_CANDIDATE(candidate, hot)
		free(candidate->reason);
	free(hot->candidates);
	profile_tree_free(&hot->tree);
	free(hot);
}

uint64_t hot_deadline_ns(const struct hot *hot)
{
	return hot->poll_at_ns;
}

/* Those whose stack holds the function; for NULL, all. */
static uint64_t samples_within(const struct profile_tree *tree, const struct profile_frame *frame)
{
	bool *is_within = alloc_zeroed(tree->path_count, sizeof(*is_within));
	uint64_t samples = 0;

	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		const struct profile_frame *own = &tree->frames[path->frame];

		is_within[i] =
			!frame || (path->parent != NO_PARENT && is_within[path->parent]) ||
			(own->vaddr == frame->vaddr && strcmp(own->module, frame->module) == 0);
		samples += is_within[i] ? path->values[0] : 0;
	}
	free(is_within);
	return samples;
}

/* Gives each sample to the innermost function on its stack that may still be measured. */
static void share_samples(struct hot *hot)
{
	const struct profile_tree *tree = &hot->tree;
	uint32_t *owners = alloc_zeroed(tree->path_count, sizeof(*owners));

	for (size_t i = 0; i < tree->frame_count; i++)
		hot->candidates[i].samples = 0;
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		enum standing standing = hot->candidates[path->frame].standing;

		if (standing != LEFT_OUT && standing != NO_CODE)
			owners[i] = path->frame;
		else if (strcmp(tree->frames[path->frame].name, "[probes]") == 0)
			owners[i] = NO_PARENT;
		else
			owners[i] = path->parent == NO_PARENT ? NO_PARENT : owners[path->parent];
		if (owners[i] != NO_PARENT)
			hot->candidates[owners[i]].samples += path->values[0];
	}
	free(owners);
}

/* NULL if none has a share worth measuring. */
static struct candidate *hottest_untried(struct hot *hot)
{
	double most = LEAST_SHARE * (double)samples_within(&hot->tree, NULL);
	struct candidate *hottest = NULL;

	share_samples(hot);
	for (size_t i = 0; i < hot->tree.frame_count; i++) {
		struct candidate *candidate = &hot->candidates[i];

		if (candidate->standing == UNTRIED && (double)candidate->samples > most) {
			hottest = candidate;
			most = (double)candidate->samples;
		}
	}
	return hottest;
}

const struct profile_frame *hot_next(struct hot *hot)
{
	size_t chosen = 0;

	hot->offered = NULL;
	FOR_EACH_CANDIDATE(candidate, hot) {
		chosen += candidate->standing == ON_TRIAL || candidate->standing == NAMED;
		if (!hot->offered && candidate->standing == WANTED)
			hot->offered = candidate;
	}
	if (!hot->offered && chosen < hot->wanted && hot->failed_trials < MAX_TRIALS)
		hot->offered = hottest_untried(hot);
	return hot->offered ? &hot->tree.frames[hot->offered - hot->candidates] : NULL;
}

void hot_answer(struct hot *hot, uint32_t id, bool is_named)
{
	hot->offered->id = id;
	hot->offered->standing = id == NO_FUNCTION ? NO_CODE : is_named ? NAMED : ON_TRIAL;
}

void hot_refuse(struct hot *hot, uint32_t id, const char *reason)
{
	FOR_EACH_CANDIDATE(candidate, hot) {
		if (candidate->standing == ON_TRIAL && candidate->id == id) {
			candidate->standing = LEFT_OUT;
			candidate->reason = alloc_string(reason);
		}
	}
}

static double cost_so_far_ns(const struct meter *meter, uint32_t id)
{
	const struct meter_function *function = &meter->functions[id];
	double cost_ns = 0;

	for (size_t i = 0; i < meter->probe_count; i++)
		cost_ns += meter->probes[i].is_common ? meter->probes[i].cost_ns : 0;
	for (size_t i = 0; i < function->probe_count; i++)
		cost_ns += meter->probes[function->probes[i]].cost_ns;
	return cost_ns;
}

void hot_begin_trial(struct hot *hot, uint64_t now_ns, const struct meter *meter)
{
	FOR_EACH_CANDIDATE(candidate, hot) {
		if (candidate->standing == ON_TRIAL)
			candidate->start_ns = cost_so_far_ns(meter, candidate->id);
	}
	hot->samples_at_phase_start = hot->samples;
	hot->phase_start_ns = now_ns;
	hot->poll_at_ns = hot->limit ? now_ns + POLL_NS : 0;
}

/* Returns what the functions on trial have cost in it, and sets the costliest. */
static double trial_cost_ns(struct hot *hot, struct candidate **costliest)
{
	double total_ns = 0;

	*costliest = NULL;
	FOR_EACH_CANDIDATE(candidate, hot) {
		if (candidate->standing != ON_TRIAL)
			continue;
		total_ns += candidate->trial_ns;
		if (!*costliest || candidate->trial_ns > (*costliest)->trial_ns)
			*costliest = candidate;
	}
	return total_ns;
}

/* Leaves out the costliest until the others fit. Returns whether it left any out. */
static bool trim(struct hot *hot, double cpu_ns, bool is_complete)
{
	struct candidate *costliest;
	double total_ns = trial_cost_ns(hot, &costliest);
	/* Where the probes take nearly all the time, what is left for the target is not known. */
	double work_ns = fmax(cpu_ns - total_ns, cpu_ns / 4);
	/* A trial that has just begun ends only on clear evidence. */
	double allowed_ns = TRIAL_SHARE * hot->limit * (is_complete ? work_ns : 2 * cpu_ns);

	if (total_ns <= allowed_ns)
		return false;
	hot->failed_trials++;
	hot->failed_cost_ns += total_ns;
	while (costliest && total_ns > allowed_ns) {
		costliest->standing = LEFT_OUT;
		costliest->reason = alloc_printf("called too often for a slowdown well under %g%%; "
						 "--max-overhead measures it part of the time",
						 hot->limit * 100);
		total_ns = trial_cost_ns(hot, &costliest);
	}
	FOR_EACH_CANDIDATE(candidate, hot) {
		if (candidate->standing == ON_TRIAL)
			candidate->standing = WANTED;
	}
	return true;
}

bool hot_judge(struct hot *hot, uint64_t now_ns, struct profile_sampling *sampling,
	       const struct meter *meter)
{
	bool has_waited = now_ns - hot->phase_start_ns >= PATIENCE_NS;

	hot->samples = samples_within(&sampling->tree, NULL);
	hot->poll_at_ns = now_ns + (hot->candidates && !has_waited ? POLL_NS : SAMPLING_POLL_NS);
	if (!hot->candidates) {
		if (hot->samples < (has_waited ? FEW_SAMPLES : ENOUGH_SAMPLES))
			return false;
		hot->tree = sampling->tree;
		sampling->tree = (struct profile_tree){ 0 };
		hot->candidates = alloc_zeroed(hot->tree.frame_count, sizeof(*hot->candidates));
		return true;
	}
	/* The user has reset them. */
	if (hot->samples < hot->samples_at_phase_start) {
		hot_begin_trial(hot, now_ns, meter);
		return false;
	}
	uint64_t samples = hot->samples - hot->samples_at_phase_start;
	double cpu_ns = (double)(samples + 1) * NS_PER_SECOND / (double)sampling->frequency_hz;
	bool is_complete = samples >= (has_waited ? FEW_SAMPLES : TRIAL_SAMPLES);

	FOR_EACH_CANDIDATE(candidate, hot) {
		if (candidate->standing == ON_TRIAL)
			candidate->trial_ns =
				cost_so_far_ns(meter, candidate->id) - candidate->start_ns;
	}
	if (samples >= FEW_SAMPLES / 4 && trim(hot, cpu_ns, is_complete)) {
		hot->failed_at_ns = now_ns - hot->start_ns;
		return true;
	}
	if (is_complete)
		hot->poll_at_ns = 0;
	return false;
}

/* Whether its time since the choice went mostly to a call that had begun before. */
static bool was_running(const struct hot *hot, const struct profile_frame *frame,
			const struct profile_function *function, const struct profile *profile)
{
	const struct stats *cpu =
		tally_stats(&function->tally, profile_find_measured(profile, CPU_EVENT));
	double later = (double)samples_within(&profile->sampling.tree, frame) -
		       (double)hot->samples_at_phase_start;
	double measured = (double)(cpu ? cpu->total + cpu->subtracted : 0) / NS_PER_SECOND *
			  (double)profile->sampling.frequency_hz;

	return later >= FEW_SAMPLES && measured < later / 2 && !function->tally.open &&
	       !function->estimate.unobserved;
}

static const char *reason_of(const struct hot *hot, size_t index, const size_t *rows,
			     struct profile *profile)
{
	const struct candidate *candidate = &hot->candidates[index];

	if (candidate->standing != ON_TRIAL || !profile->final)
		return candidate->reason;
	size_t row = rows[candidate->id];

	if (row >= profile->function_count)
		return NULL;
	struct profile_function *function = &profile->functions[row];
	bool misses_a_call = was_running(hot, &hot->tree.frames[index], function, profile);

	if (!function->tally.calls)
		return misses_a_call ? "already running, and not called again; --func measures it "
				       "from the start"
				     : "not called again once it was probed; --func measures it "
				       "from the start";
	function->missed_long_call = misses_a_call;
	if (misses_a_call)
		notes_add(&profile->warnings,
			  "%s spent most of its time in a call that began before its probes, so "
			  "its totals are lower bounds; --func measures it from the start",
			  brief_name(function->name).text);
	return NULL;
}

/* Whether a function was counted during a trial whose own figures were thrown away. */
static bool has_seen_failed_trial(const struct hot *hot, const struct profile *profile)
{
	for (size_t i = 0; i < profile->function_count; i++) {
		if (profile->functions[i].counted_from_ns < hot->failed_at_ns)
			return profile->counted_from_ns < hot->failed_at_ns;
	}
	return false;
}

void hot_describe(const struct hot *hot, const size_t *rows, struct profile *profile)
{
	if (!hot->candidates && profile->final)
		notes_add(
			&profile->warnings,
			"the run ended before --hot had enough samples to choose by; give it more "
			"work, raise --frequency, or name functions with --func");
	for (size_t i = 0; hot->candidates && i < hot->tree.frame_count; i++) {
		const char *reason = reason_of(hot, i, rows, profile);

		if (reason)
			*ARRAY_APPEND(profile->skipped, profile->skipped_count) =
				(struct profile_skipped){ alloc_string(hot->tree.frames[i].name),
							  alloc_string(hot->tree.frames[i].module),
							  alloc_string(reason) };
	}
	if (hot->failed_cost_ns > NS_PER_MS)
		notes_add(&profile->warnings,
			  "--hot's trial probes took at least %.0f ms of the target's time%s",
			  hot->failed_cost_ns / NS_PER_MS,
			  profile->resets ? "" : ", which is part of the estimated slowdown");
	if (has_seen_failed_trial(hot, profile))
		notes_add(&profile->warnings,
			  "if a named function calls one that --hot tried, its `excl` leaves "
			  "out that callee's time in the trials that were thrown away");
}
