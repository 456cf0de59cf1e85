/* Measures the rate of the hook's clock, and what the hook adds to a call, in pmbpf's own process.
 */
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/log.h"
#include "core/system.h"
#include "engine/patch/arena_stubs.h"

#define ROUNDS 15
#define CALLS 256
#define READING_ATTEMPTS 8
/* A reading is good to some 20 ns, so this gives the rate to a hundred-thousandth. */
#define RATE_INTERVAL_NS (2 * NS_PER_MS)

enum trial {
	TRIAL_UNHOOKED,
	TRIAL_QUICK,
	TRIAL_ANY,
	TRIALS,
};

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

void arena_align_clock(struct arena *arena)
{
	struct reading now = read_clocks(CLOCK_MONOTONIC);

	arena->shared->control.monotonic_offset_ns =
		(int64_t)(now.ns - hook_ns_of(&arena->settings, now.ticks));
}

static void add_inside(void *sums, uint32_t shard, const union any_record *record)
{
	(void)shard;
	((double *)sums)[record->header.function] += (double)record->totals.on_cpu.sum;
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

/* For each round, in ticks: what a call takes, and what the hook finds it to take. */
struct rounds {
	double whole[TRIALS][ROUNDS], inside[TRIALS][ROUNDS];
};

static void run_trial(uint8_t *hook, enum trial trial)
{
	struct hook_site sites[] = { { .site = { .roles = ROLE_ENTRY, .function = trial } },
				     { .site.roles = ROLE_RETURN } };
	const struct hook_site unusual = { 0 };
	hooked_stub *stub = trial == TRIAL_UNHOOKED ? stub_unhooked : stub_hooked;

	for (int i = 0; i < 2; i++)
		sites[i].handler =
			(uintptr_t)hook + arena_handler(trial == TRIAL_ANY ? &unusual : &sites[i]);
	for (int i = 0; i < CALLS; i++)
		stub(sites, NULL, NULL);
}

/* The trials take turns, so that a change in the machine's speed touches all alike. */
static void run_trials(uint8_t *hook, struct rounds *rounds)
{
	struct hook_shared *shared = (struct hook_shared *)(hook + HOOK_SHARED_OFFSET);
	double before[TRIALS] = { 0 };

	shared->control.sequence = shared->control.is_on = 1;
	for (int round = 0; round < ROUNDS; round++) {
		double sums[TRIALS] = { 0 };

		for (int trial = 0; trial < TRIALS; trial++) {
			uint64_t start = hook_ticks();

			run_trial(hook, trial);
			rounds->whole[trial][round] = (double)(hook_ticks() - start) / CALLS;
		}
		records_visit(shared, TRIALS, NULL, RECORD_TOTALS, add_inside, sums);
		for (int trial = 0; trial < TRIALS; trial++) {
			rounds->inside[trial][round] = (sums[trial] - before[trial]) / CALLS;
			before[trial] = sums[trial];
		}
	}
	for (int trial = 0; trial < TRIALS; trial++) {
		qsort(rounds->whole[trial], ROUNDS, sizeof(double), compare_doubles);
		qsort(rounds->inside[trial], ROUNDS, sizeof(double), compare_doubles);
	}
}

static void derive_costs(struct arena *arena, const struct rounds *rounds)
{
	const double ns_per_tick = ldexp((double)arena->settings.ns_per_tick, -HOOK_NS_SHIFT);
	const double *quick = rounds->whole[TRIAL_QUICK];
	const int middle = ROUNDS / 2;

	arena->call_ns =
		fmax(quick[middle] - rounds->whole[TRIAL_UNHOOKED][middle], 0) * ns_per_tick;
	arena->call_noise_ns =
		(quick[ROUNDS - 1 - ROUNDS / 4] - quick[ROUNDS / 4]) / 2 * ns_per_tick;
	arena->inside_ns = fmin(rounds->inside[TRIAL_QUICK][middle] * ns_per_tick, arena->call_ns);
	uint32_t inside_ns = (uint32_t)lround(arena->inside_ns / 2);

	if (!arena->settings.is_raw)
		arena->settings.costs = (struct hook_costs){
			.inside_ns = inside_ns,
			.outside_ns = (uint32_t)lround(fmax(arena->call_ns / 2 - inside_ns, 0)),
			.any_ns = (uint32_t)lround(rounds->inside[TRIAL_ANY][middle] * ns_per_tick /
						   2),
		};
}

int arena_calibrate(struct arena *arena)
{
	/* The rate is not known yet, so the hook counts ticks. */
	const struct hook_settings in_ticks = { .ns_per_tick = 1ULL << HOOK_NS_SHIFT,
						.records_paths = arena->settings.records_paths };
	struct hook_files files = { .shared_fd = -1, .clocks_fd = -1 };
	struct reading first = read_clocks(CLOCK_MONOTONIC);
	struct rounds rounds;

	hook_code(&files);
	uint8_t *hook = hook_map(&files, &in_ticks);

	if (!hook)
		return log_error(errno,
				 "cannot map the hook to calibrate it: %s; use --engine uprobe",
				 strerror(errno));
	run_trials(hook, &rounds);
	munmap(hook, HOOK_BYTES);
	arena->settings.ns_per_tick = measure_rate(first);
	if (!arena->settings.ns_per_tick)
		return log_error(EIO, "the cycle counter does not advance; use --engine uprobe");
	derive_costs(arena, &rounds);
	log_debug("calibrated the hook: %.1f ns a call, %.1f ns of that inside it", arena->call_ns,
		  arena->inside_ns);
	return 0;
}
