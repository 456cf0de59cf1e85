/* Outdating calls and resetting figures while the probes run. See ERA_SHIFT. */
#include "engine/uprobe/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"

struct totals_key totals_key_now(const struct collector *collector, uint32_t function,
				 uint32_t shard)
{
	return (struct totals_key){ function, shard, collector->control->period >> ERA_SHIFT };
}

uint64_t trusted_from(const struct collector *collector, uint32_t function)
{
	uint64_t own = collector->trust[function % TRUST_MARKS];

	return own > collector->control->trusted_from ? own : collector->control->trusted_from;
}

/* A probe looks at the mark only once it has seen the new period. */
static void begin_period(struct control *control, __u64 *mark)
{
	__atomic_store_n(mark, control->period + 1, __ATOMIC_SEQ_CST);
	__atomic_add_fetch(&control->period, 1, __ATOMIC_SEQ_CST);
}

void collector_outdate(struct collector *collector, uint32_t function)
{
	begin_period(collector->control, &collector->trust[function % TRUST_MARKS]);
}

void collector_outdate_all(struct collector *collector)
{
	begin_period(collector->control, &collector->control->trusted_from);
}

/* The kernel ends an update of a map of maps only when every program that was running has ended. */
static int wait_for_running_probes(void)
{
	const uint32_t key = 0, size = sizeof(key);
	int inner = bpf_map_create(BPF_MAP_TYPE_ARRAY, NULL, size, size, 1, NULL);

	if (inner < 0)
		return inner;
	LIBBPF_OPTS(bpf_map_create_opts, options, .inner_map_fd = (uint32_t)inner);
	int outer = bpf_map_create(BPF_MAP_TYPE_ARRAY_OF_MAPS, NULL, size, size, 1, &options);
	int error = outer < 0 ? outer : bpf_map_update_elem(outer, &key, &inner, BPF_ANY);

	if (outer >= 0)
		close(outer);
	close(inner);
	return error;
}

struct clearing {
	int map_fd;
	uint32_t era;
};

/* Every key begins with a struct totals_key. */
static void delete_if_old(void *context, const void *any_key, const void *value)
{
	const struct clearing *clearing = context;
	const struct totals_key *key = any_key;

	(void)value;
	if (key->era != clearing->era)
		bpf_map_delete_elem(clearing->map_fd, key);
}

int collector_reset(struct collector *collector)
{
	struct control *control = collector->control;
	const struct bpf_map *maps[] = { collector->bpf->maps.totals, collector->bpf->maps.chunks,
					 collector->bpf->maps.paths, collector->bpf->maps.rankings,
					 collector->bpf->maps.slow_calls };

	control->gap_ns = control->ended_at_jump = control->dropped = control->hold_timeouts = 0;
	control->path_was_too_long = control->paths_were_full = control->slow_call_was_missed = 0;
	__atomic_store_n(&control->period, ((control->period >> ERA_SHIFT) + 1) << ERA_SHIFT,
			 __ATOMIC_SEQ_CST);
	/* The memory of a deleted entry is reused at once, even if a probe still points to it. */
	int error = wait_for_running_probes();
	if (error)
		return log_error(-error, "cannot reset the figures: %s", strerror(-error));
	for (size_t i = 0; !error && i < ARRAY_SIZE(maps); i++)
		error = for_each_entry(maps[i], delete_if_old,
				       &(struct clearing){ bpf_map__fd(maps[i]),
							   totals_key_now(collector, 0, 0).era });
	return error;
}
