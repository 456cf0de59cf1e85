/* What is known of an image once it is open: its segments, its sections and its identity. */
#include "core/rights.h"
#include "core/str.h"
#include "symbols/elf/image_parts.h"

void image_set_account(struct image *image, const struct account *account)
{
	account_free(image->account);
	image->account = account_copy(account);
}

bool image_is_intact(const struct image *image)
{
	return elf_file_is_intact(&image->file);
}

const struct image_info *image_info(const struct image *image)
{
	return &image->info;
}

char *image_build_id(const struct image *image)
{
	return elf_file_hex(elf_file_build_id(&image->file));
}

struct bytes image_bytes(const struct image *image, uint64_t vaddr)
{
	const struct segment *segment = ADDRESS_RANGE(image->segments, image->segment_count, vaddr);

	if (!segment)
		return (struct bytes){ 0 };
	return (struct bytes){ segment->data + (vaddr - segment->start), segment->end - vaddr };
}

bool image_file_offset(const struct image *image, uint64_t vaddr, uint64_t *file_offset)
{
	struct bytes bytes = image_bytes(image, vaddr);

	if (bytes.data)
		*file_offset = bytes.data - image->file.bytes.data;
	return bytes.data != NULL;
}

bool image_vaddr(const struct image *image, uint64_t file_offset, uint64_t *vaddr)
{
	for (size_t i = 0; i < image->segment_count; i++) {
		const struct segment *segment = &image->segments[i];
		uint64_t offset = file_offset - (segment->data - image->file.bytes.data);

		if (offset < segment->end - segment->start) {
			*vaddr = segment->start + offset;
			return true;
		}
	}
	return false;
}

bool image_is_code(const struct image *image, uint64_t vaddr)
{
	return ADDRESS_RANGE(image->code, image->info.code_count, vaddr) != NULL;
}

struct image_range image_section(const struct image *image, const char *name)
{
	const struct section *section = elf_file_section(&image->file, name);

	if (!section)
		return (struct image_range){ 0 };
	return (struct image_range){ section->header.sh_addr,
				     section->header.sh_addr + section->bytes.size };
}

bool image_sections_hold(const struct image *image, const char *prefix, const char *text)
{
	for (size_t i = 0; i < image->file.section_count; i++) {
		const struct section *section = &image->file.sections[i];

		if (starts_with(section->name, prefix) && bytes_contain(section->bytes, text))
			return true;
	}
	return false;
}
