#include "code/clobbers.h"

#include "code/effect.h"
#include "symbols/elf/bytes.h"

bool clobbers_any(const struct code *code, const struct insn *insn, int32_t frame_bytes,
		  struct preserved preserved)
{
	if (!preserved.registers && !preserved.memory)
		return false;
	const struct dataflow *dataflow = code->architecture->dataflow;
	struct bytes bytes = image_bytes(code->image, insn->vaddr);
	uint64_t stack = 1ULL << dataflow->stack_pointer;
	struct effect effect = { 0 };

	dataflow->decode(bytes.data, bytes.size, insn->vaddr, &effect);
	if ((effect.clobbered | effect.also_changed) & preserved.registers & ~stack)
		return true;
	if (!effect.written.kind)
		return false;
	if (effect.written.base != dataflow->stack_pointer)
		return preserved.memory;
	bool is_push = insn->sp_effect == SP_ADDED && insn->sp_bytes < 0;

	return (preserved.memory || preserved.registers & stack) && !is_push &&
	       (effect.written.index != REGISTER_NONE || effect.written.constant >= frame_bytes);
}

struct preserved clobbers_result(const struct code *code)
{
	return (struct preserved){ .registers = code->architecture->dataflow->results };
}
