#include "symbols/elf/fit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "core/str.h"
#include "symbols/elf/image_parts.h"
#include "symbols/elf/nm.h"

/* Fewer addresses than this can be functions' starts in another file by chance. */
#define MIN_CONFIRMED 6
#define MAX_END_ALIGNMENT 16
#define LIKENESS_SAMPLES 256

static bool is_function(const Elf64_Sym *symbol)
{
	unsigned type = ELF64_ST_TYPE(symbol->st_info);

	return symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS &&
	       (type == STT_FUNC || type == STT_GNU_IFUNC);
}

static size_t first_named(struct symbol_source *source, const char *name)
{
	for (size_t i = source->by_name.count; i < elf_symbols_count(&source->symbols); i++) {
		Elf64_Sym symbol;
		const char *own = elf_symbols_get(&source->symbols, i, &symbol);

		name_index_add(&source->by_name, own && symbol.st_shndx != SHN_UNDEF ? own : "");
	}
	return name_index_find(&source->by_name, name);
}

static Elf64_Sym symbol_at(const struct symbol_source *source, size_t index)
{
	Elf64_Sym symbol = { 0 };

	elf_symbols_get(&source->symbols, index, &symbol);
	return symbol;
}

static char *compare_build_ids(struct bytes given, struct bytes own)
{
	if (given.size == own.size && memcmp(given.data, own.data, own.size) == 0)
		return NULL;

	char *given_hex = elf_file_hex(given), *own_hex = elf_file_hex(own);
	char *why = alloc_printf("its build id is %s, and that file's is %s", given_hex, own_hex);

	free(given_hex);
	free(own_hex);
	return why;
}

/* A debug file has the places of its sections, and not their bytes. */
static char *compare_code(const struct elf_file *file, const struct image *image, bool *has_bytes)
{
	size_t count = 0, with_bytes = 0;

	for (size_t i = 0; i < file->section_count; i++) {
		const struct section *section = &file->sections[i];
		uint64_t start = section->header.sh_addr, size = section->header.sh_size;

		if (!elf_section_is_code(section))
			continue;

		const struct image_range *range =
			ADDRESS_RANGE(image->code, image->info.code_count, start);
		struct bytes own = bytes_slice(image_bytes(image, start), 0, size);

		if (!range || !own.data ||
		    (image->file.section_count &&
		     (range->start != start || range->end != start + size)))
			return alloc_printf("its section %s, of %" PRIu64 " bytes at 0x%" PRIx64
					    ", has another place or size in that file",
					    section->name, size, start);
		if (section->bytes.size && memcmp(section->bytes.data, own.data, size) != 0)
			return alloc_printf("the code in its section %s differs from that file's",
					    section->name);
		count++;
		with_bytes += section->bytes.size > 0;
	}
	*has_bytes = count && with_bytes == count;
	return NULL;
}

/* Whether it has a part of one entry of the unwind table, and also code outside that. */
static bool straddles(struct image *image, uint64_t start, uint64_t end)
{
	const struct fde *first = unwind_fde_at(image, start),
			 *last = unwind_fde_at(image, end - 1);

	return first != last && ((first && first->start != start) || (last && last->end != end));
}

/* A linker can be told which build id to write, so two builds can have the same. */
static char *find_straddler(const struct symbol_source *source, struct image *image)
{
	for (size_t i = 0; i < elf_symbols_count(&source->symbols); i++) {
		Elf64_Sym symbol;
		const char *name = elf_symbols_get(&source->symbols, i, &symbol);

		if (name && is_function(&symbol) && symbol.st_size &&
		    straddles(image, symbol.st_value, symbol.st_value + symbol.st_size))
			return alloc_printf("it has the same build id, but puts %s at 0x%" PRIx64
					    ", across two functions",
					    name, symbol.st_value);
	}
	return NULL;
}

static char *say_elsewhere(const char *name, uint64_t given, uint64_t own)
{
	return alloc_printf("it puts %s at 0x%" PRIx64 ", and that file has it at 0x%" PRIx64, name,
			    given, own);
}

/* The linker's own symbols, which move with any change in the size of the code or the data. */
static char *compare_landmarks(struct symbol_source *source, const struct image *image,
			       size_t *confirmed)
{
	static const struct {
		const char *symbol, *section;
		bool is_end;
	} landmarks[] = {
		{ "_init", ".init", false },
		{ "_fini", ".fini", false },
		{ "__GNU_EH_FRAME_HDR", ".eh_frame_hdr", false },
		{ "_DYNAMIC", ".dynamic", false },
		{ "_end", ".bss", true },
	};
	const struct elf_file *file = &image->file;

	/* BOLT moves the functions out of their sections. */
	if (elf_file_section(file, ".bolt.org.text"))
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(landmarks); i++) {
		const struct section *section = elf_file_section(file, landmarks[i].section);
		size_t item = first_named(source, landmarks[i].symbol);

		/* A static variable or function may have such a name too. */
		if (!section || item == LOOKUP_NONE || source->by_name.next[item] != LOOKUP_NONE)
			continue;

		uint64_t given = symbol_at(source, item).st_value, own = section->header.sh_addr;

		if (landmarks[i].is_end) {
			while (section + 1 < file->sections + file->section_count &&
			       section[1].header.sh_type == SHT_NOBITS)
				section++;
			own = section->header.sh_addr + section->header.sh_size;
		}
		if (given - own >= (landmarks[i].is_end ? MAX_END_ALIGNMENT : 1))
			return say_elsewhere(landmarks[i].symbol, given, own);
		++*confirmed;
	}
	return NULL;
}

static bool has_symbol_at(struct image *image, const char *name, uint64_t vaddr)
{
	const struct symbol *symbol = image_find(image, name, NULL);

	while (symbol && symbol->vaddr != vaddr)
		symbol = image_find(image, name, symbol);
	return symbol;
}

/* With versions a name has several addresses, so each of the source's is looked for in the image.
 */
static char *compare_exports(struct symbol_source *source, struct image *image, size_t *confirmed)
{
	size_t count;
	const struct symbol *symbols = image_symbols(image, &count);

	for (size_t i = 0; i < count; i++) {
		const struct symbol *own = &symbols[i];

		if (!own->is_exported && !image->info.is_go)
			continue;
		for (size_t item = first_named(source, own->name); item != LOOKUP_NONE;
		     item = source->by_name.next[item]) {
			Elf64_Sym given = symbol_at(source, item);

			if (given.st_value == own->vaddr)
				++*confirmed;
			else if (ELF64_ST_BIND(given.st_info) != STB_LOCAL &&
				 !has_symbol_at(image, own->name, given.st_value))
				return say_elsewhere(own->name, given.st_value, own->vaddr);
		}
	}
	return NULL;
}

static bool is_compiled(const char *name)
{
	return starts_with_any(name, STRINGS("_Z", "_RN", "_RI")) || nm_is_demangled(name);
}

/* Linkers put their own symbols in any section, and only C's reserved names are theirs. */
static bool may_lie_outside(const struct image *image, const Elf64_Sym *symbol, const char *name)
{
	if (ELF64_ST_BIND(symbol->st_info) == STB_WEAK)
		return true;
	return !symbol->st_size &&
	       (image_is_code(image, symbol->st_value - 1) || (*name == '_' && !is_compiled(name)));
}

static char *gather(const struct symbol_source *source, const struct image *image,
		    struct code_names *names)
{
	size_t kept = 0;

	for (size_t i = 0; i < elf_symbols_count(&source->symbols); i++) {
		Elf64_Sym symbol;
		const char *name = elf_symbols_get(&source->symbols, i, &symbol);

		if (!name || !is_function(&symbol))
			continue;
		if (image_is_code(image, symbol.st_value))
			*ARRAY_APPEND(names->items, names->count) =
				(struct code_name){ symbol.st_value, symbol.st_size, name,
						    is_compiled(name),
						    .is_main = !strcmp(name, "main") };
		else if (!names->are_of_this_build && !may_lie_outside(image, &symbol, name))
			return alloc_printf("it puts %s at 0x%" PRIx64
					    ", where that file has no code",
					    name, symbol.st_value);
	}
	ADDRESS_SORT(names->items, names->count);
	for (size_t i = 0; i < names->count; i++) {
		struct code_name next = names->items[i];

		if (!kept || names->items[kept - 1].vaddr != next.vaddr)
			names->items[kept++] = next;

		struct code_name *last = &names->items[kept - 1];

		last->name = next.size > last->size ? next.name : last->name;
		last->size = MAX(last->size, next.size);
		last->is_compiled |= next.is_compiled;
		last->is_main |= next.is_main;
	}
	names->count = kept;
	return NULL;
}

/* Leaves as functions only those that the check has found to be some, with the sizes it found. */
static void amend(Elf64_Sym *symbol, const char *name, struct image *image, bool is_from_nm,
		  const struct code_names *names)
{
	const struct code_name *found = ADDRESS_FIND(names->items, names->count, symbol->st_value);

	if (!name || !is_function(symbol))
		return;
	symbol->st_size = found && found->is_function ? found->size : 0;
	if (!found)
		symbol->st_info = ELF64_ST_INFO(ELF64_ST_BIND(symbol->st_info), STT_OBJECT);
	else if (!found->is_function)
		symbol->st_info = ELF64_ST_INFO(STB_LOCAL, STT_NOTYPE);
	/* It would pass for a second function at the address of its own symbol. */
	else if (is_from_nm && nm_is_demangled(name) && image_symbols_at(image, found->vaddr, NULL))
		symbol->st_shndx = SHN_UNDEF;
}

/* `names` is NULL if the symbols are known to be of this build. */
static void add_to_image(const struct symbol_source *source, struct image *image,
			 const struct code_names *names)
{
	struct symbol_copy *given = &image->debug.given;
	struct bytes strings = source->symbols.strings;
	char *joined = alloc_zeroed(given->string_bytes + strings.size + 1, 1);

	if (given->string_bytes)
		memcpy(joined, given->strings, given->string_bytes);
	bytes_copy(strings, 0, joined + given->string_bytes, strings.size);
	for (size_t i = 0; i < elf_symbols_count(&source->symbols); i++) {
		Elf64_Sym *symbol = ARRAY_APPEND(given->entries, given->count);
		const char *name = elf_symbols_get(&source->symbols, i, symbol);

		if (names)
			amend(symbol, name, image, !source->file.elf, names);
		symbol->st_name += given->string_bytes;
	}
	table_forget(&image->table);
	free(given->strings);
	given->strings = joined;
	given->string_bytes += strings.size + 1;
	image->debug.has_names_from_nm |= !source->file.elf;
}

static char *fit_by_addresses(struct symbol_source *source, struct image *image,
			      starts_checker *check)
{
	struct code_names names = { 0 };
	char *why = compare_landmarks(source, image, &names.confirmed)
			    ?: gather(source, image, &names)
			       ?: compare_exports(source, image, &names.confirmed)
				  ?: check(image, &names);

	if (!why && (!names.count || (names.confirmed < MIN_CONFIRMED && !names.are_complete)))
		why = alloc_string("it names too few of that file's functions to show that it is "
				   "not another file's");
	if (!why)
		add_to_image(source, image, &names);
	free(names.items);
	return why;
}

char *fit_symbols(struct symbol_source *source, struct image *image, starts_checker *check)
{
	const struct elf_file *file = &source->file;
	struct bytes given_id = elf_file_build_id(file), own_id = elf_file_build_id(&image->file);
	bool has_ids = given_id.size && own_id.size, has_bytes = false;

	if (file->elf &&
	    bytes_number(file->bytes, offsetof(Elf64_Ehdr, e_machine), 2) != image->info.machine)
		return alloc_string("it is built for another kind of CPU");

	char *why = (has_ids ? compare_build_ids(given_id, own_id) : NULL)
			    ?: compare_code(file, image, &has_bytes);

	if (!why && has_ids && !has_bytes)
		why = find_straddler(source, image);
	if (why)
		return why;
	if (!has_ids && !has_bytes)
		return fit_by_addresses(source, image, check);

	/* The code is the same, but the symbols may have been edited. */
	struct code_names names = { .are_of_this_build = true };

	why = gather(source, image, &names) ?: check(image, &names);
	if (!why)
		add_to_image(source, image, NULL);
	free(names.items);
	return why;
}

double fit_likeness(struct symbol_source *source, struct image *image)
{
	size_t count = elf_symbols_count(&source->symbols), own_count, exports = 0, shared = 0;
	const struct symbol *own = image_symbols(image, &own_count);
	uint64_t last = 0,
		 end = image->info.code_count ? image->code[image->info.code_count - 1].end : 1;

	for (size_t i = 0; i < own_count && exports < LIKENESS_SAMPLES; i++) {
		exports += own[i].is_exported;
		shared += own[i].is_exported && first_named(source, own[i].name) != LOOKUP_NONE;
	}
	for (size_t i = 0; i < count; i += 1 + count / LIKENESS_SAMPLES) {
		Elf64_Sym symbol = symbol_at(source, i);

		last = is_function(&symbol) ? MAX(last, symbol.st_value) : last;
	}
	/* Exported names say most, then being a program, then where the code ends. */
	return 4.0 * (double)shared / (double)MAX(exports, 1) +
	       2 * (fit_is_for_program(source) && image->info.is_program) +
	       (double)MIN(last, end) / (double)MAX(last, end);
}

bool fit_is_for_program(struct symbol_source *source)
{
	return first_named(source, "main") != LOOKUP_NONE ||
	       first_named(source, "_start") != LOOKUP_NONE;
}
