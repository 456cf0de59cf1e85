/* Checks an ELF file's headers, and reads from them what every user of an image needs. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/alloc.h"
#include "core/rights.h"
#include "core/str.h"
#include "symbols/elf/debug_info.h"
#include "symbols/elf/debug_names.h"
#include "symbols/elf/image_parts.h"

/* The kernel's own limit on a program's headers. */
#define MAX_PROGRAM_HEADERS (65536 / sizeof(Elf64_Phdr))

static const char truncated[] = "is truncated: it ends before its headers say it does";

static const char *check_header(int fd, struct stat *status, Elf64_Ehdr *header)
{
	if (fstat(fd, status) != 0 || !S_ISREG(status->st_mode))
		return "is not a regular file";

	ssize_t size = pread(fd, header, sizeof(*header), 0);
	if (size < 0)
		return "cannot be read";
	if (size < SELFMAG || memcmp(header->e_ident, ELFMAG, SELFMAG) != 0)
		return "is not an ELF file";
	if (size > EI_CLASS && header->e_ident[EI_CLASS] == ELFCLASS32)
		return "is a 32-bit ELF file, and only 64-bit code can be measured";
	if ((size_t)size < sizeof(*header))
		return truncated;
	if (header->e_ident[EI_DATA] != ELFDATA2LSB ||
	    (header->e_machine != EM_X86_64 && header->e_machine != EM_AARCH64))
		return "is built for another machine than x86-64 or arm64";
	if (header->e_type == ET_REL)
		return "is an object file that is yet to be linked, not a program or a library";
	if (header->e_type == ET_CORE)
		return "is a core dump, not a program or a library";
	if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
		return "is neither a program nor a library";
	if (header->e_phentsize != sizeof(Elf64_Phdr) || header->e_phnum > MAX_PROGRAM_HEADERS)
		return "is damaged: its program headers make no sense";
	/* The section headers come last, so a file that was cut anywhere has lost them. */
	if (header->e_shoff > (uint64_t)status->st_size ||
	    header->e_shnum * sizeof(Elf64_Shdr) > (uint64_t)status->st_size - header->e_shoff)
		return truncated;
	return NULL;
}

const char *elf_header_problem(int fd)
{
	return check_header(fd, &(struct stat){ 0 }, &(Elf64_Ehdr){ 0 });
}

static bool holds_only_debug_info(const struct elf_file *file)
{
	bool lacks_code = false;

	for (size_t i = 0; i < file->section_count; i++) {
		if (!elf_section_is_code(&file->sections[i]))
			continue;
		if (file->sections[i].header.sh_type != SHT_NOBITS)
			return false;
		lacks_code = true;
	}
	return lacks_code;
}

static const char *add_segment(struct image *image, const Elf64_Phdr *header)
{
	if (!header->p_filesz)
		return NULL;
	if (!bytes_slice(image->file.bytes, header->p_offset, header->p_filesz).data)
		return truncated;
	if (header->p_vaddr > UINT64_MAX - header->p_filesz)
		return "is damaged: a segment lies outside the address space";
	*ARRAY_APPEND(image->segments, image->segment_count) =
		(struct segment){ header->p_vaddr, header->p_vaddr + header->p_filesz,
				  image->file.bytes.data + header->p_offset, header->p_flags };
	return NULL;
}

static const char *read_segments(struct image *image, const Elf64_Ehdr *elf_header,
				 struct bytes *dynamic)
{
	struct bytes headers = bytes_from(image->file.bytes, elf_header->e_phoff);

	for (size_t i = 0; i < elf_header->e_phnum; i++) {
		Elf64_Phdr header;

		if (!bytes_copy(headers, i * sizeof(header), &header, sizeof(header)))
			return truncated;

		struct bytes bytes =
			bytes_slice(image->file.bytes, header.p_offset, header.p_filesz);
		const char *why = NULL;

		if (header.p_type == PT_LOAD)
			why = add_segment(image, &header);
		else if (header.p_type == PT_INTERP)
			image->info.interpreter = bytes_string(bytes, 0);
		else if (header.p_type == PT_DYNAMIC)
			*dynamic = bytes;
		else if (header.p_type == PT_GNU_EH_FRAME)
			image->eh_frame_hdr_vaddr = header.p_vaddr;
		else if (header.p_type == PT_GNU_RELRO)
			image->relro = (struct image_range){ header.p_vaddr,
							     header.p_vaddr + header.p_filesz };
		if (why)
			return why;
	}
	ADDRESS_SORT(image->segments, image->segment_count);
	for (size_t i = 1; i < image->segment_count; i++) {
		if (image->segments[i].start < image->segments[i - 1].end)
			return "is damaged: its segments overlap";
	}
	return image->segment_count ? NULL : "is damaged: it has nothing to load";
}

static void drop_overlaps(struct image_range *ranges, size_t *count)
{
	size_t kept = 0;

	ADDRESS_SORT(ranges, *count);
	for (size_t i = 0; i < *count; i++) {
		if (!kept || ranges[i].start >= ranges[kept - 1].end)
			ranges[kept++] = ranges[i];
	}
	*count = kept;
}

static void find_code(struct image *image)
{
	size_t count = 0;

	for (size_t i = 0; i < image->file.section_count; i++) {
		const struct section *section = &image->file.sections[i];
		uint64_t start = section->header.sh_addr, size = section->header.sh_size;

		if (!elf_section_is_code(section) || image_bytes(image, start).size < size)
			continue;

		struct image_range range = { start, start + size };
		*ARRAY_APPEND(image->code, count) = range;
		if (is_among(section->name, STRINGS(".plt", ".iplt")) ||
		    starts_with(section->name, ".plt."))
			*ARRAY_APPEND(image->plts, image->plt_count) = range;
	}

	bool by_segment = count == 0;
	for (size_t i = 0; by_segment && i < image->segment_count; i++) {
		const struct segment *segment = &image->segments[i];

		if (segment->flags & PF_X)
			*ARRAY_APPEND(image->code, count) =
				(struct image_range){ segment->start, segment->end };
	}
	drop_overlaps(image->code, &count);
	drop_overlaps(image->plts, &image->plt_count);
	image->info.code = image->code;
	image->info.code_count = count;
}

static bool segments_contain(const struct image *image, const char *text)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		if (bytes_contain(image_bytes(image, image->segments[i].start), text))
			return true;
	}
	return false;
}

static bool is_go(const struct image *image)
{
	const struct elf_file *file = &image->file;

	if (!file->section_count)
		return segments_contain(image, "\xff Go buildinf:");
	return elf_file_section(file, ".go.buildinfo") || elf_file_section(file, ".gopclntab") ||
	       elf_file_section(file, ".note.go.buildid");
}

static bool is_rust(const struct image *image)
{
	/* Stripping leaves only the texts of the standard library's panics. */
	static const char *const texts[] = { "called `Option::unwrap()` on a `None` value",
					     "library/core/src/" };
	const struct elf_file *file = &image->file;

	if (bytes_contain(elf_file_section_bytes(file, ".comment"), "rustc version") ||
	    elf_file_section(file, ".rustc"))
		return true;
	for (size_t i = 0; i < image->dynamic.needed_count; i++) {
		if (starts_with(image->dynamic.needed[i], "libstd-"))
			return true;
	}
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		if (file->section_count
			    ? bytes_contain(elf_file_section_bytes(file, ".rodata"), texts[i])
			    : segments_contain(image, texts[i]))
			return true;
	}
	return false;
}

static bool is_program(const struct image *image)
{
	if (image->info.is_fixed || (image->dynamic.flags_1 & DF_1_PIE))
		return true;
	/* Some libraries, libc among them, have an interpreter so that they can print a version. */
	return image->info.interpreter && (!image->info.soname || dynamic_has(image, DT_DEBUG));
}

static const char *read_image(struct image *image, int fd)
{
	struct bytes dynamic = { 0 };
	struct stat status;
	Elf64_Ehdr header;
	const char *why = check_header(fd, &status, &header);

	if (why) {
		close(fd);
		return why;
	}
	if (!elf_file_open(&image->file, fd))
		return "is damaged: its ELF header makes no sense";
	if (holds_only_debug_info(&image->file))
		return "holds only debug information: name the program or library that it "
		       "describes";
	why = read_segments(image, &header, &dynamic);
	if (why)
		return why;

	image->info.device = status.st_dev;
	image->info.inode = status.st_ino;
	image->info.is_fixed = header.e_type == ET_EXEC;
	image->info.fd = fd;
	image->info.machine = header.e_machine;
	image->info.entry_vaddr = header.e_entry;
	find_code(image);
	dynamic_read(image, dynamic);
	image->info.is_program = is_program(image);
	image->info.is_go = is_go(image);
	image->info.is_rust = is_rust(image);
	/* Without sections, image_is_plt() needs the slots, and cannot read them itself. */
	if (!image->file.section_count)
		image_slots(image, &(size_t){ 0 });
	return NULL;
}

int image_open(int fd, const char *path, int root_fd, struct image **image, char **why)
{
	struct image *opened = alloc_zeroed(1, sizeof(*opened));

	opened->info.path = alloc_string(path);
	opened->info.file_name = basename(opened->info.path);
	opened->root_fd = root_fd < 0 ? -1 : fcntl(root_fd, F_DUPFD_CLOEXEC, 0);

	*why = alloc_string(read_image(opened, fd));
	*image = *why ? NULL : opened;
	if (*why)
		image_close(opened);
	return *why ? -ENOEXEC : 0;
}

void image_close(struct image *image)
{
	if (!image)
		return;
	debug_names_free(image->debug_names);
	debug_info_free(image->debug_info);
	download_close(image->debug.download);
	debug_files_close(&image->debug);
	unwind_free(&image->unwind);
	table_free(&image->table);
	dynamic_free(&image->dynamic);
	elf_file_close(&image->file);
	if (image->root_fd >= 0)
		close(image->root_fd);
	account_free(image->account);
	free(image->go.functions);
	free(image->segments);
	free(image->code);
	free(image->plts);
	free((char *)image->info.path);
	free(image);
}
