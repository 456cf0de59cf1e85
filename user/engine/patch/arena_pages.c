/* Mapping the pages of one thread's perf events into its process, where its hook reads them. */
#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/alloc.h"
#include "engine/patch/install_ledger.h"

struct giving {
	const struct hook_settings *settings;
	struct tracee *tracee;
	struct address_space space;
	uint64_t hook_address, place, token;
	int fds[HOOK_COUNTERS];
};

/* That of a thread that has ended, or a new one. NULL if there is none. */
static struct counted_thread *take_place(struct arena *arena)
{
	size_t bytes = (size_t)arena->settings.counter_count * arena->settings.page_bytes;

	for (size_t i = 0; i < arena->counted_count; i++) {
		struct counted_thread *counted = &arena->counted[i];

		if (tgkill(counted->pid, counted->tid, 0) && errno == ESRCH) {
			if (counted->inherited_fd >= 0)
				close(counted->inherited_fd);
			return counted;
		}
	}
	return arena->counted_count < MIN(HOOK_COUNTED_THREADS, HOOK_COUNTERS_BYTES / bytes)
		       ? ARRAY_APPEND(arena->counted, arena->counted_count)
		       : NULL;
}

static int map_some(const struct giving *giving, size_t first, size_t count)
{
	uint64_t ledger = giving->hook_address - LEDGER_HOOK_OFFSET;
	uint64_t page_bytes = giving->settings->page_bytes;
	uint64_t pages = giving->hook_address + HOOK_COUNTERS_OFFSET +
			 (giving->place * giving->settings->counter_count + first) * page_bytes;
	struct workspace workspace = { ledger + LEDGER_STUB_OFFSET, ledger + LEDGER_BYTES };
	struct injection *injection = NULL;
	int fds[MAX_GIVEN_FILES];

	memcpy(fds, giving->fds + first, count * sizeof(*fds));
	int error = injection_begin(giving->tracee, &giving->space, &workspace, &injection)
			    ?: injection_give(injection, fds, count);

	for (size_t i = 0; !error && i < count; i++) {
		uint64_t at = pages + i * page_bytes;
		int64_t result = INJECT(injection, SYS_mmap, at, page_bytes, PROT_READ,
					MAP_SHARED | MAP_FIXED, (uint64_t)fds[i]);

		error = result < 0 ? (int)result : 0;
		/* A failure may have left a hole in the reservation. */
		if (error)
			INJECT(injection, SYS_mmap, at, page_bytes, PROT_READ,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1ULL);
	}
	int end_error = injection_end(injection);

	return error ? error : end_error;
}

static int give_stopped(void *context)
{
	const struct giving *giving = context;
	size_t count = giving->settings->counter_count;
	char magic[sizeof(struct hook_header)];
	int error = tracee_read(giving->tracee, giving->hook_address, magic, sizeof(magic));

	/* It may have run another program since it asked. */
	if (!error && memcmp(magic, HOOK_MAGIC, sizeof(magic)) != 0)
		error = TRACEE_ENDED;
	for (size_t first = 0; !error && first < count; first += MAX_GIVEN_FILES)
		error = map_some(giving, first, MIN(count - first, MAX_GIVEN_FILES));
	return error ? error
		     : tracee_write(giving->tracee,
				    giving->hook_address + HOOK_SETTINGS_OFFSET +
					    offsetof(struct hook_given, tokens) +
					    giving->place * sizeof(giving->token),
				    &giving->token, sizeof(giving->token));
}

static int stop_and_give(void *context)
{
	struct giving *giving = context;
	uint64_t paused_ns = 0;

	return tracee_while_stopped(giving->tracee, give_stopped, giving, &paused_ns);
}

static int give(struct giving *giving, int pid)
{
	int error = tracee_open(pid, &giving->tracee)
			    ?: address_space_read(giving->tracee, &giving->space);

	if (!error)
		error = tracee_needs_shelter(giving->tracee)
				? tracee_in_shelter(stop_and_give, giving)
				: stop_and_give(giving);
	address_space_free(&giving->space);
	tracee_close(giving->tracee);
	return error;
}

void counters_give(struct arena *arena, uint64_t hook_address, const struct hook_request *request)
{
	struct giving giving = { &arena->settings, .hook_address = hook_address,
				 .token = request->address };
	struct counted_thread *counted = arena->settings.counter_count ? take_place(arena) : NULL;
	size_t opened = 0;
	int error = counted ? 0 : -ENOSPC;

	while (!error && opened < arena->settings.counter_count) {
		int fd = counter_open(&arena->counters[opened].attribute, request->tid, false);

		if (fd < 0)
			error = fd;
		else
			giving.fds[opened++] = fd;
	}
	if (counted) {
		*counted = (struct counted_thread){ request->pid, request->tid, -1 };
		giving.place = (uint64_t)(counted - arena->counted);
	}
	/*
	 * A child of posix_spawn passes for its parent in the hook. On arm64 it would die of
	 * reading a counter, unless it has one of its own.
	 */
	if (!error && NATIVE_MACHINE == EM_AARCH64) {
		counted->inherited_fd =
			counter_open(&arena->counters[0].attribute, request->tid, true);
		error = MIN(counted->inherited_fd, 0);
	}
	if (!error)
		error = give(&giving, request->pid);
	while (opened)
		close(giving.fds[--opened]);
	if (error && error != -ESRCH && !arena->why_counters_failed)
		arena->why_counters_failed =
			alloc_printf("thread %d could not be given its counters: %s", request->tid,
				     counted ? strerror(-error) : "too many threads have some");
}
