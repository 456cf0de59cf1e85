#include "engine/patch/install_rewrite.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/alloc.h"

#define OCCUPIED                                                                                   \
	"a thread stayed in the middle of the instructions to replace, and could not be moved"
#define OUT_OF_REACH "an earlier trampoline leads into it, and cannot reach the new one"

#ifdef __aarch64__
#define ARCHITECTURE (&architecture_aarch64)
#else
#define ARCHITECTURE (&architecture_x86_64)
#endif

struct rewriter {
	const struct rewrite *job;
	struct edit *done; /* to undo */
	size_t done_count;
	size_t written, restored;
};

/*
 * Only these bytes are written: the kernel may be taking a uprobe out of the same page. A kill can
 * come between two pages of a write, so the second is copied beforehand, to leave it no time.
 */
static int write_code(struct rewriter *rewriter, uint64_t address, const uint8_t *from,
		      const uint8_t *to, size_t size)
{
	struct tracee *tracee = rewriter->job->tracee;
	struct edit *undo = ARRAY_APPEND(rewriter->done, rewriter->done_count);
	uint64_t last = address + size - 1;

	*undo = (struct edit){ .address = address, .size = (uint8_t)size };
	memcpy(undo->original, from, size);
	if ((address ^ last) >= (uint64_t)getpagesize())
		tracee_write(tracee, last, &from[size - 1], 1);
	return tracee_write(tracee, address, to, size);
}

static int apply(struct rewriter *rewriter, const struct edit *edit)
{
	return write_code(rewriter, edit->address, edit->original, edit->patched, edit->size);
}

static int revert(struct rewriter *rewriter, const struct edit *edit)
{
	return write_code(rewriter, edit->address, edit->patched, edit->original, edit->size);
}

static bool is_new(const struct patch *patch)
{
	return patch && !patch->refusal && !patch->is_present;
}

/* A signal frame inside an instruction can only be the remains of one. */
static int find_blocked(const struct rewrite *job)
{
	int error = 0;

	for (size_t i = 0; i < job->places->count; i++) {
		const struct place *place = &job->places->items[i];
		struct patch *patch = install_plan_around(job->plan, place->pc);

		if (!is_new(patch) || place->kind == PLACE_FRAME ||
		    (place->kind == PLACE_THREAD && patch_translate(patch, place->pc)))
			continue;
		patch->refusal = OCCUPIED;
		error = job->is_last_try ? 0 : TRACEE_UNSETTLED;
	}
	return error;
}

static bool is_kept(const struct rewrite *job, const struct record *record)
{
	const struct patch *patch =
		ADDRESS_FIND(job->plan->patches, job->plan->patch_count, record->jump.address);

	return patch && patch->is_present && patch->record.trampoline == record->trampoline;
}

/* A thread at a hop has done nothing yet but the short jump. */
static int take_out(struct rewriter *rewriter, struct code_cache *cache,
		    const struct record *record)
{
	const struct rewrite *job = rewriter->job;
	int error = 0;

	if (record_presence(cache, record) == ABSENT)
		return 0;
	rewriter->restored++;
	if (edit_presence(cache, &record->jump) != ABSENT)
		error = revert(rewriter, &record->jump);
	if (!record->hop.size)
		return error;
	for (size_t i = 0; !error && i < job->places->count; i++) {
		if (job->places->items[i].pc == record->hop.address)
			error = place_move(job->tracee, &job->places->items[i],
					   record->jump.address);
	}
	return error ?: revert(rewriter, &record->hop);
}

/* Patches that are in never overlap, so one's removal leaves the cache right for the others. */
static int take_out_unwanted(struct rewriter *rewriter)
{
	const struct rewrite *job = rewriter->job;
	struct code_cache cache = { .tracee = job->tracee };
	int error = 0;

	for (size_t i = 0; i < job->ledgers->count; i++) {
		struct ledger *ledger = &job->ledgers->items[i];

		for (size_t j = 0; !error && j < ledger->header.record_count; j++) {
			if (ledger->presence[j] == ABSENT || is_kept(job, &ledger->records[j]))
				continue;
			error = take_out(rewriter, &cache, &ledger->records[j]);
			ledger->presence[j] = ABSENT;
		}
	}
	return error;
}

/*
 * Any old trampoline may have a thread in it, or in the hook below it. If the end of its window is
 * inside a new one, it has to go on in the new trampoline, for just as long as that is so.
 */
static int redirect(struct rewriter *rewriter, struct code_cache *cache,
		    const struct record *record)
{
	struct patch *patch = install_plan_around(rewriter->job->plan, record->end);
	uint64_t target = patch ? patch_translate(patch, record->end) : 0;
	uint8_t jump[MAX_HOP_BYTES];
	size_t size = target ? trampoline_jump(ARCHITECTURE, record->way_back, target, jump) : 0;

	if (target && !size && is_new(patch))
		patch->refusal = OUT_OF_REACH;
	size = size ?: trampoline_jump(ARCHITECTURE, record->way_back, record->end, jump);
	const uint8_t *found = code_cache_read(cache, record->way_back, size);

	return found && memcmp(found, jump, size) != 0
		       ? write_code(rewriter, record->way_back, found, jump, size)
		       : 0;
}

static int redirect_old_trampolines(struct rewriter *rewriter)
{
	const struct rewrite *job = rewriter->job;
	struct code_cache cache = { .tracee = job->tracee };
	int error = 0;

	for (size_t i = 0; i < job->ledgers->count; i++) {
		const struct ledger *ledger = &job->ledgers->items[i];

		for (size_t j = 0; !error && j < ledger->header.record_count; j++) {
			if (ledger->records[j].way_back && ledger->presence[j] == ABSENT)
				error = redirect(rewriter, &cache, &ledger->records[j]);
		}
	}
	return error;
}

static int move_threads(const struct rewrite *job)
{
	int error = 0;

	for (size_t i = 0; !error && i < job->places->count; i++) {
		struct place *place = &job->places->items[i];
		const struct patch *patch = install_plan_around(job->plan, place->pc);
		uint64_t pc = is_new(patch) ? patch_translate(patch, place->pc) : 0;

		if (pc)
			error = place_move(job->tracee, place, pc);
	}
	return error;
}

static int put_in(struct rewriter *rewriter)
{
	const struct install_plan *plan = rewriter->job->plan;
	int error = 0;

	for (const struct patch *at = plan->patches;
	     !error && at < plan->patches + plan->patch_count; at++) {
		if (!is_new(at))
			continue;
		error = at->record.hop.size ? apply(rewriter, &at->record.hop) : 0;
		error = error ?: apply(rewriter, &at->record.jump);
		rewriter->written++;
	}
	return error;
}

/* A module may have been unloaded, or a probe set, since the plan was made. */
static int verify_again(const struct rewrite *job)
{
	struct code_cache cache = { .tracee = job->tracee };
	int error = 0;

	for (size_t i = 0; i < job->plan->patch_count; i++) {
		struct patch *patch = &job->plan->patches[i];

		if (is_new(patch) && !patch_verify(patch, &cache) && !job->is_last_try)
			error = TRACEE_UNSETTLED;
	}
	return error;
}

int rewrite_code(const struct rewrite *job)
{
	struct rewriter rewriter = { .job = job };
	int error = find_blocked(job);

	error = error ?: take_out_unwanted(&rewriter);
	error = error ?: verify_again(job);
	error = error ?: redirect_old_trampolines(&rewriter);
	error = error ?: move_threads(job);
	error = error ?: put_in(&rewriter);
	while (error && rewriter.done_count--) {
		const struct edit *undo = &rewriter.done[rewriter.done_count];

		tracee_write(job->tracee, undo->address, undo->original, undo->size);
	}
	job->result->written += error ? 0 : rewriter.written;
	job->result->restored += error ? 0 : rewriter.restored;
	free(rewriter.done);
	return error;
}
