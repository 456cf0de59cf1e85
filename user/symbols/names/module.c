/* The MODULE of a spec: a path, a file name, a soname, a short name, or a glob of these. */
#include <stdlib.h>
#include <sys/stat.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "core/str.h"
#include "symbols/names/spec.h"

static bool leads_to(const char *path, const struct image_info *info)
{
	struct stat status;

	if (rights_stat(path, &status) != 0)
		return false;
	if (status.st_dev == info->device && status.st_ino == info->inode)
		return true;

	/* The file may have been replaced since the process mapped it. */
	char *real = rights_real_path(path);
	bool is_same = real && strcmp(real, info->path) == 0;

	free(real);
	return is_same;
}

/* A link beside the file, as `sh` is to dash. */
static bool is_sibling_link(const char *module, const struct image_info *info)
{
	const char *path = info->path;
	char *sibling = alloc_printf("%.*s%s", (int)(info->file_name - path), path, module);
	bool is_link = leads_to(sibling, info);

	free(sibling);
	return is_link;
}

enum module_fit module_fit(const char *module, const struct image_info *info)
{
	const char *const names[] = { info->file_name, info->soname };
	enum module_fit fit = MODULE_OTHER;

	if (leads_to(module, info))
		return MODULE_NAMED;
	if (strchr(module, '/'))
		return pattern_names_path(module, info->path) ? MODULE_NAMED : MODULE_OTHER;
	for (size_t i = 0; i < ARRAY_SIZE(names) && names[i]; i++) {
		if (pattern_names_file(module, names[i]))
			return MODULE_NAMED;
		if (!info->is_program && starts_with(names[i], "lib") &&
		    pattern_names_file(module, names[i] + 3))
			fit = MODULE_WITH_LIB;
	}
	return is_sibling_link(module, info) ? MODULE_NAMED : fit;
}
