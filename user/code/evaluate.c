#include "code/evaluate.h"

#include "core/alloc.h"

#define MAX_GLOBALS 64

/* Where a section of code starts or ends, or the file, as the linker's symbols give them. */
static bool is_bound(const struct code *code, uint64_t vaddr)
{
	const struct image_info *info = code->info;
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

bool evaluate_global(struct code *code, const struct globals *globals, uint64_t vaddr,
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

	if (walk->code->info->is_fixed && (number % PAGE_BYTES || is_bound(walk->code, number)))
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
	/* The address of a variable stays in hand, as a memory page with nothing left to add. */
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

/* Its place among the variables, or a free one; NULL if there is none, or it is off the stack. */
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

	if (!slot && evaluate_global(walk->code, walk->globals, vaddr, &bound))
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
	else if (vaddr && walk->globals->count < MAX_GLOBALS && value.kind == VALUE_CODE &&
		 !value.is_varied && is_bound(walk->code, value.number) &&
		 !evaluate_global(walk->code, walk->globals, vaddr, &known))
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

static struct value compute(struct walk *walk, struct path *path, const struct effect *effect)
{
	struct value left = value_of(walk, path, effect->left);

	if (effect->operation == OPERATION_MOVE)
		return left;
	struct value right = value_of(walk, path, effect->right);
	struct origin *origin = origin_of(walk, left);
	bool is_exact = left.kind == VALUE_NUMBER && right.kind == VALUE_NUMBER;

	if (effect->operation == OPERATION_SUBTRACT)
		return subtract(walk, left, right);
	if (effect->operation == OPERATION_OR)
		return (struct value){ .kind = is_exact ? VALUE_NUMBER : VALUE_FLAGS,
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

void evaluate(struct walk *walk, struct path *path, const struct effect *effect)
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
