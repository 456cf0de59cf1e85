#include "symbols/values/signature.h"

#include <dwarf.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/str.h"
#include "core/suffix.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/go_table.h"

#define MAX_PARAMETERS 256
#define MAX_ORIGINS 8

struct entries {
	Dwarf_Die *items;
	size_t count;
};

struct reading {
	struct image *image;
	uint64_t vaddr;
	unsigned machine;
	struct signature *signature;
	bool is_gcc;
	bool knows_convention;
	bool has_lists, has_late_register; /* among the locations that DWARF states */
	int next_go_register;
	bool is_used[MAX_PARAMETERS]; /* DWARF has it somewhere, at some time */
};

Dwarf_Die signature_origin(Dwarf_Die *die)
{
	Dwarf_Die origin = *die, next;
	Dwarf_Attribute attribute;

	for (int i = 0;
	     i < MAX_ORIGINS &&
	     dwarf_formref_die(dwarf_attr(&origin, DW_AT_abstract_origin, &attribute), &next);
	     i++)
		origin = next;
	return origin;
}

static bool is_altered_clone(struct image *image, uint64_t vaddr)
{
	size_t count;
	const struct symbol *aliases = image_symbols_at(image, vaddr, &count);

	for (size_t i = 0; i < count; i++) {
		for (const char *const *word =
			     STRINGS("isra", "constprop", "part", "clone", "specialized", "argelim",
				     "argprom", "retelim");
		     *word; word++) {
			if (suffix_has(aliases[i].name, *word))
				return true;
		}
	}
	return false;
}

static void add_entry(struct entries *entries, Dwarf_Die *die)
{
	if (dwarf_tag(die) == DW_TAG_formal_parameter && entries->count < MAX_PARAMETERS)
		*ARRAY_APPEND(entries->items, entries->count) = *die;
}

static void add_pack(struct entries *entries, Dwarf_Die *pack)
{
	Dwarf_Die child;

	FOR_EACH_CHILD(&child, pack)
		add_entry(entries, &child);
}

static struct entries parameters_of(Dwarf_Die *function, bool *is_variadic)
{
	struct entries entries = { 0 };
	Dwarf_Die child;

	FOR_EACH_CHILD(&child, function) {
		*is_variadic |= dwarf_tag(&child) == DW_TAG_unspecified_parameters;
		if (dwarf_tag(&child) == DW_TAG_GNU_formal_parameter_pack)
			add_pack(&entries, &child);
		add_entry(&entries, &child);
	}
	return entries;
}

static Dwarf_Die *instance_of(Dwarf_Die *parameter, const struct entries *instances)
{
	for (size_t i = 0; i < instances->count; i++) {
		if (signature_origin(&instances->items[i]).addr == signature_origin(parameter).addr)
			return &instances->items[i];
	}
	return NULL;
}

static bool is_constant(const struct location *location)
{
	return location->piece_count && location->pieces[0].path.base != BASE_REGISTER;
}

static int number_of(const struct reading *reading, const struct value_path *path)
{
	return path->base == BASE_REGISTER
		       ? convention_number_of(reading->machine, reading->signature->convention,
					      path->base_register)
		       : -1;
}

/* Any other register gets the value only in the prologue. */
static bool lies_as_passed(const struct reading *reading, const struct location *location)
{
	if (location->kind == LOCATION_MEMORY)
		return location_is_on_stack(location, reading->machine) ||
		       number_of(reading, &location->address) >= 0;
	for (size_t i = 0; i < location->piece_count; i++) {
		const struct value_path *path = &location->pieces[i].path;

		if (path->base == BASE_REGISTER && number_of(reading, path) < 0)
			return false;
	}
	return true;
}

/* Go leaves out padding, and may repeat a register, so only a first piece in its turn counts. */
static void mend_go_location(struct reading *reading, struct passed *item)
{
	struct location *location = &item->location;
	int first = location->piece_count ? number_of(reading, &location->pieces[0].path) : -1;

	*location = first >= reading->next_go_register
			    ? convention_go_from(reading->image, &item->type, location->pieces)
			    : (struct location){ 0 };
	if (location->kind)
		reading->next_go_register = first + (int)location->piece_count;
}

static void add_parameter(struct reading *reading, Dwarf_Die *declared, Dwarf_Die *instance)
{
	struct signature *signature = reading->signature;
	struct passed item = { .name = dwarf_diename(declared),
			       .type = type_of(declared),
			       .is_result = convention_is_go(signature->convention) &&
					    entry_flag(declared, DW_AT_variable_parameter) };

	/* GCC declares these for all kinds of a constructor, and each kind has only some. */
	if (!instance && is_among(item.name, STRINGS("__in_chrg", "__vtt_parm")))
		return;
	if (instance && !item.is_result)
		reading->has_lists |=
			location_of_parameter(instance, &signature->die, reading->vaddr,
					      reading->machine, &item.location);
	if (convention_is_go(signature->convention)) {
		mend_go_location(reading, &item);
	} else if (!lies_as_passed(reading, &item.location)) {
		reading->has_late_register = true;
		item.location = (struct location){ 0 };
	}
	reading->is_used[signature->count] =
		instance && dwarf_hasattr(instance, DW_AT_location) && !is_constant(&item.location);
	*ARRAY_APPEND(signature->items, signature->count) = item;
}

/* A clone lists its parameters in any order, and only some. Go lists more there than it declares.
 */
static void add_parameters(struct reading *reading)
{
	struct signature *signature = reading->signature;
	Dwarf_Die origin = convention_is_go(signature->convention)
				   ? signature->die
				   : signature_origin(&signature->die);
	struct entries declared = parameters_of(&origin, &signature->is_variadic);
	struct entries instances = parameters_of(&signature->die, &signature->is_variadic);

	for (size_t i = 0; i < declared.count; i++)
		add_parameter(reading, &declared.items[i],
			      instance_of(&declared.items[i], &instances));
	/* With -g1, a function has a name and nothing else. */
	signature->is_whole = declared.count || entry_flag(&signature->die, DW_AT_prototyped);
	if (!convention_is_go(signature->convention) &&
	    dwarf_hasattr_integrate(&signature->die, DW_AT_type))
		*ARRAY_APPEND(signature->items, signature->count) =
			(struct passed){ .type = type_of(&signature->die), .is_result = true };
	free(declared.items);
	free(instances.items);
}

static bool are_the_same(const struct value_path *a, const struct value_path *b)
{
	return a->base_register == b->base_register && a->load_count == b->load_count;
}

static bool contradicts(const struct location *stated, const struct location *assigned)
{
	struct value_path path;

	if (!stated->kind || !assigned->kind || is_constant(stated))
		return false;
	/* GCC says that an empty struct, which is not passed at all, is on the stack. */
	if (stated->kind != assigned->kind)
		return assigned->kind == LOCATION_MEMORY || assigned->piece_count;
	if (stated->kind == LOCATION_MEMORY)
		return !are_the_same(&stated->address, &assigned->address) ||
		       stated->offset != assigned->offset;
	return !location_read(assigned, 8 * stated->pieces[0].offset, 1, &path) ||
	       !are_the_same(&stated->pieces[0].path, &path);
}

static void forget_stated(struct signature *signature)
{
	for (size_t i = 0; i < signature->count; i++) {
		if (!is_constant(&signature->items[i].location))
			signature->items[i].location = (struct location){ 0 };
	}
}

/* Whether the frame has no padding, in which a parameter that DWARF lacks could hide. */
static bool fills_go_frame(const struct signature *signature, uint64_t frame_bytes)
{
	for (size_t i = 0; i < signature->count; i++) {
		const struct passed *item = &signature->items[i];

		if (!item->is_result || item->assigned.kind == LOCATION_MEMORY)
			frame_bytes -= item->type.size;
	}
	return !frame_bytes;
}

/*
 * GCC renames a function whose convention it changes. LLVM does not, but it changes only local
 * ones, by dropping parameters that then have no location; and it lets callers pass anything for
 * such a parameter of any function. Go's DWARF lacks some parameters, such as blank ones and a
 * generic function's dictionary, which the size of the frame gives away.
 */
static void decide(struct reading *reading, uint64_t frame_bytes)
{
	struct signature *signature = reading->signature;
	bool is_go = convention_is_go(signature->convention), is_llvm = !reading->is_gcc && !is_go;
	bool is_llvm_c =
		is_llvm && signature->convention == CONVENTION_C && reading->knows_convention;
	bool fits_frame =
		!is_go ||
		frame_bytes == go_argument_bytes(go_function_at(reading->image, reading->vaddr));
	bool is_certain = is_go ? fits_frame && fills_go_frame(signature, frame_bytes)
				: is_llvm_c && !signature->is_altered &&
					  entry_flag(&signature->die, DW_AT_external);
	bool agrees = reading->knows_convention && fits_frame;
	/* Where GCC has not tracked the variables, it says where each stays after the prologue. */
	bool may_be_untracked = reading->is_gcc && !reading->has_lists;

	if (may_be_untracked && reading->has_late_register)
		forget_stated(signature);
	for (size_t i = 0; !is_certain && i < signature->count; i++)
		agrees &=
			!contradicts(&signature->items[i].location, &signature->items[i].assigned);
	if (may_be_untracked && !agrees && !signature->is_altered)
		forget_stated(signature);
	signature->is_altered |= is_llvm_c && !agrees;
	signature->is_whole &= agrees && !is_go;

	bool holds = agrees && (is_llvm || !signature->is_altered);

	for (size_t i = 0; i < signature->count; i++) {
		struct passed *item = &signature->items[i];
		bool is_dropped =
			is_llvm && !item->is_result && !reading->is_used[i] && item->type.size;

		if (item->is_result ? fits_frame || item->assigned.kind == LOCATION_PIECES
				    : holds && !is_dropped && item->assigned.kind)
			item->location = item->assigned;
		else if (is_dropped && is_certain) /* any constant is one that it is given later */
			item->location = (struct location){ 0 };
		holds &= is_certain || !is_dropped;
	}
}

/* False for assembly, whose entries say nothing of parameters. */
static bool read_unit(struct reading *reading)
{
	struct signature *signature = reading->signature;
	Dwarf_Attribute attribute;
	Dwarf_Die unit;

	if (!dwarf_diecu(&signature->die, &unit, NULL, NULL))
		return false;

	const char *producer = dwarf_formstring(dwarf_attr(&unit, DW_AT_producer, &attribute));
	uint64_t stated = entry_number(&signature->die, DW_AT_calling_convention, DW_CC_normal);
	int language = dwarf_srclang(&unit);

	reading->is_gcc = producer && starts_with(producer, "GNU ");
	if (language == DW_LANG_Rust &&
	    dwarf_hasattr_integrate(&signature->die, DW_AT_linkage_name))
		signature->convention = CONVENTION_RUST;
	signature->is_altered |= stated == DW_CC_nocall;
	reading->knows_convention =
		(stated == DW_CC_normal || stated == DW_CC_nocall) &&
		(language == DW_LANG_Rust || convention_is_go(signature->convention) ||
		 (reading->is_gcc ? starts_with_any(producer, STRINGS("GNU C", "GNU GIMPLE"))
				  : producer && strstr(producer, "clang version")));
	return language != DW_LANG_Mips_Assembler;
}

void signature_read(struct image *image, uint64_t vaddr, struct signature *signature)
{
	struct reading reading = { image, vaddr, image_info(image)->machine,
				   .signature = signature };

	*signature = (struct signature){ .convention = convention_at(image, vaddr) };
	signature->is_altered =
		!convention_is_go(signature->convention) && is_altered_clone(image, vaddr);
	signature->is_described =
		debug_info_function(image, vaddr, &signature->die) && read_unit(&reading);
	if (!signature->is_described)
		return;
	add_parameters(&reading);
	decide(&reading,
	       convention_assign(image, signature->convention, signature->items, signature->count));
}

void signature_free(struct signature *signature)
{
	free(signature->items);
}
