/* From the shards' records to the readout's tables. */
#include "engine/patch/arena_state.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"

/* What the target writes must not decide how much memory pmbpf takes. */
#define MAX_TOTALS (1 << 18)
#define MAX_ENTRIES (1 << 21)

/* Of these two, only the slots in use exist. */
struct totals_entry {
	struct key key;
	struct totals_key name;
	int64_t abandoned; /* calls that were open when their thread ended */
	struct totals totals;
};

struct path_entry {
	struct key key;
	struct path_key name;
	struct path_totals totals;
};

struct chunk_entry {
	struct key key;
	struct chunk_key name;
	struct chunk chunk;
};

/* A function's slowest calls, in no order. */
struct slowest_entry {
	struct key key;
	struct kept_call **calls;
	size_t count;
	size_t call_bytes; /* without values, only the first member exists */
};

struct named_key {
	struct key key;
	struct key_entry entry;
};

#define TOTALS_BYTES                                                                               \
	(offsetof(struct totals_entry, totals.events) + ARENA_SLOTS * sizeof(struct event_sums))
#define PATH_BYTES (offsetof(struct path_entry, totals.self) + ARENA_SLOTS * sizeof(uint64_t))

struct adding {
	struct figures *figures;
	const struct arena *arena;
	bool have_ended;
	double ticks_per_ns;
	/* Of the record in hand: */
	const struct identity *identity;
	struct totals_key name;
};

static double ticks_per_ns(const struct arena *arena)
{
	return ldexp(1, HOOK_NS_SHIFT) / (double)arena->settings.ns_per_tick;
}

/* NULL if the table is full. */
static void *entry_of(const struct adding *adding, struct map *table, uint64_t detail, size_t bytes)
{
	struct key key = { (uint64_t)adding->name.function << 32 | adding->name.shard, detail };
	void *entry = map_find(table, key);

	if (!entry && table->count < (table == &adding->figures->totals ? MAX_TOTALS : MAX_ENTRIES))
		entry = map_add(table, key, bytes);
	adding->figures->is_full |= !entry;
	return entry;
}

static uint64_t scaled(uint64_t value, double factor)
{
	long double product = (long double)value * factor + 0.5L;

	return factor == 1 ? value : product < 0x1p63L ? (uint64_t)product : INT64_MAX;
}

struct use {
	uint32_t slot;
	double factor;
};

/* The readout's slots to which one of the hook's adds. Returns how many there are. */
static size_t uses_of(const struct adding *adding, uint32_t slot, struct use uses[3])
{
	size_t count = 0;

	if (slot == HOOK_SLOT_ON_CPU) {
		uses[count++] = (struct use){ SLOT_WALL, 1 };
		slot = SLOT_CPU;
	}
	uses[count++] = (struct use){ slot, 1 };
	if (slot == SLOT_CPU)
		uses[count++] = (struct use){ ARENA_SLOT_TSC, adding->ticks_per_ns };
	return count;
}

static void add_sums(const struct adding *adding, struct totals *totals, uint32_t slot,
		     const struct hook_sums *sums)
{
	struct use uses[3];

	for (size_t i = 0, count = uses_of(adding, slot, uses); i < count; i++) {
		struct event_sums *whole = &totals->events[uses[i].slot];
		double factor = uses[i].factor;
		unsigned __int128 squares =
			(unsigned __int128)sums->squares_high << 64 | sums->squares_low;

		if (factor != 1)
			squares = (unsigned __int128)fminl((long double)squares * factor * factor,
							   0x1p127L);
		squares += (unsigned __int128)whole->squares_high << 64 | whole->squares_low;
		whole->squares_low = (uint64_t)squares;
		whole->squares_high = (uint64_t)(squares >> 64);
		whole->sum[NESTED] += scaled(sums->sum, factor);
		whole->in_callees[NESTED] += scaled(sums->in_callees, factor);
		whole->in_recursion += scaled(sums->in_recursion, factor);
		whole->subtracted = (int64_t)((uint64_t)whole->subtracted +
					      scaled((uint64_t)MAX(sums->subtracted, 0), factor));
		whole->max = MAX(whole->max, scaled(sums->max, factor));
		if (sums->min_inverted)
			whole->min_inverted =
				MAX(whole->min_inverted, ~scaled(~sums->min_inverted, factor));
	}
}

static int64_t plus(int64_t a, int64_t b)
{
	return (int64_t)((uint64_t)a + (uint64_t)b);
}

/* All calls count as nested: the outermost have records among the paths too. */
static void add_totals(const struct adding *adding, struct totals_entry *entry,
		       const struct totals_record *record)
{
	const struct arena *arena = adding->arena;
	struct totals *totals = &entry->totals;
	uint64_t mark =
		MAX(arena->valid_from, arena->valid_marks[record->record.function % VALID_MARKS]);
	int64_t outdated = record->sequence < mark ? record_unsettled(record) : record->outdated;

	totals->calls[NESTED] += record->calls;
	totals->returned += record->returned;
	totals->unwound += record->unwound;
	totals->incomplete += record->incomplete;
	totals->left_out += record->left_out;
	totals->unseen += record->unseen;
	totals->revived += record->revived;
	totals->unwound_timed += record->unwound_timed;
	totals->unwound_ns[SLOT_WALL] += record->unwound_ns[SLOT_WALL];
	totals->unwound_ns[SLOT_CPU] += arena->why_no_clocks ? 0 : record->unwound_ns[SLOT_CPU];
	totals->lost_too_deep += record->lost_too_deep;
	totals->lost_no_room += record->lost_no_room;
	totals->lost_outdated += record->lost_outdated;
	totals->filtered += record->filtered;
	totals->undecided = plus(totals->undecided, record->undecided);
	totals->outdated = plus(totals->outdated, outdated);
	if (adding->have_ended)
		entry->abandoned =
			plus(entry->abandoned,
			     (int64_t)((uint64_t)record_unsettled(record) - (uint64_t)outdated));
	add_sums(adding, totals, HOOK_SLOT_ON_CPU, &record->on_cpu);
	for (uint32_t slot = 0; slot <= HOOK_SLOT_ON_CPU; slot++) {
		struct use uses[3];

		for (size_t i = 0, count = uses_of(adding, slot, uses); i < count; i++)
			totals->events[uses[i].slot].unbucketed += record->unbucketed[slot];
	}
}

static void add_to_bucket(const struct adding *adding, uint32_t slot, uint32_t bucket,
			  uint64_t count)
{
	struct chunk_key name = { adding->name, (uint16_t)slot,
				  (uint16_t)(bucket / BUCKETS_PER_CHUNK) };
	struct chunk_entry *entry =
		entry_of(adding, &adding->figures->chunks, (uint64_t)name.slot << 16 | name.chunk,
			 sizeof(*entry));

	if (entry) {
		entry->name = name;
		entry->chunk.counts[bucket % BUCKETS_PER_CHUNK] += count;
	}
}

/* In other units, a bucket's values go where its middle does. */
static void add_buckets(const struct adding *adding, struct totals *totals,
			const struct buckets_record *record)
{
	struct use uses[3];
	size_t use_count = uses_of(adding, record->record.slot, uses);

	for (uint32_t i = 0; i < BUCKETS_PER_OCTAVE; i++) {
		uint32_t bucket = record->record.octave * BUCKETS_PER_OCTAVE + i;
		uint64_t low = bucket_low(bucket), count = record->counts[i];
		uint64_t middle =
			low + (bucket + 1 < BUCKET_COUNT ? (bucket_low(bucket + 1) - low) / 2 : 0);

		for (const struct use *use = uses; count && use < uses + use_count; use++) {
			if (use->slot == SLOT_WALL || adding->arena->context.options.histograms)
				add_to_bucket(adding, use->slot,
					      bucket_of_natively(scaled(middle, use->factor)),
					      count);
			else
				totals->events[use->slot].unbucketed += count;
		}
	}
}

static void add_path(const struct adding *adding, const struct path_record *record)
{
	struct path_entry *entry =
		entry_of(adding, &adding->figures->paths, record->parent, PATH_BYTES);

	if (!entry)
		return;
	entry->name = (struct path_key){ adding->name, record->parent };
	entry->totals.calls += record->calls;
	for (uint32_t slot = 0; slot <= HOOK_SLOT_ON_CPU; slot++) {
		struct use uses[3];

		for (size_t i = 0, count = uses_of(adding, slot, uses); i < count; i++)
			entry->totals.self[uses[i].slot] +=
				scaled(record->self[slot], uses[i].factor);
	}
}

void figures_describe_call(const struct arena *arena, const __u64 *figures,
			   const struct identity *identity, struct slow_call *call)
{
	memcpy(call->figures, figures, HOOK_SLOTS * sizeof(*figures));
	call->figures[ARENA_SLOT_TSC] = scaled(figures[SLOT_CPU], ticks_per_ns(arena));
	call->run_queue_ns = figures[HOOK_SLOT_RUN_QUEUE];
	call->has_split = !arena->why_no_clocks;
	call->pid = (uint32_t)identity->pid;
	call->tid = (uint32_t)identity->tid;
	memcpy(call->thread_name, identity->name, sizeof(call->thread_name));
}

static uint64_t wall_ns_of(const struct kept_call *kept)
{
	return kept->call.figures[SLOT_WALL];
}

/* A new one, or the shortest if a call of that length is to take its place; else NULL. */
static struct kept_call *slowest_place(struct slowest_entry *entry, size_t most, uint64_t wall_ns)
{
	struct kept_call *shortest = NULL;

	if (entry->count < most)
		return *ARRAY_APPEND(entry->calls, entry->count) =
			       alloc_zeroed(1, entry->call_bytes);
	for (size_t i = 0; i < entry->count; i++) {
		if (wall_ns_of(entry->calls[i]) < (shortest ? wall_ns_of(shortest) : wall_ns))
			shortest = entry->calls[i];
	}
	return shortest;
}

static void add_slow_call(const struct adding *adding, const struct slow_record *record,
			  const struct value *values)
{
	const struct engine_options *options = &adding->arena->context.options;
	struct map *table = &adding->figures->slowest;
	struct key key = { record->record.function, 0 };
	struct slowest_entry *entry = map_find_or_add(table, key, sizeof(*entry));

	entry->call_bytes =
		options->has_values ? sizeof(struct kept_call) : sizeof(struct slow_call);
	struct kept_call *kept = slowest_place(entry, options->slowest, record->figures[SLOT_WALL]);

	if (!kept)
		return;
	kept->call = (struct slow_call){ .started_ns = record->started_ns,
					 .caller.address = record->return_address - 1,
					 .tail_caller = record->tail_caller,
					 .is_incomplete = record->is_incomplete != 0 };
	figures_describe_call(adding->arena, record->figures, adding->identity, &kept->call);
	if (record->tid && !(record->tid >> THREAD_ID_BITS))
		kept->call.tid = record->tid;
	if (options->has_values)
		memcpy(&kept->values, values, record->record.slot * sizeof(*values));
}

static uint32_t key_id(const struct record_header *header)
{
	return FIRST_KEY_ID + header->key - 1;
}

static void add_key(const struct adding *adding, const struct key_record *record)
{
	struct map *table = &adding->figures->keys;
	struct key key = { record->record.key, 0 };

	if (!map_find(table, key))
		((struct named_key *)map_add(table, key, sizeof(struct named_key)))->entry =
			(struct key_entry){ key_id(&record->record), record->record.function,
					    record->value };
}

static void add_record(void *context, uint32_t shard, const union any_record *record)
{
	struct adding *adding = context;
	const struct arena *arena = adding->arena;
	const struct record_header *header = &record->header;
	const struct identity *identity = adding->identity = &arena->views[shard].identity;

	if (header->began_in)
		identity = arena_identity_of(arena, header->began_in) ?: identity;
	adding->name =
		(struct totals_key){ .function = header->key ? key_id(header) : header->function,
				     .shard = arena->settings.per_thread ? identity->tid : 0 };
	struct totals_entry *entry = entry_of(adding, &adding->figures->totals, 0, TOTALS_BYTES);

	if (!entry)
		return;
	entry->name = adding->name;
	if (arena->settings.per_thread && (identity->name[0] || !entry->totals.pid)) {
		entry->totals.pid = (uint64_t)identity->pid;
		memcpy(entry->totals.thread_name, identity->name, THREAD_NAME_SIZE);
		memcpy(entry->totals.process_name, identity->process_name, THREAD_NAME_SIZE);
	}
	if (header->type == RECORD_TOTALS)
		add_totals(adding, entry, &record->totals);
	else if (header->type == RECORD_SUMS)
		add_sums(adding, &entry->totals, header->slot, &record->sums.sums);
	else if (header->type == RECORD_BUCKETS)
		add_buckets(adding, &entry->totals, &record->buckets);
	else if (header->type == RECORD_PATH && arena->settings.records_paths && !header->key)
		add_path(adding, &record->path);
	else if (header->type == RECORD_SLOW_CALL)
		add_slow_call(adding, &record->slow.call, record->slow.values);
	else if (header->type == RECORD_KEY && header->key)
		add_key(adding, &record->key);
}

void figures_add(struct figures *figures, const struct arena *arena, const bool *wanted,
		 bool have_ended)
{
	struct adding adding = { figures, arena, have_ended, ticks_per_ns(arena),
				 .identity = NULL };
	bool *current = alloc_zeroed(HOOK_SHARDS, sizeof(*current));
	uint32_t count = pool_used(&arena->shared->control.shards, HOOK_SHARDS);

	for (uint32_t i = 0; i < count; i++)
		current[i] = (!wanted || wanted[i]) && arena->views[i].word &&
			     arena->views[i].epoch == arena_epoch(arena);
	/* The totals come first, so that the others hold all of each call that has returned. */
	for (enum record_type type = RECORD_TOTALS; type < RECORD_TYPES; type++) {
		if (type != RECORD_KEY || arena->context.options.has_values)
			records_visit(arena->shared, arena->context.selection->count, current, type,
				      add_record, &adding);
	}
	free(current);
}

static void copy_table(struct map *copy, const struct map *table, size_t bytes)
{
	for (size_t i = 0; i < table->count; i++)
		memcpy(map_add(copy, *(const struct key *)table->items[i], bytes), table->items[i],
		       bytes);
}

void figures_copy(struct figures *copy, const struct figures *figures)
{
	*copy = (struct figures){ .is_full = figures->is_full };
	copy_table(&copy->totals, &figures->totals, TOTALS_BYTES);
	copy_table(&copy->paths, &figures->paths, PATH_BYTES);
	copy_table(&copy->chunks, &figures->chunks, sizeof(struct chunk_entry));
	copy_table(&copy->keys, &figures->keys, sizeof(struct named_key));
	copy_table(&copy->slowest, &figures->slowest, sizeof(struct slowest_entry));
	for (size_t i = 0; i < copy->slowest.count; i++) {
		struct slowest_entry *entry = copy->slowest.items[i], original = *entry;

		entry->calls = NULL;
		entry->count = 0;
		for (size_t j = 0; j < original.count; j++)
			*ARRAY_APPEND(entry->calls, entry->count) =
				memcpy(alloc_zeroed(1, entry->call_bytes), original.calls[j],
				       entry->call_bytes);
	}
}

/* A goroutine's call may be left open by a thread that ends, and still return on another. */
static void visit_totals(const struct totals_entry *entry, entry_visitor *visit, void *context)
{
	struct totals totals = { 0 };

	memcpy(&totals, &entry->totals, TOTALS_BYTES - offsetof(struct totals_entry, totals));
	int64_t open = (int64_t)((uint64_t)totals_unsettled(&totals) - (uint64_t)totals.outdated);

	totals.unwound += (uint64_t)MAX(MIN(entry->abandoned, open), 0);
	visit(context, &entry->name, &totals);
}

static void visit_slowest(const struct slowest_entry *entry, entry_visitor *visit, void *context)
{
	for (size_t i = 0; i < entry->count; i++)
		visit(context,
		      &(struct slow_key){ { .function = (uint32_t)entry->key.first },
					  wall_ns_of(entry->calls[i]) },
		      entry->calls[i]);
}

int figures_for_each(const struct figures *figures, enum readout_table table, entry_visitor *visit,
		     void *context)
{
	for (size_t i = 0; table == TABLE_TOTALS && i < figures->totals.count; i++)
		visit_totals(figures->totals.items[i], visit, context);
	for (size_t i = 0; table == TABLE_PATHS && i < figures->paths.count; i++) {
		const struct path_entry *entry = figures->paths.items[i];

		visit(context, &entry->name, &entry->totals);
	}
	for (size_t i = 0; table == TABLE_CHUNKS && i < figures->chunks.count; i++) {
		const struct chunk_entry *entry = figures->chunks.items[i];

		visit(context, &entry->name, &entry->chunk);
	}
	for (size_t i = 0; table == TABLE_SLOW_CALLS && i < figures->slowest.count; i++)
		visit_slowest(figures->slowest.items[i], visit, context);
	for (size_t i = 0; table == TABLE_KEYS && i < figures->keys.count; i++) {
		const struct named_key *named = figures->keys.items[i];

		visit(context, &named->key, &named->entry);
	}
	return 0;
}

void figures_free(struct figures *figures)
{
	for (size_t i = 0; i < figures->slowest.count; i++) {
		struct slowest_entry *entry = figures->slowest.items[i];

		while (entry->count)
			free(entry->calls[--entry->count]);
		free((void *)entry->calls);
	}
	map_free(&figures->keys);
	map_free(&figures->totals);
	map_free(&figures->paths);
	map_free(&figures->chunks);
	map_free(&figures->slowest);
	*figures = (struct figures){ 0 };
}
