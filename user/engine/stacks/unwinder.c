#include "engine/stacks/unwinder.h"

#include "engine/stacks/step.h"

#define WORD sizeof(uint64_t)
/* More than a copy can hold: frame pointers may lead in a circle. */
#define MAX_STEPS 8192
#define IS_X86_64 (SAMPLED_MACHINE == EM_X86_64)
#define RETURN_ADDRESS_BYTES (IS_X86_64 ? WORD : 0)

struct walk {
	struct tasks *tasks;
	struct sampled_process *process;
	const struct sample *sample;
	struct rule_registers names;
	struct stack_copy stack;
	struct unwound *unwound;
};

/* Where a walk begins. */
struct start {
	uint64_t ip, sp;
	bool is_return; /* `ip` follows a call, which may be its function's last instruction */
};

static uint64_t without_signature(uint64_t address)
{
#ifdef __aarch64__
	register uint64_t link __asm__("x30") = address;

	/* xpaclri, which does nothing on a CPU without pointer authentication. */
	__asm__("hint #7" : "+r"(link));
	return link;
#else
	return address;
#endif
}

static const struct place *place_at(const struct walk *walk, uint64_t address)
{
	return tasks_place(walk->tasks, walk->process, address);
}

static bool is_probes(const struct walk *walk, uint64_t address)
{
	const struct place *place = place_at(walk, address);

	return place && place->is_probes;
}

static bool add_frame(const struct walk *walk, const struct place *place, uint64_t address)
{
	struct unwound *unwound = walk->unwound;
	uint32_t frame = place->is_generated
				 ? tasks_generated_frame(walk->tasks, walk->process, address)
				 : place->frame;

	if (place->is_generated && frame == place->frame && unwound->depth &&
	    unwound->frames[unwound->depth - 1] == frame)
		return true;
	if (unwound->depth == UNWOUND_MAX_DEPTH)
		return false;
	unwound->frames[unwound->depth++] = frame;
	return true;
}

/* The return address that a uretprobe replaced, given the caller's stack pointer; else 0. */
static uint64_t replaced_address(const struct sample *sample, uint64_t caller_sp)
{
	for (size_t i = 0; i < sample->returns.count; i++) {
		if (sample->returns.pending[i].entry_sp + RETURN_ADDRESS_BYTES == caller_sp)
			return without_signature(sample->returns.pending[i].address);
	}
	return 0;
}

/*
 * The kernel's chain of frame pointers is true from a frame that it passed, for as long as each
 * function is known to keep one: else it skips a caller. Returns whether it reaches the start.
 */
static bool add_chain(const struct walk *walk, size_t first)
{
	const struct addresses *chain = &walk->sample->user_chain;

	for (size_t at = first; at < chain->count; at++) {
		uint64_t address = without_signature(chain->items[at]) - (at > 0);
		const struct place *place = place_at(walk, address);

		if (!place || place->is_probes || !add_frame(walk, place, address))
			break;
		if (place->flags.is_outermost)
			return true;
		/* The chain lacks what a signal interrupted, and running code may have no frame. */
		if (!place->flags.has_record || place->flags.is_signal ||
		    (!at && place->flags.is_guess))
			break;
	}
	return false;
}

/* The chain leads beyond the copy, and onto other stacks. */
static enum unwound_end follow_chain(const struct walk *walk, uint64_t frame_pointer)
{
	uint64_t passed = walk->sample->registers[walk->names.frame_pointer];
	size_t at = 1;

	for (; at < walk->sample->user_chain.count && passed != frame_pointer; at++) {
		if (!stack_copy_read(&walk->stack, passed, &passed))
			return UNWOUND_TOO_DEEP;
	}
	return add_chain(walk, at) ? UNWOUND_WHOLE : UNWOUND_TOO_DEEP;
}

static enum unwound_end go_on_without_copy(const struct walk *walk, const struct place *place,
					   const struct registers *registers, bool has_guessed)
{
	unsigned pointer = walk->names.frame_pointer;
	size_t depth = walk->unwound->depth;
	enum unwound_end end = UNWOUND_TOO_DEEP;

	if (place->flags.has_record && registers_know(registers, pointer))
		end = follow_chain(walk, registers->values[pointer]);
	return has_guessed && walk->unwound->depth == depth ? UNWOUND_ASTRAY : end;
}

/*
 * On arm64, running code without tables, such as the vDSO's, may have no frame. Its caller is in
 * the link register then, and not in the record that the frame pointer leads to.
 */
static bool is_frameless(const struct walk *walk, const struct registers *registers)
{
	uint64_t link = without_signature(registers->values[walk->names.return_address]), saved;
	const struct place *caller = place_at(walk, link - 1);

	return caller && !caller->flags.is_guess &&
	       !(stack_copy_read(&walk->stack, registers->values[walk->names.frame_pointer] + WORD,
				 &saved) &&
		 without_signature(saved) == link);
}

/*
 * On x86-64, Python 3.12 and 3.13 call each function through a stub that only aligns the stack, so
 * the stack pointer shows whether it has done that yet. Later ones also set the frame pointer.
 */
static bool is_python_stub(const struct walk *walk, const struct registers *registers)
{
	const struct unwound *unwound = walk->unwound;
	const struct profile_frame *frames = walk->tasks->binaries.stacks->frames.frames;

	return strncmp(frames[unwound->frames[unwound->depth - 1]].name, "py::", 4) == 0 &&
	       registers->values[walk->names.frame_pointer] !=
		       registers->values[walk->names.stack_pointer];
}

static bool step_out_of_python_stub(const struct walk *walk, const struct registers *registers,
				    struct registers *caller)
{
	uint64_t slot = registers->values[walk->names.stack_pointer] | WORD, address;

	if (!stack_copy_read(&walk->stack, slot, &address))
		return false;
	*caller = *registers;
	registers_set(caller, walk->names.return_address, address, true);
	registers_set(caller, walk->names.stack_pointer, slot + WORD, true);
	return true;
}

static bool step(const struct walk *walk, const struct place *place, bool is_return,
		 const struct registers *registers, struct registers *caller)
{
	if (IS_X86_64 && place->is_generated && is_python_stub(walk, registers))
		return step_out_of_python_stub(walk, registers, caller);
	if (IS_X86_64 || is_return || !place->flags.is_guess || !is_frameless(walk, registers))
		return step_out(SAMPLED_MACHINE, &place->flags, place->steps, place->step_count,
				&walk->stack, registers, caller);
	*caller = *registers;
	caller->known &= ~(1ULL << walk->names.stack_pointer);
	return true;
}

static bool is_on_other(const struct walk *walk, uint64_t sp)
{
	return sp - walk->stack.other->address < walk->stack.other->bytes.size;
}

static enum unwound_end walk_from(const struct walk *walk, struct start start, bool is_trial)
{
	unsigned sp = walk->names.stack_pointer, link = walk->names.return_address;
	struct registers registers = { .known = UINT64_MAX }, caller;
	uint64_t ip = start.ip;
	bool is_return = start.is_return, has_guessed = false;

	memcpy(registers.values, walk->sample->registers, sizeof(registers.values));
	registers.values[sp] = start.sp;
	walk->unwound->depth = 0;
	for (int steps = 0; steps < MAX_STEPS; steps++, registers = caller) {
		const struct place *place = place_at(walk, ip - is_return);

		if (!place)
			return UNWOUND_NO_CODE;
		if (place->is_probes)
			return UNWOUND_ASTRAY;
		if (!add_frame(walk, place, ip - is_return))
			return UNWOUND_TOO_DEEP;
		if (place->flags.is_outermost || (place->flags.is_clone && !registers.values[0]))
			return UNWOUND_WHOLE;
		has_guessed |= place->flags.is_guess;
		/* The tables of x86-64's PLT compute with the instruction's address. */
		if (IS_X86_64)
			registers_set(&registers, link, ip, true);
		else if (is_return)
			registers_set(&registers, link, 0, false);
		if (!step(walk, place, is_return, &registers, &caller))
			return go_on_without_copy(walk, place, &registers, has_guessed);
		is_return = !place->flags.is_signal;
		ip = without_signature(
			caller.values[IS_X86_64 || is_return ? link : RULE_ARM64_PC]);
		if (!ip)
			return has_guessed || is_trial || walk->sample->has_holes ? UNWOUND_ASTRAY
										  : UNWOUND_WHOLE;
		if (is_return && caller.values[sp] < registers.values[sp] &&
		    is_on_other(walk, caller.values[sp]) == is_on_other(walk, registers.values[sp]))
			return UNWOUND_ASTRAY;
		if (walk->sample->returns.count && is_probes(walk, ip))
			ip = replaced_address(walk->sample, caller.values[sp]);
	}
	return UNWOUND_ASTRAY;
}

/*
 * While a probe is handled, the registers pass through states that no table describes. These are
 * the states that they can stand for; a wrong one does not lead to the stack's start.
 */
static size_t list_starts(const struct walk *walk, struct start *starts)
{
	const struct sample *sample = walk->sample;
	uint64_t ip = sample->ip, sp = sample->registers[walk->names.stack_pointer];
	uint64_t stepped_ip = sample->returns.stepped_ip, word;
	size_t count = 0;

	if (!walk->unwound->is_in_probes) {
		starts[count++] = (struct start){ ip, sp, false };
		/* Past the breakpoint, with the instruction under it still to come. */
		starts[count++] = (struct start){ ip - 1, sp, false };
		/* An emulated push or call has moved the stack pointer, and not yet the other. */
		starts[count++] = (struct start){ ip, sp + WORD, false };
		return count;
	}
	if (stepped_ip) {
		const uint64_t slot_bytes = IS_X86_64 ? 128 : 4;

		starts[count++] = (struct start){ stepped_ip + ip % slot_bytes, sp, false };
		starts[count++] = (struct start){ stepped_ip, sp, false };
		return count;
	}
	/* The trampoline of x86-64 pushes three words, and leaves the true address in the first. */
	for (uint64_t pushed = 0; pushed <= (IS_X86_64 ? 3 * WORD : 0); pushed += WORD) {
		uint64_t address = replaced_address(sample, sp + pushed);

		if (address)
			starts[count++] = (struct start){ address, sp + pushed, true };
		else if (pushed && stack_copy_read(&walk->stack, sp + pushed - WORD, &word))
			starts[count++] = (struct start){ word, sp + pushed, true };
	}
	return count;
}

void unwinder_run(struct tasks *tasks, struct sampled_process *process, const struct sample *sample,
		  bool is_trapped, struct unwound *unwound)
{
	struct rule_registers names = rule_registers(SAMPLED_MACHINE);
	uint64_t sp = sample->registers[names.stack_pointer];
	struct walk walk = {
		tasks, process, sample, names, { sp, sample->stack, &sample->other_stack }, unwound
	};
	struct start starts[4];

	tasks_begin_sample(tasks, process);
	unwound->depth = 0;
	unwound->end = UNWOUND_ASTRAY;
	unwound->is_in_probes = is_probes(&walk, sample->ip);
	if (unwound->is_in_probes && place_at(&walk, sample->ip)->is_hook)
		return;
	if (!sample->has_registers) {
		unwound->end = add_chain(&walk, 0) ? UNWOUND_WHOLE
			       : unwound->depth    ? UNWOUND_NO_COPY
						   : UNWOUND_NO_CODE;
		return;
	}
	if (sample->is_32_bit) {
		const struct place *place = place_at(&walk, sample->ip);

		if (place)
			add_frame(&walk, place, sample->ip);
		return;
	}

	size_t count = is_trapped || unwound->is_in_probes ? list_starts(&walk, starts) : 0;
	for (size_t i = 0; i < count && unwound->end != UNWOUND_WHOLE; i++)
		unwound->end = walk_from(&walk, starts[i], true);
	if (unwound->end != UNWOUND_WHOLE)
		unwound->end = walk_from(&walk, (struct start){ sample->ip, sp, false }, false);
}

bool unwound_is_held(const struct stacks *stacks, const struct unwound *unwound)
{
	return unwound->depth &&
	       strcmp(stacks->frames.frames[unwound->frames[0]].name, "_dl_debug_state") == 0;
}
