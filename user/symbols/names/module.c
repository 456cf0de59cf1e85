#include "symbols/names/module.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "core/alloc.h"
#include "core/pattern.h"
#include "core/rights.h"
#include "symbols/elf/image_parts.h"

static bool leads_to(const char *path, const struct image *image)
{
	struct stat status;

	if (rights_stat(path, &status) != 0)
		return false;
	if (status.st_dev == image->device && status.st_ino == image->inode)
		return true;

	/* The file may have been replaced since the process mapped it. */
	char *real = rights_real_path(path);
	bool is_same = real && strcmp(real, image->info.path) == 0;

	free(real);
	return is_same;
}

/* A link beside the file, as `sh` is to dash. */
static bool is_sibling_link(const char *module, const struct image *image)
{
	const char *path = image->info.path;
	char *sibling = alloc_printf("%.*s%s", (int)(image_file_name(image) - path), path, module);
	bool is_link = leads_to(sibling, image);

	free(sibling);
	return is_link;
}

enum module_fit module_fit(const char *module, const struct image *image)
{
	const char *const names[] = { image_file_name(image), image->info.soname };
	enum module_fit fit = MODULE_OTHER;

	if (leads_to(module, image))
		return MODULE_NAMED;
	if (strchr(module, '/'))
		return pattern_names_path(module, image->info.path) ? MODULE_NAMED : MODULE_OTHER;
	for (size_t i = 0; i < ARRAY_SIZE(names) && names[i]; i++) {
		if (pattern_names_file(module, names[i]))
			return MODULE_NAMED;
		if (!image->info.is_program && strncmp(names[i], "lib", 3) == 0 &&
		    pattern_names_file(module, names[i] + 3))
			fit = MODULE_WITH_LIB;
	}
	return is_sibling_link(module, image) ? MODULE_NAMED : fit;
}
