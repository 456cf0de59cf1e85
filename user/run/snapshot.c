#include "run/snapshot.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "symbols/names/name.h"

/* Without its file, the place is looked for where the last scan found the module. */
static bool module_holds(const struct module *module, const struct file_place *place,
			 uint64_t *vaddr)
{
	if (!module->code || module->is_stale)
		return false;
	if (!place->file_size) {
		*vaddr = place->address - module->load_bias;
		return image_is_code(module->code->image, *vaddr);
	}
	return (uint32_t)module->inode == place->inode_low && module->size == place->file_size &&
	       image_vaddr(module->code->image, place->file_offset, vaddr);
}

static char *function_at(void *context, const struct file_place *place)
{
	const struct modules *modules = context;
	struct image *image = NULL;
	struct extent extent;
	uint64_t vaddr = 0;

	for (size_t i = 0; i < modules->count; i++) {
		uint64_t found;

		if (!module_holds(modules->items[i], place, &found))
			continue;
		/* No name is better than another program's. */
		if (image)
			return NULL;
		image = modules->items[i]->code->image;
		vaddr = found;
	}
	if (!image || !image_is_intact(image) || !image_extent_at(image, vaddr, &extent))
		return NULL;

	char *name = name_of_function(image, extent.start);

	if (image_is_intact(image))
		return name;
	free(name);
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
