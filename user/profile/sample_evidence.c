#include "profile/sample_evidence.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/lookup.h"
#include "profile/tree.h"
#include "profile/tree_flat.h"

#define RUN_QUEUE "[run queue]"
/* Time off the CPU is no count. It is trusted as far as this many samples a second would be. */
#define WAIT_SAMPLES_PER_S 1000

/* Each metric's index, or -1 if the event leaves it out. */
struct metrics {
	int on_cpu, off_cpu;
};

static struct metrics metrics_of(const struct profile_tree *tree, const char *event)
{
	int cpu = tree_find_metric(tree, "cpu-ns"),
	    off_cpu = tree_find_metric(tree, OFF_CPU_METRIC);

	if (strcmp(event, "wall-ns") == 0 && cpu >= 0 && off_cpu >= 0)
		return (struct metrics){ cpu, off_cpu };
	if (strcmp(event, OFF_CPU_METRIC) == 0)
		return (struct metrics){ -1, off_cpu };
	return (struct metrics){ tree_find_metric(tree, event), -1 };
}

bool samples_have_event(const struct profile_tree *tree, const char *event)
{
	struct metrics metrics = metrics_of(tree, event);

	return metrics.on_cpu >= 0 || metrics.off_cpu >= 0;
}

static bool is_in(const struct profile_frame *frame, const char *module)
{
	return frame->module && strcmp(frame->module, module) == 0;
}

static bool is_run_queue(const struct profile_frame *frame)
{
	return is_in(frame, OFF_CPU_MODULE) && strcmp(frame->name, RUN_QUEUE) == 0;
}

/* What a frame says of all the stacks that it is on. */
enum mark {
	MARK_ERRATIC = 1 << 0,
	MARK_NO_WAIT = 1 << 1, /* the time off the CPU there is no wait of the program's */
};

static uint8_t marks_of(const struct profile_frame *frame)
{
	/*
	 * A page that a hypervisor has yet to supply costs ten times as much as another, and
	 * interrupts and switches depend on the neighbours. Without names, it may be any of these.
	 */
	static const char *const words[] = {
		"_fault",    "mem_abort", "alloc_pages", "alloc_frozen", "from_freelist", "softirq",
		"interrupt", "sysvec_",   "schedule",    "task_switch",  KERNEL_MODULE,
	};

	for (size_t i = 0; i < ARRAY_SIZE(words) && is_in(frame, KERNEL_MODULE); i++) {
		if (strstr(frame->name, words[i]))
			return MARK_ERRATIC;
	}
	/* Go parks its spare threads there. Chance decides how many, and under which callers. */
	return is_run_queue(frame) || strcmp(frame->name, "runtime.stopm") == 0 ? MARK_NO_WAIT : 0;
}

static uint64_t value_of(const struct profile_path *path, int metric)
{
	return metric < 0 ? 0 : path->values[metric];
}

uint64_t *samples_portions(const struct profile *profile, const char *event)
{
	const struct profile_tree *tree = &profile->sampling.tree;
	const struct metrics metrics = metrics_of(tree, event);
	uint64_t *all = alloc_zeroed(tree->path_count, PORTION_COUNT * sizeof(*all));
	uint8_t *frames = alloc_zeroed(tree->frame_count, sizeof(*frames));
	uint8_t *paths = alloc_zeroed(tree->path_count, sizeof(*paths));

	for (size_t i = 0; i < tree->frame_count; i++)
		frames[i] = marks_of(&tree->frames[i]);
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];
		const struct profile_frame *frame = &tree->frames[path->frame];
		uint64_t *portions = &all[i * PORTION_COUNT],
			 running = value_of(path, metrics.on_cpu);

		paths[i] =
			frames[path->frame] | (path->parent == NO_PARENT ? 0 : paths[path->parent]);
		portions[PORTION_BLOCKED] =
			paths[i] & MARK_NO_WAIT ? 0 : value_of(path, metrics.off_cpu);
		portions[PORTION_KERNEL] = is_in(frame, KERNEL_MODULE) ? running : 0;
		portions[PORTION_ERRATIC] = paths[i] & MARK_ERRATIC ? portions[PORTION_KERNEL] : 0;
		portions[PORTION_ALL] = running + portions[PORTION_BLOCKED];
	}
	free(frames);
	free(paths);
	return all;
}

/* Each task's run. --repeat adds its runs up, which then show only if each is one process. */
static uint32_t *tell_runs_apart(const struct profile *profile, size_t *runs)
{
	const struct profile_tree *tree = &profile->sampling.tree;
	uint32_t *run_of = alloc_zeroed(tree->task_count, sizeof(*run_of));
	struct map pids = { 0 };

	for (size_t i = 0; i < tree->task_count; i++)
		run_of[i] = map_number(&pids, (struct key){ (uint64_t)tree->tasks[i].pid, 0 },
				       pids.count);
	*runs = pids.count && pids.count == profile->run_count ? pids.count : 1;
	if (*runs == 1)
		memset(run_of, 0, tree->task_count * sizeof(*run_of));
	map_free(&pids);
	return run_of;
}

static void add_run(struct amount *amount, double value, double whole)
{
	double share = whole > 0 ? value / whole : 0;

	amount->values.sum += value;
	amount->values.squares += value * value;
	amount->shares.sum += share;
	amount->shares.squares += share * share;
}

/*
 * A thread without a sample has few waits, which are timed exactly. Those of the others may have
 * been sampled, and only they count, so that an idle pool blunts no verdict.
 */
static void describe_waits(const struct profile_tree *tree, int off_cpu, const uint64_t *portions,
			   struct sample_set *set)
{
	bool *has_run = alloc_zeroed(tree->task_count, sizeof(*has_run));
	double waits = 0;

	for (size_t i = 0; i < tree->path_count; i++)
		has_run[tree->paths[i].task] |= tree->paths[i].values[0] > 0;
	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];

		if (is_run_queue(&tree->frames[path->frame]))
			set->queued += (double)path->values[off_cpu];
		else if (has_run[path->task])
			waits += (double)portions[i * PORTION_COUNT + PORTION_BLOCKED];
	}
	waits = fmax(waits, fmin(set->whole.portions[PORTION_BLOCKED], set->counted_ns));
	set->active += waits;
	set->quantum =
		fmax(set->quantum, fmax(waits / set->counted_ns, 1) * 1e9 / WAIT_SAMPLES_PER_S);
	free(has_run);
}

static void describe_set(const struct profile *profile, const char *event, const uint64_t *portions,
			 struct sample_set *set)
{
	const struct profile_sampling *sampling = &profile->sampling;
	const int off_cpu = metrics_of(&sampling->tree, event).off_cpu;
	double running = set->whole.portions[PORTION_ALL] - set->whole.portions[PORTION_BLOCKED];

	set->samples = tree_total(&sampling->tree, 0);
	set->quantum = running / fmax((double)set->samples, 1);
	set->active = running;
	set->counted_ns = fmax((double)profile_counted_ns(profile), 1);
	set->lost = set->quantum * (double)sampling->lost;
	set->truncated = fmin((double)sampling->truncated / fmax((double)set->samples, 1), 1);
	if (off_cpu >= 0)
		describe_waits(&sampling->tree, off_cpu, portions, set);
}

/* `tree` has a frame for each item of `cells`: a function in one run. */
static void add_cells(const struct profile_tree *tree, const struct map *cells,
		      const double *wholes, struct function_amounts *amounts)
{
	for (enum portion portion = 0; portion < PORTION_COUNT; portion++) {
		struct flat_row *rows = tree_flatten(tree, portion);

		for (size_t i = 0; i < cells->count; i++) {
			const struct key *key = cells->items[i];
			const uint64_t values[PART_COUNT] = { rows[i].self, rows[i].total,
							      rows[i].total - rows[i].self };

			for (enum part part = 0; part < PART_COUNT; part++) {
				struct amount *amount = &amounts[key->first].parts[part];

				amount->portions[portion] += (double)values[part];
				if (portion == PORTION_ALL)
					add_run(amount, (double)values[part], wholes[key->second]);
			}
		}
		free(rows);
	}
}

struct function_amounts *samples_weigh(const struct profile *profile, const char *event,
				       const uint32_t *function_of, size_t count,
				       struct sample_set *set)
{
	struct function_amounts *amounts = alloc_zeroed(count, sizeof(*amounts));
	struct profile_tree by_run = profile->sampling.tree;
	uint64_t *portions = samples_portions(profile, event);
	struct map cells = { 0 };

	*set = (struct sample_set){ 0 };

	uint32_t *run_of = tell_runs_apart(profile, &set->runs);
	double *wholes = alloc_zeroed(set->runs, sizeof(*wholes));

	by_run.paths = alloc_zeroed(by_run.path_count, sizeof(*by_run.paths));
	for (size_t i = 0; i < by_run.path_count; i++) {
		struct profile_path path = profile->sampling.tree.paths[i];

		path.frame = map_number(&cells,
					(struct key){ function_of[path.frame], run_of[path.task] },
					cells.count);
		path.values = &portions[i * PORTION_COUNT];
		by_run.paths[i] = path;
		wholes[run_of[path.task]] += (double)path.values[PORTION_ALL];
		for (enum portion portion = 0; portion < PORTION_COUNT; portion++)
			set->whole.portions[portion] += (double)path.values[portion];
	}
	by_run.frame_count = cells.count;
	add_cells(&by_run, &cells, wholes, amounts);
	for (size_t run = 0; run < set->runs; run++)
		add_run(&set->whole, wholes[run], wholes[run]);
	describe_set(profile, event, portions, set);
	map_free(&cells);
	free(by_run.paths);
	free(wholes);
	free(run_of);
	free(portions);
	return amounts;
}

struct amount *samples_weigh_gone_callees(const struct profile *profile, const char *event,
					  const uint32_t *function_of, size_t count,
					  const bool *is_gone)
{
	const struct profile_tree *tree = &profile->sampling.tree;
	struct amount *amounts = alloc_zeroed(count, sizeof(*amounts));
	uint64_t *portions = samples_portions(profile, event);
	/* For each path, its innermost function that is still there. */
	uint32_t *heirs = alloc_zeroed(tree->path_count, sizeof(*heirs));

	for (size_t i = 0; i < tree->path_count; i++) {
		const struct profile_path *path = &tree->paths[i];

		heirs[i] = function_of[path->frame];
		if (!is_gone[heirs[i]] || path->parent == NO_PARENT)
			continue;
		heirs[i] = heirs[path->parent];
		for (enum portion portion = 0; portion < PORTION_COUNT; portion++)
			amounts[heirs[i]].portions[portion] +=
				(double)portions[i * PORTION_COUNT + portion];
	}
	free(heirs);
	free(portions);
	return amounts;
}

void amount_add(struct amount *sum, const struct amount *amount, double factor)
{
	for (enum portion portion = 0; portion < PORTION_COUNT; portion++)
		sum->portions[portion] =
			fmax(sum->portions[portion] + factor * amount->portions[portion], 0);
	sum->values = sum->shares = (struct moments){ 0 };
}
