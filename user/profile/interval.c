#include "profile/interval.h"

#include <stdlib.h>
#include <sys/param.h>

#include "profile/counterpart.h"
#include "profile/subtract.h"

/* A dump's shares and its clock are read moments apart, so a smaller one is no rest. */
#define LEAST_UNOBSERVED 0.005

struct dumps {
	const struct profile *earlier, *later;
};

static int compare_tids(const void *left, const void *right)
{
	const struct profile_thread *a = left, *b = right;

	return (a->tid > b->tid) - (a->tid < b->tid);
}

static void subtract_threads(const struct profile_function *earlier,
			     const struct profile_function *later, size_t event_count,
			     struct profile_function *interval)
{
	static const struct tally none;
	size_t count = earlier->thread_count, size = sizeof(*earlier->threads);
	struct profile_thread *sorted = copy_array(earlier->threads, count, size);

	if (sorted)
		qsort(sorted, count, size, compare_tids);
	for (size_t i = 0; i < later->thread_count; i++) {
		const struct profile_thread *thread = &later->threads[i];
		const struct profile_thread *before =
			sorted ? bsearch(thread, sorted, count, size, compare_tids) : NULL;

		*ARRAY_APPEND(interval->threads, interval->thread_count) = (struct profile_thread){
			.tid = thread->tid,
			.pid = thread->pid,
			.name = alloc_string(thread->name),
			.tally = subtract_tally(before ? &before->tally : &none, &thread->tally,
						event_count),
		};
	}
	free(sorted);
}

/* Not by the time of day: that follows the system's clock, which may be set between two dumps. */
static bool is_same_call(const struct profile_call *a, const struct profile_call *b,
			 size_t event_count)
{
	return a->tid == b->tid &&
	       memcmp(a->counters, b->counters, event_count * sizeof(*a->counters)) == 0;
}

static void copy_new_calls(const struct profile_function *earlier,
			   const struct profile_function *later, size_t event_count,
			   struct profile_function *interval)
{
	for (size_t i = 0; i < later->slowest_count; i++) {
		struct profile_call call = later->slowest[i];
		bool is_new = true;

		for (size_t j = 0; is_new && j < earlier->slowest_count; j++)
			is_new = !is_same_call(&earlier->slowest[j], &call, event_count);
		if (!is_new)
			continue;
		call.thread_name = alloc_string(call.thread_name);
		call.caller = alloc_string(call.caller);
		call.counters = copy_array(call.counters, event_count, sizeof(*call.counters));
		*ARRAY_APPEND(interval->slowest, interval->slowest_count) = call;
	}
}

/* The bounds of two estimates say little about their difference, so only the lower is kept. */
static struct profile_estimate subtract_estimate(const struct dumps *dumps,
						 const struct profile_function *earlier,
						 const struct profile_function *later,
						 uint64_t calls)
{
	double before_ns = (double)profile_counted_ns(dumps->earlier);
	double after_ns = (double)profile_counted_ns(dumps->later);

	if (before_ns == 0)
		return later->estimate;
	if (after_ns <= before_ns)
		return (struct profile_estimate){ 0 };

	double unobserved =
		(later->estimate.unobserved * after_ns - earlier->estimate.unobserved * before_ns) /
		(after_ns - before_ns);

	if (unobserved < LEAST_UNOBSERVED)
		return (struct profile_estimate){ 0 };
	if (!calls && unobserved > 1 - LEAST_UNOBSERVED)
		return (struct profile_estimate){ .unobserved = 1 };

	bool had_rested = earlier->estimate.unobserved > 0;
	double before = had_rested ? earlier->estimate.calls : (double)earlier->tally.calls;
	double more = later->estimate.calls - before;
	bool is_known = !(had_rested && before == 0) && more >= (double)calls;

	return (struct profile_estimate){
		.unobserved = MIN(unobserved, 1),
		.calls = is_known ? more : 0,
		.calls_low = (double)calls,
	};
}

static struct profile_function subtract_function(const struct dumps *dumps,
						 const struct profile_function *earlier,
						 const struct profile_function *later)
{
	size_t event_count = dumps->later->event_count;
	struct profile_function interval = {
		.name = alloc_string(later->name),
		.symbol = alloc_string(later->symbol),
		.module = alloc_string(later->module),
		.file = alloc_string(later->file),
		.line = later->line,
		.vaddr = later->vaddr,
		.exit = alloc_string(later->exit),
		.is_region = later->is_region,
		.tally = subtract_tally(&earlier->tally, &later->tally, event_count),
	};

	interval.estimate = subtract_estimate(dumps, earlier, later, interval.tally.calls);
	subtract_threads(earlier, later, event_count, &interval);
	copy_new_calls(earlier, later, event_count, &interval);
	return interval;
}

static void subtract_functions(const struct dumps *dumps, struct profile *interval)
{
	static const struct profile_function none;
	const struct profile *earlier = dumps->earlier, *later = dumps->later;
	size_t *before = counterpart_functions(later, earlier);

	for (size_t i = 0; i < later->function_count; i++)
		*ARRAY_APPEND(interval->functions, interval->function_count) = subtract_function(
			dumps, before[i] == NO_COUNTERPART ? &none : &earlier->functions[before[i]],
			&later->functions[i]);
	free(before);
}

static struct profile_overhead subtract_overhead(const struct dumps *dumps)
{
	const struct profile *earlier = dumps->earlier, *later = dumps->later;
	struct profile_overhead interval = later->overhead;
	double before_ns = (double)profile_counted_ns(earlier);
	double after_ns = (double)profile_counted_ns(later);

	if (before_ns == 0)
		return interval;

	double delay_ns = MAX(profile_delay_share(later) * after_ns -
				      profile_delay_share(earlier) * before_ns,
			      0);
	double own_ns = after_ns - before_ns - delay_ns;

	interval.probes_ns = growth(earlier->overhead.probes_ns, interval.probes_ns);
	interval.is_known &= earlier->overhead.is_known && own_ns > 0;
	interval.slowdown = interval.is_known ? delay_ns / own_ns : 0;
	return interval;
}

static void copy_setup(const struct profile *from, struct profile *to)
{
	for (size_t i = 0; i < from->command_count; i++)
		*ARRAY_APPEND(to->command, to->command_count) = alloc_string(from->command[i]);
	for (size_t i = 0; i < from->event_count; i++) {
		struct profile_event *event = ARRAY_APPEND(to->events, to->event_count);

		event->name = alloc_string(from->events[i].name);
		event->reason = alloc_string(from->events[i].reason);
	}
	for (size_t i = 0; i < from->probe_cost_count; i++) {
		const struct profile_probe_cost *probe = &from->probe_costs[i];

		*ARRAY_APPEND(to->probe_costs, to->probe_cost_count) = (struct profile_probe_cost){
			.kind = alloc_string(probe->kind),
			.cost = copy_array(probe->cost, from->event_count, sizeof(double)),
			.noise = copy_array(probe->noise, from->event_count, sizeof(double)),
		};
	}
}

static void copy_origin(const struct profile *from, struct profile *to)
{
	for (size_t i = 0; i < from->skipped_count; i++)
		*ARRAY_APPEND(to->skipped, to->skipped_count) = (struct profile_skipped){
			.name = alloc_string(from->skipped[i].name),
			.module = alloc_string(from->skipped[i].module),
			.reason = alloc_string(from->skipped[i].reason),
		};
	for (size_t i = 0; i < from->module_count; i++)
		*ARRAY_APPEND(to->modules, to->module_count) = (struct profile_module){
			.path = alloc_string(from->modules[i].path),
			.build_id = alloc_string(from->modules[i].build_id),
		};
	to->pids = copy_array(from->pids, from->pid_count, sizeof(*from->pids));
	to->pid_count = from->pid_count;
	to->cgroup = alloc_string(from->cgroup);
	to->pmbpf_version = alloc_string(from->pmbpf_version);
	to->machine = (struct profile_machine){
		.kernel = alloc_string(from->machine.kernel),
		.architecture = alloc_string(from->machine.architecture),
		.cpu = alloc_string(from->machine.cpu),
		.cpu_count = from->machine.cpu_count,
	};
}

static void subtract_sampling(const struct profile_sampling *earlier,
			      const struct profile_sampling *later,
			      struct profile_sampling *interval)
{
	interval->event = alloc_string(later->event);
	interval->frequency_hz = later->frequency_hz;
	interval->lost = growth(earlier->lost, later->lost);
	interval->cut = growth(earlier->cut, later->cut);
	subtract_tree(&earlier->tree, &later->tree, &interval->tree);
}

static bool holds(const struct notes *notes, const char *line)
{
	for (size_t i = 0; i < notes->count; i++) {
		if (strcmp(notes->lines[i], line) == 0)
			return true;
	}
	return false;
}

void profile_interval(const struct profile *earlier, const struct profile *later,
		      struct profile *interval)
{
	static const struct profile nothing;
	bool continues = earlier->event_count == later->event_count &&
			 earlier->resets == later->resets &&
			 earlier->counted_from_ns == later->counted_from_ns;
	const struct dumps dumps = { continues ? earlier : &nothing, later };

	*interval = (struct profile){
		.final = later->final,
		.interval = true,
		.raw = later->raw,
		.elapsed_ns = later->elapsed_ns,
		.interval_start_ns = MAX(dumps.earlier->elapsed_ns, later->counted_from_ns),
		.pid = later->pid,
		.has_exit_status = later->has_exit_status,
		.exit_status = later->exit_status,
		.overhead = subtract_overhead(&dumps),
		.is_stopped = later->is_stopped,
		.resets = later->resets,
		.counted_from_ns = later->counted_from_ns,
		.stopped_ns = growth(dumps.earlier->stopped_ns, later->stopped_ns),
		.run_count = later->run_count,
	};
	copy_setup(later, interval);
	copy_origin(later, interval);
	subtract_functions(&dumps, interval);
	subtract_tree(&dumps.earlier->calls, &later->calls, &interval->calls);
	subtract_sampling(&dumps.earlier->sampling, &later->sampling, &interval->sampling);
	for (size_t i = 0; i < later->warnings.count; i++) {
		const char *line = later->warnings.lines[i];

		if (!holds(&earlier->warnings, line))
			*ARRAY_APPEND(interval->warnings.lines, interval->warnings.count) =
				alloc_string(line);
	}
}
