#include "symbols/module.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/alloc.h"
#include "symbols/image_parts.h"

static bool is_named(const char *module, const char *name)
{
	return strcmp(module, name) == 0 || fnmatch(module, name, 0) == 0;
}

/* `libc.so.6`, `libc-2.31.so`, `ld-linux-x86-64.so.2`, and the kernel's `a.out (deleted)`. */
static bool short_name_ends_at(const char *name, const char *at)
{
	if (*at == '-')
		return isdigit((unsigned char)at[1]) || strncmp(name, "ld-", 3) == 0;
	return *at == '.' || *at == '\0' || strcmp(at, " (deleted)") == 0;
}

static bool names_file(const char *module, const char *file_name)
{
	char *name = alloc_string(file_name);
	bool found = false;

	for (size_t length = strlen(name); length > 0 && !found; length--) {
		name[length] = '\0';
		found = short_name_ends_at(file_name, file_name + length) && is_named(module, name);
	}
	free(name);
	return found;
}

static bool leads_to(const char *path, const struct image *image)
{
	struct stat status;

	if (stat(path, &status) != 0)
		return false;
	if (status.st_dev == image->device && status.st_ino == image->inode)
		return true;

	/* The file may have been replaced since the process mapped it. */
	char *real = realpath(path, NULL);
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
		return is_named(module, image->info.path) ? MODULE_NAMED : MODULE_OTHER;
	for (size_t i = 0; i < ARRAY_SIZE(names) && names[i]; i++) {
		if (names_file(module, names[i]))
			return MODULE_NAMED;
		if (!image->info.is_program && strncmp(names[i], "lib", 3) == 0 &&
		    names_file(module, names[i] + 3))
			fit = MODULE_WITH_LIB;
	}
	return is_sibling_link(module, image) ? MODULE_NAMED : fit;
}
