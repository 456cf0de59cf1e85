/* Entries stop counting before any probe goes, and count again only once all are back. */
#include "engine/uprobe/state.h"

#include <stdlib.h>

#include "core/alloc.h"

#define STEPPED_HANDICAP 20

uint16_t probe_live_roles(const struct probes *probes, const struct probe *probe)
{
	bool is_muted = probes->duty != DUTY_OBSERVE && probe->entered < probes->function_count &&
			probes->is_hot[probe->entered];

	return is_muted ? probe->roles & ~(ROLES_THAT_CALL | ROLE_URETPROBE) : probe->roles;
}

static void update_roles(struct collector *collector)
{
	struct probe_cursor cursor = { 0 };

	for (const struct probe *probe; (probe = probes_next(&collector->probes, &cursor));)
		__atomic_store_n(&collector->sites[probe->index].roles,
				 probe_live_roles(&collector->probes, probe), __ATOMIC_SEQ_CST);
}

/* When nobody needs the probes on stack switches, all that they have told becomes untrue. */
static void outdate_hot(struct collector *collector)
{
	const struct probes *probes = &collector->probes;
	struct probe_cursor cursor = { 0 };
	bool all_rest = true;

	for (const struct probe *probe; (probe = probes_next(probes, &cursor));)
		all_rest &= !probe->roles || probe->shift != FULL_TIME || probe->stays_to_count;
	if (all_rest)
		collector_outdate_all(collector);
	for (uint32_t id = 0; !all_rest && id < probes->function_count; id++) {
		if (probes->is_hot[id])
			collector_outdate(collector, id);
	}
}

void collector_relieve(struct collector *collector, enum duty duty)
{
	struct probes *probes = &collector->probes;
	enum duty before = probes->duty;

	probes->duty = duty;
	if (before == DUTY_OBSERVE)
		update_roles(collector);
	if (duty == DUTY_DRAIN)
		return;
	if (before <= DUTY_DRAIN)
		outdate_hot(collector);
	for (size_t i = 0; i < probes->file_count; i++) {
		probes_discard(probes, &probes->files[i], PART_TIME_OTHERS);
		if (duty == DUTY_REST)
			probes_discard(probes, &probes->files[i], PART_TIME_PACER);
		else if (!collector->options.features.uprobe_session)
			probes_discard_uretprobes(probes, &probes->files[i], PART_TIME_PACER);
	}
	collector_settle(collector);
}

bool collector_is_settled(struct collector *collector)
{
	return probes_close_unwanted(collector);
}

/* Frequent calls measure progress finely, and a cheap entry leaves the thread most of its time. */
static uint32_t choose_pacer(const struct collector *collector)
{
	const struct probes *probes = &collector->probes;
	struct probe_cursor cursor = { 0 };
	uint32_t pacer = probes->pacer;
	double best = 0;

	for (const struct probe *probe; (probe = probes_next(probes, &cursor));) {
		if (!(probe->roles & ROLES_THAT_CALL) || probe->entered >= probes->function_count ||
		    !probes->is_hot[probe->entered] || probe->stays_to_count)
			continue;
		double score =
			probe->recent_hits / (collector->sites[probe->index].kind == PROBE_EMULATED
						      ? 1
						      : STEPPED_HANDICAP);
		if (score > best) {
			best = score;
			pacer = probe->entered;
		}
	}
	return pacer;
}

uint32_t collector_pacer(const struct collector *collector)
{
	return collector->probes.pacer;
}

int collector_wake(struct collector *collector, const bool *is_hot, size_t count)
{
	struct probes *probes = &collector->probes;
	bool has_old_links = probes->duty > DUTY_DRAIN && !collector_is_settled(collector);

	free(probes->is_hot);
	probes->is_hot = alloc_zeroed(count, sizeof(*is_hot));
	probes->function_count = count;
	for (size_t id = 0; id < count; id++)
		probes->is_hot[id] = is_hot[id];
	probes->duty = DUTY_OBSERVE;
	probes->pacer = choose_pacer(collector);
	int error = probes_assign_shifts(collector) || has_old_links ? probes_renew(collector)
								     : probes_attach(collector);
	collector_settle(collector);
	return error;
}

void collector_observe(struct collector *collector)
{
	struct probe_cursor cursor = { 0 };

	for (struct probe *probe; (probe = probes_next(&collector->probes, &cursor));) {
		if (probe->shift != FULL_TIME)
			probe->heat_ns = probe->recent_hits = 0;
	}
	update_roles(collector);
}
