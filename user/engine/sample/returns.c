#include "engine/sample/returns.h"

#include <bpf/bpf.h>
#include <stdint.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "sample.skel.h"

struct returns {
	struct sample_bpf *object;
};

struct returns *returns_open(void)
{
	struct sample_bpf *object = sample_bpf__open_and_load();

	if (!object)
		return NULL;

	struct returns *returns = alloc_zeroed(1, sizeof(*returns));
	returns->object = object;
	return returns;
}

void returns_close(struct returns *returns)
{
	if (returns)
		sample_bpf__destroy(returns->object);
	free(returns);
}

int returns_program(const struct returns *returns)
{
	return bpf_program__fd(returns->object->progs.note_returns);
}

int returns_use_ring(struct returns *returns, size_t cpu, int fd)
{
	uint32_t key = (uint32_t)cpu;

	return bpf_map_update_elem(bpf_map__fd(returns->object->maps.rings), &key, &fd, BPF_ANY);
}
