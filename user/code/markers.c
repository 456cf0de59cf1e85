#include "code/markers.h"

#include "code/flow.h"
#include "core/alloc.h"
#include "symbols/elf/bytes.h"

const struct regions *markers_regions(struct code *code)
{
	if (!code->has_regions)
		regions_read(code->image, &code->regions);
	code->has_regions = true;
	return &code->regions;
}

static bool is_no_op(const struct code *code, uint64_t vaddr)
{
	size_t size = code->architecture->no_op_size;
	struct bytes bytes = image_bytes(code->image, vaddr);

	return bytes.size >= size && memcmp(bytes.data, code->architecture->no_op, size) == 0;
}

/* The same byte inside another instruction is no no-op, so each function is decoded up to it. */
static void judge_markers(struct code *code, const struct regions *regions, bool *is_sound)
{
	struct extent extent = { 0 };
	uint64_t at = 0;

	for (size_t i = 0; i < regions->marker_count; i++) {
		uint64_t vaddr = regions->markers[i].vaddr;
		struct insn insn;

		if (vaddr >= extent.end) {
			if (!image_extent_at(code->image, vaddr, &extent)) {
				extent.end = 0;
				continue;
			}
			at = extent.start;
		}
		while (at < vaddr)
			at = code_decode(code, NULL, at, &insn) ? at + insn.length : UINT64_MAX;
		/* A site stands for one function or region, and a function's start is its own. */
		is_sound[i] = at == vaddr && is_no_op(code, vaddr) && vaddr != extent.start &&
			      !image_symbols_at(code->image, vaddr, NULL) &&
			      !(i && regions->markers[i - 1].vaddr == vaddr);
	}
}

const struct body *markers_body(struct code *code, const struct marker *marker)
{
	struct extent extent = { 0 };

	image_extent_at(code->image, marker->vaddr, &extent);
	return code_body(code, extent.start);
}

const char *markers_check(struct code *code, const struct region *region)
{
	const struct regions *regions = markers_regions(code);

	if (!code->marker_is_sound) {
		code->marker_is_sound = alloc_zeroed(regions->marker_count, sizeof(bool));
		judge_markers(code, regions, code->marker_is_sound);
	}
	for (size_t i = 0; i < region->marker_count; i++) {
		if (!code->marker_is_sound[region->markers[i]])
			return "a marker is not on a no-op of its own inside a known function: the "
			       "file is damaged, or has neither symbols nor unwind tables";
	}
	return region->has_end
		       ? NULL
		       : "there is no CYCLE_COUNTER_TOC of that name in the same source file";
}
