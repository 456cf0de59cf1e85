#include "symbols/elf/symbol_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/log.h"
#include "core/rights.h"
#include "symbols/elf/fit.h"
#include "symbols/elf/image_parts.h"
#include "symbols/elf/nm.h"
#include "symbols/elf/text_file.h"

struct symbol_file {
	char *path;
	struct symbol_source source;
	struct nm_list list;
	bool has_fitted;
	/* Until then, of the likeliest image: */
	char *image_path, *why;
	double likeness;
};

struct symbol_files {
	struct symbol_file *items;
	size_t count;
	starts_checker *check;
};

/* Takes over `fd`. */
static int open_elf(struct symbol_file *file, int fd)
{
	struct elf_file *elf = &file->source.file;
	const char *why = elf_header_problem(fd);

	if (why) {
		close(fd);
		return log_error(ENOEXEC, "the symbol file %s %s", file->path, why);
	}
	if (!elf_file_open(elf, fd))
		return log_error(ENOEXEC, "the symbol file %s is damaged", file->path);
	elf_file_keep_symbols(elf);
	file->source.symbols = elf_file_symbols(elf, SHT_SYMTAB);
	if (!elf_symbols_count(&file->source.symbols))
		return log_error(
			ENOENT,
			"%s has no symbol table; give --symbols the file from before it was "
			"stripped, or what `objcopy --only-keep-debug` made of that",
			file->path);
	return 0;
}

/* An ELF file from a pipe. */
static int open_elf_in_memory(struct symbol_file *file, const struct text_file *contents)
{
	int fd = memfd_create("symbols", MFD_CLOEXEC);

	if (fd >= 0 && write(fd, contents->text, contents->size) == (ssize_t)contents->size)
		return open_elf(file, fd);
	if (fd >= 0)
		close(fd);
	return log_error(ENOMEM, "there is no room to keep %s in memory; save it as a file",
			 file->path);
}

static int read_contents(struct symbol_file *file, struct text_file *contents)
{
	if (contents->size >= SELFMAG && memcmp(contents->text, ELFMAG, SELFMAG) == 0)
		return open_elf_in_memory(file, contents);
	if (!text_file_decode(contents))
		return log_error(EINVAL,
				 "%s is neither an ELF file nor nm's output; if it is compressed, "
				 "write --symbols <(zcat FILE) or the like",
				 file->path);

	int error = nm_read(contents->text, file->path, &file->list);

	file->source.symbols = symbol_copy_view(&file->list.symbols);
	return error;
}

static int open_file(struct symbol_file *file)
{
	int fd = rights_open(file->path, O_RDONLY);
	struct text_file contents = { 0 };
	char magic[SELFMAG];

	if (fd >= 0 && pread(fd, magic, SELFMAG, 0) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG))
		return open_elf(file, fd);

	int error = fd < 0 ? fd : text_file_read(fd, (size_t)NM_MAX_MIB << 20, &contents);

	if (error == -EFBIG)
		log_error(EFBIG,
			  "%s is larger than the %d MiB that a list of symbols, or a pipe's "
			  "contents, "
			  "may be; give --symbols the ELF file itself",
			  file->path, NM_MAX_MIB);
	else if (error)
		log_error(-error, "cannot read the symbol file %s: %s%s", file->path,
			  strerror(-error), rights_advice(-error));
	else
		error = read_contents(file, &contents);
	if (fd >= 0)
		close(fd);
	free(contents.text);
	return error;
}

int symbol_files_open(const struct notes *paths, starts_checker *check, struct symbol_files **files)
{
	int error = 0;

	*files = NULL;
	if (!paths->count)
		return 0;

	struct symbol_files *opened = alloc_zeroed(1, sizeof(*opened));

	opened->check = check;
	for (size_t i = 0; !error && i < paths->count; i++) {
		struct symbol_file *file = ARRAY_APPEND(opened->items, opened->count);

		file->path = alloc_string(paths->lines[i]);
		error = open_file(file);
	}
	if (error)
		symbol_files_close(opened);
	else
		*files = opened;
	return error;
}

void symbol_files_close(struct symbol_files *files)
{
	if (!files)
		return;
	for (size_t i = 0; i < files->count; i++) {
		struct symbol_file *file = &files->items[i];

		elf_file_close(&file->source.file);
		name_index_free(&file->source.by_name);
		symbol_copy_free(&file->list.symbols);
		free(file->path);
		free(file->image_path);
		free(file->why);
	}
	free(files->items);
	free(files);
}

/* Takes over `why`. */
static void note_misfit(struct symbol_file *file, struct image *image, char *why)
{
	double likeness = file->has_fitted ? 0 : fit_likeness(&file->source, image);

	log_debug("%s does not fit %s: %s", file->path, image->info.path, why);
	if (file->why && likeness <= file->likeness) {
		free(why);
		return;
	}
	free(file->why);
	free(file->image_path);
	file->why = why;
	file->image_path = alloc_string(image->info.path);
	file->likeness = likeness;
}

void symbol_files_offer(struct symbol_files *files, struct image *image)
{
	for (size_t i = 0; files && i < files->count; i++) {
		struct symbol_file *file = &files->items[i];
		const struct elf_file *elf = &file->source.file;
		char *why = elf_file_is_intact(elf)
				    ? fit_symbols(&file->source, image, files->check)
				    : alloc_string("it was overwritten during the run");

		if (why) {
			note_misfit(file, image, why);
			continue;
		}
		log_debug("reading %s for %s", file->path, image->info.path);
		file->has_fitted = true;
		debug_files_give(image, elf, file->path);
	}
}

void symbol_files_explain(const struct symbol_files *files, struct notes *of_programs,
			  struct notes *of_libraries)
{
	for (size_t i = 0; files && i < files->count; i++) {
		struct symbol_file *file = &files->items[i];

		if (file->has_fitted)
			continue;

		struct notes *messages =
			fit_is_for_program(&file->source) ? of_programs : of_libraries;
		const char *advice =
			file->source.file.elf ? "give the file of the very build that runs"
			: file->list.may_be_decimal
				? "give all that nm prints for the very build that runs, in "
				  "hexadecimal and not with -t d or -t o"
				: "give all that nm prints for the very build that runs";

		if (file->why)
			notes_add(messages,
				  "the symbol file %s fits none of the files, and is not used; the "
				  "likeliest is %s, but %s; %s",
				  file->path, file->image_path, file->why, advice);
		else
			notes_add(messages,
				  "the symbol file %s is not used, since no code has been seen",
				  file->path);
	}
}
