/* The container that programs, libraries and debug files share: sections and symbol tables. */
#pragma once

#include <gelf.h>

#include "symbols/elf/bytes.h"
#include "symbols/elf/file_map.h"

/* Zeroed, it is a file that is absent: every look-up in it finds nothing. */
struct elf_file {
	Elf *elf;
	int fd;               /* -1 for a file in memory */
	void *memory;         /* of such a file */
	struct file_map *map; /* of any other */
	struct bytes bytes;
	struct section *sections;
	size_t section_count;
	void *section_names; /* a copy */
};

struct section {
	const char *name;
	GElf_Shdr header;
	struct bytes bytes; /* as stored; empty if the file does not hold them */
	void *copy;         /* where they are, if they are kept */
};

struct elf_symbols {
	struct bytes entries, strings;
};

/* A symbol table that is in no file. Zeroed, it is empty. */
struct symbol_copy {
	Elf64_Sym *entries;
	size_t count;
	char *strings;
	size_t string_bytes;
};

/* Both take over their argument, also on failure, and accept any 64-bit ELF file. */
bool elf_file_open(struct elf_file *file, int fd);
bool elf_file_open_memory(struct elf_file *file, void *memory, size_t size);
void elf_file_close(struct elf_file *file);
/* Whether what has been read of it so far can be believed: see file_map.h. */
bool elf_file_is_intact(const struct elf_file *file);
/* Copies its symbol table, which then stays true whatever becomes of the file. */
void elf_file_keep_symbols(struct elf_file *file);

const struct section *elf_file_section(const struct elf_file *file, const char *name);
struct bytes elf_file_section_bytes(const struct elf_file *file, const char *name);
struct bytes elf_file_build_id(const struct elf_file *file);
/* Goes on to the next note of that owner and type, in a reader of a section of notes. */
bool elf_next_note(struct reader *notes, const char *owner, uint64_t type, struct bytes *contents);
/* Allocated; NULL for no bytes. */
char *elf_file_hex(struct bytes build_id);
/* `type` is SHT_SYMTAB or SHT_DYNSYM. */
struct elf_symbols elf_file_symbols(const struct elf_file *file, unsigned type);

static inline bool elf_section_is_code(const struct section *section)
{
	const uint64_t flags = SHF_ALLOC | SHF_EXECINSTR;

	return (section->header.sh_flags & flags) == flags && section->header.sh_size;
}

struct elf_symbols symbol_copy_view(const struct symbol_copy *copy);
void symbol_copy_free(struct symbol_copy *copy);

static inline size_t elf_symbols_count(const struct elf_symbols *symbols)
{
	return symbols->entries.size / sizeof(Elf64_Sym);
}

/* Returns the symbol's name, or NULL if it has none. */
const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, Elf64_Sym *symbol);
