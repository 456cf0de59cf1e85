/* x86-64 instructions, and what arch/x86/kernel/uprobes.c does with a probe on each. */
#include "code/x86_64.h"

#include "code/effect.h"
#include "code/patching.h"

static uint8_t register_of(const ZydisDecodedOperand *operand)
{
	return operand->type == ZYDIS_OPERAND_TYPE_REGISTER ? register_number(operand->reg.value)
							    : REGISTER_NONE;
}

static struct operand operand_of(const struct decoded *d, const ZydisDecodedOperand *source)
{
	struct operand operand = { .base = register_of(source), .index = REGISTER_NONE };

	if (source->type != ZYDIS_OPERAND_TYPE_MEMORY)
		return operand;
	operand.base = register_number(source->mem.base);
	operand.index = register_number(source->mem.index);
	operand.shift = source->mem.scale ? (uint8_t)__builtin_ctz(source->mem.scale) : 0;
	operand.in_memory = source->mem.type == ZYDIS_MEMOP_TYPE_MEM;
	operand.displacement = (int32_t)(source->mem.disp.value +
					 (operand.base == REGISTER_IP ? d->is.length : 0));
	return operand;
}

static bool kernel_refuses(const struct decoded *d, const uint8_t *bytes)
{
	/* lock, and the segments es, cs, ss and ds, the last of which is also notrack */
	static const uint8_t refused_prefixes[] = { 0xf0, 0x26, 0x2e, 0x36, 0x3e };

	/* It reads a VEX opcode as a legacy one, so it refuses vpxor and skips vzeroupper. */
	if (d->is.encoding != ZYDIS_INSTRUCTION_ENCODING_LEGACY)
		return true;
	for (unsigned i = 0; i < d->is.raw.prefix_count; i++) {
		if (memchr(refused_prefixes, bytes[i], sizeof(refused_prefixes)))
			return true;
		if (bytes[i] == 0x66 && d->is.meta.branch_type != ZYDIS_BRANCH_TYPE_NONE)
			return true;
	}
	/* It takes `pause` and `xchg %r8,%rax` for no-ops, and may make a long no-op a call. */
	if (d->is.mnemonic == ZYDIS_MNEMONIC_NOP ||
	    (d->is.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT && d->is.opcode == 0x90))
		return d->is.length > 1;
	/* A stepped pushf would show the trap flag; a repeat would trap each time. */
	return is_for_kernel(d) ||
	       d->is.attributes &
		       (ZYDIS_ATTRIB_HAS_REP | ZYDIS_ATTRIB_HAS_REPE | ZYDIS_ATTRIB_HAS_REPNE) ||
	       d->is.mnemonic == ZYDIS_MNEMONIC_PUSHFQ || d->is.mnemonic == ZYDIS_MNEMONIC_CLI ||
	       d->is.mnemonic == ZYDIS_MNEMONIC_STI;
}

/* Only everyday work of a cycle or a few may go unmeasured before a slid probe. */
static bool is_quick(const struct decoded *d)
{
	if (d->is.attributes & ZYDIS_ATTRIB_HAS_LOCK)
		return false;
	switch (d->is.meta.category) {
	case ZYDIS_CATEGORY_BINARY:
		return d->is.mnemonic != ZYDIS_MNEMONIC_DIV &&
		       d->is.mnemonic != ZYDIS_MNEMONIC_IDIV;
	case ZYDIS_CATEGORY_DATAXFER:
		return d->is.mnemonic != ZYDIS_MNEMONIC_XCHG;
	case ZYDIS_CATEGORY_BITBYTE:
	case ZYDIS_CATEGORY_BMI1:
	case ZYDIS_CATEGORY_BMI2:
	case ZYDIS_CATEGORY_CET:
	case ZYDIS_CATEGORY_CMOV:
	case ZYDIS_CATEGORY_CONVERT:
	case ZYDIS_CATEGORY_LOGICAL:
	case ZYDIS_CATEGORY_LOGICAL_FP:
	case ZYDIS_CATEGORY_NOP:
	case ZYDIS_CATEGORY_PUSH:
	case ZYDIS_CATEGORY_ROTATE:
	case ZYDIS_CATEGORY_SETCC:
	case ZYDIS_CATEGORY_SHIFT:
	case ZYDIS_CATEGORY_WIDENOP:
		return true;
	default:
		return d->is.mnemonic == ZYDIS_MNEMONIC_LEA ||
		       d->is.mnemonic == ZYDIS_MNEMONIC_UCOMISD ||
		       d->is.mnemonic == ZYDIS_MNEMONIC_COMISD;
	}
}

static void decode_branch(const struct decoded *d, struct insn *insn)
{
	insn->flow = FLOW_BRANCH;
	if ((d->is.opcode & 0xf0) == (d->is.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80)) {
		insn->condition = (struct condition){ CONDITION_FLAGS, d->is.opcode & 15, 0, 0 };
		insn->flags |= INSN_EMULATED;
	} else if (d->is.mnemonic == ZYDIS_MNEMONIC_JRCXZ) {
		insn->condition = (struct condition){ CONDITION_ZERO64, RCX, 0, 0 };
	} else {
		insn->flags |= INSN_REFUSED;
	}
}

static void decode_indirect(const struct decoding *decoding, const struct decoded *d,
			    struct insn *insn)
{
	uint32_t reg = bit_of(register_of(&d->operands[0]));

	insn->operand = operand_of(d, &d->operands[0]);
	if (decoding->sums & reg || d->is.attributes & ZYDIS_ATTRIB_HAS_NOTRACK)
		insn->flags |= INSN_TABLE_JUMP;
	if (decoding->indexed & reg || insn->operand.index != REGISTER_NONE)
		insn->flags |= INSN_INDEXED_JUMP;
}

static void decode_flow(const struct decoding *decoding, const struct decoded *d, struct insn *insn)
{
	const ZydisDecodedOperand *first = &d->operands[0];
	bool direct = first->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && first->imm.is_relative;

	if (direct)
		insn->target = insn->vaddr + insn->length + first->imm.value.u;
	if (d->is.mnemonic == ZYDIS_MNEMONIC_CALL || d->is.mnemonic == ZYDIS_MNEMONIC_JMP) {
		insn->flow = d->is.mnemonic == ZYDIS_MNEMONIC_CALL ? FLOW_CALL : FLOW_JUMP;
		if (direct)
			insn->flags |= INSN_EMULATED;
		else
			decode_indirect(decoding, d, insn);
	} else if (direct) {
		decode_branch(d, insn);
	} else if (d->is.meta.category == ZYDIS_CATEGORY_RET) {
		insn->flow = FLOW_RETURN;
		if (d->is.opcode != 0xc3)
			insn->flags |= INSN_POPS_ARGUMENTS;
	} else if (d->is.mnemonic == ZYDIS_MNEMONIC_UD2 || d->is.mnemonic == ZYDIS_MNEMONIC_UD1 ||
		   d->is.mnemonic == ZYDIS_MNEMONIC_HLT || d->is.mnemonic == ZYDIS_MNEMONIC_INT3) {
		insn->flow = FLOW_STOP;
	}
}

static void decode_memory(const struct decoded *d, const ZydisDecodedOperand *source,
			  struct insn *insn)
{
	struct operand at = operand_of(d, source);
	bool reads = source->actions & ZYDIS_OPERAND_ACTION_MASK_READ;

	if (at.base == REGISTER_IP)
		*(at.in_memory ? &insn->slot : &insn->address) = insn->vaddr + at.displacement;
	else if (at.base == REGISTER_NONE && at.index != REGISTER_NONE)
		insn->address = (uint32_t)at.displacement;
	if (!at.in_memory)
		return;
	if (reads && at.index == REGISTER_NONE && (at.base == RSP || at.base == RBP)) {
		insn->stack_read = at.base == RSP ? READS_AT_SP : READS_AT_FP;
		insn->read_offset = at.displacement;
	}
	if (at.base == RSP)
		return;
	insn->load_base = at.base;
	if (at.base != REGISTER_IP && source->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		insn->flags |= INSN_STORES;
	else
		insn->flags |= INSN_LOADS;
}

static void decode_sp_write(const struct decoded *d, struct insn *insn)
{
	const ZydisDecodedOperand *source = &d->operands[1];
	struct operand from = operand_of(d, source);
	bool constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
	bool copies = d->is.mnemonic == ZYDIS_MNEMONIC_MOV || d->is.mnemonic == ZYDIS_MNEMONIC_LEA;

	insn->sp_effect = SP_ADJUSTED;
	if (constant &&
	    (d->is.mnemonic == ZYDIS_MNEMONIC_ADD || d->is.mnemonic == ZYDIS_MNEMONIC_SUB)) {
		insn->sp_effect = SP_ADDED;
		insn->sp_bytes =
			(int32_t)(d->is.mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s
								       : -source->imm.value.s);
	} else if (d->is.mnemonic == ZYDIS_MNEMONIC_OR && register_of(source) != REGISTER_NONE) {
		insn->sp_effect = SP_KEPT;
		insn->flags |= INSN_MASKS_SP;
	} else if (copies && !from.in_memory && from.index == REGISTER_NONE &&
		   (from.base == RSP || from.base == RBP)) {
		insn->sp_effect = from.base == RSP ? SP_ADDED : SP_FROM_FRAME;
		insn->sp_bytes = from.displacement;
	} else if (!constant && (d->is.mnemonic == ZYDIS_MNEMONIC_MOV ||
				 d->is.mnemonic == ZYDIS_MNEMONIC_XCHG)) {
		insn->sp_effect = SP_LOADED;
		insn->operand = from;
	}
}

static void decode_push_or_pop(const struct decoded *d, struct insn *insn)
{
	uint8_t reg = register_of(&d->operands[0]);

	insn->sp_effect = SP_ADDED;
	insn->operand = operand_of(d, &d->operands[0]);
	if (d->is.meta.category == ZYDIS_CATEGORY_PUSH) {
		insn->sp_bytes = -8;
		if (reg != REGISTER_NONE || insn->operand.in_memory)
			insn->flags |= INSN_PUSHES;
		if ((d->is.opcode & 0xf8) == 0x50 &&
		    (d->is.length == 1 ||
		     (d->is.length == 2 && d->is.raw.prefixes[0].value == 0x41)))
			insn->flags |= INSN_EMULATED;
		return;
	}
	insn->sp_bytes = 8;
	insn->stack_read = READS_AT_SP;
	insn->read_offset = 0;
	insn->flags |= INSN_POPS | (reg == REGISTER_NONE ? 0 : INSN_TAKES_WORD);
	if (reg == RBP)
		insn->fp_effect = FP_LOST;
}

/* Moves of a whole register to or from the stack, which may be those of a return address. */
static void decode_word_move(struct operand to, struct operand from, struct insn *insn)
{
	if (insn->stack_read != READS_NO_STACK && bit_of(to.base) && to.base != RSP) {
		insn->flags |= INSN_TAKES_WORD;
		insn->operand = to;
	} else if (to.in_memory && to.base == RSP && bit_of(from.base)) {
		insn->flags |= INSN_PUTS_WORD;
		if (to.index == REGISTER_NONE && !to.displacement)
			insn->flags |= INSN_REPLACES_TOP;
		insn->operand = from;
	}
}

/* The instruction has a destination and a source, in that order. */
static void decode_move(struct decoding *decoding, const struct decoded *d, struct insn *insn)
{
	struct operand to = operand_of(d, &d->operands[0]), from = operand_of(d, &d->operands[1]);
	bool moves = d->is.mnemonic == ZYDIS_MNEMONIC_MOV || d->is.mnemonic == ZYDIS_MNEMONIC_LEA ||
		     d->is.mnemonic == ZYDIS_MNEMONIC_XCHG;
	bool from_sp = moves && !from.in_memory && from.base == RSP && from.index == REGISTER_NONE;

	if (d->is.mnemonic == ZYDIS_MNEMONIC_MOV && d->is.operand_width >= 32 &&
	    d->operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
		insn->address = d->operands[1].imm.value.u;
	if (d->is.mnemonic == ZYDIS_MNEMONIC_MOV && d->is.operand_width == 64)
		decode_word_move(to, from, insn);
	if (to.in_memory) {
		if (from_sp)
			insn->flags |=
				to.base == RSP || to.base == RBP ? INSN_COPIES_SP : INSN_STORES_SP;
		return;
	}
	if (from_sp && to.base == RBP) {
		insn->fp_effect = FP_FROM_SP;
		insn->fp_bytes = from.displacement;
	} else if (from_sp && to.base != RSP) {
		insn->flags |= INSN_COPIES_SP;
	}
	if (from.in_memory && from.shift >= 2)
		decoding->indexed |= bit_of(to.base);
	else if (!from.in_memory && ((d->is.mnemonic == ZYDIS_MNEMONIC_ADD && bit_of(from.base)) ||
				     (d->is.mnemonic == ZYDIS_MNEMONIC_LEA && bit_of(from.index))))
		decoding->sums |= bit_of(to.base);
}

static void decode_data(struct decoding *decoding, const struct decoded *d, struct insn *insn)
{
	const ZydisDecodedOperand *first = &d->operands[0];
	uint8_t written =
		d->is.operand_count_visible && first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE
			? register_of(first)
			: REGISTER_NONE;

	decoding->sums &= ~bit_of(written);
	decoding->indexed &= ~bit_of(written);
	if (d->is.meta.category == ZYDIS_CATEGORY_PUSH ||
	    d->is.meta.category == ZYDIS_CATEGORY_POP) {
		decode_push_or_pop(d, insn);
		return;
	}
	if (d->is.mnemonic == ZYDIS_MNEMONIC_LEAVE) {
		insn->sp_effect = SP_FROM_FRAME;
		insn->sp_bytes = 8;
		insn->fp_effect = FP_LOST;
		return;
	}
	if (written == RSP)
		decode_sp_write(d, insn);
	if (written == RBP)
		insn->fp_effect = FP_LOST;
	if (d->is.operand_count_visible == 2 && first->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE)
		decode_move(decoding, d, insn);
}

static bool decode(struct decoding *decoding, const uint8_t *bytes, size_t size, uint64_t vaddr,
		   struct insn *insn)
{
	struct decoded d;

	if (!decode_in_full(bytes, size, &d))
		return false;
	*insn = (struct insn){ .vaddr = vaddr, .length = d.is.length };
	if (kernel_refuses(&d, bytes))
		insn->flags |= INSN_REFUSED;
	if (!is_quick(&d))
		insn->flags |= INSN_SLOW;
	if (d.is.mnemonic == ZYDIS_MNEMONIC_NOP) {
		insn->flags |= INSN_PADDING | INSN_EMULATED;
		return true;
	}
	if (d.is.mnemonic == ZYDIS_MNEMONIC_INT3)
		insn->flags |= INSN_PADDING;
	if (d.is.mnemonic == ZYDIS_MNEMONIC_ENDBR64)
		insn->flags |= INSN_LANDING_MARK;
	if (d.is.mnemonic == ZYDIS_MNEMONIC_LFENCE)
		insn->flags |= INSN_FENCE;
	if (d.is.mnemonic == ZYDIS_MNEMONIC_SYSCALL)
		insn->flags |= INSN_SYSCALL;
	for (unsigned i = 0; i < d.is.operand_count_visible; i++) {
		if (d.operands[i].type == ZYDIS_OPERAND_TYPE_MEMORY)
			decode_memory(&d, &d.operands[i], insn);
	}
	/* `lock or $0,(%rsp)` is a fence, whatever lies there. */
	if (d.is.attributes & ZYDIS_ATTRIB_HAS_LOCK)
		insn->stack_read = READS_NO_STACK;
	decode_flow(decoding, &d, insn);
	if (insn->flow == FLOW_NEXT)
		decode_data(decoding, &d, insn);
	else if (insn->flow == FLOW_CALL)
		decoding->sums = decoding->indexed = 0;
	return true;
}

/* Reads every byte as if an instruction began there, so it finds too many but never too few. */
static void scan_branches(const uint8_t *bytes, size_t size, uint64_t vaddr, branch_visitor *mark,
			  void *context)
{
	for (size_t i = 0; i + 5 <= size; i++) {
		if ((bytes[i] & 0xfe) == 0xe8 ||
		    ((bytes[i] & 0xf0) == 0x80 && i && bytes[i - 1] == 0x0f))
			mark(context, relative_target(bytes, i + 1, vaddr), vaddr + i + 5);
	}
}

static size_t find_sp_load(const uint8_t *bytes, size_t size, size_t from)
{
	for (size_t i = from; i + 3 <= size; i++) {
		uint32_t word = bytes[i] | bytes[i + 1] << 8 | bytes[i + 2] << 16;

		/* REX.W, `mov`, `xchg` or `or`, and a ModRM byte that names rsp. */
		if ((word & 0x38fffc) == 0x208b48 || (word & 0x38fffc) == 0x208748 ||
		    ((word & 0xc7fffb) == 0xc48948 && word != 0xec8948) ||
		    (word & 0xc7fffb) == 0xc40948)
			return i;
	}
	return size;
}

static bool may_start_thunk(const uint8_t *bytes, size_t size)
{
	if (size < 4)
		return true;
	/* A store to the top of the stack, or a `lea` or `add` that drops a word. */
	if ((bytes[0] & 0xf8) == 0x48)
		return bytes[3] == 0x24 || (bytes[1] == 0x83 && bytes[2] == 0xc4);
	/* A call, a return, `lfence`, or a jump to a register, perhaps after a prefix. */
	bytes += bytes[0] == 0x41 || bytes[0] == 0xf3;
	return bytes[0] == 0xe8 || bytes[0] == 0xc3 || (bytes[0] == 0x0f && bytes[1] == 0xae) ||
	       (bytes[0] == 0xff && (bytes[1] & 0xf8) == 0xe0);
}

static uint64_t short_branch(const uint8_t *bytes, uint64_t vaddr)
{
	if (bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70 || (bytes[0] & 0xfc) == 0xe0)
		return vaddr + 2 + (int8_t)bytes[1];
	return 0;
}

const struct architecture architecture_x86_64 = {
	.decode = decode,
	.dataflow = &dataflow_x86_64,
	.patching = &patching_x86_64,
	.scan_branches = scan_branches,
	.find_sp_load = find_sp_load,
	.may_start_thunk = may_start_thunk,
	.short_branch = short_branch,
	.short_reach = 130,
	.exec_call = "\xb8\x3b\x00\x00\x00\x0f\x05", /* mov $59, %eax; syscall */
	.exec_call_size = 7,
	.no_op = "\x90",
	.no_op_size = 1,
	.kept_registers = 0xf028, /* rbx, rbp, and r12 to r15 */
	.go_first_argument = RAX,
	.go_goroutine = R14,
};
