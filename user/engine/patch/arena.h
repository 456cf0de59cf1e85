/* pmbpf's side of the hook: its code, its settings, and the memory in which it counts. */
#pragma once

#include "engine/engine.h"
#include "engine/patch/install.h"

struct arena;

/* Why the hook cannot run on this machine; NULL if it can. */
const char *arena_check(void);
/*
 * Calibrates the hook in pmbpf's own process. It uses BPF if the tracker does. The list of events
 * is left to the uprobe engine: arena_read() gives the reason for each that the hook cannot
 * measure.
 */
int arena_open(const struct engine_context *context, struct arena **arena);
void arena_close(struct arena *arena);

const struct hook_files *arena_files(const struct arena *arena);
/* The offset in the hook's code of the handler for such a site. */
uint64_t arena_handler(const struct hook_site *site);
/* See struct install_request. */
int arena_prepare(struct arena *arena, struct tracee *tracee, int pid, uint64_t hook_address,
		  bool is_fresh);

#define WHY_READS_ARE_FILTERED                                                                     \
	"a patch follows pointers with process_vm_readv, which a seccomp filter or the kernel "    \
	"forbids here"

/* Whether the process's seccomp filters let the hook follow pointers. It may stop the process. */
bool arena_filters_allow_reads(const struct scope *scope, struct tracee *tracee, int pid);
/*
 * With `may_read`, each process's hook follows pointers from its next arena_prepare() on, if its
 * filters allow that. All that while, it must have HOOK_PRCTL and HOOK_SYSCALL wherever a new
 * filter can come from. `why_not` is a constant, or NULL. Returns whether the processes must be
 * told.
 */
bool arena_permit_reads(struct arena *arena, bool may_read, const char *why_not);
/* Tells a process's hook which return addresses have a ROLE_RETURN_SITE now. */
int arena_set_return_sites(struct tracee *tracee, uint64_t hook_address, const uint64_t *addresses,
			   size_t count);

/* These act on all processes at once. It begins stopped, and while it is, no thread is held. */
void arena_switch(struct arena *arena, bool on);
/* While a function is muted, no call of it begins. */
void arena_mute(struct arena *arena, uint32_t function, bool is_muted);
/* The function's calls in progress become lost; with NO_FUNCTION, all do. */
void arena_outdate(struct arena *arena, uint32_t function);
void arena_set_sees_unwinding(struct arena *arena, bool sees);
int arena_reset(struct arena *arena);

/* What the hook asks for. It comes from the target, so it may be anything. */
struct hook_request {
	enum {
		REQUEST_LOADER, /* held */
		REQUEST_EXEC,   /* held; `address` is that of the path */
		REQUEST_MAIN,   /* held */
		REQUEST_MOVE,   /* held */
		REQUEST_EXIT,   /* held */
		REQUEST_RETURN_SITE,
	} type;
	int pid, tid; /* in pmbpf's namespace; `tid` only if it is held */
	uint32_t function;
	uint64_t address;
	uint32_t ticket;
};

/* A held thread spins, and wakes nobody. So ask often: this costs a load if there is none. */
bool arena_next_request(struct arena *arena, struct hook_request *request);
void arena_release(struct arena *arena, const struct hook_request *request);

/* Takes over the figures of threads that have ended, and frees their memory. Call it now and then.
 */
void arena_reap(struct arena *arena);
/*
 * Sets the meter's `group_ns`, `last_tids`, and each function's `hits` and `counted_hits`. A muted
 * function's entries are hits too.
 */
void arena_meter(struct arena *arena, struct meter *meter);
/* The CPU time that the hook had added to all of a function's calls, at that reading. */
double arena_cost_ns(const struct arena *arena, const struct meter *meter, uint32_t function);
/* Tells the listener of calls, for some milliseconds at most. Returns whether more are waiting. */
bool arena_tell_calls(struct arena *arena);
/* As the engine's read(). */
int arena_read(struct arena *arena, const size_t *rows, struct profile *profile);
