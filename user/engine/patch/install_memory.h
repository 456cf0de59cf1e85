/*
 * The mappings that a stopped target is given. None is ever unmapped, nor writable and executable
 * at once.
 */
#pragma once

#include "engine/patch/install_ledger.h"
#include "engine/patch/install_request.h"
#include "target/tracee_places.h"

/* Maps a reservation, with that header in it. */
int memory_reserve(struct tracee *tracee, const struct address_space *space,
		   const struct ledger_header *header);
/* Whether no thread is in the reservation or its pools, nor will return there from a handler. */
bool memory_is_vacant(const struct ledger_header *header, const struct places *places);

struct memory_request {
	const struct hook_files *files; /* to renew a vacant hook with; else NULL */
	const struct owner *run;
	int guardian_pid;
	const struct pool *pools; /* all that it is to have */
	size_t pool_count;
};

/* Updates the header, and stores it. A renewed ledger is the run's, and has no records. */
int memory_provide(struct tracee *tracee, const struct address_space *space,
		   struct ledger_header *header, const struct memory_request *request);
/* Gives back all that a vacant hook has used, the shared file included. */
int memory_release(struct tracee *tracee, const struct address_space *space,
		   const struct ledger_header *header);
