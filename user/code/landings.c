#include "code/landings.h"

#include <stdlib.h>
#include <sys/param.h>

#include "code/effect.h"
#include "code/hazards.h"
#include "code/patching.h"
#include "core/alloc.h"
#include "core/str.h"
#include "symbols/elf/bytes.h"

#define MAX_CODE_SPAN (1ULL << 32)
#define MAX_LOAD_BYTES 7

/* The kernel's struct rseq_cs. */
enum {
	RSEQ_START = 8,
	RSEQ_LENGTH = 16,
	RSEQ_ABORT = 24,
	RSEQ_ALIGNMENT = 32
};

static void mark(struct landings *landings, uint64_t vaddr)
{
	uint64_t offset = vaddr - landings->start;

	if (offset < landings->size)
		landings->bits[offset / 8] |= 1U << offset % 8;
}

static void pin(struct landings *landings, uint64_t start, uint64_t end)
{
	*ARRAY_APPEND(landings->pinned, landings->pinned_count) =
		(struct image_range){ start, end };
}

/* The instruction before a critical section arms it, and a thread must get from there at once. */
static void pin_critical_section(struct code *code, uint64_t descriptor, uint64_t abort_vaddr)
{
	struct bytes fields = image_bytes(code->image, descriptor);
	uint64_t signature = bytes_number(image_bytes(code->image, abort_vaddr - 4), 0, 4), start;
	struct image_range section;

	if (bytes_number(fields, 0, 4) || !bytes_number(fields, RSEQ_LENGTH, 8) ||
	    bytes_number(fields, RSEQ_LENGTH, 8) > code->landings.size)
		return;
	if (signature != code->architecture->patching->rseq_signature) {
		section = image_section(code->image, "__rseq_cs");
		if (descriptor < section.start || descriptor >= section.end)
			return;
	}
	if (!image_holds_pointer(code->image, descriptor + RSEQ_START, &start))
		return;
	pin(&code->landings, start - 1, start + bytes_number(fields, RSEQ_LENGTH, 8));
	pin(&code->landings, abort_vaddr - 4, abort_vaddr);
}

static void note_address(void *context, uint64_t vaddr, uint64_t holder)
{
	struct code *code = context;

	mark(&code->landings, vaddr);
	if (holder % RSEQ_ALIGNMENT == RSEQ_ABORT)
		pin_critical_section(code, holder - RSEQ_ABORT, vaddr);
}

/* A C library's handler cancels a thread only if it finds it in these, before the system call. */
static void pin_cancellation_points(struct code *code)
{
	for (const char *const *name = STRINGS("__syscall_cancel_arch", "__syscall_cp_asm"); *name;
	     name++) {
		const struct symbol *symbol = image_find(code->image, *name, NULL);
		struct insn insn = { .vaddr = symbol ? symbol->vaddr : 0 };

		while (symbol && !(insn.flags & INSN_SYSCALL) && insn.flow != FLOW_RETURN &&
		       code_decode(code, NULL, insn.vaddr + insn.length, &insn))
			pin(&code->landings, insn.vaddr, insn.vaddr + insn.length);
	}
}

static void join_pinned(struct landings *landings)
{
	struct image_range *ranges = landings->pinned;
	size_t kept = 0;

	ADDRESS_SORT(ranges, landings->pinned_count);
	for (size_t i = 0; i < landings->pinned_count; i++) {
		if (kept && ranges[i].start <= ranges[kept - 1].end)
			ranges[kept - 1].end = MAX(ranges[kept - 1].end, ranges[i].end);
		else
			ranges[kept++] = ranges[i];
	}
	landings->pinned_count = kept;
}

/* The large code model has entries of 64 bits. No entry of 32 leads to the table itself. */
uint64_t landings_read_entry(const struct code *code, uint64_t table, uint64_t *at)
{
	struct reader reader = { .bytes = image_bytes(code->image, *at) };
	int32_t distance = (int32_t)read_number(&reader, 4);
	int64_t first = (int64_t)bytes_number(image_bytes(code->image, table), 0, 8);

	*at += first && first == (int32_t)first ? 8 : 4;
	return reader.failed ? 0 : table + distance;
}

/* Nothing marks a table's end, but the next thing that code refers to is no part of it. */
static void mark_relative_table(struct code *code, uint64_t table, uint64_t limit)
{
	for (uint64_t at = table; at < limit;) {
		uint64_t target = landings_read_entry(code, table, &at);

		if (!target || target - code->landings.start > code->landings.size)
			return;
		mark(&code->landings, target);
	}
}

static void mark_addresses_in_code(struct code *code)
{
	const struct dataflow *dataflow = code->architecture->dataflow;
	uint64_t *tables = NULL, address;
	size_t count = 0;

	for (size_t i = 0; i < code->info->code_count; i++) {
		struct bytes bytes = code_section_bytes(code, i);
		uint64_t start = code->info->code[i].start;

		for (size_t at = 0;
		     (at = dataflow->find_address(bytes.data, bytes.size, at, start,
						  code->info->is_fixed, &address)) < bytes.size;
		     at++) {
			size_t end = MIN(at + MAX_LOAD_BYTES, bytes.size);

			mark(&code->landings, address);
			/* What only looks like an immediate must not cut a table short. */
			if (address % 4 == 0 && (!code->info->is_fixed ||
						 dataflow->find_address(bytes.data, end, at, start,
									false, &address) == at))
				*ARRAY_APPEND(tables, count) = address;
		}
	}
	count = ADDRESS_SORT_UNIQUE(tables, count);
	for (size_t i = 0; tables && i < count; i++)
		mark_relative_table(code, tables[i], i + 1 < count ? tables[i + 1] : UINT64_MAX);
	free(tables);
}

static void mark_landing_pads(struct code *code)
{
	struct landings *landings = &code->landings;
	size_t count;
	const struct fde *fdes = image_fdes(code->image, &count);

	for (const struct fde *fde = fdes; count && fde < fdes + count; fde++) {
		mark(landings, fde->start);
		/* Entries that share one long table would take time without end. */
		if (fde->lsda_vaddr && (landings->call_site_count > landings->size ||
					!image_call_sites(code->image, fde, &landings->call_sites,
							  &landings->call_site_count)))
			*ARRAY_APPEND(landings->unknown, landings->unknown_count) =
				(struct image_range){ fde->start, fde->end };
	}
	ADDRESS_SORT(landings->call_sites, landings->call_site_count);
	for (size_t i = 0; i < landings->call_site_count; i++) {
		const struct call_site *site = &landings->call_sites[i];
		struct bytes bytes = bytes_slice(image_bytes(code->image, site->start), 0,
						 site->end - site->start);

		mark(landings, site->landing_pad);
		/* Built for exceptions from faults, which pass through functions without pads too.
		 */
		if (bytes.size &&
		    !code->architecture->patching->may_hold_call(bytes.data, bytes.size))
			landings->survives_faults = true;
	}
}

/* A jump out of a handler has to unblock the signal, and only these save the mask for that. */
static bool can_leave_handler(struct code *code)
{
	for (const char *const *name = STRINGS("__sigsetjmp", "sigsetjmp", "setjmp"); *name;
	     name++) {
		if (image_imports(code->image, *name) || image_find(code->image, *name, NULL))
			return true;
	}
	return false;
}

static const struct landings *landings_of(struct code *code)
{
	struct landings *landings = &code->landings;
	const struct image_range *ranges = code->info->code;
	size_t count = code->info->code_count;

	if (landings->bits)
		return landings;
	if (count && ranges[count - 1].end - ranges[0].start <= MAX_CODE_SPAN) {
		landings->start = ranges[0].start;
		landings->size = ranges[count - 1].end - ranges[0].start;
	}
	landings->bits = alloc_zeroed(landings->size / 8 + 1, 1);
	landings->survives_faults = module_hazards_of(code)->survives_faults &&
				    (code->info->is_go || can_leave_handler(code));
	mark(landings, code->info->entry_vaddr);
	mark_addresses_in_code(code);
	mark_landing_pads(code);
	image_visit_labels(code->image, note_address, code);
	image_visit_pointers(code->image, note_address, code);
	pin_cancellation_points(code);
	join_pinned(landings);
	return landings;
}

bool landings_have(struct code *code, uint64_t vaddr)
{
	const struct landings *landings = landings_of(code);
	uint64_t offset = vaddr - landings->start;

	return offset >= landings->size || landings->bits[offset / 8] & 1U << offset % 8 ||
	       code_is_branched_to(code, vaddr);
}

bool landings_pin(struct code *code, uint64_t vaddr)
{
	const struct landings *landings = landings_of(code);

	return ADDRESS_RANGE(landings->pinned, landings->pinned_count, vaddr);
}

bool landings_are_unknown(struct code *code, uint64_t vaddr)
{
	const struct landings *landings = landings_of(code);

	return ADDRESS_RANGE(landings->unknown, landings->unknown_count, vaddr);
}

bool landings_catch_fault(struct code *code, uint64_t vaddr)
{
	const struct landings *landings = landings_of(code);

	return landings->survives_faults ||
	       ADDRESS_RANGE(landings->call_sites, landings->call_site_count, vaddr);
}
