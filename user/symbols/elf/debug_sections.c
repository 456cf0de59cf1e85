#include "symbols/elf/debug_sections.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <zlib.h>

#include "core/str.h"

/* Older headers lack the name. */
#define COMPRESSED_WITH_ZSTD 2
#define ZDEBUG_MAGIC "ZLIB"
#define ZDEBUG_HEADER_BYTES 12
/* DWARF shrinks to a fifth or so. These limits are for a file that was made to fill the memory. */
#define MAX_TIMES_FILE_SIZE 64
#define MAX_UNPACKED_BYTES ((uint64_t)4 << 30)

struct packed {
	struct bytes bytes;
	uint64_t method; /* 0 if the section is not compressed */
	uint64_t unpacked_size;
};

static const char *short_name(const struct section *section)
{
	if (starts_with(section->name, ".debug_"))
		return section->name + strlen(".debug_");
	return starts_with(section->name, ".zdebug_") ? section->name + strlen(".zdebug_") : NULL;
}

/* The last of that name: in a .dwo file, type units come first, in sections of their own. */
static struct section *find(const struct elf_file *file, const char *name)
{
	for (size_t i = file->section_count; i-- > 0;) {
		const char *known = short_name(&file->sections[i]);

		if (known && strcmp(known, name) == 0)
			return &file->sections[i];
	}
	return NULL;
}

const struct section *debug_section(const struct elf_file *file, const char *name)
{
	return find(file, name);
}

static struct packed packed_in(const struct section *section)
{
	struct bytes bytes = section->bytes;
	Elf64_Chdr header;

	if (section->copy)
		return (struct packed){ 0 };
	if ((section->header.sh_flags & SHF_COMPRESSED) &&
	    bytes_copy(bytes, 0, &header, sizeof(header)))
		return (struct packed){ bytes_from(bytes, sizeof(header)), header.ch_type,
					header.ch_size };
	if (starts_with(section->name, ".z") &&
	    bytes_contain(bytes_slice(bytes, 0, strlen(ZDEBUG_MAGIC)), ZDEBUG_MAGIC))
		return (struct packed){ bytes_from(bytes, ZDEBUG_HEADER_BYTES), ELFCOMPRESS_ZLIB,
					be64toh(bytes_number(bytes, strlen(ZDEBUG_MAGIC), 8)) };
	return (struct packed){ 0 };
}

uint64_t debug_section_size(const struct section *section)
{
	struct packed packed = packed_in(section);

	return packed.method ? packed.unpacked_size : section->bytes.size;
}

static const char damaged[] = "has a compressed debug section that is damaged";

/* Loaded only here, as few files need it. */
static const char *unpack_zstd(const struct packed *packed, void *to)
{
	void *library = dlopen("libzstd.so.1", RTLD_LAZY | RTLD_NODELETE);

	if (!library)
		return "has debug sections in zstd, and libzstd.so.1 cannot be loaded: run "
		       "`objcopy --decompress-debug-sections` on its debug information";

	size_t (*decompress)(void *, size_t, const void *, size_t) =
		dlsym(library, "ZSTD_decompress");
	bool is_whole = decompress && decompress(to, packed->unpacked_size, packed->bytes.data,
						 packed->bytes.size) == packed->unpacked_size;

	dlclose(library);
	return is_whole ? NULL : damaged;
}

static const char *unpack_zlib(const struct packed *packed, void *to)
{
	uLongf size = packed->unpacked_size;
	int result = uncompress(to, &size, packed->bytes.data, packed->bytes.size);

	return result == Z_OK && size == packed->unpacked_size ? NULL : damaged;
}

/* Returns why it failed, or NULL. */
static const char *unpack(const struct elf_file *file, struct section *section)
{
	struct packed packed = packed_in(section);

	if (!packed.method)
		return NULL;
	if (packed.method != ELFCOMPRESS_ZLIB && packed.method != COMPRESSED_WITH_ZSTD)
		return "has debug sections that are compressed in an unknown way: use zlib or zstd";

	bool is_credible = packed.unpacked_size <= MAX_UNPACKED_BYTES &&
			   packed.unpacked_size / MAX_TIMES_FILE_SIZE <= file->bytes.size;
	void *memory = is_credible ? calloc(packed.unpacked_size + 1, 1) : NULL;

	if (!memory)
		return "has a debug section that is too large to unpack: run "
		       "`objcopy --decompress-debug-sections` on its debug information";

	const char *why = packed.method == ELFCOMPRESS_ZLIB ? unpack_zlib(&packed, memory)
							    : unpack_zstd(&packed, memory);
	if (why) {
		free(memory);
		return why;
	}
	section->copy = memory;
	section->bytes = (struct bytes){ memory, packed.unpacked_size };
	return NULL;
}

struct bytes debug_section_bytes(const struct elf_file *file, const char *name, const char **why)
{
	struct section *section = find(file, name);
	const char *failure = section ? unpack(file, section) : NULL;

	if (failure)
		*why = failure;
	return section && !failure ? section->bytes : (struct bytes){ 0 };
}

static void replace_data(Elf_Data *data, const struct section *section)
{
	if (!data)
		return;
	data->d_buf = section->copy;
	data->d_size = section->bytes.size;
	data->d_type = ELF_T_BYTE;
}

void debug_sections_give_to_libelf(const struct elf_file *file)
{
	for (size_t i = 0; i < file->section_count; i++) {
		struct section *section = &file->sections[i];

		if (!short_name(section) || unpack(file, section) || !section->copy)
			continue;

		Elf_Scn *theirs = elf_getscn(file->elf, i);
		GElf_Shdr header = section->header;

		/* Which of the two libdw asks for depends on its version. */
		replace_data(elf_getdata(theirs, NULL), section);
		replace_data(elf_rawdata(theirs, NULL), section);
		header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
		gelf_update_shdr(theirs, &header);
	}
}
