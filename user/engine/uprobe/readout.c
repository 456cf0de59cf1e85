/* From the maps to a profile. The maps stay live, and only a reset clears them. */
#include "engine/uprobe/readout.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"

#define RARE_ONE_IN 20

static uint64_t less(uint64_t whole, uint64_t part)
{
	return whole > part ? whole - part : 0;
}

static uint64_t self_of(const struct event_sums *sums, enum nesting nesting)
{
	return less(sums->sum[nesting], sums->in_callees[nesting]);
}

static struct stats stats_of(const struct event_sums *sums, uint64_t samples)
{
	uint64_t sum = sums->sum[OUTERMOST] + sums->sum[NESTED];

	return (struct stats){
		.samples = samples,
		.sum = sum,
		.total = less(sum, sums->in_recursion),
		.self = self_of(sums, OUTERMOST) + self_of(sums, NESTED),
		.sum_of_squares = (unsigned __int128)sums->squares_high << 64 | sums->squares_low,
		.min = sums->min_inverted ? ~sums->min_inverted : 0,
		.max = sums->max,
		.subtracted = sums->subtracted > 0 ? (uint64_t)sums->subtracted : 0,
	};
}

static void visit_totals(void *context, const void *any_key, const void *value)
{
	struct readout *readout = context;
	const struct totals_key *key = any_key;
	const struct totals *totals = value;

	if (!readout_function(readout, key->function))
		return;
	struct shard *shard = ARRAY_APPEND(readout->shards, readout->count);
	shard->key = *key;
	shard->still_outdated = (totals->sequence < valid_from(readout->uprobes, key->function)
					 ? totals_unsettled(totals)
					 : totals->outdated) -
				(int64_t)totals->lost_outdated;
	memcpy(shard->name, totals->thread_name, sizeof(shard->name) - 1);
	memcpy(shard->process_name, totals->process_name, sizeof(shard->process_name) - 1);
	shard->has_samples = totals->returned != 0;
	shard->pid = (int)totals->pid;
	shard->outermost.calls = totals->calls[OUTERMOST];
	readout->has_nested_calls |= totals->calls[NESTED] != 0;
	shard->tally = (struct tally){
		.calls = totals->calls[OUTERMOST] + totals->calls[NESTED],
		.left_out = totals->left_out + totals->revived + totals->unseen,
		.returned = totals->returned + totals->left_out + totals->revived + totals->unseen,
		.unwound = totals->unwound - totals->revived,
		.lost = totals->lost_too_deep + totals->lost_uretprobe + totals->lost_declined +
			totals->lost_no_room + totals->lost_outdated,
		.incomplete = totals->incomplete,
		.counters = alloc_zeroed(readout->profile->event_count, sizeof(struct stats)),
	};
	/* Otherwise the time is also that of calls that were not unwound after all. */
	if (!totals->revived) {
		shard->tally.unwound_timed = totals->unwound_timed;
		shard->tally.unwound_wall_ns = totals->unwound_ns[SLOT_WALL];
		shard->tally.unwound_cpu_ns = totals->unwound_ns[SLOT_CPU];
	}
	for (size_t slot = 0; slot < readout->uprobes->counters.slot_count; slot++) {
		if (readout->event_of_slot[slot] < 0 || !totals->returned)
			continue;
		shard->tally.counters[readout->event_of_slot[slot]] =
			stats_of(&totals->events[slot], totals->returned);
		shard->outermost.self[slot] = self_of(&totals->events[slot], OUTERMOST);
		shard->unbucketed[slot] = totals->events[slot].unbucketed;
		if (histograms_cover(readout, slot))
			readout->unbucketed += totals->events[slot].unbucketed;
	}
	readout->cpu_ns += shard->tally.counters[SLOT_CPU].self;
	readout->returned += totals->returned;
	readout->unwound += shard->tally.unwound;
	readout->too_deep += totals->lost_too_deep;
	readout->too_nested += totals->lost_uretprobe;
	readout->declined += totals->lost_declined;
	readout->no_room += totals->lost_no_room;
	readout->outdated += totals->lost_outdated;
	readout->left_out += totals->left_out + totals->revived;
	readout->unseen += totals->unseen;
}

static int compare_keys(const void *left, const void *right)
{
	const struct totals_key *a = left, *b = right;

	if (a->function != b->function)
		return a->function < b->function ? -1 : 1;
	return (a->shard > b->shard) - (a->shard < b->shard);
}

static int read_totals(struct readout *readout)
{
	size_t id_count = readout->id_count;
	int error = for_each_entry(readout->uprobes->bpf->maps.totals, visit_totals, readout);

	if (readout->count)
		qsort(readout->shards, readout->count, sizeof(struct shard), compare_keys);
	readout->first_shards = alloc_zeroed(id_count + 1, sizeof(*readout->first_shards));
	for (size_t id = 0, at = 0; id <= id_count; id++) {
		while (at < readout->count && readout->shards[at].key.function < id)
			at++;
		readout->first_shards[id] = at;
	}
	return error;
}

static void set_noise(const struct readout *readout, struct tally *tally)
{
	const struct calibration *calibration = &readout->uprobes->calibration;

	for (size_t slot = 0; slot < readout->uprobes->counters.slot_count; slot++) {
		if (readout->event_of_slot[slot] < 0 || !tally->counters)
			continue;
		struct stats *stats = &tally->counters[readout->event_of_slot[slot]];
		if (stats->samples)
			calibration_set_noise(calibration, slot, stats);
	}
}

/* The shards hold all entries and exits of some calls. */
static void lose_outdated(struct readout *readout, struct shard *shards, size_t count)
{
	int64_t outdated = 0, open = 0;

	for (size_t i = 0; i < count; i++) {
		const struct tally *tally = &shards[i].tally;

		outdated += shards[i].still_outdated;
		open += (int64_t)(tally->calls - tally->returned - tally->unwound - tally->lost);
	}
	/* A call that ended just as it was outdated can be in both counts. */
	if (outdated > open)
		outdated = open;
	if (outdated > 0) {
		shards->tally.lost += (uint64_t)outdated;
		readout->outdated += (uint64_t)outdated;
	}
}

static void add_shards(struct readout *readout, struct shard *shards, size_t count)
{
	struct profile_function *function = readout_function(readout, shards->key.function);
	bool per_thread = readout->uprobes->options.threads;
	size_t event_count = readout->profile->event_count;

	if (!per_thread)
		lose_outdated(readout, shards, count);
	for (struct shard *shard = shards; shard < shards + count; shard++) {
		if (per_thread)
			lose_outdated(readout, shard, 1);
		tally_merge(&function->tally, &shard->tally, event_count);
		if (!per_thread) {
			tally_free(&shard->tally, event_count);
			continue;
		}
		histograms_fill(readout, shard, 1, &shard->tally);
		*ARRAY_APPEND(function->threads, function->thread_count) =
			(struct profile_thread){ (int)shard->key.shard, alloc_string(shard->name),
						 shard->tally, shard->pid };
	}
	histograms_fill(readout, shards, count, &function->tally);
	for (size_t i = 0; i < count; i++)
		free(shards[i].buckets);
}

static void finish_tally(const struct readout *readout, struct tally *tally, bool has_ended)
{
	uint64_t ended = tally->returned + tally->unwound + tally->lost;

	/* A call may end on a CPU whose totals were read after those of the one it began on. */
	if (tally->calls < ended)
		tally->calls = ended;
	/* Parked calls have no thread whose end would unwind them. */
	*(has_ended ? &tally->unwound : &tally->open) += tally->calls - ended;
	if (!tally->counters)
		tally->counters = alloc_zeroed(readout->profile->event_count, sizeof(struct stats));
	set_noise(readout, tally);
}

static void warn_of_losses(const struct readout *readout, struct notes *warnings)
{
	const struct control *control = readout->uprobes->control;

	if (readout->too_deep)
		notes_add(warnings,
			  "calls nested more than %d deep are counted, but lost to the counters",
			  MAX_DEPTH);
	if (readout->too_nested)
		notes_add(warnings,
			  "calls nested past the kernel's 64 uretprobes are counted, but lost "
			  "to the counters; --exit ret follows them from the start");
	if (readout->declined)
		notes_add(
			warnings,
			"some calls are counted, but lost to the counters: their process had code "
			"that pmbpf had not checked yet, so they got no uretprobe; --exit ret "
			"needs no such check");
	if (readout->no_room)
		notes_add(warnings,
			  "some calls are counted, but lost to the counters: too many were in "
			  "progress at once; measure fewer functions");
	if (readout->outdated)
		notes_add(warnings,
			  "some calls are counted, but lost to the counters: counting was "
			  "stopped, or the probes were throttled or set anew, while they ran");
	if (readout->left_out)
		notes_add(warnings, "some calls' counters are left out: their thread ran another "
				    "coroutine meanwhile, and pmbpf could not see for how long");
	if (readout->unwound && !control->sees_unwinding)
		notes_add(warnings, "the time of unwound calls is not known: %s",
			  readout->uprobes->tracker->modules.facts.is_unfiltered
				  ? "the probes for that would be in a library that the whole "
				    "machine uses; measure one process"
				  : "the program unwinds too often for a probe on that, or in a "
				    "way that takes none");
	if (readout->unseen * RARE_ONE_IN > readout->returned)
		notes_add(
			warnings,
			"some calls' counters are left out: they end in code without probes, as "
			"after a tail call, and the place that they return to had none yet, or can "
			"have none; measure the callee too, or for longer");
	if (readout->uprobes->counters.count && readout->is_often_incomplete &&
	    control->gap_ns * RARE_ONE_IN > readout->cpu_ns)
		notes_add(
			warnings,
			"the kernel reported too few wake-ups, so incomplete calls' perf counters "
			"(cycles, tsc and the like) are too low; their times are right");
	if (readout->unbucketed)
		notes_add(warnings,
			  "the histograms are full, so percentiles miss some calls; measure "
			  "fewer functions or events, or leave out --per-thread");
	if (control->dropped)
		notes_add(warnings,
			  "the kernel had no room to count some calls at all, so every figure "
			  "may be too low; measure fewer functions, or leave out --per-thread");
}

int totals_read(struct uprobes *uprobes, const size_t *rows, struct profile *profile)
{
	const struct event_list *list = uprobes->options.events;
	struct readout readout = { .uprobes = uprobes,
				   .rows = rows,
				   .id_count = uprobes->selection->count,
				   .profile = profile,
				   .dense = alloc_zeroed(1, sizeof(struct dense)) };
	bool has_ended = !uprobes->tracker->members->state->processes;

	memset(readout.event_of_slot, -1, sizeof(readout.event_of_slot));
	for (size_t i = 0; i < list->count; i++) {
		if (!profile->events[i].reason)
			readout.event_of_slot[list->events[i].slot] = (int)i;
	}
	/* A call is counted as returned last, so the maps that are read later hold all of it. */
	int error = read_totals(&readout);
	if (!error && readout.has_nested_calls)
		error = paths_read(&readout);
	if (!error)
		error = histograms_read(&readout);
	for (size_t id = 0; id < readout.id_count; id++) {
		const size_t *bounds = &readout.first_shards[id];

		if (bounds[1] > bounds[0])
			add_shards(&readout, &readout.shards[bounds[0]], bounds[1] - bounds[0]);
	}
	for (size_t i = 0; i < profile->function_count; i++) {
		struct profile_function *function = &profile->functions[i];

		finish_tally(&readout, &function->tally, has_ended);
		readout.is_often_incomplete |=
			function->tally.incomplete * RARE_ONE_IN > function->tally.returned;
		for (size_t j = 0; j < function->thread_count; j++)
			finish_tally(&readout, &function->threads[j].tally, has_ended);
	}
	warn_of_losses(&readout, &profile->warnings);
	if (uprobes->options.paths)
		paths_describe(&readout);
	if (!error && uprobes->options.slowest) {
		slowest_set_clock(uprobes);
		error = slowest_read(&readout);
	}
	free(readout.shards);
	free(readout.first_shards);
	free(readout.dense);
	return error;
}
