/* Outdating calls and resetting figures while the probes run. See EPOCH_SHIFT. */
#include "engine/uprobe/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"

struct totals_key totals_key_now(const struct uprobes *uprobes, uint32_t function, uint32_t shard)
{
	return (struct totals_key){ function, shard, uprobes->control->sequence >> EPOCH_SHIFT };
}

/* A probe looks at the mark only once it has seen the new sequence number. */
void calls_outdate(struct uprobes *uprobes, uint32_t function)
{
	struct control *control = uprobes->control;
	__u64 *mark = function == NO_FUNCTION ? &control->valid_from
					      : &uprobes->valid_marks[function % VALID_MARKS];

	__atomic_store_n(mark, control->sequence + 1, __ATOMIC_SEQ_CST);
	__atomic_add_fetch(&control->sequence, 1, __ATOMIC_SEQ_CST);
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
	uint32_t epoch;
};

/* Every key begins with a struct totals_key. */
static void delete_if_old(void *context, const void *any_key, const void *value)
{
	const struct clearing *clearing = context;
	const struct totals_key *key = any_key;

	(void)value;
	if (key->epoch != clearing->epoch)
		bpf_map_delete_elem(clearing->map_fd, key);
}

int epoch_begin(struct uprobes *uprobes)
{
	struct control *control = uprobes->control;
	const struct bpf_map *maps[] = { uprobes->bpf->maps.totals,     uprobes->bpf->maps.chunks,
					 uprobes->bpf->maps.paths,      uprobes->bpf->maps.rankings,
					 uprobes->bpf->maps.slow_calls, uprobes->bpf->maps.keys,
					 uprobes->bpf->maps.key_counts };

	control->gap_ns = control->dropped = 0;
	control->path_was_too_long = control->paths_were_full = control->slow_call_was_missed = 0;
	__atomic_store_n(&control->sequence,
			 ((control->sequence >> EPOCH_SHIFT) + 1) << EPOCH_SHIFT, __ATOMIC_SEQ_CST);
	/* The memory of a deleted entry is reused at once, even if a probe still points to it. */
	int error = wait_for_running_probes();
	if (error)
		return log_error(-error, "cannot reset the figures: %s", strerror(-error));
	for (size_t i = 0; !error && i < ARRAY_SIZE(maps); i++)
		error = for_each_entry(maps[i], delete_if_old,
				       &(struct clearing){ bpf_map__fd(maps[i]),
							   totals_key_now(uprobes, 0, 0).epoch });
	return error;
}
