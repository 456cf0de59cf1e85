#include "code/markers.h"

#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"

const struct regions *markers_regions(struct code *code)
{
	if (!code->markers) {
		code->markers = alloc_zeroed(1, sizeof(*code->markers));
		regions_read(code->image, &code->markers->regions);
	}
	return &code->markers->regions;
}

void markers_free(struct markers *markers)
{
	if (!markers)
		return;
	regions_free(&markers->regions);
	free(markers->is_sound);
	free(markers);
}

static bool is_no_op(const struct code *code, uint64_t vaddr)
{
	const struct architecture *architecture = code->architecture;
	size_t available;
	const uint8_t *bytes = image_bytes(code->image, vaddr, &available);

	return bytes && available >= architecture->no_op_size &&
	       memcmp(bytes, architecture->no_op, architecture->no_op_size) == 0;
}

/* The same byte inside another instruction is no no-op, so each function is decoded up to it. */
static void judge_markers(struct code *code, const struct regions *regions, bool *is_sound)
{
	struct extent extent = { 0 };
	uint64_t at = 0;

	for (size_t i = 0; i < regions->marker_count; i++) {
		uint64_t vaddr = regions->markers[i].vaddr;
		struct decoding decoding = { 0 };
		struct insn insn;

		if (vaddr >= extent.end) {
			if (!image_extent_at(code->image, vaddr, &extent)) {
				extent.end = 0;
				continue;
			}
			at = extent.start;
		}
		while (at < vaddr)
			at = code_decode(code, &decoding, at, &insn) ? at + insn.length
								     : UINT64_MAX;
		/* A site stands for one function or region, and a function's start is its own. */
		is_sound[i] = at == vaddr && is_no_op(code, vaddr) && vaddr != extent.start &&
			      !image_symbols_at(code->image, vaddr, &(size_t){ 0 }) &&
			      !(i && regions->markers[i - 1].vaddr == vaddr);
	}
}

const char *markers_check(struct code *code, const struct region *region)
{
	const struct regions *regions = markers_regions(code);
	struct markers *markers = code->markers;

	if (!markers->is_sound) {
		markers->is_sound = alloc_zeroed(regions->marker_count, sizeof(bool));
		judge_markers(code, regions, markers->is_sound);
	}
	for (size_t i = 0; i < region->marker_count; i++) {
		if (!markers->is_sound[region->markers[i]])
			return "a marker is not on a no-op of its own inside a known function: the "
			       "file is damaged, or has neither symbols nor unwind tables";
	}
	return region->has_end
		       ? NULL
		       : "there is no CYCLE_COUNTER_TOC of that name in the same source file";
}
