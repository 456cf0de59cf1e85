/*
 * Measures what the probes add to each event, with the programs that will measure the target: pmbpf
 * probes functions of its own, whose true cost is a few instructions.
 */
#include "engine/uprobe/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/stats.h"
#include "engine/uprobe/stubs.h"

#define ROUNDS 15
#define CALLS 32
#define WARM_UP_CALLS 2
/* An emulated loop would otherwise be lost in the caller's own probes. */
#define UNPROBED_CALLS 1024
/* A few rounds in a row vary less than the machine's speed does during a run. */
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
	/* These are left out where nothing needs them. */
	TRIAL_REGION,
	TRIAL_UNCOUNTED,
	TRIAL_SPAN,
	TRIAL_NO_OP_HIT,
	TRIAL_COUNT,
};

/* They have the first sites. The last few are only for spans. */
#define SPAN_PROBES 3

static const struct {
	calibration_stub *place;
	uint32_t roles;
} probes[] = {
	{ stub_emulated_uretprobe, ROLE_ENTRY | ROLE_URETPROBE },
	{ stub_stepped_uretprobe, ROLE_ENTRY | ROLE_URETPROBE },
	{ (calibration_stub *)stub_caller, ROLE_ENTRY | ROLE_URETPROBE },
	{ stub_emulated_hit, 0 },
	{ stub_stepped_hit, 0 },
	{ stub_emulated_ret, ROLE_ENTRY },
	{ stub_stepped_ret, ROLE_ENTRY },
	{ stub_emulated_ret_end, ROLE_RETURN },
	{ stub_stepped_ret_end, ROLE_RETURN },
	{ stub_region, ROLE_REGION_BEGIN },
	{ stub_region_marker, ROLE_REGION_END },
	{ stub_no_op_hit, 0 },
	{ stub_span, ROLE_SPAN_USDT },
	{ stub_span_end, ROLE_SPAN_USDT },
};

static const struct {
	calibration_stub *callee;
	unsigned calls;
	uint32_t toggled_roles; /* at the callee's first instruction, for this trial only */
} trials[TRIAL_COUNT] = {
	[TRIAL_ONE_CALL] = { stub_unprobed, 1, 0 },
	[TRIAL_UNPROBED] = { stub_unprobed, UNPROBED_CALLS + 1, 0 },
	[TRIAL_EMULATED_HIT] = { stub_emulated_hit, CALLS, 0 },
	[TRIAL_STEPPED_HIT] = { stub_stepped_hit, CALLS, 0 },
	[TRIAL_IDLE_URETPROBE] = { stub_emulated_uretprobe, CALLS, ROLE_ENTRY },
	[TRIAL_EMULATED_URETPROBE] = { stub_emulated_uretprobe, CALLS, 0 },
	[TRIAL_STEPPED_URETPROBE] = { stub_stepped_uretprobe, CALLS, 0 },
	[TRIAL_EMULATED_RET] = { stub_emulated_ret, CALLS, 0 },
	[TRIAL_STEPPED_RET] = { stub_stepped_ret, CALLS, 0 },
	[TRIAL_ONE_HIT] = { stub_emulated_hit, CALLS, ROLE_ENTRY | ROLE_RETURN },
	[TRIAL_REGION] = { stub_region, CALLS, 0 },
	[TRIAL_UNCOUNTED] = { stub_emulated_ret, CALLS, ROLES_THAT_ENTER },
	[TRIAL_SPAN] = { stub_span, CALLS, 0 },
	[TRIAL_NO_OP_HIT] = { stub_no_op_hit, CALLS, 0 },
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

static void add_own_point(struct uprobes *uprobes, size_t site, bool is_end)
{
	uprobes->points[uprobes->point_count++] = (struct point){
		.function = CALLEE, .role = ROLE_SPAN_USDT, .is_end = is_end, .is_last = true
	};
	uprobes->site_values[site].points = (uint16_t)uprobes->point_count;
}

static int attach_own_probes(struct uprobes *uprobes, int file_fd)
{
	uint64_t generation = (uint64_t)uprobes->generation << COOKIE_GENERATION_SHIFT;
	struct link_request sites = probes_request(uprobes, false);
	struct link_request returns = probes_request(uprobes, true);
	const int pid = getpid();

	for (size_t i = 0; i < ARRAY_SIZE(probes) - (uprobes->has_spans ? 0 : SPAN_PROBES); i++) {
		uint64_t file_offset = (uintptr_t)probes[i].place;
		bool has_uretprobe = probes[i].roles & ROLE_URETPROBE;

		dl_iterate_phdr(to_file_offset, &file_offset);
		if (has_uretprobe)
			link_request_add(&returns, file_offset, i | generation);
		/* A session sees the entry too. */
		if (!has_uretprobe || !uprobes->features.uprobe_session)
			link_request_add(&sites, file_offset, i | generation);
		if (probes[i].roles & ROLE_SPAN_USDT)
			add_own_point(uprobes, i, probes[i].place == stub_span_end);
		uprobes->sites[uprobes->site_count++] = (struct site){
			.roles = probes[i].roles,
			.function = probes[i].place == (calibration_stub *)stub_caller ? CALLER
										       : CALLEE,
		};
	}
	sites.filter = returns.filter = (struct filter){ &pid, 1 };
	sites.file_fd = returns.file_fd = file_fd;
	sites.file_name = returns.file_name = "pmbpf's own file";
	int error = links_attach(&uprobes->own_links, &sites);

	/* With no places, the second call only frees. */
	returns.count = error ? 0 : returns.count;
	return links_attach(&uprobes->own_links, &returns) ?: error;
}

/* Adds the function's sums so far, times `sign`, to one round's readings. */
static void read_sums(const struct uprobes *uprobes, uint32_t function, int sign,
		      double (*readings)[ROUNDS], int round)
{
	bool per_thread = uprobes->options.threads;

	for (uint32_t shard = 0; shard < (per_thread ? 1 : shard_count(uprobes)); shard++) {
		struct totals_key key =
			totals_key_now(uprobes, function, per_thread ? (uint32_t)gettid() : shard);
		struct totals totals;

		if (bpf_map_lookup_elem(bpf_map__fd(uprobes->bpf->maps.totals), &key, &totals))
			continue;
		for (size_t slot = 0; slot < uprobes->counters.slot_count; slot++)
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

static bool is_needed(const struct uprobes *uprobes, enum trial trial)
{
	if (trial == TRIAL_REGION)
		return uprobes->has_regions;
	return trial < TRIAL_REGION || uprobes->has_spans ||
	       (trial == TRIAL_UNCOUNTED && uprobes->options.has_values);
}

static void run_trials(struct uprobes *uprobes, struct site *sites, struct readings *readings)
{
	/* The trials take turns, so that a change in the machine's speed touches all alike. */
	for (int round = 0; round < ROUNDS; round++) {
		for (int trial = 0; trial < TRIAL_COUNT; trial++) {
			if (!is_needed(uprobes, trial))
				continue;
			toggle_roles(sites, trial);
			stub_caller(trials[trial].callee, WARM_UP_CALLS);
			for (int sign = -1; sign <= 1; sign += 2) {
				read_sums(uprobes, CALLER, sign, readings->outside[trial], round);
				read_sums(uprobes, CALLEE, sign, readings->inside[trial], round);
				if (sign < 0)
					stub_caller(trials[trial].callee, trials[trial].calls);
			}
			toggle_roles(sites, trial);
		}
	}
}

/* Cold probes take longer and miss more, but execute the same instructions. */
static bool depends_on_caches(const struct event *event)
{
	return !event_is_counter(event) || event->attribute.type != PERF_TYPE_HARDWARE ||
	       (event->attribute.config != PERF_COUNT_HW_INSTRUCTIONS &&
		event->attribute.config != PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
}

/* Time spent preempted is not the probes'. */
static int source_of(int slot)
{
	return slot == SLOT_WALL ? SLOT_CPU : slot;
}

/* For each kind of entry and of exit. `added` is what each trial adds to a call. */
static void derive_call_costs(struct readings *readings, const struct event *event,
			      const double *added, struct probe_costs *costs,
			      struct calibration *calibration)
{
	int slot = event->slot, source = source_of(slot);

	for (int entry = 0; entry < ENTRY_KINDS; entry++) {
		for (int exit = 0; exit < PROBE_KINDS; exit++) {
			/* Whether an exit is stepped changes only what comes after its reading. */
			bool returns = exit != PROBE_URETPROBE;
			int trial =
				(returns ? TRIAL_EMULATED_RET : TRIAL_EMULATED_URETPROBE) + entry;

			costs->inside[entry][exit][slot] =
				llround(median_of(readings->inside[trial][source], ROUNDS) /
					CALLS) -
				STUB_INSTRUCTIONS * costs->instruction[slot];
			costs->recording[entry][exit][slot] =
				llround(added[trial]) - costs->hit[entry][slot] -
				costs->hit[returns ? RETURN_KIND : exit][slot];
			calibration->call[entry][exit][slot] = added[trial];
			if (depends_on_caches(event))
				calibration->subtraction.most_inside[slot] =
					fmax(calibration->subtraction.most_inside[slot],
					     (double)costs->inside[entry][exit][slot]);
			calibration->noise[entry][exit][slot] =
				quartile_deviation(readings->outside[trial][source], ROUNDS) /
				CALLS;
			if (added[trial] >= 1 && calibration->noise[entry][exit][slot] > 0)
				calibration->subtraction.relative[slot] =
					fmax(fmax(calibration->subtraction.relative[slot],
						  MIN_RELATIVE_NOISE),
					     calibration->noise[entry][exit][slot] / added[trial]);
		}
	}
}

static void derive_costs(struct readings *readings, const struct event *event,
			 struct probe_costs *costs, struct calibration *calibration)
{
	int slot = event->slot, source = source_of(slot);
	double added[TRIAL_COUNT];
	double one_call = median_of(readings->outside[TRIAL_ONE_CALL][source], ROUNDS);
	double loop = (median_of(readings->outside[TRIAL_UNPROBED][source], ROUNDS) - one_call) /
		      UNPROBED_CALLS;

	for (int trial = TRIAL_EMULATED_HIT; trial < TRIAL_COUNT; trial++)
		added[trial] = (median_of(readings->outside[trial][source], ROUNDS) - one_call +
				loop) / CALLS -
			       loop;
	if (event_counts_in_user_mode(event, PERF_COUNT_HW_INSTRUCTIONS) ||
	    event_counts_in_user_mode(event, PERF_COUNT_HW_CPU_CYCLES))
		costs->instruction[slot] =
			llround(loop / (STUB_INSTRUCTIONS + STUB_LOOP_INSTRUCTIONS));
	costs->inside_one_hit[slot] =
		llround(median_of(readings->inside[TRIAL_ONE_HIT][source], ROUNDS) / CALLS) -
		costs->instruction[slot];
	costs->hit[PROBE_EMULATED][slot] = llround(added[TRIAL_EMULATED_HIT]);
	costs->hit[PROBE_STEPPED][slot] = llround(added[TRIAL_STEPPED_HIT]);
	costs->hit[PROBE_URETPROBE][slot] =
		llround(added[TRIAL_IDLE_URETPROBE] - added[TRIAL_EMULATED_HIT]);
	for (int kind = 0; kind < PROBE_KINDS; kind++)
		calibration->hit[kind][slot] = (double)costs->hit[kind][slot];

	/* Older kernels step arm64's no-op, which this covers. No marker is the region's own. */
	costs->inside_region[slot] =
		llround(median_of(readings->inside[TRIAL_REGION][source], ROUNDS) / CALLS);
	costs->recording_region[slot] =
		llround(added[TRIAL_REGION]) - 2 * costs->hit[PROBE_EMULATED][slot];
	calibration->region[slot] = added[TRIAL_REGION];
	calibration->region_noise[slot] =
		quartile_deviation(readings->outside[TRIAL_REGION][source], ROUNDS) / CALLS;

	costs->recording_uncounted[slot] = llround(added[TRIAL_UNCOUNTED]) -
					   costs->hit[PROBE_EMULATED][slot] -
					   costs->hit[RETURN_KIND][slot];
	calibration->recording_uncounted[slot] = (double)costs->recording_uncounted[slot];
	costs->inside_span[slot] =
		llround((median_of(readings->inside[TRIAL_SPAN][source], ROUNDS) -
			 median_of(readings->inside[TRIAL_EMULATED_RET][source], ROUNDS)) /
			CALLS);
	costs->recording_span[slot] = llround(added[TRIAL_SPAN] - added[TRIAL_EMULATED_RET]);
	calibration->span[slot] = added[TRIAL_SPAN];
	calibration->span_noise[slot] =
		quartile_deviation(readings->outside[TRIAL_SPAN][source], ROUNDS) / CALLS;
	if (slot == SLOT_CPU)
		calibration->no_op_kind =
			2 * added[TRIAL_NO_OP_HIT] >
					added[TRIAL_EMULATED_HIT] + added[TRIAL_STEPPED_HIT]
				? PROBE_STEPPED
				: PROBE_EMULATED;

	derive_call_costs(readings, event, added, costs, calibration);
}

static int derive_all(struct uprobes *uprobes, struct readings *readings)
{
	const struct event_list *list = uprobes->options.events;
	struct probe_costs costs = { 0 };

	for (size_t i = 0; i < list->count; i++) {
		const struct event *event = &list->events[i];

		/* A probe makes no faults, switches or idle time of its own. */
		if (event->reason || event->slot == SLOT_OFF_CPU ||
		    (event->kind && event->kind->source == EVENT_TASK))
			continue;
		derive_costs(readings, event, &costs, &uprobes->calibration);
		if (!event->attribute.exclude_kernel && costs.hit[PROBE_EMULATED][SLOT_WALL] > 0)
			costs.held_per_1024_ns[event->slot] =
				1024 * costs.hit[PROBE_EMULATED][event->slot] /
				costs.hit[PROBE_EMULATED][SLOT_WALL];
	}
	uprobes->meter.trap_ns = fmax(uprobes->calibration.hit[PROBE_STEPPED][SLOT_CPU], 0);
	uprobes->control->trap_ns =
		(uint64_t)fmax(uprobes->calibration.hit[PROBE_EMULATED][SLOT_CPU], 0);
	uprobes->control->step_ns =
		(uint64_t)fmax(uprobes->meter.trap_ns - (double)uprobes->control->trap_ns, 0);
	if (uprobes->options.raw)
		return 0;
	if (costs.inside[PROBE_EMULATED][PROBE_URETPROBE][SLOT_WALL] <= 0 &&
	    !median_of(readings->outside[TRIAL_STEPPED_RET][SLOT_WALL], ROUNDS))
		return log_error(EIO, "probes on pmbpf's own file did not fire, so their cost is "
				      "unknown; run it from another file system, or use --raw");
	uprobes->control->costs = costs;
	return 0;
}

/* An interrupt may run a notifier too, but hardly after two traps in a row. */
static void find_notifier(struct control *control)
{
	for (int attempt = 0; attempt < ROUNDS && !control->uprobe_notifier; attempt++) {
		uint64_t before = control->last_notifier;

		stub_emulated_hit();
		control->uprobe_notifier = control->last_notifier == before ? before : 0;
	}
}

int calibrate(struct uprobes *uprobes)
{
	struct members *members = uprobes->tracker->members;
	int pid = getpid(), file_fd = open("/proc/self/exe", O_PATH | O_CLOEXEC);
	int error = attach_own_probes(uprobes, file_fd);

	close(file_fd);
	if (!error)
		error = members_add(members, pid, false);
	if (error)
		return error;
	struct readings *readings = alloc_zeroed(1, sizeof(*readings));

	members_permit(members, pid, members_code_change(members, pid));
	calls_outdate(uprobes, NO_FUNCTION);
	uprobes->control->generation = uprobes->generation;
	find_notifier(uprobes->control);
	run_trials(uprobes, uprobes->sites, readings);
	uprobes->control->generation = 0;
	memset(uprobes->control->groups, 0, sizeof(uprobes->control->groups));
	members_remove(members, pid);
	error = derive_all(uprobes, readings);
	log_debug("calibrated the probes");
	free(readings);
	return error;
}
