#include "code/aarch64.h"
#include "code/patching.h"

#define INSN_BYTES sizeof(uint32_t)
#define PAGE_BITS 12
#define GO_GOROUTINE 28
/* The architecture promises progress only to an exclusive pair within so many bytes. */
#define MAX_EXCLUSIVE_BYTES 128

#define NOP 0xd503201f
#define B 0x14000000
#define BL 0x94000000
#define ADRP 0x90000000
#define ADD_IMMEDIATE 0x91000000
#define SUB_IMMEDIATE 0xd1000000
#define PACIASP 0xd503233f
#define PACIBSP 0xd503237f
#define SAVE_X0_X30 0xa9be7be0    /* stp x0, x30, [sp, #-32]! */
#define RESTORE_X0_X30 0xa8c27be0 /* ldp x0, x30, [sp], #32 */
#define IS_CALL_TO_REGISTER (1U << 21)

static bool is_literal_load(uint32_t word)
{
	return (word & 0x3b000000) == 0x18000000;
}

static bool is_register_branch(uint32_t word)
{
	return (word & 0xfe000000) == 0xd6000000;
}

static bool is_exclusive(uint32_t word)
{
	/* casp lies among the pairs, with a size that they do not have. */
	return (word & 0x3f800000) == 0x08000000 && (word >> 31 || !bits(word, 21, 1));
}

static unsigned traits(const uint8_t *bytes, size_t size, bool is_in_go)
{
	uint32_t word = size < INSN_BYTES ? 0 : word_at(bytes), base = bits(word, 5, 5);

	/* Signing the return address serves as a `bti c`. */
	if ((word & 0xffffff3f) == 0xd503241f || word == PACIASP || word == PACIBSP)
		return TRAIT_RECEIVES;
	if ((word & 0xff000000) == 0xd4000000 || is_exclusive(word))
		return TRAIT_PINNED;
	/* A call is redirected with `bl`, which overwrites x30. */
	if (is_register_branch(word) && word & IS_CALL_TO_REGISTER)
		return base == LR || (bits(word, 24, 1) && bits(word, 0, 5) == LR) ? TRAIT_PINNED
										   : 0;
	if ((word & 0x9e000000) == 0x84000000 ||
	    (word & 0xffffffe0) == 0xd50b7420) /* SVE, dc zva */
		return TRAIT_MAY_FAULT;
	if ((word & 0x0a000000) != 0x08000000 || is_literal_load(word))
		return 0;
	bool is_indexed = (word & 0x3b200c00) == 0x38200800;

	return !is_indexed && (base == SP || (is_in_go && base == GO_GOROUTINE)) ? 0
										 : TRAIT_MAY_FAULT;
}

static bool is_filler(const uint8_t *bytes, size_t length)
{
	return length == INSN_BYTES && word_at(bytes) == NOP;
}

/* A hook's own accesses would clear the monitor, and the store would fail for ever. */
static size_t exclusive_size(const uint8_t *bytes, size_t size)
{
	size_t at = INSN_BYTES;

	for (; at + INSN_BYTES <= size && at < MAX_EXCLUSIVE_BYTES; at += INSN_BYTES) {
		uint32_t word = word_at(bytes + at);

		if (is_exclusive(word) || is_register_branch(word))
			break;
	}
	return at;
}

static size_t sequence_size(const uint8_t *bytes, size_t size)
{
	uint32_t word = size < INSN_BYTES ? 0 : word_at(bytes);

	if (is_exclusive(word) && bits(word, 22, 1))
		return exclusive_size(bytes, size);
	/* movprfx and what it prefixes; and the sigreturn call, which unwinders know by sight. */
	if ((word & 0xfffffc00) == 0x0420bc00 || (word & 0xff3ee000) == 0x04102000 ||
	    word == 0xd2801168)
		return 2 * INSN_BYTES;
	/* The kernel restarts any of the three steps of a copy or a fill from the first. */
	return (word & 0xfb200c00) == 0x19000400 ? INSN_BYTES : 0;
}

static bool may_hold_call(const uint8_t *bytes, size_t size)
{
	for (size_t at = 0; at + INSN_BYTES <= size; at += INSN_BYTES) {
		uint32_t word = word_at(bytes + at);

		if ((word & 0xfc000000) == BL ||
		    (is_register_branch(word) && word & IS_CALL_TO_REGISTER))
			return true;
	}
	return false;
}

static void emit_branch(struct emitter *out, uint32_t opcode, uint64_t target)
{
	emit_word(out, opcode | emitter_fit(out, (int64_t)(target - emitter_here(out)) / 4, 26));
}

static void write_jump(struct emitter *out, uint64_t target)
{
	emit_branch(out, B, target);
}

static void write_call(struct emitter *out, uint64_t target, size_t length)
{
	(void)length;
	emit_branch(out, BL, target);
}

static void emit_page(struct emitter *out, uint32_t reg, uint64_t address)
{
	uint32_t pages = emitter_fit(
		out, (int64_t)((address >> PAGE_BITS) - (emitter_here(out) >> PAGE_BITS)), 21);

	emit_word(out, ADRP | (pages & 3) << 29 | pages >> 2 << 5 | reg);
}

static void emit_address(struct emitter *out, uint32_t reg, uint64_t address)
{
	emit_page(out, reg, address);
	emit_word(out,
		  ADD_IMMEDIATE | bits((uint32_t)address, 0, PAGE_BITS) << 10 | reg << 5 | reg);
}

static void write_hook(struct emitter *out, uint64_t site_address, bool is_in_go)
{
	(void)is_in_go;
	emit_word(out, SAVE_X0_X30);
	emit_address(out, 0, site_address);
	emit_word(out, 0xf940001e); /* ldr x30, [x0] */
	emit_word(out, 0xd63f03c0); /* blr x30 */
	emit_word(out, RESTORE_X0_X30);
}

static void relocate_literal_load(struct emitter *out, uint32_t word, uint64_t vaddr)
{
	/* ldr w, ldr x and ldrsw, then ldr s, ldr d and ldr q, each from [x0]. */
	static const uint32_t loads[2][3] = { { 0xb9400000, 0xf9400000, 0xb9800000 },
					      { 0xbd400000, 0xfd400000, 0x3dc00000 } };
	uint64_t address = vaddr + (uint64_t)(4 * signed_bits(word, 5, 19));
	uint32_t reg = bits(word, 0, 5), form = bits(word, 30, 2);
	bool is_vector = bits(word, 26, 1);

	/* A prefetch, or a load that is thrown away. */
	if (form == 3 || (!is_vector && reg == SP))
		return;
	uint32_t base = is_vector ? 0 : reg;

	if (is_vector)
		emit_word(out, SAVE_X0_X30);
	emit_address(out, base, address);
	emit_word(out, loads[is_vector][form] | base << 5 | reg);
	if (is_vector)
		emit_word(out, RESTORE_X0_X30);
}

/* The opposite test, which skips one instruction. */
static uint32_t opposite_branch(uint32_t word, const struct insn *insn)
{
	uint32_t distance = insn->condition.type == CONDITION_BIT_CLEAR ? 0x3fff : 0x7ffff;
	uint32_t sense = insn->condition.type == CONDITION_FLAGS ? 1 : 1U << 24;

	return ((word & ~(distance << 5)) | 2 << 5) ^ sense;
}

static void relocate(struct emitter *out, const struct original *original)
{
	const struct insn *insn = &original->insn;
	uint32_t word = word_at(original->bytes), reg = bits(word, 0, 5);

	if (insn->flow == FLOW_BRANCH || (word & 0xfc000000) == B) {
		if (insn->condition.type != CONDITION_ALWAYS)
			emit_word(out, opposite_branch(word, insn));
		write_jump(out, insn->target);
	} else if (is_literal_load(word)) {
		relocate_literal_load(out, word, insn->vaddr);
	} else if (!is_adr_or_adrp(word)) {
		emit_word(out, word);
	} else if (word >> 31) {
		emit_page(out, reg, adr_or_adrp_result(word, insn->vaddr));
	} else if (reg != SP) {
		emit_address(out, reg, adr_or_adrp_result(word, insn->vaddr));
	}
}

static void undo_call(struct emitter *out, const struct original *call)
{
	emit_word(out, SUB_IMMEDIATE | call->insn.length << 10 | LR << 5 | LR);
}

/* From a page that BTI does not guard, `br` may land wherever `blr` may. */
static void finish_call(struct emitter *out, const struct original *call)
{
	uint32_t word = word_at(call->bytes);

	emit_word(out, ADD_IMMEDIATE | call->insn.length << 10 | LR << 5 | LR);
	if (is_register_branch(word))
		emit_word(out, word & ~IS_CALL_TO_REGISTER);
	else
		write_jump(out, call->insn.target);
}

const struct patching patching_aarch64 = {
	.traits = traits,
	.is_filler = is_filler,
	.sequence_size = sequence_size,
	.may_hold_call = may_hold_call,
	.write_jump = write_jump,
	.write_call = write_call,
	.write_hook = write_hook,
	.relocate = relocate,
	.undo_call = undo_call,
	.finish_call = finish_call,
	.reach = 1ULL << 27,
	.jump_bytes = INSN_BYTES,
	.rseq_signature = 0xd428bc00,
};
