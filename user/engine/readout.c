#include "engine/readout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "engine/readout_state.h"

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

static struct shard *add_shard(struct readout *readout, struct row_place place,
			       const struct totals_key *key, const struct totals *totals)
{
	struct shard *shard = ARRAY_APPEND(readout->shards, readout->count);

	shard->key = *key;
	shard->key.function = place.function;
	shard->place = place;
	shard->pid = (int)totals->pid;
	memcpy(shard->name, totals->thread_name, sizeof(shard->name) - 1);
	memcpy(shard->process_name, totals->process_name, sizeof(shard->process_name) - 1);
	return shard;
}

/* Until the last dump, such calls may yet return, and no count may ever fall. */
static void settle_undecided(struct readout *readout, uint32_t function,
			     const struct totals_key *key, const struct totals *totals)
{
	const struct value_rules *rules = selection_rules(readout->source->selection, function);

	if (!readout->profile->final || !totals->undecided || !rules)
		return;
	for (size_t i = 0; i < rules->condition_count; i++) {
		if (rules->conditions[i].reader.at_return) {
			readout_function(readout, function)->filtered +=
				(uint64_t)totals->undecided;
			return;
		}
	}
	add_shard(readout, keys_place(readout, UNDECIDED_ID(function)), key, totals)->tally.calls =
		(uint64_t)totals->undecided;
}

static void visit_totals(void *context, const void *any_key, const void *value)
{
	struct readout *readout = context;
	const struct totals_key *key = any_key;
	const struct totals *totals = value;
	struct row_place place = keys_place(readout, key->function);
	struct profile_function *function = readout_function(readout, place.function);

	if (!function)
		return;
	function->filtered += totals->filtered;
	settle_undecided(readout, place.function, key, totals);

	struct shard *shard = add_shard(readout, place, key, totals);
	shard->still_outdated = (totals->sequence < readout->source->valid_from(
							    readout->source->engine, place.function)
					 ? totals_unsettled(totals)
					 : totals->outdated) -
				(int64_t)totals->lost_outdated;
	shard->has_samples = totals->returned != 0;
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
	for (size_t slot = 0; slot < readout->source->slot_count; slot++) {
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
	readout->untimed += less(shard->tally.unwound, shard->tally.unwound_timed);
	readout->too_deep += totals->lost_too_deep;
	readout->too_nested += totals->lost_uretprobe;
	readout->declined += totals->lost_declined;
	readout->no_room += totals->lost_no_room;
	readout->outdated += totals->lost_outdated;
	readout->left_out += totals->left_out + totals->revived;
	readout->unseen += totals->unseen;
}

static int read_totals(struct readout *readout)
{
	size_t id_count = readout->id_count;
	int error = keys_read(readout);

	if (!error)
		error = readout_for_each(readout, TABLE_TOTALS, visit_totals, readout);
	if (readout->count)
		qsort(readout->shards, readout->count, sizeof(struct shard), shards_compare);
	readout->first_shards = alloc_zeroed(id_count + 1, sizeof(*readout->first_shards));
	for (size_t id = 0, at = 0; id <= id_count; id++) {
		while (at < readout->count && readout->shards[at].key.function < id)
			at++;
		readout->first_shards[id] = at;
	}
	return error;
}

/*
 * Calibration's loop keeps the probes' code in the caches, the TLB and the branch predictors. In a
 * program that evicts it between calls, they cost up to as much again. That is allowed for once,
 * since the probes inside a call warm each other up.
 */
static void set_noise(const struct readout *readout, struct tally *tally)
{
	const struct noise *noise = readout->source->noise;

	for (size_t slot = 0; slot < readout->source->slot_count; slot++) {
		if (readout->event_of_slot[slot] < 0 || !tally->counters)
			continue;
		struct stats *stats = &tally->counters[readout->event_of_slot[slot]];
		if (!stats->samples)
			continue;
		double subtracted = (double)stats->subtracted / (double)stats->samples;

		stats->cold_noise = fmin(subtracted, noise->most_inside[slot]);
		stats->noise = noise->relative[slot] * subtracted + stats->cold_noise;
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

/* It may be called again, also for a sum of tallies that it has finished. */
static void finish_tally(const struct readout *readout, struct tally *tally)
{
	uint64_t ended = tally->returned + tally->unwound + tally->lost;

	/* A call may end on a CPU whose totals were read after those of the one it began on. */
	if (tally->calls < ended)
		tally->calls = ended;
	/* Parked calls have no thread whose end would unwind them. */
	if (readout->has_ended)
		tally->unwound += tally->calls - ended;
	else
		tally->open = tally->calls - ended;
	if (!tally->counters)
		tally->counters = alloc_zeroed(readout->profile->event_count, sizeof(struct stats));
	set_noise(readout, tally);
}

/* Takes over the part. */
static void add_tally(const struct readout *readout, struct tally *whole, struct tally *part)
{
	if (whole->calls || whole->counters) {
		tally_merge(whole, part, readout->profile->event_count);
		tally_free(part, readout->profile->event_count);
	} else {
		*whole = *part;
	}
}

struct thread_place {
	struct key key;
	size_t index;
};

static struct profile_thread *thread_of(struct readout *readout, const struct shard *shard)
{
	struct profile_function *function = readout_function(readout, shard->key.function);
	struct key key = { shard->key.function, shard->key.shard };
	struct thread_place *place = map_find(&readout->threads, key);

	if (!place) {
		place = map_add(&readout->threads, key, sizeof(*place));
		place->index = function->thread_count;
		*ARRAY_APPEND(function->threads, function->thread_count) =
			(struct profile_thread){ .tid = (int)shard->key.shard,
						 .name = alloc_string(shard->name),
						 .pid = shard->pid };
	}
	return &function->threads[place->index];
}

/* The shards are all those of a function, or of one of its keys. */
static void add_row(struct readout *readout, struct shard *shards, size_t count)
{
	struct profile_function *function = readout_function(readout, shards->key.function);
	bool per_thread = readout->source->options->threads;
	size_t event_count = readout->profile->event_count;
	struct tally sum = { .counters = alloc_zeroed(event_count, sizeof(struct stats)) };

	if (!per_thread)
		lose_outdated(readout, shards, count);
	for (struct shard *shard = shards; shard < shards + count; shard++) {
		if (per_thread)
			lose_outdated(readout, shard, 1);
		tally_merge(&sum, &shard->tally, event_count);
		if (per_thread && (shard->tally.calls || shard->tally.returned)) {
			if (shard->has_samples)
				histograms_fill(readout, shard, 1, &shard->tally);
			add_tally(readout, &thread_of(readout, shard)->tally, &shard->tally);
		} else {
			tally_free(&shard->tally, event_count);
		}
	}
	histograms_fill(readout, shards, count, &sum);
	for (size_t i = 0; i < count; i++)
		free(shards[i].buckets);
	finish_tally(readout, &sum);
	if (shards->place.key && sum.calls) {
		tally_merge(&function->tally, &sum, event_count);
		*ARRAY_APPEND(function->keys, function->key_count) =
			(struct profile_key){ .key = alloc_string(shards->place.key),
					      .tally = sum };
	} else {
		add_tally(readout, &function->tally, &sum);
	}
}

static void warn_of_losses(const struct readout *readout, struct notes *warnings)
{
	const struct readout_source *source = readout->source;

	if (readout->too_deep)
		notes_add(warnings,
			  "calls nested more than %d deep are counted as lost, and not timed",
			  MAX_DEPTH);
	if (readout->too_nested)
		notes_add(warnings,
			  "calls nested past the kernel's 64 uretprobes are counted as lost, and "
			  "not timed; --exit ret follows them from the start");
	if (readout->declined)
		notes_add(warnings,
			  "some calls are counted as lost, and not timed: their process had code "
			  "that pmbpf had not checked yet, so they got no uretprobe; --exit ret "
			  "needs no such check");
	if (readout->no_room)
		notes_add(warnings,
			  "some calls are counted as lost, and not timed: too many were in "
			  "progress at once; measure fewer functions");
	if (readout->outdated)
		notes_add(warnings,
			  "some calls are counted as lost, and not timed: counting was "
			  "stopped, or the probes were throttled or replaced, while they ran");
	if (readout->left_out)
		notes_add(warnings, "some calls are left out of the timing: %s",
			  source->why_left_out
				  ?: "their thread ran another "
				     "coroutine meanwhile, and pmbpf could not see for how long");
	if (readout->untimed && source->why_unwinding_is_unseen)
		notes_add(warnings, "the time of unwound calls%s is not known: %s",
			  source->options->patch && !source->is_patched ? " under uprobes" : "",
			  source->why_unwinding_is_unseen);
	if (readout->unseen * RARE_ONE_IN > readout->returned)
		notes_add(
			warnings,
			"some calls are left out of the timing: they end in code without probes, "
			"as "
			"after a tail call, and the place that they return to had none yet, or can "
			"have none; measure the callee too, or for longer");
	if (readout->is_often_incomplete && source->gap_ns * RARE_ONE_IN > readout->cpu_ns)
		notes_add(
			warnings,
			"the kernel reported too few wake-ups, so incomplete calls' perf counters "
			"(cycles, tsc and the like) are too low; their times are right");
	if (readout->unbucketed)
		notes_add(warnings,
			  "the histograms are full, so percentiles miss some calls; measure "
			  "fewer functions or events, or leave out --per-thread");
	if (source->has_dropped)
		notes_add(warnings,
			  "%s had no room to count some calls at all, so every figure "
			  "may be too low; measure fewer functions, or leave out --per-thread",
			  source->keeper);
}

void readout_describe_events(const struct engine_options *options, char **reasons,
			     struct profile *profile)
{
	bool is_first = !profile->event_count;

	profile->raw = options->raw;
	profile->slower_than_ns = options->slower_than_ns;
	for (size_t i = 0; i < options->events->count; i++) {
		if (is_first)
			*ARRAY_APPEND(profile->events, profile->event_count) =
				(struct profile_event){
					alloc_string(options->events->events[i].name), reasons[i]
				};
		else
			free(reasons[i]);
	}
}

void readout_describe_cost(const struct readout_source *source, char *kind, const double *cost,
			   const double *noise, struct profile *profile)
{
	struct profile_probe_cost *described =
		ARRAY_APPEND(profile->probe_costs, profile->probe_cost_count);

	described->kind = kind;
	described->cost = alloc_zeroed(profile->event_count, sizeof(double));
	described->noise = alloc_zeroed(profile->event_count, sizeof(double));
	for (size_t i = 0; i < profile->event_count; i++) {
		if (source->slots[i] == NO_SLOT)
			continue;
		described->cost[i] = cost[source->slots[i]];
		described->noise[i] = noise[source->slots[i]];
	}
}

int readout_read(const struct readout_source *source, const size_t *rows, struct profile *profile)
{
	struct readout readout = { .source = source,
				   .rows = rows,
				   .id_count = source->selection->count,
				   .profile = profile,
				   .dense = alloc_zeroed(1, sizeof(struct dense)),
				   .has_ended = !source->tracker->members->state->processes };

	memset(readout.event_of_slot, -1, sizeof(readout.event_of_slot));
	for (size_t i = 0; i < profile->event_count; i++) {
		if (!profile->events[i].reason && source->slots[i] != NO_SLOT)
			readout.event_of_slot[source->slots[i]] = (int)i;
	}
	/* A call is counted as returned last, so the tables that are read later hold all of it. */
	int error = read_totals(&readout);
	if (!error && readout.has_nested_calls)
		error = paths_read(&readout);
	if (!error)
		error = histograms_read(&readout);
	for (size_t first = 0, end = 0; first < readout.count; first = end) {
		const struct row_place *place = &readout.shards[first].place;

		while (end < readout.count && readout.shards[end].place.row == place->row &&
		       readout.shards[end].place.function == place->function)
			end++;
		add_row(&readout, &readout.shards[first], end - first);
	}
	for (uint32_t id = 0; id < readout.id_count; id++) {
		struct profile_function *function = readout_function(&readout, id);

		if (!function)
			continue;
		finish_tally(&readout, &function->tally);
		readout.is_often_incomplete |=
			function->tally.incomplete * RARE_ONE_IN > function->tally.returned;
		for (size_t j = 0; j < function->thread_count; j++)
			finish_tally(&readout, &function->threads[j].tally);
	}
	warn_of_losses(&readout, &profile->warnings);
	if (source->options->paths)
		paths_describe(&readout);
	if (!error && source->options->slowest)
		error = slowest_read(&readout);
	keys_free(&readout);
	map_free(&readout.threads);
	free(readout.shards);
	free(readout.first_shards);
	free(readout.dense);
	return error;
}
