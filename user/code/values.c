#include "code/values.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "core/alloc.h"
#include "core/str.h"
#include "symbols/elf/bytes.h"

#define STEPS_FROM_ADDRESS 192
#define STEPS_IN_FUNCTION 4096
#define STEPS_IN_CALLEE 160

static bool has_flags(struct value value, uint64_t flags)
{
	return (known_bits(value) & flags) == flags;
}

static void note_block_read(const struct walk *walk, struct value start, struct value length)
{
	struct origin *origin = origin_of(walk, start);

	if (!origin)
		return;
	origin->is_read = origin->is_stepped = true;
	if (length.kind == VALUE_NUMBER || length.kind == VALUE_LENGTH)
		note_end(walk, start, start.number + length.number);
}

static void note_replacing(const struct walk *walk, const struct path *path, struct value start,
			   struct value length)
{
	struct image_range *replaced = &walk->findings->replaced;
	const struct origin *origin = origin_of(walk, start);
	uint64_t end = (start.number + length.number + PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;

	walk->findings->may_map_over = true;
	walk->findings->maps_over_copied |= path->has_copied;
	if (!origin || origin->is_rounded || start.is_varied ||
	    (length.kind != VALUE_NUMBER && length.kind != VALUE_LENGTH)) {
		walk->findings->replaces_unknown = true;
		return;
	}
	if (!replaced->end || start.number < replaced->start)
		replaced->start = start.number;
	if (end > replaced->end)
		replaced->end = end;
}

/* Returns whether it knows what the callee does. `name` may be NULL. */
static bool note_call(struct walk *walk, struct path *path, const char *name)
{
	struct findings *findings = walk->findings;
	struct value arguments[ARGUMENT_COUNT];

	for (size_t i = 0; i < ARGUMENT_COUNT; i++)
		arguments[i] = path->registers[walk->dataflow->arguments[i]];
	if (is_among(name, STRINGS("memcpy", "memmove", "__memcpy_chk", "__memmove_chk"))) {
		path->has_copied = true;
		note_block_read(walk, arguments[1], arguments[2]);
	} else if (is_among(name, STRINGS("mprotect"))) {
		findings->makes_executable |= has_flags(arguments[2], PROT_EXEC);
	} else if (is_among(name, STRINGS("mmap", "mmap64"))) {
		findings->makes_executable |= has_flags(arguments[2], PROT_EXEC);
		findings->may_map_over |= arguments[3].kind != VALUE_NUMBER;
		if (has_flags(arguments[3], MAP_FIXED))
			note_replacing(walk, path, arguments[0], arguments[1]);
	} else if (is_among(name, STRINGS("mremap"))) {
		/* What it moves there was filled somehow. */
		path->has_copied |= has_flags(arguments[3], MREMAP_FIXED);
		if (has_flags(arguments[3], MREMAP_FIXED))
			note_replacing(walk, path, arguments[4], arguments[2]);
	} else if (!is_among(name, STRINGS("madvise", "posix_madvise", "mlock", "munlock",
					   "mincore", "msync", "munmap", "printf", "fprintf",
					   "snprintf", "__printf_chk", "__fprintf_chk"))) {
		for (size_t i = 0; i + 1 < ARGUMENT_COUNT; i++) {
			if (arguments[i + 1].kind == VALUE_LENGTH)
				note_block_read(walk, arguments[i], arguments[i + 1]);
		}
		return false;
	}
	return true;
}

static bool holds_address(const struct path *path, bool counts_pages)
{
	bool holds = false;

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		holds |= path->registers[i].kind == VALUE_CODE ||
			 (counts_pages && path->registers[i].kind == VALUE_PAGE);
	for (size_t i = 0; i < MAX_VARIABLES; i++)
		holds |= path->variables[i].value.kind == VALUE_CODE;
	return holds;
}

// NOLINTBEGIN(misc-no-recursion): the depth ends it
static bool follow(struct walk walk, const struct path *first);

static void enter_callee(const struct walk *walk, struct path *path, uint64_t target)
{
	struct path callee = { .vaddr = target, .has_copied = path->has_copied };

	for (size_t i = 0; i < ARGUMENT_COUNT; i++)
		callee.registers[walk->dataflow->arguments[i]] =
			path->registers[walk->dataflow->arguments[i]];
	if (!walk->depth || (walk->needs_address && !holds_address(&callee, false)))
		return;
	path->has_copied |= follow((struct walk){ .code = walk->code,
						  .findings = walk->findings,
						  .globals = walk->globals,
						  .steps_left = walk->steps_left,
						  .depth = walk->depth - 1,
						  .max_steps = STEPS_IN_CALLEE,
						  .needs_address = walk->needs_address },
				   &callee);
}

static bool visit(struct walk *walk, uint64_t vaddr)
{
	for (size_t i = 0; i < walk->visited_count; i++) {
		if (walk->visited[i] == vaddr)
			return false;
	}
	*ARRAY_APPEND(walk->visited, walk->visited_count) = vaddr;
	return true;
}

/* Moves the path on by an instruction. Returns whether it goes on. */
static bool step(struct walk *walk, struct path *path, struct decoding *decoding)
{
	struct code *code = walk->code;
	struct effect effect = { 0 };
	struct insn insn;
	struct bytes bytes = image_bytes(code->image, path->vaddr);

	if (!visit(walk, path->vaddr) || !code_decode(code, decoding, path->vaddr, &insn))
		return false;
	bool stays = insn.target && !image_is_plt(code->image, insn.target);

	path->vaddr += insn.length;
	if (insn.flow == FLOW_NEXT) {
		walk->dataflow->decode(bytes.data, bytes.size, insn.vaddr, &effect);
		evaluate(walk, path, &effect);
	} else if (insn.flow == FLOW_BRANCH) {
		struct path *taken = ARRAY_APPEND(walk->pending, walk->pending_count);

		*taken = *path;
		taken->vaddr = insn.target;
	} else if (insn.flow == FLOW_JUMP && stays) {
		if (image_symbols_at(code->image, insn.target, NULL) &&
		    note_call(walk, path, code_callee_name(code, &insn)))
			return false;
		path->vaddr = insn.target;
	} else if (insn.flow == FLOW_CALL || insn.flow == FLOW_JUMP) {
		const char *name = code_callee_name(code, &insn);

		if (is_among(name, STRINGS("abort", "exit", "_exit", "err", "errx", "__assert_fail",
					   "__stack_chk_fail")))
			return false;
		if (!note_call(walk, path, name) && stays)
			enter_callee(walk, path, insn.target);
		for (uint8_t reg = 0; reg < REGISTER_COUNT; reg++) {
			if (!(code->architecture->kept_registers & 1U << reg))
				path->registers[reg] = (struct value){ 0 };
		}
		/* After any other call that never returns comes another function. */
		return insn.flow == FLOW_CALL && !image_symbols_at(code->image, path->vaddr, NULL);
	} else {
		return false;
	}
	return true;
}

/* Returns whether any path copies. */
static bool follow(struct walk walk, const struct path *first)
{
	bool copies = false;

	walk.dataflow = walk.code->architecture->dataflow;
	*ARRAY_APPEND(walk.pending, walk.pending_count) = *first;
	/* The oldest first, so that one long path does not use up the steps of the others. */
	for (size_t next = 0; next < walk.pending_count; next++) {
		struct path path = walk.pending[next];
		struct decoding decoding = { 0 };

		while (*walk.steps_left && walk.visited_count < walk.max_steps) {
			--*walk.steps_left;
			if (!step(&walk, &path, &decoding) ||
			    (walk.needs_address &&
			     !holds_address(&path, walk.visited_count < PAGE_USE_STEPS)))
				break;
		}
		copies |= path.has_copied;
	}
	free(walk.pending);
	free(walk.visited);
	return copies;
}
// NOLINTEND(misc-no-recursion)

static void follow_from(struct walk walk, uint64_t vaddr)
{
	size_t steps_left = 2 * walk.max_steps;

	*walk.findings = (struct findings){ 0 };
	walk.steps_left = &steps_left;
	follow(walk, &(struct path){ .vaddr = vaddr });
}

void values_follow_address(struct code *code, uint64_t vaddr, struct globals *globals,
			   struct findings *findings)
{
	follow_from((struct walk){ .code = code,
				   .findings = findings,
				   .globals = globals,
				   .depth = MAX_CALL_DEPTH,
				   .max_steps = STEPS_FROM_ADDRESS,
				   .needs_address = true },
		    vaddr);
}

void values_follow_function(struct code *code, uint64_t start, unsigned depth,
			    struct globals *globals, struct findings *findings)
{
	follow_from((struct walk){ .code = code,
				   .findings = findings,
				   .globals = globals,
				   .depth = depth,
				   .max_steps = STEPS_IN_FUNCTION },
		    start);
}
