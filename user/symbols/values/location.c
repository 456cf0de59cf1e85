#include "symbols/values/location.h"

#include <dwarf.h>

#include "core/alloc.h"

#define MAX_LIST_ENTRIES 4096
#define X86_FRAME_REGISTER 5
#define ARM64_FRAME_REGISTER 29

struct reading {
	Dwarf_Attribute attribute;
	unsigned machine; /* 0 for a variable, which no register holds */
	bool frame_base_is_cfa;
};

struct location location_of_word(struct value_path path)
{
	struct location location = { 0 };

	location_add_piece(&location, 0, WORD_BYTES, path);
	return location;
}

struct location location_in_memory(struct value_path address, int64_t offset)
{
	return (struct location){ .kind = LOCATION_MEMORY, .address = address, .offset = offset };
}

void location_add_piece(struct location *location, uint64_t offset, uint64_t size,
			struct value_path path)
{
	location->kind = LOCATION_PIECES;
	if (location->piece_count < MAX_PIECES)
		location->pieces[location->piece_count++] =
			(struct piece){ offset, size < WORD_BYTES ? size : WORD_BYTES, path };
}

bool location_is_on_stack(const struct location *location, unsigned machine)
{
	return location->kind == LOCATION_MEMORY && location->address.base == BASE_REGISTER &&
	       location->address.base_register == stack_register(machine);
}

static bool read_memory(const struct location *location, uint64_t bit_offset, unsigned bits,
			struct value_path *path)
{
	unsigned first_bit = bit_offset % 8, bytes = 1;
	int64_t offset = (int64_t)(location->offset + bit_offset / 8);

	while (8 * bytes < first_bit + bits)
		bytes *= 2;
	*path = location->address;
	if (path->base == BASE_MODULE && !path->load_count) {
		path->constant = (int64_t)((uint64_t)path->constant + offset);
		offset = 0;
	}
	if (bytes > WORD_BYTES || !path_load(path, offset, bytes))
		return false;
	path->first_bit = first_bit;
	path->bits = bits;
	return true;
}

bool location_read(const struct location *location, uint64_t bit_offset, unsigned bits,
		   struct value_path *path)
{
	if (location->kind == LOCATION_MEMORY)
		return bits && read_memory(location, bit_offset, bits, path);
	for (size_t i = 0; bits && i < location->piece_count; i++) {
		const struct piece *piece = &location->pieces[i];
		uint64_t first_bit = bit_offset - 8 * piece->offset;

		if (first_bit < WORD_BITS && first_bit + bits <= 8 * piece->size) {
			*path = piece->path;
			path->first_bit = first_bit;
			path->bits = bits;
			return true;
		}
	}
	return false;
}

/* False for a floating-point one, and for those that a prologue moves. */
static bool read_register(unsigned machine, uint64_t number, struct value_path *path)
{
	static const uint8_t x86[] = { 0, 2, 1, 3, 6, 7, 5, 4, 8, 9, 10, 11, 12, 13, 14, 15 };

	if (machine != EM_X86_64) {
		*path = path_register(number);
		return machine && number < ARM64_FRAME_REGISTER;
	}
	if (number >= ARRAY_SIZE(x86))
		return false;
	*path = path_register(x86[number]);
	return x86[number] != stack_register(machine) && x86[number] != X86_FRAME_REGISTER;
}

/* What the first operation puts on the stack. */
static bool read_term(struct reading *reading, const Dwarf_Op *operation, struct value_path *path)
{
	uint8_t atom = operation->atom;
	Dwarf_Attribute indexed;
	Dwarf_Addr vaddr = operation->number;

	if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31) {
		if (!read_register(reading->machine, atom - DW_OP_breg0, path))
			return false;
		path->constant = (int64_t)operation->number;
	} else if (atom == DW_OP_fbreg) {
		*path = path_register(stack_register(reading->machine));
		path->constant = (int64_t)(operation->number +
					   (reading->machine == EM_X86_64 ? WORD_BYTES : 0));
		return reading->frame_base_is_cfa && (int64_t)operation->number >= 0;
	} else if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31) {
		*path = path_constant(atom - DW_OP_lit0);
	} else if (atom >= DW_OP_const1u && atom <= DW_OP_consts) {
		*path = path_constant((int64_t)operation->number);
	} else if (atom == DW_OP_addr ||
		   (atom == DW_OP_addrx &&
		    dwarf_getlocation_attr(&reading->attribute, operation, &indexed) == 0 &&
		    dwarf_formaddr(&indexed, &vaddr) == 0)) {
		*path = path_in_module(vaddr);
		/* A linker marks what it has dropped with one of these. */
		return vaddr && vaddr < UINT64_MAX - 1;
	} else {
		return false;
	}
	return true;
}

/* A value that is computed from a register belongs to a statement that has been optimised away. */
static enum location_kind read_simple(struct reading *reading, const Dwarf_Op *operations,
				      size_t count, struct value_path *path)
{
	if (!count)
		return LOCATION_UNKNOWN;
	if (operations->atom >= DW_OP_reg0 && operations->atom <= DW_OP_reg31)
		return count == 1 && read_register(reading->machine, operations->atom - DW_OP_reg0,
						   path)
			       ? LOCATION_PIECES
			       : LOCATION_UNKNOWN;

	bool is_value = operations[count - 1].atom == DW_OP_stack_value;

	if (!read_term(reading, operations, path))
		return LOCATION_UNKNOWN;
	for (size_t i = 1; i < count - is_value; i++) {
		if (operations[i].atom != DW_OP_plus_uconst)
			return LOCATION_UNKNOWN;
		path->constant = (int64_t)(path->constant + operations[i].number);
	}
	if (is_value)
		return path->base == BASE_REGISTER && path->constant ? LOCATION_UNKNOWN
								     : LOCATION_PIECES;
	return path->base ? LOCATION_MEMORY : LOCATION_UNKNOWN;
}

static void read_expression(struct reading *reading, const Dwarf_Op *operations, size_t count,
			    struct location *location)
{
	struct value_path path;
	uint64_t offset = 0;
	size_t start = 0;

	for (size_t i = 0; i < count; i++) {
		if (operations[i].atom == DW_OP_bit_piece)
			return;
		if (operations[i].atom != DW_OP_piece)
			continue;
		if (read_simple(reading, &operations[start], i - start, &path) == LOCATION_PIECES)
			location_add_piece(location, offset, operations[i].number, path);
		offset += operations[i].number;
		start = i + 1;
	}

	enum location_kind kind =
		start ? LOCATION_UNKNOWN : read_simple(reading, operations, count, &path);

	if (kind == LOCATION_PIECES) {
		*location = location_of_word(path);
	} else if (kind == LOCATION_MEMORY) {
		*location =
			location_in_memory(path, path.base == BASE_REGISTER ? path.constant : 0);
		location->address.constant -= location->offset;
	}
}

static void read_constant(Dwarf_Die *die, struct location *location)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr_integrate(die, DW_AT_const_value, &attribute), &number) == 0)
		*location = location_of_word(path_constant((int64_t)number));
}

static bool frame_base_is_cfa(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	return dwarf_attr(function, DW_AT_frame_base, &attribute) &&
	       dwarf_getlocation(&attribute, &operations, &count) == 0 && count == 1 &&
	       operations->atom == DW_OP_call_frame_cfa;
}

/*
 * Of a list, the first entry that starts there counts, even if it is empty: those after it tell of
 * statements that have no instructions.
 */
bool location_of_parameter(Dwarf_Die *parameter, Dwarf_Die *function, uint64_t entry_vaddr,
			   unsigned machine, struct location *location)
{
	struct reading reading = { .machine = machine,
				   .frame_base_is_cfa = frame_base_is_cfa(function) };
	Dwarf_Addr base, start, end;
	Dwarf_Op *operations;
	ptrdiff_t at = 0;
	size_t count;

	*location = (struct location){ 0 };
	if (!dwarf_attr(parameter, DW_AT_location, &reading.attribute)) {
		read_constant(parameter, location);
		return false;
	}
	for (int i = 0; i < MAX_LIST_ENTRIES; i++) {
		at = dwarf_getlocations(&reading.attribute, at, &base, &start, &end, &operations,
					&count);
		if (at <= 0)
			return i > 0;

		bool is_list = end != (Dwarf_Addr)-1;

		if (is_list && start != entry_vaddr)
			continue;
		read_expression(&reading, operations, count, location);
		/* Unoptimised code of LLVM's puts the address into that register only later. */
		if (!is_list && location->kind == LOCATION_MEMORY && !reading.frame_base_is_cfa)
			*location = (struct location){ 0 };
		return is_list;
	}
	return true;
}

void location_of_variable(Dwarf_Die *variable, struct location *location)
{
	struct reading reading = { 0 };
	Dwarf_Op *operations;
	size_t count;

	*location = (struct location){ 0 };
	if (!dwarf_attr(variable, DW_AT_location, &reading.attribute))
		read_constant(variable, location);
	else if (dwarf_getlocation(&reading.attribute, &operations, &count) == 0)
		read_expression(&reading, operations, count, location);
}
