/*
 * Samples tell where the time goes, but not how often a function is called. So the hottest are
 * probed on trial. One whose probes cost too much is dropped, and its samples go to its callers.
 */
#include "run/hot.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "profile/tree.h"

#define POLL_NS (10 * NS_PER_MS)
#define SAMPLING_POLL_NS (50 * NS_PER_MS)
/* The choice rests on this many samples; in a target that is mostly idle, on fewer. */
#define ENOUGH_SAMPLES 200
#define FEW_SAMPLES 20
#define PATIENCE_NS NS_PER_SECOND
#define TRIAL_SAMPLES 50
#define MAX_TRIALS 12
#define LEAST_SHARE 0.01
/* What all the chosen functions may slow the target by, without --max-overhead. */
#define LAUNCHED_LIMIT 0.2
#define ATTACHED_LIMIT 0.05

enum standing {
	UNTRIED,
	CHOSEN,
	LEFT_OUT,
	NO_FUNCTION,
};

struct candidate {
	enum standing standing;
	size_t id;     /* in the selection */
	bool is_named; /* by --func, so it stays whatever it costs */
	char *reason;  /* for LEFT_OUT */
	uint64_t samples;
	double earlier_ns, trial_ns; /* what its probes cost before this trial, and in it */
};

struct hot {
	struct probing *probing;
	struct sampler *sampler;
	size_t wanted, trials;
	double limit; /* 0 where a budget rests the dear ones, so that none needs a trial */
	uint64_t poll_at_ns, phase_start_ns, samples_at_phase_start;
	struct profile_tree tree;     /* as sampled before there were probes */
	struct candidate *candidates; /* one for each of its frames; NULL until then */
};

struct hot *hot_open(const struct run_options *options, struct probing *probing,
		     struct sampler *sampler)
{
	struct hot *hot = alloc_zeroed(1, sizeof(*hot));

	hot->probing = probing;
	hot->sampler = sampler;
	hot->wanted = options->hot;
	if (!options->max_overhead)
		hot->limit = options->scope.command ? LAUNCHED_LIMIT : ATTACHED_LIMIT;
	hot->phase_start_ns = monotonic_ns();
	hot->poll_at_ns = hot->phase_start_ns + SAMPLING_POLL_NS;
	return hot;
}

void hot_close(struct hot *hot)
{
	if (!hot)
		return;
	for (size_t i = 0; i < hot->tree.frame_count; i++)
		free(hot->candidates[i].reason);
	free(hot->candidates);
	profile_tree_free(&hot->tree);
	free(hot);
}

uint64_t hot_deadline_ns(const struct hot *hot)
{
	return hot->poll_at_ns;
}

static struct module *module_of(const struct modules *modules, const struct profile_frame *frame)
{
	for (size_t i = 0; i < modules->count; i++) {
		struct module *module = modules->items[i];

		if (module->is_present &&
		    strcmp(image_info(module->code->image)->path, frame->module) == 0)
			return module;
	}
	return NULL;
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

		if (standing == UNTRIED || standing == CHOSEN)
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
	double most = LEAST_SHARE * (double)tree_total(&hot->tree, 0);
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

static void choose(struct hot *hot, struct candidate *candidate)
{
	struct selection *selection = &hot->probing->selection;
	const struct profile_frame *frame = &hot->tree.frames[candidate - hot->candidates];
	struct module *module = module_of(&selection->modules, frame);

	candidate->standing = NO_FUNCTION;
	if (!module || !image_starts_function(module->code->image, frame->vaddr) ||
	    frame->vaddr == image_info(module->code->image)->entry_vaddr)
		return;
	candidate->standing = CHOSEN;
	for (candidate->id = 0; candidate->id < selection->count; candidate->id++) {
		const struct selected *selected = &selection->selected[candidate->id];

		candidate->is_named =
			selected->module == module && selected->match.vaddr == frame->vaddr;
		if (candidate->is_named)
			return;
	}
	selection_add(selection, module,
		      &(struct match){ .vaddr = frame->vaddr, .name = alloc_string(frame->name) });
}

static void fill_places(struct hot *hot)
{
	size_t chosen = 0;

	for (size_t i = 0; i < hot->tree.frame_count; i++)
		chosen += hot->candidates[i].standing == CHOSEN;
	for (struct candidate *next; chosen < hot->wanted && (next = hottest_untried(hot));) {
		choose(hot, next);
		chosen += next->standing == CHOSEN;
	}
}

static bool is_on_trial(const struct candidate *candidate)
{
	return candidate->standing == CHOSEN && !candidate->is_named;
}

/* Takes over `reason`. */
static void leave_out(struct hot *hot, struct candidate *candidate, char *reason)
{
	selection_drop(&hot->probing->selection, candidate->id);
	candidate->standing = LEFT_OUT;
	candidate->reason = reason;
}

/* Returns whether there were any. */
static bool leave_out_refused(struct hot *hot)
{
	bool any = false;

	for (size_t i = 0; i < hot->tree.frame_count; i++) {
		struct candidate *candidate = &hot->candidates[i];
		const char *refusal =
			is_on_trial(candidate)
				? hot->probing->selection.functions[candidate->id].refusal
				: NULL;

		if (refusal)
			leave_out(hot, candidate, alloc_string(refusal));
		any |= refusal != NULL;
	}
	return any;
}

static void read_meters(struct hot *hot)
{
	for (size_t i = 0; i < hot->tree.frame_count; i++) {
		struct candidate *candidate = &hot->candidates[i];

		if (is_on_trial(candidate))
			candidate->trial_ns = collector_cost_ns(hot->probing->collector,
								(uint32_t)candidate->id) -
					      candidate->earlier_ns;
	}
}

static void start_meters(struct hot *hot, uint64_t samples)
{
	read_meters(hot);
	for (size_t i = 0; i < hot->tree.frame_count; i++) {
		hot->candidates[i].earlier_ns += hot->candidates[i].trial_ns;
		hot->candidates[i].trial_ns = 0;
	}
	hot->samples_at_phase_start = samples;
	hot->phase_start_ns = monotonic_ns();
}

static bool has_waited(const struct hot *hot)
{
	return monotonic_ns() - hot->phase_start_ns >= PATIENCE_NS;
}

static int begin_trial(struct hot *hot, uint64_t samples)
{
	int error;

	do {
		if (hot->trials < MAX_TRIALS)
			fill_places(hot);
		error = follow_selection(&hot->probing->follower);
	} while (!error && leave_out_refused(hot));
	hot->trials++;
	start_meters(hot, samples);
	if (!hot->limit)
		hot->poll_at_ns = 0;
	return error ? error : probing_reset(hot->probing);
}

/* Returns what the functions on trial have cost in it, and sets the dearest. */
static double trial_cost_ns(struct hot *hot, struct candidate **dearest)
{
	double total_ns = 0;

	*dearest = NULL;
	for (size_t i = 0; i < hot->tree.frame_count; i++) {
		struct candidate *candidate = &hot->candidates[i];

		if (!is_on_trial(candidate))
			continue;
		total_ns += candidate->trial_ns;
		if (!*dearest || candidate->trial_ns > (*dearest)->trial_ns)
			*dearest = candidate;
	}
	return total_ns;
}

/* Leaves out the dearest until the rest fit. Returns whether it left any out. */
static bool trim(struct hot *hot, double cpu_ns, bool is_complete)
{
	struct candidate *dearest;
	double total_ns = trial_cost_ns(hot, &dearest);
	/* Where the probes take nearly all the time, what is left for the target is not known. */
	double work_ns = fmax(cpu_ns - total_ns, cpu_ns / 4);
	/* A trial that has just begun ends only on clear evidence. */
	double allowed_ns = hot->limit * (is_complete ? work_ns : 2 * cpu_ns);
	bool any = false;

	while (dearest && total_ns > allowed_ns) {
		leave_out(hot, dearest,
			  alloc_printf("called too often for a slowdown under %g%%; --max-overhead "
				       "measures it part of the time",
				       hot->limit * 100));
		any = true;
		total_ns = trial_cost_ns(hot, &dearest);
	}
	return any;
}

static int judge_trial(struct hot *hot, const struct profile_sampling *sampling,
		       bool *has_restarted)
{
	uint64_t samples = tree_total(&sampling->tree, 0);

	/* The user has reset them. */
	if (samples < hot->samples_at_phase_start) {
		start_meters(hot, samples);
		return 0;
	}
	uint64_t new_samples = samples - hot->samples_at_phase_start;
	double cpu_ns = (double)(new_samples + 1) * NS_PER_SECOND / (double)sampling->frequency_hz;
	bool is_complete = new_samples >= (has_waited(hot) ? FEW_SAMPLES : TRIAL_SAMPLES);

	read_meters(hot);
	*has_restarted = new_samples >= FEW_SAMPLES / 4 && trim(hot, cpu_ns, is_complete);
	if (*has_restarted)
		return begin_trial(hot, samples);
	if (is_complete)
		hot->poll_at_ns = 0;
	return 0;
}

static int judge_samples(struct hot *hot, struct profile_sampling *sampling, bool *has_restarted)
{
	uint64_t samples = tree_total(&sampling->tree, 0);

	if (samples < (has_waited(hot) ? FEW_SAMPLES : ENOUGH_SAMPLES))
		return 0;
	hot->tree = sampling->tree;
	sampling->tree = (struct profile_tree){ 0 };
	hot->candidates = alloc_zeroed(hot->tree.frame_count, sizeof(*hot->candidates));
	*has_restarted = true;
	return begin_trial(hot, samples);
}

int hot_timer(struct hot *hot, bool *has_restarted)
{
	struct profile sampled = { 0 };

	sampler_read(hot->sampler, &sampled);
	int error = hot->candidates ? judge_trial(hot, &sampled.sampling, has_restarted)
				    : judge_samples(hot, &sampled.sampling, has_restarted);
	profile_free(&sampled);

	bool is_urgent = hot->candidates && !has_waited(hot);
	if (hot->poll_at_ns)
		hot->poll_at_ns = monotonic_ns() + (is_urgent ? POLL_NS : SAMPLING_POLL_NS);
	return error;
}

static uint64_t samples_within(const struct profile_tree *tree, const struct profile_frame *frame)
{
	bool *is_within = alloc_zeroed(tree->path_count, sizeof(*is_within));
	uint64_t samples = 0;

	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		const struct profile_frame *own = &tree->frames[path->frame];

		is_within[i] =
			(path->parent != NO_PARENT && is_within[path->parent]) ||
			(own->vaddr == frame->vaddr && strcmp(own->module, frame->module) == 0);
		samples += is_within[i] ? path->values[0] : 0;
	}
	free(is_within);
	return samples;
}

/* Whether its time since the choice went mostly to a call that had begun before. */
static bool was_running(const struct hot *hot, const struct profile_frame *frame,
			const struct profile_function *function, const struct profile *profile)
{
	const struct stats *cpu = tally_stats(&function->tally, SLOT_CPU);
	double later = (double)samples_within(&profile->sampling.tree, frame) -
		       (double)hot->samples_at_phase_start;
	double measured = (double)(cpu ? cpu->total + cpu->subtracted : 0) / NS_PER_SECOND *
			  (double)profile->sampling.frequency_hz;

	return later >= FEW_SAMPLES && measured < later / 2 && !function->tally.open &&
	       !function->estimate.unobserved;
}

static const char *reason_of(const struct hot *hot, size_t index, struct profile *profile)
{
	const struct candidate *candidate = &hot->candidates[index];

	if (!is_on_trial(candidate) || !profile->final)
		return candidate->reason;
	size_t row = hot->probing->selection.rows[candidate->id];

	if (row >= profile->function_count)
		return NULL;
	const struct profile_function *function = &profile->functions[row];
	bool misses_a_call = was_running(hot, &hot->tree.frames[index], function, profile);

	if (!function->tally.calls)
		return misses_a_call ? "already running, and not called again; --func measures it "
				       "from the start"
				     : "not called again once it was probed; --func measures it "
				       "from the start";
	if (misses_a_call)
		notes_add(&profile->warnings,
			  "%s spent most of its time in a call that began before its probes, which "
			  "its figures miss; --func measures it from the start",
			  function->name);
	return NULL;
}

void hot_describe(const struct hot *hot, struct profile *profile)
{
	double trials_ns = 0;

	if (!hot->candidates && profile->final)
		notes_add(
			&profile->warnings,
			"the run ended before --hot had enough samples to choose by; give it more "
			"work, raise --frequency, or name functions with --func");
	for (size_t i = 0; hot->candidates && i < hot->tree.frame_count; i++) {
		const char *reason = reason_of(hot, i, profile);

		trials_ns += hot->candidates[i].earlier_ns;
		if (reason)
			*ARRAY_APPEND(profile->skipped, profile->skipped_count) =
				(struct profile_skipped){ alloc_string(hot->tree.frames[i].name),
							  alloc_string(hot->tree.frames[i].module),
							  alloc_string(reason) };
	}
	if (trials_ns > NS_PER_MS)
		notes_add(
			&profile->warnings,
			"before counting began, --hot's trial probes took at least %.0f ms of the "
			"target's time, which the estimated slowdown leaves out",
			trials_ns / NS_PER_MS);
}
