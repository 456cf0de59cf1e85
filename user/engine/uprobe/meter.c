/* What the probes have cost the target: their hits, at calibrated prices. */
#include "engine/uprobe/probes.h"

#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/system.h"

/* An entry pays for its uretprobe, whose hits nothing counts, and for recording the call. */
static double price_ns(const struct uprobes *uprobes, const struct probe *probe)
{
	const struct calibration *calibration = &uprobes->calibration;
	const struct site *site = &uprobes->sites[probe->site];
	double price_ns = calibration->hit[site->kind][SLOT_CPU];
	bool has_uretprobe = probe->has_uretprobe && site->roles & ROLE_URETPROBE;

	if (site->roles & ROLES_THAT_CALL && has_uretprobe)
		price_ns = calibration->call[site->kind][PROBE_URETPROBE][SLOT_CPU];
	else if (site->roles & ROLES_THAT_CALL)
		price_ns = calibration->call[site->kind][RETURN_KIND][SLOT_CPU] -
			   calibration->hit[RETURN_KIND][SLOT_CPU];
	else if (has_uretprobe)
		price_ns += calibration->hit[PROBE_URETPROBE][SLOT_CPU];
	/* So does the start of a span. */
	for (size_t i = 0; i < probe->point_count; i++) {
		if (!probe->points[i].is_end && !probe->points[i].is_muted)
			price_ns += calibration->span[SLOT_CPU] -
				    calibration->hit[PROBE_EMULATED][SLOT_CPU] -
				    calibration->hit[RETURN_KIND][SLOT_CPU];
	}
	return price_ns > 0 ? price_ns : 0;
}

/* By how much some of the `hits` at that index were cheaper: see meter_declined(). */
static double take_savings_ns(struct uprobes *uprobes, const struct probe *probe, uint32_t index,
			      uint64_t hits)
{
	const struct calibration *calibration = &uprobes->calibration;
	uint32_t first_declined = uprobes->bpf->rodata->first_declined;
	uint8_t kind = uprobes->sites[probe->site].kind;

	if (!first_declined)
		return 0;
	__u64 *count = &uprobes->hits[first_declined + index];
	/* The others are of hits that came after the reading. */
	uint64_t declined = MIN(__atomic_load_n(count, __ATOMIC_RELAXED), hits);
	double left_ns =
		calibration->hit[kind][SLOT_CPU] + calibration->recording_uncounted[SLOT_CPU] / 2;

	__atomic_fetch_sub(count, declined, __ATOMIC_RELAXED);
	return (double)declined *
	       fmax(calibration->call[kind][PROBE_URETPROBE][SLOT_CPU] - left_ns, 0);
}

static void add_hits(struct meter_function *function, uint32_t group, uint64_t hits,
		     bool are_counted)
{
	function->hits[group] += hits;
	if (are_counted)
		function->counted_hits += hits;
}

static void read_probe(struct uprobes *uprobes, size_t index)
{
	struct meter *meter = &uprobes->meter;
	struct probe *probe = probe_at(uprobes, index);
	uint32_t sharded_sites = uprobes->bpf->rodata->sharded_sites;

	for (uint32_t group = 0; group < (probe->site < sharded_sites ? THREAD_GROUPS : 1);
	     group++) {
		uint32_t at = hits_index(probe->site, group, sharded_sites);
		uint64_t hits =
			__atomic_load_n(&uprobes->hits[at], __ATOMIC_RELAXED) - probe->hits[group];

		if (!hits)
			continue;
		double cost_ns = fmax((double)hits * price_ns(uprobes, probe) -
					      take_savings_ns(uprobes, probe, at, hits),
				      0);

		probe->hits[group] += hits;
		uprobes->cost_ns += cost_ns;
		meter->group_ns[group] += cost_ns;
		meter->probes[index].cost_ns += cost_ns;
		if (probe->entered != NO_FUNCTION)
			add_hits(&meter->functions[probe->entered], group, hits,
				 uprobes->sites[probe->site].roles & ROLES_THAT_CALL);
		for (size_t i = 0; i < probe->point_count; i++) {
			if (!probe->points[i].is_end)
				add_hits(&meter->functions[probe->points[i].function], group, hits,
					 !probe->points[i].is_muted);
		}
	}
}

/* Returns by how much the count has risen. */
static double rise_of(uint64_t *seen, const __u64 *count)
{
	uint64_t before = *seen;

	*seen = __atomic_load_n(count, __ATOMIC_RELAXED);
	return (double)(*seen - before);
}

static void read_groups(struct uprobes *uprobes)
{
	struct meter *meter = &uprobes->meter;
	__u64 all_foreign_ns = 0;

	for (size_t group = 0; group < THREAD_GROUPS; group++) {
		const struct group_costs *costs = &uprobes->control->groups[group];
		double own_ns = rise_of(&uprobes->own_ns[group], &costs->own_ns);

		meter->group_ns[group] += own_ns;
		meter->shared_ns += own_ns;
		meter->last_tids[group] = (int)__atomic_load_n(&costs->last_tid, __ATOMIC_RELAXED);
		all_foreign_ns += __atomic_load_n(&costs->foreign_ns, __ATOMIC_RELAXED);
	}
	double foreign_ns = rise_of(&uprobes->foreign_ns, &all_foreign_ns);

	meter->ungrouped_ns += foreign_ns;
	meter->shared_ns += foreign_ns;
}

/* A child can have spent all its time in traps. A perf event's probe leaves it at the first. */
static void bound_children(struct uprobes *uprobes, size_t attached)
{
	const struct tracker_state *state = uprobes->tracker->members->state;
	double ends = rise_of(&uprobes->unmeasured_ends, &state->unmeasured_ends);
	double cpu_ns = rise_of(&uprobes->unmeasured_cpu_ns, &state->unmeasured_cpu_ns);

	if (!uprobes->features.uprobe_multi)
		cpu_ns = fmin(cpu_ns, ends * (double)attached * 2 * uprobes->meter.trap_ns);
	if (attached && uprobes->tracker->filter.count && !uprobes->control->uprobe_notifier)
		uprobes->meter.unmetered_ns += cpu_ns;
}

void meter_read(struct uprobes *uprobes)
{
	size_t attached = 0;

	needs_grow(&uprobes->meter, uprobes->probes.count, uprobes->selection);
	for (size_t i = 0; i < uprobes->probes.count; i++) {
		read_probe(uprobes, i);
		attached += probe_at(uprobes, i)->is_attached;
	}
	read_groups(uprobes);
	bound_children(uprobes, attached);
}

/* Each breakpoint locks the target's memory map, copies a page, and flushes its CPUs' TLBs. */
int meter_attach(struct uprobes *uprobes, struct links *links, struct link_request *request)
{
	if (!request->count)
		return links_attach(links, request);
	uint64_t start_ns = thread_cpu_ns();
	int error = links_attach(links, request);

	uprobes->meter.ungrouped_ns += 2 * (double)(thread_cpu_ns() - start_ns);
	return error;
}

void meter_warn(const struct uprobes *uprobes, struct notes *warnings)
{
	double others_ns = (double)uprobes->foreign_ns + uprobes->meter.unmetered_ns;

	if (!uprobes->throttling.count && uprobes->tracker->filter.count &&
	    (double)uprobes->foreign_ns > uprobes->cost_ns)
		notes_add(warnings, "most of the slowdown is in child processes, which inherit the "
				    "probes");
	else if (uprobes->throttling.count && others_ns > uprobes->cost_ns)
		notes_add(
			warnings,
			"processes that are not measured take the probes' traps too, which counts "
			"against the limit and can throttle every function%s",
			uprobes->tracker->filter.count
				? "; --children measures them, and throttles only the costly ones"
				: "");
}
