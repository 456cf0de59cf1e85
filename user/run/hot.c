/*
 * Samples tell where the time goes, but not how often a function is called. So the hottest are
 * probed on trial. One whose probes cost too much is dropped, and its samples go to its callers.
 */
#include "run/hot.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "profile/tree.h"
#include "run/snapshot.h"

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
};

struct hot {
	struct probing *probing;
	struct sampler *sampler;
	size_t wanted, trials;
	double limit;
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
	hot->limit = options->scope.command ? LAUNCHED_LIMIT : ATTACHED_LIMIT;
	if (options->max_overhead)
		hot->limit = options->max_overhead;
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

/* Returns whether it added a function to the selection. */
static bool choose(struct hot *hot, struct candidate *candidate)
{
	struct selection *selection = &hot->probing->selection;
	const struct profile_frame *frame = &hot->tree.frames[candidate - hot->candidates];
	struct module *module = module_of(&selection->modules, frame);

	candidate->standing = NO_FUNCTION;
	if (!module || !image_starts_function(module->code->image, frame->vaddr) ||
	    frame->vaddr == image_info(module->code->image)->entry_vaddr)
		return false;
	candidate->standing = CHOSEN;
	for (candidate->id = 0; candidate->id < selection->count; candidate->id++) {
		const struct selected *selected = &selection->selected[candidate->id];

		candidate->is_named =
			selected->module == module && selected->match.vaddr == frame->vaddr;
		if (candidate->is_named)
			return false;
	}
	selection_add(selection, module,
		      &(struct match){ .vaddr = frame->vaddr, .name = alloc_string(frame->name) });
	return true;
}

/* Returns whether it added any. */
static bool fill_places(struct hot *hot)
{
	size_t chosen = 0;
	bool has_added = false;

	for (size_t i = 0; i < hot->tree.frame_count; i++)
		chosen += hot->candidates[i].standing == CHOSEN;
	for (struct candidate *next; chosen < hot->wanted && (next = hottest_untried(hot));) {
		has_added |= choose(hot, next);
		chosen += next->standing == CHOSEN;
	}
	return has_added;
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

static int begin_trial(struct hot *hot, uint64_t samples)
{
	int error;

	do {
		if (hot->trials < MAX_TRIALS)
			fill_places(hot);
		error = follow_selection(&hot->probing->follower);
	} while (!error && leave_out_refused(hot));
	hot->trials++;
	hot->samples_at_phase_start = samples;
	hot->phase_start_ns = monotonic_ns();
	return error ? error : probing_reset(hot->probing);
}

struct trial {
	struct profile exact;
	double wall_ns, cpu_ns;
	size_t *rows; /* as they were before any was dropped */
};

static double calls_of(const struct trial *trial, size_t id)
{
	size_t row = trial->rows[id];

	return row < trial->exact.function_count ? (double)trial->exact.functions[row].tally.calls
						 : 0;
}

static double cost_ns(const struct hot *hot, const struct trial *trial, size_t id)
{
	const struct probing *probing = hot->probing;

	return calls_of(trial, id) *
	       collector_call_cost_ns(probing->collector, &probing->selection.functions[id]);
}

/* Returns the cost of all, and sets the dearest one. */
static double trial_cost_ns(struct hot *hot, const struct trial *trial, struct candidate **dearest)
{
	double total_ns = 0, most_ns = 0;

	*dearest = NULL;
	for (size_t i = 0; i < hot->tree.frame_count; i++) {
		struct candidate *candidate = &hot->candidates[i];
		double own_ns = is_on_trial(candidate) ? cost_ns(hot, trial, candidate->id) : 0;

		total_ns += own_ns;
		if (own_ns > most_ns) {
			most_ns = own_ns;
			*dearest = candidate;
		}
	}
	return total_ns;
}

/* Leaves out the dearest until the rest fit. Returns whether it left any out. */
static bool trim(struct hot *hot, const struct trial *trial, bool is_complete)
{
	struct candidate *dearest;
	double total_ns = trial_cost_ns(hot, trial, &dearest);
	/* Where the probes take nearly all the time, what is left for the target is not known. */
	double work_ns = trial->cpu_ns - total_ns > trial->cpu_ns / 4 ? trial->cpu_ns - total_ns
								      : trial->cpu_ns / 4;
	/* A trial that has just begun ends only on clear evidence. */
	double allowed_ns = hot->limit * (is_complete ? work_ns : 2 * trial->cpu_ns);
	bool any = false;

	for (; dearest && total_ns > allowed_ns; total_ns = trial_cost_ns(hot, trial, &dearest)) {
		leave_out(hot, dearest,
			  alloc_printf("called too often (%.0f times a second under its probes) to "
				       "keep the slowdown under %g%%",
				       calls_of(trial, dearest->id) * 1e9 / trial->wall_ns,
				       hot->limit * 100));
		any = true;
	}
	return any;
}

static int judge_trial(struct hot *hot, const struct profile_sampling *sampling,
		       bool *has_restarted)
{
	struct selection *selection = &hot->probing->selection;
	uint64_t samples = tree_total(&sampling->tree, 0);
	/* The user may have reset them. */
	uint64_t new_samples =
		samples - (samples < hot->samples_at_phase_start ? 0 : hot->samples_at_phase_start);
	struct trial trial = {
		.rows = alloc_zeroed(selection->count, sizeof(size_t)),
		.wall_ns = (double)(monotonic_ns() - hot->phase_start_ns),
		.cpu_ns = (double)(new_samples + 1) * 1e9 / (double)sampling->frequency_hz,
	};
	bool is_complete = new_samples >= TRIAL_SAMPLES ||
			   (new_samples >= FEW_SAMPLES && trial.wall_ns >= PATIENCE_NS);
	int error = snapshot_take(selection, hot->probing->collector, &trial.exact);

	for (size_t id = 0; id < selection->count; id++)
		trial.rows[id] = selection->rows[id];
	*has_restarted = !error && new_samples >= FEW_SAMPLES / 4 && trim(hot, &trial, is_complete);
	profile_free(&trial.exact);
	free(trial.rows);
	if (*has_restarted)
		return begin_trial(hot, samples);
	if (is_complete)
		hot->poll_at_ns = 0;
	return error;
}

static int judge_samples(struct hot *hot, struct profile_sampling *sampling, bool *has_restarted)
{
	uint64_t samples = tree_total(&sampling->tree, 0);
	bool has_waited = monotonic_ns() - hot->phase_start_ns >= PATIENCE_NS;

	if (samples < (has_waited ? FEW_SAMPLES : ENOUGH_SAMPLES))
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

	uint64_t now_ns = monotonic_ns();
	bool is_urgent = hot->candidates && now_ns - hot->phase_start_ns < PATIENCE_NS;
	if (hot->poll_at_ns)
		hot->poll_at_ns = now_ns + (is_urgent ? POLL_NS : SAMPLING_POLL_NS);
	return error;
}

static const char *reason_of(const struct hot *hot, const struct candidate *candidate,
			     const struct profile *profile)
{
	if (candidate->standing != CHOSEN || !profile->final)
		return candidate->reason;
	size_t row = hot->probing->selection.rows[candidate->id];

	if (row >= profile->function_count || profile->functions[row].tally.calls)
		return NULL;
	return "probed, but not called again; --func measures it from the start";
}

void hot_describe(const struct hot *hot, struct profile *profile)
{
	if (!hot->candidates && profile->final)
		notes_add(&profile->warnings,
			  "the run ended after %" PRIu64
			  " samples, too few for --hot to choose by; "
			  "give it more work, raise --frequency, or name functions with --func",
			  tree_total(&profile->sampling.tree, 0));
	for (size_t i = 0; hot->candidates && i < hot->tree.frame_count; i++) {
		const char *reason = reason_of(hot, &hot->candidates[i], profile);

		if (reason)
			*ARRAY_APPEND(profile->skipped, profile->skipped_count) =
				(struct profile_skipped){ alloc_string(hot->tree.frames[i].name),
							  alloc_string(hot->tree.frames[i].module),
							  alloc_string(reason) };
	}
}
