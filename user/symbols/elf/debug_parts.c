#include "symbols/elf/debug_parts.h"

#include <stdlib.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "symbols/elf/debug_sections.h"
#include "symbols/elf/image_parts.h"

/* In .debug_sup, a version and a flag come before the file's name. */
#define SUP_NAME_OFFSET 3

struct search {
	struct image *image;
	part_test *test;
	void *context;
	struct elf_file *file;
};

static bool passes(const struct search *search, int fd)
{
	if (fd < 0 || !elf_file_open(search->file, fd))
		return false;
	if (search->test(search->context, search->file))
		return true;
	elf_file_close(search->file);
	return false;
}

/* Frees the path. */
static bool is_at(const struct search *search, char *path)
{
	const struct image *image = search->image;
	bool found = (image->root_fd >= 0 &&
		      passes(search, open_regular_file_as(image->account, image->root_fd, path))) ||
		     passes(search, open_regular_file(-1, path));

	if (found)
		log_debug("reading %s for %s", path, image->info.path);
	free(path);
	return found;
}

static bool is_beside(const struct search *search, const char *neighbour, const char *path)
{
	if (!neighbour)
		return false;

	int folder_length = path[0] == '/' ? 0 : (int)(basename(neighbour) - neighbour);

	return is_at(search, alloc_printf("%.*s%s", folder_length, neighbour, path));
}

bool debug_parts_open(struct image *image, const char *folder, const char *name, part_test *test,
		      void *context, struct elf_file *file)
{
	const struct search search = { image, test, context, file };
	char *built = folder && name[0] != '/' ? alloc_printf("%s/%s", folder, name) : NULL;
	bool found = (built && is_beside(&search, image->info.path, built)) ||
		     is_beside(&search, image->info.path, name) ||
		     is_beside(&search, image->debug.last_path, name) ||
		     is_beside(&search, image->info.path, basename(name)) ||
		     is_beside(&search, image->debug.last_path, basename(name));

	free(built);
	return found;
}

static bool is_package(void *context, struct elf_file *file)
{
	(void)context;
	return debug_section(file, "cu_index");
}

bool debug_parts_open_package(struct image *image, struct elf_file *file)
{
	const struct search search = { image, is_package, NULL, file };
	const char *debug_path = image->debug.last_path;
	char *name = alloc_printf("%s.dwp", image->info.file_name);
	bool found = is_beside(&search, image->info.path, name) ||
		     is_beside(&search, debug_path, name) ||
		     (debug_path && is_at(&search, alloc_printf("%s.dwp", debug_path)));

	free(name);
	return found;
}

/* A name, and then what identifies the supplementary file. */
static struct bytes after_name(struct bytes link, const char **name)
{
	*name = bytes_string(link, 0);
	return *name ? bytes_from(link, strlen(*name) + 1) : (struct bytes){ 0 };
}

static struct bytes checksum_in(const struct elf_file *file, const char **name)
{
	struct bytes section = debug_section_bytes(file, "sup", &(const char *){ NULL });

	return after_name(bytes_from(section, SUP_NAME_OFFSET), name);
}

static bool has_checksum(void *context, struct elf_file *file)
{
	const struct bytes *wanted = context;
	const char *name;
	struct bytes own = checksum_in(file, &name);

	return own.size && !*name && own.size == wanted->size &&
	       memcmp(own.data, wanted->data, own.size) == 0;
}

const struct elf_file *debug_parts_shared(struct image *image, const struct elf_file *file,
					  const char **path)
{
	struct elf_file *shared = &image->debug.shared;
	struct bytes id = after_name(elf_file_section_bytes(file, ".gnu_debugaltlink"), path);

	if (*path)
		return debug_files_find_shared(image, *path, id) ? shared : NULL;
	id = checksum_in(file, path);
	if (*path && !shared->elf)
		debug_parts_open(image, NULL, *path, has_checksum, &id, shared);
	return *path && shared->elf ? shared : NULL;
}
