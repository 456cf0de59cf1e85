#include "symbols/source/source.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "symbols/dwarf/functions.h"
#include "symbols/dwarf/lines.h"
#include "symbols/dwarf/reader.h"
#include "symbols/dwarf/split.h"
#include "symbols/dwarf/units.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/go_table.h"
#include "symbols/names/die_name.h"

#define UNKNOWN_NAME "[unknown]"
/* Go's budget for inlining allows fewer. DWARF that nests more pays from its allowance. */
#define MAX_CALLS 128
#define STEPS_PER_CALL 16

struct source {
	struct image *image;
	struct dwarf *dwarf; /* once an address needs it */
	struct map names;
	struct profile_line lines[MAX_INLINE_DEPTH];
	size_t count;
	size_t known, unknown; /* how many addresses had lines, and had none */
	bool lacks_go_calls;
	char *absence; /* why there is no DWARF */
};

struct inlined_name {
	struct key key; /* the unit, and the offset of the function's abstract instance */
	char *text;
};

struct source *source_open(struct image *image)
{
	struct source *source = alloc_zeroed(1, sizeof(*source));

	source->image = image;
	return source;
}

void source_close(struct source *source)
{
	if (!source)
		return;
	for (size_t i = 0; i < source->names.count; i++)
		free(((struct inlined_name *)source->names.items[i])->text);
	map_free(&source->names);
	dwarf_close(source->dwarf);
	free(source->absence);
	free(source);
}

/* Once all places are taken, a line from the middle makes room. */
static void add_line(struct source *source, const char *inlined, const char *file, int line)
{
	struct profile_line *middle = &source->lines[MAX_INLINE_DEPTH / 2];

	if (source->count == MAX_INLINE_DEPTH)
		memmove(middle, middle + 1,
			(--source->count - MAX_INLINE_DEPTH / 2) * sizeof(*middle));
	source->lines[source->count++] =
		(struct profile_line){ (char *)inlined, (char *)file, line };
}

static void add_go_lines(struct source *source, const struct go_function *function, uint64_t vaddr)
{
	struct image *image = source->image;
	int64_t inner = INT64_MAX;
	struct go_inlined_call call;
	int line;

	for (int depth = 0; depth < MAX_CALLS; depth++) {
		const char *file = go_line_at(image, function, vaddr, &line);
		int64_t index = go_call_index_at(image, function, vaddr);
		bool is_inlined = index >= 0 && index < inner && depth + 1 < MAX_CALLS &&
				  go_inlined_call(image, function, index, &call);

		source->lacks_go_calls |= index >= 0 && !is_inlined;
		if (file || source->count)
			add_line(source, is_inlined ? call.name : NULL, file, line);
		if (!is_inlined || !source->count)
			return;
		inner = index;
		vaddr = call.call_vaddr;
	}
}

static const char *name_of_call(struct source *source, const struct die *call)
{
	struct die origin;

	if (!die_referred_to(die_attribute(call, DW_AT_abstract_origin), &origin))
		origin = *call;

	struct key key = { (uintptr_t)origin.unit, origin.offset };
	struct inlined_name *name = map_find(&source->names, key);

	if (!name) {
		name = map_add(&source->names, key, sizeof(*name));
		name->text = name_of_die(call);
	}
	return name->text && *name->text ? name->text : UNKNOWN_NAME;
}

/* Adds the inlined functions' lines, and moves `*file` and `*line` out to the function's own. */
static void add_inlined_lines(struct source *source, const struct die *function, uint64_t vaddr,
			      const char **file, int *line)
{
	const struct inlined_call *calls;
	uint32_t index = function_call_at(function, vaddr, &calls);
	struct die call, caller;

	for (int depth = 0; index != NO_CALLER; index = calls[index].caller, depth++) {
		uint32_t outer = calls[index].caller;

		if (depth < MAX_CALLS)
			dwarf_allow(source->dwarf, STEPS_PER_CALL);
		if (!die_at(function->unit, calls[index].offset, &call) ||
		    !die_at(function->unit,
			    outer == NO_CALLER ? function->offset : calls[outer].offset, &caller))
			return;
		if (call_is_rejoined_part(&call, &caller))
			continue;
		add_line(source, name_of_call(source, &call), *file, *line);

		struct attribute call_file = die_attribute(&call, DW_AT_call_file);
		uint64_t call_line = die_attribute(&call, DW_AT_call_line).value;

		*file = call_file.form ? unit_file(call.unit, call_file.value) : NULL;
		*line = call_line <= INT_MAX ? (int)call_line : 0;
	}
}

static char *explain_absence(struct image *image)
{
	const char *denied = image_denied_debug_file(image);

	if (denied)
		return alloc_printf("has its debug information in %s, which may not be read%s",
				    denied, rights_advice(EACCES));
	if (image_info(image)->is_rust)
		return alloc_string(
			"has no debug information for some or all of its code: build it "
			"with -g, or with `debug = 1` in Cargo's profile");
	return alloc_printf(
		"has no debug information%s: build it with -g, install its debug package, "
		"or give --symbols an unstripped copy",
		debug_info_exists(image) ? " for much of its code" : "");
}

static void add_dwarf_lines(struct source *source, uint64_t vaddr)
{
	if (!source->dwarf) {
		source->dwarf = dwarf_open(source->image);
		source->absence = explain_absence(source->image);
	}

	struct unit *unit = dwarf_unit_at(source->dwarf, vaddr);
	uint64_t file_index;
	struct die function;
	int line;

	if (!unit || !dwarf_is_sound(source->dwarf))
		return;
	dwarf_allow(source->dwarf, STEPS_PER_CALL);
	if (unit_line_at(unit, vaddr, &file_index, &line)) {
		const char *file = unit_file(unit, file_index);

		if (unit_function_at(unit_with_entries(unit), vaddr, &function))
			add_inlined_lines(source, &function, vaddr, &file, &line);
		add_line(source, NULL, file, line);
	}
	if (!dwarf_is_sound(source->dwarf))
		source->count = 0;
}

size_t source_lines_at(struct source *source, uint64_t vaddr, const struct profile_line **lines)
{
	const struct go_function *go = go_function_at(source->image, vaddr);

	source->count = 0;
	if (go)
		add_go_lines(source, go, vaddr);
	/* An external linker's C code may be in Go's table, without lines. */
	if (!source->count && !(go && go_source(source->image, go, &(int){ 0 })))
		add_dwarf_lines(source, vaddr);
	if (go && !image_is_intact(source->image))
		source->count = 0;
	source->known += source->count > 0;
	source->unknown += source->count == 0;
	*lines = source->lines;
	return source->count;
}

const char *source_problem(const struct source *source)
{
	if (source->dwarf && dwarf_problem(source->dwarf))
		return dwarf_problem(source->dwarf);
	if (source->lacks_go_calls)
		return "has a table of inlined calls that cannot be read: its Go may be newer than "
		       "this pmbpf";
	/* Start-up code and stubs have no lines in any program. */
	return source->unknown > source->known ? source->absence : NULL;
}
