#include "symbols/elf/rule.h"

#include <dwarf.h>
#include <stdlib.h>

#include "symbols/elf/go_table.h"
#include "symbols/elf/image_parts.h"

#define WORD 8
#define X86_64_REGISTER_COUNT 17
/* The dynamic loader's entry has no unwind table, and is no longer than this. */
#define ENTRY_BYTES 96
#define X86_64_SYSCALL 0x050f
#define CLONE_BYTES 10

/* `mov x8, #__NR_rt_sigreturn; svc #0`, and where the kernel's rt_sigframe holds x0. */
#define ARM64_SIGRETURN 0xd4000001d2801168
#define ARM64_SIGNAL_REGISTERS 312

struct rule_registers rule_registers(unsigned machine)
{
	return machine == EM_X86_64 ? (struct rule_registers){ 6, 7, 16 }
				    : (struct rule_registers){ 29, 31, 30 };
}

static bool add(struct rule *rule, unsigned op, uint64_t reg, int64_t number)
{
	if (rule->step_count == RULE_MAX_STEPS || reg >= RULE_REGISTER_COUNT ||
	    number != (int32_t)number)
		return false;
	rule->steps[rule->step_count++] = (struct rule_step){ op, reg, (int32_t)number };
	return true;
}

static void begin(struct rule *rule, unsigned cfa_register, int64_t cfa_offset)
{
	*rule = (struct rule){ 0 };
	add(rule, DW_OP_bregx, cfa_register, cfa_offset);
	add(rule, RULE_SET_CFA, 0, 0);
}

static void add_record(struct rule *rule, unsigned machine, int32_t offset)
{
	add(rule, RULE_LOAD, rule_registers(machine).frame_pointer, offset);
	add(rule, RULE_LOAD, rule_registers(machine).return_address, offset + WORD);
	rule->flags.has_record = true;
	rule->flags.record = offset;
}

void rule_by_frame_pointer(unsigned machine, struct rule *rule)
{
	begin(rule, rule_registers(machine).frame_pointer, 2L * WORD);
	add_record(rule, machine, -2 * WORD);
	rule->flags.is_guess = true;
}

/* At a function's first instruction. */
static void rule_at_entry(unsigned machine, struct rule *rule)
{
	struct rule_registers registers = rule_registers(machine);

	begin(rule, registers.stack_pointer, machine == EM_X86_64 ? WORD : 0);
	if (machine == EM_X86_64)
		add(rule, RULE_LOAD, registers.return_address, -WORD);
}

static bool add_operation(struct rule *rule, const Dwarf_Op *op)
{
	unsigned atom = op->atom;

	if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
		return add(rule, DW_OP_consts, 0, atom - DW_OP_lit0);
	if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
		return add(rule, DW_OP_consts, 0, (int64_t)op->number);
	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
		return add(rule, DW_OP_bregx, atom - DW_OP_breg0, (int64_t)op->number);
	if (atom == DW_OP_bregx)
		return add(rule, atom, op->number, (int64_t)op->number2);
	if (atom == DW_OP_plus_uconst)
		return add(rule, DW_OP_consts, 0, (int64_t)op->number) &&
		       add(rule, DW_OP_plus, 0, 0);
	return atom < RULE_SET_CFA && add(rule, atom, 0, 0);
}

static bool add_operations(struct rule *rule, const Dwarf_Op *ops, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!add_operation(rule, &ops[i]))
			return false;
	}
	return count > 0;
}

static bool add_register(struct rule *rule, unsigned reg, const Dwarf_Op *ops, size_t count)
{
	if (ops[0].atom == DW_OP_call_frame_cfa &&
	    (count == 1 || (count == 2 && ops[1].atom == DW_OP_plus_uconst)))
		return add(rule, RULE_LOAD, reg, count == 2 ? (int64_t)ops[1].number : 0);
	if (count == 1 && ops[0].atom == DW_OP_regx)
		return add(rule, DW_OP_bregx, ops[0].number, 0) && add(rule, RULE_SET, reg, 0);

	bool is_value = ops[count - 1].atom == DW_OP_stack_value;
	return add_operations(rule, ops, count - is_value) &&
	       (is_value || add(rule, DW_OP_deref, 0, 0)) && add(rule, RULE_SET, reg, 0);
}

static const struct rule_step *find_load(const struct rule *rule, unsigned reg)
{
	for (size_t i = 0; i < rule->step_count; i++) {
		if (rule->steps[i].op == RULE_LOAD && rule->steps[i].reg == reg)
			return &rule->steps[i];
	}
	return NULL;
}

static void find_record(struct rule *rule, unsigned machine)
{
	struct rule_registers registers = rule_registers(machine);
	const struct rule_step *pointer = find_load(rule, registers.frame_pointer);
	const struct rule_step *address = find_load(rule, registers.return_address);

	/* x86-64 code without frame pointers saves rbp in the same place, as any other register. */
	if (!pointer || !address || address->number != (int64_t)pointer->number + WORD ||
	    (machine == EM_X86_64 && rule->steps[0].reg != registers.frame_pointer))
		return;
	rule->flags.has_record = true;
	rule->flags.record = pointer->number;
}

static bool translate(Dwarf_Frame *frame, unsigned machine, struct rule *rule)
{
	struct rule_registers registers = rule_registers(machine);
	unsigned limit = machine == EM_X86_64 ? X86_64_REGISTER_COUNT : RULE_ARM64_PC;
	Dwarf_Op storage[3], *ops;
	size_t count;

	*rule = (struct rule){ 0 };
	int column = dwarf_frame_info(frame, NULL, NULL, &rule->flags.is_signal);
	if (column < 0 || dwarf_frame_cfa(frame, &ops, &count) != 0 ||
	    !add_operations(rule, ops, count) || !add(rule, RULE_SET_CFA, 0, 0))
		return false;
	for (unsigned reg = 0; reg < limit; reg++) {
		bool is_return = reg == registers.return_address;

		if (dwarf_frame_register(frame, is_return ? column : (int)reg, storage, &ops,
					 &count) != 0)
			return false;
		/* libdw takes registers that are merely not mentioned for undefined, rbx too. */
		if (count && !add_register(rule, reg, ops, count))
			return false;
		if (count || !is_return)
			continue;
		if ((unsigned)column == reg)
			rule->flags.is_outermost = ops != NULL;
		else if (!add(rule, DW_OP_bregx, column, 0) || !add(rule, RULE_SET, reg, 0))
			return false;
	}
	find_record(rule, machine);
	return true;
}

static bool from_eh_frame(struct image *image, uint64_t vaddr, struct rule *rule)
{
	Dwarf_Frame *frame = unwind_frame_at(image, vaddr);
	bool found = frame && translate(frame, image->info.machine, rule);

	free(frame);
	return found;
}

static bool from_go_table(struct image *image, uint64_t vaddr, struct rule *rule)
{
	const struct go_function *function = go_function_at(image, vaddr);
	unsigned machine = image->info.machine;
	struct go_frame frame;

	if (!function || !go_frame_at(image, function, vaddr, &frame))
		return false;
	if (frame.switches_stacks) {
		rule_by_frame_pointer(machine, rule);
	} else if (!frame.size) {
		rule_at_entry(machine, rule);
	} else {
		bool is_x86 = machine == EM_X86_64;

		begin(rule, rule_registers(machine).stack_pointer,
		      frame.size + (is_x86 ? WORD : 0));
		add_record(rule, machine, is_x86 ? -2 * WORD : -frame.size - WORD);
	}
	rule->flags.is_outermost = frame.is_outermost;
	return true;
}

/* The vDSO has no table for it. A return address is looked up one byte early. */
static bool from_arm64_sigreturn(struct image *image, uint64_t vaddr, struct rule *rule)
{
	struct rule_registers registers = rule_registers(EM_AARCH64);
	uint64_t next = (vaddr + 1) & ~3UL;

	if (image->info.machine != EM_AARCH64 ||
	    (bytes_number(image_bytes(image, next), 0, WORD) != ARM64_SIGRETURN &&
	     bytes_number(image_bytes(image, next - 4), 0, WORD) != ARM64_SIGRETURN))
		return false;
	begin(rule, registers.stack_pointer, ARM64_SIGNAL_REGISTERS);
	for (unsigned reg = 0; reg <= RULE_ARM64_PC; reg++)
		add(rule, RULE_LOAD, reg, (int64_t)reg * WORD);
	rule->flags.is_signal = true;
	return true;
}

/* glibc ends the table of its clone functions at the system call, which returns in two threads. */
static bool from_x86_64_clone(struct image *image, uint64_t vaddr, struct rule *rule)
{
	for (uint64_t call = vaddr; image->info.machine == EM_X86_64 && vaddr - call < CLONE_BYTES;
	     call--) {
		if (bytes_number(image_bytes(image, call), 0, 2) == X86_64_SYSCALL &&
		    !unwind_fde_at(image, call) && from_eh_frame(image, call - 1, rule)) {
			rule->flags.is_clone = true;
			return true;
		}
	}
	return false;
}

void rule_at(struct image *image, uint64_t vaddr, struct rule *rule)
{
	uint64_t entry = image->info.entry_vaddr;

	if (from_go_table(image, vaddr, rule) || from_arm64_sigreturn(image, vaddr, rule) ||
	    from_eh_frame(image, vaddr, rule) || from_x86_64_clone(image, vaddr, rule))
		return;
	if (image_is_plt(image, vaddr)) {
		rule_at_entry(image->info.machine, rule);
		return;
	}
	rule_by_frame_pointer(image->info.machine, rule);
	rule->flags.is_planted = unwind_fde_at(image, vaddr + 1) && !unwind_fde_at(image, vaddr);
	rule->flags.is_outermost = rule->flags.is_planted || (entry && vaddr - entry < ENTRY_BYTES);
}
