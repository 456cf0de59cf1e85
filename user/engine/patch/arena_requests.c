/* The hook's requests. A thread that is held goes on when its request's word changes. */
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "core/alloc.h"
#include "core/system.h"

#define STATE_MASK ((1U << REQUEST_STATE_BITS) - 1)

/* A child of vfork, or of posix_spawn, passes for the thread that waits for it. */
static int find_borrower(const struct prepared *prepared, struct identity lender, uint32_t serial)
{
	char *line = system_line("", "/proc/%d/task/%d/children", lender.pid, lender.tid);
	char *at = line;
	int child = 0;

	while (at && (child = (int)strtol(at, &at, 10)) > 0 &&
	       !arena_has_serial(prepared, child, serial))
		;
	free(line);
	return child;
}

/* False for one that cannot be answered, or needs no more answer. */
static bool understand(struct arena *arena, const struct posted_request *posted,
		       struct hook_request *request)
{
	const struct hook_shard *thread = &posted->thread;
	const struct prepared *prepared =
		map_find(&arena->prepared, (struct key){ thread->pid, 0 });

	/* To trace a thread that has long gone on would be to wait for an exec that never comes. */
	if (!prepared || (posted->role & HOOK_EXEC && !posted->is_waiting))
		return false;
	int pid = thread->fork ? arena_find_fork(arena, prepared, thread->fork) : (int)thread->pid;
	struct identity identity = arena_identify(arena, thread, pid);

	if (pid <= 0 || (posted->role && !arena_has_serial(prepared, pid, posted->process)))
		return false;
	/* The thread may be made up. Counters must be its very own. */
	if (identity.tid <= 0 || (tgkill(pid, identity.tid, 0) && errno == ESRCH))
		identity.tid = posted->role == HOOK_ASKS_FOR_COUNTERS ? 0 : pid;
	int borrower =
		posted->role & HOOK_EXEC ? find_borrower(prepared, identity, posted->process) : 0;

	*request = (struct hook_request){
		.type = posted->role & HOOK_EXEC   ? REQUEST_EXEC
			: posted->role & HOOK_MOVE ? REQUEST_MOVE
			: posted->role & HOOK_EXIT ? REQUEST_EXIT
			: posted->role & HOOK_MAIN ? REQUEST_MAIN
			: posted->role             ? REQUEST_LOADER
						   : REQUEST_RETURN_SITE,
		.pid = borrower ? borrower : identity.pid,
		.tid = borrower ? borrower : identity.tid,
		.function = posted->function,
		.address = posted->address,
		.ticket = posted->word >> REQUEST_STATE_BITS,
	};
	if (posted->role != HOOK_ASKS_FOR_COUNTERS)
		return true;
	if (identity.tid && posted->is_waiting)
		counters_give(arena, prepared->hook_address, request);
	else if (!arena->why_counters_failed)
		arena->why_counters_failed = alloc_string(
			identity.tid ? "pmbpf was too late to give a thread its counters"
				     : "the program keeps its threads' ids where pmbpf cannot find "
				       "them; use --engine uprobe");
	return false;
}

bool arena_next_request(struct arena *arena, struct hook_request *request)
{
	struct hook_control *control = &arena->shared->control;

	if (!READ_ONCE(control->posted))
		return false;
	__atomic_store_n(&control->posted, false, __ATOMIC_SEQ_CST);
	for (size_t i = 0; i < HOOK_REQUESTS; i++) {
		struct posted_request *place = &arena->shared->requests[i], posted;
		uint32_t word = __atomic_load_n(&place->word, __ATOMIC_SEQ_CST);

		if ((word & STATE_MASK) != REQUEST_POSTED)
			continue;
		memcpy(&posted, place, sizeof(posted));
		posted.word = word;
		bool is_understood = understand(arena, &posted, request);

		__atomic_store_n(&place->word,
				 is_understood && posted.role ? (word & ~STATE_MASK) | REQUEST_TAKEN
							      : 0,
				 __ATOMIC_SEQ_CST);
		if (is_understood) {
			__atomic_store_n(&control->posted, true, __ATOMIC_SEQ_CST);
			return true;
		}
	}
	control->is_late = false;
	return false;
}

void arena_release(struct arena *arena, const struct hook_request *request)
{
	for (size_t i = 0; i < HOOK_REQUESTS; i++) {
		uint32_t word = request->ticket << REQUEST_STATE_BITS | REQUEST_TAKEN;

		__atomic_compare_exchange_n(&arena->shared->requests[i].word, &word, 0, false,
					    __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
	}
}
