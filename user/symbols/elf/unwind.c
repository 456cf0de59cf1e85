/* What .eh_frame knows, which stripping leaves in place: function bounds, frames and handlers. */
#include <dwarf.h>
#include <stdlib.h>

#include "core/alloc.h"
#include "symbols/elf/image_parts.h"

#define X86_64_RSP 7
#define ARM64_LR 30
#define ARM64_SP 31

struct cie {
	uint64_t offset;
	uint8_t fde_encoding, lsda_encoding;
};

struct eh_frame {
	struct bytes bytes;
	uint64_t vaddr;
	struct cie *cies;
	size_t cie_count;
};

static uint64_t read_encoded_number(struct reader *reader, uint8_t encoding)
{
	switch (encoding & 0x0f) {
	case DW_EH_PE_absptr:
	case DW_EH_PE_udata8:
	case DW_EH_PE_sdata8:
		return read_number(reader, 8);
	case DW_EH_PE_udata4:
		return read_number(reader, 4);
	case DW_EH_PE_sdata4:
		return (int32_t)read_number(reader, 4);
	case DW_EH_PE_udata2:
		return read_number(reader, 2);
	case DW_EH_PE_sdata2:
		return (int16_t)read_number(reader, 2);
	case DW_EH_PE_uleb128:
		return read_leb128(reader, false);
	case DW_EH_PE_sleb128:
		return read_leb128(reader, true);
	default:
		reader->failed = true;
		return 0;
	}
}

/* `vaddr` is that of the reader's first byte. A stored 0 is a null pointer in every encoding. */
static uint64_t read_pointer(struct reader *reader, uint8_t encoding, uint64_t vaddr)
{
	uint64_t here = vaddr + reader->offset;
	uint64_t value = read_encoded_number(reader, encoding);

	if ((encoding & 0x70) == DW_EH_PE_pcrel)
		return value ? here + value : 0;
	if ((encoding & 0x70) != DW_EH_PE_absptr)
		reader->failed = true;
	return value;
}

static struct eh_frame find_eh_frame(const struct image *image)
{
	const struct section *section = elf_file_section(&image->file, ".eh_frame");

	if (section && section->bytes.size)
		return (struct eh_frame){ .bytes = section->bytes,
					  .vaddr = section->header.sh_addr };
	if (!image->eh_frame_hdr_vaddr)
		return (struct eh_frame){ 0 };

	struct reader header = { image_bytes(image, image->eh_frame_hdr_vaddr), 4, false };
	uint64_t vaddr =
		read_pointer(&header, bytes_number(header.bytes, 1, 1), image->eh_frame_hdr_vaddr);

	if (header.failed)
		return (struct eh_frame){ 0 };
	return (struct eh_frame){ .bytes = image_bytes(image, vaddr), .vaddr = vaddr };
}

/* libdw's dwarf_next_cfi() leaves the pointers encoded, and tells nothing of the LSDA. */
static void read_cie(struct eh_frame *frame, struct reader *reader, uint64_t offset)
{
	struct cie cie = { offset, DW_EH_PE_absptr, DW_EH_PE_omit };
	uint64_t version = read_number(reader, 1);
	const char *letters = bytes_string(reader->bytes, reader->offset);

	if (!letters || (*letters && *letters != 'z'))
		return;
	reader->offset += strlen(letters) + 1 + (version >= 4 ? 2 : 0);
	read_leb128(reader, false); /* code alignment */
	read_leb128(reader, true);  /* data alignment */
	if (version == 1)           /* return address register */
		read_number(reader, 1);
	else
		read_leb128(reader, false);
	for (; *letters; letters++) {
		if (*letters == 'z')
			read_leb128(reader, false);
		else if (*letters == 'R')
			cie.fde_encoding = read_number(reader, 1);
		else if (*letters == 'L')
			cie.lsda_encoding = read_number(reader, 1);
		else if (*letters == 'P')
			read_encoded_number(reader, read_number(reader, 1));
	}
	if (!reader->failed)
		*ARRAY_APPEND(frame->cies, frame->cie_count) = cie;
}

static void read_fde(struct image *image, const struct eh_frame *frame, struct reader *reader,
		     uint64_t cie_offset)
{
	const struct cie *cie = ADDRESS_FIND(frame->cies, frame->cie_count, cie_offset);

	if (!cie)
		return;

	struct fde fde = { .start = read_pointer(reader, cie->fde_encoding, frame->vaddr) };
	uint64_t size = read_encoded_number(reader, cie->fde_encoding);

	if (cie->lsda_encoding != DW_EH_PE_omit && read_leb128(reader, false))
		fde.lsda_vaddr = read_pointer(reader, cie->lsda_encoding, frame->vaddr);

	const struct image_range *code =
		ADDRESS_RANGE(image->code, image->info.code_count, fde.start);
	if (reader->failed || !size || !fde.start || !code || size > code->end - fde.start)
		return;
	fde.end = fde.start + size;
	*ARRAY_APPEND(image->unwind.fdes, image->unwind.count) = fde;
}

static void read_entries(struct image *image)
{
	struct eh_frame frame = find_eh_frame(image);
	bool has_known_end = elf_file_section(&image->file, ".eh_frame") != NULL;
	struct reader all = { .bytes = frame.bytes };

	for (;;) {
		uint64_t offset = all.offset, length = read_number(&all, 4);

		if (length == UINT32_MAX)
			length = read_number(&all, 8);
		if (all.failed || length > all.bytes.size - all.offset ||
		    (!length && !has_known_end))
			break;

		struct reader entry = { { all.bytes.data, all.offset + length },
					all.offset,
					false };
		uint64_t distance_to_cie = read_number(&entry, 4);

		if (distance_to_cie)
			read_fde(image, &frame, &entry, all.offset - distance_to_cie);
		else
			read_cie(&frame, &entry, offset);
		all.offset += length;
	}
	ADDRESS_SORT(image->unwind.fdes, image->unwind.count);
	image->unwind.is_read = true;
	free(frame.cies);
}

const struct fde *image_fdes(struct image *image, size_t *count)
{
	if (!image->unwind.is_read)
		read_entries(image);
	*count = image->unwind.count;
	return image->unwind.fdes;
}

const struct fde *unwind_fde_at(struct image *image, uint64_t vaddr)
{
	size_t count;
	const struct fde *fdes = image_fdes(image, &count);

	return ADDRESS_RANGE(fdes, count, vaddr);
}

void unwind_free(struct unwind *unwind)
{
	if (unwind->cfi)
		dwarf_cfi_end(unwind->cfi);
	free(unwind->fdes);
}

static bool is_entry_frame(Dwarf_Frame *frame, unsigned machine)
{
	Dwarf_Op storage[3], *ops;
	size_t count;
	bool is_signal = false;
	int return_register = dwarf_frame_info(frame, NULL, NULL, &is_signal);

	if (is_signal)
		return false;
	/*
	 * libdw says "undefined" with an empty list, and "same value" with no list. It also takes
	 * any scratch register for undefined, and arm64's rawmemchr keeps its return address in
	 * one.
	 */
	if ((machine == EM_X86_64 || return_register == ARM64_LR) &&
	    dwarf_frame_register(frame, return_register, storage, &ops, &count) == 0 && !count &&
	    ops)
		return false;
	if (dwarf_frame_cfa(frame, &ops, &count) != 0 || count != 1 || ops->atom != DW_OP_bregx)
		return false;
	if (machine == EM_X86_64)
		return ops->number == X86_64_RSP && ops->number2 == 8;
	return ops->number == ARM64_SP && ops->number2 == 0;
}

Dwarf_Frame *unwind_frame_at(struct image *image, uint64_t vaddr)
{
	struct unwind *unwind = &image->unwind;
	Dwarf_Frame *frame;

	if (!unwind_fde_at(image, vaddr))
		return NULL;
	if (!unwind->has_cfi)
		unwind->cfi = dwarf_getcfi_elf(image->file.elf);
	unwind->has_cfi = true;
	if (!unwind->cfi || dwarf_cfi_addrframe(unwind->cfi, vaddr, &frame) != 0)
		return NULL;
	return frame;
}

bool image_is_mid_frame(struct image *image, uint64_t vaddr)
{
	Dwarf_Frame *frame = unwind_frame_at(image, vaddr);
	bool is_mid = frame && !is_entry_frame(frame, image->info.machine);

	free(frame);
	return is_mid;
}

/* An area that cannot be read counts as having one, which is the careful answer. */
static bool has_type_table(const struct image *image, uint64_t lsda_vaddr)
{
	struct reader reader = { .bytes = image_bytes(image, lsda_vaddr) };
	uint8_t pad_base_encoding = read_number(&reader, 1);

	if (pad_base_encoding != DW_EH_PE_omit)
		read_encoded_number(&reader, pad_base_encoding);
	return read_number(&reader, 1) != DW_EH_PE_omit;
}

enum handlers image_handlers(struct image *image)
{
	enum handlers handlers = HANDLERS_NONE;
	size_t count;
	const struct fde *fdes = image_fdes(image, &count);

	for (size_t i = 0; i < count && handlers != HANDLERS_CATCH; i++) {
		if (fdes[i].lsda_vaddr)
			handlers = has_type_table(image, fdes[i].lsda_vaddr) ? HANDLERS_CATCH
									     : HANDLERS_CLEANUP;
	}
	return handlers;
}

bool image_call_sites(const struct image *image, const struct fde *fde, struct call_site **sites,
		      size_t *count)
{
	struct reader reader = { .bytes = image_bytes(image, fde->lsda_vaddr) };
	uint8_t encoding = read_number(&reader, 1);
	bool has_pad_base = encoding != DW_EH_PE_omit;
	uint64_t pad_base =
		has_pad_base ? read_pointer(&reader, encoding, fde->lsda_vaddr) : fde->start;

	if (read_number(&reader, 1) != DW_EH_PE_omit)
		read_leb128(&reader, false); /* the distance to the type table */
	encoding = read_number(&reader, 1);

	uint64_t size = read_leb128(&reader, false), covered = 0;

	for (uint64_t first = reader.offset; !reader.failed && reader.offset - first < size;) {
		uint64_t start = read_encoded_number(&reader, encoding);
		uint64_t length = read_encoded_number(&reader, encoding);
		uint64_t pad = read_encoded_number(&reader, encoding);

		read_leb128(&reader, false); /* the action */
		/* For a function in several sections, clang runs each one's table on to the last.
		 */
		if (start < covered || start > fde->end - fde->start ||
		    length > fde->end - fde->start - start)
			return !reader.failed && has_pad_base;
		covered = start + length;
		if (pad && !reader.failed)
			*ARRAY_APPEND(*sites, *count) =
				(struct call_site){ fde->start + start, fde->start + start + length,
						    pad_base + pad };
	}
	return !reader.failed;
}
