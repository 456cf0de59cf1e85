/*
 * A64 instructions, and what arch/arm64/kernel/probes/decode-insn.c does with a probe on each. The
 * encoding is regular enough that the few classes that matter are told apart by masks.
 */
#include "code/aarch64.h"

#include "code/effect.h"
#include "code/patching.h"

/* Added to the memory page that adrp has put in a register, since that may be 0. */
#define PAGE_IS_KNOWN 1

static bool decode_direct_branch(uint32_t word, struct insn *insn)
{
	uint8_t reg = (uint8_t)bits(word, 0, 5), negated = (uint8_t)bits(word, 24, 1);
	int64_t distance = signed_bits(word, 5, 19);

	insn->flow = FLOW_BRANCH;
	if ((word & 0x7c000000) == 0x14000000) {
		insn->flow = word >> 31 ? FLOW_CALL : FLOW_JUMP;
		distance = signed_bits(word, 0, 26);
	} else if ((word & 0xff000000) == 0x54000000) {
		insn->condition = (struct condition){ CONDITION_FLAGS, reg & 15, 0, 0 };
		if ((reg & 14) == 14)
			insn->condition.type = CONDITION_ALWAYS;
		if (reg & 16) /* bc.cond */
			insn->flags |= INSN_REFUSED;
	} else if ((word & 0x7e000000) == 0x34000000) {
		insn->condition =
			(struct condition){ word >> 31 ? CONDITION_ZERO64 : CONDITION_ZERO32, reg,
					    0, negated };
	} else if ((word & 0x7e000000) == 0x36000000) {
		uint8_t bit = (uint8_t)(bits(word, 31, 1) << 5 | bits(word, 19, 5));

		insn->condition = (struct condition){ CONDITION_BIT_CLEAR, reg, bit, negated };
		distance = signed_bits(word, 5, 14);
	} else {
		insn->flow = FLOW_NEXT;
		return false;
	}
	insn->target = insn->vaddr + (uint64_t)(4 * distance);
	insn->flags |= INSN_EMULATED;
	return true;
}

static void decode_indirect_branch(const struct decoding *decoding, uint32_t word,
				   struct insn *insn)
{
	static const enum flow flows[] = { FLOW_JUMP, FLOW_CALL, FLOW_RETURN, FLOW_STOP };
	uint8_t reg = (uint8_t)bits(word, 5, 5);
	bool authenticates = bits(word, 11, 1);

	insn->flow = bits(word, 23, 1) ? FLOW_STOP : flows[bits(word, 21, 2)];
	insn->flags |= authenticates || insn->flow == FLOW_STOP ? INSN_REFUSED : INSN_EMULATED;
	if (insn->flow == FLOW_JUMP && reg == LR)
		insn->flow = FLOW_RETURN;
	insn->operand = (struct operand){ .base = reg, .index = REGISTER_NONE };
	insn->slot = decoding->slots[reg];
	if (decoding->sums & 1U << reg)
		insn->flags |= INSN_TABLE_JUMP;
	if (decoding->indexed & 1U << reg)
		insn->flags |= INSN_INDEXED_JUMP;
}

static void decode_system(uint32_t word, struct insn *insn)
{
	if ((word & 0xfffff01f) == 0xd503201f) {
		uint32_t hint = bits(word, 5, 7);

		if (hint == 0)
			insn->flags |= INSN_PADDING;
		else if ((hint & ~6U) == 32)
			insn->flags |= INSN_LANDING_MARK;
		else if (hint >= 24 && hint < 32)
			insn->flags |= INSN_CHANGES_LINK;
		else if (hint == 7) /* xpaclri strips the return address for a look at it */
			insn->flags |= INSN_USES_LINK | INSN_CHANGES_LINK;
		else
			insn->flags |= INSN_REFUSED | INSN_SLOW;
	} else if ((word & 0xff000000) == 0xd4000000) {
		insn->flags |= INSN_REFUSED | INSN_SLOW | INSN_SYSCALL;
		if ((word & 0xffe0001f) != 0xd4000001)
			insn->flow = FLOW_STOP;
	} else if (word == 0xd5033f9f || word == 0xd5033fdf || word == 0xd50330ff) {
		/* dsb sy, isb and sb */
		insn->flags |= INSN_REFUSED | INSN_SLOW | INSN_FENCE;
	} else if ((word & 0xffffffe0) !=
		   0xd53bd040) { /* anything but reading the thread pointer */
		insn->flags |= INSN_REFUSED | INSN_SLOW;
	}
}

static void write_register(struct decoding *decoding, uint32_t reg, struct insn *insn)
{
	decoding->pages[reg] = decoding->slots[reg] = 0;
	decoding->sums &= ~(1U << reg);
	decoding->indexed &= ~(1U << reg);
	decoding->sp_copies &= ~(1U << reg);
	decoding->masked_sp_copies &= ~(1U << reg);
	if (reg == FP)
		insn->fp_effect = FP_LOST;
	if (reg == LR)
		insn->flags |= INSN_CHANGES_LINK;
}

static void decode_add_immediate(struct decoding *decoding, uint32_t word, struct insn *insn)
{
	uint32_t to = bits(word, 0, 5), from = bits(word, 5, 5);
	int32_t amount = (int32_t)(bits(word, 10, 12) << 12 * bits(word, 22, 1));
	uint64_t page = decoding->pages[from];

	if (bits(word, 30, 1))
		amount = -amount;
	/* Speculation tracking keeps a mask in the stack pointer, to no visible effect. */
	if (to == SP && !amount && decoding->masked_sp_copies >> from & 1)
		return;
	if (to == SP) {
		insn->sp_effect = from == SP ? SP_ADDED : from == FP ? SP_FROM_FRAME : SP_LOADED;
		insn->sp_bytes = amount;
		insn->operand = (struct operand){ (uint8_t)from, REGISTER_NONE, 0, 0, amount };
		return;
	}
	write_register(decoding, to, insn);
	if (page)
		insn->address = page - PAGE_IS_KNOWN + amount;
	if (from == SP && to == FP) {
		insn->fp_effect = FP_FROM_SP;
		insn->fp_bytes = amount;
	} else if (from == SP) {
		insn->flags |= INSN_COPIES_SP;
		decoding->sp_copies |= (uint32_t)!amount << to;
	}
}

static void decode_transfer(struct decoding *decoding, uint32_t reg, bool loads, uint32_t base,
			    struct insn *insn)
{
	if (loads)
		write_register(decoding, reg, insn);
	else if (reg == LR)
		insn->flags |= base == SP ? INSN_CHANGES_LINK : INSN_USES_LINK;
}

static void decode_load_or_store(struct decoding *decoding, uint32_t word, struct insn *insn)
{
	uint32_t reg = bits(word, 0, 5), base = bits(word, 5, 5);
	bool vector = bits(word, 26, 1), pair = (word & 0x38000000) == 0x28000000;
	bool single = (word & 0x38000000) == 0x38000000;
	bool loads = single && !vector ? bits(word, 22, 2) : bits(word, 22, 1);
	uint64_t page = decoding->pages[base];
	int64_t written_back = 0;

	if (!pair && !single) { /* literal, exclusive, ordered, structure and block accesses */
		insn->flags |= INSN_REFUSED | INSN_LOADS;
		if ((word & 0x3b000000) != 0x18000000)
			insn->flags |= INSN_SLOW;
		return;
	}
	if (pair && bits(word, 23, 1))
		written_back = signed_bits(word, 15, 7) *
			       (vector ? 4 << bits(word, 30, 2) : 4 << bits(word, 31, 1));
	else if (single && (word & 0x01200400) == 0x00000400)
		written_back = signed_bits(word, 12, 9);
	if (base == SP && written_back) {
		insn->sp_effect = SP_ADDED;
		insn->sp_bytes = (int32_t)written_back;
	}
	insn->load_base = page ? REGISTER_IP : (uint8_t)base;
	if (base != SP)
		insn->flags |= loads ? INSN_LOADS : INSN_STORES;
	if (single && (word & 0x01200c00) == 0x00200000) /* atomic */
		insn->flags |= INSN_SLOW;
	if (vector)
		return;
	decode_transfer(decoding, reg, loads, base, insn);
	if (pair)
		decode_transfer(decoding, bits(word, 10, 5), loads, base, insn);
	if ((word & 0xffc00000) == 0xf9400000 && page)
		insn->slot = decoding->slots[reg] =
			page - PAGE_IS_KNOWN + 8ULL * bits(word, 10, 12);
	if ((word & 0xffe00c00) == 0xf8600800)
		decoding->indexed |= 1U << reg;
	/* The saved frame pointer and return address lie at the frame pointer. */
	if ((word & 0xffbff800) == 0xf9000000 && loads && base == FP && reg != FP && reg != LR)
		insn->flags |= bits(word, 10, 1) ? INSN_USES_LINK : INSN_READS_CALLER_FP;
}

static void decode_register_data(struct decoding *decoding, uint32_t word, struct insn *insn)
{
	uint32_t to = bits(word, 0, 5);
	bool moves = (word & 0xffe0ffe0) == 0xaa0003e0;
	bool masks_sp =
		(word & 0xffe0fc00) == 0x8a000000 && decoding->sp_copies >> bits(word, 5, 5) & 1;
	uint64_t slot = decoding->slots[bits(word, 16, 5)];

	if ((word & 0x3fe00000) == 0x0b200000 && to == SP) {
		insn->sp_effect = SP_ADJUSTED;
		return;
	}
	write_register(decoding, to, insn);
	decoding->masked_sp_copies |= (uint32_t)masks_sp << to;
	if (moves)
		decoding->slots[to] = slot;
	if (moves && (to == 16 || to == 17)) {
		insn->flags |= INSN_COPIES;
		insn->copy = (uint8_t)to;
		insn->operand = (struct operand){ .base = (uint8_t)bits(word, 16, 5),
						  .index = REGISTER_NONE };
	}
	/* setjmp stores the return address only after scrambling it. */
	if (bits(word, 5, 5) == LR || (!bits(word, 28, 1) && bits(word, 16, 5) == LR))
		insn->flags |= INSN_USES_LINK;
	if (moves && bits(word, 16, 5) == FP)
		insn->flags |= INSN_READS_CALLER_FP;
	if ((word & 0xff000000) == 0x8b000000)
		decoding->sums |= 1U << to;
	if ((word & 0x7fe0f800) == 0x1ac00800) /* division */
		insn->flags |= INSN_SLOW;
}

static void decode_immediate_data(struct decoding *decoding, uint32_t word, struct insn *insn)
{
	uint32_t to = bits(word, 0, 5);

	if (is_adr_or_adrp(word)) {
		write_register(decoding, to, insn);
		insn->flags |= INSN_EMULATED;
		if (word >> 31)
			decoding->pages[to] = adr_or_adrp_result(word, insn->vaddr) + PAGE_IS_KNOWN;
		else
			insn->address = adr_or_adrp_result(word, insn->vaddr);
	} else if ((word & 0xbf800000) == 0x91000000) {
		decode_add_immediate(decoding, word, insn);
	} else if ((word & 0xff800000) == 0x92000000 && to == SP) {
		insn->sp_effect = SP_ADJUSTED;
	} else {
		write_register(decoding, to, insn);
	}
}

static bool decode(struct decoding *decoding, const uint8_t *bytes, size_t size, uint64_t vaddr,
		   struct insn *insn)
{
	if (size < 4 || vaddr % 4)
		return false;
	uint32_t word = word_at(bytes);

	*insn = (struct insn){ .vaddr = vaddr, .length = 4 };
	if (decode_direct_branch(word, insn))
		return true;
	if ((word & 0xfe000000) == 0xd6000000) {
		decode_indirect_branch(decoding, word, insn);
	} else if ((word & 0x1c000000) == 0x14000000) {
		decode_system(word, insn);
	} else if ((word & 0x1c000000) == 0x10000000) {
		decode_immediate_data(decoding, word, insn);
	} else if ((word & 0x0a000000) == 0x08000000) {
		decode_load_or_store(decoding, word, insn);
	} else if ((word & 0x0e000000) == 0x0a000000) {
		decode_register_data(decoding, word, insn);
	} else if (word >> 16 == 0) { /* udf */
		insn->flow = FLOW_STOP;
		insn->flags |= INSN_REFUSED | INSN_PADDING;
	} else {
		insn->flags |= INSN_SLOW;
	}
	return true;
}

static void scan_branches(const uint8_t *bytes, size_t size, uint64_t vaddr, branch_visitor *mark,
			  void *context)
{
	for (size_t i = -vaddr % 4; i + 4 <= size; i += 4) {
		struct insn insn = { .vaddr = vaddr + i };

		if (decode_direct_branch(word_at(bytes + i), &insn))
			mark(context, insn.target, insn.vaddr + 4);
	}
}

static size_t find_sp_load(const uint8_t *bytes, size_t size, size_t from)
{
	for (size_t i = (from + 3) & ~(size_t)3; i + 4 <= size; i += 4) {
		uint32_t word = word_at(bytes + i);

		if ((word & 0xfffffc1f) == 0x9100001f && bits(word, 5, 5) < FP)
			return i;
	}
	return size;
}

const struct architecture architecture_aarch64 = {
	.decode = decode,
	.dataflow = &dataflow_aarch64,
	.patching = &patching_aarch64,
	.scan_branches = scan_branches,
	.find_sp_load = find_sp_load,
	.exec_call = "\xa8\x1b\x80\xd2\x01\x00\x00\xd4", /* mov x8, 221; svc 0 */
	.exec_call_size = 8,
	.no_op = "\x1f\x20\x03\xd5",
	.no_op_size = 4,
	.kept_registers = 0x3ff80000, /* x19 to x29 */
	.emulates_return = true,
	.has_link_register = true,
	.go_goroutine = 28,
};
