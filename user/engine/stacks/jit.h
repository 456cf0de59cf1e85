/*
 * The frames of the code that a process has generated, named by its perf map. An address that the
 * map does not name yet gets a frame of its own, which learns its function later.
 */
#pragma once

#include "engine/stacks/jit_advice.h"
#include "engine/stacks/stacks.h"

/* Of the names that become frames, which last for the run. */
#define JIT_MAX_FRAME_BYTES ((size_t)64 << 20)

/* What the processes share. Zeroed, it is empty. */
struct jits {
	struct jit_advice advice;
	size_t symbol_bytes, frame_bytes;
	bool has_named_late;
};

struct jit;

struct jit *jit_open(struct jits *jits, struct stacks *stacks, int pid);
/* For a child that was forked at that time: its code has the names that it had in the parent. */
void jit_inherit(struct jit *jit, struct jit *parent, uint64_t time_ns);
/*
 * Takes hold of the process's /tmp while it can. `parent_pid` is 0 if no record has told it.
 * Returns the process that it was forked from, if it lives and has run no other program since; else
 * 0.
 */
int jit_locate(struct jit *jit, int parent_pid);
/* Whether jit_use() has been called, which must come before the next two. */
bool jit_is_used(const struct jit *jit);
void jit_use(struct jit *jit, enum jit_runtime runtime);

/* Brings the names to the time of a sample. Times should not go back. */
void jit_advance(struct jit *jit, uint64_t time_ns);
uint32_t jit_frame(struct jit *jit, uint64_t address);

/* Names the addresses that wait for it, as far as the map goes by now. */
void jit_settle(struct jit *jit, bool may_take_long);
/* For when the process has ended. Its last samples may still follow. */
void jit_end(struct jit *jit);
/* Accepts NULL. */
void jit_close(struct jit *jit);

void jits_warn(const struct jits *jits, const struct stacks *stacks,
	       const struct profile_tree *tree, struct notes *warnings);
void jits_free(struct jits *jits);
