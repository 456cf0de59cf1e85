/* Functions named by address. Only a start will do: a probe inside an instruction corrupts it. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/shorten.h"
#include "symbols/names/match.h"
#include "symbols/names/spec.h"

bool image_starts_function(struct image *image, uint64_t vaddr)
{
	struct extent extent;
	size_t count;
	const struct symbol *aliases = image_symbols_at(image, vaddr, &count);

	for (size_t i = 0; i < count; i++) {
		if (name_kind_of(image, &aliases[i]) != NAME_COLD)
			return true;
	}
	return !aliases && image_extent_at(image, vaddr, &extent) && extent.start == vaddr &&
	       !image_is_plt(image, vaddr) &&
	       (vaddr == image_info(image)->entry_vaddr || !image_is_mid_frame(image, vaddr));
}

static uint64_t distance(uint64_t a, uint64_t b)
{
	return a > b ? a - b : b - a;
}

/* 0 if there is none. */
static uint64_t nearest_start(struct image *image, uint64_t vaddr)
{
	size_t symbol_count, fde_count;
	const struct symbol *symbols = image_symbols(image, &symbol_count);
	const struct fde *fdes = image_fdes(image, &fde_count);
	struct extent extent;
	uint64_t best = 0;

	if (image_extent_at(image, vaddr, &extent) && image_starts_function(image, extent.start))
		return extent.start;
	for (size_t i = 0; i < symbol_count + fde_count; i++) {
		uint64_t start = i < symbol_count ? symbols[i].vaddr : fdes[i - symbol_count].start;

		if ((!best || distance(start, vaddr) < distance(best, vaddr)) &&
		    image_starts_function(image, start))
			best = start;
	}
	return best;
}

static const char *what_is_there(struct image *image, uint64_t vaddr)
{
	struct extent extent;

	if (!image_is_code(image, vaddr))
		return "is not in the code";
	if (image_is_plt(image, vaddr))
		return "is a stub that jumps to a function elsewhere (the PLT)";
	if (!image_extent_at(image, vaddr, &extent))
		return "is in no function that the symbols or .eh_frame know";
	if (extent.start != vaddr)
		return "is inside a function, where a probe could corrupt an instruction";
	return "is code that is jumped to and never called, such as a function's cold piece";
}

int address_check(const struct spec *spec, struct image *image)
{
	if (image_starts_function(image, spec->vaddr))
		return 0;

	uint64_t nearest = nearest_start(image, spec->vaddr);
	char *name =
		image_symbols_at(image, nearest, NULL) ? name_of_function(image, nearest) : NULL;
	char *advice =
		nearest ? alloc_printf("the nearest start of a function is %s:0x%" PRIx64 "%s%s",
				       spec->module, nearest, name ? ", " : "",
				       name ? brief_name(name).text : "")
			: alloc_string("the file does not say where its functions start");
	int error = log_error(EINVAL, "cannot measure '%s': in %s, that address %s; %s", spec->text,
			      image_info(image)->path, what_is_there(image, spec->vaddr), advice);

	free(advice);
	free(name);
	return error;
}

uint64_t *address_find_nameless(struct image *image, const char *glob, size_t *count)
{
	size_t fde_count;
	const struct fde *fdes = image_fdes(image, &fde_count);
	uint64_t *starts = NULL;

	*count = 0;
	for (size_t i = 0; i < fde_count; i++) {
		uint64_t start = fdes[i].start;
		char text[sizeof("0x") + 2 * sizeof(start)];

		snprintf(text, sizeof(text), "0x%" PRIx64, start);
		if (fnmatch(glob, text, FNM_CASEFOLD) == 0 &&
		    !image_symbols_at(image, start, NULL) && image_starts_function(image, start))
			*ARRAY_APPEND(starts, *count) = start;
	}
	return starts;
}
