#include "code/code.h"

#include <elf.h>
#include <stdlib.h>
#include <string.h>

#include "code/body.h"
#include "code/hazards.h"
#include "code/markers.h"
#include "code/readers.h"
#include "core/alloc.h"
#include "core/lookup.h"

#define MAX_STUB_INSNS 6
#define MAX_SMALL_BYTES (2 << 20)
#define ARRIVAL_BYTES 16
#define POPULAR_ARRIVALS 64
/* Executable sections that lie further apart than this are no compiler's work. */
#define MAX_CODE_SPAN (1ULL << 32)

struct code *code_new(struct image *image)
{
	struct code *code = alloc_zeroed(1, sizeof(*code));

	code->image = image;
	code->architecture = image_info(image)->machine == EM_AARCH64 ? &architecture_aarch64
								      : &architecture_x86_64;
	return code;
}

void code_free(struct code *code)
{
	if (!code)
		return;
	for (size_t i = 0; i < code->body_count; i++)
		body_free(code->bodies[i]);
	module_hazards_free(code->hazards);
	markers_free(code->markers);
	readers_free(code->movers);
	readers_free(code->checkers);
	free(code->moved);
	free(code->bodies);
	hash_free(&code->bodies_by_start);
	free(code->targets);
	free(code->arrivals);
	free(code);
}

bool code_decode(const struct code *code, struct decoding *decoding, uint64_t vaddr,
		 struct insn *insn)
{
	size_t available;
	const uint8_t *bytes = image_bytes(code->image, vaddr, &available);

	return bytes && code->architecture->decode(decoding, bytes, available, vaddr, insn);
}

uint64_t code_slot_of_stub(const struct code *code, uint64_t vaddr)
{
	struct decoding decoding = { 0 };
	struct insn insn;

	for (int i = 0; i < MAX_STUB_INSNS && code_decode(code, &decoding, vaddr, &insn); i++) {
		if (insn.flow != FLOW_NEXT)
			return insn.flow == FLOW_JUMP ? insn.slot : 0;
		vaddr += insn.length;
	}
	return 0;
}

const char *code_callee_name(struct code *code, const struct insn *insn)
{
	bool is_stub = insn->target && image_is_plt(code->image, insn->target);
	const struct slot *slot = image_slot_at(
		code->image, is_stub ? code_slot_of_stub(code, insn->target) : insn->slot);
	size_t count = 0;
	const struct symbol *aliases =
		image_symbols_at(code->image, slot ? slot->target_vaddr : insn->target, &count);
	const char *name = slot ? slot->name : NULL;

	/* The plainest of a function's names is the shortest. */
	for (size_t i = 0; aliases && i < count; i++) {
		if (!name || strlen(aliases[i].name) < strlen(name))
			name = aliases[i].name;
	}
	return name;
}

bool name_is_among(const char *name, const char *const *names)
{
	while (name && *names && strcmp(name, *names) != 0)
		names++;
	return name && *names;
}

bool code_is_small(const struct code *code)
{
	const struct image_info *info = image_info(code->image);
	uint64_t size = 0;

	for (size_t i = 0; i < info->code_count; i++)
		size += info->code[i].end - info->code[i].start;
	return size <= MAX_SMALL_BYTES;
}

const struct image_range *code_section_at(const struct code *code, uint64_t vaddr)
{
	const struct image_info *info = image_info(code->image);
	size_t at = ADDRESS_FLOOR(info->code, info->code_count, vaddr);

	return at != LOOKUP_NONE && info->code[at].start == vaddr ? &info->code[at] : NULL;
}

bool code_section_ends_at(const struct code *code, uint64_t vaddr)
{
	const struct image_info *info = image_info(code->image);
	size_t at = ADDRESS_FLOOR(info->code, info->code_count, vaddr - 1);

	return at != LOOKUP_NONE && info->code[at].end == vaddr;
}

struct body *code_body(struct code *code, uint64_t start)
{
	HASH_FOR_EACH(slot, &code->bodies_by_start, hash_number(0, start)) {
		if (code->bodies[slot->item]->start == start)
			return code->bodies[slot->item];
	}
	struct body *body = body_read(code, start);

	hash_add(&code->bodies_by_start, hash_number(0, start), code->body_count);
	*ARRAY_APPEND(code->bodies, code->body_count) = body;
	return body;
}

static void mark_target(void *context, uint64_t target)
{
	struct code *code = context;
	uint64_t offset = target - code->targets_start;

	if (offset >= code->targets_size)
		return;
	code->targets[offset / 8] |= 1U << offset % 8;
	if (code->arrivals[offset / ARRIVAL_BYTES] < POPULAR_ARRIVALS)
		code->arrivals[offset / ARRIVAL_BYTES]++;
}

static void scan_targets(struct code *code)
{
	const struct image_info *info = image_info(code->image);
	uint64_t start = UINT64_MAX, end = 0;

	for (size_t i = 0; i < info->code_count; i++) {
		start = info->code[i].start < start ? info->code[i].start : start;
		end = info->code[i].end > end ? info->code[i].end : end;
	}
	code->targets_start = start;
	code->targets_size = end > start && end - start <= MAX_CODE_SPAN ? end - start : 0;
	code->targets = alloc_zeroed(code->targets_size / 8 + 1, 1);
	code->arrivals = alloc_zeroed(code->targets_size / ARRIVAL_BYTES + 1, 1);
	for (size_t i = 0; i < info->code_count; i++) {
		size_t size;
		const uint8_t *bytes = code_range_bytes(code, &info->code[i], &size);

		code->architecture->scan_branches(bytes, size, info->code[i].start, mark_target,
						  code);
	}
}

const uint8_t *code_range_bytes(const struct code *code, const struct image_range *range,
				size_t *size)
{
	const uint8_t *bytes = image_bytes(code->image, range->start, size);

	if (!bytes)
		*size = 0;
	else if (*size > range->end - range->start)
		*size = range->end - range->start;
	return bytes;
}

bool code_starts_instruction(struct code *code, uint64_t vaddr, bool if_unknown)
{
	struct decoding decoding = { 0 };
	struct extent extent;
	struct insn insn;

	/* Between functions lies padding, and in code that nothing describes, anything. */
	if (!image_extent_at(code->image, vaddr, &extent))
		return if_unknown;
	uint64_t at = extent.start;
	while (at < vaddr) {
		if (!code_decode(code, &decoding, at, &insn))
			return if_unknown;
		at += insn.length;
	}
	return at == vaddr;
}

uint64_t code_find(struct code *code, const char *pattern, size_t pattern_size)
{
	const struct image_info *info = image_info(code->image);

	for (size_t i = 0; i < info->code_count; i++) {
		size_t size;
		const uint8_t *bytes = code_range_bytes(code, &info->code[i], &size), *at = bytes;

		for (; at && (at = memmem(at, size - (size_t)(at - bytes), pattern, pattern_size));
		     at++) {
			uint64_t vaddr = info->code[i].start + (uint64_t)(at - bytes);

			if (code_starts_instruction(code, vaddr, false))
				return vaddr;
		}
	}
	return 0;
}

static bool short_branch_enters(struct code *code, const struct body *body, uint64_t first,
				uint64_t last)
{
	unsigned reach = code->architecture->short_reach;

	for (uint64_t at = first > reach ? first - reach : 0; reach && at < last + reach; at++) {
		size_t available;

		if (at >= body->start && at < body->end)
			continue;
		const uint8_t *bytes = image_bytes(code->image, at, &available);
		if (!bytes || available < 2)
			continue;
		uint64_t target = code->architecture->short_branch(bytes, at);
		if (target >= first && target <= last && image_is_code(code->image, at) &&
		    code_starts_instruction(code, at, true))
			return true;
	}
	return false;
}

bool code_is_popular(struct code *code, uint64_t vaddr)
{
	if (!code->targets)
		scan_targets(code);
	uint64_t offset = vaddr - code->targets_start;

	return offset < code->targets_size &&
	       code->arrivals[offset / ARRIVAL_BYTES] == POPULAR_ARRIVALS;
}

bool code_is_entered(struct code *code, const struct body *body, uint64_t first, uint64_t last)
{
	if (!code->targets)
		scan_targets(code);
	for (uint64_t at = first; at <= last; at++) {
		uint64_t offset = at - code->targets_start;
		size_t count;

		if (offset >= code->targets_size || code->targets[offset / 8] & 1U << offset % 8 ||
		    image_symbols_at(code->image, at, &count))
			return true;
	}
	return short_branch_enters(code, body, first, last);
}
