#include "code/starts.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "code/code.h"
#include "code/starts_check.h"
#include "core/alloc.h"
#include "symbols/elf/rule.h"

#define MAX_ENTRY_INSNS 32

static bool is_padding(const struct code *code, uint64_t start, uint64_t end)
{
	struct insn insn;

	while (start < end && code_decode_raw(code, start, &insn) && insn.flags & INSN_PADDING)
		start += insn.length;
	return start == end;
}

/*
 * In assembly an entry may begin with the padding before its function. That of a signal's
 * trampoline does so on purpose, and perhaps inside a long no-op.
 */
static uint64_t start_of(const struct check *check, const struct fde *fde)
{
	uint64_t next = check_next_name(check, fde->start);
	struct rule rule;

	if (next >= fde->end || check_name_at(check, fde->start))
		return fde->start;
	if (is_padding(check->code, fde->start, next))
		return next;
	rule_at(check->code->image, next, &rule);
	return rule.flags.is_signal && next == fde->start + 1 ? next : fde->start;
}

static void find_extents(struct check *check)
{
	struct image *image = check->code->image;
	size_t fde_count, symbol_count;
	const struct fde *fdes = image_fdes(image, &fde_count);
	const struct symbol *symbols = image_symbols(image, &symbol_count);

	for (size_t i = 0; i < fde_count; i++)
		*ARRAY_APPEND(check->extents, check->extent_count) =
			(struct extent){ start_of(check, &fdes[i]), fdes[i].end,
					 .has_unwind_info = true };
	for (size_t i = 0; i < symbol_count; i++) {
		const struct symbol *at = &symbols[i];

		if (ADDRESS_RANGE(fdes, fde_count, at->vaddr))
			continue;
		if (at->size)
			*ARRAY_APPEND(check->extents, check->extent_count) =
				(struct extent){ .start = at->vaddr, .end = at->vaddr + at->size };
		else
			*ARRAY_APPEND(check->called, check->called_count) = at->vaddr;
	}
	ADDRESS_SORT(check->extents, check->extent_count);
}

/* The one address in the code that the entry point hands to its first callee; else 0. */
static uint64_t find_main(const struct code *code)
{
	struct decoding decoding = { 0 };
	uint64_t at = code->info->entry_vaddr, found = 0;
	struct insn insn;

	for (int i = 0; i < MAX_ENTRY_INSNS && code_decode(code, &decoding, at, &insn); i++) {
		if (insn.flow != FLOW_NEXT)
			return insn.flow == FLOW_CALL ? found : 0;

		const struct slot *slot = insn.slot ? image_slot_at(code->image, insn.slot) : NULL;
		uint64_t address = slot ? slot->target_vaddr : insn.address;

		if (address && image_is_code(code->image, address)) {
			if (found)
				return 0;
			found = address;
		}
		at += insn.length;
	}
	return 0;
}

static char *check_main(struct check *check)
{
	const struct code_names *names = check->names;
	uint64_t vaddr = check->code->info->is_program ? find_main(check->code) : 0;
	const struct code_name *there = check_name_at(check, vaddr);

	if (there && there->is_main)
		*ARRAY_APPEND(check->called, check->called_count) = vaddr;
	/* Start-up code and `ld --wrap` put a __wrap_main in between. */
	if (!there || there->is_main || names->are_of_this_build || strstr(there->name, "main") ||
	    !image_imports(check->code->image, "__libc_start_main"))
		return NULL;
	for (size_t i = 0; i < names->count; i++) {
		if (names->items[i].is_main)
			return alloc_printf("it puts main at 0x%" PRIx64
					    ", and that file has it at 0x%" PRIx64,
					    names->items[i].vaddr, vaddr);
	}
	return NULL;
}

/* In assembly an entry of the unwind table may cover several functions, or end before its one. */
static bool has_other_size(const struct check *check, const struct code_name *name,
			   const struct extent *extent)
{
	uint64_t end = name->vaddr + name->size;

	if (!name->size || !extent->has_unwind_info || end == extent->end)
		return false;
	if (name->is_compiled)
		return true;
	if (end < extent->end)
		return check_next_name(check, name->vaddr) >= extent->end;
	return end > check_next_name(check, name->vaddr)
		       ? check_name_at(check, check_next_name(check, name->vaddr))->is_compiled
		       : is_padding(check->code, extent->end, end);
}

static char *check_at_start(struct check *check, struct code_name *name,
			    const struct extent *extent)
{
	const struct code *code = check->code;

	if (has_other_size(check, name, extent))
		return check_say_size(name, extent->end - extent->start);
	check->names->confirmed += 1 + (name->size == extent->end - extent->start);
	name->size = extent->end - extent->start;
	/* Where the stack already holds a frame, a uretprobe would replace something else. */
	name->is_function = name->vaddr == code->info->entry_vaddr ||
			    !image_is_mid_frame(code->image, name->vaddr) ||
			    check_is_cold(check, name);
	return NULL;
}

/* `*at` is the start of an instruction of the extent, or lies before it. */
static char *check_inside(const struct check *check, struct code_name *name,
			  const struct extent *extent, uint64_t *at)
{
	struct insn insn;

	*at = MAX(*at, extent->start);
	while (*at < name->vaddr && code_decode_raw(check->code, *at, &insn))
		*at += insn.length;
	if (*at > name->vaddr)
		return check_say_place(name, "in the middle of an instruction");
	/* A function in assembly may have a second entry. */
	name->is_function = *at == name->vaddr && name->size && !name->is_compiled &&
			    !image_is_mid_frame(check->code->image, name->vaddr);
	name->size = 0;
	return NULL;
}

static char *check_in_extents(struct check *check)
{
	uint64_t decoded = 0;
	char *why = NULL;

	for (size_t i = 0; !why && i < check->names->count; i++) {
		struct code_name *name = &check->names->items[i];
		const struct extent *extent = check_extent_at(check, name->vaddr);

		if (extent && extent->start != name->vaddr)
			why = check_inside(check, name, extent, &decoded);
		else if (extent && !check->names->are_of_this_build)
			why = check_at_start(check, name, extent);
	}
	return why;
}

static bool is_named(const struct check *check, uint64_t start)
{
	return check_name_at(check, start) || image_is_plt(check->code->image, start);
}

/*
 * Assembly has labels and tables among its code, which nm shows as it does functions. But next to a
 * function that has no name, such a symbol is that function's, from a build that has it elsewhere.
 */
static char *check_label(const struct check *check, const struct code_name *name)
{
	const struct extent *extent = check_extent_at(check, name->vaddr);
	struct image_range gap = check_gap_around(check, name->vaddr);
	size_t below = ADDRESS_FLOOR(check->called, check->called_count, name->vaddr);
	uint64_t before = extent ? extent->start : below == LOOKUP_NONE ? 0 : check->called[below];
	uint64_t after = MIN(check_next_called(check, name->vaddr), gap.end);

	/* mold names the stubs, with `$plt` at the end. */
	if (image_is_plt(check->code->image, name->vaddr))
		return name->is_compiled && !strchr(name->name, '$')
			       ? check_say_place(name, "among the stubs of the PLT")
			       : NULL;
	if (before == name->vaddr)
		return NULL;
	if (extent && (name->is_compiled || !is_named(check, before)))
		return check_say_place(name, "inside a function");
	if ((!extent && before >= gap.start && !is_named(check, before)) ||
	    (after < check_next_name(check, name->vaddr) && !is_named(check, after) &&
	     !code_section_ends_at(check->code, after)))
		return check_say_place(name, "where no function starts");
	return NULL;
}

static char *check_labels(const struct check *check)
{
	char *why = NULL;

	for (size_t i = 0; !why && i < check->names->count; i++) {
		const struct code_name *name = &check->names->items[i];
		const struct extent *extent = check_extent_at(check, name->vaddr);

		if (!name->is_function || (extent && extent->start != name->vaddr))
			why = check_label(check, name);
	}
	return why;
}

static bool names_all(const struct check *check)
{
	for (size_t i = 0; i < check->extent_count + check->called_count; i++) {
		if (!is_named(check, i < check->extent_count
					     ? check->extents[i].start
					     : check->called[i - check->extent_count]))
			return false;
	}
	return check->extent_count || check->called_count;
}

char *starts_check(struct image *image, struct code_names *names)
{
	struct check check = { .code = code_new(image), .names = names };

	find_extents(&check);

	char *why = check_main(&check) ?: check_in_extents(&check) ?: check_in_gaps(&check);

	if (!why && !names->are_of_this_build) {
		why = check_labels(&check);
		names->are_complete = names_all(&check);
	}
	free(check.extents);
	free(check.called);
	code_free(check.code);
	return why;
}
