#include "engine/patch/install_plan.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "symbols/elf/bytes.h"

#define ALIGNMENT 16UL
#define POOL_BYTES (1UL << 20)

#define NOT_THE_FILES                                                                              \
	"its code in memory differs from the file's: another tool may have a probe there"
#define NOT_MAPPED "its code is not in a private mapping of its file"
#define NO_ROOM "there is no room for a trampoline within reach of it"

static size_t hook_count(const struct window *window)
{
	return (size_t)__builtin_popcountll(window->hooks);
}

static const uint8_t *file_bytes(const struct patch *patch, uint64_t address, size_t size)
{
	struct bytes bytes = image_bytes(patch->module->code->image, address - patch->load_bias);

	return bytes.size >= size ? bytes.data : NULL;
}

/* `edits` are those that are in, and count as undone. */
static bool is_original(const struct patch *patch, struct code_cache *cache, uint64_t address,
			size_t size, const struct edit *edits, size_t count)
{
	const uint8_t *found = code_cache_read(cache, address, size);
	const uint8_t *wanted = file_bytes(patch, address, size);
	uint8_t bytes[MAX_WINDOW_BYTES];

	if (!found || !wanted)
		return false;
	memcpy(bytes, found, size);
	for (size_t i = ADDRESS_FLOOR(edits, count, address + size - 1);
	     i != LOOKUP_NONE && edits[i].address + MAX_EDIT_BYTES > address; i--) {
		for (size_t j = 0; j < edits[i].size; j++) {
			if (edits[i].address + j - address < size)
				bytes[edits[i].address + j - address] = edits[i].original[j];
		}
	}
	return !memcmp(bytes, wanted, size);
}

static bool verify(struct patch *patch, struct code_cache *cache, const struct edit *edits,
		   size_t count)
{
	uint64_t hop = patch->window->hop;

	if (!is_original(patch, cache, patch->start, patch->end - patch->start, edits, count) ||
	    (hop &&
	     !is_original(patch, cache, hop + patch->load_bias, MAX_HOP_BYTES, edits, count)))
		patch->refusal = NOT_THE_FILES;
	return !patch->refusal;
}

bool patch_verify(struct patch *patch, struct code_cache *cache)
{
	return verify(patch, cache, NULL, 0);
}

/* A module can be mapped twice, as by dlmopen, and its code can be in several areas. */
static void locate_module(struct install_plan *plan, const struct module_patches *module,
			  const struct area *const *areas, size_t area_count)
{
	const struct hook_site *sites = module->sites;

	for (const struct window *window = module->windows;
	     window < module->windows + module->window_count; sites += hook_count(window++)) {
		struct patch patch = { .module = module, .window = window, .sites = sites };
		size_t before = plan->patch_count;
		uint64_t offset = UINT64_MAX;

		image_file_offset(module->code->image, window->start, &offset);
		for (size_t i = 0; i < area_count; i++) {
			const struct area *area = areas[i];

			if (area->is_shared ||
			    offset - area->file_offset >= area->end - area->start)
				continue;
			patch.start = area->start + (offset - area->file_offset);
			patch.load_bias = patch.start - window->start;
			patch.end = window->end + patch.load_bias;
			*ARRAY_APPEND(plan->patches, plan->patch_count) = patch;
		}
		if (plan->patch_count == before) {
			patch.refusal = NOT_MAPPED;
			*ARRAY_APPEND(plan->patches, plan->patch_count) = patch;
		}
	}
}

static struct edit *present_edits(const struct ledgers *ledgers, size_t *count)
{
	struct edit *edits = NULL;

	*count = 0;
	for (const struct ledger *at = ledgers->items; at < ledgers->items + ledgers->count; at++) {
		for (size_t i = 0; i < at->header.record_count; i++) {
			if (at->presence[i] == ABSENT)
				continue;
			*ARRAY_APPEND(edits, *count) = at->records[i].jump;
			if (at->records[i].hop.size)
				*ARRAY_APPEND(edits, *count) = at->records[i].hop;
		}
	}
	ADDRESS_SORT(edits, *count);
	return edits;
}

void install_plan_locate(struct install_plan *plan, struct tracee *tracee,
			 const struct address_space *space, const struct install_request *request,
			 const struct ledgers *ledgers)
{
	const struct area **areas = alloc_zeroed(space->count, sizeof(struct area *));
	struct code_cache cache = { .tracee = tracee };
	size_t edit_count;
	struct edit *edits = present_edits(ledgers, &edit_count);

	for (size_t i = 0; i < request->patches->count; i++) {
		const struct module_patches *wanted = &request->patches->modules[i];
		size_t count = 0;

		for (const struct area *at = space->areas; at < space->areas + space->count; at++) {
			struct mapping file = { .device = at->device, .inode = at->inode };
			const struct module *module =
				at->is_executable ? modules_find(request->modules, &file) : NULL;

			if (module && module->code == wanted->code)
				areas[count++] = at;
		}
		if (count)
			locate_module(plan, wanted, areas, count);
	}
	ADDRESS_SORT(plan->patches, plan->patch_count);
	for (size_t i = 0; i < plan->patch_count; i++) {
		if (!plan->patches[i].refusal)
			verify(&plan->patches[i], &cache, edits, edit_count);
	}
	free(edits);
	free(areas);
}

static uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size)
{
	for (size_t at = 0; bytes && at < size; at += sizeof(uint64_t)) {
		uint64_t word = 0;

		memcpy(&word, (const uint8_t *)bytes + at,
		       size - at < sizeof(word) ? size - at : sizeof(word));
		hash = hash_number(hash, word);
	}
	return hash;
}

/* Digests differ from one process to the next, but only this run's records are ever reused. */
static uint64_t digest(const struct patch *patch)
{
	const struct window *window = patch->window;
	uint64_t words[] = { patch->start,  patch->end,       window->hop,
			     window->hooks, window->is_in_go, (uintptr_t)patch->module->code };

	return hash_bytes(hash_bytes(0, words, sizeof(words)), patch->sites,
			  hook_count(window) * sizeof(*patch->sites));
}

static size_t sites_size(const struct patch *patch)
{
	return roundup(hook_count(patch->window) * sizeof(*patch->sites), ALIGNMENT);
}

static bool write_at(const struct patch *patch, uint64_t address, struct trampoline *trampoline)
{
	struct trampoline_request request = { .code = patch->module->code,
					      .window = patch->window,
					      .load_bias = patch->load_bias,
					      .address = address,
					      .sites_address = address - sites_size(patch) };

	return trampoline_write(&request, trampoline);
}

uint64_t patch_translate(const struct patch *patch, uint64_t address)
{
	struct trampoline trampoline;

	if (!write_at(patch, patch->record.trampoline, &trampoline) ||
	    trampoline.offsets[address - patch->start] < 0)
		return 0;
	return patch->record.trampoline + (uint64_t)trampoline.offsets[address - patch->start];
}

static struct edit make_edit(const struct patch *patch, uint64_t address, const uint8_t *bytes,
			     size_t size)
{
	struct edit edit;

	memset(&edit, 0, sizeof(edit));
	edit.address = address;
	edit.size = (uint8_t)size;
	memcpy(edit.original, file_bytes(patch, address, size), size);
	memcpy(edit.patched, bytes, size);
	return edit;
}

static void append_text(struct install_plan *plan, size_t index, const struct patch *patch,
			const struct trampoline *trampoline)
{
	struct pool *pool = &plan->header.pools[index];
	struct pool_text *text = &plan->texts[index];
	uint64_t end = roundup(patch->record.trampoline + trampoline->size, ALIGNMENT);

	if (!text->bytes)
		text->bytes = alloc_zeroed(1, pool->size - pool->used);
	text->size += end - (pool->start + pool->used);
	pool->used = end - pool->start;
	uint8_t *code = text->bytes + text->size - (end - patch->record.trampoline);
	struct hook_site *sites = (struct hook_site *)(code - sites_size(patch));

	memcpy(code, trampoline->bytes, trampoline->size);
	for (size_t i = 0; i < hook_count(patch->window); i++) {
		sites[i] = patch->sites[i];
		sites[i].handler += plan->header.address + LEDGER_HOOK_OFFSET;
		sites[i].address += patch->load_bias;
		sites[i].load_bias = patch->load_bias;
	}
}

/* How far the trampoline must move on from where it is; 0 if it can stay. */
static uint64_t shift_needed(const struct record *record, const struct trampoline *trampoline)
{
	/* The jump's distance begins at its second byte. */
	for (size_t at = 1; at < trampoline->patch_size; at++) {
		if (trampoline->patch[at] == X86_BREAKPOINT && trampoline->offsets[at] >= 0)
			return roundup(1ULL << 8 * (at - 1), ALIGNMENT);
	}
	/* The jump back may have to be changed, in one write, and so lies within a page. */
	return record->way_back % SMALLEST_PAGE_BYTES + MAX_HOP_BYTES > SMALLEST_PAGE_BYTES
		       ? ALIGNMENT
		       : 0;
}

/* Returns 0, -ENOSPC if another pool may do, or -ERANGE. */
static int place_in_pool(struct install_plan *plan, size_t index, struct patch *patch)
{
	const struct pool *pool = &plan->header.pools[index];
	struct record *record = &patch->record;
	struct trampoline trampoline;
	uint64_t shift = 0;

	record->trampoline = pool->start + pool->used + sites_size(patch);
	do {
		record->trampoline += shift;
		if (record->trampoline + MAX_TRAMPOLINE_BYTES > pool->start + pool->size)
			return shift < POOL_BYTES ? -ENOSPC : -ERANGE;
		if (!write_at(patch, record->trampoline, &trampoline) ||
		    trampoline.patch_size > MAX_EDIT_BYTES)
			return -ERANGE;
		record->way_back =
			trampoline.resume_offset < 0
				? 0
				: record->trampoline + (uint64_t)trampoline.resume_offset;
	} while ((shift = shift_needed(record, &trampoline)));
	record->end = patch->end;
	record->jump = make_edit(patch, patch->start, trampoline.patch, trampoline.patch_size);
	if (patch->window->hop)
		record->hop = make_edit(patch, patch->window->hop + patch->load_bias,
					trampoline.hop, MAX_HOP_BYTES);
	append_text(plan, index, patch, &trampoline);
	*ARRAY_APPEND(plan->new_records, plan->new_record_count) = *record;
	plan->header.record_count++;
	return 0;
}

/* On x86-64 it is half the reach, so that any two pools of a module also reach each other. */
static struct room_request room_for(const struct patch *patch)
{
	const struct code *code = patch->module->code;
	const struct image_info *info = code->info;
	uint64_t reach = trampoline_reach(code->architecture);
	uint64_t first = info->code[0].start + patch->load_bias;
	uint64_t last = info->code[info->code_count - 1].end + patch->load_bias;

	reach = reach < 1UL << 30 ? reach : 1UL << 30;
	return (struct room_request){ .near = first,
				      .lowest = last > reach ? last - reach : 0,
				      .highest = first + reach };
}

/* Go has no use for the break, and on arm64 it leaves no room below the program. */
static bool add_pool(struct install_plan *plan, struct address_space *space,
		     const struct patch *patch, struct room_request room)
{
	uint64_t start = 0;

	if (plan->header.pool_count == MAX_POOLS)
		return false;
	for (int pass = 0; !start && pass <= patch->module->code->info->is_go; pass++) {
		room.heap_is_unused = pass;
		for (room.size = 2 * POOL_BYTES; !start && room.size > LARGEST_PAGE_BYTES;) {
			room.size /= 2;
			start = address_space_claim(space, &room);
		}
	}
	if (start)
		plan->header.pools[plan->header.pool_count++] =
			(struct pool){ start, room.size, 0 };
	return start;
}

static bool place(struct install_plan *plan, struct address_space *space, struct patch *patch)
{
	struct room_request room = room_for(patch);
	int error = -ENOSPC;

	if (plan->header.record_count == MAX_RECORDS)
		return false;
	for (size_t i = 0; error == -ENOSPC && i < plan->header.pool_count; i++) {
		const struct pool *pool = &plan->header.pools[i];

		if (pool->start >= room.lowest && pool->start + pool->size <= room.highest &&
		    pool->size <= POOL_BYTES && pool->used <= pool->size &&
		    pool->used % ALIGNMENT == 0)
			error = place_in_pool(plan, i, patch);
	}
	if (error == -ENOSPC && add_pool(plan, space, patch, room))
		error = place_in_pool(plan, plan->header.pool_count - 1, patch);
	return !error;
}

struct known {
	uint64_t digest;
	size_t index;
};

void install_plan_lay_out(struct install_plan *plan, struct address_space *space,
			  const struct ledger *kept)
{
	size_t count = kept ? kept->header.record_count : 0;
	struct known *known = alloc_zeroed(count, sizeof(*known));

	for (size_t i = 0; i < count; i++)
		known[i] = (struct known){ kept->records[i].digest, i };
	ADDRESS_SORT(known, count);
	for (struct patch *at = plan->patches; at < plan->patches + plan->patch_count; at++) {
		if (at->refusal)
			continue;
		at->record.digest = digest(at);
		const struct known *same = ADDRESS_FIND(known, count, at->record.digest);

		if (kept && same) {
			at->record = kept->records[same->index];
			at->is_present = kept->presence[same->index] == PRESENT;
		} else if (!place(plan, space, at)) {
			at->refusal = NO_ROOM;
		}
	}
	free(known);
}

int install_plan_store(const struct install_plan *plan, struct tracee *tracee)
{
	const struct ledger_header *header = &plan->header;
	size_t first = header->record_count - plan->new_record_count;
	int error = tracee_write(
		tracee, header->address + LEDGER_RECORDS_OFFSET + first * sizeof(struct record),
		plan->new_records, plan->new_record_count * sizeof(struct record));

	for (size_t i = 0; !error && i < header->pool_count; i++) {
		const struct pool_text *text = &plan->texts[i];

		if (text->size)
			error = tracee_write(
				tracee, header->pools[i].start + header->pools[i].used - text->size,
				text->bytes, text->size);
	}
	return error ?: ledger_store(tracee, header);
}

void install_plan_free(struct install_plan *plan)
{
	for (size_t i = 0; i < MAX_POOLS; i++)
		free(plan->texts[i].bytes);
	free(plan->patches);
	free(plan->new_records);
}

struct patch *install_plan_around(const struct install_plan *plan, uint64_t address)
{
	struct patch *patch = ADDRESS_RANGE(plan->patches, plan->patch_count, address);

	return patch && !patch->refusal && address > patch->start ? patch : NULL;
}
