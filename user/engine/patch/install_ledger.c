#include "engine/patch/install_ledger.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "code/window.h"
#include "core/alloc.h"
#include "hook_memory.h"

/* Another layout needs another magic. */
#define MAGIC "pmbpf ledger 1\0"

_Static_assert(sizeof(struct ledger_header) <= LEDGER_STUB_OFFSET, "a header lies within a page");

const uint8_t *code_cache_read(struct code_cache *cache, uint64_t address, size_t size)
{
	uint64_t page = address & ~(SMALLEST_PAGE_BYTES - 1);

	if (cache->address != page) {
		cache->address = page;
		cache->size =
			tracee_read_some(cache->tracee, page, cache->bytes, sizeof(cache->bytes));
	}
	return address - page + size <= cache->size ? cache->bytes + (address - page) : NULL;
}

static bool is_mix(const uint8_t *bytes, const uint8_t *head, const uint8_t *tail, size_t split,
		   size_t size)
{
	return !memcmp(bytes, head, split) && !memcmp(bytes + split, tail + split, size - split);
}

/*
 * A kill can cut a write short at the end of a page, and a uprobe can be set on a jump. Any other
 * bytes belong to a module that has taken the place of the patched one.
 */
enum presence edit_presence(struct code_cache *cache, const struct edit *edit)
{
	const uint8_t *bytes = code_cache_read(cache, edit->address, edit->size);
	size_t split = SMALLEST_PAGE_BYTES - edit->address % SMALLEST_PAGE_BYTES;

	if (!bytes || !memcmp(bytes, edit->original, edit->size))
		return ABSENT;
	if (!memcmp(bytes, edit->patched, edit->size))
		return PRESENT;
	if (split < edit->size &&
	    (is_mix(bytes, edit->patched, edit->original, split, edit->size) ||
	     is_mix(bytes, edit->original, edit->patched, split, edit->size)))
		return PARTLY_PRESENT;
	return is_mix(bytes, (uint8_t[]){ X86_BREAKPOINT }, edit->patched, 1, edit->size)
		       ? PARTLY_PRESENT
		       : ABSENT;
}

/* A short jump is the same for any trampoline, so only its hop tells whose it is. */
enum presence record_presence(struct code_cache *cache, const struct record *record)
{
	enum presence hop = record->hop.size ? edit_presence(cache, &record->hop) : PRESENT;
	enum presence jump = hop == ABSENT ? ABSENT : edit_presence(cache, &record->jump);

	if (!record->hop.size || hop == ABSENT)
		return jump;
	return hop == PRESENT && jump == PRESENT ? PRESENT : PARTLY_PRESENT;
}

struct ledger_header ledger_header_new(uint64_t reservation)
{
	return (struct ledger_header){ .magic = MAGIC,
				       .address = reservation + LEDGER_GUARD_BYTES,
				       .size = RESERVATION_BYTES };
}

void ledger_header_reset(struct ledger_header *header)
{
	header->owner = (struct owner){ 0 };
	header->stage = HOOK_IS_UNMAPPED;
	header->record_count = 0;
	for (size_t i = 0; i < header->pool_count; i++)
		header->pools[i].used = 0;
}

int ledger_store(struct tracee *tracee, const struct ledger_header *header)
{
	return tracee_write(tracee, header->address, header, sizeof(*header));
}

/* The target can forge all of it, but only its own memory is ever written on a ledger's word. */
static bool read_header(struct tracee *tracee, const struct area *area,
			struct ledger_header *header)
{
	return area->is_executable && !area->is_writable && !area->inode &&
	       area->end - area->start == LEDGER_BYTES &&
	       !tracee_read(tracee, area->start, header, sizeof(*header)) &&
	       !memcmp(header->magic, MAGIC, sizeof(header->magic)) &&
	       header->address == area->start && header->pool_count <= MAX_POOLS &&
	       header->record_count <= MAX_RECORDS;
}

static int read_records(struct tracee *tracee, struct ledger *ledger)
{
	struct code_cache cache = { .tracee = tracee };
	size_t count = ledger->header.record_count;

	ledger->records = alloc_zeroed(count, sizeof(*ledger->records));
	ledger->presence = alloc_zeroed(count, sizeof(*ledger->presence));
	if (tracee_read(tracee, ledger->header.address + LEDGER_RECORDS_OFFSET, ledger->records,
			count * sizeof(*ledger->records)))
		return TRACEE_UNSETTLED;
	for (size_t i = 0; i < count; i++) {
		struct record *record = &ledger->records[i];

		if (!record->jump.size || record->jump.size > MAX_EDIT_BYTES ||
		    record->hop.size > MAX_EDIT_BYTES)
			*record = (struct record){ 0 };
		ledger->presence[i] = record_presence(&cache, record);
	}
	return 0;
}

int ledgers_read(struct tracee *tracee, const struct address_space *space, struct ledgers *ledgers)
{
	struct ledger ledger = { 0 };
	int error = 0;

	*ledgers = (struct ledgers){ 0 };
	for (size_t i = 0; !error && i < space->count; i++) {
		if (!read_header(tracee, &space->areas[i], &ledger.header))
			continue;
		error = read_records(tracee, &ledger);
		*ARRAY_APPEND(ledgers->items, ledgers->count) = ledger;
	}
	return error;
}

void ledgers_free(struct ledgers *ledgers)
{
	for (size_t i = 0; i < ledgers->count; i++) {
		free(ledgers->items[i].records);
		free(ledgers->items[i].presence);
	}
	free(ledgers->items);
	*ledgers = (struct ledgers){ 0 };
}

int ledgers_claim(struct tracee *tracee, struct ledgers *ledgers)
{
	struct ledger_header now;
	int error = 0;

	for (size_t i = 0; !error && i < ledgers->count; i++) {
		struct ledger_header *header = &ledgers->items[i].header;

		if (tracee_read(tracee, header->address, &now, sizeof(now)) ||
		    memcmp(&now, header, sizeof(now)) != 0)
			return TRACEE_UNSETTLED;
		header->generation++;
		error = ledger_store(tracee, header);
	}
	return error;
}

static uint64_t pid_namespace(int id)
{
	char *path = alloc_printf("/proc/%d/ns/pid", id);
	struct stat status = { 0 };

	stat(path, &status);
	free(path);
	return status.st_ino;
}

int owner_of_run(int shared_fd, struct owner *owner)
{
	int id = proc_self();
	struct stat status;

	if (fstat(shared_fd, &status))
		return -errno;
	*owner = (struct owner){ status.st_dev, status.st_ino, (uint64_t)getpid(),
				 pid_namespace(id), proc_start_time(id) };
	return 0;
}

bool ledger_is_of(const struct ledger *ledger, const struct owner *run)
{
	return ledger->header.owner.device == run->device &&
	       ledger->header.owner.inode == run->inode;
}

/* It may be in another pid namespace, and even in one that cannot be seen from here. */
static bool may_live(const struct owner *owner, const struct owner *run)
{
	size_t count;
	int *ids = proc_list(&count, "/proc");
	bool lives = run->pid_namespace != owner->pid_namespace &&
		     run->pid_namespace != FIRST_PID_NAMESPACE_INODE;

	for (size_t i = 0; i < count; i++) {
		if (proc_start_time(ids[i]) == owner->start_time &&
		    (uint64_t)proc_innermost_id(ids[i]) == owner->pid) {
			lives = !proc_has_ended(ids[i]);
			break;
		}
	}
	free(ids);
	return lives;
}

bool ledger_is_taken(const struct ledger *ledger, const struct owner *run)
{
	const struct owner *owner = &ledger->header.owner;
	bool is_this_pmbpf = owner->pid == run->pid && owner->start_time == run->start_time;

	return owner->inode && !ledger_is_of(ledger, run) && !is_this_pmbpf && may_live(owner, run);
}
