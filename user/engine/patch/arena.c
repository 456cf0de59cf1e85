#include "engine/patch/arena.h"
#include "engine/patch/arena_state.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/system.h"
#include "target/tracker.h"

#define TELLING_NS (10 * NS_PER_MS)
#define ARM64_HAS_SVE (1UL << 22) /* in AT_HWCAP */
#define ARM64_HAS_SME (1UL << 23) /* in AT_HWCAP2 */

/* A file that could shrink would let the target end pmbpf with SIGBUS. */
static int open_shared(struct arena *arena)
{
	int fd = arena->files.shared_fd =
		memfd_create(HOOK_SHARED_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	void *shared = MAP_FAILED;

	if (fd >= 0 && !ftruncate(fd, HOOK_SHARED_BYTES) &&
	    !fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		shared = mmap(NULL, HOOK_SHARED_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (shared == MAP_FAILED)
		return log_error(errno, "cannot make the memory that patches count in: %s",
				 strerror(errno));
	arena->shared = shared;
	return 0;
}

/* A hook looks at all else only once it has seen a new sequence number. */
static void publish(struct arena *arena)
{
	__atomic_store_n(&arena->shared->control.sequence, ++arena->sequence, __ATOMIC_SEQ_CST);
}

int arena_open(const struct engine_context *context, struct arena **opened)
{
	const struct engine_options *options = &context->options;
	const struct tracker *tracker = context->tracker;
	const bool is_arm64 = NATIVE_MACHINE == EM_AARCH64;
	struct arena *arena = alloc_zeroed(1, sizeof(*arena));

	*arena = (struct arena){
		.context = *context,
		.files.clocks_fd = -1,
		.valid_marks = alloc_zeroed(VALID_MARKS, sizeof(*arena->valid_marks)),
		.views = alloc_zeroed(HOOK_SHARDS, sizeof(*arena->views)),
		.settings = { .slowest_count = (uint32_t)options->slowest,
			      .slower_than_ns = options->slower_than_ns,
			      .tells_calls = options->listener.take != NULL,
			      .has_sve = is_arm64 && getauxval(AT_HWCAP) & ARM64_HAS_SVE,
			      .has_sme = is_arm64 && getauxval(AT_HWCAP2) & ARM64_HAS_SME,
			      .records_paths = options->paths,
			      .per_thread = options->threads,
			      .follows_children = tracker->options.children,
			      .is_raw = options->raw,
			      .hold_limit_ns = tracker_hold_limit_ns(tracker) },
	};
	hook_code(&arena->files);
	counters_choose(arena);
	int error = open_shared(arena) ?: arena_calibrate(arena);

	*opened = error ? NULL : arena;
	if (error) {
		arena_close(arena);
		return error;
	}
	counters_close_own(arena);
	clocks_open(arena);
	batches_open(arena);
	publish(arena);
	return 0;
}

void arena_close(struct arena *arena)
{
	if (!arena)
		return;
	if (arena->shared) {
		arena_switch(arena, false);
		munmap(arena->shared, HOOK_SHARED_BYTES);
	}
	clocks_close(arena);
	counters_free(arena);
	batches_close(arena);
	if (arena->files.shared_fd >= 0)
		close(arena->files.shared_fd);
	figures_free(&arena->reaped);
	map_free(&arena->prepared);
	map_free(&arena->identities);
	free(arena->reaped_hits);
	free(arena->extra_ns);
	free(arena->anchors);
	free(arena->valid_marks);
	free(arena->views);
	free(arena);
}

const struct hook_files *arena_files(const struct arena *arena)
{
	return &arena->files;
}

bool arena_tell_calls(struct arena *arena)
{
	return batches_drain(arena, monotonic_ns() + TELLING_NS);
}

void arena_switch(struct arena *arena, bool on)
{
	if (on) {
		clocks_switch(arena, true);
		arena_align_clock(arena);
	}
	__atomic_store_n(&arena->shared->control.is_on, on, __ATOMIC_SEQ_CST);
	publish(arena);
	if (!on)
		clocks_switch(arena, false);
}

void arena_mute(struct arena *arena, uint32_t function, bool is_muted)
{
	uint8_t *mutes = &arena->shared->mutes[function % HOOK_MUTES / 8], bit = 1 << function % 8;

	if (function >= HOOK_MUTES || !!(*mutes & bit) == is_muted)
		return;
	__atomic_fetch_xor(mutes, bit, __ATOMIC_SEQ_CST);
	publish(arena);
}

void arena_outdate(struct arena *arena, uint32_t function)
{
	uint64_t mark = arena->sequence + 1;

	if (function == NO_FUNCTION)
		arena->shared->control.valid_from = arena->valid_from = mark;
	else
		arena->shared->valid_marks[function % VALID_MARKS] =
			arena->valid_marks[function % VALID_MARKS] = mark;
	publish(arena);
}

void arena_set_sees_unwinding(struct arena *arena, bool sees)
{
	arena->shared->control.sees_unwinding = arena->sees_unwinding = sees;
}

/* Each thread gives up its shard when it next comes by. Until then, the readout passes it over. */
int arena_reset(struct arena *arena)
{
	struct hook_control *control = &arena->shared->control;

	control->dropped = control->hold_timeouts = 0;
	control->path_was_too_long = control->paths_were_full = control->slow_call_was_missed = 0;
	control->missed_switch_in = control->missed_counts = 0;
	control->read_was_refused = control->keys_were_full = control->values_were_full = 0;
	figures_free(&arena->reaped);
	if (arena->context.options.has_values)
		memset(&arena->shared->keys[(arena_epoch(arena) + 1) % 2], 0,
		       sizeof(struct hook_keys));
	arena->sequence = (uint64_t)(arena_epoch(arena) + 1) << EPOCH_SHIFT;
	publish(arena);
	return 0;
}
