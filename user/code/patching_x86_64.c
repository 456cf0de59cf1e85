#include "code/patching.h"
#include "code/x86_64.h"

#define EMIT(out, text) emit((out), (text), sizeof(text) - 1)

#define JUMP_BYTES 5
#define PREFIX_CS 0x2e
#define PREFIX_OPERAND_SIZE 0x66
#define MODRM_OPERATION 0x38
#define MODRM_JUMP 0x20
/* Where a goroutine keeps the limits that prologues compare the stack pointer with. */
#define GO_STACK_GUARD 16
#define GO_SYSTEM_STACK_GUARD 24

static bool is_pinned(const struct decoded *d)
{
	/* Redirecting a call takes five bytes, and moves the stack pointer before the operand is
	 * read. */
	if (d->is.meta.category == ZYDIS_CATEGORY_CALL &&
	    (d->is.length < JUMP_BYTES || (d->operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY &&
					   register_number(d->operands[0].mem.base) == RSP)))
		return true;
	/* Intel and AMD read a branch with an operand size differently. */
	if (d->is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE &&
	    d->is.attributes & ZYDIS_ATTRIB_HAS_OPERANDSIZE)
		return true;
	return is_for_kernel(d) || d->is.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ||
	       d->is.meta.isa_ext == ZYDIS_ISA_EXT_RTM || d->is.mnemonic == ZYDIS_MNEMONIC_UD0 ||
	       d->is.mnemonic == ZYDIS_MNEMONIC_IRETQ;
}

static bool may_fault(const struct decoded *d, const ZydisDecodedOperandMem *memory, bool is_in_go)
{
	uint8_t base = register_number(memory->base);

	if (memory->type == ZYDIS_MEMOP_TYPE_AGEN || d->is.mnemonic == ZYDIS_MNEMONIC_NOP ||
	    d->is.mnemonic == ZYDIS_MNEMONIC_LEAVE)
		return false;
	if (memory->index != ZYDIS_REGISTER_NONE)
		return true;
	if (memory->base == ZYDIS_REGISTER_NONE)
		return memory->segment != ZYDIS_REGISTER_FS;
	if (is_in_go && base == R14 && d->is.mnemonic == ZYDIS_MNEMONIC_CMP)
		return memory->disp.value != GO_STACK_GUARD &&
		       memory->disp.value != GO_SYSTEM_STACK_GUARD;
	return base != RSP && base != REGISTER_IP;
}

static unsigned traits(const uint8_t *bytes, size_t size, bool is_in_go)
{
	struct decoded d;
	unsigned found = 0;

	if (!decode_in_full(bytes, size, &d) || is_pinned(&d))
		return TRAIT_PINNED;
	if (d.is.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
		return TRAIT_RECEIVES;
	if (d.is.mnemonic == ZYDIS_MNEMONIC_DIV || d.is.mnemonic == ZYDIS_MNEMONIC_IDIV)
		found |= TRAIT_MAY_FAULT;
	/* The hidden operands too, which are all that a string instruction has. */
	for (unsigned i = 0; i < d.is.operand_count; i++) {
		if (d.operands[i].type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		if (d.operands[i].mem.base == ZYDIS_REGISTER_EIP)
			return TRAIT_PINNED;
		if (may_fault(&d, &d.operands[i].mem, is_in_go))
			found |= TRAIT_MAY_FAULT;
	}
	return found;
}

/* A long no-op with a displacement carries something, such as the signature for rseq. */
static bool is_filler(const uint8_t *bytes, size_t length)
{
	size_t at = 0;

	while (at < length && (bytes[at] == PREFIX_OPERAND_SIZE || bytes[at] == PREFIX_CS))
		at++;
	if (at + 1 == length)
		return bytes[at] == 0x90 || bytes[at] == 0xcc;
	if (at + 3 > length || bytes[at] != 0x0f || bytes[at + 1] != 0x1f)
		return false;
	at += 3;
	while (at < length && !bytes[at])
		at++;
	return at == length;
}

/* Unwinders know the return from a signal handler by these bytes. */
static size_t sequence_size(const uint8_t *bytes, size_t size)
{
	static const uint8_t sigreturn[] = { 0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05 };

	return size >= sizeof(sigreturn) && memcmp(bytes, sigreturn, sizeof(sigreturn)) == 0
		       ? sizeof(sigreturn)
		       : 0;
}

static bool may_hold_call(const uint8_t *bytes, size_t size)
{
	for (size_t i = 0; i + 1 < size; i++) {
		if ((bytes[i] == 0xe8 && i + JUMP_BYTES <= size) ||
		    (bytes[i] == 0xff && (bytes[i + 1] & MODRM_OPERATION) == 0x10))
			return true;
	}
	return false;
}

/* `trailing` bytes of the instruction come after it. */
static void emit_displacement(struct emitter *out, uint64_t target, size_t trailing)
{
	uint64_t next = emitter_here(out) + sizeof(uint32_t) + trailing;

	emit_word(out, emitter_fit(out, (int64_t)(target - next), 32));
}

static void write_jump(struct emitter *out, uint64_t target)
{
	EMIT(out, "\xe9");
	emit_displacement(out, target, 0);
}

static void write_short_jump(struct emitter *out, uint64_t target)
{
	uint8_t bytes[] = { 0xeb, (uint8_t)emitter_fit(
					  out, (int64_t)(target - emitter_here(out) - 2), 8) };

	emit(out, bytes, sizeof(bytes));
}

/* Prefixes, and not no-ops, so that no thread can stop inside. */
static void write_call(struct emitter *out, uint64_t target, size_t length)
{
	for (; length > JUMP_BYTES; length--)
		emit(out, &(uint8_t){ PREFIX_CS }, 1);
	EMIT(out, "\xe8");
	emit_displacement(out, target, 0);
}

static void write_hook(struct emitter *out, uint64_t site_address, bool is_in_go)
{
	if (!is_in_go)
		EMIT(out, "\x48\x8d\x64\x24\x80"); /* lea -128(%rsp), %rsp */
	EMIT(out, "\x57\x48\x8d\x3d");             /* push %rdi; lea SITE(%rip), %rdi */
	emit_displacement(out, site_address, 0);
	EMIT(out, "\xff\x17\x5f"); /* call *(%rdi); pop %rdi */
	if (!is_in_go)
		EMIT(out, "\x48\x8d\xa4\x24\x80\x00\x00\x00"); /* lea 128(%rsp), %rsp */
}

static void relocate_branch(struct emitter *out, const struct decoded *d,
			    const struct original *original)
{
	emit(out, original->bytes, d->is.raw.prefix_count);
	if (original->insn.flow == FLOW_JUMP) {
		write_jump(out, original->insn.target);
	} else if (original->insn.condition.type == CONDITION_FLAGS) {
		emit(out, (uint8_t[]){ 0x0f, 0x80 | original->insn.condition.code }, 2);
		emit_displacement(out, original->insn.target, 0);
	} else {
		/* jrcxz and the loops have no long form, and no opposite. */
		emit(out, (uint8_t[]){ d->is.opcode, 2, 0xeb, JUMP_BYTES }, 4);
		write_jump(out, original->insn.target);
	}
}

static void relocate(struct emitter *out, const struct original *original)
{
	const struct insn *insn = &original->insn;
	struct decoded d;

	if (!decode_in_full(original->bytes, insn->length, &d)) {
		out->has_failed = true;
	} else if (d.is.raw.imm[0].is_relative) {
		relocate_branch(out, &d, original);
	} else if (d.is.attributes & ZYDIS_ATTRIB_IS_RELATIVE && d.is.raw.disp.size == 32) {
		size_t after = d.is.raw.disp.offset + sizeof(uint32_t);

		emit(out, original->bytes, d.is.raw.disp.offset);
		emit_displacement(out, insn->vaddr + insn->length + (uint64_t)d.is.raw.disp.value,
				  insn->length - after);
		emit(out, original->bytes + after, insn->length - after);
	} else {
		emit(out, original->bytes, insn->length);
	}
}

static void replace_top(struct emitter *out, uint64_t value)
{
	EMIT(out, "\xc7\x04\x24"); /* movl $LOW, (%rsp) */
	emit_word(out, (uint32_t)value);
	EMIT(out, "\xc7\x44\x24\x04"); /* movl $HIGH, 4(%rsp) */
	emit_word(out, (uint32_t)(value >> 32));
}

/* A shadow stack keeps the true return address meanwhile. */
static void undo_call(struct emitter *out, const struct original *call)
{
	replace_top(out, call->insn.vaddr);
	EMIT(out, "\x48\x8d\x64\x24\x08"); /* lea 8(%rsp), %rsp */
}

static void finish_call(struct emitter *out, const struct original *call)
{
	uint8_t bytes[ZYDIS_MAX_INSTRUCTION_LENGTH];
	struct decoded d;

	EMIT(out, "\x48\x8d\x64\x24\xf8"); /* lea -8(%rsp), %rsp */
	replace_top(out, call->insn.vaddr + call->insn.length);
	if (!decode_in_full(call->bytes, call->insn.length, &d)) {
		out->has_failed = true;
	} else if (d.is.raw.imm[0].is_relative) {
		write_jump(out, call->insn.target);
	} else {
		uint8_t *modrm = (uint8_t *)memcpy(bytes, call->bytes, call->insn.length) +
				 d.is.raw.modrm.offset;

		*modrm = (*modrm & ~MODRM_OPERATION) | MODRM_JUMP;
		relocate(out, &(struct original){ bytes, call->insn });
	}
}

const struct patching patching_x86_64 = {
	.traits = traits,
	.is_filler = is_filler,
	.sequence_size = sequence_size,
	.may_hold_call = may_hold_call,
	.write_jump = write_jump,
	.write_short_jump = write_short_jump,
	.write_call = write_call,
	.write_hook = write_hook,
	.relocate = relocate,
	.undo_call = undo_call,
	.finish_call = finish_call,
	.reach = 1ULL << 31,
	.jump_bytes = JUMP_BYTES,
	.short_jump_bytes = 2,
	.rseq_signature = 0x53053053,
};
