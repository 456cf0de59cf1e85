#include "symbols/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"

static void keep(const struct elf_file *file, struct section *section)
{
	if (!file->map || !section->bytes.size || section->copy)
		return;
	section->copy = alloc_zeroed(section->bytes.size, 1);
	/* Not from the mapping, whose memory pages would then count as pmbpf's memory too. */
	ssize_t size = pread(file->fd, section->copy, section->bytes.size,
			     (off_t)section->header.sh_offset);

	section->bytes = (struct bytes){ section->copy, size > 0 ? (size_t)size : 0 };
}

static void read_sections(struct elf_file *file)
{
	size_t names_index;
	GElf_Shdr header;

	if (elf_getshdrstrndx(file->elf, &names_index) != 0 ||
	    !gelf_getshdr(elf_getscn(file->elf, names_index), &header))
		return;

	struct section table = {
		.header = header,
		.bytes = bytes_slice(file->bytes, header.sh_offset, header.sh_size),
	};

	keep(file, &table);
	file->section_names = table.copy;
	for (size_t i = 0; gelf_getshdr(elf_getscn(file->elf, i), &header); i++) {
		struct section *section = ARRAY_APPEND(file->sections, file->section_count);
		const char *name = bytes_string(table.bytes, header.sh_name);

		section->name = name ? name : "";
		section->header = header;
		if (header.sh_type != SHT_NOBITS)
			section->bytes = bytes_slice(file->bytes, header.sh_offset, header.sh_size);
	}
}

static void release(struct elf_file *file)
{
	elf_end(file->elf);
	file_map_close(file->map);
	if (file->fd >= 0)
		close(file->fd);
	for (size_t i = 0; i < file->section_count; i++)
		free(file->sections[i].copy);
	free(file->memory);
	free(file->sections);
	free(file->section_names);
	*file = (struct elf_file){ 0 };
}

static bool finish_opening(struct elf_file *file, void *memory, size_t size)
{
	elf_version(EV_CURRENT);
	file->elf = memory ? elf_memory(memory, size) : NULL;
	if (elf_kind(file->elf) != ELF_K_ELF || gelf_getclass(file->elf) != ELFCLASS64) {
		release(file);
		return false;
	}
	file->bytes = (struct bytes){ memory, size };
	read_sections(file);
	return true;
}

bool elf_file_open(struct elf_file *file, int fd)
{
	void *memory = NULL;
	size_t size = 0;

	*file = (struct elf_file){ .fd = fd, .map = file_map_open(fd, &memory, &size) };
	return finish_opening(file, memory, size);
}

bool elf_file_open_memory(struct elf_file *file, void *memory, size_t size)
{
	*file = (struct elf_file){ .fd = -1, .memory = memory };
	return finish_opening(file, memory, size);
}

void elf_file_close(struct elf_file *file)
{
	if (file->elf)
		release(file);
}

bool elf_file_is_intact(const struct elf_file *file)
{
	return !file->map || file_map_is_intact(file->map);
}

void elf_file_keep_symbols(struct elf_file *file)
{
	for (size_t i = 0; i < file->section_count; i++) {
		struct section *section = &file->sections[i];

		if (section->header.sh_type != SHT_SYMTAB ||
		    section->header.sh_link >= file->section_count)
			continue;
		keep(file, section);
		keep(file, &file->sections[section->header.sh_link]);
		return;
	}
}

const struct section *elf_file_section(const struct elf_file *file, const char *name)
{
	for (size_t i = 0; i < file->section_count; i++) {
		if (strcmp(file->sections[i].name, name) == 0)
			return &file->sections[i];
	}
	return NULL;
}

struct bytes elf_file_section_bytes(const struct elf_file *file, const char *name)
{
	const struct section *section = elf_file_section(file, name);

	return section ? section->bytes : (struct bytes){ 0 };
}

struct bytes elf_file_build_id(const struct elf_file *file)
{
	const ssize_t longest = 64;
	const void *id = NULL;
	ssize_t size = file->elf ? dwelf_elf_gnu_build_id(file->elf, &id) : 0;

	return size > 1 && size <= longest ? (struct bytes){ id, size } : (struct bytes){ 0 };
}

static struct bytes read_padded(struct reader *reader, uint64_t size)
{
	struct bytes bytes = bytes_slice(reader->bytes, reader->offset, size);

	reader->failed |= bytes.size != size;
	reader->offset += (size + 3) & ~(uint64_t)3;
	return bytes;
}

bool elf_next_note(struct reader *notes, const char *owner, uint64_t type, struct bytes *contents)
{
	while (!notes->failed) {
		uint64_t name_size = read_number(notes, 4), size = read_number(notes, 4);
		bool has_type = read_number(notes, 4) == type;
		const char *name = bytes_string(read_padded(notes, name_size), 0);

		*contents = read_padded(notes, size);
		if (!notes->failed && has_type && name && strcmp(name, owner) == 0)
			return true;
	}
	return false;
}

char *elf_file_hex(struct bytes build_id)
{
	char *text = build_id.size ? alloc_zeroed(2 * build_id.size + 1, 1) : NULL;

	for (size_t i = 0; i < build_id.size; i++)
		sprintf(text + 2 * i, "%02x", build_id.data[i]);
	return text;
}

struct elf_symbols elf_file_symbols(const struct elf_file *file, unsigned type)
{
	for (size_t i = 0; i < file->section_count; i++) {
		const struct section *section = &file->sections[i];
		size_t link = section->header.sh_link;

		if (section->header.sh_type == type && link < file->section_count)
			return (struct elf_symbols){ section->bytes, file->sections[link].bytes };
	}
	return (struct elf_symbols){ 0 };
}

struct elf_symbols symbol_copy_view(const struct symbol_copy *copy)
{
	return (struct elf_symbols){
		{ (const uint8_t *)copy->entries, copy->count * sizeof(*copy->entries) },
		{ (const uint8_t *)copy->strings, copy->string_bytes },
	};
}

void symbol_copy_free(struct symbol_copy *copy)
{
	free(copy->entries);
	free(copy->strings);
}

const char *elf_symbols_get(const struct elf_symbols *symbols, size_t index, Elf64_Sym *symbol)
{
	if (!bytes_copy(symbols->entries, index * sizeof(*symbol), symbol, sizeof(*symbol)))
		return NULL;

	const char *name = bytes_string(symbols->strings, symbol->st_name);
	return name && *name ? name : NULL;
}
