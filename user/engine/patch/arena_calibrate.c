/* Measures the rate of the hook's clock, and what the hook adds to a call, in pmbpf's own process.
 */
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/stats.h"
#include "core/system.h"
#include "engine/patch/arena_stubs.h"

#define ROUNDS 15
#define CALLS 256
#define READING_ATTEMPTS 8
/* A reading is good to some 20 ns, so this gives the rate to a hundred-thousandth. */
#define RATE_INTERVAL_NS (2 * NS_PER_MS)
/* The time between two anchors grows with the run's length, so that a year needs some 300. */
#define ANCHOR_INTERVAL_NS (40 * NS_PER_MS)
#define RUN_PER_ANCHOR 16
#define MAX_SLEW 1e-3

/* In each, the last hit of a call comes by another handler. The others follow. */
#define TRIAL_UNHOOKED HANDLERS
#define TRIAL_IDLE (HANDLERS + 1)
#define TRIAL_KEY (HANDLERS + 2)
#define TRIAL_CONDITIONS (HANDLERS + 3) /* with a key too */
#define TRIALS (HANDLERS + 4)
/* The stub's own, from its entry to its end. */
#define STUB_INSTRUCTIONS (NATIVE_MACHINE == EM_AARCH64 ? 2 : 3)

struct reading {
	uint64_t ticks, ns;
};

/* Both clocks at one moment, from the attempt that was disturbed least. */
static struct reading read_clocks(clockid_t clock)
{
	struct reading best = { 0 };
	uint64_t least = UINT64_MAX;

	for (int attempt = 0; attempt < READING_ATTEMPTS; attempt++) {
		struct timespec now;
		uint64_t before = hook_ticks();

		clock_gettime(clock, &now);
		uint64_t spread = hook_ticks() - before;

		if (spread < least) {
			least = spread;
			best = (struct reading){ before + spread / 2,
						 (uint64_t)now.tv_sec * NS_PER_SECOND +
							 (uint64_t)now.tv_nsec };
		}
	}
	return best;
}

static uint64_t measure_rate(struct reading first)
{
#ifdef __aarch64__
	uint64_t hertz;

	__asm__("mrs %0, cntfrq_el0" : "=r"(hertz));
	if (hertz)
		return (NS_PER_SECOND << HOOK_NS_SHIFT) / hertz;
#endif
	struct reading last = read_clocks(CLOCK_MONOTONIC);

	while (last.ns - first.ns < RATE_INTERVAL_NS)
		last = read_clocks(CLOCK_MONOTONIC);
	return last.ticks > first.ticks
		       ? (uint64_t)(((unsigned __int128)(last.ns - first.ns) << HOOK_NS_SHIFT) /
				    (last.ticks - first.ticks))
		       : 0;
}

uint64_t arena_monotonic_ns(const struct arena *arena, uint64_t hook_ns)
{
	size_t at = ADDRESS_FLOOR(arena->anchors, arena->anchor_count, hook_ns);

	if (at == LOOKUP_NONE)
		return arena->anchor_count ? arena->anchors->monotonic_ns : 0;
	const struct clock_anchor *anchor = &arena->anchors[at];
	double since_ns = fmin((double)(hook_ns - anchor->hook_ns) * anchor->rate, 0x1p62);

	return MAX(anchor->monotonic_ns + (uint64_t)since_ns, anchor->least_ns);
}

static void add_anchor(struct arena *arena, uint64_t hook_ns, uint64_t now_ns)
{
	struct clock_anchor anchor = { hook_ns, now_ns, arena_monotonic_ns(arena, hook_ns), 1 };

	if (arena->anchor_count) {
		const struct clock_anchor *last = &arena->anchors[arena->anchor_count - 1];

		if (hook_ns <
		    last->hook_ns + MAX(ANCHOR_INTERVAL_NS,
					(last->hook_ns - arena->anchors->hook_ns) / RUN_PER_ANCHOR))
			return;
		double rate =
			(double)(now_ns - last->monotonic_ns) / (double)(hook_ns - last->hook_ns);

		anchor.rate = fabs(rate - 1) < MAX_SLEW ? rate : 1;
	}
	*ARRAY_APPEND(arena->anchors, arena->anchor_count) = anchor;
}

void arena_align_clock(struct arena *arena)
{
	struct reading now = read_clocks(CLOCK_MONOTONIC);
	uint64_t hook_ns = hook_ns_of(&arena->settings, now.ticks);

	arena->shared->control.monotonic_offset_ns = (int64_t)(now.ns - hook_ns);
	add_anchor(arena, hook_ns, now.ns);
}

static void add_inside(void *context, uint32_t shard, const union any_record *record)
{
	double(*sums)[HOOK_SLOTS + 1] = context;

	(void)shard;
	if (record->header.type == RECORD_TOTALS)
		sums[record->header.function][SLOT_WALL] += (double)record->totals.on_cpu.sum;
	else if (record->header.type == RECORD_SUMS)
		sums[record->header.function][record->header.slot] += (double)record->sums.sums.sum;
}

/* For each round: the ticks that a call takes, and by slot what the hook finds it to take. */
struct rounds {
	double whole[TRIALS][ROUNDS], inside[TRIALS][HOOK_SLOTS][ROUNDS];
};

static void run_trial(uint8_t *hook, int trial)
{
	struct hook_site sites[] = { { .site = { .roles = ROLE_ENTRY,
						 .function = (uint32_t)trial } },
				     { .site.roles = ROLE_RETURN } };
	hooked_stub *stub = trial == TRIAL_UNHOOKED ? stub_unhooked : stub_hooked;

	if (trial == TRIAL_IDLE) {
		sites[0].site.roles = sites[1].site.roles = ROLE_TAIL;
		trial = HANDLER_ANY;
	}
	if (trial >= TRIAL_KEY)
		sites[0].rules = 1 + (uint32_t)trial - TRIAL_KEY;
	for (int i = 0; i < 2; i++)
		sites[i].handler = (uintptr_t)hook + (trial == HANDLER_EXIT || trial >= HANDLERS
							      ? arena_handler(&sites[i])
							      : hook_handler_offset(trial));
	for (int i = 0; i < CALLS; i++)
		stub(sites, NULL, NULL);
}

static void give_trial_rules(struct hook_given *given)
{
	const struct value_reader reader = {
		.type = VALUE_NUMBER,
		.path = { .base = BASE_REGISTER,
			  .base_register = 2, /* the stub's third argument, on both machines */
			  .index_register = REGISTER_NONE,
			  .bits = 64 },
	};
	struct value_rules *rules = given->values.rules;

	rules[0].key = rules[1].key = reader;
	while (rules[1].condition_count < MAX_CONDITIONS)
		rules[1].conditions[rules[1].condition_count++] =
			(struct value_condition){ .reader = reader, .outcomes = IS_EQUAL };
	given->rule_kinds[0] = RULES_WITH_KEY_ALONE;
	given->rule_kinds[1] = RULES_IN_REGISTERS;
}

static bool trial_is_needed(const struct arena *arena, int trial)
{
	if (trial >= TRIAL_KEY)
		return arena->context.options.has_values && !arena->settings.counter_count;
	return arena->settings.counter_count || (trial != HANDLER_ENTRY && trial != HANDLER_IN_GO);
}

/* The trials take turns, so that a change in the machine's speed touches all alike. */
static void run_trials(const struct arena *arena, uint8_t *hook, struct rounds *rounds)
{
	struct hook_shared *shared = (struct hook_shared *)(hook + HOOK_SHARED_OFFSET);
	double before[TRIALS][HOOK_SLOTS + 1] = { 0 };

	if (trial_is_needed(arena, TRIAL_KEY))
		give_trial_rules((struct hook_given *)(hook + HOOK_SETTINGS_OFFSET));
	shared->control.sequence = shared->control.is_on = 1;
	for (int round = 0; round < ROUNDS; round++) {
		double sums[TRIALS][HOOK_SLOTS + 1] = { 0 };

		for (int trial = 0; trial < TRIALS; trial++) {
			uint64_t start = hook_ticks();

			if (trial_is_needed(arena, trial))
				run_trial(hook, trial);
			rounds->whole[trial][round] = (double)(hook_ticks() - start) / CALLS;
		}
		records_visit(shared, TRIALS, NULL, RECORD_NONE, add_inside, sums);
		for (int trial = 0; trial < TRIALS; trial++) {
			for (int slot = 0; slot < HOOK_SLOTS; slot++)
				rounds->inside[trial][slot][round] =
					(sums[trial][slot] - before[trial][slot]) / CALLS;
		}
		memcpy(before, sums, sizeof(before));
	}
}

static void derive_times(struct arena *arena, struct rounds *rounds, struct hook_costs *costs)
{
	const double ns_per_tick = ldexp((double)arena->settings.ns_per_tick, -HOOK_NS_SHIFT);
	const int slots[] = { SLOT_WALL, SLOT_CPU, ARENA_SLOT_TSC };
	double call = fmax(median_of(rounds->whole[HANDLER_EXIT], ROUNDS) -
				   median_of(rounds->whole[TRIAL_UNHOOKED], ROUNDS),
			   0);
	double inside = fmin(median_of(rounds->inside[HANDLER_EXIT][SLOT_WALL], ROUNDS), call);

	for (size_t i = 0; i < ARRAY_SIZE(slots); i++) {
		double factor = slots[i] == ARENA_SLOT_TSC ? 1 : ns_per_tick;

		arena->call_cost[slots[i]] = call * factor;
		arena->call_noise[slots[i]] =
			quartile_deviation(rounds->whole[HANDLER_EXIT], ROUNDS) * factor;
		arena->inside_cost[slots[i]] = inside * factor;
	}
	costs->inside_ns = (uint32_t)lround(inside * ns_per_tick / 2);
	costs->outside_ns = (uint32_t)lround(fmax(call * ns_per_tick / 2 - costs->inside_ns, 0));
	costs->idle_ns =
		(uint32_t)lround(fmax(median_of(rounds->whole[TRIAL_IDLE], ROUNDS) -
					      median_of(rounds->whole[TRIAL_UNHOOKED], ROUNDS),
				      0) *
				 ns_per_tick / 2);
	costs->any_ns = (uint32_t)lround(median_of(rounds->inside[HANDLER_ANY][SLOT_WALL], ROUNDS) *
					 ns_per_tick / 2);
	if (!trial_is_needed(arena, TRIAL_KEY))
		return;
	double keyed = median_of(rounds->whole[TRIAL_KEY], ROUNDS);

	arena->settings.key_ns = (uint32_t)lround(
		fmax(keyed - median_of(rounds->whole[HANDLER_EXIT], ROUNDS), 0) * ns_per_tick);
	arena->settings.value_ns = (uint32_t)lround(
		fmax(median_of(rounds->whole[TRIAL_CONDITIONS], ROUNDS) - keyed, 0) * ns_per_tick /
		(1 + MAX_CONDITIONS));
	log_debug("values in registers add %u ns for a key, and %u ns for each other",
		  arena->settings.key_ns, arena->settings.value_ns);
}

/* What the hook does between its own readings is never counted, and so is no cost. */
static void derive_counts(struct arena *arena, struct rounds *rounds, struct hook_costs *costs)
{
	for (uint32_t i = 0; i < arena->settings.counter_count; i++) {
		uint32_t slot = HOOK_SLOT_COUNTERS + i;
		double own = arena->settings.counts_instructions >> i & 1 ? STUB_INSTRUCTIONS : 0;

		for (int handler = 0; handler < HANDLERS; handler++)
			costs->counts[handler][i] = (uint32_t)lround(
				fmax(median_of(rounds->inside[handler][slot], ROUNDS) - own, 0));
		arena->inside_cost[slot] = costs->counts[HANDLER_EXIT][i];
		arena->call_cost[slot] = arena->inside_cost[slot] + costs->counts[HANDLER_ENTRY][i];
		arena->call_noise[slot] =
			2 * quartile_deviation(rounds->inside[HANDLER_EXIT][slot], ROUNDS);
	}
}

int arena_calibrate(struct arena *arena)
{
	struct hook_settings in_ticks = arena->settings;
	struct hook_costs costs = { 0 };
	struct hook_files files = { .shared_fd = -1, .clocks_fd = -1 };
	struct reading first = read_clocks(CLOCK_MONOTONIC);
	struct rounds rounds = { 0 };

	/* The rate is not known yet, so the hook counts ticks. */
	in_ticks.ns_per_tick = 1ULL << HOOK_NS_SHIFT;
	in_ticks.slowest_count = in_ticks.tells_calls = in_ticks.is_raw = 0;
	hook_code(&files);
	uint8_t *hook = hook_map(&files, &in_ticks);
	int error = hook ? counters_map_own(arena, hook) : -errno;

	if (hook && !error)
		run_trials(arena, hook, &rounds);
	if (hook)
		munmap(hook, HOOK_BYTES);
	if (error)
		return log_error(-error,
				 "cannot map the hook to calibrate it: %s; use --engine uprobe",
				 strerror(-error));
	arena->settings.ns_per_tick = measure_rate(first);
	if (!arena->settings.ns_per_tick)
		return log_error(EIO, "the cycle counter does not advance; use --engine uprobe");
	derive_times(arena, &rounds, &costs);
	derive_counts(arena, &rounds, &costs);
	if (!arena->settings.is_raw)
		arena->settings.costs = costs;
	log_debug("calibrated the hook: %.1f ns a call, %.1f ns of that inside it",
		  arena->call_cost[SLOT_WALL], arena->inside_cost[SLOT_WALL]);
	return 0;
}
