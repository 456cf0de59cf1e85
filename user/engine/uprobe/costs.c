/* What the probes have cost the target: their hits, at calibrated prices. */
#include "engine/uprobe/state.h"

#include <string.h>

/* An entry pays for its uretprobe, whose hits nothing counts, and for recording the call. */
double probe_price_ns(const struct collector *collector, const struct probe *probe)
{
	const struct calibration *calibration = &collector->calibration;
	const struct site *site = &collector->sites[probe->index];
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

uint64_t probe_hits(const struct collector *collector, const struct probe *probe, uint32_t group)
{
	uint32_t sharded_sites = collector->bpf->rodata->sharded_sites;

	if (probe->index >= sharded_sites && group)
		return 0;
	return __atomic_load_n(&collector->hits[hits_index(probe->index, group, sharded_sites)],
			       __ATOMIC_RELAXED);
}

struct metered collector_meter(struct collector *collector, double fading)
{
	struct probe_cursor cursor = { 0 };
	struct metered metered = { 0 };

	for (struct probe *probe; (probe = probes_next(&collector->probes, &cursor));) {
		double price_ns = probe_price_ns(collector, probe);

		probe->heat_ns *= fading;
		probe->recent_hits *= fading;
		for (uint32_t group = 0; group < THREAD_GROUPS; group++) {
			uint64_t hits = probe_hits(collector, probe, group) - probe->hits[group];

			if (!hits)
				continue;
			probe->hits[group] += hits;
			if (collector->sites[probe->index].roles & ROLES_THAT_CALL) {
				probe->counted_hits += hits;
				probe->recent_hits += (double)hits;
			}
			metered.has_stragglers |= !probe->is_attached;
			probe->heat_ns += (double)hits * price_ns;
			metered.group_ns[group] += (double)hits * price_ns;
			metered.all_ns += (double)hits * price_ns;
		}
		if (probe->shift == FULL_TIME && probe->roles)
			metered.steady_heat_ns += probe->heat_ns;
	}
	return metered;
}

void collector_entries(const struct collector *collector, struct entries *entries, size_t count)
{
	struct probe_cursor cursor = { 0 };

	memset(entries, 0, count * sizeof(*entries));
	for (const struct probe *probe; (probe = probes_next(&collector->probes, &cursor));) {
		if (probe->entered >= count)
			continue;
		entries[probe->entered].rests |= probe->shift != FULL_TIME;
		entries[probe->entered].counted += probe->counted_hits;
		for (size_t group = 0; group < THREAD_GROUPS; group++)
			entries[probe->entered].hits[group] += probe->hits[group];
	}
}

void collector_reset_counted(struct collector *collector)
{
	struct probe_cursor cursor = { 0 };

	for (struct probe *probe; (probe = probes_next(&collector->probes, &cursor));)
		probe->counted_hits = 0;
}

int collector_last_thread(const struct collector *collector, size_t group)
{
	return (int)__atomic_load_n(&collector->control->last_hit[group].tid, __ATOMIC_RELAXED);
}
