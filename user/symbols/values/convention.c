#include "symbols/values/convention.h"

#include <sys/param.h>

#include "core/alloc.h"
#include "core/str.h"
#include "symbols/elf/go_table.h"
#include "symbols/values/layout.h"

#define TWO_WORDS 16
#define FLOAT_REGISTERS 8
#define MAX_HOMOGENEOUS 4

struct registers {
	uint8_t encodings[16];
	unsigned count, float_count;
};

static const struct registers x86_c = { { 7, 6, 2, 1, 8, 9 }, 6, FLOAT_REGISTERS };
static const struct registers x86_results = { { 0, 2 }, 2, 2 };
static const struct registers x86_go = { { 0, 3, 1, 7, 6, 8, 9, 10, 11 }, 9, 15 };
static const struct registers arm64_c = { { 0, 1, 2, 3, 4, 5, 6, 7 }, 8, FLOAT_REGISTERS };
static const struct registers arm64_go = { { 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
					   16,
					   16 };
static const struct registers no_registers;

/* What has been given out so far. */
struct assigner {
	unsigned machine;
	const struct registers *registers;
	unsigned integers, floats;
	uint64_t stack_bytes;
	int64_t stack_start; /* from the stack pointer at the entry */
	bool is_lost;
};

static struct assigner assigner_for(unsigned machine, enum convention convention)
{
	bool is_x86 = machine == EM_X86_64, is_go = convention_is_go(convention);

	return (struct assigner){
		.machine = machine,
		.registers = convention == CONVENTION_GO_STACK ? &no_registers
			     : is_go                           ? (is_x86 ? &x86_go : &arm64_go)
							       : (is_x86 ? &x86_c : &arm64_c),
		/* On arm64, Go leaves a word for the link register. */
		.stack_start = is_x86 || is_go ? WORD_BYTES : 0,
	};
}

/* The linker marks an ABI0 symbol, but only in the symbol table. */
enum convention convention_at(struct image *image, uint64_t vaddr)
{
	const struct go_function *function = go_function_at(image, vaddr);
	size_t count;
	const struct symbol *aliases = image_symbols_at(image, vaddr, &count);

	if (!function || !strpbrk(function->name, ".:"))
		return CONVENTION_C;
	if (!go_passes_in_registers(image))
		return CONVENTION_GO_STACK;
	for (size_t i = 0; i < count; i++) {
		if (is_among(strrchr(aliases[i].name, '.'), STRINGS(".abi0")))
			return CONVENTION_GO_STACK;
	}
	if (!go_is_assembly(image, function))
		return CONVENTION_GO;
	/* Only these may write assembly for the registers. */
	if (!starts_with_any(function->name,
			     STRINGS("runtime", "reflect.", "syscall.", "internal/")))
		return CONVENTION_GO_STACK;
	return image_find_object(image, "runtime.buildVersion", &(uint64_t){ 0 })
		       ? CONVENTION_GO
		       : CONVENTION_GO_EITHER;
}

static struct value_path stack_word(const struct assigner *assigner, uint64_t offset)
{
	struct value_path path = path_register(stack_register(assigner->machine));

	return path_load(&path, assigner->stack_start + (int64_t)offset, WORD_BYTES)
		       ? path
		       : path_constant(0);
}

struct value_path convention_argument(unsigned machine, enum convention convention, unsigned number)
{
	struct assigner assigner = assigner_for(machine, convention);
	unsigned count = assigner.registers->count;

	return number < count ? path_register(assigner.registers->encodings[number])
			      : stack_word(&assigner, (uint64_t)(number - count) * WORD_BYTES);
}

int convention_number_of(unsigned machine, enum convention convention, uint8_t encoding)
{
	const struct registers *registers = assigner_for(machine, convention).registers;
	const uint8_t *found = memchr(registers->encodings, encoding, registers->count);

	return found ? (int)(found - registers->encodings) : -1;
}

static bool has_room(const struct assigner *assigner, unsigned integers, unsigned floats)
{
	return assigner->integers + integers <= assigner->registers->count &&
	       assigner->floats + floats <= assigner->registers->float_count;
}

static uint64_t reserve(uint64_t *used, uint64_t size, uint64_t alignment)
{
	uint64_t offset = roundup(*used, alignment);

	*used = offset + size;
	return offset;
}

static struct location take_stack(struct assigner *assigner, uint64_t size, uint64_t alignment)
{
	uint64_t offset = reserve(&assigner->stack_bytes, size, alignment);

	assigner->is_lost |= assigner->stack_bytes > INT32_MAX / 2;
	return location_in_memory(path_register(stack_register(assigner->machine)),
				  assigner->stack_start + (int64_t)offset);
}

/* The next integer register, or else the next word of the stack. */
static struct value_path take_word(struct assigner *assigner)
{
	if (has_room(assigner, 1, 0))
		return path_register(assigner->registers->encodings[assigner->integers++]);
	return stack_word(assigner, reserve(&assigner->stack_bytes, WORD_BYTES, WORD_BYTES));
}

static bool x86_needs_memory(const struct layout *layout)
{
	return layout->size > TWO_WORDS || layout->is_unaligned || layout->has_x87;
}

static struct location assign_x86(struct assigner *assigner, const struct layout *layout)
{
	struct location location = { .kind = LOCATION_PIECES };
	unsigned integers = layout->has_integer[0] + layout->has_integer[1], floats = 0;

	for (size_t word = 0; word < (layout->float_bytes == TWO_WORDS ? 1 : 2); word++)
		floats += layout->has_float[word] && !layout->has_integer[word];
	/* A wide vector depends on the compiler's flags, and a split __int128 on its version. */
	assigner->is_lost |=
		layout->float_bytes > TWO_WORDS ||
		(integers == 2 && layout->scalar_count == 1 && !has_room(assigner, 2, 0));
	if (x86_needs_memory(layout) || !has_room(assigner, integers, floats))
		return take_stack(assigner, layout->size, MAX(layout->alignment, WORD_BYTES));
	assigner->floats += floats;
	for (uint64_t word = 0; word < 2; word++) {
		if (layout->has_integer[word])
			location_add_piece(&location, word * WORD_BYTES, WORD_BYTES,
					   take_word(assigner));
	}
	return location;
}

/* How many registers a homogeneous aggregate of floats takes; 0 if it is none. */
static unsigned arm64_count_floats(const struct layout *layout)
{
	uint64_t count = layout->float_bytes ? layout->size / layout->float_bytes : 0;

	return count <= MAX_HOMOGENEOUS && count <= layout->scalar_count &&
			       layout->float_bytes <= TWO_WORDS
		       ? count
		       : 0;
}

static struct location assign_arm64(struct assigner *assigner, const struct layout *layout)
{
	struct location location = { .kind = LOCATION_PIECES };
	unsigned floats = arm64_count_floats(layout);
	unsigned words = floats ? 0 : howmany(layout->size, WORD_BYTES);
	bool is_paired = layout->alignment >= TWO_WORDS;

	if (!floats && layout->size > TWO_WORDS)
		return location_in_memory(take_word(assigner), 0);
	assigner->integers += is_paired && words && assigner->integers % 2;
	if (!has_room(assigner, words, floats)) {
		/* No later argument of the kind gets a register either. */
		if (floats)
			assigner->floats = assigner->registers->float_count;
		else
			assigner->integers = assigner->registers->count;
		return take_stack(assigner, layout->size, is_paired ? TWO_WORDS : WORD_BYTES);
	}
	assigner->floats += floats;
	for (uint64_t word = 0; word < words; word++)
		location_add_piece(&location, word * WORD_BYTES, WORD_BYTES, take_word(assigner));
	return location;
}

static struct location assign_c(struct assigner *assigner, const struct layout *layout)
{
	if (layout->is_nontrivial)
		return location_in_memory(take_word(assigner), 0);
	assigner->is_lost |= layout->is_unknown;
	return (assigner->machine == EM_X86_64 ? assign_x86 : assign_arm64)(assigner, layout);
}

static bool c_returns_in_memory(unsigned machine, const struct passed *result,
				const struct layout *layout)
{
	if (layout->is_nontrivial)
		return true;
	if (machine != EM_X86_64)
		return layout->size > TWO_WORDS && !arm64_count_floats(layout);
	return result->type.kind == TYPE_STRUCT &&
	       (layout->size > TWO_WORDS || layout->is_unaligned);
}

static void take_scalar(struct assigner *assigner, const struct scalar *scalar,
			struct location *location)
{
	if (scalar->type.kind != TYPE_FLOAT)
		location_add_piece(location, scalar->offset, scalar->type.size,
				   take_word(assigner));
	else if (has_room(assigner, 0, 1))
		assigner->floats++;
	else
		take_stack(assigner, WORD_BYTES, WORD_BYTES);
}

static bool rust_needs_memory(const struct layout *layout)
{
	return layout->size > TWO_WORDS && layout->alignment <= WORD_BYTES;
}

/* One or two scalars are passed as such. What happens to the sizes in between has changed. */
static struct location assign_rust(struct assigner *assigner, const struct layout *layout)
{
	struct location location = { .kind = LOCATION_PIECES };
	size_t count = layout->scalar_count;
	bool is_swapped = count == 2 && layout->scalars[1].offset < layout->scalars[0].offset;

	if (rust_needs_memory(layout))
		return location_in_memory(take_word(assigner), 0);
	if (!layout->size)
		return location;
	assigner->is_lost |=
		layout->is_unknown || layout->is_unaligned || layout->alignment > WORD_BYTES;
	if (count > 2 || layout->has_array) {
		assigner->is_lost |= layout->size > WORD_BYTES;
		return location_of_word(take_word(assigner));
	}
	for (size_t i = 0; i < count; i++)
		take_scalar(assigner, &layout->scalars[is_swapped ? 1 - i : i], &location);
	return location;
}

/* A result in memory takes the first argument on x86-64, and x8, which is not kept, on arm64. */
static void assign_result(struct assigner *arguments, enum convention convention,
			  const struct layout *layout, struct passed *result)
{
	bool is_x86 = arguments->machine == EM_X86_64, is_rust = convention == CONVENTION_RUST;
	struct assigner results = { .machine = arguments->machine,
				    .registers = is_x86 ? &x86_results : &arm64_c };

	if (is_rust ? rust_needs_memory(layout)
		    : c_returns_in_memory(arguments->machine, result, layout)) {
		if (is_x86)
			result->assigned = location_in_memory(take_word(&results), 0);
		arguments->integers += is_x86;
		return;
	}

	struct location location = (is_rust ? assign_rust : assign_c)(&results, layout);

	if (!results.is_lost && location.kind == LOCATION_PIECES)
		result->assigned = location;
	arguments->is_lost |= is_x86 && results.is_lost && !(is_rust && layout->size <= WORD_BYTES);
}

/* Each scalar gets a register, or else the whole goes on the stack. */
static struct location assign_go(struct assigner *assigner, const struct layout *layout)
{
	struct location location = { .kind = LOCATION_PIECES };
	size_t count = MIN(layout->scalar_count, MAX_SCALARS);
	unsigned floats = 0;

	for (size_t i = 0; i < count; i++)
		floats += layout->scalars[i].type.kind == TYPE_FLOAT;
	assigner->is_lost |= layout->is_unknown;
	if (!layout->size || layout->has_array || layout->scalar_count > count ||
	    !has_room(assigner, count - floats, floats))
		return take_stack(assigner, layout->size, layout->alignment);
	for (size_t i = 0; i < count; i++)
		take_scalar(assigner, &layout->scalars[i], &location);
	return location;
}

/* The stack holds the arguments, then the results, then room to spill the arguments' registers. */
static uint64_t assign_all_go(struct image *image, struct assigner *assigner, struct passed *items,
			      size_t count)
{
	uint64_t spill_bytes = 0;
	struct layout layout;

	for (int are_results = 0; are_results <= 1; are_results++) {
		for (struct passed *item = items; item < items + count; item++) {
			if (item->is_result != are_results)
				continue;
			layout_of(image, &item->type, &layout);

			struct location location = assign_go(assigner, &layout);

			if (!assigner->is_lost)
				item->assigned = location;
			if (!are_results && location.kind == LOCATION_PIECES)
				reserve(&spill_bytes, layout.size, layout.alignment);
		}
		assigner->integers = assigner->floats = 0;
		reserve(&assigner->stack_bytes, 0, WORD_BYTES);
	}
	return assigner->stack_bytes + roundup(spill_bytes, WORD_BYTES);
}

uint64_t convention_assign(struct image *image, enum convention convention, struct passed *items,
			   size_t count)
{
	struct assigner assigner = assigner_for(image_info(image)->machine, convention);
	struct layout layout;

	if (!count)
		return 0;
	if (convention_is_go(convention))
		return assign_all_go(image, &assigner, items, count);
	for (struct passed *item = items; item < items + count; item++) {
		if (item->is_result) {
			layout_of(image, &item->type, &layout);
			assign_result(&assigner, convention, &layout, item);
		}
	}
	for (struct passed *item = items; item < items + count; item++) {
		if (item->is_result)
			continue;
		layout_of(image, &item->type, &layout);

		struct location location = (convention == CONVENTION_RUST ? assign_rust : assign_c)(
			&assigner, &layout);

		if (!assigner.is_lost)
			item->assigned = location;
	}
	return 0;
}

struct location convention_go_from(struct image *image, const struct type *type,
				   const struct piece *first)
{
	struct assigner assigner = assigner_for(image_info(image)->machine, CONVENTION_GO);
	struct layout layout;

	while (has_room(&assigner, 1, 0) &&
	       assigner.registers->encodings[assigner.integers] != first->path.base_register)
		assigner.integers++;
	layout_of(image, type, &layout);

	struct location location = assign_go(&assigner, &layout);

	return first->path.base == BASE_REGISTER && !assigner.is_lost && location.piece_count &&
			       location.pieces[0].offset == first->offset
		       ? location
		       : (struct location){ 0 };
}
