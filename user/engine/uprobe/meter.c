/* What the probes have cost the target: their hits, at calibrated prices. */
#include "engine/uprobe/probes.h"

#include <stdlib.h>

#include "core/alloc.h"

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
	return price_ns > 0 ? price_ns : 0;
}

static void read_probe(struct uprobes *uprobes, size_t index)
{
	struct meter *meter = &uprobes->meter;
	struct probe *probe = probe_at(uprobes, index);
	uint32_t sharded_sites = uprobes->bpf->rodata->sharded_sites;

	for (uint32_t group = 0; group < (probe->site < sharded_sites ? THREAD_GROUPS : 1);
	     group++) {
		const __u64 *count = &uprobes->hits[hits_index(probe->site, group, sharded_sites)];
		uint64_t hits = __atomic_load_n(count, __ATOMIC_RELAXED) - probe->hits[group];

		if (!hits)
			continue;
		double cost_ns = (double)hits * price_ns(uprobes, probe);

		probe->hits[group] += hits;
		uprobes->cost_ns += cost_ns;
		meter->group_ns[group] += cost_ns;
		if (index < meter->probe_count)
			meter->probes[index].cost_ns += cost_ns;
		if (probe->entered >= meter->function_count)
			continue;
		meter->functions[probe->entered].hits[group] += hits;
		if (uprobes->sites[probe->site].roles & ROLES_THAT_CALL)
			meter->functions[probe->entered].counted_hits += hits;
	}
}

bool meter_is_detailed(const struct uprobes *uprobes)
{
	return uprobes->options.hot || uprobes->options.max_overhead;
}

void meter_read(struct uprobes *uprobes)
{
	struct meter *meter = &uprobes->meter;

	while (meter_is_detailed(uprobes) && meter->probe_count < uprobes->probes.count)
		ARRAY_APPEND(meter->probes, meter->probe_count)->entered = NO_FUNCTION;
	while (meter_is_detailed(uprobes) && meter->function_count < uprobes->selection->count)
		ARRAY_APPEND(meter->functions, meter->function_count)->probes = NULL;
	for (size_t i = 0; i < uprobes->probes.count; i++)
		read_probe(uprobes, i);
	for (size_t group = 0; group < THREAD_GROUPS; group++)
		meter->last_tids[group] = (int)__atomic_load_n(
			&uprobes->control->last_hit[group].tid, __ATOMIC_RELAXED);
}

void meter_free(struct meter *meter)
{
	for (size_t id = 0; id < meter->function_count; id++)
		free(meter->functions[id].probes);
	free(meter->functions);
	free(meter->probes);
}
