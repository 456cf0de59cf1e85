#include "engine/stacks/step.h"

#include <dwarf.h>
#include <elf.h>

#define MAX_OPERANDS 16

/* The state of one DWARF expression. */
struct expression {
	uint64_t operands[MAX_OPERANDS];
	size_t count;
	bool failed;
};

bool stack_copy_read(const struct stack_copy *stack, uint64_t address, uint64_t *word)
{
	while (stack && !bytes_copy(stack->bytes, address - stack->address, word, sizeof(*word)))
		stack = stack->other;
	return stack;
}

static void push(struct expression *expression, uint64_t value)
{
	if (expression->count < MAX_OPERANDS)
		expression->operands[expression->count++] = value;
	else
		expression->failed = true;
}

static uint64_t pop(struct expression *expression)
{
	expression->failed |= !expression->count;
	return expression->count ? expression->operands[--expression->count] : 0;
}

/* The operations that compilers, linkers and OpenSSL's assembly use in unwind tables. */
static bool combine(unsigned op, uint64_t left, uint64_t right, uint64_t *result)
{
	switch (op) {
	case DW_OP_plus:
		*result = left + right;
		return true;
	case DW_OP_minus:
		*result = left - right;
		return true;
	case DW_OP_mul:
		*result = left * right;
		return true;
	case DW_OP_and:
		*result = left & right;
		return true;
	case DW_OP_shl:
		*result = right < 64 ? left << right : 0;
		return true;
	case DW_OP_ge:
		*result = (int64_t)left >= (int64_t)right;
		return true;
	default:
		return false;
	}
}

static void operate(struct expression *expression, const struct rule_step *step,
		    const struct stack_copy *stack, const struct registers *registers, uint64_t cfa)
{
	uint64_t value = 0, right;

	switch (step->op) {
	case DW_OP_consts:
		value = (uint64_t)step->number;
		break;
	case DW_OP_bregx:
		expression->failed |= !registers_know(registers, step->reg);
		value = registers->values[step->reg] + (uint64_t)step->number;
		break;
	case DW_OP_call_frame_cfa:
		value = cfa;
		break;
	case DW_OP_deref:
		if (!stack_copy_read(stack, pop(expression), &value))
			expression->failed = true;
		break;
	case DW_OP_drop:
		pop(expression);
		return;
	default:
		right = pop(expression);
		if (!combine(step->op, pop(expression), right, &value))
			expression->failed = true;
	}
	push(expression, value);
}

static void load(struct registers *caller, unsigned reg, const struct stack_copy *stack,
		 uint64_t address, bool may_be_popped)
{
	const uint64_t red_zone = 128;
	uint64_t value = 0;

	/* Tables go on naming a register's slot after it was popped, when it holds the value. */
	if (may_be_popped && stack->address - address - 1 < red_zone)
		return;

	bool is_known = stack_copy_read(stack, address, &value);
	registers_set(caller, reg, value, is_known);
}

bool step_out(unsigned machine, const struct rule_flags *flags, const struct rule_step *steps,
	      size_t step_count, const struct stack_copy *stack, const struct registers *callee,
	      struct registers *caller)
{
	struct rule_registers names = rule_registers(machine);
	struct expression expression = { 0 };
	uint64_t cfa = 0;

	*caller = *callee;
	if (machine == EM_X86_64)
		registers_set(caller, names.return_address, 0, false);
	for (const struct rule_step *step = steps; step < steps + step_count; step++) {
		if (step->op == RULE_LOAD) {
			load(caller, step->reg, stack, cfa + (uint64_t)step->number,
			     step->reg != names.return_address);
			continue;
		}
		if (step->op != RULE_SET && step->op != RULE_SET_CFA) {
			operate(&expression, step, stack, callee, cfa);
			continue;
		}

		uint64_t value = pop(&expression);
		if (step->op == RULE_SET) {
			registers_set(caller, step->reg, value, !expression.failed);
		} else {
			if (expression.failed &&
			    !(flags->has_record && registers_know(callee, names.frame_pointer)))
				return false;
			cfa = expression.failed ? callee->values[names.frame_pointer] -
							  (uint64_t)flags->record
						: value;
			/* On arm64, the frame pointer may point anywhere into its frame. */
			registers_set(caller, names.stack_pointer, cfa,
				      machine == EM_X86_64 || !flags->is_guess);
		}
		expression.count = 0;
		expression.failed = false;
	}
	return registers_know(caller, names.return_address);
}
