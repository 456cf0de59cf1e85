/* All of an install that can be worked out while the target runs. */
#pragma once

#include "code/trampoline.h"
#include "engine/patch/install_ledger.h"
#include "engine/patch/install_request.h"

/* A window in one mapping of its module. */
struct patch {
	uint64_t start, end; /* in the process */
	const struct module_patches *module;
	const struct window *window;
	const struct hook_site *sites;
	uint64_t load_bias;
	const char *refusal;
	struct record record;
	bool is_present;
};

struct pool_text {
	uint8_t *bytes; /* what is to follow the pool's used part */
	size_t size;
};

struct install_plan {
	struct patch *patches; /* by rising address */
	size_t patch_count;
	struct ledger_header header; /* as it will be */
	struct pool_text texts[MAX_POOLS];
	struct record *new_records;
	size_t new_record_count;
};

/* Finds where the windows lie, and refuses those that hold neither the file's bytes nor a patch. */
void install_plan_locate(struct install_plan *plan, struct tracee *tracee,
			 const struct address_space *space, const struct install_request *request,
			 const struct ledgers *ledgers);
/*
 * Gives each patch a record: one of `kept`, which may be NULL, or a new one in `plan->header`'s
 * pools. It claims more pools from `space` as it needs them.
 */
void install_plan_lay_out(struct install_plan *plan, struct address_space *space,
			  const struct ledger *kept);
/* Writes the new trampolines and their records, and then the header. No thread can reach them yet.
 */
int install_plan_store(const struct install_plan *plan, struct tracee *tracee);
void install_plan_free(struct install_plan *plan);

/* The patch that is not refused, and has that address inside it, after its start; else NULL. */
struct patch *install_plan_around(const struct install_plan *plan, uint64_t address);
/* Where in its trampoline a thread goes on that is at that address; 0 if nowhere. */
uint64_t patch_translate(const struct patch *patch, uint64_t address);
/* Whether its window and its hop hold the file's bytes. If not, it is refused. */
bool patch_verify(struct patch *patch, struct code_cache *cache);
