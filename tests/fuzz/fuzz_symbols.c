/*
 * libFuzzer's entry to --symbols. The input is nm's output, or an ELF file. If an ELF file follows
 * the output, that is the stripped file to fit it to. Pass -close_fd_mask=2.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "code/starts.h"
#include "core/alloc.h"
#include "core/system.h"
#include "symbols/elf/symbol_files.h"
#include "symbols/names/name.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int in_memory(const uint8_t *data, size_t size)
{
	int fd = memfd_create("input", 0);

	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();
	return fd;
}

static void offer(struct symbol_files *files, int fd)
{
	struct notes messages = { 0 };
	struct image *image;
	size_t count;
	char *why;

	if (image_open(fd, "/input", -1, &image, &why)) {
		free(why);
		return;
	}
	symbol_files_offer(files, image);
	symbol_files_explain(files, &messages, &messages);

	const struct symbol *symbols = image_symbols(image, &count);

	for (size_t i = 0; i < count; i++) {
		if (!image_is_code(image, symbols[i].vaddr))
			abort();
		free(name_of_function(image, symbols[i].vaddr));
	}
	notes_free(&messages);
	image_close(image);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const uint8_t *elf = size ? memmem(data + 1, size - 1, ELFMAG, SELFMAG) : NULL;
	size_t list_size = elf ? (size_t)(elf - data) : size;
	int fd = in_memory(data, list_size);
	char *path = descriptor_path(fd);
	struct symbol_files *files;

	if (!symbol_files_open(&(struct notes){ &path, 1 }, starts_check, &files) && elf)
		offer(files, in_memory(elf, size - list_size));
	symbol_files_close(files);
	free(path);
	close(fd);
	return 0;
}
