/*
 * What pmbpf keeps in a target, where the target cannot write: who has patched it, its pools of
 * trampolines, and a record of each trampoline. Whether a patch is in is not recorded: the code
 * shows it. So a ledger is right whenever pmbpf dies.
 *
 * A reservation holds a guard page, the ledger, a workspace for injected calls, and then the parts
 * of hook.h. A process has a second one only if a thread would not leave the first.
 */
#pragma once

#include "hook.h"
#include "target/tracee_inject.h"

/* Offsets from the ledger's address. The guard keeps it at the start of a line of /proc/PID/maps.
 */
#define LEDGER_GUARD_BYTES LARGEST_PAGE_BYTES
#define LEDGER_STUB_OFFSET 4096
#define LEDGER_RECORDS_OFFSET (LEDGER_STUB_OFFSET + WORKSPACE_CODE_BYTES)
#define LEDGER_BYTES (32UL << 20)
#define LEDGER_HOOK_OFFSET (LEDGER_BYTES + WORKSPACE_DATA_BYTES)
#define RESERVATION_BYTES (LEDGER_GUARD_BYTES + LEDGER_HOOK_OFFSET + HOOK_BYTES)

#define MAX_POOLS 160
#define MAX_RECORDS ((LEDGER_BYTES - LEDGER_RECORDS_OFFSET) / sizeof(struct record))
#define MAX_EDIT_BYTES 15

/* A run is known by its shared file, and its pmbpf by the rest. */
struct owner {
	uint64_t device, inode; /* 0 for no one */
	uint64_t pid, pid_namespace, start_time;
};

struct pool {
	uint64_t start, size, used;
};

/* One write stores it, since it lies within a page. */
struct ledger_header {
	char magic[16];
	uint64_t address, size;
	uint64_t generation; /* rises before anything changes */
	struct owner owner;
	enum {
		HOOK_IS_UNMAPPED,
		HOOK_IS_MAPPED,
		HOOK_IS_PREPARED,
	} stage; /* for its owner */
	uint32_t record_count, pool_count, unused;
	struct pool pools[MAX_POOLS];
};

struct edit {
	uint64_t address;
	uint8_t size; /* 0 if there is none */
	uint8_t original[MAX_EDIT_BYTES], patched[MAX_EDIT_BYTES];
};

/* It never changes, nor do its sites and its trampoline, but for the jump back. */
struct record {
	struct edit jump, hop;
	uint64_t end;        /* of the window */
	uint64_t trampoline; /* its sites lie before it */
	uint64_t way_back;   /* the jump to `end`; 0 if there is none */
	uint64_t digest;     /* of all that it was made from */
};

enum presence {
	ABSENT,
	PARTLY_PRESENT,
	PRESENT,
};

struct ledger {
	struct ledger_header header;
	struct record *records;
	enum presence *presence; /* of each record's patch, when the ledger was read */
};

struct ledgers {
	struct ledger *items;
	size_t count;
};

int ledgers_read(struct tracee *tracee, const struct address_space *space, struct ledgers *ledgers);
void ledgers_free(struct ledgers *ledgers);
/* Within a stop, before any change. TRACEE_UNSETTLED if one has changed since it was read. */
int ledgers_claim(struct tracee *tracee, struct ledgers *ledgers);

/* For a reservation that is yet to be mapped there. */
struct ledger_header ledger_header_new(uint64_t reservation);
/* Leaves it with no owner and no records, and with its pools empty. */
void ledger_header_reset(struct ledger_header *header);
int ledger_store(struct tracee *tracee, const struct ledger_header *header);

int owner_of_run(int shared_fd, struct owner *owner);
bool ledger_is_of(const struct ledger *ledger, const struct owner *run);
/* Whether it is another pmbpf's, which may still run. */
bool ledger_is_taken(const struct ledger *ledger, const struct owner *run);

/* Reads code a page at a time. It is out of date after any write. */
struct code_cache {
	struct tracee *tracee;
	uint64_t address;
	size_t size;
	uint8_t bytes[SMALLEST_PAGE_BYTES + 64];
};

/* At most 64 bytes; NULL if they are not mapped. */
const uint8_t *code_cache_read(struct code_cache *cache, uint64_t address, size_t size);
enum presence edit_presence(struct code_cache *cache, const struct edit *edit);
enum presence record_presence(struct code_cache *cache, const struct record *record);
