#include "code/code.h"

#include <elf.h>
#include <stdlib.h>

#include "code/thunks.h"
#include "core/alloc.h"
#include "core/lookup.h"
#include "symbols/elf/bytes.h"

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
	code->info = image_info(image);
	code->architecture =
		code->info->machine == EM_AARCH64 ? &architecture_aarch64 : &architecture_x86_64;
	return code;
}

void code_free(struct code *code)
{
	if (!code)
		return;
	for (size_t i = 0; i < code->body_count; i++) {
		free(code->bodies[i]->transfers);
		free((void *)code->bodies[i]->tail_callees);
		free(code->bodies[i]);
	}
	regions_free(&code->regions);
	free(code->marker_is_sound);
	free(code->hazards);
	free(code->sp_changers);
	free(code->movers.items);
	free(code->checkers.items);
	free(code->landings.bits);
	free(code->landings.pinned);
	free(code->landings.unknown);
	free(code->landings.call_sites);
	map_free(&code->surveys);
	map_free(&code->hop_pages);
	map_free(&code->windows);
	free(code->moved);
	free(code->bodies);
	hash_free(&code->bodies_by_start);
	map_free(&code->busy);
	map_free(&code->claims);
	free(code->targets);
	free(code->arrivals);
	free(code);
}

bool code_decode(const struct code *code, struct decoding *decoding, uint64_t vaddr,
		 struct insn *insn)
{
	return thunks_decode(code->image, code->architecture,
			     decoding ? decoding : &(struct decoding){ 0 }, vaddr, insn);
}

bool code_decode_raw(const struct code *code, uint64_t vaddr, struct insn *insn)
{
	struct bytes bytes = image_bytes(code->image, vaddr);

	return bytes.data && code->architecture->decode(&(struct decoding){ 0 }, bytes.data,
							bytes.size, vaddr, insn);
}

uint64_t code_slot_of_stub(const struct code *code, uint64_t vaddr)
{
	struct decoding decoding = { 0 };
	uint64_t loaded = 0;
	struct insn insn;

	for (int i = 0; i < MAX_STUB_INSNS && code_decode(code, &decoding, vaddr, &insn); i++) {
		/* A stub with a retpoline loads the word just before. */
		if (insn.flow != FLOW_NEXT)
			return insn.flow != FLOW_JUMP ? 0 : insn.thunk_end ? loaded : insn.slot;
		loaded = insn.slot;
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

static bool has_or_imports(struct image *image, const char *name)
{
	return image_imports(image, name) || image_find(image, name, NULL);
}

enum ocaml code_ocaml(struct code *code)
{
	if (code->ocaml != OCAML_NOT_KNOWN_YET)
		return code->ocaml;
	if (has_or_imports(code->image, "caml_call_realloc_stack"))
		code->ocaml = OCAML_ON_FIBERS;
	else if (has_or_imports(code->image, "caml_call_gc"))
		code->ocaml = OCAML_ON_SYSTEM_STACK;
	else
		code->ocaml = OCAML_NONE;
	return code->ocaml;
}

bool code_is_small(const struct code *code)
{
	uint64_t size = 0;

	for (size_t i = 0; i < code->info->code_count; i++)
		size += code->info->code[i].end - code->info->code[i].start;
	return size <= MAX_SMALL_BYTES;
}

const struct image_range *code_section_at(const struct code *code, uint64_t vaddr)
{
	return ADDRESS_FIND(code->info->code, code->info->code_count, vaddr);
}

bool code_section_ends_at(const struct code *code, uint64_t vaddr)
{
	const struct image_range *range =
		ADDRESS_RANGE(code->info->code, code->info->code_count, vaddr - 1);

	return range && range->end == vaddr;
}

struct bytes code_section_bytes(const struct code *code, size_t section)
{
	struct image_range range = code->info->code[section];

	return bytes_slice(image_bytes(code->image, range.start), 0, range.end - range.start);
}

static void mark_target(void *context, uint64_t target, uint64_t next_vaddr)
{
	struct code *code = context;
	uint64_t offset = target - code->targets_start;

	(void)next_vaddr;
	if (offset >= code->targets_size)
		return;
	code->targets[offset / 8] |= 1U << offset % 8;
	if (code->arrivals[offset / ARRIVAL_BYTES] < POPULAR_ARRIVALS)
		code->arrivals[offset / ARRIVAL_BYTES]++;
}

static void scan_targets(struct code *code)
{
	const struct image_range *ranges = code->info->code;
	size_t count = code->info->code_count;

	if (count && ranges[count - 1].end - ranges[0].start <= MAX_CODE_SPAN) {
		code->targets_start = ranges[0].start;
		code->targets_size = ranges[count - 1].end - ranges[0].start;
	}
	code->targets = alloc_zeroed(code->targets_size / 8 + 1, 1);
	code->arrivals = alloc_zeroed(code->targets_size / ARRIVAL_BYTES + 1, 1);
	for (size_t i = 0; i < count; i++) {
		struct bytes bytes = code_section_bytes(code, i);

		code->architecture->scan_branches(bytes.data, bytes.size, ranges[i].start,
						  mark_target, code);
	}
}

bool code_starts_instruction(struct code *code, uint64_t vaddr, bool if_unknown)
{
	struct extent extent;
	struct insn insn;

	/* Between functions lies padding, and in code that nothing describes, anything. */
	if (!image_extent_at(code->image, vaddr, &extent))
		return if_unknown;
	uint64_t at = extent.start;
	while (at < vaddr) {
		if (!code_decode(code, NULL, at, &insn))
			return if_unknown;
		at += insn.length;
	}
	return at == vaddr;
}

uint64_t code_find(struct code *code, const char *pattern, size_t pattern_size)
{
	for (size_t i = 0; i < code->info->code_count; i++) {
		struct bytes bytes = code_section_bytes(code, i);

		for (const uint8_t *at = bytes.data;
		     at && (at = memmem(at, bytes.data + bytes.size - at, pattern, pattern_size));
		     at++) {
			uint64_t vaddr = code->info->code[i].start + (uint64_t)(at - bytes.data);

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
		struct bytes bytes = image_bytes(code->image, at);

		if ((at >= body->start && at < body->end) || bytes.size < 2)
			continue;
		uint64_t target = code->architecture->short_branch(bytes.data, at);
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

bool code_is_branched_to(struct code *code, uint64_t vaddr)
{
	if (!code->targets)
		scan_targets(code);
	uint64_t offset = vaddr - code->targets_start;

	return offset < code->targets_size && code->targets[offset / 8] & 1U << offset % 8;
}

bool code_is_busy(const struct code *code, uint64_t vaddr)
{
	return map_find(&code->busy, (struct key){ vaddr, 0 });
}

void code_mark_busy(struct code *code, uint64_t vaddr)
{
	map_add(&code->busy, (struct key){ vaddr, 0 }, sizeof(struct key));
}

bool code_is_entered(struct code *code, const struct body *body, uint64_t first, uint64_t last)
{
	for (uint64_t at = first; at <= last; at++) {
		if (code_is_branched_to(code, at) ||
		    at - code->targets_start >= code->targets_size ||
		    image_symbols_at(code->image, at, NULL))
			return true;
	}
	return short_branch_enters(code, body, first, last);
}
