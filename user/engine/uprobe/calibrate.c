/*
 * Measures what the probes add to each event, with the programs that will measure the target: pmbpf
 * probes functions of its own, whose true cost is a few instructions.
 */
#include "engine/uprobe/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <link.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/perf_refusal.h"
#include "engine/uprobe/specimens.h"

#define ROUNDS 15
#define CALLS 32
#define WARM_UP_CALLS 2
/* An emulated loop would otherwise be lost in the caller's own probes. */
#define UNPROBED_CALLS 1024
/* Caches and predictors serve a tight loop better than they will the target. */
#define MIN_RELATIVE_NOISE 0.1

enum {
	CALLER = FIRST_OWN_FUNCTION,
	CALLEE,
};

enum trial {
	TRIAL_ONE_CALL, /* the caller's fixed cost, to take from the others */
	TRIAL_UNPROBED,
	TRIAL_EMULATED_HIT,
	TRIAL_STEPPED_HIT,
	TRIAL_IDLE_URETPROBE, /* the same probes as the next, with nothing to record */
	TRIAL_EMULATED_URETPROBE,
	TRIAL_STEPPED_URETPROBE,
	TRIAL_EMULATED_RET,
	TRIAL_STEPPED_RET,
	TRIAL_ONE_HIT,
	TRIAL_REGION, /* last, as it is left out without regions */
	TRIAL_COUNT,
};

/* Those with a uretprobe come first. */
static const struct {
	specimen *place;
	uint16_t roles;
} probes[] = {
	{ specimen_emulated_uretprobe, ROLE_ENTRY | ROLE_URETPROBE },
	{ specimen_stepped_uretprobe, ROLE_ENTRY | ROLE_URETPROBE },
	{ (specimen *)specimen_caller, ROLE_ENTRY | ROLE_URETPROBE },
	{ specimen_emulated_hit, 0 },
	{ specimen_stepped_hit, 0 },
	{ specimen_emulated_ret, ROLE_ENTRY },
	{ specimen_stepped_ret, ROLE_ENTRY },
	{ specimen_emulated_ret_end, ROLE_RETURN },
	{ specimen_stepped_ret_end, ROLE_RETURN },
	{ specimen_region, ROLE_REGION_BEGIN },
	{ specimen_region_marker, ROLE_REGION_END },
};
#define PROBES_WITH_URETPROBE 3

static const struct {
	specimen *callee;
	unsigned calls;
	uint16_t toggled_roles; /* at the callee's first instruction, for this trial only */
} trials[TRIAL_COUNT] = {
	[TRIAL_ONE_CALL] = { specimen_unprobed, 1, 0 },
	[TRIAL_UNPROBED] = { specimen_unprobed, UNPROBED_CALLS + 1, 0 },
	[TRIAL_EMULATED_HIT] = { specimen_emulated_hit, CALLS, 0 },
	[TRIAL_STEPPED_HIT] = { specimen_stepped_hit, CALLS, 0 },
	[TRIAL_IDLE_URETPROBE] = { specimen_emulated_uretprobe, CALLS, ROLE_ENTRY },
	[TRIAL_EMULATED_URETPROBE] = { specimen_emulated_uretprobe, CALLS, 0 },
	[TRIAL_STEPPED_URETPROBE] = { specimen_stepped_uretprobe, CALLS, 0 },
	[TRIAL_EMULATED_RET] = { specimen_emulated_ret, CALLS, 0 },
	[TRIAL_STEPPED_RET] = { specimen_stepped_ret, CALLS, 0 },
	[TRIAL_ONE_HIT] = { specimen_emulated_hit, CALLS, ROLE_ENTRY | ROLE_RETURN },
	[TRIAL_REGION] = { specimen_region, CALLS, 0 },
};

/* The sums of one round of a trial, as the caller and the callee saw them. */
struct readings {
	double outside[TRIAL_COUNT][MAX_SLOTS][ROUNDS];
	double inside[TRIAL_COUNT][MAX_SLOTS][ROUNDS];
};

/* The program itself comes first. Turns the address that `context` points to into a file offset. */
static int to_file_offset(struct dl_phdr_info *info, size_t size, void *context)
{
	uint64_t *address = context, vaddr = *address - info->dlpi_addr;

	(void)size;
	for (int i = 0; i < info->dlpi_phnum; i++) {
		const ElfW(Phdr) *segment = &info->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && vaddr - segment->p_vaddr < segment->p_filesz)
			*address = vaddr - segment->p_vaddr + segment->p_offset;
	}
	return 1;
}

static int attach_own_probes(struct collector *collector)
{
	uint64_t file_offsets[ARRAY_SIZE(probes)], cookies[ARRAY_SIZE(probes)];
	bool refused[ARRAY_SIZE(probes)] = { 0 };
	int error = 0;

	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		file_offsets[i] = (uintptr_t)probes[i].place;
		dl_iterate_phdr(to_file_offset, &file_offsets[i]);
		cookies[i] = collector->site_count | (uint64_t)collector->generation
							     << COOKIE_GENERATION_SHIFT;
		collector->sites[collector->site_count++] = (struct site){
			.roles = probes[i].roles,
			.function =
				probes[i].place == (specimen *)specimen_caller ? CALLER : CALLEE,
		};
	}
	for (int at_return = 0; !error && at_return <= 1; at_return++) {
		struct multi_link link = probes_link(collector, at_return, getpid());
		/* A session sees the entry too. */
		size_t first = !at_return && collector->options.features.uprobe_session
				       ? PROBES_WITH_URETPROBE
				       : 0;

		link.path = "/proc/self/exe";
		link.file_offsets = file_offsets + first;
		link.cookies = cookies + first;
		link.count = at_return ? PROBES_WITH_URETPROBE : ARRAY_SIZE(probes) - first;
		error = links_attach(&collector->own_links, &link, refused);
	}
	return error;
}

/* Adds the function's sums so far, times `sign`, to one round's readings. */
static void read_sums(const struct collector *collector, uint32_t function, int sign,
		      double (*readings)[ROUNDS], int round)
{
	bool per_thread = collector->options.per_thread;

	for (uint32_t shard = 0; shard < (per_thread ? 1 : shard_count(collector)); shard++) {
		struct totals_key key = totals_key_now(collector, function,
						       per_thread ? (uint32_t)gettid() : shard);
		struct totals totals;

		if (bpf_map_lookup_elem(bpf_map__fd(collector->bpf->maps.totals), &key, &totals))
			continue;
		for (size_t slot = 0; slot < collector->counters.slot_count; slot++)
			readings[slot][round] +=
				sign * (double)(totals.events[slot].sum[OUTERMOST] +
						totals.events[slot].sum[NESTED]);
	}
}

static void toggle_roles(struct site *sites, enum trial trial)
{
	for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
		if (probes[i].place == trials[trial].callee)
			sites[i].roles ^= trials[trial].toggled_roles;
	}
}

static void run_trials(struct collector *collector, struct site *sites, struct readings *readings)
{
	int count = collector->options.regions ? TRIAL_COUNT : TRIAL_REGION;

	/* The trials take turns, so that a change in the machine's speed touches all alike. */
	for (int round = 0; round < ROUNDS; round++) {
		for (int trial = 0; trial < count; trial++) {
			toggle_roles(sites, trial);
			specimen_caller(trials[trial].callee, WARM_UP_CALLS);
			for (int sign = -1; sign <= 1; sign += 2) {
				read_sums(collector, CALLER, sign, readings->outside[trial], round);
				read_sums(collector, CALLEE, sign, readings->inside[trial], round);
				if (sign < 0)
					specimen_caller(trials[trial].callee, trials[trial].calls);
			}
			toggle_roles(sites, trial);
		}
	}
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

static double median(double *rounds)
{
	qsort(rounds, ROUNDS, sizeof(*rounds), compare_doubles);
	return rounds[ROUNDS / 2];
}

/* Half the distance between the quartiles, of rounds that median() has sorted. */
static double spread(const double *rounds)
{
	return (rounds[ROUNDS - 1 - ROUNDS / 4] - rounds[ROUNDS / 4]) / 2;
}

static void derive_costs(struct readings *readings, const struct event *event,
			 struct probe_costs *costs, struct calibration *calibration)
{
	/* Time spent preempted is not the probes'. */
	int slot = event->slot, source = slot == SLOT_WALL ? SLOT_CPU : slot;
	double added[TRIAL_COUNT];
	double one_call = median(readings->outside[TRIAL_ONE_CALL][source]);
	double loop =
		(median(readings->outside[TRIAL_UNPROBED][source]) - one_call) / UNPROBED_CALLS;

	for (int trial = TRIAL_EMULATED_HIT; trial < TRIAL_COUNT; trial++)
		added[trial] =
			(median(readings->outside[trial][source]) - one_call + loop) / CALLS - loop;
	if (event_counts_in_user_mode(event, PERF_COUNT_HW_INSTRUCTIONS) ||
	    event_counts_in_user_mode(event, PERF_COUNT_HW_CPU_CYCLES))
		costs->instruction[slot] =
			llround(loop / (SPECIMEN_INSTRUCTIONS + SPECIMEN_LOOP_INSTRUCTIONS));
	costs->inside_one_hit[slot] =
		llround(median(readings->inside[TRIAL_ONE_HIT][source]) / CALLS) -
		costs->instruction[slot];
	costs->hit[PROBE_EMULATED][slot] = llround(added[TRIAL_EMULATED_HIT]);
	costs->hit[PROBE_STEPPED][slot] = llround(added[TRIAL_STEPPED_HIT]);
	costs->hit[PROBE_URETPROBE][slot] =
		llround(added[TRIAL_IDLE_URETPROBE] - added[TRIAL_EMULATED_HIT]);
	for (int kind = 0; kind < PROBE_KINDS; kind++)
		calibration->hit[kind][slot] = (double)costs->hit[kind][slot];

	/* Older kernels step arm64's no-op, which this covers. Neither marker is the region's own.
	 */
	costs->inside_region[slot] =
		llround(median(readings->inside[TRIAL_REGION][source]) / CALLS);
	costs->recording_region[slot] =
		llround(added[TRIAL_REGION]) - 2 * costs->hit[PROBE_EMULATED][slot];
	calibration->region[slot] = added[TRIAL_REGION];
	calibration->region_noise[slot] = spread(readings->outside[TRIAL_REGION][source]) / CALLS;

	for (int entry = 0; entry < ENTRY_KINDS; entry++) {
		for (int exit = 0; exit < PROBE_KINDS; exit++) {
			/* Whether an exit is stepped changes only what comes after its reading. */
			bool returns = exit != PROBE_URETPROBE;
			int trial =
				(returns ? TRIAL_EMULATED_RET : TRIAL_EMULATED_URETPROBE) + entry;

			costs->inside[entry][exit][slot] =
				llround(median(readings->inside[trial][source]) / CALLS) -
				SPECIMEN_INSTRUCTIONS * costs->instruction[slot];
			costs->recording[entry][exit][slot] =
				llround(added[trial]) - costs->hit[entry][slot] -
				costs->hit[returns ? RETURN_KIND : exit][slot];
			calibration->call[entry][exit][slot] = added[trial];
			calibration->noise[entry][exit][slot] =
				spread(readings->outside[trial][source]) / CALLS;
			if (added[trial] >= 1 && calibration->noise[entry][exit][slot] > 0)
				calibration->relative_noise[slot] = fmax(
					fmax(calibration->relative_noise[slot], MIN_RELATIVE_NOISE),
					calibration->noise[entry][exit][slot] / added[trial]);
		}
	}
}

static int derive_all(struct collector *collector, struct readings *readings)
{
	const struct event_list *list = collector->options.events;
	struct probe_costs costs = { 0 };

	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->events[i];

		/* A probe makes no faults, switches or idle time of its own. */
		if (event->reason || event->slot == SLOT_OFF_CPU ||
		    (event->kind && event->kind->source == EVENT_TASK))
			continue;
		derive_costs(readings, event, &costs, &collector->calibration);
		if (!event->attribute.exclude_kernel && costs.hit[PROBE_EMULATED][SLOT_WALL] > 0)
			costs.held_per_1024_ns[event->slot] =
				1024 * costs.hit[PROBE_EMULATED][event->slot] /
				costs.hit[PROBE_EMULATED][SLOT_WALL];
	}
	if (collector->options.raw)
		return 0;
	if (costs.inside[PROBE_EMULATED][PROBE_URETPROBE][SLOT_WALL] <= 0 &&
	    !median(readings->outside[TRIAL_STEPPED_RET][SLOT_WALL]))
		return log_error(EIO, "probes on pmbpf's own file did not fire, so their cost is "
				      "unknown; run it from another file system, or use --raw");
	collector->control->costs = costs;
	return 0;
}

int calibrate(struct collector *collector)
{
	int processes_fd = bpf_map__fd(collector->bpf->maps.processes), pid = getpid();
	struct site *sites = &collector->sites[collector->site_count];
	struct process process = { .image = ++collector->control->last_id };
	int error = attach_own_probes(collector);
	const char *refusal = collector->options.features.uprobe_multi
				      ? NULL
				      : perf_refusal(error, PERF_NEED_UPROBE);

	if (refusal)
		return log_error(-error, "cannot set probes: %s", refusal);
	if (!error)
		error = bpf_map_update_elem(processes_fd, &pid, &process, BPF_ANY);
	if (error)
		return log_error(-error, "cannot set probes: %s; `pmbpf doctor` checks the machine",
				 strerror(-error));

	struct readings *readings = alloc_zeroed(1, sizeof(*readings));
	collector_start(collector);
	run_trials(collector, sites, readings);
	collector->control->generation = 0;
	bpf_map_delete_elem(processes_fd, &pid);
	error = derive_all(collector, readings);
	log_debug("calibrated the probes");
	free(readings);
	return error;
}
