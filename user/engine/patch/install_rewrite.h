/*
 * Changes the code of a stopped process, in an order in which it is a valid program after each
 * write: a trampoline does what its window does, so a thread may be sent there before the patch is
 * in.
 */
#pragma once

#include "engine/patch/install_plan.h"
#include "target/tracee_places.h"

struct rewrite {
	struct tracee *tracee;
	struct ledgers *ledgers;
	struct install_plan *plan; /* with no patches, all are taken out */
	struct places *places;
	/* A window is refused if a thread is in it that cannot be moved. Else that is an error. */
	bool is_last_try;
	struct install_result *result;
};

/* If it fails, the code is as it was. The ledgers' `presence` is kept up to date. */
int rewrite_code(const struct rewrite *rewrite);
