#include "run/snapshot.h"

#include "core/alloc.h"
#include "symbols/name.h"

static char *function_at(void *context, const struct file_place *place)
{
	const struct modules *modules = context;

	for (size_t i = 0; i < modules->count; i++) {
		const struct module *module = modules->items[i];
		struct extent extent;
		uint64_t vaddr;

		if (!module->code || module->is_stale ||
		    (uint32_t)module->inode != place->inode_low || module->size != place->file_size)
			continue;
		struct image *image = module->code->image;
		if (image_vaddr(image, place->file_offset, &vaddr) &&
		    image_extent_at(image, vaddr, &extent))
			return name_of_function(image, extent.start);
	}
	return NULL;
}

static void describe_modules(const struct modules *modules, struct profile *profile)
{
	for (size_t i = 0; i < modules->count; i++) {
		const struct module *module = modules->items[i];

		if (module->code)
			*ARRAY_APPEND(profile->modules, profile->module_count) =
				(struct profile_module){
					alloc_string(image_info(module->code->image)->path),
					alloc_string(module->build_id),
				};
	}
}

int snapshot_take(struct selection *selection, struct collector *collector, struct profile *profile)
{
	struct collector_names names = {
		.rows = selection->rows,
		.id_count = selection->count,
		.function_at = function_at,
		.context = &selection->modules,
	};

	selection_describe(selection, profile);
	describe_modules(&selection->modules, profile);
	collector_describe(collector, profile);
	return collector_read(collector, &names, profile);
}
