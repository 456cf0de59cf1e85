#include "symbols/elf/layout.h"

#include "symbols/elf/image_parts.h"

bool image_is_fixed(const struct image *image)
{
	return image->is_fixed;
}

bool image_section(const struct image *image, const char *name, struct image_range *range)
{
	const struct section *section = elf_file_section(&image->file, name);

	if (section)
		*range = (struct image_range){ section->header.sh_addr,
					       section->header.sh_addr + section->bytes.size };
	return section;
}

bool image_sections_hold(const struct image *image, const char *prefix, const char *text)
{
	for (size_t i = 0; i < image->file.section_count; i++) {
		const struct section *section = &image->file.sections[i];

		if (strncmp(section->name, prefix, strlen(prefix)) == 0 &&
		    bytes_contain(section->bytes, text))
			return true;
	}
	return false;
}

bool image_holds_pointer(struct image *image, uint64_t vaddr, uint64_t *pointer)
{
	*pointer = dynamic_pointer_at(image, vaddr);
	/* A pointer to the file's start is 0 too, but has a relocation. */
	size_t at = ADDRESS_FLOOR(image->dynamic.words, image->dynamic.word_count, vaddr);

	return *pointer || (at != LOOKUP_NONE && image->dynamic.words[at].vaddr == vaddr);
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
