/* What each architecture supplies to windows and trampolines. */
#pragma once

#include <string.h>

#include "code/insn.h"

enum trait {
	TRAIT_PINNED = 1 << 0,    /* it works only where it is */
	TRAIT_MAY_FAULT = 1 << 1, /* through a pointer, or by dividing */
	TRAIT_RECEIVES = 1 << 2,  /* the CPU may insist that an indirect branch lands on it */
};

/* Writes code that is to run at `address`. */
struct emitter {
	uint8_t *bytes;
	size_t size, capacity;
	uint64_t address;
	bool has_failed; /* for want of room or of reach */
};

/* An instruction of the target, with `vaddr` and `target` as they are in its process. */
struct original {
	const uint8_t *bytes;
	struct insn insn;
};

struct patching {
	/* The bytes hold an instruction that `struct architecture` has decoded. */
	unsigned (*traits)(const uint8_t *bytes, size_t size, bool is_in_go);
	/* Whether it is a form of padding that toolchains use, and so holds no data. */
	bool (*is_filler)(const uint8_t *bytes, size_t length);
	/* The size of a sequence that starts here and must stay in one piece; else 0. */
	size_t (*sequence_size)(const uint8_t *bytes, size_t size);
	bool (*may_hold_call)(const uint8_t *bytes, size_t size);

	void (*write_jump)(struct emitter *out, uint64_t target);
	void (*write_short_jump)(struct emitter *out, uint64_t target);
	/* Of that length, so that it leaves the same return address as the call that it replaces.
	 */
	void (*write_call)(struct emitter *out, uint64_t target, size_t length);
	void (*write_hook)(struct emitter *out, uint64_t site_address, bool is_in_go);
	/* For any instruction but a call. */
	void (*relocate)(struct emitter *out, const struct original *original);
	/* After write_call() has run: makes it look as if an earlier call had just returned there.
	 */
	void (*undo_call)(struct emitter *out, const struct original *call);
	/* Takes that back, and goes on to the callee. */
	void (*finish_call)(struct emitter *out, const struct original *call);

	uint64_t reach;
	unsigned jump_bytes;
	unsigned short_jump_bytes; /* 0 if there is no such jump */
	uint32_t rseq_signature; /* the C library's, which precedes a critical section's handler */
};

extern const struct patching patching_x86_64, patching_aarch64;

static inline uint64_t emitter_here(const struct emitter *out)
{
	return out->address + out->size;
}

static inline void emit(struct emitter *out, const void *bytes, size_t size)
{
	if (size > out->capacity - out->size) {
		out->has_failed = true;
		return;
	}
	memcpy(out->bytes + out->size, bytes, size);
	out->size += size;
}

static inline void emit_word(struct emitter *out, uint32_t word)
{
	emit(out, &word, sizeof(word));
}

/* The low bits of a signed distance. The emitter fails if they do not hold all of it. */
static inline uint32_t emitter_fit(struct emitter *out, int64_t distance, unsigned bit_count)
{
	int64_t limit = 1LL << (bit_count - 1);

	out->has_failed |= distance < -limit || distance >= limit;
	return (uint32_t)(distance & (2 * limit - 1));
}
