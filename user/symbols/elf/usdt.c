#include "symbols/elf/usdt.h"

#include "core/alloc.h"
#include "symbols/elf/image_parts.h"

#define NOTE_USDT 3

/* Empty and failed where the bytes end too soon. */
static const char *read_string(struct reader *reader)
{
	const char *text = bytes_string(reader->bytes, reader->offset);

	reader->failed |= !text;
	reader->offset += text ? strlen(text) + 1 : 0;
	return text ? text : "";
}

struct usdt_probe *usdt_probes(struct image *image, size_t *count)
{
	const struct section *base = elf_file_section(&image->file, ".stapsdt.base");
	struct reader notes = { .bytes = elf_file_section_bytes(&image->file, ".note.stapsdt") };
	struct usdt_probe *probes = NULL;

	*count = 0;
	for (struct bytes contents; elf_next_note(&notes, "stapsdt", NOTE_USDT, &contents);) {
		struct reader note = { .bytes = contents };
		struct usdt_probe probe = { .vaddr = read_number(&note, sizeof(uint64_t)) };
		uint64_t linked_base = read_number(&note, sizeof(uint64_t));
		uint64_t semaphore = read_number(&note, sizeof(uint64_t));

		probe.shift = base && linked_base ? base->header.sh_addr - linked_base : 0;
		probe.vaddr += probe.shift;
		probe.semaphore_vaddr = semaphore ? semaphore + probe.shift : 0;
		probe.provider = read_string(&note);
		probe.name = read_string(&note);

		bool is_whole = !note.failed;

		probe.arguments = read_string(&note);
		/* A linker may keep the note of code that it drops. */
		if (is_whole && image_is_code(image, probe.vaddr))
			*ARRAY_APPEND(probes, *count) = probe;
	}
	return probes;
}
