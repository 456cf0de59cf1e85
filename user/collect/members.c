#include "collect/members.h"

#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>

#include "collect/state.h"
#include "core/alloc.h"

void collector_follow_cgroup(struct collector *collector, uint64_t parent_id, const char *name)
{
	struct pmbpf_bpf__bss *shared = collector->bpf->bss;

	snprintf(shared->service_name, sizeof(shared->service_name), "%s", name);
	__atomic_store_n(&shared->service_parent_id, parent_id, __ATOMIC_SEQ_CST);
}

bool collector_is_following(const struct collector *collector, int pid)
{
	struct process process;

	return !bpf_map_lookup_elem(bpf_map__fd(collector->bpf->maps.processes), &pid, &process);
}

int *collector_members(const struct collector *collector, size_t *count)
{
	const struct bpf_map *map = collector->bpf->maps.processes;
	uint32_t found = bpf_map__max_entries(map), position;
	int *pids = alloc_zeroed(found, sizeof(*pids));
	struct process *processes = alloc_zeroed(found, sizeof(*processes));
	int error = bpf_map_lookup_batch(bpf_map__fd(map), NULL, &position, pids, processes, &found,
					 NULL);

	*count = !error || error == -ENOENT ? found : 0;
	free(processes);
	return pids;
}
