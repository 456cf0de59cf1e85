/*
 * libFuzzer's entry to the reader of lists, the parser of specs and the comparison of names. The
 * input is a list of specs; its last line also serves as a function's name. Pass -close_fd_mask=2.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/alloc.h"
#include "symbols/names/spec.h"
#include "symbols/names/specs.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void compare(const struct spec *spec, const char *name)
{
	char *canonical = spelling_canonical(name);
	char *key = spelling_reduce(canonical, KEEP_NOTHING);

	if (spelling_fit(canonical, canonical) != FIT_FULL)
		abort();
	if (spec->kind == SPEC_GLOB)
		pattern_covers(&spec->pattern, canonical, key);
	else
		spelling_fit(spec->pattern.canonical, canonical);
	scan_names_symbol(spec, name);
	free(key);
	free(canonical);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int fd = memfd_create("list", 0);
	char *path = alloc_printf("/proc/self/fd/%d", fd);
	struct specs *specs = specs_new();

	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();
	specs_add_file(specs, path);
	for (size_t i = 0; i < specs->count; i++) {
		const struct spec *spec = &specs->items[i];

		if (spec->kind == SPEC_NAME || spec->kind == SPEC_GLOB)
			compare(spec, specs->items[specs->count - 1].name);
	}
	specs_free(specs);
	free(path);
	close(fd);
	return 0;
}
