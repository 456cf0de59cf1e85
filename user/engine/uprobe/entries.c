/* Reading a whole hash map. */
#include "engine/uprobe/state.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/log.h"

#define BATCH 256

int for_each_entry(const struct bpf_map *map, entry_visitor *visit, void *context)
{
	size_t key_size = bpf_map__key_size(map), value_size = bpf_map__value_size(map);
	char *keys = alloc_zeroed(BATCH, key_size), *values = alloc_zeroed(BATCH, value_size);
	uint32_t position;
	int error = 0;

	for (void *from = NULL; !error; from = &position) {
		uint32_t count = BATCH;

		error = bpf_map_lookup_batch(bpf_map__fd(map), from, &position, keys, values,
					     &count, NULL);
		for (size_t i = 0; (!error || error == -ENOENT) && i < count; i++)
			visit(context, keys + i * key_size, values + i * value_size);
	}
	free(keys);
	free(values);
	return error == -ENOENT ? 0
				: log_error(-error, "cannot read the totals: %s", strerror(-error));
}
