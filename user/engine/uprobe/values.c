/* Telling the kernel side of the functions' values, and of the points of spans. */
#include "engine/uprobe/probes.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/log.h"

#define ROLES_WITH_RESULT (ROLE_RETURN | ROLE_RETURN_SITE)

static struct probe_rules probe_rules_of(const struct value_rules *rules)
{
	struct value_needs needs = value_rules_need(rules, NATIVE_MACHINE);

	return (struct probe_rules){
		.rules = *rules,
		.reads_memory = { needs.reads_memory[0], needs.reads_memory[1] },
		.reads_at_return = needs.reads_return_value,
		.is_register_key = rules->key.type == VALUE_NUMBER && !rules->shown_count &&
				   !rules->condition_count && !needs.reads_return_value &&
				   !needs.reads_memory[0],
	};
}

/* `rules` is 1 + their index; with 0, nothing is read. */
static bool reads_memory(const struct selection *selection, uint32_t rules, bool at_return)
{
	return rules && value_rules_need(&selection->values->rules[rules - 1], NATIVE_MACHINE)
				.reads_memory[at_return];
}

void values_assess(struct selection *selection)
{
	for (size_t id = 0; selection->values && id < selection->count; id++) {
		struct plan_function *function = &selection->functions[id];

		/* A second program on a uretprobe could not decline it. */
		if (!function->insists_on_ret && reads_memory(selection, function->rules, true))
			function->insists_on_ret = "memory is read at its return";
	}
}

void values_configure(struct uprobes *uprobes)
{
	const struct specs *specs = uprobes->selection->specs;
	struct uprobe_bpf *bpf = uprobes->bpf;
	bool has_values = uprobes->options.has_values;

	bpf->rodata->value_room = has_values ? 1 + MIN(specs_show_values(specs), MAX_SHOWN) : 0;
	bpf->rodata->has_spans = uprobes->has_spans;
	bpf_program__set_autoload(bpf->progs.on_prefault, has_values);
	if (uprobes->features.uprobe_multi)
		bpf_program__set_expected_attach_type(bpf->progs.on_prefault, ATTACH_UPROBE_MULTI);
	bpf_map__set_max_entries(bpf->maps.value_rules, has_values ? MAX_RULES : 1);
	bpf_map__set_max_entries(bpf->maps.value_globs, has_values ? MAX_GLOBS : 1);
	/* For a moment after a reset, the old keys are there too. */
	bpf_map__set_max_entries(bpf->maps.keys, has_values ? 2 * MAX_KEYS : 1);
	bpf_map__set_max_entries(bpf->maps.key_counts, has_values ? 2 * MAX_KEYS : 1);
	bpf_map__set_max_entries(bpf->maps.points, uprobes->has_spans ? MAX_POINTS : 1);
	bpf_map__set_max_entries(bpf->maps.site_values, has_values || uprobes->has_spans
								? (uint32_t)uprobes->site_capacity
								: 1);
	bpf_map__set_value_size(
		bpf->maps.slow_calls,
		(uint32_t)(has_values ? sizeof(struct kept_call) : sizeof(struct slow_call)));
}

static int copy_tables(struct uprobes *uprobes)
{
	const struct value_tables *tables = uprobes->selection->values;
	int error = 0;

	for (uint32_t *at = &uprobes->glob_count; !error && *at < tables->glob_count; ++*at)
		error = bpf_map_update_elem(bpf_map__fd(uprobes->bpf->maps.value_globs), at,
					    &tables->globs[*at], BPF_ANY);
	for (uint32_t *at = &uprobes->rule_count; !error && *at < tables->rule_count; ++*at) {
		struct probe_rules known = probe_rules_of(&tables->rules[*at]);

		error = bpf_map_update_elem(bpf_map__fd(uprobes->bpf->maps.value_rules), at, &known,
					    BPF_ANY);
	}
	return error ? kernel_fail(-error, "hand the values to the kernel") : 0;
}

static bool has_points(const struct probe *probe, const struct plan_point *planned, size_t count)
{
	for (size_t i = 0; i < count && count == probe->point_count; i++) {
		struct point live = probe->points[i];

		live.is_last = live.is_muted = false;
		if (memcmp(&live, &planned[i].point, sizeof(live)) != 0)
			return false;
	}
	return count == probe->point_count;
}

/* Frames in progress may refer to the points that it had, so those stay as they are. */
static int set_points(struct uprobes *uprobes, struct probe *probe)
{
	const struct plan_point *planned = probe->planned ? probe->planned->points : NULL;
	size_t count = planned ? probe->planned->point_count : 0;

	if (has_points(probe, planned, count))
		return 0;
	if (count > MAX_SITE_POINTS || uprobes->point_count + count > MAX_POINTS)
		return log_error(E2BIG,
				 "spans may start or end %d times at one place, and %d times in "
				 "all; give fewer, or narrow their points",
				 MAX_SITE_POINTS, MAX_POINTS);
	probe->points = &uprobes->points[uprobes->point_count];
	probe->point_count = count;
	for (size_t i = 0; i < count; i++) {
		probe->points[i] = planned[i].point;
		probe->points[i].is_last = i + 1 == count;
		probe->points[i].is_muted = !planned[i].point.is_end;
		/* The kernel takes no other semaphore for a place that has a probe. */
		if (!probe->was_attached && planned[i].semaphore_offset)
			probe->semaphore_offset = planned[i].semaphore_offset;
	}
	__atomic_store_n(&uprobes->site_values[probe->site].points,
			 count ? uprobes->point_count + 1 : 0, __ATOMIC_SEQ_CST);
	uprobes->point_count += count;
	return 0;
}

int values_apply(struct uprobes *uprobes)
{
	const struct selection *selection = uprobes->selection;
	int error = selection->values ? copy_tables(uprobes) : 0;

	if (!uprobes->options.has_values && !uprobes->has_spans)
		return 0;
	for (size_t i = 0; !error && i < uprobes->probes.count; i++) {
		struct probe *probe = probe_at(uprobes, i);
		struct plan_site *planned = probe->planned;
		struct site_values *known = &uprobes->site_values[probe->site];

		error = set_points(uprobes, probe);
		if (!planned)
			continue;
		known->vaddr = planned->vaddr;
		if (planned->site.roles & ROLES_THAT_CALL)
			known->rules = (uint16_t)selection->functions[planned->site.function].rules;
		if (planned->site.roles & ROLE_SPAN_USDT)
			planned->site.kind = uprobes->calibration.no_op_kind;
	}
	return error;
}

static void prefault_exits(struct uprobes *uprobes, uint32_t id)
{
	const struct meter_function *needs = &uprobes->meter.functions[id];

	for (size_t i = 0; i < needs->probe_count; i++) {
		struct probe *probe = probe_at(uprobes, needs->probes[i]);

		probe->wants_prefault |= (probe->roles & ROLES_WITH_RESULT) != 0;
	}
}

void values_choose_prefaults(struct uprobes *uprobes)
{
	const struct selection *selection = uprobes->selection;

	for (size_t i = 0; selection->values && i < uprobes->probes.count; i++) {
		struct probe *probe = probe_at(uprobes, i);

		if (probe->roles & ROLES_THAT_CALL) {
			uint32_t rules = selection->functions[probe->entered].rules;

			probe->wants_prefault |= reads_memory(selection, rules, false);
			if (reads_memory(selection, rules, true))
				prefault_exits(uprobes, probe->entered);
		}
		for (const struct point *point = probe->points;
		     point && point < probe->points + probe->point_count; point++) {
			if (!reads_memory(selection, point->rules, point->is_end))
				continue;
			if (point->role == ROLE_SPAN_RETURN)
				prefault_exits(uprobes, point->function);
			else
				probe->wants_prefault = true;
		}
	}
}
