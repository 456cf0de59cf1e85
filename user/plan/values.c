#include "plan/values.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "core/alloc.h"
#include "plan/effect.h"
#include "symbols/layout.h"

#define STEPS_FROM_ADDRESS 192
#define STEPS_IN_FUNCTION 4096
#define STEPS_IN_CALLEE 160
#define MAX_VARIABLES 24
#define PAGE_BYTES 4096

struct value {
	enum {
		VALUE_UNKNOWN,
		VALUE_NUMBER,
		VALUE_FLAGS, /* it has at least these bits */
		VALUE_PAGE,
		VALUE_CODE,
		VALUE_LENGTH, /* of a stretch of code */
	} kind;
	bool is_varied; /* something unknown has been added to `number` */
	uint8_t origin; /* for VALUE_CODE, among the findings' */
	uint64_t number;
};

struct variable {
	struct term place;
	struct value value;
};

struct path {
	uint64_t vaddr;
	bool has_copied;
	struct value registers[REGISTER_COUNT];
	struct variable variables[MAX_VARIABLES]; /* on the stack */
};

struct walk {
	struct code *code;
	const struct dataflow *dataflow;
	struct findings *findings;
	struct globals *globals;
	size_t *steps_left; /* for this walk and those of its callees */
	unsigned depth;     /* of the calls that it may still enter */
	struct path *pending;
	size_t pending_count;
	uint64_t *visited;
	size_t visited_count, max_steps;
	bool needs_address; /* a path ends when it has none in hand */
};

/* Where a section of code starts or ends, or the file, as the linker's symbols give them. */
static bool is_bound(const struct code *code, uint64_t vaddr)
{
	const struct image_info *info = image_info(code->image);
	uint64_t file_offset;

	return code_section_at(code, vaddr) || code_section_ends_at(code, vaddr) ||
	       (info->code_count && vaddr - info->code[info->code_count - 1].end < sizeof(vaddr)) ||
	       (image_file_offset(code->image, vaddr, &file_offset) && !file_offset);
}

static bool bounds_code(const struct code *code, uint64_t vaddr)
{
	return (image_is_code(code->image, vaddr) && !image_is_plt(code->image, vaddr)) ||
	       is_bound(code, vaddr);
}

bool values_global(struct code *code, const struct globals *globals, uint64_t vaddr,
		   uint64_t *bound)
{
	for (size_t i = 0; i < globals->count; i++) {
		*bound = globals->items[i].bound;
		if (globals->items[i].vaddr == vaddr)
			return true;
	}
	return image_holds_pointer(code->image, vaddr, bound) && is_bound(code, *bound);
}

static struct value address_value(struct walk *walk, uint64_t vaddr)
{
	struct findings *findings = walk->findings;
	size_t at = 0;

	while (at < findings->origin_count && findings->origins[at].vaddr != vaddr)
		at++;
	if (at == MAX_ORIGINS || !bounds_code(walk->code, vaddr))
		return (struct value){ 0 };
	if (at == findings->origin_count)
		findings->origins[findings->origin_count++] = (struct origin){ .vaddr = vaddr };
	return (struct value){ .kind = VALUE_CODE, .origin = (uint8_t)at, .number = vaddr };
}

/* Sizes and masks look like addresses too, but they are round. */
static struct value number_value(struct walk *walk, uint64_t number)
{
	struct value value = { 0 };

	if (image_is_fixed(walk->code->image) &&
	    (number % PAGE_BYTES || is_bound(walk->code, number)))
		value = address_value(walk, number);
	return value.kind ? value : (struct value){ .kind = VALUE_NUMBER, .number = number };
}

static struct value register_value(const struct path *path, uint8_t reg)
{
	return reg < REGISTER_COUNT ? path->registers[reg] : (struct value){ 0 };
}

static struct value add_constant(struct walk *walk, struct value value, int64_t constant)
{
	value.number += (uint64_t)constant;
	if (value.kind == VALUE_FLAGS)
		return (struct value){ 0 };
	if (value.kind != VALUE_PAGE)
		return value;
	/* The address of a variable stays in hand, as a page with nothing left to add. */
	struct value address = address_value(walk, value.number);

	return address.kind ? address : value;
}

/* A number in a register may be the first value of a loop's counter. */
static struct value add_variable(struct value left, struct value right)
{
	struct value sum = left.kind == VALUE_CODE ? left : right;
	struct value other = left.kind == VALUE_CODE ? right : left;

	if (sum.kind != VALUE_CODE)
		return (struct value){ 0 };
	if (other.kind == VALUE_LENGTH)
		sum.number += other.number;
	else
		sum.is_varied = true;
	return sum;
}

static struct value sum_in(struct walk *walk, const struct path *path, struct term term)
{
	struct value sum = register_value(path, term.base);
	struct value offset = number_value(walk, (uint64_t)term.constant);

	if (offset.kind == VALUE_CODE && term.base != REGISTER_IP && sum.kind != VALUE_CODE)
		return add_variable(offset, sum);
	if (term.index != REGISTER_NONE)
		sum = add_variable(sum, register_value(path, term.index));
	if (term.constant && sum.kind != VALUE_PAGE)
		sum.number += (uint64_t)term.constant;
	return sum;
}

/* Its place among the variables, or a free one; NULL if there is none, or it is not on the stack.
 */
static struct variable *variable_at(const struct walk *walk, struct path *path, struct term place)
{
	struct variable *unused = NULL;

	if (place.index != REGISTER_NONE || (place.base != walk->dataflow->stack_pointer &&
					     place.base != walk->dataflow->frame_pointer))
		return NULL;
	for (struct variable *at = path->variables; at < path->variables + MAX_VARIABLES; at++) {
		if (!at->value.kind)
			unused = at;
		else if (at->place.base == place.base && at->place.constant == place.constant)
			return at;
	}
	return unused;
}

/* 0 unless the place is at a fixed address. */
static uint64_t fixed_address(const struct path *path, struct term place)
{
	struct value base = register_value(path, place.base);

	if (place.base == REGISTER_IP)
		return (uint64_t)place.constant;
	return base.kind == VALUE_PAGE && place.index == REGISTER_NONE
		       ? base.number + (uint64_t)place.constant
		       : 0;
}

static struct value fixed_value(struct walk *walk, uint64_t vaddr)
{
	struct image *image = walk->code->image;
	const struct slot *slot = image_slot_at(image, vaddr);
	const struct symbol *symbol =
		slot && slot->name ? image_find(image, slot->name, NULL) : NULL;
	uint64_t bound;

	if (!slot && values_global(walk->code, walk->globals, vaddr, &bound))
		return address_value(walk, bound);
	if (!slot || slot->is_ifunc || (slot->name && !symbol))
		return (struct value){ 0 };
	return address_value(walk, symbol ? symbol->vaddr : slot->target_vaddr);
}

static struct value memory_value(struct walk *walk, struct path *path, struct term place)
{
	const struct variable *variable = variable_at(walk, path, place);
	uint64_t vaddr = fixed_address(path, place);

	if (vaddr)
		return fixed_value(walk, vaddr);
	return variable ? variable->value : (struct value){ 0 };
}

static void store(struct walk *walk, struct path *path, struct term place, struct value value)
{
	struct variable *variable = variable_at(walk, path, place);
	uint64_t vaddr = fixed_address(path, place), known;

	if (variable)
		*variable = (struct variable){ place, value };
	else if (vaddr && value.kind == VALUE_CODE && !value.is_varied &&
		 is_bound(walk->code, value.number) &&
		 !values_global(walk->code, walk->globals, vaddr, &known))
		*ARRAY_APPEND(walk->globals->items, walk->globals->count) =
			(struct global){ vaddr, value.number };
}

static struct value value_of(struct walk *walk, struct path *path, struct term term)
{
	switch (term.kind) {
	case TERM_NUMBER:
		return number_value(walk, (uint64_t)term.constant);
	case TERM_ADDRESS:
		return address_value(walk, (uint64_t)term.constant);
	case TERM_PAGE:
		return (struct value){ .kind = VALUE_PAGE, .number = (uint64_t)term.constant };
	case TERM_REGISTER:
		return sum_in(walk, path, term);
	case TERM_MEMORY:
		return memory_value(walk, path, term);
	default:
		return (struct value){ 0 };
	}
}

static struct origin *origin_of(const struct walk *walk, struct value value)
{
	return value.kind == VALUE_CODE ? &walk->findings->origins[value.origin] : NULL;
}

static void note_end(const struct walk *walk, struct value start, uint64_t end)
{
	struct origin *origin = origin_of(walk, start);

	if (end > origin->vaddr && end > origin->end)
		origin->end = end;
}

static struct value subtract(struct walk *walk, struct value left, struct value right)
{
	if (left.kind == VALUE_CODE && right.kind == VALUE_CODE) {
		bool rises = left.number < right.number;
		struct value low = rises ? left : right, high = rises ? right : left;

		if (!high.is_varied)
			note_end(walk, low, high.number);
		return (struct value){ .kind = VALUE_LENGTH, .number = high.number - low.number };
	}
	if (left.kind && right.kind == VALUE_NUMBER)
		return add_constant(walk, left, (int64_t)-right.number);
	return left.kind == VALUE_CODE ? add_variable(left, right) : (struct value){ 0 };
}

static uint64_t known_bits(struct value value)
{
	return value.kind == VALUE_NUMBER || value.kind == VALUE_FLAGS ? value.number : 0;
}

static struct value compute(struct walk *walk, struct path *path, const struct effect *effect)
{
	struct value left = value_of(walk, path, effect->left);

	if (effect->operation == OPERATION_MOVE)
		return left;
	struct value right = value_of(walk, path, effect->right);
	struct origin *origin = origin_of(walk, left);

	if (effect->operation == OPERATION_SUBTRACT)
		return subtract(walk, left, right);
	if (effect->operation == OPERATION_OR)
		return (struct value){ .kind = left.kind == VALUE_NUMBER &&
							       right.kind == VALUE_NUMBER
						       ? VALUE_NUMBER
						       : VALUE_FLAGS,
				       .number = known_bits(left) | known_bits(right) };
	if (effect->operation == OPERATION_MASK && origin)
		origin->is_rounded = true;
	if (effect->operation == OPERATION_MASK)
		return origin ? left : (struct value){ 0 };
	if (effect->right.kind != TERM_NUMBER || right.kind == VALUE_CODE)
		return add_variable(left, right);
	if (origin && origin->is_read && !left.is_varied)
		origin->is_stepped = true;
	return add_constant(walk, left, (int64_t)right.number);
}

static void apply(struct walk *walk, struct path *path, const struct effect *effect)
{
	struct value result = effect->operation ? compute(walk, path, effect) : (struct value){ 0 };
	struct value read =
		effect->read.kind ? sum_in(walk, path, effect->read) : (struct value){ 0 };
	struct origin *origin = origin_of(walk, read);

	if (origin) {
		origin->is_read = true;
		/* A pointer to a member function is either an address, or an index into a table. */
		origin->is_stepped |=
			(read.is_varied && !effect->reads_pointer) || effect->reads_on;
	}
	path->has_copied |= effect->reads_on;
	for (uint8_t reg = 0; reg < REGISTER_COUNT; reg++) {
		if (effect->clobbered & 1U << reg)
			path->registers[reg] = (struct value){ 0 };
	}
	if (effect->to.kind == TERM_MEMORY)
		store(walk, path, effect->to, result);
	else if (effect->to.kind == TERM_REGISTER)
		path->registers[effect->to.base] = result;
}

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
	if (name_is_among(name, NAMES("memcpy", "memmove", "__memcpy_chk", "__memmove_chk"))) {
		path->has_copied = true;
		note_block_read(walk, arguments[1], arguments[2]);
	} else if (name_is_among(name, NAMES("mprotect"))) {
		findings->makes_executable |= has_flags(arguments[2], PROT_EXEC);
	} else if (name_is_among(name, NAMES("mmap", "mmap64"))) {
		findings->makes_executable |= has_flags(arguments[2], PROT_EXEC);
		findings->may_map_over |= arguments[3].kind != VALUE_NUMBER;
		if (has_flags(arguments[3], MAP_FIXED))
			note_replacing(walk, path, arguments[0], arguments[1]);
	} else if (name_is_among(name, NAMES("mremap"))) {
		/* What it moves there was filled somehow. */
		path->has_copied |= has_flags(arguments[3], MREMAP_FIXED);
		if (has_flags(arguments[3], MREMAP_FIXED))
			note_replacing(walk, path, arguments[4], arguments[2]);
	} else if (!name_is_among(name, NAMES("madvise", "posix_madvise", "mlock", "munlock",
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

static bool is_address(struct value value)
{
	return value.kind == VALUE_CODE || value.kind == VALUE_PAGE;
}

static bool holds_address(const struct path *path)
{
	bool holds = false;

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		holds |= is_address(path->registers[i]);
	for (size_t i = 0; i < MAX_VARIABLES; i++)
		holds |= is_address(path->variables[i].value);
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
	if (!walk->depth || (walk->needs_address && !holds_address(&callee)))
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
	size_t size;
	const uint8_t *bytes = image_bytes(code->image, path->vaddr, &size);

	if (!visit(walk, path->vaddr) || !code_decode(code, decoding, path->vaddr, &insn))
		return false;
	bool stays = insn.target && !image_is_plt(code->image, insn.target);

	path->vaddr += insn.length;
	if (insn.flow == FLOW_NEXT) {
		walk->dataflow->decode(bytes, size, insn.vaddr, &effect);
		apply(walk, path, &effect);
	} else if (insn.flow == FLOW_BRANCH) {
		struct path *taken = ARRAY_APPEND(walk->pending, walk->pending_count);

		*taken = *path;
		taken->vaddr = insn.target;
	} else if (insn.flow == FLOW_JUMP && stays) {
		if (image_symbols_at(code->image, insn.target, &(size_t){ 0 }) &&
		    note_call(walk, path, code_callee_name(code, &insn)))
			return false;
		path->vaddr = insn.target;
	} else if (insn.flow == FLOW_CALL || insn.flow == FLOW_JUMP) {
		const char *name = code_callee_name(code, &insn);

		if (name_is_among(name, NAMES("abort", "exit", "_exit", "err", "errx",
					      "__assert_fail", "__stack_chk_fail")))
			return false;
		if (!note_call(walk, path, name) && stays)
			enter_callee(walk, path, insn.target);
		for (uint8_t reg = 0; reg < REGISTER_COUNT; reg++) {
			if (!(code->architecture->kept_registers & 1U << reg))
				path->registers[reg] = (struct value){ 0 };
		}
		/* After any other call that never returns comes another function. */
		return insn.flow == FLOW_CALL &&
		       !image_symbols_at(code->image, path->vaddr, &(size_t){ 0 });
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
			    (walk.needs_address && !holds_address(&path)))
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
