#include "engine/uprobe/members.h"

#include <bpf/bpf.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "core/alloc.h"
#include "core/system.h"
#include "engine/uprobe/state.h"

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

uint64_t collector_code_change(const struct collector *collector, int pid)
{
	struct process process = { 0 };
	uint64_t checked = 0;

	bpf_map_lookup_elem(bpf_map__fd(collector->bpf->maps.processes), &pid, &process);
	if (process.code_change)
		bpf_map_lookup_elem(bpf_map__fd(collector->bpf->maps.checked_changes), &pid,
				    &checked);
	return checked == process.code_change ? 0 : process.code_change;
}

void collector_permit(struct collector *collector, int pid, uint64_t code_change)
{
	int map_fd = bpf_map__fd(collector->bpf->maps.checked_changes);

	bpf_map_update_elem(map_fd, &pid, &code_change, BPF_ANY);
	/* Its exit, which deletes the entry, may have come first. */
	if (!collector_is_following(collector, pid))
		bpf_map_delete_elem(map_fd, &pid);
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

static uint64_t misses_of(const struct bpf_program *program)
{
	struct bpf_prog_info info = { 0 };

	bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &(uint32_t){ sizeof(info) });
	return info.recursion_misses;
}

struct skipped_hooks collector_skipped_hooks(const struct collector *collector)
{
	const struct pmbpf_bpf *bpf = collector->bpf;

	return (struct skipped_hooks){ misses_of(bpf->progs.on_fork), misses_of(bpf->progs.on_exec),
				       misses_of(bpf->progs.on_exit) };
}

struct process_clock {
	int pid;
	uint64_t cpu_ns;
};

static int compare_pids(const void *left, const void *right)
{
	const struct process_clock *a = left, *b = right;

	return (a->pid > b->pid) - (a->pid < b->pid);
}

double members_take_cpu_ns(struct member_clocks *last, const struct collector *collector)
{
	size_t pid_count, count = 0;
	int *pids = collector_members(collector, &pid_count);
	struct process_clock *clocks = NULL;
	double used_ns = 0;

	for (size_t i = 0; i < pid_count; i++) {
		struct timespec time;
		clockid_t id;

		if (clock_getcpuclockid(pids[i], &id) || clock_gettime(id, &time))
			continue;
		struct process_clock now = { pids[i], (uint64_t)time.tv_sec * NS_PER_SECOND +
							      (uint64_t)time.tv_nsec };
		const struct process_clock *before =
			last->count
				? bsearch(&now, last->items, last->count, sizeof(now), compare_pids)
				: NULL;
		used_ns += fmax(0, (double)now.cpu_ns - (before ? (double)before->cpu_ns : 0));
		*ARRAY_APPEND(clocks, count) = now;
	}
	free(pids);
	free(last->items);
	last->items = clocks;
	last->count = count;
	if (!count)
		return -1;
	qsort(clocks, count, sizeof(*clocks), compare_pids);
	return used_ns;
}

void members_free_clocks(struct member_clocks *clocks)
{
	free(clocks->items);
}
