/*
 * From a plan to the map of sites. An address is attached once; what a hit there does is in that
 * map, which a later plan rewrites in place. Only a uretprobe may have to be detached to end.
 */
#include "engine/uprobe/probes.h"

#include <errno.h>

#include "core/alloc.h"
#include "core/log.h"

static struct probed_file *file_of(struct uprobes *uprobes, uint64_t code)
{
	struct key key = { code, 0 };

	return map_find_or_add(&uprobes->files, key, sizeof(struct probed_file));
}

/* NULL if there is no room for a new one. */
static struct probe *probe_of(struct uprobes *uprobes, const struct plan_site *planned)
{
	struct key key = { (uintptr_t)planned->code, planned->file_offset };
	struct probe *probe = map_find(&uprobes->probes, key);

	if (probe || uprobes->site_count == uprobes->site_capacity)
		return probe;
	struct probed_file *file = file_of(uprobes, key.first);

	file->image = planned->code->image;
	probe = map_add(&uprobes->probes, key, sizeof(*probe));
	probe->site = (uint32_t)uprobes->site_count++;
	probe->entered = NO_FUNCTION;
	return *ARRAY_APPEND(file->probes, file->count) = probe;
}

/*
 * A probe that has read a site's roles reads the rest later, so what the lost roles go by must
 * stay. Without a planned site, it becomes idle.
 */
static struct site next_site(const struct site *live, const struct plan_site *planned)
{
	struct site site = planned ? planned->site : *live;

	if (!planned)
		site.roles = site.is_busy = site.wasted_until_ns = 0;
	if (!(site.roles & (ROLES_THAT_CALL | ROLE_REGION_END)))
		site.function = live->function;
	return site;
}

/*
 * A probe may be reading the site, so what it acts on changes last. Calls begin there only from
 * probes_attach() on, when their exits are in place.
 */
static void update_site(struct site *live, struct probe *probe)
{
	struct site site = next_site(live, probe->planned);
	uint32_t kept = live->function == site.function ? live->roles & site.roles : 0;

	probe->roles = site.roles;
	probe->body = probe->planned ? probe->planned->body : NULL;
	probe->planned = NULL;
	if (site.roles & ROLES_THAT_CALL)
		probe->entered = site.function;
	site.roles = kept | (live->roles & site.roles & ~(ROLES_THAT_CALL | ROLE_URETPROBE));
	__atomic_store_n(&live->roles, site.roles, __ATOMIC_SEQ_CST);
	*live = site;
	__atomic_store_n(&live->roles, kept | (probe->roles & ~(ROLES_THAT_CALL | ROLE_URETPROBE)),
			 __ATOMIC_SEQ_CST);
}

static void find_needs(struct uprobes *uprobes)
{
	size_t count = 0;

	for (size_t i = 0; i < uprobes->probes.count; i++) {
		const struct probe *probe = probe_at(uprobes, i);

		*ARRAY_APPEND(uprobes->uses, count) =
			(struct probe_use){ probe->roles, uprobes->sites[probe->site].function,
					    probe->body, probe->points, probe->point_count };
	}
	needs_find(&uprobes->meter, uprobes->uses);
	for (const struct plan_return *at = uprobes->returns;
	     at < uprobes->returns + uprobes->return_count; at++)
		needs_add(&uprobes->meter, at->function,
			  probe_of_return(uprobes, at)->site - probe_at(uprobes, 0)->site);
}

int sites_apply(struct uprobes *uprobes, struct plan *plan)
{
	bool has_sessions = uprobes->features.uprobe_session;
	bool must_prune = plan->withholds || uprobes->selection->drops != uprobes->applied_drops;
	bool must_renew = false;
	enum harm harm = HARM_NONE;

	uprobes->applied_drops = uprobes->selection->drops;
	for (size_t i = 0; i < plan->count; i++) {
		struct probe *probe = probe_of(uprobes, &plan->sites[i]);

		if (!probe)
			return log_error(
				E2BIG,
				"code loaded since the start needs more than the %zu probes "
				"there is room for; narrow --func, or attach with -p once it "
				"is loaded",
				uprobes->site_capacity);
		probe->planned = &plan->sites[i];
	}
	meter_read(uprobes);
	int error = values_apply(uprobes);

	if (error)
		return error;
	returns_replace(uprobes, plan);
	for (size_t i = 0; i < uprobes->probes.count; i++)
		must_prune |= uprobes->sites[probe_at(uprobes, i)->site].is_busy;
	uprobes->control->sees_unwinding &= !plan->misses_unwinding;
	for (size_t i = 0; i < uprobes->probes.count; i++) {
		struct probe *probe = probe_at(uprobes, i);

		update_site(&uprobes->sites[probe->site], probe);
		bool wants_uretprobe = probe->roles & ROLE_URETPROBE;
		bool has_unwanted = probe->has_uretprobe && !wants_uretprobe;

		/* An idle probe otherwise stays, for a library that is loaded again. */
		if (must_prune && probe->is_attached && !probe->roles) {
			must_renew = true;
			harm = plan->fears_damage ? HARM_DEADLY : harm;
		}
		/* The uretprobes that shared its link get attached again. */
		if (has_unwanted && !has_sessions)
			probes_discard_uretprobes(uprobes, file_of(uprobes, probe->key.first),
						  probe->is_throttled, HARM_POSSIBLE);
		/*
		 * A session declines what its site no longer asks for, but a filtered one not in a
		 * child. Since it also counts the entry, it comes and goes only with a generation.
		 */
		if (has_unwanted && has_sessions && uprobes->tracker->filter.count &&
		    plan->endangers_children) {
			must_renew = true;
			harm = harm ? harm : HARM_POSSIBLE;
		}
		must_renew |= has_sessions && wants_uretprobe && probe->is_attached &&
			      !probe->has_uretprobe;
	}
	find_needs(uprobes);
	values_choose_prefaults(uprobes);
	must_renew |= throttle_mark(uprobes);
	/* A function that comes now is not throttled. */
	if (uprobes->state == ENGINE_COUNTING)
		error = programs_hook_scheduler(uprobes, true);
	if (!error)
		error = must_renew ? probes_renew(uprobes, harm) : probes_attach(uprobes);
	returns_publish(uprobes);
	uprobes->control->sees_unwinding = !plan->misses_unwinding;
	return error;
}
