/* What a file tells the dynamic loader: its libraries, imports, relocations and linkage stubs. */
#include <stdlib.h>
#include <sys/param.h>

#include "core/alloc.h"
#include "symbols/elf/image_parts.h"

#define WORD sizeof(uint64_t)

enum relocation_kind {
	RELOCATION_OTHER,
	RELOCATION_SLOT,     /* a symbol's address, by its nature in the GOT */
	RELOCATION_ABSOLUTE, /* the same, anywhere */
	RELOCATION_RELATIVE,
	RELOCATION_IFUNC,
};

struct relocation_cursor {
	size_t table, offset;
	Elf64_Rela entry;
};

static bool entry_at(const struct dynamic *dynamic, size_t index, Elf64_Dyn *entry)
{
	return bytes_copy(dynamic->entries, index * sizeof(*entry), entry, sizeof(*entry)) &&
	       entry->d_tag != DT_NULL;
}

static bool find_entry(const struct dynamic *dynamic, int64_t tag, Elf64_Dyn *entry)
{
	for (size_t i = 0; entry_at(dynamic, i, entry); i++) {
		if (entry->d_tag == tag)
			return true;
	}
	return false;
}

bool dynamic_has(const struct image *image, int64_t tag)
{
	return find_entry(&image->dynamic, tag, &(Elf64_Dyn){ 0 });
}

static uint64_t value_of(const struct image *image, int64_t tag)
{
	Elf64_Dyn entry;

	return find_entry(&image->dynamic, tag, &entry) ? entry.d_un.d_val : 0;
}

static struct bytes bytes_of(const struct image *image, int64_t tag)
{
	uint64_t vaddr = value_of(image, tag);

	return vaddr ? image_bytes(image, vaddr) : (struct bytes){ 0 };
}

static bool next_relocation(const struct dynamic *dynamic, struct relocation_cursor *at)
{
	for (; at->table < dynamic->relocation_table_count; at->table++, at->offset = 0) {
		if (bytes_copy(dynamic->relocations[at->table], at->offset, &at->entry,
			       sizeof(at->entry))) {
			at->offset += sizeof(at->entry);
			return true;
		}
	}
	return false;
}

static enum relocation_kind kind_of(const struct image *image, const Elf64_Rela *relocation)
{
	bool is_x86 = image->info.machine == EM_X86_64;
	uint64_t type = ELF64_R_TYPE(relocation->r_info);

	if (type == (is_x86 ? R_X86_64_RELATIVE : R_AARCH64_RELATIVE))
		return RELOCATION_RELATIVE;
	if (type == (is_x86 ? R_X86_64_JUMP_SLOT : R_AARCH64_JUMP_SLOT) ||
	    type == (is_x86 ? R_X86_64_GLOB_DAT : R_AARCH64_GLOB_DAT))
		return RELOCATION_SLOT;
	if (type == (is_x86 ? R_X86_64_IRELATIVE : R_AARCH64_IRELATIVE))
		return RELOCATION_IFUNC;
	if (type == (is_x86 ? R_X86_64_64 : R_AARCH64_ABS64) && !relocation->r_addend)
		return RELOCATION_ABSOLUTE;
	return RELOCATION_OTHER;
}

static void add_relocations(struct dynamic *dynamic, struct bytes table)
{
	if (table.size)
		*ARRAY_APPEND(dynamic->relocations, dynamic->relocation_table_count) = table;
}

static void find_relocations(struct image *image)
{
	static const char *const static_tables[] = { ".rela.plt", ".rela.iplt", ".rela.dyn" };
	struct dynamic *dynamic = &image->dynamic;

	add_relocations(dynamic,
			bytes_slice(bytes_of(image, DT_RELA), 0, value_of(image, DT_RELASZ)));
	add_relocations(dynamic,
			bytes_slice(bytes_of(image, DT_JMPREL), 0, value_of(image, DT_PLTRELSZ)));
	if (dynamic->relocation_table_count)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(static_tables); i++)
		add_relocations(dynamic, elf_file_section_bytes(&image->file, static_tables[i]));
}

static uint64_t count_by_gnu_hash(struct bytes table)
{
	uint64_t bucket_count = bytes_number(table, 0, 4), first = bytes_number(table, 4, 4);
	struct reader reader = { table, 16 + WORD * bytes_number(table, 8, 4), false };
	uint64_t last = 0;

	for (uint64_t i = 0; i < bucket_count && !reader.failed; i++) {
		uint64_t start = read_number(&reader, 4);

		last = MAX(start, last);
	}
	if (last < first || reader.failed)
		return first;
	reader.offset += 4 * (last - first);
	while (!(read_number(&reader, 4) & 1) && !reader.failed)
		last++;
	return last + 1;
}

/* No entry gives the number of symbols: the hash tables and the relocations imply it. */
static struct bytes symbols_without_sections(const struct image *image)
{
	struct bytes entries = bytes_of(image, DT_SYMTAB);
	uint64_t count = bytes_number(bytes_of(image, DT_HASH), 4, 4);

	if (!count)
		count = count_by_gnu_hash(bytes_of(image, DT_GNU_HASH));
	for (struct relocation_cursor at = { 0 }; next_relocation(&image->dynamic, &at);)
		count = MAX(count, ELF64_R_SYM(at.entry.r_info) + 1);
	return bytes_slice(entries, 0, count * sizeof(Elf64_Sym));
}

void dynamic_read(struct image *image, struct bytes entries)
{
	struct dynamic *dynamic = &image->dynamic;
	Elf64_Dyn entry;

	dynamic->entries = entries;
	dynamic->flags_1 = value_of(image, DT_FLAGS_1);
	find_relocations(image);

	struct bytes strings =
		bytes_slice(bytes_of(image, DT_STRTAB), 0, value_of(image, DT_STRSZ));
	dynamic->symbols = elf_file_symbols(&image->file, SHT_DYNSYM);
	if (!dynamic->symbols.entries.size)
		dynamic->symbols = (struct elf_symbols){ symbols_without_sections(image), strings };

	for (size_t i = 0; entry_at(dynamic, i, &entry); i++) {
		const char *text = bytes_string(strings, entry.d_un.d_val);

		if (!text || !*text)
			continue;
		if (entry.d_tag == DT_NEEDED)
			*ARRAY_APPEND(dynamic->needed, dynamic->needed_count) = text;
		else if (entry.d_tag == DT_SONAME)
			image->info.soname = text;
		else if (entry.d_tag == DT_RPATH)
			dynamic->rpath = text;
		else if (entry.d_tag == DT_RUNPATH)
			dynamic->runpath = text;
	}
}

void dynamic_free(struct dynamic *dynamic)
{
	name_index_free(&dynamic->imports);
	free(dynamic->relocations);
	free(dynamic->needed);
	free(dynamic->slots);
	free(dynamic->words);
}

bool image_imports(struct image *image, const char *name)
{
	struct dynamic *dynamic = &image->dynamic;

	for (size_t i = 0; !dynamic->has_imports && i < elf_symbols_count(&dynamic->symbols); i++) {
		Elf64_Sym symbol;
		const char *import = elf_symbols_get(&dynamic->symbols, i, &symbol);

		if (import && symbol.st_shndx == SHN_UNDEF)
			name_index_add(&dynamic->imports, import);
	}
	dynamic->has_imports = true;
	return name_index_find(&dynamic->imports, name) != LOOKUP_NONE;
}

bool image_holds_pointer(struct image *image, uint64_t vaddr, uint64_t *pointer)
{
	struct dynamic *dynamic = &image->dynamic;

	/* Some linkers store the value in the word too; others leave it to the relocation. */
	*pointer = bytes_number(image_bytes(image, vaddr), 0, WORD);
	if (*pointer || image->info.is_fixed)
		return *pointer;
	if (!dynamic->has_words) {
		dynamic->has_words = true;
		for (struct relocation_cursor at = { 0 }; next_relocation(dynamic, &at);) {
			if (kind_of(image, &at.entry) == RELOCATION_RELATIVE)
				*ARRAY_APPEND(dynamic->words, dynamic->word_count) =
					(struct relocated_word){ at.entry.r_offset,
								 at.entry.r_addend };
		}
		ADDRESS_SORT(dynamic->words, dynamic->word_count);
	}

	/* A pointer to the file's start is 0 too, but has a relocation. */
	const struct relocated_word *word =
		ADDRESS_FIND(dynamic->words, dynamic->word_count, vaddr);

	*pointer = word ? word->value : 0;
	return word;
}

uint64_t dynamic_pointer_at(struct image *image, uint64_t vaddr)
{
	uint64_t pointer;

	image_holds_pointer(image, vaddr, &pointer);
	return pointer;
}

static void visit_stored_pointers(const struct image *image, const struct segment *segment,
				  address_visitor *visit, void *context)
{
	struct bytes bytes = image_bytes(image, segment->start);
	uint64_t first = image->code[0].start;
	uint64_t span = image->code[image->info.code_count - 1].end - first;

	for (size_t at = -segment->start % WORD; at + WORD <= bytes.size; at += WORD) {
		uint64_t word;

		memcpy(&word, bytes.data + at, WORD);
		if (word - first < span)
			visit(context, word, segment->start + at);
	}
}

void image_visit_pointers(struct image *image, address_visitor *visit, void *context)
{
	bool is_packed = dynamic_has(image, DT_RELR);

	for (struct relocation_cursor at = { 0 }; next_relocation(&image->dynamic, &at);) {
		Elf64_Sym symbol = { 0 };

		if (ELF64_R_SYM(at.entry.r_info))
			elf_symbols_get(&image->dynamic.symbols, ELF64_R_SYM(at.entry.r_info),
					&symbol);
		if (image_is_code(image, symbol.st_value + at.entry.r_addend))
			visit(context, symbol.st_value + at.entry.r_addend, at.entry.r_offset);
	}
	for (size_t i = 0; image->info.code_count && i < image->segment_count; i++) {
		if (image->info.is_fixed || (is_packed && image->segments[i].flags & PF_W))
			visit_stored_pointers(image, &image->segments[i], visit, context);
	}
}

bool image_is_constructor(struct image *image, uint64_t vaddr)
{
	for (size_t i = 0; i < image->file.section_count; i++) {
		const struct section *section = &image->file.sections[i];

		if (section->header.sh_type != SHT_INIT_ARRAY &&
		    section->header.sh_type != SHT_PREINIT_ARRAY)
			continue;
		for (size_t at = 0; at < section->bytes.size; at += sizeof(uint64_t)) {
			if (dynamic_pointer_at(image, section->header.sh_addr + at) == vaddr)
				return true;
		}
	}
	return false;
}

static bool in_range(struct image_range range, uint64_t vaddr)
{
	return vaddr >= range.start && vaddr < range.end;
}

bool image_takes_address(struct image *image, const char *name)
{
	const struct dynamic *dynamic = &image->dynamic;
	uint64_t for_calls =
		image->info.machine == EM_X86_64 ? R_X86_64_JUMP_SLOT : R_AARCH64_JUMP_SLOT;
	Elf64_Sym symbol;

	if (!image_imports(image, name))
		return false;
	for (struct relocation_cursor at = { 0 }; next_relocation(dynamic, &at);) {
		const char *bound =
			elf_symbols_get(&dynamic->symbols, ELF64_R_SYM(at.entry.r_info), &symbol);

		/* A program at a fixed address uses its stub, and says so in the value. */
		if (bound && strcmp(bound, name) == 0 &&
		    (ELF64_R_TYPE(at.entry.r_info) != for_calls || symbol.st_value))
			return true;
	}
	return false;
}

static void add_relocated_slot(struct image *image, const Elf64_Rela *relocation, bool is_in_got)
{
	struct dynamic *dynamic = &image->dynamic;
	enum relocation_kind kind = kind_of(image, relocation);
	struct slot slot = { .vaddr = relocation->r_offset, .is_ifunc = kind == RELOCATION_IFUNC };

	if (kind == RELOCATION_SLOT || (kind == RELOCATION_ABSOLUTE && is_in_got)) {
		slot.name = elf_symbols_get(&dynamic->symbols, ELF64_R_SYM(relocation->r_info),
					    &(Elf64_Sym){ 0 });
		if (!slot.name)
			return;
	} else if (kind == RELOCATION_IFUNC || (kind == RELOCATION_RELATIVE && is_in_got)) {
		slot.target_vaddr = relocation->r_addend;
	} else {
		return;
	}
	*ARRAY_APPEND(dynamic->slots, dynamic->slot_count) = slot;
}

/* With packed relocations, or at a fixed address, the word itself says where it points. */
static void add_stored_slots(struct image *image, struct image_range got)
{
	struct dynamic *dynamic = &image->dynamic;
	struct bytes words = bytes_slice(image_bytes(image, got.start), 0, got.end - got.start);
	size_t sorted = dynamic->slot_count;

	for (size_t at = 0; at + WORD <= words.size; at += WORD) {
		struct slot slot = { .vaddr = got.start + at,
				     .target_vaddr = bytes_number(words, at, WORD) };

		if (slot.target_vaddr && image_is_code(image, slot.target_vaddr) &&
		    !ADDRESS_FIND(dynamic->slots, sorted, slot.vaddr))
			*ARRAY_APPEND(dynamic->slots, dynamic->slot_count) = slot;
	}
	ADDRESS_SORT(dynamic->slots, dynamic->slot_count);
}

static void read_slots(struct image *image)
{
	struct dynamic *dynamic = &image->dynamic;
	struct image_range got =
		image->file.section_count ? image_section(image, ".got") : image->relro;
	struct image_range got_plt = image_section(image, ".got.plt");

	for (struct relocation_cursor at = { 0 }; next_relocation(dynamic, &at);)
		add_relocated_slot(image, &at.entry,
				   in_range(got, at.entry.r_offset) ||
					   in_range(got_plt, at.entry.r_offset));
	ADDRESS_SORT(dynamic->slots, dynamic->slot_count);
	if (image->info.is_fixed || dynamic_has(image, DT_RELR)) {
		add_stored_slots(image, got);
		add_stored_slots(image, got_plt);
	}
	/* DT_RELA may take in the table of DT_JMPREL. */
	dynamic->slot_count = ADDRESS_SORT_UNIQUE(dynamic->slots, dynamic->slot_count);
	dynamic->has_slots = true;
}

const struct slot *image_slots(struct image *image, size_t *count)
{
	if (!image->dynamic.has_slots)
		read_slots(image);
	*count = image->dynamic.slot_count;
	return image->dynamic.slots;
}

const struct slot *image_slot_at(struct image *image, uint64_t vaddr)
{
	size_t count;
	const struct slot *slots = image_slots(image, &count);

	return ADDRESS_FIND(slots, count, vaddr);
}

/* [endbr64] [bnd] jmp *slot(%rip) */
static bool is_x86_stub(const struct image *image, uint64_t vaddr)
{
	struct bytes code = image_bytes(image, vaddr);
	uint64_t at = bytes_number(code, 0, 4) == 0xfa1e0ff3 ? 4 : 0;

	at += bytes_number(code, at, 1) == 0xf2;
	if (bytes_number(code, at, 2) != 0x25ff)
		return false;

	int64_t displacement = (int32_t)bytes_number(code, at + 2, 4);
	return ADDRESS_FIND(image->dynamic.slots, image->dynamic.slot_count,
			    vaddr + at + 6 + displacement) != NULL;
}

/* [bti c] adrp x16, ...; ldr x17, [x16, ...] */
static bool is_arm64_stub(const struct image *image, uint64_t vaddr)
{
	struct bytes code = image_bytes(image, vaddr);
	uint64_t at = bytes_number(code, 0, 4) == 0xd503245f ? 4 : 0;

	return (bytes_number(code, at, 4) & 0x9f00001f) == 0x90000010 &&
	       (bytes_number(code, at + 4, 4) & 0xffc003ff) == 0xf9400211;
}

bool image_is_plt(const struct image *image, uint64_t vaddr)
{
	if (image->file.section_count)
		return ADDRESS_RANGE(image->plts, image->plt_count, vaddr) != NULL;
	return image->info.machine == EM_X86_64 ? is_x86_stub(image, vaddr)
						: is_arm64_stub(image, vaddr);
}
