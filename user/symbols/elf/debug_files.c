/* Finds what was stripped from a file: by build id, by debug link, or inside it. */
#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "core/str.h"
#include "symbols/elf/image_parts.h"

#define DEBUG_FOLDER "/usr/lib/debug"
#define MAX_MINI_BYTES ((size_t)256 << 20)
#define MAX_LZMA_MEMORY ((uint64_t)128 << 20)

/* How to tell the right debug file from one of another build. */
struct identity {
	struct bytes build_id;
	bool has_crc;
	uint32_t crc;
};

static bool is_right_file(const struct elf_file *file, const struct identity *wanted)
{
	struct bytes id = elf_file_build_id(file);

	if (id.size && wanted->build_id.size)
		return id.size == wanted->build_id.size &&
		       memcmp(id.data, wanted->build_id.data, id.size) == 0;
	return wanted->has_crc && lzma_crc32(file->bytes.data, file->bytes.size, 0) == wanted->crc;
}

static bool accept_file(const struct image *image, int fd, const struct identity *wanted,
			struct elf_file *file)
{
	if (fd < 0 || !elf_file_open(file, fd))
		return false;

	/* A debug link may name the stripped file itself, when the two differ only in folder. */
	bool has_more = elf_file_section(file, ".symtab") || elf_file_section(file, ".debug_str") ||
			elf_file_section(file, ".debug_info");
	if (has_more && is_right_file(file, wanted)) {
		elf_file_keep_symbols(file);
		if (elf_file_is_intact(file))
			return true;
	}
	log_debug("ignoring a debug file of %s: it is empty, or from another build",
		  image->info.path);
	elf_file_close(file);
	return false;
}

bool debug_files_accept(const struct image *image, int fd, struct bytes build_id,
			struct elf_file *file)
{
	return accept_file(image, fd, &(struct identity){ .build_id = build_id }, file);
}

static int open_in_own_root(struct image *image, const char *path)
{
	int fd = open_regular_file(-1, path);

	if (fd != -EACCES || !rights_have_invoker())
		return fd;
	fd = open_system_file(DEBUG_FOLDER, path);
	if (fd < 0 && !image->debug.denied_path && !starts_with(path, DEBUG_FOLDER "/"))
		image->debug.denied_path = alloc_string(path);
	return fd;
}

/* Frees the path. */
static bool try_path(struct image *image, char *path, const struct identity *wanted,
		     struct elf_file *file)
{
	bool found = (image->root_fd >= 0 &&
		      accept_file(image, open_regular_file_as(image->account, image->root_fd, path),
				  wanted, file)) ||
		     accept_file(image, open_in_own_root(image, path), wanted, file);

	if (found) {
		log_debug("reading %s for %s", path, image->info.path);
		free(image->debug.last_path);
		image->debug.last_path = alloc_string(path);
	}
	free(path);
	return found;
}

static bool find_by_build_id(struct image *image, const struct identity *wanted,
			     struct elf_file *file)
{
	struct bytes id = wanted->build_id;

	if (!id.size)
		return false;

	char *hex = elf_file_hex(id);
	char *path = alloc_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2);
	free(hex);
	return try_path(image, path, wanted, file);
}

static char *folder_of(const char *path)
{
	char *real = path[0] == '/' ? NULL : rights_real_path(path);

	path = real ? real : path;

	char *folder = alloc_printf("%.*s", (int)(basename(path) - path), path);
	free(real);
	return folder;
}

static bool find_by_link(struct image *image, struct identity wanted, struct elf_file *file)
{
	struct bytes link = elf_file_section_bytes(&image->file, ".gnu_debuglink");
	const char *name = bytes_string(link, 0);

	if (!name || strchr(name, '/'))
		return false;
	wanted.has_crc = bytes_copy(link, (strlen(name) + 4) & ~(size_t)3, &wanted.crc, 4);

	char *folder = folder_of(image->info.path);
	bool found =
		try_path(image, alloc_printf("%s%s", folder, name), &wanted, file) ||
		try_path(image, alloc_printf("%s.debug/%s", folder, name), &wanted, file) ||
		try_path(image, alloc_printf(DEBUG_FOLDER "%s%s", folder, name), &wanted, file);

	free(folder);
	return found;
}

/* MiniDebugInfo: an xz-compressed ELF file, with a symbol table, in a section. */
static void unpack_mini(struct bytes packed, struct elf_file *file)
{
	lzma_ret result = LZMA_BUF_ERROR;

	for (size_t capacity = 16 * packed.size;
	     capacity && capacity <= MAX_MINI_BYTES && result == LZMA_BUF_ERROR; capacity *= 4) {
		uint8_t *memory = alloc_zeroed(capacity, 1);
		uint64_t memory_limit = MAX_LZMA_MEMORY;
		size_t consumed = 0, size = 0;

		result = lzma_stream_buffer_decode(&memory_limit, 0, NULL, packed.data, &consumed,
						   packed.size, memory, &size, capacity);
		if (result == LZMA_OK)
			elf_file_open_memory(file, memory, size);
		else
			free(memory);
	}
}

const struct debug_files *debug_files_find(struct image *image)
{
	struct debug_files *debug = &image->debug;

	if (debug->is_searched)
		return debug;
	debug->is_searched = true;
	if (elf_file_section(&image->file, ".symtab") &&
	    elf_file_section(&image->file, ".debug_info"))
		return debug;

	struct identity wanted = { .build_id = elf_file_build_id(&image->file) };
	if (!find_by_build_id(image, &wanted, &debug->separate) &&
	    !find_by_link(image, wanted, &debug->separate))
		unpack_mini(elf_file_section_bytes(&image->file, ".gnu_debugdata"), &debug->mini);
	return debug;
}

const char *image_denied_debug_file(const struct image *image)
{
	return image->debug.denied_path;
}

Elf *debug_files_find_shared(struct image *image, const char *path, struct bytes build_id)
{
	struct identity wanted = { .build_id = build_id };
	struct elf_file *file = &image->debug.shared;

	if (file->elf || find_by_build_id(image, &wanted, file))
		return file->elf;

	const char *referrer = image->debug.last_path ? image->debug.last_path : image->info.path;
	char *folder = path[0] == '/' ? alloc_string("") : folder_of(referrer);

	if (!try_path(image, alloc_printf("%s%s", folder, path), &wanted, file) &&
	    image->debug.fetched_shared_path)
		accept_file(image, open_regular_file(-1, image->debug.fetched_shared_path), &wanted,
			    file);
	free(folder);
	return file->elf;
}

static bool has_dwarf(const struct elf_file *file)
{
	return elf_file_section(file, ".debug_info") || elf_file_section(file, ".zdebug_info");
}

void debug_files_give(struct image *image, const struct elf_file *file, const char *path)
{
	struct debug_files *debug = &image->debug;

	if (!has_dwarf(file) || has_dwarf(&image->file) || has_dwarf(&debug->separate))
		return;
	elf_file_close(&debug->separate);
	debug->is_searched = debug->is_separate_given =
		elf_file_open(&debug->separate, fcntl(file->fd, F_DUPFD_CLOEXEC, 0));
	free(debug->last_path);
	debug->last_path = alloc_string(path);
}

bool image_has_names_from_nm(const struct image *image)
{
	return image->debug.has_names_from_nm;
}

void debug_files_close(struct debug_files *debug)
{
	elf_file_close(&debug->separate);
	elf_file_close(&debug->mini);
	elf_file_close(&debug->shared);
	free(debug->last_path);
	free(debug->denied_path);
	free(debug->fetched_shared_path);
	symbol_copy_free(&debug->given);
}
