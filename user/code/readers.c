#include "code/readers.h"

#include <stdlib.h>
#include <sys/param.h>

#include "code/hazards.h"
#include "code/reach.h"
#include "code/values.h"
#include "core/alloc.h"
#include "core/str.h"
#include "symbols/elf/bytes.h"

#define HUGE_PAGE_BYTES (2ULL << 20)
#define STUB_ALIGNMENT 8
/* A look at a function's first few bytes is a test for a patch or a probe, and no checksum. */
#define MIN_RANGE_BYTES 32
#define MAX_CALLS_FROM_START 2
#define MAX_CALLERS 4
#define MAX_HELPED 16
#define MAX_OCAML_GLUE_BYTES 8192
/* These bound the time that a file made for the purpose can take. */
#define MAX_MAPPERS 256
#define MAX_CHECKS 64
#define MAX_ADDRESSES 65536
#define MAX_HELPER_BYTES 512
/* In Go's .go.fipsinfo, after a magic number, the sum, and its own address. */
#define GO_FIPS_TEXT_OFFSET 56

struct starts {
	uint64_t *items;
	size_t count;
};

/* Adds the functions that call or jump to an address from `first` to `last`, or through one. */
static void add_callers(struct code *code, uint64_t first, uint64_t last, struct starts *callers)
{
	for (size_t i = 0; i < code->info->code_count; i++) {
		struct bytes bytes = code_section_bytes(code, i);
		uint64_t start = code->info->code[i].start;
		struct extent extent;

		for (size_t at = 0;
		     (at = code->architecture->dataflow->find_call(
			      bytes.data, bytes.size, at, start, first, last)) < bytes.size;
		     at++) {
			if (image_is_plt(code->image, start + at) ||
			    !image_extent_at(code->image, start + at, &extent))
				continue;
			*ARRAY_APPEND(callers->items, callers->count) = extent.start;
			at = extent.end - start - 1;
		}
	}
}

/* A call goes to the function itself, to its stub, or through its slot. */
static void add_callers_of(struct code *code, const char *name, struct starts *callers)
{
	const struct image_info *info = code->info;
	const struct symbol *own = image_find(code->image, name, NULL);
	uint64_t slot_vaddr = 0, first = 0, last = 0;
	size_t count = 0;
	const struct slot *slots =
		image_imports(code->image, name) ? image_slots(code->image, &count) : NULL;

	for (size_t i = 0; i < count; i++) {
		if (slots[i].name && strcmp(slots[i].name, name) == 0)
			slot_vaddr = slots[i].vaddr;
	}
	for (size_t i = 0; slot_vaddr && i < info->code_count; i++) {
		for (uint64_t at = info->code[i].start;
		     at < info->code[i].end && image_is_plt(code->image, at);
		     at += STUB_ALIGNMENT) {
			if (code_slot_of_stub(code, at) != slot_vaddr)
				continue;
			first = first ? first : at;
			last = at;
		}
	}
	if (!first)
		first = last = own ? own->vaddr : slot_vaddr;
	if (first)
		add_callers(code, first, last, callers);
}

uint64_t readers_find_main(struct code *code)
{
	const struct image_info *info = code->info;
	const struct symbol *symbol =
		image_find(code->image, info->is_go ? "main.main" : "main", NULL);
	struct callees named = { 0 };

	if (symbol || !info->is_program || info->is_go)
		return symbol ? symbol->vaddr : 0;
	/* The entry point hands it to the C library. */
	reach_functions_named_by(code_body(code, info->entry_vaddr), &named);
	return named.count == 1 ? named.bodies[0]->start : 0;
}

/* Whether a few direct calls lead there from a constructor, or from `main_vaddr`. */
static bool runs_at_start(struct code *code, uint64_t start, uint64_t main_vaddr)
{
	struct starts found = { 0 };
	bool runs = false;
	size_t next = 0;

	*ARRAY_APPEND(found.items, found.count) = start;
	for (int calls = 0; !runs && calls <= MAX_CALLS_FROM_START; calls++) {
		for (size_t end = found.count; !runs && next < end; next++) {
			uint64_t function = found.items[next];

			runs = function == main_vaddr ||
			       image_is_constructor(code->image, function);
			if (!runs && calls < MAX_CALLS_FROM_START && next < MAX_CALLERS &&
			    code_is_small(code))
				add_callers(code, function, function, &found);
		}
	}
	free(found.items);
	return runs;
}

/* Sets the code that was read from the origin on. Returns whether that is a stretch of it. */
static bool find_range(struct code *code, const struct origin *origin, struct image_range *range)
{
	const struct image_range *section = code_section_at(code, origin->vaddr);
	struct extent extent = { 0 };
	bool is_in_function =
		image_extent_at(code->image, origin->vaddr, &extent) && extent.has_unwind_info;

	*range = (struct image_range){ origin->vaddr, origin->end };
	if (!origin->is_read || (!origin->end && !origin->is_stepped))
		return false;
	/* Tables among the code are read in loops too, but they start no function. */
	if (!origin->end && section)
		range->end = section->end;
	else if (!origin->end && is_in_function && extent.start == origin->vaddr)
		range->end = extent.end;
	else if (origin->end < origin->vaddr + MIN_RANGE_BYTES)
		return false;
	if (origin->is_rounded)
		*range = (struct image_range){ range->start / PAGE_BYTES * PAGE_BYTES,
					       (range->end / PAGE_BYTES + 1) * PAGE_BYTES };
	return is_in_function || range->end > extent.end;
}

static bool has_reader(const struct readers *readers, uint64_t start)
{
	for (size_t i = 0; i < readers->count; i++) {
		if (readers->items[i].start == start)
			return true;
	}
	return false;
}

/* A static program holds libc's loader, locales and allocator, which would take long to walk. */
static bool is_library_own(struct code *code, uint64_t start)
{
	const struct symbol *symbol = image_symbols_at(code->image, start, NULL);

	return symbol && !code->info->interpreter &&
	       starts_with_any(symbol->name, STRINGS("_dl_", "_nl_", "sysmalloc"));
}

/* Returns whether it may be a mover's helper. */
static bool judge_mover(struct code *code, uint64_t start, bool is_direct, struct readers *movers)
{
	struct extent extent;
	struct globals globals = { 0 };
	struct findings findings;

	/* Most callers of mmap() leave the place to the kernel, which is quick to see. */
	if (is_direct)
		values_follow_function(code, start, 0, &globals, &findings);
	if (!is_direct || findings.may_map_over)
		values_follow_function(code, start, MAX_CALL_DEPTH, &globals, &findings);
	free(globals.items);
	/* Where it maps over its own code, that says enough. */
	if (!findings.replaced.end && !(findings.makes_executable && findings.maps_over_copied))
		return findings.may_map_over && image_extent_at(code->image, start, &extent) &&
		       extent.end - extent.start <= MAX_HELPER_BYTES;
	*ARRAY_APPEND(movers->items, movers->count) = (struct code_reader){
		start,
		findings.replaces_unknown ? (struct image_range){ 0 } : findings.replaced,
		runs_at_start(code, start, readers_find_main(code)),
	};
	return false;
}

static bool is_among_first(const struct starts *starts, size_t count, uint64_t start)
{
	for (size_t i = 0; i < count; i++) {
		if (starts->items[i] == start)
			return true;
	}
	return false;
}

const struct readers *readers_movers(struct code *code)
{
	struct starts callers = { 0 };
	struct readers *movers = &code->movers;

	if (movers->is_known)
		return movers;
	movers->is_known = true;
	if (module_hazards_of(code)->is_runtime)
		return movers;
	/* BOLT's runtime makes its own system calls, before the program's first instruction. */
	struct image_range text = image_section(code->image, ".text");

	if (text.end && image_section(code->image, ".bolt.org.text").end &&
	    image_sections_hold(code->image, ".rodata", "[hugify]"))
		*ARRAY_APPEND(movers->items, movers->count) = (struct code_reader){
			.range = { text.start & -HUGE_PAGE_BYTES,
				   roundup(text.end, HUGE_PAGE_BYTES) },
			.runs_at_start = true,
		};
	add_callers_of(code, "mremap", &callers);
	add_callers_of(code, "mmap", &callers);
	if (image_imports(code->image, "mmap64"))
		add_callers_of(code, "mmap64", &callers);
	/* The helpers' callers are tried too, but not theirs. */
	for (size_t i = 0, direct = callers.count;
	     i < callers.count && i < direct + MAX_HELPED && i < MAX_MAPPERS; i++) {
		uint64_t start = callers.items[i];

		if (!is_among_first(&callers, i, start) && !is_library_own(code, start) &&
		    judge_mover(code, start, i < direct, movers) && i < direct &&
		    code_is_small(code))
			add_callers(code, start, start, &callers);
	}
	free(callers.items);
	return movers;
}

/* Go calls BoringSSL's from a package's initialisation, and not as a constructor. */
static bool is_power_on_test(const struct symbol *symbol)
{
	return symbol && (strstr(symbol->name, "power_on_self_test") ||
			  strstr(symbol->name, "BORINGSSL_integrity_test"));
}

struct search {
	struct code *code;
	struct globals globals;
	size_t checks, addresses; /* tried so far */
};

/*
 * OCaml gives the bounds of its few assembly routines, which switch fibers, to a function that can
 * take a digest. It asks for none.
 */
static bool is_ocaml_glue(struct code *code, struct image_range range)
{
	const struct symbol *routine = image_find(code->image, "caml_call_gc", NULL);

	return routine && routine->vaddr >= range.start && routine->vaddr < range.end &&
	       range.end - range.start <= MAX_OCAML_GLUE_BYTES;
}

/* `vaddr` is where the findings began. */
static void add_checks(struct search *search, uint64_t vaddr, const struct findings *findings)
{
	struct code *code = search->code;
	struct readers *checkers = &code->checkers;
	struct image_range range;
	struct extent extent;

	for (size_t i = 0; i < findings->origin_count; i++) {
		const struct origin *origin = &findings->origins[i];

		if (!find_range(code, origin, &range) || search->checks++ >= MAX_CHECKS ||
		    is_ocaml_glue(code, range) || !image_extent_at(code->image, vaddr, &extent) ||
		    !code_starts_instruction(code, vaddr, false) ||
		    has_reader(readers_movers(code), extent.start))
			continue;
		/* With one address alone, a path that is never taken can look like a read. */
		if (!origin->end && !code_section_at(code, origin->vaddr) &&
		    !runs_at_start(code, extent.start, readers_find_main(code)))
			continue;
		*ARRAY_APPEND(checkers->items, checkers->count) = (struct code_reader){
			extent.start,
			range,
			is_power_on_test(image_symbols_at(code->image, extent.start, NULL)) ||
				runs_at_start(code, extent.start, 0),
		};
	}
}

/* Whether the address is one of code, or holds one. A memory page may be given one. */
static bool may_lead_to_code(struct code *code, const struct globals *globals, uint64_t address)
{
	const struct image_info *info = code->info;
	uint64_t bound;

	return address % PAGE_BYTES == 0 ||
	       (address >= info->code[0].start &&
		address < info->code[info->code_count - 1].end + sizeof(address)) ||
	       image_slot_at(code->image, address) ||
	       evaluate_global(code, globals, address, &bound);
}

static void check_each_address(struct search *search)
{
	struct code *code = search->code;
	struct findings findings;
	uint64_t address;

	for (size_t i = 0; i < code->info->code_count; i++) {
		struct bytes bytes = code_section_bytes(code, i);
		uint64_t start = code->info->code[i].start;

		for (size_t at = 0; (at = code->architecture->dataflow->find_address(
					     bytes.data, bytes.size, at, start,
					     code->info->is_fixed, &address)) < bytes.size;
		     at++) {
			if (!may_lead_to_code(code, &search->globals, address) ||
			    search->addresses++ >= MAX_ADDRESSES)
				continue;
			values_follow_address(code, start + at, &search->globals, &findings);
			add_checks(search, start + at, &findings);
		}
	}
}

static void check_likely_functions(struct search *search)
{
	struct code *code = search->code;
	struct globals *globals = &search->globals;
	uint64_t main_vaddr = readers_find_main(code);
	struct findings findings;
	size_t count;
	const struct symbol *symbols = image_symbols(code->image, &count);

	for (size_t i = 0; i < count; i++) {
		if (symbols[i].vaddr != main_vaddr && !is_power_on_test(&symbols[i]))
			continue;
		values_follow_function(code, symbols[i].vaddr, MAX_CALL_DEPTH, globals, &findings);
		add_checks(search, symbols[i].vaddr, &findings);
	}
}

/* From Go 1.24, the bounds are in a table, and an environment variable asks for the check. */
static void add_go_check(struct image *image, struct readers *checkers)
{
	struct code_reader check = { .runs_at_start = true };
	struct image_range table = image_section(image, ".go.fipsinfo");

	if (table.end &&
	    image_holds_pointer(image, table.start + GO_FIPS_TEXT_OFFSET, &check.range.start) &&
	    image_holds_pointer(image, table.start + GO_FIPS_TEXT_OFFSET + sizeof(uint64_t),
				&check.range.end))
		*ARRAY_APPEND(checkers->items, checkers->count) = check;
}

const struct readers *readers_checkers(struct code *code)
{
	struct search search = { .code = code };
	struct readers *checkers = &code->checkers;

	if (checkers->is_known)
		return checkers;
	checkers->is_known = true;
	add_go_check(code->image, checkers);
	if (module_hazards_of(code)->is_runtime)
		return checkers;
	if (code_is_small(code))
		check_each_address(&search);
	else
		check_likely_functions(&search);
	/* A variable may have been read before it was seen to get a bound. */
	if (code_is_small(code) && search.globals.count)
		check_each_address(&search);
	free(search.globals.items);
	return checkers;
}
