/* The parts of a process's hook that only pmbpf writes to. */
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <stdlib.h>

#include "core/alloc.h"

#define MAX_PATCHED_RETURN_SITES (3UL * RETURN_SITE_PLACES / 4)

static bool is_in_register(const struct value_reader *reader)
{
	const struct value_path *path = &reader->path;

	return reader->type == VALUE_NUMBER && path->base == BASE_REGISTER &&
	       path->base_register < 16 && QUICK_REGISTERS >> path->base_register & 1 &&
	       path->index_register == REGISTER_NONE && !path->constant && !path->load_count &&
	       !path->displacement && path->first_bit + path->bits <= 64;
}

static enum rules_kind kind_of(const struct value_rules *rules)
{
	bool is_quick =
		!rules->decides_at_return && (!rules->key.type || is_in_register(&rules->key));

	for (size_t i = 0; i < rules->condition_count; i++)
		is_quick &=
			is_in_register(&rules->conditions[i].reader) && !rules->conditions[i].glob;
	for (size_t i = 0; i < rules->shown_count; i++)
		is_quick &= rules->shown[i].at_return || is_in_register(&rules->shown[i]);
	if (!is_quick)
		return RULES_OF_ANY_KIND;
	return rules->key.type && rules->key.path.bits == 64 && !rules->key.rounds_down &&
			       !rules->condition_count && !rules->shown_count
		       ? RULES_WITH_KEY_ALONE
		       : RULES_IN_REGISTERS;
}

static int give_rule_kinds(const struct value_tables *tables, struct tracee *tracee,
			   uint64_t address)
{
	uint8_t kinds[MAX_RULES];

	for (size_t i = 0; i < tables->rule_count; i++)
		kinds[i] = kind_of(&tables->rules[i]);
	return tracee_write(tracee, address, kinds, tables->rule_count);
}

/* Entries are only added, so a process needs those beyond the counts that it has. */
static int give_rules(const struct value_tables *tables, struct tracee *tracee, uint64_t address)
{
	struct {
		uint32_t globs, rules;
	} had;
	int error = tracee_read(tracee, address, &had, sizeof(had));

	if (error || (had.globs >= tables->glob_count && had.rules >= tables->rule_count))
		return error;
	if (had.globs < tables->glob_count)
		error = tracee_write(tracee,
				     address + offsetof(struct value_tables, globs) +
					     had.globs * sizeof(*tables->globs),
				     tables->globs + had.globs,
				     (tables->glob_count - had.globs) * sizeof(*tables->globs));
	if (!error && had.rules < tables->rule_count)
		error = tracee_write(tracee,
				     address + offsetof(struct value_tables, rules) +
					     had.rules * sizeof(*tables->rules),
				     tables->rules + had.rules,
				     (tables->rule_count - had.rules) * sizeof(*tables->rules));
	return error ?: tracee_write(tracee, address, tables, sizeof(had));
}

int arena_prepare(struct arena *arena, struct tracee *tracee, int pid, uint64_t hook_address,
		  bool is_fresh)
{
	const struct value_tables *tables = arena->context.selection->values;
	const uint64_t given = hook_address + HOOK_SETTINGS_OFFSET;
	const uint32_t yes = true;
	struct hook_settings settings;

	if (is_fresh)
		arena_reap_process(arena, pid);
	int error = arena_settings(arena, pid, hook_address, &settings);

	if (!error)
		error = tracee_write(tracee, given, &settings, sizeof(settings));
	if (!error && tables)
		error = give_rules(tables, tracee, given + offsetof(struct hook_given, values));
	if (!error && tables && tables->rule_count)
		error = give_rule_kinds(tables, tracee,
					given + offsetof(struct hook_given, rule_kinds));
	if (!error && arena->permit.serial)
		error = permit_give(arena, tracee, pid,
				    given + offsetof(struct hook_given, permit));
	if (!error && is_fresh)
		error = arena_set_return_sites(tracee, hook_address, NULL, 0);
	return error ? error
		     : tracee_write(tracee,
				    hook_address + HOOK_WIPED_OFFSET +
					    offsetof(struct hook_origin, is_prepared),
				    &yes, sizeof(yes));
}

/* A search that runs meanwhile may miss an address, which leaves one call's end unseen. */
int arena_set_return_sites(struct tracee *tracee, uint64_t hook_address, const uint64_t *addresses,
			   size_t count)
{
	struct hook_return_sites *sites = alloc_zeroed(1, sizeof(*sites));

	/* The calls that return to any others are left out of the counters. */
	if (count > MAX_PATCHED_RETURN_SITES)
		count = MAX_PATCHED_RETURN_SITES;
	while (sites->mask < RETURN_SITE_PLACES - 1 && sites->mask < 4 * count)
		sites->mask = 2 * sites->mask + 1;
	for (size_t i = 0; i < count; i++) {
		uint32_t at = return_site_place(addresses[i]);

		while (sites->addresses[at & sites->mask] &&
		       sites->addresses[at & sites->mask] != addresses[i])
			at++;
		sites->addresses[at & sites->mask] = addresses[i];
	}
	int error = tracee_write(tracee,
				 hook_address + HOOK_SETTINGS_OFFSET +
					 offsetof(struct hook_given, return_sites),
				 sites,
				 offsetof(struct hook_return_sites, addresses) +
					 (sites->mask + 1) * sizeof(sites->addresses[0]));

	free(sites);
	return error;
}
