/*
 * System calls that one thread of a stopped process makes for pmbpf. It makes them in a stub, whose
 * remaining code closes what it was given and restores the thread, should pmbpf die.
 */
#pragma once

#include "target/tracee.h"
#include "target/tracee_proc.h"

#define WORKSPACE_CODE_BYTES 256
#define WORKSPACE_DATA_BYTES LARGEST_PAGE_BYTES
#define MAX_GIVEN_FILES 2

/* Memory of the process that nothing else uses: some executable, and some writable. */
struct workspace {
	uint64_t code, data;
};

struct injection;

/*
 * Within tracee_while_stopped(). Without a workspace, it borrows the unused end of the vDSO, and on
 * arm64 a little below the first thread's stack.
 */
int injection_begin(struct tracee *tracee, const struct address_space *space,
		    const struct workspace *workspace, struct injection **injection);
/* The thread is then as it was. Accepts NULL. */
int injection_end(struct injection *injection);

/* Returns the call's result, or a negative errno. */
int64_t injection_call(struct injection *injection, long number, const uint64_t arguments[6]);
#define INJECT(injection, number, ...)                                                             \
	injection_call((injection), (number), (const uint64_t[6]){ __VA_ARGS__ })

/* Gives the process these files until the end, and puts its descriptors in their place. Only once.
 */
int injection_give(struct injection *injection, int *fds, size_t count);
