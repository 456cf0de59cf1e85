/* The parts of a process's hook that only pmbpf writes to. */
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"

int arena_prepare(struct arena *arena, struct tracee *tracee, int pid, uint64_t hook_address,
		  bool is_fresh)
{
	const uint32_t yes = true;
	struct hook_settings settings;

	if (is_fresh)
		arena_reap_process(arena, pid);
	int error = arena_settings(arena, pid, hook_address, &settings);

	if (!error)
		error = tracee_write(tracee, hook_address + HOOK_SETTINGS_OFFSET, &settings,
				     sizeof(settings));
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
	uint64_t *words = alloc_zeroed(1 + count, sizeof(*words)), *sorted = words + 1;

	if (count) {
		memcpy(sorted, addresses, count * sizeof(*words));
		words[0] = MIN(ADDRESS_SORT_UNIQUE(sorted, count), HOOK_MAX_RETURN_SITES);
	}
	int error = tracee_write(tracee,
				 hook_address + HOOK_SETTINGS_OFFSET +
					 offsetof(struct hook_given, return_sites),
				 words, (1 + words[0]) * sizeof(*words));

	free(words);
	return error;
}
