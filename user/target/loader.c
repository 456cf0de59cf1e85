#include "target/loader.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "symbols/elf/image.h"

/* A static program may have the symbol too, for its own dlopen(). */
bool loader_is(const char *path)
{
	int fd = open_regular_file(-1, path);
	struct image *image;
	char *why = NULL;

	if (fd < 0 || image_open(fd, path, -1, &image, &why)) {
		free(why);
		return false;
	}
	const struct image_info *info = image_info(image);
	bool is_loader = !info->interpreter && !info->is_program &&
			 image_find(image, "_dl_debug_state", NULL);

	image_close(image);
	return is_loader;
}

static bool takes_value(const char *option)
{
	static const char *const options[] = {
		"--argv0",
		"--audit",
		"--glibc-hwcaps-mask",
		"--glibc-hwcaps-prepend",
		"--inhibit-rpath",
		"--library-path",
		"--preload",
	};

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		if (strcmp(option, options[i]) == 0)
			return true;
	}
	return false;
}

const char *loader_program(char *const *command, size_t count)
{
	size_t at = 1;

	while (at < count && strncmp(command[at], "--", 2) == 0)
		at += takes_value(command[at]) ? 2 : 1;
	/* A bare name is searched for as a library is. */
	return at < count && strchr(command[at], '/') ? command[at] : NULL;
}
